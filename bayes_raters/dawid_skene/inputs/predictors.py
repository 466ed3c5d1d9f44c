"""What an item's class shares may depend on, before any of its ratings is read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from bayes_raters.base.panels import (
    find_teams,
    indicators,
    lead_raters,
    panel_sizes,
    panels_of,
    team_shares,
)
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.data.encoding import Encoder
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings


@dataclass(frozen=True, eq=False)
class Predictors:
    """The rules that turn an item's anchor, group, raters and covariates into columns.

    Attributes
    ----------
    panel_sizes
        For each rater, the mean number of raters of their items. Empty where all items have the
        same lead raters, who then tell nothing about any.
    teams
        The number of each rater's team, or -1.
    groups
        The share of the items in each group.
    anchored
        Whether anchored items have class shares of their own, having been chosen by their class.
    """

    panel_sizes: Floats
    teams: Ints
    groups: pd.Series | None
    covariates: Encoder | None
    anchored: bool = False

    @classmethod
    def none(cls) -> Predictors:
        """The same shares for every item."""
        return cls(np.empty(0), np.empty(0, np.intp), None, None)

    @classmethod
    def learn(cls, data: Ratings, covariates: tuple[Any, ...]) -> Predictors:
        """Learn the rules from the rated items."""
        items, panels = data.item_table.take(data.rated), panels_of(data)
        if missing := [name for name in covariates if name not in items.table]:
            raise InputError(
                f"The items have no column {listing(missing)}. Add it to the items table, or "
                f"choose covariates from: {listing(items.table.columns, 12) or 'none'}."
            )
        sizes = panel_sizes(panels)
        leads = lead_raters(panels, sizes)
        if np.isin(leads.sign().sum(axis=0), (0, len(items))).all():
            sizes, leads = sizes[:0], leads[:, :0]
        groups = None
        if items.group is not None and items.group.nunique() > 1:
            groups = items.group.astype(object).value_counts(normalize=True, sort=False)
        return cls(
            sizes,
            find_teams(leads),
            groups,
            Encoder.learn(Items(items.table[list(covariates)])) if covariates else None,
        )

    @classmethod
    def restore(cls, state: dict[str, Any] | None) -> Predictors:
        """The inverse of `state`."""
        if state is None:
            return cls.none()
        covariates = state["covariates"] and Encoder(**state["covariates"])
        return cls(
            state["panel_sizes"], state["teams"], state["groups"], covariates, state["anchored"]
        )

    def state(self) -> dict[str, Any]:
        """Arrays and plain values, for saving."""
        return vars(self) | {"covariates": self.covariates and vars(self.covariates)}

    def names(self, raters: pd.Index) -> dict[str, pd.Index]:
        """The names of the columns, by their kind, in the order of `columns`."""
        return {
            "anchor": pd.Index(["anchored"] * self.anchored),
            "group": pd.Index([] if self.groups is None else self.groups.index),
            "team": pd.RangeIndex(self.teams.max(initial=-1) + 1),
            "caseload": raters[: len(self.panel_sizes)],
            "covariate": pd.Index(self.covariates.dense_names if self.covariates else []),
        }

    def columns(self, data: Ratings, anchors: Ints | None) -> csr_array:
        """Item × predictor. An unknown group counts as the average one."""
        items, raters = data.item_table, len(self.panel_sizes)
        known = np.zeros(len(items)) if anchors is None else anchors >= 0
        blocks = [csr_array(np.tile(known[:, None] * 1.0, int(self.anchored)))]
        if self.groups is not None:
            group = np.full(len(items), -1)
            if items.group is not None:
                group = self.groups.index.get_indexer(items.group.astype(object))
            unknown = csr_array(group[:, None] < 0) @ csr_array(self.groups.to_numpy()[None])
            blocks.append(indicators(group, len(self.groups)) + unknown)
        if raters:
            leads = lead_raters(panels_of(data)[:, :raters], self.panel_sizes)
            blocks += [team_shares(leads, self.teams), leads]
        if self.covariates:
            blocks.append(csr_array(self.covariates.dense(items)))
        return hstack(blocks, "csr")
