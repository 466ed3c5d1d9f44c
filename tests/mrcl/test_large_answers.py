"""The short cuts that large answers take, against the long way round."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayes_raters as br
from bayes_raters.mrcl.families.discrimination import Discriminating
from bayes_raters.mrcl.families.logistic import Logistic
from bayes_raters.mrcl.families.ordinal import Ordinal
from bayes_raters.mrcl.families.softmax import Softmax
from bayes_raters.mrcl.results import variation
from bayes_raters.mrcl.results.panel import Panel, Scored
from bayes_raters.mrcl.results.unanimity import unanimity

TWO, FIVE = pd.RangeIndex(2), pd.RangeIndex(5)


def random_panel(family, raters, items, sd=1.0, draws=3, features=4):
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.5, (draws, raters, features, family.scores)).astype(np.float32)
    panel = Panel(family, weights, rng.normal(0, 0.4, (draws, raters, family.predictors)))
    mean = rng.normal(size=(draws, items, family.scores))
    # Half of the items are of a new group, which is less well known.
    spread = sd * rng.uniform(0.8, 1, (draws, 1, 1)) * (1 + np.arange(items) % 2)[:, None]
    scored = Scored(rng.normal(size=(items, features)), mean, np.broadcast_to(spread, mean.shape))
    return panel, rng.dirichlet(np.full(raters, 5)), scored


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("family", [Logistic(TWO), Ordinal(FIVE), Discriminating(Ordinal(FIVE))])
@pytest.mark.parametrize(("sd", "size"), [(0, 2), (0.4, 3), (2, 10)])
@pytest.mark.parametrize("items", [6, 1200])
def test_unanimity_is_that_of_a_fine_integral(family, sd, size, items):
    panel, chance, scored = random_panel(family, 20, items, sd)
    found, grid = unanimity(panel, chance, scored, size)[:, :30], np.linspace(-6, 6, 121)
    some, exact = scored.take(slice(30)), 0
    for z, mass in zip(grid, 0.1 * stats.norm.pdf(grid), strict=True):
        eta = panel.predictors(Scored(some.x, some.mean + z * some.sd, some.sd))
        p = family.mean(eta.reshape(len(eta), -1)).reshape(-1, *eta.shape[1:])
        exact += mass * ((chance @ p) ** size).sum(axis=0)
    assert found == pytest.approx(exact, abs=4e-3)
    assert abs((found - exact).mean()) < 5e-4


def test_unanimity_takes_an_item_far_from_all_others():
    panel, chance, scored = random_panel(Logistic(TWO), 20, 1200)
    usual = unanimity(panel, chance, scored, 3)
    scored.mean[:, 0] = 1e9
    found = unanimity(panel, chance, scored, 3)
    assert found[:, 0] == pytest.approx(1)
    assert found[:, 1:] == pytest.approx(usual[:, 1:], abs=4e-3)


def test_a_random_raters_softmax_is_the_mean_of_every_raters():
    panel, chance, scored = random_panel(Softmax(FIVE), 7, 300)
    scored.mean[:, 0] *= 200
    by_rater = panel.expect(scored, lambda p: (chance @ p) ** 2)
    assert panel.expect(scored, np.square, chance) == pytest.approx(by_rater, abs=1e-10)


@pytest.mark.parametrize("sd", [1, 50])
def test_unanimity_on_unordered_labels_loses_nothing_to_single_precision(sd):
    panel, chance, scored = random_panel(Softmax(FIVE), 7, 300, sd)
    exact = np.array(list(panel.each_draw(scored, lambda p: (chance @ p) ** 3, 24))).sum(axis=1)
    assert unanimity(panel, chance, scored, 3) == pytest.approx(exact, abs=1e-5)


def test_distances_are_gaps_in_score_and_need_little_more_memory_than_themselves():
    panel, _, scored = random_panel(Logistic(TWO), 400, 50, draws=100, features=30)
    panel = Panel(panel.family, *(v[0] + 0.1 * v for v in (panel.weights, panel.intercepts)))
    x = scored.x - scored.x.mean(axis=0)
    variation.nearest(panel.take(np.arange(5)), x, 1)

    def search():
        second = variation.nearest(panel, x, 3).ravel()
        return second, variation.distances(panel, x, np.arange(400).repeat(3), second)

    (second, found), peak = peak_bytes(search)
    scores = panel.weights[..., 0] @ x.T + panel.intercepts
    gaps = np.sqrt(np.square(scores[:, :1] - scores).mean(axis=2))
    assert list(second[:3]) == list(np.argsort(np.square(gaps).mean(axis=0))[1:4])
    assert found[:, :3] == pytest.approx(gaps[:, second[:3]], rel=1e-5)
    assert peak < 4 * found.nbytes


def test_predicting_every_rater_needs_little_more_memory_than_the_answer():
    fit = br.MRCL(item_effect=False).fit(data := br.simulate(500, 500, 2, random_seed=0))
    items = br.simulate(12_000, 2, 2, 1, random_seed=1).item_table
    fit.predict_raters(data.item_table)
    found, peak = peak_bytes(lambda: fit.predict_raters(items))
    table = data.item_table.table
    x = ((items.table - table.mean()) / table.std(ddof=0)).to_numpy()[::1000]
    exact = special.expit(x @ fit.weights.T.to_numpy() + fit.intercepts.to_numpy())
    assert found.sel(label=1)[::1000].to_numpy() == pytest.approx(exact, abs=0.01)
    assert peak < 1.5 * found.nbytes
