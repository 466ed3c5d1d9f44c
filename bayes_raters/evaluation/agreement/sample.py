"""Ratings arranged for measuring agreement between different raters."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats, Ints

_DENSE_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Ratings whose items and raters are numbered without gaps.

    A rater who rated an item several times counts once: those ratings share a weight of 1, and
    are never compared with each other. Sums then equal their mean over all ways to keep one.

    Attributes
    ----------
    classes
        The number of labels, used or not.
    cell
        For each rating, the number of its item and rater pair; None if no pair is repeated.
    is_grid
        Whether the ratings are a full item × rater table read row by row, which saves counting.
    """

    item: Ints
    rater: Ints
    label: Ints
    classes: int
    cell: Ints | None = None
    is_grid: bool = False

    @classmethod
    def of(cls, item: Ints, rater: Ints, label: Ints, classes: int) -> Sample:
        """Arrange ratings that are given as positions."""
        key = item * (rater.max(initial=0) + 1) + rater
        rising = (key[1:] > key[:-1]).all()
        if rising and len(key) and key[-1] + 1 == len(key) == (item[-1] + 1) * (rater.max() + 1):
            return cls(item, rater, label, classes, is_grid=True)
        cell = None if rising or np.diff(np.sort(key)).all() else pd.factorize(key)[0]
        return cls(_renumbered(item), _renumbered(rater), label, classes, cell)

    @cached_property
    def weight(self) -> Floats | None:
        """The weight of each rating; None if all are 1."""
        return None if self.cell is None else 1 / np.bincount(self.cell)[self.cell]

    @cached_property
    def sizes(self) -> Floats:
        """How many raters each item has."""
        if self.is_grid:
            return np.full(self.item[-1] + 1, float(self.rater_count))
        return np.bincount(self.item, self.weight).round().astype(float)

    @cached_property
    def pairable(self) -> Sample:
        """The sample without the items that only one rater saw."""
        if self.sizes.min(initial=2) > 1:
            return self
        kept = self.sizes[self.item] > 1
        return Sample.of(self.item[kept], self.rater[kept], self.label[kept], self.classes)

    @cached_property
    def rater_count(self) -> int:
        """The number of raters."""
        return int(self.rater.max(initial=-1)) + 1

    @cached_property
    def is_complete(self) -> bool:
        """Whether every rater rated every item."""
        return bool((self.sizes == self.rater_count).all())

    @cached_property
    def votes(self) -> Any:
        """The weight of each label on each item: an item × label array, sparse if large."""
        return self.tally(self.item)

    @cached_property
    def totals(self) -> Floats:
        """The weight of each label."""
        if self.crosstab is not None:
            return self.crosstab.sum(axis=0) + self.crosstab.sum(axis=1)
        return np.ones(len(self.sizes)) @ self.votes

    @cached_property
    def crosstab(self) -> Floats | None:
        """The label × label table of two raters who form a grid; None for any other design."""
        if not self.is_grid or self.rater_count != 2:
            return None
        pairs = self.label[::2] * self.classes + self.label[1::2]
        return np.bincount(pairs, minlength=self.classes**2).reshape(self.classes, -1).astype(float)

    def tally(self, owner: Ints) -> Any:
        """The weight of each label for each owner of ratings."""
        shape = int(owner.max()) + 1, self.classes
        if shape[0] * shape[1] > _DENSE_CELLS:
            from scipy.sparse import csr_array

            weight = np.ones(len(owner)) if self.weight is None else self.weight
            return csr_array((weight, (owner, self.label)), shape=shape)
        cells = np.bincount(owner * shape[1] + self.label, self.weight, shape[0] * shape[1])
        return cells.reshape(shape).astype(float, copy=False)

    def disagreement(self, distance: Floats) -> Floats:
        """For each item, the mean distance between two raters' labels; 0 if it has one rater."""
        total = summed_distances(self.votes, distance)
        if self.cell is not None and self.weight is not None:
            own = summed_distances(self.tally(self.cell), distance)
            total -= np.bincount(self.item, own[self.cell] * self.weight)
        return np.maximum(total, 0) / np.maximum(self.sizes * (self.sizes - 1), 1)


def summed_distances(tally: Any, distance: Floats) -> Floats:
    """For each row of a tally, the distances between all ordered pairs of its labels, summed."""
    if isinstance(tally, np.ndarray):
        return np.einsum("ik,ik->i", tally @ distance, tally)
    step = _DENSE_CELLS // len(distance)
    blocks = (tally[start : start + step] for start in range(0, tally.shape[0], step))
    return np.concatenate([block.multiply(block @ distance).sum(axis=1) for block in blocks])


def _renumbered(positions: Ints) -> Ints:
    if len(positions) < positions.max(initial=0):
        return np.unique(positions, return_inverse=True)[1]
    used = np.bincount(positions) > 0
    return positions if used.all() else (used.cumsum() - 1)[positions]
