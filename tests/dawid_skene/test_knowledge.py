import numpy as np
import pandas as pd
import pytest

import bayes_raters as br
from bayes_raters.dawid_skene import prevalence

long = br.Ratings.from_long
MOSTLY_REVERSED = [0.9, 0.15, 0.15, 0.15]


def test_anchors_put_a_mostly_reversed_panel_right(model, panel):
    table, truth = panel(MOSTLY_REVERSED)
    assert (model.fit(long(table)).consensus() == truth).mean() < 0.1
    fit = model.fit(long(table), anchors=dict(enumerate(truth[:30])))
    assert (fit.consensus() == truth).mean() > 0.9
    assert fit.raters()["flag"].tolist() == ["", "reversed", "reversed", "reversed"]
    assert (fit.consensus_proba()[1].iloc[:30] == truth[:30]).all()


def test_a_trusted_rater_puts_a_mostly_reversed_panel_right(model, panel):
    table, truth = panel(MOSTLY_REVERSED)
    priors = {"0": {"accuracy": 0.9, "items": 50}}  # Keys from a TOML spec are text.
    trusting = br.DawidSkene(hierarchical=model.hierarchical, rater_priors=priors)
    assert (trusting.fit(long(table)).consensus() == truth).mean() > 0.9


def test_a_crosstab_of_a_raters_record_is_read_by_its_headings(panel, tmp_path):
    data = long(panel([0.8] * 3)[0])
    listed = br.DawidSkene(rater_priors={0: [[30, 0], [12, 9]]}).fit(data)
    table = pd.DataFrame([[9, 12], [0, 30]], index=[1, 0], columns=["1", "0"])
    br.DawidSkene(rater_priors={0: table}).fit(data).save(tmp_path / "fit.nc")
    headed = br.load(tmp_path / "fit.nc").model.fit(data)
    pd.testing.assert_frame_equal(headed.confusion(), listed.confusion())


# The sampled interval is within two Monte Carlo errors, and the approximate one has none.
@pytest.mark.parametrize(("most_work", "error"), [(prevalence.MOST_WORK, 0.12), (0, 0.02)])
def test_one_rater_of_known_accuracy_gives_the_rogan_gladen_prevalence(
    most_work, error, monkeypatch
):
    monkeypatch.setattr(prevalence, "MOST_WORK", most_work)
    table = pd.DataFrame({"item": range(2000), "rater": "test", "label": np.arange(2000) < 800})
    model = br.DawidSkene.classic({"test": np.array([[8e4, 2e4], [1e4, 9e4]])})
    estimate, lower, upper, share = model.fit(long(table)).prevalence().iloc[1]
    assert (estimate, share) == pytest.approx(((0.4 - 0.2) / 0.7, 0.4), abs=0.002)
    assert (upper - lower) / 2 == pytest.approx(1.645 * np.sqrt(0.24 / 2000) / 0.7, rel=error)


def test_every_form_of_anchors_gives_the_same_fit(panel):
    table, truth = panel([0.7] * 3, items=40)
    known = pd.DataFrame({"item": range(10), "label": truth[:10]})
    data, series = long(table, gold=known), known.set_index("item")["label"]
    forms = "gold", known, series, series.reindex(range(20)), series.astype(str).to_dict()
    first, *rest = (br.DawidSkene().fit(data, anchors=form).consensus_proba() for form in forms)
    assert all(first.equals(other) for other in rest)
    assert not first.equals(br.DawidSkene().fit(data).consensus_proba())


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ("gold", "needs gold"),
        ([1, 0], "a mapping"),
        ({999: 1}, "item '999'"),
        ({0: "maybe"}, "label 'maybe'"),
        (pd.DataFrame({"item": [0, 0], "label": [0, 1]}), "two labels"),
        (pd.DataFrame({"item": [0]}), "no label column.*Head just one 'label'.$"),
        ({0: [0, 1]}, "several labels in one cell"),
    ],
)
def test_bad_anchors_are_named(anchors, message, panel):
    with pytest.raises(br.InputError, match=message):
        br.DawidSkene().fit(long(panel([0.8] * 3)[0]), anchors=anchors)


@pytest.mark.parametrize(
    ("priors", "message"),
    [({"nobody": np.eye(2)}, "rater 'nobody'"), ({0: np.eye(3)}, "has 3 rows")],
)
def test_rater_priors_that_do_not_match_the_ratings_are_named(priors, message, panel):
    with pytest.raises(br.InputError, match=message):
        br.DawidSkene(rater_priors=priors).fit(long(panel([0.8] * 3)[0]))
