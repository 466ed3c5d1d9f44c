"""Shares, means and their differences, as the reference raters would give them."""

import logging
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL, tails
from bayes_raters.base.per_question import each
from bayes_raters.base.scores import leaders, ratio
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.data.items import Items
from bayes_raters.data.questions import Questions, stacked
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.reference.prediction_powered import Verdicts, powered_means
from bayes_raters.evaluation.reference.randomness import imbalance
from bayes_raters.evaluation.reference.score_intervals import (
    FEWEST_GROUPS,
    SHARE,
    Limits,
    Sampling,
    difference,
    sample_means,
)
from bayes_raters.evaluation.reference.sides import Raters, Sides, item_means, label_values

log = logging.getLogger("bayes_raters")

MAX_LEVELS = 1_000
FEW = 10
"""With fewer sampled units than this, an interval leans on the normal distribution."""
_CHOICES = {"statistic": ("share", "at_least", "mean"), "target": ("majority", "ratings")}


class Estimates(NamedTuple):
    """A table of `estimate`, the reasons to doubt it, and whether the sample looks random."""

    table: pd.DataFrame
    cautions: list[str]
    random: bool


def estimate(
    data: Ratings | Questions[Ratings],
    reference: Raters,
    *,
    by: Hashable = None,
    statistic: str | None = None,
    differences: bool = False,
    judges: Raters = None,
    target: str = "majority",
    prob: float = INTERVAL,
) -> pd.DataFrame:
    """What the reference raters would say of all the items, by prediction-powered inference.

    The reference must have rated a random sample of the items, or of those in each level of `by`.
    The judges may be wrong in any way: good ones narrow the intervals and bad ones do not. A sample
    that is plainly not random, or very small, is logged as a warning.

    Parameters
    ----------
    reference
        The raters whose view counts: their ids, ``"kind=human"`` for those with that attribute,
        or ``"gold"`` for the known labels.
    by
        Estimate each level apart: a column of the items, such as the system, or ``"group"``.
    statistic
        ``"share"`` of each label, the default for classes and grades; the share that is
        ``"at_least"`` each grade; or the ``"mean"``, the default for continuous scores.
    differences
        Give each level of `by` minus each later one. Levels that share groups are paired by them.
        Each row uses the judges only if they help it, so it may not be the gap of two estimates.
    judges
        The raters who help, named as `reference` is. By default, all the others.
    target
        Where an item has several reference raters, shares count its ``"majority"`` label (the
        median, for grades), or else all its ``"ratings"``. A mean is always that of the ratings.
    prob
        The confidence level of the intervals.

    Returns
    -------
    DataFrame
        A row per level and label. `share`, `mean` or `difference` has a `_lower` and an `_upper`
        bound, and `judges_alone` is the uncorrected figure. Except for differences,
        `reference_items` is the size of the sample, and `effective_items` how many the reference
        would have to rate to get as narrow an interval without judges.

    Examples
    --------
    A lenient judge passes 80% of 1,000 answers, and Ann checks every tenth.

    >>> ann = np.tile(np.repeat([0, 1, 1, 0, 1], 10), 20)
    >>> judge = np.tile(np.repeat([0, 1, 1, 1, 1], 10), 20)
    >>> data = Ratings.from_wide({"ann": np.where(np.arange(1000) % 10, np.nan, ann), "llm": judge})
    >>> estimate(data, ["ann"]).loc[1, ["share", "judges_alone"]].round(2).tolist()
    [0.6, 0.8]
    """

    def table(question: Hashable, own: Ratings) -> pd.DataFrame:
        sides = Sides.of(own, reference, judges)
        found = estimates(sides, by, statistic, differences, target, prob)
        for caution in found.cautions:
            log.warning("%s%s", "" if question is None else f"Question {question!r}: ", caution)
        return found.table

    return stacked(each(data, table)) if isinstance(data, Questions) else table(None, data)


def estimates(
    sides: Sides,
    by: Hashable = None,
    statistic: str | None = None,
    differences: bool = False,
    target: str = "majority",
    prob: float = INTERVAL,
) -> Estimates:
    """`estimate` for one question."""
    tails(prob)
    data = sides.reference
    statistic = statistic or ("mean" if data.continuous else "share")
    statistic = str(statistic).replace("-", "_")
    for name, value in {"statistic": statistic, "target": target}.items():
        if value not in _CHOICES[name]:
            raise InputError(f"{name} is {value!r}: give one of {listing(_CHOICES[name])}.")
    level, levels = item_levels(data.item_table, by)
    if differences and len(levels) < 2:
        raise InputError(f"Differences need two levels or more. Name a column with {option('by')}.")
    sampling = Sampling.of(data, level, sides.sampled)
    outcomes, labels, coding, limits = _outcomes(data, statistic, target)

    verdicts = Verdicts.of(sides.judges, coding, sampling)
    alone = [sample_means(outcome, sampling, limits, prob) for outcome in outcomes.T]
    powered = powered_means(outcomes, verdicts, sampling, limits, prob)
    name, keys = "mean" if statistic == "mean" else "share", {} if by is None else {by: levels}
    uncorrected = sampling.means(_outcomes(sides.judges, statistic, target)[0])
    # Each is an estimate and its reach down and up, by row and outcome.
    candidates = [np.dstack([[m.estimate, *m.reach] for m in means]) for means in (powered, alone)]
    if differences:
        first, second = np.triu_indices(len(levels), 1)
        name, keys = "difference", {by: levels[first], "versus": levels[second]}
        uncorrected = uncorrected[first] - uncorrected[second]
        candidates = [
            np.dstack([difference(m, sampling, first, second) for m in means])
            for means in (powered, alone)
        ]
    widths = [candidate[1:].sum(axis=0) for candidate in candidates]
    helped = widths[0] < widths[1] - 1e-12
    centre, down, up = np.where(helped, *candidates)
    point = centre if differences else _coherent(centre, statistic)
    columns = {
        name: point,
        f"{name}_lower": np.minimum(centre - down, point),
        f"{name}_upper": np.maximum(centre + up, point),
        "judges_alone": uncorrected,
    }
    if not differences:
        size = sampling.sample_size[:, None] * np.ones_like(helped)
        gain = np.divide(widths[1], widths[0], out=np.ones_like(point), where=helped)
        columns |= {"reference_items": size, "effective_items": np.rint(size * gain**2).astype(int)}
    table = {key: values.ravel() for key, values in columns.items()}
    aspect = imbalance(verdicts, data.item_table, sampling)
    cautions = _cautions(aspect, data.item_table, sampling, by, levels)
    return Estimates(pd.DataFrame(table, _index(keys, labels)), cautions, not aspect)


def item_levels(items: Items, by: Hashable) -> tuple[Ints, pd.Index]:
    """Each item's level of `by`, and the levels. Items that have none form a last level, NaN."""
    if by is None:
        return np.zeros(len(items), np.intp), pd.Index(["all"])
    level, levels = items.column(by).factorize(sort=True, use_na_sentinel=False)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"{by!r} has {len(levels):,} different values. Give {option('by')} a column of at "
            f"most {MAX_LEVELS:,} categories."
        )
    return level, levels


def _outcomes(
    data: Ratings, statistic: str, target: str
) -> tuple[Floats, pd.Index | None, Floats, Limits]:
    """Item × outcome, NaN if unrated; their labels; how judges' labels are coded; and the scale."""
    if statistic == "mean":
        values = label_values(data)[:, None]
        return item_means(data, values), None, values, Limits.of(values, data.continuous)
    data.require_classes("A share of each label")
    data.require_disagreement()
    if statistic == "at_least":
        label_values(data)
    graded, one_hot = data.ordered or statistic == "at_least", np.eye(len(data.labels))
    coding = np.tril(np.ones_like(one_hot))[:, 1:] if graded else one_hot
    shares = item_means(data, coding)
    if target == "majority" and graded:
        shares = (1 + np.sign((shares - 0.5).round(9))) / 2
    elif target == "majority":
        shares = ratio(leaders(shares), leaders(shares).sum(axis=1, keepdims=True), np.nan)
    if statistic == "at_least":
        return shares, data.labels[1:].rename("at_least"), coding, SHARE
    if graded:
        shares = -np.diff(shares, axis=1, prepend=1, append=0) + 0.0
    return shares, data.labels.rename("label"), coding, SHARE


def _coherent(estimates: Floats, statistic: str) -> Floats:
    """Each label is estimated on its own, so shares may not quite sum to 1, or fall in order."""
    if statistic == "share":
        return ratio(estimates, estimates.sum(axis=1, keepdims=True), np.nan)
    return -np.sort(-estimates, axis=1)


def _index(keys: dict[Any, pd.Index], labels: pd.Index | None) -> pd.Index:
    """Every label within every level, or pair of levels."""
    if not keys:
        return pd.Index(["all"], name="items") if labels is None else labels
    count = 1 if labels is None else len(labels)
    arrays = [values.repeat(count).rename(name) for name, values in keys.items()]
    if labels is not None:
        arrays.append(labels[np.arange(len(arrays[0])) % count])
    return pd.MultiIndex.from_arrays(arrays) if len(arrays) > 1 else arrays[0]


def _cautions(
    aspect: str | None, items: Items, sampling: Sampling, by: Hashable, levels: pd.Index
) -> list[str]:
    cautions, unit = [], "group" if sampling.grouped else "item"
    if aspect:
        cautions.append(
            f"The reference's items are not a random sample: they differ from the others in "
            f"{aspect}. The estimates may be wrong by more than their intervals show. Have the "
            "reference rate items drawn at random, and leave out its ratings of any others."
        )
    sampled_units = np.diff((sampling.totals(sampling.sampled) > 0).indptr)
    where = {
        "no items{}, so there is no estimate": sampled_units == 0,
        f"fewer than {FEW} {unit}s{{}}, so the intervals are rough": (
            (sampled_units > 0) & (sampled_units < FEW)
        ),
    }
    for fault, found in where.items():
        if found.any():
            place = "" if by is None else f" of {by} {listing(levels[found])}"
            cautions.append(f"The reference rated {fault.format(place)}.")
    groups = 0 if items.group is None else items.group.groupby(sampling.level).nunique().max()
    if 1 < groups < FEWEST_GROUPS:
        cautions.append(
            f"It takes {FEWEST_GROUPS} groups to show how groups vary, so the intervals hold for "
            f"more items from these {groups} groups, and not for new groups."
        )
    return cautions
