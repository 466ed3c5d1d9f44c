"""Scores, grades and covariates of single ratings."""

import logging

import numpy as np
import pandas as pd
import pytest

import bayes_raters as br

SCORES = "item,rater,label\na,ann,7.5\na,bob,8\nb,ann,2\nb,bob,7.5\nc,ann,\n"


def scale(values, items=40, raters=3, seed=0):
    """Ratings from 0 up to `values` - 1, with a reliability of 0.7."""
    rng = np.random.default_rng(seed)
    score = rng.normal(0, 0.7**0.5, (items, 1)) + rng.normal(0, 0.3**0.5, (items, raters))
    return np.clip((values - 1) * (0.5 + score / 4), 0, values - 1).round()


def classes(count, items=200, seed=0):
    """Codes of unequally common classes, each of which is mistaken for a few others."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(count, (items, 1), p=rng.dirichlet(np.full(count, 3)))
    wrong = rng.integers(count, size=(count, 3))[truth, rng.integers(3, size=(items, 3))]
    return np.where(rng.random((items, 3)) < 0.7, truth, wrong)


def asks(wide):
    try:
        br.Ratings.from_wide(wide, rater_columns=range(wide.shape[1]))
    except br.InputError as error:
        assert all(f"--label-type {t}" in str(error) for t in ("continuous", "ordinal", "nominal"))
        return True
    return False


def test_continuous_ratings_hold_the_raters_numbers_and_keep_gold_apart(write):
    gold = pd.DataFrame({"item": ["b", "z"], "label": [3.25, 1]})
    data = br.read_ratings(write(SCORES), label_type="continuous", gold=gold)
    assert (data.continuous, data.ordered, data.label_type) == (True, True, "continuous")
    assert data.labels.dtype == float
    assert data.labels.tolist() == [2, 7.5, 8]
    assert data.label.tolist() == [1, 2, 0, 1]
    assert data.values.tolist() == data.to_frame()["label"].tolist() == [7.5, 8, 2, 7.5]
    assert data.to_frame()["label"].dtype == float
    assert data.gold is None
    np.testing.assert_array_equal(data.gold_scores, [np.nan, 3.25])
    assert data.take(np.array([2, 1])).values.tolist() == [2, 8]
    assert "scores from 2 to 8, mean 6.25" in repr(data)
    assert data.design().loc["gold", "value"] == "1 items"
    assert "continuous" in repr(data.take(np.zeros(4, bool)))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item;rater;label\na;ann;7,5\na;bob;8\nb;ann;2,0\nb;bob;7,50\nb;cy;n/a\n", {}),
        ("item,ann,bob\na,7.5,8\nb,2,7.5\n", {}),
        (SCORES + "c,bob,-1\nc,cy,NA\n", {"missing": -1}),
        ("rater,a,b\nann,7.5,2\nbob,8,7.5\n", {"layout": "raters-in-rows"}),
        ('item,annotators,labels\na,"ann,bob","[7.5, 8]"\nb,"ann,bob","[2, 7.5]"\n', {}),
        ("item,2,7.5,8\na,0,1,1\nb,1,1,0\n", {"label_columns": ["2", "7.5", "8"]}),
    ],
)
def test_scores_are_read_from_any_layout_and_spelling(text, options, write):
    data = br.read_ratings(write(text), label_type="continuous", **options)
    assert data.to_frame().groupby("item")["label"].sum().to_dict() == {"a": 15.5, "b": 9.5}


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("c,bob,high", {}, "row 7, column 'label': 'high' is not a plain number"),
        ("c,bob,inf", {}, "row 7.*infinite"),
        ("c,bob,999", {}, "row 7.*'999.0' is far outside.*missing="),
        ("", {"order": [1, 2]}, "Drop order="),
        ("", {"layout": "tags"}, "Drop layout="),
        ("", {"label_type": "real"}, "takes one of"),
        ("", {"label_type": {"a": "ordinal"}}, "takes one of"),
        ("c,bob,high", {"label_type": "ordinal"}, "order is unknown.*order="),
        ("", {"gold": {"a": "high"}}, "gold table.*'high' is not a plain number"),
    ],
)
def test_what_is_no_score_is_refused(row, options, message, write):
    with pytest.raises(br.InputError, match=message):
        br.read_ratings(write(SCORES + row), **{"label_type": "continuous"} | options)


def test_any_number_of_scores_is_read_but_never_tallied():
    wide = np.random.default_rng(0).normal(size=(3000, 2))
    data = br.Ratings.from_wide(wide, label_type="continuous")
    assert data.values.tolist() == wide.ravel().tolist()
    for tally in ("votes", "rater_votes"):
        with pytest.raises(br.InputError, match=r"MRCL.*label_type='ordinal'"):
            getattr(data, tally)
    with pytest.raises(br.InputError, match="label_type='continuous'"):
        br.Ratings.from_wide(wide)


def test_numbers_are_ordinal_without_an_order():
    table = pd.DataFrame({"item": [1, 1, 2], "rater": list("aba"), "label": ["10", "9", "2"]})
    data = br.Ratings.from_long(table, label_type="ordinal")
    assert (data.labels.tolist(), data.label_type) == ([2, 9, 10], "ordinal")
    assert data.values.tolist() == [10, 9, 2]
    listed = br.Ratings.from_long(table, label_type="nominal", order=["9", "2", "10", "7"])
    assert (listed.labels.tolist(), listed.label_type) == (["9", "2", "10", "7"], "nominal")
    with pytest.raises(br.InputError, match="not numbers"):
        _ = listed.values


@pytest.mark.parametrize("values", [13, 21, 101])
def test_a_scale_of_many_values_is_asked_about(values):
    assert all(asks(scale(values, 100, seed=seed)) for seed in range(10))


def test_few_values_and_codes_of_classes_are_not_asked_about():
    assert not asks(scale(10, 500))
    assert sum(asks(classes(count, seed=seed)) for count in (12, 40) for seed in range(20)) <= 1
    assert not asks(np.random.default_rng(0).permutation(101)[scale(101, 500).astype(int)])


@pytest.mark.parametrize(
    ("name", "label", "asked"),
    [
        ("snow_affect", None, True),
        ("movie_reviews", None, True),
        ("skating", None, True),
        ("nsc_likability", "score", True),
        ("labelme", None, False),
        ("truth/ms", None, False),
    ],
)
def test_real_scores_are_asked_about_and_real_classes_are_not(name, label, asked, shared, follow):
    data, refusals = follow(shared / name / "ratings.csv", label=label)
    assert (data.continuous, len(refusals)) == (asked, asked)


def test_related_scores_keep_their_own_numbers_and_gold():
    main = br.Ratings.from_wide({"ann": [1.0], "bob": [2.0]}, label_type="continuous", gold={0: 3})
    other = br.Ratings.from_wide({"ann": [2, 1], "bob": [1, 1]})
    both = main.with_related(other=other)
    np.testing.assert_array_equal(both.gold_scores, [3, np.nan])
    assert both.related["other"].label_type == "nominal"
    assert other.with_related(main=main).related["main"].values.tolist() == [1, 2]


TRIALS = """item;rater;label;trial;home;light;size
a;ann;yes;1;true;Day;5
a;bob;no;2;false;day;5
b;ann;;2;false;day;6
b;bob;no;1;false;night;6
b;cy;no;1,5;true;day;6
"""


def test_covariates_are_typed_and_follow_their_ratings(write):
    data = br.read_ratings(write(TRIALS), rating_columns=["Trial", "home", "light"])
    expected = {
        "trial": [1, 2, 1, 1.5],
        "home": [True, False, False, True],
        "light": ["day", "day", "night", "day"],
    }
    pd.testing.assert_frame_equal(data.rating_table, pd.DataFrame(expected))
    assert data.item_table.table.columns.tolist() == ["size"]
    assert data.design().loc["rating covariates", "value"] == "'trial', 'home', 'light'"
    for rows in (np.array([3, 1]), data.label == 0):
        part, frame = data.take(rows), data.to_frame().iloc[rows].reset_index(drop=True)
        pd.testing.assert_frame_equal(part.to_frame(), frame)
        pd.testing.assert_frame_equal(part.rating_table, frame[list(expected)])


def test_a_column_that_varies_within_items_is_offered_as_a_covariate(write, caplog):
    with caplog.at_level(logging.INFO):
        assert br.read_ratings(write(TRIALS)).rating_table is None
    assert "'trial', 'light' (varying within items; rating_columns=" in caplog.text


def test_a_covariate_may_tell_repeats_apart_or_be_the_time():
    table = pd.DataFrame(
        [(i, r, i * t % 3, t, 1e9 + t) for i in range(9) for r in "ab" for t in (1, 2)],
        columns=["item", "rater", "label", "round", "timestamp"],
    )
    with pytest.raises(br.InputError, match=r"rating_columns=\['round'\]"):
        br.Ratings.from_long(table)
    data = br.Ratings.from_long(table, rating_columns=["round", "timestamp"])
    assert data.timestamp.tolist() == data.rating_table["timestamp"].tolist()
    assert data.to_frame().sort_index(axis=1).equals(table.sort_index(axis=1))


def test_an_export_has_covariates_too(write):
    text = "HITId,WorkerId,Input.lot,Answer.ok,Batch\nh1,a,x,yes,1\nh1,b,x,no,2\nh2,a,y,no,3\n"
    data = br.read_ratings(write(text), rating_columns=["Batch", "lot"])
    assert data.rating_table.to_dict("list") == {"Batch": [1, 2, 3], "lot": list("xxy")}


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        (TRIALS, "label", "which is the label"),
        (TRIALS, "trail", "no column 'trail'.*one of: 'trial'"),
        ("item,ann,bob\na,1,2\nb,2,2\n", "bob", "is not for a row per item"),
    ],
)
def test_a_wrong_covariate_is_refused(text, column, message, write):
    with pytest.raises(br.InputError, match=message):
        br.read_ratings(write(text), rating_columns=[column])


def test_a_rater_who_scored_few_items_is_read_beside_one_who_scored_all():
    judge = np.random.default_rng(0).normal(size=200)
    table = pd.DataFrame(
        {"ann": np.where(np.arange(200) % 10, np.nan, judge + 0.123), "llm": judge}
    )
    assert br.Ratings.from_wide(table, label_type="continuous").rater_counts.tolist() == [20, 200]
