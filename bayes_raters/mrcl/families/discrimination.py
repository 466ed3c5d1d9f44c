"""Any family, with a discrimination for each rater, as in two-parameter item response models."""

from __future__ import annotations

from typing import Any

import numpy as np

from bayes_raters.common.arrays import Floats
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.families.family import Family, Parameter
from bayes_raters.mrcl.terms import BIAS, GAIN, SCORE

DISCRIMINATION = Parameter(GAIN, (), None, 0.5)
"""A rater's discrimination is 1 + gain. The ratings cannot tell larger gains from wider item
scores, so the gains are conditioned on averaging 0 over the ratings."""


def amplify(eta: Floats, scores: int) -> Floats:
    """The inner family's predictors, in which each score is its bias + (1 + gain) × itself."""
    own, factor = eta[: -1 - scores].copy(), 1.0 + eta[-1]
    for k in range(scores):
        np.add(own[k] * factor, eta[len(own) + k], own[k])
    return own


def through_gain(by_own: Floats, eta: Floats, scores: int) -> Floats:
    """A gradient in `eta`, from one in `amplify`'s result."""
    gradient, factor, by_gain = np.empty(eta.shape), 1.0 + eta[-1], np.zeros(eta.shape[1])
    for k in range(len(by_own)):
        np.positive(by_own[k], gradient[k])
    for k in range(scores):
        np.positive(by_own[k], gradient[len(by_own) + k])
        np.multiply(by_own[k], factor, gradient[k])
        by_gain += by_own[k] * eta[k]
    np.positive(by_gain, gradient[-1])
    return gradient


class Discriminating(Family):
    """The `inner` family, with the biases and then the gain after its linear predictors."""

    inner: Family
    averaged = True

    def __init__(self, inner: Family) -> None:
        kept = "labels", "unit", "name", "equation", "basis", "coords", "noise_variance"
        end = inner.predictors + inner.scores
        vars(self).update(
            {name: getattr(inner, name) for name in kept},
            inner=inner,
            parameters=(*inner.parameters, DISCRIMINATION),
            dims=inner.dims | {BIAS: inner.dims[SCORE], GAIN: ()},
            rows=inner.rows | {BIAS: slice(inner.predictors, end), GAIN: slice(end, end + 1)},
        )

    def _own(self, eta: Floats) -> Floats:
        return amplify(eta, self.scores)

    def response(self, data: Ratings) -> Floats:
        return self.inner.response(data)

    def inverse_link(self, eta: Floats) -> Floats:  # type: ignore[override]
        return self.inner.inverse_link(self._own(eta))

    def log_probability(self, p: Floats, y: Floats) -> Floats:  # type: ignore[override]
        return self.inner.log_probability(p, y)

    def gradient(self, eta: Floats, p: Floats, y: Floats) -> Floats:  # type: ignore[override]
        return through_gain(self.inner.gradient(self._own(eta), p, y), eta, self.scores)

    def root(self, eta: Floats, p: Floats) -> Floats:
        columns = self.inner.root(self._own(eta), p).T
        return np.array([through_gain(column, eta, self.scores) for column in columns]).T

    def mean(self, eta: Floats) -> Floats:
        return self.inner.mean(self._own(eta))

    def draw(self, eta: Floats, rng: np.random.Generator) -> np.ndarray:
        return self.inner.draw(self._own(eta), rng)

    def log_predictive(self, eta: Floats, y: Floats) -> Floats:
        return self.inner.log_predictive(self._own(eta), y)

    def residuals(self, eta: Floats, y: Floats) -> tuple[Floats, Floats]:
        return self.inner.residuals(self._own(eta), y)

    def in_pymc(self, y: Floats, score: Any, **parameters: Any) -> tuple[Any, np.ndarray]:
        import pytensor.tensor as pt

        factor = pt.shape_padright(1 + parameters.pop(GAIN), score.ndim - 1)
        return self.inner.in_pymc(y, parameters.pop(BIAS) + factor * score, **parameters)
