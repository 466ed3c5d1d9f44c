"""A table with a row per rating."""

import logging
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints, first_rows
from bayes_raters.common.errors import InputError, counted, listing, option, setting
from bayes_raters.io import limits
from bayes_raters.io.cells.id_column import codes_of, read_ids
from bayes_raters.io.cells.label_column import read_labels
from bayes_raters.io.cells.lists import parsed
from bayes_raters.io.cells.tag_column import as_labels, read_tags
from bayes_raters.io.cells.time_columns import read_seconds, read_timestamps
from bayes_raters.io.joining import Coded, Sources, seats
from bayes_raters.io.keyed import typed
from bayes_raters.io.layouts.beside import with_columns_beside
from bayes_raters.io.layouts.nested import one_label_each
from bayes_raters.io.layouts.one_hot import from_one_hot
from bayes_raters.io.layouts.repeats import verify_long
from bayes_raters.io.layouts.roles import find_roles, no_column
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table, account


def read_long(table: Table, key: Hashable, options: Options, sources: Sources) -> Coded:
    """The ratings of the items in the column `key`, if given. A blank label is no rating."""
    options.refuse(("counts", "rater_columns", "item_columns"), "long")
    if decoded := from_one_hot(table, options):
        table, options = decoded
    roles, layout = find_roles(table, key, options), options.layout or "long"
    for role in ("item", "label"):
        if roles[role] is None:
            raise no_column(table, role, roles)
    if options.label_type == "set":
        (table, label, labels), ordered = _tag_by_tag(table, roles, options), False
    else:
        table = one_label_each(table, roles["label"], layout == "tags")
        label, labels, ordered = read_labels(table, roles["label"], options)
        if layout == "tags":
            (table, label, labels), ordered = _sets(table, roles, label, labels), False
    table, label = table.without(label < 0, "with no label", logging.INFO), label[label >= 0]
    item, items = read_ids(table, roles["item"], "item")
    if roles["rater"] is None:
        rater, raters = seats(item), None
    else:
        rater, raters = read_ids(table, roles["rater"], "rater")
    coded = Coded(table.source, layout, item, rater, label, items, raters, labels, ordered, roles)
    covariates = _rating_columns(table, roles, options)
    if covariates:
        about = typed(table, covariates, pd.RangeIndex(len(item), name="rating"))
        coded = replace(coded, rating_table=about.rename_axis(None))
        table = table.having(table.frame.drop(columns=[*set(covariates) - set(roles.values())]))
    verify_long(table, coded, options)
    if roles["seconds"] is not None:
        coded = replace(coded, seconds=read_seconds(table, roles["seconds"]))
    if roles["timestamp"] is not None:
        moments = read_timestamps(table, roles["timestamp"], options.day_first)
        coded = replace(coded, timestamp=moments)
    return with_columns_beside(coded, table, options, sources)


def _rating_columns(table: Table, roles: dict[str, Hashable], options: Options) -> list[Hashable]:
    columns = [table.column(name, "rating_columns") for name in options.rating_columns or ()]
    others: dict[str, Any] = {role: [roles[role]] for role in ("item", "rater", "label")}
    others |= {"text": [options.text], "group": [options.group], "feature": options.feature_columns}
    for role, names in others.items():
        if both := [c for c in map(table.lookup, names or ()) if c in columns]:
            raise InputError(
                f"{option('rating_columns')} lists {listing(both)}, which is the {role}. Drop it."
            )
    return list(dict.fromkeys(columns))


def _pairs(table: Table, roles: dict[str, Hashable]) -> Ints:
    """A number for each row's item and rater."""
    if roles["rater"] is None:
        raise no_column(table, "rater", roles)
    item, rater = (codes_of(table, roles[role]) + 1 for role in ("item", "rater"))
    return pd.factorize(item * (rater.max() + 1) + rater)[0]


def _tag_by_tag(
    table: Table, roles: dict[str, Hashable], options: Options
) -> tuple[Table, Ints, pd.Index]:
    """A row for each rating, whose label says of every tag whether it was chosen.

    If no cell holds several tags or a list, a rater's rows for an item are one rating.
    """
    column = roles["label"]
    kind, holds, tags = read_tags(table, column, options)
    if (blank := codes_of(table, column) < 0).any() and not options.lists_every_missing:
        # The row shows that the rater saw the item.
        account.warning(
            "%s: %s with a blank label, read as choosing no tag. If those are no ratings, give %s.",
            table.source, counted(blank.sum(), "row"), setting(missing=""),
        )  # fmt: skip
        kind, holds = np.where(blank, len(holds), kind), np.pad(holds, ((0, 1), (0, 0)))
    table, kind = table.without(kind < 0, "with no label", logging.INFO), kind[kind >= 0]
    lists = any(isinstance(parsed(cell), list) for cell in table.frame[column].iloc[:100])
    whole_sets = lists or holds.sum(axis=1).max() > 1 or options.layout == "repeats"
    if options.layout == "tags" or not (whole_sets or roles["rater"] is None):
        pair = _pairs(table, roles)
        row, tag = np.nonzero(holds[kind])
        holds = np.zeros((pair.max() + 1, len(tags)), bool)
        holds[pair[row], tag] = True
        table, kind = table.rows(first_rows(pair, len(holds))), np.arange(len(holds))
    return table, *as_labels(kind, holds, tags)


def _sets(
    table: Table, roles: dict[str, Hashable], tag: Ints, tags: pd.Index
) -> tuple[Table, Ints, pd.Index]:
    """A row for each item and rater, whose label is all their tags, such as "pii + toxic"."""
    pair = _pairs(table, roles)
    chosen: list[set[int]] = [set() for _ in range(pair.max() + 1)]
    for row in np.flatnonzero(tag >= 0):
        chosen[pair[row]].add(tag[row])
    names = list(map(str, tags))
    sets = [" + ".join(names[n] for n in sorted(one)) or None for one in chosen]
    label, labels = pd.Index(sets).factorize(sort=True)
    remedy = f"Ask about each tag as a yes/no question, with {setting(label_type='set')}."
    limits.require_within(len(labels), limits.LABELS, table.source, "different sets", remedy)
    return table.rows(first_rows(pair, len(chosen))), label, labels.rename("label")
