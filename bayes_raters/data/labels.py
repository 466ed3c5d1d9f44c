"""The labels that the raters chose among."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.data import limits
from bayes_raters.data.arrays import Ints
from bayes_raters.data.errors import InputError, listing, option
from bayes_raters.data.ids import commonest_spellings, factorize, recode, spelling, whole
from bayes_raters.data.numerals import MISSING, parse
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table

_NO_LABEL = re.compile(r"#[a-z/0]+[!?]|-?inf(inity)?|\(\d+\)|\d+-")
_FEW = 20  # so few distinct values are never taken for free text
_SPELLINGS = 10  # the most spellings per label that are worth merging before the limit is checked


def read_labels(
    table: Table, column: Hashable, options: Options, keyword: str = "label"
) -> tuple[Ints, pd.Index, bool]:
    """Each row's position among the labels, or -1 for no rating; the labels; whether ordered.

    `keyword` is the option by which a user would choose other columns.
    """

    def require_few(count: int, most: int) -> None:
        if count > most:
            raise InputError(
                f"{table.source}, column {str(column)!r}, has at least {count:,} different "
                f"labels; the limit is {limits.LABELS:,}. If it is free text, say where the labels "
                f"are with {option(keyword)}; if it is a measurement, round it."
            )

    most = _SPELLINGS * limits.LABELS
    if len(table.frame) > 5 * most:
        require_few(len(factorize(table.rows(slice(2 * most)), column)[1]), most)
    codes, values = factorize(table, column)
    require_few(len(values), most)
    absent = options.no_rating
    used = [n for n, value in enumerate(values.tolist()) if spelling(value) not in absent]
    if len(used) < len(values):
        codes, values = recode(codes, pd.Index(used).get_indexer(range(len(values)))), values[used]
    if not len(values):
        raise InputError(f"{table.source} has no ratings: column {str(column)!r} is empty.")

    order, dtype = options.order, table.frame[column].dtype
    if order is None and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        order = [label for label in dtype.categories if spelling(label) not in absent]
    if order is None:
        counts = np.bincount(codes[codes >= 0] if codes.min() < 0 else codes, minlength=len(values))
        if _is_free_text(values, counts):
            raise InputError(
                f"{table.source}, column {str(column)!r}, looks like free text: it has "
                f"{len(values):,} different labels, such as {listing(values, 2)}. "
                f"Say where the labels are with {option(keyword)}."
            )
        for position, problem in _doubts(values, options.missing is not None):
            cell = listing([values[position]])
            raise table.fault(column, (codes == position).argmax(), f"{cell} {problem}")
        values = _one_spelling_each(_typed(values) if table.untyped else values, counts)
        labels = values.unique()
        labels = (
            labels[np.argsort(labels.map(str))] if labels.dtype == object else labels.sort_values()
        )
        positions = labels.get_indexer(values)
    else:
        labels = _in_order(order, _typed(values) if table.untyped else values)
        positions = locate(values, labels)
        if (positions < 0).any():
            stray = positions.argmin()
            raise table.fault(
                column,
                (codes == stray).argmax(),
                f"the label {listing([values[stray]])} is not in the order {listing(labels, 12)}. "
                f"Add it to {option('order')}, or to {option('missing')} if it means no rating.",
            )
    require_few(len(labels), limits.LABELS)
    return recode(codes, positions), labels.rename("label"), order is not None


def locate(values: pd.Index, labels: pd.Index) -> Ints:
    """The position of each value among `labels` however it is spelled, or -1."""
    exact = {str(label): n for n, label in enumerate(labels.tolist())}
    loose = {_key(label): n for n, label in enumerate(labels.tolist())}
    if labels.dtype.kind in "biu" and set(labels.tolist()) <= {0, 1}:
        for n, label in enumerate(labels.tolist()):
            loose |= {str(int(label)): n, str(bool(label)).lower(): n}
    found = [exact.get(str(value), loose.get(_key(value), -1)) for value in values.tolist()]
    return np.array(found, np.intp)


def _key(value: Any) -> str:
    text = spelling(value)
    return text.replace(",", ".").rstrip("0") if re.fullmatch(r"-?\d+[.,]\d+", text) else text


def _typed(values: pd.Index) -> pd.Index:
    """Text as the numbers or booleans that it all spells, else as it is. 007 is not a number."""
    if values.dtype != "str":
        return values
    texts = [spelling(value) for value in values]
    if set(texts) <= {"true", "false"}:
        return pd.Index([text == "true" for text in texts])
    if all(re.search(r"\d", text) for text in texts) and not values.str.match(r"0\d").any():
        for mark in ".,":
            numbers = parse(pd.Series(texts, dtype="str"), mark)
            if np.isfinite(numbers).all():
                return pd.Index(whole(numbers))
    return values


def _one_spelling_each(values: pd.Index, counts: Ints) -> pd.Index:
    """Each value as its label is most often spelled."""
    if values.dtype.kind != "O":
        return values
    cells = values.tolist()
    # Codes such as 01 and 001 are not spellings of one number.
    keys = [str(v) if re.fullmatch(r"0\d+", str(v)) else _key(v) for v in cells]
    return pd.Index(commonest_spellings(cells, counts, keys), tupleize_cols=False)


def _in_order(order: Sequence[Any], values: pd.Index) -> pd.Index:
    """The labels of `order`. Typed at a shell, they are text even where the ratings are numbers."""
    labels = pd.Index(order, tupleize_cols=False)
    if values.dtype.kind in "biuf" and labels.dtype == "str":
        labels = _typed(labels)
    if labels.has_duplicates or labels.hasnans or not len(labels):
        raise InputError(f"{option('order')} must list each label once, not {listing(order, 12)}.")
    return labels


def _is_free_text(values: pd.Index, counts: Ints) -> bool:
    """Whether there are many labels in words, which are sentences or are hardly ever shared."""
    if values.dtype.kind != "O":
        return False
    texts = [spelling(value) for value in values]
    if len(set(texts)) <= _FEW or _typed(values.map(str)).dtype != "str":
        return False
    unshared = 2 * np.count_nonzero(counts == 1) > counts.sum()
    sentences = np.mean([len(text.split()) for text in texts]) > 5 and np.median(counts) < 20
    return bool(unshared or sentences)


def _doubts(values: pd.Index, missing_known: bool) -> Iterator[tuple[int, str]]:
    """The position of each value that is probably not a label, and what to say about it."""
    if values.dtype.kind == "f":
        for position in np.flatnonzero(np.isinf(values)).tolist():
            yield position, "is not a label. Correct it or leave it blank."
    if values.dtype.kind != "O":
        return
    texts = [spelling(value) for value in values]
    for position in _lists(texts):
        yield position, "holds several labels. Keep one, or ask about each as a yes/no question."
    for position in () if missing_known else _marks_among_numbers(texts):
        remedy = f"give it as {option('missing')}; if it is a label, set that option to ''."
        yield position, f"stands among numbers. Correct it or, if it means no rating, {remedy}"


def _lists(texts: list[str]) -> Iterator[int]:
    """The positions of the texts that join several labels."""
    known = set(texts)
    parts = Counter(part for text in known for part in set(_split(text, ";|")))
    # On a scale in half points, "1,5" and "2,5" are numbers.
    halves = {text for text in known if re.fullmatch(r"-?\d+,5", text)}
    for position, text in enumerate(texts):
        listed = re.fullmatch(r"\[.*,.*\]|\{.*:.*\}", text)
        joined = len(pieces := _split(text, ";|")) > 1 and any(parts[p] > 1 for p in pieces)
        paired = len(pieces := _split(text, ",/+&\n")) > 1 and known.issuperset(pieces)
        if listed or joined or (paired and not (text in halves and len(halves) > 1)):
            yield position


def _marks_among_numbers(texts: list[str]) -> list[int]:
    """The positions of texts such as "n/a" or "3?", if all the other labels are numbers."""
    numbers = {text for text in texts if re.fullmatch(r"-?[\d.]*\d|-?\d+,\d+", text)}
    others = {position: text for position, text in enumerate(texts) if text not in numbers}
    marks = all(
        text in MISSING or _NO_LABEL.fullmatch(text) or numbers & {*re.findall(r"-?\b\d+\b", text)}
        for text in others.values()
    )
    return list(others) if numbers and marks else []


def _split(text: str, separators: str) -> list[str]:
    return [part.strip() for part in re.split(f"[{re.escape(separators)}]", text) if part.strip()]
