"""The model in plain PyMC, as a statistician would write it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import helmert

from bayes_raters.base.panels import called_in
from bayes_raters.base.workflow.groups import LABEL_DIM
from bayes_raters.dawid_skene import priors
from bayes_raters.dawid_skene.equations import level_shares
from bayes_raters.dawid_skene.inputs.knowledge import prior_answers
from bayes_raters.dawid_skene.inputs.patterns import Patterns
from bayes_raters.dawid_skene.inputs.study import Study

MATRICES = ("rater", "true_label", LABEL_DIM)


def state_in_pymc(settings: Mapping[str, Any], study: Study) -> pm.Model:
    """The priors and the likelihood, with each item's class, level and lure summed out."""
    data, patterns, classes = study.data, study.patterns, len(study.data.labels)
    seen = prior_answers(settings["rater_priors"], data).transpose(1, 2, 0)[:-1]
    coords = {"rater": data.raters, "true_label": data.labels, LABEL_DIM: data.labels}
    with pm.Model(coords=coords) as model:
        if settings["hierarchical"]:
            base = pm.Dirichlet("base", np.full(classes, priors.PREVALENCE_WEIGHT), dims=LABEL_DIM)
            log_shares = _log_shares(study, base)
            prevalence = patterns.count @ pt.exp(log_shares) / patterns.count.sum()
            pm.Deterministic("prevalence", prevalence, dims=LABEL_DIM)
            plain, accuracy = _pooled_confusion(settings, study)
            confirmed = (base @ plain[-1] ** 2) / (base @ plain[-1])
            pm.Potential("confirmations", study.confirmations * pt.log(confirmed).mean())
            pm.Potential("rater_priors", (seen * pt.log(plain[:-1])).sum())
            weights, responses = _mixture(plain, accuracy, settings["hard_share"], classes)
            confusion = (weights[:, None, :, None] * responses).sum(axis=0)
            pm.Deterministic("confusion", confusion[:-1], dims=MATRICES)
        else:
            weight = np.full(classes, priors.CLASSIC_PREVALENCE_WEIGHT)
            log_shares = pt.log(pm.Dirichlet("prevalence", weight, dims=LABEL_DIM))
            rows = priors.CLASSIC_ROW_WEIGHT * priors.even_errors(classes, priors.CLASSIC_ACCURACY)
            weights = pt.ones((1, classes))
            responses = pm.Dirichlet("confusion", rows + seen, dims=MATRICES)[None]
        pm.Potential("ratings", _log_likelihood(patterns, log_shares, weights, responses))
    return model


def _scale(name: str, given: float | None = None) -> Any:
    """A Rayleigh variable, which is a Weibull of shape 2, unless it is given."""
    return given or pm.Weibull(name, 2, np.sqrt(2) * priors.SCALES[name])


def _log_shares(study: Study, base: Any) -> Any:
    """Pattern × class."""
    patterns, basis = study.patterns, helmert(len(study.data.labels))
    logits = pt.log(base) + np.zeros((len(patterns.count), 1))
    effects = [
        _scale(f"{kind}_scale") * pm.Normal(f"{kind}_offset", shape=(len(names), len(basis)))
        for kind, names in study.predictors.names(study.data.raters).items()
        if len(names)
    ]
    if effects:
        predictors = patterns.predictors.toarray()
        predictors -= np.average(predictors, axis=0, weights=patterns.count)
        logits += predictors @ pt.concatenate(effects) @ basis
    if patterns.log_prior.any():
        logits += pm.Normal("prior_weight", 1, priors.PRIOR_WEIGHT_SCALE) * patterns.log_prior.T
    return pt.special.log_softmax(logits, axis=1)


def _pooled_confusion(settings: Mapping[str, Any], study: Study) -> tuple[Any, Any]:
    """Rater × class × label on plain items, the typical rater last; the accuracy of mean skill."""
    raters, classes = len(study.data.raters), len(study.data.labels)
    true, given = np.nonzero(~np.eye(classes, dtype=bool))

    def by_rater(kind: str, *shape: int) -> Any:
        scale = _scale(f"{kind}_scale", settings[f"{kind}_scale"])
        own = scale * pm.Normal(f"{kind}_offset", shape=(raters, *shape))
        return pt.concatenate([own, pt.zeros((1, *shape))])

    mean_skill = pm.Normal("mean_skill", priors.expected_skill(classes), priors.MEAN_SKILL_SCALE)
    skill = mean_skill + by_rater("skill")
    if (senior := np.append(called_in(study.data), False)).any():
        skill += pm.Normal("seniority", priors.SENIORITY, priors.SENIORITY) * senior
    mean_lean = pm.Normal("mean_lean", 0, priors.MEAN_LEAN_SCALE, shape=classes - 1)
    lean = (mean_lean + by_rater("bias", classes - 1)) @ helmert(classes)
    distance = priors.distances(classes, study.data.ordered)[true, given]
    error = lean[:, given] - lean[:, true] - skill[:, None] * distance
    if classes > 2:
        error += _scale("shared_scale") * pm.Normal("shared_offset", shape=len(true))
    if classes > 2 or settings["quirk_scale"]:
        error += by_rater("quirk", len(true))
    logits = pt.zeros((raters + 1, classes * classes))[:, true * classes + given].set(error)
    plain = pt.special.softmax(logits.reshape((raters + 1, classes, classes)), axis=2)
    return plain, pm.math.sigmoid(mean_skill - np.log(classes - 1))


def _mixture(plain: Any, accuracy: Any, hard_share: float, classes: int) -> tuple[Any, Any]:
    """Component × class weights, and component × rater × class × label probabilities.

    The components are plain items, easy ones, and hard ones with each lure.
    """
    if not hard_share:
        return pt.ones((1, classes)), plain[None]
    eye, (plain_share, easy_share, _) = np.eye(classes), level_shares(hard_share)
    most = -pt.log1p(-priors.TOSS_UP * accuracy)
    shared_error = pm.Deterministic(
        "shared_error", pm.Beta("hardness", *priors.HARDNESS_WEIGHTS) * most
    )
    pm.Deterministic("clear_confusion", plain[:-1], dims=MATRICES)
    mistakes = plain * (1 - eye)
    pull = pt.expm1(shared_error) * mistakes.sum(axis=2, keepdims=True) / np.sqrt(classes - 1)
    easy, hard = plain * pt.exp(shared_error * eye), plain + pull * eye[:, None, None]
    odds = pt.concatenate([plain[None], easy[None], hard])
    lures = mistakes[-1].T / mistakes[-1].sum(axis=1)
    weights = pt.concatenate(
        [np.outer([plain_share, easy_share], np.ones(classes)), hard_share * lures]
    )
    return weights, odds / odds.sum(axis=3, keepdims=True)


def _log_likelihood(patterns: Patterns, log_shares: Any, weights: Any, responses: Any) -> Any:
    classes, answers = len(patterns.excluded), patterns.answers.tocoo()
    label, rater = np.divmod(answers.col, answers.shape[1] // classes)
    each = answers.data[:, None, None] * pt.log(responses).dimshuffle(1, 3, 0, 2)[rater, label]
    joint = pt.zeros((len(patterns.count), weights.shape[0], classes))[answers.row].inc(each)
    # A class is never its own lure, and the log of that 0 would have no gradient.
    joint += pt.log(weights + 1e-300) + (log_shares + patterns.excluded.T)[:, None]
    return patterns.count @ pt.logsumexp(joint, axis=(1, 2))
