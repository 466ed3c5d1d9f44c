"""The posterior mode at given scales, by Fisher scoring with preconditioned conjugate gradients."""

from __future__ import annotations

import warnings
from copy import copy
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from bayes_raters.base.nuts.diagnostics import ConvergenceWarning
from bayes_raters.base.workflow.distributions import log_kernel
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.mrcl.design.coefficients import Coefficients
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.optimize.blocks import Block, ColumnBlock, Factor, RaterBlock, Slots
from bayes_raters.mrcl.optimize.schur import Solve
from bayes_raters.mrcl.terms import GAIN, SCORE, Term

_MAX_STEPS = 200
_MAX_ITERATIONS = 500
_FIRMLY = 10
"""The precision that holds the gains' mean, for each rating."""
_SETTLED = 0.03
"""After a relative gain this small, the last factorisation still preconditions the next step."""


class Problem:
    """A design as a linear operator from coefficients to linear predictors, with its loss.

    `offset`, rating × predictor, is a known part of the predictors. The loss is averaged over the
    deviations in `spread`, each a mass and predictor × slot, if there are any.
    """

    def __init__(self, design: Design, offset: Floats | None = None) -> None:
        self.design, self.family = design, design.family
        self.slots = slots = Slots(design)
        self.raters = {name: RaterBlock(design, slots, name) for name in self.family.rows}
        self.columns = [
            ColumnBlock(design, slots, name, level)
            for name in self.family.rows
            for level in ("item", "rating")
            if design.at(name, level)
        ]
        blocks: list[Block] = [*self.raters.values(), *self.columns]
        ends = np.cumsum([0, *(len(block.scale) for block in blocks)])
        self.blocks = dict(zip(blocks, map(slice, ends, ends[1:]), strict=False))
        self.scale = np.concatenate([block.scale for block in blocks])
        self.weight, self.y = slots.fill(design.weight), slots.fill(design.y.T).T.copy()
        self.offset = 0.0 if offset is None else slots.fill(offset).T
        self.spread: list[tuple[float, Floats]] = []
        self.root_width = max(len(self.y), self.family.predictors)
        self.own_priors = []
        for term in design.own_priors:
            self.own_priors.append((self._places(term), design.priors.kernel(term.name)))
        self.centred = [self._places(term) for term in design.at(GAIN, "rater")]

    def _places(self, term: Term) -> Ints:
        every = np.arange(len(self.scale))[:, None]
        return self.coefficients(every, self.design.priors.values)[term].ravel()

    def centring(self, theta: Floats, total: Floats) -> Floats:
        """`total`, plus the gradient at `theta` of the penalty that holds the gains' mean."""
        for at in self.centred:
            mean = theta[at] - self.design.balanced(theta[at].T).T
            total[at] += _FIRMLY * self.weight.sum() / len(at) * mean
        return total

    def averaged(self, spread: list[tuple[float, Floats]]) -> Problem:
        """The same problem, with this `spread`."""
        problem = copy(self)
        problem.spread = spread
        return problem

    def forward(self, theta: Floats, information: Floats | None = None) -> Floats:
        """Predictors, slot × predictor × batch, from coefficients, size × batch.

        Each slot's `information`, if given, multiplies them while they are still in the cache.
        """
        eta = np.zeros((self.slots.size, self.family.predictors, theta.shape[1]))
        batches = zip(*(b.forward(theta[at]) for b, at in self.blocks.items()), strict=True)
        for (_, where, _), parts in zip(self.slots.batches, batches, strict=True):
            own = eta[where]
            for block, part in zip(self.blocks, parts, strict=True):
                own[:, block.rows] += part.reshape(len(own), -1, own.shape[2])
            if information is not None:
                (np.multiply if own.shape[1] == 1 else np.matmul)(information[where], own, out=own)
        return eta

    def backward(self, values: Floats) -> Floats:
        """The transpose of `forward`."""
        size, _, batch = values.shape
        parts = [block.backward(values[:, block.rows].reshape(size, -1)) for block in self.blocks]
        return np.concatenate([part.reshape(-1, batch) for part in parts])

    def at(
        self, theta: Floats, scales: Floats, eta: Floats | None = None, near: float = 1e-3
    ) -> Point:
        """The objective at these coefficients, whose predictors may already be known.

        A prior that is not normal gets the precision of iteratively reweighted least squares, as
        it is at least `near` of its widths from its centre.
        """
        if eta is None:
            eta = self.forward(theta[:, None])[..., 0].T + self.offset
        family, precision = self.family, (scales**-2.0)[self.scale]
        moved = [(mass * self.weight, eta + gap) for mass, gap in self.spread] or [
            (self.weight, eta)
        ]
        nodes = [(weight, at, family.inverse_link(at)) for weight, at in moved]
        shrinkage = self.centring(theta, precision * theta)
        objective = shrinkage @ theta / 2
        objective -= sum(weight @ family.log_probability(p, self.y) for weight, _, p in nodes)
        for at, kernel in self.own_priors:
            value, gradient = log_kernel(theta[at], kernel)
            objective -= shrinkage[at] @ theta[at] / 2 + value.sum()
            gap = np.maximum(np.abs(theta[at] - kernel[0]), near * kernel[1])
            shrinkage[at], precision[at] = -gradient, -log_kernel(kernel[0] + gap, kernel)[1] / gap
        return Point(self, scales, precision, shrinkage, theta, eta, nodes, float(objective))

    def best_of(self, scales: Floats, *guesses: Floats) -> Point:
        """At the guess with the lowest objective, or without any at 0."""
        points = (self.at(theta, scales) for theta in guesses or [np.zeros(len(self.scale))])
        return min(points, key=lambda point: point.objective)

    def coefficients(self, theta: np.ndarray, scales: Floats) -> Coefficients:
        """Name the columns of `theta`."""
        grids = {name: b.unpack(theta[self.blocks[b]]) for name, b in self.raters.items()}
        columns = {n: v for b in self.columns for n, v in b.unpack(theta[self.blocks[b]]).items()}
        return Coefficients(self.design, np.tile(scales, (theta.shape[1], 1)), grids, columns)


@dataclass(frozen=True, eq=False)
class Point:
    """The penalised loss and its derivatives.

    `shrinkage` is the gradient of the penalty. `nodes` are the predictors that the loss is averaged
    over, each between its weight and its inverse link.
    """

    problem: Problem
    scales: Floats
    precision: Floats
    shrinkage: Floats
    theta: Floats
    eta: Floats
    nodes: list[tuple[Floats, Floats, Floats]]
    objective: float

    @property
    def coefficients(self) -> Coefficients:
        """The coefficients by name, as a single draw."""
        return self.problem.coefficients(self.theta[:, None], self.scales)

    def gradient(self) -> Floats:
        """The gradient of the objective."""
        problem = self.problem
        each = (w * problem.family.gradient(at, p, problem.y) for w, at, p in self.nodes)
        in_eta = reduce(iadd, each)
        return self.shrinkage - problem.backward(in_eta.T[..., None])[:, 0]

    @cached_property
    def information(self) -> Floats:
        """Each slot's weighted Fisher information, slot × predictor × predictor."""
        each = (w[:, None, None] * self.problem.family.information(*at) for w, *at in self.nodes)
        return np.ascontiguousarray(reduce(iadd, each))

    def through_root(self, noise: Floats) -> Floats:
        """Gradients with the likelihood's covariance, from slot × `root_width` × batch noise."""
        root = self.information_root()
        return self.problem.backward(root @ noise[:, : root.shape[2]])

    def information_root(self, nudge: Floats | None = None) -> Floats:
        """A root of each slot's `information`, at the predictors plus `nudge`."""
        family, eta = self.problem.family, self.eta if nudge is None else self.eta + nudge[:, None]
        if self.problem.spread:
            root = np.linalg.cholesky(self.information + 1e-12 * np.eye(len(eta)))
        else:
            root = family.root(eta, family.inverse_link(eta))
            root = np.multiply(np.sqrt(self.problem.weight)[:, None, None], root, order="C")
        return root

    def curvature(self, rows: slice) -> Floats:
        """Each slot's information, as one number for these predictors."""
        return np.diagonal(self.information, axis1=1, axis2=2)[:, rows].mean(axis=1)

    def item_sd(self, scale: float) -> Floats:
        """How far each item's own ratings and this prior leave its effect in doubt."""
        curvature = self.curvature(self.problem.family.rows[SCORE])
        return (np.bincount(self.problem.slots.item, curvature) + scale**-2.0) ** -0.5

    def column_variance(self, term: Term) -> Floats:
        """The same, as a variance, for each coefficient of a term at the item level.

        Item effects are integrated out, and the Hessian is otherwise taken to be diagonal.
        """
        design, found = self.problem.design, self.coefficients
        by_item = np.bincount(self.problem.slots.item, self.curvature(design.family.rows[SCORE]))
        if effects := design.item_effects:
            by_item = by_item / (1 + by_item * found.scale_of(effects)[0] ** 2)
        return 1 / (design.columns[term.name].information(by_item) + found.scale_of(term)[0] ** -2)

    def hessian_times(self, vectors: Floats) -> Floats:
        """The Hessian, never formed, times each column."""
        curved = self.problem.forward(vectors, self.information)
        total = self.problem.backward(curved) + self.precision[:, None] * vectors
        return self.problem.centring(vectors, total)

    @cached_property
    def factor(self) -> Factor:
        """The block Jacobi preconditioner: it leaves out what couples blocks or predictors."""
        blocks = self.problem.blocks
        factors = [block.factor(self.curvature(block.rows), self.scales) for block in blocks]

        def solve(right: Floats) -> Floats:
            parts = (f.solve(right[at]) for f, at in zip(factors, blocks.values(), strict=True))
            return np.concatenate([part.reshape(-1, right.shape[1]) for part in parts])

        return Factor(solve, len(factors) == 1 and factors[0].exact and not self.problem.own_priors)

    def solve(self, right: Floats, tolerance: float, start: Floats | None = None) -> Floats:
        """The inverse Hessian times each column, to this relative error in the energy norm."""
        if self.factor.exact:
            return self.factor.solve(right)
        return conjugate_gradients(self, self.factor.solve, right, tolerance, start)


def conjugate_gradients(
    point: Point, precondition: Solve, right: Floats, tolerance: float, start: Floats | None = None
) -> Floats:
    """Solve for all columns at once, where SciPy's solver takes one at a time."""
    if start is None:
        solution, residual = np.zeros(right.shape), right.copy()
    else:
        solution, residual = start.copy(), right - point.hessian_times(start)
    direction = precondition(residual)
    size = _dots(residual, direction)
    for _ in range(_MAX_ITERATIONS):
        curved = point.hessian_times(direction)
        length = size / (_dots(direction, curved) + 1e-300)
        solution += length * direction
        residual -= length * curved
        smoothed = precondition(residual)
        size, previous = _dots(residual, smoothed), size
        if (size <= tolerance**2 * _dots(solution, right)).all():
            break
        direction *= size / (previous + 1e-300)
        direction += smoothed
    return solution


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def find_mode(problem: Problem, scales: Floats, gap: float = 1e-12, *guesses: Floats) -> Point:
    """The minimum of the objective, to this relative `gap`, from the best of the `guesses`."""
    point = factored = problem.best_of(scales, *guesses)
    # Convergence is only linear where the information is not the Hessian itself.
    slowest = 0.0 if problem.family.canonical and not problem.own_priors else 0.1
    remaining, floor = 1.0, 1e-6 * problem.weight.sum()
    for _ in range(_MAX_STEPS):
        downhill = -point.gradient()[:, None]
        tolerance = min(0.1, max(np.sqrt(remaining), 0.1 * np.sqrt(gap / remaining)))
        if remaining > _SETTLED:
            step, factored = point.solve(downhill, tolerance), point
        else:
            step = conjugate_gradients(point, factored.factor.solve, downhill, tolerance)
        gain = _dots(downhill, step).item() / 2
        remaining = gain / (abs(point.objective) + floor) + 1e-300
        point = _line_search(point, step, gain)
        # Once steps are small, what a step leaves is at most this part of what it gains.
        if remaining * max(slowest, tolerance**2, np.sqrt(remaining)) <= gap:
            break
    else:
        warnings.warn(
            "The solver did not reach the optimum. Use smaller scales, or larger penalties.",
            ConvergenceWarning,
            stacklevel=2,
        )
    # At a cusp of its prior, a coefficient would otherwise seem to be known exactly.
    return problem.at(point.theta, scales, point.eta, near=1) if problem.own_priors else point


def _line_search(point: Point, step: Floats, gain: float) -> Point:
    """Halve the step until it lowers the objective enough."""
    problem, length = point.problem, 1.0
    change = problem.forward(step)[..., 0].T
    while length > 1e-10:
        theta, eta = point.theta + length * step[:, 0], point.eta + length * change
        trial = problem.at(theta, point.scales, eta)
        if trial.objective <= point.objective + 1e-13 * abs(point.objective) - 0.1 * length * gain:
            return trial
        length /= 2
    return point
