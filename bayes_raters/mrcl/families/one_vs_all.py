"""Several labels as separate yes-or-no questions."""

from functools import cached_property
from typing import Any

import numpy as np

from bayes_raters.base.nuts.algebra import exp, log
from bayes_raters.common.arrays import Floats
from bayes_raters.mrcl.families.family import Categorical


class OneVsAll(Categorical):
    """A logistic model for each label, whose probabilities are normalised when predicting."""

    name = "one-vs-all"
    equation = "P(label k rather than any other) = sigmoid(score[k]), for each label apart"
    binary_case = "logistic"
    canonical = True

    @cached_property
    def basis(self) -> Floats:
        return np.eye(len(self.labels))

    @staticmethod
    def inverse_link(eta: Floats) -> Floats:
        return (1.0 / (1.0 + exp(-eta.ravel()))).reshape(eta.shape)

    def mean(self, eta: Floats) -> Floats:
        alone = self.inverse_link(eta)
        return alone / alone.sum(axis=0)

    @staticmethod
    def log_probability(p: Floats, y: Floats) -> Floats:
        return log(np.abs(1.0 - y - p).ravel()).reshape(p.shape).sum(axis=0)

    @staticmethod
    def gradient(eta: Floats, p: Floats, y: Floats) -> Floats:
        return y - p

    def root(self, eta: Floats, p: Floats) -> Floats:
        return np.sqrt(p * (1 - p)).T[..., None] * self.basis

    def in_pymc(self, y: Floats, score: Any, **parameters: Any) -> tuple[Any, np.ndarray]:
        import pymc as pm

        return pm.Bernoulli.dist(logit_p=score), y.T.astype(int)
