"""Empirical Bayes: the scales that maximise the marginal likelihood times their prior.

With coefficients θ, prior precisions Λ and Hessian H at the mode, Laplace's approximation to the
log marginal likelihood is

    −objective + ½ log|Λ| − ½ log|H|

Item effects cross the raters' blocks, so H has no sparse factor. The traces in the gradient are
Hutchinson (1989) estimates, solved together by conjugate gradients, which keeps the cost linear.
The curvature is the average information of Gilmour, Thompson and Cullis (1995).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bayes_raters.common.arrays import Floats, ranks
from bayes_raters.common.memory import require_memory
from bayes_raters.mrcl.optimize.fingerprints import fingerprints
from bayes_raters.mrcl.optimize.newton import Point, Problem, find_mode
from bayes_raters.mrcl.terms import SCORE

_GAP = 1e-9
_MAX_ROUNDS = 40
_LONGEST_STEP = 0.7


@dataclass(frozen=True, eq=False)
class Estimate:
    """The log posterior of the learned scales, near one value of their logs.

    Attributes
    ----------
    gradient, information
        Its gradient and its curvature.
    freedom, leverage
        The effective number of coefficients under each learned scale, and in each predictor.
    solved
        H⁻¹ times the probes, then half the derivative of θ in each log scale.
    """

    mode: Point
    gradient: Floats
    information: Floats
    freedom: Floats
    leverage: Floats
    solved: Floats

    def scales_at(self, step: Floats) -> Floats:
        """All the standard deviations, after this step in the logs of the learned ones."""
        scales = self.mode.scales.copy()
        scales[self.mode.problem.design.priors.learned] *= np.exp(step)
        return scales

    def guess(self, step: Floats) -> Floats:
        """Where the mode is after that step, to first order."""
        return self.mode.theta + 2 * self.solved[:, self.solved.shape[1] - len(step) :] @ step


class MarginalLikelihood:
    """As a function of the scales. Its probes are fixed, so it is smooth."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.priors = problem, problem.design.priors
        self._member, self._noise = problem.scale[:, None] == self.priors.learned, _probes(problem)
        # Conjugate gradients hold about 13 vectors of coefficients for each probe and each scale.
        size, columns = len(problem.scale), self._noise.shape[2] + self._member.shape[1] + 1
        remedy = "Use fewer features, such as their principal components."
        require_memory(8 * 13 * size * columns, f"MRCL with {size:,} coefficients", remedy)

    def at(self, scales: Floats) -> Estimate:
        """At these scales."""
        return self.of(find_mode(self.problem, scales, 1e-8))

    def near(self, known: Estimate, step: Floats) -> Estimate:
        """After this step from an estimate that is known."""
        guesses = known.mode.theta, known.guess(step)
        return self.of(find_mode(self.problem, known.scales_at(step), 1e-8, *guesses), known.solved)

    def of(self, mode: Point, solved: Floats | None = None) -> Estimate:
        """At a mode. `solved` is that of a nearby estimate."""
        probes, count = mode.through_root(self._noise), self._noise.shape[2]
        shrinkage = self._member * mode.shrinkage[:, None]
        solved = mode.solve(np.hstack([probes, shrinkage]), 0.01, solved)
        responses, shifts = solved[:, :count], 2 * solved[:, count:]

        fitted = mode.theta @ shrinkage
        each, leverage = np.einsum("ij,ij->i", probes, responses) / count, np.zeros(len(mode.eta))
        for block, at in self.problem.blocks.items():
            leverage[block.rows] += each[at].sum() / len(leverage[block.rows])
        freedom = each @ self._member
        prior_gradient, prior_curvature = self.priors.gradient(mode.scales)
        gradient = fitted - freedom + prior_gradient
        if not mode.problem.spread:  # An averaged loss allows for the skew already.
            gradient -= (
                _skew(mode, self.problem.forward(responses) @ self._noise.mT / count) @ shifts
            )
        information = np.diag(2 * fitted + prior_curvature.clip(2)) - shrinkage.T @ shifts
        information = (information + information.T) / 2
        return Estimate(mode, gradient, information, freedom, leverage, solved)

    def climb(self, here: Estimate) -> Estimate:
        """Go to the best scales by a quasi-Newton method."""
        visited = []
        for _ in range(_MAX_ROUNDS):
            visited.append((np.log(here.mode.scales[self.priors.learned]), here.gradient))
            step = _step(_with_secants(here.information, visited[-3:]), here.gradient)
            if here.gradient @ step < 0.03 or np.abs(step).max() < 0.005:
                break
            here = self.near(here, step)
        return here

    def best(self) -> Estimate:
        """At the best scales, from a start at half of their typical values."""
        start = self.priors.values.copy()
        start[self.priors.learned] /= 2
        here = self.climb(self.at(start))
        return replace(
            here, mode=find_mode(here.mode.problem, here.mode.scales, _GAP, here.mode.theta)
        )


class Averaged(MarginalLikelihood):
    """For families in which a parameter sets a rating's precision.

    A joint mode would fit a rater's ratings ever more closely, and take them to be ever more
    precise. So the loss is averaged over the uncertainty of the scores, as in variational EM.
    That is each item's own, and a part common to all that makes up the scores' total leverage.
    """

    def at(self, scales: Floats) -> Estimate:
        first = self.of(self.problem.averaged([(1.0, np.zeros(1))]).best_of(scales))
        return self.near(first, 0 * first.gradient)

    def near(self, known: Estimate, step: Floats) -> Estimate:
        scales, guesses = known.scales_at(step), (known.mode.theta, known.guess(step))
        return self.of(
            self._settle(known.mode.problem.best_of(scales, *guesses), known), known.solved
        )

    def _own_variance(self, point: Point) -> Floats:
        """Of each slot's item effect, given all else."""
        if (term := self.problem.design.item_effects) is None:
            return np.zeros(self.problem.slots.size)
        return (
            point.item_sd(point.scales[self.priors.place[term.name]])[self.problem.slots.item] ** 2
        )

    def _settle(self, point: Point, known: Estimate) -> Point:
        """Alternate between the variances and the mode, until they agree."""
        family, before = self.problem.family, np.full(1, np.inf)
        score, bias, mode = family.rows[SCORE], family.bias, known.mode
        total, of_bias = (known.leverage[rows].mean().clip(0) for rows in (score, bias))
        own = mode.curvature(score) @ self._own_variance(mode) + 1e-12
        share, common = (
            np.minimum(total / own, 1),
            (total - own).clip(0) / mode.curvature(score).sum(),
        )
        of_bias *= (bias != score) / mode.curvature(bias).sum()
        for _ in range(_MAX_ROUNDS):
            variance = share * self._own_variance(point) + common + 1e-12
            if np.abs(variance / before - 1).mean() < 0.02:
                break
            before, spread = variance, []
            for k in range(family.scores):  # The sigma points of the unscented transform.
                gap = np.zeros(point.eta.shape)
                gap[k] = np.sqrt(family.scores * variance)
                gap[bias.start + k] += np.sqrt(family.scores * of_bias) * self._noise[:, 0, 0]
                spread += [(0.5 / family.scores, gap), (0.5 / family.scores, -gap)]
            point = find_mode(self.problem.averaged(spread), point.scales, 1e-6, point.theta)
        return point


def marginal_of(problem: Problem) -> MarginalLikelihood:
    """The kind that suits the problem's family."""
    return (Averaged if problem.family.averaged else MarginalLikelihood)(problem)


def best_mode(problem: Problem) -> Point:
    """The mode at the scales that were given, and the best values of the others."""
    if problem.design.priors.scales or problem.family.averaged:
        return marginal_of(problem).best().mode
    return find_mode(problem, problem.design.priors.values, _GAP)


def _step(curvature: Floats, gradient: Floats) -> Floats:
    """Newton's step in the log scales. One that would go far is held back, and the rest adapt.

    Far below the start, Newton's δ overshoots, and MacKay's −½ log(1 − 2δ) is about right.
    """
    step, free = np.zeros(len(gradient)), np.ones(len(gradient), bool)
    while free.any():
        left = gradient - curvature[:, ~free] @ step[~free]
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], left[free])
        far = np.argmax(np.abs(step) * free)
        if abs(step[far]) <= _LONGEST_STEP or not free[far]:
            break
        down = max(_LONGEST_STEP, np.log1p(2 * abs(step[far])) / 2)
        step[far], free[far] = _LONGEST_STEP if step[far] > 0 else -down, False
    return step


def _with_secants(curvature: Floats, visited: list[tuple[Floats, Floats]]) -> Floats:
    """Correct the curvature, as BFGS does, by how the gradient changed between these points."""
    for (before, gradient_before), (after, gradient_after) in pairwise(visited):
        move, change = after - before, gradient_before - gradient_after
        expected = curvature @ move
        if move @ change > 0.5 * move @ expected:
            curvature = curvature + np.outer(change, change) / (move @ change)
            curvature -= np.outer(expected, expected) / (move @ expected)
    return curvature


def _skew(mode: Point, leverage: Floats) -> Floats:
    """The gradient in θ of ½ log|H|: curvature changes as the mode moves."""
    root = mode.information_root()
    in_eta = [
        np.einsum("rqk,rqk->r", mode.information_root(1e-5 * nudge) - root, leverage) / 1e-5
        for nudge in np.eye(len(mode.eta))
    ]
    return mode.problem.backward(np.stack(in_eta, axis=1)[..., None])[:, 0]


def _probes(problem: Problem) -> Floats:
    """Rademacher vectors, slot × row of the response × probe. Larger problems need fewer."""
    design = problem.design
    count = int(np.clip(100_000 // (len(design.item) * design.family.scores), 2, 32))
    item, rater, label = map(ranks, fingerprints(design))
    key = rater[design.rater] * len(item) + item[design.item]
    order = np.argsort(np.lexsort(((1 + label) @ design.y, key)))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(key), problem.root_width, count))
    columns = np.arange(problem.root_width) if design.family.averaged else label
    return problem.slots.fill(signs[order][:, columns])
