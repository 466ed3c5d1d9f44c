import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_raters as br
from bayes_raters.base.workflow.distributions import FAMILIES, Distribution, log_kernel

EXAMPLES = [
    "Normal(1, 2)", "StudentT(3, -1, 2)", "Cauchy(1, 0.5)", "Laplace(-1, 2)", "HalfNormal(2)",
    "HalfStudentT(3, 2)", "HalfCauchy(2)", "TruncatedNormal(1, 0.5)", "Exponential(3)",
    "Gamma(3, 2)", "InverseGamma(3, 2)", "LogNormal(-1, 0.5)", "Weibull(3, 2)", "Rayleigh(0.5)",
    "Beta(0.5, 3)",
]  # fmt: skip


def test_every_family_has_an_example():
    assert {text.split("(")[0] for text in EXAMPLES} | {"Dirichlet"} == set(FAMILIES)


@pytest.mark.parametrize("text", EXAMPLES)
def test_the_kernel_the_density_and_the_draws_are_pymcs(text):
    prior, x = Distribution.read(text), np.array([0.1, 0.3, 0.8])
    with pm.Model():
        variable = prior.in_pymc("x")
    theirs = pm.logp(variable, x).eval(mode="FAST_COMPILE")
    value, gradient = log_kernel(x, prior.kernel)
    assert str(prior) == text
    assert prior.log_density(x) == pytest.approx(theirs)
    assert np.ptp(value - theirs) < 1e-5
    assert gradient == pytest.approx((prior.log_density(x + 1e-7) - theirs) / 1e-7, abs=1e-3)
    drawn = pm.draw(variable, 500, random_seed=0, mode="FAST_COMPILE")
    assert stats.ks_2samp(prior.draw((2000,), np.random.default_rng(1)), drawn).pvalue > 0.001


def test_a_dirichlet_is_scipys():
    shares = np.array([0.2, 0.3, 0.5])
    ours = Distribution.read("Dirichlet([1, 2, 3])").log_density(shares)
    assert ours == pytest.approx(stats.dirichlet.logpdf(shares, [1, 2, 3]))


@pytest.mark.parametrize(
    "given",
    [
        "Gamma(2, 3)",
        " pm.Gamma(alpha=2, beta=3.0)",
        "gamma(2, beta=3)",
        {"dist": "Gamma", "alpha": 2, "beta": 3},
        {"dist": "Gamma", "kwargs": {"alpha": 2, "beta": 3}},
    ],
    ids=str,
)
def test_each_way_of_writing_a_prior_gives_one_plain_setting(given):
    assert br.MRCL(priors={"item_scale": given}).priors == {"item_scale": "Gamma(2, 3)"}


def test_preliz_distributions_are_taken():
    pz = pytest.importorskip("preliz")
    given = {"item_scale": pz.Gamma(mu=1, sigma=0.5), "mean_intercept": pz.StudentT(3, 0, 2.5)}
    expected = {"item_scale": "Gamma(4, 4)", "mean_intercept": "StudentT(3, 0, 2.5)"}
    assert br.MRCL(priors=given).priors == expected


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"rater_scales": 1}, "rater_scales.*rater_scale"),
        ({"weights": "Normal(0, 1)"}, "random effect is normal"),
        ({"item_scale": "Normal(0, 1)"}, "item_scale.*HalfNormal"),
        ({"item_scale": "Uniform(0, 1)"}, "no family 'Uniform'"),
        ({"item_scale": "HalfNormal(-1)"}, "sigma must be"),
        ({"item_scale": "HalfNormal(1, 2)"}, r"HalfNormal\(sigma\)"),
        ({"item_scale": "Gamma(mu=1, sigma=2)"}, r"Gamma\(alpha, beta\)"),
        ({"item_scale": "HalfNormal([1, 2])"}, "no lists"),
        ({"item_scale": "TruncatedNormal(1, 1, upper=2)"}, "lower=0"),
        ({"item_scale": "HalfNormal(open('x'))"}, "give text such as"),
        ({"item_scale": 0}, "from 1e-6"),
        ({"mean_intercept": 1}, "give text such as"),
        ({"mean_weights": "Normal(0, 1)", "mean_scale": 1}, "Keep one"),
        ("HalfNormal(1)", "mapping"),
    ],
)
def test_a_bad_prior_is_named_with_the_remedy(priors, message):
    with pytest.raises(br.InputError, match=message):
        br.MRCL(priors=priors)
