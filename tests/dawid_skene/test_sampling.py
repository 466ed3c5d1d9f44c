import numpy as np
import pandas as pd
import pytest

import bayes_raters as br
from benchmarks.calibration import dawid_skene as calibration
from benchmarks.calibration.ranks import calibrate


@pytest.fixture(scope="module")
def data():
    return br.simulate_dawid_skene(80, raters=5, classes=2, random_seed=0)


@pytest.fixture(scope="module")
def fit(data):
    return br.DawidSkene().sample(data, random_seed=0)


def test_default_sampling_converges_near_the_point_fit(fit, data):
    assert fit.diagnostics.converged
    point = br.DawidSkene().fit(data)
    assert np.abs(fit.consensus_proba() - point.consensus_proba()).mean().max() < 0.06
    raters = fit.raters()
    assert point.raters()["skill"].between(raters["skill_lower"], raters["skill_upper"]).all()
    for end in ("prevalence_lower", "prevalence_upper"):
        assert point.prevalence()[end].tolist() == pytest.approx(fit.prevalence()[end], abs=0.03)


def test_a_seed_repeats_and_a_short_run_warns(data):
    with pytest.warns(br.ConvergenceWarning):
        first, again, other = (
            br.DawidSkene().sample(data, draws=20, tune=50, random_seed=seed).draws("confusion")
            for seed in (1, 1, 2)
        )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_arviz_summarises_checks_and_compares_by_item(fit, data):
    import arviz as az

    assert "prevalence[1]" in az.summary(fit.idata, var_names=["prevalence"]).index
    assert fit.idata["posterior"]["confusion"].sel(rater="r2", true_label=1).shape == (4, 1000, 2)
    loo = az.loo(fit.idata_by_item, pointwise=True)
    assert loo.elpd_i["item"].to_numpy().tolist() == data.items.tolist()
    assert loo.pareto_k.max() < 0.7
    classic = br.DawidSkene.classic().sample(data, random_seed=0)
    assert len(az.compare({"default": fit.idata, "classic": classic.idata})) == 2
    again = fit.posterior_predictive(50)["posterior_predictive"]["ratings"]
    assert float(again.mean()) == pytest.approx(data.label.mean(), abs=0.03)


@pytest.mark.filterwarnings("ignore:The effect of Potentials")
def test_arviz_summarises_draws_of_the_pymc_statement(data):
    import arviz as az
    import pymc as pm

    with br.DawidSkene.classic().to_pymc(data):
        draws = pm.sample_prior_predictive(
            20, random_seed=0, compile_kwargs={"mode": "FAST_COMPILE"}
        )
    assert "prevalence[1]" in az.summary(draws, group="prior", kind="stats").index


def test_a_saved_sampled_fit_answers_the_same(fit, data, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.raters().equals(fit.raters())
    pd.testing.assert_frame_equal(loaded.next_ratings(5), fit.next_ratings(5))
    assert loaded.score(data).to_numpy() == pytest.approx(fit.consensus_proba().to_numpy())


def test_draws_that_cannot_fit_in_memory_are_refused(data):
    with pytest.raises(br.InputError, match="fewer draws"):
        br.DawidSkene().sample(data, draws=10**10)


@pytest.mark.parametrize("case", ["binary", "ordered", "classic"])
def test_true_values_take_uniform_ranks(case):
    result = calibrate(calibration.CASES[case], runs=30)
    assert result.p_value > 0.01
    assert 0.82 < result.coverage < 0.97


def test_the_rank_check_fails_under_a_wrong_prior():
    assert calibrate(calibration.CASES["wrong-prior"], runs=30).p_value < 1e-3


def test_a_run_that_has_not_converged_is_repeated_more_carefully(data):
    careless = {"target_accept": 0.2, "random_seed": 0}
    with pytest.warns(br.ConvergenceWarning):
        br.DawidSkene().sample(data, draws=1000, **careless)
    assert br.DawidSkene().sample(data, **careless).diagnostics.converged


def test_the_point_fits_interval_covers_the_true_prevalence():
    case = calibration.Case(br.DawidSkene(), items=100)
    assert 0.82 < calibration.point_coverage(case.model, calibration.own_prior(case), 80) < 0.97
