from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import bayes_raters as br
from bayes_raters.mrcl.optimize.marginal_likelihood import MarginalLikelihood
from bayes_raters.mrcl.optimize.newton import Problem, find_mode
from benchmarks import plain


@pytest.mark.parametrize(
    ("shape", "rater_scale"),
    [((60, 4, 3, 3), 1.0), ((40, 8, 25, 2), 1.0), ((40, 8, 25, 2), 0.02), ((15, 4, 40, 3), 0.5)],
    ids=["more ratings than features", "fewer", "weak deviations", "more features than items"],
)
def test_the_mode_is_scikit_learns_on_the_expanded_design(shape, rater_scale, monkeypatch):
    monkeypatch.setattr("bayes_raters.data.encoding.FAR", 1e9)
    data = br.simulate(*shape, random_seed=0)
    scales = {"mean_scale": 0.7, "rater_scale": rater_scale, "intercept_scale": 0.5}
    design = plain.expanded_design(data, **scales)
    peer = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    theirs = peer.fit(design, data.label).coef_[0]
    fit, width = br.MRCL(item_effect=False, **scales).fit(data), shape[2]
    own = theirs[width + 1 : -shape[1]].reshape(-1, width)
    assert fit.objective == pytest.approx(
        plain.ridge_objective(design, data.label, theirs), rel=1e-9
    )
    assert fit.weights.to_numpy() == pytest.approx(
        0.7 * theirs[:width] + rater_scale * own, abs=1e-4
    )


def test_the_solution_is_the_mode_of_the_pymc_model_at_the_same_scales(tiny, gradient_in_pymc):
    assert np.abs(gradient_in_pymc(br.MRCL().fit(tiny), tiny)).max() < 1e-3


def test_one_vs_all_is_the_mode_of_its_pymc_model_and_a_binary_fit_for_each_label(gradient_in_pymc):
    data = br.simulate(40, 4, 2, 3, classes=3, random_seed=0)
    fit = br.MRCL(likelihood="one-vs-all").fit(data)
    assert np.abs(gradient_in_pymc(fit, data)).max() < 1e-3
    scales = {name: v.item() for name, v in fit.posterior.items() if name.endswith("_scale")}
    alone = br.MRCL(priors=scales).fit(
        replace(data, label=(data.label == 2) * 1, labels=data.labels[:2])
    )
    assert fit.weights.xs(2, axis=1, level="label").to_numpy() == pytest.approx(
        alone.weights, abs=1e-4
    )


def test_the_marginal_likelihoods_gradient_is_that_of_the_dense_laplace_formula(monkeypatch):
    data = br.simulate(30, 4, 3, 3, classes=3, random_seed=0)
    design = br.MRCL(curves=False)._prepare(data)[0]
    problem, prior = Problem(design), design.priors

    def log_marginal(scales):
        mode = find_mode(problem, scales, 1e-14)
        hessian = mode.hessian_times(np.eye(len(mode.theta)))
        own = scales[prior.learned] / prior.values[prior.learned]
        volume = np.log(mode.precision).sum() - np.linalg.slogdet(hessian)[1]
        return volume / 2 - mode.objective + np.sum(np.log(own) - own**2 / 2)

    steps = 1e-4 * np.eye(len(prior.values))[prior.learned]
    exact = [
        (log_marginal(prior.values * np.exp(h)) - log_marginal(prior.values * np.exp(-h))) / 2e-4
        for h in steps
    ]
    probed = MarginalLikelihood(problem).at(prior.values)
    assert (np.abs(probed.gradient - exact) < 0.4 * np.sqrt(np.diag(probed.information))).all()
    # With a probe for every slot and label, the traces are exact.
    size = problem.slots.size * 3
    every = np.sqrt(size) * np.eye(size).reshape(-1, 3, size)
    monkeypatch.setattr("bayes_raters.mrcl.optimize.marginal_likelihood._probes", lambda _: every)
    assert MarginalLikelihood(problem).at(prior.values).gradient == pytest.approx(
        exact, rel=0.01, abs=0.03
    )


@pytest.mark.parametrize(
    "labels",
    [{}, {"classes": 3}, {"classes": 4, "ordered": True}],
    ids=["logistic", "softmax", "ordinal"],
)
def test_each_likelihood_recovers_simulated_parameters(labels):
    data = br.simulate(600, 12, 4, 10, rater_scale=0.4, item_scale=0.8, random_seed=0, **labels)
    fit = br.MRCL().fit(data)
    for name, least in [("weights", 0.96), ("intercepts", 0.9), ("item_effects", 0.65)]:
        found, truth = fit.draws(name).ravel(), data.truth[name].ravel()
        assert np.corrcoef(found, truth)[0, 1] > least
    found, truth = fit.draws("weights").ravel(), data.truth["weights"].ravel()
    assert truth @ found / (found @ found) == pytest.approx(1, abs=0.2)
    assert fit.draws("rater_scale") == pytest.approx(0.4, rel=0.25)
    assert fit.draws("item_scale") == pytest.approx(0.8, rel=0.2)
    if data.ordered:
        assert np.exp(fit.draws("mean_spacing")) == pytest.approx(1.5, rel=0.15)


def test_given_scales_are_kept_and_the_rest_are_learned():
    scales = br.MRCL(rater_scale=0.123).fit(br.simulate(60, 5, 3, random_seed=0)).scales()
    assert scales.loc["rater_scale", ["scale_lower", "scale_upper"]].tolist() == pytest.approx(
        [0.123] * 2
    )
    assert scales.loc["mean_scale", "scale_lower"] < scales.loc["mean_scale", "scale_upper"]


def test_scales_tuned_on_consensus_loss_are_the_best_candidate(monkeypatch):
    monkeypatch.setattr("bayes_raters.mrcl.tuning.FACTORS", (1e-3, 1))
    data = br.simulate(80, 5, 3, mean_scale=2, random_seed=0)
    model = br.MRCL(item_effect=False, rater_scale=0.01, choose_scales="consensus-loss")
    fit, pilot = model.fit(data), replace(model, choose_scales="evidence").fit(data)
    assert fit.model == model
    assert fit.weights.to_numpy() == pytest.approx(pilot.weights.to_numpy(), abs=1e-4)
    # Choosing a scale does not make it known.
    scales = fit.scales()
    assert scales.loc["mean_scale", "scale_upper"] > 1.5 * scales.loc["mean_scale", "scale_lower"]
    assert scales.iloc[:, :3].to_numpy() == pytest.approx(pilot.scales().iloc[:, :3], rel=0.05)
