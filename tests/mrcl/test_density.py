from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import block_diag

import bayes_raters as br
from bayes_raters.base.nuts.sampler import evaluate
from bayes_raters.mrcl.design.priors import PINNED
from bayes_raters.mrcl.nuts.coordinates import Coordinates
from bayes_raters.mrcl.nuts.density import unfold
from bayes_raters.mrcl.nuts.ridges import find_ridges
from benchmarks.calibration.mrcl import with_scores

OWN = {
    "mean_scale": "InverseGamma(3, 1)",
    "intercept_scale": "HalfStudentT(4, 0.5)",
    "item_scale": "LogNormal(-1, 0.5)",
}
models = pytest.mark.parametrize("priors", [{}, OWN], ids=["default", "set"])


def lay_out(data, priors):
    if priors and data.labels.size != 3:  # Softmax takes no priors on its coefficients.
        priors = {
            **priors,
            "mean_intercept": "Normal(1, 0.3)",
            "mean_weights": "StudentT(3, 0.2, 1)",
        }
        del priors["mean_scale"]
    model = br.MRCL(priors=priors)
    coordinates = Coordinates(model._prepare(data)[0])
    return model, coordinates, lambda x: evaluate(coordinates.density, x)


def positions(coordinates, count):
    return coordinates.start + np.random.default_rng(0).normal(size=(count, len(coordinates.start)))


@models
def test_the_gradient_matches_finite_differences(tiny, priors):
    _, coordinates, density = lay_out(tiny, priors)
    (x,) = positions(coordinates, 1)
    slopes = [(density(x + h)[0] - density(x - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    assert density(x)[1] == pytest.approx(slopes, abs=1e-5)


@models
def test_the_density_is_pymcs_likelihood_with_the_priors_and_the_jacobian(tiny, priors, pymc_point):
    model, coordinates, density = lay_out(tiny, priors)
    plain, design = model.to_pymc(tiny, centred=True), coordinates.design
    stated = [plain[name] for name in ("ratings", *design.priors.scales, *design.priors.own)]
    in_pymc = plain.compile_fn(
        plain.logp(stated, jacobian=False),
        inputs=plain.value_vars,
        on_unused_input="ignore",
        mode="FAST_COMPILE",
    )
    learned, scale_of = design.priors.learned, np.concatenate([r.scale for r in coordinates.of_row])
    normal = ~np.isin(scale_of, [design.priors.place[name] for name in design.priors.own])
    gaps = []
    for x in positions(coordinates, 3):
        named = coordinates.coefficients(x[None], None).named()
        steps = 1e-6 * np.eye(len(x))
        around = np.vstack([x + steps, x - steps, x])
        scales, theta = unfold(coordinates.density.record.address, around)
        theta[:, : len(learned)] = scales[:, learned]
        values, sd = theta[-1, len(learned) :][normal], scales[-1, scale_of][normal]
        expected = (
            in_pymc(pymc_point(plain, {name: values[0] for name, values in named.items()}))
            - np.sum((values / sd) ** 2 / 2 + np.log(sd))
            + np.linalg.slogdet((theta[: len(x)] - theta[len(x) : -1]) / 2e-6)[1]
        )
        gaps.append(density(x)[0] - expected)
    assert gaps == pytest.approx([gaps[0]] * 3, abs=1e-4)


@models
def test_the_origin_is_the_mode(tiny, priors):
    _, coordinates, density = lay_out(tiny, priors)
    scales = len(coordinates.design.priors.learned)
    assert np.abs(density(coordinates.start)[1][scales:]).max() < 1e-3


@pytest.fixture(scope="module", params=["scores", "drift among three labels"])
def with_gain(request):
    data = br.simulate(12, 4, 2, 3, classes=3, random_seed=0)
    rng = np.random.default_rng(0)
    data = replace(
        data.take(np.arange(len(data)) % 7 > 0),
        rater_table=data.rater_table.assign(years=[1.0, 4.0, 2.0, 9.0]),
    )
    data = replace(data, rating_table=pd.DataFrame({"trial": rng.normal(size=len(data))}))
    if request.param == "scores":
        data = with_scores(data, rng.normal(size=len(data)).clip(-1))
    model = br.MRCL(drift=True, curves=False)
    return model, data, Coordinates(model._prepare(data)[0])


def test_with_a_gain_the_gradient_matches_finite_differences(with_gain):
    coordinates = with_gain[2]
    (x,), density = positions(coordinates, 1), partial(evaluate, coordinates.density)
    slopes = [(density(x + h)[0] - density(x - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    assert density(x)[1] == pytest.approx(slopes, abs=1e-4)


def test_with_a_gain_the_density_is_pymcs_times_a_normal_for_the_gains_mean(with_gain, pymc_point):
    model, data, coordinates = with_gain
    plain, design = model.to_pymc(data, centred=True), coordinates.design
    in_pymc = plain.compile_logp(jacobian=False, mode="FAST_COMPILE")
    learned, gains = design.priors.learned, coordinates.layouts["gain"].intercepts
    pinned = np.concatenate([row.scale for row in coordinates.of_row]) == 0
    noise, gaps = coordinates.gain.noise, []
    for x in positions(coordinates, 3):
        named = coordinates.coefficients(x[None], None).named()
        steps = 1e-6 * np.eye(len(x))
        scales, theta = unfold(
            coordinates.density.record.address, np.vstack([x + steps, x - steps, x])
        )
        theta[:, : len(learned)] = scales[:, learned]
        mean, scale = (
            theta[-1, coordinates.offsets[-2] + gains] @ design.gain_axis,
            named["gain_scale"][0],
        )
        expected = (
            in_pymc(pymc_point(plain, {name: values[0] for name, values in named.items()}))
            + np.log(scale)  # The gains have one direction fewer than PyMC's variable.
            + stats.norm.logpdf(mean, 0, (scale**-2 + 1 / noise) ** -0.5)
            - np.sum((theta[-1, len(learned) :][pinned] / PINNED) ** 2) / 2
            + np.linalg.slogdet((theta[: len(x)] - theta[len(x) : -1]) / 2e-6)[1]
        )
        for term in design.terms if not data.continuous else ():
            if term.in_score and term.scale:  # So have softmax's scores, which sum to zero.
                expected += named[term.name].size / 3 * np.log(named[term.scale][0])
        gaps.append(evaluate(coordinates.density, x)[0] - expected)
    assert gaps == pytest.approx([gaps[0]] * 3, abs=1e-3)


def test_a_wide_direction_is_found_and_stretched_to_its_width():
    ridge = np.full(40, 40**-0.5)
    precision = block_diag(1, np.eye(40) - (1 - 1 / 64) * np.outer(ridge, ridge))
    rows = find_ridges(lambda x: -precision @ x, np.zeros(41), 1)
    stretch = np.eye(41) + rows.T @ rows
    assert len(rows) == 1
    assert stretch @ precision @ stretch == pytest.approx(np.eye(41), abs=1e-3)
