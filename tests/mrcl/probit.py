"""A whole family in one file, as docs/architecture.md describes."""

import numpy as np
from scipy.special import ndtr

from bayes_raters.mrcl.families import Categorical


class Probit(Categorical):
    name = "probit"
    equation = "P(second label) = Φ(score)"
    most_labels = 2
    noise = 1.0

    @staticmethod
    def inverse_link(eta):
        return np.vstack((ndtr(-eta[0]), ndtr(eta[0])))

    @staticmethod
    def gradient(eta, p, y):
        return (
            np.exp(-(eta**2) / 2)
            / np.sqrt(2 * np.pi)
            * (y[1] / (p[1] + 1e-300) - y[0] / (p[0] + 1e-300))
        )

    def in_pymc(self, y, score):
        import pymc as pm

        return pm.Bernoulli.dist(pm.math.invprobit(score)), y[1].astype(int)
