"""The section that sets judges beside people."""

import pandas as pd

from bayes_raters.evaluation.reference.judges import EPSILON, FEWEST_ITEMS, judge_table
from bayes_raters.evaluation.reference.sides import Sides
from bayes_raters.evaluation.wording import counted, in_words
from bayes_raters.report.on_raters import LISTED, SHOWN
from bayes_raters.report.section import Section, number_form, rows, span


def judges(sides: Sides | None, prob: float) -> Section | None:
    """Each judge's closeness to the people, its bias, and whether it can stand in for one."""
    if sides is None:
        return None
    data, table = sides.reference, judge_table(sides, prob=prob)
    if (table := table[table["items"] > 0]).empty:
        return Section("No item has both a judge and a reference rater, so none can be checked.")
    measure, form = ("rmse", number_form(data)) if data.ordered else ("agreement", ".0%")
    table = table.sort_values(measure, ascending=data.ordered, kind="stable")
    table["verdict"] = table["passes"].map({True: "passes", False: "fails"}).fillna("untested")
    best = table.iloc[0]
    own, theirs = best[measure], best[f"reference_{measure}"]
    closeness = (
        f"typically differs from the reference by {own:{form}}"
        if data.ordered
        else f"agrees with the reference {own:{form}} of the time"
    )
    name = f"The closest judge, {best.name}," if len(table) > 1 else f"The judge {best.name}"
    finding = f"{name} {closeness}"
    finding += "." if pd.isna(theirs) else f", against {theirs:{form}} between two people."
    finding += f" {_verdict(table)}"
    shown = table[:SHOWN]
    facts = {
        "shown": rows(shown),
        "every": rows(table[:LISTED]),
        "total": len(table),
        "measure": measure,
        "form": form,
        "axis": span(shown[f"{measure}_upper"], shown[f"reference_{measure}"], not data.ordered),
        "reach": span(shown["bias_lower"], shown["bias_upper"]),
        "epsilon": EPSILON,
    }
    return Section(finding, facts, caution=bool((table["verdict"] == "fails").any()))


def _verdict(table: pd.DataFrame) -> str:
    tested = table["passes"].dropna()
    if tested.empty:
        return (
            f"To show that a judge can stand in for a person, two people must rate the same "
            f"{FEWEST_ITEMS} items."
        )
    if not len(passed := tested.index[tested]):
        return "No judge is shown to be able to stand in for a person."
    return (
        f"{len(passed):,} of {counted(len(tested), 'judge')} can stand in for a person: "
        f"{in_words(passed, 3)}."
    )
