"""MRCL's settings, their checks, and how they are printed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bayes_raters.base.model import Model, is_number
from bayes_raters.base.workflow.distributions import read_priors
from bayes_raters.common.errors import InputError
from bayes_raters.mrcl.design.priors import describe_priors, settable
from bayes_raters.mrcl.equations import terms_of
from bayes_raters.mrcl.families import FAMILIES
from bayes_raters.mrcl.families.discrimination import DISCRIMINATION
from bayes_raters.mrcl.terms import GAIN, Term

_FIXABLE = "mean_scale", "rater_scale", "intercept_scale", "item_scale"


@dataclass(frozen=True, repr=False, kw_only=True)
class Settings(Model):
    """The fields of `MRCL`, which explains them."""

    name = "mrcl"
    uses_features = True

    likelihood: str | None = None
    item_effect: bool = True
    curves: bool = True
    attributes: tuple[str, ...] | None = None
    drift: bool | str = False
    priors: Mapping[str, Any] = field(default_factory=dict, hash=False)
    mean_scale: float | None = None
    rater_scale: float | None = None
    intercept_scale: float | None = None
    item_scale: float | None = None
    choose_scales: str = "evidence"
    consensus: str = "panel"

    def __post_init__(self) -> None:
        self._require("likelihood", [None, *FAMILIES])
        self._require("item_effect", [True, False])
        self._require("curves", [True, False])
        if not isinstance(self.drift, bool | str):
            raise InputError(f"drift is {self.drift!r}: give True, False or a column's name.")
        self._require("choose_scales", ["evidence", "consensus-loss"])
        self._require("consensus", ["panel", "true-class", "blend"])
        if self.attributes is not None:
            names = self.attributes
            listed = tuple(names) if isinstance(names, list | tuple) else (names,)
            object.__setattr__(self, "attributes", listed)
        terms = self._possible_terms()
        object.__setattr__(self, "priors", read_priors(self.priors, settable(terms)))
        for name in _FIXABLE:
            if (value := getattr(self, name)) is not None and not is_number(value, 1e-6, 1e4):
                raise InputError(f"{name} is {value!r}: give a number from 1e-6 to 1e4.")
            if value is not None and name in self.priors:
                raise InputError(f"{name} has both a value and a prior. Keep one.")
        if self.item_scale is not None and not self.item_effect:
            raise InputError("item_scale needs the item effect: remove it, or item_effect=False.")
        for scale in (term.scale for term in terms):
            users = [t.name for t in terms if t.scale == scale]
            if scale in self.given_priors and set(users) <= self.priors.keys():
                raise InputError(f"The prior of {users[0]} takes the place of {scale}. Keep one.")

    @property
    def given_priors(self) -> dict[str, Any]:
        """`priors`, with the scales that are fixed by their own settings."""
        fixed = {name: getattr(self, name) for name in _FIXABLE}
        return {**self.priors, **{name: v for name, v in fixed.items() if v is not None}}

    def _possible_terms(self) -> list[Term]:
        """The terms that some ratings would have under these settings."""
        families = [FAMILIES[self.likelihood]] if self.likelihood else FAMILIES.values()
        parameters = [parameter for family in families for parameter in family.parameters]
        parameters += [DISCRIMINATION] * (
            bool(self.drift) or any(family.gain for family in families)
        )
        off = {"item", "group", "team", "curve"} if not self.item_effect else set()
        off |= {*["curve"] * (not self.curves), *["attribute"] * (self.attributes == ())}
        off |= set() if self.drift else {"wave"}
        return [term for term in terms_of(dict.fromkeys(parameters)) if not off & set(term.dims)]

    def describe(self) -> list[str]:
        terms = self._possible_terms()
        added = [t.name for t in terms if t.in_score and t.level in ("item", "rating")]
        return [
            FAMILIES[self.likelihood].equation
            if self.likelihood
            else "rating ~ logistic, softmax, ordinal or robust, to suit the labels",
            " + ".join(["score = intercepts[rater] + features[item] · weights[rater]", *added]),
            *["1 + gain multiplies the items' part"] * any(t.predictor == GAIN for t in terms),
            *describe_priors(terms, self.given_priors),
            "a term is left out where the ratings have nothing for it, such as no groups",
            "for scores, the default priors are in standard deviations (SD) of the ratings",
        ]
