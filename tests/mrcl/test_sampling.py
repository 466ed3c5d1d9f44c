from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import special, stats

import bayes_raters as br
from benchmarks import plain
from benchmarks.calibration import mrcl as calibration

QUICK = {"draws": 500, "tune": 300, "random_seed": 0}
pytestmark = pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")


@pytest.fixture(scope="module")
def data():
    return br.simulate(60, 5, 3, 4, item_scale=1.5, random_seed=0)


@pytest.fixture(scope="module")
def fit(data):
    return br.MRCL(curves=False).sample(data, **QUICK)


def test_the_tuned_sampler_agrees_with_plain_pymc_within_monte_carlo_error():
    import nutpie

    # Some raters have fewer ratings than features, so the prior fills in part of their weights.
    data = br.simulate(30, 12, 8, 3, random_seed=0)
    compiled = nutpie.compile_pymc_model(plain.pymc_model(data, item_effect=True))
    theirs = nutpie.sample(
        compiled, draws=3000, chains=2, seed=0, target_accept=0.9, progress_bar=False
    )
    ours = br.MRCL(curves=False).sample(data, draws=3000, chains=2, random_seed=0)
    for name, draws in ours.posterior.items():
        if name == "item_effects":
            draws = draws[..., :8]
        other = theirs.posterior[name].to_numpy()[..., : 8 if name == "item_effects" else None]
        for method, statistic in (("mean", np.mean), ("sd", np.std)):
            errors = [
                az.mcse(v.astype(float), method=method, chain_axis=0, draw_axis=1)
                for v in (draws, other)
            ]
            gap = statistic(draws, axis=(0, 1)) - statistic(other, axis=(0, 1))
            assert np.max(np.abs(gap) / np.hypot(*errors)) < 4.5, (name, method)


def test_arviz_works_on_the_users_ids(fit, data):
    summary = az.summary(fit.idata, var_names=["weights", "rater_scale"])
    assert "weights[r2, x3]" in summary.index
    assert summary["r_hat"].astype(float).max() < 1.03
    az.plot_forest(fit.idata, var_names=["intercepts"], backend="matplotlib")
    plt.close("all")
    without = br.MRCL(item_effect=False).sample(data, **QUICK)
    for tree in ("idata", "idata_by_item"):
        trees = {"with": getattr(fit, tree), "without": getattr(without, tree)}
        assert az.compare(trees).index[0] == "with"
    assert az.loo(fit.idata_by_item).pareto_k.max() < 0.7


def test_arviz_summarises_parameters_by_label():
    data = br.simulate(30, 3, 2, 3, classes=3, random_seed=0)
    for likelihood in ("softmax", "one-vs-all"):
        fit = br.MRCL(likelihood=likelihood).sample(data, draws=100, tune=100, random_seed=0)
        assert "mean_weights[x2, 1]" in az.summary(fit.idata, var_names=["mean_weights"]).index
        assert fit.predict_raters(data.item_table).sum("label").to_numpy() == pytest.approx(1)


def test_the_log_likelihood_integrates_each_items_effect_out(fit, data):
    x, grid = fit._rated().x, np.linspace(-7, 7, 281)
    for draw in (0, 77, 400):
        at = {name: values[1, draw] for name, values in fit.posterior.items()}
        score = at["intercepts"][data.rater] + (x[data.item] * at["weights"][data.rater]).sum(
            axis=1
        )
        each = special.log_expit(
            (2 * data.label - 1)[:, None] * (score[:, None] + at["item_scale"] * grid)
        )
        by_item = each.reshape(60, 4, -1).sum(axis=1)
        exact = np.log(np.exp(by_item) @ stats.norm.pdf(grid) * 0.05)
        assert fit.idata_by_item.log_likelihood["items"][1, draw].to_numpy() == pytest.approx(
            exact, abs=0.01
        )


@pytest.mark.parametrize("classes", [3, 4])
def test_the_softmax_log_likelihood_is_close_to_a_fine_integral(classes):
    data = br.simulate(30, 4, 2, 4, classes=classes, item_scale=1.2, random_seed=0)
    fit = br.MRCL(curves=False).sample(data, draws=200, tune=200, chains=2, random_seed=0)
    x, noise, gaps = fit._rated().x, np.random.default_rng(0).normal(size=(4000, 1, classes)), []
    for draw in range(0, 200, 20):
        at = {name: values[0, draw] for name, values in fit.posterior.items()}
        score = at["intercepts"][data.rater] + np.einsum(
            "rd,rdk->rk", x[data.item], at["weights"][data.rater]
        )
        each = special.log_softmax(score + at["item_scale"] * noise, axis=2)[
            :, np.arange(120), data.label
        ]
        exact = np.log(np.exp(each.reshape(-1, 30, 4).sum(axis=2)).mean(axis=0))
        gaps.append(fit.idata_by_item.log_likelihood["items"][0, draw].to_numpy() - exact)
    assert abs(np.mean(gaps)) < 0.02
    assert np.std(gaps) < 0.08


def test_replicated_ratings_resemble_the_observed_ones(fit, data):
    tree = fit.posterior_predictive(draws=50)
    replicated = tree.posterior_predictive["ratings"]
    assert replicated.shape == (4, 50, len(data))
    mean = replicated.mean(["chain", "draw"]).to_numpy()
    assert mean.mean() == pytest.approx(data.label.mean(), abs=0.03)
    assert mean[data.label == 1].mean() > mean[data.label == 0].mean() + 0.2
    az.plot_ppc_pava(tree, backend="matplotlib")
    plt.close("all")


def test_pymc_can_simulate_from_the_draws(fit, data):
    import pymc as pm

    with fit.model.to_pymc(data, centred=True):
        theirs = pm.sample_posterior_predictive(
            fit.idata.posterior.dataset, random_seed=0, progressbar=False
        )
    ours = fit.posterior_predictive(draws=500)
    means = [
        t.posterior_predictive["ratings"].mean(["chain", "draw"]).to_numpy() for t in (ours, theirs)
    ]
    assert means[0] == pytest.approx(means[1], abs=0.07)


def test_a_sampled_fit_predicts_much_as_the_mode_does(fit, data):
    mode = fit.model.fit(data)
    assert (
        np.abs(fit.predict_proba(data.item_table) - mode.predict_proba(data.item_table)).max().max()
        < 0.1
    )
    assert np.abs(fit.consensus_proba() - mode.consensus_proba()).mean().max() < 0.06
    raters = fit.raters()
    assert (raters["bias_lower"] < raters["bias"]).all()
    assert (raters["skill"] < raters["skill_upper"]).all()
    assert set(fit.importance()["interval"]) == {"posterior"}


def test_a_seed_repeats_and_another_differs(data):
    first, again, other = (
        br.MRCL().sample(data, draws=20, tune=30, random_seed=seed).draws("weights")
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_short_run_says_that_it_has_not_converged_and_what_to_do(data):
    with pytest.warns(br.ConvergenceWarning, match="Not converged.*Sample again with"):
        fit = br.MRCL().sample(data, draws=20, tune=50, random_seed=0)
    assert "Not converged" in repr(fit)


def test_a_default_run_whose_scales_have_not_mixed_is_lengthened(monkeypatch):
    data, model = br.simulate(20, 3, 6, 3, random_seed=0), br.MRCL(item_effect=False)
    monkeypatch.setattr("bayes_raters.base.nuts.diagnostics.MIN_ESS", 10**6)
    default, fixed = (model.sample(data, draws=n, chains=2, random_seed=0) for n in (None, 2000))
    assert default.posterior["weights"].shape == fixed.posterior["weights"].shape

    def lag(fit):
        energy = fit.sample_stats["energy"][0]
        return np.corrcoef(energy[1:], energy[:-1])[0, 1]

    assert lag(default) < lag(fixed) - 0.2


def test_draws_that_cannot_fit_in_memory_are_refused(data):
    with pytest.raises(br.InputError, match=r"GB.*fewer draws"):
        br.MRCL().sample(data, draws=10**10)


def test_sampling_with_every_scale_given_and_an_idle_rater(data):
    model = br.MRCL(item_effect=False, mean_scale=1, rater_scale=0.3, intercept_scale=0.5)
    fit = model.sample(data.take(data.rater > 0), **QUICK)
    assert not any(name.endswith("_scale") for name in fit.posterior)
    assert (fit.draws("weights")[:, 0] - fit.draws("mean_weights")).std() == pytest.approx(
        0.3, rel=0.05
    )
    assert (fit.draws("intercepts")[:, 0] - fit.draws("mean_intercept")).std() == pytest.approx(
        0.5, rel=0.08
    )


def test_many_groups_are_sampled_as_few_are(monkeypatch):
    data = br.simulate(60, 4, 2, 3, groups=6, random_seed=0)
    data = replace(data, label=np.where(data.item % 6 == 0, 1, data.label))
    dense = br.MRCL().sample(data, **QUICK).draws("group_effects")
    monkeypatch.setattr("bayes_raters.mrcl.nuts.layout.FEW_COLUMNS", 0)
    sparse = br.MRCL().sample(data, **QUICK).draws("group_effects")
    assert sparse.mean(axis=0) == pytest.approx(dense.mean(axis=0), abs=0.15)


@pytest.mark.parametrize("case", calibration.CASES)
def test_ranks_are_uniform_in_simulation_based_calibration(case):
    result = calibration.nuts(case, runs=40, draws=200)
    assert result.p_value > 0.001
    assert 0.85 < result.coverage < 0.95


def test_calibration_fails_with_a_wrong_prior():
    assert (
        calibration.nuts(
            "no item effect", 40, br.MRCL(item_effect=False, mean_scale=0.2), 200
        ).p_value
        < 1e-6
    )


def test_defaults_converge_on_real_ratings(shared):
    folder = shared / "gastro_binary"
    data = br.read_ratings(folder / "ratings.csv", items=folder / "items.csv")
    assert br.MRCL().sample(data, random_seed=0).diagnostics.converged
