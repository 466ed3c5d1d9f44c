"""Run a simulated labelling project in rounds, then review its raters and their mistakes."""

import numpy as np
import pandas as pd

import bayes_raters as br

ITEMS, ANCHORS, ROUNDS, BATCH = 300, 30, 8, 150
rng = np.random.default_rng(0)
truth = rng.integers(2, size=ITEMS)
items = pd.DataFrame({"item": range(ITEMS), "signal": truth + rng.normal(0, 0.5, ITEMS)})
accuracy = pd.Series(rng.uniform(0.8, 0.95, 12), [f"r{n:02}" for n in range(12)])
anchors = dict(enumerate(truth[:ANCHORS]))


def collect(pairs, number):
    """Stands in for your labelling tool. From the fifth round on, r00 guesses."""
    tired = (pairs["rater"] == "r00") & (number > 4)
    right = rng.random(len(pairs)) < np.where(tired, 0.5, accuracy[pairs["rater"]])
    label = np.where(right, truth[pairs["item"]], 1 - truth[pairs["item"]])
    return pairs[["item", "rater"]].assign(label=label, round=number)


# The first 100 items get four ratings each, so that raters can be compared. The rest have none.
pilot = [(item, rater) for item in range(100) for rater in rng.choice(accuracy.index, 4, False)]
ratings = collect(pd.DataFrame(pilot, columns=["item", "rater"]), 0)

for number in range(1, ROUNDS + 1):
    data = br.Ratings.from_long(ratings, items=items, rating_columns=["round"])
    fit = br.Ensemble().fit(data, anchors=anchors)
    table = fit.settled(error=0.05)
    wrong = table["label"] != truth[table.index]
    print(
        f"{len(ratings):5,} ratings: {len(table)} items rated, {table['settled'].sum()} settled, "
        f"{(wrong & table['settled']).sum()} of those wrong"
    )
    if number < ROUNDS:
        ratings = pd.concat([ratings, collect(fit.next_ratings(BATCH, per_rater=15), number)])

print(fit.track_record()[["count", "accuracy", "anchors", "anchor_accuracy"]].round(2))
print(fit.track_record(periods=3).loc["r00"].filter(regex="^(count|accuracy)").round(2))
print(fit.mistakes(5).round(3))
