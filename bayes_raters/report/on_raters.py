"""The sections that rest on Dawid-Skene: raters worth a look, and items in doubt."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.scores import ratio
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene.fit import DawidSkeneFit
from bayes_raters.report.plots import plot_skill
from bayes_raters.report.section import Section, colours, counted, in_words, rows, span

SHOWN = 12
LISTED = 1_000
SETTLED = 0.8
FEWEST = 10
"""A rater with fewer ratings beside colleagues is never singled out."""
LEAN = 0.15
"""The least excess use of a label that is worth a reader's time."""
BEHIND = 0.25
"""The least shortfall in skill, from the median rater's, that is."""

_FLAGS = {
    "chance": "May be guessing",
    "reversed": "Answers look reversed",
    "weak": "Far below the others",
}


def raters(data: Ratings, fit: DawidSkeneFit) -> Section:
    """Raters who guess, answer backwards or lean to one label, and then the least skilled."""
    beside = beside_colleagues(data)
    if not beside["shared"].any():
        return Section("No item has two raters, so raters cannot be compared.")
    table = pd.concat([fit.raters(), beside], axis=1)
    judged = table["shared"] >= FEWEST
    usual = table.loc[judged, "skill"].median()
    weak = (table["flag"] == "") & (table["skill"] < min(usual / 2, usual - BEHIND))
    table["flag"] = table["flag"].mask(weak, "weak").map(_FLAGS).where(judged).fillna("")
    # Beside careless colleagues a good rater seems to lean too, but not beside the consensus.
    overused = data.labels.get_indexer(table["overused"])[data.rater]
    deserved = fit.consensus_proba().to_numpy()[np.searchsorted(data.rated, data.item), overused]
    excess = np.bincount(data.rater, (data.label == overused) - deserved, len(table))
    table["leans"] &= judged & (excess > LEAN * table["count"])
    table["marked"] = (table["flag"] != "") | table["leans"]
    table["judged"] = judged
    if data.gold is not None:
        known = data.gold[data.item]
        right, asked = (
            np.bincount(data.rater, w, len(table)) for w in (known == data.label, known >= 0)
        )
        table["gold"] = ratio(right, asked, np.nan)
    table = table[table["count"] > 0].sort_values(
        ["marked", "judged", "skill"], ascending=[False, False, True]
    )
    marked = table.index[table["marked"]]
    if len(marked):
        verb = "stands" if len(marked) == 1 else "stand"
        finding = f"{len(marked):,} of {len(table):,} raters {verb} out: {in_words(marked)}."
    elif judged.any():
        finding = "No rater stands out as guessing, unskilled or leaning strongly to one label."
    else:
        finding = f"No rater has {FEWEST} ratings beside colleagues, which is too few to judge."
    facts = {
        "shown": rows(table[:SHOWN]),
        "every": rows(table[:LISTED]),
        "total": len(table),
        "unjudged": int((~table["judged"]).sum()),
        "fewest": FEWEST,
        "axis": span(table["skill"], table.get("skill_lower", 0), 1),
        "plot": plot_skill(table) if len(table) > SHOWN else None,
    }
    return Section(finding, facts, caution=bool(len(marked)))


def beside_colleagues(data: Ratings) -> pd.DataFrame:
    """Each rater against the others who rated the same items, with no model.

    The columns are the ratings that have a colleague (``shared``), the share of colleagues who
    gave the same label (``matches``), the label that the rater most overuses (``overused``), its
    share of their ratings (``own``) and of colleagues' (``others``), and whether that gap is both
    large and beyond chance, allowing for the number of raters and labels (``leans``).
    """
    size, classes = len(data.raters), len(data.labels)
    pair = pd.factorize(data.item * size + data.rater)[0]
    colleagues = np.bincount(data.item)[data.item] - np.bincount(pair)[pair]
    item, rater, label, pair, colleagues = (
        values[colleagues > 0] for values in (data.item, data.rater, data.label, pair, colleagues)
    )
    shared, matches = np.bincount(rater, minlength=size), np.zeros(size)
    own, others, squares = np.zeros((3, classes, size))
    for k in range(classes):
        gave = label == k
        theirs = (data.votes[item, k] - np.bincount(pair, gave)[pair]) / colleagues
        matches += np.bincount(rater, gave * theirs, size)
        own[k], others[k] = np.bincount(rater, gave, size), np.bincount(rater, theirs, size)
        # A rater's repeats of an item are one piece of evidence, so they are summed first.
        gap = gave - theirs
        squares[k] = np.bincount(rater, gap * np.bincount(pair, gap)[pair], size)
    most = (own - others).argmax(axis=0), np.arange(size)
    excess = (own - others)[most]
    beyond = NormalDist().inv_cdf(1 - 0.05 / (max(int(np.count_nonzero(shared)), 1) * classes))
    columns = {
        "shared": shared,
        "matches": ratio(matches, shared, np.nan),
        "overused": data.labels[most[0]],
        "own": ratio(own[most], shared),
        "others": ratio(others[most], shared),
        "leans": excess > np.maximum(LEAN * shared, beyond * np.sqrt(squares[most].clip(0))),
    }
    return pd.DataFrame(columns, data.raters)


def items(data: Ratings, fit: DawidSkeneFit) -> Section:
    """How many items are unsettled, and the ratings of the most doubtful."""
    sure = fit.consensus_proba().to_numpy().max(axis=1)
    unsettled = int((sure < SETTLED).sum())
    palette, text = colours(data), data.item_table.text
    doubtful = fit.doubtful(SHOWN)
    shown: list[dict[str, Any]] = rows(doubtful)
    for row, item in zip(shown, data.items.get_indexer(doubtful.index), strict=True):
        votes = data.votes[item]
        row["votes"] = [(data.labels[k], votes[k], palette[k]) for k in np.flatnonzero(votes)]
        row["text"] = "" if text is None else _excerpt(str(text.iloc[item]))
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
    return Section(finding, {"shown": shown}, caution=unsettled > 0.2 * len(sure))


def _excerpt(text: str, most: int = 160) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
