"""The sections that rest on true classes: raters worth a look, and items in doubt."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL
from bayes_raters.base.scores import ratio
from bayes_raters.common.arrays import Ints
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import DawidSkeneFit, Labelling
from bayes_raters.evaluation.jackknife import wilson
from bayes_raters.evaluation.wording import counted, in_words
from bayes_raters.report.outliers import FEWEST, LEAN, Colleagues
from bayes_raters.report.plots import plot_skill
from bayes_raters.report.section import FEWEST_GOLD, Section, colours, rows, span

SHOWN = 12
LISTED = 1_000
SETTLED = 0.8
BEHIND = 0.25
"""The least shortfall in skill, from the median rater's, that is worth a reader's time."""

_FLAGS = {
    "chance": "May be guessing",
    "reversed": "Answers look reversed",
    "copier": "Shares others' mistakes",
    "weak": "Far below the others",
}


def raters(data: Ratings, fit: DawidSkeneFit, prob: float = INTERVAL) -> Section:
    """Raters who guess, answer backwards or lean to one label, and then the least accurate."""
    colleagues = Colleagues.of(data)
    if not len(colleagues.data):
        return Section("No item has two raters, so raters cannot be compared.")
    table, leanings = _assessed(data, fit, colleagues, prob), colleagues.usual_leaning
    finding = standing_out(table, "guessing, unskilled or leaning strongly to one label")
    if leanings.max() > LEAN:
        finding += (
            f" Raters differ widely in how often they say “{leanings.idxmax()}”: by about "
            f"{100 * leanings.max():.0f} percentage points either way."
        )
    by_gold = _is_by_gold(table)
    if by_gold:
        right = table.loc[table["asked"] >= FEWEST, "gold"]
        finding += (
            f" Against gold, raters are right from {right.min():.0%} of the time "
            f"({right.idxmin()}) to {right.max():.0%} ({right.idxmax()})."
        )
    facts = {
        "measure": "gold" if by_gold else "skill",
        "shown": rows(table[:SHOWN]),
        "every": rows(table[:LISTED]),
        "total": len(table),
        "unjudged": int((~table["judged"]).sum()),
        "unchecked": np.count_nonzero(data.rater_counts) - len(table),
        "fewest": FEWEST,
        "axis": (0, 1) if by_gold else span(table["skill"], table.get("skill_lower", 0), 1),
        "plot": plot_skill(table) if len(table) > SHOWN else None,
    }
    return Section(finding, facts, caution=bool(table["marked"].any()))


def standing_out(table: pd.DataFrame, faults: str) -> str:
    """Which raters are ``marked`` or, if any were ``judged``, that none has these `faults`."""
    if len(marked := table.index[table["marked"]]):
        verb = "stands" if len(marked) == 1 else "stand"
        return f"{len(marked):,} of {len(table):,} raters {verb} out: {in_words(marked, 3)}."
    if table["judged"].any():
        return f"No rater stands out as {faults}."
    return f"No rater has {FEWEST} ratings beside colleagues, which is too few to judge."


def _assessed(
    data: Ratings, fit: DawidSkeneFit, colleagues: Colleagues, prob: float
) -> pd.DataFrame:
    """A row per rater whose skill is known: those ``marked`` first, then the least accurate."""
    table = pd.concat([fit.raters(prob), colleagues.table()], axis=1)
    usual = table.loc[table["judged"], "skill"].median()
    weak = (table["flag"] == "") & (table["skill"] < min(usual / 2, usual - BEHIND))
    sure = table["trails"] | (table["flag"] == "copier")
    table["flag"] = table["flag"].mask(weak, "weak").map(_FLAGS).where(sure).fillna("")
    if data.gold is not None:
        table = _with_gold(table, data, data.gold[data.item], prob)
    table["marked"] = (table["flag"] != "") | table["leans"]
    # Where leanings are common they earn no mark, but are real enough to be given in figures.
    common = table["judged"] & (colleagues.usual_leaning.max() > LEAN)
    table["tilts"] = table["leans"] | (common & (table["own"] - table["others"] > LEAN))
    table = table[(table["count"] > 0) & table["skill"].notna()]
    order = ["marked", "judged", "gold" if _is_by_gold(table) else "skill"]
    return table.sort_values(order, ascending=[False, False, True])


def _with_gold(table: pd.DataFrame, data: Ratings, known: Ints, prob: float) -> pd.DataFrame:
    """Add how often each rater is right, and clear the marks of those whom gold bears out.

    The marks are for differing from colleagues, which is no fault in one who is more often right.
    """
    right, asked = (
        np.bincount(data.rater, data.weight * w, len(table))
        for w in (known == data.label, known >= 0)
    )
    share = ratio(right, asked, np.nan)
    lower, upper = wilson(share, asked.clip(1), prob)
    table = table.assign(gold=share, gold_lower=lower, gold_upper=upper, asked=asked)
    better = (table["asked"] >= FEWEST_GOLD) & (table["gold"] > table["gold"].median())
    cleared = better & (table["flag"] != _FLAGS["copier"])
    return table.assign(flag=table["flag"].mask(cleared, ""), leans=table["leans"] & ~better)


def _is_by_gold(table: pd.DataFrame) -> bool:
    """Whether gold says enough of the typical rater to take the place of the model's opinion."""
    return "gold" in table and table["asked"].median() >= FEWEST_GOLD


def items(data: Ratings, fit: Labelling) -> Section:
    """How many items are unsettled, and the ratings of the most doubtful."""
    sure = fit.consensus_proba().to_numpy().max(axis=1)
    unsettled = int((sure < SETTLED).sum())
    palette, text = colours(data), data.item_table.text
    doubtful = fit.doubtful(SHOWN)
    shown: list[dict[str, Any]] = rows(doubtful)
    for row, item in zip(shown, data.items.get_indexer(doubtful.index), strict=True):
        votes = data.votes[item]
        row["votes"] = [(data.labels[k], votes[k], palette[k]) for k in np.flatnonzero(votes)]
        row["text"] = "" if text is None else excerpt(str(text.iloc[item]))
        known = -1 if data.gold is None else data.gold[item]
        row["gold"] = data.labels[known] if known >= 0 else None
    finding = (
        f"For {unsettled:,} of {counted(len(sure), 'item')} ({unsettled / len(sure):.0%}), the "
        f"best label is less than {SETTLED:.0%} probable."
        if unsettled
        else f"Every item's best label is at least {SETTLED:.0%} probable."
    )
    if np.bincount(data.item).max() == 1:
        finding += " With one rating an item, that rests on assumptions alone."
    return Section(
        finding,
        {"shown": shown, "model": fit.model.name, "graded": data.graded},
        caution=unsettled > 0.2 * len(sure),
    )


def excerpt(text: str, most: int = 160) -> str:
    """The start of an item's text."""
    return text if len(text) <= most else f"{text[:most]}…"
