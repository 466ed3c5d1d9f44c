"""Several labels without an order."""

from functools import cached_property
from typing import Any

import numpy as np

from bayes_raters.base.nuts.algebra import exp
from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.families.family import Categorical


class Softmax(Categorical):
    """The multinomial logit. Its scores are held as Helmert contrasts, as their sum has no effect.

    The contrasts are orthonormal, so independent priors on them favour no label.
    """

    name = "softmax"
    equation = "P(label k) ∝ exp(score[k])"
    binary_case = "logistic"
    canonical = True
    noise = np.pi**2 / 6  # Each contrast has the variance of one Gumbel variable.

    @cached_property
    def basis(self) -> Floats:
        label, k = np.arange(len(self.labels))[:, None], np.arange(1, len(self.labels))
        return (k * (label == k) - (label < k)) / np.sqrt(k * (k + 1))

    @staticmethod
    def inverse_link(eta: Floats) -> Floats:
        contrasts, size = eta.shape
        p, later, total = np.empty((contrasts + 1, size)), np.zeros(size), np.zeros(size)
        for k in range(contrasts, -1, -1):
            step = eta[k - 1] * (1 / np.sqrt(k * (k + 1)) if k else 0.0)
            np.positive(exp(k * step - later), p[k])
            later += step
            total += p[k]
        share = 1.0 / total
        for k in range(contrasts + 1):
            np.multiply(p[k], share, p[k])
        return p

    @staticmethod
    def gradient(eta: Floats, p: Floats, y: Floats) -> Floats:
        weight, gradient = np.zeros(eta.shape[1]), np.empty(eta.shape)
        for k in range(len(p)):
            weight += y[k]
        earlier = y[0] - weight * p[0]
        for k in range(1, len(p)):
            residual = y[k] - weight * p[k]
            np.multiply(k * residual - earlier, 1 / np.sqrt(k * (k + 1)), gradient[k - 1])
            earlier += residual
        return gradient

    def draw(self, eta: Floats, rng: np.random.Generator) -> np.ndarray:
        scores = self.reported(eta.T)
        return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)

    def in_pymc(self, y: Floats, score: Any, **parameters: Any) -> tuple[Any, np.ndarray]:
        import pymc as pm

        return pm.Categorical.dist(logit_p=score), y.argmax(axis=0)
