"""Ratings as the likelihood sees them: distinct patterns of answers, with their counts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack, vstack

from bayes_raters.base.nuts.algebra import Index, Matrix, Vector
from bayes_raters.base.panels import indicators
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.data.ratings import Ratings

IMPOSSIBLE = -1e30
"""The log of 0, kept finite so that it can be multiplied by 0."""


class Patterns(NamedTuple):
    """Items that the model cannot tell apart, stored once.

    An *answer* is a label and a rater, in that order. The last rater is the typical one, who gave
    no rating. A *cell* is a pattern and one of the labels that it got.

    Attributes
    ----------
    answers, cells
        Pattern × answer and cell × answer: the weight of the ratings.
    members, labels
        Pattern × cell and cell × label: 1 where they belong together.
    predictors, log_prior
        Pattern × predictor and class × pattern: what the class shares depend on.
    excluded
        Class × pattern: `IMPOSSIBLE` for the classes that an anchor rules out, and otherwise 0.
    count
        How many items have each pattern.
    parts
        Item × pattern: the weights that make up each rated item's log likelihood.
    of_item
        The pattern that gives each rated item's class.
    """

    answers: csr_array
    cells: csr_array
    members: csr_array
    labels: csr_array
    predictors: csr_array
    log_prior: Matrix
    excluded: Matrix
    count: Vector  # type: ignore[assignment]
    parts: csr_array
    of_item: Index


def collapse(
    data: Ratings,
    weight: Floats,
    anchors: Ints | None,
    predictors: csr_array,
    log_prior: Floats | None,
    alone: Bools,
) -> Patterns:
    """The patterns of the rated items. `weight` and `alone` are by rating, the rest by item.

    Ratings of anchored items may count `alone`, each by its rater's overall chance of
    giving it. What anchors show of a rater then does not rest on any model of shared errors.
    """
    classes, raters, items = len(data.labels), len(data.raters) + 1, len(data.rated)
    item, answer = data.rated_row, data.label * raters + data.rater
    known = np.full(items, -1) if anchors is None else anchors[data.rated]
    shape = items, classes * raters
    together = csr_array((weight[~alone], (item[~alone], answer[~alone])), shape)
    answers = vstack([together, indicators(answer[alone], shape[1])], "csr")
    # Each such rating is a row with its item's class, so the item's own row takes those back.
    owner = np.append(np.arange(items), item[alone])
    part = np.append(1 - np.bincount(item[alone], weight[alone], items), weight[alone])
    known, predictors = known[owner], predictors[data.rated[owner]]
    prior = np.zeros((len(owner), classes)) if log_prior is None else log_prior[data.rated[owner]]
    rows = hstack([answers, predictors, csr_array(prior), csr_array(known[:, None] + 1)], "csr")
    # A sum of 64-bit hashes names a row: a million items clash once in 10⁷ runs.
    entries = pd.util.hash_array(
        pd.util.hash_array(rows.data.round(12)) + rows.indices.astype("u8")
    )
    _, first, of_row, _ = np.unique_all(np.add.reduceat(entries, rows.indptr[:-1]))
    parts = csr_array((part, (owner, of_row)), (items, len(first)))
    answers, known = answers[first], known[first]
    answers.sort_indices()

    cell = np.repeat(np.arange(len(first)), np.diff(answers.indptr)) * classes
    cell += answers.indices // raters
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    pattern, label = np.divmod(cell[starts], classes)
    bounds = np.append(starts, answers.nnz).astype(answers.indices.dtype)
    return Patterns(
        answers,
        csr_array((answers.data, answers.indices, bounds), (len(starts), shape[1])),
        csr_array(indicators(pattern, len(first)).T),
        indicators(label, classes),
        predictors[first],
        np.ascontiguousarray(prior[first].T),
        np.where((known >= 0) & (known != np.arange(classes)[:, None]), IMPOSSIBLE, 0.0),
        parts.sum(axis=0),
        parts,
        of_row[:items],
    )


def votes(patterns: Patterns) -> Floats:
    """Label × pattern: the weight of the ratings."""
    return (patterns.members @ (patterns.labels * patterns.cells.sum(axis=1)[:, None])).toarray().T


def tally(patterns: Patterns, proba: Floats) -> Floats:
    """Label × rater × class: the expected answers, given class × pattern probabilities."""
    return (patterns.answers.T @ (proba * patterns.count).T).reshape(len(proba), -1, len(proba))


def starts(patterns: Patterns, prior_answers: Floats) -> list[Floats]:
    """Class × pattern probabilities to search from: the vote's, then those by what the user knows.

    The second finds the right answer where most raters are reversed.
    """
    possible = patterns.excluded == 0
    anchors = possible & ~possible.all(axis=0)
    found = [normalise(np.where(anchors.any(axis=0), anchors, votes(patterns)))]
    if anchors.any() or prior_answers.any():
        known = np.log(normalise(tally(patterns, anchors) + prior_answers + 1))
        logs = (patterns.answers @ known.reshape(-1, len(known))).T + patterns.excluded
        found.append(normalise(np.exp(logs - logs.max(axis=0))))
    return found


def normalise(values: Floats) -> Floats:
    """Scale the first axis to sum to 1."""
    return values / values.sum(axis=0)
