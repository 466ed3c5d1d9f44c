"""Mechanical Turk's batch results: a row per assignment, with Input. and Answer. columns."""

import json
import logging
from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayes_raters.io.cells.id_column import tidy_text
from bayes_raters.io.cells.time_columns import read_seconds, read_timestamps
from bayes_raters.io.exports.submissions import (
    Export,
    choose_question,
    is_typed,
    meant,
    prefixed,
    to_long,
    without_rejected,
)
from bayes_raters.io.layouts.one_hot import is_one_hot, pressed
from bayes_raters.io.layouts.sheet import Sheet
from bayes_raters.io.names import numbered, plain
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

# The site writes times as "Wed May 21 14:21:26 PDT 2014".
_TIME = r"^\w{3} (\w{3} +\d+) ([\d:]+) (\w+) (\d{4})$"
_ZONES = {"PDT": "-0700", "PST": "-0800", "GMT": "+0000", "UTC": "+0000"}

type Slot = tuple[pd.Series, pd.Series, pd.DataFrame]
"""One place for an answer in a HIT: the items, the labels and the inputs, by assignment."""


def read(table: Table, options: Options) -> Export | None:
    """The answers that were not rejected."""
    if not table.has("HITId", "WorkerId") or prefixed(table, "Answer.").columns.empty:
        return None
    table = without_rejected(table, "AssignmentStatus")
    inputs, raw = prefixed(table, "Input."), _fields(table)
    fields = _with_buttons_joined(raw)
    hit = table.frame[table.lookup("HITId")].astype("str").str.strip()
    slots = _named_by_id(fields, inputs) if options.label is None else []
    if not slots:
        questions = _questions(table.having(fields), inputs, hit)
        if options.label is not None and not meant(list(questions), options.label):
            # One field on its own, such as a checkbox, may be asked for too.
            every = {**dict(raw.items()), **dict(fields.items())}
            questions = {f"Answer.{name}": [(hit, cells, inputs)] for name, cells in every.items()}
        slots = questions[choose_question(table, list(questions), options.label)]
    items, labels, shown = (pd.concat(parts) for parts in zip(*slots, strict=True))
    row = table.frame.index.get_indexer(labels.index)
    kept = np.flatnonzero(labels.notna())
    kept = kept[np.argsort(row[kept], kind="stable")]
    row = row[kept]
    table.without(~np.isin(range(len(hit)), row), "with no answer", logging.INFO)

    worker = table.frame[table.lookup("WorkerId")].iloc[row]
    frame = pd.DataFrame({"rater": worker}).assign(item=items.array[kept], label=labels.array[kept])
    if (column := table.lookup("WorkTimeInSeconds")) is not None:
        # The time is that of an assignment, which its answers share equally.
        frame["seconds"] = read_seconds(table, column)[row] / np.bincount(row)[row]
    if (column := table.lookup("SubmitTime")) is not None:
        times = table.frame[column].astype("str").str.strip()
        times = times.str.replace(
            _TIME, lambda t: f"{t[1]} {t[4]} {t[2]} {_ZONES.get(t[3], t[3])}", regex=True
        )
        submitted = table.having(times.to_frame())
        frame["timestamp"] = read_timestamps(submitted, column, options.day_first)[row]
    return to_long(table, frame, shown.iloc[kept], options)


def _fields(table: Table) -> pd.DataFrame:
    """The form's fields that someone filled in. An empty one is written as "{}"."""
    fields = prefixed(table, "Answer.").dropna(axis=1, how="all")
    if "taskAnswers" in fields:
        forms = []
        for position, cell in enumerate(
            fields.pop("taskAnswers").fillna("{}").replace("{}", "[{}]")
        ):
            try:
                forms.append(dict(json.loads(cell)[0]))
            except (ValueError, TypeError, LookupError) as error:
                raise table.fault(
                    "Answer.taskAnswers", position, "this is not JSON. Download the results again."
                ) from error
        fields = fields.assign(**pd.json_normalize(forms).set_axis(fields.index))
    fields = pd.DataFrame({n: tidy_text(c.astype("str")) for n, c in fields.items()}, fields.index)
    return fields.mask(fields == "{}").dropna(axis=1, how="all")


def _with_buttons_joined(fields: pd.DataFrame) -> pd.DataFrame:
    """Crowd HTML Elements write true or false for each button: "mood.glad" becomes mood = glad."""
    buttons = defaultdict(list)
    for name in fields:
        if "." in name and fields[name].dropna().str.lower().isin(("true", "false")).all():
            buttons[name.partition(".")[0]].append(name)
    # Radio buttons may each have a name of their own.
    alone = [names[0] for names in buttons.values() if len(names) == 1]
    if len(alone) > 1 and is_one_hot(fields[alone]):
        chosen = pressed(fields[alone], [name.partition(".")[0] for name in alone])
        fields = fields.drop(columns=alone).assign(choice=chosen)
    for question, names in buttons.items():
        if len(names) > 1:
            chosen = pressed(fields[names], [name.partition(".")[2] for name in names])
            fields = fields.drop(columns=names).assign(**{question: chosen})
    return fields


def _slot_inputs(inputs: pd.DataFrame, names: dict[str, Hashable]) -> pd.DataFrame:
    return inputs[list(names.values())].set_axis(list(names), axis=1)


def _named_by_id(fields: pd.DataFrame, inputs: pd.DataFrame) -> list[Slot]:
    """The slots of a form whose fields are named by the ids among its inputs."""
    slots, seen = [], set()
    places, answers = numbered(inputs.columns), fields.to_numpy()
    for column in inputs:
        ids = inputs[column].astype("str").str.strip()
        positions = fields.columns.get_indexer(ids)
        if (positions >= 0).mean() <= 0.5:
            continue
        cells = answers[np.arange(len(ids)), positions]
        # An id shown twice in one HIT still has one field, and so one answer.
        fresh = [p >= 0 and (row, p) not in seen for row, p in enumerate(positions)]
        seen |= set(enumerate(positions))
        names = next((slot for slot in places.values() if column in slot.values()), {})
        shown = _slot_inputs(inputs, {stem: n for stem, n in names.items() if n != column})
        slots.append((ids, pd.Series(cells, ids.index, "str").where(fresh), shown))
    return slots if len({position for _, position in seen if position >= 0}) > 1 else []


def _questions(table: Table, inputs: pd.DataFrame, hit: pd.Series) -> dict[str, list[Slot]]:
    """The slots of each question. Numbered fields are one question if inputs are numbered too.

    But q1 and q2 may both be about sentence1 and sentence2. They are offered apart if they do not
    share their labels, or if their name says only that they are questions.
    """
    fields, questions = table.frame, {}
    shown, places = numbered(inputs.columns), dict(sorted(numbered(fields.columns).items()))
    if len(places) > 1 and set(places) <= set(shown):
        for stem in dict.fromkeys(stem for names in places.values() for stem in names):
            own = {number: names[stem] for number, names in places.items() if stem in names}
            if is_typed(fields[list(own.values())].stack().dropna()):
                continue
            if not (apart := Sheet.of(table, list(own.values()), Options()).unlike(7)):
                questions[f"Answer.{stem}"] = [
                    (hit + f"/{n}", table.frame[name], _slot_inputs(inputs, shown[n]))
                    for n, name in own.items()
                ]
            if not apart and (len(own) > 2 or plain(stem) not in ("q", "question")):
                fields = fields.drop(columns=list(own.values()))
    chosen = [name for name, cells in fields.items() if not is_typed(cells)]
    table.leave([f"Answer.{name}" for name in fields if name not in chosen], "of typed text")
    return {f"Answer.{name}": [(hit, fields[name], inputs)] for name in chosen} | questions
