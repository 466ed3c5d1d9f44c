"""A table with a row per rating."""

import logging
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Ints, first_rows
from bayes_raters.io import limits
from bayes_raters.io.cells.id_column import codes_of, read_ids
from bayes_raters.io.cells.label_column import read_labels
from bayes_raters.io.cells.time_columns import read_seconds, read_timestamps
from bayes_raters.io.joining import Coded, Sources, seats
from bayes_raters.io.layouts.beside import with_columns_beside
from bayes_raters.io.layouts.nested import one_label_each
from bayes_raters.io.layouts.one_hot import from_one_hot
from bayes_raters.io.layouts.repeats import verify_long
from bayes_raters.io.layouts.roles import find_roles, no_column
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def read_long(table: Table, key: Hashable, options: Options, sources: Sources) -> Coded:
    """The ratings of the items in the column `key`, if given. A blank label is no rating."""
    options.refuse(("counts", "rater_columns", "item_columns"), "long")
    if decoded := from_one_hot(table, options):
        table, options = decoded
    roles, layout = find_roles(table, key, options), options.layout or "long"
    for role in ("item", "label"):
        if roles[role] is None:
            raise no_column(table, role, roles)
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
    verify_long(table, coded, options)
    if roles["seconds"] is not None:
        coded = replace(coded, seconds=read_seconds(table, roles["seconds"]))
    if roles["timestamp"] is not None:
        moments = read_timestamps(table, roles["timestamp"], options.day_first)
        coded = replace(coded, timestamp=moments)
    return with_columns_beside(coded, table, options, sources)


def _sets(
    table: Table, roles: dict[str, Hashable], tag: Ints, tags: pd.Index
) -> tuple[Table, Ints, pd.Index]:
    """A row for each item and rater, whose label is all their tags, such as "pii + toxic"."""
    if roles["rater"] is None:
        raise no_column(table, "rater", roles)
    item, rater = (codes_of(table, roles[role]) + 1 for role in ("item", "rater"))
    pair = pd.factorize(item * (rater.max() + 1) + rater)[0]
    chosen: list[set[int]] = [set() for _ in range(pair.max() + 1)]
    for row in np.flatnonzero(tag >= 0):
        chosen[pair[row]].add(tag[row])
    names = list(map(str, tags))
    sets = [" + ".join(names[n] for n in sorted(one)) or None for one in chosen]
    label, labels = pd.Index(sets).factorize(sort=True)
    remedy = "Ask about each tag as a yes/no question."
    limits.require_within(len(labels), limits.LABELS, table.source, "different sets", remedy)
    return table.rows(first_rows(pair, len(chosen))), label, labels.rename("label")
