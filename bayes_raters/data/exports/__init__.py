"""The exports of labelling tools, each turned into a table with a row per rating."""

from dataclasses import replace

from bayes_raters.data.exports import label_studio, mturk, toloka
from bayes_raters.data.exports.answers import to_long
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table


def read_export(table: Table, options: Options) -> tuple[Table, Options] | None:
    """The ratings in a tool's export and the options that read them; None for any other table."""
    for tool in (mturk, toloka, label_studio):
        if tool.recognises(table):
            if not table.frame.index.is_unique:  # as when two batches are concatenated
                table = replace(table, frame=table.frame.reset_index(drop=True))
            answers, inputs = tool.answers(table, options)
            return to_long(table, answers, inputs, options)
    return None
