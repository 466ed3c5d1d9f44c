"""The columns beside the ratings that describe items or raters.

A table of ratings also collects answers, summaries and bookkeeping. Any of those among the
features would make every model look better than it is, so a column must earn its place.
"""

import logging
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats, Ints, first_rows
from bayes_raters.common.errors import listing, option
from bayes_raters.common.ids import recode
from bayes_raters.common.labels import locate
from bayes_raters.io import limits
from bayes_raters.io.cells.id_column import codes_of, factorize
from bayes_raters.io.item_features import refuse_answers
from bayes_raters.io.joining import Coded, Sources, seats
from bayes_raters.io.keyed import Keyed, holds_lists
from bayes_raters.io.layouts.derived import is_statistic
from bayes_raters.io.layouts.sheet import Sheet
from bayes_raters.io.names import is_answer, is_bookkeeping, is_summary, mentions, named, words
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

_SAMPLE = 2000  # rows


def item_roles(
    table: Table, options: Options, sources: Sources, besides: Sequence[Hashable]
) -> dict[Hashable, Hashable]:
    """The columns of the items' text, group, gold and chosen features, by their new names."""
    roles: dict[Hashable, Hashable] = {}
    for role in ("text", "group"):
        given = getattr(options, role)
        if given is None or not sources.has_items or table.lookup(given) is not None:
            roles[role] = table.find(role, given, besides)
    if sources.gold is None:
        roles["gold"] = table.find("gold", besides=besides)
    if not sources.has_items:
        chosen = [table.column(name, "feature_columns") for name in options.feature_columns or ()]
        refuse_answers([c for c in chosen if c in besides or is_answer(c)])
        roles |= {column: column for column in chosen if column not in roles.values()}
    return {name: column for name, column in roles.items() if column is not None}


def with_columns_beside(coded: Coded, table: Table, options: Options, sources: Sources) -> Coded:
    """Add what the other columns of a table with a row per rating say about items and raters."""
    roles = coded.headings
    wanted = item_roles(table, options, sources, [c for r, c in roles.items() if r != "item"])
    owners = {"item": coded.item} | ({} if coded.raters is None else {"rater": coded.rater})
    # A group such as "expert" or "novice" is about the raters.
    if (
        options.group is None
        and "group" in wanted
        and _owner(table, wanted["group"], owners) == "rater"
    ):
        del wanted["group"]
    cells = {name: _one_per_item(table, column, coded) for name, column in wanted.items()}
    parts = map(table.lookup, options.item_names)
    taken = {*roles.values(), *wanted.values(), *parts}
    rest = {c: _owner(table, c, owners) for c in table.columns if c not in taken}
    own = {role: [c for c in rest if rest[c] == role] for role in ("item", "rater")}

    if own["item"] and not sources.has_items and options.feature_columns is None:
        each = table.rows(first_rows(coded.item, len(coded.items)))
        each = each.having(each.frame[own["item"]].reset_index(drop=True))
        answers = _answers(each, coded)
        why = f"that may hold the answer, unless {option('feature_columns')} lists it"
        table.leave(answers, why, logging.WARNING)
        prose = [c for c in each.columns if c not in answers and is_prose(each.frame[c])]
        if prose and "text" not in cells:
            cells["text"] = joined_text(each.frame[prose])
            taken |= set(prose)
        known = {*answers, *prose}
        cells |= {c: v for c, v in each.frame.items() if c not in known and _describes(c, v)}
        taken |= {*answers, *cells}
    if cells:
        coded = replace(coded, about_items=per_id(table, cells, coded.item, coded.items))
    if own["rater"] and sources.raters is None and coded.raters is not None:
        frame = table.frame[own["rater"]].iloc[first_rows(coded.rater, len(coded.raters))]
        cells = {
            c: v.reset_index(drop=True)
            for c, v in frame.items()
            if _describes(c, v) and not is_answer(c)
        }
        taken |= set(cells)
        coded = replace(coded, about_raters=per_id(table, cells, coded.rater, coded.raters))
    left = [column for column in rest if column not in taken]
    varying = [c for c in left if rest[c] != "item" and _may_be_covariate(table, c, coded.item)]
    table.leave(column for column in left if column not in varying)
    table.leave(varying, f"(varying within items; {option('rating_columns')} keeps such columns)")
    return coded


def per_id(table: Table, columns: dict[Hashable, pd.Series], codes: Ints, ids: pd.Index) -> Keyed:
    """A table of these columns with a row per id, whose messages point at the id's first row."""
    frame = pd.DataFrame(columns, range(len(ids)))
    frame = frame.set_axis(table.frame.index[first_rows(codes, len(ids))])
    return Keyed(table.having(frame), ids, np.ones(len(ids), bool))


def is_prose(cells: pd.Series) -> bool:
    """Whether a column holds sentences rather than categories."""
    sample = cells.dropna().iloc[:_SAMPLE].tolist() if cells.dtype.kind == "O" else ()
    distinct = {cell for cell in sample if isinstance(cell, str)}
    length = sum(len(re.findall(r"[^\W\d_]\S*", text)) for text in distinct) / (len(distinct) or 1)
    return length >= 6 or (length >= 3 and len(distinct) > 20)


def joined_text(columns: pd.DataFrame) -> pd.Series:
    """Several columns of text as one, a line each."""
    first, *others = (cells.astype("str").fillna("") for _, cells in columns.items())
    return first.str.cat(others, sep="\n") if others else first


def as_numbers(cells: pd.Series) -> Floats:
    """Cells as numbers, with either decimal mark; NaN for the others."""
    text = cells.astype("str").str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isinf(numbers), np.nan, numbers)


def share_varying(codes: Ints, owner: Ints) -> float:
    """The share of the owners of several rows whose rows differ; NaN if too few could show it."""
    counts = np.bincount(owner)
    if 10 * np.count_nonzero(counts > 1) < len(counts) or codes.max() < 0:
        return np.nan
    differs = codes != codes[first_rows(owner, len(counts))][owner]
    return len(pd.unique(owner[differs])) / np.count_nonzero(counts > 1)


def _owner(table: Table, column: Hashable, owners: dict[str, Ints]) -> str | None:
    """The first role in all of whose rows a column has one value. Records have no owner."""
    first = table.frame[column].dropna().iloc[:1]
    if any(pd.api.types.is_list_like(c) and not all(isinstance(v, Real) for v in c) for c in first):
        return None
    codes = codes_of(table, column)
    for role, owner in owners.items():
        if (share := share_varying(codes, owner)) == 0:
            return role
        if share < 0.05:
            table.leave([column], f"as it differs within a few {role}s", logging.WARNING)
    return None


def _may_be_covariate(table: Table, column: Hashable, item: Ints) -> bool:
    """Whether a column varies within items, and is not a note that raters sometimes leave."""
    codes = codes_of(table, column)
    note = is_bookkeeping(column) and 2 * np.count_nonzero(codes < 0) >= len(codes)
    return not note and share_varying(codes, item) > 0


def _one_per_item(table: Table, column: Hashable, coded: Coded) -> pd.Series:
    """Each item's value in a column. It may stand in any of the item's rows, but must not vary."""
    codes, item = codes_of(table, column), coded.item
    filled = np.flatnonzero(codes >= 0)
    first = recode(first_rows(item[filled], len(coded.items)), filled)
    if len(rows := filled[codes[filled] != codes[first[item[filled]]]]):
        raise table.fault(
            column,
            rows[0],
            f"conflicting rows for item {listing([coded.items[item[rows[0]]]])}: an earlier row "
            "has another value. Give an item one value, or rename the column if it is not about "
            "items.",
        )
    rows = np.where(first < 0, first_rows(item, len(coded.items)), first)
    return table.frame[column].iloc[rows].reset_index(drop=True)


def _describes(column: Hashable, cells: pd.Series) -> bool:
    """Whether a column with a row per item or rater says something about them.

    A constant does not, nor another name for each, nor bookkeeping. "path_length" is a
    measurement, though.
    """
    numbers = as_numbers(cells.dropna().iloc[:_SAMPLE])
    if not holds_lists(cells) and len(cells) > 1 and cells.nunique(dropna=False) == 1:
        return False
    if is_bookkeeping(column):
        counts_up = (numbers % 1 == 0).all() and (np.diff(numbers) >= 0).all()
        plain = len(words(column)) > 1 and words(column)[-1] not in ("id", "date", "confidence")
        return bool(plain and (np.abs(numbers) < 1e9).mean() > 0.5 and not counts_up)
    if holds_lists(cells) or len(cells) < 5 or np.isfinite(numbers).any():
        return True
    return cells.dtype.kind != "O" or not cells.iloc[:_SAMPLE].is_unique


def _answers(each: Table, coded: Coded) -> list[Hashable]:
    """Of columns with a row per item, those named like an answer or worked out from the ratings."""
    rows = coded.item < 100
    item = coded.item[rows]
    cells = np.full((item.max() + 1, np.bincount(item).max()), None)
    cells[item, seats(item)] = coded.labels.to_numpy(object)[coded.label[rows]]
    ratings = pd.DataFrame(cells)

    def is_worked_out(column: Hashable) -> bool:
        if holds_lists(each.frame[column]):
            return False
        both = each.having(ratings.assign(own=each.frame[column]))
        sheet = Sheet.of(both, both.columns, Options())
        derived = is_statistic(sheet.pick(["own"]), sheet.pick(both.columns[:-1]), True)
        return derived or _echoes(each, column, coded)

    return [c for c in each.columns if is_answer(c) or _is_result(c) or is_worked_out(c)]


def _is_result(column: Hashable) -> bool:
    """Whether a name such as "mean", "mean_rating" or "n_votes" is that of a result.

    A statistic of something else, such as "pitch_mean", is an ordinary feature.
    """
    return (
        (is_summary(column) and (all(map(is_summary, words(column))) or mentions(column, "label")))
        or bool(named([column], "label", 2) or named([column], "counts"))
        or not {"true", "correct", "expected", "agreement"}.isdisjoint(words(column))
    )


def _echoes(each: Table, column: Hashable, coded: Coded) -> bool:
    """Whether a column holds labels that follow the ratings."""
    item, label, labels = coded.item, coded.label, coded.labels
    if len(labels) > limits.LABELS:  # Scores or sets so many are not copied exactly.
        return False
    codes, values = factorize(each, column)
    if not 0 < len(values) <= 2 * len(labels) or ((positions := locate(values, labels)) < 0).any():
        return False
    if labels.dtype.kind not in "biuf" and not set(labels.map(str).str.lower()) <= {"yes", "no"}:
        return True
    # Features of 0/1 or yes/no are common, so these must follow the ratings far beyond chance.
    held = recode(codes, positions)[item]
    given = held >= 0
    ours, theirs = (np.bincount(side[given], minlength=len(labels)) for side in (held, label))
    chance = ours @ theirs / given.sum() ** 2
    return len(codes) >= 10 and (held == label)[given].mean() - chance > 0.5 * (1 - chance)
