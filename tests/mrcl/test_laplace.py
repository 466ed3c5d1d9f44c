import numpy as np
import pytest

import bayes_raters as br
from benchmarks import mixed_models

pytestmark = pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")


def inside(table, draws):
    lower, upper = table.iloc[:, 1].to_numpy(), table.iloc[:, 2].to_numpy()
    draws = draws.reshape(len(draws), -1)
    return np.mean((lower <= draws) & (draws <= upper))


def test_approximate_intervals_hold_about_ninety_percent_of_the_exact_posterior():
    shares = []
    for seed in range(3):
        data = br.simulate(150, 10, 3, 3, item_scale=1.5, random_seed=seed)
        mode = br.MRCL().fit(data)
        exact = br.MRCL().sample(data, draws=1000, tune=200, chains=1, random_seed=0)
        scales = np.column_stack([exact.draws(name) for name in mode.scales().index])
        shares.append(
            [
                inside(mode.coefficients(), exact.draws("mean_weights")),
                inside(mode.coefficients(by_rater=True), exact.draws("weights")),
                inside(mode.scales(), scales),
            ]
        )
    assert np.mean(shares, axis=0) == pytest.approx([0.9] * 3, abs=0.04)


def test_coefficients_and_scales_agree_with_glmmtmb_and_the_mode_is_nearer_zero():
    # Estimates and standard errors of glmmTMB 1.1.14, from python -m benchmarks.mixed_models.
    theirs = {
        "x1": (-0.162, 0.093), "x2": (-0.313, 0.100), "x3": (-0.426, 0.092),
        "item_scale": (0.915, 0.069), "intercept_scale": (0.619, 0.093),
        "rater_scale": (0.309, 0.042),
    }  # fmt: skip
    fit = mixed_models.random_slopes()[1]
    ours = {**fit.coefficients()["weight"], **fit.scales()["scale"]}
    for name, (estimate, error) in theirs.items():
        assert ours[name] == pytest.approx(estimate, abs=error), name
    assert (fit.weights.mean() / fit.coefficients()["weight"]).between(0.85, 0.95).all()
