"""Accuracy, calibration and time of the aggregators on twelve public sets with gold labels.

Times run from a data frame to labels, and are compared with crowd-kit's in the same run.
"""

import numpy as np
import pandas as pd

import bayes_raters as br
from benchmarks.common import DATA, real, show, timed

SETS = (
    "adult", "bird", "cf", "ms", "product", "rte", "sentiment", "sp", "trec", "web",
    "zencrowd_all", "zencrowd_in",
)  # fmt: skip


def scores(proba, data):
    """Accuracy with ties shared, log loss clipped at 1e-4 and Brier score, against gold."""
    known = np.flatnonzero(data.gold >= 0)
    proba = proba.reindex(index=data.items[known], columns=data.labels).to_numpy()
    right = np.eye(len(data.labels), dtype=bool)[data.gold[known]]
    best = proba >= proba.max(axis=1, keepdims=True) - 1e-12
    return {
        "accuracy": (best[right] / best.sum(axis=1)).mean(),
        "log loss": -np.log(proba[right].clip(1e-4)).mean(),
        "Brier": ((proba - right) ** 2).sum(axis=1).mean(),
    }


def ours(model):
    def aggregate(table):
        fit = model.fit(br.Ratings.from_long(table))
        fit.consensus()
        return fit.consensus_proba()

    return aggregate


def vote_shares(table):
    return pd.crosstab(table["item"], table["label"], normalize="index")


def crowd_kit(table):
    from crowdkit.aggregation import DawidSkene

    return DawidSkene().fit(table.rename(columns={"item": "task", "rater": "worker"})).probas_


def main():
    methods = {
        "vote": vote_shares,
        "crowd-kit": crowd_kit,
        "classic": ours(br.DawidSkene.classic()),
        "default": ours(br.DawidSkene()),
    }
    rows = []
    for name in SETS:
        data, table = real(f"truth/{name}"), pd.read_csv(DATA / "truth" / name / "ratings.csv")
        for method, aggregate in methods.items():
            proba, seconds = timed(lambda: aggregate(table), repeats=3)  # noqa: B023
            rows.append({"set": name, "method": method, **scores(proba, data), "seconds": seconds})
    results = pd.DataFrame(rows).set_index(["set", "method"])
    for measure in results:
        print(f"\n{measure}")
        table = results[measure].unstack()[list(methods)]
        table.loc["all"] = table.sum() if measure == "seconds" else table.mean()
        show(table.reset_index(), digits=4)
    accuracy, seconds = results["accuracy"].unstack(), results["seconds"].unstack().sum()
    print(
        f"\nLeast lead of the default over the vote: {(accuracy.default - accuracy.vote).min():.4f}"
    )
    for method in ("classic", "default"):
        print(f"{method}: {seconds['crowd-kit'] / seconds[method]:.1f}x as fast as crowd-kit")


if __name__ == "__main__":
    main()
