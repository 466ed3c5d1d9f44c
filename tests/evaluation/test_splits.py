from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.model_selection import GroupKFold, KFold

import bayes_raters as br
from bayes_raters.base.folds import item_folds, item_units
from bayes_raters.evaluation.splits import make_splits, scoring_folds, shuffled_seats
from bayes_raters.evaluation.stages import stages
from benchmarks import designs
from benchmarks.gold_sets import simulated as study_of
from benchmarks.verdicts import copied_noise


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


def units(table=None, **parts):
    """The units of items with these features."""
    count = len(table) if table is not None else parts["matrix"].shape[0]
    items = br.Items(pd.DataFrame(table, range(count)), **parts)
    return item_units(replace(br.simulate(count, random_seed=0), item_table=items))


def same_partition(found, expected):
    return np.array_equal(pd.factorize(found)[0], pd.factorize(expected)[0])


FEATURES = {
    "one measurement": (True, lambda rng: rng.normal(size=(100, 1))),
    "measurements with gaps": (True, lambda rng: np.c_[rng.random((100, 3)), [np.nan, 1] * 50]),
    "forty yes-or-no features": (True, lambda rng: rng.integers(2, size=(100, 40))),
    "three yes-or-no features": (False, lambda rng: rng.integers(2, size=(100, 3))),
    "age and sex": (False, lambda rng: rng.integers([18, 0], [90, 2], (100, 2))),
    "three grades": (False, lambda rng: rng.integers(5, size=(100, 3))),
    "a category": (False, lambda rng: rng.integers(40, size=(100, 1)).astype(str)),
    "a category as indicators": (False, lambda rng: np.eye(30)[rng.integers(30, size=100)]),
    "measurements of sites": (False, lambda rng: rng.random((8, 5))[rng.integers(8, size=100)]),
}


@pytest.mark.parametrize("kind", FEATURES)
def test_equal_rows_are_copies_unless_different_items_could_have_them(kind):
    copied, draw = FEATURES[kind]
    original = np.arange(160) % 100
    found = units(draw(np.random.default_rng(0))[original])
    assert same_partition(found, original if copied else np.arange(160))


def test_sparse_rows_are_matched_too_but_not_empty_ones():
    rng, original = np.random.default_rng(0), np.arange(160) % 100
    words = (rng.random((100, 300)) < 0.05) & (np.arange(100) >= 10)[:, None]
    found = units(matrix=csr_array(words[original].astype(float)))
    assert same_partition(found, np.where(original < 10, 100 + np.arange(160), original))


def test_a_match_by_text_and_one_by_features_join_up():
    table = np.random.default_rng(0).random((20, 3))[[0, 0, *range(2, 20)]]
    text = pd.Series(["a", "b", "B ", *map(str, range(17))])
    assert same_partition(units(table, text=text), np.r_[0, 0, 0, 1:18])


def test_on_copied_items_with_noise_for_features_nothing_beats_the_commonest_label():
    result = br.compare(copied_noise(0, features=50, copies=3), models=["mrcl", "majority-vote"])
    assert not result.beats_commonest
    assert result.table["consensus_loss"].min() > 0.35


def tie_breaks(rng):
    """A third rater from the same pool wherever two disagree."""
    table, truth = designs.crowd(rng, 600)
    split = table.groupby("item")["label"].transform(lambda x: x.iloc[0] != x.iloc[1])
    return table[(table.index % 3 < 2) | split], truth


@pytest.mark.parametrize(
    ("design", "planned"),
    [
        (designs.second_look, 1),
        (designs.adjudication, 2),
        (tie_breaks, 2),
        (designs.until_agreed, 2),
    ],
)
def test_a_rating_that_an_earlier_one_caused_never_predicts_it(design, planned):
    data = study_of(design)
    place = pd.Series(data.item).groupby(data.item).cumcount().to_numpy()
    later = place >= planned
    splits = make_splits(data, "rated_items", "majority", 5, 0)
    for split in splits:
        causes = data.item[split.rows[~later[split.rows]]]
        assert not (split.visible & later & np.isin(data.item, causes)).any()
        assert set(split.items) <= set(data.item[split.visible])
    scored = np.sort(np.concatenate([split.rows for split in splits]))
    assert np.isin(np.flatnonzero(later & (place < 5)), scored).mean() > 0.8


def test_the_order_of_the_stages_is_found_from_the_raters_or_the_times_when_rows_are_shuffled():
    for design, timed in [(designs.adjudication, False), (tie_breaks, True)]:
        data = study_of(design)
        third = pd.Series(data.item).groupby(data.item).cumcount().to_numpy() == 2
        data = replace(data, timestamp=np.arange(len(data), dtype=float) if timed else None)
        rng = np.random.default_rng(0)
        data = data.take(rows := rng.permutation(len(data)))
        assert np.array_equal(stages(data, shuffled_seats(data, rng)[0]), third[rows])


def test_panels_of_random_sizes_have_one_stage_even_if_the_rows_are_sorted_by_label():
    data, rng = study_of(lambda rng: designs.crowd(rng, size=6)), np.random.default_rng(1)
    data = data.take(rng.random(len(data)) < 0.5)
    data = data.take(np.argsort(data.label, kind="stable"))
    assert not stages(data, shuffled_seats(data, rng)[0]).any()


def test_raters_who_copy_one_another_are_held_out_together():
    data = study_of(designs.copies)
    copying = data.raters[data.rater] >= 4
    for split in make_splits(data, "rated_items", "majority", 5, 0):
        assert not set(data.item[copying & split.visible]) & set(
            data.item[copying & ~split.visible]
        )
