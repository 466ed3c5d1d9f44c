"""Which ratings to ask for next.

An item's *doubt* is its expected Brier score, 1 − Σ p², over the probabilities p of its classes.
A rating's *gain* is the fall in doubt to be expected from it. A hard item gains little from any
rater, and a clear but unsettled one gains most from the rater who best tells its classes apart.
"""

import heapq

import numpy as np

from bayes_raters.base.resources import require_memory
from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.data.ratings import Ratings

SHORTLIST = 2000, 50
"""At least this many of the items most in doubt, and of the best raters, are weighed."""
CHUNK = 2_000_000


def doubt(states: Floats) -> Floats:
    """Each item's doubt, from item × level × class probabilities."""
    return 1 - (states.sum(axis=1) ** 2).sum(axis=1)


def shortlist(
    data: Ratings, states: Floats, skill: Floats, n: int, per_rater: int
) -> tuple[Ints, Ints]:
    """Enough promising pairs of item and rater to choose `n` from, none of them rated yet."""
    items = np.argsort(-doubt(states), kind="stable")[: max(SHORTLIST[0], 2 * n)]
    needed = 2 * n // min(per_rater, len(items)) + np.bincount(data.item).max()
    raters = np.argsort(-np.abs(skill), kind="stable")[: SHORTLIST[1] + needed]
    require_memory(
        80 * len(items) * len(raters), f"Planning {n:,} ratings", "Ask for fewer at a time."
    )
    item, rater = np.repeat(items, len(raters)), np.tile(raters, len(items))
    done = np.isin(item * len(skill) + rater, data.item * len(skill) + data.rater)
    return item[~done], rater[~done]


def gains(states: Floats, responses: Floats, item: Ints, rater: Ints) -> Floats:
    """The gain of each pair. `responses` is rater × level × class × label."""
    after, step = np.empty(len(item)), max(1, CHUNK // responses[0].size)
    for start in range(0, len(item), step):
        part = slice(start, start + step)
        joint = np.einsum("phk,phkl->pkl", states[item[part]], responses[rater[part]])
        after[part] = 1 - ((joint**2).sum(axis=1) / joint.sum(axis=1)).sum(axis=1)
    return np.maximum(doubt(states)[item] - after, 0)


def choose(
    item: Ints, rater: Ints, gain: Floats, item_doubt: Floats, n: int, per_rater: int
) -> tuple[Ints, Floats]:
    """Pick pairs greedily: their positions, and their gains given the earlier picks.

    Each pick shrinks the gain of the item's later ratings as much as it shrinks its doubt.
    """
    order = np.lexsort((-gain, item))
    firsts = np.flatnonzero(np.diff(item[order], prepend=-1))
    ends = np.r_[firsts[1:], len(order)][: len(firsts)]
    queue = [(-gain[order[at]], at, end, 1.0) for at, end in zip(firsts, ends, strict=True)]
    heapq.heapify(queue)
    load = np.zeros(rater.max(initial=0) + 1, int)
    picked: dict[int, float] = {}
    while queue and len(picked) < n:
        loss, at, end, left = heapq.heappop(queue)
        pair = order[at]
        if load[rater[pair]] < per_rater:
            load[rater[pair]] += 1
            picked[pair] = -loss
            left *= 1 - gain[pair] / item_doubt[item[pair]] if gain[pair] else 1
        if at + 1 < end:
            heapq.heappush(queue, (-left * gain[order[at + 1]], at + 1, end, left))
    return np.fromiter(picked, np.intp), np.fromiter(picked.values(), float)
