"""A user's table, from a file or any kind of frame, with what messages need to point into it."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Bools, Ints
from bayes_raters.common.errors import InputError, counted, listing, option
from bayes_raters.io import limits
from bayes_raters.io.names import named, plain

account = logging.getLogger("bayes_raters.reading")
"""Where the reader says what it read and what it set aside."""


@dataclass(frozen=True, eq=False)
class Table:
    """Columns with distinct names.

    Attributes
    ----------
    source
        What messages call the table.
    from_file
        Whether the index holds row numbers and nothing else.
    untyped
        Whether every cell is text, as in a CSV file, so that "1" may stand for a number.
    nested
        Whether the rows and columns were two levels of keys, either of which may be the raters.
    """

    frame: pd.DataFrame
    source: str
    from_file: bool = False
    untyped: bool = False
    nested: bool = False

    @classmethod
    def of(cls, data: Any, kind: str) -> Table:
        """Wrap a pandas, Polars or Arrow frame, a Series, a dict of columns or an array."""
        if isinstance(data, Table):
            return data
        source = f"The {kind} table"
        frame = _to_pandas(data, source)
        limits.require_within(
            frame.shape[1], limits.COLUMNS, source, "columns", "Pass a matrix as features=."
        )
        if frame.columns.nlevels == 2 and frame.columns.get_level_values(0).nunique() == 1:
            frame = frame.droplevel(0, axis=1)  # as a pivot has it: ("label", "ann")
        return cls(frame.set_axis(distinct_names(frame.columns), axis=1), source)

    @property
    def columns(self) -> list[Hashable]:
        """The names of the columns."""
        return list(self.frame.columns)

    @property
    def has_own_index(self) -> bool:
        """Whether a frame's index holds ids, rather than the row numbers that pandas gave it."""
        index = self.frame.index
        return not self.from_file and (index.name is not None or index.dtype.kind not in "iu")

    def with_index_as_columns(self) -> Table:
        """The table with the named levels of its index among its columns."""
        levels = [n for n in self.frame.index.names if n is not None and n not in self.frame]
        return self.having(self.frame.reset_index(levels)) if levels else self

    def having(self, frame: pd.DataFrame) -> Table:
        """The table with other cells."""
        return replace(self, frame=frame)

    def text(self, column: Hashable) -> pd.Series:
        """A column as text."""
        return self.frame[column].astype("str")

    def rows(self, rows: Ints | Bools | slice) -> Table:
        """The table with only these rows."""
        return self.having(self.frame.iloc[rows])

    def without(self, rows: Any, why: str, level: int = logging.WARNING) -> Table:
        """The table with the marked rows set aside."""
        if not (count := np.count_nonzero(rows)):
            return self
        self.set_aside(f"{counted(count, 'row')} {why}", level)
        return self.rows(~np.asarray(rows, bool))

    def set_aside(self, what: str, level: int = logging.WARNING) -> None:
        """Say that part of the table is not read."""
        account.log(level, "%s: set aside %s.", self.source, what)

    def leave(self, columns: Iterable[Hashable], why: str = "", level: int = logging.INFO) -> None:
        """Say that these columns are not read, if there are any."""
        if names := list(columns):
            count = "the column" if len(names) == 1 else f"{len(names):,} columns"
            self.set_aside(f"{count} {listing(names, 12)} {why}".strip(), level)

    def lookup(self, name: Hashable) -> Hashable:
        """The column that a user means by `name`, in any letter case, or None."""
        if name is None or name in self.frame.columns:
            return name
        alike = [column for column in self.columns if plain(column) == plain(name)]
        return alike[0] if len(alike) == 1 else None

    def has(self, *names: Hashable) -> bool:
        """Whether there is a column for each of these names."""
        return all(self.lookup(name) is not None for name in names)

    def column(self, name: Hashable, keyword: str) -> Hashable:
        """The column that a user named in the option `keyword`."""
        if (found := self.lookup(name)) is None:
            likely = get_close_matches(str(name), list(map(str, self.columns)), 30, cutoff=0)
            raise InputError(
                f"{self.source} has no column {str(name)!r}. "
                f"Give {option(keyword)} one of: {listing(likely, 30)}."
            )
        return found

    def find(self, role: str, given: Hashable = None, besides: Iterable[Hashable] = ()) -> Hashable:
        """The column that has a role: the one given, else the one named for it, else None."""
        if given is not None:
            return self.column(given, role)
        taken = set(besides)
        found = named((column for column in self.columns if column not in taken), role)
        found += [twin for name in found if (twin := f"{name} (2)") in self.frame.columns]
        if len(found) > 1:
            remedy = "Keep one." if role == "gold" else f"Choose one with {option(role)}."
            raise InputError(
                f"{self.source} has several columns that could be the {role}: "
                f"{listing(found)}. {remedy}"
            )
        return found[0] if found else None

    def require(self, role: str) -> Hashable:
        """The one column named for a role, in a table whose columns no option can choose."""
        if len(found := named(self.columns, role)) != 1:
            raise InputError(
                f"{self.source} has {'more than one' if found else 'no'} {role} column among "
                f"{listing(self.columns, 12)}. Head just one {role!r}."
            )
        return found[0]

    def fault(self, column: Hashable, position: Any, problem: str) -> InputError:
        """The error for the cell at this position of a column."""
        row = self.frame.index[int(position)]
        return InputError(f"{self.source}, row {row}, column {str(column)!r}: {problem}")


@dataclass(frozen=True, eq=False, kw_only=True)
class Excerpt(Table):
    """Values from the cells of `whole` as one column, with the row and column that each is from."""

    whole: Table
    row: Ints
    place: Ints

    @classmethod
    def of_cells(cls, values: pd.Series, whole: Table, column: Hashable, row: Ints) -> Excerpt:
        """Values from these rows of one column."""
        place = np.full(len(row), whole.columns.index(column))
        return cls(
            values.to_frame(column), whole.source, whole.from_file, whole.untyped,
            whole=whole, row=row, place=place,
        )  # fmt: skip

    def fault(self, column: Hashable, position: Any, problem: str) -> InputError:
        """The error for the cell that the value at this position came from."""
        name = self.whole.columns[self.place[position]]
        return self.whole.fault(name, self.row[position], problem)


def distinct_names(names: Iterable[Hashable]) -> list[Hashable]:
    """Headings without stray spaces. A blank one is named as by pandas, a repeat as "name (2)"."""
    seen: Counter[Hashable] = Counter()
    result: dict[Hashable, None] = {}
    for position, name in enumerate(names):
        if isinstance(name, str):
            name = name.strip() or f"Unnamed: {position}"
        unused = name
        while unused in result:
            seen[name] += 1
            unused = f"{name} ({seen[name] + 1})"
        result[unused] = None
    return list(result)


def _to_pandas(data: Any, source: str) -> pd.DataFrame:
    if isinstance(data, pd.Series):
        return data.to_frame("label" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        return data
    try:
        if isinstance(data, Mapping | list | tuple) or type(data).__module__.startswith("numpy"):
            return pd.DataFrame(data)
        import narwhals

        return narwhals.from_native(data).lazy().collect().to_pandas()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{source} is a {type(data).__name__} that does not form a table. "
            "Give a pandas, Polars or Arrow frame; read files with read_ratings or read_items."
        ) from error
