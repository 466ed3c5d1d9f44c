import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_raters as br
from bayes_raters.data.items import Items
from bayes_raters.votes import record
from bayes_raters.votes.times import durations

MODELS = Path(__file__).parents[2] / "models"
PAGE = (MODELS / "weighted-vote.md").read_text(encoding="utf-8")


@pytest.fixture
def example():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    return names["fit"]


def panel(**attributes):
    """Three raters with these attributes, on two items."""
    ratings = pd.DataFrame({"item": [1, 1, 1, 2, 2, 2], "rater": list("ABC") * 2})
    data = br.Ratings.from_long(ratings.assign(label=[0, 1, 1, 0, 0, 1]))
    table = pd.DataFrame(attributes, index=range(3)).set_axis(data.raters)
    return replace(data, rater_table=table)


def competence(data, **settings):
    return br.WeightedVote(**settings).fit(data).raters()["competence"].to_numpy()


def test_reproduces_the_example_worked_on_its_page(example):
    rows = [line.split("|")[1:-1] for line in PAGE.splitlines() if re.match(r"\| \d \|", line)]
    worked = [[float(row[column]) for column in (4, 5, 6, 8)] for row in rows]
    assert len(worked) == 12
    steps = example.ratings()[["competence", "penalty", "carry", "weight"]]
    assert_allclose(steps, worked, atol=5e-5)
    assert example.majority().isna().tolist() == [True, False, False, False]
    assert example.majority().dropna().tolist() == ["yes", "no", "yes"]
    assert_allclose(example.consensus_proba()["yes"], [0.5, 0.75, 0.45, 1])
    assert example.terms == ["expertise", "language_level", "time"]


def test_the_printed_penalty_rewards_a_conscientious_rater_who_rushes(example):
    printed = br.WeightedVote(penalty="printed").fit(example.data).ratings()
    assert printed["penalty"][[3, 11]].tolist() == [-0.5, -0.5]
    assert printed["weight"][3] == 2


def test_an_item_below_the_threshold_leaves_the_record_alone(example):
    strict = br.WeightedVote(threshold=0.8).fit(example.data)
    assert not strict.ratings()["carry"].any()
    assert br.WeightedVote(threshold=0.75).fit(example.data).ratings()["carry"][6] == 0.5


def test_with_nothing_known_it_is_the_majority_vote():
    data = br.simulate_dawid_skene(random_seed=0)
    fit = br.WeightedVote().fit(data)
    assert_allclose(fit.consensus_proba(), br.MajorityVote().fit(data).consensus_proba())
    assert fit.consensus().equals(br.MajorityVote().fit(data).consensus())
    assert fit.terms == []


def test_other_attributes_count_only_when_named():
    data = panel(age=[20, 40, 60], gender=["f", "m", "f"], language=["de", "en", "de"])
    assert_allclose(competence(data), 1)
    assert_allclose(competence(data, competence={"age": 1}), [1 / 3, 1, 5 / 3])


@pytest.mark.parametrize(
    ("values", "settings", "scores"),
    [
        ([2, 3, 4], {}, [2, 3, 4]),
        ([2, np.nan, 4], {}, [2, 3, 4]),
        ([0, 10, 40], {}, [1, 2, 5]),
        ([7, 7, 7], {}, [1, 1, 1]),
        ([True, False, True], {}, [5, 1, 5]),
        ([1, 4, 4], {"scales": {"expertise": [7, 1]}}, [5, 3, 3]),
        (["A1", " b2", "native"], {}, [1, 3.4, 5]),
        (["Expert", "beginner", None], {"levels": {"beginner": 1, "expert": 5}}, [5, 1, 3]),
        (pd.Categorical(["lo", "mid", "mid"], ["lo", "mid", "hi"], ordered=True), {}, [1, 3, 3]),
        (pd.Categorical([1, 4, 4], ordered=True), {"scales": {"expertise": [1, 7]}}, [1, 3, 3]),
        (pd.Categorical(list("abb"), ordered=True), {"levels": {"a": 1, "b": 2}}, [1, 2, 2]),
        (["A1", "fluent", "native"], {"levels": {"fluent": 4, "native": 4.5}}, [1, 4, 4.5]),
    ],
)
def test_attributes_are_read_onto_a_common_scale(values, settings, scores):
    assert_allclose(competence(panel(Expertise=values), **settings), scores / np.mean(scores))


def test_beta_weighs_the_attributes():
    data = panel(expertise=[1, 3, 5], cefr=["C2", "A1", "A1"])
    found = competence(data, competence={"expertise": 2, "cefr": 1})
    assert_allclose(found, np.array([7, 7, 11]) * 3 / 25)


def test_the_order_of_words_is_never_guessed():
    data = panel(expertise=["expert", "beginner", "expert"])
    assert "not used: 'expertise'" in br.WeightedVote().fit(data).summary()
    with pytest.raises(br.InputError, match="levels="):
        br.WeightedVote(competence={"expertise": 1}).fit(data)


def test_intra_rater_agreement_comes_from_repeats():
    rows = [(1, "A", 0), (1, "A", 0), (1, "B", 0), (1, "B", 1), (1, "B", 1), (1, "C", 1)]
    data = br.Ratings.from_long(pd.DataFrame(rows, columns=["item", "rater", "label"]))
    table = br.WeightedVote().fit(data).raters()
    assert_allclose(table["intra_rater_agreement"], [1, 1 / 3, np.nan])
    assert_allclose(table["competence"], np.array([15, 7, 11]) / 11)


def test_a_questionnaire_is_averaged_with_its_reversed_questions(example):
    answers = pd.DataFrame({"q1": [4, 2, 1], "q2": [1, 2, np.nan]}, example.data.raters)
    model = br.WeightedVote(conscientiousness=["q1", "q2"], scales={"q1": [1, 4], "q2": [4, 1]})
    fit = model.fit(replace(example.data, rater_table=answers))
    assert_allclose(fit.ratings()["penalty"], example.ratings()["penalty"], atol=1e-12)


def test_times_need_a_conscientiousness(example):
    data = replace(example.data, rater_table=example.data.rater_table[[]])
    assert "not used (no conscientiousness)" in br.WeightedVote().fit(data).summary()
    assumed = br.WeightedVote(conscientiousness=0.5).fit(data)
    assert assumed.ratings()["penalty"][:3].tolist() == [0.5, 0, 0.5]


def test_durations_come_from_each_raters_timestamps(example):
    stamps = np.array([0, 5, 9, 10, 35, np.nan, 40, 35, 20, 100, 36, 21.0])
    seconds = durations(replace(example.data, seconds=None, timestamp=stamps))
    assert_allclose(seconds, [np.nan] * 3 + [10, 15, np.nan, 30, 15, 11, 60, 1, 1])


def test_competence_and_record_can_depend_on_the_topic():
    data = panel(expertise=[3, 3, 3], expertise_jazz=[5, 1, np.nan])
    data = replace(data, item_table=Items(pd.DataFrame({"genre": ["Jazz", "pop"]}, data.items)))
    steps = br.WeightedVote(topic="genre").fit(data).ratings()
    assert_allclose(steps["weight"], [5 / 3, 1 / 3, 1, 1, 1, 1])
    assert not steps["carry"].any()


def test_timestamps_decide_the_order_whatever_the_rows():
    rng = np.random.default_rng(0)
    data = br.simulate_weighted_vote(random_seed=0)
    shuffled = rng.permutation(len(data))
    stamped = replace(data, timestamp=rng.random(len(data)))

    def shares(data):
        return br.WeightedVote().fit(data).consensus_proba()

    assert_allclose(shares(stamped.take(shuffled)), shares(stamped))
    assert not np.allclose(shares(data.take(shuffled)), shares(data))


def test_the_unit_of_time_and_raters_without_ratings_change_nothing(example):
    idle = pd.DataFrame({"expertise": [90], "conscientiousness": [-3]}, ["Z"])
    table = pd.concat([example.data.rater_table, idle])
    data = replace(example.data, seconds=example.data.seconds / 60, rater_table=table)
    fit = br.WeightedVote(max_seconds=5).fit(data)
    assert_allclose(fit.ratings()["weight"], example.ratings()["weight"], atol=1e-12)
    assert fit.raters().loc["Z", "count"] == 0


def test_an_item_whose_weights_are_all_zero_counts_its_ratings():
    data = panel(expertise=[1, 1, 5], conscientiousness=[1, 0, 1]).take(np.array([0, 1, 5]))
    fit = br.WeightedVote().fit(replace(data, seconds=np.array([1.0, 9, 5])))
    assert fit.ratings()["weight"][:2].tolist() == [0, 0]
    assert fit.consensus_proba().iloc[0].tolist() == [0.5, 0.5]


def test_the_compiled_walk_gives_the_same_weights(monkeypatch):
    data = br.simulate_weighted_vote(random_seed=1)
    plain = br.WeightedVote().fit(data).ratings()["weight"]
    monkeypatch.setattr(record, "COMPILED_FROM", 0)
    assert_allclose(br.WeightedVote().fit(data).ratings()["weight"], plain)


def test_it_beats_the_majority_where_its_assumptions_hold():
    data = br.simulate_weighted_vote(items=2000, random_seed=0)
    weighted, plain = (
        (model.fit(data).consensus() == data.gold).mean()
        for model in (br.WeightedVote(), br.MajorityVote())
    )
    assert weighted > plain + 0.03


def test_settings_are_the_models_own():
    scales = {"expertise": [1, 7]}
    model = br.WeightedVote(scales=scales)
    scales["expertise"][1] = 9
    assert {model} == {br.WeightedVote(scales={"expertise": [1, 7]})}


def test_too_many_topics_for_memory_are_refused():
    many = pd.DataFrame({"genre": np.arange(10**5)})
    data = replace(panel(), item_table=Items(many), rater_table=pd.DataFrame(index=range(10**6)))
    with pytest.raises(br.InputError, match="fewer values"):
        br.WeightedVote(topic="genre").fit(data)


def test_a_saved_fit_gives_the_same_answers(example, tmp_path):
    model = br.WeightedVote(competence={"expertise": 2}, scales={"expertise": [0, 5]})
    fit = model.fit(example.data)
    fit.save(tmp_path / "fit.nc")
    again = br.load(tmp_path / "fit.nc")
    assert again.ratings().equals(fit.ratings())
    assert (again.model, again.summary()) == (model, fit.summary())


@pytest.mark.parametrize(
    "settings",
    [
        {"threshold": 0.4},
        {"threshold": "0.6"},
        {"competence": ["expertise"]},
        {"competence": {"expertise": -1}},
        {"conscientiousness": 3},
        {"scales": {"expertise": [1, 1]}},
        {"levels": {"expert": "high"}},
        {"topic": 1},
        {"damping": 0.5},
        {"max_seconds": 0},
        {"penalty": "eq3"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(br.InputError, match=next(iter(settings))):
        br.WeightedVote(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"competence": {"years": 1}}, "'years'"),
        ({"conscientiousness": "care"}, "'care'"),
        ({"scales": {"expertize": [1, 7]}}, "'expertize'"),
        ({"topic": "genre"}, "'genre'"),
        ({"scales": {"expertise": [1, 4]}}, "outside its scale"),
        ({"competence": {"far": 1}}, "infinite"),
    ],
)
def test_columns_that_cannot_be_used_are_named(settings, message):
    with pytest.raises(br.InputError, match=message):
        br.WeightedVote(**settings).fit(panel(expertise=[1, 2, 5], far=[1, 2, np.inf]))
