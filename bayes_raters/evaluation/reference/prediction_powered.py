"""Prediction-powered inference: the reference's mean, corrected by what the judges saw.

The judges predict the reference's value for every item. The estimate is the reference's mean in
its sample, plus the predictions' mean over all items minus their mean in that sample. This is PPI++
(Angelopoulos, Duchi and Zrnic, 2023) and, to survey statisticians, the regression estimator. Its
one weight for one judge is here a ridge regression on all judges. Their bias cancels within each
level, so bad judges cost precision and nothing else.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Floats, Ints, ranks
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.reference.score_intervals import Limits, Means, Sampling, bounded
from bayes_raters.evaluation.reference.sides import item_means, level_means

FOLDS = 20
PENALTIES = np.geomspace(0.1, 1e5, 13)
MOST_COLUMNS = 200
"""The busiest judges have columns of their own, up to this many. The rest count as one judge."""


@dataclass(frozen=True, eq=False)
class Verdicts:
    """The judges' ratings as predictors.

    Attributes
    ----------
    values
        Item × judge × column, centred on the judge's mean in the item's level. A gap is 0.
    present
        Item × judge: whether there is a rating.
    """

    values: Floats
    present: Floats

    @classmethod
    def of(cls, judges: Ratings, coding: Floats, sampling: Sampling) -> Verdicts:
        """Code the ratings of those judges who rated anything outside the sample."""
        beyond = np.bincount(judges.rater, ~sampling.sampled[judges.item], len(judges.raters))
        slot = np.minimum(ranks(-beyond), MOST_COLUMNS // coding.shape[1])
        slot[beyond == 0] = -1
        shape = len(judges.items), slot.max() + 1
        values, present = np.zeros((*shape, coding.shape[1])), np.zeros(shape)
        for judge in range(shape[1]):
            own = item_means(judges.take(slot[judges.rater] == judge), coding)
            present[:, judge] = ~np.isnan(own[:, 0])
            own = np.nan_to_num(own - sampling.means(own)[sampling.level])
            spread = np.sqrt(np.square(own).sum() / present[:, judge].sum())
            values[:, judge] = own / spread if spread > 1e-9 * np.ptp(coding) else 0
        return cls(values, present)


def powered_means(
    outcomes: Floats, verdicts: Verdicts, sampling: Sampling, limits: Limits, prob: float
) -> list[Means]:
    """For each column of `outcomes`, which is known for the sampled items, its mean by level."""
    level, sampled = sampling.level, sampling.sampled
    size, items = sampling.sample_size[level], sampling.items[level]
    basis = _prior_basis(verdicts, sampling)
    flat = verdicts.values.reshape(len(level), -1)
    weights, held_out = _ridge(flat[sampled] @ basis, outcomes[sampled], sampling)
    weights = basis @ weights
    # A judge's mean is known only from the items that they rated.
    coverage = ratio(sampling.means(verdicts.present, sampled), sampling.means(verdicts.present))
    leverage = (verdicts.values * np.nan_to_num(coverage)[level, :, None]).reshape(flat.shape)

    predicted = flat @ weights
    estimates = sampling.means(outcomes - predicted, sampled)
    residual = outcomes.copy()
    residual[sampled] -= held_out
    fitted = outcomes - predicted
    errors = [
        np.where(sampled[:, None], each - sampling.means(each, sampled)[level], 0)
        for each in (fitted, residual)
    ]
    # The variation of the population, and then that of the sample within it.
    influence = (leverage @ weights + errors[0]) / items[:, None]
    influence += errors[1] * (1 / size.clip(1) - 1 / items)[:, None]
    return [
        bounded(mean, own, mean + sampling.extremes(shift), sampling, limits, prob)
        for mean, own, shift in zip(estimates.T, influence.T, predicted.T, strict=True)
    ]


def _prior_basis(verdicts: Verdicts, sampling: Sampling) -> Floats:
    """From independent parameters to weights: one that all judges share, and one for each judge.

    A judge counts by the share of the items outside the sample that they rated, as only those
    ratings can add to what the reference says.
    """
    _, judges, columns = verdicts.values.shape
    beyond = verdicts.present[~sampling.sampled].sum(axis=0)
    inside = verdicts.present[sampling.sampled].mean(axis=0) * np.count_nonzero(~sampling.sampled)
    worth = np.minimum(ratio(beyond, inside), 1)
    return np.kron(worth[:, None] * np.c_[np.ones(judges), np.eye(judges)], np.eye(columns))


def _ridge(x: Floats, y: Floats, sampling: Sampling) -> tuple[Floats, Floats]:
    """Weights for each outcome at its cross-validated penalty, and the held-out predictions."""
    level, levels = sampling.level[sampling.sampled], sampling.levels
    fold = np.unique(sampling.unit[sampling.sampled], return_inverse=True)[1] % FOLDS
    held_out = np.zeros((len(PENALTIES), *y.shape))
    for out in (fold == number for number in range(fold.max() + 1)):
        held_out[:, out] = x[out] @ _ridge_path(x[~out], y[~out], level[~out], levels)
    loss = [np.square(_centred(y - each, level, levels)).sum(axis=0) for each in held_out]
    best, outcome = np.argmin(loss, axis=0), np.arange(y.shape[1])
    return _ridge_path(x, y, level, levels)[best, :, outcome].T, held_out[best, :, outcome].T


def _ridge_path(x: Floats, y: Floats, level: Ints, levels: int) -> Floats:
    """Penalty × predictor × outcome: ridge weights, beside a free intercept for each level."""
    x = _centred(x, level, levels)
    values, vectors = np.linalg.eigh(x.T @ x)
    return vectors @ ((vectors.T @ (x.T @ y)) / (values + PENALTIES[:, None])[..., None])


def _centred(values: Floats, level: Ints, levels: int) -> Floats:
    return values - level_means(values, level, levels)[level]
