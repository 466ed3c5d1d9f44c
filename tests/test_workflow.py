"""The Bayesian workflow, for MRCL and Dawid-Skene alike."""

from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from pytensor.compile.mode import Mode
from scipy import special, stats

import bayes_raters as br

pytestmark = pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")
QUICK = {"draws": 400, "tune": 300, "chains": 2, "random_seed": 0}
UNCOMPILED = {
    "nuts_sampler": "pymc",
    "max_treedepth": 3,
    "compile_kwargs": {"mode": Mode("py", "merge")},
}
CASES = {
    "mrcl": (br.MRCL(curves=False), lambda: br.simulate(90, 5, 2, 4, random_seed=0), "item_scale"),
    "dawid-skene": (
        br.DawidSkene(),
        lambda: br.simulate_dawid_skene(90, 5, 2, 4, random_seed=0),
        "skill_scale",
    ),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    model, simulate, scale = CASES[request.param]
    return model, (data := simulate()), model.sample(data, **QUICK), scale


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_prior_moves_the_fit_and_the_draws_and_is_printed_and_saved(case, tmp_path):
    model, data, _, scale = case
    (tmp_path / "spec.toml").write_text(
        f'model = "{model.name}"\n[priors]\n{scale} = {{dist = "LogNormal", mu = 1, sigma = 0.02}}'
    )
    strong = br.read_model(tmp_path / "spec.toml")
    assert f"{scale} ~ LogNormal(1, 0.02)" in repr(strong)
    for fit in (strong.fit(data), strong.sample(data, **QUICK)):
        assert fit.draws(scale).mean() == pytest.approx(np.e, rel=0.03)
        fit.save(tmp_path / "fit.nc")
        assert br.load(tmp_path / "fit.nc").model == strong


def test_printing_shows_every_prior_that_can_be_set(case):
    model, _, fit, _ = case
    with pytest.raises(br.InputError, match="Use: ") as refusal:
        replace(model, priors={"nothing": 1})
    names = str(refusal.value).partition("Use: ")[2].strip(".").replace("'", "").split(", ")
    assert len(names) > 10
    assert [n for n in names if f"{n} ~" not in repr(model) and f"{n}[" not in repr(model)] == []
    assert set(fit.idata.log_prior.data_vars) - {"base"} <= set(names)


def test_the_prior_predictive_is_that_of_the_pymc_model(case):
    model, data, _, scale = case
    if model.name == "dawid-skene":  # PyMC cannot draw from a prior that has a potential.
        model = replace(model, confirmations=0)
    ours = model.prior_predictive(data)
    with model.to_pymc(data), pytest.warns() if model.name != "mrcl" else np.errstate():
        theirs = pm.sample_prior_predictive(1000, random_seed=0)
    assert stats.ks_2samp(*(t.prior[scale].values.ravel() for t in (ours, theirs))).pvalue > 0.001
    labels = [t.prior_predictive["ratings"].values[0].reshape(1000, -1, 4) for t in (ours, theirs)]
    for statistic in (lambda y: y.mean(axis=(1, 2)), lambda y: y.var(axis=2).mean(axis=1)):
        assert stats.ks_2samp(*map(statistic, labels)).pvalue > 0.001


def test_prior_sensitivity_and_the_prior_beside_the_posterior(case):
    _, _, fit, scale = case
    summary = az.psense_summary(fit.idata_by_item, var_names=[scale])
    assert summary.loc[scale, ["prior", "likelihood"]].astype(float).between(0.001, 2).all()
    assert len(az.psense_summary(fit.idata, var_names=[scale])) == 1
    az.plot_prior_posterior(fit.idata, var_names=[scale], backend="matplotlib")
    prior = stats.halfnorm(0, 1.5) if scale == "item_scale" else stats.rayleigh(0, 0.5)
    assert fit.idata.log_prior[scale].values == pytest.approx(prior.logpdf(fit.posterior[scale]))


def test_leaving_one_rating_out_is_close_to_refitting_without_it(case):
    model, data, fit, _ = case
    loo = az.loo(fit.idata, pointwise=True).elpd_i.values
    for rating in np.argsort(loo)[[5, 180]]:
        without = model.sample(data.take(np.arange(len(data)) != rating), **QUICK)
        # With the rating put back, its likelihood at those draws is the exact prediction.
        pointwise = replace(without, data=data).idata.log_likelihood["ratings"][..., rating]
        assert loo[rating] == pytest.approx(np.log(np.exp(pointwise.values).mean()), abs=0.15)


def test_arvizs_leave_one_out_checks_line_up_and_are_out_of_sample(case):
    _, data, fit, _ = case
    pit = az.loo_pit(fit.idata)["ratings"].values
    assert pit.shape == (len(data),)
    assert stats.kstest(pit, "uniform").pvalue > 0.001
    assert np.isfinite(az.loo_score(fit.posterior_predictive(), kind="crps").mean)
    right = np.exp(az.loo(fit.idata, pointwise=True).elpd_i.values) > 0.5
    assert az.loo_metrics(fit.idata, kind="acc").mean == pytest.approx(right.mean(), abs=0.03)
    assert az.loo(fit.idata_by_item).n_data_points == len(data.rated)


def users_term(data, shift):
    """For MRCL a covariate of each rating, and for Dawid-Skene one of each item's class."""

    def extra(model):
        weight = pm.Normal("my_weight", 0, 2)
        return weight * (shift[data.item] if "weights" in model else np.outer(shift, [0, 1]))

    return extra


def test_pymcs_draws_with_a_users_term_become_a_fit(case, tmp_path):
    model, data, fit, _ = case
    shift = 2 * data.gold - 1.0
    with model.to_pymc(data, extra=users_term(data, shift)) as extended:
        idata = pm.sample(60, tune=60, chains=1, random_seed=0, quiet=True, **UNCOMPILED)
    assert [v.name for v in extended.observed_RVs] == ["ratings"]
    assert {"labels", "item_index"} <= {v.name for v in extended.data_vars}
    theirs = model.from_idata(data, idata)
    assert theirs.draws("my_weight").mean() > 0.5
    assert list(theirs.raters()) == list(fit.raters())
    assert "my_weight" in repr(theirs)
    for tree in ("idata", "idata_by_item"):
        trees = {"ours": getattr(fit, tree), "extended": getattr(theirs, tree)}
        assert az.compare(trees).index[0] == "extended"
    if model.name == "mrcl":
        sign = 2 * data.label - 1
        expected = special.log_expit(sign * idata.posterior["score"].values)
        assert theirs.idata.log_likelihood["ratings"].values == pytest.approx(expected, abs=1e-5)
    theirs.save(tmp_path / "fit.nc")
    assert br.load(tmp_path / "fit.nc").consensus_proba().equals(theirs.consensus_proba())
    with pytest.raises(br.InputError, match="other data"):
        model.from_idata(replace(data, label=1 - data.label), idata)


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (br.MRCL(), {"classes": 3}),
        (br.MRCL(), {"classes": 4, "ordered": True}),
        (br.MRCL(likelihood="one-vs-all", item_effect=False), {"classes": 3}),
        (br.DawidSkene(), {"classes": 3}),
        (br.DawidSkene.classic(), {"classes": 3}),
    ],
    ids=["softmax", "ordinal", "one-vs-all", "dawid-skene", "classic"],
)
@pytest.mark.filterwarnings("ignore:The effect of Potentials")
def test_draws_of_any_origin_keep_a_fits_names_and_shapes(model, labels):
    data = br.simulate(20, 4, 2, 3, groups=2, random_seed=0, **labels)
    data = replace(data, rater_table=data.rater_table.assign(kind=list("aabb")))
    with model.to_pymc(data):
        drawn = pm.sample_prior_predictive(
            8, random_seed=0, compile_kwargs={"mode": "FAST_COMPILE"}
        )
    drawn["posterior"] = drawn["prior"]
    theirs, ours = model.from_idata(data, drawn), model.fit(data)
    shapes = [{name: v.shape[2:] for name, v in fit.posterior.items()} for fit in (theirs, ours)]
    assert shapes[0] == shapes[1]
    assert theirs.consensus_proba().sum(axis=1).to_numpy() == pytest.approx(1)


def test_checks_pass_where_the_model_holds(case):
    fit = case[2]
    for table in (fit.check_shares(), fit.check_agreement(), fit.check_dependence()):
        assert table["p_value"].min() > 0.005
        assert (
            table["observed"].between(table["expected_lower"], table["expected_upper"]).mean() > 0.7
        )


def test_the_check_of_dependence_finds_raters_who_confer(case):
    model, data = case[0], br.simulate(200, 6, 2, 6, item_scale=2.5, random_seed=1)
    label = data.label.reshape(200, 6).copy()
    label[::2, 4] = label[::2, 1]
    fit = model.sample(replace(data, label=label.ravel()), **QUICK)
    table = fit.check_dependence()
    assert table["p_value"].iloc[0] < 0.05
    assert table.loc[("r2", "r5"), "observed"] == np.mean(label[:, 1] == label[:, 4])
    # Dawid-Skene may take the two for the best raters, and then misses on other pairs instead.
    assert table.index[0] == ("r2", "r5") or model.name == "dawid-skene"


def test_the_check_of_agreement_finds_a_missing_item_effect():
    data = br.simulate(150, 5, 2, 4, item_scale=2, random_seed=0)
    check = br.MRCL(item_effect=False).sample(data, **QUICK).check_agreement().loc["pairs agree"]
    assert check["observed"] > check["expected_upper"]
    assert check["p_value"] < 0.01


def test_every_table_with_intervals_takes_prob_and_has_a_plot(case):
    _, data, fit, _ = case
    with pytest.raises(br.InputError, match="Use: ") as refusal:
        fit.plot("nothing")
    needs = {"panel_agreement": {"items": data.item_table, "size": 2}}
    needs["predict_scores"] = {"items": data.item_table}
    needs["contrast"] = {"attribute": "grade"}
    grades = data.rater_table.assign(grade=list("aabbb"))
    fit = replace(fit, data=replace(data, rater_table=grades))
    tables = set(str(refusal.value).partition("Use: ")[2].strip(".").split(", "))
    for name in tables - {"attribute_effects", "word_weights", "covariate_effects", "drift"}:
        axes = fit.plot(name, **needs.get(name, {}))
        assert axes.get_xlabel()
        if name not in ("confusion", "consensus_proba"):
            wide, usual = (getattr(fit, name)(**needs.get(name, {}), prob=p) for p in (0.99, 0.5))
            # Without anchors, a track record's columns for them are empty.
            wide, usual = (t.filter(like="_upper").dropna(axis=1, how="all") for t in (wide, usual))
            assert (wide > usual).all(axis=None), name
    lower = fit.raters(prob=0.95)["skill_lower"]
    drawn = fit.plot("raters", prob=0.95).collections[0].get_segments()
    assert [segment[0, 0] for segment in drawn] == pytest.approx(lower.tolist())
    with pytest.raises(br.InputError, match=r"prob is 95.*0\.95"):
        fit.raters(prob=95)


def test_checks_need_draws(case):
    model, data, _, _ = case
    with pytest.raises(br.InputError, match="sample"):
        model.fit(data).check_shares()


def test_skill_means_the_same_under_every_model():
    """A rater who accepts nearly everything agrees most with the panel, and has the least skill."""
    data, rng = br.simulate(600, 5, 1, 5, random_seed=0), np.random.default_rng(0)
    good = rng.random(600) < 0.85
    label = np.where(rng.random(len(data)) < 0.85, good[data.item], ~good[data.item])
    data = replace(data, label=np.where(data.rater == 0, rng.random(len(data)) < 0.98, label) * 1)
    for model in (br.MRCL(), br.DawidSkene(), br.MajorityVote()):
        skill = model.fit(data).raters()["skill"]
        assert skill["r1"] == pytest.approx(0, abs=0.1)
        assert skill.drop("r1").min() > 0.25
