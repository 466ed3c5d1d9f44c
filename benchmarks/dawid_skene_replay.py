"""How many ratings `next_ratings` saves, replayed on ratings that were really given.

Both arms start from one random rating an item, which counts towards their totals. Each round adds
a quarter of a rating per item and refits. Curves are means over the repeats.
"""

from itertools import product

import numpy as np
import pandas as pd

import bayes_raters as br
from benchmarks.common import dealt, real, show

REPEATS = {"sentiment": 5, "bird": 20}
BUDGETS = (3, 5, 10)
STEP = 0.25


def replay(model, data, seed, planned):
    """The accuracy after each round."""
    queue = dealt(data, seed)
    pairs = pd.MultiIndex.from_arrays([data.items[data.item], data.raters[data.rater]])
    known = np.isin(np.arange(len(data)), queue[: len(data.items)])
    batch, accuracy = int(STEP * len(data.items)), []
    while known.sum() <= max(BUDGETS) * len(data.items):
        fit = model.fit(data.take(known))
        accuracy.append((fit.consensus() == data.labels[data.gold]).mean())
        if planned:
            asked = fit.next_ratings(batch, among=pairs[~known].to_frame(index=False))
            known |= pairs.isin(pd.MultiIndex.from_frame(asked[["item", "rater"]]))
        else:
            known[queue[: known.sum() + batch]] = True
    return accuracy


def main():
    rows = []
    for model, (name, repeats) in product((br.Ensemble(), br.DawidSkene()), REPEATS.items()):
        data = real(f"truth/{name}")
        at_random, planned = (
            np.mean([replay(model, data, seed, arm) for seed in range(repeats)], axis=0)
            for arm in (False, True)
        )
        for budget in BUDGETS:
            last = round((budget - 1) / STEP)
            reached = np.flatnonzero(planned >= at_random[last])
            needed = 1 + STEP * reached[0] if len(reached) else np.nan
            rows.append(
                {
                    "model": model.name,
                    "set": name,
                    "ratings an item": budget,
                    "random accuracy": at_random[last],
                    "planned accuracy": planned[last],
                    "planned needs": needed,
                    "saving": 1 - needed / budget,
                }
            )
    show(rows)


if __name__ == "__main__":
    main()
