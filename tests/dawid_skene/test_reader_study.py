"""Contrasts, subgroups, covariates and imputations, against the parameters that made the data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta

import bayes_raters as br
from bayes_raters.dawid_skene.results import laplace
from benchmarks.reader_study import pooled_regression, study

ENDS = ["difference_lower", "difference_upper"]


def two_kinds(items, raters, each=None, seed=0, **design):
    """Experts are better by 0.15 in sensitivity, and by 0.1 in specificity."""
    rates = np.repeat([[0.9, 0.75], [0.95, 0.85]], raters // 2, axis=1)
    return study(np.random.default_rng(seed), items, *rates, each, **design)


@pytest.fixture(scope="module")
def fit():
    return br.DawidSkene(covariates=["x", "site"]).fit(two_kinds(3000, 6, 4, effect=1.0))


def test_a_contrast_is_not_shrunk_where_each_rater_has_few_ratings():
    fit = br.DawidSkene().fit(two_kinds(3000, 400, 5))
    row = fit.contrast("expertise", "sensitivity").loc[("sensitivity", "expert minus novice")]
    assert row["difference"] == pytest.approx(0.15, abs=0.025)
    assert row["probability"] > 0.99
    pooled = fit.raters()["sensitivity"]
    assert pooled[:200].mean() - pooled[200:].mean() < 0.1


def test_with_every_item_anchored_intervals_are_binomial():
    data = two_kinds(600, 4)
    fit, cases = br.DawidSkene().fit(data, anchors="gold"), data.gold[data.item] == 1
    hits, count = np.bincount(data.rater[cases], data.label[cases]), data.gold.sum()
    table = fit.sensitivity_specificity(prob=0.95).xs(1, level="label")
    expected = beta(hits[:, None] + 0.5, count - hits[:, None] + 0.5).ppf([0.025, 0.975])
    assert_allclose(table[["sensitivity_lower", "sensitivity_upper"]], expected, atol=0.015)
    rate = hits / count
    error = np.sqrt(np.sum(rate * (1 - rate) / count)) / 2
    wald = rate @ [0.5, 0.5, -0.5, -0.5] + 1.645 * error * np.array([-1, 1])
    assert_allclose(fit.contrast("expertise", "sensitivity")[ENDS].iloc[0], wald, atol=0.008)


def test_a_low_rank_hessian_gives_nearly_the_intervals_of_the_whole(monkeypatch):
    data, widths = two_kinds(600, 60, 4), []
    for rank in (300, 100):
        monkeypatch.setattr(laplace, "RANK", rank)
        table = br.DawidSkene().fit(data).sensitivity_specificity()
        widths.append((table["sensitivity_upper"] - table["sensitivity_lower"]).mean())
    assert widths[1] == pytest.approx(widths[0], rel=0.1)
    assert widths[1] != widths[0]


def test_a_sampled_fit_gives_the_answers_of_the_point_fit():
    data, model = two_kinds(400, 6, effect=1.0), br.DawidSkene(covariates=["site"])
    point, sampled = model.fit(data), model.sample(data, draws=500, random_seed=0)
    for ask, tolerance in (
        (lambda fit: fit.contrast("expertise")[ENDS], 0.015),
        (lambda fit: fit.sensitivity_specificity(), 0.025),
        (lambda fit: fit.prevalence(by="site"), 0.015),
        (lambda fit: fit.covariate_effects().iloc[:, :3], 0.07),
        (lambda fit: fit.draw_labels(400).mean(axis=1), 0.15),
    ):
        assert_allclose(ask(point), ask(sampled), atol=tolerance)


def test_effects_are_log_odds_ratios_per_unit_and_against_the_first_level(fit):
    table = fit.covariate_effects()
    assert table["effect"].to_dict() == pytest.approx({"x": 1, "site=b": 1}, abs=0.2)
    assert table.loc["site=b", "versus"] == "site=a"
    items = fit.data.item_table.table
    tenths = replace(fit.data, item_table=br.Items(items.assign(x=10 * items["x"])))
    again = fit.model.fit(tenths).covariate_effects()
    assert again.loc["x", "effect"] == pytest.approx(table.loc["x", "effect"] / 10, rel=0.01)


def test_imputed_labels_carry_the_effect_and_its_uncertainty(fit):
    labels = fit.draw_labels(100)
    pooled = pooled_regression(labels, fit.data.item_table.table)
    assert_allclose(pooled, fit.covariate_effects().loc["x", pooled.index].astype(float), atol=0.03)
    pd.testing.assert_frame_equal(labels, fit.draw_labels(100))
    assert not labels.equals(fit.draw_labels(100, random_seed=1))


def test_imputed_labels_keep_the_anchors():
    labels = br.DawidSkene().fit(two_kinds(100, 4), anchors={"i001": 1, "i002": 0}).draw_labels(30)
    assert (labels.loc["i001"] == 1).all()
    assert (labels.loc["i002"] == 0).all()


@pytest.mark.parametrize("by", ["site", "group", "code"])
def test_prevalence_by_a_column_that_the_model_was_not_told_of(by):
    data = two_kinds(4000, 4, 2, effect=2.0)
    table = data.item_table.table
    items = br.Items(table.assign(code=1 * (table["site"] == "b")))
    items = replace(items, group=table["site"]) if by == "group" else items
    found = br.DawidSkene().fit(replace(data, item_table=items)).prevalence(by=by)
    truth = pd.Series(data.gold).groupby(table["site"].to_numpy()).mean()
    gap = np.diff(found.xs(1, level="label")["prevalence"])
    assert gap == pytest.approx(np.diff(truth), abs=0.035)
    assert found.index.names == [by, "label"]
    assert found.xs(1, level="label")["items"].sum() == 4000


def test_contrasts_follow_the_kind_of_attribute(fit):
    grades = pd.Categorical(list("hhmmll"), list("lmh"), ordered=True)
    columns = {"grade": grades, "senior": [True] * 3 + [False] * 3, "years": [9, 9, 8, 2, 1, 1]}
    own = replace(fit, data=replace(fit.data, rater_table=fit.data.rater_table.assign(**columns)))
    assert list(own.contrast("grade").loc["skill"].index) == ["m minus l", "h minus l", "h minus m"]
    assert own.contrast("senior").loc[("specificity", "True minus False"), "difference"] > 0.07
    slope = own.contrast("years", "specificity")["difference"].item()
    assert slope == pytest.approx(0.1 * 11 / 82, abs=0.003)


def test_three_labels_have_a_contrast_for_each_unless_one_is_positive():
    data = br.simulate_weighted_vote(100, 6, random_seed=0)
    every = br.DawidSkene().fit(data).contrast("expertise", "sensitivity")
    named = br.DawidSkene().fit(replace(data, positive=2))
    assert every["positive"].tolist() == [0, 1, 2]
    pd.testing.assert_frame_equal(named.contrast("expertise", "sensitivity"), every[2:])
    by_label = named.sensitivity_specificity().xs(2, level="label")
    assert_allclose(named.raters()["specificity"], by_label["specificity"])


def test_the_classic_fit_has_intervals_around_its_own_estimates():
    fit = br.DawidSkene.classic().fit(two_kinds(300, 6))
    table = fit.sensitivity_specificity()
    assert (
        table["sensitivity"].between(table["sensitivity_lower"], table["sensitivity_upper"]).all()
    )
    own = fit.raters()["specificity"]
    found = fit.contrast("expertise", "specificity")["difference"].item()
    assert found == pytest.approx(own[:3].mean() - own[3:].mean(), abs=0.01)


def test_mrcl_contrasts_severity_and_weights():
    data = two_kinds(300, 6, effect=1.0)
    harsh = np.where(data.rater < 3, data.label * (data.item % 2), data.label)
    fit = br.MRCL().fit(replace(data, label=harsh))
    own = fit.severities()["severity"]
    table = fit.contrast("expertise")
    assert table.loc["severity", "difference"].item() == pytest.approx(
        own[:3].mean() - own[3:].mean(), abs=1e-4
    )
    assert table.loc["severity", "difference_lower"].item() > 0
    assert "x" in table.index


def test_a_saved_fit_gives_the_same_answers(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    again = br.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(again.covariate_effects(), fit.covariate_effects())
    pd.testing.assert_frame_equal(again.draw_labels(3), fit.draw_labels(3))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.contrast("age"), "no attribute 'age'. Use: 'expertise'"),
        (lambda fit: fit.contrast("expertise", "severity"), "no 'severity'.*from mrcl"),
        (lambda fit: fit.prevalence(by="sex"), "no column 'sex'.*'site'"),
        (lambda fit: fit.prevalence(by="x"), "does not form subgroups"),
        (lambda fit: fit.draw_labels(0), "draws is 0"),
        (lambda fit: br.DawidSkene.classic().fit(fit.data).prevalence(by="site"), "classic"),
        (lambda fit: br.DawidSkene.classic().fit(fit.data).covariate_effects(), "no covariates"),
        (lambda fit: br.MajorityVote().fit(fit.data).contrast("expertise"), "nothing to contrast"),
    ],
)
def test_a_question_that_cannot_be_answered_names_the_remedy(fit, ask, message):
    with pytest.raises(br.InputError, match=message):
        ask(fit)
