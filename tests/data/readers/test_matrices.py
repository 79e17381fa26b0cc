"""Arrays, matrix files and other libraries' graphs."""

import gzip
import subprocess
import sys
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import jaxgad
from jaxgad import InputError
from jaxgad.base import limits

ADJACENCY = sp.csr_array(np.eye(4, k=1))
FEATURES = np.arange(8.0).reshape(4, 2)
LABELS = np.array([0, 1, 0, 0])


def assert_is_path_graph(graph, labelled=True):
    assert graph.node_ids.tolist() == [0, 1, 2, 3]
    assert_array_equal(jaxgad.to_scipy(graph).toarray(), ADJACENCY.toarray())
    assert_array_equal(sp.csr_array(graph.features).toarray(), FEATURES)
    assert not labelled or graph.labels.tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(
    "content",
    [
        {"Network": ADJACENCY, "Attributes": sp.csc_array(FEATURES), "Label": LABELS[:, None]},
        {"A": ADJACENCY.toarray(), "X": FEATURES, "gnd": LABELS[None], "other": "text"},
    ],
)
def test_mat(tmp_path, content):
    scipy.io.savemat(tmp_path / "g.mat", content)
    assert_is_path_graph(jaxgad.read_graph(tmp_path / "g.mat"))


@pytest.mark.parametrize(
    "links",
    [
        {"edge_index": np.array(ADJACENCY.nonzero())},
        {"edges": np.transpose(ADJACENCY.nonzero())},
        {f"adj_{k}": getattr(ADJACENCY, k) for k in ("data", "indices", "indptr", "shape")},
    ],
)
def test_npz(tmp_path, links):
    np.savez(tmp_path / "g.npz", x=FEATURES, y=LABELS, **links)
    assert_is_path_graph(jaxgad.read_graph(tmp_path / "g.npz"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"edge_index": [[0, 1], [1, 4]], "x": FEATURES}, "Edge 1 names node 4, which is out of"),
        ({"edge_index": [[0, -1], [1, 2]], "x": FEATURES}, "node -1"),
        ({"edge_index": [[0, 2**32 + 1], [1, 2]], "x": FEATURES}, "node 4294967297"),
        ({"edge_index": np.zeros((3, 3))}, r"shape \(3, 3\)"),
        ({"adj": np.ones((4, 3))}, "must be square"),
        ({"adj": np.ones((3, 3)), "x": FEATURES}, "3 nodes but 4 rows of features"),
        ({"adj": np.ones((4, 4)), "y": [0, 1]}, "4 nodes but 2 labels"),
        ({"adj": np.ones((4, 4)), "y": [0, 1, 2, 3]}, "labels hold '2', '3'"),
        ({"x": FEATURES}, "no 'Network' or 'edge_index'"),
        ({"edge_index": np.array([{}], object)}, "without pickles"),
        ({"edge_index": [[0, 1], [1, 10**8]]}, "unpacks to"),
        ({"data": [1], "indices": [9], "indptr": [0, 1, 1], "shape": [2, 2]}, "damaged"),
        ({"data": [1], "indices": [0], "indptr": [0, 1], "shape": [10**12] * 2}, "unpacks to"),
    ],
)
def test_bad_arrays_are_named(tmp_path, content, message):
    np.savez(tmp_path / "g.npz", **content)
    with pytest.raises(InputError, match=f"g.npz.*{message}"):
        jaxgad.read_graph(tmp_path / "g.npz")


@pytest.mark.parametrize("name", ["g.mat", "g.npz", "g.parquet", "g.csv.gz"])
def test_a_truncated_file_is_named(tmp_path, name):
    path, frame = tmp_path / name, pd.DataFrame({"src": range(500), "dst": range(500)})
    {
        ".mat": lambda: scipy.io.savemat(path, {"Network": np.eye(40)}),
        ".npz": lambda: np.savez(path, adj=np.eye(40)),
        ".parquet": lambda: frame.to_parquet(path),
        ".gz": lambda: frame.to_csv(path),
    }[path.suffix]()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        jaxgad.read_graph(path)


def test_a_tiny_mat_file_cannot_claim_a_huge_shape(tmp_path):
    huge = sp.csc_array((2 * 10**9, 1))
    scipy.io.savemat(tmp_path / "g.mat", {"Network": ADJACENCY, "Attributes": huge})
    with pytest.raises(InputError, match="unpacks to"):
        jaxgad.read_graph(tmp_path / "g.mat")


def test_packed_tables_stop_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", 0)
    (tmp_path / "e.csv.gz").write_bytes(gzip.compress(b"src,dst\n" + b"1,2\n" * 10**6))
    same = pd.DataFrame({"src": np.zeros(10**6, int), "dst": 1})
    same.to_parquet(tmp_path / "e.parquet")
    for name in ("e.csv.gz", "e.parquet"):
        with pytest.raises(InputError, match="unpacks to"):
            jaxgad.read_graph(tmp_path / name)


@pytest.mark.parametrize(
    "what", ["nodes", "edges", "feature columns", "table columns", "categories"]
)
def test_each_limit_refuses(monkeypatch, what):
    monkeypatch.setitem(limits.LIMITS, what, 1)
    nodes = pd.DataFrame({"node": [0, 1], "x": [1, 2], "kind": ["a", "b"]})
    with pytest.raises(InputError, match=f"{what}; the limit is 1"):
        jaxgad.read_graph(pd.DataFrame({"src": [0, 1], "dst": [1, 0]}), nodes)


@pytest.fixture
def path_graph():
    return jaxgad.from_arrays(adjacency=ADJACENCY, features=FEATURES, labels=LABELS)


def test_round_trips(path_graph):
    with pytest.warns(UserWarning, match="leaves out 'y'"):
        assert_is_path_graph(jaxgad.read_graph(jaxgad.to_jraph(path_graph)), labelled=False)
    assert_is_path_graph(jaxgad.read_graph(jaxgad.to_networkx(path_graph)))
    assert_is_path_graph(jaxgad.read_graph(*jaxgad.to_frames(path_graph)))


def test_round_trip_through_pyg(path_graph):
    pytest.importorskip("torch_geometric")
    assert_is_path_graph(jaxgad.read_graph(jaxgad.to_pyg(path_graph)))


def test_anything_shaped_like_pyg_data_is_read():
    class Tensor(SimpleNamespace):
        detach = cpu = to_dense = lambda self: self

    arrays = {"x": FEATURES, "y": LABELS, "edge_index": np.array(ADJACENCY.nonzero())}
    tensors = {name: Tensor(numpy=array.copy) for name, array in arrays.items()}
    assert_is_path_graph(jaxgad.read_graph(SimpleNamespace(**tensors, num_nodes=4)))


def test_networkx_with_named_nodes_and_vectors():
    source = nx.Graph([("a", (1, 2), {"weight": 3.0})])
    source.add_node("lonely", x=[1.0, 2.0])
    graph = jaxgad.read_graph(source)
    assert graph.node_ids.tolist() == ["a", "(1, 2)", "lonely"]
    assert graph.features[2].tolist() == [1, 2]
    assert graph.amounts.numbers.ravel().tolist() == [3, 3]


def test_optional_libraries_are_not_imported():
    program = (
        "import sys, jaxgad.cli.main; assert not {'jax', 'numpy'} & set(sys.modules);"
        "[getattr(jaxgad, name) for name in jaxgad.__all__];"
        "assert not {'networkx', 'torch'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
