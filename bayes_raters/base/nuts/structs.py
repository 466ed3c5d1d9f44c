"""Numba for densities that read their data from named tuples, and may use algebra.py.

The sampler passes a density one pointer. `Record` lays a named tuple out behind it, as Numba's own
structs, and `loader` gives the function that reads it back with its names.
"""

from collections.abc import Callable
from inspect import isfunction
from types import ModuleType
from typing import Any, NamedTuple, get_type_hints

import numpy as np
from numba import types
from numba.extending import intrinsic, overload, register_jitable
from scipy.sparse import csr_array

from bayes_raters.base.nuts import algebra
from bayes_raters.base.nuts.algebra import Index, Matrix, Singles, Table, Vector
from bayes_raters.base.nuts.compiled import OPTIONS
from bayes_raters.base.workflow.distributions import log_kernel

register_jitable(**OPTIONS)(log_kernel)


class _Sparse(NamedTuple):
    indptr: Index
    indices: Index
    data: Vector
    width: int


_LEAVES: dict[Any, Any] = {
    Index: types.int64[::1],
    Vector: types.float64[::1],
    Singles: types.float32[::1],
    Matrix: types.float64[:, ::1],
    Table: types.float64[:, :, ::1],
    float: types.float64,
    int: types.int64,
    slice: types.slice2_type,
}


def _numba_type(kind: Any) -> Any:
    if kind in _LEAVES:
        return _LEAVES[kind]
    kind = _Sparse if kind is csr_array else kind
    return types.BaseTuple.from_types(list(map(_numba_type, get_type_hints(kind).values())), kind)


def loader(kind: type) -> Any:
    """For compiled code: the function from a `Record`'s address to its named tuple of this kind."""
    record = _numba_type(kind)

    def load(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            cast = builder.bitcast if address == types.voidptr else builder.inttoptr
            pointer = cast(arguments[0], context.get_data_type(record).as_pointer())
            return context.unpack_value(builder, record, pointer)

        return record(address), generate

    return intrinsic(load)


class Record:
    """A named tuple in memory, as the words of ``table``. It keeps the arrays alive."""

    def __init__(self, value: tuple[Any, ...]) -> None:
        self.arrays: list[np.ndarray] = []
        self.table = np.array(self._words(value, _numba_type(type(value))), np.int64)
        self.address = self.table.ctypes.data

    def _words(self, value: Any, kind: Any) -> list[int]:
        if isinstance(value, csr_array):
            value = value.indptr, value.indices, value.data, value.shape[1]
        if isinstance(kind, types.BaseTuple):
            return [word for pair in zip(value, kind, strict=True) for word in self._words(*pair)]
        if isinstance(kind, types.SliceType):
            return [value.start, value.stop, 1]
        array = np.array(value, getattr(kind, "dtype", kind).name, order="C", copy=None)
        if not array.ndim:
            return [int(array.view(np.int64))]
        self.arrays.append(array)
        # Numba's array: no owner, no Python object, then its size, data, shape and strides.
        return [0, 0, array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides]


def allow_compiling(*modules: ModuleType) -> None:
    """Let compiled code call every function that these modules define."""
    for module in modules:
        for function in vars(module).values():
            if isfunction(function) and function.__module__ == module.__name__:
                register_jitable(**OPTIONS)(function)


def _compiled_as(function: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    def register(loops: Callable[..., Any]) -> Any:
        return overload(function, OPTIONS, strict=False)(lambda *_: loops)

    return register


# Unsigned indices spare Numba the check for negative ones.
@_compiled_as(algebra.times)
def _times(sparse: Any, dense: Any) -> Any:
    width, source = np.uint64(dense.shape[1]), dense.ravel()
    result = np.zeros((len(sparse.indptr) - 1, dense.shape[1]))
    for row in range(len(result)):
        for column in range(width):
            entry = 0.0
            for at in range(np.uint64(sparse.indptr[row]), np.uint64(sparse.indptr[row + 1])):
                entry += sparse.data[at] * source[np.uint64(sparse.indices[at]) * width + column]
            result[row, column] = entry
    return result


@_compiled_as(algebra.transposed_times)
def _transposed_times(sparse: Any, dense: Any) -> Any:
    result = np.zeros((sparse.width, dense.shape[1]))
    for row in range(len(dense)):
        for at in range(np.uint64(sparse.indptr[row]), np.uint64(sparse.indptr[row + 1])):
            target, entry = np.uint64(sparse.indices[at]), sparse.data[at]
            for column in range(np.uint64(dense.shape[1])):
                result[target, column] += entry * dense[row, column]
    return result


@_compiled_as(algebra.flip)
def _flip(matrix: Any) -> Any:
    result = np.empty(matrix.shape[::-1])
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            result[column, row] = matrix[row, column]
    return result


@_compiled_as(algebra.total)
def _total(values: Any) -> Any:
    result = np.zeros(values.shape[1:])
    source, target = values.ravel(), result.ravel()
    for first in range(0, len(source), len(target)):
        for at in range(len(target)):
            target[at] += source[np.uint64(first + at)]
    return result


@_compiled_as(algebra.softmax)
def _softmax(logits: Any) -> Any:
    proba, log_mass = np.empty(logits.shape), np.empty(logits.shape[1:])
    source, target, logs = logits.ravel(), proba.ravel(), log_mass.ravel()
    for column in range(len(logs)):
        peak, mass = -np.inf, 0.0
        for at in range(column, len(source), len(logs)):
            peak = max(peak, source[at])
        for at in range(column, len(source), len(logs)):
            target[at] = np.exp(source[at] - peak)
            mass += target[at]
        for at in range(column, len(source), len(logs)):
            target[at] /= mass
        logs[column] = peak + np.log(mass)
    return proba, log_mass
