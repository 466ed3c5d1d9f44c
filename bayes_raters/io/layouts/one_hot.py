"""One rating as a column of 0 or 1 for each label, or as a checkbox for each tag."""

import logging
import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError, listing, option, setting
from bayes_raters.common.ids import spelling
from bayes_raters.io.layouts.roles import HEAD
from bayes_raters.io.names import is_bookkeeping, named
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

_CLEAR, _TICKED, _BLANK, _OTHER = range(4)
_STATES = (
    dict.fromkeys(["0", "false", "no", "n", "off", "unchecked"], _CLEAR)
    | dict.fromkeys(["1", "true", "yes", "y", "on", "checked", "x", "✓"], _TICKED)
    | dict.fromkeys(["", "na", "nan", "null"], _BLANK)
)


def from_one_hot(table: Table, options: Options) -> tuple[Table, Options] | None:
    """The table with one column of labels for several of 0 and 1, if it has no other labels."""
    asked = options.layout == "one-hot" or options.label_columns is not None
    if not asked and (options.label is not None or named(table.columns, "label")):
        return None
    columns = [table.column(name, "label_columns") for name in options.label_columns or ()]
    head = table.rows(slice(HEAD))
    others = *(options.rating_columns or ()), *(options.feature_columns or ()), options.group
    taken = map(table.lookup, (options.rater, *options.item_names, *others))
    ids = {*taken, *named(table.columns, "item"), *named(table.columns, "rater")}
    if options.label_type == "set":
        if not asked and named(table.columns, "tags"):
            return None
        ids |= {c for c in table.columns for role in ("gold", "group") if named([c], role)}
        columns = columns or [c for c in table.columns if c not in ids and _is_box(table, c)]
        return _from_checkboxes(table, columns, options) if columns else None
    flags = [c for c in table.columns if c not in ids and not columns and is_flag(head.text(c))]
    stems = defaultdict(list)
    for column in flags:
        stems[re.split("[._:]", str(column))[0]].append(column)
    groups = [g for g in stems.values() if len(g) > 1 and is_one_hot(head.frame[g])]
    if not groups and len(flags) > 1 and (asked or is_one_hot(head.frame[flags])):
        groups = [flags]
    if len(groups) > 1:
        choices = " or ".join(setting(label_columns=group) for group in groups)
        raise InputError(f"{table.source} has several questions. Give {choices}.")
    if not (columns := columns or next(iter(groups), [])):
        return None
    for column in columns:
        if not is_flag(table.text(column)):
            raise InputError(f"{table.source}, column {column!r}, is not all 0 and 1. Correct it.")
    name = f"{columns[0]} … {columns[-1]}"
    chosen = pressed(table.frame[columns], _without_prefix(columns))
    frame = table.frame.drop(columns=columns).assign(**{name: chosen})
    layout = "one-hot" if options.layout in (None, "long") else options.layout
    return replace(table, frame=frame, untyped=True), replace(options, label=name, layout=layout)


def _without_prefix(columns: list[Hashable]) -> list[str]:
    starts = [mark.string[: mark.end()] for mark in re.finditer("[._: ]", str(columns[0]))]
    prefix = max((s for s in starts if all(str(c).startswith(s) for c in columns)), default="")
    return [str(column).removeprefix(prefix) for column in columns]


def _from_checkboxes(
    table: Table, columns: list[Hashable], options: Options
) -> tuple[Table, Options]:
    """The table with one column that lists each row's tags, in place of their checkboxes."""
    tags = _without_prefix(columns) if len(columns) > 1 else [str(columns[0])]
    state = np.column_stack([_ticks(table, c, tag) for c, tag in zip(columns, tags, strict=True)])
    for row, place in np.argwhere(state == _OTHER)[:1]:
        cell = listing([table.frame[columns[place]].iloc[row]])
        raise table.fault(columns[place], row, f"{cell} is no state of a checkbox. Write 1 or 0.")
    # Where a box that is not ticked says so, a blank is no answer.
    unanswered = (state == _BLANK) & (state == _CLEAR).any(axis=0)
    skipped = unanswered.any(axis=1) & (state == _BLANK).all(axis=1)
    for row, place in np.argwhere(unanswered & ~skipped[:, None])[:1]:
        raise table.fault(
            columns[place],
            row,
            "the checkbox is blank, where others are marked as not ticked. Fill it in or, to read "
            f"a blank as no answer, give {setting(label=columns)} with no {option('label_type')}.",
        )
    table, state = table.without(skipped, "with no label", logging.INFO), state[~skipped]
    name = f"{columns[0]} … {columns[-1]}"
    chosen = pd.Series([list(compress(tags, row)) for row in (state == _TICKED).tolist()])
    frame = table.frame.drop(columns=columns).assign(**{name: chosen.to_numpy()})
    return table.having(frame), replace(options, label=name, order=tags, missing=[""])


def _ticks(table: Table, column: Hashable, tag: str) -> Ints:
    """The state of each checkbox in a column. A form may write a ticked one as its tag."""
    codes, values = table.text(column).factorize()
    states = {spelling(tag): _TICKED} | _STATES
    return np.array([*(states.get(spelling(value), _OTHER) for value in values), _BLANK])[codes]


def _is_box(table: Table, column: Hashable) -> bool:
    states = _ticks(table.rows(slice(HEAD)), column, str(column))
    empty = (states == _BLANK).all()
    return _OTHER not in states and not (empty and is_bookkeeping(column))


def is_flag(cells: pd.Series) -> bool:
    """Whether a column of text has only 0 and 1, or true and false."""
    values = pd.Series(cells.dropna().unique()).astype("str")
    return len(values) > 0 and bool(
        values.str.fullmatch(r"(?i)\s*([01](\.0)?|true|false)\s*").all()
    )


def is_one_hot(flags: pd.DataFrame) -> bool:
    """Whether nearly every row has one of these flags set, and none has more."""
    counts = _are_set(flags).sum(axis=1)
    return bool(counts.max() == 1 and counts.mean() > 0.8)


def pressed(flags: pd.DataFrame, names: list[str]) -> pd.Series:
    """The name of the flag that is set in each row. Several are joined by bars."""
    patterns, row = np.unique(_are_set(flags), axis=0, return_inverse=True)
    texts = ["|".join(np.array(names)[pattern]) or None for pattern in patterns]
    return pd.Series(pd.array(texts, "str")[row], flags.index)


def _are_set(flags: pd.DataFrame) -> np.ndarray:
    cells = [c.astype("str").str.fullmatch(r"(?i)\s*(1(\.0)?|true)\s*") for _, c in flags.items()]
    return np.column_stack(cells)
