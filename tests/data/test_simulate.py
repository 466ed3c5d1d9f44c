import numpy as np
import pytest
from scipy import special

import bayes_raters as br


def test_panels_have_different_raters_who_are_all_used_equally():
    data = br.simulate(4000, 6, 1, 4, random_seed=0)
    assert (np.diff(data.rater.reshape(-1, 4), axis=1) > 0).all()
    assert data.rater_counts / 4000 == pytest.approx(4 / 6, abs=0.03)


def test_mrcl_labels_follow_their_parameters():
    data = br.simulate(5000, 5, 3, 4, random_seed=0)
    truth, x = data.truth, data.item_table.table.to_numpy()
    score = (x[data.item] * truth["weights"][data.rater]).sum(axis=1) + truth["intercepts"][
        data.rater
    ]
    p = special.expit(score + truth["item_effects"][data.item])
    for rows in np.array_split(np.argsort(p), 5):
        assert data.label[rows].mean() == pytest.approx(p[rows].mean(), abs=0.025)
    assert np.corrcoef(x.T)[0, 1] == pytest.approx(0.5, abs=0.04)


def test_dawid_skene_labels_follow_the_confusion_matrices():
    data = br.simulate_dawid_skene(9000, 3, 3, 3, random_seed=0)
    counts = np.zeros((3, 3, 3))
    np.add.at(counts, (data.rater, data.gold[data.item], data.label), 1)
    assert counts / counts.sum(2, keepdims=True) == pytest.approx(data.truth["confusion"], abs=0.04)


def test_timed_raters_are_as_accurate_as_stated():
    data = br.simulate_weighted_vote(4000, 5, random_seed=0)
    right = np.bincount(data.rater, data.label == data.gold[data.item]) / data.rater_counts
    assert right == pytest.approx(data.truth["accuracy"], abs=0.03)


def test_an_impossible_design_is_refused():
    with pytest.raises(br.InputError, match="ratings_per_item"):
        br.simulate(raters=3, ratings_per_item=4)
