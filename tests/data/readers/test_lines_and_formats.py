"""Six accounts and eight payments, in every form that they come in."""

import gzip
import json
import uuid
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import jaxgad
from jaxgad import InputError, Schema

SRC, DST = [1, 2, 3, 3, 4, 5, 6, 1], [2, 3, 1, 4, 5, 6, 4, 6]
AMOUNTS = [12.5, 30.25, 18.75, 22.1, 9500.4, 14.9, 27.3, 11.6]
EDGES = pd.DataFrame({"src": SRC, "dst": DST, "amount": AMOUNTS})
CSV = EDGES.to_csv(index=False)


def lines(layout):
    return "".join(layout.format(*row) + "\n" for row in zip(SRC, DST, AMOUNTS, strict=True))


@pytest.fixture
def read(tmp_path):
    def run(edges, nodes=None, name="edges.csv", **schema):
        (tmp_path / name).write_bytes(edges.encode() if isinstance(edges, str) else edges)
        if nodes is not None:
            (tmp_path / "nodes.csv").write_text(nodes)
        source = tmp_path / name if nodes is None else tmp_path
        return jaxgad.read_graph(source, schema=Schema(**schema))

    return run


def assert_is_toy(graph, amounts=AMOUNTS):
    ends = [graph.nodes[each].astype(int).tolist() for each in (graph.src, graph.dst)]
    assert (graph.num_nodes, ends) == (6, [SRC, DST])
    assert amounts is None or graph.amounts.numbers[:, 0].tolist() == pytest.approx(amounts)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (lines("{} {}"), "has no header"),
        ("\ufeff" + lines("{},{},{}"), "has no header"),
        ("# A graph\n# FromNodeId\tToNodeId\n" + lines("{}\t{}"), "Skipped 2 lines at the top"),
        ("% sym unweighted\n" + lines("  {}     {} "), "Skipped 1 lines at the top"),
        (CSV.replace("3,4,", "# second batch, added, later\n3,4,"), "comments.*line 5"),
        (CSV.replace("3,4,", "#9,9,1.5\n3,4,"), "comments.*line 5"),
        (CSV.replace("3,4,", "# more\n3,4,"), "1 lines.*'# more'"),
        (CSV.replace("3,4,", "\n,,\n3,4,"), r"empty rows.*2 \(line 5, 6\)"),
        (CSV.replace("3,4,", "src,dst,amount\n3,4,"), "repeated headers.*line 5"),
        (CSV.replace("3,4,", "\ufeffsrc,dst,amount\n3,4,"), "repeated headers.*line 5"),
        (CSV.replace("3,4,", "// second, and last, batch\n3,4,"), "comments.*line 5"),
        (CSV.replace("3,4,", "# more\n3,4,").replace("\n", "\r\n"), "1 lines.*'# more'"),
        (CSV.replace("amount\n", "amount\n---,---,---\n"), "comments.*line 2"),
        ("# columns: x,src,dst\n" + CSV, "Skipped 1 lines at the top"),
        (CSV + "Total,8,9637.8\n", "totals.*line 10"),
        (CSV + ",Total,9637.8\n", "totals.*line 10"),
        (CSV + "Total,,9637.8\n", "totals.*line 10"),
        (CSV + "(8 rows)\n", "'\\(8 rows\\)'"),
    ],
)
def test_a_line_that_is_no_row_is_named(read, text, note):
    graph = read(text)
    assert_is_toy(graph, None)
    assert pd.Series(graph.notes).str.contains(note).any(), graph.notes


def test_a_stated_header_loses_no_edge(read):
    with pytest.raises(InputError, match="--header"):
        read("ann bob\ncy dan\n")
    assert read("ann bob\ncy dan\n", header="src,dst").num_edges == 2
    assert read("ann bob\nbob cy\n").num_edges == 2


def test_ids_may_start_with_a_hash_and_their_rows_never_vanish(read):
    assert read("src,dst\n#a,#b\n#b,c\nc,#a\n").num_edges == 3
    with pytest.raises(InputError, match=r"line 3: the row '#2,#3,1,250.75' has 4 cells"):
        read("src,dst,amount\n#1,#2,5.5\n#2,#3,1,250.75\n")


@pytest.mark.parametrize("row", ["#4,5,1,250.5", "#4,5", "Total Wine,5", '# see,"this'])
def test_a_ragged_row_is_not_taken_for_a_comment(read, row):
    with pytest.raises(InputError, match=r"line 5.*cells"):
        read(CSV.replace("3,4,", row + "\n3,4,"))


def test_a_row_whose_ids_are_in_use_is_no_comment(read):
    assert read("ref,src,dst\n#12,a,b\n13,b,c\n14,c,a\n").num_edges == 3
    assert read("src,dst\n1,2\n#tag,2\n2,#tag\n").num_edges == 3
    graph = read("src,dst\n1,#a\n", "node,age\n1,3\n#a,5\n# added, later\n")
    assert graph.features.ravel().tolist() == [3, 5]


def test_totals_stand_anywhere_and_a_name_is_none(read):
    nodes = "node,age\nGrand Total,6\nAnn Lee,1\nb,2\nTotal Wine,3\nAverage,2\n"
    assert read("src,dst\nAnn Lee,b\n", nodes).nodes.tolist() == ["Ann Lee", "b", "Total Wine"]


def test_null_among_numbers_is_no_id(read):
    with pytest.raises(InputError, match=r"line 10.*'NULL' is no id.*--skip-incomplete"):
        read(text := CSV + "1,NULL,5\n")
    assert_is_toy(read(text, skip_incomplete=True))
    assert read("src,dst\nann,Null\nann,bob\n").num_nodes == 3


def test_ids_of_several_columns_are_checked_like_others(read):
    ends = {"src_column": "bank+src", "dst_column": "bank+dst"}
    assert read("bank,src,dst\nA,1,2.0\nA,2,1.0\n", **ends).nodes.tolist() == ["A/1", "A/2"]
    with pytest.raises(InputError, match="leading zeros"):
        read("bank,src,dst\nA,01,2\nA,02,1\n", **ends)
    with pytest.raises(InputError, match="several banks"):
        read("SenderBank,src,ReceiverBank,dst\nA,1,B,1\n")
    assert read("from_bank,src,to_bank,dst\n01,a,2,b\n02,b,1,a\n").num_nodes == 2


def test_content_tells_the_format(read, tmp_path):
    assert_is_toy(read(gzip.compress(CSV.encode()), name="export"))
    EDGES.assign(amount=1.125, fee="1,50").to_excel(path := tmp_path / "a.xlsx", index=False)
    assert_is_toy(read(path.read_bytes(), name="export"), [1.125] * 8)
    np.savez(path := tmp_path / "a.npz", edges=[SRC, DST])
    assert read(path.read_bytes(), name="export").num_edges == 8


def test_parts_may_spell_a_name_differently(tmp_path):
    (tmp_path / "part-0.csv").write_text(EDGES[:5].to_csv(index=False))
    (tmp_path / "part-1.csv").write_text(EDGES[5:].rename(columns=str.title).to_csv(index=False))
    assert_is_toy(jaxgad.read_graph(tmp_path))


def test_vectors_in_text_and_ids_of_bytes(read):
    graph = read("src,dst\na,b\n", 'node,x\na,"[0.5, 1.5]"\nb,[2.5 3. ]\n')
    assert graph.features.tolist() == [[0.5, 1.5], [2.5, 3]]
    ids = pa.array([b"\xfe\xff"], pa.binary(2))
    assert jaxgad.read_graph(pa.table({"src": ids, "dst": ids})).nodes.tolist() == ["feff"]


def test_errors_count_the_skipped_lines(read):
    with pytest.raises(InputError, match=r"line 12, column 'dst'.*--skip-incomplete"):
        read(text := "Title\n" + CSV + "# more\n7,,20.5\n")
    assert_is_toy(read(text, skip_incomplete=True))


def test_a_total_is_no_node_unless_it_has_edges(read):
    nodes = "node,age\n" + "".join(f"{node},2{node}\n" for node in range(1, 7)) + "Total,141\n"
    assert_is_toy(read(CSV, nodes))
    assert read(CSV + "1,Total,5\n", nodes).features[-1] == [141]


@pytest.mark.parametrize(
    ("layout", "option", "message"),
    [
        ("000{},{},{}", "numbers", "'2' may have lost the leading zeros"),
        ("40001234123412{}0,40001234123412{}0,{}", "as-typed", "spreadsheet has rounded"),
        ("4.0001{}E+15,4.0001{}E+15,{}", "as-typed", "spreadsheet has rounded"),
    ],
)
def test_damaged_ids_are_asked_about(read, layout, option, message):
    with pytest.raises(InputError, match=f"{message}.*--ids {option}"):
        read(text := "src,dst,amount\n" + lines(layout))
    assert read(text, ids=option).num_nodes == 6


def test_ids_that_passed_through_floats_are_the_same_ids(read):
    graph = read("src,dst,amount\n" + lines("{},{}.0,{}"))
    assert_is_toy(graph)
    assert jaxgad.read_labels({"2.0": 1}, graph).tolist() == [-1, 1, -1, -1, -1, -1]
    assert read("src,dst\n1.0,1.1\n1,1.10\n", ids="as-typed").num_nodes == 4


def test_an_accent_is_the_same_however_it_is_stored(read):
    graph = read("src,dst\nZo\u00eb,b\n", "node\nb\nZoe\u0308\n")
    assert graph.nodes.tolist() == ["b", "Zoe\u0308"]
    assert jaxgad.read_labels({"Zo\u00eb": 1}, graph).tolist() == [-1, 1]


def test_an_id_of_two_columns_one_of_which_has_a_repeated_name(read):
    text = "From Bank,Account,To Bank,Account\nB1,1,B0,1\nB0,1,B1/,2\n"
    with pytest.raises(InputError, match=r"'Account\.1'"):
        read(text, src_column="account", dst_column="account")
    with pytest.raises(InputError, match=r"several banks.*'From Bank\+Account'"):
        read(text, src_column="account", dst_column="account.1")
    graph = read(text, src_column="From Bank+Account", dst_column=("To Bank", "Account.1"))
    assert graph.nodes.tolist() == ["B0/1", "B1/1", "B1\\//2"]


def test_an_empty_table_of_labels_is_mentioned(read, tmp_path, caplog):
    (tmp_path / "known.csv").write_text("node,label\n")
    jaxgad.read_labels(tmp_path / "known.csv", read(CSV))
    assert "holds no label" in caplog.text


def test_json_lines_and_files_without_a_suffix(read):
    records = EDGES.to_json(orient="records", lines=True)
    assert_is_toy(read(records, name="edges.jsonl"))
    assert_is_toy(read(gzip.compress(records.encode()), name="edges.ndjson.gz"))
    assert_is_toy(read(EDGES.to_parquet(), name="000000_0"))
    nested = json.dumps({"from": {"id": "a"}, "to": {"id": "b"}})
    assert read(nested, src_column="from.id", dst_column="to.id").nodes.tolist() == ["a", "b"]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_folder_of_parts(tmp_path, kind):
    for day, part in [
        ("2024-01-01", EDGES[:5]),
        ("2024-01-02", EDGES[5:][["dst", "amount", "src"]]),
    ]:
        (folder := tmp_path / f"edges.{kind}" / f"date={day}").mkdir(parents=True)
        getattr(part, f"to_{kind}")(folder / f"part-0.{kind}", index=False)
    (folder.parent / "_SUCCESS").touch()
    for source in (tmp_path, folder.parent):
        assert_is_toy(graph := jaxgad.read_graph(source))
        assert np.ptp(graph.edge_times.points) == 86400


def test_a_workbook_with_a_title_dates_and_both_tables(tmp_path):
    edges = EDGES.assign(time=[datetime(2024, 5, day, 13, 30) for day in range(1, 9)])
    with pd.ExcelWriter(path := tmp_path / "export.xlsx") as book:
        pd.DataFrame({"Made on Monday": []}).to_excel(book, sheet_name="About")
        edges.to_excel(book, sheet_name="Payments", index=False, startrow=2, startcol=1)
        pd.DataFrame({"Node": range(1, 7), "age": 1.125}).to_excel(
            book, sheet_name="Accounts", index=False
        )
    assert_is_toy(graph := jaxgad.read_graph(path))
    assert graph.edge_times.values.tolist() == edges.time.tolist()
    assert graph.features.ravel().tolist() == [1.125] * 6

    with pd.ExcelWriter(path) as book:
        EDGES.to_excel(book, sheet_name="May", index=False)
        EDGES.assign(src=4000123412341234).to_excel(book, sheet_name="June", index=False)
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        jaxgad.read_graph(path)
    assert_is_toy(jaxgad.read_graph(path, schema=Schema(sheet="may")))
    with pytest.raises(InputError, match=r"row 2.*spreadsheet has rounded"):
        jaxgad.read_graph(path, schema=Schema(sheet="june"))


def test_uuids_and_vectors_in_parquet(tmp_path):
    ids = [uuid.UUID(int=number << 100) for number in (1, 2)]
    column = pa.array([each.bytes for each in ids], pa.uuid())
    nodes = pa.table({"node": column, "owner": column, "x": [[0.5, 1.5], None]})
    pyarrow.parquet.write_table(nodes, tmp_path / "nodes.parquet")
    pyarrow.parquet.write_table(
        pa.table({"src": column[:1], "dst": column[1:]}), tmp_path / "edges.parquet"
    )
    graph = jaxgad.read_graph(tmp_path)
    assert graph.nodes.tolist() == list(map(str, ids))
    np.testing.assert_equal(graph.features, [[0.5, 1.5], [np.nan, np.nan]])


def test_polars_and_the_special_types_of_pandas(tmp_path):
    frame = pl.from_pandas(EDGES).with_columns(pl.col("src").cast(pl.String).cast(pl.Categorical))
    assert_is_toy(jaxgad.read_graph(frame))
    assert_is_toy(jaxgad.read_graph(frame.lazy()))
    edges = EDGES.assign(billed=pd.period_range("2024-01", periods=8, freq="M"))
    edges.to_parquet(tmp_path / "edges.parquet")
    nodes = pd.DataFrame({"node": range(1, 7), "band": pd.cut(range(6), [-1, 2, 5])})
    for source in (edges, tmp_path / "edges.parquet"):
        graph = jaxgad.read_graph(source, nodes)
        assert graph.amounts.names == ("amount",)
        assert graph.columns.categories["band"].texts.tolist() == ["(-1, 2]"] * 3 + ["(2, 5]"] * 3


def test_ten_thousand_columns(read):
    header = ",".join(f"feature_{index:05}" for index in range(10_000))
    graph = read("src,dst\n0,1\n", f"node,{header}\n0{',2' * 10_000}\n1{',3' * 10_000}\n")
    assert graph.features.sum(1).tolist() == [20_000, 30_000]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1252"])
def test_the_documented_encodings(read, encoding):
    text = "\ufeff" * (encoding == "utf-16-be") + "src,dst\nZoë,Åsa\n"
    assert read(text.encode(encoding)).nodes.tolist() == ["Zoë", "Åsa"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("toy.graphml", b"<?xml", r"GraphML.*networkx\.read_graphml"),
        ("g.json", b'[{"src": 1, "dst": 2}]', r"JSON array.*pandas\.read_json"),
        ("g.dat", bytes(range(256)), "is not text"),
        ("weibo.pt", b"PK", r"PyGOD.*torch\.load"),
        ("tfinance", bytes.fromhex("3fa1b446f04f2edd"), r"DGL.*dgl\.load_graphs"),
        ("g.mat", b"MATLAB 7.3 MAT-file", r"7\.3.*'-v7'"),
        ("edges.csv", b"Source,Target,Type,Id,Label\n1,2,Directed,0,\n", "Gephi.*--ignore label"),
    ],
)
def test_other_formats_are_named_with_a_way_in(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name=name)
