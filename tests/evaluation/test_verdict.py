import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_raters as br
from bayes_raters.cli import main
from bayes_raters.evaluation.rater_loss import POOLING, plug_in, stacked
from benchmarks import designs
from benchmarks.gold_sets import simulated

THREE = {"vote": br.MajorityVote(), "classic": br.DawidSkene.classic(), "ours": br.DawidSkene()}


def blind(data, models=THREE):
    return br.compare(replace(data, gold=None), models=models)


def lenient(rng, items=600):
    """Two good raters, and five who miss most of the positives."""
    truth = rng.integers(2, size=items)
    accuracy = [[0.9, 0.9]] * 2 + [[0.98, 0.3]] * 5
    return designs.rate(rng, truth, np.c_[:items], np.arange(7), accuracy), truth


@pytest.fixture(scope="module")
def biased():
    return simulated(lenient)


def test_the_plug_in_probability_is_that_of_a_smoothed_confusion_matrix():
    data = br.Ratings.from_wide({"ann": [0, 0, 1, 1], "bob": [0, 1, 1, 0]})
    labels, last = np.eye(2)[[0, 0, 1, 1]], (data.item == 3) & (data.rater == 1)
    found = plug_in(data, labels, np.flatnonzero(~last), np.flatnonzero(last))
    # Class 1 was rated 3 times, once by bob, and never called 0.
    assert_allclose(found, POOLING * (0.5 / 4) / (1 + POOLING))


def test_given_the_true_classes_the_stacked_loss_is_the_raters_entropy():
    data = simulated(lambda rng: lenient(rng, 4000))
    loss = -np.log(stacked(data, np.eye(2)[data.gold[data.item]])).mean()
    right = np.array([0.9] * 4 + [0.98, 0.3] * 5)
    assert loss == pytest.approx(
        -np.mean(right * np.log(right) + (1 - right) * np.log(1 - right)), abs=0.01
    )


def test_a_rating_does_not_help_to_predict_itself():
    data = br.simulate_dawid_skene(items=40, classes=2, random_seed=0)
    proba = np.random.default_rng(0).dirichlet([1, 1], len(data))
    flipped = replace(data, label=np.where(data.item == 0, 1 - data.label, data.label))
    assert_allclose((stacked(data, proba) + stacked(flipped, proba))[data.item == 0], 1)


def test_a_model_is_not_punished_for_correcting_biased_raters(biased):
    result = blind(biased)
    table = result.table
    assert list(table.columns[:2]) == ["consensus_loss", "rater_log_loss"]
    assert table.loc["vote", "consensus_loss"] < table.loc["ours", "consensus_loss"]
    assert result.differences("vote", "rater_log_loss").loc["ours", "upper"] < 0
    assert result.best == table.index[0] == "ours"


@pytest.mark.parametrize("size", [2, 3])
def test_where_raters_are_alike_the_vote_predicts_them_as_well_as_any_model(size):
    result = blind(simulated(lambda rng: designs.crowd(rng, size=size, shares=(0.5, 0.5))))
    assert result.differences("ours", "rater_log_loss").loc["vote", "difference"] < 0.002


def test_without_gold_the_verdict_is_on_the_panel_and_names_the_default(biased):
    result = blind(biased, ["majority-vote", "ensemble"])
    assert (result.question, result.on_gold) == ("predicting the panel", None)
    assert "at predicting the panel" in result.verdict
    assert "at finding the truth" not in result.verdict
    assert "Use ensemble, the default" in result.verdict
    assert "ensemble, was not compared" in blind(biased, ["majority-vote"]).verdict


def test_where_dawid_skene_is_refused_the_vote_stands_in():
    result = blind(simulated(designs.keyword_rules))
    assert (list(result.left_out), result.best) == (["ours"], "vote")


def test_the_default_gives_way_to_a_clear_lead():
    data = simulated(designs.ambiguous_items)
    result, on_gold = blind(data), br.compare(data, models=THREE, target="gold")
    assert result.best == on_gold.best == "vote"
    assert "Prefer vote to ours" in result.verdict


def test_gold_is_reported_beside_the_panel_and_decides(biased):
    vote = br.MajorityVote().fit(biased).consensus().to_numpy()
    data = replace(biased, gold=vote)
    result = br.compare(data, models=THREE)
    assert result.on_gold.table.equals(br.compare(data, models=THREE, target="gold").table)
    assert result.leader != result.best == "vote"
    assert (
        "Predicting the panel: " in result.verdict and "Finding the truth: vote" in result.verdict
    )
    assert "on gold" in result.summary()


def test_a_few_gold_labels_do_not_unseat_the_default(biased):
    vote = br.MajorityVote().fit(biased).consensus().to_numpy()
    data = replace(biased, gold=np.where(np.arange(len(vote)) < 12, vote, -1))
    result = br.compare(data, models=THREE)
    assert (result.on_gold.best, result.best) == ("vote", "ours")


@pytest.mark.parametrize("target", ["majority", "ratings"])
def test_new_items_are_scored_on_gold_by_the_same_fits(target):
    data, models = br.simulate(80, features=3, random_seed=0), [br.Baseline()]
    expected = br.compare(data, models=models, target="gold").table
    assert br.compare(data, models=models, target=target).on_gold.table.equals(expected)


@pytest.mark.parametrize("design", [designs.second_look, designs.copies])
def test_referrals_and_copiers_do_not_win_it_for_the_vote(design):
    result = blind(simulated(design))
    gap = result.differences("ours", "rater_log_loss").loc["vote"]
    assert result.best == "ours"
    assert gap["upper"] > 0


@pytest.mark.parametrize("name", ["bird", "trec"])
def test_on_real_biased_crowds_the_pick_is_the_best_on_gold(shared, name):
    folder = shared / "truth" / name
    data = br.read_ratings(folder / "ratings.csv", gold=folder / "gold.csv")
    result = br.compare(data, models=THREE)
    assert replace(result, on_gold=None).best == result.on_gold.best == "ours"
    assert result.beats_commonest


def test_the_command_gives_both_answers_and_what_was_left_out(tmp_path, capsys):
    table, truth = designs.keyword_rules(np.random.default_rng(0))
    table.to_csv(tmp_path / "r.csv", index=False)
    gold = pd.DataFrame({"item": range(len(truth)), "label": truth})
    gold[gold["item"].isin(table["item"])].to_csv(tmp_path / "g.csv", index=False)
    files = [str(tmp_path / "r.csv"), "--gold", str(tmp_path / "g.csv")]
    assert main(["compare", *files, "--json", "--report", str(tmp_path / "r.html")]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["best"], list(found["left_out"])) == ("ensemble", ["dawid-skene"])
    assert len(found["gold"]) == len(found["table"]) == 5
    page = (tmp_path / "r.html").read_text("utf-8")
    for words in ("<h3>Predicting the panel", "<h3>Finding the truth", "dawid-skene was left out"):
        assert words in page
