"""A table of several questions as a table for each, with its own options and gold."""

import logging
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.ids import recode
from bayes_raters.common.labels import locate
from bayes_raters.io import limits
from bayes_raters.io.cells.id_column import commonest_spellings, factorize, read_ids
from bayes_raters.io.findings import Reading
from bayes_raters.io.gold import OF_NO_QUESTION, gold_table
from bayes_raters.io.joining import Sources
from bayes_raters.io.names import named
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


class _Part(NamedTuple):
    """One question: its value in the column of questions and its column of labels, or None."""

    value: Any
    label: Hashable
    table: Table

    @property
    def key(self) -> tuple[Any, ...]:
        return tuple(part for part in (self.value, self.label) if part is not None)


def question_name(key: tuple[Any, ...]) -> Any:
    """What a question is called: as the table has it or, if in several parts, "topic/spam"."""
    plain = len(key) == 1 and isinstance(key[0], str | int | float)
    return key[0] if plain else "/".join(map(str, key))


def each_question(
    table: Table,
    given: dict[str, Any],
    sources: Sources,
    read: Callable[[Table, Options, Sources], Reading],
) -> list[Reading]:
    """What `read` makes of each question, under the options that a user has `given`."""
    given = dict(given)
    question = given.pop("question", None)
    labels: Any = given.get("label")
    if isinstance(labels, list) and len(labels) < 2:
        labels = given["label"] = next(iter(labels), None)
    if question is None and not isinstance(labels, list):
        return [read(table, Options(**given), sources)]
    if not isinstance(question, Hashable):
        raise InputError(f"{option('question')} takes the name of one column.")

    parts = list(_parts(table.with_index_as_columns(), question, labels))
    names = pd.Index([question_name(part.key) for part in parts], dtype=object)
    types = _for_each(given.pop("label_type", None), "label_type", names)
    orders = _orders(given.pop("order", None), names, parts, types)
    given["label"] = None
    shared = Options(**given)
    golds = _golds(sources.gold, parts, question, shared)
    readings = []
    for part, name, kind, order, gold in zip(parts, names, types, orders, golds, strict=True):
        label: Any = labels if part.label is None else part.label
        options = replace(shared, label=label, label_type=kind, order=order)
        own = replace(part.table, source=f"{table.source}, question {str(name)!r}")
        try:
            reading = read(own, options, replace(sources, gold=gold, gold_in_items=False))
        except InputError as error:
            if "label_type=" not in str(error):
                raise
            example = f"label_type={{{name!r}: …}} (--label-type '{name}=…')"
            raise InputError(f"{error} For this question alone, write {example}.") from error
        readings.append(reading._replace(question=part.key))
    return readings


def _parts(table: Table, question: Hashable, labels: Any) -> Iterator[_Part]:
    if question is not None:
        column = table.column(question, "question")
        codes, values = read_ids(table, column, "question")
        remedy = f"Name the right column with {option('question')}."
        limits.require_within(len(values), limits.QUESTIONS, table.source, "questions", remedy)
        if not len(values):
            raise InputError(f"{table.source} has no ratings. Give at least one.")
        keys = [" ".join(str(value).casefold().split()) for value in values]
        spelled = commonest_spellings(values.tolist(), np.bincount(codes), keys)
        merged, values = pd.Index(spelled, tupleize_cols=False).factorize()
        rest, codes = table.having(table.frame.drop(columns=column)), recode(codes, merged)
        for code, value in enumerate(values.tolist()):
            for part in _parts(rest.rows(codes == code), None, labels):
                yield part._replace(value=value)
    elif isinstance(labels, list):
        if not all(isinstance(n, Hashable) for n in labels) or len(set(labels)) < len(labels):
            raise InputError(f"{option('label')} takes a flat list with each column once.")
        # In an export, a question need not be a column.
        columns = [table.lookup(name) for name in labels]
        gold = [c for c in named(table.columns, "gold") if c not in columns]
        table.leave(gold, OF_NO_QUESTION, logging.WARNING)
        for name, own in zip(labels, columns, strict=True):
            others = [c for c in (*columns, *gold) if c is not None and c != own]
            yield _Part(None, name, table.having(table.frame.drop(columns=others)))
    else:
        yield _Part(None, None, table)


def _for_each(value: Any, keyword: str, names: pd.Index) -> list[Any]:
    """An option's value for each question. A mapping gives it for those that it names."""
    if not isinstance(value, Mapping):
        return [value] * len(names)
    places = locate(pd.Index(list(value), dtype=object, tupleize_cols=False), names)
    if unknown := [name for name, place in zip(value, places, strict=True) if place < 0]:
        raise InputError(
            f"{option(keyword)} names {listing(unknown)}, which is no question. "
            f"The questions are {listing(names, 30)}."
        )
    own = dict(zip(places.tolist(), value.values(), strict=True))
    return [own.get(place) for place in range(len(names))]


def positive_labels(positive: Any, labels: Mapping[Any, pd.Index], several: bool) -> dict[Any, int]:
    """The position of each question's positive label. One label serves those that have it."""
    mapped = several and isinstance(positive, Mapping)
    names = pd.Index(list(labels), dtype=object)
    wanted = _for_each(positive, "positive", names) if mapped else [positive] * len(names)
    if any(map(pd.api.types.is_list_like, wanted)):
        raise InputError(f"{option('positive')} takes one label.")
    places = {
        name: int(locate(pd.Index([label], dtype=object), labels[name])[0])
        for name, label in zip(labels, wanted, strict=True)
        if label is not None
    }
    lacking = [name for name, place in places.items() if place < 0]
    if lacking and (mapped or len(lacking) == len(places)):
        name = lacking[0]
        raise InputError(
            f"{option('positive')} is {listing([wanted[list(labels).index(name)]])}, which is not "
            f"a label{f' of the question {name!r}' * several}. "
            f"Give one of: {listing(labels[name], 12)}."
        )
    return {name: place for name, place in places.items() if place >= 0}


def _orders(order: Any, names: pd.Index, parts: list[_Part], types: list[Any]) -> list[Any]:
    """Each question's order. One list serves those that have some of its labels."""
    if order is None or isinstance(order, Mapping):
        return _for_each(order, "order", names)
    order = Options(order=order).order
    listed = pd.Index(order, tupleize_cols=False)

    def shares_a_label(part: _Part) -> bool:
        table = part.table
        found = named(table.columns, "label") if part.label is None else [table.lookup(part.label)]
        columns = [c for c in found if c is not None] or table.columns
        cells = (pd.Index(table.text(c).dropna().unique()[: limits.LABELS]) for c in columns)
        return any((locate(values, listed) >= 0).any() for values in cells)

    able = [kind != "continuous" for kind in types]
    fits = [ok and shares_a_label(part) for ok, part in zip(able, parts, strict=True)]
    return [order if fit or not any(fits) else None for fit in fits]


def _golds(source: Any, parts: list[_Part], question: Hashable, options: Options) -> list[Any]:
    """Each question's table of gold, or None.

    The gold has a column that names the question, or a column for each question. It needs
    neither if no item belongs to two questions.
    """
    if source is None:
        return [None] * len(parts)
    table = gold_table(source).with_index_as_columns()
    names = [question_name(part.key) for part in parts]
    naming = table.lookup(question) or next(iter(named(table.columns, "question")), None)
    columns = [table.lookup(part.label) for part in parts]
    if naming is None and all(column is None for column in columns):
        columns = [table.lookup(name) for name in names]
    if naming is None and all(column is None for column in columns):
        return _gold_by_item(table, parts, options)
    by_column = any(column is not None for column in columns)
    if naming is None and by_column and len(set(columns) - {None}) < sum(map(bool, columns)):
        raise _whose_gold(table, names)
    tables = [table] * len(parts)
    if naming is not None:
        codes, values = factorize(table, naming)
        wanted = [part.value for part in parts] if by_column else names
        known = pd.Index(wanted, dtype=object).unique()
        place = recode(codes, locate(values, known))
        if (place < 0).all():
            raise _whose_gold(table, names)
        table.without(place < 0, "of questions that the ratings lack")
        rest = table.having(table.frame.drop(columns=naming))
        tables = [rest.rows(place == known.get_loc(name)) for name in wanted]
    if by_column:
        tables = [_only(own, c, columns) for own, c in zip(tables, columns, strict=True)]
    return [None if own.frame.empty else own for own in tables]


def _only(table: Table, column: Hashable, columns: Iterable[Hashable]) -> Table:
    """The table with this one of the questions' columns as its gold; no rows if there is none."""
    if column is None:
        return table.rows(slice(0))
    others = [c for c in set(columns) if c not in (None, column)]
    return table.having(table.frame.drop(columns=others).rename(columns={column: "gold"}))


def _gold_by_item(table: Table, parts: list[_Part], options: Options) -> list[Any]:
    def ids(own: Table) -> pd.Index:
        columns = [own.lookup(n) for n in options.item_names] or named(own.columns, "item")[:1]
        if not columns or None in columns:
            return pd.Index(own.frame.index.astype("str") if own is table else [""])
        return pd.MultiIndex.from_frame(own.frame[columns].astype("str")).map("/".join)

    rated = [ids(part.table).unique() for part in parts]
    if rated[0].append(rated[1:]).has_duplicates:
        raise _whose_gold(table, [question_name(part.key) for part in parts])
    rows = [ids(table).isin(own) for own in rated]
    table.without(~np.any(rows, axis=0), "of items that no question has")
    return [table.rows(own) if own.any() else None for own in rows]


def _whose_gold(table: Table, names: list[Any]) -> InputError:
    return InputError(
        f"{table.source} does not say which of the questions {listing(names, 12)} it answers. "
        "Give it a column for each, or a column 'question' that names one."
    )
