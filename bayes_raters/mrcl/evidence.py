"""The scales that the data favour, and Laplace's approximation around the mode.

With coefficients θ, prior precisions Λ and Hessian H at the mode, the log evidence is

    −objective + ½ log|Λ| − ½ log|H|

Item effects cross the raters' blocks, so H has no sparse factor. Its traces come instead from a
few random probes, solved together by conjugate gradients, which keeps the cost linear.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bayes_raters.data.arrays import Floats, Ints, ranks
from bayes_raters.mrcl.fingerprints import fingerprints
from bayes_raters.mrcl.prior import Prior
from bayes_raters.mrcl.solver import Point, Problem, find_mode

_GAP = 1e-9
_MAX_ROUNDS = 40
_LONGEST_STEP = 0.7


@dataclass(frozen=True, eq=False)
class Evidence:
    """The log evidence plus the log prior, near one value of the logs of the `learned` scales.

    Attributes
    ----------
    slope, information
        Its gradient, and the average information, which stands in for its curvature.
    freedom
        The effective number of coefficients under the learned scales.
    skew
        The gradient of ½ log|H| in θ.
    solved
        H⁻¹ times the probes, then half the derivative of θ in each log scale.
    """

    mode: Point
    learned: Ints
    slope: Floats
    information: Floats
    freedom: float
    skew: Floats
    solved: Floats

    def guesses(self, scales: Floats) -> list[Floats]:
        """Where the mode may be at other scales."""
        step = np.log(scales / self.mode.scales)[self.learned]
        shifts = 2 * self.solved[:, self.solved.shape[1] - len(step) :]
        return [self.mode.theta, self.mode.theta + shifts @ step]


class Surface:
    """The evidence as a function of the scales. Its probes are fixed, so it is smooth.

    With `rng` it is rough but quick, for averaging: a few random probes, and loose solves.
    """

    def __init__(
        self, problem: Problem, prior: Prior, rng: np.random.Generator | None = None
    ) -> None:
        self.problem, self.prior, self.learned = problem, prior, np.flatnonzero(prior.learned)
        self._member = problem.scale[:, None] == self.learned
        self._gap, self._tolerance = (1e-5, 0.03) if rng else (1e-8, 0.01)
        shape = problem.slots.size, problem.likelihood.classes, 3
        self._noise = rng.choice([-1.0, 1.0], shape).astype(float) if rng else _probes(problem)

    def near(self, known: Evidence, ratios: Floats) -> Evidence:
        """The evidence at these multiples of the learned scales of one that is known."""
        scales = known.mode.scales.copy()
        scales[self.learned] *= ratios
        return self.at(scales, known)

    def at(self, scales: Floats, known: Evidence | None = None) -> Evidence:
        """The evidence at these scales."""
        mode = find_mode(self.problem, scales, self._gap, *(known.guesses(scales) if known else []))
        count = self._noise.shape[2]
        probes = self.problem.backward(information_root(mode) @ self._noise)
        pulls = self._member * (mode.precision * mode.theta)[:, None]
        solved = mode.solve(
            np.hstack([probes, pulls]), self._tolerance, known.solved if known else None
        )
        responses, shifts = solved[:, :count], 2 * solved[:, count:]

        fitted = mode.theta @ pulls
        freedom = np.einsum("ij,ij->i", probes, responses) @ self._member / count
        stretch = (scales / self.prior.value)[self.learned] ** 2
        skew = _skew(mode, self._noise, responses)
        slope = fitted - freedom - skew @ shifts + 1 - stretch
        information = np.diag(2 * fitted + 2 * stretch.clip(1)) - pulls.T @ shifts
        information = (information + information.T) / 2
        return Evidence(mode, self.learned, slope, information, freedom.sum(), skew, solved)

    def best(self) -> Evidence:
        """Climb to the best scales by Newton's method on the average information."""
        prior, visited = self.prior, []
        here = self.at(np.where(prior.learned, prior.value / 2, prior.value))
        for _ in range(_MAX_ROUNDS):
            visited.append((np.log(here.mode.scales[self.learned]), here.slope))
            step = _step(_with_secants(here.information, visited[-3:]), here.slope)
            if here.slope @ step < 0.03 or np.abs(step).max() < 0.005:
                break
            here = self.near(here, np.exp(step))
        return replace(here, mode=find_mode(self.problem, here.mode.scales, _GAP, here.mode.theta))


def best_mode(problem: Problem, prior: Prior) -> Point:
    """The mode at the scales that were given, and the best values of the others."""
    if prior.learned.any():
        return Surface(problem, prior).best().mode
    return find_mode(problem, prior.value, _GAP)


def _step(curvature: Floats, slope: Floats) -> Floats:
    """Newton's step in the log scales. One that would go far is held back, and the rest adapt.

    Far below the start, Newton's δ overshoots, and MacKay's −½ log(1 − 2δ) is about right.
    """
    step, free = np.zeros(len(slope)), np.ones(len(slope), bool)
    while free.any():
        left = slope - curvature[:, ~free] @ step[~free]
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], left[free])
        far = np.argmax(np.abs(step) * free)
        if abs(step[far]) <= _LONGEST_STEP or not free[far]:
            break
        down = max(_LONGEST_STEP, np.log1p(2 * abs(step[far])) / 2)
        step[far], free[far] = _LONGEST_STEP if step[far] > 0 else -down, False
    return step


def _with_secants(curvature: Floats, visited: list[tuple[Floats, Floats]]) -> Floats:
    """Correct the curvature, as BFGS does, by how the slope changed between these points."""
    for (before, slope_before), (after, slope_after) in pairwise(visited):
        move, change = after - before, slope_before - slope_after
        expected = curvature @ move
        if move @ change > 0.5 * move @ expected:
            curvature = curvature + np.outer(change, change) / (move @ change)
            curvature -= np.outer(expected, expected) / (move @ expected)
    return curvature


def information_root(mode: Point, nudge: Floats | None = None) -> Floats:
    """A root of each slot's weighted information, at the mode's predictors plus `nudge`."""
    likelihood = mode.problem.likelihood
    eta = mode.eta if nudge is None else mode.eta + nudge[:, None]
    root = likelihood.root(eta, likelihood.probabilities(eta))
    return np.sqrt(mode.problem.weight)[:, None, None] * root


def _skew(mode: Point, noise: Floats, responses: Floats) -> Floats:
    """The gradient in θ of ½ log|H|: curvature changes as the mode moves."""
    problem, step = mode.problem, 1e-5
    leverage = problem.forward(responses) @ noise.mT / noise.shape[2]
    root = information_root(mode)
    slopes = [
        np.einsum("rqk,rqk->r", information_root(mode, step * nudge) - root, leverage) / step
        for nudge in np.eye(problem.likelihood.channels)
    ]
    return problem.backward(np.stack(slopes, axis=1)[..., None])[:, 0]


def _probes(problem: Problem) -> Floats:
    """Fixed random signs, slot × label × probe. Larger problems need fewer."""
    design = problem.design
    size = len(design.label) * design.likelihood.scores
    count = int(np.clip(100_000 // size, 2, 32))
    item, rater, label = map(ranks, fingerprints(design))
    key = (rater[design.rater] * len(item) + item[design.item]) * len(label) + label[design.label]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(key), len(label), count))
    return problem.slots.fill(signs[ranks(key)][:, label])
