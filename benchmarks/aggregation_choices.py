"""What each choice in the ensemble buys on real sets, and whether it holds on a set left out.

Each variant changes one constant. Last, each set is scored by the variant that is best on the
others: what choosing among these variants should give on a set never seen.
"""

from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import pandas as pd

import bayes_raters as br
from benchmarks.aggregation import SETS, scores
from benchmarks.common import real, show

VARIANTS = {
    "confirmations": [0, 16],
    "misleading_share": [0.03, 0.2],
    "checks.MOST": [0.5, 0.8],
    "checks.ENOUGH": [3, 6, 20],
    "fit.SMOOTHING": [0.25, 1],
    "fit.DECISIVE": [(3, 6), (10, 20)],
}
"""Settings of the member Dawid-Skene, and constants of the ensemble's own modules."""


def evaluate(sets, name=None, value=None):
    variant = f"{name.split('.')[-1]} = {value}" if name else "default"
    if name and "." not in name:
        name, value = "model.DawidSkene", partial(br.DawidSkene, **{name: value})
    with patch(f"bayes_raters.ensemble.{name}", value) if name else nullcontext():
        return [
            {"variant": variant, "set": title}
            | scores(br.Ensemble().fit(data).consensus_proba(), data)
            for title, data in sets.items()
        ]


def main():
    sets = {name: real(f"truth/{name}") for name in SETS}
    rows = evaluate(sets)
    for name, values in VARIANTS.items():
        for value in values:
            rows += evaluate(sets, name, value)
    results = pd.DataFrame(rows).set_index(["variant", "set"])
    show(results.groupby("variant", sort=False).mean().reset_index(), digits=4)

    left_out = []
    for measure in results:
        loss = results[measure].unstack() * (-1 if measure == "accuracy" else 1)
        chosen = [(loss.drop(columns=name).mean(axis=1).idxmin(), name) for name in SETS]
        left_out.append({"chosen by": measure, **results.loc[chosen].mean()})
    print("\nEach set scored by the variant that is best on the others")
    show(left_out, digits=4)


if __name__ == "__main__":
    main()
