"""The columns beside the ratings that describe items or raters.

A table of ratings also collects answers, summaries and bookkeeping. Any of those among the
features would make every model look better than it is, so a column must earn its place.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_raters.data.arrays import Bools, Ints
from bayes_raters.data.errors import listing, option
from bayes_raters.data.features import refuse_answers
from bayes_raters.data.ids import factorize, first_rows, recode
from bayes_raters.data.joining import Sources
from bayes_raters.data.labels import locate
from bayes_raters.data.names import is_answer, is_bookkeeping, is_summary, named, words
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table, log


def item_roles(
    table: Table, options: Options, sources: Sources, besides: Sequence[Hashable]
) -> dict[Hashable, Hashable]:
    """The columns that hold the items' text, group, gold and chosen features, by their new names."""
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


def one_per_item(table: Table, column: Hashable, item: Ints, ids: pd.Index) -> pd.Series:
    """Each item's value in a column. It may stand in any of the item's rows, but must not vary."""
    codes = _codes(table, column)
    filled = np.flatnonzero(codes >= 0)
    first = recode(first_rows(item[filled], len(ids)), filled)
    if (differs := codes[filled] != codes[first[item[filled]]]).any():
        row = filled[differs.argmax()]
        raise table.fault(
            column,
            row,
            f"conflicting rows for item {listing([ids[item[row]]])}: an earlier row has another "
            "value. Give an item one value, or rename the column if it is not about items.",
        )
    rows = np.where(first < 0, first_rows(item, len(ids)), first)
    return table.frame[column].iloc[rows].reset_index(drop=True)


def item_columns(
    table: Table, columns: Sequence[Hashable], item: Ints, label: Ints, labels: pd.Index
) -> tuple[list[Hashable], list[Hashable]]:
    """The columns that are features of the items, and those that are prose about them."""
    features, prose = [], []
    for column in columns:
        varying = _varying(_codes(table, column), item)
        if varying is None or varying.any():
            if varying is not None and varying.mean() < 0.05:
                _leave(table, column, "differs between the rows of a few items")
        elif is_answer(column) or _is_result(column) or _echoes(table, column, item, label, labels):
            _leave(table, column, "may hold the answer")
        elif is_prose(table.frame[column]):
            prose.append(column)
        elif not is_bookkeeping(column) and not _names_each(table, column, item):
            features.append(column)
    return features, prose


def rater_columns(
    table: Table, columns: Sequence[Hashable], item: Ints, rater: Ints
) -> list[Hashable]:
    """The columns that are the same in all of a rater's rows, and differ within an item."""
    found = []
    for column in columns:
        codes = _codes(table, column)
        by_rater, by_item = _varying(codes, rater), _varying(codes, item)
        if by_rater is None or by_rater.any() or by_item is None or not by_item.any():
            continue
        if not (is_bookkeeping(column) or is_answer(column) or _names_each(table, column, rater)):
            found.append(column)
    return found


def per_id(table: Table, columns: dict[Hashable, pd.Series], codes: Ints, ids: pd.Index) -> Table:
    """A table of these columns with a row per id, whose messages point at the id's first row."""
    frame = pd.DataFrame({**columns, ids.name: ids})
    return replace(table, frame=frame.set_axis(table.frame.index[first_rows(codes, len(ids))]))


def is_prose(cells: pd.Series) -> bool:
    """Whether a column holds sentences rather than categories."""
    if cells.dtype.kind != "O" or not len(sample := cells.dropna().iloc[:2000]):
        return False
    distinct = sample[sample.map(lambda cell: isinstance(cell, str))].drop_duplicates()
    length = distinct.astype("str").str.count(r"\pL\S*").mean() if len(distinct) else 0
    return length >= 6 or (length >= 3 and len(distinct) > 20)


def joined_text(columns: pd.DataFrame) -> pd.Series:
    """Several columns of text as one, a line each."""
    first, *others = (cells.astype("str").fillna("") for _, cells in columns.items())
    return first.str.cat(others, sep="\n") if others else first


def _codes(table: Table, column: Hashable) -> Ints:
    cells = table.frame[column]
    if cells.dtype == object:
        table = replace(table, frame=cells.map(_hashable).to_frame())
    return factorize(table, column)[0]


def _hashable(cell: object) -> object:
    return repr(list(cell)) if pd.api.types.is_list_like(cell) else cell  # type: ignore[call-overload]


def _varying(codes: Ints, owner: Ints) -> Bools | None:
    """For each owner of several rows, whether they differ. None if too few owners could show it."""
    counts = np.bincount(owner)
    if 10 * np.count_nonzero(counts > 1) < len(counts) or codes.max() < 0:
        return None
    differs = codes != codes[first_rows(owner, len(counts))][owner]
    return (np.bincount(owner, differs) > 0)[counts > 1]


def _is_result(column: Hashable) -> bool:
    """Whether a name such as "mean", "mean_rating" or "n_votes" is that of a result.

    A statistic of something else, such as "pitch_mean", is an ordinary feature.
    """
    parts = words(column)
    rest = [word for word in parts if not is_summary(word)]
    about_ratings = any(named([word.removesuffix("s")], "label") for word in parts)
    return (
        (is_summary(column) and (not rest or about_ratings))
        or bool(named([column], "label", 2) or named([column], "counts"))
        or not {"true", "correct", "expected", "agreement"}.isdisjoint(parts)
    )


def _echoes(table: Table, column: Hashable, item: Ints, label: Ints, labels: pd.Index) -> bool:
    """Whether a column holds labels that follow the ratings, or is the mean of the ratings."""
    if table.frame[column].dtype == object and table.frame[column].map(np.ndim).any():
        return False
    codes, values = factorize(table, column)
    counts = np.bincount(item)
    if labels.dtype.kind in "biuf" and len(counts) >= 10:
        numbers = pd.to_numeric(pd.Series(values), errors="coerce").reindex(codes).to_numpy(float)
        sums = np.bincount(item, labels.to_numpy(float)[label])
        if any(np.allclose(numbers, s[item], atol=0.006) for s in (sums, sums / counts)):
            return True
    if len(values) > 2 * len(labels) or ((positions := locate(values, labels)) < 0).any():
        return False
    if labels.dtype.kind not in "biuf" and not set(labels.map(str).str.lower()) <= {"yes", "no"}:
        return True
    # Features of 0/1 or yes/no are common, so these must follow the ratings far beyond chance.
    held = recode(codes, positions)
    given = held >= 0
    shares = [
        np.bincount(side[given], minlength=len(labels)) / given.sum() for side in (held, label)
    ]
    chance = shares[0] @ shares[1]
    return len(counts) >= 10 and (held == label)[given].mean() - chance > 0.5 * (1 - chance)


def _names_each(table: Table, column: Hashable, owner: Ints) -> bool:
    """Whether a column is another name for each item or rater, which says nothing about them."""
    cells = table.frame[column].iloc[first_rows(owner, owner.max() + 1)]
    if cells.dtype.kind != "O" or cells.map(np.ndim).any() or len(cells) < 5:
        return False
    return cells.is_unique and cells.astype("str").str.contains(r"\pL{2}|^\pL").mean() > 0.5


def _leave(table: Table, column: Hashable, reason: str) -> None:
    log.warning(
        "%s: column %r %s, and is not used as a feature. To choose the features, use %s.",
        table.source,
        str(column),
        reason,
        option("feature_columns"),
    )
