import numpy as np
import pytest

import bayes_raters as br
from bayes_raters.base.nuts.sampler import evaluate
from bayes_raters.mrcl.nuts.coordinates import Coordinates
from bayes_raters.mrcl.nuts.density import unfold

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
