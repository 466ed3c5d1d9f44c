import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayes_raters as br


@pytest.fixture(scope="module")
def data():
    return br.simulate(80, 5, 3, 3, mean_scale=3, random_seed=0)


@parametrize_with_checks([br.MRCLClassifier(item_effect=False)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("named", [True, False], ids=["items given", "items inferred"])
def test_the_adaptor_is_the_same_fit(data, named):
    table = data.item_table.table
    estimator = br.MRCLClassifier().fit(
        table.iloc[data.item], data.label, data.raters[data.rater], data.item if named else None
    )
    expected = br.MRCL().fit(data)
    assert estimator.predict_proba(table) == pytest.approx(expected.predict_proba(table), abs=1e-6)
    assert estimator.fit_.weights.loc["r2", "x3"] == pytest.approx(expected.weights.loc["r2", "x3"])


def test_raters_are_routed_through_a_grid_search_and_a_pipeline(data):
    x = data.item_table.table.to_numpy()[data.item]
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(
            StandardScaler(), br.MRCLClassifier(item_effect=False, rater_scale=1e-4)
        )
        search = GridSearchCV(pipeline, {"mrclclassifier__mean_scale": [1e-4, 1]}, cv=GroupKFold(3))
        search.fit(x, data.label, raters=data.rater, groups=data.item)
    assert search.best_params_ == {"mrclclassifier__mean_scale": 1}
    assert len(search.best_estimator_[-1].fit_.raters()) == 5


def test_sparse_rows_from_a_vectoriser_are_matched_into_items():
    texts = np.repeat([f"{mood} film {n}" for mood in ("good", "dull") for n in range(10, 20)], 2)
    pipeline = make_pipeline(TfidfVectorizer(), br.MRCLClassifier())
    pipeline.fit(texts, np.repeat([1, 0], 20), mrclclassifier__raters=["a", "b"] * 20)
    assert len(pipeline[-1].fit_.consensus()) == 20
    assert pipeline.predict(["good film", "dull film"]).tolist() == [1, 0]


def test_an_item_with_two_sets_of_features_is_refused():
    with pytest.raises(br.InputError, match="different features"):
        br.MRCLClassifier().fit([[1.0], [2.0]], [0, 1], items=["a", "a"])


def test_ordinal_words_take_their_categoricals_order_and_never_the_alphabets():
    x, grades = np.linspace(0, 1, 60)[:, None], ["low", "medium", "high"]
    y = pd.Series(pd.Categorical(np.repeat(grades, 20), grades, ordered=True))
    estimator = br.MRCLClassifier(likelihood="ordinal", curves=False).fit(x, y)
    assert estimator.predict([[0], [0.5], [1]]).tolist() == grades
    assert estimator.classes_.tolist() == sorted(grades)
    with pytest.raises(br.InputError, match="order"):
        estimator.fit(x, y.astype(str))
