import numpy as np
import pandas as pd
import pytest

import bayes_raters as br
from bayes_raters.dawid_skene.results import labelling

long = br.Ratings.from_long


def test_guessers_constant_and_reversed_raters_are_flagged(model, panel):
    table, _ = panel([0.9, 0.85, 0.8, 0.75, 0.5, 0.1, 0.5])
    table.loc[table["rater"] == 6, "label"] = 1
    raters = model.fit(long(table)).raters()
    assert raters["flag"].tolist() == ["", "", "", "", "chance", "reversed", "chance"]
    assert raters["skill"].tolist() == pytest.approx([0.8, 0.7, 0.6, 0.5, 0, -0.8, 0], abs=0.12)
    assert raters.loc[6, "bias"] == pytest.approx(0.5, abs=0.03)


def test_a_grade_that_nobody_gave_makes_no_rater_look_harsh(model, panel):
    table, _ = panel([0.9, 0.85, 0.8, 0.1])
    raters = model.fit(long(table, order=range(4))).raters()
    assert raters["bias"].tolist() == pytest.approx([0] * 4, abs=0.08)
    assert raters["skill"].tolist() == pytest.approx([0.8, 0.7, 0.6, -0.8], abs=0.12)
    assert raters["flag"].tolist() == ["", "", "", "reversed"]


def test_a_favourite_among_unordered_labels_is_named(model):
    data = br.simulate_dawid_skene(400, raters=6, accuracy=0.9, random_seed=0)
    data.label[(data.rater == 0) & (data.item % 2 == 0)] = 2
    raters = model.fit(data).raters()
    assert raters["favours"].iloc[0] == 2
    assert raters["bias"].iloc[0] == pytest.approx(1 / 3, abs=0.08)


def test_sensitivity_and_specificity_match_counts_against_the_truth():
    data = br.simulate_dawid_skene(300, raters=4, random_seed=0)
    fit = br.DawidSkene.classic().fit(data, anchors="gold")
    truth, given = data.gold[data.item[data.rater == 1]], data.label[data.rater == 1]
    expected = (given[truth == 2] == 2).mean(), (given[truth != 2] != 2).mean()
    assert fit.sensitivity_specificity().loc[
        ("r2", 2), ["sensitivity", "specificity"]
    ].tolist() == pytest.approx(expected)
    assert fit.confusion().loc[("r2", 0), 1] == pytest.approx((given[truth == 0] == 1).mean())


def test_prevalence_is_corrected_for_rater_error(model, panel):
    table, truth = panel([0.85] * 6, items=1500, prevalence=0.15)
    row = model.fit(long(table)).prevalence().loc[1]
    assert row["prevalence_lower"] < truth.mean() < row["prevalence_upper"] < row["vote_share"]
    assert abs(row["prevalence"] - truth.mean()) < abs(row["vote_share"] - truth.mean()) / 2


def test_row_order_does_not_move_the_prevalence_interval(model, panel):
    table, _ = panel([0.9, 0.8, 0.7], items=60)
    first, second = (model.fit(long(rows)).prevalence() for rows in (table, table[::-1]))
    pd.testing.assert_frame_equal(first, second)


def test_split_items_are_the_most_in_doubt(model, panel):
    table, _ = panel([0.9] * 4)
    fit = model.fit(long(table))
    doubtful = fit.doubtful(5)
    assert (table.groupby("item")["label"].sum()[doubtful.index] == 2).all()
    assert doubtful["probability"].tolist() == sorted(fit.consensus_proba().max(axis=1))[:5]
    assert (doubtful["label"] + doubtful["runner_up"] == 1).all()
    assert fit.doubtful(0).empty


def test_a_saved_fit_scores_new_ratings_and_new_raters(model, panel, tmp_path):
    table, _ = panel([0.95, 0.8, 0.8, 0.1])
    fit = model.fit(long(table))
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.summary() == fit.summary()
    again = loaded.score(table.sample(frac=1, random_state=0)).sort_index()
    assert again.to_numpy() == pytest.approx(fit.consensus_proba().to_numpy())
    new = pd.DataFrame({"item": list("abc"), "rater": ["0", "stranger", "3"], "label": 1})
    expert, stranger, backwards = loaded.score(new)[1]
    assert expert > stranger > fit.prevalence().loc[1, "prevalence"] > backwards
    with pytest.raises(br.InputError, match="label '7'"):
        loaded.score(new.assign(label=7))


def test_anchors_and_rater_priors_survive_saving(panel, tmp_path):
    model = br.DawidSkene(rater_priors={0: np.eye(2), 1: {"accuracy": 0.8, "items": 5}})
    fit = model.fit(long(panel([0.8] * 3)[0]), anchors={3: 1})
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.model == model
    assert loaded.consensus_proba().equals(fit.consensus_proba())


@pytest.fixture(scope="module")
def half_rated(panel):
    """Rater 0 is the best, and has seen only the first half of the items."""
    table, truth = panel([0.97, 0.75, 0.75, 0.6, 0.6])
    asked = (table["item"] < 150) | table["rater"].isin([1, 2])
    return table[asked], table[~asked], truth


def test_next_ratings_send_unsettled_items_to_the_best_rater(model, half_rated):
    table, _, _ = half_rated
    fit = model.fit(long(table))
    plan = fit.next_ratings(20)
    assert (plan["rater"] == 0).all()
    assert (table.groupby("item")["label"].sum()[plan["item"]] == 1).all()
    assert plan["gain"].is_monotonic_decreasing
    everything = fit.next_ratings(10**4)
    assert len(everything.drop_duplicates(["item", "rater"])) == 450
    assert everything.merge(table).empty


def test_next_ratings_keep_to_the_pairs_and_loads_allowed(half_rated):
    table, rest, _ = half_rated
    fit = br.DawidSkene().fit(long(table), anchors={200: 1})
    assert fit.next_ratings(12, per_rater=4)["rater"].value_counts().tolist() == [4, 4, 4]
    assert set(fit.next_ratings(9, among=rest[rest["rater"] == 4])["rater"]) == {4}
    assert fit.next_ratings(3, among=rest[rest["item"] == 200])["gain"].max() < 1e-12
    assert fit.next_ratings(3, among=rest[:0]).empty
    with pytest.raises(br.InputError, match="per_rater"):
        fit.next_ratings(3, per_rater=0)
    with pytest.raises(br.InputError, match="rater '9'"):
        fit.next_ratings(3, among=rest.assign(rater=9))


def test_planned_ratings_settle_more_than_twice_as_many_random_ones(half_rated):
    table, rest, truth = half_rated
    plan = br.DawidSkene().fit(long(table)).next_ratings(60)
    planned, at_random = (
        (br.DawidSkene().fit(long(pd.concat([table, more]))).consensus() == truth).mean()
        for more in (rest.merge(plan[["item", "rater"]]), rest.sample(120, random_state=0))
    )
    assert planned > at_random


def test_the_gain_of_a_rating_is_the_expected_fall_in_brier_score():
    even, rater = np.full((1, 1, 2), 0.5), np.array([[[[0.9, 0.1], [0.1, 0.9]]]])
    first = np.zeros(1, int)
    assert labelling.gains(even, rater, first, first) == pytest.approx(0.5 - 2 * 0.9 * 0.1)
