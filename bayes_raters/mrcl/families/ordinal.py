"""Ordered labels."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_raters.base.nuts.algebra import exp
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.families.family import Categorical, Parameter
from bayes_raters.mrcl.terms import ATTRIBUTE_INTERCEPT


class Ordinal(Categorical):
    """The cumulative logit, or proportional odds. `spacing` is the log width of each inner label.

    The cutpoints lie those widths apart and average zero, so a rater's intercept says where on
    the scale they sit, and their widths how they spread their labels over it.
    """

    name = "ordinal"
    equation = "P(label ≤ k) = sigmoid(cut[rater, k] − score), cuts exp(spacing) apart"
    parameters = (Parameter("spacing", ("inner_label",), "Normal(0, 1)", 0.5, ATTRIBUTE_INTERCEPT),)
    binary_case = "logistic"

    @classmethod
    def of(cls, data: Ratings) -> Self:
        if not data.ordered:
            raise InputError(
                "The ordinal likelihood needs the labels' order. Give it when reading the ratings "
                "(order=[...], --order), or use an ordered categorical."
            )
        return super().of(data)

    @cached_property
    def coords(self) -> dict[str, pd.Index]:
        return {"label": self.labels, "inner_label": self.labels[1:-1]}

    @staticmethod
    def inverse_link(eta: Floats) -> Floats:
        cuts, size = eta.shape
        width = exp(eta[1:].ravel()).reshape((cuts - 1, size))
        excess = eta[0].copy()
        for k in range(1, cuts):
            excess += width[k - 1] * (1 - k / cuts)
        # sigmoid(a) − sigmoid(b) as a product, which keeps its precision in the tails.
        p, factor = np.empty((cuts + 1, size)), np.ones(size)
        for k in range(cuts):
            odds = exp(excess)
            below = 1.0 / (1.0 + odds)
            np.multiply(factor, below, p[k])
            factor = odds * below
            if k < cuts - 1:
                factor *= 1.0 - exp(-width[k])
                excess -= width[k]
        np.positive(factor, p[cuts])
        return p

    @staticmethod
    def gradient(eta: Floats, p: Floats, y: Floats) -> Floats:
        cuts, size = eta.shape
        gradient, below, in_cuts = np.zeros(eta.shape), np.zeros(size), np.zeros(size)
        for k in range(cuts):
            np.positive(in_cuts, gradient[k])
            below += p[k]
            in_cuts += y[k] * (1.0 - below) - y[k + 1] * below
        np.negative(in_cuts, gradient[0])
        for k in range(1, cuts):
            width = exp(eta[k])
            own = y[k] / (exp(width) - 1.0 + 1e-300)
            np.multiply(width, in_cuts * (k / cuts) - gradient[k] + own, gradient[k])
        return gradient

    def residuals(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        p, grade = self.mean(eta), np.arange(len(y))
        return (grade @ (y - p)) ** 2, grade**2 @ p - (grade @ p) ** 2

    def in_pymc(self, y: Floats, score: Any, **parameters: Any) -> tuple[Any, np.ndarray]:
        import pymc as pm
        import pytensor.tensor as pt

        widths = pt.exp(parameters["spacing"])
        cuts = pt.concatenate([pt.zeros_like(widths[:, :1]), widths.cumsum(axis=1)], axis=1)
        cuts -= cuts.mean(axis=1, keepdims=True)
        return pm.OrderedLogistic.dist(score, cuts), y.argmax(axis=0)
