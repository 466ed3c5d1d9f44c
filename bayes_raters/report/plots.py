"""The report's own figures, drawn small so that their text can be read on a phone."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from bayes_raters.base.plots.style import COLOURS, GREY, count_ticks, new_figure, series_style
from bayes_raters.common.arrays import Floats
from bayes_raters.evaluation.jackknife import wilson

MOST_POINTS = 2_000
MOST_BARS = 100


def with_room(figure: Figure) -> Figure:
    """The figure, made taller by as much as long upright names would take from its axes."""
    names = [tick.get_text() for tick in figure.axes[0].get_xticklabels() if tick.get_rotation()]
    extra = 0.08 * max([0, *(len(name) - 8 for name in names)])
    figure.set_figheight(figure.get_figheight() + extra)
    return figure


def plot_calibration(bands: pd.DataFrame, prob: float, least: float = 0.0) -> Figure:
    """One model's rows of `Comparison.calibration`, with Wilson's intervals, from `least` up."""
    stated, right, cases = bands[["probability", "correct", "cases"]].to_numpy(float).T
    figure, axes = new_figure(3.7, 2.9)
    axes.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
    axes.vlines(stated, *wilson(right, cases, prob), COLOURS[0], alpha=0.45)
    axes.scatter(stated, right, 12 + 130 * cases / cases.sum(), COLOURS[0], zorder=3, clip_on=False)
    axes.set(xlabel="How sure it was", ylabel="How often it was right")
    axes.set(xlim=(max(least - 0.07, 0), 1.02), ylim=(0, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 10]))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(PercentFormatter(1, 0))
    axes.grid(alpha=0.2)
    return figure


def plot_skill(raters: pd.DataFrame) -> Figure:
    """Each rater's ``skill`` against their ``count``, with those who are ``marked`` set apart."""
    figure, axes = new_figure(4.6, 3.3)
    for n, name in enumerate(["Other raters", "Worth a look"]):
        if len(part := raters[raters["marked"] == bool(n)]):
            axes.scatter(
                part["count"], part["skill"], 26, alpha=0.9 if n else 0.5, linewidths=0, label=name,
                rasterized=len(part) > MOST_POINTS, **series_style(n),
            )  # fmt: skip
    axes.axhline(0, color=GREY, linestyle="--", linewidth=1)
    if raters["count"].max() > 30 * raters["count"].min():
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, 1.1 * raters["count"].max())
        count_ticks(axes.xaxis)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set(xlabel="Ratings given", ylabel="Skill")
    axes.set_ylim(top=1.03)
    axes.grid(alpha=0.2)
    if raters["marked"].any():
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def plot_scores(values: Floats) -> Figure:
    """A histogram of continuous ratings, with a bar for each score if they lie on a short grid."""
    figure, axes = new_figure(4.6, 2.4)
    step, (low, high) = np.diff(np.unique(values)).min(initial=np.inf), (values.min(), values.max())
    if 0 < (steps := (high - low) / step) <= MOST_BARS:
        edges = np.linspace(low - step / 2, high + step / 2, round(steps) + 2)
    else:
        edges = np.histogram_bin_edges(values, 30)
    axes.hist(values, edges.tolist(), color=COLOURS[0], rwidth=0.85)
    axes.set(xlabel="Score", ylabel="Ratings")
    count_ticks(axes.yaxis)
    return figure


def plot_trace(values: Floats) -> Figure:
    """The course of each chain of a chain × draw array, thinned to what the eye can follow."""
    figure, axes = new_figure(3.7, 2.3)
    kept = np.arange(0, values.shape[1], -(-values.shape[1] // 250))
    for n, chain in enumerate(values):
        axes.plot(kept, chain[kept], color=COLOURS[n % len(COLOURS)], linewidth=0.6, alpha=0.75)
    axes.set(xlabel="Draw", xlim=(0, values.shape[1]))
    return figure
