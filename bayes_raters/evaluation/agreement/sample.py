"""Ratings arranged for measuring agreement between different raters."""

from __future__ import annotations

from dataclasses import dataclass, field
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
    disagreements
        The items' disagreement under each distance used so far, which coefficients share.
    """

    item: Ints
    rater: Ints
    label: Ints
    classes: int
    cell: Ints | None = None
    is_grid: bool = False
    disagreements: dict[object, Floats] = field(default_factory=dict)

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
    def weights(self) -> Floats:
        """The weight of each rating."""
        return np.ones(len(self.item)) if self.weight is None else self.weight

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
    def given(self) -> Floats:
        """The weight of each rater's ratings."""
        return np.bincount(self.rater, self.weight).astype(float)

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
        """The label × label table of two raters who form a grid, if it is small; else None."""
        if not self.is_grid or self.rater_count != 2 or self.classes**2 > _DENSE_CELLS:
            return None
        pairs = self.label[::2] * self.classes + self.label[1::2]
        return np.bincount(pairs, minlength=self.classes**2).reshape(self.classes, -1).astype(float)

    def tally(self, owner: Ints) -> Any:
        """The weight of each label for each owner of ratings."""
        shape = int(owner.max()) + 1, self.classes
        if shape[0] * shape[1] > _DENSE_CELLS:
            from scipy.sparse import csr_array

            return csr_array((self.weights, (owner, self.label)), shape=shape)
        cells = np.bincount(owner * shape[1] + self.label, self.weight, shape[0] * shape[1])
        return cells.reshape(shape).astype(float, copy=False)


def _renumbered(positions: Ints) -> Ints:
    if len(positions) < positions.max(initial=0):
        return np.unique(positions, return_inverse=True)[1]
    used = np.bincount(positions) > 0
    return positions if used.all() else (used.cumsum() - 1)[positions]
