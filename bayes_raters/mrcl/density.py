"""The log posterior and its gradient, in the coordinates that transport.py lays out.

Each coefficient θ has a prior Normal(0, s). A normal approximation to the likelihood, given the
coefficients before it, says that θ was observed as t with variance n. The sampler moves z, where

    θ = c·t + s·√(1 − c)·z,    c = s² / (s² + n)

so z is close to standard normal whatever the scales are: non-centred where the data are weak and
centred where they are strong. The approximation only sets coordinates. The density is exact,
but for features being rounded to single precision so that they fit in the processor's cache.
"""

import inspect
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from bayes_raters.base.nuts.compiled import OPTIONS, floats, ints, kernel, pointer, singles
from bayes_raters.base.nuts.sampler import status
from bayes_raters.base.nuts.vectors import add, combine, dot, project, sum_log
from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.mrcl.likelihoods import Likelihood

# Positions among the packed arrays: first the model's, then a run for each channel.
LEARNED, PRIOR, UNIT, TARGET, OBSERVED, OFFSETS, ITEM, RATER_START, MODEL_ARRAYS = range(9)
(
    SIZES, SCALE, SEEN, NOISE, NOISE_SLOPE, DENSE, COUPLING, COVARIATES, COVARIATE_COUPLING,
    SPARSE_START, SPARSE_ITEM, SPARSE_VALUE, TOPICS, RANK, BLOCKS, RATER_WEIGHT, ITEM_WEIGHT,
    CHANNEL_ARRAYS,
) = range(18)  # fmt: skip

# Rows of the workspace, each with an entry per coefficient. PULL is the likelihood's gradient.
S, N, V, ROOT, C, T, THETA, PULL, WORK_ROWS = range(9)


@kernel
def _without_topics(topics: Floats, values: Floats) -> None:
    along = np.zeros(len(topics) // max(len(values), 1))
    project(along, topics, values)
    for k in range(len(along)):
        along[k] = -along[k]
    combine(values, topics, along)


@kernel
def descend(packed: Any, at: int, c: Floats, t: Floats, theta: Floats, eta: Floats) -> None:
    """Add ``c·t`` to each of a channel's coefficients in turn, and build its predictors.

    The order is the mean's dense columns, the other covariates, sparse columns, each rater, and
    the items. On entry `t` holds what would be observed if all earlier coefficients were zero.
    """
    items, dense, shared, sparse, effects = ints(packed, at + SIZES)
    item, starts, noise = ints(packed, ITEM), ints(packed, RATER_START), floats(packed, at + NOISE)
    columns, coupling = singles(packed, at + DENSE), floats(packed, at + COUPLING)
    raters, score = len(starts) - 1, np.zeros(items)
    lead = len(coupling) // dense
    for j in range(dense):
        t[j] -= dot(coupling, j * lead, theta, 0, min(j, lead))
        theta[j] += c[j] * t[j]
    combine(score, columns, theta[:dense])

    j = dense
    covariates, coupling = floats(packed, at + COVARIATES), floats(packed, at + COVARIATE_COUPLING)
    extra = len(covariates) // raters
    shifts = np.zeros(items * extra)
    for a in range(extra):
        shift = np.zeros(items)
        for k in range(shared):
            t[j] -= coupling[j - dense] * theta[k]
            theta[j] += c[j] * t[j]
            j += 1
        combine(shift, columns, theta[j - shared : j])
        for i in range(items):
            shifts[i * extra + a] = shift[i]

    weights = np.empty(sparse)
    for k in range(sparse):
        theta[j + k] += c[j + k] * t[j + k]
        weights[k] = theta[j + k]
    j += sparse
    _without_topics(singles(packed, at + TOPICS), weights)
    first, row = ints(packed, at + SPARSE_START), ints(packed, at + SPARSE_ITEM)
    entries = floats(packed, at + SPARSE_VALUE)
    for k in range(sparse):
        for entry in range(first[k], first[k + 1]):
            score[row[entry]] += weights[k] * entries[entry]

    rank, blocks = ints(packed, at + RANK), singles(packed, at + BLOCKS)
    weight, weighted, block = floats(packed, at + RATER_WEIGHT), np.empty(len(eta)), 0
    for r in range(len(eta)):
        eta[r] = score[np.uint64(item[r])]
    for n in range(raters):
        start, count = starts[n], starts[n + 1] - starts[n]
        if extra:
            for r in range(start, start + count):
                eta[r] += dot(shifts, item[r] * extra, covariates, n * extra, extra)
        own, own_weight = eta[start : start + count], weight[start : start + count]
        for size in (np.int64(1), rank[n] - 1):  # The intercept, then the slopes given that.
            for r in range(count):
                weighted[r] = own_weight[r] * own[r]
            seen = np.zeros(size)
            project(seen, blocks[block:], weighted[:count])
            for k in range(size):
                t[j + k] -= noise[j + k] * seen[k]
                theta[j + k] += c[j + k] * t[j + k]
            combine(own, blocks[block:], theta[j : j + size])
            j, block = j + size, block + size * count

    if effects:
        weight, t, theta, c = floats(packed, at + ITEM_WEIGHT), t[j:], theta[j:], c[j:]
        for r in range(len(eta)):
            t[np.uint64(item[r])] -= weight[r] * eta[r]
        for i in range(effects):
            theta[i] += c[i] * t[i]
        for r in range(len(eta)):
            eta[r] += theta[np.uint64(item[r])]


@kernel
def _ascend(
    packed: Any, at: int, c: Floats, v: Floats, theta: Floats, pull: Floats, slope: Floats
) -> None:
    """`descend` in reverse: turn the gradient in the predictors into one in each coefficient.

    Through θ and its prior, the gradient in a coefficient's t is ``c·pull − v·θ``.
    """
    items, dense, shared, sparse, effects = ints(packed, at + SIZES)
    item, starts, noise = ints(packed, ITEM), ints(packed, RATER_START), floats(packed, at + NOISE)
    raters, j = len(starts) - 1, len(theta) - effects
    for k in range(len(pull)):
        pull[k] = 0.0
    back = np.empty(len(pull))
    if effects:
        weight, own = floats(packed, at + ITEM_WEIGHT), pull[j:]
        for r in range(len(slope)):
            own[np.uint64(item[r])] += slope[r]
        for i in range(effects):
            back[i] = c[j + i] * own[i] - v[j + i] * theta[j + i]
        for r in range(len(slope)):
            slope[r] -= weight[r] * back[np.uint64(item[r])]

    rank, blocks = ints(packed, at + RANK), singles(packed, at + BLOCKS)
    covariates, weight = floats(packed, at + COVARIATES), floats(packed, at + RATER_WEIGHT)
    extra, weighted, block = len(covariates) // raters, np.zeros(len(slope)), len(blocks)
    score, shifts = np.zeros(items), np.zeros(items * extra)
    for n in range(raters - 1, -1, -1):
        start, count = starts[n], starts[n + 1] - starts[n]
        own, own_weight = slope[start : start + count], weight[start : start + count]
        for size in (rank[n] - 1, np.int64(1)):
            j, block = j - size, block - size * count
            project(pull[j : j + size], blocks[block:], own)
            for k in range(size):
                back[k] = noise[j + k] * (c[j + k] * pull[j + k] - v[j + k] * theta[j + k])
            for r in range(count):
                weighted[r] = 0.0
            combine(weighted[:count], blocks[block:], back[:size])
            for r in range(count):
                own[r] -= own_weight[r] * weighted[r]
        if extra:
            for r in range(start, start + count):
                add(shifts, item[r] * extra, slope[r], covariates, n * extra, extra)
    for r in range(len(slope)):
        score[np.uint64(item[r])] += slope[r]

    j -= sparse
    first, row = ints(packed, at + SPARSE_START), ints(packed, at + SPARSE_ITEM)
    entries = floats(packed, at + SPARSE_VALUE)
    for k in range(sparse):
        for entry in range(first[k], first[k + 1]):
            pull[j + k] += entries[entry] * score[row[entry]]
    _without_topics(singles(packed, at + TOPICS), pull[j : j + sparse])

    columns, coupling = singles(packed, at + DENSE), floats(packed, at + COVARIATE_COUPLING)
    j, shift = dense, np.empty(items)
    for a in range(extra):
        for i in range(items):
            shift[i] = shifts[i * extra + a]
        project(pull[j : j + shared], columns, shift)
        for k in range(shared):
            pull[k] -= coupling[j - dense] * (c[j] * pull[j] - v[j] * theta[j])
            j += 1
    coupling = floats(packed, at + COUPLING)
    project(pull[:dense], columns, score)
    lead = len(coupling) // dense
    for j in range(dense - 1, -1, -1):
        add(pull, 0, v[j] * theta[j] - c[j] * pull[j], coupling, j * lead, min(j, lead))


@kernel
def _scales(packed: Any, x: Floats) -> Floats:
    """A learned scale is a softplus: additive where the data fix it, and logarithmic near 0."""
    scales, unit = floats(packed, PRIOR).copy(), floats(packed, UNIT)
    for k, scale in enumerate(ints(packed, LEARNED)):
        scales[scale] = unit[k] * (max(x[k], 0.0) + np.log1p(np.exp(-abs(x[k]))))
    return scales


@kernel
def _forward(packed: Any, x: Floats, work: Floats, eta: Floats) -> None:
    """Fill the workspace and the predictors at position `x`: the scales, then each channel's z."""
    scales, offsets, learned = _scales(packed, x), ints(packed, OFFSETS), ints(packed, LEARNED)
    for channel in range(len(eta)):
        at = MODEL_ARRAYS + channel * CHANNEL_ARRAYS
        own = slice(offsets[channel], offsets[channel + 1])
        s, n, v, root = work[S][own], work[N][own], work[V][own], work[ROOT][own]
        c, t, theta, z = work[C][own], work[T][own], work[THETA][own], x[own]
        scale, seen, noise = (
            ints(packed, at + SCALE),
            floats(packed, at + SEEN),
            floats(packed, at + NOISE),
        )
        for j in range(len(z)):
            s[j], n[j], t[j] = scales[np.uint64(scale[j])], noise[j], seen[j]
        growth = floats(packed, at + NOISE_SLOPE)
        upper = len(growth) // max(len(learned), 1)
        for k in range(len(learned)):
            add(n, 0, scales[learned[k]] ** 2, growth, k * upper, upper)
        for j in range(len(z)):
            v[j] = 1.0 / (s[j] * s[j] + n[j])
            root[j] = np.sqrt(n[j] * v[j])
        for j in range(len(z)):
            c[j], theta[j] = s[j] * s[j] * v[j], s[j] * root[j] * z[j]
        descend(packed, at, c, t, theta, eta[channel])


@kernel
def _backward(packed: Any, x: Floats, work: Floats, slope: Floats, gradient: Floats) -> float:
    """Fill the gradient, and return the log prior with the log Jacobian."""
    scales, offsets, learned = _scales(packed, x), ints(packed, OFFSETS), ints(packed, LEARNED)
    total, by_scale = 0.0, np.zeros(len(scales))
    for channel in range(len(slope)):
        at = MODEL_ARRAYS + channel * CHANNEL_ARRAYS
        own = slice(offsets[channel], offsets[channel + 1])
        s, n, v, root = work[S][own], work[N][own], work[V][own], work[ROOT][own]
        c, t, pull, z, by_z = work[C][own], work[T][own], work[PULL][own], x[own], gradient[own]
        _ascend(packed, at, c, v, work[THETA][own], pull, slope[channel])
        by_s, by_n = np.empty(len(z)), np.empty(len(z))
        for j in range(len(z)):
            mean, free = s[j] * v[j] * t[j], root[j] * z[j]  # Their sum is θ / s.
            by_ratio = pull[j] * s[j] - (mean + free)
            total -= 0.5 * (mean + free) ** 2
            spread = by_ratio * free + 1.0
            by_z[j] = by_ratio * root[j]
            by_s[j] = pull[j] * (mean + free) + v[j] * (
                by_ratio * t[j] * (1 - 2 * c[j]) - s[j] * spread
            )
            by_n[j] = 0.5 * spread * c[j] / n[j] - by_ratio * mean * v[j]
        total += sum_log(root)
        scale, run = ints(packed, at + SCALE), 0.0
        for j in range(len(z)):
            run += by_s[j]
            if j + 1 == len(z) or scale[j + 1] != scale[j]:
                by_scale[scale[j]] += run
                run = 0.0
        growth = floats(packed, at + NOISE_SLOPE)
        upper = len(growth) // max(len(learned), 1)
        for k in range(len(learned)):
            by_scale[learned[k]] += 2 * scales[learned[k]] * dot(growth, k * upper, by_n, 0, upper)

    width, unit = floats(packed, PRIOR), floats(packed, UNIT)
    for k in range(len(learned)):
        ratio, sigmoid = scales[learned[k]] / width[learned[k]], 1 / (1 + np.exp(-x[k]))
        total += np.log(sigmoid) - 0.5 * ratio**2
        by_value = by_scale[learned[k]] - ratio / width[learned[k]]
        gradient[k] = by_value * unit[k] * sigmoid + 1 - sigmoid
    return total


@kernel
def _log_observed(p: Floats, observed: Ints) -> float:
    chosen = np.empty(len(observed))
    for r in range(len(observed)):
        chosen[r] = p[np.uint64(observed[r])]
    return sum_log(chosen)


@kernel
def _workspace(packed: Any, size: int) -> tuple[Floats, Floats]:
    channels, ratings = len(ints(packed, OFFSETS)) - 1, len(ints(packed, ITEM))
    return np.empty((WORK_ROWS, size)), np.empty((channels, ratings))


@kernel
def unfold(address: int, positions: Floats) -> tuple[Floats, Floats]:
    """The scales and the coefficients at each position. Coefficients keep their z's column."""
    packed = pointer(address)
    work, eta = _workspace(packed, positions.shape[1])
    scales, theta = (
        np.empty((len(positions), len(floats(packed, PRIOR)))),
        np.zeros(positions.shape),
    )
    for draw in range(len(positions)):
        _forward(packed, positions[draw], work, eta)
        for k, scale in enumerate(_scales(packed, positions[draw])):
            scales[draw, k] = scale
        for j in range(ints(packed, OFFSETS)[0], positions.shape[1]):
            theta[draw, j] = work[THETA, j]
    return scales, theta


@kernel
def couplings(address: int, channel: int, theta: Floats) -> Floats:
    """How far these coefficients of a channel move the t of each one after them."""
    packed, t = pointer(address), np.zeros(len(theta))
    eta = np.empty(len(ints(packed, ITEM)))
    descend(packed, MODEL_ARRAYS + channel * CHANNEL_ARRAYS, np.zeros(len(theta)), t, theta, eta)
    return t


@cache
def density_for(likelihood: type[Likelihood]) -> Callable[..., int]:
    """The density that `Nuts.run` takes, for one kind of label."""
    probabilities, score = (
        register_jitable(**OPTIONS)(function)
        for function in (likelihood.probabilities, likelihood.gradient)
    )
    # Numba's cache is keyed by what a function closes over, so a changed likelihood compiles anew.
    source = zlib.crc32(inspect.getsource(likelihood).encode())

    def density(size: int, position: Any, gradient: Any, value: Any, packed: Any) -> int:
        x, by_x = numba.carray(position, size), numba.carray(gradient, size)
        work, eta = _workspace(packed, len(x))
        _forward(packed, x, work, eta)
        p = probabilities(eta)
        slope = score(eta, p, floats(packed, TARGET).reshape(p.shape))
        value[0] = _backward(packed, x, work, slope, by_x)
        value[0] += _log_observed(p.ravel(), ints(packed, OBSERVED))
        return status(value[0], by_x) + 0 * source

    return density
