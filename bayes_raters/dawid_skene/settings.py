"""Dawid-Skene's settings, their checks, and how they are printed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from bayes_raters.base.model import Model, is_number
from bayes_raters.base.workflow.distributions import read_priors
from bayes_raters.common.errors import InputError, listing
from bayes_raters.dawid_skene.inputs.knowledge import plain_record
from bayes_raters.dawid_skene.inputs.study import Study
from bayes_raters.dawid_skene.posterior import Posterior
from bayes_raters.dawid_skene.priors import (
    CLASSIC,
    CLASSIC_ACCURACY,
    HIERARCHICAL,
    SCALES,
    TOSS_UP,
    UNPOOLED,
    resolve,
    supports,
)

# The settings of the hierarchical model, each with its least and greatest value.
_RANGES = {
    "hard_share": (0, 0.9),
    "misleading_share": (0, 0.9),
    "confirmations": (0, 1000),
    "skill_scale": (0.001, 100),
    "bias_scale": (0.001, 100),
    "quirk_scale": (0.001, 100),
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Settings(Model):
    """The fields of `DawidSkene`, which explains them."""

    name: ClassVar[str] = "dawid-skene"

    hierarchical: bool = True
    hard_share: float = 0.2
    misleading_share: float = 0.1
    confirmations: float = 8.0
    skill_scale: float | None = None
    bias_scale: float | None = None
    quirk_scale: float | None = None
    covariates: tuple[Any, ...] = ()
    priors: Mapping[str, Any] = field(default_factory=dict, hash=False)
    rater_priors: Mapping[Any, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        self._require("hierarchical", (True, False))
        names = self.covariates
        listed = (names,) if isinstance(names, str) or not isinstance(names, Iterable) else names
        object.__setattr__(self, "covariates", tuple(dict.fromkeys(listed)))
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if value is not getattr(Settings, name) and not is_number(value, least, most):
                raise InputError(f"{name} is {value!r}: give a number from {least} to {most}.")
        for name in (*_RANGES, "covariates"):
            if not self.hierarchical and getattr(self, name) != getattr(Settings, name):
                raise InputError(f"The classic model has no {name}. Leave it out.")
        if not isinstance(self.rater_priors, Mapping):
            raise InputError(
                f"rater_priors is {listing([self.rater_priors])}: give a mapping from rater to "
                'prior, such as {"ann": {"accuracy": 0.9, "items": 20}}.'
            )
        records = {rater: plain_record(rater, r) for rater, r in self.rater_priors.items()}
        object.__setattr__(self, "rater_priors", records)
        object.__setattr__(self, "priors", read_priors(self.priors, supports(self.hierarchical)))
        if both := [name for name in self.priors if getattr(self, name, None) is not None]:
            raise InputError(f"{both[0]} has both a value and a prior. Keep one.")

    @property
    def _given_priors(self) -> dict[str, Any]:
        fixed = {name: getattr(self, name, None) for name in SCALES}
        return {**self.priors, **{name: v for name, v in fixed.items() if v is not None}}

    def _settings_for(self, study: Study) -> dict[str, Any]:
        """Pooling makes up for unknown classes, so it gives way where most items are anchored."""
        priors = resolve(self.hierarchical, self._given_priors, len(study.data.labels))
        loose = UNPOOLED * (1 - study.unanchored) ** 2
        if self.hierarchical and "quirk_scale" not in self._given_priors:
            usual = priors["quirk_scale"]
            priors["quirk_scale"] = loose if loose > usual.parameters[0] else usual
        return self.settings() | {"priors": priors}

    def _posterior(self, study: Study) -> Posterior:
        return Posterior.of(self._settings_for(study), study)

    def describe(self) -> list[str]:
        priors: dict[str, Any] = HIERARCHICAL | {"mean_skill": "Normal(2 + log(classes − 1), 1)"}
        if not self.hierarchical:
            rows = f"Dirichlet rows of weight 8, {CLASSIC_ACCURACY:.0%} on the diagonal"
            priors = CLASSIC | {"confusion": rows}
        priors |= self._given_priors

        def stated(*names: str) -> str:
            return ", ".join(
                f"{n} {'~' if isinstance(priors[n], str) else '='} {priors[n]}" for n in names
            )

        known = [f"priors given for {listing(self.rater_priors)}"] if self.rater_priors else []
        if not self.hierarchical:
            return [
                "class ~ Categorical(prevalence), rating ~ Categorical(confusion[rater, class])",
                f"fit has no priors; sample has {stated(*CLASSIC)}",
                *known,
            ]
        together = (
            f"{self.hard_share:.0%} of items are hard, and raters err together on them by "
            f"shared_error = −hardness × log(1 − {TOSS_UP:g} × accuracy at mean_skill), "
        )
        covariates = f" + effects of {listing(self.covariates)}" * bool(self.covariates)
        return [
            "class ~ Categorical(softmax(log prevalence + effects of the item's anchor, group, "
            f"team and caseload{covariates} + prior_weight × log prior))",
            f"{stated('prevalence', 'prior_weight')}, effects ~ Normal(0, their scale)",
            stated(*list(SCALES)[4:]),
            "log odds of answer l to class k ~ Normal(shared[k, l] − skill × distance[k, l] "
            "+ lean[l] − lean[k], quirk_scale); two labels need no shared or quirks",
            "skill ~ Normal(mean_skill + seniority if called in, skill_scale), "
            + stated("mean_skill", "seniority"),
            f"lean ~ Normal(mean_lean, bias_scale), {stated('mean_lean')}, "
            "shared ~ Normal(0, shared_scale)",
            stated(*list(SCALES)[:4]),
            f"the prior counts as up to {self.confirmations:g} confirmed ratings",
            *[together + stated("hardness")] * bool(self.hard_share),
            f"{self.misleading_share:.1%} / (1 + lead) of items look like a class drawn afresh",
            *known,
        ]
