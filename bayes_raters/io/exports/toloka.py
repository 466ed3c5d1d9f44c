"""Toloka's assignments: a row per answer, with INPUT:, OUTPUT:, GOLDEN: and ASSIGNMENT: columns."""

from bayes_raters.io.exports.submissions import (
    Export,
    choose_question,
    columns_of,
    page_times,
    prefixed,
    to_long,
    without_rejected,
)
from bayes_raters.io.layouts.beside import joined_text
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def read(table: Table, options: Options) -> Export | None:
    """The answers that were submitted and not rejected."""
    if not table.has("ASSIGNMENT:worker_id"):
        return None
    table = without_rejected(table, "ASSIGNMENT:status")
    inputs, outputs = prefixed(table, "INPUT:"), prefixed(table, "OUTPUT:").add_prefix("OUTPUT:")
    question = choose_question(table, list(outputs), options.label)
    gold = question.replace("OUTPUT:", "GOLDEN:", 1)
    frame = columns_of(table, rater="ASSIGNMENT:worker_id", label=question, gold=gold)
    if table.has("ASSIGNMENT:task_id") or inputs.columns.empty:
        frame["item"] = table.frame[table.column("ASSIGNMENT:task_id", "item")]
    else:
        frame["item"] = joined_text(inputs)
    frame = page_times(table, frame, "ASSIGNMENT:started", "ASSIGNMENT:submitted", options)
    return to_long(table, frame, inputs, options)
