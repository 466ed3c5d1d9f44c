"""A running project: settled items, mistaken ratings, track records and the next ratings."""

import io
import json
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import bayes_raters as br
from bayes_raters.cli import main
from bayes_raters.dawid_skene.results import labelling
from benchmarks import designs, project
from benchmarks.common import real
from benchmarks.gold_sets import simulated

every_model = pytest.mark.parametrize(
    "model", [br.Ensemble(), br.DawidSkene()], ids=lambda model: model.name
)


def crowd(size=5, classes=2, items=400, accuracy=(0.8, 0.9), raters=12):
    shares = [1 / classes] * classes
    return simulated(lambda rng: designs.crowd(rng, items, raters, size, shares, accuracy))


def gold_of(data, count):
    return dict(zip(data.items[:count], data.labels[data.gold], strict=False))


@every_model
@pytest.mark.parametrize(("classes", "ordered"), [(2, False), (5, False), (5, True)])
def test_ten_unanimous_raters_settle_an_item_and_few_settled_are_wrong(model, classes, ordered):
    data = replace(crowd(10, classes, 300), ordered=ordered)
    table = model.fit(data).settled(0.01)
    assert table["settled"][data.votes.max(axis=1) == 10].all()
    ranked = np.sort(data.votes)
    assert not table["settled"][ranked[:, -1] - ranked[:, -2] <= 2].any()
    assert (table["label"] != data.labels[data.gold])[table["settled"]].mean() <= 0.01


@every_model
def test_more_ratings_settle_an_item_on_which_some_always_dissent(model):
    fit = model.fit(crowd(10, accuracy=(0.75, 0.75)))

    def belief(ratings):
        new = {"item": 0, "rater": range(100, 100 + ratings), "label": np.arange(ratings) % 5 > 0}
        return fit.score(pd.DataFrame(new).astype(int)).loc[0, 1]

    assert belief(5) < 0.99 < belief(50) < belief(200) < 1


def test_an_item_is_settled_by_its_own_probability_or_by_an_anchor():
    data = crowd()
    fit = br.Ensemble().fit(data, anchors=gold_of(data, 10))
    assert fit.settled(0.1)["settled"].equals(fit.consensus_proba().max(axis=1) >= 0.9)
    assert fit.settled(0).query("settled").index.equals(data.items[:10])
    for error in (1, -0.1, "1%"):
        with pytest.raises(br.InputError, match=r"such as 0\.01"):
            fit.settled(error)


@pytest.mark.parametrize("misled", [False, True])
def test_anchors_say_when_raters_share_mistakes(misled, caplog):
    data = crowd(10, accuracy=(0.95, 0.95))
    data = replace(data, gold=data.gold ^ (misled & (np.arange(400) % 10 == 0)))
    br.Ensemble().fit(data, anchors=gold_of(data, 100)).settled(0.03)
    assert ("raters share mistakes" in caplog.text) == misled


@every_model
@pytest.mark.parametrize("ordered", [False, True])
def test_a_rating_is_judged_as_if_it_had_not_been_given(model, ordered):
    # Every rater rates everything, so that who is left out says nothing of the class.
    data = replace(crowd(6, 3, 150, raters=6), ordered=ordered)
    fit = model.fit(data)
    table = fit.mistakes(len(data))
    assert table["probability"].round(9).is_monotonic_decreasing
    assert (data.label != data.gold[data.item])[table.index[:80]].mean() > 0.95
    for rating, row in table.iloc[[0, 40, -1]].iterrows():
        others = (data.item == data.item[rating]) & (np.arange(len(data)) != rating)
        proba = fit.score(data.take(others)).iloc[0]
        assert row["probability"] == pytest.approx(1 - proba[row["label"]])
        assert row["expected"] == proba.idxmax() != row["label"]


@every_model
def test_a_repeat_cannot_vouch_for_a_rating_and_a_lone_one_is_not_judged(model):
    data = crowd()
    data = data.take((data.item >= 50) | (np.arange(len(data)) % 5 == 0))
    once = model.fit(data).mistakes(len(data))
    twice = model.fit(data.take(np.tile(np.arange(len(data)), 2))).mistakes(2 * len(data))
    assert once["item"].min() >= 50
    assert twice["probability"][once.index].to_numpy() == pytest.approx(once["probability"], 1e-3)


def test_a_lone_rating_is_judged_by_its_anchor_or_by_the_classifier():
    data = crowd(1, accuracy=(0.9, 0.9))
    prior = 0.02 + 0.96 * np.eye(2)[data.gold]
    table = br.Ensemble().fit(data, anchors=gold_of(data, 100), prior=prior).mistakes(400)
    assert set(table.index) == set(np.flatnonzero(data.label != data.gold))
    assert (table["anchored"] == (table["item"] < 100)).all()
    assert (table["anchored"] == (table["probability"] == 1)).all()


def test_the_witnesses_of_a_large_panel_are_left_out_in_folds(monkeypatch):
    data = crowd(12)
    exact = br.Ensemble().fit(data).mistakes(len(data)).index
    monkeypatch.setattr(labelling, "FOLDS", 5)
    folded = br.Ensemble().fit(data).mistakes(len(data)).index
    assert 0 < len(exact.symmetric_difference(folded)) < 0.05 * len(exact)


@every_model
def test_accuracy_on_anchors_is_the_share_right_with_jeffreys_interval(model):
    data = crowd(classes=3)
    table = model.fit(data, anchors=gold_of(data, 60)).track_record(prob=0.8)
    known = data.take(data.item < 60)
    right = pd.Series(known.label == data.gold[known.item]).groupby(known.rater)
    posterior = beta(right.sum() + 0.5, right.count() - right.sum() + 0.5)
    expected = [
        right.count(),
        right.mean(),
        posterior.ppf(0.1),
        posterior.ppf(0.9).clip(right.mean()),
    ]
    found = table.filter(like="anchor").to_numpy().T
    assert found == pytest.approx(np.array(expected), abs=1e-6)


def test_accuracy_allows_for_the_errors_of_the_other_raters():
    accuracy, rng = np.linspace(0.55, 0.95, 40), np.random.default_rng(0)
    truth = rng.integers(3, size=4000)
    ratings = designs.rate(rng, truth, *designs.panels(rng, range(4000), range(40), 3), accuracy, 3)
    table = br.Ensemble().fit(br.Ratings.from_long(ratings)).track_record().sort_index()
    assert abs((table["accuracy"] - accuracy).mean()) < 0.015
    assert (
        table["accuracy_lower"].le(accuracy).mul(table["accuracy_upper"] >= accuracy).mean() > 0.8
    )
    assert table["anchor_accuracy"].isna().all()


@pytest.fixture(scope="module")
def tiring():
    """Two weeks of ratings, in no order. Rater 0 guesses throughout the second."""
    rng = np.random.default_rng(0)
    table, truth = designs.crowd(rng, 700, 8, 4, accuracy=(0.9, 0.9))
    late = table["item"] >= 350
    table["label"] = table["label"].mask(late & (table["rater"] == 0), rng.integers(2, size=2800))
    table["timestamp"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table["item"] / 50, "D")
    return table.assign(batch=np.where(late, "b", "a")).sample(frac=1, random_state=0), truth


@pytest.mark.parametrize("periods", [2, "W", "batch"])
def test_a_rater_who_starts_to_guess_shows_in_that_period(tiring, periods):
    data = br.Ratings.from_long(tiring[0], rating_columns=["batch"])
    table = br.Ensemble().fit(data).track_record(periods).sort_index()
    expected = np.where(np.arange(16) == 1, 0.5, 0.9)
    assert table["accuracy"].to_numpy() == pytest.approx(expected, abs=0.08)
    assert table["count"].sum() == 2800


def test_periods_follow_the_rows_without_timestamps_and_skip_unknown_times(tiring):
    table = tiring[0].sort_values("item").drop(columns="batch")
    fit = br.Ensemble().fit(br.Ratings.from_long(table.drop(columns="timestamp")))
    assert fit.track_record(2)["accuracy"].idxmin() == (0, 2)
    for periods, remedy in (("W", "no timestamps"), ("batch", "rating_columns"), (0, "at least 1")):
        with pytest.raises(br.InputError, match=remedy):
            fit.track_record(periods)
    table["timestamp"] = table["timestamp"].mask(table["item"] < 100)
    fit = br.Ensemble().fit(br.Ratings.from_long(table))
    assert {fit.track_record(periods)["count"].sum() for periods in (3, "D")} == {2400}


@pytest.mark.parametrize("source", ["features", "graded features", "covariates", "prior"])
def test_the_unrated_items_that_features_leave_in_doubt_are_asked_for_first(source, tmp_path):
    data = replace(crowd(classes=2 + (source == "graded features")), ordered=True)
    x = 2 * data.gold - 1 + np.random.default_rng(1).normal(0, 0.7, 400)
    data = replace(data, item_table=br.Items(pd.DataFrame({"x": x}, data.items)))
    data, positive = data.take(data.item < 300), 1 / (1 + np.exp(-4 * x))
    model = br.Ensemble() if "features" in source else br.DawidSkene(covariates=["x"])
    if source == "prior":
        fit = br.DawidSkene().fit(data, prior=np.c_[1 - positive, positive])
    else:
        fit = model.fit(data)
    fit.save(tmp_path / "fit.nc")
    among = pd.DataFrame({"item": range(300, 400), "rater": 0})
    asked = br.load(tmp_path / "fit.nc").next_ratings(100, among=among)["item"]
    from_boundary = np.abs(x[asked, None] - 2 * np.arange(len(data.labels) - 1)).min(axis=1)
    assert from_boundary[:20].mean() < 0.4 < 1 < from_boundary[-20:].mean()


def test_work_is_spread_over_raters_of_whom_little_is_known():
    plan = br.DawidSkene().fit(crowd(1)).next_ratings(120)
    assert plan["rater"].value_counts().max() <= 15
    assert plan["gain"].is_monotonic_decreasing


def test_real_items_that_are_settled_are_seldom_wrong(shared):
    sets = [real(f"truth/{name}") for name in ("bird", "cf_amt", "rte", "sdogs", "sentiment")]
    counts = sum(project.settled_counts(br.Ensemble().fit(data), data) for data in sets)
    assert counts["settled"] > 400 and counts["wrong"] <= 0.01 * counts["settled"]


@pytest.fixture
def run(tiring, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, truth = tiring
    table.drop(columns="batch").to_csv("r.csv", index=False)
    pd.DataFrame({"item": range(100), "label": truth[:100]}).to_csv("known.csv", index=False)

    def run(line, status=0):
        assert main(shlex.split(line)) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_the_commands_give_the_tables_of_the_fit(run):
    fit = br.Ensemble().fit(br.read_ratings("r.csv"), anchors=pd.read_csv("known.csv"))
    pairs = pd.DataFrame({"item": range(700), "rater": 3})
    pairs.to_csv("pairs.csv", index=False)
    for line, expected in {
        "raters": fit.track_record().join(fit.raters()["skill"]),
        "raters --periods 3 --prob 0.5": fit.track_record(3, 0.5),
        "mistakes -n 70": fit.mistakes(70),
        "doubtful -n 7": fit.doubtful(7),
        "settled --error 0.05": fit.settled(0.05),
        "next-ratings --per-rater 2": fit.next_ratings(per_rater=2),
        "next-ratings --among pairs.csv": fit.next_ratings(among=pairs),
    }.items():
        found = pd.read_csv(io.StringIO(run(f"{line} r.csv --anchors known.csv")))
        assert found[expected.columns].to_numpy(float) == pytest.approx(
            expected.to_numpy(float), abs=1e-6, nan_ok=True
        )
    first = json.loads(run("raters r.csv --periods W --json"))[0]
    assert first["period"] == "2024-01-01/2024-01-07" and "anchors" not in first


@pytest.mark.parametrize("command", ["raters", "mistakes", "doubtful", "settled", "next-ratings"])
def test_a_command_answers_for_each_question_or_says_why_not(command, run, tiring):
    table = tiring[0].query("item < 60")[["item", "rater", "label"]]
    table.assign(tone=table["label"].map({0: "calm", 1: "rude"})).to_csv("two.csv", index=False)
    run(f"{command} two.csv --label label,tone --out out.csv")
    assert set(pd.read_csv("out.csv")["question"]) == {"label", "tone"}
    assert "Use --model ensemble" in run(f"{command} r.csv --model majority-vote", 1)
    assert "one of the inputs" in run(f"{command} r.csv --out r.csv", 1)
    table.assign(label=np.sin(table.index)).to_csv("scores.csv", index=False)
    assert "continuous scores" in run(f"{command} scores.csv --label-type continuous", 1)
    table.drop(columns="rater").to_csv("anonymous.csv", index=False)
    needs_ids = command in ("raters", "next-ratings")
    assert ("no rater ids" in run(f"{command} anonymous.csv", int(needs_ids))) == needs_ids
