"""What the solver, the sampler and the predictions need from a likelihood."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayes_raters.data.arrays import Floats

EXP_LIMIT = 300.0


def exp(x: Floats) -> Floats:
    """The exponential, held between bounds whose products stay finite."""
    return np.exp(np.minimum(np.maximum(x, -EXP_LIMIT), EXP_LIMIT))


@dataclass(frozen=True)
class Link(ABC):
    """How a rating's linear predictors give the probability of each label.

    A rating has `channels` predictors. Features and item effects enter the first `scores` of
    them; the others have intercepts only. Arrays have a row per channel or label and a column
    per rating.
    """

    classes: int

    name: ClassVar[str]
    equation: ClassVar[str]

    @property
    def basis(self) -> Floats:
        """Orthonormal columns that turn scores into the values reported: one, or one a label."""
        return np.ones((1, 1))

    @property
    def scores(self) -> int:
        """How many predictors depend on the item."""
        return self.basis.shape[1]

    @property
    def channels(self) -> int:
        """How many predictors a rating has."""
        return self.classes - 1

    @staticmethod
    @abstractmethod
    def probabilities(eta: Floats) -> Floats:
        """Each label's probability."""


class Likelihood(Link):
    """A link that can be fitted.

    `probabilities` and `gradient` run as NumPy in the solver and are compiled by Numba for the
    sampler, so they may call only `exp` and what both understand.
    """

    @staticmethod
    @abstractmethod
    def gradient(eta: Floats, p: Floats, target: Floats) -> Floats:
        """The gradient in `eta` of the sum of ``target * log(p)``."""

    @abstractmethod
    def pymc_logits(self, score: Any, spacing: Any) -> Any:
        """Log probabilities up to a constant, rating × label, from the reported values."""

    def root(self, eta: Floats, p: Floats) -> Floats:
        """B, rating × channel × label, such that BBᵀ is each rating's Fisher information."""
        root = np.empty((eta.shape[1], len(eta), len(p)))
        for label in range(len(p)):
            target = np.zeros(p.shape)
            np.sqrt(p[label], out=target[label])
            root[:, :, label] = self.gradient(eta, p, target).T
        return root

    def information(self, eta: Floats, p: Floats) -> Floats:
        """Each rating's Fisher information, rating × channel × channel."""
        root = self.root(eta, p)
        return root @ root.mT
