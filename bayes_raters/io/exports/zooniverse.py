"""Zooniverse's classifications: a row for each, with its tasks' answers as JSON."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from bayes_raters.io.cells.lists import parsed
from bayes_raters.io.exports.submissions import Export, choose_answers, columns_of, to_long
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table


def read(table: Table, options: Options) -> Export | None:
    """The answers to one question task. Each workflow has a "T0" of its own."""
    if not table.has("classification_id", "user_name", "annotations", "subject_ids"):
        return None
    own = columns_of(table, tasks="annotations", workflow="workflow_id")
    several = "workflow" in own and own["workflow"].nunique() > 1
    answers: dict[str, dict[Any, Any]] = defaultdict(dict)
    names = {}
    for position, (row, cells) in enumerate(own.to_dict("index").items()):
        try:
            for task in _questions(parsed(cells["tasks"])):
                key = f"{cells['workflow']}/{task['task']}" if several else task["task"]
                answers[key][row], names[key] = task["value"], task.get("task_label") or ""
        except (TypeError, KeyError, AttributeError) as error:
            problem = "this is not a list of Zooniverse's tasks. Export it again."
            raise table.fault("annotations", position, problem) from error
    questions = {f"{k} {names[k]}".strip(): pd.Series(v, dtype=object) for k, v in answers.items()}
    frame = columns_of(table, item="subject_ids", rater="user_name", timestamp="created_at")
    frame["label"] = questions[choose_answers(table, questions, options)]
    return to_long(table, frame, frame[[]], options)


def _questions(tasks: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The tasks whose value is one choice or several. A combo task holds others."""
    for task in tasks:
        value = task.get("value")
        if isinstance(value, list) and any(isinstance(part, dict) for part in value):
            yield from _questions([part for part in value if "task" in part])
        elif value not in (None, []):
            yield task
