"""The raw files of Elliptic, DGraph-Fin and FiGraph, with the TGTOD paper's splits."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxgad.base.errors import InputError, reading
from jaxgad.base.limits import check_unpacked
from jaxgad.data.graph.graph import (
    ANOMALOUS,
    NO_SPLIT,
    NORMAL,
    TEST,
    TRAIN,
    UNKNOWN,
    VALIDATION,
    Graph,
)
from jaxgad.data.graph.labels import random_positions
from jaxgad.data.readers.arrays import from_arrays
from jaxgad.data.readers.schema import Schema

if TYPE_CHECKING:
    import pandas as pd

# The last step or year of the training and validation periods.
ELLIPTIC_PERIODS, FIGRAPH_PERIODS = (25, 34), (2020, 2021)
DGRAPH_SPLITS = {"train_mask": TRAIN, "valid_mask": VALIDATION, "test_mask": TEST}
FIGRAPH_EDGES = re.compile(r"edges(\d{4})\.csv")


def read_benchmark(path: Path, schema: Schema) -> Graph | None:
    """The data set whose files are at `path`, known by their names and keys; else None."""
    if path.is_dir():
        if any(path.glob("elliptic_txs_*")):
            return read_elliptic(path)
        if found := [
            p for p in path.iterdir() if p.name.lower() in ("dgraphfin.npz", "dgraphfin.zip")
        ]:
            return read_dgraph(min(found))
        return read_figraph(path, schema) if _figraph_files(path, FIGRAPH_EDGES) else None
    if path.suffix.lower() in (".npz", ".zip") and zipfile.is_zipfile(path):
        with reading(path, "a zip file"), zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
        if "dgraphfin.npz" in names or {"edge_timestamp.npy", "valid_mask.npy"} <= names:
            return read_dgraph(path)
    return None


def read_elliptic(folder: Path) -> Graph:
    """Three CSV files, zipped or not. An edge happens at its source's time step."""
    nodes = _read_csv(_elliptic_file(folder, "features"), header=None, engine="pyarrow")
    classes, edges = (_read_words(_elliptic_file(folder, part)) for part in ("classes", "edgelist"))
    with reading(folder, "the Elliptic data set"):
        nodes.columns = ["node", "step", *(f"f{i}" for i in range(1, nodes.shape[1] - 1))]
        steps = nodes.pop("step").set_axis(nodes["node"])
        nodes = nodes.astype(dict.fromkeys(nodes.columns[1:], np.float32)).copy()
        nodes["label"] = classes["CLASS"].set_axis(classes["TXID"].astype(int))[nodes["node"]].array
        nodes["split"] = _periods(steps, ELLIPTIC_PERIODS)
        edges = edges[["TXID1", "TXID2"]].astype(int).set_axis(["src", "dst"], axis=1)
        edges["time"] = steps.loc[edges["src"]].to_numpy()
    return _from_frames(edges, nodes, Schema(anomalous=("1",), normal=("2",), unknown=("unknown",)))


def read_dgraph(path: Path) -> Graph:
    """dgraphfin.npz, or the zip that holds it. Classes 2 and 3 are background, and unlabelled."""
    with reading(path, "the DGraph-Fin data set"), zipfile.ZipFile(path) as archive:
        source: Any = archive.open("dgraphfin.npz") if path.suffix.lower() == ".zip" else path
        with np.load(source, allow_pickle=False) as file:
            check_unpacked(sum(entry.file_size for entry in file.zip.infolist()), path)
            classes = file["y"].ravel()
            graph = from_arrays(
                edges=file["edge_index"].T,
                features=file["x"].astype(np.float32),
                labels=np.where(np.isin(classes, (2, 3)), UNKNOWN, classes),
                times=file["edge_timestamp"],
                relations=file.get("edge_type"),
            )
            split = np.full(graph.num_nodes, NO_SPLIT, np.int8)
            for key, part in DGRAPH_SPLITS.items():
                chosen = file[key]  # Lists of nodes, despite their names.
                split[chosen if chosen.dtype == bool else chosen.astype(np.int64)] = part
    return replace(graph, split=split)


def read_figraph(folder: Path, schema: Schema) -> Graph:
    """Yearly edge files, with one feature file for each year or, in the older layout, for all."""
    import pandas as pd

    tables = _figraph_files(folder, re.compile(r"ListedCompanyFeatures(\d+_\d{4})?\.csv"))
    if not tables:
        raise InputError(f"{folder} has FiGraph's edges but no ListedCompanyFeatures*.csv.")
    yearly = [path for path in tables if path.stem != "ListedCompanyFeatures"]
    with reading(folder, "the FiGraph data set"):
        edges = pd.concat(map(_figraph_edges, _figraph_files(folder, FIGRAPH_EDGES)))
        nodes = pd.concat(_read_csv(path, low_memory=False) for path in yearly or tables).copy()
        nodes = nodes.rename(columns={"nodeID": "node", "Year": "time", "Label": "label"})
        nodes["split"] = _periods(nodes["time"], FIGRAPH_PERIODS)
    # Its edges have no direction.
    edges = pd.concat([edges, edges.rename(columns={"src": "dst", "dst": "src"})])
    graph = _from_frames(edges, nodes, Schema(latest_rows=schema.latest_rows))
    if not schema.latest_rows:
        return graph
    assert graph.labels is not None
    positions = random_positions(graph, graph.labels, np.isin(graph.labels, (NORMAL, ANOMALOUS)))
    split = np.where(graph.labels == UNKNOWN, NO_SPLIT, np.digitize(positions, (0.8, 0.9)))
    return replace(graph, split=split.astype(np.int8))


def _figraph_edges(path: Path) -> "pd.DataFrame":
    """The file has no header, so only the form of its ids shows that the columns are right."""
    ends = _read_words(path, header=None).iloc[:, :3]
    ends.columns = ["src", "dst", "relation"][: ends.shape[1]]
    for ids in (ends.src, ends.dst):
        if len(odd := ids[~ids.str.fullmatch(r"[A-Z]\d+", na=False)]):
            raise InputError(f"{path} has {odd.iloc[0]!r} where an id such as L000801 should be.")
    return ends.assign(time=int(path.stem.removeprefix("edges")))


def _from_frames(edges: "pd.DataFrame", nodes: "pd.DataFrame", schema: Schema) -> Graph:
    from jaxgad.data.readers.tables import read_tables

    graph = read_tables(edges, nodes, schema)
    assert graph.labels is not None and graph.split is not None
    return replace(graph, split=np.where(graph.labels == UNKNOWN, np.int8(NO_SPLIT), graph.split))


def _periods(times: "pd.Series", ends: tuple[int, int]) -> np.ndarray:
    return np.array(["train", "val", "test"])[np.digitize(times, ends, right=True)]


def _read_csv(path: Path, **options: Any) -> "pd.DataFrame":
    import pandas as pd

    with reading(path, "a CSV table"):
        if path.suffix != ".zip":
            return pd.read_csv(path, **options)
        with zipfile.ZipFile(path) as archive, archive.open(path.stem) as file:
            check_unpacked(archive.getinfo(path.stem).file_size, path)
            return pd.read_csv(file, **options)


def _read_words(path: Path, **options: Any) -> "pd.DataFrame":
    """A table of ids and codes, in upper case, whatever its separator and quotes."""
    loose = {"sep": r"\s*[,;\t]\s*", "engine": "python", "encoding": "utf-8-sig", "dtype": str}
    table = _read_csv(path, **loose, **options).dropna(how="all")
    table = table.rename(columns=lambda name: str(name).strip('"').upper())
    return table.apply(lambda words: words.str.strip('"').str.upper())


def _elliptic_file(folder: Path, part: str) -> Path:
    plain = folder / f"elliptic_txs_{part}.csv"
    for path in (plain, plain.with_suffix(".csv.zip")):
        if path.is_file():
            return path
    raise InputError(f"{folder} has some of Elliptic's files, but not {plain.name}.")


def _figraph_files(folder: Path, name: re.Pattern[str]) -> list[Path]:
    """In the folder, or in its data folder, or in either's folders for each year."""
    places = ("*.csv", "[12]???/*.csv", "data/*.csv", "data/[12]???/*.csv")
    return sorted(p for place in places for p in folder.glob(place) if name.fullmatch(p.name))
