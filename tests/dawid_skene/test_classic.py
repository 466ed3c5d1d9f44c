import numpy as np
import pandas as pd
import pytest

import bayes_raters as br
from bayes_raters.dawid_skene import classic
from benchmarks.calibration.dawid_skene import Case, own_prior, point_coverage


@pytest.fixture(scope="module")
def anaesthesia(shared):
    return br.Ratings.from_long(pd.read_csv(shared / "anesthesia" / "ratings.csv"))


def test_em_reproduces_the_published_anaesthesia_fit(anaesthesia):
    fit = br.DawidSkene.classic().fit(anaesthesia)
    expected = [0.39997, 0.42158, 0.11179, 0.06667]
    assert fit.prevalence()["prevalence"].tolist() == pytest.approx(expected, abs=1e-5)
    assert fit._log_likelihood("item").sum() == pytest.approx(-190.7310, abs=1e-4)
    assert "".join(map(str, fit.consensus())) == "142222132243121111222222112111131224233111212"


def test_sampling_reproduces_the_anaesthesia_posterior_of_r_rater(anaesthesia):
    fit = br.DawidSkene.classic().sample(anaesthesia, random_seed=0)
    expected = [0.376, 0.407, 0.143, 0.074]
    assert fit.prevalence()["prevalence"].tolist() == pytest.approx(expected, abs=0.005)


def test_em_solves_a_table_of_patterns_that_the_model_fits_exactly():
    sensitivity, specificity = np.array([0.9, 0.8, 0.7]), np.array([0.8, 0.9, 0.6])
    answers = np.array(list(np.ndindex(2, 2, 2)))
    share = 0.3 * np.where(answers, sensitivity, 1 - sensitivity).prod(axis=1)
    share += 0.7 * np.where(answers, 1 - specificity, specificity).prod(axis=1)
    table = pd.DataFrame(answers, columns=list("abc")).assign(
        n=(10_000 * share).round().astype(int)
    )
    fit = br.DawidSkene.classic().fit(br.Ratings.from_wide(table, counts="n"))
    assert fit.raters()["sensitivity"].tolist() == pytest.approx(sensitivity, abs=0.005)
    assert fit.raters()["specificity"].tolist() == pytest.approx(specificity, abs=0.005)
    assert fit.prevalence().loc[1, "prevalence"] == pytest.approx(0.3, abs=0.005)


def test_em_says_when_it_has_not_settled(monkeypatch):
    monkeypatch.setattr(classic, "MAX_STEPS", 2)
    with pytest.warns(br.ConvergenceWarning, match="not settled"):
        br.DawidSkene.classic().fit(br.simulate_dawid_skene(random_seed=0))


def test_the_interval_holds_the_prevalence_where_poor_raters_lead_em_astray():
    model = br.DawidSkene.classic()
    assert point_coverage(model, own_prior(Case(model, items=100)), 50) >= 0.8
