"""From coefficients to a linear predictor and back, level by level, as Numba kernels.

On the way down, each coefficient θ gains ``c·t``, where t is what the ratings say of it given the
coefficients before it (see density.py). On the way up, `by` is the log density's gradient in each
θ, and that in its t is ``c·by − v·θ``.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bayes_raters.base.nuts.algebra import Index, Matrix, Singles, Vector
from bayes_raters.base.nuts.compiled import kernel
from bayes_raters.base.nuts.vectors import (
    add,
    combine,
    dot,
    project,
    sparse_combine,
    sparse_project,
)


class SharedLevel(NamedTuple):
    """The first coefficients: those of `dense` columns over the `items`, and then of the raters'
    `covariates` times the first `width` of those columns, which are the constant and the features.

    The couplings say how far each coefficient moves the t of later ones. Matrices are flattened.
    """

    items: int
    width: int
    dense: Singles
    coupling: Vector
    covariates: Vector
    covariate_coupling: Vector


class RaterLevel(NamedTuple):
    """Each rater's first rating, their number of coefficients, and the columns of those.

    `weight` is each rating's part in the t of its rater's intercept, and then of their slopes.
    """

    starts: Index
    rank: Index
    columns: Singles
    weight: Matrix


class Predictor(NamedTuple):
    """All that is read for one linear predictor. Ratings are sorted by rater.

    Attributes
    ----------
    scale, seen, noise
        For each coefficient: the place of its s, its t if all before it were 0, and its n.
    growth
        Learned scale × coefficient before the raters': how n grows with that scale's square.
    by_item, topics, by_rating
        The sparse columns at the item level, what is taken out of them, and those at the rating
        level, each as rows.
    effects, effect_weight
        How many items have an effect of their own, and each rating's part in its item's t.
    """

    scale: Index
    seen: Vector
    noise: Vector
    growth: Vector
    item: Index
    shared: SharedLevel
    by_item: csr_array
    topics: Singles
    by_rating: csr_array
    raters: RaterLevel
    effects: int
    effect_weight: Vector


@kernel
def descend(at: Predictor, c: Vector, t: Vector, theta: Vector, eta: Vector) -> None:
    """Place each level's coefficients in turn, and build the predictor `eta`."""
    item, weight = at.item, at.effect_weight
    score, j = np.zeros(at.shared.items), len(at.shared.dense) // at.shared.items
    extra = len(at.shared.covariates) // len(at.raters.rank)
    shifts = _shared_down(at.shared, j, extra, c, t, theta, score)

    j += extra * at.shared.width
    middle = j + len(at.by_item.indptr) - 1
    end = middle + len(at.by_rating.indptr) - 1
    for k in range(j, end):
        theta[k] += c[k] * t[k]
    weights = theta[j:middle].copy()
    _without_topics(at.topics, weights)
    sparse_combine(score, at.by_item, weights)
    for r in range(len(eta)):
        eta[r] = score[np.uint64(item[r])]
    sparse_combine(eta, at.by_rating, theta[middle:end])
    for n in range(len(at.raters.rank) if extra else 0):
        for r in range(at.raters.starts[n], at.raters.starts[n + 1]):
            eta[r] += dot(shifts, item[r] * extra, at.shared.covariates, n * extra, extra)

    _raters_down(at.raters, at.noise[end:], c[end:], t[end:], theta[end:], eta)

    if at.effects:
        t, theta, c = t[-at.effects :], theta[-at.effects :], c[-at.effects :]
        for r in range(len(eta)):
            t[np.uint64(item[r])] -= weight[r] * eta[r]
        for i in range(at.effects):
            theta[i] += c[i] * t[i]
        for r in range(len(eta)):
            eta[r] += theta[np.uint64(item[r])]


@kernel
def ascend(at: Predictor, c: Vector, v: Vector, theta: Vector, by: Vector, by_eta: Vector) -> None:
    """`descend` in reverse: add to `by` what follows from the gradient in the predictor."""
    item, weight, j = at.item, at.effect_weight, len(theta) - at.effects
    if at.effects:
        own, back = by[j:], np.empty(at.effects)
        for r in range(len(by_eta)):
            own[np.uint64(item[r])] += by_eta[r]
        for i in range(at.effects):
            back[i] = c[j + i] * own[i] - v[j + i] * theta[j + i]
        for r in range(len(by_eta)):
            by_eta[r] -= weight[r] * back[np.uint64(item[r])]

    end = _raters_up(at.raters, j, at.noise, c, v, theta, by, by_eta)

    extra = len(at.shared.covariates) // len(at.raters.rank)
    by_score, by_shifts = np.zeros(at.shared.items), np.zeros(at.shared.items * extra)
    for n in range(len(at.raters.rank) if extra else 0):
        for r in range(at.raters.starts[n], at.raters.starts[n + 1]):
            add(by_shifts, item[r] * extra, by_eta[r], at.shared.covariates, n * extra, extra)
    middle = end - len(at.by_rating.indptr) + 1
    sparse_project(by[middle:end], at.by_rating, by_eta)
    for r in range(len(by_eta)):
        by_score[np.uint64(item[r])] += by_eta[r]
    by_weights = np.zeros(len(at.by_item.indptr) - 1)
    sparse_project(by_weights, at.by_item, by_score)
    _without_topics(at.topics, by_weights)
    add(by, middle - len(by_weights), 1.0, by_weights, 0, len(by_weights))

    _shared_up(at.shared, extra, c, v, theta, by, by_score, by_shifts)


@kernel
def _without_topics(topics: Singles, values: Vector) -> None:
    along = np.zeros(len(topics) // max(len(values), 1))
    project(along, topics, values)
    for k in range(len(along)):
        along[k] = -along[k]
    combine(values, topics, along)


@kernel
def _shared_down(
    at: SharedLevel, dense: int, extra: int, c: Vector, t: Vector, theta: Vector, score: Vector
) -> Vector:
    """Add the dense columns to `score`, and return item × covariate: what each covariate adds."""
    coupling, lead = at.coupling, len(at.coupling) // dense
    for j in range(dense):
        t[j] -= dot(coupling, j * lead, theta, 0, min(j, lead))
        theta[j] += c[j] * t[j]
    combine(score, at.dense, theta[:dense])
    j, shifts = dense, np.zeros(at.items * extra)
    for a in range(extra):
        shift = np.zeros(at.items)
        for k in range(at.width):
            t[j] -= at.covariate_coupling[j - dense] * theta[k]
            theta[j] += c[j] * t[j]
            j += 1
        combine(shift, at.dense, theta[j - at.width : j])
        for i in range(at.items):
            shifts[i * extra + a] = shift[i]
    return shifts


@kernel
def _shared_up(
    at: SharedLevel, extra: int, c: Vector, v: Vector, theta: Vector, by: Vector,
    by_score: Vector, by_shifts: Vector,
) -> None:  # fmt: skip
    j = dense = len(at.dense) // at.items
    by_shift, coupling, lead = np.empty(at.items), at.coupling, len(at.coupling) // dense
    for a in range(extra):
        for i in range(at.items):
            by_shift[i] = by_shifts[i * extra + a]
        project(by[j : j + at.width], at.dense, by_shift)
        for k in range(at.width):
            by[k] -= at.covariate_coupling[j - dense] * (c[j] * by[j] - v[j] * theta[j])
            j += 1
    project(by[:dense], at.dense, by_score)
    for j in range(dense - 1, -1, -1):
        add(by, 0, v[j] * theta[j] - c[j] * by[j], coupling, j * lead, min(j, lead))


@kernel
def _raters_down(
    at: RaterLevel, noise: Vector, c: Vector, t: Vector, theta: Vector, eta: Vector
) -> None:
    starts, rank, columns, weights = at
    j, block, weighted = 0, 0, np.empty(len(eta))
    for n in range(len(rank)):
        start, count = starts[n], starts[n + 1] - starts[n]
        own = eta[start : start + count]
        for part in range(2):  # The intercept, then the slopes given that.
            size, weight = rank[n] - 1 if part else 1, weights[part][start : start + count]
            for r in range(count):
                weighted[r] = weight[r] * own[r]
            seen = np.zeros(size)
            project(seen, columns[block:], weighted[:count])
            for k in range(size):
                t[j + k] -= noise[j + k] * seen[k]
                theta[j + k] += c[j + k] * t[j + k]
            combine(own, columns[block:], theta[j : j + size])
            j, block = j + size, block + size * count


@kernel
def _raters_up(
    at: RaterLevel, j: int, noise: Vector, c: Vector, v: Vector, theta: Vector, by: Vector,
    by_eta: Vector,
) -> int:  # fmt: skip
    """From the end `j` of the raters' coefficients back to their start, which it returns."""
    starts, rank, columns, weights = at
    block, weighted, back = len(columns), np.empty(len(by_eta)), np.empty(j)
    for n in range(len(rank) - 1, -1, -1):
        start, count = starts[n], starts[n + 1] - starts[n]
        own = by_eta[start : start + count]
        for part in range(1, -1, -1):
            size, weight = rank[n] - 1 if part else 1, weights[part][start : start + count]
            j, block = j - size, block - size * count
            project(by[j : j + size], columns[block:], own)
            for k in range(size):
                back[k] = noise[j + k] * (c[j + k] * by[j + k] - v[j + k] * theta[j + k])
            for r in range(count):
                weighted[r] = 0.0
            combine(weighted[:count], columns[block:], back[:size])
            for r in range(count):
                own[r] -= weight[r] * weighted[r]
    return j
