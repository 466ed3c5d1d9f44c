"""Known answers: a label, a score or a set of tags for each item."""

import logging
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.ids import match, recode, spelling
from bayes_raters.common.labels import locate
from bayes_raters.io.cells.id_column import factorize
from bayes_raters.io.cells.lists import listed, parsed
from bayes_raters.io.cells.numerals import MISSING
from bayes_raters.io.cells.score_column import read_scores
from bayes_raters.io.cells.tag_column import read_tags
from bayes_raters.io.keyed import Keyed
from bayes_raters.io.names import named
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

log = logging.getLogger("bayes_raters")

OF_NO_QUESTION = "as it does not say which question it answers"
"""Why a column of gold is set aside in a table of several questions."""

_NO_YES = pd.Index([False, True])


def gold_table(source: Any, sets: bool = False) -> Table:
    """The known answers as a table. A mapping is from item to answer, which may be a set."""
    if isinstance(source, dict):
        columns = any(pd.api.types.is_list_like(cell) for cell in source.values())
        source = source if columns and (not sets or named(source, "item")) else pd.Series(source)
    return Table.of(source, "gold")


def gold_by_tag(table: Table, tags: Sequence[Any], heading: Hashable, options: Options) -> Table:
    """A table with a row per item and tag as one with a row per item. Others pass through.

    Beside the tag, a row may say whether it is present. Other tags are then unknown.
    """
    flat = table.with_index_as_columns()
    ids = [c for c in map(flat.lookup, options.item_names or [heading]) if c is not None]
    ids = ids or named(flat.columns, "item")[:1]
    rest = [column for column in flat.columns if column not in ids]
    if not ids or any(flat.lookup(tag) in rest for tag in tags):
        return table
    naming = [
        c for c in rest if (locate(pd.Index(flat.text(c).unique()), pd.Index(tags)) >= 0).any()
    ]
    if len(rest) == 2 and naming:
        (tag, *_), (answer,) = naming, set(rest) - set(naming[:1])
        rows = flat.having(flat.frame.drop_duplicates())
        if (again := rows.frame.duplicated([*ids, tag])).any():
            raise rows.fault(answer, again.argmax(), "an earlier row says otherwise. Keep one.")
        return flat.having(rows.frame.pivot(index=ids, columns=tag, values=answer).reset_index())
    if len(rest) == 1 and flat.frame.duplicated(ids).any():
        cells = flat.frame.groupby(ids, sort=False, dropna=False)[rest[0]]
        sets = cells.agg(lambda rows: [tag for cell in rows for tag in listed(parsed(cell))])
        return flat.having(sets.reset_index())
    return table


def read_gold(
    known: Keyed, labels: pd.Index, hint: Hashable, options: Options, items: pd.Index, asked: bool
) -> dict[str, Ints | Floats]:
    """The field that holds each item's known answer, which for sets is item × tag.

    Gold never adds an item or a label: that would change the fits. `hint` is the heading of the
    raters' labels. Gold that was not `asked` for may be wrong without stopping the reading.
    """
    table, places = known.table, match(known.ids, items)
    if (places < 0).all():
        raise InputError(
            f"{table.source} has none of the items {listing(items, 3)}. "
            "Give it a column 'item' with the same ids as the ratings."
        )
    ours = table.rows(places >= 0)
    by_tag = [table.lookup(t) for t in labels.names] if options.label_type == "set" else []
    by_tag = by_tag if asked and any(c is not None for c in by_tag) else []
    used = by_tag or [_gold_column(table, hint)]
    answers: Any
    if by_tag:
        blank = np.full(len(ours.frame), -1)
        columns = [blank if c is None else _positions(ours, c, _NO_YES, options) for c in by_tag]
        answers = np.column_stack(columns)
    elif options.label_type in ("set", "continuous"):
        try:
            answers = _scores_or_sets(ours, used[0], labels, options)
        except InputError as error:
            if asked:
                raise
            log.warning("%s Until then, there is no gold.", error)
            return {}
    else:
        answers = _positions(ours, used[0], labels, options, asked)
    if asked:
        table.leave(c for c in table.columns if c not in used)
        table.without(places < 0, "of items that the ratings lack", logging.INFO)
    scores = options.label_type == "continuous"
    gold = np.full((len(items), *answers.shape[1:]), np.nan if scores else -1)
    gold[places[places >= 0]] = answers
    return {"gold_scores" if scores else "gold": gold}


def _gold_column(table: Table, hint: Hashable) -> Hashable:
    if len(table.columns) == 1:
        return table.columns[0]
    found = named(table.columns, "gold") or named(table.columns, "label")
    if not found and table.lookup(hint) is not None:
        return table.lookup(hint)
    if len(found) != 1:
        raise InputError(
            f"{table.source} has no single column of gold labels among "
            f"{listing(found or table.columns, 12) or 'its columns'}. Head one 'gold'."
        )
    return found[0]


def _positions(
    table: Table, column: Hashable, labels: pd.Index, options: Options, asked: bool = True
) -> Ints:
    codes, values = factorize(table, column)
    positions = locate(values, labels)
    for code in np.flatnonzero(positions < 0):
        if spelling(values[code]) not in MISSING and not options.is_missing(values[code]):
            error = table.fault(
                column,
                (codes == code).argmax(),
                f"the gold label {listing([values[code]])} is none of the raters' labels "
                f"{listing(labels, 12)}. Correct it, leave it blank, or list it in "
                f"{option('order')}.",
            )
            if asked:
                raise error
            log.warning("%s Until then, these items have no gold.", error)
    return recode(codes, positions)


def _scores_or_sets(table: Table, column: Hashable, labels: pd.Index, options: Options) -> Any:
    if options.label_type == "continuous":
        codes, values = factorize(table, column)
        given = np.array([not options.is_missing(value) for value in values.tolist()], np.intp)
        return read_scores(table, column, recode(codes, given) > 0)
    kind, holds, _ = read_tags(table, column, replace(options, order=list(labels.names)))
    return np.vstack([holds, np.full(holds.shape[1], -1)])[kind]
