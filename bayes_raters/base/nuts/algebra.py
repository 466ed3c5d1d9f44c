"""The few array operations that NumPy and Numba spell differently.

A density written with these and with plain arithmetic runs as it stands, with no compiler to wait
for, and structs.py lets Numba compile the very same function for the sampler.
"""

import numpy as np
from scipy.sparse import csr_array

type Vector = np.ndarray[tuple[int], np.dtype[np.float64]]
type Singles = np.ndarray[tuple[int], np.dtype[np.float32]]
type Matrix = np.ndarray[tuple[int, int], np.dtype[np.float64]]
type Table = np.ndarray[tuple[int, int, int], np.dtype[np.float64]]
type Index = np.ndarray[tuple[int], np.dtype[np.int64]]

EXP_LIMIT = 300.0


def exp(x: np.ndarray) -> np.ndarray:
    """The exponential, held between bounds whose products stay finite."""
    return np.exp(np.minimum(np.maximum(x, -EXP_LIMIT), EXP_LIMIT))


def log(x: np.ndarray) -> np.ndarray:
    """The logarithm of a probability, kept finite at 0."""
    return np.log(x + 1e-300)


def times(sparse: csr_array, dense: Matrix) -> Matrix:
    """``sparse @ dense``."""
    return sparse @ dense


def transposed_times(sparse: csr_array, dense: Matrix) -> Matrix:
    """``sparse.T @ dense``."""
    return sparse.T @ dense


def flip(matrix: Matrix) -> Matrix:
    """The transpose, stored row by row."""
    return np.ascontiguousarray(matrix.T)


def total(values: np.ndarray) -> np.ndarray:
    """The sum over the first axis. NumPy is slow over a short last one, so short axes go first."""
    return values.sum(axis=0)


def softmax(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities over the first axis, and the log of the sum that normalised them."""
    peak = logits.max(axis=0)
    proba = np.subtract(logits, peak, order="C")
    np.exp(proba, out=proba)
    mass = proba.sum(axis=0)
    proba /= mass
    return proba, peak + np.log(mass)
