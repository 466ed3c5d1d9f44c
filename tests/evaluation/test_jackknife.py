import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bayes_raters.evaluation.jackknife import jackknife
from bayes_raters.evaluation.predictions import Answer
from bayes_raters.evaluation.studies.significance import anderson_darling, paper_test


def loss(wrong, unit):
    choice = np.eye(2)[wrong.astype(int)]
    return jackknife(Answer(choice, choice), np.zeros(len(unit), int), unit)["consensus_loss"]


def test_with_equal_groups_a_difference_is_the_paired_t_interval_of_their_means():
    a, b = np.random.default_rng(0).random((2, 6, 500)) < 0.3
    unit = np.repeat(np.arange(6), 500)
    gap = loss(a.ravel(), unit).minus(loss(b.ravel(), unit))
    test = stats.ttest_rel(a.mean(axis=1), b.mean(axis=1))
    assert_allclose([gap.lower, gap.upper], test.confidence_interval(0.9), atol=1e-4)
    assert_allclose(gap.p, test.pvalue, atol=1e-3)


def test_the_variance_is_unbiased_however_uneven_the_groups():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(4), [700, 200, 50, 50])
    gaps = [loss(a, unit).minus(loss(b, unit)) for a, b in rng.random((600, 2, 1000)) < 0.5]
    assert_allclose(np.mean([gap.standard_error**2 for gap in gaps]), 0.5 / 1000, rtol=0.1)


def test_no_errors_still_leave_an_open_interval():
    perfect, other = (loss(np.zeros(400), np.arange(400)) for _ in range(2))
    wilson = stats.binomtest(0, 400).proportion_ci(0.9, "wilson")
    assert_allclose(perfect.interval(), wilson, atol=1e-4)
    assert perfect.minus(other).upper > 0


@pytest.mark.parametrize("sizes", [[1] * 150, [40] * 3, [30] * 6, [80, 40, 25, 15, 10, 10]])
def test_intervals_cover_about_90_percent_even_with_few_groups(sizes):
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    covered, ignoring_groups = [], []
    for _ in range(500):
        rates = rng.uniform([[0.1], [0.05]], [[0.5], [0.35]], (2, len(sizes)))
        a, b = rng.random((2, len(unit))) < rates[:, unit]
        (low, high), gap = loss(a, unit).interval(), loss(a, unit).minus(loss(b, unit))
        covered.append([low <= 0.3 <= high, gap.lower <= 0.1 <= gap.upper])
        low, high = loss(a, np.arange(len(unit))).interval()
        ignoring_groups.append(low <= 0.3 <= high)
    assert_allclose(np.mean(covered, axis=0), 0.91, atol=0.04)
    assert (np.mean(ignoring_groups) < 0.8) == (sizes[0] > 1)


@pytest.mark.parametrize("seed", range(8))
def test_anderson_darling_matches_statsmodels(seed):
    diagnostic = pytest.importorskip("statsmodels.stats.diagnostic")
    values = np.random.default_rng(seed).standard_t(3 + seed, 20)
    assert_allclose(anderson_darling(values), diagnostic.normal_ad(values))


def test_normal_scores_get_the_t_test_and_others_wilcoxons():
    normal = stats.norm.ppf(np.linspace(0.05, 0.95, 18))
    lead = np.random.default_rng(0).normal(0.3, 1, 18)
    for ours, name, peer in [
        (normal, "t", stats.ttest_rel),
        (normal**4, "Wilcoxon", stats.wilcoxon),
    ]:
        found = paper_test(ours, ours - lead)
        assert found["test"] == name
        assert_allclose(found["p"], peer(ours, ours - lead, alternative="greater").pvalue)
    assert paper_test(normal, normal)["p"] == 1
