"""Any table of a fit as a picture: a forest plot of estimates, or a heat map of a matrix."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_raters.base.plots.style import COLOURS, GREY, SEQUENTIAL, name_ticks, plain
from bayes_raters.common.errors import InputError, listing

_MARKED = {"observed": "Observed", "vote_share": "Share of votes"}
"""Columns that are marked beside an estimate, for comparison."""


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    return ax


def _names(index: pd.Index) -> list[str]:
    return [", ".join(map(str, key)) if index.nlevels > 1 else str(key) for key in index]


def _heading(index: pd.Index) -> str:
    return plain(", ".join(str(n).replace("_", " ") for n in index.names if n).capitalize())


def forest(table: pd.DataFrame, column: str, prob: float, most: int, ax: Axes | None) -> Axes:
    """A row for each estimate, with its interval. Of too many, those furthest from the middle."""
    numeric = table.select_dtypes("number").columns
    if column not in numeric:
        raise InputError(f"The table has no column {column!r}. Use: {listing(numeric, 20)}.")
    table, heading = table.dropna(subset=column), _heading(table.index)
    if len(table) > most:
        apart = table[column] - table.get("observed", table[column].median())
        order = np.lexsort((-apart.abs(), table.get("p_value", 0 * apart)))
        heading += f" ({most} of {len(table):,})"
        table = table.iloc[np.sort(order[:most])]
    ax, rows = _axes(ax, 5.5, 1.2 + 0.22 * max(len(table), 4)), np.arange(len(table))
    label = column.replace("_", " ").capitalize()
    if f"{column}_lower" in table:
        ax.hlines(rows, table[f"{column}_lower"], table[f"{column}_upper"], COLOURS[0], lw=1.5)
        approximate = "approximate " * (
            "interval" in table and "Laplace" in table["interval"].iloc[0]
        )
        label += f", with {approximate}{100 * prob:g}% interval"
    ax.plot(table[column], rows, "o", color=COLOURS[0], ms=5, label=label.partition(",")[0])
    for name in _MARKED.keys() & set(table):
        ax.plot(table[name], rows, "x", color=COLOURS[5], ms=6, mew=1.5, label=_MARKED[name])
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderpad=0)
    if table.filter(like=column).min(axis=None) < 0 < table.filter(like=column).max(axis=None):
        ax.axvline(0, color=GREY, linestyle="--", linewidth=0.8, zorder=0)
    ax.set_yticks(rows, [plain(name, 40) for name in _names(table.index)])
    ax.set(xlabel=label, ylabel=heading, ylim=(len(table) - 0.4, -0.6))
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="x", alpha=0.2)
    return ax


def heat_map(table: pd.DataFrame, most: int, ax: Axes | None) -> Axes:
    """The first rows of a table of probabilities, with their figures where there is room."""
    shown = table.iloc[:most]
    ax = _axes(ax, 2.8 + 0.5 * min(shown.shape[1], 12), 1.2 + 0.25 * max(len(shown), 4))
    image: Any = ax.imshow(shown, cmap=SEQUENTIAL, vmin=0, vmax=1, aspect="auto")
    for (row, place), value in np.ndenumerate(shown.to_numpy() if shown.shape[1] <= 12 else []):
        shade = "white" if value < 0.6 else "black"
        ax.text(place, row, f"{value:.2f}", ha="center", va="center", color=shade, fontsize=8)
    name_ticks(ax.xaxis, _names(shown.columns))
    name_ticks(ax.yaxis, _names(shown.index), most)
    more = f" (the first {most} of {len(table):,})" * (len(table) > most)
    ax.set(xlabel=_heading(table.columns), ylabel=_heading(table.index) + more)
    ax.figure.colorbar(image, ax=ax, label="Probability")
    return ax
