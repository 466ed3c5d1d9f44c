"""Ordered labels."""

from typing import Any

import numpy as np

from bayes_raters.data.arrays import Floats
from bayes_raters.mrcl.likelihoods.base import Likelihood, exp


class Ordinal(Likelihood):
    """A cumulative logit. Channel 0 is the score, and channel k the log width of label k.

    The cutpoints lie those widths apart and average zero, so a rater's intercept says where on
    the scale they sit, and their widths how they spread their labels over it.
    """

    name = "ordinal"
    equation = "P(label ≤ k) = sigmoid(cut[rater, k] − score), cuts exp(spacing) apart"

    @staticmethod
    def probabilities(eta: Floats) -> Floats:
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
    def gradient(eta: Floats, p: Floats, target: Floats) -> Floats:
        cuts, size = eta.shape
        slope, below, pull = np.zeros(eta.shape), np.zeros(size), np.zeros(size)
        for k in range(cuts):
            np.positive(pull, slope[k])
            below += p[k]
            pull += target[k] * (1.0 - below) - target[k + 1] * below
        np.negative(pull, slope[0])
        for k in range(1, cuts):
            width = exp(eta[k])
            own = target[k] / (exp(width) - 1.0 + 1e-300)
            np.multiply(width, pull * (k / cuts) - slope[k] + own, slope[k])
        return slope

    def pymc_logits(self, score: Any, spacing: Any) -> Any:
        import pytensor.tensor as pt

        start = pt.zeros((spacing.shape[0], 1))
        cuts = pt.concatenate([start, pt.cumsum(pt.exp(spacing), axis=1)], axis=1)
        below = cuts - cuts.mean(axis=1, keepdims=True) - score[:, None]
        return (
            pt.concatenate([-pt.softplus(-below), start], axis=1)
            + pt.concatenate([start, -pt.softplus(below)], axis=1)
            + pt.concatenate([start, pt.log1mexp(-pt.exp(spacing)), start], axis=1)
        )
