"""Toloka's assignments: a row per answer, with INPUT:, OUTPUT:, GOLDEN: and ASSIGNMENT: columns."""

import pandas as pd

from bayes_raters.data.beside import joined_text
from bayes_raters.data.exports.answers import choose_question, prefixed, without_rejected
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table
from bayes_raters.data.times import read_timestamps


def recognises(table: Table) -> bool:
    """Whether the table is Toloka's."""
    return table.lookup("ASSIGNMENT:worker_id") is not None


def answers(table: Table, options: Options) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The answers that were submitted and not rejected, and the inputs of each."""
    table = without_rejected(table, "ASSIGNMENT:status")
    outputs, golden, inputs = (prefixed(table, name) for name in ("OUTPUT:", "GOLDEN:", "INPUT:"))
    questions = {f"OUTPUT:{name}": name for name in outputs}
    question = questions[choose_question(list(questions), options.label, table.source)]
    if table.lookup("ASSIGNMENT:task_id") is not None or inputs.columns.empty:
        item = table.frame[table.column("ASSIGNMENT:task_id", "item")]
    else:
        item = joined_text(inputs)
    worker = table.frame[table.lookup("ASSIGNMENT:worker_id")]
    frame = pd.DataFrame({"item": item, "rater": worker, "label": outputs[question]})
    if question in golden and golden[question].notna().any():
        frame["gold"] = golden[question]
    times = {
        name: read_timestamps(table, column, options.day_first)
        for name in ("started", "submitted")
        if (column := table.lookup(f"ASSIGNMENT:{name}")) is not None
    }
    if times:
        frame["timestamp"] = times.get("submitted", times.get("started"))
    if len(times) == 2:
        # The times are those of a page, which its tasks share equally.
        pages = frame.groupby(["rater", "timestamp"], dropna=False)["rater"].transform("size")
        frame["seconds"] = (times["submitted"] - times["started"]) / pages
    return frame, inputs
