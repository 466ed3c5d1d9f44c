"""The model in plain PyMC, as a statistician would write it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.linalg import helmert

from bayes_raters.base.panels import called_in
from bayes_raters.base.workflow.bayesian import ForeignDraws
from bayes_raters.base.workflow.distributions import Distribution
from bayes_raters.base.workflow.groups import LABEL_DIM, Draws
from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError
from bayes_raters.dawid_skene import priors
from bayes_raters.dawid_skene.equations import level_shares
from bayes_raters.dawid_skene.inputs.knowledge import prior_answers
from bayes_raters.dawid_skene.inputs.study import Study
from bayes_raters.dawid_skene.posterior import Posterior
from bayes_raters.dawid_skene.results.parameters import KINDS, Parameters, name_values

MATRICES = ("rater", "true_label", LABEL_DIM)


def state_in_pymc(
    settings: Mapping[str, Any], study: Study, extra: Callable[[pm.Model], Any] | None = None
) -> pm.Model:
    """The priors and the likelihood, with each item's class, level and lure summed out."""
    data = study.data
    with pm.Model(
        coords={"item": list(data.items[data.rated]), "rating": range(len(data))}
    ) as model:
        logits, weights, responses = state_priors(settings, study)
        score = logits[study.patterns.of_item]
        if extra is not None:
            if getattr(term := extra(model), "ndim", None) != 2:
                raise InputError("extra must return a value for each rated item and class.")
            score += term
        score = pm.Deterministic("score", score, dims=("item", LABEL_DIM))
        log_shares = pt.special.log_softmax(score, axis=1)
        if settings["hierarchical"]:
            pm.Deterministic("prevalence", pt.exp(log_shares).mean(axis=0), dims=LABEL_DIM)
        _observe(study, log_shares, weights, responses)
    return model


def state_priors(settings: Mapping[str, Any], study: Study) -> tuple[Any, Any, Any]:
    """In the current model: pattern × class log odds, and the weights and tables of `_mixture`."""
    data, stated, classes = study.data, settings["priors"], len(study.data.labels)
    seen = prior_answers(settings["rater_priors"], data).transpose(1, 2, 0)[:-1]
    names = study.predictors.names(data.raters)
    coords = {KINDS[kind]: ids for kind, ids in names.items() if len(ids)}
    coords |= {"rater": data.raters, "true_label": data.labels, LABEL_DIM: data.labels}
    pm.modelcontext(None).add_coords({dim: list(ids) for dim, ids in coords.items()})
    base = stated["prevalence"].in_pymc(
        "base" if settings["hierarchical"] else "prevalence", (classes,), dims=LABEL_DIM
    )
    if not settings["hierarchical"]:
        rows = priors.weights(stated["confusion"], classes, classes) + seen
        logits = pt.log(base) + np.zeros((len(study.patterns.count), 1))
        return logits, pt.ones((1, classes)), pm.Dirichlet("confusion", rows, dims=MATRICES)[None]
    plain, accuracy = _pooled_confusion(stated, study)
    confirmed = (base @ plain[-1] ** 2) / (base @ plain[-1])
    weight = settings["confirmations"] * study.unanchored
    pm.Potential("confirmations", weight * pt.log(confirmed).mean())
    pm.Potential("rater_priors", (seen * pt.log(plain[:-1])).sum())
    weights, responses = _mixture(plain, accuracy, stated, settings["hard_share"], classes)
    confusion = (weights[:, None, :, None] * responses).sum(axis=0)
    pm.Deterministic("confusion", confusion[:-1], dims=MATRICES)
    return _logits(stated, study, base), weights, responses


def _scale(stated: Mapping[str, Any], name: str) -> Any:
    return stated[name].in_pymc(name) if isinstance(stated[name], Distribution) else stated[name]


def _logits(stated: Mapping[str, Any], study: Study, base: Any) -> Any:
    patterns, basis = study.patterns, helmert(len(study.data.labels))
    effects = [pt.zeros((0, basis.shape[1]))]
    for kind, names in study.predictors.names(study.data.raters).items():
        if len(names):
            offset = pm.Normal(f"{kind}_offset", shape=(len(names), len(basis)))
            values = _scale(stated, f"{kind}_scale") * offset @ basis
            effects.append(
                pm.Deterministic(f"{kind}_effects", values, dims=(KINDS[kind], LABEL_DIM))
            )
    predictors, joined = patterns.predictors.toarray(), pt.concatenate(effects)
    centre = np.average(predictors, axis=0, weights=patterns.count)
    intercept = pt.log(base) - pt.log(base).mean() - centre @ joined
    logits = pm.Deterministic("intercept", intercept, dims=LABEL_DIM) + predictors @ joined
    if patterns.log_prior.any():
        logits += stated["prior_weight"].in_pymc("prior_weight") * patterns.log_prior.T
    return logits


def _pooled_confusion(stated: Mapping[str, Any], study: Study) -> tuple[Any, Any]:
    """Rater × class × label on plain items, the typical rater last; the accuracy of mean skill."""
    raters, classes = len(study.data.raters), len(study.data.labels)
    true, given = np.nonzero(~np.eye(classes, dtype=bool))

    def by_rater(kind: str, *shape: int) -> Any:
        scale = _scale(stated, f"{kind}_scale")
        own = scale * pm.Normal(f"{kind}_offset", shape=(raters, *shape))
        return pt.concatenate([own, pt.zeros((1, *shape))])

    mean_skill = stated["mean_skill"].in_pymc("mean_skill")
    skill = mean_skill + by_rater("skill")
    if (senior := np.append(called_in(study.data), False)).any():
        skill += stated["seniority"].in_pymc("seniority") * senior
    mean_lean = stated["mean_lean"].in_pymc("mean_lean_contrasts", (classes - 1,))
    pm.Deterministic("mean_lean", mean_lean @ helmert(classes), dims=LABEL_DIM)
    lean = (mean_lean + by_rater("bias", classes - 1)) @ helmert(classes)
    distance = priors.distances(classes, study.data.ordered)[true, given]
    error = lean[:, given] - lean[:, true] - skill[:, None] * distance
    if classes > 2:
        error += _scale(stated, "shared_scale") * pm.Normal("shared_offset", shape=len(true))
    if classes > 2 or not isinstance(stated["quirk_scale"], Distribution):
        error += by_rater("quirk", len(true))
    logits = pt.zeros((raters + 1, classes * classes))[:, true * classes + given].set(error)
    plain = pt.special.softmax(logits.reshape((raters + 1, classes, classes)), axis=2)
    return plain, pm.math.sigmoid(mean_skill - np.log(classes - 1))


def _mixture(
    plain: Any, accuracy: Any, stated: Mapping[str, Any], hard_share: float, classes: int
) -> tuple[Any, Any]:
    """Component × class weights, and component × rater × class × label probabilities.

    The components are plain items, easy ones, and hard ones with each lure.
    """
    if not hard_share:
        return pt.ones((1, classes)), plain[None]
    eye, (plain_share, easy_share, _) = np.eye(classes), level_shares(hard_share)
    most = -pt.log1p(-priors.TOSS_UP * accuracy)
    shared_error = pm.Deterministic("shared_error", stated["hardness"].in_pymc("hardness") * most)
    pm.Deterministic("clear_confusion", plain[:-1], dims=MATRICES)
    pm.Deterministic("typical_confusion", plain[-1], dims=MATRICES[1:])
    mistakes = plain * (1 - eye)
    pull = pt.expm1(shared_error) * mistakes.sum(axis=2, keepdims=True) / np.sqrt(classes - 1)
    easy, hard = plain * pt.exp(shared_error * eye), plain + pull * eye[:, None, None]
    odds = pt.concatenate([plain[None], easy[None], hard])
    lures = mistakes[-1].T / mistakes[-1].sum(axis=1)
    weights = pt.concatenate(
        [np.outer([plain_share, easy_share], np.ones(classes)), hard_share * lures]
    )
    return weights, odds / odds.sum(axis=3, keepdims=True)


def _observe(study: Study, log_shares: Any, weights: Any, responses: Any) -> None:
    """The observed variable. An item's ratings depend on each other, so it is multivariate."""
    data, classes = study.data, len(study.data.labels)
    excluded = study.patterns.excluded.T[study.patterns.of_item]
    alone, known = np.flatnonzero(study.alone), excluded.argmax(axis=1)

    def log_probability(
        label: Any, log_shares: Any, weights: Any, responses: Any, item: Any, rater: Any
    ) -> Any:
        logs = pt.log(responses).dimshuffle(1, 3, 0, 2)[rater, label]
        # A class is never its own lure, and the log of that 0 would have no gradient.
        log_weights = pt.log(weights + 1e-300)
        joint = log_weights + (log_shares + excluded)[:, None]
        joint = joint[item].inc((study.weight * ~study.alone)[:, None, None] * logs)
        total = pt.logsumexp(joint, axis=(1, 2)).sum()
        if not len(alone):
            return total
        overall = pt.logsumexp(logs + log_weights, axis=1)[alone, known[item_of[alone]]]
        return total + study.weight[alone] @ overall

    def simulate(
        log_shares: Any, weights: Any, responses: Any, item: Any, rater: Any, size: Any
    ) -> Any:
        states = (pt.exp(log_shares)[:, None] * weights).reshape((len(known), -1))
        state = pm.Categorical.dist(states)[item]
        return pm.Categorical.dist(responses[state // classes, rater, state % classes])

    item_of = data.rated_row
    given = {"item_index": item_of, "rater_index": data.rater, "labels": data.label}
    item, rater, label = (pm.Data(name, values, dims="rating") for name, values in given.items())
    pm.CustomDist(
        "ratings", log_shares, weights, responses, item, rater, observed=label, dims="rating",
        logp=log_probability, dist=simulate, signature="(i,k),(c,k),(c,r,k,l),(n),(n)->(n)",
    )  # fmt: skip


def read_draws(posterior: Posterior, foreign: ForeignDraws) -> tuple[Draws, Floats]:
    """The draws as a fit reports them, and what their score has beyond the model's own terms."""
    names, patterns = name_values(np.zeros(len(posterior.free)), posterior), posterior.patterns
    named, added = {name: foreign[name] for name in names}, foreign["score"].copy()
    for draw, score in enumerate(added):
        one = Parameters({name: values[draw] for name, values in named.items()}, 0)
        score -= one.log_shares(patterns).T[patterns.of_item]
    return named, added - added.mean(axis=2, keepdims=True)
