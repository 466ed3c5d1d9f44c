"""Sums of distances between labels.

Classes and grades have a label × label matrix. Scores and sets can be too many for one, so their
sums come from moments, from sorting, or from the pairs of ratings that an item has.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.evaluation.agreement.sample import Sample

_BLOCK = 4_000_000  # cells


class Distance(ABC):
    """How far apart any two labels are."""

    @property
    @abstractmethod
    def steps(self) -> Floats:
        """The distances between neighbouring labels or, if they lie on no line, a typical one."""

    @abstractmethod
    def to(self, shares: Floats) -> Floats:
        """For each label, the sum of its distances to all labels, weighted by their shares."""

    @abstractmethod
    def to_others(self, sample: Sample) -> Floats:
        """For each rating, its summed distance to all the other raters' ratings."""

    @abstractmethod
    def within(self, sample: Sample, owner: Ints) -> Floats:
        """For each owner, the distances between all ordered pairs of its ratings, summed."""

    def disagreement(self, sample: Sample) -> Floats:
        """For each item, the mean distance between two raters' labels; 0 if it has one rater."""
        if self not in sample.disagreements:
            total = self.within(sample, sample.item)
            if sample.cell is not None:
                own = self.within(sample, sample.cell)
                total -= np.bincount(sample.item, own[sample.cell] * sample.weights)
            pairs = np.maximum(sample.sizes * (sample.sizes - 1), 1)
            sample.disagreements[self] = np.maximum(total, 0) / pairs
        return sample.disagreements[self]


@dataclass(frozen=True, eq=False)
class Matrix(Distance):
    """Distances given for every pair of labels."""

    matrix: Floats

    @property
    def steps(self) -> Floats:
        steps = np.diagonal(self.matrix, 1)
        return steps if np.ptp(self.matrix[self.matrix > 0]) > 0 else steps[:1]

    def to_others(self, sample: Sample) -> Floats:
        others = sample.totals @ self.matrix - sample.tally(sample.rater) @ self.matrix
        return others.ravel()[sample.rater * sample.classes + sample.label]

    def to(self, shares: Floats) -> Floats:
        return self.matrix @ shares

    def within(self, sample: Sample, owner: Ints) -> Floats:
        tally = sample.votes if owner is sample.item else sample.tally(owner)
        if isinstance(tally, np.ndarray):
            return np.einsum("ik,ik->i", tally @ self.matrix, tally)
        step = _BLOCK // len(self.matrix)
        blocks = (tally[start : start + step] for start in range(0, tally.shape[0], step))
        return np.concatenate([b.multiply(b @ self.matrix).sum(axis=1) for b in blocks])


@lru_cache(maxsize=1)
def nominal(size: int) -> Matrix:
    """Different labels are all equally far apart."""
    return Matrix(1 - np.eye(size))


class Formula(Distance):
    """Distances that are summed without being tabulated."""

    @abstractmethod
    def sums(self, owner: Ints, label: Ints, weight: Floats) -> Floats:
        """For each entry, the weighted sum of its distances to all entries of the same owner."""

    def to(self, shares: Floats) -> Floats:
        return self.sums(np.zeros(len(shares), np.intp), np.arange(len(shares)), shares)

    def to_others(self, sample: Sample) -> Floats:
        own = self.sums(sample.rater, sample.label, sample.weights)
        return self.to(sample.totals)[sample.label] - own

    def within(self, sample: Sample, owner: Ints) -> Floats:
        return np.bincount(owner, sample.weights * self.sums(owner, sample.label, sample.weights))


@dataclass(frozen=True, eq=False)
class Squared(Formula):
    """(a − b)², from each owner's mean and variance."""

    values: Floats

    @property
    def steps(self) -> Floats:
        return np.square(np.diff(self.values))

    def sums(self, owner: Ints, label: Ints, weight: Floats) -> Floats:
        return _squares(owner, self.values[label], weight)


@dataclass(frozen=True, eq=False)
class Absolute(Formula):
    """|a − b| for rising values, from running sums in their order."""

    values: Floats

    @property
    def steps(self) -> Floats:
        return np.diff(self.values)

    def sums(self, owner: Ints, label: Ints, weight: Floats) -> Floats:
        order = np.argsort(owner * len(self.values) + label)
        owner, value, weight = owner[order], self.values[label[order]], weight[order]

        def below_less_above(terms: Floats) -> Floats:
            totals = np.bincount(owner, terms)
            return 2 * terms.cumsum() - (2 * totals.cumsum() - totals)[owner]

        sums = np.empty(len(order))
        sums[order] = value * below_less_above(weight) - below_less_above(weight * value)
        return sums


@dataclass(frozen=True, eq=False)
class Ratio(Formula):
    """((a − b) / (a + b))² for values from 0 to 1.

    Since 1 / (a + b)² is the integral of t² exp(−ta) exp(−tb) over log t, this is a mixture of
    weighted squared distances. The trapezoid rule gives it to about nine digits.
    """

    values: Floats

    @property
    def steps(self) -> Floats:
        return np.square(np.diff(self.values) / (self.values[1:] + self.values[:-1]))

    def sums(self, owner: Ints, label: Ints, weight: Floats) -> Floats:
        least, step = max(self.values[self.values > 0].min(initial=1), 1e-100), 0.35
        value, sums = self.values[label], np.zeros(len(label))
        for t in np.exp(np.arange(np.log(1e-5), np.log(30 / least), step)):
            decay = np.exp(-np.minimum(t * value, 300))
            sums += decay * _squares(owner, t * value, weight * decay)
        return step * sums


@dataclass(frozen=True, eq=False)
class Masi(Formula):
    """Passonneau's (2006) distance between sets: 1 − Jaccard's index × a weight.

    The weight is 1 for equal sets, 2/3 if one contains the other, and else 1/3.

    Attributes
    ----------
    holds
        Set × tag: whether each of the distinct sets holds each tag.
    """

    holds: Bools

    @cached_property
    def _sizes(self) -> Floats:
        return self.holds.sum(axis=1, dtype=float)

    @property
    def steps(self) -> Floats:
        return np.array([2 / 3])  # from one tag to that and another

    def sums(self, owner: Ints, label: Ints, weight: Floats) -> Floats:
        cells, cell = np.unique(owner * len(self.holds) + label, return_inverse=True)
        (owner, label), weight = np.divmod(cells, len(self.holds)), np.bincount(cell, weight)
        sums, first = np.zeros(len(cells)), np.arange(len(cells))
        for shift in range(1, len(cells)):
            first = first[first + shift < len(cells)]
            if not len(first := first[owner[first] == owner[first + shift]]):
                break
            a, b = label[first], label[first + shift]
            shared = (self.holds[a] & self.holds[b]).sum(axis=1)
            distance = _masi(shared, self._sizes[a], self._sizes[b])
            sums[first] += distance * weight[first + shift]
            sums[first + shift] += distance * weight[first]
        return sums[cell]

    def to(self, shares: Floats) -> Floats:
        holds, sizes = self.holds.astype(np.float32), self._sizes
        blocks = np.array_split(np.arange(len(holds)), len(holds) ** 2 // _BLOCK + 1)
        return np.concatenate(
            [_masi(holds[rows] @ holds.T, sizes[rows, None], sizes) @ shares for rows in blocks]
        )


def _masi(shared: np.ndarray, a: Floats, b: Floats) -> Floats:
    """From the sizes of two sets and of their intersection. Two empty sets are equal."""
    union = a + b - shared
    weight = (1.0 + (shared == a) + (shared == b)) / 3
    return np.where(union > 0, 1 - weight * shared / np.maximum(union, 1), 0)


def _squares(owner: Ints, value: Floats, weight: Floats) -> Floats:
    total = np.bincount(owner, weight)
    mean = np.bincount(owner, weight * value) / np.where(total > 0, total, 1)
    squares = np.square(value - mean[owner])
    return total[owner] * squares + np.bincount(owner, weight * squares)[owner]
