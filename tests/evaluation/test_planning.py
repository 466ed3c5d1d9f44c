"""Plans, against closed forms and against the study that they describe."""

import numpy as np
import pytest
from scipy.stats import binom

import bayes_raters as br
from benchmarks.reader_study import study


def test_with_many_good_raters_widths_are_binomial_and_accuracy_is_the_majoritys():
    row = br.plan(items=2000, raters_per_item=7, prevalence=0.5, accuracy=0.9).iloc[0]
    assert row["prevalence_width"] == pytest.approx(3.29 * np.sqrt(0.25 / 2000), rel=0.05)
    assert row["sensitivity_width"] == pytest.approx(3.29 * np.sqrt(0.09 / 1000), rel=0.35)
    assert row["accuracy"] == pytest.approx(binom.sf(3, 7, 0.9), abs=0.002)


def test_a_pilot_foretells_a_larger_study():
    rng, rates = np.random.default_rng(0), ([0.7, 0.8, 0.9, 0.75], [0.95, 0.85, 0.8, 0.9])
    pilot = br.Ensemble().fit(study(rng, 800, *rates))
    row = br.plan(pilot, items=[3000], raters_per_item=[3]).loc[3000, 3]
    fit = br.DawidSkene().fit(data := study(rng, 3000, *rates, each=3))
    table = fit.sensitivity_specificity().xs(1, level="label")
    for name in ("sensitivity", "specificity"):
        width = (table[f"{name}_upper"] - table[f"{name}_lower"]).mean()
        assert row[f"{name}_width"] == pytest.approx(width, rel=0.15)
    assert row["accuracy"] == pytest.approx(np.mean(fit.consensus() == data.gold), abs=0.02)


def test_one_rating_an_item_gives_an_accuracy_and_no_widths():
    table = br.plan(items=500, raters_per_item=1, prevalence=[0.3, 0.3, 0.4], accuracy=0.8)
    assert table.filter(like="width").isna().all(axis=None)
    assert table["accuracy"].item() == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accuracy": None}, "Give a pilot's fit, or prevalence"),
        ({"accuracy": 90}, "accuracy.* has '90'"),
        ({"prevalence": [0.5, 0.7]}, "sum to 1"),
        ({"items": []}, "is empty"),
        ({"raters": 2}, "raters is 2.*at least 3"),
        ({"accuracy": None, "sensitivity": [0.8] * 2, "specificity": [0.9] * 3}, "as many"),
        ({"fit": "pilot.nc"}, "not both"),
    ],
)
def test_a_plan_that_cannot_be_made_names_the_remedy(options, message):
    usual = {"items": 100, "raters_per_item": 3, "prevalence": 0.3, "accuracy": 0.8}
    with pytest.raises(br.InputError, match=message):
        br.plan(**usual | options)
