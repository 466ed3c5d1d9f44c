"""The few directions in which the coordinates leave the posterior wide, and their removal.

Each rater's coefficients are placed as if the other raters' were known. Raters who share most of
their items can move together, against those items, much further than that allows for.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from bayes_raters.base.nuts.algebra import Vector
from bayes_raters.base.nuts.compiled import kernel
from bayes_raters.base.nuts.vectors import combine, project
from bayes_raters.common.arrays import Floats

_MOST = 12
_WIDE, _STEP = 1.8, 4.0
"""The standard deviation from which a direction is stretched, and the step that measures it."""


def find_ridges(gradient: Callable[[Floats], Floats], start: Floats, scales: int) -> Floats:
    """Rows R such that x + RᵀRx takes a standard normal to the posterior's width along each.

    They are the Hessian's smallest eigenvectors, by Lanczos iteration, at fixed `scales`. The
    Hessian is averaged over points as far from the mode as draws are.
    """
    rng, size = np.random.default_rng(0), len(start) - scales
    offsets = np.pad(rng.standard_normal((2, size)), ((0, 0), (scales, 0)))
    points = start + np.vstack([offsets, -offsets])
    there = np.sum([gradient(point) for point in points], axis=0)
    if size < 2 or not np.isfinite(there).all():
        return np.empty((0, len(start)))

    def curved(vector: Floats, step: float = 1e-5) -> Floats:
        nearby = sum(map(gradient, points + step * np.pad(vector, (scales, 0))))
        return (there - nearby)[scales:] / (step * len(points))

    # The tolerance is relative, so the eigenvalues are moved away from 0.
    hessian = LinearOperator((size, size), lambda vector: vector + curved(vector), dtype=float)
    axes = eigsh(hessian, min(_MOST, size - 1), which="SA", v0=offsets[0, scales:], tol=0.05)[1].T
    # Over a long step, a direction that is flat only close to those points shows its walls.
    secants = np.array([u @ (curved(u, _STEP) + curved(u, -_STEP)) / 2 for u in axes])
    wide = (secants > 0) & (secants < _WIDE**-2)
    return np.pad(axes[wide] * np.sqrt(secants[wide, None] ** -0.5 - 1), ((0, 0), (scales, 0)))


@kernel
def stretch(ridges: Vector, x: Vector) -> None:
    """``x += RᵀRx``, for flattened rows. The map is symmetric, so it serves gradients too."""
    along = np.zeros(len(ridges) // len(x))
    project(along, ridges, x)
    combine(x, ridges, along)
