"""Label Studio's JSON export: a list of tasks, each with its data and its annotations."""

from collections import defaultdict
from typing import Any
from unicodedata import normalize

import pandas as pd

from bayes_raters.data.errors import InputError, listing, option
from bayes_raters.data.exports.answers import choose_question, meant
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table

type Paths = list[tuple[Any, ...]]
"""What one annotation chose, each choice led by the name of its control: ("mood", "glad")."""


def recognises(table: Table) -> bool:
    """Whether the table is a list of Label Studio's tasks."""
    return not table.untyped and {"annotations", "data"} <= set(table.columns)


def answers(table: Table, options: Options) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The annotations that were not skipped, and the data of each one's task."""
    rows, records, inputs, chosen = [], [], [], []
    for position, (row, task) in enumerate(table.frame.to_dict("index").items()):
        try:
            for annotation in task["annotations"]:
                if annotation.get("was_cancelled"):
                    continue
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
                chosen.append(_paths(annotation["result"]))
        except (TypeError, KeyError, AttributeError, ValueError) as error:
            raise table.fault(
                "annotations",
                position,
                f"this is not a whole Label Studio task ({error!r}). Export the project as JSON.",
            ) from error
    frame = pd.DataFrame(records, rows, dtype=object).dropna(axis=1, how="all")
    frame["label"] = pd.array(_labels(chosen, options, table.source), dtype=object)
    return frame, pd.DataFrame(inputs, dtype=object)


def _paths(results: list[dict[str, Any]]) -> Paths:
    """The choices about the whole task. Those about a span or a box share that region's id."""
    kinds = ("choices", "taxonomy", "rating", "number")
    paths = []
    for result in results:
        kind, value = result.get("type"), result.get("value", {})
        if kind in kinds and set(value) == {kind}:
            for choice in value[kind] if isinstance(value[kind], list) else [value[kind]]:
                steps = choice if isinstance(choice, list) else [choice]
                paths.append((normalize("NFKC", result["from_name"].strip()), *steps))
    return paths


def _labels(chosen: list[Paths], options: Options, source: str) -> list[Any]:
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
    wanted = options.label
    if wanted is None and set(controls) <= single:
        name = choose_question(controls, None, source)
    elif wanted is None or (meant(list(names), wanted) and not meant(sorted(single), wanted)):
        within = [n for n in offered if wanted is None or str(wanted).lower() in n.lower()]
        raise InputError(
            f"{source} has several labels in one annotation. "
            f"Give {option('label')} one of these questions: {listing(within or offered, 30)}."
        )
    else:
        pool = (
            offered if meant(offered, wanted) or not meant(list(names), wanted) else sorted(single)
        )
        name = choose_question(pool, wanted, source)
    node = names[name]
    found = [next(iter(rest), None) for rest in below[node]]
    if all(not rest for rest in found):
        return [rest is not None for rest in found]
    return [None if not r else r[0] if len(r) == 1 else "/".join(map(str, r)) for r in found]
