"""Argilla's records, flattened or nested, each with every user's response to each question."""

from typing import Any

import pandas as pd

from bayes_raters.io.cells.lists import listed, parsed
from bayes_raters.io.exports.submissions import Export, choose_answers, to_long, without_rejected
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

_PARTS = {"label": ".responses", "rater": ".responses.users", "status": ".responses.status"}


def read(table: Table, options: Options) -> Export | None:
    """The responses that were submitted. Suggestions are a model's, and are not read."""
    suffix = _PARTS["rater"]
    names = [str(c).removesuffix(suffix) for c in table.columns if str(c).endswith(suffix)]
    # Version 1 has a column of responses for each question, and another for its suggestion.
    early = [str(c) for c in table.columns if f"{c}-suggestion" in table.frame.columns]
    if not names and not early and not table.has("fields", "responses"):
        return None
    own = [c for c in table.columns if ".responses" in str(c) or "suggestion" in str(c)]
    own += [*early, "status", "_server_id", "responses", "vectors"]
    responses, inputs = [], []
    for position, (row, cells) in enumerate(table.frame.to_dict("index").items()):
        record = {name: parsed(cell) for name, cell in cells.items()}
        if early:
            record["responses"] = {name: record[name] for name in early}
        try:
            responses += [{"row": row, "at": position} | r for r in _responses(record, names)]
            shown = (record.pop("fields", None) or {}) | (record.pop("metadata", None) or {})
        except (TypeError, KeyError, AttributeError, ValueError) as error:
            problem = f"this is not a whole Argilla record ({error!r}). Export it again."
            raise table.fault(table.columns[0], position, problem) from error
        inputs.append({name: cell for name, cell in cells.items() if name in record} | shown)
    columns = ["row", "at", "question", *_PARTS]
    found = (
        pd.DataFrame(responses, columns=columns, dtype=object).set_index("row").rename_axis(None)
    )
    found = without_rejected(table.having(found), "status").frame
    questions = {str(name): part["label"] for name, part in found.groupby("question", sort=False)}
    found = found[found["question"] == choose_answers(table, questions, options)]
    shown = pd.DataFrame(inputs, dtype=object).drop(columns=own, errors="ignore")
    at = found["at"].to_numpy(int)
    ids = shown.pop("id").to_numpy()[at] if "id" in shown else at + 1
    return to_long(table, found[["rater", "label"]].assign(item=ids), shown.iloc[at], options)


def _responses(record: dict[Any, Any], questions: list[str]) -> list[dict[str, Any]]:
    found = []
    for name in (q for q in questions if isinstance(record[q + _PARTS["label"]], list)):
        lists = {part: record[name + end] for part, end in _PARTS.items() if name + end in record}
        rows = zip(*lists.values(), strict=True)
        found += [dict(zip(lists, row, strict=True), question=name) for row in rows]
    for name, given in ({} if questions else record["responses"] or {}).items():
        found += [
            {
                "question": name,
                "label": r["value"],
                "rater": r["user_id"],
                "status": r.get("status"),
            }
            for r in listed(given)
        ]
    return found
