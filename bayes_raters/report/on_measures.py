"""The sections that measure raters and items on a scale, from MRCL's tables."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.wording import counted, in_words
from bayes_raters.mrcl.results.fit import MRCLFit
from bayes_raters.report.on_raters import LISTED, SHOWN, excerpt, standing_out
from bayes_raters.report.outliers import FEWEST, Colleagues
from bayes_raters.report.section import Section, number_form, rows, span

FOLLOWS, NOISY, BIASED = 0.5, 2, 0.5
"""A rater's scale use, noise over the median rater's, and bias over the ratings' spread."""
MISFIT = 1.5
"""The usual upper bound on infit and outfit (Linacre, 2002)."""


def raters(data: Ratings, fit: MRCLFit, prob: float = INTERVAL) -> Section:
    """For scores: each rater's bias, use of the scale and noise."""
    shared = Colleagues.of(data).data.rater_counts
    if not shared.any():
        return Section("No item has two raters, so raters cannot be compared.")
    table = fit.severities(prob=prob).assign(count=data.rater_counts, judged=shared >= FEWEST)
    table = table[table["count"] > 0].copy()
    ends = ["severity", "severity_upper", "severity_lower"]
    table[["bias", "bias_lower", "bias_upper"]] = -table[ends].to_numpy()
    noise = table["noise"].median()
    large = BIASED * max(data.values.std(), noise)
    marks = {
        "Hardly follows the items": table["scale_use_upper"] < FOLLOWS,
        "Noisy": table["noise_lower"] > NOISY * noise * table["scale_use"].clip(lower=1),
        "Scores high": table["bias_lower"] > large,
        "Scores low": table["bias_upper"] < -large,
    }
    table = _marked(table, marks, table["bias"].abs())
    form = number_form(data)
    finding = standing_out(table, "noisy, far from the others or hardly following the items")
    finding += (
        f" The typical rater is {table['bias'].abs().median():{form}} above or below the average "
        f"one, and their noise is {noise:{form}}."
    )
    facts = _listed(table, "bias") | {"form": form, "fewest": FEWEST}
    return Section(finding, facts, bool(table["marked"].any()), "scorers")


def items(data: Ratings, fit: MRCLFit, prob: float = INTERVAL) -> Section:
    """For scores: the items whose intervals are widest."""
    table, form = fit.item_scores(prob=prob), number_form(data)
    width = table["score_upper"] - table["score_lower"]
    widest = table.loc[width.nlargest(SHOWN).index]
    shown, text = rows(widest), data.item_table.text
    for row, item in zip(shown, data.items.get_indexer(widest.index), strict=True):
        row["given"] = np.sort(data.values[data.item == item])
        row["text"] = "" if text is None else excerpt(str(text.iloc[item]))
        row["gold"] = np.nan if data.gold_scores is None else data.gold_scores[item]
    finding = (
        f"A typical item's score is known to within {width.median() / 2:{form}} either way, and "
        f"the least certain to within {width.max() / 2:{form}}. The items' scores run from "
        f"{table['score'].min():{form}} to {table['score'].max():{form}}."
    )
    every = np.r_[data.values, widest["score_lower"], widest["score_upper"]]
    facts = {"shown": shown, "axis": (every.min(), every.max()), "form": form}
    return Section(finding, facts, bool(width.median() / 2 > table["score"].std()), "scores")


def rasch(data: Ratings, fit: MRCLFit, prob: float = INTERVAL) -> Section:
    """For grades: items' scores, raters' severities and misfit, and the reliability of both."""
    reliability, scores = (
        fit.reliability(prob=prob),
        fit.item_scores(prob=prob).sort_values("score"),
    )
    ends = scores if len(scores) <= SHOWN else scores.iloc[np.r_[: SHOWN // 2, -SHOWN // 2 : 0]]
    measured = reliability.loc["items", "reliability"]
    finding = f"The items' scores have a reliability of {measured:.2f}."
    facts: dict[str, Any] = {
        "reliability": rows(reliability[: 1 + data.has_rater_ids]),
        "scores": rows(ends[::-1]),
        "range": span(ends["score_lower"], ends["score_upper"]),
        "items": len(scores),
        "shown": [],
    }
    if not data.has_rater_ids:
        return Section(finding, facts)
    table = fit.severities(prob=prob).assign(
        count=data.rater_counts, judged=Colleagues.of(data).data.rater_counts >= FEWEST
    )
    table = table.join(fit.misfit(prob=prob).drop(columns="interval"), how="inner")
    erratic = table[["infit_lower", "outfit_lower"]].max(axis=1) > MISFIT
    table = _marked(table, {"Erratic": erratic}, table["severity"].abs())
    severity, marked = table["severity"], table.index[table["marked"]]
    if len(table) > 1:
        finding += (
            f" The harshest rater, {severity.idxmax()}, is {np.ptp(severity):.1f} logits from the "
            f"most lenient, {severity.idxmin()}."
        )
    if len(marked):
        finding += f" More erratic than the model expects: {in_words(marked, 3)}."
    facts |= _listed(table, "severity") | {"misfit": MISFIT}
    return Section(finding, facts, caution=bool(len(marked)))


def covariates(data: Ratings, fit: MRCLFit, prob: float = INTERVAL) -> Section:
    """How the circumstances of a single rating move it."""
    if "covariate_weights" not in fit.posterior:
        return Section("No covariate varies between the ratings, so none has an effect to show.")
    table = fit.covariate_effects(prob=prob)
    if table.index.nlevels > 1:
        table.index = pd.Index([f"{name}, towards “{label}”" for name, label in table.index])
    table["clear"] = table["effect_lower"] * table["effect_upper"] > 0
    table = table.iloc[np.lexsort((-table["effect"].abs(), ~table["clear"]))]
    form = number_form(data, 3)
    clear = [f"{name} ({size:+{form}})" for name, size in table["effect"][table["clear"]].items()]
    finding = "No covariate has a clear effect on the ratings."
    if clear:
        finding = (
            f"With the item and the rater allowed for, ratings move with {in_words(clear, 3)}."
        )
    return Section(finding, _listed(table, "effect") | {"form": form})


def drift(data: Ratings, fit: MRCLFit, prob: float = INTERVAL) -> Section:
    """The raters who changed between the earlier and the later half of their work."""
    table = fit.drift(prob=prob).assign(count=data.rater_counts, judged=True)[data.rater_counts > 0]
    table = _marked(table, {"Drifts": table["drifts"]}, table["skill_change"].abs())
    marked = table.index[table["marked"]]
    finding = "No rater clearly changed over time."
    if len(marked):
        finding = (
            f"{len(marked):,} of {counted(len(table), 'rater')} changed over time: "
            f"{in_words(marked, 3)}."
        )
    facts = _listed(table, "skill_change") | {"form": number_form(data)}
    return Section(finding, facts, caution=bool(len(marked)))


def _marked(table: pd.DataFrame, marks: dict[str, pd.Series], size: pd.Series) -> pd.DataFrame:
    """The raters with the ``marks`` that the ``judged`` earn: the marked first, then by `size`."""
    earned = pd.DataFrame(marks).to_numpy(bool) & table[["judged"]].to_numpy(bool)
    names = [[name for name, has in zip(marks, row, strict=True) if has] for row in earned]
    table = table.assign(marks=names, marked=earned.any(axis=1), size=size)
    return table.sort_values(["marked", "judged", "size"], ascending=False)


def _listed(table: pd.DataFrame, column: str) -> dict[str, Any]:
    """The first rows with an axis for their `column`, and the rows for a table of figures."""
    first = table[:SHOWN]
    axis = span(first[f"{column}_lower"], first[f"{column}_upper"])
    return {"shown": rows(first), "axis": axis, "every": rows(table[:LISTED]), "total": len(table)}
