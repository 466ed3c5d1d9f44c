"""The reader's two ways in: a table of ratings, and a table of items."""

from dataclasses import replace
from typing import Any

from bayes_raters.io.findings import FoundItems, Reading
from bayes_raters.io.item_features import items_table, to_items
from bayes_raters.io.joining import Sources, join
from bayes_raters.io.keyed import keyed
from bayes_raters.io.layouts.choice import read_layout
from bayes_raters.io.options import LAYOUTS, Options
from bayes_raters.io.table import Table


def ratings_from(frame: Any, layout: str, given: dict[str, Any], sources: Sources) -> Reading:
    """The ratings in a frame that has this layout, unless the options give another."""
    options = Options(**given)
    options = replace(options, layout=options.layout or layout)
    return ratings_of(Table.of(frame, "ratings"), options, sources)


def items_from(frame: Any, features: Any, given: dict[str, Any]) -> FoundItems:
    """The items in a frame."""
    (table, features), options = items_table(frame, features), Options(**given)
    for name in options.item_names:
        table.with_index_as_columns().column(name, "item")
    return to_items(keyed(table, "item", options.item), features, options)


def ratings_of(table: Table, options: Options, sources: Sources, tool: str = "") -> Reading:
    """The ratings in a table of any layout, which may have come from a `tool`."""
    coded = read_layout(table, options, sources)
    how = f"an export of {tool}" if tool else LAYOUTS[coded.layout]
    return Reading(join(coded, options, sources), table.source, how)
