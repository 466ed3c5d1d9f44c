"""What the solver, the sampler and the predictions need from a response distribution.

Arrays have a column for each rating. `eta` has a row for each linear predictor, `p` holds the
distribution's own parameters, and `y` is the coded response.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from bayes_raters.base.nuts.algebra import log
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, setting
from bayes_raters.data.ratings import Ratings
from bayes_raters.data.simulate import draw_labels
from bayes_raters.mrcl.terms import BIAS, SCORE, Scale

FAMILIES: dict[str, type[Family]] = {}


class Parameter(NamedTuple):
    """A parameter that each rater has: the prior of its `mean`, and its `Scale`'s `width`."""

    name: str
    dims: tuple[str, ...]
    mean: str | None
    width: float
    attributes: Scale | None = None
    """The scale of attributes' effects on it, if that is not one of its own."""


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """How a rating follows from its linear predictors: the scores, then the `parameters`.

    The three static methods run as NumPy in the solver and are compiled by Numba for the sampler.
    So they may use only what both understand, `exp`, `log` and `ndtr` of a vector, and functions
    of that kind in the family's own file.
    """

    labels: pd.Index
    unit: float = 1.0
    """What a score of 1 is in the values that a fit reports, and in the user's priors."""

    name: ClassVar[str]
    equation: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    binary_case: ClassVar[str | None] = None
    """The family that this one comes down to with two labels."""
    most_labels: ClassVar[int] = 50
    canonical: ClassVar[bool] = False
    """Whether the link is the canonical one, under which Fisher scoring is Newton's method."""
    gain: ClassVar[bool] = False
    """Whether each rater always has a discrimination."""
    averaged: ClassVar[bool] = False
    """Whether a parameter sets a rating's precision, so that a joint mode would overfit it."""
    noise: ClassVar[float] = np.pi**2 / 3
    """The variance of the latent noise that is added to each score."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    @classmethod
    def of(cls, data: Ratings) -> Self:
        """The family for these ratings, if it suits them."""
        data.require_classes(f"The {cls.name} likelihood")
        if len(data.labels) > cls.most_labels:
            raise InputError(
                f"There are {len(data.labels)} labels, and MRCL's {cls.name} likelihood takes up "
                f"to {cls.most_labels}. Merge rare labels, or read scores with "
                f"{setting(label_type='continuous')}."
            )
        return cls(data.labels)

    @abstractmethod
    def response(self, data: Ratings) -> Floats:
        """The ratings as `y`."""

    @staticmethod
    @abstractmethod
    def inverse_link(eta: Floats) -> Floats:
        """The distribution's parameters."""

    @staticmethod
    @abstractmethod
    def log_probability(p: Floats, y: Floats) -> Floats:
        """Of each rating."""

    @staticmethod
    @abstractmethod
    def gradient(eta: Floats, p: Floats, y: Floats) -> Floats:
        """Of each rating's log probability, in `eta`."""

    @abstractmethod
    def root(self, eta: Floats, p: Floats) -> Floats:
        """B, rating × predictor × row of `y`, such that BBᵀ is a rating's Fisher information."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """Each label's probability, or in one row the expected rating."""

    @abstractmethod
    def residuals(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Each rating's squared residual, and the expectation of that."""

    @abstractmethod
    def draw(self, eta: Floats, rng: np.random.Generator) -> np.ndarray:
        """Random ratings."""

    @abstractmethod
    def in_pymc(self, y: Floats, score: Any, **parameters: Any) -> tuple[Any, np.ndarray]:
        """The PyMC distribution at these reported values, and what it observes."""

    def information(self, eta: Floats, p: Floats) -> Floats:
        """Each rating's Fisher information, rating × predictor × predictor."""
        root = self.root(eta, p)
        if len(eta) < 5:
            return np.einsum("rak,rbk->rab", root, root)  # Faster for many tiny matrices.
        root = np.ascontiguousarray(root)
        return root @ root.mT

    def log_predictive(self, eta: Floats, y: Floats) -> Floats:
        """The log probability of each rating, as models are compared on it."""
        return self.log_probability(self.inverse_link(eta), y)

    def noise_variance(self, parameters: Floats) -> Floats:
        """`noise` for each rater, given their parameters along the last axis."""
        return np.full(parameters.shape[:-1], self.noise)

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal columns that turn scores into the values reported: one, or one a label."""
        return np.ones((1, 1))

    @property
    def scores(self) -> int:
        """How many scores a rating has."""
        return self.basis.shape[1]

    @cached_property
    def coords(self) -> dict[str, pd.Index]:
        """The names along the dimensions of the scores and the parameters."""
        return {"label": self.labels}

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The last dimension, if any, of the coefficients of each linear predictor."""
        return {SCORE: ("label",) * (self.basis.size > 1)} | dict(p[:2] for p in self.parameters)

    @cached_property
    def rows(self) -> dict[str, slice]:
        """Where the scores and each parameter lie in `eta`."""
        widths = [len(self.coords[p.dims[0]]) if p.dims else 1 for p in self.parameters]
        ends = list(accumulate([0, self.scores, *widths]))
        return dict(zip(self.dims, map(slice, ends, ends[1:]), strict=False))

    @property
    def bias(self) -> slice:
        """Where the raters' intercepts lie in `eta`."""
        return self.rows.get(BIAS, self.rows[SCORE])

    @cached_property
    def predictors(self) -> int:
        """How many rows `eta` has."""
        return max(rows.stop for rows in self.rows.values())

    def unit_of(self, predictor: str) -> float:
        """`unit` for the score, and 1 for a parameter."""
        return self.unit if predictor in (SCORE, BIAS) else 1.0

    def reported(self, values: np.ndarray, predictor: str = SCORE) -> np.ndarray:
        """Coefficients whose last axis runs over a predictor's rows, as a fit reports them."""
        if not self.dims[predictor]:
            return values[..., 0] if self.unit_of(predictor) == 1 else self.unit * values[..., 0]
        return values @ self.basis.T.astype(values.dtype) if predictor in (SCORE, BIAS) else values

    def in_rows(self, values: np.ndarray, predictor: str = SCORE) -> np.ndarray:
        """The inverse of `reported`."""
        if not self.dims[predictor]:
            return (values if self.unit_of(predictor) == 1 else values / self.unit)[..., None]
        return values @ self.basis.astype(values.dtype) if predictor in (SCORE, BIAS) else values


class Categorical(Family):
    """A family of labels: `p` is each label's probability, and `y` is one-hot."""

    def response(self, data: Ratings) -> Floats:
        return (data.label == np.arange(len(self.labels))[:, None]).astype(float)

    def mean(self, eta: Floats) -> Floats:
        return self.inverse_link(eta)

    def residuals(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        p = self.mean(eta)
        return np.square(y - p).sum(axis=0), np.sum(p * (1 - p), axis=0)

    @staticmethod
    def log_probability(p: Floats, y: Floats) -> Floats:
        chosen = p[0] * y[0]
        for k in range(1, len(p)):
            chosen += p[k] * y[k]
        return log(chosen)

    def log_predictive(self, eta: Floats, y: Floats) -> Floats:
        return Categorical.log_probability(self.mean(eta), y)

    def root(self, eta: Floats, p: Floats) -> Floats:
        root = np.empty((len(p), *eta.shape))
        for label in range(len(p)):  # The gradient is linear in y.
            y = np.zeros(p.shape)
            np.sqrt(p[label], out=y[label])
            root[label] = self.gradient(eta, p, y)
        return root.T

    def draw(self, eta: Floats, rng: np.random.Generator) -> np.ndarray:
        return draw_labels(self.mean(eta), rng)
