import numpy as np
import pytest
from scipy import special, stats

from bayes_raters.mrcl.likelihoods.logistic import Logistic
from bayes_raters.mrcl.likelihoods.ordinal import Ordinal
from bayes_raters.mrcl.likelihoods.softmax import Softmax
from bayes_raters.mrcl.majority import largest_panel, win_probability

LIKELIHOODS = [Logistic(2), Softmax(3), Softmax(6), Ordinal(3), Ordinal(6)]


def predictors(likelihood, size=7):
    return np.random.default_rng(0).normal(size=(likelihood.channels, size))


def test_logistic_and_softmax_match_scipy():
    eta = predictors(Logistic(2))
    assert Logistic.probabilities(eta)[1] == pytest.approx(special.expit(eta[0]))
    softmax = Softmax(5)
    eta = predictors(softmax)
    assert softmax.probabilities(eta) == pytest.approx(special.softmax(softmax.basis @ eta, axis=0))
    assert softmax.basis.T @ softmax.basis == pytest.approx(np.eye(4))


def test_ordinal_is_a_cumulative_logit_with_centred_cuts():
    eta = predictors(Ordinal(5))
    cuts = np.vstack([np.zeros(7), np.exp(eta[1:]).cumsum(axis=0)])
    below = special.expit(cuts - cuts.mean(axis=0) - eta[0])
    assert Ordinal.probabilities(eta) == pytest.approx(np.diff(below, axis=0, prepend=0, append=1))


@pytest.mark.parametrize("likelihood", LIKELIHOODS, ids=repr)
def test_gradient_and_information_match_finite_differences(likelihood):
    eta = predictors(likelihood)
    p = likelihood.probabilities(eta)
    slopes = np.array(
        [
            np.log(likelihood.probabilities(eta + step) / likelihood.probabilities(eta - step))
            / 2e-6
            for step in 1e-6 * np.eye(len(eta))[..., None]
        ]
    )
    target = np.random.default_rng(1).random(p.shape)
    assert likelihood.gradient(eta, p, target) == pytest.approx((slopes * target).sum(1), abs=1e-7)
    fisher = np.einsum("akr,bkr,kr->rab", slopes, slopes, p)
    assert likelihood.information(eta, p) == pytest.approx(fisher, abs=1e-7)


@pytest.mark.parametrize("likelihood", LIKELIHOODS, ids=repr)
def test_extreme_scores_give_finite_probabilities(likelihood):
    eta = predictors(likelihood)
    eta[: likelihood.scores] *= 1e4
    assert likelihood.probabilities(eta).sum(axis=0) == pytest.approx(1)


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
