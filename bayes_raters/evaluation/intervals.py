"""Scores of held-out predictions, with intervals from a jackknife over groups.

With the handful of groups that many studies have, a percentile bootstrap is far too narrow.
Leaving each group out in turn, with a t distribution, is not, and it needs no random numbers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_raters.base.fit import INTERVAL
from bayes_raters.base.scores import macro, scores_from_totals
from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.evaluation.answers import Answer

SCORES = ("consensus_loss", "macro_f1", "log_loss", "brier")
LEAST_PROBABILITY = 1e-4

# Each new item helps to train the models that predict the other folds, so errors are correlated
# in a way that resampling cannot see. benchmarks/compare_coverage.py checks this allowance for it.
SHARED_TRAINING = 1.25**0.5


@dataclass(frozen=True, eq=False)
class Jackknife:
    """A score on all cases, and with each unit of these `sizes` left out.

    Intervals and p values take the standard error to be `widening` times as large.
    """

    score: str
    estimate: float
    left_out: Floats
    sizes: Ints
    widening: float = 1.0

    @classmethod
    def of_mean(cls, values: Floats) -> Jackknife:
        """The mean of two or more independent values."""
        left_out = (values.sum() - values) / (len(values) - 1)
        return cls("mean", float(values.mean()), left_out, np.ones(len(values), np.intp))

    @property
    def variance(self) -> float:
        """The variance of the estimate."""
        units = len(self.sizes)
        return float(np.square(self.left_out - self.estimate).sum() * (units - 1) / units)

    @property
    def freedom(self) -> float:
        """The degrees of freedom of `variance`, which are fewer when a few units dominate."""
        return max(self.sizes.sum() ** 2 / np.square(self.sizes).sum() - 1, 1)

    def interval(self) -> tuple[float, float]:
        """The interval of one model's score."""
        value, t = self.estimate, self._quantile()
        if self.score in ("consensus_loss", "macro_f1"):
            # Wilson's interval at the effective number of cases stays open at 0 and 1.
            cases = float(self.sizes.sum())
            if 0 < value < 1 and self.variance > 0:
                cases = value * (1 - value) / self.variance
            pull = t**2 / cases
            centre = (value + pull / 2) / (1 + pull)
            half = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
            return max(min(centre - half, value), 0.0), min(max(centre + half, value), 1.0)
        half = t * np.sqrt(self.variance)
        return max(value - half, 0.0), value + half

    def minus(self, other: Jackknife) -> dict[str, float]:
        """The paired difference from another model's score, with its two-sided p value."""
        from scipy.special import stdtr

        gap = self.estimate - other.estimate
        variance = Jackknife(self.score, gap, self.left_out - other.left_out, self.sizes).variance
        if self.score in ("consensus_loss", "macro_f1") and other is not self:
            # Half a disagreement each way, or two models that never differed would seem identical.
            variance += 1 / self.sizes.sum() ** 2
        error = np.sqrt(variance)
        size = abs(gap) / error if error else np.inf if gap else 0.0
        return {
            "difference": gap,
            "lower": gap - self._quantile() * error,
            "upper": gap + self._quantile() * error,
            "standard_error": error,
            "p": 2 * stdtr(self.freedom, -size / self.widening),
        }

    def _quantile(self) -> float:
        from scipy.special import stdtrit

        return self.widening * stdtrit(self.freedom, (1 + INTERVAL) / 2)


def jackknife(
    answer: Answer, truth: Ints, unit: Ints, widening: float = 1.0
) -> dict[str, Jackknife]:
    """Every score of these predictions. `unit` numbers each case's unit, from 0 without gaps."""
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
        "consensus_loss": totals(1 - answer.choice[actual]) / cases,
        "macro_f1": macro(scores_from_totals(*counts)["f1"]),
        "log_loss": totals(-np.log(answer.proba[actual].clip(LEAST_PROBABILITY, 1))) / cases,
        "brier": totals(np.square(answer.proba - actual).sum(axis=1)) / cases,
    }
    sizes = np.bincount(unit)
    return {
        name: Jackknife(name, float(v[0]), v[1:], sizes, widening) for name, v in values.items()
    }
