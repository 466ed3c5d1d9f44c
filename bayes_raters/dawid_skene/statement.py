"""The model in plain PyMC, as a statistician would write it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_raters.base.groups import LABEL_DIM
from bayes_raters.data.arrays import Ints
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import priors
from bayes_raters.dawid_skene.equations import CLARITY
from bayes_raters.dawid_skene.knowledge import prior_answers
from bayes_raters.dawid_skene.patterns import Patterns

if TYPE_CHECKING:
    from bayes_raters.dawid_skene.model import DawidSkene

MATRICES = ("rater", "true_label", LABEL_DIM)


def state_in_pymc(model: DawidSkene, data: Ratings, anchors: Ints | None) -> pm.Model:
    """The priors and the likelihood, with each item's class and hardness summed out."""
    classes = len(data.labels)
    seen = prior_answers(model.rater_priors, data)
    coords = {"rater": data.raters, "true_label": data.labels, LABEL_DIM: data.labels}
    weight = priors.PREVALENCE_WEIGHT if model.hierarchical else priors.CLASSIC_PREVALENCE_WEIGHT
    with pm.Model(coords=coords) as statement:
        weights = np.full(classes, weight)
        shares = prevalence = pm.Dirichlet("prevalence", weights, dims=LABEL_DIM)
        if not model.hierarchical:
            rows = priors.CLASSIC_ROW_WEIGHT * priors.even_errors(classes, priors.CLASSIC_ACCURACY)
            responses = pm.Dirichlet("confusion", rows + seen, dims=MATRICES)
        else:
            responses = confusion = clear = _pooled_confusion(model, data, prevalence)
            if seen.any():
                pm.Potential("rater_priors", (seen * pt.log(clear)).sum())
            if model.hard_share:
                hard_share = pm.Beta("hard_share", *priors.hard_weights(model.hard_share)[::-1])
                blurred = _blurred(pm.Deterministic("clear_confusion", clear, dims=MATRICES))
                shares = pt.concatenate([(1 - hard_share) * prevalence, hard_share * prevalence])
                responses = pt.concatenate([clear, blurred], axis=1)
                confusion = (1 - hard_share) * clear + hard_share * blurred
            pm.Deterministic("confusion", confusion, dims=MATRICES)

        pm.Potential("ratings", _log_likelihood(Patterns.of(data, anchors), shares, responses))
    return statement


def _pooled_confusion(model: DawidSkene, data: Ratings, prevalence: Any) -> Any:
    raters, classes = len(data.raters), len(data.labels)
    true, given = np.nonzero(~np.eye(classes, dtype=bool))
    shared = pm.Normal("shared", 0, priors.SHARED_SCALE, shape=len(true))
    mean_skill = pm.Normal("mean_skill", priors.expected_skill(classes), priors.MEAN_SKILL_SCALE)
    mean_lean = pm.Normal("mean_lean", 0, priors.SHARED_SCALE, dims=LABEL_DIM)
    skill = mean_skill + model.skill_scale * pm.Normal("skill_offset", dims="rater")
    lean = mean_lean + model.bias_scale * pm.Normal("lean_offset", dims=("rater", LABEL_DIM))
    error = (
        shared
        - skill[:, None] * priors.distances(classes, data.ordered)[true, given]
        + lean[:, given]
        - lean[:, true]
        + priors.BASE_RATE * pt.log(prevalence[given] / prevalence[true])
        + model.quirk_scale * pm.Normal("error_offset", shape=(raters, len(true)))
    )
    logits = pt.zeros((raters, classes * classes))[:, true * classes + given].set(error)
    return pt.special.softmax(logits.reshape((raters, classes, classes)), axis=2)


def _blurred(clear: Any) -> Any:
    dims = "rater", LABEL_DIM
    mean_habit = pm.Normal("mean_habit", 0, priors.HABIT_SCALE, dims=LABEL_DIM)
    habit = mean_habit + priors.HABIT_SCALE * pm.Normal("habit_offset", dims=dims)
    mixed = CLARITY * clear + (1 - CLARITY) * clear.mean(axis=1, keepdims=True)
    tilt = pm.Deterministic("habit", habit, dims=dims)[:, None]
    return pt.special.softmax(pt.log(mixed) + tilt, axis=2)


def _log_likelihood(patterns: Patterns, shares: Any, responses: Any) -> Any:
    answers = patterns.answers[:, : -patterns.classes].tocoo()
    rater, label = np.divmod(answers.col, patterns.classes)
    each = answers.data[:, None] * pt.log(responses).dimshuffle(0, 2, 1)[rater, label]
    joint = pt.tile(pt.log(shares), (len(patterns.weight), 1))[answers.row].inc(each)
    if patterns.anchors.any():
        excluded = np.where(patterns.anchors < patterns.anchors.max(axis=0), -np.inf, 0).T
        joint += pt.tile(excluded, (1, shares.shape[0] // patterns.classes))
    return patterns.weight @ pt.logsumexp(joint, axis=1)
