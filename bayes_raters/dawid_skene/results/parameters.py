"""A fit's named variables: made from the density's values, and read back for its answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_raters.base.nuts.algebra import softmax
from bayes_raters.base.workflow.bayesian import USER_TERM
from bayes_raters.common.arrays import Bools, Floats
from bayes_raters.dawid_skene import density, priors
from bayes_raters.dawid_skene.equations import Inference, Responses, independent, infer, respond
from bayes_raters.dawid_skene.inputs.patterns import Patterns
from bayes_raters.dawid_skene.posterior import Posterior

_MATRICES = "rater", "true_label", "label"
_NUMBERS = {
    "mean_skill": density.MEAN_SKILL,
    "seniority": density.SENIORITY,
    "prior_weight": density.PRIOR_WEIGHT,
}
KINDS = {
    "anchor": "anchor",
    "group": "group",
    "team": "team",
    "caseload": "rater",
    "covariate": "covariate",
}
"""The kinds of predictor of the class shares, in their order, each with its dimension."""
DIMS: dict[str, tuple[str, ...]] = {
    "prevalence": ("label",),
    "confusion": _MATRICES,
    "clear_confusion": _MATRICES,
    "typical_confusion": _MATRICES[1:],
    **dict.fromkeys(["base", "intercept", "mean_lean"], ("label",)),
    **{f"{kind}_effects": (dim, "label") for kind, dim in KINDS.items()},
    **dict.fromkeys(["shared_error", "hardness", *_NUMBERS, *priors.SCALES], ()),
    # Only fits that were saved in formats 1 and 2 have these.
    "hard_share": (),
    "hard_confusion": _MATRICES,
    "habit": ("rater", "label"),
}


def name_values(values: Floats, posterior: Posterior) -> dict[str, Floats]:
    """The variables that these values stand for, without those that the model lacks or fixes."""
    patterns, prior, at, free = posterior.patterns, posterior.prior, posterior.at, posterior.free
    base, effects = density.class_effects(values, prior, at)
    shares = softmax(density.class_logits(patterns, base, effects, values[density.PRIOR_WEIGHT]))[0]
    errors = values[at.errors].reshape(prior.wrong.shape)
    plain, log_mass = softmax(errors)
    clear = plain.transpose(1, 2, 0)
    named = {"prevalence": shares @ patterns.count / patterns.count.sum(), "confusion": clear[:-1]}
    if prior.hard_share:
        shared_error = density.shared_error(values, len(base))
        responses = respond(errors - log_mass, prior.wrong, shared_error, prior.hard_share)
        named |= {
            "confusion": np.tensordot(by_level(responses)[:-1], responses.levels, (1, 0)),
            "clear_confusion": clear[:-1],
            "typical_confusion": clear[-1],
            "shared_error": np.asarray(shared_error),
            "hardness": np.asarray(density.logistic(values[density.HARDNESS])),
        }
    if len(effects) or free[density.PRIOR_WEIGHT]:
        named["intercept"] = base
    for kind, part in zip(KINDS, np.split(effects, np.cumsum(posterior.kinds)), strict=False):
        if len(part):
            named[f"{kind}_effects"] = part
    if free[density.MEAN_SKILL]:
        named["base"] = np.exp(density.log_prevalence(values, prior, at))
        named["mean_lean"] = prior.basis @ values[at.mean_lean]
    named |= {name: values[place] for name, place in _NUMBERS.items() if free[place]}
    scales = zip(priors.SCALES, np.exp(values[at.log_scales]), free[at.log_scales], strict=True)
    return named | {name: scale for name, scale, learned in scales if learned}


def by_level(responses: Responses) -> Floats:
    """Rater × level × class × label: the probability of each answer, averaged over the lures."""
    levels = len(responses.levels)
    classes = responses.logs.shape[1] // levels
    proba = np.exp(responses.logs).reshape(classes, -1, levels, classes)
    if len(responses.boost):
        proba[:, :, -1] += (1 - proba[:, :, -1].sum(axis=0)) * responses.lures[:, None]
    return proba.transpose(1, 2, 3, 0)


@dataclass(frozen=True, eq=False)
class Parameters:
    """One draw of a fit's variables, as a mixture over the states of an item.

    Attributes
    ----------
    hard_share
        The model's setting.
    averaged
        If given, the raters whose mean stands for a stranger, who comes after the fit's own.
    """

    named: Mapping[str, Floats]
    hard_share: float
    averaged: Bools | None = None

    @cached_property
    def responses(self) -> Responses:
        """How each rater answers in each state."""
        named = self.named
        logs = self._logs(named.get("clear_confusion", named["confusion"]))
        if "shared_error" in named:
            wrong = (1 - np.eye(len(logs)))[:, None].repeat(logs.shape[1], axis=1)
            return respond(logs, wrong, float(named["shared_error"]), self.hard_share)
        responses = independent(logs)
        if "hard_confusion" in named:
            hard, share = self._logs(named["hard_confusion"]), named["hard_share"]
            both = np.hstack([responses.logs, independent(hard).logs])
            return responses._replace(levels=np.array([1 - share, share]), logs=both)
        return responses

    def _logs(self, confusion: Floats) -> Floats:
        more = [] if self.averaged is None else [confusion[self.averaged].mean(axis=0)]
        more.append(self.named.get("typical_confusion", confusion[0]))
        return np.log(np.concatenate([confusion, more]).transpose(2, 0, 1), order="C")

    def log_shares(self, patterns: Patterns) -> Floats:
        """Class × pattern: the log of each class's share, before the ratings."""
        named = self.named
        base = named.get("intercept", np.log(named.get("base", named["prevalence"])))
        names = *(f"{kind}_effects" for kind in KINDS), USER_TERM
        effects = np.concatenate([named.get(name, np.empty((0, len(base)))) for name in names])
        effects, weight = (
            effects[: patterns.predictors.shape[1]],
            float(named.get("prior_weight", 0)),
        )
        logits = density.class_logits(patterns, base, effects, weight)
        return logits - softmax(logits)[1]

    def infer(self, patterns: Patterns) -> Inference:
        """Bayes' rule, for each pattern."""
        return infer(patterns, self.log_shares(patterns), self.responses)

    def evidence(self, witnesses: Floats) -> Floats:
        """The power on the likelihood of an item with this many witnesses: Kish's design effect.

        Three points stand in for the random effect, and cannot make evidence level off as a
        continuous one would. The correlation is that of errors on the logistic scale.
        """
        variance = self.hard_share * self.named.get("shared_error", 0) ** 2
        return 1 / (1 + (witnesses - 1) * variance / (variance + np.pi**2 / 3))

    def mixture(self) -> tuple[Floats, Floats]:
        """Component × class log weights, and answer × component × class log probabilities.

        A component is a level or, for hard items, that level with one lure.
        """
        levels, flat, boost, lures = self.responses
        classes = flat.shape[1] // len(levels)
        logs, weights = flat.reshape(len(flat), -1, classes), np.outer(levels, np.ones(classes))
        if len(boost):
            follows = np.eye(classes).repeat(len(logs) // classes, axis=0)[..., None]
            logs = np.hstack([logs[:, :-1], logs[:, -1:] + follows * boost[:, None]])
            weights = np.vstack([weights[:-1], levels[-1] * lures])
        return np.log(weights + 1e-300), logs
