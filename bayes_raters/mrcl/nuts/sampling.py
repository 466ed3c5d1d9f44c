"""NUTS for MRCL: find the mode, lay out coordinates around it, sample, and name the draws."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_raters.base.nuts.diagnostics import diagnose
from bayes_raters.base.nuts.sampler import Nuts
from bayes_raters.base.workflow.groups import Draws
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError
from bayes_raters.mrcl.design.matrices import Design
from bayes_raters.mrcl.nuts.coordinates import Coordinates

# Most coordinates are close to standard normal, where a trajectory takes π to cross. Steps as long
# as acceptance allows overshoot that, and mirror each draw instead of renewing its size. The
# scales want a mass from their draws alone: their gradients are much steeper than they are wide.
_TRAJECTORY: dict[str, Any] = {
    "max_step_size": 0.22,
    "target_integration_time": 2.4,
    "adaptation": "draw_diag",
}

_LONGER = 4

_CHUNK = 2_000_000
"""How many weights are named at once."""


def draw(design: Design, nuts: Nuts, patient: bool) -> tuple[Draws, Draws]:
    """The posterior and the sampler's statistics.

    The scales and the family's own parameters mix slowest. A `patient` run is repeated at greater
    length if they have not mixed.
    """
    sampled, kept = _sizes(design)
    nuts.require_memory(sampled, kept)
    rng, coordinates = np.random.default_rng(nuts.random_seed), Coordinates(design)

    def run(nuts: Nuts) -> tuple[Floats, Draws]:
        nuts.require_memory(sampled, kept)
        seeded = replace(nuts, random_seed=int(rng.integers(2**62)))
        return seeded.run(coordinates.density, coordinates.start, **_TRAJECTORY)

    positions, stats = run(nuts)
    of_scores = slice(*coordinates.offsets[[0, design.family.scores]])
    slow = np.delete(positions, of_scores, axis=2)
    if patient and nuts.chains > 1 and slow.size and not diagnose({"": slow}, stats).mixed:
        with suppress(InputError):  # Without the memory, the first run stands, and warns.
            positions, stats = run(replace(nuts, thin=_LONGER))

    flat, step = positions.reshape(-1, positions.shape[2]), 1 + _CHUNK // kept
    posterior: dict[str, np.ndarray] = {}
    for rows in (slice(start, start + step) for start in range(0, len(flat), step)):
        for name, values in coordinates.coefficients(flat[rows], rng).named(rng).items():
            if name not in posterior:
                posterior[name] = np.empty((*positions.shape[:2], *values.shape[1:]), values.dtype)
            posterior[name].reshape(len(flat), *values.shape[1:])[rows] = values
    return posterior, stats


def _sizes(design: Design) -> tuple[int, int]:
    """About how many values a draw has in the sampler, and how many eight-byte ones in a fit."""
    features, rank = design.x.shape[1], min(design.x.shape)
    covariates = max(each.covariates.shape[1] for each in design.hierarchies.values())
    shared = sum(columns.count for columns in design.columns.values()) + design.raters
    own = np.bincount(design.rater).clip(max=rank).sum()
    labels, scores = design.family.basis.shape
    return (
        int(scores * (shared + covariates * rank + own)),
        labels * (shared + (covariates + design.raters // 2 + 1) * features),
    )
