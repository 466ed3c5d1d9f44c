"""Draws for a point fit's intervals: Laplace's approximation, carried by the delta method."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from bayes_raters.base.nuts.algebra import log
from bayes_raters.base.resources import one_blas_thread
from bayes_raters.common.arrays import Floats
from bayes_raters.common.memory import require_memory
from bayes_raters.dawid_skene.density import Problem, log_density, place
from bayes_raters.dawid_skene.priors import SCALES
from bayes_raters.dawid_skene.results.parameters import name_values
from bayes_raters.dawid_skene.search import Search

RANK = 300
"""The Hessian is exact in this many directions, and so in all of them for most studies."""
DRAWS, VALUES = 2000, 10_000_000
"""A large fit has down to a twentieth of the draws and directions, to hold about so many values."""
NUDGE = 1e-5
PROBES = 24
"""The draws from which the skew of the posterior is estimated."""
_SHARES = "prevalence", "base", "confusion", "clear_confusion", "typical_confusion"


def approximate(search: Search, centre: Mapping[str, Floats] | None = None) -> dict[str, Floats]:
    """The named variables, draws first. Shares are normal in their logs, and the rest as they are.

    Draws come in antithetic pairs about the posterior's mean, or about another estimate's
    `centre`. Their spread is then that estimate's root mean squared error.
    """
    posterior, values, rng = search.posterior, search.values, np.random.default_rng(0)
    problem = posterior.problem(values, posterior.observed_information(values))
    search = replace(search, problem=problem, position=0 * search.position)
    size, pairs = len(search.position), int(np.clip(VALUES // len(values), DRAWS // 20, DRAWS)) // 2
    rank = min(size, int(np.clip(VALUES // size, RANK // 20, RANK)))
    require_memory(
        16 * len(values) * (rank + 4 * pairs),
        f"Intervals for {size:,} parameters",
        "Merge rare labels, or leave out raters with few ratings.",
    )

    def named(position: Floats) -> dict[str, Floats]:
        found = name_values(place(position, problem)[0], posterior)
        kept = (name for name in found if name not in (*SCALES, "hardness"))
        return {name: log(found[name]) if name in _SHARES else found[name] for name in kept}

    with one_blas_thread():
        here = search.loss(search.position)[1]
        curvature, axes = lanczos(
            lambda v: (search.loss(NUDGE * v)[1] - here) / NUDGE, size, rank, rng
        )
        spread = 1 / np.sqrt(np.abs(curvature).clip(1e-4))
        if size == rank:  # The map is linear, so a step along each axis gives every draw.
            steps, weights = spread[:, None] * axes, rng.standard_normal((pairs, size))
        else:  # Off the axes, the observed information has standardised the position.
            steps, weights = rng.standard_normal((min(pairs, RANK), size)), np.eye(min(pairs, RANK))
            steps += steps @ axes.T * (spread - 1) @ axes
        pull = axes @ mean_gradient(problem, weights[:PROBES] @ steps)
        # A Newton step towards the mean, which lies within √3 standard deviations of any mode.
        shift = spread * np.clip(spread * pull, -np.sqrt(3), np.sqrt(3)) @ axes
        mean, moved = named(shift), [named(shift + NUDGE * step) for step in steps]
        draws = {}
        for name, value in mean.items():
            slopes = (np.array([each.pop(name) for each in moved]) - value) / NUDGE
            middle = log(centre[name]) if centre else value
            gaps = np.tensordot(weights, slopes, 1) + (value - middle)
            both = middle + np.concatenate([gaps, -gaps])
            draws[name] = softmax(both, axis=-1) if name in _SHARES else both
    if "shared_error" in draws:
        draws["shared_error"] = draws["shared_error"].clip(0)
    return draws


def mean_gradient(problem: Problem, draws: Floats) -> Floats:
    """The log posterior's gradient, averaged to second order over draws around the origin.

    It is 0 at the mean of the best normal approximation. At the mode it is not, and effects there
    are several percent too small.
    """
    step, here = 0.3, log_density(0 * draws[0], problem)[1]
    around = [log_density(step * point, problem)[1] for point in (*draws, *-draws)]
    return here + (np.mean(around, axis=0) - here) / step**2


def lanczos(
    times: Callable[[Floats], Floats], size: int, rank: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """So many eigenvalues of a symmetric map, and their axes. The extreme ones settle first.

    The axes are rows. This is Lanczos's method with full reorthogonalisation.
    """
    basis, images = np.zeros((2, rank, size))
    for step in range(len(basis)):
        # A little noise restarts the sequence where it has spanned an invariant subspace.
        vector = images[step - 1] + 1e-8 * rng.standard_normal(size)
        for _ in range(2):
            vector -= basis[:step] @ vector @ basis[:step]
        basis[step] = vector / np.linalg.norm(vector)
        images[step] = times(basis[step])
    projected = basis @ images.T
    values, vectors = np.linalg.eigh((projected + projected.T) / 2)
    return values, vectors.T @ basis
