import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from bayes_raters.base.plurality import largest_panel, win_probability
from bayes_raters.mrcl.families.logistic import Logistic
from bayes_raters.mrcl.families.ordinal import Ordinal
from bayes_raters.mrcl.families.softmax import Softmax

KINDS = [(Logistic, 2), (Softmax, 3), (Softmax, 6), (Ordinal, 3), (Ordinal, 6)]
every_family = pytest.mark.parametrize(
    "family", [kind(pd.RangeIndex(n)) for kind, n in KINDS], ids=lambda f: f.name
)


def predictors(family, size=7):
    return np.random.default_rng(0).normal(size=(family.predictors, size))


def test_logistic_and_softmax_match_scipy():
    eta = predictors(Logistic(pd.RangeIndex(2)))
    assert Logistic.inverse_link(eta)[1] == pytest.approx(special.expit(eta[0]))
    softmax = Softmax(pd.RangeIndex(5))
    eta = predictors(softmax)
    assert softmax.mean(eta) == pytest.approx(special.softmax(softmax.basis @ eta, axis=0))
    assert softmax.basis.T @ softmax.basis == pytest.approx(np.eye(4))


def test_ordinal_is_a_cumulative_logit_with_centred_cuts():
    eta = predictors(Ordinal(pd.RangeIndex(5)))
    cuts = np.vstack([np.zeros(7), np.exp(eta[1:]).cumsum(axis=0)])
    below = special.expit(cuts - cuts.mean(axis=0) - eta[0])
    assert Ordinal.inverse_link(eta) == pytest.approx(np.diff(below, axis=0, prepend=0, append=1))


@every_family
def test_gradient_and_information_match_finite_differences(family):
    eta = predictors(family)
    p = family.mean(eta)
    slopes = np.array(
        [
            np.log(family.mean(eta + step) / family.mean(eta - step)) / 2e-6
            for step in 1e-6 * np.eye(len(eta))[..., None]
        ]
    )
    target = np.random.default_rng(1).random(p.shape)
    assert family.gradient(eta, p, target) == pytest.approx((slopes * target).sum(1), abs=1e-7)
    fisher = np.einsum("akr,bkr,kr->rab", slopes, slopes, p)
    assert family.information(eta, p) == pytest.approx(fisher, abs=1e-7)


@every_family
def test_extreme_scores_give_finite_probabilities(family):
    eta = predictors(family)
    eta[: family.scores] *= 1e4
    assert family.mean(eta).sum(axis=0) == pytest.approx(1)


def test_a_binary_panel_wins_as_the_binomial_says():
    shares = np.array([[0.3], [0.7]])
    assert win_probability(shares, 5)[1] == pytest.approx(stats.binom.sf(2, 5, 0.7))
    assert win_probability(shares, 4)[1] == pytest.approx(stats.binom.sf(2, 4, 0.7))


def test_a_plurality_of_three_labels_matches_simulation():
    shares = np.array([0.5, 0.3, 0.2])
    tallies = np.random.default_rng(0).multinomial(5, shares, 200_000)
    leaders = tallies == tallies.max(axis=1, keepdims=True)
    wins = (leaders & (leaders.sum(axis=1, keepdims=True) == 1)).mean(axis=0)
    assert win_probability(shares[:, None], 5)[:, 0] == pytest.approx(wins, abs=0.004)


def test_a_panel_shrinks_only_when_its_tallies_are_too_many():
    assert (largest_panel(2, 39), largest_panel(10, 4), largest_panel(10, 39)) == (39, 4, 4)
