from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold

import bayes_raters as br
from bayes_raters.base.folds import item_folds
from bayes_raters.evaluation.splits import make_splits, scoring_folds


def simulated(**columns):
    data = br.simulate(items=63, random_seed=0)
    parts = {name: pd.Series(values, data.items) for name, values in columns.items()}
    return replace(data, item_table=replace(data.item_table, **parts))


@given(seed=st.integers(0, 1000), folds=st.integers(2, 6))
def test_folds_are_those_of_scikit_learn(seed, folds):
    group = np.random.default_rng(seed).choice(list("qwertyuio"), 63)
    for data, splitter, extra in [
        (simulated(), KFold(folds, shuffle=True, random_state=seed), {}),
        (simulated(group=group), GroupKFold(folds), {"groups": group}),
    ]:
        expected = [test.tolist() for _, test in splitter.split(group, **extra)]
        assert [fold.tolist() for fold in scoring_folds(data, folds, seed)] == expected


@given(seed=st.integers(0, 1000), folds=st.integers(2, 6))
def test_tuning_folds_keep_groups_whole_and_differ_by_at_most_the_largest(seed, folds):
    group = np.random.default_rng(seed).integers(9, size=63)
    found = item_folds(simulated(group=group), folds, seed)
    assert sorted(np.concatenate(found)) == list(range(63))
    assert sum(len(set(group[fold])) for fold in found) == len(set(group))
    assert np.ptp([len(fold) for fold in found]) <= np.bincount(group).max()


@pytest.mark.parametrize("folds", [None, 10])
@pytest.mark.parametrize("split", [item_folds, scoring_folds])
def test_with_more_folds_than_groups_each_group_is_left_out(folds, split):
    found = split(simulated(group=np.arange(63) % 3), folds)
    assert [set(fold % 3) for fold in found] == [{0}, {1}, {2}]


@pytest.mark.parametrize("columns", [{}, {"group": np.arange(63) % 4}])
def test_a_held_out_text_is_never_among_the_training_items(columns):
    number = np.arange(63) % 45
    text = [f"Text  {n}" if i < 45 else f"text {n} " for i, n in enumerate(number)]
    data = simulated(text=text, **columns)
    splits = make_splits(data, "new_items", "majority", 4, 0)
    assert sorted(np.concatenate([split.items for split in splits])) == list(range(63))
    for split in splits:
        assert set(number[data.item[split.visible]]) == set(number) - set(number[split.items])


@given(seed=st.integers(0, 1000), folds=st.integers(2, 7))
def test_each_rating_is_held_out_once_with_its_repeats_unless_its_rater_is_alone(seed, folds):
    data = simulated().take(np.random.default_rng(seed).integers(252, size=200))
    splits = make_splits(data, "rated_items", "majority", folds, seed)
    panel = pd.Series(data.rater).groupby(data.item).transform("nunique")
    assert (sum(~split.visible for split in splits) == (panel > 1)).all()
    pair = data.item * 20 + data.rater
    for split in splits:
        assert not set(pair[split.visible]) & set(pair[~split.visible])
        assert set(split.items) <= set(data.item[split.visible])
        assert round(split.evidence.sum()) == len(set(pair[~split.visible]))
