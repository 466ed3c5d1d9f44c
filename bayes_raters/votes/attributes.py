"""Competence and conscientiousness, from the columns of the raters table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.memory import require_memory
from bayes_raters.data.ratings import Ratings

AGREEMENT = "intra_rater_agreement"
USUAL = ("expertise", "language_level", "cefr", AGREEMENT)
CEFR = {"a1": 1.0, "a2": 1.8, "b1": 2.6, "b2": 3.4, "c1": 4.2, "c2": 5.0, "native": 5.0}


class UnscoredWordsError(InputError):
    """A column holds words whose order is unknown."""


def plain(name: object) -> str:
    """A column's name or a level, blind to case and to the kind of separator."""
    return str(name).strip().lower().replace(" ", "_").replace("-", "_")


def intra_rater_agreement(data: Ratings) -> Floats:
    """How often two ratings of one item by one rater agree. NaN for a rater with no repeats."""

    def pairs(keys: Ints) -> Floats:
        values, counts = np.unique(keys, return_counts=True)
        return np.bincount(values % len(data.raters), counts * (counts - 1), len(data.raters))

    repeats = pairs(data.item * len(data.raters) + data.rater)
    if not repeats.any():
        return np.full(len(data.raters), np.nan)
    same = pairs((data.item * len(data.labels) + data.label) * len(data.raters) + data.rater)
    return ratio(same, repeats, np.nan)


def topics(data: Ratings, column: str | None) -> tuple[Ints, list[str]]:
    """Each item's topic as a number, and the topics' names. Items with none share a topic."""
    if column is None:
        return np.zeros(len(data.items), np.intp), [""]
    items = data.item_table
    values = items.group if column == "group" else items.table.get(column)
    if values is None:
        raise InputError(f"The items have no column {column!r}. Set topic to one of theirs.")
    codes, names = pd.factorize(values, use_na_sentinel=False)
    require_memory(
        50 * len(data.raters) * len(names),
        f"A record of {len(data.raters):,} raters in {len(names):,} topics",
        "Set topic to a column with fewer values.",
    )
    return codes, [plain(name) for name in names]


@dataclass(frozen=True)
class Attributes:
    """Reads rater attributes onto [0, 1]. A rater with no ratings has none."""

    data: Ratings
    scales: Mapping[str, Sequence[float]]
    levels: Mapping[str, float]

    def __post_init__(self) -> None:
        columns = [plain(column) for column in self.data.rater_table]
        for name in self.scales:
            if not any(column.startswith(f"{plain(name)}_") for column in columns):
                self._require(name, "scales")

    def competence(
        self, named: Mapping[str, float] | None, topic_names: list[str]
    ) -> tuple[Floats, dict[str, float], list[str]]:
        """R for each rater and topic, the β of each attribute used, and the columns skipped."""
        betas = dict.fromkeys(USUAL, 1.0) if named is None else named
        active = self.data.rater_counts > 0
        total = np.zeros((len(active), len(topic_names)))
        used, skipped = {}, []
        for name, beta in betas.items():
            try:
                values = self._by_topic(name, topic_names)
            except UnscoredWordsError:
                if named is not None:
                    raise
                skipped.append(name)
                continue
            present = np.isfinite(values)
            if present.any():
                # An unknown value is neutral: that of the average rater.
                mean = ratio(np.nansum(values, axis=0), present.sum(axis=0), np.nanmean(values))
                total += beta * (1 + 4 * np.where(present, values, mean))
                used[name] = beta
            elif named is not None and plain(name) != AGREEMENT:
                by_topic = any(self._column(f"{name}_{t}") is not None for t in topic_names)
                if not by_topic:
                    self._require(name, "competence")
        return ratio(total, total[active].mean(axis=0), 1.0), used, skipped

    def conscientiousness(self, setting: str | Sequence[str] | float | None) -> Floats:
        """C for each rater: the mean of their answers, NaN where they gave none."""
        raters = len(self.data.raters)
        if setting is None:
            names = [str(n) for n in self.data.rater_table]
            names = [n for n in names if plain(n).rstrip("_0123456789") == "conscientiousness"]
        elif isinstance(setting, Sequence):
            names = [setting] if isinstance(setting, str) else list(setting)
        else:
            return np.full(raters, float(setting))
        answers = np.full((len(names), raters), np.nan)
        for row, name in enumerate(names):
            answers[row] = self._unit(name, self._require(name, "conscientiousness"), (0, 1))
        return ratio(np.nansum(answers, axis=0), np.isfinite(answers).sum(axis=0), np.nan)

    def _by_topic(self, name: str, topic_names: list[str]) -> Floats:
        """An attribute, rater × topic. The column ``<name>_<topic>`` overrides ``<name>``."""
        ends = (0, 1) if plain(name) == AGREEMENT else (1, 5)
        general = np.full(len(self.data.raters), np.nan)
        if (column := self._column(name)) is not None:
            general = self._unit(name, column, ends)
        elif plain(name) == AGREEMENT:
            general = intra_rater_agreement(self.data)
        values = np.repeat(general[:, None], len(topic_names), axis=1)
        for position, topic in enumerate(topic_names):
            if (column := self._column(f"{name}_{topic}")) is not None:
                own = self._unit(name, column, ends)
                values[:, position] = np.where(np.isnan(own), general, own)
        return values

    def _column(self, name: str) -> pd.Series | None:
        table = self.data.rater_table
        return next((table[column] for column in table if plain(column) == plain(name)), None)

    def _require(self, name: str, setting: str) -> pd.Series:
        if (column := self._column(name)) is None:
            raise InputError(
                f"{setting} names {name!r}, but the raters table has "
                f"{listing(self.data.rater_table) or 'no attributes'}. Add the column or drop it."
            )
        return column

    def _unit(self, name: str, column: pd.Series, usual: tuple[float, float]) -> Floats:
        """A column on [0, 1], between its stated ends, its usual ends or its extreme values."""
        stated = next((v for key, v in self.scales.items() if plain(key) == plain(name)), None)
        values, ends = self._numbers(column.where(self.data.rater_counts > 0), bool(stated))
        seen = values[~np.isnan(values)]
        if not len(seen):
            return values
        if np.isinf(seen).any():
            raise InputError(f"The rater column {column.name!r} has an infinite value. Blank it.")
        if stated and (seen.min() < min(stated) or seen.max() > max(stated)):
            raise InputError(
                f"The rater column {column.name!r} runs from {seen.min():g} to {seen.max():g}, "
                f"outside its scale {list(stated)}. Correct the values or the scale."
            )
        fits = usual[0] <= seen.min() and seen.max() <= usual[1]
        low, high = stated or ends or (usual if fits else (seen.min(), seen.max()))
        return (values - low) / (high - low) if low != high else values * 0 + 0.5

    def _numbers(self, column: pd.Series, scaled: bool) -> tuple[Floats, tuple[int, int] | None]:
        """A column as numbers, with the ends of its scale if it is read by its categories' order.

        The user's own scores and scale come before that order.
        """
        given, cells = column.notna().to_numpy(), column.astype(object)
        words, numbers = cells.map(plain), pd.to_numeric(cells, errors="coerce").astype(float)
        levels = {plain(word): value for word, value in self.levels.items()}
        scores = levels if numbers.notna().any() else CEFR | levels
        values = np.where(given, words.map(scores).astype(float).fillna(numbers), np.nan)
        unread = given & np.isnan(values)
        own = not unread.any() and (scaled or words.isin(levels).any())
        if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered and not own:
            return np.where(given, column.cat.codes, np.nan), (0, len(column.cat.categories) - 1)
        if unread.any():
            raise UnscoredWordsError(
                f"The rater column {column.name!r} has {listing(column[unread].unique())}, whose "
                "order is unknown. Score each word, as in levels={'beginner': 1, 'expert': 5}."
            )
        return values, None
