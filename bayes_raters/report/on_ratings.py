"""The sections that need no model: the design, and agreement."""

from typing import Any

import numpy as np

from bayes_raters.base.fit import INTERVAL
from bayes_raters.data.questions import Questions
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation import agreement as measures
from bayes_raters.evaluation.wording import counted
from bayes_raters.report.plots import plot_scores, with_room
from bayes_raters.report.section import Section, colours, rows, span
from bayes_raters.report.study_plots import plot_ratings_per_rater

RELIABLE, TENTATIVE = 0.8, 0.667
"""The usual bounds on Krippendorff's alpha."""

_NAMES = {
    "percent_agreement": "Raw agreement",
    "cohen_kappa": "Cohen's kappa",
    "weighted_kappa_linear": "Weighted kappa, linear",
    "weighted_kappa_quadratic": "Weighted kappa, quadratic",
    "fleiss_kappa": "Fleiss' kappa",
    "krippendorff_alpha_nominal": "Krippendorff's alpha",
    "gwet_ac1": "Gwet's AC1",
    **{
        f"krippendorff_alpha_{level}": f"Krippendorff's alpha, {level}"
        for level in ("ordinal", "interval", "ratio")
    },
    "brennan_prediger": "Brennan–Prediger",
    **{f"gwet_ac2_{w}": f"Gwet's AC2, {w}" for w in ("linear", "quadratic")},
    **{f"brennan_prediger_{w}": f"Brennan–Prediger, {w}" for w in ("linear", "quadratic")},
    **{f"icc_{form}_{unit}": f"ICC({form},{unit})" for form in "123" for unit in "1k"},
}


def design(data: Ratings) -> Section:
    """Who rated what, and how often each label was given."""
    counts = np.bincount(data.label, minlength=len(data.labels))
    facts = data.design()["value"]
    raters = int(np.count_nonzero(data.rater_counts))
    who = counted(raters, "rater") if data.has_rater_ids else "Unnamed raters"
    finding = f"{who} gave {counted(len(data), 'rating')} to {counted(len(data.rated), 'item')}."
    if data.continuous:
        aspects = facts.drop("ratings").rename({"labels": "scores"})
        return Section(
            finding, {"aspects": aspects, "labels": [], "plot": plot_scores(data.values)}
        )
    labels = [
        {"name": name, "count": count, "share": count / len(data), "colour": colour}
        for name, count, colour in zip(data.labels, counts, colours(data), strict=True)
    ]
    if len(labels) > 12:
        labels = sorted(labels, key=lambda label: -label["count"])[:12]
    return Section(
        finding,
        {
            "aspects": facts.drop(["labels", "ratings"]),
            "labels": labels,
            "plot": with_room(plot_ratings_per_rater(data)) if data.has_rater_ids else None,
        },
    )


def agreement(data: Ratings, prob: float = INTERVAL) -> Section:
    """Krippendorff's alpha in words, beside the other coefficients."""
    table = measures.agreement(data, prob=prob)
    if not table["items"].any():
        return Section("No item has two raters, so agreement cannot be measured.")
    if np.ptp(data.label) == 0:
        return Section("Every rating is the same, so agreement beyond chance cannot be measured.")
    graded = data.graded
    level = "interval" if data.continuous else "ordinal" if graded else "nominal"
    main = f"krippendorff_alpha_{level}"
    alpha, raw = table.loc[main], table.loc["percent_agreement", "estimate"]
    grade = _grade(alpha["estimate"])
    finding = f"Allowing for chance, agreement is {grade} (alpha {alpha['estimate']:z.2f})."
    if not data.continuous:
        finding = f"Two raters give an item the same label {raw:.0%} of the time. {finding}"
    if alpha["upper"] < 0:
        finding += " That is worse than chance: check that they read the labels the same way."
    elif alpha["lower"] <= 0:
        finding += " It could be no more than chance."
    elif others := [g for g in map(_grade, alpha[["lower", "upper"]]) if g != grade]:
        finding += f" With more items it could prove {' or '.join(others)}."
    chosen = [main, *["weighted_kappa_quadratic"] * graded, "fleiss_kappa", "gwet_ac1"]
    chosen.append("percent_agreement")
    if data.continuous:
        iccs = ["icc_2_1", "icc_3_1", "icc_2_k"]
        chosen = [main, *(["icc_1_1", "icc_1_k"] if table["estimate"][iccs].isna().all() else iccs)]
    shown = table.loc[chosen]
    facts = {
        "main": rows(shown.rename(_NAMES)),
        "every": rows(table.rename(_NAMES)),
        "axis": span(shown["lower"], shown["estimate"], 1),
        "bounds": (TENTATIVE, RELIABLE),
        "lopsided": not data.continuous and np.bincount(data.label).max() > 0.8 * len(data),
    }
    return Section(finding, facts, caution=alpha["estimate"] < TENTATIVE)


def whole_sets(data: Questions[Ratings], prob: float) -> list[dict[str, Any]]:
    """For each set of tags, Krippendorff's alpha with the MASI distance."""
    if not data.sets:
        return []
    table = measures.agreement(data, coefficients="masi", prob=prob)
    return rows(table.droplevel("coefficient").dropna())


def _grade(alpha: float) -> str:
    return "high" if alpha >= RELIABLE else "moderate" if alpha >= TENTATIVE else "low"
