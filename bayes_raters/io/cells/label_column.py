"""The labels that the raters chose among."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError, listing, option, setting
from bayes_raters.common.ids import recode, spelling
from bayes_raters.common.labels import label_key, locate
from bayes_raters.io import limits
from bayes_raters.io.cells.id_column import commonest_spellings, factorize, whole
from bayes_raters.io.cells.numerals import MISSING, NUMBER, parse
from bayes_raters.io.cells.score_column import read_scores
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

_MAY_BE_MISSING = re.compile(r"None|NULL|<NA>|(?i:#?n/a)")
_NO_NUMBER = re.compile(r"#[a-z/0]+[!?]|-?inf(inity)?|\(\d+\)|\d+-")
AS_SETS = (
    f"{setting(layout='tags')} to make each set one label, or {setting(label_type='set')} to ask "
    "about each tag"
)
"""The two ways to read several labels in one rating."""

_FEW = 20  # so few distinct values are never taken for free text
_SPELLINGS = 10  # the most spellings per label that are worth merging before the limit is checked


def read_labels(
    table: Table, column: Hashable, options: Options, keyword: str = "label"
) -> tuple[Ints, pd.Index, bool]:
    """Each row's position among the labels, or -1 for no rating; the labels; whether ordered.

    `keyword` is the option by which a user would choose other columns.
    """
    where, advice = f"{table.source}, column {str(column)!r},", option(keyword)
    advice = (
        f"If it is free text, choose the labels with {advice}; if scores, give "
        f"{setting(label_type='continuous')}."
    )
    codes, values = factorize(table, column)
    if options.label_type == "continuous":
        return _read_continuous(table, column, codes, values, options)
    if len(values) > _SPELLINGS * limits.LABELS:
        limits.require_within(len(values), limits.LABELS, where, "different labels", advice)
    order, dtype = options.order, table.frame[column].dtype
    if order is None and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        order = [label for label in dtype.categories if not options.is_missing(label)]
    before = len(values)
    codes, values, counts = without_missing(table, column, codes, values, options)

    as_text = table.untyped or len(values) < before or options.label_type == "ordinal"
    typed = _typed(values) if as_text else values
    if order is None:
        if _is_free_text(values, counts):
            raise InputError(
                f"{where} looks like free text: it has {len(values):,} different labels, such as "
                f"{listing(values, 2)}. {advice}"
            )
        _refuse(table, column, codes, values, _doubt(typed, counts, options))
        if options.label_type == "ordinal" and typed.dtype.kind not in "biuf":
            raise InputError(
                f"{where} has labels that are not numbers, so their order is unknown. List "
                f"{listing(values, 12)} in {option('order')}, lowest first."
            )
        typed = _one_spelling_each(typed, counts)
        labels = typed.unique()
        labels = labels[np.argsort(labels.map(str) if labels.dtype == object else labels)]
        positions = labels.get_indexer(typed)
    else:
        labels = _in_order(order, typed)
        if ((positions := locate(values, labels)) < 0).any():
            raise table.fault(
                column,
                (codes == positions.argmin()).argmax(),
                f"the label {listing(values[positions < 0], 1)} is not in the order "
                f"{listing(labels, 12)}. Add it to {option('order')}, or to {option('missing')} "
                "if it means no rating.",
            )
    limits.require_within(len(labels), limits.LABELS, where, "different labels", advice)
    ordered = options.label_type == "ordinal" if options.label_type else order is not None
    return recode(codes, positions), labels.rename("label"), ordered


def without_missing(
    table: Table, column: Hashable, codes: Ints, values: pd.Index, options: Options
) -> tuple[Ints, pd.Index, Ints]:
    """A column's codes and distinct values without those that mean no rating, and their counts."""
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    absent = np.array([options.is_missing(value) for value in values.tolist()], bool)
    if absent.any():
        table.set_aside(f"{listing(values[absent])} as missing ({counts[absent].sum():,})")
        codes = recode(codes, np.where(absent, -1, np.cumsum(~absent) - 1))
        values, counts = values[~absent].infer_objects(), counts[~absent]
    if not len(values):
        raise InputError(f"{table.source} has no ratings: column {str(column)!r} is empty.")
    return codes, values, counts


def _read_continuous(
    table: Table, column: Hashable, codes: Ints, values: pd.Index, options: Options
) -> tuple[Ints, pd.Index, bool]:
    given = without_missing(table, column, codes, values, options)[0] >= 0
    codes, numbers = pd.factorize(read_scores(table, column, given), sort=True)
    if not len(numbers):
        raise InputError(f"{table.source} has no ratings: column {str(column)!r} has no numbers.")
    shown = pd.Index(whole(numbers))
    _refuse(table, column, codes, shown, _doubt(shown, np.bincount(codes[codes >= 0]), options))
    return codes, pd.Index(numbers, name="label"), True


def _refuse(
    table: Table, column: Hashable, codes: Ints, values: pd.Index, doubt: tuple[int, str] | None
) -> None:
    if doubt:
        position, problem = doubt
        cell = listing([values[position]])
        raise table.fault(column, (codes == position).argmax(), f"{cell} {problem}")


def split(text: str, separators: str) -> list[str]:
    """The parts of a text between any of these characters."""
    return [part.strip() for part in re.split(f"[{re.escape(separators)}]", text) if part.strip()]


def _typed(values: pd.Index) -> pd.Index:
    """Text as the numbers or booleans that it all spells, else as it is. 007 is not a number."""
    if values.dtype != "str":
        return values
    texts = [spelling(value) for value in values]
    if set(texts) <= {"true", "false"}:
        return pd.Index([text == "true" for text in texts])
    for mark in "" if values.str.match(r"0\d").any() else ".,":
        if np.isfinite(numbers := parse(pd.Series(texts, dtype="str"), mark)).all():
            return pd.Index(whole(numbers))
    return values


def _one_spelling_each(values: pd.Index, counts: Ints) -> pd.Index:
    """Each value as its label is most often spelled."""
    if values.dtype.kind != "O":
        return values
    # Codes such as 01 and 001 are not spellings of one number.
    keys = [str(v) if re.fullmatch(r"0\d+", str(v)) else label_key(v) for v in values]
    return pd.Index(commonest_spellings(values.tolist(), counts, keys), tupleize_cols=False)


def _in_order(order: Sequence[Any], values: pd.Index) -> pd.Index:
    """The labels of `order`. Typed at a shell, they are text even where the ratings are numbers."""
    labels = pd.Index(order, tupleize_cols=False)
    labels = _typed(labels) if values.dtype.kind in "biuf" else labels
    if labels.has_duplicates or labels.hasnans or not len(labels):
        raise InputError(f"{option('order')} must list each label once, not {listing(order, 12)}.")
    return labels


def _is_free_text(values: pd.Index, counts: Ints) -> bool:
    """Whether there are many labels in words, which are sentences or are hardly ever shared."""
    texts = [spelling(value) for value in values]
    if len(set(texts)) <= _FEW or all(map(NUMBER.fullmatch, texts)):
        return False
    sentences = np.mean([len(text.split()) for text in texts]) > 5 and np.median(counts) < 20
    return bool(sentences or 2 * np.count_nonzero(counts == 1) > counts.sum())


def _doubt(values: pd.Index, counts: Ints, options: Options) -> tuple[int, str] | None:
    """The position of a value that is probably not a label, and what to say about it."""
    texts = [] if values.dtype.kind in "iuf" else [spelling(value) for value in values]
    if values.dtype.kind == "f" and np.isinf(values).any():
        return np.isinf(values).argmax(), "is not a label. Correct it or leave it blank."
    if options.layout != "tags" and (lists := _lists(texts)):
        return lists[0], f"holds several labels. Keep one, or give {AS_SETS}."
    if values.dtype.kind in "iuf":
        found, problem = _far(values.to_numpy(float), counts), "is far outside the scale"
    elif found := _marks_among_numbers(texts):
        problem = "stands among numbers"
    else:
        found = [n for n, value in enumerate(values) if _MAY_BE_MISSING.fullmatch(str(value))]
        problem = "may be a label or a missing value"
    if not found or options.lists_every_missing:
        return None
    given = list(options.missing or ())
    return found[0], (
        f"{problem}. If it means no rating, give {setting(missing=given + values[found].tolist())}"
        f"; if it is a label, give {setting(missing=['', *given])}; or correct it."
    )


def _lists(texts: list[str]) -> list[int]:
    """The positions of the texts that join several labels."""
    known = set(texts)
    parts = Counter(part for text in known for part in set(split(text, ";|#")))
    # On a scale in half points, "1,5" and "2,5" are numbers.
    halves = {text for text in known if re.fullmatch(r"-?\d+,5", text)}

    def is_list(text: str) -> bool:
        listed = re.fullmatch(r"\[.*,.*\]|\{.*:.*\}", text)
        joined = len(pieces := split(text, ";|#")) > 1 and any(parts[p] > 1 for p in pieces)
        paired = len(pieces := split(text, ",/+&\n")) > 1 and known.issuperset(pieces)
        return bool(listed or joined or (paired and not (text in halves and len(halves) > 1)))

    return [position for position, text in enumerate(texts) if is_list(text)]


def _marks_among_numbers(texts: list[str]) -> list[int]:
    """The positions of texts such as "n/a" or "3?", if all the other labels are numbers."""
    numbers = {text for text in texts if re.fullmatch(r"-?[\d.]*\d|-?\d+,\d+", text)}
    others = {position: text for position, text in enumerate(texts) if text not in numbers}
    marks = all(
        text in MISSING or _NO_NUMBER.fullmatch(text) or numbers & {*re.findall(r"-?\b\d+\b", text)}
        for text in others.values()
    )
    return list(others) if numbers and marks else []


def _far(numbers: np.ndarray, counts: Ints) -> list[int]:
    """The positions of up to three numbers that lie twice the others' range away from those.

    They are codes such as 99 or -9, or are rare beside a scale that has no gaps.
    """
    distance = np.abs(numbers - np.median(numbers))
    for outside in (np.argsort(-distance)[:n] for n in (3, 2, 1) if n + 2 <= len(numbers)):
        scale = np.unique(np.delete(numbers, outside))
        gap = np.abs(numbers[outside, None] - scale).min()
        codes = all(re.fullmatch(r"-?(9|9+[7-9]|77+|88+)", f"{n:g}") for n in numbers[outside])
        rare = 4 * counts[outside].sum() < counts.sum() and (np.diff(scale) <= 1).all()
        if gap > 2 * np.ptp(scale) > 0 and ((codes and gap > 5) or (rare and gap > 10)):
            return sorted(outside.tolist())
    return []
