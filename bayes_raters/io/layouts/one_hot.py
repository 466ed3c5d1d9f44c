"""One rating as a column of 0 or 1 for each label."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_raters.common.errors import InputError, setting
from bayes_raters.io.layouts.roles import HEAD
from bayes_raters.io.names import named
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def from_one_hot(table: Table, options: Options) -> tuple[Table, Options] | None:
    """The table with one column of labels for several of 0 and 1, if it has no other labels."""
    asked = options.layout == "one-hot" or options.label_columns is not None
    if not asked and (options.label is not None or named(table.columns, "label")):
        return None
    columns = [table.column(name, "label_columns") for name in options.label_columns or ()]
    head = table.rows(slice(HEAD))
    taken = map(table.lookup, (options.rater, *options.item_names))
    ids = {*taken, *named(table.columns, "item"), *named(table.columns, "rater")}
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
    starts = [mark.string[: mark.end()] for mark in re.finditer("[._: ]", str(columns[0]))]
    prefix = max((s for s in starts if all(str(c).startswith(s) for c in columns)), default="")
    name = f"{columns[0]} … {columns[-1]}"
    chosen = pressed(table.frame[columns], [str(c).removeprefix(prefix) for c in columns])
    frame = table.frame.drop(columns=columns).assign(**{name: chosen})
    layout = "one-hot" if options.layout in (None, "long") else options.layout
    return replace(table, frame=frame, untyped=True), replace(options, label=name, layout=layout)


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
