"""Score intervals for means over a sample of items, which may come in groups.

A mean's variance depends on where the mean truly lies, and an interval that ignores this fails for
rare labels and small samples. Wilson's interval allows for it in a proportion. Here his equation
takes its coefficients from the second and third moments of the units' influence, so it also serves
grades, scores, groups and regression residuals. For yes/no items it is his, with Student's t.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from bayes_raters.base.folds import item_units
from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.reference.sides import level_means

FEWEST_GROUPS = 5
"""Fewer groups than this cannot show how groups vary, the usual rule for a random effect."""


class Limits(NamedTuple):
    """The least and most that an item can score, and the smallest step that one rating can take."""

    low: float
    high: float
    step: float

    @classmethod
    def of(cls, values: Floats, continuous: bool) -> Limits:
        """The limits of a scale with these values. Continuous scores have none."""
        if continuous or len(steps := np.diff(np.unique(values))) == 0:
            return cls(-np.inf, np.inf, 0)
        return cls(values.min(), values.max(), steps.min())


SHARE = Limits(0, 1, 1)


@dataclass(frozen=True, eq=False)
class Sampling:
    """For each item: its level of ``by``, its independent unit, and whether it was `sampled`."""

    level: Ints
    unit: Ints
    sampled: Bools
    grouped: bool

    @classmethod
    def of(cls, data: Ratings, level: Ints, sampled: Bools) -> Sampling:
        """Units are groups where there are enough, and otherwise items with their copies."""
        items, every = data.item_table, np.arange(len(level))
        grouped = (
            items.group is not None and items.group.groupby(level).nunique().max() >= FEWEST_GROUPS
        )
        items = items if grouped else replace(items, group=None)
        unit = item_units(replace(data, item=every, item_table=items))
        return cls(level, unit, sampled, bool(grouped))

    @cached_property
    def levels(self) -> int:
        """The number of levels."""
        return int(self.level.max()) + 1

    @cached_property
    def items(self) -> Ints:
        """How many items each level has."""
        return np.bincount(self.level)

    @cached_property
    def sample_size(self) -> Ints:
        """How many of them were sampled."""
        return np.bincount(self.level[self.sampled], minlength=self.levels)

    @cached_property
    def units(self) -> Floats:
        """Each level's sampled units, as Kish's effective number where they differ in size."""
        return ratio(self.sample_size**2, self.totals(self.sampled).power(2).sum(axis=1))

    def totals(self, values: Any) -> csr_array:
        """Level × unit: the sum of the items' values."""
        return csr_array((np.asarray(values, float), (self.level, self.unit)))

    def means(self, values: Floats, where: Bools | bool = True) -> Floats:
        """Level × column: the mean over these items."""
        return level_means(values, np.where(where, self.level, -1), self.levels)

    def extremes(self, values: Floats) -> Floats:
        """Each level's least value, and in a second row its greatest."""
        least, most = np.full(self.levels, np.inf), np.full(self.levels, -np.inf)
        np.minimum.at(least, self.level, values)
        np.maximum.at(most, self.level, values)
        return np.array([least, most])


class Means(NamedTuple):
    """Each level's estimate, with the distances down and up to its bounds.

    Attributes
    ----------
    reach
        Those distances, with a row for each direction.
    unseen
        The least that each may be, for what a sample of this size could have missed altogether.
    influence
        Item by item, the first-order effect on its level's estimate.
    """

    estimate: Floats
    reach: Floats
    unseen: Floats
    influence: Floats


def sample_means(values: Floats, sampling: Sampling, limits: Limits, prob: float) -> Means:
    """The mean of the sampled items' values in each level."""
    level, sampled = sampling.level, sampling.sampled
    mean = sampling.means(values[:, None], sampled)[:, 0]
    influence = ratio(np.where(sampled, values - mean[level], 0), sampling.sample_size[level])
    return bounded(mean, influence, np.array([mean, mean]), sampling, limits, prob)


def bounded(
    estimate: Floats,
    influence: Floats,
    predicted: Floats,
    sampling: Sampling,
    limits: Limits,
    prob: float,
) -> Means:
    """Estimates with their intervals. `predicted` is the range of the items' predicted values.

    A bound lies at the distance d where d² = t² (variance + skew × d − bend × d²). A sample that
    holds no error of one kind shows no variance from it, so each bound also reaches as far as such
    errors could move the mean, at Wilson's bound for a count of zero.
    """
    low, high, step = limits
    estimate, units, size = estimate.clip(low, high), sampling.units, sampling.sample_size
    totals = sampling.totals(influence)
    squares = totals.power(2).sum(axis=1)
    variance, skew = squares * ratio(units, units - 1), ratio(totals.power(3).sum(axis=1), squares)
    # For independent yes/no items, these are p(1 − p)/n, (1 − 2p)/n and 1/n.
    room = np.array([estimate - low, high - estimate])
    bend = np.minimum(ratio(ratio(squares, room[0]), room[1]), 1 / units.clip(1))
    t2, z2 = stdtrit((units - 1).clip(1), (1 + prob) / 2) ** 2, ndtri((1 + prob) / 2) ** 2
    half = np.outer([-1, 1], t2 * skew / 2)
    reach = (half + np.sqrt(half**2 + t2 * variance * (1 + t2 * bend))) / (1 + t2 * bend)
    unseen = np.clip([predicted[1] - low, high - predicted[0]], 0, step) * z2 / (size + z2)
    reach = np.where(units > 1, np.maximum(reach, unseen), np.inf)
    return Means(estimate, np.minimum(reach, room), np.minimum(unseen, room), influence)


def difference(means: Means, sampling: Sampling, first: Ints, second: Ints) -> Floats:
    """`first` minus `second`, then its reach down and up, by Newcombe's square-and-add method.

    Levels that share units are correlated, and that is what pairs them.
    """
    totals = sampling.totals(means.influence)
    covariance = (totals @ totals.T).toarray()
    error = np.sqrt(covariance.diagonal())
    correlation = ratio(covariance[first, second], error[first] * error[second])
    one, other = means.reach[:, first], means.reach[::-1, second]
    with np.errstate(invalid="ignore"):
        squared = one**2 + other**2 - 2 * correlation * one * other
    least = np.maximum(means.unseen[:, first], means.unseen[::-1, second])
    reach = np.where(np.isinf(one + other), np.inf, np.maximum(np.sqrt(squared.clip(0)), least))
    return np.array([means.estimate[first] - means.estimate[second], *reach])
