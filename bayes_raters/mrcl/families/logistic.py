"""Two labels."""

from typing import Any

import numpy as np

from bayes_raters.base.nuts.algebra import exp
from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.families.family import Categorical


class Logistic(Categorical):
    """Bernoulli with the logit link: the score is the log odds of the second label."""

    name = "logistic"
    equation = "P(second label) = sigmoid(score)"
    most_labels = 2
    canonical = True

    @staticmethod
    def inverse_link(eta: Floats) -> Floats:
        odds = exp(eta[0])
        p = np.empty((2, len(odds)))
        np.divide(1.0, 1.0 + odds, p[0])
        np.multiply(odds, p[0], p[1])
        return p

    @staticmethod
    def gradient(eta: Floats, p: Floats, y: Floats) -> Floats:
        return (y[1] * p[0] - y[0] * p[1]).reshape(eta.shape)

    def information(self, eta: Floats, p: Floats) -> Floats:
        return (p[0] * p[1])[:, None, None]

    def in_pymc(self, y: Floats, score: Any, **parameters: Any) -> tuple[Any, np.ndarray]:
        import pymc as pm

        return pm.Bernoulli.dist(logit_p=score), y.argmax(axis=0)
