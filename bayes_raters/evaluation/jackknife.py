"""Scores of held-out predictions, with intervals from a jackknife over groups.

With the handful of groups that many studies have, a percentile bootstrap is far too narrow.
Leaving each group out in turn, with a t distribution, is not, and it needs no random numbers.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from math import sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from bayes_raters.base.fit import INTERVAL
from bayes_raters.base.scores import macro, scores_from_totals
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.evaluation.predictions import Answer

SCORES = ("consensus_loss", "macro_f1", "log_loss", "brier")
GRADED_SCORES = ("mae", "rps")
RATER_LOSS = "rater_log_loss"
LEAST_PROBABILITY = 1e-4

# Part of a disagreement each way, or two models that never differed would seem identical.
_UNSEEN_DISAGREEMENTS = 0.5
_SHARES = ("consensus_loss", "macro_f1")


@dataclass(frozen=True, eq=False)
class Jackknife:
    """A score on all cases, and with each unit of these `sizes` left out.

    Attributes
    ----------
    widening
        Intervals and p values take the standard error to be this many times as large.
    hindsight
        The same score for the commonest label, had it been chosen from the held-out cases. Where
        labels are nearly balanced, the commonest in training is the rarest held out, an error that
        leaving out units cannot see. So intervals and p values hold for both choices.
    """

    score: str
    estimate: float
    left_out: Floats
    sizes: np.ndarray
    widening: float = 1.0
    hindsight: Jackknife | None = None

    @classmethod
    def of_mean(
        cls, values: Floats, unit: Ints | None = None, weight: Floats | None = None
    ) -> Jackknife:
        """The weighted mean of values in two or more units. By default each is its own."""
        unit = np.arange(len(values)) if unit is None else unit
        weight = np.ones(len(values)) if weight is None else weight
        sums, sizes = np.bincount(unit, weight * values), np.bincount(unit, weight)
        left_out = (sums.sum() - sums) / (sizes.sum() - sizes)
        return cls("mean", float(sums.sum() / sizes.sum()), left_out, sizes)

    def interval(self, prob: float = INTERVAL) -> tuple[float, float]:
        """The interval of one model's score."""
        lower, upper = zip(*(choice._interval(prob) for choice in self._choices), strict=True)
        return min(lower), max(upper)

    def minus(self, other: Jackknife, prob: float = INTERVAL) -> Difference:
        """The paired difference from another model's score."""
        if other is self:
            return Difference(0.0, 0.0, 0.0, 0.0, 1.0)
        gaps = [a._minus(b, prob) for a, b in product(self._choices, other._choices)]
        estimates, lower, upper, _, p = zip(*gaps, strict=True)
        one_way = min(estimates) > 0 or max(estimates) < 0
        return gaps[0]._replace(lower=min(lower), upper=max(upper), p=max(p) if one_way else 1.0)

    @property
    def _choices(self) -> list[Jackknife]:
        return [self, self.hindsight] if self.hindsight else [self]

    def _interval(self, prob: float) -> tuple[float, float]:
        value, variance = self.estimate, self._variance(self.left_out - self.estimate)
        reach = self.widening * self._t(prob)
        if self.score not in _SHARES:
            return max(value - reach * sqrt(variance), 0.0), value + reach * sqrt(variance)
        cases = float(self.sizes.sum())
        if 0 < value < 1 and variance > 0:
            cases = value * (1 - value) / variance
        return _wilson(value, cases, reach)

    def _minus(self, other: Jackknife, prob: float) -> Difference:
        from scipy.special import stdtr

        gap = self.estimate - other.estimate
        variance = self._variance(self.left_out - other.left_out - gap)
        unseen = (
            (self.score in (*_SHARES, RATER_LOSS)) * _UNSEEN_DISAGREEMENTS / self.sizes.sum() ** 2
        )

        def reach(level: float) -> float:
            """Only the variance is estimated from the units, so only it needs Student's t."""
            normal = NormalDist().inv_cdf((1 + level) / 2)
            return sqrt((self.widening * self._t(level)) ** 2 * variance + normal**2 * unseen)

        # The p value, and so the verdict, is the same whichever interval is asked for.
        p = 2 * stdtr(self._freedom, -self._t(INTERVAL) * abs(gap) / max(reach(INTERVAL), 1e-9))
        half = reach(prob)
        return Difference(gap, gap - half, gap + half, sqrt(variance + unseen), p)

    def _variance(self, shifts: Floats) -> float:
        """From the shift without each unit, weighted so that unequal sizes do not inflate it."""
        return float(np.square(shifts) @ (1 - self.sizes / self.sizes.sum()))

    @property
    def _freedom(self) -> float:
        """The degrees of freedom of the variance, which are fewer when a few units dominate."""
        return max(self.sizes.sum() ** 2 / np.square(self.sizes).sum() - 1, 1)

    def _t(self, prob: float) -> float:
        from scipy.special import stdtrit

        return stdtrit(self._freedom, (1 + prob) / 2)


class Difference(NamedTuple):
    """One score minus another, with its interval and two-sided p value."""

    difference: float
    lower: float
    upper: float
    standard_error: float
    p: float


def shared_training(folds: int) -> float:
    """The `Jackknife.widening` for new items in so many folds.

    Each new item helps to train the models that predict the other folds, so errors are correlated
    in a way that resampling cannot see. The variance gains the ratio of held-out to training items,
    and at least a quarter. benchmarks/compare_coverage.py checks this allowance.
    """
    return sqrt(1 + max(1 / max(folds - 1, 1), 0.25))


def wilson(share: Any, cases: Any, prob: float) -> tuple[Any, Any]:
    """Wilson's interval for shares of so many cases, which stays open at 0 and 1."""
    return _wilson(share, cases, NormalDist().inv_cdf((1 + prob) / 2))


def _wilson(share: Any, cases: Any, reach: float) -> tuple[Any, Any]:
    pull = reach**2 / cases
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def jackknife(
    answer: Answer, truth: Ints, unit: Ints, widening: float = 1.0, graded: bool = False
) -> dict[str, Jackknife]:
    """Every score of these predictions. `unit` numbers each case's unit, from 0 without gaps.

    `graded` labels also have the mean absolute error, in grades, and the ranked probability score
    (Epstein, 1969), which is the mean Brier score of the cuts between grades.
    """
    actual = np.eye(answer.proba.shape[1], dtype=bool)[truth]

    def totals(values: np.ndarray) -> Floats:
        """Sums over all cases, then over those outside each unit."""
        if values.ndim == 2:
            return np.column_stack([totals(column) for column in values.T])
        sums = np.bincount(unit, values)
        return sums.sum() - np.append(0, sums)

    cases = totals(np.ones(len(truth)))
    counts = (totals(c).round(9) for c in (answer.choice * actual, actual, answer.choice))
    values = {
        "consensus_loss": (totals(1 - answer.choice[actual]) / cases).clip(0, 1),
        "macro_f1": macro(scores_from_totals(*counts)["f1"]),
        "log_loss": totals(-np.log(answer.proba[actual].clip(LEAST_PROBABILITY, 1))) / cases,
        "brier": totals(np.square(answer.proba - actual).sum(axis=1)) / cases,
    }
    if graded:
        steps = np.abs(np.arange(actual.shape[1]) - truth[:, None])
        cuts = (answer.proba - actual).cumsum(axis=1)[:, :-1]
        values["mae"] = totals((answer.choice * steps).sum(axis=1)) / cases
        values["rps"] = totals(np.square(cuts).mean(axis=1)) / cases
    sizes = np.bincount(unit)
    return {
        name: Jackknife(name, float(v[0]), v[1:], sizes, widening) for name, v in values.items()
    }
