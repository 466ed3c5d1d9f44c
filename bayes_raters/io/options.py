"""What a user may say about how a table is to be read."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.ids import spelling

LAYOUTS = {
    "long": "a row per rating",
    "repeats": "a row per rating, with repeated ratings",
    "tags": "sets of tags, each set as one label",
    "lists": "several ratings in a row",
    "one-hot": "a row per rating and a column per label",
    "no-rater-ids": "ratings without rater ids",
    "wide": "a row per item and a column per rater",
    "raters-in-rows": "a row per rater and a column per item",
    "vote-counts": "a row per item and a count of votes per label",
    "cross-table": "a cross table of two raters",
}
LABEL_TYPES = ("nominal", "ordinal", "continuous", "set")
_LISTS = (
    "rater_columns", "item_columns", "label_columns", "feature_columns", "rating_columns", "order",
    "missing",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `read_ratings` for one question. None leaves the choice to the reader."""

    layout: str | None = None
    item: Any = None
    rater: Hashable = None
    label: Hashable = None
    label_type: str | None = None
    seconds: Hashable = None
    timestamp: Hashable = None
    group: Hashable = None
    text: Hashable = None
    counts: Hashable = None
    rater_columns: Sequence[Any] | None = None
    item_columns: Sequence[Any] | None = None
    label_columns: Sequence[Any] | None = None
    feature_columns: Sequence[Any] | None = None
    rating_columns: Sequence[Any] | None = None
    order: Sequence[Any] | None = None
    missing: Sequence[Any] | None = None
    day_first: bool | None = None
    header: bool = True

    def __post_init__(self) -> None:
        if self.layout not in (None, *LAYOUTS):
            raise InputError(f"{option('layout')} takes one of: {listing(LAYOUTS, 20)}.")
        if self.label_type not in (None, *LABEL_TYPES):
            raise InputError(f"{option('label_type')} takes one of: {listing(LABEL_TYPES)}.")
        if self.label_type == "continuous" and self.order is not None:
            raise InputError(f"Continuous scores are ordered by size. Drop {option('order')}.")
        if self.layout == "tags" and self.label_type in ("ordinal", "continuous"):
            raise InputError(f"Sets of tags are not {self.label_type}. Drop {option('layout')}.")
        for name in ("rater", "label", "seconds", "timestamp", "group", "text", "counts"):
            if not isinstance(getattr(self, name), Hashable):
                raise InputError(f"{option(name)} takes the name of one column.")
        if self.order is not None and (
            isinstance(self.order, str | Set | Mapping) or not isinstance(self.order, Iterable)
        ):
            raise InputError(f"{option('order')} takes a list of the labels, lowest first.")
        for name in (*_LISTS, "item"):
            if (value := getattr(self, name)) is not None:
                several = isinstance(value, Iterable) and not isinstance(value, str)
                values = list(value) if several else [value]
                if not all(isinstance(each, Hashable) for each in values):
                    raise InputError(f"{option(name)} takes a flat list, with no list inside it.")
                one = name == "item" and len(values) < 2
                object.__setattr__(self, name, next(iter(values), None) if one else values)
        if self.day_first not in (None, True, False):
            raise InputError(f"{option('day_first')} takes True or False.")

    @property
    def item_names(self) -> list[Hashable]:
        """The columns that were given for the item: none, one or several."""
        return self.item if isinstance(self.item, list) else [self.item] * (self.item is not None)

    @cached_property
    def lists_every_missing(self) -> bool:
        """Whether `missing` is empty or has a blank, which makes every other value a label."""
        blanks = (pd.isna(value) is True or value == "" for value in self.missing or [""])
        return self.missing is not None and any(blanks)

    def is_missing(self, value: Any) -> bool:
        """Whether a label means "no rating": it is listed so, or is as R and pandas write it."""
        if value in ("NA", "nan", "NaN", "null") and value not in (self.order or ()):
            return not self.lists_every_missing or spelling(value) in self._missing
        return bool(self._missing) and spelling(value) in self._missing

    def refuse(self, names: Iterable[str], layout: str) -> None:
        """Refuse these options, which have no meaning in a layout."""
        if given := [name for name in names if getattr(self, name) is not None]:
            raise InputError(f"{option(given[0])} is not for {LAYOUTS[layout]}. Drop it.")

    @cached_property
    def _missing(self) -> set[str]:
        return {spelling(value) for value in self.missing or () if pd.isna(value) is not True}
