"""The posterior mode at given scales, by Newton's method on the structure of the Hessian."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_raters.base.nuts.diagnostics import ConvergenceWarning
from bayes_raters.data.arrays import Floats
from bayes_raters.mrcl.design import Coefficients, Design
from bayes_raters.mrcl.overlap import Overlap
from bayes_raters.mrcl.prior import Scale
from bayes_raters.mrcl.rater_blocks import Solve
from bayes_raters.mrcl.terms import Factor, ItemTerm, RaterTerm, Slots, Term

_MAX_STEPS = 200
_MAX_ITERATIONS = 500
_SETTLED = 0.03
"""After a relative gain this small, the last factorisation still preconditions the next step."""


class Problem:
    """A design as a linear operator from coefficients to predictors, with its loss.

    `offset`, rating × channel, is a known part of the predictors.
    """

    def __init__(self, design: Design, offset: Floats | None = None) -> None:
        self.design, self.likelihood = design, design.likelihood
        self.slots = slots = Slots(design)
        scores, channels = self.likelihood.scores, self.likelihood.channels
        x = design.span[0]
        self.rater_terms = [RaterTerm(design, slots, x, slice(0, scores))]
        if channels > scores:
            self.rater_terms.append(RaterTerm(design, slots, x[:, :0], slice(scores, channels)))
        self.item_terms = [ItemTerm(design, slots)] if design.columns else []
        terms: list[Term] = [*self.rater_terms, *self.item_terms]
        ends = np.cumsum([len(term.scale) for term in terms])
        self.terms = [
            (t, slice(end - len(t.scale), end)) for t, end in zip(terms, ends, strict=True)
        ]
        self.scale = np.concatenate([term.scale for term in terms])

        self.weight = slots.fill(design.weight)
        label = slots.fill(design.label)
        self.target = (label == np.arange(self.likelihood.classes)[:, None]) * self.weight
        self.observed = label * slots.size + np.arange(slots.size)
        self.offset = 0.0 if offset is None else slots.fill(offset).T
        self.overlap = None
        if curves := design.columns.get(Scale.CURVE):
            by_item = np.bincount(design.item, design.weight, len(x))
            self.overlap = Overlap(self.rater_terms[0].x, curves.matrix, by_item, self.scale)

    def forward(self, theta: Floats, information: Floats | None = None) -> Floats:
        """Predictors, slot × channel × batch, from coefficients, size × batch.

        Each slot's `information`, if given, multiplies them while they are still in the cache.
        """
        eta = np.zeros((self.slots.size, self.likelihood.channels, theta.shape[1]))
        batches = zip(*(term.forward(theta[rows]) for term, rows in self.terms), strict=True)
        for (_, where, _), parts in zip(self.slots.batches, batches, strict=True):
            own = eta[where]
            for (term, _), part in zip(self.terms, parts, strict=True):
                own[:, term.channels] += part.reshape(len(own), -1, own.shape[2])
            if information is not None:
                (np.multiply if own.shape[1] == 1 else np.matmul)(information[where], own, out=own)
        return eta

    def backward(self, values: Floats) -> Floats:
        """The transpose of `forward`."""
        size, _, batch = values.shape
        parts = [
            term.backward(values[:, term.channels].reshape(size, -1)) for term, _ in self.terms
        ]
        return np.concatenate([part.reshape(-1, batch) for part in parts])

    def at(self, theta: Floats, scales: Floats, eta: Floats | None = None) -> Point:
        """The objective at these coefficients, whose predictors may already be known."""
        if eta is None:
            eta = self.forward(theta[:, None])[..., 0].T + self.offset
        p = self.likelihood.probabilities(eta)
        precision = (scales**-2.0)[self.scale]
        loss = -self.weight @ np.log(p.ravel()[self.observed] + 1e-300)
        return Point(self, scales, precision, theta, eta, p, loss + precision @ theta**2 / 2)

    def coefficients(self, theta: Floats, scales: Floats) -> Coefficients:
        """Name the columns of `theta`."""
        parts = {term: theta[rows] for term, rows in self.terms}
        shared, own = zip(*(t.unpack(parts[t]) for t in self.rater_terms), strict=True)
        shape = -1, self.likelihood.scores, theta.shape[1]
        return Coefficients(
            np.tile(scales, (theta.shape[1], 1)),
            shared[0][:, :, :-1],
            np.concatenate([part[:, :, -1] for part in shared], axis=2),
            own[0][:, :, :-1],
            np.concatenate([part[:, :, -1] for part in own], axis=2),
            {
                scale: np.moveaxis(values.reshape(shape), -1, 0)
                for term in self.item_terms
                for scale, values in term.split(parts[term]).items()
            },
        )


@dataclass(frozen=True, eq=False)
class Point:
    """The penalised loss and its derivatives at some coefficients."""

    problem: Problem
    scales: Floats
    precision: Floats
    theta: Floats
    eta: Floats
    p: Floats
    objective: float

    @property
    def coefficients(self) -> Coefficients:
        """The coefficients by name, as a single draw."""
        return self.problem.coefficients(self.theta[:, None], self.scales)

    def gradient(self) -> Floats:
        """The gradient of the objective."""
        slope = self.problem.likelihood.gradient(self.eta, self.p, self.problem.target)
        return self.precision * self.theta - self.problem.backward(slope.T[..., None])[:, 0]

    @cached_property
    def information(self) -> Floats:
        """Each slot's weighted Fisher information, slot × channel × channel."""
        problem = self.problem
        return problem.weight[:, None, None] * problem.likelihood.information(self.eta, self.p)

    def curvature(self, channels: slice) -> Floats:
        """Each slot's information, as one number for these channels."""
        return np.diagonal(self.information, axis1=1, axis2=2)[:, channels].mean(axis=1)

    def item_sd(self) -> Floats:
        """How far each item's own ratings and the prior leave its effect in doubt."""
        curvature = self.curvature(slice(0, self.problem.likelihood.scores))
        information = np.bincount(self.problem.slots.item, curvature)
        return (information + self.scales[Scale.ITEM] ** -2.0) ** -0.5

    def hessian_times(self, vectors: Floats) -> Floats:
        """The Hessian, never formed, times each column."""
        curved = self.problem.forward(vectors, self.information)
        return self.problem.backward(curved) + self.precision[:, None] * vectors

    @cached_property
    def factor(self) -> Factor:
        """The inverse of the Hessian without what couples different terms or channels."""
        terms = self.problem.terms
        factors = [term.factor(self.curvature(term.channels), self.scales) for term, _ in terms]

        def solve(right: Floats) -> Floats:
            parts = (f.solve(right[rows]) for f, (_, rows) in zip(factors, terms, strict=True))
            return np.concatenate([part.reshape(-1, right.shape[1]) for part in parts])

        if overlap := self.problem.overlap:
            information = self.curvature(terms[0][0].channels).sum()
            return Factor(overlap.improve(solve, information, self.scales))
        return Factor(solve, exact=len(factors) == 1 and factors[0].exact)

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
    starts = (problem.at(theta, scales) for theta in guesses or [np.zeros(len(problem.scale))])
    point = factored = min(starts, key=lambda start: start.objective)
    # Fisher scoring converges only linearly where some channels enter through an exponential.
    slowest = 0.1 if len(problem.rater_terms) > 1 else 0.0
    remaining = 1.0
    for _ in range(_MAX_STEPS):
        downhill = -point.gradient()[:, None]
        tolerance = min(0.1, max(np.sqrt(remaining), 0.1 * np.sqrt(gap / remaining)))
        if remaining > _SETTLED:
            step, factored = point.solve(downhill, tolerance), point
        else:
            step = conjugate_gradients(point, factored.factor.solve, downhill, tolerance)
        gain = _dots(downhill, step).item() / 2
        remaining = gain / point.objective + 1e-300
        point = _line_search(point, step, gain)
        # Once steps are small, what a step leaves is at most this part of what it gains.
        if remaining * max(slowest, tolerance**2, np.sqrt(remaining)) <= gap:
            return point
    warnings.warn(
        "The solver did not reach the optimum. Use smaller scales, or larger penalties.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return point


def _line_search(point: Point, step: Floats, gain: float) -> Point:
    """Halve the step until it lowers the objective enough."""
    problem, length = point.problem, 1.0
    change = problem.forward(step)[..., 0].T
    while length > 1e-10:
        theta, eta = point.theta + length * step[:, 0], point.eta + length * change
        trial = problem.at(theta, point.scales, eta)
        if trial.objective <= point.objective * (1 + 1e-13) - 0.1 * length * gain:
            return trial
        length /= 2
    return point
