"""NUTS for MRCL: find the mode, lay out coordinates around it, sample, and name the draws."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_raters.base.nuts import Nuts
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.density import density_for
from bayes_raters.mrcl.design import Design
from bayes_raters.mrcl.evidence import best_evidence
from bayes_raters.mrcl.posterior import Draws, join_labels, name_coefficients
from bayes_raters.mrcl.prior import Scale
from bayes_raters.mrcl.solver import Problem
from bayes_raters.mrcl.transport import Transport

# Most coordinates are close to standard normal, where a trajectory takes π to cross. Steps as long
# as acceptance allows overshoot that, and mirror each draw instead of renewing its size. The
# scales want a mass from their draws alone: their gradients are much steeper than they are wide.
_TRAJECTORY: dict[str, Any] = {
    "max_step_size": 0.22,
    "target_integration_time": 2.4,
    "adaptation": "draw_diag",
}

_CHUNK = 2_000_000
"""How many weights are named at once."""


def sample_designs(
    data: Ratings, designs: list[Design], given: Mapping[Scale, float], nuts: Nuts
) -> tuple[Draws, Draws]:
    """The posterior and the sampler's statistics. One-vs-all has a run for each label."""
    sampled, kept = _sizes(designs[0])
    nuts.require_memory(sampled, kept * len(designs) * min(len(designs), 2))
    rng = np.random.default_rng(nuts.random_seed)
    runs = [
        _sample(data, design, given, replace(nuts, random_seed=int(rng.integers(2**62))), rng)
        for design in designs
    ]
    stats = join_labels(run[1] for run in runs)
    if len(runs) > 1:
        joined: dict[str, Any] = {
            "diverging": np.any,
            "energy": np.sum,
            "lp": np.sum,
            "n_steps": np.sum,
        }
        stats = {name: joined.get(name, np.mean)(values, axis=-1) for name, values in stats.items()}
    return join_labels(run[0] for run in runs), stats


def _sample(
    data: Ratings,
    design: Design,
    given: Mapping[Scale, float],
    nuts: Nuts,
    rng: np.random.Generator,
) -> tuple[Draws, Draws]:
    prior = design.prior(given)
    transport = Transport(design, prior, best_evidence(Problem(design), prior))
    density = density_for(type(design.likelihood))
    positions, stats = nuts.run(density, transport.arrays, transport.start, **_TRAJECTORY)
    flat, step = positions.reshape(-1, positions.shape[2]), 1 + _CHUNK // _sizes(design)[1]
    posterior: dict[str, np.ndarray] = {}
    for start in range(0, len(flat), step):
        rows = slice(start, start + step)
        named = name_coefficients(data, design, transport.coefficients(flat[rows], rng), rng)
        for name, values in named.items():
            if name not in posterior:
                posterior[name] = np.empty((len(flat), *values.shape[1:]), values.dtype)
            posterior[name][rows] = values
    shape = positions.shape[:2]
    return {name: v.reshape(*shape, *v.shape[1:]) for name, v in posterior.items()}, stats


def _sizes(design: Design) -> tuple[int, int]:
    """About how many values a draw has in the sampler, and how many eight-byte ones in a fit."""
    raters, covariates = design.covariates.shape
    features, rank = design.x.shape[1], min(design.x.shape)
    shared = sum(columns.count for columns in design.columns.values()) + raters + covariates
    own = np.bincount(design.rater).clip(max=rank).sum()
    labels, scores = design.likelihood.basis.shape
    return (
        int(scores * (shared + covariates * rank + own)),
        labels * (shared + (covariates + raters // 2 + 1) * features),
    )
