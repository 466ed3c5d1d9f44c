"""NUTS on the density of density.py, which Numba compiles as it stands."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numba
import numpy as np

from bayes_raters.base.nuts.algebra import Matrix
from bayes_raters.base.nuts.diagnostics import ConvergenceWarning, diagnose
from bayes_raters.base.nuts.sampler import Density, Nuts, status
from bayes_raters.base.nuts.structs import Record, allow_compiling, loader
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.common.arrays import Floats
from bayes_raters.dawid_skene import density, equations
from bayes_raters.dawid_skene.density import Problem, log_density, place
from bayes_raters.dawid_skene.inputs.patterns import starts
from bayes_raters.dawid_skene.posterior import Posterior
from bayes_raters.dawid_skene.results.parameters import name_values

WHITENED = 200
"""The most entries of a position, from the top of the hierarchy, that are made uncorrelated."""

type Draws = dict[str, np.ndarray]


class Target(NamedTuple):
    """The density, and a symmetric map from the sampler's first coordinates to a position's."""

    problem: Problem
    whitening: Matrix


allow_compiling(density, equations)
_load = loader(Target)


def draw(posterior: Posterior, start: Floats, nuts: Nuts) -> tuple[Draws, Draws]:
    """The named variables, chain × draw first, and the sampler's statistics.

    Chains begin around the values `start`, so all of them give each class the same name.
    """
    size = int(posterior.free.sum())
    nuts.require_memory(size, 2 * posterior.prior.answers.size)
    with one_blas_thread():
        problem, whitening = target = prepare(posterior, start)
        positions, stats = nuts.run(Density(callback, Record(target), loops=False), np.zeros(size))
        positions[..., : len(whitening)] = positions[..., : len(whitening)] @ whitening
        shape = positions.shape[:2]
        named = {
            name: np.empty(shape + np.shape(value))
            for name, value in name_values(start, posterior).items()
        }
        for index in np.ndindex(shape):
            for name, value in name_values(place(positions[index], problem)[0], posterior).items():
                named[name][index] = value
    return named, stats


def draw_briefly(posterior: Posterior, start: Floats) -> Draws:
    """Two chains, joined: enough for an interval, for a model that the user never sees."""
    named, stats = draw(posterior, start, Nuts(1000, 300, 2, 0.95, 0, False))
    checks = diagnose({name: named[name] for name in ("prevalence", "confusion")}, stats)
    if checks.rhat > 1.05:
        warnings.warn(
            f"The model was sampled again for this answer, and its R-hat is {checks.rhat:.2f}. "
            "Compare it with the answer of the model's fit.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return {name: np.concatenate(values) for name, values in named.items()}


def draw_from_prior(posterior: Posterior, draws: int, rng: np.random.Generator) -> Draws:
    """One chain from the density in which no item counts.

    The confirmations and the raters' own priors tie the parameters together, so that they cannot
    be drawn one after another.
    """
    silent = posterior.patterns._replace(count=1e-12 * posterior.patterns.count)
    prior, nuts = (
        replace(posterior, patterns=silent),
        Nuts(draws, 300, 1, 0.9, int(rng.integers(2**62)), False, thin=2),
    )
    return draw(prior, prior.guess(starts(silent, prior.prior.answers)[0]), nuts)[0]


def prepare(posterior: Posterior, start: Floats) -> Target:
    """Coordinates in which the posterior around these values is close to standard normal.

    What raters share lies along ridges, which the Hessian of that block straightens. The scales
    stay out of it: how they bear on the rest changes from place to place.
    """
    problem, at = posterior.problem(start, posterior.observed_information(start)), posterior.at
    free, nudge = problem.coordinates.free, 1e-4
    first = free[free < at.skill.start][:WHITENED]
    points = nudge * np.eye(len(first) + 1, len(free), -1)
    gradients = np.array([log_density(point, problem)[1][: len(first)] for point in points])
    others = ~np.isin(first, np.r_[at.log_scales])
    hessian = np.where(
        np.outer(others, others), (gradients[0] - gradients[1:]) / nudge, np.eye(len(first))
    )
    curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    return Target(problem, axes / np.sqrt(np.abs(curvature).clip(0.01)) @ axes.T)


def callback(size: int, position: Any, gradient: Any, value: Any, address: Any) -> int:
    """The log posterior and its gradient, with nutpie's signature."""
    problem, whitening = _load(address)
    plain, result = numba.carray(position, size).copy(), numba.carray(gradient, size)
    plain[: len(whitening)] = whitening @ plain[: len(whitening)]
    value[0], result[:] = log_density(plain, problem)
    result[: len(whitening)] = whitening @ result[: len(whitening)]
    return status(value[0], result)
