"""Several labels as separate yes-or-no questions."""

import numpy as np

from bayes_raters.data.arrays import Floats
from bayes_raters.mrcl.likelihoods.base import Link, exp


class OneVsAll(Link):
    """Joins a logistic model per label, each fitted alone, by normalising their probabilities."""

    name = "one-vs-all"
    equation = "P(label k rather than any other) = sigmoid(score[k]), fitted label by label"

    @property
    def basis(self) -> Floats:
        return np.eye(self.classes)

    @property
    def channels(self) -> int:
        return self.classes

    @staticmethod
    def probabilities(eta: Floats) -> Floats:
        alone = 1 / (1 + exp(-eta))
        return alone / alone.sum(axis=0)
