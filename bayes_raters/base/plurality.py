"""The probability that each label is a small panel's verdict: its plurality or its median."""

from functools import cache
from itertools import combinations_with_replacement
from math import comb, lgamma

import numpy as np

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.data.ratings import Ratings

MAX_TALLIES = 1_500
MAX_RATERS = 100


def win_probability(shares: Floats, size: int) -> Floats:
    """Of winning outright, given each label's probability (first axis) for a random rater."""
    tallies, log_ways, wins = _tallies(len(shares), size)
    logs = np.log(shares.reshape(len(shares), -1) + 1e-300)
    return (wins @ np.exp(tallies @ logs + log_ways)).reshape(shares.shape)


def median_probability(shares: Floats, size: int | Floats) -> Floats:
    """Of being the median of ordered labels. Where two are in the middle, each counts as half."""
    from scipy.special import betainc

    middle = (np.round(size) + 1) // 2
    below = betainc(middle, middle, shares[:-1].cumsum(axis=0).clip(0, 1))
    return np.diff(below, axis=0, prepend=0, append=1).clip(0)


def largest_panel(classes: int, wanted: int) -> int:
    """The largest size up to `wanted` whose possible tallies are few enough to list."""
    size = min(wanted, 101)
    while size > 1 and comb(size + classes - 1, size) > MAX_TALLIES:
        size -= 1
    return size


@cache
def _tallies(classes: int, size: int) -> tuple[Floats, Floats, Floats]:
    ballots = combinations_with_replacement(range(classes), size)
    tallies = np.array([np.bincount(ballot, minlength=classes) for ballot in ballots], float)
    log_ways = lgamma(size + 1) - np.vectorize(lgamma)(tallies + 1).sum(axis=1, keepdims=True)
    leaders = tallies == tallies.max(axis=1, keepdims=True)
    return tallies, log_ways, (leaders * (leaders.sum(axis=1, keepdims=True) == 1)).T.astype(float)


def sampling_weights(data: Ratings) -> Floats:
    """Each rater's share of an item's panel, summed over items.

    Counting ratings instead would let a few much-rated items choose the panel for all the others.
    """
    return np.bincount(data.rater, 1 / np.bincount(data.item)[data.item], len(data.raters))


def representatives(weights: np.ndarray, bias: Floats) -> tuple[Ints, Floats]:
    """The raters that a panel is drawn from, and their chances, by sampling `weights`.

    A large crowd is represented by raters taken evenly along their response `bias`.
    """
    raters = np.flatnonzero(weights)
    if len(raters) <= MAX_RATERS:
        return raters, weights[raters] / weights.sum()
    raters = raters[np.argsort(bias[raters])]
    # Each stretch of the line is represented by the rater at its middle. The offset keeps a
    # middle from falling exactly between two raters, and mirrors when the order is reversed.
    middles = (np.arange(MAX_RATERS) + 0.5 - MAX_RATERS / 2) / MAX_RATERS * (1 + 1e-9) + 0.5
    taken = raters[np.searchsorted(np.cumsum(weights[raters]), middles * weights.sum())]
    raters, times = np.unique(taken, return_counts=True)
    return raters, times / MAX_RATERS
