"""When ratings were given, how long they took, and the penalty for an unlikely time."""

import numpy as np

from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.data.ratings import Ratings


def known(values: Floats | None) -> bool:
    """Whether a column of times has any value."""
    return values is not None and bool(np.isfinite(values).any())


def durations(data: Ratings) -> Floats:
    """The seconds that each rating took, NaN where unknown.

    Without recorded seconds, a rating took the time since the rater's previous timestamp.
    Ratings that a rater sent together share that time equally.
    """
    if data.seconds is not None and known(data.seconds):
        return data.seconds
    seconds = np.full(len(data), np.nan)
    if data.timestamp is not None:
        rows = np.flatnonzero(np.isfinite(data.timestamp))
        rows = rows[np.lexsort((data.timestamp[rows], data.rater[rows]))]
        gaps = np.diff(data.timestamp[rows], prepend=np.nan)
        gaps[np.diff(data.rater[rows], prepend=-1) != 0] = np.nan
        starts = np.flatnonzero(gaps != 0)
        sizes = np.diff(starts, append=len(rows))
        seconds[rows] = np.repeat(gaps[starts] / sizes, sizes)
    return seconds


def voting_order(data: Ratings) -> Ints:
    """The ratings item by item, the items in order of first timestamp, then of first row."""
    first = np.full(len(data.items), len(data))
    np.minimum.at(first, data.item, np.arange(len(data)))
    earliest = np.full(len(data.items), np.inf)
    if data.timestamp is not None:
        np.fmin.at(earliest, data.item, data.timestamp)
    rank = np.empty_like(first)
    rank[np.lexsort((first, earliest))] = np.arange(len(rank))
    return np.argsort(rank[data.item], kind="stable")


def time_penalty(item: Ints, seconds: Floats, conscientiousness: Floats, printed: bool) -> Floats:
    """How far each rating's time lies outside the span from the item's mean time to C.

    Times are scaled to [0, 1] within each item. The penalty is 0 where the time or C is unknown,
    and on an item whose times are all the same. `printed` gives the paper's Eq. 3 instead.
    """
    size = item.max(initial=-1) + 1
    fastest, slowest = np.full(size, np.nan), np.full(size, np.nan)
    np.fmin.at(fastest, item, seconds)
    np.fmax.at(slowest, item, seconds)
    time = ratio(seconds - fastest[item], (slowest - fastest)[item], np.nan)
    timed = np.isfinite(time)
    mean = ratio(np.bincount(item, np.where(timed, time, 0)), np.bincount(item, timed))[item]
    low, high = np.minimum(mean, conscientiousness), np.maximum(mean, conscientiousness)
    distance = np.maximum(np.maximum(low - time, time - high), 0)
    if printed:
        side = np.sign(np.round(conscientiousness - mean, 12))
        distance = np.where(distance > 1e-12, side * (time - mean), 0)
    return np.nan_to_num(distance)
