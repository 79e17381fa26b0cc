"""Which format a file is in, and the way in for those that are not read."""

import zipfile
from pathlib import Path
from typing import Literal

from jaxgad.base.errors import InputError, reading

Format = Literal["text", "parquet", "feather", "json", "workbook"]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PACKINGS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_BY_NETWORKX = "Read it in Python with jaxgad.read_graph(networkx.read_{}(path))."
DGL_ADVICE = (
    "For a graph g of DGL's, call jaxgad.from_arrays(edges=torch.stack(g.edges()), "
    "features=g.ndata['feature'], labels=g.ndata['label']), with your own keys."
)
# The suffixes, the first bytes, the format's name and the advice.
FOREIGN = [
    ((".graphml",), None, "GraphML", _BY_NETWORKX.format("graphml")),
    ((".gexf",), None, "GEXF", _BY_NETWORKX.format("gexf")),
    (
        (".xml",),
        b"<?xml",
        "XML",
        "For GraphML, pass networkx.read_graphml's graph to jaxgad.read_graph.",
    ),
    (
        (".dot", ".gv"),
        None,
        "Graphviz's format",
        "Pass networkx.nx_pydot.read_dot's graph to jaxgad.read_graph.",
    ),
    ((".gml",), None, "GML", _BY_NETWORKX.format("gml")),
    ((".net",), None, "Pajek", _BY_NETWORKX.format("pajek")),
    (
        (".mtx",),
        b"%%MatrixMarket",
        "Matrix Market",
        "Read it in Python with jaxgad.read_graph(scipy.io.mmread(path)).",
    ),
    (
        (".pt", ".pth"),
        None,
        "PyTorch's format, as PyGOD's and PyG's data sets are",
        "Loading it can run code. If you trust it, call "
        "data = torch.load(path, weights_only=False) and jaxgad.read_graph(data) in Python. For "
        "PyGOD's, set data.y = data.y.bool() first.",
    ),
    (
        (".pkl", ".pickle", ".gpickle"),
        None,
        "Python's pickle format",
        "Loading it can run code. If you trust it, load it yourself and pass the graph or the "
        "DataFrame to jaxgad.read_graph.",
    ),
    (
        (".dgl", ".bin"),
        (0xDD2E4FF046B4A13F).to_bytes(8, "little"),
        "DGL's format",
        f"Load it with g = dgl.load_graphs(path)[0][0]. {DGL_ADVICE}",
    ),
    (
        (),
        b"MATLAB 7.3",
        "MATLAB's format 7.3, which is HDF5",
        "Save it again with save(path, '-v7'), or read it with mat73.loadmat and pass its arrays "
        "to jaxgad.from_arrays.",
    ),
    ((".h5", ".hdf5"), b"\x89HDF", "HDF5", "Pass its arrays to jaxgad.from_arrays."),
    ((".npy",), b"\x93NUMPY", "NumPy's format for one array", "Pass it to jaxgad.from_arrays."),
    ((), b"SQLite format", "SQLite's format", "Pass pandas.read_sql's table to jaxgad.read_graph."),
    ((".orc",), None, "ORC", "Pass pandas.read_orc's table to jaxgad.read_graph."),
    ((".avro",), b"Obj\x01", "Avro", "Pass polars.read_avro's table to jaxgad.read_graph."),
    ((".zip", ".tar", ".7z", ".xz"), b"\xfd7zXZ", "an archive's format", "Unpack it first."),
]


def check_format(path: Path) -> None:
    if not path.is_file():
        return
    start = _start(path)
    for suffixes, signature, name, advice in FOREIGN:
        if path.suffix.lower() in suffixes or (signature and start.startswith(signature)):
            raise InputError(f"{path} is in {name}. {advice}")


def packing_of(path: Path) -> str | None:
    start = _start(path)
    return next((name for mark, name in PACKINGS.items() if start.startswith(mark)), None)


def true_suffix(path: Path) -> str:
    """That of a matrix file or a workbook, known by its content; otherwise the file's own."""
    start = _start(path) if path.is_file() else b""
    if start.startswith(b"MATLAB 5"):
        return ".mat"
    if start.startswith(b"PK\x03\x04"):
        with reading(path, "a zip archive"), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        if "xl/workbook.xml" in names:
            return ".xlsx"
        if all(name.endswith(".npy") for name in names):
            return ".npz"
    return path.suffix.lower()


def table_format(path: Path) -> Format:
    import pyarrow as pa

    if true_suffix(path) in WORKBOOK_SUFFIXES:
        return "workbook"
    with pa.input_stream(str(path), packing_of(path)) as stream:
        start = stream.read(16)
    if start.startswith(b"PAR1") or path.suffix.lower() in (".parquet", ".pq"):
        return "parquet"
    if start.startswith(b"ARROW1"):
        return "feather"
    is_json = any(suffix.lower() in JSON_SUFFIXES for suffix in path.suffixes[-2:])
    return "json" if is_json or start.startswith(b'{"') else "text"


def _start(path: Path) -> bytes:
    with reading(path, "a file that can be read"), path.open("rb") as file:
        return file.read(16)
