"""A Gaussian approximation to the posterior, which gives a MAP fit its intervals.

Laplace's approximation is too near zero and too narrow where each effect has few ratings, and
favours scales that are too small. So the gradient and the curvature of the likelihood are averaged
over draws of the approximation itself. That is the variational Gaussian approximation of Opper and
Archambeau (2009), with Laplace's as its first step.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayes_raters.common.arrays import Floats
from bayes_raters.common.memory import require_memory
from bayes_raters.mrcl.design.coefficients import Coefficients
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.optimize.marginal_likelihood import Estimate, MarginalLikelihood, marginal_of
from bayes_raters.mrcl.optimize.newton import Point, Problem, find_mode
from bayes_raters.mrcl.optimize.quadrature import ItemIntegrals
from bayes_raters.mrcl.optimize.scale_posterior import draw_steps

_SMALL = 8_000
"""Problems with more linear predictors than this get fewer draws."""


class Variational(MarginalLikelihood):
    """The variational bound in place of Laplace's marginal likelihood. Its noise is fixed too."""

    def __init__(self, problem: Problem, pairs: int, rng: np.random.Generator) -> None:
        super().__init__(problem)
        self._perturbation = _noise(problem, pairs, rng)

    def settle(self, known: Estimate, step: Floats) -> Point:
        """The mean after this step in the log scales: the draws are renewed, and then the mean."""
        scales, guesses = known.scales_at(step), (known.mode.theta, known.guess(step))
        point = known.mode.problem.best_of(scales, *guesses)
        spread = self.problem.forward(_deviations(point, *self._perturbation, 0.03)).T
        nodes = [(0.5 / len(spread), gap) for gap in (*spread, *-spread)]
        return find_mode(self.problem.averaged(nodes), scales, 1e-6, point.theta)

    def near(self, known: Estimate, step: Floats) -> Estimate:
        there, design = self.of(self.settle(known, step), known.solved), self.problem.design
        if (term := design.item_effects) is None:
            return there
        # An item's effect is far from normal if its few ratings all agree, which quadrature sees.
        ratings = self.problem.slots.of_rating
        own = self.priors.learned == self.priors.place[term.name]

        def gain(step: Floats) -> float:
            point = self.problem.at(there.guess(step), there.scales_at(step))
            effects, scale = point.coefficients[term][0], point.coefficients.scale_of(term)
            return ItemIntegrals(
                design.family, point.eta[:, ratings], design.y, design.item, effects,
                np.broadcast_to(scale, effects.shape), there.mode.information[ratings],
            ).beyond_gaussian()  # fmt: skip

        return replace(
            there, gradient=there.gradient + own * (gain(1e-4 * own) - gain(0.0 * own)) / 1e-4
        )


def approximate_posterior(
    design: Design, scales: Floats, rng: np.random.Generator
) -> Iterator[Coefficients]:
    """Batches of draws, each at scales that are drawn from their own posterior."""
    size, learned = len(design.item) * design.family.predictors, design.priors.learned
    batches, each = (30, 28) if size < _SMALL else (10, 30)
    count = len((problem := Problem(design)).scale)
    require_memory(
        8 * count * each * (2 * batches + 13),  # The draws, their joined copy, and one solve.
        f"Finding intervals for {count:,} coefficients",
        "Use fewer features, or fit.weights, which has no intervals.",
    )
    bound = Variational(problem, int(np.clip(2 * _SMALL // size, 3, 12)), rng)
    centre = bound.near(marginal_of(bound.problem).at(scales), np.zeros(len(learned)))
    steps = np.zeros((batches, each, 0))
    if len(learned):
        centre = bound.climb(centre)
        steps = draw_steps(bound, centre, batches, each, rng)
    for batch in steps:
        step = np.median(batch, axis=0)
        drawn = normal_draws(bound.settle(centre, step), each, rng)
        drawn.scales[:, learned] *= np.exp(batch - step)
        yield drawn


def normal_draws(point: Point, count: int, rng: np.random.Generator) -> Coefficients:
    """Antithetic pairs of draws around a point, with covariance H⁻¹."""
    # What a loose solve leaves out lies along the shared weights, and would narrow their intervals.
    deviations = _deviations(point, *_noise(point.problem, count // 2, rng), 0.003)
    theta = point.theta[:, None] + np.hstack([deviations, -deviations])
    return point.problem.coefficients(theta, point.scales)


def _noise(problem: Problem, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    shape = problem.slots.size, problem.root_width, count
    return rng.standard_normal(shape), rng.standard_normal((len(problem.scale), count))


def _deviations(point: Point, of_ratings: Floats, of_prior: Floats, tolerance: float) -> Floats:
    """Solving for a randomly perturbed gradient gives a draw with covariance H⁻¹."""
    from_prior = np.sqrt(point.precision)[:, None] * of_prior
    return point.solve(point.through_root(of_ratings) + from_prior, tolerance)
