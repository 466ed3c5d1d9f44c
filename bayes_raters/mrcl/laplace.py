"""Draws from Laplace's approximation, which give a MAP fit its intervals."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from bayes_raters.base.scores import ratio
from bayes_raters.data.arrays import Floats
from bayes_raters.data.simulate import draw_labels
from bayes_raters.mrcl.design import Coefficients, Design
from bayes_raters.mrcl.evidence import Evidence, Surface, information_root
from bayes_raters.mrcl.prior import Prior
from bayes_raters.mrcl.solver import Point, Problem, find_mode

_SMALL = 8_000
"""Larger problems get fewer draws, and need fewer simulations, since their bias stands out."""

_NUDGE = 0.3
"""The step, in standard deviations, over which the evidence's curvature is measured."""


def approximate_posterior(
    design: Design, prior: Prior, scales: Floats, rng: np.random.Generator
) -> Iterator[Coefficients]:
    """Batches of draws, each at scales that are drawn around the best ones."""
    surface = Surface(Problem(design), prior)
    best = surface.at(scales)
    small = len(design.label) * design.likelihood.scores < _SMALL
    batches, each, simulations = (40, 20, 12) if small else (20, 10, 4)
    drawn_scales = np.tile(scales, (batches, 1))
    if prior.learned.any():
        covariance = _covariance(surface, best)
        step = -covariance @ _bias(surface, best, simulations, rng)
        best = surface.near(best, np.exp(step.clip(-0.7, 0.7)))
        drawn_scales[:, best.learned] = _draw_scales(surface, best, covariance, batches, rng)
    for drawn in drawn_scales:
        mode = find_mode(surface.problem, drawn, 1e-6, *best.guesses(drawn))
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
    solved = mode.solve(np.column_stack([pulls, skew]), 0.02)
    theta = (mode.theta - solved[:, -1])[:, None] + np.hstack([solved[:, :-1], -solved[:, :-1]])
    return problem.coefficients(theta, mode.scales)


def _bias(surface: Surface, best: Evidence, count: int, rng: np.random.Generator) -> Floats:
    """The mean slope of the approximate evidence, over labels simulated at the best scales.

    The exact slope would average zero. This one leans towards small scales where each effect has
    few ratings. A mean that may be only noise is shrunk to zero.
    """
    problem, mode = surface.problem, best.mode
    redrawn = surface.prior.learned[problem.scale]
    from_prior = 1 - (mode.scales / surface.prior.value)[best.learned] ** 2
    slopes = []
    for _ in range(count):
        theta = np.where(redrawn, rng.normal(0, mode.scales[problem.scale]), mode.theta)
        label = draw_labels(problem.at(theta, mode.scales).p[:, problem.slots.of_rating], rng)
        simulated = Problem(replace(problem.design, label=label))
        slopes.append(Surface(simulated, surface.prior).at(mode.scales).slope - from_prior)
    mean, noise = np.mean(slopes, axis=0), np.var(slopes, axis=0, ddof=1) / count
    return mean * (1 - ratio(noise, mean**2)).clip(0)


def _draw_scales(
    surface: Surface, best: Evidence, covariance: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Draw × learned scale: each at even quantiles of its own profile, and correlated."""
    normal = rng.multivariate_normal(np.zeros(len(covariance)), covariance, count)
    levels = (np.argsort(np.argsort(normal, axis=0), axis=0) + 0.5) / count
    ratios = [_quantiles(surface, best, k, row, levels[:, k]) for k, row in enumerate(covariance)]
    return best.mode.scales[best.learned] * np.column_stack(ratios)


def _covariance(surface: Surface, best: Evidence) -> Floats:
    """The covariance of the log scales, from how the evidence's slope really changes.

    The average information overstates precision, as it holds the ratings' curvature fixed.
    """
    root = np.linalg.cholesky(np.linalg.inv(best.information))
    changes = [best.slope - surface.near(best, np.exp(_NUDGE * axis)).slope for axis in root.T]
    relative = np.array(changes) @ root / _NUDGE
    strength, axes = np.linalg.eigh((relative + relative.T) / 2)
    return root @ (axes / strength.clip(0.1, 4)) @ axes.T @ root.T


def _quantiles(
    surface: Surface, best: Evidence, k: int, covariance: Floats, levels: Floats
) -> Floats:
    """Quantiles of a scale over its best value, from the evidence along the ridge of the others.

    A scale that may be zero is far from normal, so the slope is measured and integrated. What
    slope is left at `best` is bias, which fades as a scale nears zero.
    """
    sd = np.sqrt(covariance[k])
    if sd < 0.2:
        return np.exp([NormalDist(0, sd).inv_cdf(level) for level in levels])
    ridge = (covariance / covariance[k]).clip(-1, 1)
    knots = np.unique((1 + sd * np.array([-3.5, -2, -1, 1.5, 3.5])).clip(0.1))
    slopes = []
    for knot in knots:
        line = 1 + ridge * (knot - 1)
        ratios = line.clip(0.09)
        slope = surface.near(best, ratios).slope - best.slope * np.minimum(ratios, 1) ** 2
        # The 1 turns the density of a log into that of the scale itself.
        slopes.append((slope - 1) @ (ridge * (line == ratios) / ratios))
    grid = np.linspace(max(1 - 3.5 * sd, 1e-3), knots[-1], 400)
    at = np.searchsorted(knots, 1)
    slope = np.interp(grid, np.insert(knots, at, 1), np.insert(slopes, at, -ridge.sum()))
    log_density = np.cumsum(slope) * (grid[1] - grid[0])
    mass = np.cumsum(np.exp(log_density - log_density.max()))
    return np.interp(levels, mass / mass[-1], grid)
