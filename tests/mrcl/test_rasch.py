"""MRCL without features, ordered answers and drift, on simulations with known parameters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayes_raters as br
from benchmarks.scales import graded, tiring

SEVERITY = np.array([-1.5, -0.7, 0, 0, 0.7, 1.5])
CUTS = np.array([-2.0, 0, 2])


def grades(careless=False):
    data, rng = br.simulate_dawid_skene(300, 6, 4, 5, random_seed=0), np.random.default_rng(0)
    truth = rng.normal(0, 2, 300)
    latent = truth[data.item] - SEVERITY[data.rater] + rng.logistic(size=len(data))
    label = np.searchsorted(CUTS, latent)
    if careless:
        label = np.where(data.rater == 2, rng.integers(4, size=len(data)), label)
    return replace(data, label=label, ordered=True, gold=None), truth


@pytest.fixture(scope="module")
def fit():
    return br.MRCL().fit(grades()[0])


def test_severities_and_thresholds_are_recovered(fit):
    assert fit.severities()["severity"].to_numpy() == pytest.approx(SEVERITY, abs=0.4)
    cuts = fit.thresholds()["threshold"].to_numpy().reshape(6, 3)
    assert cuts == pytest.approx(SEVERITY[:, None] + CUTS, abs=0.45)


def test_item_scores_cover_and_reliability_is_their_squared_correlation_with_the_truth(fit):
    truth, scores = grades()[1], fit.item_scores()
    assert 0.84 < np.mean((scores["score_lower"] < truth) & (truth < scores["score_upper"])) < 0.96
    reliability = fit.reliability()["reliability"]
    assert reliability["items"] == pytest.approx(
        np.corrcoef(scores["score"], truth)[0, 1] ** 2, abs=0.04
    )
    assert reliability["raters"] > 0.95


def test_infit_and_outfit_are_near_one_but_for_a_careless_rater(fit):
    assert fit.misfit()[["infit", "outfit"]].to_numpy() == pytest.approx(1, abs=0.25)
    outfit = br.MRCL().fit(grades(careless=True)[0]).misfit()["outfit"].to_numpy()
    assert outfit[2] > 1.4 > np.delete(outfit, 2).max()


def test_soft_labels_are_the_shares_that_raters_give(fit):
    truth = grades()[1]
    above = expit(truth[:, None, None] - SEVERITY[:, None] - CUTS).mean(axis=1)
    shares = -np.diff(np.c_[np.ones(300), above, np.zeros(300)])
    errors = [
        np.square(p.to_numpy() - shares).mean() for p in (fit.soft_labels(), fit.consensus_proba())
    ]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("model", [br.MRCL(), br.Ensemble()], ids=["mrcl", "ensemble"])
def test_a_spread_panel_gets_a_grade_near_its_median(model):
    rng = np.random.default_rng(0)
    table = (rng.normal(5.5, 1.2, (60, 1)) + rng.normal(0, 2, (60, 15))).round().clip(1, 10)
    table[0] = [2, 2, 3, 3, 4, 5, 6, 7, 7, 7, 8, 8, 8, 9, 10]
    long = pd.DataFrame(table.astype(int)).stack().rename_axis(["item", "rater"]).rename("label")
    data = br.Ratings.from_long(long.reset_index(), order=range(1, 11))
    gaps = model.fit(data).consensus().to_numpy(float) - np.median(table, axis=1)
    assert np.abs(gaps).max() <= 2


def test_a_rater_who_starts_to_guess_is_marked_and_the_others_are_not(tmp_path):
    fit = br.MRCL(drift=True).fit(tiring(0, raters=6))
    drift = fit.drift()
    assert drift["drifts"].tolist() == [True] + [False] * 5
    assert drift["skill_change"].iloc[0] < -0.4
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").drift(), drift)


def test_a_drifting_bias_is_measured_in_the_order_of_a_named_column():
    data, rng = grades()[0], np.random.default_rng(1)
    trial = rng.random(len(data))
    later = (data.rater == 3) & (trial > 0.5)
    data = replace(
        data, label=(data.label + later).clip(max=3), rating_table=pd.DataFrame({"trial": trial})
    )
    change = br.MRCL(drift="trial").fit(data).drift()["bias_change"].to_numpy()
    assert change[3] - np.delete(change, 3).max() > 0.8
    with pytest.raises(br.InputError, match=r"'hour'.*trial"):
        br.MRCL(drift="hour").fit(data)


def test_the_scales_on_mriqc_are_clmms(shared):
    fit = br.MRCL(priors={"spacing_scale": 1e-4}).fit(graded("mriqc_abide"))
    assert fit.scales()["scale"]["item_scale"] == pytest.approx(2.29, rel=0.15)
    cuts = fit.thresholds()["threshold"].groupby("label", sort=False).mean()
    assert np.diff(cuts).item() == pytest.approx(2.139 - 0.417, rel=0.1)


def test_the_ensemble_weighs_mrcl_by_whether_grades_mark_off_a_continuum():
    classes = replace(br.simulate_dawid_skene(400, 15, 4, 5, random_seed=0), ordered=True)
    fits = [br.Ensemble().fit(data) for data in (grades()[0], classes)]
    on_continuum, on_classes = (fit.members().loc["mrcl", "weight"] for fit in fits)
    assert on_continuum > 0.6 > 0.2 > on_classes
    unordered = br.Ensemble().fit(replace(classes, ordered=False))
    errors = [np.mean(fit.consensus() != classes.gold) for fit in (fits[1], unordered)]
    assert errors[0] < errors[1] + 0.03
