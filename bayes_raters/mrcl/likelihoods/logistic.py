"""Two labels."""

from typing import Any

import numpy as np

from bayes_raters.data.arrays import Floats
from bayes_raters.mrcl.likelihoods.base import Likelihood, exp


class Logistic(Likelihood):
    """The score is the log odds of the second label."""

    name = "logistic"
    equation = "P(second label) = sigmoid(score)"

    @staticmethod
    def probabilities(eta: Floats) -> Floats:
        odds = exp(eta[0])
        p = np.empty((2, len(odds)))
        np.divide(1.0, 1.0 + odds, p[0])
        np.multiply(odds, p[0], p[1])
        return p

    @staticmethod
    def gradient(eta: Floats, p: Floats, target: Floats) -> Floats:
        return (target[1] * p[0] - target[0] * p[1]).reshape(eta.shape)

    def information(self, eta: Floats, p: Floats) -> Floats:
        return (p[0] * p[1])[:, None, None]

    def pymc_logits(self, score: Any, spacing: Any) -> Any:
        return score[:, None] * np.array([0.0, 1.0])
