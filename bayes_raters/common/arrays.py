"""Array types used throughout, and ranking."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.intp]
type Bools = NDArray[np.bool_]


def ranks(values: ArrayLike) -> Ints:
    """The place of each value in their sorted order. Equal values keep their order."""
    return np.argsort(np.argsort(values, kind="stable"))


def first_rows(codes: Ints, count: int) -> Ints:
    """The first row at which each of `count` codes occurs, or -1."""
    first = np.full(count, -1)
    first[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
    return first


def distinct_rows(flags: Bools) -> tuple[Bools, Ints]:
    """The distinct rows of a matrix of booleans, and the position of each row among them."""
    packed = np.ascontiguousarray(np.packbits(flags, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, position = np.unique(keys, return_index=True, return_inverse=True)
    return flags[first], position
