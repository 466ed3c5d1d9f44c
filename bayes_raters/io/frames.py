"""The reader's two ways in: a table of ratings, and a table of items."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.io.findings import FoundItems, FoundRatings, Reading
from bayes_raters.io.item_features import items_table, to_items
from bayes_raters.io.joining import Sources, join
from bayes_raters.io.keyed import keyed
from bayes_raters.io.layouts.choice import read_layout
from bayes_raters.io.options import LAYOUTS, Options
from bayes_raters.io.splitting import each_question
from bayes_raters.io.table import Table


def ratings_from(frame: Any, layout: str, given: dict[str, Any], sources: Sources) -> list[Reading]:
    """The ratings in a frame that has this layout, unless the options give another."""
    given = given | {"layout": given.get("layout") or layout}
    return each_question(Table.of(frame, "ratings"), given, sources, ratings_of)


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
    found = join(coded, options, sources)
    tags = _by_tag(found) if options.label_type == "set" else None
    return Reading(found, (), table.source, how, tags)


def _by_tag(sets: FoundRatings) -> dict[Any, FoundRatings]:
    labels, holds = pd.Index([False, True], name="label"), sets.labels.to_frame().to_numpy(np.intp)
    known = [None] * holds.shape[1] if sets.gold is None else sets.gold.T
    return {
        tag: sets._replace(
            label=chosen[sets.label],
            labels=labels,
            gold=gold.copy() if gold is not None and (gold >= 0).any() else None,
        )
        for tag, chosen, gold in zip(sets.labels.names, holds.T, known, strict=True)
    }
