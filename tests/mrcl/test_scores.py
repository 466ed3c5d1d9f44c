"""Continuous scores, against closed forms, SciPy and simulations with known parameters."""

from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import bayes_raters as br
from bayes_raters.mrcl.families import FAMILIES
from benchmarks import mixed_models
from benchmarks.calibration.mrcl import with_scores

pytestmark = pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")

BIAS = np.array([-6.0, -3, 0, 1, 2, 6])
USE = np.array([0.6, 1.4, 1, 1, 0.8, 1.2])
NOISE = np.array([2.0, 2, 3, 3, 4, 8])


def study(items=200, features=0, each=4, seed=0):
    """Scores around 50, and each item's true one."""
    data, rng = br.simulate(items, 6, features, each, random_seed=seed), np.random.default_rng(seed)
    x = data.item_table.table.to_numpy()
    truth = 8 * x[:, 0] + rng.normal(0, 3, items) if features else rng.normal(0, 10, items)
    values = 50 + BIAS[data.rater] + USE[data.rater] * truth[data.item]
    return with_scores(data, rng.normal(values, NOISE[data.rater])), 50 + truth


def inside(table, name, truth):
    return np.mean((table[f"{name}_lower"] < truth) & (truth < table[f"{name}_upper"]))


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


@pytest.fixture(scope="module", params=["fit", "sample"])
def fitted(request):
    data, truth = study()
    options = {"draws": 300, "tune": 300, "chains": 2, "random_seed": 0}
    return (
        data,
        truth,
        getattr(br.MRCL(), request.param)(data, **options if request.param == "sample" else {}),
    )


def test_each_raters_bias_use_of_the_scale_and_noise_are_recovered(fitted):
    _, truth, fit = fitted
    raters = fit.raters()
    assert raters["bias"].to_numpy() == pytest.approx(
        BIAS + (USE - 1) * (truth.mean() - 50), abs=1.2
    )
    assert raters["scale_use"].to_numpy() == pytest.approx(USE, abs=0.13)
    assert raters["noise"].to_numpy() == pytest.approx(NOISE, rel=0.3)
    assert np.average(raters["scale_use"], weights=raters["count"]) == pytest.approx(1, abs=0.01)


def test_item_scores_beat_the_mean_and_their_intervals_cover(fitted):
    data, truth, fit = fitted
    scores, means = fit.item_scores(), pd.Series(data.values).groupby(data.item).mean()
    assert rmse(scores["score"] - truth) < 0.75 * rmse(means - truth)
    assert 0.82 < inside(scores, "score", truth) < 0.97
    assert rmse(fit.consensus() - scores["score"]) < 0.3


def test_a_saved_fit_of_scores_answers_alike(fitted, tmp_path):
    fit = fitted[2]
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(loaded.consensus(), fit.consensus())
    pd.testing.assert_frame_equal(loaded.raters(), fit.raters())


def test_questions_about_classes_are_refused_with_the_reason(fitted):
    data, _, fit = fitted
    for ask in (fit.consensus_proba, fit.soft_labels, lambda: fit.predict_proba(data.item_table)):
        with pytest.raises(br.InputError, match="scores"):
            ask()


def test_a_new_raters_bias_is_learned_from_a_few_scores(fitted):
    data, truth, fit = fitted
    generous = fit.new_rater(pd.Series(truth[:20] + 8, data.items[:20]))
    gap = generous.predict(data.item_table) - fit.new_rater().predict(data.item_table)
    assert gap.mean() == pytest.approx(8, abs=1.5)


def test_draws_of_scores_work_in_arviz():
    data = study(60)[0]
    fit = br.MRCL().sample(data, draws=200, tune=200, chains=2, random_seed=0)
    assert fit.idata.observed_data["ratings"].to_numpy() == pytest.approx(data.values)
    # No forecast beats, by much, one that knows each rating's mean and noise.
    best = stats.norm.entropy(scale=NOISE[data.rater]).sum()
    assert best * 0.95 < -az.loo(fit.idata).elpd < best * 1.2
    assert fit.check_shares()["p_value"].min() > 0.001
    assert fit.check_agreement()["p_value"].min() > 0.01


def test_new_items_are_scored_on_the_users_scale():
    data, truth = study(300, 2)
    fit = br.MRCL().fit(data.take(data.item < 150))
    scores = fit.predict_scores(data.item_table.take(np.arange(150, 300)))
    assert rmse(scores["score"] - truth[150:]) < 3.6
    assert 0.8 < inside(scores, "score", truth[150:]) < 0.97
    assert fit.coefficients()["weight"].to_numpy() == pytest.approx([8, 0], abs=1)


def test_a_change_of_units_changes_the_scores_alike():
    data = study(60)[0]
    one, other = (
        br.MRCL().fit(with_scores(data, v)) for v in (data.values, data.values * 1e3 - 7e6)
    )
    assert other.consensus().to_numpy() == pytest.approx(
        one.consensus().to_numpy() * 1e3 - 7e6, abs=20
    )


def test_a_slipped_digit_hardly_moves_its_item():
    data = study(100)[0]
    slipped = with_scores(data, data.values * np.where(np.arange(len(data)) == 0, 10, 1))
    before, after = (br.MRCL().fit(d).consensus().iloc[data.item[0]] for d in (data, slipped))
    assert after == pytest.approx(before, abs=3)


def test_ratings_that_pile_up_at_an_end_keep_the_slope_and_the_range():
    data = study(300, 1)[0]
    fit = br.MRCL().fit(floored := with_scores(data, data.values.clip(48)))
    assert np.mean(floored.values == 48) > 0.3
    assert fit.coefficients()["weight"].item() == pytest.approx(8, abs=0.9)
    assert fit.item_scores()["score_lower"].min() >= 48


def test_with_known_scales_the_normal_family_gives_the_best_linear_unbiased_predictions():
    data = study(40)[0]
    unit = FAMILIES["normal"].of(data).unit
    priors = {"log_noise_scale": 1e-5, "mean_log_noise": f"Normal({np.log(4 / unit)}, 1e-5)"}
    priors["mean_intercept"] = "Normal(0, 1000)"
    model = br.MRCL(likelihood="normal", item_scale=9, intercept_scale=5, priors=priors)
    design = np.c_[np.ones(len(data)), np.eye(40)[data.item], np.eye(6)[data.rater]]
    precision = np.diag([0] + [9.0**-2] * 40 + [5.0**-2] * 6)
    henderson = np.linalg.solve(design.T @ design / 16 + precision, design.T @ data.values / 16)
    assert model.fit(data).draws("item_effects")[0] == pytest.approx(henderson[1:41], abs=0.02)


@pytest.mark.parametrize("name", ["normal", "robust"])
def test_the_families_are_scipys_distributions_censored(name):
    family, wild = FAMILIES[name](pd.Index([]), 2.0, 5.0, (-1.0, 1.5)), 0.01 * (name == "robust")
    parts = [(1 - wild, stats.norm(5.6, 1.4)), (wild, stats.t(4, 5.6, 4.2))]

    def mixed(method, at):
        return sum(share * getattr(part, method)(at) for share, part in parts)

    eta = np.tile([[0.3], [np.log(0.7)]], 3)
    found = np.exp(family.log_predictive(eta, np.array([[-1, 0.5, 1.5], [-1, 0, 1.0]])))
    assert found == pytest.approx([mixed("cdf", 3), mixed("pdf", 6), mixed("sf", 8)])
    assert family.mean(eta)[0, 0] == pytest.approx(
        3 + integrate.quad(lambda v: mixed("sf", v), 3, 8)[0]
    )


def test_a_ratings_covariate_has_its_effect_in_its_own_units():
    data, rng = study()[0], np.random.default_rng(1)
    table = (
        pd.DataFrame({"tie": rng.random(len(data)) < 0.2, "hour": rng.uniform(8, 20, len(data))})
        * 1.0
    )
    data = replace(with_scores(data, data.values + table @ [3, -0.5]), rating_table=table)
    effects = br.MRCL().fit(data).covariate_effects()
    assert (effects["effect"] / effects["per"]).to_numpy() == pytest.approx([3, -0.5], rel=0.2)


def test_pymcs_draws_of_scores_become_a_fit():
    import pymc as pm

    data = study(20)[0]
    with br.MRCL().to_pymc(data):
        drawn = pm.sample_prior_predictive(40, random_seed=0)
    drawn["posterior"] = drawn["prior"]
    fit = br.MRCL().from_idata(data, drawn)
    assert fit.draws("gain") @ data.rater_counts == pytest.approx(0, abs=1e-9)
    assert fit.draws("item_effects") == pytest.approx(drawn.prior["item_effects"].to_numpy()[0])


def test_the_home_effect_in_skating_is_lme4s(shared):
    fit = mixed_models.LINEAR_MIXED.fit(mixed_models.skating()[1])
    home = fit.covariate_effects(prob=0.6827).loc["home"]
    assert home["effect"] == pytest.approx(0.2229, abs=0.003)
    assert (home["effect_upper"] - home["effect_lower"]) / 2 == pytest.approx(0.0097, rel=0.2)
