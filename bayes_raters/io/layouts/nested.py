"""Several ratings in a row, as lists, records or pairs of columns, made into a row for each."""

import logging
import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.errors import InputError, listing, option, setting
from bayes_raters.io.cells.label_column import AS_SETS, split
from bayes_raters.io.cells.lists import listed, parsed
from bayes_raters.io.layouts.roles import HEAD
from bayes_raters.io.layouts.sheet import Sheet
from bayes_raters.io.names import mentions, named, numbered, plain, words
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def unnest(table: Table, options: Options) -> tuple[Table, Options]:
    """A table that has lists of ratings, or pairs of rater and label, with a row for each."""
    if options.layout in ("wide", "raters-in-rows", "cross-table") or options.rater_columns:
        return table, options
    if stacked := _stacked_pairs(table, options):
        return stacked
    label, rater, lists = table.lookup(options.label), table.lookup(options.rater), {}
    heads = {c: words(c)[-1] if words(c) else "" for c in table.columns}
    about = [c for c in heads if mentions(heads[c], "label") or mentions(c, "rater")]
    about += [c for c in table.columns[:200] if _names_raters(table.frame[c])]
    plural = [c for c in about if heads[c].endswith("s")]
    joined = options.layout == "lists" or _has_both(plural)
    for column in dict.fromkeys(c for c in (label, rater, *about) if c is not None):
        first = [parsed(cell) for cell in table.frame[column].iloc[:HEAD].dropna().iloc[:20]]
        if any(isinstance(cell, list | dict) for cell in first):
            lists[column] = table.frame[column].astype(object).map(parsed)
        elif joined and any(isinstance(c, str) and len(split(c, ",;|")) > 1 for c in first):
            lists[column] = table.text(column).map(_separated, na_action="ignore")
    holders = [c for c in lists if mentions(heads[c], "label") or _has_records(lists[c])]
    holders = [label] if label in lists else holders
    if not holders or (label is not None and label not in lists):
        return table, options
    if len(holders) > 1:
        raise InputError(
            f"{table.source} has several lists. Give {option('label')} one of: "
            f"{listing(holders, 30)}."
        )
    (label,) = holders
    rater = rater or next((c for c in lists if c != label and mentions(c, "rater")), None)
    scalars = [c for c in table.columns if c not in lists]
    ones_own = rater or named(scalars, "rater") or options.label_type == "set"
    if rater not in lists and ones_own and not _has_records(lists[label]):
        return table, replace(options, label=label if len(named(scalars, "label")) == 0 else None)
    if _has_records(lists[label]) and named(scalars, "rater", 2):
        # The row is already one rater's, so the keys of a record are questions.
        cells = [cell if isinstance(cell, dict) else {} for cell in lists[label]]
        answers = pd.DataFrame(cells, table.frame.index, dtype=object).add_prefix(f"{label}.")
        return table.having(pd.concat([table.frame, answers], axis=1).drop(columns=label)), options
    return _exploded(table, options, lists, label, rater)


def one_label_each(table: Table, column: Hashable, tags: bool) -> Table:
    """The table with each list of one label as that label and, for `tags`, a row for each tag."""
    cells = table.frame[column]
    first = cells.iloc[:HEAD].dropna().iloc[:100]
    if not tags and not any(isinstance(parsed(cell), list) for cell in first):
        return table
    cells = cells.astype(object).map(parsed)
    if tags:
        cells = cells.map(lambda cell: split(cell, ",;|#") if isinstance(cell, str) else cell)
    elif (several := cells.map(lambda cell: isinstance(cell, list) and len(cell) > 1)).any():
        problem = f"the cell holds a list. Keep one label, or give {AS_SETS}."
        raise table.fault(column, several.argmax(), problem)
    frame = table.frame.copy()
    frame[column] = cells
    return table.having(frame.explode(column))


def _exploded(
    table: Table, options: Options, lists: dict[Any, pd.Series], label: Hashable, rater: Hashable
) -> tuple[Table, Options]:
    """A row for each of the labels in a list, with the rater in the same place of theirs."""
    records, rows = [], []
    for row, cell in enumerate(lists[label]):
        try:
            own = _records(cell, label)
            if own and rater in lists:
                theirs = _records(lists[rater].iloc[row], rater)
                own = [a | b for a, b in zip(theirs, own, strict=True)]
        except ValueError as error:
            problem = "the lists differ in length. Give one rater for each label."
            raise table.fault(label, row, problem) from error
        records += own
        rows += [row] * len(own)
    inner = pd.DataFrame(records, table.frame.index[rows], dtype=object)
    if (label in inner and rater not in lists) or list(inner) == ["rater", "label"]:
        cells = [c if isinstance(c, dict) else dict(enumerate(listed(c))) for c in lists[label]]
        if options.layout == "vote-counts":
            counts = pd.DataFrame(cells, table.frame.index, dtype=object)
            frame = table.frame.drop(columns=[label, *counts], errors="ignore").join(counts)
            return table.having(frame), replace(options, label=None, label_columns=list(counts))
        head = table.having(pd.DataFrame(cells[:100]))
        if options.layout is None and Sheet.of(head, head.columns, options).is_tally():
            raise InputError(
                f"{table.source}: {label!r} seems to count the votes for each label. Give "
                f"{setting(layout='vote-counts')} or, for labels, {setting(layout='lists')}."
            )
    table.without(~np.isin(range(len(table.frame)), rows), "with no label", logging.INFO)
    found = {role: named(inner, role)[:1] for role in ("label", "rater")}
    found |= {role: [c] for role, c in (("label", label), ("rater", rater)) if c in inner}
    outer = table.frame.drop(columns=[c for c in (label, rater) if c in lists])
    # Where both levels have a column, the label and rater are the rating's and an id is the item's.
    table.leave(hidden := [c for c in outer if [c] in found.values()])
    inner = inner.drop(columns=[c for c in inner if c in outer and c not in hidden])
    frame = outer.drop(columns=hidden).iloc[rows].copy()
    frame[list(inner)] = inner.to_numpy()
    chosen: Any = {role: names[0] for role, names in found.items() if names}
    chosen |= {"rater": options.rater} if options.rater in inner else {}
    chosen |= {"label": options.label} if options.label in inner else {}
    if not (options.item or named(frame.columns, "item") or named(frame.columns, "text")):
        key = table.columns[0] if table.nested else None
        frame["item"] = np.add(rows, 1) if key is None else frame.pop(key)
    options = replace(options, label=None, layout=options.layout or "lists")
    return replace(table, frame=frame, nested=False), replace(options, **chosen)


def _records(cell: Any, name: Hashable) -> list[dict[Any, Any]]:
    """A record for each rating in a list, a record of lists or a record keyed by rater."""
    if isinstance(cell, dict):
        cell = {key: parsed(value) for key, value in cell.items() if value is not None}
        if all(isinstance(value, list) for value in cell.values()):
            return [dict(zip(cell, row, strict=True)) for row in zip(*cell.values(), strict=True)]
        return [{"rater": who} | _records([said], "label")[0] for who, said in cell.items()]
    return [value if isinstance(value, dict) else {name: value} for value in listed(cell)]


def _stacked_pairs(table: Table, options: Options) -> tuple[Table, Options] | None:
    """Columns such as worker1, label1, worker2, label2 as a row for each pair."""
    slots, stems = numbered(table.columns), dict[str, Any]()
    for role in ("rater", "label"):
        given, first = getattr(options, role), next(iter(slots.values()), {})
        found = [s for s in first if plain(s) == plain(given)] if given else []
        found = found or [s for s in first if not given and named(words(s)[-1:], role)]
        found = found or [s for s in first if not given and named([s], role)]
        if len(found) != 1 or len(slots) < 2 or not all(found[0] in s for s in slots.values()):
            return None
        stems[role] = found[0]
    head = table.frame[[slot[stems["rater"]] for slot in slots.values()]].iloc[:HEAD].astype("str")
    if (head.nunique(axis=1) < head.count(axis=1)).mean() > 0.1:
        return None  # These are not ids, for they agree.
    own = [column for slot in slots.values() for column in slot.values()]
    outer = table.frame.drop(columns=own)
    if not (options.item or named(outer, "item") or named(outer, "text")):
        outer["item"] = np.arange(1, len(outer) + 1)
    parts = [outer.assign(**{s: table.frame[c] for s, c in n.items()}) for n in slots.values()]
    frame = pd.concat(parts).iloc[np.argsort(np.tile(range(len(outer)), len(parts)), kind="stable")]
    return table.having(frame), replace(options, layout=options.layout or "lists", **stems)


def _names_raters(cells: pd.Series) -> bool:
    """Whether a column of any name holds lists of records that each say whose they are."""
    first = [listed(parsed(cell)) for cell in cells.iloc[:5]] if cells.dtype.kind == "O" else []
    return any(isinstance(r, dict) and named(r, "rater") for cell in first for r in cell[:1])


def _has_both(columns: list[Hashable]) -> bool:
    return all(any(mentions(c, role) for c in columns) for role in ("rater", "label"))


def _has_records(cells: pd.Series) -> bool:
    first = (c[0] if isinstance(c, list) and c else c for c in cells.iloc[:HEAD])
    return any(isinstance(cell, dict) for cell in first)


def _separated(text: str) -> list[str]:
    return re.split("[,;|]", text)
