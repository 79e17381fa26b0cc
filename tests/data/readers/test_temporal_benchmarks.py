"""Small files in the raw layouts of Elliptic, DGraph-Fin and FiGraph."""

import zipfile

import numpy as np
import pytest

import jaxgad

ELLIPTIC = {
    "features": "230425980,1,-0.17,0.5\n55,25,0.1,0.2\n9,26,0.3,0.4\n8,35,1,2\n7,35,3,4\n",
    "edgelist": "txId1,txId2\n8,7\n230425980,230425980\n",
    "classes": "txId,class\n7,unknown\n8,1\n9,2\n55,1\n230425980,2\n",
}


@pytest.mark.parametrize("zipped", [False, True])
def test_elliptic(tmp_path, zipped):
    for part, text in ELLIPTIC.items():
        name = f"elliptic_txs_{part}.csv"
        if zipped:
            with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
                archive.writestr(name, text)
        else:
            (tmp_path / name).write_text(text)
    graph = jaxgad.read_graph(tmp_path)
    assert graph.node_ids.tolist() == [230425980, 55, 9, 8, 7]
    assert graph.labels.tolist() == [0, 1, 0, 1, -1]
    assert graph.split.tolist() == [0, 0, 1, 2, -1]
    assert graph.features[0].tolist() == pytest.approx([-0.17, 0.5])
    assert (graph.src.tolist(), graph.edge_times.values.tolist()) == ([3, 0], [35, 1])


def test_elliptic_names_a_missing_file(tmp_path):
    (tmp_path / "elliptic_txs_features.csv").write_text(ELLIPTIC["features"])
    with pytest.raises(jaxgad.InputError, match="not elliptic_txs_classes"):
        jaxgad.read_graph(tmp_path)


@pytest.mark.parametrize("source", ["", "dgraphfin.npz", "DGraphFin.zip"])
def test_dgraph(tmp_path, source):
    np.savez(
        tmp_path / "dgraphfin.npz",
        x=np.eye(5),
        y=[0, 1, 2, 3, 0],
        edge_index=[[0, 1], [2, 3]],
        edge_type=[1, 2],
        edge_timestamp=[1, 821],
        train_mask=[1],
        valid_mask=[4],
        test_mask=[0],
    )
    with zipfile.ZipFile(tmp_path / "DGraphFin.zip", "w") as archive:
        archive.write(tmp_path / "dgraphfin.npz", "dgraphfin.npz")
    graph = jaxgad.read_graph(tmp_path / source)
    assert graph.labels.tolist() == [0, 1, -1, -1, 0]
    assert graph.split.tolist() == [2, 0, -1, -1, 1]
    assert (graph.src.tolist(), graph.dst.tolist()) == ([0, 2], [1, 3])
    assert graph.edge_times.values.tolist() == [1, 821]


@pytest.fixture(params=["current", "older"])
def figraph(tmp_path, request):
    years, current = (2020, 2021, 2022), request.param == "current"
    for year in years:
        folder = tmp_path / "data" / (str(year) * current)
        folder.mkdir(parents=True, exist_ok=True)
        edges = b"U175010,L000801,Related-party transaction\r\nL000002,A1,Audit\r\n"
        (folder / f"edges{year}.csv").write_bytes(edges)
        if current:
            (folder / f"ListedCompanyFeatures772_{year}.csv").write_text(
                "IndustryCodeC,A001,nodeID,Year,Label\n"
                f"J66,{year}e9,L000801,{year},{year % 2}\nK70,,L000002,{year},1\n"
            )
    if not current:
        rows = "".join(f"L000801,{y},{y}e9,{y % 2}\nL000002,{y},,1\n" for y in years)
        (folder / "ListedCompanyFeatures.csv").write_text("nodeID,Year,A001,Label\n" + rows)
    return tmp_path


def test_figraph(figraph):
    graph = jaxgad.read_graph(figraph)
    assert graph.nodes.tolist() == ["L000801", "L000002", "A1", "U175010"]
    assert graph.row_times.values.tolist() == [2020, 2020, 2021, 2021, 2022, 2022]
    assert graph.labels.tolist() == [0, 1, 1, 1, 0, 1]
    assert graph.split.tolist() == [0, 0, 1, 1, 2, 2]
    assert graph.columns.names == ("a001",)
    assert graph.num_edges == 12


def test_stationary_figraph_keeps_each_companys_last_year(figraph):
    graph = jaxgad.read_graph(figraph, schema=jaxgad.Schema(latest_rows=True))
    assert graph.row_times is None
    assert graph.labels.tolist() == [0, 1, -1, -1]
    np.testing.assert_array_equal(graph.features[:, 0], [2022e9, np.nan, np.nan, np.nan])


def test_presets_follow_table_6():
    found = [jaxgad.TGTODConfig.preset(name) for name in ("elliptic", "dgraph", "figraph")]
    sizes = [(c.slot, c.clusters, c.alpha, c.width) for c in found]
    assert sizes == [("1", 64, 0.8, 32), ("10", 64, 0.8, 16), ("1", 1, 0.9, 16)]
    assert not any(c.cross_edges or c.time_encoding or c.causal for c in found)
