"""What a user may say about how a table is to be read."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayes_raters.data.errors import InputError, option
from bayes_raters.data.ids import spelling


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `read_ratings`, which documents them. None leaves the choice to the reader."""

    item: Hashable = None
    rater: Hashable = None
    label: Hashable = None
    seconds: Hashable = None
    timestamp: Hashable = None
    group: Hashable = None
    text: Hashable = None
    counts: Hashable = None
    rater_columns: Sequence[Any] | None = None
    feature_columns: Sequence[Any] | None = None
    order: Sequence[Any] | None = None
    missing: Sequence[Any] | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        for name in ("item", "rater", "label", "seconds", "timestamp", "group", "text", "counts"):
            if not isinstance(getattr(self, name), Hashable):
                raise InputError(f"{option(name)} takes the name of one column.")
        if self.order is not None and (
            isinstance(self.order, str | Set | Mapping) or not isinstance(self.order, Iterable)
        ):
            raise InputError(f"{option('order')} takes a list of the labels, lowest first.")
        for name in ("rater_columns", "feature_columns", "order", "missing"):
            if (value := getattr(self, name)) is not None:
                several = isinstance(value, Iterable) and not isinstance(value, str)
                values = list(value) if several else [value]
                if not all(isinstance(each, Hashable) for each in values):
                    raise InputError(f"{option(name)} takes a flat list, with no list inside it.")
                object.__setattr__(self, name, values)
        if self.day_first not in (None, True, False):
            raise InputError(f"{option('day_first')} takes True or False.")

    @property
    def no_rating(self) -> set[str]:
        """The `spelling` of each label that means "no rating"."""
        return {spelling(value) for value in self.missing or () if pd.isna(value) is not True}
