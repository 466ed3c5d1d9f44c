"""The posterior of the learned scales, from the marginal likelihood near its best.

A variance is far from normal where it may be zero. So the gradient is measured at a few points
along each scale's profile, and integrated.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit, ndtri

from bayes_raters.base.workflow.distributions import log_kernel
from bayes_raters.common.arrays import Floats, ranks
from bayes_raters.mrcl.optimize.marginal_likelihood import Estimate, MarginalLikelihood

_NUDGE = 0.3
"""The step, in standard deviations, over which the curvature is measured."""


_KNOTS = np.array([-2.5, -1, 0, 1.3, 3])
"""Where a profile is measured, in standard deviations from the best value."""


def draw_steps(
    marginal: MarginalLikelihood, best: Estimate, batches: int, each: int, rng: np.random.Generator
) -> Floats:
    """Steps in the log scales, batch × draw × scale.

    Each scale takes even quantiles of its own posterior, and a batch takes neighbouring ones. A
    Gaussian copula joins the scales.
    """
    covariance = _covariance(marginal, best)
    normal = rng.multivariate_normal(0 * best.gradient, covariance, batches)
    steps = []
    for k, z in enumerate(normal.T):
        levels = (ranks(z)[:, None] + (np.arange(each) + 0.5) / each) / batches
        steps.append(_quantiles(marginal, best, covariance, k, levels))
    return np.stack(steps, axis=2)


def _quantiles(
    marginal: MarginalLikelihood, best: Estimate, covariance: Floats, k: int, levels: Floats
) -> Floats:
    """Of the step in one log scale, as the others follow their ridge."""
    from scipy.integrate import cumulative_trapezoid

    priors, sd = marginal.priors, np.sqrt(covariance[k, k])
    if sd < 0.1:
        return covariance[k] @ best.gradient + sd * ndtri(levels)
    ridge, gradients = (covariance[k] / covariance[k, k]).clip(-1, 1), []
    for knot in sd * _KNOTS:
        line = 1 + ridge * np.expm1(knot)
        ratios = line.clip(min(0.1, np.exp(knot)))
        there = marginal.near(best, np.log(ratios)) if knot else best
        # The spread of the scales that rise with this one grows in proportion, and that of those
        # that fall stays as it is, so theirs is the density of the scale and not of its log.
        along = (there.gradient - (ridge < 0)) @ (ridge * (line == ratios) * np.exp(knot) / ratios)
        gradients.append(along - priors.gradient(there.mode.scales)[0][k])
    # Near zero, the likelihood's gradient fades with the square of the scale.
    steps = sd * np.linspace(-14, 8, 900)
    gradient = expit(2 * steps) * np.interp(steps, sd * _KNOTS, gradients / expit(2 * sd * _KNOTS))
    scale = best.mode.scales[priors.learned[k]] * np.exp(steps)
    log_density = cumulative_trapezoid(gradient + 1, steps, initial=0)
    log_density += log_kernel(scale, priors.kernels[:, k])[0]
    mass = cumulative_trapezoid(np.exp(log_density - log_density.max()), initial=0)
    return np.interp(levels, mass / mass[-1], steps)


def _covariance(marginal: MarginalLikelihood, at: Estimate) -> Floats:
    """Of the log scales, from how the gradient really changes.

    The average information overstates their precision, as it holds the ratings' curvature fixed.
    """
    root = np.linalg.cholesky(np.linalg.inv(at.information))
    changes = [at.gradient - marginal.near(at, _NUDGE * axis).gradient for axis in root.T]
    relative = np.array(changes) @ root / _NUDGE
    strength, axes = np.linalg.eigh((relative + relative.T) / 2)
    return root @ (axes / strength.clip(0.1, 4)) @ axes.T @ root.T
