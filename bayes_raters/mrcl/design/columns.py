"""A term's design matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from bayes_raters.common.arrays import Floats


@dataclass(frozen=True, eq=False)
class Columns:
    """A dense or sparse `matrix`, with a row for each rater, item or rating.

    Attributes
    ----------
    topics
        Orthonormal directions that are taken out of `matrix`. The difference would be dense, so it
        is only ever applied, never formed.
    contrasts
        Turns the coefficients of a category's levels into contrasts with the average level.
    unseen, shares
        Marks the rows whose level the fit never saw. Their effect is expected to be the mean of the
        known ones by these `shares`, or 0.
    fresh
        Whether such a level is a new one, with the prior's spread, or any of the known ones.
    """

    matrix: Any
    topics: Floats | None = None
    contrasts: Floats | None = None
    unseen: Floats | None = None
    shares: Floats | None = None
    fresh: bool = True

    @classmethod
    def of(cls, design: Any) -> Columns | None:
        """What a term's design gave: `Columns`, a vector, a matrix or None."""
        if not isinstance(design, Columns | None):
            plain = csr_array(design) if issparse(design) else np.c_[np.asarray(design)]
            design = cls(plain.astype(float))
        return design if design and design.count else None

    @classmethod
    def stack(cls, parts: list[Columns], apart: bool) -> Columns:
        """The rows of each part in turn, with columns of its own if they are `apart`."""
        from scipy import linalg, sparse

        first, matrices = parts[0], [part.matrix for part in parts]
        if len(parts) == 1 or not apart:
            return replace(first, matrix=np.vstack(matrices)) if parts[1:] else first
        dense = all(part.dense for part in parts)
        return cls(
            linalg.block_diag(*matrices) if dense else csr_array(sparse.block_diag(matrices)),
            None if first.topics is None else linalg.block_diag(*[first.topics] * len(parts)),
            first.contrasts,
        )

    @property
    def count(self) -> int:
        """The number of columns."""
        return self.matrix.shape[1]

    @property
    def dense(self) -> bool:
        """Whether `matrix` is a plain array."""
        return isinstance(self.matrix, np.ndarray)

    def without_topics(self, weights: Floats) -> Floats:
        """The part of these column weights that has any effect."""
        return weights if self.topics is None else weights - self.topics @ (self.topics.T @ weights)

    def times(self, weights: Floats) -> Floats:
        """Each row's sum under these weights."""
        return self.matrix @ self.without_topics(weights)

    def transposed_times(self, values: Floats) -> Floats:
        """The transpose of `times`."""
        return self.without_topics(self.matrix.T @ values)

    def information(self, weight: Floats) -> Floats:
        """Each column's sum of squares, with a `weight` per row; approximate with topics."""
        left = 1 if self.topics is None else (1 - np.sum(self.topics**2, axis=1)).clip(0)
        return left * (weight @ self.matrix**2)


def per_draw(linear: Callable[[Floats], Floats], values: Floats) -> Floats:
    """Apply a map of columns along the middle axis of draw × entry × score, in one product."""
    draws, size, scores = values.shape
    result = linear(values.swapaxes(0, 1).reshape(size, draws * scores))
    return result.reshape(len(result), draws, scores).swapaxes(0, 1)
