"""Numbers on a scale, and how to tell them from the codes of classes."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing, setting
from bayes_raters.io.cells.numerals import read_numbers
from bayes_raters.io.table import Table

FEW_VALUES = 10
"""So few different numbers are read as classes without a question."""

_BINS = 100
_PLAINLY = 3.0  # standard deviations


def read_scores(table: Table, column: Hashable, given: np.ndarray) -> Floats:
    """The finite number in each of the rows `given`; NaN in the others and for a mark like n/a."""
    cells = table.frame[column]
    if cells.dtype.kind in "iuf":
        scores = np.where(given, cells.to_numpy(float, na_value=np.nan), np.nan)
    else:
        text = table.having(table.text(column).where(given).to_frame())
        scores = read_numbers(text, [column], required=True)[column]
    if (marks := given & np.isnan(scores)).any():
        table.set_aside(f"{listing(cells[marks].unique())} as missing ({marks.sum():,})")
    if (endless := np.isinf(scores)).any():
        problem = "the score is infinite. Correct it or leave it blank."
        raise table.fault(column, endless.argmax(), problem)
    return scores + 0.0  # -0.0 is 0.0


def ask_about_a_scale(source: str, item: Ints, label: Ints, labels: pd.Index) -> None:
    """Refuse to take many numbers for classes if they are fractions or behave as a scale does."""
    if labels.dtype.kind not in "iuf" or len(labels) <= FEW_VALUES:
        return
    if neighbour_score(item, label, len(labels)) > _PLAINLY:
        sign = "raters who disagree give nearby ones"
    elif (labels % 1 != 0).any():
        sign = "some are fractions"
    else:
        return
    raise InputError(
        f"{source} has {len(labels):,} different numbers as labels, from {labels[0]:g} to "
        f"{labels[-1]:g}, and {sign}. If they are scores, give {setting(label_type='continuous')}; "
        f"if ordered grades, {setting(label_type='ordinal')}; if codes of classes, "
        f"{setting(label_type='nominal')}."
    )


def neighbour_score(item: Ints, label: Ints, size: int) -> float:
    """How far confused labels are neighbours, in standard deviations over all orders of them.

    This is Mantel's test between the labels' distance in rank and the excess of their coincidences
    over quasi-independence, under which a label that is merely common is confused with all alike.
    """
    from scipy.sparse import csr_array

    bins = min(size, _BINS)
    votes = csr_array((np.ones(len(item)), (item, label * bins // size)))
    seen = (votes.T @ (votes / np.maximum(np.bincount(item) - 1, 1)[:, None])).toarray()
    np.fill_diagonal(seen, 0)
    confused = np.flatnonzero(seen.any(axis=0))
    if (count := len(confused)) < 4:
        return 0.0
    seen = seen[np.ix_(confused, confused)]
    totals = seen.sum(axis=0)
    use = totals / np.sqrt(totals.sum())
    for _ in range(50):  # iterative proportional fitting, off the diagonal
        use = np.sqrt(use * totals / (use.sum() - use))
    expected = np.outer(use, use)
    excess = _centred((seen - expected) / np.sqrt(expected))
    distance = _centred(np.abs(np.subtract.outer(confused, confused)).astype(float))
    variance = 2 * np.square(excess).sum() * np.square(distance).sum() / (count * (count - 3))
    return float(-(excess * distance).sum() / np.sqrt(variance)) if variance > 1e-9 else 0.0


def _centred(matrix: Floats) -> Floats:
    """A symmetric matrix with no diagonal, whose rows sum to 0 (U-centring)."""
    count = len(matrix)
    sums = (matrix.sum(axis=0) - matrix.diagonal()) / (count - 2)
    centred = matrix - np.add.outer(sums, sums) + sums.sum() / (count - 1)
    np.fill_diagonal(centred, 0)
    return centred
