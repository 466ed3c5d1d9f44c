"""The columns beside the ratings that describe items or raters.

A table of ratings also collects answers, summaries and bookkeeping. Any of those among the
features would make every model look better than it is, so a column must earn its place.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.data.attributes import Keyed, holds_lists
from bayes_raters.data.errors import listing, option
from bayes_raters.data.features import refuse_answers
from bayes_raters.data.hashing import first_rows
from bayes_raters.data.ids import factorize, recode
from bayes_raters.data.joining import Coded, Sources
from bayes_raters.data.labels import locate
from bayes_raters.data.names import is_answer, is_bookkeeping, is_summary, named, words
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table, log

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


def groups_raters(table: Table, column: Hashable, coded: Coded) -> bool:
    """Whether a column of groups, if any, is about the raters, as "expert" and "novice" are."""
    return (
        column is not None
        and _share_varying(table, column, coded.rater) == 0
        and _share_varying(table, column, coded.item) > 0
    )


def one_per_item(table: Table, column: Hashable, item: Ints, ids: pd.Index) -> pd.Series:
    """Each item's value in a column. It may stand in any of the item's rows, but must not vary."""
    codes = codes_of(table, column)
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


def constant_within(
    table: Table, columns: Sequence[Hashable], owners: dict[str, Ints]
) -> dict[str, list[Hashable]]:
    """The columns that have one value in all the rows of each owner. The first such owner wins.

    Where hardly any item has two ratings, nothing shows that a column is about the items.
    """
    found: dict[str, list[Hashable]] = {role: [] for role in owners}
    for column in columns:
        if _is_nested(table.frame[column]):
            continue
        for role, owner in owners.items():
            varying = _share_varying(table, column, owner)
            if varying == 0:
                found[role].append(column)
                break
            if varying < 0.05:
                _leave(table, column, f"differs between the rows of a few {role}s")
    return found


def item_columns(
    table: Table, columns: Sequence[Hashable], coded: Coded
) -> tuple[list[Hashable], list[Hashable]]:
    """Of columns that are constant within items, the features and the prose."""
    if not columns:
        return [], []
    features, prose, summaries = [], [], _summaries(coded)
    each = replace(table, frame=firsts(table, columns, coded.item))
    for column in columns:
        cells = each.frame[column]
        worked_out = not holds_lists(cells) and (
            _is_among(cells, summaries) or _echoes(each, column, coded)
        )
        if is_answer(column) or _is_result(column) or worked_out:
            _leave(table, column, "may hold the answer")
        elif is_prose(cells):
            prose.append(column)
        elif not is_bookkeeping(column) and not _names_each(cells):
            features.append(column)
    return features, prose


def rater_columns(table: Table, columns: Sequence[Hashable], coded: Coded) -> list[Hashable]:
    """Of columns that are constant within raters, the attributes."""
    return [
        column
        for column, cells in firsts(table, columns, coded.rater).items()
        if not (is_bookkeeping(column) or is_answer(column) or _names_each(cells))
        and cells.astype("str").nunique() > 1
    ]


def firsts(table: Table, columns: Sequence[Hashable], owner: Ints) -> pd.DataFrame:
    """These columns in the first row of each owner."""
    if not columns:
        return pd.DataFrame()
    rows = first_rows(owner, int(owner.max()) + 1)
    return table.frame[list(columns)].iloc[rows].reset_index(drop=True)


def per_id(table: Table, columns: dict[Hashable, pd.Series], codes: Ints, ids: pd.Index) -> Keyed:
    """A table of these columns with a row per id, whose messages point at the id's first row."""
    frame = pd.DataFrame(columns).set_axis(table.frame.index[first_rows(codes, len(ids))])
    return Keyed(replace(table, frame=frame), ids, np.ones(len(ids), bool))


def is_prose(cells: pd.Series) -> bool:
    """Whether a column holds sentences rather than categories."""
    if cells.dtype.kind != "O":
        return False
    distinct = {cell for cell in cells.dropna().iloc[:_SAMPLE].tolist() if isinstance(cell, str)}
    length = pd.Series([*distinct], dtype="str").str.count(r"\pL\S*").mean() if distinct else 0
    return length >= 6 or (length >= 3 and len(distinct) > 20)


def joined_text(columns: pd.DataFrame) -> pd.Series:
    """Several columns of text as one, a line each."""
    first, *others = (cells.astype("str").fillna("") for _, cells in columns.items())
    return first.str.cat(others, sep="\n") if others else first


def codes_of(table: Table, column: Hashable) -> Ints:
    """A number for each distinct value of any column, even one of lists; -1 for a blank."""
    cells = table.frame[column]
    if cells.dtype == object:
        table = replace(table, frame=cells.map(_hashable).to_frame())
    return factorize(table, column)[0]


def _is_nested(cells: pd.Series) -> bool:
    """Whether the cells are records or lists, other than embeddings."""
    first = cells.dropna().iloc[:1] if cells.dtype == object else ()
    return any(
        pd.api.types.is_list_like(cell) and not all(isinstance(v, Real) for v in cell)
        for cell in first
    )


def _hashable(cell: object) -> object:
    return repr(list(cell)) if pd.api.types.is_list_like(cell) else cell  # type: ignore[call-overload]


def _share_varying(table: Table, column: Hashable, owner: Ints) -> float:
    """The share of the owners of several rows whose rows differ; NaN if too few could show it."""
    if len(owner) > 10 * _SAMPLE:
        # Most columns vary plainly, which the rows of the first few owners show.
        rows = np.flatnonzero(owner <= owner.max() * _SAMPLE // len(owner))[: 10 * _SAMPLE]
        if (share := _share_varying(table.rows(rows), column, owner[rows])) > 0.5:
            return share
    codes, counts = codes_of(table, column), np.bincount(owner)
    if 10 * np.count_nonzero(counts > 1) < len(counts) or codes.max() < 0:
        return np.nan
    differs = codes != codes[first_rows(owner, len(counts))][owner]
    return len(pd.unique(owner[differs])) / np.count_nonzero(counts > 1)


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


def _summaries(coded: Coded) -> Floats:
    """For the first items, each label's count, share and percentage, and the sum and mean."""
    rows, classes = coded.item < _SAMPLE, len(coded.labels)
    cells = coded.item[rows] * classes + coded.label[rows]
    size = min(len(coded.items), _SAMPLE) * classes
    totals = votes = np.bincount(cells, minlength=size).reshape(-1, classes)
    if coded.labels.dtype.kind in "biuf":
        totals = np.column_stack([votes, votes @ coded.labels.to_numpy(float)])
    means = totals / votes.sum(axis=1, keepdims=True)
    return np.hstack([totals, means, 100 * means])


def _is_among(cells: pd.Series, summaries: Floats) -> bool:
    """Whether a column is one of the summaries, to within rounding."""
    text = cells.iloc[:_SAMPLE].astype("str").str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    if np.count_nonzero(filled := np.isfinite(numbers)) < 10:
        return False
    errors = np.abs(summaries[filled] - numbers[filled, None]).max(axis=0)
    return bool((errors + 1e-9 < 0.2 * summaries[filled].std(axis=0)).any())


def _echoes(each: Table, column: Hashable, coded: Coded) -> bool:
    """Whether a column holds labels that follow the ratings."""
    item, label, labels = coded.item, coded.label, coded.labels
    codes, values = factorize(each, column)
    if len(values) > 2 * len(labels) or ((positions := locate(values, labels)) < 0).any():
        return False
    if labels.dtype.kind not in "biuf" and not set(labels.map(str).str.lower()) <= {"yes", "no"}:
        return True
    # Features of 0/1 or yes/no are common, so these must follow the ratings far beyond chance.
    held = recode(codes, positions)[item]
    given = held >= 0
    shares = [
        np.bincount(side[given], minlength=len(labels)) / given.sum() for side in (held, label)
    ]
    chance = shares[0] @ shares[1]
    return len(codes) >= 10 and (held == label)[given].mean() - chance > 0.5 * (1 - chance)


def _names_each(cells: pd.Series) -> bool:
    """Whether a column is another name for each item or rater, which says nothing about them."""
    if cells.dtype.kind != "O" or holds_lists(cells) or len(cells) < 5:
        return False
    cells = cells.iloc[:_SAMPLE]
    return cells.is_unique and cells.astype("str").str.contains(r"\pL{2}|^\pL").mean() > 0.5


def _leave(table: Table, column: Hashable, reason: str) -> None:
    log.warning(
        "%s: column %r %s, and is not used as a feature. To choose the features, use %s.",
        table.source,
        str(column),
        reason,
        option("feature_columns"),
    )
