"""Several labels without an order."""

from typing import Any

import numpy as np

from bayes_raters.data.arrays import Floats
from bayes_raters.mrcl.likelihoods.base import Likelihood, exp


class Softmax(Likelihood):
    """A score per label, held as Helmert contrasts, since the sum of the scores has no effect.

    The contrasts are orthonormal, so independent priors on them favour no label.
    """

    name = "softmax"
    equation = "P(label k) ∝ exp(score[k])"

    @property
    def basis(self) -> Floats:
        label, k = np.arange(self.classes)[:, None], np.arange(1, self.classes)
        return (k * (label == k) - (label < k)) / np.sqrt(k * (k + 1))

    @staticmethod
    def probabilities(eta: Floats) -> Floats:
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
    def gradient(eta: Floats, p: Floats, target: Floats) -> Floats:
        weight, slope = np.zeros(eta.shape[1]), np.empty(eta.shape)
        for k in range(len(p)):
            weight += target[k]
        earlier = target[0] - weight * p[0]
        for k in range(1, len(p)):
            residual = target[k] - weight * p[k]
            np.multiply(k * residual - earlier, 1 / np.sqrt(k * (k + 1)), slope[k - 1])
            earlier += residual
        return slope

    def pymc_logits(self, score: Any, spacing: Any) -> Any:
        return score
