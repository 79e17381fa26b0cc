"""Tables as people save them read the same as clean ones, or name what is wrong."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxgad
from jaxgad import InputError, Schema

NODES = """node,balance,city,opened,vip,label
Zoë,1234.5,Köln,2024-01-31,true,0
NA,-2.25,Paris,2023-12-01,false,1
007,,Köln,,true,
7,40,"Rome, IT",2024-02-13,false,0
"""
EDGES = "src,dst,amount\nZoë,NA,10.5\n007,7,3\n7,NA,2\n"


@pytest.fixture
def read(tmp_path):
    def run(nodes=NODES, edges=EDGES, **schema):
        for name, content in [("nodes.csv", nodes), ("edges.csv", edges)]:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return jaxgad.read_graph(tmp_path, schema=Schema(**schema))

    return run


def assert_is_sample(graph):
    assert graph.node_ids.tolist() == ["Zoë", "NA", "007", "7"]
    assert graph.columns.names == ("balance", "opened", "vip")
    expected = [[1234.5, 19753, 1], [-2.25, 19692, 0], [np.nan, np.nan, 1], [40, 19766, 0]]
    assert_array_equal(graph.features, expected)
    codes, levels = graph.columns.categories["city"]
    assert levels[codes].tolist() == ["köln", "paris", "köln", "rome, it"]
    assert graph.labels.tolist() == [0, 1, -1, 0]
    assert (graph.src.tolist(), graph.dst.tolist()) == ([0, 2, 3], [1, 3, 1])
    assert graph.amounts.numbers.ravel().tolist() == [10.5, 3, 2]


def separated(separator):
    return NODES.replace(",", separator).replace(f"Rome{separator}", "Rome,")


VARIANTS = {
    "clean": NODES,
    "tabs": separated("\t"),
    "bars": separated("|"),
    "german": separated(";").replace("1234.5", "1.234,5").replace("2.25", "2,25"),
    "crlf": NODES.replace("\n", "\r\n"),
    "cr": NODES.replace("\n", "\r"),
    "bom": NODES.encode("utf-8-sig"),
    "utf-16": NODES.encode("utf-16"),
    "windows-1252": NODES.encode("cp1252"),
    "header case": NODES.replace("node,balance,city", "NODE, Balance ,City"),
    "title": "Node export, January\n\n" + NODES,
    "excel hint": "sep=,\n" + NODES,
    "empty rows": NODES.replace("\nNA", "\n\n,,,,,\n  \nNA") + "\n\n",
    "empty column": NODES.replace("\n", ",\n"),
    "repeated header": NODES.replace("\n007", "\n" + NODES.split("\n")[0] + "\n007"),
    "money": NODES.replace("1234.5", '"$1,234.50"').replace("-2.25", "($2.25)"),
    "missing words": NODES.replace("007,,Köln,,", "007,N/A,Köln,null,"),
    "yes and no": NODES.replace("true", "Yes").replace("false", "NO"),
    "float labels": NODES.replace(",0\n", ",0.0\n").replace(",1\n", ",TRUE\n"),
    "mixed dates": NODES.replace("2024-01-31", "31/01/2024").replace("2023-12-01", "1 Dec 2023"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_as_the_clean_file(read, name):
    assert_is_sample(read(VARIANTS[name]))


def test_other_containers(tmp_path):
    (tmp_path / "Edges.CSV.gz").write_bytes(gzip.compress(EDGES.encode()))
    (tmp_path / "nodes.txt").write_text(NODES, encoding="utf-8")
    graph = jaxgad.read_graph(tmp_path)
    assert_is_sample(graph)
    edges, nodes = jaxgad.to_frames(graph)
    before = nodes.copy()
    assert_is_sample(jaxgad.read_graph(edges, nodes))
    assert_is_sample(jaxgad.read_graph(edges, nodes.set_index("node")))
    pd.testing.assert_frame_equal(nodes, before)
    nodes.to_parquet(tmp_path / "accounts.parquet")
    assert_is_sample(jaxgad.read_graph(edges, tmp_path / "accounts.parquet"))


def test_named_columns_and_labels(read):
    nodes = NODES.replace("node", "Account No").replace("label", "status")
    nodes = nodes.replace(",0\n", ",OK\n").replace(",1\n", ",Fraud\n")
    names = {"node_column": "account_no", "label_column": "status", "src_column": "from"}
    edges = EDGES.replace("src", "From")
    assert_is_sample(read(nodes, edges, **names, anomalous="fraud", normal="ok"))
    with pytest.raises(InputError, match="line 2, column 'status': 'OK' is not a label"):
        read(nodes, edges, **names, anomalous="fraud")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"nodes": NODES + "NA,1,x,,true,0\n"}, "line 6, column 'node': 'NA' is listed twice"),
        ({"nodes": NODES + "8,1,x,,true,2\n"}, "'2' is not a label"),
        ({"nodes": NODES + "8,1,x,,true,-1\n"}, "'-1' is not a label"),
        ({"nodes": NODES + "8,1,x\n"}, "'8,1,x' has 3 cells"),
        ({"nodes": NODES + "8,1,x,2024-02-30,true,0\n"}, "'2024-02-30' is not a date"),
        ({"nodes": NODES + "8,1,x,,,\n9,2,x,,,\n10,1o,x,,,\n"}, "'1o' is not a number"),
        ({"nodes": "node,label,Label\n7,1,0\n"}, "two different columns"),
        ({"nodes": "node,x\nx1,1\n"}, "No id in .* is in"),
        ({"nodes": "node,time\n7,1\n7,2\n7,1\n"}, "'7' is listed twice at time 1"),
        ({"nodes": "node,split\n7,dev\n"}, "'dev' is not a split"),
        ({"nodes": ""}, "is empty"),
        (
            {"edges": "from,to\n1,2\n"},
            "no column 'src', 'dst'; its header seems to be 'from', 'to'",
        ),
        ({"edges": "src,dst\n7,NA\n\n7,\n"}, "line 4, column 'dst': an empty cell is no id"),
        ({"edges": 'src,dst\n7,"NA\n7,007\n'}, "quote is never closed"),
        ({"edges": "src,dst,time\n7,NA,3\n7,NA,\n"}, "line 3.*is not a time"),
        ({"label_column": "fraud"}, "No table has a column 'fraud'"),
    ],
)
def test_bad_tables_are_named(read, files, message):
    with pytest.raises(InputError, match=message):
        read(**files)


def test_ambiguous_numbers_need_evidence_or_an_option(read):
    nodes = "node;x\n7;1.234\nNA;567\n"
    with pytest.raises(InputError, match=r"'1\.234' reads differently.*--decimal"):
        read(nodes)
    assert read(nodes, decimal="point").features[0, 0] == 1.234
    assert read(nodes, decimal="comma").features[0, 0] == 1234
    assert read("node;x;y\n7;1.234;0,5\nNA;567;2\n").features[0, 0] == 1234


def test_ids_match_across_types_and_are_never_rounded():
    large = 2**53 + 1
    edges = pd.DataFrame({"src": [large, 7], "dst": [large - 1, 9]})
    graph = jaxgad.read_graph(edges, pd.DataFrame({"node": ["007", "7", str(large)]}))
    assert graph.node_ids.tolist() == ["007", "7", str(large), "9", str(large - 1)]
    assert graph.listed.tolist() == [True, True, True, False, False]
    assert jaxgad.read_graph(edges).node_ids.tolist() == [7, 9, large - 1, large]
    with pytest.raises(InputError, match="may be a rounded id"):
        jaxgad.read_graph(edges.astype(float))


def test_flags_and_ids_on_edges_are_not_amounts(read):
    graph = read(edges="src,dst,tx_id,is_fraud,fee,memo\n7,NA,11,1,0.5,hi\n7,007,12,0,2,yo\n")
    assert graph.amounts.names == ("fee",)
    assert "'is_fraud', 'memo', 'tx_id'" in " ".join(graph.notes)


def test_a_timed_node_table_is_keyed_by_node_and_time(read):
    graph = read("node,time,x\n7,2024-01-01,1\nNA,2024-01-01,2\n7,2024-02-01,3\n")
    assert (graph.num_nodes, graph.node_ids.tolist()) == (4, ["7", "NA", "7"])
    assert jaxgad.read_labels({(7, "2024-02-01"): 1}, graph).tolist() == [-1, -1, 1]
    with pytest.raises(InputError, match="not a time at which"):
        jaxgad.read_labels({("NA", "2024-02-01"): 1}, graph)


def test_labels_match_by_id(read):
    graph = read()
    assert jaxgad.read_labels({7: True, "NA": 0, "Zoë": None}, graph).tolist() == [-1, 0, -1, 1]
    assert jaxgad.read_labels({}, graph).tolist() == [-1] * 4
    with pytest.raises(InputError, match="both normal and anomalous"):
        jaxgad.read_labels(pd.Series([0, 1], ["7", "7"]), graph)


printable = st.characters(exclude_categories=("C", "Zl", "Zp"))
ids = st.text(printable, min_size=1, max_size=8).filter(lambda text: text == text.strip())


@given(
    st.dictionaries(ids, st.floats(-1e12, 1e12), min_size=2, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["point", "comma"]),
)
def test_any_ids_and_numbers_come_back(tmp_path, values, separator, encoding, decimal):
    names, mark = list(values), "." if decimal == "point" else ","
    style = {"sep": separator, "encoding": encoding, "decimal": mark, "index": False}
    pd.DataFrame({"node": names, "x": list(values.values())}).to_csv(
        tmp_path / "nodes.csv", **style
    )
    pd.DataFrame({"src": names[1:], "dst": names[:-1]}).to_csv(tmp_path / "edges.csv", **style)
    graph = jaxgad.read_graph(tmp_path, schema=Schema(decimal=decimal))
    assert graph.node_ids.tolist() == names
    assert graph.src.tolist() == list(range(1, len(names)))
    assert_allclose(graph.features[:, 0], list(values.values()), rtol=1e-15)


@given(st.binary(max_size=60), st.sampled_from([b"", b"src,dst\n", b"src;dst;time;x\n1;2;"]))
def test_any_bytes_give_a_graph_or_an_input_error(tmp_path, noise, start):
    (tmp_path / "edges.csv").write_bytes(start + noise)
    try:
        graph = jaxgad.read_graph(tmp_path / "edges.csv")
    except InputError as error:
        assert "edges.csv" in str(error)
    else:
        assert graph.num_edges > 0
