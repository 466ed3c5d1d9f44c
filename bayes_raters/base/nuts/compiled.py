"""Numba kernels that compile once per install and serve data of any size.

Numba renews a cached kernel only when the kernel's own file changes. After editing a kernel that
another file's kernels call, delete the ``.nbi`` and ``.nbc`` files. An install renews them all.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba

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
