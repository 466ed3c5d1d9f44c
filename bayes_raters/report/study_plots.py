"""The figures of the two papers' studies. Each function returns a matplotlib figure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bayes_raters.base.plots.style import (
    COLOURS,
    GREY,
    SEQUENTIAL,
    add_legend,
    count_ticks,
    label_colours,
    name_ticks,
    new_figure,
    series_style,
)
from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError, listing
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.rivals.baselines import COMMONEST
from bayes_raters.evaluation.studies.mrcl_study import MRCLStudy
from bayes_raters.evaluation.studies.sparse_labelling import SparseLabelling
from bayes_raters.evaluation.studies.study_result import Study
from bayes_raters.evaluation.studies.weighted_vote_study import VOTES, WeightedVoteStudy

MOST_NAMED = 40
MOST_CELLS = 300


def study_figures(study: Study) -> dict[str, Figure]:
    """Every figure of a study, by name.

    Examples
    --------
    >>> import bayes_raters as br
    >>> study = br.weighted_vote_study(br.simulate_weighted_vote(random_seed=0), tune=False)
    >>> list(br.study_figures(study))
    ['thresholds', 'comparison']
    """
    match study:
        case MRCLStudy():
            figures = {
                "rating_matrix": plot_rating_matrix(study.consensus.data),
                "ratings_per_rater": plot_ratings_per_rater(study.consensus.data),
                "rater_f1": plot_rater_f1(study),
                "class_f1": plot_class_f1(study),
                "comparison": plot_comparison(study.consensus),
            }
            if study.importance:
                figures["importance"] = plot_importance(study.tables()["importance"])
            return figures
        case SparseLabelling():
            return {"sweep": plot_sparse_labelling(study)}
        case WeightedVoteStudy():
            comparison = plot_comparison(study.comparison)
            return {"thresholds": plot_thresholds(study), "comparison": comparison}
    raise InputError(
        "Give the result of br.mrcl_study, br.sparse_labelling or br.weighted_vote_study."
    )


def plot_comparison(result: Comparison) -> Figure:
    """Each model's consensus loss, and its paired distance from the best, with 90% intervals."""
    table = result.table
    figure, panels = new_figure(8, 1.2 + 0.32 * len(table), 2, sharey=True)
    titles = {"consensus_loss": "Consensus loss", "difference": "Behind the best (paired)"}
    for axes, (column, title) in zip(panels, titles.items(), strict=True):
        rows = np.arange(len(table))
        colours = [GREY if name == COMMONEST else COLOURS[0] for name in table.index]
        axes.hlines(rows, table[f"{column}_lower"], table[f"{column}_upper"], colours)
        axes.scatter(table[column], rows, c=colours, zorder=3)
        axes.set(xlabel=title, ylim=(len(table) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(axis="x", alpha=0.3)
    panels[1].axvline(0, color=GREY, linewidth=1)
    name_ticks(panels[0].yaxis, list(table.index), len(table))
    return figure


def plot_rating_matrix(data: Ratings) -> Figure:
    """Who gave which label to which item. In a large design, neighbours share a cell."""
    raters, items = _busiest_first(data), data.rated
    shape = min(len(items), MOST_CELLS), min(len(raters), MOST_CELLS)
    column = np.empty(len(data.raters), np.intp)
    column[raters] = np.arange(len(raters)) * shape[1] // len(raters)
    row = np.searchsorted(items, data.item) * shape[0] // len(items)
    cells = np.full(shape, np.nan)
    # Shuffled, so that a shared cell shows a fair sample of its ratings.
    order = np.random.default_rng(0).permutation(len(data))
    cells[row[order], column[data.rater[order]]] = data.label[order]

    figure, axes = new_figure(8, 5.5)
    colours = label_colours(len(data.labels), data.ordered)
    axes.imshow(
        cells,
        ListedColormap(colours),
        vmin=-0.5,
        vmax=len(colours) - 0.5,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, len(raters) - 0.5, len(items) - 0.5, -0.5),
    )
    name_ticks(axes.xaxis, list(data.raters[raters]), MOST_NAMED)
    name_ticks(axes.yaxis, list(data.items[items]), 20)
    axes.set(xlabel=f"{len(raters):,} raters, busiest first", ylabel=f"{len(items):,} items")
    _label_key(figure, data)
    return figure


def plot_ratings_per_rater(data: Ratings) -> Figure:
    """How many ratings each rater gave, split by label."""
    raters, classes = _busiest_first(data), len(data.labels)
    cells = np.bincount(data.rater * classes + data.label, minlength=len(data.raters) * classes)
    tops = cells.reshape(-1, classes)[raters].cumsum(axis=1).T
    figure, axes = new_figure(8, 4)
    for top, colour in zip(tops[::-1], label_colours(classes, data.ordered)[::-1], strict=True):
        if len(raters) <= MOST_NAMED:
            axes.bar(range(len(raters)), top, color=colour)
        else:
            axes.stairs(top, np.arange(len(raters) + 1) - 0.5, fill=True, color=colour)
    name_ticks(axes.xaxis, list(data.raters[raters]), MOST_NAMED)
    axes.set(xlabel=f"{len(raters):,} raters, busiest first", ylabel="Ratings")
    axes.set_xlim(-0.6, len(raters) - 0.4)
    count_ticks(axes.yaxis)
    _label_key(figure, data)
    return figure


def plot_rater_f1(study: MRCLStudy, models: Sequence[str] | None = None) -> Figure:
    """Each rater's F1, by default under the reference and per-rater logistic regression.

    Where raters are too many to name, each model's scores are drawn in rising order.
    """
    names = list(study.gpe.index)
    if models is None:
        models = [
            study.reference,
            *[n for n in ("per-rater logistic", *names[1:]) if n in names][:1],
        ]
    if unknown := [name for name in models if name not in names]:
        raise InputError(f"The study has no model {listing(unknown)}. Use {listing(names, 12)}.")
    scores = [study.per_rater.loc[name, "f1"] for name in models]
    raters = len(scores[0])
    figure, axes = new_figure(8, 4)
    if raters <= MOST_NAMED:
        order = np.argsort(-scores[0].to_numpy(), kind="stable")
        values = np.array(scores)[:, order]
        axes.vlines(range(raters), values.min(axis=0), values.max(axis=0), GREY, linewidth=1)
        handles = [
            axes.scatter(range(raters), v, zorder=3, **series_style(n))
            for n, v in enumerate(values)
        ]
        name_ticks(axes.xaxis, list(scores[0].index[order]), MOST_NAMED)
        axes.set(xlabel="Rater", xlim=(-0.6, raters - 0.4))
    else:
        percent = np.linspace(0, 100, raters)
        handles = [
            axes.plot(percent, np.sort(f1), markevery=0.1, **series_style(n))[0]
            for n, f1 in enumerate(scores)
        ]
        axes.set_xlabel(f"Percentile of the {raters:,} raters")
    axes.set(ylabel="Macro F1 of the rater's own labels", ylim=(-0.02, 1.02))
    axes.grid(axis="y", alpha=0.3)
    add_legend(figure, handles, models)
    return figure


def plot_class_f1(study: MRCLStudy) -> Figure:
    """The global F1 of each label under each model."""
    models, labels = list(study.gpe.index), list(study.consensus.data.labels)
    f1 = study.per_class["f1"].to_numpy().reshape(len(models), len(labels))
    figure, axes = new_figure(min(4 + 0.7 * len(labels), 11), 1.6 + 0.35 * len(models))
    image = axes.imshow(f1, SEQUENTIAL, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for (row, column), value in np.ndenumerate(f1) if len(labels) <= 15 else ():
        text, ink = "–" if np.isnan(value) else f"{value:.2f}", "white" if value < 0.55 else "black"
        axes.text(column, row, text, color=ink, ha="center", va="center", fontsize=9)
    name_ticks(axes.xaxis, labels, MOST_NAMED)
    name_ticks(axes.yaxis, models, len(models))
    if max(len(str(label)) for label in labels) > 7:
        axes.tick_params(axis="x", labelrotation=90)
    axes.set_xlabel("Label")
    figure.colorbar(image, label="F1 of the consensus")
    return figure


def plot_importance(importance: pd.DataFrame, features: int = 30) -> Figure:
    """A rater × feature table of importance as a map of its most important features."""
    sizes = importance.to_numpy(float)
    top = np.argsort(-sizes.mean(axis=0), kind="stable")[:features]
    # Raters who stress the same features go side by side.
    shown = sizes[:, top]
    centred = shown - shown.mean(axis=0)
    order = np.argsort(centred @ np.linalg.svd(centred, full_matrices=False)[2][:1].sum(axis=0))
    figure, axes = new_figure(8.5, 2 + 0.17 * max(len(top), 8))
    image = axes.imshow(shown[order].T, SEQUENTIAL, vmin=0, aspect="auto", interpolation="nearest")
    name_ticks(axes.xaxis, list(importance.index[order]), 30)
    name_ticks(axes.yaxis, list(importance.columns[top]), features)
    axes.set_xlabel(f"{len(sizes):,} raters, similar ones together")
    axes.set_ylabel(f"Top {len(top)} features" if len(top) < sizes.shape[1] else "Feature")
    figure.colorbar(image, label="Size of the weight")
    return figure


def plot_sparse_labelling(result: SparseLabelling) -> Figure:
    """Consensus loss against raters per item, with the 90% interval of each point."""
    figure, axes = new_figure(8, 4)
    models, handles = list(result.table.index.unique("model")), []
    sizes = np.array(list(result.comparisons))
    for n, name in enumerate(models):
        rows = result.table.xs(name, level="model")
        style = {"color": GREY, "linestyle": "--"} if name == COMMONEST else series_style(n)
        k = sizes + (n - (len(models) - 1) / 2) * 0.012 * max(np.ptp(sizes), 1)
        ends = rows["consensus_loss_lower"], rows["consensus_loss_upper"]
        axes.vlines(k, *ends, style["color"], alpha=0.4)
        handles += axes.plot(k, rows["consensus_loss"], **style)
    axes.set(xlabel="Raters per item", ylabel="Consensus loss", xticks=sizes)
    axes.grid(axis="y", alpha=0.3)
    add_legend(figure, handles, models)
    return figure


def plot_thresholds(study: WeightedVoteStudy) -> Figure:
    """The paper's Figure 1, beside what the fewer undecided items cost in errors."""
    table = study.thresholds
    titles = {
        "no_majority": "Items with no majority",
        "held_out_loss": "Held-out loss where there is one",
    } | ({"accuracy": "Accuracy on gold where there is one"} if study.on_gold else {})
    figure, panels = new_figure(1.6 + 3.2 * len(titles), 3.6, len(titles), sharex=True)
    for axes, (column, title) in zip(panels, titles.items(), strict=True):
        handles = [
            axes.plot(table[f"{column}_{vote}"], markersize=7 - 3 * n, **series_style(n))[0]
            for n, vote in enumerate(VOTES)
        ]
        axes.set(xlabel="Threshold", ylabel=title)
        axes.grid(axis="y", alpha=0.3)
    for axes in panels[:2]:
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    count_ticks(panels[0].yaxis)
    add_legend(figure, handles, VOTES)
    return figure


def _busiest_first(data: Ratings) -> Ints:
    return np.argsort(-data.rater_counts, kind="stable")[: np.count_nonzero(data.rater_counts)]


def _label_key(figure: Figure, data: Ratings) -> None:
    colours = label_colours(len(data.labels), data.ordered)
    if len(colours) <= 14:
        add_legend(figure, [Patch(color=c) for c in colours], list(data.labels), "Label")
    else:
        scale = ScalarMappable(Normalize(-0.5, len(colours) - 0.5), ListedColormap(colours))
        name_ticks(figure.colorbar(scale, ax=figure.axes[0]).ax.yaxis, list(data.labels), 20)
