"""Mechanical Turk's batch results: a row per assignment, with Input. and Answer. columns."""

import json
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_raters.data.beside import is_prose
from bayes_raters.data.exports.answers import choose_question, meant, prefixed, without_rejected
from bayes_raters.data.ids import tidy_text
from bayes_raters.data.options import Options
from bayes_raters.data.table import Table
from bayes_raters.data.times import read_seconds, read_timestamps

# The site writes times as "Wed May 21 14:21:26 PDT 2014".
_TIME = r"^\w{3} (\w{3} +\d+) ([\d:]+) (\w+) (\d{4})$"
_ZONES = {"PDT": "-0700", "PST": "-0800", "GMT": "+0000", "UTC": "+0000"}

type Slot = tuple[pd.Series, pd.Series, pd.DataFrame]
"""One place for an answer in a HIT: the items, the labels and the inputs, by assignment."""


def recognises(table: Table) -> bool:
    """Whether the table is Mechanical Turk's."""
    known = all(table.lookup(name) is not None for name in ("HITId", "WorkerId"))
    return known and not prefixed(table, "Answer.").columns.empty


def answers(table: Table, options: Options) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The answers that were not rejected, and the inputs of each."""
    table = without_rejected(table, "AssignmentStatus")
    inputs, raw = prefixed(table, "Input."), _fields(table)
    fields = _with_buttons_joined(raw)
    hit = table.frame[table.lookup("HITId")].astype("str").str.strip()
    slots = _named_by_id(fields, inputs) if options.label is None else []
    if not slots:
        questions = _questions(fields, inputs, hit)
        if options.label is not None and not meant(list(questions), options.label):
            # One field on its own, such as a checkbox, may be asked for too.
            every = {**dict(raw.items()), **dict(fields.items())}
            questions = {f"Answer.{name}": [(hit, cells, inputs)] for name, cells in every.items()}
        slots = questions[choose_question(list(questions), options.label, table.source)]
    items, labels, shown = (pd.concat(parts) for parts in zip(*slots, strict=True))
    row = table.frame.index.get_indexer(labels.index)
    kept = np.flatnonzero(labels.notna())
    kept = kept[np.argsort(row[kept], kind="stable")]
    row = row[kept]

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
        submitted = replace(table, frame=times.to_frame())
        frame["timestamp"] = read_timestamps(submitted, column, options.day_first)[row]
    return frame, shown.iloc[kept]


def _fields(table: Table) -> pd.DataFrame:
    """The form's fields that someone filled in."""
    fields = prefixed(table, "Answer.").dropna(axis=1, how="all")
    if "taskAnswers" in fields:
        forms = []
        for position, cell in enumerate(fields.pop("taskAnswers").fillna("[{}]")):
            try:
                forms.append(dict(json.loads(cell)[0]))
            except (ValueError, TypeError, LookupError) as error:
                raise table.fault(
                    "Answer.taskAnswers", position, "this is not JSON. Download the results again."
                ) from error
        fields = fields.assign(**pd.json_normalize(forms).set_axis(fields.index))
    return pd.DataFrame({n: tidy_text(c.astype("str")) for n, c in fields.items()}, fields.index)


def _with_buttons_joined(fields: pd.DataFrame) -> pd.DataFrame:
    """Crowd HTML Elements write true or false for each button: "mood.glad" becomes mood = glad."""
    buttons = defaultdict(list)
    for name in fields:
        if "." in name and fields[name].dropna().str.lower().isin(("true", "false")).all():
            buttons[name.rpartition(".")[0]].append(name)
    for question, names in buttons.items():
        if len(names) > 1:
            pressed = fields[names].apply(lambda cells: cells.str.lower() == "true").to_numpy()
            choices = np.array([name.rpartition(".")[2] for name in names])
            chosen = pd.Series(["|".join(choices[row]) or None for row in pressed], fields.index)
            fields = fields.drop(columns=names).assign(**{question: chosen.astype("str")})
    return fields


def _numbered(columns: pd.Index) -> dict[int, dict[str, str]]:
    """For each number in a column's name, the columns that have it, by their names without it."""
    slots: dict[int, dict[str, str]] = defaultdict(dict)
    for name in columns:
        if parts := re.fullmatch(r"(.*?)[_ -]?(\d+)(\D*)", name):
            slots[int(parts[2])][parts[1] + parts[3]] = name
    return slots


def _slot_inputs(inputs: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    return inputs[list(names.values())].set_axis(list(names), axis=1)


def _named_by_id(fields: pd.DataFrame, inputs: pd.DataFrame) -> list[Slot]:
    """The slots of a form whose fields are named by the ids among its inputs."""
    slots, seen = [], set()
    numbered, answers = _numbered(inputs.columns), fields.to_numpy()
    for column in inputs:
        ids = inputs[column].astype("str").str.strip()
        positions = fields.columns.get_indexer(ids)
        if (positions >= 0).mean() <= 0.5:
            continue
        cells = answers[np.arange(len(ids)), positions]
        # An id shown twice in one HIT still has one field, and so one answer.
        fresh = [p >= 0 and (row, p) not in seen for row, p in enumerate(positions)]
        seen |= set(enumerate(positions))
        names = next((slot for slot in numbered.values() if column in slot.values()), {})
        shown = _slot_inputs(inputs, {stem: n for stem, n in names.items() if n != column})
        slots.append((ids, pd.Series(cells, ids.index, "str").where(fresh), shown))
    return slots if len({position for _, position in seen if position >= 0}) > 1 else []


def _questions(fields: pd.DataFrame, inputs: pd.DataFrame, hit: pd.Series) -> dict[str, list[Slot]]:
    """The slots of each question. Numbered fields are one question if inputs are numbered too."""
    shown, questions = _numbered(inputs.columns), defaultdict(list)
    numbered = _numbered(fields.columns)
    used = set()
    if len(numbered) > 1 and set(numbered) <= set(shown):
        for number, names in sorted(numbered.items()):
            slot = _slot_inputs(inputs, shown[number])
            for stem, name in names.items():
                questions[f"Answer.{stem}"].append((hit + f"/{number}", fields[name], slot))
                used.add(name)
    for name in fields:
        written = fields[name].dropna()
        if name not in used and not (is_prose(written) and written.is_unique):
            questions[f"Answer.{name}"].append((hit, fields[name], inputs))
    return questions
