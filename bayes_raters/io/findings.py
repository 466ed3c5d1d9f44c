"""What the reader found, as plain records with the fields of `Items` and of `Ratings`."""

from typing import Any, NamedTuple

import pandas as pd

from bayes_raters.common.arrays import Floats, Ints


class FoundItems(NamedTuple):
    """Features indexed by item id, with each item's text, group and row of a sparse matrix."""

    table: pd.DataFrame
    text: pd.Series | None = None
    group: pd.Series | None = None
    matrix: Any = None

    @property
    def ids(self) -> pd.Index:
        """The items' ids."""
        return self.table.index


class FoundRatings(NamedTuple):
    """Ratings joined to all that is known about their items and raters."""

    item: Ints
    rater: Ints
    label: Ints
    item_table: FoundItems
    rater_table: pd.DataFrame
    labels: pd.Index
    ordered: bool
    seconds: Floats | None
    timestamp: Floats | None
    gold: Ints | None
    has_rater_ids: bool


class Reading(NamedTuple):
    """The ratings of a table, what messages call that table, and the layout it was read in."""

    ratings: FoundRatings
    source: str
    how: str
