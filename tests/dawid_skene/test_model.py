from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_raters as br
from benchmarks.aggregation import SETS, scores
from benchmarks.calibration.dawid_skene import Case
from benchmarks.common import real

long = br.Ratings.from_long


def test_simulated_parameters_are_recovered(model):
    data = br.simulate_dawid_skene(3000, raters=10, ratings_per_item=5, random_seed=0)
    fit = model.fit(data)
    assert fit.draws("prevalence")[0] == pytest.approx(data.truth["prevalence"], abs=0.03)
    assert np.abs(fit.draws("confusion")[0] - data.truth["confusion"]).mean() < 0.025


def test_hard_items_are_found_and_keep_probabilities_honest():
    case = Case(br.DawidSkene(), items=2000, raters=12, each=9)
    truth, data, _ = case.simulate(np.random.default_rng(0))
    truth = replace(truth, hard_share=np.asarray(0.35), prevalence=np.array([0.5, 0.5]))
    state, label = truth.simulate(data.item, data.rater, np.random.default_rng(0))
    data = replace(data, label=label, gold=state % 2)
    default, classic = br.DawidSkene().fit(data), br.DawidSkene.classic().fit(data)
    assert default.draws("hard_share")[0] == pytest.approx(0.35, abs=0.06)
    losses = [scores(fit.consensus_proba(), data)["log loss"] for fit in (default, classic)]
    assert losses[0] < 0.9 * losses[1]


def test_the_public_benchmarks_are_labelled_well_and_calibrated(shared):
    default, vote = (
        pd.DataFrame(scores(model.fit(data).consensus_proba(), data) for data in sets)
        for sets in [[real(f"truth/{name}") for name in SETS]]
        for model in (br.DawidSkene(), br.MajorityVote())
    )
    assert default["accuracy"].mean() >= 0.848
    assert default["log loss"].mean() <= 0.55
    assert default["Brier"].mean() <= 0.25
    assert (default["accuracy"] - vote["accuracy"]).min() >= -0.02


def test_a_rater_with_three_ratings_is_drawn_to_the_others(panel):
    table, truth = panel([0.85] * 5)
    newcomer = pd.DataFrame({"item": [0, 1, 2], "rater": 5, "label": truth[:3] ^ [0, 0, 1]})
    accuracy = br.DawidSkene().fit(long(pd.concat([table, newcomer]))).raters()["accuracy"]
    assert 0.7 < accuracy[5] < accuracy[:5].mean()


def test_with_ordered_labels_far_mistakes_are_less_likely_than_near_ones():
    table = pd.DataFrame({"item": np.arange(5).repeat(2), "rater": [0, 1] * 5})
    table["label"] = table["item"]
    rows = [
        br.DawidSkene().fit(long(table, order=order)).draws("clear_confusion")[0, 0, 0]
        for order in (None, range(5))
    ]
    assert rows[0][1:] == pytest.approx(rows[0][1])
    assert (np.diff(rows[1]) < 0).all()


def test_repeated_ratings_are_more_evidence(panel):
    table, _ = panel([0.8] * 4)
    extra = pd.DataFrame({"item": [1000, 1001, 1001], "rater": 0, "label": 1})
    proba = br.DawidSkene().fit(long(pd.concat([table, extra]))).consensus_proba()[1]
    assert 0.5 < proba[1000] < proba[1001] - 0.05


@pytest.mark.parametrize("raters", [1, 5, 100])
@pytest.mark.parametrize("share", [0.35, 0.1, 0.01])
def test_with_one_rating_an_item_the_rating_stands(model, raters, share):
    rng = np.random.default_rng(0)
    label = (rng.random(400) < share).astype(int)
    table = pd.DataFrame({"item": range(400), "rater": rng.integers(raters, size=400)})
    fit = model.fit(long(table.assign(label=label)))
    assert (fit.consensus() == label).all()
    assert fit.draws("prevalence")[0, 1] == pytest.approx(label.mean(), abs=0.003)


def test_the_classic_model_lets_a_rater_stand_whom_nobody_checks(panel):
    table, _ = panel([0.8] * 4, prevalence=0.85)
    alone = pd.DataFrame({"item": range(1000, 1020), "rater": 9, "label": 0})
    fit = br.DawidSkene.classic().fit(long(pd.concat([table, alone])))
    assert fit.consensus_proba().loc[alone["item"], 0].to_numpy() == pytest.approx(1)


def test_many_raters_who_seldom_overlap_do_no_worse_than_the_vote():
    data = br.simulate_dawid_skene(1000, 200, 2, 2, accuracy=0.9, random_seed=0)
    data = data.take((np.arange(2000) < 200) | (np.arange(2000) % 4 % 3 == 0))
    ours, vote = (
        scores(model.fit(data).consensus_proba(), data)["accuracy"]
        for model in (br.DawidSkene(), br.MajorityVote())
    )
    assert ours > vote - 0.01


def test_unanimous_ratings_of_a_rare_class_stand(model, panel):
    table, truth = panel([1, 1, 1], items=1000, prevalence=0.01)
    fit = model.fit(long(table))
    assert fit.consensus_proba().to_numpy()[np.arange(1000), truth].min() > 0.9
    assert fit.prevalence().loc[1, "prevalence"] == pytest.approx(truth.mean(), abs=0.003)


def test_a_rare_class_is_found_among_noisy_ratings(model, panel):
    table, truth = panel([0.95] * 5, items=2000, prevalence=0.01)
    assert (model.fit(long(table)).consensus() != truth).sum() <= 3


def test_an_exact_tie_goes_to_the_first_label(model):
    table = pd.DataFrame({"item": [1, 1, 2, 2], "rater": list("abab"), "label": list("xyyx")})
    fit = model.fit(long(table))
    assert fit.consensus_proba().to_numpy() == pytest.approx(0.5)
    assert fit.consensus().tolist() == ["x", "x"]


def test_panels_that_share_no_item_are_both_right(model, panel):
    table, truth = panel([0.9] * 3)
    table["rater"] += 3 * (table["item"] % 2)
    assert (model.fit(long(table)).consensus() == truth).mean() > 0.94


def test_idle_raters_unrated_items_and_unseen_classes_do_no_harm(model):
    data = br.simulate_dawid_skene(100, raters=6, accuracy=0.9, random_seed=0)
    data = data.take((data.rater > 0) & (data.label < 2) & (data.item > 4))
    fit = model.fit(data)
    assert fit.consensus().index.equals(data.items[data.rated])
    assert set(fit.consensus()) == {0, 1}
    raters = fit.raters()
    assert raters["count"].iloc[0] == 0
    assert raters["accuracy"].iloc[0] == pytest.approx(raters["accuracy"][1:].mean(), abs=0.05)
    for table in (raters.select_dtypes("number"), fit.prevalence(), fit.sensitivity_specificity()):
        assert np.isfinite(table).all(axis=None)


def test_thousands_of_ratings_of_an_item_do_not_underflow(model):
    data = br.simulate_dawid_skene(8, raters=1500, classes=2, ratings_per_item=1500, random_seed=0)
    assert (model.fit(data).consensus() == data.gold).all()


def test_confusion_matrices_that_cannot_fit_in_memory_are_refused(model):
    data = br.simulate_dawid_skene(random_seed=0)
    wide = replace(data, labels=pd.RangeIndex(1000), rater_table=pd.DataFrame(index=range(10**6)))
    with pytest.raises(br.InputError, match="Merge rare labels"):
        model.fit(wide)


@pytest.mark.parametrize(
    "settings",
    [
        {"hierarchical": "no"},
        {"hard_share": 1},
        {"misleading_share": "0.1"},
        {"skill_scale": 0},
        {"quirk_scale": float("nan")},
        {"bias_scale": 2, "hierarchical": False},
        {"rater_priors": [0.9]},
        {"rater_priors": {"a": 0.9}},
        {"rater_priors": {"a": {"accuracy": 90, "items": 10}}},
        {"rater_priors": {"a": [[1, 2], [3]]}},
        {"rater_priors": {"a": [[1, 2], [3, -1]]}},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(br.InputError, match=next(iter(settings))):
        br.DawidSkene(**settings)


def test_the_specs_are_the_two_models_and_print_their_priors():
    folder = Path(__file__).parents[2] / "models"
    default, classic = (
        br.read_model(folder / f"dawid-skene{end}.toml") for end in ("", "-classic")
    )
    assert (default, classic) == (br.DawidSkene(), br.DawidSkene.classic())
    assert "Beta(2, 8)" in repr(default)
    assert "Dirichlet(3)" in repr(classic)
