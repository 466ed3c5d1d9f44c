"""The tables that `read_ratings` was given, each a file or a frame."""

import logging
from typing import Any

from bayes_raters.common.errors import listing
from bayes_raters.io.exports import read_export
from bayes_raters.io.findings import Reading
from bayes_raters.io.formats.by_suffix import (
    existing,
    is_path,
    is_workbook,
    read_matrix,
    read_table,
)
from bayes_raters.io.formats.grid import refuse_second_header
from bayes_raters.io.formats.workbooks import Workbook
from bayes_raters.io.frames import ratings_of
from bayes_raters.io.joining import Sources
from bayes_raters.io.options import Options
from bayes_raters.io.splitting import each_question
from bayes_raters.io.table import Table


def open_ratings(
    ratings: Any,
    options: dict[str, Any],
    given: Sources,
) -> list[Reading]:
    """The ratings in a table or a tool's export, joined to the tables `given` beside it."""
    options, features, header = dict(options), given.features, options["header"]
    sheet, separator, encoding = map(options.pop, ("sheet", "separator", "encoding"))
    beside = {"items": given.items, "raters": given.raters, "gold": given.gold}
    if is_path(ratings) and is_workbook(path := existing(ratings)):
        book = Workbook.open(path, header)
        table = book.table("ratings", sheet)
        used = [book.sheet_named(kind) for kind, source in beside.items() if source is None]
        sheets = [n for n in book.book.sheet_names if n not in used]
        if others := [n for n in sheets if table.source not in (str(path), f"{path}, sheet {n!r}")]:
            table.set_aside(f"the sheets {listing(others, 12)}", logging.INFO)
        for kind, source in beside.items():
            if source is None and book.sheet_named(kind):
                # The ratings' own sheet may be called "raters".
                other = read_table(path, kind)
                beside[kind] = None if other.source == table.source else other
    elif is_path(ratings):
        table = read_table(ratings, "ratings", sheet, encoding, separator, header)
    else:
        table = Table.of(ratings, "ratings")
    for kind, source in beside.items():
        if is_path(source):
            beside[kind] = read_table(source, kind, encoding=encoding)
    sources = Sources(**beside, features=read_matrix(features) if is_path(features) else features)
    return each_question(table, options, sources, _read_one)


def _read_one(table: Table, options: Options, sources: Sources) -> Reading:
    table, options, tool = read_export(table, options)
    if not tool:
        refuse_second_header(table)
    return ratings_of(table, options, sources, tool)
