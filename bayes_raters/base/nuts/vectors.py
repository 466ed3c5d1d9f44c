"""The sampler's arithmetic on short vectors, as loops that compile to SIMD instructions."""

import math
from typing import Any

import numba
import numpy as np
from numba.extending import overload
from scipy.special import ndtr

from bayes_raters.base.nuts.algebra import EXP_LIMIT, exp, log
from bayes_raters.base.nuts.compiled import OPTIONS, kernel
from bayes_raters.common.arrays import Floats

_EXACT = OPTIONS | {"fastmath": {"contract", "nnan", "nsz"}}
_RECIPROCALS = tuple(1 / n for n in range(11, 0, -1))
_ODD_RECIPROCALS = tuple(1 / n for n in range(17, 0, -2))
_ROOT_HALF = int(np.sqrt(0.5).view(np.int64))


@overload(exp, jit_options=_EXACT)
def _vector_exp(x):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    """`exp` without a library call, so that it vectorises: 2^k times a Taylor polynomial."""

    def compiled(x):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        result, bits = np.empty(len(x)), np.empty(len(x), np.int64)
        for i in range(len(x)):
            value = min(max(x[i], -EXP_LIMIT), EXP_LIMIT)
            k = np.floor(value * 1.4426950408889634 + 0.5)
            r = value - k * 0.6931471803691238 - k * 1.9082149292705877e-10
            series = 1.0
            for term in _RECIPROCALS:
                series = 1.0 + series * (r * term)
            result[i], bits[i] = series, (np.int64(np.int32(k)) + 1023) << 52
        power = bits.view(np.float64)
        for i in range(len(x)):
            result[i] *= power[i]
        return result

    return compiled


@overload(log, jit_options=_EXACT)
def _vector_log(x):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    """Likewise `log`: the exponent's share, and the series of 2 artanh for the mantissa's."""

    def compiled(x):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        result = np.empty(len(x))
        for i in range(len(x)):
            bits = np.float64(x[i] + 1e-300).view(np.int64)
            k = (bits - _ROOT_HALF) >> 52
            mantissa = np.int64(bits - (k << 52)).view(np.float64)
            r, series = (mantissa - 1.0) / (mantissa + 1.0), 0.0
            for term in _ODD_RECIPROCALS:
                series = term + series * (r * r)
            result[i] = np.int32(k) * 0.6931471805599453 + 2.0 * r * series
        return result

    return compiled


@overload(ndtr, jit_options=OPTIONS, strict=False)
def _vector_ndtr(x):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    """SciPy's normal distribution function, for families that need it."""
    if isinstance(x, numba.types.Array):
        return lambda x: np.array([ndtr(value) for value in x])
    return lambda x: math.erfc(-x / math.sqrt(2)) / 2


@numba.njit(inline="always", **OPTIONS)
def dot(a: Floats, a_start: int, b: Floats, b_start: int, count: int) -> float:
    """The inner product of two stretches of `count` entries."""
    total, i, j = 0.0, np.uint64(a_start), np.uint64(b_start)  # Unsigned indices vectorise.
    for k in range(np.uint64(count)):
        total += a[i + k] * b[j + k]
    return total


@numba.njit(inline="always", **OPTIONS)
def add(a: Floats, a_start: int, factor: float, b: Floats, b_start: int, count: int) -> None:
    """``a += factor * b``, over stretches of `count` entries."""
    i, j = np.uint64(a_start), np.uint64(b_start)
    for k in range(np.uint64(count)):
        a[i + k] += factor * b[j + k]


@kernel
def project(out: Floats, rows: Floats, vector: Floats) -> None:
    """``out += rows @ vector`` for flattened rows. Four at a time hide the ends of short loops."""
    size, blocked = len(vector), len(out) - len(out) % 4
    for j in range(0, blocked, 4):
        at, a, b, c, d = np.uint64(j * size), 0.0, 0.0, 0.0, 0.0
        step = np.uint64(size)
        for k in range(step):
            a += rows[at + k] * vector[k]
            b += rows[at + step + k] * vector[k]
            c += rows[at + step + step + k] * vector[k]
            d += rows[at + step + step + step + k] * vector[k]
        out[j] += a
        out[j + 1] += b
        out[j + 2] += c
        out[j + 3] += d
    for j in range(blocked, len(out)):
        out[j] += dot(rows, j * size, vector, 0, size)


@kernel
def combine(out: Floats, rows: Floats, weights: Floats) -> None:
    """``out += weights @ rows``: the transpose of `project`."""
    size, blocked = len(out), len(weights) - len(weights) % 4
    for j in range(0, blocked, 4):
        at, step = np.uint64(j * size), np.uint64(size)
        a, b, c, d = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for k in range(step):
            out[k] += (
                a * rows[at + k]
                + b * rows[at + step + k]
                + c * rows[at + step + step + k]
                + d * rows[at + step + step + step + k]
            )
    for j in range(blocked, len(weights)):
        add(out, 0, weights[j], rows, j * size, size)


@kernel
def sparse_project(out: Floats, rows: Any, vector: Floats) -> None:
    """``out += rows @ vector``, for compressed sparse rows."""
    for j in range(len(out)):
        for entry in range(np.uint64(rows.indptr[j]), np.uint64(rows.indptr[j + 1])):
            out[j] += rows.data[entry] * vector[np.uint64(rows.indices[entry])]


@kernel
def sparse_combine(out: Floats, rows: Any, weights: Floats) -> None:
    """``out += weights @ rows``: the transpose of `sparse_project`."""
    for j in range(len(weights)):
        for entry in range(np.uint64(rows.indptr[j]), np.uint64(rows.indptr[j + 1])):
            out[np.uint64(rows.indices[entry])] += weights[j] * rows.data[entry]


@kernel
def add_up(values: Floats) -> float:
    """The sum, in whatever order is fastest."""
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@kernel
def sum_log(values: Floats) -> float:
    """The sum of the logs of values that are not tiny, as the logs of a few products."""
    total, lanes = 0.0, len(values) // 16
    for i in range(lanes):
        product = 1.0
        for k in range(16):
            product *= values[16 * i + k]
        total += np.log(product)
    for i in range(16 * lanes, len(values)):
        total += np.log(values[i])
    return total
