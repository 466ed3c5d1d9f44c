"""Whether the other columns of a table with a row per rating bear out the roles that it was given.

Rows that seem to be ratings of one item may be ratings of several, or answers to several
questions, or one rater's tags.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Bools
from bayes_raters.common.errors import InputError, listing, option, setting
from bayes_raters.common.labels import locate
from bayes_raters.io.cells.id_column import codes_of, factorize
from bayes_raters.io.cells.label_column import AS_SETS
from bayes_raters.io.joining import Coded
from bayes_raters.io.layouts.beside import is_prose, share_varying
from bayes_raters.io.layouts.roles import HEAD
from bayes_raters.io.names import is_bookkeeping, named, plain, words
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

type Columns = dict[int, Hashable]

_ITEM, _RATER, _LABEL = -1, -2, -3  # The other columns go by their positions in the table.


def verify_long(table: Table, coded: Coded, options: Options) -> None:
    """Refuse a table whose content speaks for another item, rater or label."""
    roles, source = coded.headings, table.source
    again = pd.Index(coded.item * (coded.rater.max() + 1) + coded.rater).duplicated()
    # The first items, and the first that someone rated twice.
    items = [*coded.item[:HEAD], *coded.item[again][:HEAD]]
    rows = np.flatnonzero(np.isin(coded.item, items))[: 20 * HEAD]
    head, parts = table.rows(rows), list(map(table.lookup, options.item_names))
    rest = {n: c for n, c in enumerate(table.columns) if c not in (*roles.values(), *parts)}
    own = {_ITEM: coded.item[rows], _RATER: coded.rater[rows], _LABEL: coded.label[rows]}
    codes = pd.DataFrame(own | {n: codes_of(head, column) for n, column in rest.items()})
    item = pd.factorize(own[_ITEM])[0]
    varying = {n: c for n, c in rest.items() if share_varying(codes[n].to_numpy(), item) > 0}

    if options.label is None and len(coded.items) > 2 and share_varying(own[_LABEL], item) == 0:
        for column in varying.values():
            values = factorize(head.having(head.text(column).to_frame()), column)[1]
            if not is_bookkeeping(column) and (locate(values[:50], coded.labels) >= 0).all():
                raise InputError(
                    f"{source}: {roles['label']!r} is the same in all of an item's rows, so it may "
                    f"not be the raters' label. Give {setting(label=column)}, or "
                    f"{setting(label=roles['label'])}."
                )
    if options.layout not in ("repeats", "tags", "no-rater-ids"):
        _verify_item(head, coded, codes, rest, varying, options)
    if coded.raters is None and options.layout != "no-rater-ids":
        _verify_no_raters(table, codes, varying, options)
    if options.layout not in ("repeats", "tags", "no-rater-ids"):
        _verify_repeats(coded, codes, again, options)


def _verify_item(
    head: Table,
    coded: Coded,
    codes: pd.DataFrame,
    rest: Columns,
    varying: Columns,
    options: Options,
) -> None:
    """No other column may name the items better, or tell one item's rows apart."""
    roles, source = coded.headings, head.source
    guessed = options.item is None and plain(roles["item"]) != "item"
    if guessed and len(coded.items) == len(coded.item) > 5:
        # An "id" may number the rows.
        for n, column in rest.items():
            familiar = named([column], "item") or words(column)[-1:] in (("id",), ("text",))
            shared = _count(codes, n) < 0.75 * len(codes) < _count(codes, n, _RATER)
            if shared and (familiar or is_prose(head.frame[column])):
                raise InputError(
                    f"{source} has several columns that could be the item: "
                    f"{listing([roles['item'], column])}. Give {setting(item=column)}."
                )
    label = head.columns.index(roles["label"])
    worded = [n for n in varying if n < label and _is_worded(head, varying[n])]
    # Repeats that never differ do no harm, unless they are said to be other questions.
    differ = _count(codes, _ITEM, _RATER) < _count(codes, _ITEM, _RATER, _LABEL)
    suspects = [n for n, column in varying.items() if differ or named([column], "question")]
    asked = [n for n in varying if coded.raters is None and named([rest[n]], "question")]
    if found := asked or _telling_apart(codes, suspects) or _splitting(codes, worded):
        names, kept = (
            [rest[n] for n in found],
            list(map(head.lookup, options.item_names)) or [roles["item"]],
        )
        # A "task" may be the name of the whole job, which adds nothing.
        kept = [] if _count(codes, *found) == _count(codes, _ITEM, *found) > 3 else kept
        kept = [] if len(coded.items) == 1 else kept
        wanted = kept + names if kept or len(names) > 1 else names[0]
        apart = f"{setting(question=names[0])} to answer each apart, " * (len(names) == 1)
        raise InputError(
            f"{source} has several questions or items under one {roles['item']!r}, told apart by "
            f"{listing(names)}. Give {setting(item=wanted)} to read each as an item, {apart}"
            "or keep the rows of one. If they are the same question asked again, give "
            f"{setting(layout='repeats')}, or {setting(rating_columns=names)} to keep that too."
        )


def _verify_repeats(coded: Coded, codes: pd.DataFrame, again: Bools, options: Options) -> None:
    """A rater's several rows for an item must look like ratings of it."""
    roles, source = coded.headings, coded.source
    if len(coded.items) == 1 and again.sum() > 5:
        raise InputError(
            f"{source} has the same {roles['item']!r} in every row. Name the right column with "
            f"{option('item')} or, if there is only one item, give {setting(layout='repeats')}."
        )
    # Some of a rater's true repeats would be alike, if only by chance. A rare few may be changes
    # of mind in a file whose duplicates were removed.
    one = [_ITEM] if coded.raters is None else [_ITEM, _RATER]
    chance = np.square(codes[_LABEL].value_counts(normalize=True)).sum()
    common = coded.raters is None or again.mean() > 0.03
    if (
        options.label_type in (None, "nominal")
        and common
        and _pairs(codes, *one) * chance > 1.5
        and not _pairs(codes, *one, _LABEL)
    ):
        remedy = f"{AS_SETS}; if they are repeats, {setting(layout='repeats')}"
        if coded.raters is None:
            remedy = f"the {option('rater')}; if they are ratings, {setting(layout='no-rater-ids')}"
        raise InputError(
            f"{source} has several labels from a rater for one item, and never the same one twice. "
            f"If they are sets of tags, give {remedy}."
        )


def _verify_no_raters(
    table: Table, codes: pd.DataFrame, varying: Columns, options: Options
) -> None:
    """Without a column named for raters, no other may be theirs, and items must recur."""
    without = setting(layout="no-rater-ids")
    repeating = [n for n in varying if _count(codes, n) < len(codes) or len(codes) < 4]
    likely = [varying[n] for n in repeating if _count(codes, _ITEM, n) > 0.9 * len(codes)]
    if likely:
        raise InputError(
            f"{table.source} has no column named for raters, though {listing(likely, 30)} could be "
            f"them. Give {setting(rater=likely[0])} or, if the raters have no ids, {without}."
        )
    if _count(codes, _ITEM) == len(codes) or (repeating and options.label is None):
        raise InputError(
            f"{table.source} has no rater column among "
            f"{listing([varying[n] for n in repeating] or table.columns, 30)}. Name one with "
            f"{option('rater')}, give a folder with a file for each rater, or give {without}."
        )


def _telling_apart(codes: pd.DataFrame, columns: list[int]) -> list[int]:
    """The fewest columns that tell apart nearly all of a rater's several ratings of one item."""
    repeats = left = len(codes) - _count(codes, _ITEM, _RATER)
    # A rater's confidence or time differs between a few repeats by chance.
    once = codes[~codes[_ITEM].isin(codes[_ITEM][codes.duplicated([_ITEM, _RATER])])]
    if 10 * repeats < len(codes):
        columns = [n for n in columns if _count(once, _ITEM, n) == _count(once, _ITEM) < len(once)]
    columns = [
        n
        for n in columns
        if _count(codes, _ITEM, n) <= 0.75 * len(codes)
        or _count(codes, n) <= min(20, len(codes) / 2)
    ]
    found: list[int] = []
    while columns and left > repeats / 10:
        counts = {n: (-_count(codes, _ITEM, _RATER, *found, n), _count(codes, n)) for n in columns}
        best = min(counts, key=counts.__getitem__)
        if len(codes) + counts[best][0] > 0.75 * left:
            break
        found, left = [*found, best], len(codes) + counts[best][0]
    return sorted(found) if left <= repeats / 10 else []


def _splitting(codes: pd.DataFrame, columns: list[int]) -> list[int]:
    """The columns on which an item's raters must be alike before their labels are."""
    found = []
    for n in columns:
        same, agreeing = _pairs(codes, _ITEM, n), _pairs(codes, _ITEM, n, _LABEL)
        other, rest = _pairs(codes, _ITEM) - same, _pairs(codes, _ITEM, _LABEL) - agreeing
        # One that gives the label alone was worked out from it, and one per rater is about them.
        derived = _pairs(codes, n, _LABEL) > 0.9 * _pairs(codes, n)
        derived |= _count(codes, _RATER, n) == _count(codes, _RATER)
        # Raters are dealt to items in panels, but their other answers leave some alone.
        dealt = (codes.value_counts([_ITEM, n]) == 1).mean() < 0.02 and min(same, other) >= 4
        if dealt and agreeing / same - rest / other > 0.3 and not derived:
            found.append(n)
    return found


def _is_worded(table: Table, column: Hashable) -> bool:
    cells = table.text(column)
    notes = is_bookkeeping(column) and words(column)[-1:] != ("id",)
    return not (notes or cells.hasnans or cells.str.fullmatch(r"[\d.,-]+").all())


def _count(codes: pd.DataFrame, *columns: Any) -> int:
    """How many combinations of values these columns have."""
    return len(codes) - int(codes.duplicated(list(columns)).sum()) if len(codes) else 0


def _pairs(codes: pd.DataFrame, *columns: Any) -> int:
    """How many pairs of rows are alike in these columns."""
    sizes = codes.value_counts(list(columns)).to_numpy()
    return int(sizes @ (sizes - 1)) // 2
