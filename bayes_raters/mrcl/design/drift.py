"""Where each rating lies in its rater's work, and smooth functions of that."""

import numpy as np
from scipy.sparse import csr_array

from bayes_raters.common.arrays import Floats
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.data.ratings import Ratings

WAVES = 3


def times_of(data: Ratings, column: str | bool) -> Floats | None:
    """Each rating's time by the named covariate, or else its timestamp. None if it has neither."""
    table = data.rating_table
    if column is True:
        return data.timestamp
    if table is None or column not in table or table[column].dtype.kind not in "iuf":
        raise InputError(
            f"drift is {column!r}, and the ratings have no such column of numbers. Keep it with "
            f"{option('rating_columns')}, or give drift=True for timestamps or the rows' order. "
            f"They have: {listing([] if table is None else table.columns) or 'none'}."
        )
    return table[column].to_numpy(float, na_value=np.nan)


def progress(training: Ratings, known: Floats, data: Ratings, times: Floats) -> Floats:
    """For each of `data`, the share of its rater's `training` ratings that came earlier."""
    rank = np.unique(np.concatenate([known, times]), return_inverse=True)[1]
    keys = np.concatenate([training.rater, data.rater]) * len(rank) + rank
    earlier, own = np.sort(keys[: len(known)][~np.isnan(known)]), keys[len(known) :]
    start, end = (np.searchsorted(earlier, (data.rater + n) * len(rank)) for n in (0, 1))
    place = (np.searchsorted(earlier, own) + np.searchsorted(earlier, own, "right")) / 2
    return np.where(
        np.isnan(times) | (end == start), np.nan, (place - start) / (end - start).clip(1)
    )


def waves(share: Floats) -> Floats:
    """The leading terms of a random walk's Karhunen-Loève expansion, about its own mean."""
    order = np.arange(1, WAVES + 1)
    return np.nan_to_num(np.sqrt(2) * np.cos(np.pi * np.outer(share, order)) / order)


def by_rater(data: Ratings, share: Floats) -> csr_array:
    """Rating × (rater, wave)."""
    columns = (WAVES * data.rater[:, None] + np.arange(WAVES)).ravel()
    entries = waves(share).ravel(), columns, WAVES * np.arange(len(data) + 1)
    return csr_array(entries, (len(data), WAVES * len(data.raters)))
