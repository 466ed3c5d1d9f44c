"""Which columns of a wide table are raters.

Sheets gather ids, notes, totals and features beside the ratings. What is plainly one of those
is set aside. Where a column could be either, the user is asked.
"""

import re
from collections import Counter
from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayes_raters.data.beside import is_prose
from bayes_raters.data.errors import InputError, listing, option
from bayes_raters.data.ids import spelling
from bayes_raters.data.names import is_answer, is_bookkeeping, is_summary, is_unnamed, named, words
from bayes_raters.data.numerals import MISSING, NUMBER
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table, log

_HEAD = 200  # rows
_REMEDY = (
    f"For a column per rater, list them in {option('rater_columns')}; for a row per rating, "
    f"name the columns with {option('item')}, {option('rater')} and {option('label')}."
)
_COUNTS = f"Name it with {option('counts')}, or list the raters in {option('rater_columns')}."

type Tallies = dict[Hashable, Counter[str]]


def find_id_column(table: Table, options: Options) -> Hashable:
    """The column of item ids, or None."""
    if options.item is not None:
        return (
            None if options.item == table.frame.index.name else table.column(options.item, "item")
        )
    index = table.frame.index.name
    if table.has_own_index and (named([index], "item") or not named(table.columns, "item", 1)):
        return None
    claimed = [options.counts, options.text, options.group, *(options.rater_columns or ())]
    columns = [c for c in table.columns if c not in claimed]
    for tiers in (1, None):
        found = named(columns, "item", tiers)
        if unique := [column for column in found if table.frame[column].astype("str").is_unique]:
            return unique[0]
        if found and (tiers or len(columns) <= 3):
            return found[0]
    # An unfamiliar first column holds ids if it names each row with something that is no label.
    for column in (
        sorted(columns[:2], key=is_unnamed) if is_unnamed(table.columns[0]) else columns[:1]
    ):
        if not (is_unnamed(column) or table.from_file or table.frame[column].dtype.kind == "O"):
            continue
        cells = table.frame[column].astype("str")
        if cells.hasnans or not cells.is_unique or is_prose(cells):
            continue
        others = _tallies(table, [c for c in columns if c != column and not is_unnamed(c)])
        shared = np.mean(
            [any(spelling(v) in t for t in others.values()) for v in cells.iloc[:_HEAD]]
        )
        numbers = pd.to_numeric(cells, errors="coerce")
        counted = (numbers.diff().iloc[1:] == 1).all() and table.from_file and shared < 1
        if (
            is_unnamed(column)
            or counted
            or (numbers.isna().all() and not shared and len(cells) > 2)
        ):
            return column
    return None


def find_panel(
    table: Table, options: Options, taken: list[Hashable]
) -> tuple[list[Hashable], Hashable, list[Hashable]]:
    """The raters' columns, the column of counts or None, and the columns of prose."""
    counts = None if options.counts is None else table.column(options.counts, "counts")
    columns = [c for c in table.columns if c not in (*taken, counts)]
    if options.rater_columns is not None:
        chosen = [table.column(name, "rater_columns") for name in options.rater_columns]
        panel = [c for c in table.columns if c in chosen or _stem(c) in chosen]
        if counts is None:
            counts = _find_counts(table, panel, [c for c in columns if c not in panel])
    else:
        panel = _by_name(columns)
        tallies = _tallies(table, panel, options)
        shared = _shared(tallies)
        panel = [c for c in panel if not (_is_wordy(tallies[c]) and shared[c] < 0.5)]
        if counts is None and (counts := _find_counts(table, panel, panel)) is not None:
            panel.remove(counts)
        if filled := {column: tallies[column] for column in panel if tallies[column]}:
            _refuse_unlike(table, filled)
            if table.from_file:
                _refuse_other_layouts(table, filled, taken[0])
                _refuse_unheaded(table, filled)
    if not panel:
        raise InputError(
            f"{table.source} has no column of ratings among {listing(table.columns, 12)}. {_REMEDY}"
        )
    rest = [c for c in columns if c not in (*panel, counts)]
    prose = [c for c in rest if _describes_items(table, c)]
    if unused := [c for c in rest if c not in prose and not is_unnamed(c)]:
        level = log.info if options.rater_columns is not None else log.warning
        level(
            "%s: the columns %s are not read as raters. To choose the raters, use %s.",
            table.source,
            listing(unused, 8),
            option("rater_columns"),
        )
    return panel, counts, prose


def _stem(name: Hashable) -> str:
    """A heading without the number that tells it from others headed alike."""
    return re.sub(r" \(\d+\)$", "", str(name))


def _by_name(columns: list[Hashable]) -> list[Hashable]:
    """The columns whose names do not mark them as something other than a rater's."""
    # A word that heads most columns, as in "label_ann" and "label_bob", tells nothing.
    usage = Counter(word for column in columns for word in set(words(column)))
    # But half of them may be each rater's "time" or "comment".
    common = {
        word
        for word, count in usage.items()
        if count >= 2 and 2 * count >= len(columns) + is_bookkeeping(word)
    }
    previous = dict(zip(columns[1:], columns, strict=False))

    def is_aside(column: Hashable) -> bool:
        name = " ".join(word for word in words(column) if word not in common)
        if name in ("max", "min"):  # Max and Min are people, unless both are there
            return usage["max"] > 0 and usage["min"] > 0
        if name == "sd":  # and these are initials, unless they follow the mean
            return is_summary(previous.get(column, ""))
        marked = is_answer(name) or is_summary(name) or is_bookkeeping(name)
        role = named([name], "label") or named([name], "seconds")
        return is_unnamed(column) or bool(name and (marked or role))

    return [column for column in columns if not is_aside(column)]


def _tallies(table: Table, columns: list[Hashable], options: Options | None = None) -> Tallies:
    """How often each value occurs in each column, whatever its spelling."""
    absent = {"", *MISSING, *(options.no_rating if options else ())}
    tallies: Tallies = {}
    for column in columns:
        tallies[column] = Counter()
        cells = table.frame[column]
        counts = (cells.dropna().map(str) if cells.dtype == object else cells).value_counts()
        for value, count in counts[counts > 0].iloc[:2000].items():
            if (key := spelling(value)) not in absent:
                tallies[column][key] += count
    return tallies


def _shared(tallies: Tallies) -> dict[Hashable, float]:
    """The share of each column's cells whose value some other column also has."""
    usage = Counter(value for tally in tallies.values() for value in tally)
    return {
        column: sum(n for v, n in tally.items() if usage[v] > 1) / tally.total() if tally else 1.0
        for column, tally in tallies.items()
    }


def _is_wordy(tally: Counter[str]) -> bool:
    texts = [value for value in tally if not NUMBER.fullmatch(value)]
    if 2 * len(texts) <= len(tally):
        return False
    length = sum(len(text.split()) for text in texts) / len(texts)
    return len(texts) > 20 or (len(texts) > 2 and length >= 3)


def _describes_items(table: Table, column: Hashable) -> bool:
    """Whether a column is the items' own text. Raters' notes are named so, or have gaps."""
    cells = table.frame[column]
    aside = is_bookkeeping(column) or is_answer(column) or is_summary(column)
    return not aside and not cells.hasnans and is_prose(cells)


def _find_counts(table: Table, panel: list[Hashable], candidates: list[Hashable]) -> Hashable:
    """The column that counts patterns, if one is named so and the rows are distinct patterns."""
    for column in named(candidates, "counts"):
        others = [c for c in panel if c != column]
        tallies = _tallies(table, [column, *others])
        patterns = bool(others) and not table.frame[others].astype("str").duplicated().any()
        if patterns and _shared(tallies)[column] < 1:
            return column
        # Among raters lettered from a, one is called n.
        if column in panel and table.lookup("m") is None:
            raise InputError(
                f"{table.source}: column {str(column)!r} may be a rater or may count patterns. "
                f"{_COUNTS}"
            )
    return None


def _refuse_unlike(table: Table, tallies: Tallies) -> None:
    """Refuse columns whose values are unlike the other raters', or are worked out from them."""
    shared, (*others, last) = _shared(tallies), tallies
    apart = [column for column in tallies if shared[column] < 0.5]
    typical = np.quantile([len(tally) for tally in tallies.values()], 0.5, method="lower")
    odd = [column for column in apart if len(tallies[column]) > 2 * typical + 2]
    numeric = [column for column, tally in tallies.items() if all(map(NUMBER.fullmatch, tally))]
    if table.from_file:
        # Nobody has said that this file is wide, so it must look the part.
        steady = len(tallies) > 2 and np.median(list(shared.values())) > 0.95
        for column in apart:
            cells, whole = (
                tallies[column].total(),
                all(v.lstrip("-").isdigit() for v in tallies[column]),
            )
            foreign = not shared[column] and column not in numeric and cells > 2
            if foreign or (steady and (cells > 9 or not whole)):
                odd.append(column)
    odd += _totals(_head(table, numeric))
    if apart == [last] and last in numeric and len(others) > 1 and _are_patterns(table, others):
        raise InputError(
            f"{table.source}: column {str(last)!r} may be a rater or may count patterns. {_COUNTS}"
        )
    if odd:
        raise InputError(
            f"{table.source}: the values of {listing(dict.fromkeys(odd))} are unlike a rater's "
            f"labels. Its columns are {listing(table.columns, 12)}. {_REMEDY}"
        )


def _refuse_other_layouts(table: Table, tallies: Tallies, key: Hashable) -> None:
    """Refuse a file that is more likely long, or headless, or a count of votes."""
    numbers = _head(table, list(tallies))
    first = table.frame[list(tallies)[:2]]
    long = key is None and len(first) > 5 and len(tallies) == 3 and not first.duplicated().any()
    if len(tallies) < 2 or (long and numbers.iloc[:, 0].is_monotonic_increasing):
        raise InputError(
            f"{table.source} has no rater column among {listing(table.columns, 12)}. {_REMEDY}"
        )
    labels = {value for tally in tallies.values() for value in tally}
    unheaded = all(spelling(_stem(column)) in labels for column in tallies)
    if unheaded and not (key is not None and (named([key], "item") or is_unnamed(key))):
        raise InputError(
            f"{table.source} seems to have no header: its first row is {listing(table.columns)}. "
            f"Add one or, if these are the raters, list them in {option('rater_columns')}."
        )
    sums = numbers.sum(axis=1, skipna=False)
    if len(sums) >= 8 and (sums == sums.iloc[0]).all() and len(labels) > 2:
        raise InputError(
            f"{table.source} seems to count the votes for each label, since every row sums to "
            f"{sums.iloc[0]:g}. Give each rater's own labels. {_REMEDY}"
        )


def _refuse_unheaded(table: Table, tallies: Tallies) -> None:
    """Refuse a column of labels with no heading, which may be a rater's or their majority."""
    labels = {value for tally in tallies.values() for value in tally}
    for column, tally in _tallies(table, list(filter(is_unnamed, table.columns[2:]))).items():
        if tally and labels.issuperset(tally):
            raise InputError(
                f"{table.source} has labels under no heading, in the column {str(column)!r}. "
                "Head it with the rater's name, or delete it."
            )


def _are_patterns(table: Table, columns: list[Hashable]) -> bool:
    """Whether the rows differ from each other although each column has only a few values."""
    head = table.frame[columns].iloc[:_HEAD].astype("str")
    return len(head) > 3 and not head.duplicated().any() and 2 * head.nunique().max() <= len(head)


def _head(table: Table, columns: list[Hashable]) -> pd.DataFrame:
    """The first rows of these columns as numbers, NaN where they are not."""
    head = table.frame.iloc[:_HEAD][columns]
    if any(dtype.kind not in "biuf" for dtype in head.dtypes):
        head = head.astype("str").apply(pd.to_numeric, errors="coerce")
    return head.astype(float)


def _totals(numbers: pd.DataFrame) -> list[Hashable]:
    """The columns that are the sum or the mean of the others, and have values that those lack."""
    if numbers.shape[1] < 3 or len(numbers) < 5:
        return []
    values = numbers.to_numpy()
    sums, counts = np.nansum(values, axis=1), np.isfinite(values).sum(axis=1)
    found = []
    for position, own in enumerate(values.T):
        rest = sums - own
        mean = rest / np.maximum(counts - 1, 1)
        derived = np.allclose(own, rest) or np.allclose(own, mean, atol=0.051)
        if derived and not np.isin(own, np.delete(values, position, axis=1)).all():
            found.append(numbers.columns[position])
    return found
