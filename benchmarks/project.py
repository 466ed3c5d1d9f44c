"""The answers for a running project, against gold on public sets and on simulated studies.

No fit sees any gold. Name any of settled, mistakes, records and designs to run only those.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd

import bayes_raters as br
from benchmarks.aggregation import SETS
from benchmarks.common import real, show
from benchmarks.designs import every_design
from benchmarks.floors import holds
from benchmarks.gold_sets import simulated

ERROR = 0.01
FEWEST = 30
"""A rater's record is scored if gold covers at least this many of their ratings."""


@cache
def fitted(name):
    data = real(f"truth/{name}")
    return data, br.Ensemble().fit(data)


def settled_counts(fit, data):
    """Of the items with gold: how many there are, are settled, and are settled but wrong."""
    table, gold = fit.settled(ERROR), data.gold[data.rated]
    settled = table["settled"].to_numpy() & (gold >= 0)
    wrong = settled & (table["label"] != data.labels[gold])
    return pd.Series({"items": (gold >= 0).sum(), "settled": settled.sum(), "wrong": wrong.sum()})


def settled_rows(studies):
    """The share of items that each model settles, and the share of those that is wrong."""
    counts = pd.DataFrame(
        {
            name: pd.concat(
                {
                    "ensemble": settled_counts(fit, data),
                    "dawid-skene": settled_counts(fit.dawid_skene or fit, data),
                }
            )
            for name, (data, fit) in studies.items()
        }
    )
    counts["all items"] = counts.sum(axis=1)
    table = {"items": counts.loc["ensemble", "items"]}
    for model in counts.index.unique(0):
        items, settled, wrong = counts.loc[model].to_numpy()
        table[f"{model}: settled"] = settled / items
        table[f"{model}: wrong"] = wrong / np.where(settled, settled, np.nan)
    return pd.DataFrame(table).reset_index(names="set")


def design_rows():
    studies = {name: simulated(design) for name, design in every_design().items()}
    return settled_rows({name: (data, br.Ensemble().fit(data)) for name, data in studies.items()})


def mistake_rows():
    """How many ratings are wrong: of all with gold, and of the twentieth that is listed first."""
    for name in SETS:
        data, fit = fitted(name)
        gold, table = data.gold[data.item], fit.mistakes(len(data))
        table = table[gold[table.index] >= 0][: (gold >= 0).sum() // 20]
        yield {
            "set": name,
            "all ratings": (data.label != gold)[gold >= 0].mean(),
            "listed": (data.label != gold)[table.index].mean(),
            "stated": table["probability"].mean(),
        }


def record_rows():
    """The error in raters' accuracies, beside that of their agreement with the vote."""
    for name in SETS:
        data, fit = fitted(name)
        gold = data.gold[data.item]
        right = pd.Series(data.label == gold).where(gold >= 0).astype(float).groupby(data.rater)
        agrees = pd.Series(data.label == data.votes.argmax(axis=1)[data.item]).groupby(data.rater)
        scored = (right.count() >= FEWEST).to_numpy()
        truth, table = right.mean().to_numpy()[scored], fit.track_record()[scored]
        yield {
            "set": name,
            "raters": len(table),
            "error": (table["accuracy"] - truth).abs().mean(),
            "the vote's": (agrees.mean()[scored] - truth).abs().mean(),
            "interval holds": holds(table, "accuracy", truth),
        }


def main(names):
    tables = {
        "settled": lambda: settled_rows({name: fitted(name) for name in SETS}),
        "mistakes": mistake_rows,
        "records": record_rows,
        "designs": design_rows,
    }
    for name in names or tables:
        print(f"\n{name}")
        table = pd.DataFrame(tables[name]())
        if name in ("mistakes", "records"):
            table = pd.DataFrame(
                [*table.to_dict("records"), {"set": "mean", **table.iloc[:, 1:].mean()}]
            )
        show(table)


if __name__ == "__main__":
    main(sys.argv[1:])
