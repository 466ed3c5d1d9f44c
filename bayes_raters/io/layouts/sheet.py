"""A sample of the rows of some columns, coded alike, and what their content says about them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.common.ids import recode
from bayes_raters.common.labels import label_key
from bayes_raters.io.cells.numerals import MISSING
from bayes_raters.io.options import Options
from bayes_raters.io.table import Table

_CELLS = 50_000


@dataclass(frozen=True)
class Sheet:
    """Row × column: a code for each value however it is spelled, or -1; and its number, or NaN."""

    columns: list[Hashable]
    codes: Ints
    numbers: Floats
    values: pd.Index

    @classmethod
    def of(cls, table: Table, columns: Sequence[Hashable], options: Options) -> Sheet:
        """These columns in rows from all over the table."""
        rows = table.frame.iloc[:: len(table.frame) // max(_CELLS // (len(columns) or 1), 50) + 1]
        cells = rows[list(columns)].to_numpy(object)
        filled = pd.notna(cells)
        raw, texts = pd.factorize(np.array([str(cell) for cell in cells[filled]], object))
        keys = pd.Index([label_key(text) for text in texts], dtype=object)
        absent = keys.isin(["", *MISSING, *map(label_key, options.missing or ())])
        merged, values = keys.where(~absent).factorize()
        codes = np.full(cells.shape, -1)
        codes[filled] = recode(raw, merged)
        numbers = np.append(pd.to_numeric(values, errors="coerce").to_numpy(float), np.nan)
        return cls(
            list(columns), codes, np.where(np.isinf(numbers), np.nan, numbers)[codes], values
        )

    def pick(self, columns: Sequence[Hashable]) -> Sheet:
        """Only these columns."""
        places = pd.Index(self.columns, tupleize_cols=False).get_indexer(list(columns))
        return Sheet(list(columns), self.codes[:, places], self.numbers[:, places], self.values)

    def where(self, marked: Any) -> list[Hashable]:
        """The marked columns."""
        return [self.columns[n] for n in np.flatnonzero(marked)]

    @property
    def filled(self) -> Ints:
        """How many cells of each column have a value."""
        return (self.codes >= 0).sum(axis=0)

    @property
    def numeric(self) -> Bools:
        """Which columns are mostly numbers."""
        return 2 * np.isfinite(self.numbers).sum(axis=0) > self.filled

    def uses(self) -> list[set[int]]:
        """The values of each column."""
        return [set(column.tolist()) - {-1} for column in self.codes.T]

    def shared(self) -> Floats:
        """The share of each column's cells whose value some other column also has."""
        used = np.array([value for values in self.uses() for value in values], int)
        alone = np.bincount(used, minlength=len(self.values) + 1) == 1
        return 1 - alone[self.codes].sum(axis=0) / np.maximum(self.filled, 1)

    def unlike(self, few: int, scores: bool = False) -> list[Hashable]:
        """The columns whose values are not the others' labels, where more than `few` show it.

        Raters who give `scores` need not share any value.
        """
        if len(self.columns) < 2 or not len(self.values):
            return []
        uses, shared, numeric = self.uses(), self.shared(), self.numeric
        sizes, numbers = np.array(list(map(len, uses))), self.numbers
        usual = 2 * np.count_nonzero(numeric) > len(numeric)
        # Labels are what the most typical column has, and what those that share any of it have.
        users = np.bincount([value for used in uses for value in used], minlength=len(self.values))
        typical = np.append(users, 0)[self.codes].sum(axis=0) / np.maximum(self.filled, 1)
        group = np.arange(len(uses)) == (typical * (1 + (numeric == usual))).argmax()
        while True:
            labels = set().union(*(uses[n] for n in np.flatnonzero(group)))
            if ((joined := group | [bool(labels & used) for used in uses]) == group).all():
                break
            group = joined
        low, high = np.fmin.reduce(numbers, axis=0), np.fmax.reduce(numbers, axis=0)
        # Raters on a fine scale share few values, but their ranges overlap.
        least, most = np.fmin.reduce(low[group]), np.fmax.reduce(high[group])
        gap = np.fmax(low - most, least - high)
        odd = ~group & ~(gap <= 0) & (self.filled > few + 3 * (numeric & usual))
        odd |= (gap > 2 * (most - least)) & (most > least) & (high > low)
        odd |= (numeric != usual) & (shared < 0.5)
        if scores:
            return self.where(odd)
        odd |= (shared < 0.5) & (sizes > 2 * np.quantile(sizes, 0.5, method="lower") + 2)
        if len(uses) > 2 and np.median(shared) > 0.95:
            odd |= (shared < 0.5) & ((self.filled > few + 7) | (numbers % 1 > 0).any(axis=0))
        return self.where(odd)

    def variance_ratio(self) -> float:
        """The variance of the rows' sums over the sum of the columns' variances.

        It is near 0 for counts that share out a total, 1 for raters who guess, and more for
        raters who agree.
        """
        counts = np.nan_to_num(self.numbers)
        words = (self.codes >= 0) & np.isnan(self.numbers)
        if min(counts.shape) < 2 or words.any() or counts.min() < 0 or not counts.var(axis=0).any():
            return np.inf
        return float(counts.sum(axis=1).var() / counts.var(axis=0).sum())

    def is_tally(self) -> bool:
        """Whether the columns share out a total, as votes do, rather than rise and fall as one."""
        ratio, counts, rows = self.variance_ratio(), np.nan_to_num(self.numbers), len(self.codes)
        has_zeros = (self.numbers == 0).any()
        if rows < 3 or ratio == np.inf:
            return False
        if ratio < 1e-3:
            return bool(rows > 7 or (has_zeros and (rows > 4 or counts.max() > 1)))
        # For raters who guess, the ratio has a standard deviation of √(2 / rows).
        limit = np.clip(1 - 3 * np.sqrt(2 / rows), 0.3 if counts.max() > 1 else 0.15, 0.75)
        return bool(has_zeros and rows > 3 and (self.codes >= 0).all() and ratio < limit)

    def kappas(self) -> tuple[float, float]:
        """How far cells agree beyond chance within a row, and within a column."""
        codes = self.codes
        if len(self.values) > 7 and self.numeric.all() and 0 < len(codes) < len(self.columns):
            thirds = np.digitize(self.numbers, np.nanquantile(self.numbers, [1 / 3, 2 / 3]))
            codes = np.where(codes < 0, -1, thirds)
        row, column = np.nonzero(codes >= 0)

        def pairs(*keys: Any) -> int:
            sizes = pd.DataFrame(dict(enumerate(keys))).value_counts().to_numpy()
            return int(sizes @ (sizes - 1))

        chance, within = pairs(label := codes[row, column]) / max(pairs(0 * row), 1), []
        for owner in (row, column):
            agreement = pairs(owner, label) / pairs(owner) if pairs(owner) else chance
            within.append((agreement - chance) / (1 - chance + 1e-9))
        return within[0], within[1]

    def agreement(self) -> Floats:
        """For each cell, how many others in its row have the same value."""
        keys = self.codes + 1 + (len(self.values) + 1) * np.arange(len(self.codes))[:, None]
        _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.where(self.codes < 0, np.nan, counts[cell].reshape(keys.shape) - 1.0)
