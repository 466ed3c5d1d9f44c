"""What a user may know beforehand: items' labels or probabilities, and raters' records."""

import logging
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.model import is_number
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.ids import match
from bayes_raters.common.labels import locate
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene.priors import even_errors
from bayes_raters.io.table import Table

LEAST = 1e-4
"""A classifier's probabilities are raised to this, so that ratings can overrule any of them."""

log = logging.getLogger("bayes_raters")


def columns(table: Any, source: str, *roles: str) -> list[pd.Index]:
    """The columns of a frame that have these roles, under any of their usual names."""
    read = Table.of(table, source).with_index_as_columns()
    return [pd.Index(read.frame[read.require(role)]) for role in roles]


def positions(ids: pd.Index, known: pd.Index, source: str, kind: str, every: bool = True) -> Ints:
    """Where each of these ids or labels is among those of the ratings, or -1 unless `every`."""
    try:
        codes, distinct = ids.factorize(use_na_sentinel=False)
    except TypeError as error:
        raise InputError(f"{source} has several {kind}s in one cell. Give one in each.") from error
    found = (locate if kind == "label" else match)(distinct, known)
    if every and (found < 0).any():
        raise InputError(
            f"{source} has the {kind} {listing(distinct[found < 0])}, which the ratings lack. "
            f"Correct it or leave it out; their {kind}s are {listing(known)}."
        )
    return found[codes]


def read_anchors(anchors: Any, data: Ratings) -> Ints | None:
    """Each item's known class, or -1, from any form that `DawidSkene.fit` takes."""
    if anchors is None:
        return None
    if isinstance(anchors, str) and anchors == "gold":
        if data.gold is None:
            raise InputError('anchors="gold" needs gold labels. Read the ratings with gold=.')
        return data.gold.copy()
    if isinstance(anchors, Mapping | pd.Series):
        pairs = pd.Series(anchors)
        items, labels = pairs.index, pd.Index(pairs)
    elif hasattr(anchors, "columns"):
        items, labels = columns(anchors, "anchors", "item", "label")
    else:
        raise InputError(
            f'anchors is {listing([anchors])}: give "gold", a mapping from item to label, '
            "or a table with the columns item and label."
        )
    items, labels = items[labels.notna()], labels.dropna()
    item = positions(items, data.items, "anchors", "item", every=False)
    if len(waiting := items[item < 0]):
        log.warning(
            f"{len(waiting):,} of {len(items):,} anchors have no rating yet, and are not used: "
            f"{listing(waiting, 3)}."
        )
    item, label = item[item >= 0], positions(labels[item >= 0], data.labels, "anchors", "label")
    known = np.full(len(data.items), -1)
    known[item] = label
    if len(twice := item[known[item] != label]):
        raise InputError(
            f"anchors gives the item {listing(data.items[twice[:1]])} two labels. Keep one."
        )
    return known


def read_prior(prior: Any, data: Ratings) -> Floats | None:
    """Item × class: a classifier's probabilities, or NaN for an item that has none."""
    if prior is None:
        return None
    table = _prior_table(prior, data)
    given = ~np.isnan(table).all(axis=1)
    wrong = given & ~((table >= 0).all(axis=1) & (np.abs(table.sum(axis=1) - 1) < 0.02))
    if wrong.any():
        raise InputError(
            f"prior gives the item {listing(data.items[wrong][:1])} {listing(table[wrong][0])}. "
            "Give probabilities that sum to 1."
        )
    if not given[data.rated].any():
        raise InputError(
            f"prior has none of the rated items. Index it by their ids: {listing(data.items, 3)}."
        )
    return table.clip(LEAST)


def _prior_table(prior: Any, data: Ratings) -> Floats:
    """Item × class, with NaN for the items that the user left out."""
    table = np.full((len(data.items), len(data.labels)), np.nan)
    form = "a frame indexed by item with a column per label, or an array in the order of data.items"
    rows, order = np.arange(len(table)), np.arange(len(data.labels))
    if isinstance(prior, pd.DataFrame):
        prior = prior.set_index("item") if "item" in prior else prior
        rows = positions(prior.index, data.items, "prior", "item", every=False)
        prior, rows = prior[rows >= 0], rows[rows >= 0]
        order = positions(prior.columns, data.labels, "prior", "label")
        if prior.index.has_duplicates:
            twice = prior.index[prior.index.duplicated()]
            raise InputError(f"prior has the item {listing(twice, 3)} twice. Keep one row.")
    try:
        values = np.asarray(prior, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"prior is not all numbers. Give {form}.") from error
    if values.shape != (len(rows), len(order)):
        raise InputError(
            f"prior has the shape {values.shape}, for {len(rows):,} items and {len(order)} labels. "
            f"Give {form} and data.labels."
        )
    table[rows] = 0 * values[:, :1]
    table[np.ix_(rows, order)] = values
    return table


def plain_record(rater: Hashable, record: Any) -> dict[str, Any] | list[list[float]]:
    """A rater's prior, checked and copied into plain values that can be saved."""
    if isinstance(record, pd.DataFrame):
        record = record.to_dict("split")
    if isinstance(record, Mapping) and set(record) == {"index", "columns", "data"}:
        if all(is_number(count, 0) for count in np.array(record["data"], object).flat):
            return dict(record)
    elif isinstance(record, Mapping):
        whole = set(record) == {"accuracy", "items"}
        if whole and is_number(record["accuracy"], 0, 1) and is_number(record["items"], 0):
            return {name: float(value) for name, value in record.items()}
    else:
        counts = np.array(record, object)
        square = counts.ndim == 2 and counts.shape[0] == counts.shape[1]
        if square and all(is_number(count, 0) for count in counts.flat):
            return counts.astype(float).tolist()
    raise InputError(
        f"rater_priors for {listing([rater])} is {listing([record])}: give "
        '{"accuracy": 0.9, "items": 20}, or a square table of counts, true class × answer.'
    )


def prior_answers(rater_priors: Mapping[Any, Any], data: Ratings) -> Floats:
    """Label × rater × class: the answers that the priors count as, the typical rater last."""
    classes = len(data.labels)
    answers = np.zeros((len(data.raters) + 1, classes, classes))
    ids = pd.Index(list(rater_priors), tupleize_cols=False)
    for rater, (name, record) in zip(
        positions(ids, data.raters, "rater_priors", "rater"), rater_priors.items(), strict=True
    ):
        if "data" in record:
            true, said = (
                positions(pd.Index(record[axis]), data.labels, "rater_priors", "label")
                for axis in ("index", "columns")
            )
            np.add.at(answers[rater], np.ix_(true, said), record["data"])
        elif isinstance(record, Mapping):
            answers[rater] = record["items"] / classes * even_errors(classes, record["accuracy"])
        elif len(record) == classes:
            answers[rater] = record
        else:
            raise InputError(
                f"rater_priors for {listing([name])} has {len(record)} rows. Give a row and a "
                f"column for each of the labels {listing(data.labels, 12)}, in that order."
            )
    return answers.transpose(2, 0, 1).copy()
