"""Label Studio's exports: whole tasks in JSON, or a row per annotation in CSV and JSON-MIN."""

import logging
from collections import defaultdict
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import pandas as pd

from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.io.cells.lists import listed, parsed
from bayes_raters.io.exports.submissions import (
    Export,
    choose_column,
    choose_question,
    columns_of,
    is_shown,
    is_typed,
    meant,
    to_long,
)
from bayes_raters.io.layouts.beside import joined_text
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

type Paths = list[tuple[Any, ...]]
"""What one annotation chose, each choice led by the name of its control: ("mood", "glad")."""


def read(table: Table, options: Options) -> Export | None:
    """The choices and ratings about whole tasks, from annotations that were not skipped."""
    if table.has("annotation_id", "annotator", "id", "lead_time"):
        return _read_rows(table, options)
    if not table.untyped and {"annotations", "data"} <= set(table.columns):
        return _read_tasks(table, options)
    return None


def _read_rows(table: Table, options: Options) -> Export:
    """The flat forms, in which nothing but their content tells the task's data from the answers."""
    table = table.without(
        table.frame[table.lookup("annotation_id")].isna(), "with no annotation", logging.INFO
    )
    roles = {"item": "id", "rater": "annotator", "seconds": "lead_time", "timestamp": "created_at"}
    frame = columns_of(table, **roles)
    own = (*roles.values(), "annotation_id", "updated_at", "agreement", "history")
    others = [str(c) for c in table.columns if c not in map(table.lookup, own)]
    # In CSV an "id" among the task's data hides the task's own, and may not be unique.
    shown = [c for c in others if is_shown(table, c) and not is_typed(table.frame[c])]
    if shown and table.untyped:
        tasks = joined_text(table.frame[[table.lookup("id"), *shown]])
        again = frame.duplicated(["item", "rater"]).any()
        if tasks.nunique() > frame["item"].nunique() * (1 if again else 1.2):
            table.set_aside("the ids, which different tasks share; the tasks are numbered")
            frame["item"] = pd.factorize(tasks)[0] + 1
    answered = [c for c in others if not any(map(_is_region, table.frame[c].iloc[:100]))]
    control = options.label and str(options.label).partition("/")[0]
    control = options.label if meant(answered, options.label) else control
    question = choose_column(table, answered, frame["item"], replace(options, label=control))
    chosen = [_paths(_results(question, parsed(cell))) for cell in table.frame[question]]
    wanted = None if options.label == control else options.label
    frame["label"] = pd.array(_labels(table, chosen, wanted, options), dtype=object)
    return to_long(table, frame, table.frame[others].drop(columns=question), options)


def _is_region(cell: Any) -> bool:
    cell = parsed(cell)
    return isinstance(cell, list) and any(isinstance(v, dict) and len(v) > 1 for v in cell)


def _results(name: str, cell: Any) -> list[dict[str, Any]]:
    """A flat export's cell as the full one has it. One choice is bare, and others keep a key."""
    return [
        {"from_name": name, "value": v if isinstance(v, dict) else {"choices": v}}
        for v in listed(cell)
    ]


def _read_tasks(table: Table, options: Options) -> Export:
    rows, records, inputs, chosen, skipped = [], [], [], [], []
    for position, (row, task) in enumerate(table.frame.to_dict("index").items()):
        try:
            for annotation in task["annotations"]:
                who = annotation["completed_by"]
                records.append(
                    {
                        "item": task.get("id", row),
                        "rater": (who.get("email") or who["id"]) if isinstance(who, dict) else who,
                        "seconds": annotation.get("lead_time"),
                        "timestamp": annotation.get("created_at"),
                    }
                )
                rows.append(row)
                inputs.append(dict(task["data"]))
                skipped.append(bool(annotation.get("was_cancelled")))
                chosen.append([] if skipped[-1] else _paths(annotation["result"]))
        except (TypeError, KeyError, AttributeError, ValueError) as error:
            raise table.fault(
                "annotations",
                position,
                f"this is not a whole Label Studio task ({error!r}). Export the project as JSON.",
            ) from error
    frame = pd.DataFrame(records, rows, dtype=object).dropna(axis=1, how="all")
    frame["label"] = pd.array(_labels(table, chosen, options.label, options), dtype=object)
    table.set_aside("any spans, boxes and typed text", logging.INFO)
    table.without(~table.frame.index.isin(rows), "with no annotation", logging.INFO)
    frame = table.having(frame).without(skipped, "marked as skipped").frame
    shown = [data for data, skip in zip(inputs, skipped, strict=True) if not skip]
    return to_long(table, frame, pd.DataFrame(shown, dtype=object), options)


def _paths(results: list[dict[str, Any]]) -> Paths:
    """The choices about the whole task. Those about a span or a box share that region's id."""
    kinds = ("choices", "taxonomy", "rating", "number")
    paths = []
    for result in results:
        value = result.get("value", {})
        if len(value) == 1 and (kind := next(iter(value))) in kinds:
            for choice in value[kind] if isinstance(value[kind], list) else [value[kind]]:
                steps = choice if isinstance(choice, list) else [choice]
                paths.append((normalize("NFKC", result["from_name"].strip()), *steps))
    return paths


def _labels(table: Table, chosen: list[Paths], wanted: Any, options: Options) -> list[Any]:
    """Each annotation's answer to one question.

    Where a control allows several choices, each branch of it is a question, and each choice
    is a question of True or False.
    """
    below: dict[tuple[Any, ...], list[set[tuple[Any, ...]]]] = defaultdict(
        lambda: [set() for _ in chosen]
    )
    for position, paths in enumerate(chosen):
        for path in paths:
            for depth in range(1, len(path) + 1):
                below[path[:depth]][position].add(path[depth:])
    names = {"/".join(map(str, node)): node for node in sorted(below, key=str)}
    single = {name for name, node in names.items() if max(map(len, below[node])) == 1}
    controls = [name for name, node in names.items() if len(node) == 1]
    # A branch that only ever has one answer is better asked as whether that answer was chosen.
    varied = {name for name in single if len(set().union(*below[names[name]])) > 1}
    leaves = {name for name in single if set().union(*below[names[name]]) == {()}}
    offered = [n for n in names if n in varied | leaves and n.rpartition("/")[0] not in varied]
    if options.layout == "tags" or options.label_type == "set":
        name = choose_question(table, controls, wanted)
        return [["/".join(map(str, rest)) for rest in found] for found in below[names[name]]]
    if wanted is None and set(controls) <= single:
        name = choose_question(table, controls, None)
    elif wanted is None or (meant(list(names), wanted) and not meant(sorted(single), wanted)):
        within = [n for n in offered if wanted is None or str(wanted).lower() in n.lower()]
        raise InputError(
            f"{table.source} has several labels in one annotation. "
            f"Give {option('label')} one of these questions: {listing(within or offered, 30)}."
        )
    else:
        pool = (
            offered if meant(offered, wanted) or not meant(list(names), wanted) else sorted(single)
        )
        name = choose_question(table, pool, wanted)
    node = names[name]
    found = [next(iter(rest), None) for rest in below[node]]
    if all(not rest for rest in found):
        return [rest is not None for rest in found]
    return [None if not r else r[0] if len(r) == 1 else "/".join(map(str, r)) for r in found]
