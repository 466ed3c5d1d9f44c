"""The table of agreement: overall, by subgroup and by pair of raters."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import tails
from bayes_raters.base.model import require_ratings
from bayes_raters.base.per_question import each
from bayes_raters.common.arrays import Ints, distinct_rows
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.data.questions import Questions, stacked
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.agreement.chance_corrected import COEFFICIENTS, MASI, measure
from bayes_raters.evaluation.agreement.delta_method import LEVEL
from bayes_raters.evaluation.agreement.sample import Sample
from bayes_raters.evaluation.agreement.scales import Scale

MAX_SUBGROUPS = 1_000
MAX_PAIRS = 50_000
_MAX_LINKS = 50_000_000  # pairs of ratings of one item, which finding the pairs of raters visits
_ALL = (*COEFFICIENTS, MASI)
_FOR_PAIRS = COEFFICIENTS[:4]

type Part = tuple[tuple[Any, ...], Any]
"""A part of the ratings: its place in the table's index, and its rows."""


def agreement(
    data: Ratings | Questions[Ratings],
    *,
    coefficients: str | Iterable[str] | None = None,
    by: Hashable = None,
    pairs: bool = False,
    intervals: bool = True,
    prob: float = LEVEL,
) -> pd.DataFrame:
    """How far the raters agree, with confidence intervals.

    Parameters
    ----------
    coefficients
        Names, or parts of names such as ``"alpha"``, ``"kappa"`` or ``"icc"``. By default all;
        for pairs, percent agreement with Cohen's and the weighted kappas.
    by
        Report each subgroup on its own: ``"group"`` for the items' groups, or the name of a
        rater attribute of a column of the items table or of a rating covariate.
    pairs
        Report each pair of raters who share at least two items.
    intervals
        False leaves `lower` and `upper` as NaN, which is faster.
    prob
        The confidence level of the intervals.

    Returns
    -------
    DataFrame
        A row per coefficient, indexed by its name after any subgroup and pair: `estimate`,
        `lower`, `upper`, the number of `items` with two or more raters, and a `note` on the form
        used or on why the coefficient does not apply. For `Questions` the index starts with
        the question, and each set of tags has a further row: alpha with the MASI distance.

    Examples
    --------
    >>> data = Ratings.from_wide({"ann": list("yyyynnnnnn"), "bob": list("yyynnnnnny")})
    >>> print(agreement(data).loc["cohen_kappa", "estimate"].round(3))
    0.583
    """
    tails(prob)
    usual = _FOR_PAIRS if pairs else COEFFICIENTS
    wanted = (*usual, MASI) if coefficients is None else _chosen(coefficients)
    names = [name for name in wanted if name != MASI]
    table = partial(_table, by=by, pairs=pairs, intervals=intervals, prob=prob)
    if not isinstance(data, Questions):
        return table(data, names or wanted)
    tables = (
        each(data, lambda _, own: table(own, names or wanted)) if names or not data.sets else {}
    )
    for name, tags in data.sets.items() if MASI in wanted else ():
        sets, scale = _as_sets([data[tag] for tag in tags])
        tables[name] = pd.concat([tables.get(name), table(sets, [MASI], scale=scale)])
    return stacked(tables)


def _as_sets(tags: list[Ratings]) -> tuple[Ratings, Scale]:
    """The yes/no ratings of each tag as ratings whose labels number the distinct sets."""
    first = tags[0]
    if not all(
        np.array_equal(t.item, first.item) and np.array_equal(t.rater, first.rater) for t in tags
    ):
        raise InputError(
            "The tags of a set must have the same ratings. Take the same rows of each."
        )
    holds, label = distinct_rows(np.column_stack([tag.values > 0 for tag in tags]))
    sets = replace(first, label=label, labels=pd.RangeIndex(len(holds)), gold=None)
    return sets, Scale(len(holds), None, False, False, holds=holds)


def _table(
    data: Ratings,
    names: Sequence[str],
    by: Hashable,
    pairs: bool,
    intervals: bool,
    prob: float,
    scale: Scale | None = None,
) -> pd.DataFrame:
    require_ratings(data)
    parts: Iterable[Part] = [((), slice(None))] if by is None else _subgroups(data, by)
    if pairs:
        data.require_rater_ids("Agreement between pairs of raters")
        parts = [((*key, *pair), rows) for key, part in parts for pair, rows in _pairs(data, part)]
        if not parts:
            raise InputError(f"No two raters share two items. Drop {option('pairs')}.")
    scale = scale or Scale.of(data.labels, data.ordered, data.continuous)
    keys, rows, items = [], [], []
    for key, part in parts:
        own, label = scale.narrowed(data.label[part])
        sample = Sample.of(data.item[part], data.rater[part], label, own.size)
        rows += measure(sample, own, names, intervals, prob, data.has_rater_ids)
        keys += [(*key, name) for name in names]
        items += [len(sample.pairable.sizes)] * len(names)
    levels = [*([] if by is None else [by]), *(["rater_a", "rater_b"] if pairs else [])]
    if levels:
        index = pd.MultiIndex.from_tuples(keys, names=[*levels, "coefficient"])
    else:
        index = pd.Index(names, name="coefficient")
    estimate, lower, upper = np.array([row[:3] for row in rows], float).T
    columns = {"estimate": estimate, "lower": lower, "upper": upper, "items": np.array(items)}
    return pd.DataFrame({**columns, "note": [row.note for row in rows]}, index, copy=False)


def _chosen(wanted: Any) -> tuple[str, ...]:
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    names: list[str] = []
    for part in (list(wanted) if several else [wanted]) or [""]:
        word = str(part).strip().lower().replace("-", "_")
        if not (found := [name for name in _ALL if f"_{word}_" in f"_{name}_"]):
            raise InputError(
                f"There is no coefficient {part!r}. "
                f"Give {option('coefficients')} any of: {', '.join(_ALL)}."
            )
        names += found
    return tuple(dict.fromkeys(names))


def _subgroups(data: Ratings, by: Hashable) -> list[Part]:
    """The rows of each subgroup. Those whose subgroup is unknown are in none."""
    group: Any = {} if data.item_table.group is None else {"group": data.item_table.group}
    holders = (
        (group, data.item),
        (data.rater_table, data.rater),
        (data.item_table.table, data.item),
        ({} if data.rating_table is None else data.rating_table, np.arange(len(data))),
    )
    found = [
        (table[by], owner) for table, owner in holders if isinstance(by, Hashable) and by in table
    ]
    if len(found) > 1:
        raise InputError(f"Two of the items, raters and ratings have {by!r}. Rename one column.")
    if not found:
        known = [name for table, _ in holders for name in table]
        remedy = f"Give {option('by')} one of: {listing(known, 12)}."
        raise InputError(
            f"The data has no subgroups {by!r}. "
            + (remedy if known else "Give the raters attributes, or the items a 'group' column.")
        )
    values, owner = found[0]
    codes, levels = values.factorize(sort=True)
    if not 0 < len(levels) <= MAX_SUBGROUPS:
        raise InputError(
            f"{by!r} has {len(levels):,} different values. Give {option('by')} a column of "
            f"1 to {MAX_SUBGROUPS:,} categories."
        )
    rows = _rows_of_each(codes[owner] + 1, len(levels) + 1)[1:]
    return [((level,), part) for level, part in zip(levels, rows, strict=True)]


def _pairs(data: Ratings, part: Any) -> Iterator[Part]:
    """For each pair of raters who share two items or more, their ratings of those items."""
    from scipy.sparse import csr_array, triu

    rows = np.arange(len(data))[part]
    item, rater = data.item[rows], data.rater[rows]
    too_many = InputError(
        f"There are too many pairs of raters; the limit is {MAX_PAIRS:,}. Drop {option('pairs')}, "
        "or keep the ratings of the busiest raters."
    )
    if min(np.square(np.bincount(item)).sum(), len(data.raters) ** 2) > _MAX_LINKS:
        raise too_many
    shape = len(data.raters), len(data.items)
    saw = csr_array((np.ones(len(rows), bool), (rater, item)), shape=shape).astype(np.int32)
    shared = triu(saw @ saw.T, 1).tocoo()
    found = sorted(zip(shared.row[shared.data > 1], shared.col[shared.data > 1], strict=True))
    if len(found) > MAX_PAIRS:
        raise too_many
    own, ids = _rows_of_each(rater, shape[0]), data.raters.tolist()
    for a, b in found:
        first, second = item[own[a]], item[own[b]]
        both = np.concatenate([own[a][np.isin(first, second)], own[b][np.isin(second, first)]])
        yield (ids[a], ids[b]), rows[both]


def _rows_of_each(codes: Ints, count: int) -> list[Ints]:
    ends = np.bincount(codes, minlength=count).cumsum()
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])
