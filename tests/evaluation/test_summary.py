import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import rankdata, ttest_rel, wilcoxon

import jaxgad


def evaluation(figures, graphs=None):
    rows = [
        {
            "graph": graphs[g] if graphs else f"g{g}",
            "method": f"m{m}",
            "seed": seed,
            "auroc": value,
            "budget": "no labels",
            "error": "failed" if np.isnan(value) else "",
        }
        for (g, m, seed), value in np.ndenumerate(figures)
    ]
    return jaxgad.Evaluation(rows, {})


def test_means_ranks_and_tests_equal_scipys():
    figures = np.random.default_rng(0).random((8, 3, 4)) + np.array([0, 0.3, 0.1])[:, None]
    figures[2, 0] = figures[2, 2]
    figures[7, 1] = np.nan
    [found] = evaluation(figures).comparisons()
    means = figures[:7].mean(2)
    assert_allclose(found.deviations, figures.std(2, ddof=1))
    assert_allclose(found.overall, means.mean(0))
    assert_allclose(found.ranks, rankdata(-means, axis=1).mean(0))
    assert np.isnan(found.t_tests[1])
    assert_allclose(found.t_tests[0], ttest_rel(means[:, 0], means[:, 1]).pvalue)
    assert_allclose(found.wilcoxon_tests[2], wilcoxon(means[:, 2], means[:, 1]).pvalue)


def test_a_method_that_always_fails_is_shown_and_spoils_no_rank():
    figures = np.random.default_rng(0).random((2, 3, 2)) + np.array([0, np.nan, 1])[:, None]
    [found] = evaluation(figures).comparisons()
    assert_allclose(found.ranks, [2, np.nan, 1])
    assert found.sheet("AUROC").rows[0][2] == "failed"


def test_one_graph_pairs_its_seeds():
    figures = np.random.default_rng(0).random((1, 2, 6))
    [found] = evaluation(figures).comparisons()
    assert_allclose(np.nanmax(found.t_tests), ttest_rel(*figures[0]).pvalue)


def test_names_stay_text():
    found = evaluation(np.array([[[0.5, 0.7]]]), [r"a|b_<i>\input{x} 5%"])
    assert r"| a\|b\_\<i\>\\input{x} 5% | 60.0 ± 14.1 |" in found.to_markdown("auroc")
    escaped = r"a\textbar{}b\_\textless{}i\textgreater{}\textbackslash{}input\{x\} 5\%"
    assert escaped + r" & 60.0 $\pm$ 14.1 \\" in found.to_latex("auroc")
