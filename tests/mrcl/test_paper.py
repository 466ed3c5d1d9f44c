from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from sklearn.metrics import f1_score

import bayes_raters as br
from bayes_raters.base.folds import item_folds
from benchmarks import plain


def authors_objective(data, weights, intercepts, rho0, rho1):
    """Their code's objective, and its gradient in the weights and in the intercepts."""
    x, sign = plain.features(data)[data.item], 2 * data.label - 1
    margin = sign * ((x * weights[data.rater]).sum(axis=1) + intercepts[data.rater])
    mean = np.eye(len(weights))[:, data.rater] / data.rater_counts[:, None]
    apart, residual = weights - weights.mean(axis=0), -sign * special.expit(-margin)
    value = np.sum(mean @ np.logaddexp(0, -margin))
    value += rho0 * np.sum(apart**2) + rho1 * np.sum(weights**2)
    in_weights = mean * residual @ x + 2 * rho0 * apart + 2 * rho1 * weights
    return value, np.c_[in_weights, mean @ residual]


@pytest.mark.parametrize("rho0", [1e-4, 0.1, 1000])
@pytest.mark.parametrize("rho1", [1e-3, 1])
def test_the_authors_objective_is_minimised_at_the_shape_of_their_study(rho0, rho1):
    data = br.simulate(108, 20, 82, 4, intercept_scale=0, random_seed=0)
    fit = br.MRCL.paper(rho0, rho1, min_ratings=1).fit(data)
    found = fit.weights.to_numpy(), fit.intercepts.to_numpy()
    value, gradient = authors_objective(data, *found, rho0, rho1)
    assert fit.objective == pytest.approx(value, rel=1e-7)
    assert np.abs(gradient).max() < 1e-5  # It is convex.


def test_parity_with_the_authors_code_at_all_six_settings(shared):
    folder = shared / "parity"
    data = br.read_ratings(folder / "ratings.csv", items=folder / "items.csv")
    weights = pd.read_csv(folder / "expected_weights.csv").groupby(["rho0", "rho1"])
    settings = pd.read_csv(folder / "expected_objective.csv").to_numpy()
    assert len(settings) == 6
    for rho0, rho1, objective in settings:
        fit = br.MRCL.paper(rho0=rho0, rho1=rho1).fit(data)
        theirs = weights.get_group((rho0, rho1)).set_index("rater").loc[fit.weights.index]
        assert fit.objective == pytest.approx(objective, rel=1e-6)
        found = theirs[fit.weights.columns].to_numpy(), theirs["intercept"].to_numpy()
        assert authors_objective(data, *found, rho0, rho1)[0] == pytest.approx(objective, rel=1e-6)
        assert fit.weights.to_numpy() == pytest.approx(
            theirs[fit.weights.columns].to_numpy(), abs=1e-3
        )
        assert fit.intercepts.to_numpy() == pytest.approx(theirs["intercept"].to_numpy(), abs=1e-3)


@pytest.mark.parametrize("objective", ["code", "printed"])
@pytest.mark.parametrize(("rho0", "rho1"), [(0.3, 0.05), (0, 0.2), (0.5, 0)])
def test_each_objective_is_minimised_as_it_is_written(objective, rho0, rho1):
    data = br.simulate(50, 4, 3, 3, random_seed=1)
    x, sign = np.c_[plain.features(data), np.ones(50)][data.item], 2 * data.label - 1
    share = 1 / data.rater_counts[data.rater] if objective == "code" else 1

    def written(flat):
        w = flat.reshape(4, 4)
        penalised = w[:, :3] if objective == "code" else w
        loss = np.sum(share * np.logaddexp(0, -sign * (x * w[data.rater]).sum(axis=1)))
        return (
            loss + rho0 * np.sum((penalised - penalised.mean(0)) ** 2) + rho1 * np.sum(penalised**2)
        )

    best = optimize.minimize(written, np.zeros(16), tol=1e-10)
    fit = br.MRCL.paper(rho0, rho1, objective=objective).fit(data)
    assert fit.objective == pytest.approx(best.fun, rel=1e-7)
    assert np.c_[fit.weights, fit.intercepts].ravel() == pytest.approx(best.x, abs=1e-3)


def test_the_fit_is_the_mode_of_its_pymc_model():
    data, model = (
        br.simulate(40, 4, 2, 3, random_seed=0),
        br.MRCL.paper(0.3, 0.05, objective="printed"),
    )
    fit, shrink = (
        model.fit(data),
        0.3 / 0.35,
    )  # The prior's mean is w̄ shrunk by rho0 / (rho0 + rho1).
    point = {
        name: values[0, 0] * (shrink if "mean" in name else 1)
        for name, values in fit.posterior.items()
    }
    assert np.abs(model.to_pymc(data).compile_dlogp(mode="FAST_COMPILE")(point)).max() < 1e-5


def test_a_rater_with_one_label_gets_a_finite_intercept_and_always_says_it():
    data = br.simulate(60, 4, 2, 3, random_seed=0)
    fit = br.MRCL.paper(0.1, 0.01).fit(
        replace(data, label=np.where(data.rater == 0, 1, data.label))
    )
    assert 10 < fit.intercepts.iloc[0] < 20
    assert fit.predict_raters(data.item_table)[:, 0, 1].min() > 0.999


def test_raters_with_under_ten_ratings_are_left_out():
    data = br.simulate(60, 4, 2, 3, random_seed=0)
    rare = np.flatnonzero(data.rater == 0)
    few, none = (data.take(np.setdiff1d(np.arange(len(data)), rare[kept:])) for kept in (9, 0))
    fit = br.MRCL.paper(0.1, 0.01).fit(few)
    assert list(fit.weights.index) == ["r2", "r3", "r4"]
    assert fit.objective == pytest.approx(br.MRCL.paper(0.1, 0.01).fit(none).objective)
    assert "too few ratings: 1" in repr(fit)
    with pytest.raises(br.InputError, match="min_ratings"):
        br.MRCL.paper(0.1, 0.01, min_ratings=500).fit(data)


def test_the_consensus_is_the_raters_vote_with_ties_negative():
    data = br.simulate(80, 4, 2, 3, rater_scale=2, random_seed=0)
    fit = br.MRCL.paper(0.01, 0.01).fit(data)
    votes = (plain.features(data) @ fit.weights.T.to_numpy() + fit.intercepts.to_numpy() > 0).sum(
        axis=1
    )
    assert (votes == 2).any()
    assert fit.predict(data.item_table).tolist() == (votes > 2).astype(int).tolist()


@pytest.mark.parametrize("classes", [2, 3])
def test_tuning_picks_what_separate_fits_would(classes):
    data = br.simulate(60, 5, 6, 3, classes=classes, groups=3, random_seed=2)
    rho0, rho1, scores = [1e-4, 0.1, 10], [1e-5, 0.01, 5], {}
    for second, first in product(rho1, rho0):
        said = np.zeros(60, int)
        for held_out in item_folds(data, None):
            fit = br.MRCL.paper(first, second, min_ratings=1).fit(
                data.take(~np.isin(data.item, held_out))
            )
            said[held_out] = fit.predict(data.item_table.take(held_out))
        scores[first, second] = f1_score(data.votes.argmax(axis=1), said, average="macro")
    assert len(set(scores.values())) > 3
    assert br.MRCL.paper(rho0, rho1).fit(data).rho == max(scores, key=scores.get)


def test_folds_that_share_tuning_runs_equal_separate_fits():
    data = br.simulate(80, 5, 4, 3, groups=4, random_seed=0)
    model, folds = br.MRCL.paper([1e-3, 1], [1e-4, 0.1, 5]), item_folds(data, None)
    for held_out, shared in zip(folds, model.fit_folds(data, folds), strict=True):
        alone = model.fit(data.take(~np.isin(data.item, held_out)))
        assert (shared.rho, shared.objective) == (alone.rho, pytest.approx(alone.objective))


@pytest.mark.parametrize(
    "settings",
    [{"rho0": -1}, {"rho1": "small"}, {"rho0": 0, "rho1": 0}, {"objective": "text"}, {"rho0": []}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(br.InputError, match=next(iter(settings))):
        br.MRCL.paper(**settings)
