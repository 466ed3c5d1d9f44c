"""A preconditioner for the curves, which partly repeat each other and the mean's straight trend."""

import numpy as np

from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.mrcl.prior import Scale
from bayes_raters.mrcl.rater_blocks import Solve


class Overlap:
    """Moves each curve together with the mean weights that cancel its straight part.

    `x` (with its constant) and `curves` have a row per item, which has this `weight`. `scale` is
    the `Scale` of each of the problem's coefficients, among which the mean's come first.
    """

    def __init__(self, x: Floats, curves: Floats, weight: Floats, scale: Ints) -> None:
        both = np.hstack([x, curves])
        both *= np.sqrt(weight / weight.sum())[:, None]
        self.gram, self.size = both.T @ both, x.shape[1]
        self.curves = np.flatnonzero(scale == Scale.CURVE)
        scores = len(self.curves) // curves.shape[1]
        self.rows = np.concatenate([np.arange(self.size * scores), self.curves])
        self.scale = scale[self.rows[::scores]]

    def improve(self, solve: Solve, information: float, scales: Floats) -> Solve:
        """`solve` with the curves' part replaced, given the ratings' total `information`."""
        hessian, size = information * self.gram + np.diag(scales[self.scale] ** -2.0), self.size
        straight = np.linalg.solve(hessian[:size, :size], hessian[:size, size:])
        moves = np.vstack([-straight, np.eye(straight.shape[1])])
        response = moves @ np.linalg.inv(hessian[size:] @ moves)

        def improved(right: Floats) -> Floats:
            solved, pulls = solve(right), right[self.rows].reshape(len(moves), -1)
            solved[self.curves] = 0
            solved[self.rows] += (response @ (moves.T @ pulls)).reshape(len(self.rows), -1)
            return solved

        return improved
