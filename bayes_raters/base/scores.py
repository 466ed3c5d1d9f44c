"""Majorities, and scores from confusion counts (true label × predicted label).

Every function works over any leading axes, so a grid or a bootstrap is one call.
"""

from typing import Any

import numpy as np

from bayes_raters.common.arrays import Bools, Floats, Ints


def leaders(votes: np.ndarray) -> Bools:
    """Which labels, along the last axis, have the most votes, to rounding error."""
    return votes >= votes.max(axis=-1, keepdims=True) - 1e-12


def majority(votes: np.ndarray) -> Ints:
    """The label with the most votes along the last axis. Ties go to the earliest."""
    return leaders(votes).argmax(axis=-1)


def middles(votes: Floats) -> Floats:
    """Item × ordered label: 1 for the median of the votes, or a half for each of two in the middle.

    Examples
    --------
    >>> middles(np.array([[2, 1, 2], [1, 0, 1]])).tolist()
    [[0.0, 1.0, 0.0], [0.5, 0.0, 0.5]]
    """
    excess = (votes.cumsum(axis=1) - votes.sum(axis=1, keepdims=True) / 2).round(9)
    below = (np.sign(excess) + 1) / 2 * votes.any(axis=1, keepdims=True)
    return np.diff(below, axis=1, prepend=0)


def confusion_counts(true: Ints, predicted: Ints, classes: int) -> Ints:
    """Count pairs of labels along the last axis of `predicted`."""
    cells = true * classes + predicted
    lead = cells.shape[:-1]
    tables = int(np.prod(lead))
    offsets = classes**2 * np.arange(tables).reshape(*lead, 1)
    counts = np.bincount((cells + offsets).ravel(), minlength=tables * classes**2)
    return counts.reshape(*lead, classes, classes)


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0.0) -> Floats:
    """`top` over `bottom`, and `otherwise` where `bottom` is not positive."""
    result = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise, float)
    return np.divide(top, bottom, out=result, where=bottom > 0)


def classes_in_use(label: Ints, classes: int) -> Ints:
    """Those that count towards skill: nothing is known of a class that nobody named."""
    used = np.unique(label)
    return used if len(used) > 1 else np.arange(classes)


def informedness(right: np.ndarray, classes: Any) -> Floats:
    """Youden's J, from the chance of being right on each class that counts, along the last axis."""
    return ratio(right.sum(axis=-1) - 1, np.asarray(classes) - 1, np.nan)


def class_scores(confusion: np.ndarray) -> dict[str, Floats]:
    """Each label's F1, recall and precision. NaN for a label neither true nor predicted."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    return scores_from_totals(hits, confusion.sum(axis=-1), confusion.sum(axis=-2))


def scores_from_totals(hits: np.ndarray, true: np.ndarray, said: np.ndarray) -> dict[str, Floats]:
    """`class_scores` from how often each label was rightly predicted, true and predicted."""
    f1 = ratio(2 * hits, true + said, np.nan)
    return {"f1": f1, "recall": ratio(hits, true) + 0 * f1, "precision": ratio(hits, said) + 0 * f1}


def macro(per_class: Floats) -> Floats:
    """The mean over the labels that occur, as in scikit-learn."""
    return ratio(np.nansum(per_class, axis=-1), np.isfinite(per_class).sum(axis=-1), np.nan)


def macro_f1(confusion: np.ndarray) -> Floats:
    """The mean F1 of the labels that are true or predicted at least once.

    Examples
    --------
    >>> float(macro_f1(np.array([[3, 1], [1, 3]])))
    0.75
    """
    return macro(class_scores(confusion)["f1"])
