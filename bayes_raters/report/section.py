"""A part of the report, and the small things that its templates draw."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from bayes_raters.base.plots.style import label_colours
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.splits import has_gold
from bayes_raters.evaluation.wording import decimals

MOST_LABELS = 12
FEWEST_GOLD = 30
"""With fewer rated items of known label than this, the report goes by the ratings alone."""


@dataclass(frozen=True)
class Section:
    """The answer to one question.

    Attributes
    ----------
    finding
        The answer in a sentence or two, for the top of the page.
    facts
        What the section's template shows. With none, the finding says why.
    caution
        Whether the reader should act on the finding.
    template
        The name of its template, where that is not the section's own.
    """

    finding: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    caution: bool = False
    template: str = ""


def rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A table's rows, each with its index as ``name``."""
    records = table.to_dict("records")
    return [{**record, "name": name} for name, record in zip(table.index, records, strict=True)]


def span(*values: Any) -> tuple[float, float]:
    """The ends of an axis that holds zero and all these values."""
    every = np.concatenate([[0.0], *map(np.ravel, values)]).astype(float)
    low, high = every[np.isfinite(every)].min(), every[np.isfinite(every)].max()
    return float(low), float(high if high > low else low + 1)


def number_form(data: Ratings, usual: int = 2) -> str:
    """The format of a figure in the ratings' units."""
    return f"z.{decimals(data.values, usual) if data.continuous else 2}f"


def has_enough_gold(data: Ratings) -> bool:
    """Whether raters can be judged against known labels or scores."""
    return int(has_gold(data)[data.rated].sum()) >= FEWEST_GOLD


def main_labels(data: Ratings) -> pd.Index:
    """The labels to speak of: the positive one of two, or else it and the commonest."""
    given = np.bincount(data.label, minlength=len(data.labels))
    first = np.arange(len(given)) == data.positive_class
    return data.labels[np.lexsort((-given, ~first))[: 1 if len(given) == 2 else MOST_LABELS]]


def colours(data: Ratings) -> list[str]:
    """Each label's colour in CSS, the same as in the figures."""
    return [to_hex(colour) for colour in label_colours(len(data.labels), data.ordered)]
