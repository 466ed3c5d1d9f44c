"""Qualtrics' responses: a row per respondent and a column per question, under several headers."""

import re
from dataclasses import replace

from bayes_raters.io.exports.submissions import Export
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

# Not typed text, timings or display orders, whose ids go on: "QID4_TEXT", "QID5_PAGE_SUBMIT".
_QUESTION = re.compile(r'"ImportId": ?"(\d+_)?QID[\d#_-]+"')
_NOT_REAL = r"(?i).*(preview|test|spam).*|1|2|8|9|12|17"


def read(table: Table, options: Options) -> Export | None:
    """Each question as an item, and each response as a rater's. Previews and spam are left out."""
    if not table.untyped or not table.has("ResponseId") or options.label or options.item:
        return None
    key, head = table.lookup("ResponseId"), table.frame.iloc[:2].fillna("")
    headers = head[key].str.contains(r"(?i)ImportId|^Response ?ID$")
    if not headers.any():
        return None
    if head[key].str.contains("ImportId").any():
        questions = [c for c in table.columns if any(map(_QUESTION.search, head[c]))]
    else:  # A workbook has no third header. Its questions follow the last of Qualtrics' columns.
        last = table.lookup("UserLanguage") or key
        questions = table.columns[table.columns.index(last) + 1 :]
    table = table.rows(slice(headers.sum(), None))
    if table.has("Status"):
        unreal = table.text(table.lookup("Status")).str.fullmatch(_NOT_REAL)
        table = table.without(unreal, "of previews, tests or spam")
    rater = table.column(options.rater or key, "rater")
    if options.item_columns is None:
        table.leave(c for c in table.columns if c not in (rater, *questions))
        table = table.having(table.frame[list(dict.fromkeys([rater, *questions]))])
    return table, replace(options, layout="raters-in-rows", rater=rater)
