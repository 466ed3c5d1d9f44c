"""Choosing the layout in which a table is read."""

from dataclasses import replace

from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.io.cells.id_column import with_joined_ids
from bayes_raters.io.cells.score_column import ask_about_a_scale
from bayes_raters.io.joining import Coded, Sources
from bayes_raters.io.layouts.long import read_long
from bayes_raters.io.layouts.nested import unnest
from bayes_raters.io.layouts.roles import is_long
from bayes_raters.io.layouts.wide import read_wide
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def read_layout(table: Table, options: Options, sources: Sources) -> Coded:
    """What a table of ratings holds."""
    if table.untyped and len(table.columns) == 1 and options.layout is None:
        raise InputError(
            f"{table.source} has only the column {listing(table.columns)}. If that is several, "
            f"give the character between them as {option('separator')}."
        )
    key = options.item
    if isinstance(key, list):
        table, key = with_joined_ids(table.with_index_as_columns(), key)
    if options.layout is None and options.item_columns is not None:
        options = replace(options, layout="raters-in-rows")
    table, options = unnest(table, options)
    if table.frame.empty:
        raise InputError(f"{table.source} has no ratings. Give at least one.")
    flat = table.with_index_as_columns()
    if is_long(flat, options):
        coded = read_long(flat, key, options, sources)
    else:
        coded = read_wide(flat if table.frame.index.nlevels > 1 else table, key, options, sources)
    if options.label_type is None and not coded.ordered:
        ask_about_a_scale(table.source, coded.item, coded.label, coded.labels)
    return coded
