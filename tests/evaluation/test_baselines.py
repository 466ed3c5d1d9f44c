import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import random_array
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import bayes_raters as br
from bayes_raters.evaluation.rivals import learners

# Recent releases of scikit-learn rename the penalty, and warn of it.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture
def free_intercept(monkeypatch):
    monkeypatch.setattr(learners, "INTERCEPT_SD", 300)


def peer(penalty):
    return LogisticRegression(C=1 / penalty, tol=1e-10, solver="newton-cg")


def scaled(data):
    table = data.item_table.table
    return ((table - table.mean()) / table.std()).to_numpy()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("shape", [(80, 5), (30, 100), (1050, 1100)])
def test_the_ridge_matches_a_plain_logistic_regression(shape, classes, free_intercept):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape) if shape[0] < 100 else random_array(shape, rng=rng).tocsr()
    y = np.arange(shape[0]) % 5 % classes
    found = learners.fit_ridges([(x, np.eye(classes, dtype=int)[y])], [0.5])[0]
    assert_allclose(
        found.predict_proba(x * 0.7), peer(0.5).fit(x, y).predict_proba(x * 0.7), atol=1e-5
    )


def test_tuning_finds_the_penalty_of_least_held_out_log_loss(free_intercept):
    data = br.simulate(90, features=12, random_seed=1)
    x, y, fold = scaled(data), data.gold, np.arange(90) % 3

    def held_out(penalty):
        fits = {n: peer(penalty).fit(x[fold != n], y[fold != n]) for n in range(3)}
        return sum(log_loss(y[fold == n], f.predict_proba(x[fold == n])) for n, f in fits.items())

    best = peer(min(learners.PENALTIES[:12], key=held_out)).fit(x, y)
    (found,) = learners.tune_ridges([(x, np.eye(2, dtype=int)[y])], fold)
    assert_allclose(found.predict_proba(x), best.predict_proba(x), atol=2e-3)


def test_per_rater_models_learn_their_own_ratings_and_vote(free_intercept):
    data = br.simulate(80, 3, 4, 2, random_seed=0)
    x, votes = scaled(data), 0
    fit = br.Baseline(labels="per-rater", settings={"rho": 0.05}).fit(data)
    for rater in range(3):
        own = data.rater == rater
        alone = peer(0.1 * own.sum()).fit(x[data.item[own]], data.label[own])
        expected = alone.predict_proba(x[data.item[own]])
        assert_allclose(fit.predict_ratings(data)[own], expected, atol=1e-5)
        votes += alone.predict(x)
    assert_allclose(fit.consensus_proba()[1], votes / 3)


def test_the_pooled_model_learns_every_rating(free_intercept):
    data = br.simulate(50, random_seed=0)
    x = scaled(data)[data.item]
    fit = br.Baseline(labels="pooled", settings={"rho": 0.01}).fit(data)
    assert_allclose(
        fit.predict_ratings(data), peer(4).fit(x, data.label).predict_proba(x), atol=1e-5
    )


def test_a_rater_without_a_model_gets_the_label_frequencies():
    data = br.simulate(50, 5, random_seed=0)
    fit = br.Baseline(labels="per-rater").fit(data.take(data.rater != 2))
    found = fit.predict_ratings(data.take(data.rater == 2))[:, 1]
    assert_allclose(found, data.label[data.rater != 2].mean(), atol=0.01)


@pytest.mark.parametrize(
    ("learner", "kind"),
    [("forest", RandomForestClassifier), ("boosting", GradientBoostingClassifier)],
)
def test_trees_learn_the_untied_majorities(learner, kind):
    data, settings = br.simulate(60, random_seed=0), {"n_estimators": 5, "max_features": 3}
    settings |= {"learning_rate": 0.5} if learner == "boosting" else {}
    x, untied = scaled(data), data.votes[:, 0] != 2
    expected = kind(random_state=0, **settings).fit(x[untied], data.votes.argmax(axis=1)[untied])
    found = br.Baseline(learner, settings=settings).fit(data).consensus_proba()
    assert_allclose(found, expected.predict_proba(x))


def test_the_tuned_logistic_matches_known_figures_on_real_ratings(shared):
    for name, loss in {"gastro": 0.370, "trompa_valence": 0.369, "mriqc_abide": 0.132}.items():
        data = br.read_ratings(shared / name / "ratings.csv", items=shared / name / "items.csv")
        table = br.compare(data, models=[br.Baseline()]).table
        assert table.loc["majority logistic", "consensus_loss"] == pytest.approx(loss, abs=0.015)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "tree"}, "learner is 'tree'"),
        ({"settings": None}, "dictionary"),
        ({"settings": {"rho": -1}}, "rho > 0"),
        ({"settings": {"C": 1}}, "rho > 0"),
        ({"learner": "forest", "settings": {"trees": 5}}, "'trees'"),
    ],
)
def test_bad_settings_are_refused_at_once(options, message):
    with pytest.raises(br.InputError, match=message):
        br.Baseline(**options)
