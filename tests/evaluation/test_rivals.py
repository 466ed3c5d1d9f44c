import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import bayes_raters as br


class Labels:
    """crowd-kit's interface, for an aggregator that gives labels only."""

    def fit_predict(self, data):
        self.used = True
        return data.groupby("task")["label"].agg(lambda labels: labels.mode()[0])


class Counts(Labels):
    """One that gives scores, with gaps, in an order of its own."""

    def fit_predict_proba(self, data):
        return data.groupby(["task", "label"])["worker"].size().unstack().iloc[::-1, ::-1]


class TwoLabelsOnly(Labels):
    def fit_predict(self, data):
        raise ValueError("only for two labels")


@pytest.fixture(scope="module")
def crowd():
    return br.simulate_dawid_skene(items=40, raters=5, random_seed=0)


@pytest.fixture(scope="module")
def data():
    return br.simulate(items=80, raters=6, features=3, ratings_per_item=3, random_seed=0)


def with_items(data, **parts):
    return replace(data, item_table=replace(data.item_table, **parts))


@pytest.mark.parametrize("names", [["a", "b", "c"], [5, -1, 2], [False, True, True]])
def test_an_aggregator_with_crowd_kits_interface_joins_as_it_is(crowd, names):
    table = crowd.to_frame().assign(label=np.array(names)[crowd.label])
    given = Labels()
    result = br.compare(br.Ratings.from_long(table), models=[Counts(), given, "majority-vote"])
    assert_allclose(result.proba("Counts"), result.proba("majority-vote"))
    chosen = result.proba("Labels").to_numpy() == 1
    assert_allclose(result.proba("Counts").to_numpy()[chosen], result.proba("Counts").max(axis=1))
    assert not hasattr(given, "used")


def test_such_an_aggregator_is_carried_to_new_items(data):
    result = br.compare(data, models=[Counts(), "majority-vote"])
    assert_allclose(result.proba("Counts"), result.proba("majority-vote"))


def test_crowd_kits_own_join_by_object_and_by_name(crowd):
    peers = pytest.importorskip("crowdkit.aggregation")
    models = [peers.MACE(n_restarts=1, n_iter=5), "wawa", "crowd-kit:MajorityVote", "KOS"]
    result = br.compare(crowd, folds=2, models=[*models, "majority-vote"])
    assert_allclose(result.proba("crowd-kit:MajorityVote"), result.proba("majority-vote"))
    assert {"MACE", "wawa"} < set(result.table.index)
    assert list(result.left_out) == ["KOS"]
    with pytest.raises(br.InputError, match=r"no model 'mice'.*MACE"):
        br.compare(crowd, models=["mice"])


def test_without_crowd_kit_a_name_says_how_to_get_it(crowd, monkeypatch):
    monkeypatch.setitem(sys.modules, "crowdkit.aggregation", None)
    with pytest.raises(br.InputError, match=r"bayes-raters\[crowd-kit\]"):
        br.compare(crowd, models=["mace"])


def test_a_scikit_learn_classifier_learns_the_majority_and_is_left_unfitted(data):
    forest = RandomForestClassifier(5)
    same = br.Baseline("forest", settings={"n_estimators": 5})
    result = br.compare(data, models=[forest, same, LinearSVC()])
    assert result.proba("RandomForestClassifier").equals(result.proba("majority forest"))
    assert result.differences("commonest label").loc["LinearSVC", "upper"] < 0
    assert forest.random_state is None and not hasattr(forest, "classes_")


def test_classifiers_and_pipelines_are_given_the_input_that_they_take(data):
    words = np.array(["dull slow film", "fine warm film"])[data.votes.argmax(axis=1)]
    text = pd.Series([f"{line} {n}" for n, line in enumerate(words)], data.items)
    column = make_column_transformer((CountVectorizer(), "text"), ("passthrough", ["x1"]))
    models = {
        "text": make_pipeline(CountVectorizer(), MultinomialNB()),
        "table": make_pipeline(column, LogisticRegression()),
        "dense only": GaussianNB(),
        "per rater": br.Baseline(make_pipeline(column, LogisticRegression()), "per-rater"),
    }
    table = br.compare(with_items(data, text=text), models=models).table
    assert (table.loc[list(models), "consensus_loss"] < 0.1).all()


def test_a_regressor_is_refused(data):
    with pytest.raises(br.InputError, match="LinearRegression predicts numbers"):
        br.compare(data, models=LinearRegression())


def test_models_of_one_kind_are_named_by_their_settings(crowd):
    result = br.compare(crowd, models=[br.DawidSkene.classic(), br.DawidSkene()])
    assert result.best == "DawidSkene()"


def test_a_model_that_cannot_run_is_left_out_with_its_reason(crowd):
    result = br.compare(crowd, models=[TwoLabelsOnly(), LogisticRegression(), "majority-vote"])
    assert result.table.equals(br.compare(crowd, models=["majority-vote"]).table)
    assert "TwoLabelsOnly was left out. ValueError: only for two labels." in result.verdict
    assert "features" in result.left_out["LogisticRegression"]
    with pytest.raises(br.InputError, match=r"No model could run.*two labels"):
        br.compare(crowd, models=[TwoLabelsOnly()])


def test_a_category_that_fit_accepts_is_accepted_in_every_fold(data):
    few = data.take(data.item < 30)
    kind = pd.DataFrame({"kind": [f"k{n // 2}" for n in range(80)]}, data.items)
    br.MRCL().fit(few := with_items(few, table=kind))
    assert br.compare(few).left_out == {}
    ids = with_items(data, table=pd.DataFrame({"name": data.items}, data.items))
    with pytest.raises(br.InputError, match="too many for categories"):
        br.compare(ids, models=["mrcl"])


def test_more_labels_than_mrcl_takes_stop_no_other_model(data):
    many = replace(data, label=data.item % 51, labels=pd.RangeIndex(51), gold=None)
    result = br.compare(many, "rated_items", 2, models=["mrcl", "majority-vote"])
    assert (list(result.left_out), result.best) == (["mrcl"], "majority-vote")


def test_an_ensemble_without_features_is_carried_to_new_items(data):
    result = br.compare(data, folds=2, models=[br.Ensemble(features=False)])
    assert result.answers["ensemble"].carried
