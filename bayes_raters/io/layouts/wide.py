"""A table with a column per rater, per item or per label."""

import logging
import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints, ranks
from bayes_raters.common.errors import InputError, listing, option, setting
from bayes_raters.io import limits
from bayes_raters.io.cells.id_column import factorize, read_ids
from bayes_raters.io.cells.label_column import read_labels
from bayes_raters.io.cells.tag_column import as_labels, read_tags
from bayes_raters.io.joining import Coded, Sources, seats
from bayes_raters.io.layouts import beside
from bayes_raters.io.layouts import rater_columns as panels
from bayes_raters.io.layouts.derived import derived
from bayes_raters.io.layouts.roles import as_long
from bayes_raters.io.layouts.sheet import Sheet
from bayes_raters.io.names import is_answer, is_bookkeeping, is_summary, is_unnamed, named
from bayes_raters.io.options import Options
from bayes_raters.io.table import Excerpt, Table

# For each layout, what its rows and its columns are, if not items and raters.
_AXES = {
    "raters-in-rows": ("rater", "item"),
    "vote-counts": ("item", "label"),
    "cross-table": ("label", "label"),
}


def read_wide(table: Table, key: Hashable, options: Options, sources: Sources) -> Coded:
    """The ratings of the items in the column `key`, if given. A blank cell is no rating."""
    if options.layout is None and options.label_columns is not None:
        options = replace(options, layout="vote-counts")
    layout = options.layout or "wide"
    down, across = _AXES.get(layout, ("item", "rater"))
    unused = {"rater_columns", "item_columns", "label_columns", "rater", "item"}
    per_rating = "label", "seconds", "timestamp", "rating_columns"
    options.refuse([*unused - {f"{across}_columns", down}, *per_rating], layout)
    if options.label_type == "set" and across == "label":
        raise InputError(f"Counts of votes do not show sets of tags. Drop {option('label_type')}.")
    key, given = options.rater or key, getattr(options, f"{across}_columns")
    chosen = {table.column(name, f"{across}_columns") for name in given or ()}
    panel = [c for c in table.columns if c in chosen or re.sub(r" \(\d+\)$", "", str(c)) in chosen]
    counts = None if options.counts is None else table.column(options.counts, "counts")
    roles = beside.item_roles(table, options, sources, ()) if down == "item" else {}
    roles = {name: column for name, column in roles.items() if column not in panel}
    taken = {*panel, counts, *roles.values(), *map(table.lookup, options.item_names)}
    rest = [column for column in table.columns if column not in taken]
    if key is not None:
        key = None if key == table.frame.index.name else table.column(key, down)
    elif layout == "cross-table":
        key = None if table.has_own_index else next(filter(is_unnamed, rest), table.columns[0])
    else:
        key = panels.find_id_column(table, down, rest, options)
    rest = [column for column in rest if column != key]
    if across == "label" and given is None:
        sheet = Sheet.of(table, rest, options)
        counted = [c for c in sheet.where(sheet.numeric | (sheet.filled == 0)) if not _is_total(c)]
        panel = counted if down == "label" else panels.find_tally(sheet).columns
    elif given is None:
        panel, counts = _find_panel(table, key, rest, counts, options)
    elif counts is None and across == "rater":
        counts = _find_counts(table, panel, rest, options)
    if not panel:
        raise InputError(
            f"{table.source} has no column of ratings among {listing(table.columns, 30)}. "
            f"List them in {option(f'{across}_columns')}."
        )
    taken = {*panel, counts}
    rest = [column for column in rest if column not in taken]
    prose = [c for c in rest if down == "item" and "text" not in roles and _is_text(table, c)]
    level = logging.WARNING if given is None else logging.INFO
    table.leave([c for c in rest if c not in prose], f"(not {across}s)", level)
    if down == "label":
        return _read_cross_table(table, key, panel, options)
    if counts is not None:
        times = _counts(table, [counts], len(panel))[:, 0]
        table, key = (
            replace(table.rows(np.repeat(np.arange(len(times)), times)), from_file=True),
            None,
        )

    ids = _row_ids(table, key, down, options)
    if across == "label":
        votes = _counts(table, panel)
        row, column = np.divmod(np.repeat(np.arange(votes.size), votes.ravel()), len(panel))
        label, labels, ordered = _labels(table, panel, options)
        label = label[column]
    else:
        cells = _stack(table, panel)
        if options.label_type == "set":
            (label, labels), ordered = (
                as_labels(*read_tags(cells, cells.columns[0], options)),
                False,
            )
        else:
            keyword = f"{across}_columns"
            label, labels, ordered = read_labels(cells, cells.columns[0], options, keyword)
        row, column = cells.row, cells.place
    item, rater, label = row[label >= 0], column[label >= 0], label[label >= 0]
    if not len(item):
        raise InputError(f"{table.source} has no ratings. Give at least one.")
    raters: Any = _column_ids(table, panel).rename(across)
    if down == "rater":
        item, rater, ids, raters = rater, item, raters, ids
    elif layout in ("vote-counts", "no-rater-ids"):
        rater, raters = seats(item), None
    about = {name: table.frame[column].reset_index(drop=True) for name, column in roles.items()}
    if prose:
        about["text"] = beside.joined_text(table.frame[prose]).reset_index(drop=True)
    return Coded(
        table.source, layout, item, rater, label, ids, raters, labels, ordered, {down: key},
        beside.per_id(table, about, np.arange(len(ids)), ids) if about else None,
    )  # fmt: skip


def _find_panel(
    table: Table, key: Hashable, columns: list[Hashable], counts: Hashable, options: Options
) -> tuple[list[Hashable], Hashable]:
    """The columns of ratings, once their content bears them out, and the column of counts."""
    sheet = Sheet.of(table, columns, options)
    by_name = panels.by_name(columns)
    panel = panels.without_wordy(sheet.pick(by_name))
    if options.label_type == "set":  # Sets are too seldom alike for their content to tell.
        return [c for c in by_name if c in panel or not _is_text(table, c)], counts
    if options.layout is None and counts is None:
        if named([key], "item"):
            _row_ids(table, key, "item", options)
        panels.verify_layout(table, sheet, panel, key, options.header)
    if options.layout != "raters-in-rows" and counts is None:
        counts = _find_counts(table, panel, panel, options)
        panel = [column for column in panel if column != counts]
    panels.verify_panel(table, sheet.pick(panel), key, options)
    labels = set().union(*sheet.pick(panel).uses())
    for column in filter(is_unnamed, columns[1:] if table.from_file else ()):
        if set() < sheet.pick([column]).uses()[0] <= labels:
            raise InputError(
                f"{table.source} has labels under no heading, in the column {column!r}. "
                "Head it with the rater's name, or delete it."
            )
    return panel, counts


def _find_counts(
    table: Table, panel: list[Hashable], candidates: list[Hashable], options: Options
) -> Hashable:
    """The column that counts patterns, if one is named so and the rows are distinct patterns."""
    for column in named(candidates, "counts") or (panel[-1:] if candidates is panel else ()):
        others = [c for c in panel if c != column]
        sheet, head = Sheet.of(table, [column, *others], options), table.frame[others].iloc[:1000]
        patterns = bool(others) and not head.astype("str").duplicated().any()
        if named([column], "counts"):
            if patterns and sheet.shared()[0] < 1:
                return column
            doubt = column in panel and table.lookup("m") is None  # Raters may be a, b, … n.
        else:
            few = len(head) > 3 and 2 * max(map(len, sheet.uses()[1:]), default=0) <= len(head)
            counting = (
                sheet.numeric[0] and sheet.shared()[0] < 0.5 and not (sheet.numbers[:, 0] % 1).any()
            )
            doubt = patterns and few and counting and not derived(sheet, set())
        if doubt:
            raise InputError(
                f"{table.source}: column {column!r} may be a rater or may count patterns. Give "
                f"{setting(counts=column)}, or list the raters in {option('rater_columns')}."
            )
    return None


def _read_cross_table(table: Table, key: Hashable, panel: list[Any], options: Options) -> Coded:
    """Each cell counts the items that one rater gave the row's label and the other the column's."""
    side = pd.Series(table.frame.index if key is None else table.frame[key])
    totals = side.map(_is_total).to_numpy(bool)
    counts = _counts(table.without(totals, "of totals"), panel, 2)
    label, labels, ordered = _labels(table, [*side[~totals], *panel], options)
    if not set(label[: len(counts)]) & set(label[len(counts) :]):
        raise InputError(
            f"{table.source} has {listing(side)} down its side, and {listing(panel)} along its "
            "top. Head the rows and the columns with the same labels."
        )
    row, column = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(panel))
    pairs = np.column_stack([label[row], label[len(counts) + column]])
    item, rater = np.nonzero(pairs >= 0)
    if not len(item):
        raise InputError(f"{table.source} counts no items. Give at least one.")
    items = pd.Index(np.arange(1, len(pairs) + 1), name="item")
    raters = pd.Index(["rows", "columns"], name="rater")
    return Coded(
        table.source, "cross-table", item, rater, pairs[item, rater], items, raters, labels, ordered
    )


def _labels(table: Table, names: list[Any], options: Options) -> tuple[Ints, pd.Index, bool]:
    """Headings as labels. None marks a missing value, unless it is said to."""
    frame = pd.DataFrame({"headings": list(map(str, names))})
    layout = "tags" if options.label_type in (None, "nominal") else None  # A heading is one label.
    options = replace(options, missing=["", *(options.missing or ())], layout=layout)
    return read_labels(Table(frame, table.source, untyped=True), "headings", options)


def _counts(table: Table, columns: list[Hashable], ratings_each: int = 1) -> Ints:
    cells = table.frame[columns].astype(object).fillna(0)
    counts = cells.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    whole = np.isfinite(counts) & (counts >= 0) & (counts == counts.round())
    for row, column in np.argwhere(~whole)[:1]:
        problem = f"{listing([cells.iloc[row, column]])} is not a count. Give a whole number."
        raise table.fault(columns[column], row, problem)
    total = counts.sum() * ratings_each
    limits.require_within(total, limits.RATINGS, table.source, "ratings", "Check the counts.")
    return counts.astype(np.intp)


def _row_ids(table: Table, key: Hashable, role: str, options: Options) -> pd.Index:
    """The ids in `key` or the index. In a file without any, the rows are numbered."""
    if key is None and table.from_file:
        return pd.Index(np.arange(1, len(table.frame) + 1), name=role)
    if key is None and isinstance(table.frame.index, pd.RangeIndex):
        return table.frame.index.rename(role)
    if key is None:
        key, table = role, table.having(table.frame.index.to_flat_index().to_frame(name=role))
    codes, ids = read_ids(table, key, role)
    if len(ids) == len(codes):
        return ids
    remedies, others = [], [column for column in table.columns if column != key]
    shared = Sheet.of(table, others, options).shared()
    for n in range(1, min(len(others) - 1, 4) if role == "item" else 0):
        names = [key, *others[:n]]
        if shared[:n].max() < 0.5 and not table.frame[names].astype("str").duplicated().any():
            remedies.append(f"{setting(item=names)}, if those name an item together")
            break
    if long := as_long(table, key):
        remedies.append(f"{setting(**long)}, if each row is a rating")
    if role == "item" and (asked := named(others, "question")):
        remedies.append(f"{setting(question=asked[0])}, if that names the question")
    remedies.append(f"{option('label')} one of {listing(others, 30)}, if each is a question")
    row = pd.Index(codes).duplicated().argmax()
    problem = f"{role} {listing([ids[codes[row]]])} has a second row. Keep one, or give "
    raise table.fault(key, row, f"{problem}{'; or '.join(remedies)}.")


def _column_ids(table: Table, panel: list[Hashable]) -> pd.Index:
    """The headings. Of several headed alike, the first is numbered as the others are."""
    names = [f"{c} (1)" if f"{c} (2)" in table.frame.columns else c for c in panel]
    codes, ids = factorize(table.having(pd.DataFrame({"id": names})), "id")
    return ids if len(ids) == len(codes) else pd.Index(names)


def _is_text(table: Table, column: Hashable) -> bool:
    """Whether a column is the items' own text. Raters' notes are named so, or have gaps."""
    aside = is_bookkeeping(column) or is_answer(column) or is_summary(column)
    return not aside and not table.frame[column].hasnans and beside.is_prose(table.frame[column])


def _is_total(name: Hashable) -> bool:
    """Whether a heading is that of a margin, as people, pandas and R write it."""
    return str(name).strip().lower() in ("total", "all", "sum")


def _stack(table: Table, panel: list[Hashable]) -> Excerpt:
    """The filled cells as one column, row by row."""
    frame = table.frame[panel]
    filled = frame.notna().to_numpy()
    if not filled.any():
        raise InputError(f"{table.source} has no ratings: the columns {listing(panel)} are empty.")
    row, column = np.nonzero(filled)
    if len({d for d in frame.dtypes[filled.any(axis=0)] if getattr(d, "ordered", False)}) > 1:
        raise InputError(
            f"{table.source} has columns whose ordered categories differ. Give them all one dtype."
        )
    if all(isinstance(dtype, np.dtype) for dtype in frame.dtypes):
        label = pd.Series(frame.to_numpy()[filled])
    else:
        columns = [cells.dropna() for _, cells in frame.items() if cells.count()]
        label = pd.concat(columns, ignore_index=True).iloc[ranks(column)]
    return Excerpt(
        label.to_frame(f"{panel[0]} … {panel[-1]}"), table.source, table.from_file, table.untyped,
        whole=table.having(frame), row=row, place=column,
    )  # fmt: skip
