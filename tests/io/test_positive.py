"""Naming the positive class."""

import pandas as pd
import pytest

import bayes_raters as br

SHEET = {"ann": ["caries", "sound", "sound"], "bob": ["caries", "caries", "sound"]}


def test_the_positive_label_goes_second_and_ratings_and_gold_keep_their_meaning():
    gold = pd.DataFrame({"item": [0, 1], "label": ["caries", "sound"]})
    plain, named = (br.Ratings.from_wide(SHEET, gold=gold, positive=p) for p in (None, "Caries"))
    assert (named.labels.tolist(), named.positive) == (["sound", "caries"], "caries")
    assert named.gold.tolist() == [1, 0, -1]
    pd.testing.assert_frame_equal(named.to_frame(), plain.to_frame())


def test_sensitivity_is_about_the_class_that_the_table_names(tmp_path):
    table = br.simulate_dawid_skene(raters=5, classes=2, random_seed=0).to_frame()
    table["label"] = table["label"].map({0: "sound", 1: "caries"})
    table.to_csv(tmp_path / "teeth.csv", index=False)
    plain = br.DawidSkene().fit(br.read_ratings(tmp_path / "teeth.csv")).raters()
    br.DawidSkene().fit(br.read_ratings(tmp_path / "teeth.csv", positive="caries")).save(
        tmp_path / "fit.nc"
    )
    fit = br.load(tmp_path / "fit.nc")
    named = fit.raters()
    assert fit.data.positive == "caries"
    assert (set(plain["positive"]), set(named["positive"])) == ({"sound"}, {"caries"})
    assert named["sensitivity"].tolist() == pytest.approx(plain["specificity"].tolist(), abs=1e-3)


def test_a_number_may_be_named_as_text_and_keeps_its_value():
    data = br.Ratings.from_wide({"ann": [0, 1], "bob": [0, 0]}, positive="0")
    assert (data.labels.tolist(), data.positive, data.values.sum()) == ([1, 0], 0, 1)


def test_one_label_serves_the_questions_that_have_it():
    table = pd.DataFrame({"item": 1, "rater": ["a", "b"], "x": ["ill", "well"], "y": ["no", "yes"]})

    def named(positive):
        data = br.Ratings.from_long(table, label=["x", "y"], positive=positive)
        return [own.positive for own in data.values()]

    assert named("ill") == ["ill", None]
    assert named({"y": "no"}) == [None, "no"]
    with pytest.raises(br.InputError, match="not a label of the question 'y'"):
        named({"x": "ill", "y": "ill"})


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (SHEET, {"positive": "decay"}, "'decay', which is not a label.*'caries', 'sound'"),
        (SHEET, {"positive": ["caries", "sound"]}, "takes one label"),
        ({"a": [1, 2], "b": [2, 3]}, {"positive": 1, "label_type": "continuous"}, "needs classes"),
    ],
)
def test_a_bad_positive_class_is_refused(table, options, message):
    with pytest.raises(br.InputError, match=message):
        br.Ratings.from_wide(table, **options)
