"""The part of the weighted vote that runs item by item: each rater's record so far."""

from functools import cache
from typing import Any

import numpy as np

from bayes_raters.common.arrays import Floats, Ints

# Below this many ratings, Python finishes before Numba has been imported.
COMPILED_FROM = 30_000


def weigh(
    item: Ints, seat: Ints, label: Ints, merit: Floats, part: Floats, damping: float, winning: float
) -> tuple[Floats, Floats]:
    """Each rating's weight w and carry-over b, for ratings that come item by item.

    A seat is one rater's record in one topic, `merit` is R − f, `part` the rating's part of its
    rater's one vote on the item, and `winning` the least share that has the majority.
    """
    starts = np.append(np.flatnonzero(np.diff(item, prepend=-1)), len(item))
    walk = _compiled() if len(item) >= COMPILED_FROM else _walk
    return walk(starts, seat, label, merit, part, float(damping), winning)


@cache
def _compiled() -> Any:
    from bayes_raters.base.nuts.compiled import kernel

    return kernel(_walk)


def _walk(
    starts: Ints,
    seat: Ints,
    label: Ints,
    merit: Floats,
    part: Floats,
    damping: float,
    winning: float,
) -> tuple[Floats, Floats]:
    weight, carry = np.zeros(len(seat)), np.zeros(len(seat))
    seats = seat.max() + 1
    given, total = np.zeros(seats), np.zeros(seats)
    decided, agreed = np.zeros(seats), np.zeros(seats)
    tally = np.zeros(label.max() + 1)
    for number in range(len(starts) - 1):
        first, end = starts[number], starts[number + 1]
        tally[:] = 0
        for row in range(first, end):
            rater, value = seat[row], merit[row]
            if agreed[rater] > 0:
                b = agreed[rater] / (damping * decided[rater])
                value = (1 - b) * value + b * total[rater] / given[rater]
                carry[row] = b
            if value > 1e-12:
                weight[row] = value
                tally[label[row]] += value * part[row]
        if tally.sum() == 0:
            for row in range(first, end):
                tally[label[row]] += part[row]
        leader = tally.argmax()
        has_majority = tally[leader] >= winning * tally.sum()
        for row in range(first, end):
            rater = seat[row]
            given[rater] += 1
            total[rater] += weight[row]
            if has_majority:
                decided[rater] += 1
                if label[row] == leader:
                    agreed[rater] += 1
    return weight, carry
