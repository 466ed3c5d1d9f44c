from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayes_raters as br


def ratings(*items, **options):
    """One string per item, a label per rater, with a dot where there is none."""
    rows = [(i, r, x) for i, text in enumerate(items) for r, x in enumerate(text) if x != "."]
    return br.Ratings.from_long(pd.DataFrame(rows, columns=["item", "rater", "label"]), **options)


def test_shares_are_the_probabilities_and_ties_go_to_the_earliest_label():
    fit = br.MajorityVote().fit(ratings("bbba", "abba", "abcc"))
    assert_allclose(fit.consensus_proba(), [[0.25, 0.75, 0], [0.5, 0.5, 0], [0.25, 0.25, 0.5]])
    assert fit.consensus().tolist() == ["b", "a", "c"]


@pytest.mark.parametrize(("threshold", "decided"), [(0.5, 2), (0.7, 2), (0.75, 1), (1, 1)])
def test_a_majority_is_above_half_and_reaches_the_threshold(threshold, decided):
    fit = br.MajorityVote(threshold=threshold).fit(ratings("aaaaaaabbb", "ab", "bb"))
    assert fit.majority().notna().sum() == decided


def test_a_label_may_be_a_tuple():
    table = pd.DataFrame({"item": [1, 2], "rater": "a", "label": [("x", 1), ("y", 2)]})
    assert list(br.MajorityVote().fit(br.Ratings.from_long(table)).majority()) == list(
        table["label"]
    )


def test_raters_are_compared_with_the_others_only():
    table = br.MajorityVote().fit(ratings("aab.", "bbb.", "...a")).raters()
    assert_allclose(table["accuracy"], [0.75, 0.75, 0.5, np.nan])
    assert_allclose(table["skill"], [2 / 3, 2 / 3, 0, np.nan])  # Always saying "b" takes none.
    assert_allclose(table["bias"], [-0.25, -0.25, 0.5, np.nan])


def test_bias_among_unordered_labels_is_the_share_that_would_have_to_change():
    assert br.MajorityVote().fit(ratings("ca", "cb", "cc", "cc")).raters()["bias"][0] == 0.5


def test_a_raters_repeats_do_not_vouch_for_them():
    data = ratings("ab").take(np.array([0, 0, 0, 1]))
    assert br.MajorityVote().fit(data).raters()["accuracy"].tolist() == [0, 0]


@pytest.mark.parametrize("model", [br.MajorityVote(), br.WeightedVote()])
@given(seed=st.integers(0, 1000), kept=st.integers(1, 60))
def test_any_subset_gives_shares_that_ignore_row_order_and_label_names(model, seed, kept):
    rng = np.random.default_rng(seed)
    data = br.simulate_weighted_vote(12, 6, random_seed=seed)
    data = replace(data, timestamp=rng.random(60)).take(rng.integers(60, size=kept))
    shares = model.fit(data).consensus_proba()
    assert_allclose(shares.sum(axis=1), 1)
    changed = replace(data, label=2 - data.label, gold=None).take(rng.permutation(kept))
    assert_allclose(model.fit(changed).consensus_proba().iloc[:, ::-1], shares, atol=1e-12)


@pytest.mark.parametrize("spec", sorted((Path(__file__).parents[2] / "models").glob("*vote*.toml")))
def test_each_spec_fits(spec):
    assert br.read_model(spec).fit(ratings("aab", "bbb")).consensus().tolist() == ["a", "b"]


@pytest.mark.parametrize("model", [br.MajorityVote(), br.WeightedVote(competence={})])
def test_a_rater_who_repeats_still_has_one_vote(model):
    table = {"item": 0, "rater": list("abc") + ["d"] * 5, "label": ["no"] * 4 + ["yes"] * 4}
    proba = model.fit(br.Ratings.from_long(table)).consensus_proba()
    assert proba.loc[0].tolist() == pytest.approx([3.2 / 4, 0.8 / 4])
