"""A sampled fit, rating by rating: the log likelihood for ArviZ, and replicated ratings."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayes_raters.base.panels import indicators
from bayes_raters.base.workflow.bayesian import USER_TERM
from bayes_raters.base.workflow.groups import Draws
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.memory import pieces
from bayes_raters.mrcl.design.regression import Regression
from bayes_raters.mrcl.optimize.quadrature import ItemIntegrals
from bayes_raters.mrcl.results.panel import rating_predictors, terms_in

_BLOCK = 2_000_000
"""Predictors computed at once: enough to repay encoding the items and passing over the raters."""

_CACHED = 100_000
"""Predictors handed on at once: few enough to stay in the processor's cache."""


class _Studies(NamedTuple):
    """Some draws, as so many copies of the study. `effects` and their `scales` may be None."""

    eta: Floats
    item: Ints
    effects: Floats | None
    scales: Floats


def _in_blocks(regression: Regression, draws: Draws) -> Iterator[tuple[int, _Studies]]:
    family, data, inputs = regression.family, regression.data, regression.rated()
    own = next((term for term in terms_in(family, draws, "item") if term.per_item), None)
    item, width = data.rated_row, len(data) * family.predictors
    for outer in pieces(len(draws["intercepts"]), width, _BLOCK):
        block = {name: values[outer] for name, values in draws.items()}
        predictors = rating_predictors(inputs, block)
        if USER_TERM in block:
            predictors[: family.scores] += family.in_rows(block[USER_TERM]).transpose(2, 0, 1)
        for inner in pieces(predictors.shape[1], width, _CACHED):
            eta, effects, scales = predictors[:, inner], None, np.empty(0)
            count = eta.shape[1]
            if own and own.scale:
                effects = family.in_rows(block[own.name][inner]).reshape(-1, family.scores)
                scales = block[own.scale][inner].reshape(count, -1) / family.unit
                scales = np.broadcast_to(scales.repeat(len(data.rated), axis=0), effects.shape)
            items = (item + len(data.rated) * np.arange(count)[:, None]).ravel()
            yield count, _Studies(eta.reshape(len(eta), -1), items, effects, scales)


def log_likelihood(regression: Regression, draws: Draws, leave_out: str) -> Floats:
    """Draw × rating, given the item's effect, or draw × item, with that effect integrated out.

    An item's effect is learned from its ratings alone, so leaving the item out given the effect
    would defeat importance sampling.
    """
    family, data = regression.family, regression.data
    result = np.empty((len(draws["intercepts"]), len(data.rated if leave_out == "item" else data)))
    response, done = family.response(data), 0
    for count, (eta, item, effects, scales) in _in_blocks(regression, draws):
        y = np.tile(response, count)
        if leave_out == "item" and effects is not None:
            integrals = ItemIntegrals(family, eta, y, item, effects, scales)
            values = integrals.nearer_the_mode().nearer_the_mode().log()
        else:
            values = family.log_predictive(eta, y)
            values = np.bincount(item, values) if leave_out == "item" else values
        result[done : (done := done + count)] = values.reshape(count, -1)
    return result


def replicate(
    regression: Regression, draws: Draws, fresh: bool, rng: np.random.Generator
) -> np.ndarray:
    """Draw × rating: ratings simulated from each draw, perhaps with `fresh` item effects."""
    parts = []
    for count, (eta, item, effects, scales) in _in_blocks(regression, draws):
        if fresh and effects is not None:
            eta[: effects.shape[1]] += (rng.normal(0, scales) - effects).T[:, item]
        parts.append(regression.family.draw(eta, rng).reshape(count, -1))
    return np.concatenate(parts)


def mean_squares(regression: Regression, draws: Draws, unit: Ints) -> tuple[Floats, Floats]:
    """Infit and outfit, each draw × unit, where `unit` numbers each rating's rater or item."""
    family, response, parts = regression.family, regression.family.response(regression.data), []
    members = indicators(unit, int(unit.max()) + 1)
    for count, studies in _in_blocks(regression, draws):
        residuals = family.residuals(studies.eta, np.tile(response, count))
        squared, expected = (part.reshape(count, -1) for part in residuals)
        infit = squared @ members / (expected @ members + 1e-300)
        parts.append([infit, squared / expected.clip(1e-12) @ members / members.sum(axis=0)])
    infit, outfit = np.concatenate(parts, axis=1)
    return infit, outfit
