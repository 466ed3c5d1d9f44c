from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import bayes_raters as br
from bayes_raters.base.scores import middles
from bayes_raters.evaluation.compare import MOST_WORK


@pytest.fixture(scope="module")
def scores(judged):
    table, items, gold = judged
    return br.Ratings.from_long(table, items=items, gold=gold, label_type="continuous")


@pytest.fixture(scope="module")
def rated(scores):
    return br.compare(scores, "rated_items")


@pytest.fixture(scope="module")
def polarised():
    """Every item's five grades have a commonest one that is not their median."""
    wide = pd.DataFrame([[1, 1, 2, 3, 4], [5, 5, 4, 3, 2]] * 15, columns=list("abcde"))
    items = pd.DataFrame({"item": range(30), "x": np.tile([0, 5], 15) + np.linspace(0, 1, 30)})
    return br.Ratings.from_wide(wide, items=items, rater_columns=list(wide), order=[1, 2, 3, 4, 5])


def test_the_middle_of_votes_is_numpys_median():
    votes = np.random.default_rng(0).integers(0, 4, (200, 5)) + np.eye(5, dtype=int)[0]
    expected = [np.median(np.repeat(np.arange(5), row)) for row in votes]
    assert_allclose(middles(votes) @ np.arange(5), expected)
    assert not middles(np.zeros((1, 3))).any()


def test_grades_are_scored_on_their_median_and_baselines_learn_it(polarised):
    models = ["median-vote", "majority-vote", br.Baseline(), LogisticRegression()]
    result = br.compare(polarised, models=models)
    assert set(result.predictions["target"]) == set(result.predictions["predicted"]) - {1, 5}
    assert set(result.predictions["target"]) == {2, 4} and "median of held-out" in result.method
    table = result.table
    assert table.loc["majority-vote", ["consensus_loss", "mae"]].tolist() == [1, 1]
    assert not table["consensus_loss"].drop(["majority-vote", "commonest label"]).any()


def test_the_papers_studies_keep_the_vote(polarised):
    study = br.mrcl_study(polarised, models=["majority-vote"], baselines=["logistic"], folds=2)
    rows = study.consensus.predictions
    assert set(rows["target"]) == set(rows["predicted"]) == {1, 5}
    assert "majority of" in br.weighted_vote_study(polarised, tune=False).comparison.method


def test_errors_in_grades_match_their_definitions(judged):
    table = judged[0].assign(label=np.digitize(judged[0]["label"], [40, 50, 60]))
    result = br.compare(br.Ratings.from_long(table, label_type="ordinal"))
    assert {"mrcl", "median-vote"} < set(result.table.index)
    rows, proba = result.predictions.query("model == 'mrcl'"), result.proba("mrcl").to_numpy()
    cuts = [
        metrics.brier_score_loss(rows["target"] <= k, proba[:, : k + 1].sum(axis=1).clip(0, 1))
        for k in range(3)
    ]
    expected = metrics.mean_absolute_error(rows["target"], rows["predicted"]), np.mean(cuts)
    assert_allclose(result.table.loc["mrcl", ["mae", "rps"]], expected)
    paired = result.differences(score="rps").loc["commonest label", ["lower", "upper"]]
    ends = result.table.loc["commonest label", ["rps_difference_lower", "rps_difference_upper"]]
    assert ends.tolist() == paired.tolist() and ends.min() > 0


def test_mrcl_is_left_out_of_a_big_set_of_classes_unless_it_is_named():
    rng, count = np.random.default_rng(0), MOST_WORK // 81 // 3 + 1
    data = br.Ratings.from_wide(
        pd.DataFrame(rng.choice(list("abcdefghij"), (count, 3))).add_prefix("r")
    )
    result = br.compare(data, folds=2)
    assert "mrcl" not in result.table.index and "name it in models=" in result.left_out["mrcl"]
    assert "mrcl" in br.compare(data, folds=2, models=["mrcl"]).table.index


def test_errors_in_scores_match_scikit_learn(rated):
    assert list(rated.table)[:2] == ["rmse", "mae"]
    assert set(rated.table.index) == {"mrcl", "mean", "median", "ridge", "overall mean"}
    for name, rows in rated.predictions.groupby("model"):
        pair = rows["target"], rows["predicted"]
        expected = metrics.root_mean_squared_error(*pair), metrics.mean_absolute_error(*pair)
        assert_allclose(rated.table.loc[name, ["rmse", "mae"]], expected)


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_an_average_is_of_the_items_other_ratings(rated, statistic):
    rows = rated.predictions.query("model == @statistic")
    assert len(rows) == len(rated.data)
    for _, own in rows.groupby("item"):
        others = [own["target"][own["fold"] != fold].agg(statistic) for fold in own["fold"]]
        assert_allclose(own["predicted"], others)


def test_allowing_for_biased_raters_wins_on_their_ratings_and_on_gold(rated, scores):
    assert rated.best == rated.leader == rated.on_gold.leader == "mrcl" and rated.beats_commonest
    assert rated.differences().loc["mean", "lower"] > 0 and "clearly better" in rated.verdict
    means = scores.to_frame().groupby("item")["label"].mean()[scores.items]
    expected = metrics.root_mean_squared_error(scores.gold_scores, means)
    assert_allclose(rated.on_gold.table.loc["mean", "rmse"], expected)
    assert "RMSE on gold" in repr(rated)
    with pytest.raises(br.InputError, match="needs classes or grades"):
        rated.calibration()


@pytest.mark.parametrize("target", ["majority", "gold", "ratings"])
def test_new_items_scores_are_predicted_from_features(scores, target):
    models = ["mrcl", "ridge", "median", LinearRegression(), LogisticRegression(), "dawid-skene"]
    result = br.compare(scores, folds=2, models=models, target=target)
    assert set(result.left_out) == {"LogisticRegression", "dawid-skene"}
    assert len(result.cases.item) == len(scores if target == "ratings" else scores.items)
    assert (result.differences("overall mean")["upper"] < 0).all()


def test_a_model_of_your_own_sees_no_gold_and_must_give_numbers(scores):
    class Blank:
        def fit(self, data):
            assert data.gold_scores is None
            self.consensus = lambda: np.full(len(data.rated), np.nan)
            return self

    result = br.compare(scores, "rated_items", models=["mean", Blank()])
    assert "finite score" in result.left_out["Blank"]


def test_questions_of_mixed_types_each_get_their_own_scores(judged):
    table = judged[0].assign(grade=np.digitize(judged[0]["label"], [45, 55]))
    kinds = {"label": "continuous", "grade": "ordinal"}
    data = br.Ratings.from_long(table, label=list(kinds), label_type=kinds)
    known = br.compare(data, folds=2).table[["rmse", "rps", "mae"]].notna()
    assert known.loc["label", "mrcl"].tolist() == [True, False, True]
    assert known.loc["grade", "mrcl"].tolist() == [False, True, True]


def test_prob_sets_the_intervals_and_leaves_the_verdict(scores):
    rows = br.compare(scores, "rated_items", models=["mean"], prob=0.5)
    errors = rows.predictions.query("model == 'mean'").set_index("item")["error"].abs()
    each = errors.groupby("item").mean()
    expected = stats.t.interval(0.5, len(each) - 1, each.mean(), stats.sem(each))
    assert_allclose(rows.table.loc["mean", ["mae_lower", "mae_upper"]], expected)
    labels = br.compare(br.simulate_dawid_skene(items=60, random_seed=0), models=["majority-vote"])
    wide = replace(labels, prob=0.99)
    assert wide.verdict == labels.verdict and "99% intervals" in wide.method
    assert wide.differences()["p"].equals(labels.differences()["p"])
    assert (wide.differences()["lower"] < labels.differences()["lower"]).all()


def test_every_interval_of_agreement_follows_prob(polarised, scores):
    grades = replace(polarised, label=np.minimum(polarised.label, scores.label[:150] % 7))
    usual, narrow = br.agreement(grades), br.agreement(grades, prob=0.5)
    assert usual.equals(br.agreement(grades, prob=0.95))
    assert usual["estimate"].equals(narrow["estimate"])
    assert (narrow["upper"] - narrow["lower"] < 0.6 * (usual["upper"] - usual["lower"])).all()


@pytest.mark.parametrize("call", [br.compare, br.agreement])
def test_prob_must_be_a_probability(call, scores):
    with pytest.raises(br.InputError, match="prob is 95"):
        call(scores, prob=95)


@pytest.mark.parametrize("study", [br.mrcl_study, br.sparse_labelling, br.weighted_vote_study])
def test_the_studies_refuse_scores(study, scores):
    with pytest.raises(br.InputError, match=r"continuous scores\. Use compare"):
        study(scores)
