"""A table with a row per rating."""

from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from bayes_raters.data import beside
from bayes_raters.data.errors import InputError, option
from bayes_raters.data.ids import read_ids
from bayes_raters.data.joining import Coded, Sources, join
from bayes_raters.data.labels import read_labels
from bayes_raters.data.options import Options
from bayes_raters.data.roles import find_roles, refuse_other_items
from bayes_raters.data.table import Table
from bayes_raters.data.times import read_seconds, read_timestamps


def long_fields(table: Table, options: Options, sources: Sources) -> dict[str, Any]:
    """The fields of `Ratings`. A row with a blank label is no rating."""
    for name in ("counts", "rater_columns"):
        if getattr(options, name) is not None:
            raise InputError(f"{option(name)} is for a table with a column per rater. Drop it.")
    table = table.with_index_as_columns()
    roles = find_roles(table, options)
    with ThreadPoolExecutor(2) as pool:
        # Finding a column's distinct values releases the interpreter, so the three overlap.
        pending = [pool.submit(read_ids, table, roles[role], role) for role in ("item", "rater")]
        label, labels, ordered = read_labels(table, roles["label"], options)
        if label.min() < 0:
            table, label = table.rows(label >= 0), label[label >= 0]
            pending = [pool.submit(read_ids, table, roles[r], r) for r in ("item", "rater")]
        (item, items), (rater, raters) = (future.result() for future in pending)
    coded = Coded(table.source, item, rater, label, items, raters, labels, ordered, roles)
    others = [column for column in table.columns if column not in roles.values()]
    refuse_other_items(table, others, coded, options)
    coded = _with_columns_beside(coded, table, options, sources)
    fields = join(coded, options, sources)
    if roles["seconds"] is not None:
        fields["seconds"] = read_seconds(table, roles["seconds"])
    if roles["timestamp"] is not None:
        fields["timestamp"] = read_timestamps(table, roles["timestamp"], options.day_first)
    return fields


def _with_columns_beside(coded: Coded, table: Table, options: Options, sources: Sources) -> Coded:
    """Add what the other columns say about the items and the raters."""
    roles = coded.headings
    taken = [column for role, column in roles.items() if role != "item"]
    wanted = beside.item_roles(table, options, sources, taken)
    if options.group is None and beside.groups_raters(table, wanted.get("group"), coded):
        del wanted["group"]
    rest = [c for c in table.columns if c not in (*roles.values(), *wanted.values())]
    shared = beside.constant_within(table, rest, {"item": coded.item, "rater": coded.rater})
    cells = {
        name: beside.one_per_item(table, column, coded.item, coded.items)
        for name, column in wanted.items()
    }
    prose: list[Hashable] = []
    if not sources.has_items and options.feature_columns is None:
        features, prose = beside.item_columns(table, shared["item"], coded)
        cells |= dict(beside.firsts(table, features, coded.item).items())
    if prose and "text" not in cells:
        cells["text"] = beside.joined_text(beside.firsts(table, prose, coded.item))
    if cells:
        coded = replace(coded, about_items=beside.per_id(table, cells, coded.item, coded.items))
    attributes = beside.rater_columns(table, shared["rater"], coded)
    if attributes and sources.raters is None:
        cells = dict(beside.firsts(table, attributes, coded.rater).items())
        coded = replace(coded, about_raters=beside.per_id(table, cells, coded.rater, coded.raters))
    return coded
