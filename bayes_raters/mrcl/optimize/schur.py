"""The Schur complement of each rater's block of the Hessian, XᵀWX + Λ, for a batch of raters.

X holds the features of a rater's items, W the curvature of each rating, and Λ the prior
precisions. Arrays of coefficients are rater × feature × column, with the intercept last.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_raters.common.arrays import Floats

type Solve = Callable[[Floats], Floats]

WEAK = 0.3
"""Below this ratio of information to prior, a few more iterations cost less than an inverse."""


@dataclass(frozen=True, eq=False)
class Exact:
    """Blocks with their `inverse`. `passed` is what they add to the shared block."""

    inverse: Solve
    prior: Floats
    passed: Floats

    def absorbed(self, right: Floats) -> Floats:
        """The part of the raters' right-hand sides that the shared coefficients need not meet."""
        return right - self.prior * self.inverse(right)

    def solve(self, right: Floats, inherited: Floats) -> Floats:
        """The raters' own coefficients, given what they inherit from the shared ones."""
        return self.inverse(right + self.prior * inherited) - inherited


@dataclass(frozen=True, eq=False)
class Weak:
    """Blocks whose slopes the prior holds so firmly that only the intercept is eliminated.

    `passed` leaves out XᵀWX, which is cheaper to sum item by item.
    """

    variance: Floats
    coupling: Floats
    passed: Floats

    def absorbed(self, right: Floats) -> Floats:
        """As `Exact.absorbed`."""
        return self.coupling * right[:, -1:]

    def solve(self, right: Floats, inherited: Floats) -> Floats:
        """As `Exact.solve`."""
        own = self.variance * right
        own[:, -1:] -= self.coupling.mT @ inherited
        return own


@dataclass(frozen=True, eq=False)
class RaterBlocks:
    """The features `x` of each rater's items: rater × rating × feature."""

    x: Floats

    @cached_property
    def _mean_square(self) -> Floats:
        squares = np.einsum("nmd,nmd->nd", self.x, self.x)
        return squares / squares[:, -1:].clip(1)

    @cached_property
    def _gram(self) -> Floats:
        return self.x[..., :-1] @ self.x[..., :-1].mT

    def eliminate(self, weight: Floats, prior: Floats) -> Exact | Weak:
        """Factorise in the cheapest way that serves, given W (rater × rating) and Λ."""
        x, (raters, ratings, size) = self.x, self.x.shape
        diagonal = weight.sum(axis=1, keepdims=True) * self._mean_square
        if diagonal[:, :-1].sum() < WEAK * prior[0] * raters * min(ratings, size):
            variance, with_intercept = 1 / (diagonal + prior), (weight[:, None] @ x)[:, 0]
            coupling = with_intercept * variance[:, -1:]
            return Weak(variance[..., None], coupling[..., None], -with_intercept.T @ coupling)

        prior = prior[:, None]
        if ratings >= size:
            information = (x.mT * weight[:, None]) @ x
            inverse = np.linalg.inv(information + prior * np.eye(size))
            passed = inverse.reshape(-1, size).T @ information.reshape(-1, size)
            return Exact(inverse.__matmul__, prior, prior * passed)

        # With fewer ratings than features, Woodbury's identity leaves a system of that size.
        root = np.sqrt(weight)[..., None]
        outer = root * root.mT
        kernel = outer * (self._gram / prior[0] + 1 / prior[-1]) + np.eye(ratings)
        middle = (outer * np.linalg.inv(kernel)) @ x
        return Exact(
            lambda right: (right - x.mT @ (middle @ (right / prior))) / prior,
            prior,
            x.reshape(-1, size).T @ middle.reshape(-1, size),
        )
