"""Draws from Laplace's approximation, which give a MAP fit its intervals."""

from collections.abc import Iterator

import numpy as np

from bayes_raters.data.arrays import Floats
from bayes_raters.mrcl.design import Coefficients, Design
from bayes_raters.mrcl.evidence import Surface, information_root
from bayes_raters.mrcl.prior import Prior
from bayes_raters.mrcl.scale_spread import ScaleSpread
from bayes_raters.mrcl.solver import Point, Problem, find_mode

_SMALL = 8_000
"""Larger problems get fewer draws, and need fewer simulations, since their bias stands out."""


def approximate_posterior(
    design: Design, prior: Prior, scales: Floats, rng: np.random.Generator
) -> Iterator[Coefficients]:
    """Batches of draws, each at scales that are drawn around the best ones."""
    surface = Surface(Problem(design), prior)
    best = surface.at(scales)
    small = len(design.label) * design.likelihood.scores < _SMALL
    # With 10 or 30 batches at even quantiles of a scale, one lies at each end of its 90% interval.
    batches, each, simulations = (30, 28, 12) if small else (10, 30, 4)
    drawn_scales = np.tile(scales, (batches, 1))
    if prior.learned.any():
        spread = ScaleSpread.around(surface, best, simulations, rng)
        best, drawn_scales[:, best.learned] = spread.centre, spread.draw(batches)
    for drawn in drawn_scales:
        mode = find_mode(surface.problem, drawn, 1e-5, *best.guesses(drawn))
        yield laplace_draws(mode, each, rng, best.skew)


def laplace_draws(
    mode: Point, count: int, rng: np.random.Generator, skew: Floats | None = None
) -> Coefficients:
    """Pairs of opposite draws from the normal approximation at a mode.

    Solving for a randomly perturbed gradient gives a draw with covariance H⁻¹. A logistic
    posterior's mean lies further from zero than its mode, by −H⁻¹ `skew` to first order.
    """
    problem, pairs = mode.problem, count // 2
    noise = rng.standard_normal((problem.slots.size, problem.likelihood.classes, pairs))
    from_prior = np.sqrt(mode.precision)[:, None] * rng.standard_normal((len(mode.theta), pairs))
    pulls = problem.backward(information_root(mode) @ noise) + from_prior
    skew = np.zeros(len(pulls)) if skew is None else skew
    # What a loose solve leaves out lies along the shared weights, and would narrow their intervals.
    solved = mode.solve(np.column_stack([pulls, skew]), 0.003)
    theta = (mode.theta - solved[:, -1])[:, None] + np.hstack([solved[:, :-1], -solved[:, :-1]])
    return problem.coefficients(theta, mode.scales)
