"""Numba kernels that compile once per install and serve data of any size.

Numba renews a cached kernel only when the kernel's own file changes. After editing a kernel that
another file's kernels call, delete the ``.nbi`` and ``.nbc`` files. An install renews them all.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from bayes_raters.data.arrays import Floats, Ints

# Reordering lets sums use SIMD. NaN and infinity keep their meaning.
OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and keep the machine code on disk."""
    return _cached(numba.njit, function, nogil=True)


@cache
def callback(function: Callable[..., Any], signature: Any, vectorise: bool = True) -> Any:
    """Compile a function for calling through its ``address``.

    Array expressions compile in a third of the time without `vectorise`, and run as fast.
    """
    usual = numba.config.OPT, numba.config.LOOP_VECTORIZE
    try:
        if not vectorise:
            numba.config.OPT, numba.config.LOOP_VECTORIZE = type(usual[0])(1), 0
        return _cached(numba.cfunc, function, signature)
    finally:
        numba.config.OPT, numba.config.LOOP_VECTORIZE = usual


def _cached(compiler: Any, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return compiler(*arguments, cache=True, **OPTIONS, **options)(function)
    except RuntimeError:  # Neither the install nor the home directory can be written to.
        return compiler(*arguments, **OPTIONS, **options)(function)


class Packed:
    """Arrays that a callback reaches through one pointer, with `floats` and `ints`.

    ``table`` holds each array's address and size. Integers become int64, and floats float64
    unless they are float32, which `singles` reads.
    """

    vectorise = True

    def __init__(self, arrays: Sequence[Any]) -> None:
        given = [np.asarray(array) for array in arrays]
        kinds = [
            np.int64 if a.dtype.kind in "biu" else a.dtype if a.itemsize == 4 else float
            for a in given
        ]
        self.arrays = [np.ascontiguousarray(a, kind) for a, kind in zip(given, kinds, strict=True)]
        self.table = np.array([(a.ctypes.data, a.size) for a in self.arrays], np.int64)
        self.address = self.table.ctypes.data


@intrinsic
def pointer(_: Any, address: Any) -> Any:
    """An integer address as a pointer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


@kernel
def floats(packed: Any, position: int) -> Floats:
    """The flattened float array at this position of a `Packed`, given the pointer to it."""
    table = numba.carray(packed, (position + 1, 2), np.int64)
    return numba.carray(pointer(table[position, 0]), table[position, 1], np.float64)


@kernel
def singles(packed: Any, position: int) -> np.ndarray:
    """Like `floats`, for an array that was packed as float32."""
    table = numba.carray(packed, (position + 1, 2), np.int64)
    return numba.carray(pointer(table[position, 0]), table[position, 1], np.float32)


@kernel
def ints(packed: Any, position: int) -> Ints:
    """The flattened integer array at this position of a `Packed`, given the pointer to it."""
    table = numba.carray(packed, (position + 1, 2), np.int64)
    return numba.carray(pointer(table[position, 0]), table[position, 1], np.int64)
