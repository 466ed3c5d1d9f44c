"""The density that `fit` runs, the one that Numba compiles and the PyMC model are one model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytensor.compile.mode import Mode
from scipy.linalg import block_diag
from scipy.optimize import approx_fprime

import bayes_raters as br
from bayes_raters.base.nuts.sampler import Density, evaluate
from bayes_raters.base.nuts.structs import Record
from bayes_raters.dawid_skene import density, priors, sampling, search
from bayes_raters.dawid_skene.results.parameters import KINDS, name_values
from benchmarks.calibration.dawid_skene import components

KNOWN = {"r1": {"accuracy": 0.9, "items": 12}}
SET = {
    "prevalence": "Dirichlet([4, 2, 1])",
    "skill_scale": "Gamma(3, 4)",
    "bias_scale": 0.4,
    "team_scale": "HalfCauchy(1)",
    "mean_skill": "StudentT(4, 1, 0.5)",
    "mean_lean": "Normal(0, 2)",
    "hardness": "Beta(2, 5)",
}
MODELS = {
    "default": (br.DawidSkene(rater_priors=KNOWN, covariates=["age"]), 3),
    "two labels": (br.DawidSkene(), 2),
    "given scales": (br.DawidSkene(skill_scale=1, quirk_scale=0.4, hard_share=0.5), 2),
    "set priors": (br.DawidSkene(priors=SET, confirmations=2), 3),
    "no hard items": (br.DawidSkene(hard_share=0), 3),
    "classic": (br.DawidSkene.classic(KNOWN), 3),
    "classic priors": (br.DawidSkene.classic(priors={"confusion": "Dirichlet([9, 1, 4, 6])"}), 2),
}
every_model = pytest.mark.parametrize("name", MODELS)


def awkward(classes):
    """Two teams, a rater who is called in, repeats, groups, a covariate and an unrated item."""
    data = br.simulate_dawid_skene(30, 7, classes, 3, random_seed=0)
    seat = np.arange(90) % 3
    rater = np.where(seat == 2, 6, (seat + data.item) % 3 + 3 * (data.item < 15))
    table = pd.DataFrame({"age": np.arange(30.0) % 7}, data.items)
    items = br.Items(table, group=pd.Series(np.arange(30) % 3, data.items))
    kept = np.flatnonzero((data.item > 0) & ((seat < 2) | (data.item % 5 < 2)))
    return replace(data, rater=rater, item_table=items, ordered=True).take(np.r_[kept, kept[4:8]])


def case(name):
    model, classes = MODELS[name]
    known = {"anchors": {"i02": 1, "i05": 0}, "prior": None}
    if model.hierarchical:
        known["prior"] = np.random.default_rng(0).dirichlet(np.ones(classes), 30)
    data = awkward(classes)
    return model, data, known, model._search(model._ready(model._study(data, **known)))


@every_model
def test_the_gradients_are_those_of_the_density_and_of_the_bound(name):
    found = case(name)[-1]
    position = np.random.default_rng(0).normal(size=len(found.position))
    for function in (lambda x: density.log_density(x, found.problem), found.loss):
        numeric = approx_fprime(position, lambda x: function(x)[0], 1e-7)  # noqa: B023
        assert function(position)[1] == pytest.approx(numeric, abs=1e-4)


@every_model
def test_the_sampler_sees_the_same_density(name):
    found = case(name)[-1]
    problem, first = target = sampling.prepare(found.posterior, found.values)
    whitening = block_diag(first, np.eye(len(found.position) - len(first)))
    position = np.random.default_rng(0).normal(0, 0.3, len(whitening))
    value, gradient = evaluate(Density(sampling.callback, Record(target), False), position)
    expected, plain = density.log_density(whitening @ position, problem)
    assert value == pytest.approx(expected, rel=1e-10)
    assert gradient == pytest.approx(whitening @ plain, abs=1e-7)


def as_pymc_point(position, found):
    """The same point in PyMC's variables, and the log Jacobian of the map to them."""
    posterior, at = found.posterior, found.posterior.at
    values, random, errors = density.place(position, found.problem)
    classes, raters, _ = shape = posterior.prior.wrong.shape
    offsets = np.zeros(len(values))
    offsets[at.random], offsets[found.problem.coordinates.cells] = (
        (part.value - part.mean) * np.sqrt(part.prior) for part in (random, errors)
    )
    log_jacobian = sum(np.log(part.prior / part.precision).sum() / 2 for part in (random, errors))
    wrong, logits = ~np.eye(classes, dtype=bool), posterior.prior.basis @ values[at.intercept]
    rows = values[at.errors].reshape(shape).transpose(1, 2, 0)[:-1]
    effects = np.split(offsets[at.effects].reshape(-1, classes - 1), np.cumsum(posterior.kinds))
    point = {
        "base_simplex__": logits[:-1],
        "prevalence_simplex__": logits[:-1],
        "confusion_simplex__": (rows - rows.mean(axis=2, keepdims=True))[..., :-1],
        "mean_skill": values[density.MEAN_SKILL],
        "seniority": values[density.SENIORITY],
        "prior_weight": values[density.PRIOR_WEIGHT],
        "hardness_logodds__": values[density.HARDNESS],
        "mean_lean_contrasts": values[at.mean_lean],
        "shared_offset": offsets[at.shared].reshape(classes, classes).T[wrong],
        "skill_offset": offsets[at.skill][:-1],
        "bias_offset": offsets[at.lean].reshape(-1, raters).T[:-1],
        "quirk_offset": offsets[at.errors].reshape(shape).transpose(1, 2, 0)[:-1, wrong],
        **{f"{kind}_offset": part for kind, part in zip(KINDS, effects, strict=False)},
        **{f"{n}_log__": v for n, v in zip(priors.SCALES, values[at.log_scales], strict=True)},
    }
    return point, log_jacobian, name_values(values, posterior)


@every_model
def test_the_pymc_model_has_the_same_density_and_variables(name):
    model, data, known, found = case(name)
    plain = model.to_pymc(data, **known)
    reported = [
        plain.logp(),
        *plain.replace_rvs_by_values([plain["prevalence"], plain["confusion"]]),
    ]
    function = plain.compile_fn(
        reported, inputs=plain.value_vars, mode=Mode("py", "merge"), on_unused_input="ignore"
    )
    assert len(found.position) == sum(value.size for value in plain.initial_point().values())
    gaps = []
    for position in np.random.default_rng(0).normal(size=(3, len(found.position))):
        point, log_jacobian, named = as_pymc_point(position, found)
        value, prevalence, confusion = function({v.name: point[v.name] for v in plain.value_vars})
        gaps.append(value + log_jacobian * model.hierarchical)
        gaps[-1] -= density.log_density(position, found.problem)[0]
        assert named["prevalence"] == pytest.approx(prevalence)
        assert named["confusion"] == pytest.approx(confusion)
    assert np.ptp(gaps) < 1e-6


def test_the_awkward_ratings_exercise_every_term():
    fit = MODELS["default"][0].fit(awkward(3))
    assert {f"{kind}_effects" for kind in KINDS} - set(fit.posterior) == {"anchor_effects"}
    assert case("default")[-1].posterior.free[density.SENIORITY]


def test_each_items_likelihood_and_probabilities_follow_the_stated_equations():
    data = br.simulate_dawid_skene(40, raters=4, ratings_per_item=4, random_seed=0)
    fit = br.DawidSkene().fit(data)
    one = {name: fit.draws(name)[0] for name in fit.posterior}
    plain = np.concatenate([one["clear_confusion"], [one["typical_confusion"]]])
    weights, responses = components(plain, one["shared_error"])
    assert one["confusion"] == pytest.approx(np.einsum("ck,cnkl->nkl", weights, responses))
    variance = 0.2 * one["shared_error"] ** 2
    power = 1 / (1 + 3 * variance / (variance + np.pi**2 / 3))
    for item in range(40):
        rater, label = data.rater[data.item == item], data.label[data.item == item]
        likelihood = (weights * responses[:, rater, :, label].prod(axis=0)).sum(axis=0)
        assert fit._log_likelihood("item")[0, item] == pytest.approx(
            np.log(one["prevalence"] @ likelihood)
        )
        joint = one["prevalence"] * likelihood**power
        backing = np.sum(label == joint.argmax())
        against = np.bincount(label[label != joint.argmax()], minlength=1).max()
        misleading = 0.1 / (1 + max(backing - against, 0) ** 2 / (backing + against))
        expected = (1 - misleading) * joint / joint.sum() + misleading * one["prevalence"]
        assert fit.consensus_proba().iloc[item].tolist() == pytest.approx(expected)


def test_the_search_says_when_it_has_not_settled(monkeypatch):
    monkeypatch.setattr(search, "MAX_STEPS", 2)
    with pytest.warns(br.ConvergenceWarning, match="not settled"):
        br.DawidSkene().fit(awkward(3))
