import numpy as np
import pytest
from scipy import stats

import bayes_raters as br
from bayes_raters.base.nuts.compiled import Packed
from bayes_raters.base.nuts.sampler import evaluate
from bayes_raters.mrcl.density import density_for, unfold
from bayes_raters.mrcl.posterior import name_coefficients
from bayes_raters.mrcl.transport import Transport


def lay_out(data):
    (design,) = br.MRCL()._regression(data).designs(data)
    transport = Transport(design, design.prior({}))
    density = density_for(type(design.likelihood))
    return transport, lambda x: evaluate(density, Packed(transport.arrays), x)


def positions(transport, count):
    return transport.start + np.random.default_rng(0).normal(size=(count, len(transport.start)))


def test_the_gradient_matches_finite_differences(tiny):
    transport, density = lay_out(tiny)
    (x,) = positions(transport, 1)
    slopes = [(density(x + h)[0] - density(x - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    assert density(x)[1] == pytest.approx(slopes, abs=1e-5)


def test_the_density_is_pymcs_likelihood_with_normal_priors_and_the_jacobian(tiny, pymc_point):
    transport, density = lay_out(tiny)
    model, learned = br.MRCL().to_pymc(tiny, centred=True), transport.learned
    likelihood = model.compile_fn(
        model.observedlogp, inputs=model.value_vars, on_unused_input="ignore", mode="FAST_COMPILE"
    )
    scale_of = np.concatenate([own.scale_of_each(n) for n, own in enumerate(transport.layouts)])
    gaps = []
    for x in positions(transport, 3):
        named = name_coefficients(tiny, transport.design, transport.coefficients(x[None], None))
        steps = 1e-6 * np.eye(len(x))
        scales, theta = unfold(transport.packed.address, np.vstack([x + steps, x - steps, x]))
        theta[:, : len(learned)] = scales[:, learned]
        expected = (
            likelihood(pymc_point(model, {name: values[0] for name, values in named.items()}))
            + stats.halfnorm.logpdf(scales[-1, learned], scale=transport.prior.value[learned]).sum()
            + stats.norm.logpdf(theta[-1, len(learned) :], scale=scales[-1, scale_of]).sum()
            + np.linalg.slogdet((theta[: len(x)] - theta[len(x) : -1]) / 2e-6)[1]
        )
        gaps.append(density(x)[0] - expected)
    assert gaps == pytest.approx([gaps[0]] * 3, abs=1e-4)


def test_the_origin_is_the_mode(tiny):
    transport, density = lay_out(tiny)
    assert np.abs(density(transport.start)[1][len(transport.learned) :]).max() < 1e-3
