"""The rules that MRCL learns before it solves or samples, and what its terms read by them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bayes_raters.base.panels import (
    find_teams,
    indicators,
    lead_raters,
    panel_sizes,
    panels_of,
    team_shares,
)
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.data.encoding import Encoder
from bayes_raters.data.features import Features, learn_attributes
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.design.columns import Columns
from bayes_raters.mrcl.design.drift import by_rater, progress, times_of
from bayes_raters.mrcl.families import Family, choose_family


@dataclass(frozen=True, eq=False)
class Regression:
    """The training `data`, their family, and the rules that encode features and attributes.

    `teams` is item × team, if raters work in teams. Nothing in the ratings tells a harsh team from
    one that was given worse items, so a team's level counts as its items', and teams as alike.
    """

    data: Ratings
    family: Family
    features: Features
    attributes: Encoder | None
    item_effect: bool
    teams: csr_array | None
    covariates: Encoder | None
    drift: bool | str

    @classmethod
    def learn(
        cls,
        data: Ratings,
        likelihood: str | None,
        attributes: tuple[str, ...] | None = (),
        item_effect: bool = False,
        curves: bool = False,
        robust: bool = False,
        drift: bool | str = False,
    ) -> Regression:
        """Learn the rules from the items and raters that have ratings."""
        family, rows = choose_family(likelihood, data, bool(drift)), data.rated
        if data.related:
            rows = np.unique(np.concatenate([q.rated for q in (data, *data.related.values())]))
        encoder = None
        if attributes or (attributes is None and data.rater_table.shape[1]):
            encoder = learn_attributes(data.rater_table[data.rater_counts > 0], attributes)
            encoder = replace(encoder, level_size=1.0)  # So that a coefficient is a level's effect.
        features = Features.learn(_items(data, rows), robust, curves and item_effect, item_effect)
        teams = _teams(data) if item_effect else None
        return cls(data, family, features, encoder, item_effect, teams, _covariates(data), drift)

    @classmethod
    def restore(cls, state: Mapping[str, Any], data: Ratings) -> Regression:
        """The inverse of `state`."""
        attributes, covariates = (
            state[n] and Encoder(**state[n]) for n in ("attributes", "covariates")
        )
        family = choose_family(state["family"], data, bool(drift := state["drift"]))
        return cls(
            data, family, Features.restore(state["features"]), attributes, state["item_effect"],
            state["teams"], covariates, drift,
        )  # fmt: skip

    def state(self) -> dict[str, Any]:
        """Arrays and plain values, for saving."""
        return {
            "family": self.family.name,
            "features": self.features.state(),
            "attributes": self.attributes and vars(self.attributes),
            "item_effect": self.item_effect,
            "teams": self.teams,
            "covariates": self.covariates and vars(self.covariates),
            "drift": self.drift,
        }

    @cached_property
    def coords(self) -> dict[str, pd.Index]:
        """The names along the dimensions that have any. The others are numbered."""
        data, features = self.data, self.features
        names = self.family.coords | {
            "item": data.items[data.rated],
            "rater": data.raters,
            "feature": features.names,
            "attribute": self.attributes.dense_names if self.attributes else [],
            "covariate": self.covariates.dense_names if self.covariates else [],
            "word": features.encoder.sparse_names,
            "group": [] if features.groups is None else features.groups.index,
            "question": ["main", *data.related],
        }
        return {dim: pd.Index(ids, name=dim, tupleize_cols=False) for dim, ids in names.items()}

    def rated(self, question: int = 0) -> Inputs:
        """The inputs of the training ratings: the main question's, or a related one's."""
        data = [self.data, *self.data.related.values()][question]
        return Inputs(self, _items(self.data, data.rated), data, question)


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a term's design reads.

    Attributes
    ----------
    items
        The rows at the item level.
    ratings
        The rows at the rating level, if there are any. Raters have their places in the fit.
    question
        The number of the question whose training items these are, or None if they are new.
    """

    regression: Regression
    items: Items
    ratings: Ratings | None = None
    question: int | None = None

    @cached_property
    def _encoded(self) -> tuple[Floats, Any]:
        return self.regression.features.encode(self.items)

    @property
    def x(self) -> Floats:
        """The features that raters weigh in their own ways."""
        return self._encoded[0]

    @property
    def words(self) -> Columns | None:
        """Text and sparse features, less the topics that `x` has."""
        wide = self._encoded[1]
        return None if wide is None else Columns(wide, self.regression.features.topics)

    @cached_property
    def curves(self) -> Floats | None:
        """The basis of a smooth function of `x`."""
        curves = self.regression.features.curves
        return curves(self.x) if curves else None

    @property
    def each_item(self) -> Columns | None:
        """A column for each rated item."""
        size = len(self.items)
        if not self.regression.item_effect:
            return None
        if self.question is not None:
            return Columns(indicators(np.arange(size), size))
        return Columns(csr_array((size, len(self.regression.data.rated))), unseen=np.ones(size))

    @property
    def groups(self) -> Columns | None:
        """A column for each group. One that is unseen is expected to be the average item's."""
        if (shares := self.regression.features.groups) is None:
            return None
        known, group, row = shares.index, self.items.group, np.full(len(self.items), -1)
        if group is not None:
            row = known.astype(object).get_indexer(group.astype(object))
            row[group.isna().to_numpy()] = known.isna().argmax() if known.hasnans else -1
        return Columns(
            indicators(row, len(known)), unseen=(row < 0).astype(float), shares=shares.to_numpy()
        )

    @property
    def teams(self) -> Columns | None:
        """Each team's share of the item's lead raters. A new item may be like any team's."""
        if (teams := self.regression.teams) is None:
            return None
        if self.question is not None and self.ratings is not None:
            return Columns(teams[self.ratings.rated])
        size, shares = len(self.items), teams.sum(axis=0) / len(self.regression.data.rated)
        nothing = csr_array((size, len(shares)))
        return Columns(nothing, unseen=np.ones(size), shares=shares, fresh=False)

    @property
    def covariates(self) -> Columns | None:
        """Those of each rating. Without them, a rating is given under average conditions."""
        encoder, table = self.regression.covariates, self.ratings and self.ratings.rating_table
        if encoder is None or not isinstance(table, pd.DataFrame) or self.question:
            return None
        return Columns(encoder.dense(Items(table)), contrasts=encoder.contrasts())

    @cached_property
    def drift(self) -> csr_array | None:
        """Smooth functions of time for each rater. New ratings with no time come last."""
        training, column, data = self.regression.data, self.regression.drift, self.ratings
        if not column or data is None or self.question:
            return None
        known, times = times_of(training, column), times_of(data, column)
        if known is None or times is None:
            known = np.arange(len(training), dtype=float) if known is None else known
            times = known if self.question == 0 else np.full(len(data), np.inf)
        return by_rater(data, progress(training, known, data, times))

    @property
    def everyone(self) -> Floats:
        """A 1 for each rater."""
        return np.ones(len(self.regression.data.raters))

    @cached_property
    def attributes(self) -> Columns | None:
        """The raters' attributes: numbers in standard deviations, and centred levels."""
        encoder, raters = self.regression.attributes, Items(self.regression.data.rater_table)
        return Columns(encoder.dense(raters), contrasts=encoder.contrasts()) if encoder else None

    @property
    def questions(self) -> Floats | None:
        """For each rater, a mark for this question among the related ones."""
        count = 1 + len(self.regression.data.related)
        return np.outer(self.everyone, np.arange(count) == self.question) if count > 1 else None


def _covariates(data: Ratings) -> Encoder | None:
    """A number counts in standard deviations or, if it has two values, from one to the other."""
    if (table := data.rating_table) is None:
        return None
    encoder = Encoder.learn(Items(table), robust=False)
    numbers = table[encoder.numeric].astype(float)
    steps = np.where(numbers.nunique() == 2, numbers.max() - numbers.min(), encoder.sd)
    return replace(encoder, sd=steps, level_size=1.0)


def _teams(data: Ratings) -> csr_array | None:
    panels = panels_of(data)
    leads = lead_raters(panels, panel_sizes(panels))
    shares = team_shares(leads, find_teams(leads))
    return shares if shares.shape[1] else None


def _items(data: Ratings, rows: Ints) -> Items:
    return data.item_table if len(rows) == len(data.items) else data.item_table.take(rows)
