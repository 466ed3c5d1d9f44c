"""Ratings: who gave which label to which item."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.data.arrays import Bools, Floats, Ints
from bayes_raters.data.items import Items


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """A validated set of ratings, stored as one entry per rating.

    Attributes
    ----------
    item, rater, label
        For each rating, in the user's row order, positions in `items`, `raters` and `labels`.
    item_table
        Every item, rated or not, with its features.
    rater_table
        Every rater, indexed by id, with their attributes (possibly none).
    labels
        The labels: in their order if `ordered`, else sorted. Ties go to the earliest.
    seconds, timestamp
        For each rating, the time it took and when it was given (Unix seconds); NaN if unknown.
    gold
        For each item, the position of its known label, or -1. Used for scoring alone.
    related
        Ratings of other questions about the same items, by name. They share `item_table`.
    """

    item: Ints
    rater: Ints
    label: Ints
    item_table: Items
    rater_table: pd.DataFrame
    labels: pd.Index
    ordered: bool = False
    seconds: Floats | None = None
    timestamp: Floats | None = None
    gold: Ints | None = None
    related: Mapping[str, Ratings] = field(default_factory=dict)

    @classmethod
    def from_long(
        cls,
        ratings: Any,
        *,
        items: Any = None,
        raters: Any = None,
        gold: Any = None,
        order: Any = None,
    ) -> Ratings:
        """Build from a table with a row per rating."""
        if items is None:
            items = pd.DataFrame({"item": ratings["item"].unique()})
        if raters is None:
            raters = pd.DataFrame({"rater": ratings["rater"].unique()})
        item_table, rater_table = Items.from_frame(items), raters.set_index("rater")
        labels = pd.Index(order or sorted(ratings["label"].unique()), name="label")
        known = None
        if gold is not None:
            known = labels.get_indexer(gold.set_index("item")["label"].reindex(item_table.ids))
        times = {n: ratings[n].to_numpy(float) for n in ("seconds", "timestamp") if n in ratings}
        return cls(
            item_table.ids.get_indexer(ratings["item"]),
            rater_table.index.get_indexer(ratings["rater"]),
            labels.get_indexer(ratings["label"]),
            item_table,
            rater_table,
            labels,
            order is not None,
            gold=known,
            **times,
        )

    @property
    def items(self) -> pd.Index:
        """The ids of all items, rated or not."""
        return self.item_table.ids

    @property
    def raters(self) -> pd.Index:
        """The ids of all raters."""
        return self.rater_table.index

    @cached_property
    def votes(self) -> Ints:
        """How often each item got each label: an item × label array."""
        shape = len(self.items), len(self.labels)
        cells = np.bincount(self.item * shape[1] + self.label, minlength=shape[0] * shape[1])
        return cells.reshape(shape)

    @cached_property
    def rated(self) -> Ints:
        """The positions of the items that have a rating."""
        return np.flatnonzero(np.bincount(self.item, minlength=len(self.items)))

    @cached_property
    def rater_counts(self) -> Ints:
        """How many ratings each rater gave."""
        return np.bincount(self.rater, minlength=len(self.raters))

    def take(self, rows: Ints | Bools) -> Ratings:
        """Keep these ratings. Items, raters and labels keep their positions.

        Related ratings are kept only for the items that remain rated, so that a held-out item
        is held out of every question.
        """
        item = self.item[rows]
        return replace(
            self,
            item=item,
            rater=self.rater[rows],
            label=self.label[rows],
            seconds=None if self.seconds is None else self.seconds[rows],
            timestamp=None if self.timestamp is None else self.timestamp[rows],
            related={n: other.take(np.isin(other.item, item)) for n, other in self.related.items()},
        )

    def __len__(self) -> int:
        return len(self.item)
