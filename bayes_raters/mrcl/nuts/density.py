"""The log posterior and its gradient, in a partially non-centred parameterisation.

Each coefficient θ has a prior Normal(0, s). A normal approximation to the likelihood, given the
coefficients before it, says that θ was observed as t with variance n. The sampler moves z, where

    θ = c·t + s·√(1 − c)·z,    c = s²·v,    v = 1 / (s² + n)

so z is close to standard normal whatever the scales are: non-centred where the data are weak and
centred where they are strong. The approximation only sets coordinates. The density is exact,
but for features being rounded to single precision so that they fit in the processor's cache.
"""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from inspect import isfunction
from types import CodeType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import register_jitable
from scipy.sparse import csr_array

from bayes_raters.base.nuts.algebra import Index, Matrix, Vector
from bayes_raters.base.nuts.compiled import OPTIONS, kernel
from bayes_raters.base.nuts.sampler import status
from bayes_raters.base.nuts.structs import allow_compiling, loader
from bayes_raters.base.nuts.vectors import add, add_up, dot, sparse_combine, sparse_project, sum_log
from bayes_raters.base.workflow.distributions import log_kernel
from bayes_raters.mrcl.families import Family
from bayes_raters.mrcl.families.discrimination import amplify, through_gain
from bayes_raters.mrcl.nuts.gain import Gain, separate, through_separation
from bayes_raters.mrcl.nuts.levels import Predictor, ascend, descend
from bayes_raters.mrcl.nuts.ridges import stretch


class Target(NamedTuple):
    """All that the density reads. A position is the learned scales, then each predictor's z.

    Attributes
    ----------
    predictors, offsets
        The address of each `Predictor`, and where its z begin.
    scales, learned, unit
        The standard deviations, which of them are learned, and the unit of each of those.
    own, own_scale
        The map from θ to the coefficients with a prior of their own, and the s of each.
    kernels
        A row for the prior of each learned scale, and then of each of those coefficients.
    ridges
        What `stretch` applies to the sampler's own position first.
    """

    y: Matrix
    predictors: Index
    offsets: Index
    scales: Vector
    learned: Index
    unit: Vector
    own: csr_array
    own_scale: Vector
    kernels: Matrix
    gain: Gain
    ridges: Vector


_target, _predictor = loader(Target), loader(Predictor)
_amplify, _through_gain = kernel(amplify), kernel(through_gain)

# Rows of the workspace, each with an entry per coefficient. BY is the likelihood's gradient.
S, N, V, ROOT, C, T, THETA, BY, WORK_ROWS = range(9)


@kernel
def _forward(target: Target, x: Vector) -> tuple[Vector, Matrix, Matrix]:
    """The scales, the workspace and the linear predictors at position `x`."""
    scales, learned, offsets = target.scales.copy(), target.learned, target.offsets
    for k in range(len(learned)):  # A softplus: additive where the data fix it, and log near 0.
        scales[learned[k]] = target.unit[k] * (max(x[k], 0.0) + np.log1p(np.exp(-abs(x[k]))))
    work, eta = np.empty((WORK_ROWS, len(x))), np.empty((len(target.predictors), target.y.shape[1]))
    for k in range(len(learned)):
        work[THETA, k] = 0.0
    for row in range(len(eta)):
        at, own = _predictor(target.predictors[row]), slice(offsets[row], offsets[row + 1])
        s, n, v, root = work[S][own], work[N][own], work[V][own], work[ROOT][own]
        c, t, theta, z = work[C][own], work[T][own], work[THETA][own], x[own]
        scale, seen, noise = at.scale, at.seen, at.noise
        for j in range(len(z)):
            s[j], n[j], t[j] = scales[np.uint64(scale[j])], noise[j], seen[j]
        upper = len(at.growth) // max(len(learned), 1)
        for k in range(len(learned)):
            add(n, 0, scales[learned[k]] ** 2, at.growth, k * upper, upper)
        for j in range(len(z)):
            v[j] = 1.0 / (s[j] * s[j] + n[j])
            root[j] = np.sqrt(n[j] * v[j])
        for j in range(len(z)):
            c[j], theta[j] = s[j] * s[j] * v[j], s[j] * root[j] * z[j]
        descend(at, c, t, theta, eta[row])
    if target.gain.scores:
        separate(target.gain, work[THETA], eta)
    return scales, work, eta


@kernel
def _own_priors(target: Target, theta: Vector, by: Vector) -> float:
    """What these priors add to the normal ones that stand in for them. Its gradient starts `by`."""
    values, total = np.zeros(len(target.own_scale)), 0.0
    sparse_project(values, target.own, theta)
    for k in range(len(values)):
        value, gradient = log_kernel(values[k], target.kernels[len(target.learned) + k])
        total += value + 0.5 * (values[k] / target.own_scale[k]) ** 2
        values[k] = gradient + values[k] / target.own_scale[k] ** 2
    for j in range(len(by)):
        by[j] = 0.0
    sparse_combine(by, target.own, values)
    return total


@kernel
def _backward(
    target: Target, x: Vector, scales: Vector, work: Matrix, by_eta: Matrix, gradient: Vector
) -> float:
    """Fill the gradient, and return the log prior with the log Jacobian."""
    learned, offsets, by_scale = target.learned, target.offsets, np.zeros(len(scales))
    total = _own_priors(target, work[THETA], work[BY])
    if target.gain.scores:
        total += through_separation(target.gain, work[THETA], scales, by_eta, work[BY], by_scale)
    for row in range(len(by_eta)):
        at, own = _predictor(target.predictors[row]), slice(offsets[row], offsets[row + 1])
        s, n, v, root = work[S][own], work[N][own], work[V][own], work[ROOT][own]
        c, t, by, z, by_z = work[C][own], work[T][own], work[BY][own], x[own], gradient[own]
        ascend(at, c, v, work[THETA][own], by, by_eta[row])
        by_s, by_n = np.empty(len(z)), np.empty(len(z))
        for j in range(len(z)):
            mean, free = s[j] * v[j] * t[j], root[j] * z[j]  # Their sum is θ / s.
            by_ratio = by[j] * s[j] - (mean + free)
            total -= 0.5 * (mean + free) ** 2
            spread = by_ratio * free + 1.0
            by_z[j] = by_ratio * root[j]
            by_s[j] = by[j] * (mean + free) + v[j] * (
                by_ratio * t[j] * (1 - 2 * c[j]) - s[j] * spread
            )
            by_n[j] = 0.5 * spread * c[j] / n[j] - by_ratio * mean * v[j]
        total += sum_log(root)
        scale, run = at.scale, 0.0
        for j in range(len(z)):
            run += by_s[j]
            if j + 1 == len(z) or scale[j + 1] != scale[j]:
                by_scale[scale[j]] += run
                run = 0.0
        upper = len(at.growth) // max(len(learned), 1)
        for k in range(len(learned)):
            by_variance = dot(at.growth, k * upper, by_n, 0, upper)
            by_scale[learned[k]] += 2 * scales[learned[k]] * by_variance

    for k in range(len(learned)):
        value, by_value = log_kernel(scales[learned[k]], target.kernels[k])
        sigmoid = 1 / (1 + np.exp(-x[k]))
        total += value + np.log(sigmoid)
        gradient[k] = (by_scale[learned[k]] + by_value) * target.unit[k] * sigmoid + 1 - sigmoid
    return total


@kernel
def unfold(address: int, positions: Matrix) -> tuple[Matrix, Matrix]:
    """The scales and the coefficients at each position. Coefficients keep their z's column."""
    target = _target(address)
    scales, theta = np.empty((len(positions), len(target.scales))), np.zeros(positions.shape)
    for draw in range(len(positions)):
        x = positions[draw].copy()
        stretch(target.ridges, x)
        values, work, _ = _forward(target, x)
        for k in range(len(values)):
            scales[draw, k] = values[k]
        for j in range(target.offsets[0], positions.shape[1]):
            theta[draw, j] = work[THETA, j]
    return scales, theta


@kernel
def couplings(address: int, theta: Vector) -> Vector:
    """How far these coefficients of a `Predictor` move the t of each one after them."""
    at, t = _predictor(address), np.zeros(len(theta))
    descend(at, np.zeros(len(theta)), t, theta, np.empty(len(at.item)))
    return t


@cache
def density_for(family: type[Family]) -> Callable[..., int]:
    """The function that the sampler calls, for one family."""
    functions: tuple[Any, ...] = family.inverse_link, family.log_probability, family.gradient
    inverse_link, log_probability, by_predictors = map(register_jitable(**OPTIONS), functions)
    allow_compiling(module := sys.modules[family.__module__])
    # Numba's cache is keyed by what a function closes over, so a changed family compiles anew.
    helpers = [
        f for f in vars(module).values() if isfunction(f) and f.__module__ == module.__name__
    ]
    version = zlib.crc32(repr([_code(f.__code__) for f in (*functions, *helpers)]).encode())

    def density(size: int, position: Any, gradient: Any, value: Any, address: Any) -> int:
        x, by_x = numba.carray(position, size).copy(), numba.carray(gradient, size)
        target = _target(address)
        stretch(target.ridges, x)
        scales, work, eta = _forward(target, x)
        own = _amplify(eta, target.gain.scores) if target.gain.scores else eta
        p = inverse_link(own)
        value[0], by_eta = add_up(log_probability(p, target.y)), by_predictors(own, p, target.y)
        if target.gain.scores:
            by_eta = _through_gain(by_eta, eta, target.gain.scores)
        value[0] += _backward(target, x, scales, work, by_eta, by_x)
        stretch(target.ridges, by_x)
        return status(value[0], by_x) + 0 * version

    return density


def _code(code: CodeType) -> Any:
    return code.co_code, [_code(c) if isinstance(c, CodeType) else c for c in code.co_consts]
