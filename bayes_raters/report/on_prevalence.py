"""The first section: how common each label is, or the mean score, corrected for raters' errors."""

from typing import Any

import pandas as pd

from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import DawidSkeneFit
from bayes_raters.evaluation.reference.estimate import estimates
from bayes_raters.evaluation.reference.sides import GOLD, Sides
from bayes_raters.evaluation.wording import in_words
from bayes_raters.report.analysis import Analysis
from bayes_raters.report.section import (
    Section,
    has_enough_gold,
    main_labels,
    number_form,
    rows,
    span,
)

MOST_ROWS = 30
MOST_PAIRED = 5
"""With up to this many levels, every difference between them is shown."""
_ENDS = ["value", "value_lower", "value_upper"]


def prevalence(of: Analysis) -> Section | None:
    """The labels' shares or the mean score: by the reference, else by gold, else by the model."""
    data = of.data
    if of.sides is not None:
        return _by_reference(of, of.sides, GOLD if of.reference_is_gold else "the reference raters")
    if has_enough_gold(data):
        sides = Sides.of(data, GOLD)
        # Known labels are often chosen for being clear, and then say nothing of the rest.
        if estimates(sides).random:
            return _by_reference(of, sides, GOLD)
    if of.dawid_skene is not None:
        return _by_model(of, of.dawid_skene)
    return None if of.by is None else Section(f"Estimates by {of.by} need a reference, or gold.")


def _by_reference(of: Analysis, sides: Sides, source: str) -> Section:
    data, results = of.data, []

    def table(statistic: str, by: Any = None, differences: bool = False) -> pd.DataFrame:
        results.append(estimates(sides, by, statistic, differences, prob=of.prob))
        return results[-1].table.iloc[:, :4].set_axis([*_ENDS, "raw"], axis=1)

    scored = (data.continuous or data.graded) and data.labels.dtype.kind in "iuf"
    statistic, form = ("mean", number_form(data)) if scored else ("share", ".1%")
    overall = table(statistic)
    if scored:
        row = overall.iloc[0]
        answer, raw = f"the mean score is {_with_interval(row, form)}", f"{row['raw']:{form}}"
        tables = [_drawn("Mean score", overall.set_axis(["All items"]), form)]
    else:
        (answer, raw), tables = _shares_in_words(overall, data), [_drawn("Label", overall)]
    others = "raters" if of.sides is None else "judges"
    finding = f"Going by {source}, {answer}. The {others} alone would say {raw}."
    if of.by is not None:
        levels = _by_label(table(statistic, of.by), data)
        tables += _by_level(levels, of.by, form)
        finding += _extremes(levels, of.by, form)
        if 1 < len(next(iter(levels.values()))) <= MOST_PAIRED:
            for name, gaps in _by_label(table(statistic, of.by, True), data).items():
                pairs = [f"{first} minus {second}" for first, second in gaps.index]
                tables.append(_drawn(f"Differences in {name}", gaps.set_axis(pairs), f"+{form}"))
    if scored and not data.continuous:
        tables.append(_drawn("Grade", table("share")))
    # With levels, the sample need only be random within each.
    within = results[of.by is not None]
    notes = dict.fromkeys(note for result in results for note in result.cautions)
    if doubt := not all(result.random for result in results):
        finding += f" {(results[0] if within.random else within).cautions[0]}"
    facts = {
        "tables": tables,
        "source": source,
        "others": others,
        "raw": f"{others} alone",
        "checked": sides.sampled.sum(),
        "total": len(sides.sampled),
        "notes": [note for note in notes if note not in finding],
    }
    return Section(finding, facts, caution=doubt)


def _by_model(of: Analysis, fit: DawidSkeneFit) -> Section:
    def table(**by: Any) -> pd.DataFrame:
        found = fit.prevalence(prob=of.prob, **by)
        columns = ["prevalence", "prevalence_lower", "prevalence_upper", "vote_share"]
        return found[columns].set_axis([*_ENDS, "raw"], axis=1)

    tables = [_drawn("Label", overall := table())]
    answer, raw = _shares_in_words(overall, of.data)
    finding = f"Corrected for raters' mistakes, {answer}. Counting the ratings would say {raw}."
    if of.by is not None:
        levels = _by_label(table(by=of.by), of.data)
        tables += _by_level(levels, of.by, ".1%")
        finding += _extremes(levels, of.by, ".1%")
    if of.doubt:
        finding += f" Treat the correction with care, since {of.doubt}."
    facts = {"tables": tables, "source": None, "raw": "of the ratings", "notes": []}
    return Section(finding, facts, caution=bool(of.doubt))


def _by_label(table: pd.DataFrame, data: Ratings) -> dict[str, pd.DataFrame]:
    """A table by level, or pair of levels, as one for each figure: by what that figure is."""
    if table.index.nlevels == 1 or table.index.names[-1] == "versus":
        return {"the mean score": table}
    return {f"the share of “{label}”": table.xs(label, level=-1) for label in main_labels(data)}


def _by_level(levels: dict[str, pd.DataFrame], by: Any, form: str) -> list[dict[str, Any]]:
    return [
        _drawn(f"By {by}: {name}", own.sort_values("value", ascending=False), form)
        for name, own in levels.items()
    ]


def _extremes(levels: dict[str, pd.DataFrame], by: Any, form: str) -> str:
    name, table = next(iter(levels.items()))
    if len(values := table["value"].dropna()) < 2:
        return ""
    low, high = f"{values.min():{form}} ({values.idxmin()})", f"{values.max():{form}}"
    return f" By {by}, {name} runs from {low} to {high} ({values.idxmax()})."


def _drawn(title: str, table: pd.DataFrame, form: str = ".1%") -> dict[str, Any]:
    """What the template needs for one table."""
    shown = table if len(table) <= MOST_ROWS else table.nlargest(MOST_ROWS, "value")
    axis, end = ((0.0, 1.0), "100%") if form == ".1%" else (span(shown), "")
    sizes = {"total": len(table), "axis": axis, "end": end}
    return {"title": title, "rows": rows(shown), "form": form, **sizes}


def _shares_in_words(table: pd.DataFrame, data: Ratings) -> tuple[str, str]:
    """The corrected shares of up to three labels, and the raw ones."""
    main = table.reindex(main_labels(data)[:3])
    form = ".0%" if main["value"].between(0.1, 0.9).all() else ".1%"
    parts = [
        f"{_with_interval(row, form)}{' of the items' * (n == 0)} are “{label}”"
        for n, (label, row) in enumerate(main.iterrows())
    ]
    return in_words(parts), in_words(f"{share:{form}}" for share in main["raw"])


def _with_interval(row: Any, form: str) -> str:
    value, lower, upper = (format(row[end], form) for end in _ENDS)
    return f"{value} ({lower} to {upper})"
