"""Numba kernels that compile once per install and serve data of any size.

A kernel's machine code holds that of all it calls, but Numba's own cache looks only at the kernel's
file. Ours looks at the whole package, so after any edit or upgrade every kernel is compiled anew.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import scipy
from numba.core import caching, ccallback, serialize, sigutils

import bayes_raters

# Reordering lets sums use SIMD. NaN and infinity keep their meaning.
OPTIONS = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, and keep the machine code on disk."""
    return _with_cache(numba.njit(nogil=True, **OPTIONS)(function), function)


@cache
def callback(function: Callable[..., Any], signature: Any, vectorise: bool = True) -> Any:
    """Compile a function for calling through its ``address``.

    Array expressions compile in a third of the time without `vectorise`, and run as fast.
    """
    usual = numba.config.OPT, numba.config.LOOP_VECTORIZE
    try:
        if not vectorise:
            numba.config.OPT, numba.config.LOOP_VECTORIZE = type(usual[0])(1), 0
        # This is numba.cfunc, which would compile before it could be given our cache.
        compiled = ccallback.CFunc(function, sigutils.normalize_signature(signature), {}, OPTIONS)
        _with_cache(compiled, function).compile()
        return compiled
    finally:
        numba.config.OPT, numba.config.LOOP_VECTORIZE = usual


def _with_cache(compiled: Any, function: Callable[..., Any]) -> Any:
    with suppress(RuntimeError):  # Neither the install nor the home directory can be written to.
        compiled._cache = _Cache(function)
    return compiled


class _Cache(caching.FunctionCache):
    """Numba's cache, in the folder that Numba chooses, but with `_CheckedFiles`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        own_file = repr(self._impl.locator.get_source_stamp()).encode()
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _CheckedFiles(stem, _sources() + own_file)


class _CheckedFiles:
    """A file for each compiled form of a function, headed by a checksum of it and of `sources`.

    A file that is stale, damaged or half written fails the check alike, and is then replaced. There
    is no index, so processes that compile at the same time cannot mix their files up.
    """

    def __init__(self, stem: Path, sources: bytes) -> None:
        self.stem, self.sources = stem, sources

    def _path(self, key: Any) -> Path:
        return Path(f"{self.stem}.{sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _checksum(self, code: bytes) -> bytes:
        return sha256(self.sources + code).digest()

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            checksum, code = content[:32], content[32:]
            if checksum == self._checksum(code):
                return pickle.loads(code)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        code = serialize.dumps(compiled)
        with suppress(OSError):  # A full disk costs the next run some time, and no more.
            self._path(key).write_bytes(self._checksum(code) + code)


@cache
def _sources() -> bytes:
    """A digest of the package's files, and of the versions that this process has imported."""
    libraries = bayes_raters, numba, llvmlite, np, scipy
    digest = sha256(repr([library.__version__ for library in libraries]).encode())
    for path in sorted(Path(bayes_raters.__file__).parent.rglob("[!.]*.py")):
        digest.update(path.read_bytes())
    return digest.digest()
