"""The NumPy density, the compiled one and the PyMC statement are one model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax

import bayes_raters as br
from bayes_raters.base.nuts import evaluate
from bayes_raters.dawid_skene import posterior as posterior_module
from bayes_raters.dawid_skene import sampling
from bayes_raters.dawid_skene.knowledge import read_anchors

KNOWN = {"r1": {"accuracy": 0.9, "items": 12}}
MODELS = {
    "default": br.DawidSkene(rater_priors=KNOWN),
    "no hard items": br.DawidSkene(hard_share=0),
    "classic": br.DawidSkene.classic(KNOWN),
}
ANCHORS = {"i01": 2, "i02": 0}


@pytest.fixture(scope="module")
def data():
    simulated = br.simulate_dawid_skene(30, raters=4, ratings_per_item=3, random_seed=0)
    repeated = np.r_[3 : len(simulated), 6:12]  # The first item is left unrated.
    return replace(simulated.take(repeated), ordered=True)


def posterior_of(model, data):
    return model._posterior(data, read_anchors(ANCHORS, data))


@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_is_that_of_the_density(name, data):
    posterior = posterior_of(MODELS[name], data)
    values = np.random.default_rng(0).normal(size=len(posterior.prior.mean))
    numeric = approx_fprime(values, lambda v: posterior.log_density(v)[0], 1e-7)
    assert posterior.log_density(values)[1] == pytest.approx(numeric, abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_the_sampler_sees_the_same_density(name, data):
    posterior = posterior_of(MODELS[name], data)
    mode = posterior.mode()
    steps, position = posterior.coordinates(mode), np.random.default_rng(0).normal(size=len(mode))
    value, gradient = evaluate(sampling.density, sampling.pack(posterior, mode, steps), position)
    expected, slope = posterior.log_density(mode + steps @ position)
    assert value == pytest.approx(expected, rel=1e-12)
    assert gradient == pytest.approx(slope @ steps, abs=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_the_pymc_statement_has_the_same_density(name, data):
    model = MODELS[name]
    posterior = posterior_of(model, data)
    prior, at = posterior.prior, posterior.prior.places
    plain = model.to_pymc(data, anchors=ANCHORS).compile_logp(mode="FAST_COMPILE")

    def simplex(proba):
        return (np.log(proba) - np.log(proba).mean(axis=-1, keepdims=True))[..., :-1]

    gaps = []
    for values in np.random.default_rng(0).normal(size=(3, len(prior.mean))):
        values[at["prevalence"]] = np.log(softmax(values[at["prevalence"]]))
        now, offsets = posterior.parameters(values), prior.whiten @ values
        point = {"prevalence_simplex__": simplex(now.prevalence)}
        if not model.hierarchical:
            point["confusion_simplex__"] = simplex(now.clear)
        for variable, places in at.items():
            if variable.startswith("mean_") or variable == "shared":
                point[variable] = values[places]
            elif variable == "hard":
                point["hard_share_logodds__"] = values[places]
            elif variable != "prevalence" and model.hierarchical:
                point[f"{variable}_offset"] = offsets[places].squeeze()
        gaps.append(plain(point) - posterior.log_density(values)[0])
    assert np.ptp(gaps) < 1e-8


def test_each_items_likelihood_and_probabilities_follow_the_stated_equations(data):
    fit = br.DawidSkene().fit(data)
    prevalence, share, clear, habit = (
        fit.draws(name)[0] for name in ("prevalence", "hard_share", "clear_confusion", "habit")
    )
    blurred = (0.25 * clear + 0.75 * clear.mean(axis=1, keepdims=True)) * np.exp(habit)[:, None]
    blurred /= blurred.sum(axis=2, keepdims=True)
    assert fit.draws("confusion")[0] == pytest.approx((1 - share) * clear + share * blurred)
    for row, item in enumerate(data.rated):
        rater, label = data.rater[data.item == item], data.label[data.item == item]
        joint = (1 - share) * clear[rater, :, label].prod(axis=0)
        joint = prevalence * (joint + share * blurred[rater, :, label].prod(axis=0))
        assert fit._log_likelihood()[0, 0, row] == pytest.approx(np.log(joint.sum()))
        expected = 0.97 * joint / joint.sum() + 0.03 * prevalence
        assert fit.consensus_proba().iloc[row].tolist() == pytest.approx(expected)


def test_with_ample_overlap_the_fit_is_the_mode_of_the_sampled_posterior():
    data = br.simulate_dawid_skene(2000, raters=5, ratings_per_item=5, random_seed=0)
    posterior = br.DawidSkene()._posterior(data, None)
    mode = posterior.mode()
    assert np.abs(posterior.log_density(mode)[1] @ posterior.coordinates(mode)).max() < 2e-3
    fitted = br.DawidSkene().fit(data).draws("confusion")[0]
    assert fitted == pytest.approx(posterior.parameters(mode).named()["confusion"], abs=0.002)


def test_the_search_says_when_it_has_not_settled(data, monkeypatch):
    monkeypatch.setattr(posterior_module, "MAX_STEPS", 2)
    with pytest.warns(br.ConvergenceWarning, match="not settled"):
        br.DawidSkene().fit(data)
