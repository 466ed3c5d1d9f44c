"""The full report of Figure Eight, once CrowdFlower and now Appen: a row per judgment."""

from dataclasses import replace

from bayes_raters.io.exports.submissions import (
    Export,
    choose_column,
    columns_of,
    page_times,
    to_long,
)
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def read(table: Table, options: Options) -> Export | None:
    """The judgments that are not tainted. A test question has its answer in a column "…_gold"."""
    table = table.having(
        table.frame.rename(columns=lambda c: c.lower() if str(c)[:1] == "_" else c)
    )
    if not {"_unit_id", "_worker_id"} <= set(table.columns):
        return None
    if "_tainted" in table.columns:
        table = table.without(table.text("_tainted").str.lower() == "true", "marked as tainted")
    others = [str(c) for c in table.columns if not str(c).startswith(("_", "orig_"))]
    others = [c for c in others if not c.endswith(("_gold", "_gold_reason"))]
    question = choose_column(table, others, table.frame["_unit_id"], options)
    names = {"item": "_unit_id", "rater": "_worker_id", "gold": f"{question}_gold"}
    frame = columns_of(table, label=question, **names)
    month_first = replace(options, day_first=bool(options.day_first))
    frame = page_times(table, frame, "_started_at", "_created_at", month_first)
    return to_long(table, frame, table.frame[others].drop(columns=question), options)
