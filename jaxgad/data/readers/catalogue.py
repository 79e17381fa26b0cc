"""The papers' data sets by name: where each file is, and how to know that it is the right one."""

from typing import Literal, NamedTuple

ARC_FILES = (
    "https://raw.githubusercontent.com/yixinliu233/ARC/"
    "1f51c6e93e418ff8ee8c4c341ef9411ffae32862/dataset/"
)
ELLIPTIC_FILES = "https://data.pyg.org/datasets/elliptic/"
FIGRAPH_COMMIT = "8bcdd67d8c6e1080354ac9068279407a6353d6c6"
FIGRAPH_FILES = f"https://raw.githubusercontent.com/XiaoguangWang23/FiGraph/{FIGRAPH_COMMIT}/"
FIGRAPH_TREE = (
    f"https://api.github.com/repos/XiaoguangWang23/FiGraph/git/trees/{FIGRAPH_COMMIT}?recursive=1"
)


class File(NamedTuple):
    """`expected` is a git blob id, the SHA-256 of a zip's CSV, or a path in the data set's tree."""

    name: str
    url: str | None
    check: Literal["git blob", "zipped sha256", "git tree", "none"] = "none"
    expected: str = ""


class Dataset(NamedTuple):
    """A graph's files.

    Attributes:
        manual: where to get files that have no address.
        tree: GitHub's listing of a pinned commit, which gives each file's git blob id.
    """

    about: str
    anomalies: Literal["real", "injected"]
    files: tuple[File, ...]
    manual: str = ""
    tree: File | None = None


def _arc(about: str, anomalies: Literal["real", "injected"], name: str, blob: str) -> Dataset:
    return Dataset(about, anomalies, (File(name, ARC_FILES + name, "git blob", blob),))


def _elliptic(part: str, sha256: str) -> File:
    name = f"elliptic_txs_{part}.csv.zip"
    return File(name, ELLIPTIC_FILES + name, "zipped sha256", sha256)


def _figraph(year: int) -> list[File]:
    names = (f"edges{year}.csv", f"ListedCompanyFeatures772_{year}.csv")
    paths = {name: f"data/{year}/{name}" for name in names}
    return [File(name, FIGRAPH_FILES + path, "git blob", path) for name, path in paths.items()]


DATASETS = {
    "cora": _arc("Citations", "injected", "cora.mat", "bf2935a87693170d9c4de9f607fa6f6209488559"),
    "citeseer": _arc(
        "Citations", "injected", "citeseer.mat", "ba846b436384c681a47b627585d7af12a433b6bb"
    ),
    "acm": _arc("Citations", "injected", "ACM.mat", "fb9d065eb4b79dcf3689d461c3b17174cf39ece8"),
    "pubmed": _arc(
        "Citations", "injected", "pubmed.mat", "643325061ce2d0fba73643712f73ce7e7fb44218"
    ),
    "blogcatalog": _arc(
        "Bloggers", "injected", "BlogCatalog.mat", "3ad823804e5ba787e846f79b6a13018d7b0c29bf"
    ),
    "flickr": _arc(
        "Photo sharing", "injected", "Flickr.mat", "c24ad5b9007f6cf455c4613fa3f25c7cc49103bb"
    ),
    "photo": _arc(
        "Products bought together",
        "injected",
        "photo.mat",
        "0e24ec810a53a8924d1c89944c50db5764a4babd",
    ),
    "cs": _arc("Co-authors", "injected", "cs.mat", "a1635e3bbc72cc5da7a4e4451937b3e0fb8ed55e"),
    "facebook": _arc(
        "Social network", "real", "Facebook.mat", "3880e75ac75a77c1397c85c0653565c3d5918bec"
    ),
    "weibo": _arc("Microblogging", "real", "weibo.mat", "9485c43fc34561fd2ff1cd795268bd241f8195da"),
    "reddit": _arc("Forum users", "real", "Reddit.mat", "dab1d34a6a3afcd917b167e4f5e21c44535c7949"),
    "questions": _arc(
        "Questions and answers", "real", "questions.mat", "af96b9f04ddd76999628b55624724066f5f8abab"
    ),
    "amazon": _arc("Reviewers", "real", "Amazon.mat", "7f7bbf3782410536b927e7f33cd0094c5e97acca"),
    "yelpchi": _arc("Reviews", "real", "YelpChi.mat", "b91d9b80ffa7179d9f4879fddad95b21280bf5cf"),
    "tolokers": _arc(
        "Crowd workers", "real", "tolokers.mat", "85f0436e08b8d88b2f471afd9b5b490b4599e5be"
    ),
    "tfinance": Dataset(
        "Financial accounts",
        "real",
        (File("tfinance.mat", None),),
        "Follow the T-Finance link in the README of https://github.com/yixinliu233/ARC",
    ),
    "elliptic": Dataset(
        "Bitcoin transactions (CC BY-NC-ND 4.0)",
        "real",
        (
            _elliptic(
                "features", "fd7f83573443c9e302e371d3f110e3b6224160f5d1ed8a287757936127800ff0"
            ),
            _elliptic(
                "edgelist", "a35053ba68a98e4382cae2ba65b9d9e36b23b6439e02dff084971b1b72a5156e"
            ),
            _elliptic(
                "classes", "93e2e7b2405c735ba752bf6ba06b947561deddd1f5a8fc91e46f6a4c0e439493"
            ),
        ),
    ),
    "dgraph": Dataset(
        "Borrowers and their contacts",
        "real",
        (File("DGraphFin.zip", None),),
        "Download DGraph-Fin from https://dgraph.xinye.com",
    ),
    "figraph": Dataset(
        "Listed companies (CC BY-NC 4.0)",
        "real",
        tuple(file for year in range(2014, 2023) for file in _figraph(year)),
        tree=File("tree.json", FIGRAPH_TREE, "git tree"),
    ),
}
