"""The model in plain PyMC, as a statistician would write it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_raters.data.arrays import Ints
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import priors
from bayes_raters.dawid_skene.equations import CLARITY
from bayes_raters.dawid_skene.knowledge import prior_answers

if TYPE_CHECKING:
    from bayes_raters.dawid_skene.model import DawidSkene

MATRICES = ("rater", "true_label", "label")


def state_in_pymc(model: DawidSkene, data: Ratings, anchors: Ints | None) -> pm.Model:
    """The priors and the likelihood, with each item's class and hardness summed out."""
    classes = len(data.labels)
    seen = prior_answers(model.rater_priors, data)
    coords = {"rater": data.raters, "true_label": data.labels, "label": data.labels}
    with pm.Model(coords=coords) as statement:
        weights = np.full(classes, priors.PREVALENCE_WEIGHT)
        shares = prevalence = pm.Dirichlet("prevalence", weights, dims="label")
        if not model.hierarchical:
            rows = priors.CLASSIC_ROW_WEIGHT * priors.even_errors(classes, priors.CLASSIC_ACCURACY)
            responses = pm.Dirichlet("confusion", rows + seen, dims=MATRICES)
        else:
            responses = confusion = clear = _pooled_confusion(model, data)
            if seen.any():
                pm.Potential("rater_priors", (seen * pt.log(clear)).sum())
            if model.hard_share:
                hard_share = pm.Beta("hard_share", *priors.hard_weights(model.hard_share)[::-1])
                blurred = _blurred(pm.Deterministic("clear_confusion", clear, dims=MATRICES))
                shares = pt.concatenate([(1 - hard_share) * prevalence, hard_share * prevalence])
                responses = pt.concatenate([clear, blurred], axis=1)
                confusion = (1 - hard_share) * clear + hard_share * blurred
            pm.Deterministic("confusion", confusion, dims=MATRICES)

        each = pt.log(responses).dimshuffle(0, 2, 1)[data.rater, data.label]
        joint = pt.tile(pt.log(shares), (len(data.items), 1))[data.item].inc(each)
        if anchors is not None:
            levels = 2 if model.hierarchical and model.hard_share else 1
            allowed = (anchors[:, None] < 0) | (anchors[:, None] == np.arange(classes))
            joint += np.tile(np.where(allowed, 0, -np.inf), levels)
        pm.Potential("ratings", pt.logsumexp(joint[data.rated], axis=1).sum())
    return statement


def _pooled_confusion(model: DawidSkene, data: Ratings) -> Any:
    raters, classes = len(data.raters), len(data.labels)
    true, given = np.nonzero(~np.eye(classes, dtype=bool))
    shared = pm.Normal("shared", 0, priors.SHARED_SCALE, shape=len(true))
    mean_skill = pm.Normal("mean_skill", priors.expected_skill(classes), priors.MEAN_SKILL_SCALE)
    mean_lean = pm.Normal("mean_lean", 0, priors.SHARED_SCALE, dims="label")
    skill = mean_skill + model.skill_scale * pm.Normal("skill_offset", dims="rater")
    lean = mean_lean + model.bias_scale * pm.Normal("lean_offset", dims=("rater", "label"))
    error = (
        shared
        - skill[:, None] * priors.distances(classes, data.ordered)[true, given]
        + lean[:, given]
        - lean[:, true]
        + model.quirk_scale * pm.Normal("error_offset", shape=(raters, len(true)))
    )
    logits = pt.zeros((raters, classes * classes))[:, true * classes + given].set(error)
    return pt.special.softmax(logits.reshape((raters, classes, classes)), axis=2)


def _blurred(clear: Any) -> Any:
    dims = "rater", "label"
    mean_habit = pm.Normal("mean_habit", 0, priors.HABIT_SCALE, dims="label")
    habit = mean_habit + priors.HABIT_SCALE * pm.Normal("habit_offset", dims=dims)
    mixed = CLARITY * clear + (1 - CLARITY) * clear.mean(axis=1, keepdims=True)
    tilt = pm.Deterministic("habit", habit, dims=dims)[:, None]
    return pt.special.softmax(pt.log(mixed) + tilt, axis=2)
