"""A reader study's answers: each rater's sensitivity and specificity, and kinds of rater."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import BY_CLASS
from bayes_raters.base.scores import ratio
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import DawidSkene
from bayes_raters.ensemble.graded import ratings_alone
from bayes_raters.evaluation.jackknife import wilson
from bayes_raters.evaluation.wording import counted, in_words
from bayes_raters.mrcl.model import MRCL
from bayes_raters.report.analysis import Analysis
from bayes_raters.report.on_raters import SHOWN
from bayes_raters.report.section import (
    Section,
    has_enough_gold,
    main_labels,
    number_form,
    rows,
    span,
)

MOST_ATTRIBUTES = 3
"""Each attribute takes a fit of its own."""
MOST_KINDS = 4


def accuracy(of: Analysis) -> Section | None:
    """Each rater's sensitivity and specificity: against gold, or else by the model."""
    data, gold = of.panel, has_enough_gold(of.panel)
    if gold:
        table = _against_gold(data, of.prob)
    elif of.dawid_skene and np.count_nonzero(data.rater_counts) > 1:
        table = of.dawid_skene.sensitivity_specificity(of.prob)
    else:
        return None
    known = table[["sensitivity", "specificity"]].notna().any(axis=1).groupby(level=0, sort=False)
    judged = pd.Series(data.rater_counts, data.raters)[known.any().to_numpy()]
    if (judged := judged[judged > 0]).empty:
        return None
    busiest = judged.index[np.sort(np.argsort(-judged.to_numpy(), kind="stable")[:SHOWN])]
    labels = {label: table.xs(label, level=-1).reindex(busiest) for label in main_labels(data)}
    label, first = next(iter(labels.items()))
    ranges = [
        f"{name} runs from {own.min():.0%} ({own.idxmin()}) to {own.max():.0%} ({own.idxmax()})"
        for name in BY_CLASS
        if len(own := first[name].dropna())
    ]
    among = f" among the {SHOWN} busiest raters" * (len(judged) > SHOWN)
    source = "Against gold" if gold else "By the model's estimate"
    facts = {
        "labels": {label: rows(own) for label, own in labels.items()},
        "gold": gold,
        "raters": counted(len(judged), "rater") if among else None,
    }
    return Section(f"{source}{among}, for “{label}”: {', and '.join(ranges)}.", facts)


def _against_gold(data: Ratings, prob: float) -> pd.DataFrame:
    """By rater and label, with Wilson's intervals. A rater's repeats of an item count once."""
    assert data.gold is not None
    shape, known = (len(data.raters), len(data.labels)), data.take(data.gold[data.item] >= 0)
    true = data.gold[known.item]

    def tally(label: np.ndarray, weight: np.ndarray) -> np.ndarray:
        cells = known.rater * shape[1] + label
        return np.bincount(cells, weight, shape[0] * shape[1]).reshape(shape)

    cases, said = tally(true, known.weight), tally(known.label, known.weight)
    hits = tally(true, known.weight * (true == known.label))
    others = cases.sum(axis=1, keepdims=True) - cases
    columns: dict[str, np.ndarray] = {}
    for name, (right, count) in {
        "sensitivity": (hits, cases),
        "specificity": (others - (said - hits), others),
    }.items():
        share = ratio(right, count, np.nan).clip(0, 1)
        lower, upper = wilson(share, count.clip(1), prob)
        columns |= {name: share, f"{name}_lower": lower, f"{name}_upper": upper}
        columns |= {f"{name}_right": right, f"{name}_cases": count}
    index = pd.MultiIndex.from_product([data.raters, data.labels])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)


def contrasts(of: Analysis) -> Section | None:
    """How kinds of rater differ: in severity on a scale, and otherwise in how often they err."""
    data = of.panel
    if not data.has_rater_ids or not (attributes := _attributes(data)):
        return None
    scale = data.continuous or data.graded
    gold = not scale and has_enough_gold(data)
    fit: Any
    if scale:
        # The ensemble's member ignores attributes, and so pulls the kinds towards each other.
        alone = replace(ratings_alone(data), rater_table=data.rater_table[attributes])
        fit = of.fit if of.has_measures else MRCL().fit(alone)
        quantities, form = ["severity"], f"+{number_form(data)}"
    else:
        fit = DawidSkene().fit(data, anchors="gold") if gold else of.dawid_skene
        quantities = [*BY_CLASS * (data.positive_class is not None), "accuracy"]
        form = "+z.1%"
    if fit is None:
        return None
    tables, notes = {}, []
    for attribute in attributes:
        try:
            tables[attribute] = pd.concat(fit.contrast(attribute, q, of.prob) for q in quantities)
        except InputError as error:
            notes.append(f"Raters could not be compared by {attribute}. {error}")
    if not tables:
        return Section(" ".join(notes))
    every = pd.concat(tables, names=["attribute"])
    clear = every[every["difference_lower"] * every["difference_upper"] > 0]
    clear = clear.iloc[np.argsort(-clear["difference"].abs().to_numpy(), kind="stable")]
    size = (lambda gap: f"{gap:{form[1:]}}") if scale else (lambda gap: f"{100 * gap:.1f}")
    sentences = []
    for (attribute, quantity, contrast), gap, *ends in clear.iloc[:2, :3].itertuples():
        first, pair, second = contrast.partition(" minus ")
        where = f"for “{first}” than for “{second}”" if pair else f"for each unit of {attribute}"
        low, high = (size(end) for end in sorted(map(abs, ends)))
        sentences.append(
            f"{quantity.capitalize()} is {size(abs(gap))} {'points ' * (not scale)}"
            f"({low} to {high}) {'higher' if gap > 0 else 'lower'} {where}."
        )
    none = f"Raters show no clear difference in {in_words(quantities)} by {in_words(tables)}."
    finding = " ".join(sentences) or none
    drawn = [
        {"attribute": name, "rows": rows(own), "axis": span(own.iloc[:, :3])}
        for name, own in tables.items()
    ]
    facts = {"tables": drawn, "form": form, "gold": gold, "scale": scale, "notes": notes}
    return Section(finding, facts)


def schools(of: Analysis) -> Section | None:
    """Groups of raters who rate alike, if there is more than one."""
    if of.dawid_skene is None:
        return None
    try:
        table = of.dawid_skene.schools()
    except InputError:  # Too few raters overlap to form any.
        return None
    if table["school"].nunique() < 2:
        return None
    found = [
        {
            "members": in_words(own.index, SHOWN),
            "within": own["agreement_within"].mean(),
            "between": own["agreement_between"].mean(),
        }
        for _, own in table.groupby("school")
    ]
    within, between = table[["agreement_within", "agreement_between"]].mean()
    finding = (
        f"The raters fall into {len(found)} schools. They agree {within:.0%} of the time within "
        f"their own, and {between:.0%} with the others."
    )
    return Section(finding, {"schools": found, "p_value": table["p_value"].max()}, caution=True)


def _attributes(data: Ratings) -> list[Any]:
    """The first attributes that are numbers, or that divide the raters into a few kinds."""
    active = data.rater_table[data.rater_counts > 0]
    usable = [
        name
        for name, column in active.items()
        if (kinds := column.nunique()) > 1
        and (column.dtype.kind in "iuf" or kinds <= min(MOST_KINDS, len(active) - 1))
    ]
    return usable[:MOST_ATTRIBUTES]
