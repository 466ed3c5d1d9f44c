"""Ratings that are sets of tags."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Bools, Ints, distinct_rows, first_rows
from bayes_raters.common.errors import InputError, option
from bayes_raters.common.ids import recode, spelling
from bayes_raters.io import limits
from bayes_raters.io.cells.id_column import codes_of
from bayes_raters.io.cells.label_column import read_labels, split
from bayes_raters.io.cells.lists import parsed
from bayes_raters.io.options import Options
from bayes_raters.io.table import Excerpt, Table


def read_tags(table: Table, column: Hashable, options: Options) -> tuple[Ints, Bools, pd.Index]:
    """Each row's kind of cell, the tags that each kind holds (kind × tag), and the tags.

    A blank has the kind -1, and so has a cell that means no rating. `[]` is the empty set.
    """
    codes = codes_of(table, column)
    first = first_rows(codes + 1, int(codes.max(initial=-1)) + 2)[1:]
    cells = [parsed(cell) for cell in table.frame[column].iloc[first].tolist()]
    cells = [list(c) if isinstance(c, tuple | set | frozenset) else c for c in cells]
    absent = np.array([not isinstance(c, list) and options.is_missing(c) for c in cells], bool)
    if count := np.count_nonzero(recode(codes, absent) > 0):
        table.set_aside(f"{count:,} cells that mean no rating")
    sets = _as_lists([[] if gone else cell for cell, gone in zip(cells, absent, strict=True)])
    kind = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
    if not len(kind) and not options.order:
        raise InputError(
            f"{table.source} has no tag in the column {str(column)!r}. "
            f"Name the right column with {option('label')}."
        )
    tag, tags = kind, pd.Index(options.order or ())
    if len(kind):
        # Each tag stands as often as it was chosen, or nearly, for common ones not to seem rare.
        kept = np.repeat(np.arange(len(kind)), np.minimum(np.bincount(codes + 1)[1:], 20)[kind])
        every = pd.Series([tag for each in sets for tag in each], dtype=object).iloc[kept]
        pieces = Excerpt.of_cells(every, table, column, first[kind[kept]])
        tag, tags, _ = read_labels(
            pieces, column, replace(options, layout="tags", label_type="nominal")
        )
        kind = kind[kept]
    remedy = "Keep fewer tags."
    limits.require_within(len(codes) * len(tags), limits.RATINGS, table.source, "answers", remedy)
    holds = np.zeros((len(sets), len(tags)), bool)
    holds[kind[tag >= 0], tag[tag >= 0]] = True
    return recode(codes, np.where(absent, -1, np.arange(len(sets)))), holds, tags


def as_labels(kind: Ints, holds: Bools, tags: pd.Index) -> tuple[Ints, pd.MultiIndex]:
    """Each rating's position among the distinct sets, and those: a level of booleans per tag."""
    sets, label = distinct_rows(holds)
    return recode(kind, label), pd.MultiIndex.from_arrays(list(sets.T), names=list(tags))


def _as_lists(cells: list[Any]) -> list[list[Any]]:
    """Each cell's tags. Text is cut at the surest mark that the column has.

    So "hate, abuse; spam" is two tags. Another mark cuts only between tags that are known.
    """
    texts = [cell for cell in cells if isinstance(cell, str)]
    marks = (mark for mark in "|;\n," if any(mark in text for text in texts))
    mark = next(marks, "#" if any(re.search(r"\w#\w", text) for text in texts) else "|")
    known = {spelling(tag) for text in texts for tag in split(text, mark)}

    def tags_of(text: str) -> list[str]:
        parts = split(text, "|;\n,#+")
        return parts if len(parts) > 1 and known.issuperset(map(spelling, parts)) else [text]

    return [
        [tag for part in split(cell, mark) for tag in tags_of(part)]
        if isinstance(cell, str)
        else cell
        if isinstance(cell, list)
        else [cell]
        for cell in cells
    ]
