"""Ids of different kinds never merge, and conversions keep all that a graph has."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import jaxgad
from jaxgad import InputError, Schema

PAIRS = [[1, 1], [1, 2], [2, 1], [2, 3], [3, 2], [3, 3], [4, 1], [4, 2]]


def read(src, dst, nodes=None, **schema):
    edges = pd.DataFrame(PAIRS, columns=[src, dst])
    return jaxgad.read_graph(edges, nodes, schema=Schema(src_column=src, dst_column=dst, **schema))


@pytest.mark.parametrize(
    ("src", "dst", "nodes"),
    [
        ("customer_id", "merchant_id", 7),
        ("userId", "itemId", 7),
        ("userid", "itemid", 7),
        ("srcip", "dstip", 4),
        ("payer", "payee", 4),
        ("from", "to", 4),
        ("from_account", "to_account", 4),
        ("user_id", "friend_id", 4),
        ("txId1", "txId2", 4),
    ],
)
def test_the_names_of_the_ends_tell_their_kinds(src, dst, nodes):
    assert read(src, dst).num_nodes == nodes


def test_unknown_names_that_share_ids_are_asked_about():
    with pytest.raises(InputError, match="--src-kind 'ship' --dst-kind 'harbour'"):
        read("ship", "harbour")
    assert read("ship", "harbour", src_kind="a", dst_kind="b").num_nodes == 7
    assert read("ship", "harbour", src_kind="a", dst_kind="a").num_nodes == 4


def test_a_buyer_is_not_taken_for_a_product():
    with pytest.raises(InputError, match="--src-kind 'buyer' --dst-kind 'product'"):
        read("buyer_id", "product_id")


@pytest.mark.parametrize(
    ("types", "nodes"),
    [
        ({"src_type": "user", "dst_type": "page"}, 7),
        ({"src_type": "debit", "dst_type": "credit"}, 4),
        ({"src_type": ["web", "app"] * 4}, 4),
    ],
)
def test_types_that_describe_the_edge_are_no_kinds(types, nodes):
    edges = pd.DataFrame(PAIRS, columns=["src", "dst"]).assign(**types)
    assert jaxgad.read_graph(edges).num_nodes == nodes


def test_days_come_back_from_frames():
    graph = jaxgad.from_arrays(edges=[[0], [1]], times=[2], time_unit="days")
    assert jaxgad.read_graph(*jaxgad.to_frames(graph)).edge_times.points.tolist() == [2 * 86400]


def test_hetero_data_may_use_other_names_and_short_floats():
    data = pytest.importorskip("torch_geometric.data").HeteroData()
    torch = pytest.importorskip("torch")
    data["user"].x = torch.ones(2, 1).bfloat16()
    data["user", "sees", "page"].update(
        {"edge_index": torch.tensor([[0, 1], [0, 0]]), "t": torch.tensor([5, 6])}
    )
    with pytest.raises(InputError, match=r"'page'.*num_nodes"):
        jaxgad.read_graph(data)
    data["page"].num_nodes = 1
    assert jaxgad.read_graph(data).edge_times.points.tolist() == [5, 6]


def test_a_node_table_of_one_kind_describes_only_that_kind():
    nodes = pd.DataFrame({"customer_id": [4, 3, 2, 1], "age": [40, 30, 20, 10]})
    graph = read("customer_id", "merchant_id", nodes, node_column="customer_id")
    assert graph.kinds.texts.tolist() == ["customer"] * 4 + ["merchant"] * 3
    assert graph.features[graph.src, 0].tolist() == [10 * src for src, _ in PAIRS]
    assert np.isnan(graph.features[graph.dst]).all()
    with pytest.raises(InputError, match=r"id of several kinds.*--node-kind"):
        read("customer_id", "merchant_id", nodes.rename(columns={"customer_id": "node"}))


def test_a_kind_column_with_shared_ids_needs_the_kinds_of_the_ends():
    nodes = pd.DataFrame({"node": [1, 2, 3, 4, 1, 2, 3], "kind": ["User"] * 4 + ["page"] * 3})
    with pytest.raises(InputError, match="--src-kind"):
        read("src", "dst", nodes)
    graph = read("user", "page", nodes)
    assert graph.dst.tolist() == [3 + dst for _, dst in PAIRS]


def test_labels_find_their_kind():
    graph = read("customer", "merchant")

    def labelled(labels, graph):
        return graph.node_names(np.flatnonzero(jaxgad.read_labels(labels, graph) == 1))

    with pytest.raises(InputError, match=r"several kinds.*--target"):
        labelled({1: 1}, graph)
    assert labelled({4: 1, ("merchant", 2): 1}, graph) == ["merchant 2", "customer 4"]
    assert labelled({1: 1}, graph.with_target("Merchant")) == ["merchant 1"]
    with pytest.raises(InputError, match="is no merchant"):
        labelled({4: 1}, graph.with_target("merchant"))
    with pytest.raises(InputError, match="no kind 'shop', only 'customer', 'merchant'"):
        graph.with_target("shop")


@pytest.fixture
def rich():
    return jaxgad.from_arrays(
        edges=[[0, 1, 0], [2, 3, 3]],
        node_ids=[5, 6, 5, 7],
        kinds=["user", "user", "page", "page"],
        features=np.arange(4.0),
        labels=[1, 0, -1, -1],
        split=[0, 2, -1, -1],
        amounts=[9.5, 8.5, 7.5],
        weights=[2.0, 3.0, 0.5],
        relations=["edits", "views", "edits"],
        times=np.array(["2024-01-01", "2024-01-02", "2024-01-03"], "datetime64[us]"),
    )


def facts(graph):
    arrays = [graph.src, graph.dst, graph.features, graph.labels, graph.split, graph.weights]
    arrays += [graph.amounts.numbers, graph.edge_times.points]
    return [np.asarray(each, float).tolist() for each in arrays]


def names(graph):
    return (
        graph.node_names(slice(None)),
        graph.relations.texts.tolist(),
        graph.edge_times.ticks_per_second,
    )


def in_order(graph):
    return graph.with_edges(np.argsort(graph.edge_times.points))


@pytest.mark.parametrize("form", ["frames", "networkx", "pyg"])
def test_conversions_carry_everything_both_ways(rich, form):
    if form == "pyg":
        pytest.importorskip("torch_geometric")
    converted = getattr(jaxgad, f"to_{form}")(rich)
    back = in_order(jaxgad.read_graph(*converted if form == "frames" else [converted]))
    assert (facts(back), names(back)) == (facts(rich), names(rich))


def test_jraph_carries_the_numbers_and_names_the_rest(rich):
    with pytest.warns(UserWarning, match=r"'y', 'train_mask'.*'edge_time', 'edge_type'"):
        jaxgad.to_jraph(rich)
    with pytest.warns(UserWarning, match="'edge_type_names', 'node_ids'"):
        back = jaxgad.read_graph(jaxgad.to_jraph(rich, as_dicts=True))
    assert facts(back) == facts(rich) and back.relations.codes.tolist() == [0, 1, 0]
    assert sorted(jaxgad.read_graph(jaxgad.to_scipy(rich)).weights) == [0.5, 2, 3]


def test_hetero_and_temporal_data():
    data, torch = pytest.importorskip("torch_geometric.data"), pytest.importorskip("torch")
    source = data.HeteroData()
    source["user"].update({"x": torch.ones(2, 3), "y": torch.tensor([1, 0]), "age": torch.ones(2)})
    source["user"].update(
        {"train_mask": torch.tensor([True, False]), "test_mask": torch.tensor([False, True])}
    )
    source["page"].num_nodes = 3
    source["user", "edits", "page"].edge_index = torch.tensor([[0, 1], [0, 2]])
    source["user", "edits", "page"].edge_weight = torch.tensor([2.0, 3.0])
    source["page", "cites", "page"].edge_index = torch.tensor([[1], [0]])
    graph = jaxgad.read_graph(source)
    assert graph.node_names(graph.dst) == ["page 0", "page 2", "page 0"]
    assert graph.relations.texts.tolist() == ["edits", "edits", "cites"]
    assert (graph.labels.tolist(), graph.split.tolist()) == ([1, 0, -1, -1, -1], [0, 2, -1, -1, -1])
    assert graph.weights[:2].tolist() == [2, 3] and "'user.age'" in graph.notes[0]

    src, dst, times = torch.tensor([[0, 1, 2], [1, 2, 0], [10, 20, 30]])
    graph = jaxgad.read_graph(data.TemporalData(src, dst, times, torch.ones(3, 2), y=torch.ones(3)))
    assert (graph.edge_times.points.tolist(), graph.amounts.width) == ([10, 20, 30], 2)
    assert graph.labels is None and "edges' y" in graph.notes[0]


def test_a_mat_files_weights_and_relations(tmp_path):
    same_user, same_day = sp.csr_array(np.eye(4, k=1)), sp.csr_array(np.eye(4, k=2))
    whole = same_user + same_day + sp.csr_array(np.eye(4, k=3))
    content = {"homo": whole, "net_rur": same_user, "net_rtr": same_day, "comment": "text"}
    scipy.io.savemat(tmp_path / "g.mat", content)
    graph = jaxgad.read_graph(tmp_path / "g.mat")
    steps = dict(zip(graph.relations.texts, graph.dst - graph.src, strict=True))
    assert (graph.num_edges, steps) == (6, {"net_rur": 1, "net_rtr": 2, "other": 3})
    assert graph.weights is None and "'comment'" in graph.notes[0]
    scipy.io.savemat(tmp_path / "g.mat", {"Network": same_user + 2.5 * same_day})
    graph = jaxgad.read_graph(tmp_path / "g.mat")
    assert graph.weights.tolist() == [[1, 2.5][step - 1] for step in graph.dst - graph.src]
