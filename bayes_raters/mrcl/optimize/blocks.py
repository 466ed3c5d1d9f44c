"""The levels of the model, each as a linear operator with its own block of the Hessian.

Coefficients are size × batch, and linear predictors are slot × predictor × batch. A slot holds a
rating or padding, so that raters with similar counts form one array and one batched product.
Padding has no weight, so its predictors mean nothing.
"""

from collections.abc import Iterator
from functools import reduce
from operator import iadd
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csc_array

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.mrcl.design.coefficients import Grid
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.optimize.schur import RaterBlocks, Solve, Weak

_BATCH_SLOTS = 32_768
_FREE_PADDING = 400


class Factor(NamedTuple):
    """Applies the inverse of a Hessian or, if not `exact`, of something like it."""

    solve: Solve
    exact: bool = False


class Block(Protocol):
    """Coefficients that add to some `rows` of the linear predictors."""

    rows: slice
    scale: Ints
    """For each coefficient, the place of its standard deviation in `Priors`."""

    def forward(self, theta: Floats) -> Iterator[Floats]:
        """The block's part of the predictors, for each of `Slots.batches` in turn."""

    def backward(self, values: Floats) -> Floats:
        """The transpose of `forward`, with row and batch in one axis."""

    def factor(self, weight: Floats, scales: Floats) -> Factor:
        """Invert the block's own Hessian, or nearly, given one curvature for each slot."""


class Slots:
    """Ratings arranged rater by rater, in batches that are padded to one length."""

    def __init__(self, design: Design) -> None:
        counts = np.bincount(design.rater, minlength=design.raters)
        self.raters = np.argsort(-counts, kind="stable")
        self.batches: list[tuple[slice, slice, int]] = []
        sizes, starts = np.maximum(counts[self.raters], 1), np.empty(len(counts), np.intp)
        first = used = 0
        while first < len(sizes):
            length = int(sizes[first])
            rest = sizes[first : first + max(1, _BATCH_SLOTS // length)]
            close = (rest >= 0.75 * length) | (np.cumsum(length - rest) <= _FREE_PADDING)
            count = int(close.sum())
            members = slice(first, first + count)
            starts[self.raters[members]] = used + length * np.arange(count)
            self.batches.append((members, slice(used, used + count * length), length))
            first, used = first + count, used + count * length

        by_rater = np.argsort(design.rater, kind="stable")
        self.of_rating = np.empty(len(by_rater), np.intp)
        shift = np.repeat(starts - (np.cumsum(counts) - counts), counts)
        self.of_rating[by_rater] = np.arange(len(by_rater)) + shift
        self.size = used
        self.item = self.fill(design.item)
        self.real = self.fill(np.ones(len(by_rater)))

    def fill(self, values: np.ndarray) -> np.ndarray:
        """A value per rating as a value per slot, with zeros for padding."""
        slots = np.zeros((self.size, *values.shape[1:]), values.dtype)
        slots[self.of_rating] = values
        return slots


class RaterBlock:
    """The shared level, and each rater's deviation from it. The intercept comes last.

    The Hessian is an arrow, with a block per rater and one shared block, and `factor` eliminates
    the raters by a Schur complement.
    """

    def __init__(self, design: Design, slots: Slots, predictor: str) -> None:
        x, covariates, _, scale = design.hierarchies[predictor]
        self.rows, self.slots = design.family.rows[predictor], slots
        self.width, self.shared = self.rows.stop - self.rows.start, covariates.shape[1]
        self.covariates = covariates[slots.raters]
        self.x = np.column_stack([x, np.ones(len(x))])
        by_slot = self.x[slots.item]
        by_slot[slots.real == 0] = 0
        self.parts = [
            RaterBlocks(by_slot[where].reshape(-1, length, self.x.shape[1]))
            for _, where, length in slots.batches
        ]
        self.row_scale = scale.repeat([1] * self.shared + [design.raters], axis=0)
        self.row_scale = self.row_scale.repeat([x.shape[1], 1], axis=1)
        self.scale = self.row_scale.repeat(self.width)

    def _split(self, theta: Floats) -> tuple[Floats, Floats]:
        """Views of the shared and the raters' own coefficients, each × feature × column."""
        theta = theta.reshape(*self.row_scale.shape, -1)
        return theta[: self.shared], theta[self.shared :]

    def _inherited(self, shared: Floats) -> Floats:
        """The shared coefficients as each rater gets them."""
        return self.covariates.dot(shared.reshape(self.shared, -1)).reshape(-1, *shared.shape[1:])

    def _pooled(self, own: Floats) -> Floats:
        """The transpose of `_inherited`."""
        return (self.covariates.T @ own.reshape(len(own), -1)).reshape(-1, *own.shape[1:])

    def forward(self, theta: Floats) -> Iterator[Floats]:
        shared, own = self._split(theta)
        total = own + self._inherited(shared)
        for (raters, _, _), block in zip(self.slots.batches, self.parts, strict=True):
            yield block.x @ total[raters]

    def backward(self, values: Floats) -> Floats:
        theta = np.empty((self.row_scale.size, values.shape[1]))
        shared, own = self._split(theta)
        for (raters, where, length), block in zip(self.slots.batches, self.parts, strict=True):
            np.matmul(block.x.mT, values[where].reshape(len(block.x), length, -1), out=own[raters])
        shared[:] = self._pooled(own)
        return theta

    def factor(self, weight: Floats, scales: Floats) -> Factor:
        precision = scales[self.row_scale[: self.shared + 1]] ** -2.0
        size, weak_weight, parts = self.x.shape[1], np.zeros(len(weight)), []
        for (raters, where, length), block in zip(self.slots.batches, self.parts, strict=True):
            part = block.eliminate(weight[where].reshape(-1, length), precision[-1])
            parts.append((raters, part))
            if isinstance(part, Weak):
                weak_weight[where] = weight[where]
        pooled = sum(part.passed for _, part in parts)
        if any_weak := any(isinstance(part, Weak) for _, part in parts):
            root = self.x * np.sqrt(np.bincount(self.slots.item, weak_weight, len(self.x)))[:, None]
            pooled += root.T @ root
        # Exact for the mean alone. Other covariates are taken as uncorrelated across raters.
        schur = np.mean(self.covariates**2, axis=0)[:, None, None] * pooled
        schur.reshape(self.shared, -1)[:, :: size + 1] += precision[:-1]
        shared_inverse = np.linalg.inv(schur)

        def solve(right: Floats) -> Floats:
            shared, own = self._split(right)
            absorbed = np.concatenate([part.absorbed(own[raters]) for raters, part in parts])
            shared = shared_inverse @ (shared - self._pooled(absorbed))
            inherited = self._inherited(shared)
            own_parts = (part.solve(own[raters], inherited[raters]) for raters, part in parts)
            return np.concatenate([shared, *own_parts])

        return Factor(solve, exact=self.shared == self.width == 1 and not any_weak)

    def unpack(self, theta: Floats) -> Grid:
        """The coefficients, with the batch first and the raters in their own order."""
        values = np.moveaxis(theta.reshape(*self.row_scale.shape, self.width, -1), -1, 0)
        shared, own = np.split(values, [self.shared], axis=1)
        own = own[:, np.argsort(self.slots.raters)]
        return Grid(shared[:, :, :-1], shared[:, :, -1], own[:, :, :-1], own[:, :, -1])


class ColumnBlock:
    """The terms at the item level or at the rating level, which are each some `Columns`."""

    def __init__(self, design: Design, slots: Slots, predictor: str, level: str) -> None:
        self.rows, self.slots = design.family.rows[predictor], slots
        self.columns = {t.name: design.columns[t.name] for t in design.at(predictor, level)}
        counts = [columns.count for columns in self.columns.values()]
        self.row_scale = np.repeat([design.priors.place[name] for name in self.columns], counts)
        self.cuts = np.cumsum(counts)[:-1]
        self.scale = self.row_scale.repeat(self.rows.stop - self.rows.start)
        self.unit = slots.item if level == "item" else slots.fill(np.arange(len(design.item)))
        self.to_units = csc_array((slots.real, self.unit, np.arange(slots.size + 1)))

    def _split(self, theta: Floats) -> dict[str, Floats]:
        parts = np.split(theta.reshape(len(self.row_scale), -1), self.cuts)
        return dict(zip(self.columns, parts, strict=True))

    def forward(self, theta: Floats) -> Iterator[Floats]:
        sums = reduce(iadd, (self.columns[n].times(t) for n, t in self._split(theta).items()))
        for _, where, _ in self.slots.batches:
            yield sums.take(self.unit[where], axis=0)

    def backward(self, values: Floats) -> Floats:
        by_unit = self.to_units @ values
        return np.vstack([columns.transposed_times(by_unit) for columns in self.columns.values()])

    def factor(self, weight: Floats, scales: Floats) -> Factor:
        by_unit = self.to_units @ weight
        diagonal = np.concatenate([c.information(by_unit) for c in self.columns.values()])
        diagonal += (scales**-2.0)[self.row_scale]
        return Factor(lambda right: right.reshape(len(diagonal), -1) / diagonal[:, None])

    def unpack(self, theta: Floats) -> dict[str, Floats]:
        """By term, batch × column × row."""
        parts = self._split(theta).items()
        return {n: np.moveaxis(v.reshape(len(v), -1, theta.shape[1]), -1, 0) for n, v in parts}
