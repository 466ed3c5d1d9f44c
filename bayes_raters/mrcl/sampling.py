"""NUTS for MRCL: find the mode, lay out coordinates around it, sample, and name the draws."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_raters.base.nuts.compiled import Packed
from bayes_raters.base.nuts.diagnostics import diagnose
from bayes_raters.base.nuts.sampler import Nuts
from bayes_raters.data.arrays import Floats
from bayes_raters.data.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.density import density_for
from bayes_raters.mrcl.design import Design
from bayes_raters.mrcl.posterior import Draws, join_labels, name_coefficients
from bayes_raters.mrcl.prior import Scale
from bayes_raters.mrcl.transport import Transport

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


def sample_designs(
    data: Ratings, designs: list[Design], given: Mapping[Scale, float], nuts: Nuts, patient: bool
) -> tuple[Draws, Draws]:
    """The posterior and the sampler's statistics. One-vs-all has a run for each label.

    A `patient` run is repeated at greater length if its scales, which mix slowest, have not mixed.
    """
    sampled, kept = _sizes(designs[0])
    kept *= len(designs) * min(len(designs), 2)
    nuts.require_memory(sampled, kept)
    rng, runs = np.random.default_rng(nuts.random_seed), []
    for design in designs:
        transport = Transport(design, design.prior(given))
        positions, stats = _run(transport, nuts, rng)
        scales = {"scales": positions[..., : len(transport.learned)]}
        if (
            patient
            and nuts.chains > 1
            and len(transport.learned)
            and not diagnose(scales, stats).mixed
        ):
            longer = replace(nuts, thin=_LONGER)
            with suppress(InputError):  # Without the memory, the first run stands, and warns.
                longer.require_memory(sampled, kept)
                positions, stats = _run(transport, longer, rng)
        runs.append((_name(data, transport, positions, rng), stats))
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


def _run(transport: Transport, nuts: Nuts, rng: np.random.Generator) -> tuple[Floats, Draws]:
    density = density_for(type(transport.design.likelihood))
    seeded = replace(nuts, random_seed=int(rng.integers(2**62)))
    return seeded.run(density, Packed(transport.arrays), transport.start, **_TRAJECTORY)


def _name(
    data: Ratings, transport: Transport, positions: Floats, rng: np.random.Generator
) -> Draws:
    design = transport.design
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
    return {name: v.reshape(*shape, *v.shape[1:]) for name, v in posterior.items()}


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
