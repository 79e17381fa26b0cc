import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import jaxgad
from jaxgad import plots

HOSTILE = "<img src=x onerror=alert(1)></script></svg>\"'$\\frac$"


@pytest.fixture(scope="module")
def result(scout):
    edges, nodes = jaxgad.payment_tables(400, frauds=12)
    culprit = nodes.node[nodes.label == 1].iloc[0]
    nodes.loc[nodes.node == culprit, "balance"] = 1e9
    edges, nodes = (table.replace(culprit, HOSTILE) for table in (edges, nodes))
    nodes = nodes.rename(columns={"balance": "<b>balance</b>"})
    graph = jaxgad.read_graph(edges.rename(columns={"amount": "<b>amount</b>"}), nodes)
    return jaxgad.explain(scout.score(graph).with_alerts(15))


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Open a report, and afterwards check that it fetched nothing and ran nothing of the user's."""
    page, events = browser.new_page(offline=True), []
    page.on("request", lambda r: r.url.startswith("data:") or events.append(r.url))
    for kind in ("dialog", "pageerror", "console"):
        page.on(kind, lambda event: events.append(event))
    path = tmp_path / "report.html"

    def open_report(subject):
        jaxgad.write_report(subject, path)
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        return page

    yield open_report
    assert events == [path.as_uri()]


def test_the_page_of_scores_sorts_searches_and_keeps_text_as_text(show, result):
    page = show(result)
    ids = page.locator("#ranking tbody tr:visible .id")
    ranked = result.to_frame().node[:100].tolist()
    assert ids.all_text_contents() == ranked and HOSTILE in ranked
    assert page.locator("img").count() == 4 and page.locator("#ranking svg").count() == 100
    assert "<b>balance</b>" in page.locator("#ranking").text_content()
    page.get_by_role("button", name="Score").click()
    assert ids.all_text_contents() == ranked[::-1]
    page.fill("#search", "<B>BALANCE</B> is 1,000,000,000")
    assert ids.all_text_contents() == [HOSTILE]


def test_verdicts_download_as_labels_with_the_earlier_ones(show, scout, result):
    ranked = result.to_frame().node.tolist()
    earlier = {next(node for node in ranked if node != HOSTILE): 1, ranked[-1]: 0}
    taught = scout.score(result.graph, earlier)
    page = show(jaxgad.explain(taught, 3))
    assert "1 confirmed" in page.locator("#known").text_content()
    assert "country" in page.locator(".values").first.text_content()
    verdicts = {HOSTILE: 1, next(n for n in taught.graph.nodes[taught.queue] if n != HOSTILE): 0}
    for node, verdict in verdicts.items():
        page.get_by_label(f"The verdict on {node}").select_option(str(verdict))
    with page.expect_download() as download:
        page.get_by_role("button", name="Download labels").click()
    found = jaxgad.read_labels(download.value.path(), result.graph)
    assert found.tolist() == jaxgad.read_labels(earlier | verdicts, result.graph).tolist()


def test_the_page_of_a_sweep(show, small):
    page = show(
        jaxgad.evaluate({HOSTILE: small, "demo": "demo"}, ["degree", "trees", "iforest"], seeds=2)
    )
    assert page.locator("tbody tr td").first.text_content() == HOSTILE
    assert page.locator("img").count() == 2
    assert "Trees need both" in page.locator("ul").text_content()


def test_the_page_does_not_grow_with_the_graph(scout, tmp_path):
    for nodes in (2000, 20000):
        graph = jaxgad.inject_anomalies(jaxgad.community_graph(nodes, features=4))
        jaxgad.write_report(scout.score(graph), tmp_path / f"{nodes}.html")
    smaller, larger = ((tmp_path / f"{nodes}.html").stat().st_size for nodes in (2000, 20000))
    assert larger < min(1.3 * smaller, 1e6)


def test_the_roc_curve_is_the_results_beside_the_baselines(arc, small):
    result = arc.score(small, jaxgad.Budget(normals=20, anomalies=5).draw(small, 0).shown)
    lines = plots.roc(result, Figure().subplots()).get_lines()
    assert [line.get_label().split()[0] for line in lines[:4]] == [
        "arc",
        "degree",
        "iforest",
        "trees",
    ]
    for line, scores in zip(lines, (result.scores, small.degrees), strict=False):
        expected = roc_auc_score(small.labels[result.judged], scores[result.judged])
        assert_allclose(np.trapezoid(line.get_ydata(), line.get_xdata()), expected, atol=5e-3)


def test_plots_draw_on_the_axes_given(result, arc):
    by_arc = arc.score(result.graph)
    for plot in [
        lambda ax: plots.neighbourhood(result, HOSTILE, ax),
        lambda ax: plots.embedding_map(result, ax),
        lambda ax: plots.embedding_map(by_arc, ax),
        lambda ax: plots.attention_map(by_arc, ax),
        lambda ax: plots.training_curves(arc, ax),
    ]:
        ax = Figure().subplots()
        assert plot(ax) is ax and ax.has_data()
        ax.figure.draw_without_rendering()
    with pytest.raises(jaxgad.InputError, match="Only ARC"):
        plots.attention_map(result)


def test_a_result_displays_as_text_in_jupyter(result):
    shown = result._repr_html_()
    assert "<table" in shown and "&lt;img" in shown and "<img" not in shown and "<b>" not in shown
