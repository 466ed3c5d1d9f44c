"""The posterior of the learned scales, from the slope of Laplace's evidence.

That evidence leans towards small scales where each effect has few ratings. The exact slope would
average zero over labels simulated at the same scales, so its average there is its bias.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from bayes_raters.base.scores import ratio
from bayes_raters.data.arrays import Floats, ranks
from bayes_raters.data.simulate import draw_labels
from bayes_raters.mrcl.evidence import Evidence, Surface
from bayes_raters.mrcl.solver import Problem

_NUDGE = 0.3
"""The step, in standard deviations, over which the evidence's curvature is measured."""

_BELOW, _ABOVE = (-3.5, -2, -1), (1.5, 3.5, 6, 10)
"""Where a scale's profile is measured, in standard deviations from the centre."""

_MATERIAL = 0.25
"""A bias of this many standard deviations is measured again at each step up the profile."""

_NEGLIGIBLE = 4.0
"""A profile ends once its log density has fallen this far."""


@dataclass(frozen=True, eq=False)
class ScaleSpread:
    """The evidence at the `centre`, with its slope's `bias` and the log scales' `covariance`."""

    surface: Surface
    centre: Evidence
    bias: Floats
    covariance: Floats
    simulations: int
    rng: np.random.Generator

    @classmethod
    def around(
        cls, surface: Surface, best: Evidence, simulations: int, rng: np.random.Generator
    ) -> ScaleSpread:
        """Move from the evidence's own best scales to where its slope is all bias."""
        step = _covariance(surface, best) @ (best.slope - _bias(surface, best, simulations, rng))
        centre = surface.near(best, np.exp(step.clip(-0.7, 0.7)))
        bias = _bias(surface, centre, simulations, rng)
        return cls(surface, centre, bias, _covariance(surface, centre), simulations, rng)

    def draw(self, count: int) -> Floats:
        """Draw × learned scale: each at even quantiles of its own profile, and correlated."""
        normal = self.rng.multivariate_normal(np.zeros(len(self.bias)), self.covariance, count)
        ratios = [self._quantiles(k, (ranks(z) + 0.5) / count) for k, z in enumerate(normal.T)]
        return self.centre.mode.scales[self.centre.learned] * np.column_stack(ratios)

    def _quantiles(self, k: int, levels: Floats) -> Floats:
        """Quantiles of a scale over its central value.

        A scale that may be zero is far from normal, so the slope is measured and integrated.
        """
        sd = np.sqrt(self.covariance[k, k])
        if sd < 0.2:
            mean = self.covariance[k] @ (self.centre.slope - self.bias) / 2
            return np.exp([NormalDist(mean, sd).inv_cdf(level) for level in levels])
        knots = [*np.unique((1 + sd * np.array(_BELOW)).clip(0.1)), 1.0]
        slopes = [self._slope(k, knot) for knot in knots]
        for distance in _ABOVE:
            knots.append(1 + sd * distance)
            slopes.append(self._slope(k, knots[-1]))
            grid = np.linspace(max(1 + sd * _BELOW[0], 1e-3), knots[-1], 400)
            log_density = np.cumsum(np.interp(grid, knots, slopes)) * (grid[1] - grid[0])
            if log_density[-1] < log_density.max() - _NEGLIGIBLE:
                break
        mass = np.cumsum(np.exp(log_density - log_density.max()))
        return np.interp(levels, mass / mass[-1], grid)

    def _slope(self, k: int, multiple: float) -> float:
        """Of the log density at this multiple of a scale, as the others follow their ridge."""
        ridge = (self.covariance[k] / self.covariance[k, k]).clip(-1, 1)
        line = 1 + ridge * (multiple - 1)
        ratios = line.clip(0.09)
        there = self.surface.near(self.centre, ratios) if multiple != 1 else self.centre
        bias = self.bias * ratios.clip(max=2) ** 2  # It fades as a scale nears zero.
        if multiple > 1 and self.bias[k] * np.sqrt(self.covariance[k, k]) < -_MATERIAL:
            bias = _bias(self.surface, there, max(2, self.simulations // 3), self.rng, bias)
        # A 1 turns the density of a log into that of the scale itself. The scales that rise with
        # this one get none, since their spread, which is integrated over, grows in proportion.
        slope = there.slope - bias - (ridge < 0)
        return slope @ (ridge * (line == ratios) / ratios) - 1 / multiple


def _bias(
    surface: Surface, at: Evidence, count: int, rng: np.random.Generator, guess: Floats | float = 0
) -> Floats:
    """The mean slope over simulated labels. What may be only noise is shrunk to the `guess`."""
    problem, mode = surface.problem, at.mode
    redrawn, kind = surface.prior.learned[problem.scale], problem.scale
    from_prior = 1 - (mode.scales / surface.prior.value)[at.learned] ** 2
    slopes = []
    for _ in range(count):
        # Each scale's coefficients get exactly their expected size, which removes much noise.
        z = rng.standard_normal(len(kind))
        z *= mode.scales[kind] * np.sqrt(np.bincount(kind)[kind] / np.bincount(kind, z**2)[kind])
        truth = problem.at(np.where(redrawn, z, mode.theta), mode.scales)
        label = draw_labels(truth.p[:, problem.slots.of_rating], rng)
        simulated = Problem(replace(problem.design, label=label))
        slopes.append(Surface(simulated, surface.prior, rng).at(mode.scales).slope - from_prior)
    gap, noise = np.mean(slopes, axis=0) - guess, np.var(slopes, axis=0, ddof=1) / count
    return guess + gap * (1 - ratio(noise, gap**2)).clip(0)


def _covariance(surface: Surface, best: Evidence) -> Floats:
    """The covariance of the log scales, from how the evidence's slope really changes.

    The average information overstates precision, as it holds the ratings' curvature fixed.
    """
    root = np.linalg.cholesky(np.linalg.inv(best.information))
    changes = [best.slope - surface.near(best, np.exp(_NUDGE * axis)).slope for axis in root.T]
    relative = np.array(changes) @ root / _NUDGE
    strength, axes = np.linalg.eigh((relative + relative.T) / 2)
    return root @ (axes / strength.clip(0.1, 4)) @ axes.T @ root.T
