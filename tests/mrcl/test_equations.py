"""The one statement gives the hand-written model, and takes a new family or term in one place."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayes_raters as br
from bayes_raters.mrcl import equations
from bayes_raters.mrcl.terms import Scale, Term
from benchmarks import plain
from tests.mrcl import probit
from tests.mrcl.oracle import assert_same_density, oracle

pytestmark = pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")
QUICK = {"draws": 300, "tune": 200, "chains": 2, "random_seed": 0}


def inputs_of(data):
    return br.MRCL()._prepare(data)[1]._regression.rated()


def test_the_pymc_model_is_the_one_written_by_hand(tiny):
    assert_same_density(br.MRCL().to_pymc(tiny, centred=True), oracle(tiny, inputs_of(tiny)))


def reopened(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return br.load(tmp_path / "fit.nc")


def test_a_probit_family_in_one_file_works_everywhere(gradient_in_pymc, tmp_path):
    data = br.simulate(400, 6, 2, 5, random_seed=0)
    x, rng = plain.features(data), np.random.default_rng(0)
    data = replace(data, label=(rng.normal(size=len(data)) < x[data.item] @ [1, -0.5]) * 1)
    model = br.MRCL(likelihood=probit.Probit.name, item_effect=False)
    assert "Φ(score)" in repr(model)
    mode, sampled = model.fit(data), model.sample(data, **QUICK)
    assert np.abs(gradient_in_pymc(mode, data)).max() < 1e-2
    for fit in (mode, sampled):
        assert fit.coefficients()["weight"].tolist() == pytest.approx([1, -0.5], abs=0.12)
        assert (
            reopened(fit, tmp_path)
            .predict_proba(data.item_table)
            .equals(fit.predict_proba(data.item_table))
        )
    expected = special.ndtr(x @ mode.weights.T.to_numpy() + mode.intercepts.to_numpy())
    assert mode.predict_raters(data.item_table)[..., 1].to_numpy() == pytest.approx(expected)
    with pytest.raises(br.InputError, match="takes up to 2"):
        model.fit(br.simulate(classes=3, random_seed=0))


def hurry(inputs):
    return np.log(inputs.ratings.seconds / 10)


@pytest.fixture
def hurried(monkeypatch):
    """Slow ratings lean to later labels, and one entry gives the model a term for that."""
    entry = Term("pace_weight", (), "rating", Scale("pace_scale", 2), design=hurry)
    monkeypatch.setattr(equations, "TERMS", [*equations.TERMS, entry])
    data, rng = br.simulate(300, 6, 2, 5, random_seed=0), np.random.default_rng(0)
    pace = rng.normal(size=len(data))
    score = plain.features(data)[data.item, 0] + 1.2 * pace
    return replace(
        data, label=(rng.logistic(size=len(data)) < score) * 1, seconds=10 * np.exp(pace)
    )


def test_a_term_for_each_rating_in_one_entry_works_everywhere(hurried, gradient_in_pymc, tmp_path):
    model = br.MRCL(priors={"pace_scale": "Exponential(1)"})
    assert "pace_weight ~ Normal(0, pace_scale), pace_scale ~ Exponential(1)" in repr(model)
    mode, sampled = model.fit(hurried), model.sample(hurried, **QUICK)
    assert np.abs(gradient_in_pymc(mode, hurried)).max() < 1e-2
    slow = replace(hurried, seconds=np.e * hurried.seconds)
    for fit in (mode, sampled):
        assert fit.draws("pace_weight").mean() == pytest.approx(1.2, abs=0.2)
        before, after = (reopened(fit, tmp_path).predict_ratings(d)[:, 1] for d in (hurried, slow))
        assert np.mean(special.logit(after) - special.logit(before)) == pytest.approx(1.2, abs=0.2)
        assert fit.variation().loc["pace_weight", "share"] == pytest.approx(1.44 / 5.7, abs=0.06)
    again = sampled.posterior_predictive().posterior_predictive["ratings"].mean(["chain", "draw"])
    assert stats.pearsonr(again, np.log(hurried.seconds)).statistic > 0.6


def test_that_term_is_the_one_written_by_hand(hurried):
    def added():
        weight = pm.Normal("pace_weight", 0, pm.HalfNormal("pace_scale", 2))
        return weight * np.log(hurried.seconds / 10)

    by_hand = oracle(hurried, inputs_of(hurried), added)
    assert_same_density(br.MRCL().to_pymc(hurried, centred=True), by_hand)
