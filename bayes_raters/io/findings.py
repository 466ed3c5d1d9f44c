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
    continuous: bool
    rating_table: pd.DataFrame | None
    gold_scores: Floats | None = None


class Reading(NamedTuple):
    """What one table, or one question's part of it, was found to hold.

    Attributes
    ----------
    question
        What tells the question from the table's others: nothing, if the table has only one.
    source, how
        What messages call the table, and the layout it was read in.
    tags
        For sets, each tag's ratings as False or True. `ratings` then has the sets as labels.
    """

    ratings: FoundRatings
    question: tuple[Any, ...]
    source: str
    how: str
    tags: dict[Any, FoundRatings] | None = None
