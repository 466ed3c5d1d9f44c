"""Ratings, with all else that a fit is told or works out before it learns any parameter."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import eye_array, hstack

from bayes_raters.base.model import require_learnable
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.ids import match
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene.inputs.knowledge import positions, read_anchors, read_prior
from bayes_raters.dawid_skene.inputs.patterns import Patterns, collapse
from bayes_raters.dawid_skene.inputs.predictors import Predictors
from bayes_raters.dawid_skene.inputs.witnesses import find_witnesses, weights

_PLAIN = "anchors", "witness", "prior", "mean_prior", "apart"


@dataclass(frozen=True, eq=False)
class Study:
    """What the likelihood is of.

    Attributes
    ----------
    anchors
        Each item's known class, or -1.
    prior, mean_prior
        A classifier's probabilities, item × class, and their mean over the items of the fit.
    witness
        Each rater's witness, or None if every rating counts in full.
    apart
        Whether an anchored item's ratings count one by one.
    own_shares
        Whether each rated item has a predictor of its own, for a term that the user added.
    """

    data: Ratings
    anchors: Ints | None
    witness: Ints | None
    predictors: Predictors
    prior: Floats | None = None
    mean_prior: Floats | None = None
    apart: bool = False
    own_shares: bool = False

    @classmethod
    def of(cls, data: Ratings, anchors: Any, prior: Any, covariates: tuple[Any, ...] = ()) -> Study:
        """Check what the user gave, and find the witnesses and the predictors of class shares."""
        require_learnable(data)
        known = read_anchors(anchors, data)
        study = cls(data, known, None, Predictors.none())
        if data.has_rater_ids:
            predictors = Predictors.learn(data, covariates)
            study = cls(data, known, find_witnesses(data, known), predictors, apart=True)
        return study if prior is None else study.with_prior(prior)

    @classmethod
    def classic(cls, data: Ratings, anchors: Any) -> Study:
        """Every rating counts in full, and all items have the same class shares."""
        require_learnable(data)
        return cls(data, read_anchors(anchors, data), None, Predictors.none())

    @classmethod
    def restore(cls, data: Ratings, state: Mapping[str, Any]) -> Study:
        """The inverse of `state`."""
        plain = {name: state[name] for name in _PLAIN}
        return cls(data, predictors=Predictors.restore(state["predictors"]), **plain)

    def state(self) -> dict[str, Any]:
        """Arrays and plain values, for saving."""
        plain = {name: getattr(self, name) for name in _PLAIN}
        return plain | {"predictors": self.predictors.state()}

    def with_prior(self, prior: Any) -> Study:
        """The same study, with a classifier's probabilities in any form that a user may give."""
        table = read_prior(prior, self.data)
        mean = None if table is None else np.nanmean(table[self.data.rated], axis=0)
        return replace(self, prior=table, mean_prior=mean)

    @cached_property
    def log_prior(self) -> Floats | None:
        """Item × class: the classifier's log likelihood ratio, or 0 for an item that has none."""
        if self.prior is None or self.mean_prior is None:
            return None
        return np.nan_to_num(np.log(self.prior / self.mean_prior)).round(12)

    @cached_property
    def weight(self) -> Floats:
        """The weight of each rating."""
        return weights(self.data, self.witness, self.anchors)

    @cached_property
    def votes(self) -> Floats:
        """Rated item × label: the weight of the ratings."""
        return self.data._tally(self.weight)[self.data.rated]

    @cached_property
    def patterns(self) -> Patterns:
        """The distinct items."""
        columns = self.predictors.columns(self.data, self.anchors)
        if self.own_shares:
            own = eye_array(len(self.data.items), format="csc")[:, self.data.rated]
            columns = hstack([columns, own], "csr")
        return collapse(self.data, self.weight, self.anchors, columns, self.log_prior, self.alone)

    @property
    def alone(self) -> Bools:
        """Which ratings count one by one."""
        known = np.full(len(self.data.items), -1) if self.anchors is None else self.anchors
        return self.apart & (known[self.data.item] >= 0)

    @property
    def checked(self) -> Bools:
        """Which raters have an item with an anchor or with a second witness."""
        data = self.data
        checks = np.bincount(data.item, self.weight, len(data.items)) > 1.5
        if self.anchors is not None:
            checks |= self.anchors >= 0
        return np.bincount(data.rater, checks[data.item], len(data.raters)) > 0

    @property
    def anchored(self) -> int:
        """How many rated items have an anchor."""
        return 0 if self.anchors is None else int(np.sum(self.anchors[self.data.rated] >= 0))

    @property
    def unanchored(self) -> float:
        """The share of the rated items that have no anchor."""
        return 1 - self.anchored / len(self.data.rated)

    @property
    def copiers(self) -> Ints:
        """For each rater, the first of the raters who share their mistakes, or -1 if none does."""
        witness = np.arange(len(self.data.raters)) if self.witness is None else self.witness
        return np.where(np.bincount(witness)[witness] > 1, witness, -1)

    def for_new(self, new: Ratings, prior: Any) -> Study:
        """Other ratings, by this study's rules. Every unknown rater becomes one more, the last."""
        data, stranger = self.data, len(self.data.raters)
        known = match(new.raters, data.raters)
        if not (new.has_rater_ids and data.has_rater_ids):
            known = np.full(len(new.raters), -1)
        rater = np.where(known < 0, stranger, known)[new.rater]
        label = positions(new.labels[new.label], data.labels, "The new table", "label")
        panel = pd.DataFrame(index=range(stranger + 1))
        coded = replace(new, rater=rater, label=label, rater_table=panel, labels=data.labels)
        known_of_items: dict[str, Any] = {"anchors": None, "prior": read_prior(prior, coded)}
        study = replace(self, data=coded, witness=None, own_shares=False, **known_of_items)
        if self.witness is not None:  # Strangers share a column, but each is a witness.
            own = np.where(known < 0, stranger + np.arange(len(known)), self.witness[known])
            first = np.unique_all(own)
            vars(study)["weight"] = weights(new, first.indices[first.inverse_indices], None)
        return study
