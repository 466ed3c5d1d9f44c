"""The scales that the data favour, and Laplace's approximation around the mode.

With coefficients θ, prior precisions Λ and Hessian H at the mode, the log evidence is

    −objective + ½ log|Λ| − ½ log|H|

Item effects cross the raters' blocks, so H has no sparse factor. Its traces come instead from a
few random probes, solved together by conjugate gradients, which keeps the cost linear.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.mrcl.design import Coefficients, Design
from bayes_raters.mrcl.prior import Prior, Scale
from bayes_raters.mrcl.solver import Point, Problem, find_mode

_GAP = 1e-10
_MAX_ROUNDS = 40
_LONGEST_STEP = 0.7


@dataclass(frozen=True, eq=False)
class Evidence:
    """The mode at the best scales, and the covariance of the logs of the learned ones.

    `freedom` is the effective number of coefficients under those scales.
    """

    mode: Point
    covariance: Floats
    freedom: float = 0.0

    def summary(self, items: int) -> dict[str, np.ndarray]:
        """What a fit keeps beside the mode, with the uncertainty of the first `items` effects."""
        mode, problem = self.mode, self.mode.problem
        kept = {"objective": np.array(mode.objective), "scale_covariance": self.covariance}
        if Scale.ITEM in problem.design.columns:
            curvature = mode.curvature(slice(0, problem.likelihood.scores))
            precision = np.bincount(problem.slots.item, curvature) + mode.scales[Scale.ITEM] ** -2.0
            kept["item_sd"] = precision[:items] ** -0.5
        return kept


def learn_scales(problem: Problem, prior: Prior) -> Evidence:
    """Maximise the evidence times the prior over the log scales, by average-information Newton."""
    learned = np.flatnonzero(prior.learned)
    scales = np.where(prior.learned, prior.value / 2, prior.value)
    if not len(learned):
        return Evidence(find_mode(problem, scales, _GAP), np.empty((0, 0)))
    member = (problem.scale[:, None] == learned).astype(float)
    noise = _probes(problem)
    count = noise.shape[2]
    guesses: list[Floats] = []
    visited: list[tuple[Floats, Floats]] = []
    solved = None
    for _ in range(_MAX_ROUNDS):
        mode = find_mode(problem, scales, 1e-8, *guesses)
        probes = problem.backward(_root(mode) @ noise)
        pulls = member * (mode.precision * mode.theta)[:, None]
        solved = mode.solve(np.hstack([probes, pulls]), 0.01, solved)
        responses, shifts = solved[:, :count], 2 * solved[:, count:]  # shifts: dθ / d log scale

        fitted = mode.theta @ pulls
        freedom = np.einsum("ij,ij->i", probes, responses) @ member / count
        stretch = (scales / prior.value)[learned] ** 2
        slope = fitted - freedom + 1 - stretch - _skew(mode, noise, responses) @ shifts
        information = np.diag(2 * fitted + 2 * stretch.clip(1)) - pulls.T @ shifts
        information = (information + information.T) / 2
        visited.append((np.log(scales[learned]), slope))
        step = np.linalg.solve(_with_secants(information, visited[-3:]), slope)
        if slope @ step < 0.03 or np.abs(step).max() < 0.005:
            break
        step /= max(1, np.abs(step).max() / _LONGEST_STEP)
        scales = scales.copy()
        scales[learned] *= np.exp(step)
        guesses = [mode.theta, mode.theta + shifts @ step]
    return Evidence(
        find_mode(problem, mode.scales, _GAP, mode.theta),
        np.linalg.inv(information),
        freedom.sum(),
    )


def _with_secants(curvature: Floats, visited: list[tuple[Floats, Floats]]) -> Floats:
    """Correct the curvature, as BFGS does, by how the slope changed between these points."""
    for (before, slope_before), (after, slope_after) in pairwise(visited):
        move, change = after - before, slope_before - slope_after
        expected = curvature @ move
        if move @ change > 0.5 * move @ expected:
            curvature = curvature + np.outer(change, change) / (move @ change)
            curvature -= np.outer(expected, expected) / (move @ expected)
    return curvature


def approximate_posterior(
    design: Design,
    scales: Floats,
    learned: Sequence[int],
    covariance: Floats,
    rng: np.random.Generator,
) -> Iterator[Coefficients]:
    """Batches of draws from Laplace's approximation, each at scales drawn from their own."""
    problem = Problem(design)
    work = len(design.label) * design.likelihood.scores
    batches = int(np.clip(500_000 // work, 2, 20)) * 2
    best = find_mode(problem, scales, 1e-8)
    # Each scale takes evenly spaced quantiles in a random order: a Latin hypercube.
    quantiles = [NormalDist().inv_cdf((n + 0.5) / batches) for n in range(batches)]
    spread = rng.permuted(np.tile(quantiles, (len(learned), 1)), axis=1)
    for shift in (np.linalg.cholesky(covariance) @ spread).T:
        drawn = scales.copy()
        drawn[list(learned)] *= _relative_scale(shift, np.sqrt(np.diag(covariance)))
        mode = find_mode(problem, drawn, 1e-6, best.theta)
        yield laplace_draws(mode, 20, rng)


def _relative_scale(shift: Floats, sd: Floats) -> Floats:
    """A scale over its best value, given a normal deviation of its log with this `sd`.

    A scale that may be zero has a long left tail in logs and a short right one. Its root is close
    to normal, whether the data fix it or it keeps its half-normal prior.
    """
    return np.maximum(1 + (shift - sd**2 / 2) / 2, 0.05) ** 2


def laplace_draws(mode: Point, count: int, rng: np.random.Generator) -> Coefficients:
    """Pairs of opposite draws from the normal approximation at a mode.

    Solving for a randomly perturbed gradient gives a draw with covariance H⁻¹.
    """
    problem, pairs = mode.problem, count // 2
    noise = rng.standard_normal((problem.slots.size, problem.likelihood.classes, pairs))
    from_prior = np.sqrt(mode.precision)[:, None] * rng.standard_normal((len(mode.theta), pairs))
    deviations = mode.solve(problem.backward(_root(mode) @ noise) + from_prior, 0.02)
    theta = mode.theta[:, None] + np.hstack([deviations, -deviations])
    return problem.coefficients(theta, mode.scales)


def _root(mode: Point, nudge: Floats | None = None) -> Floats:
    """A root of each slot's weighted information, at the mode's predictors plus `nudge`."""
    likelihood = mode.problem.likelihood
    eta = mode.eta if nudge is None else mode.eta + nudge[:, None]
    root = likelihood.root(eta, likelihood.probabilities(eta))
    return np.sqrt(mode.problem.weight)[:, None, None] * root


def _skew(mode: Point, noise: Floats, responses: Floats) -> Floats:
    """The gradient in θ of ½ log|H|: curvature changes as the mode moves."""
    problem, step = mode.problem, 1e-5
    leverage = problem.forward(responses) @ noise.mT / noise.shape[2]
    root = _root(mode)
    slopes = [
        np.einsum("rqk,rqk->r", _root(mode, step * nudge) - root, leverage) / step
        for nudge in np.eye(problem.likelihood.channels)
    ]
    return problem.backward(np.stack(slopes, axis=1)[..., None])[:, 0]


def _probes(problem: Problem) -> Floats:
    """Fixed random signs, slot × label × probe. Larger problems need fewer."""
    design = problem.design
    size = len(design.label) * design.likelihood.scores
    count = int(np.clip(100_000 // size, 2, 16))
    ratings, labels = _canonical_ranks(design)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(ratings), len(labels), count))
    return problem.slots.fill(signs[ratings][:, labels])


def _canonical_ranks(design: Design) -> tuple[Ints, Ints]:
    """Rank ratings and labels by their content, so that no name or row order changes a fit.

    Each item, rater and label gets a fingerprint from those of the ratings that it is part of.
    """
    members = design.item, design.rater, design.label
    prints = [
        np.cos(design.x).sum(axis=1),
        np.cos(design.covariates).sum(axis=1),
        np.zeros(design.likelihood.classes),
    ]
    for _ in range(3):
        mixed = np.sin(
            sum(k * p[m] for k, p, m in zip((0.7, 1.1, 1.3), prints, members, strict=True)) + 1
        )
        prints = [
            p + np.arcsinh(np.bincount(m, mixed, len(p)))
            for p, m in zip(prints, members, strict=True)
        ]
    item, rater, label = (np.argsort(np.argsort(p, kind="stable")) for p in prints)
    key = (rater[design.rater] * len(item) + item[design.item]) * len(label) + label[design.label]
    return np.argsort(np.argsort(key)), label
