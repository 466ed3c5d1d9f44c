"""Prodigy's db-out: a task on each line, with the annotator's answer added to it."""

import pandas as pd

from bayes_raters.common.errors import InputError
from bayes_raters.io.exports.submissions import Export, columns_of, to_long
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def read(table: Table, options: Options) -> Export | None:
    """The option chosen in `accept` or, where there are no options, accept against reject."""
    if not table.has("_task_hash", "answer"):
        return None
    choice = table.has("accept") and options.label != "answer"
    views = table.text("_view_id") if table.has("_view_id") else pd.Series(dtype="str")
    if not choice and options.label is None and views.str.contains("manual|text_input").any():
        raise InputError(
            f"{table.source} holds marked spans or typed text, not a choice among labels. "
            "Export a choice or a classification task."
        )
    done = table.text("answer").isin(["accept"] if choice else ["accept", "reject"])
    table = table.without(~done, "marked as ignored" + " or rejected" * choice)
    who = [c for c in ("_annotator_id", "_session_id", "rater") if table.has(c)]
    who = [column for column in who if table.frame[column].notna().any()]
    names = {"item": "_task_hash", "rater": next(iter(who), None), "timestamp": "_timestamp"}
    label = table.column(options.label or ("accept" if choice else "answer"), "label")
    own = (label, "answer", "accept", "options", "config", "meta", "rater")
    inputs = table.frame[[c for c in table.columns if c not in own and str(c)[0] != "_"]]
    if table.has("meta"):
        meta = [cell if isinstance(cell, dict) else {} for cell in table.frame["meta"]]
        inputs = pd.concat([inputs, pd.DataFrame(meta, inputs.index, dtype=object)], axis=1)
    return to_long(table, columns_of(table, label=label, **names), inputs, options)
