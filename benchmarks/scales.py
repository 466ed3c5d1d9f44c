"""Scores, grades and drift, at the defaults.

    python -m benchmarks.scales [scores|unrated|grades|graded_truth|drift]

Held-out ratings are five folds within items. None of this goes through `br.compare`.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import bayes_raters as br
from benchmarks.common import DATA, ORDERS, real, show

PROTOTYPE = {"snow_affect": 21.65, "movie_reviews": 1.142, "skating": 0.360}
GRADED = [
    "mriqc_abide",
    "popquorn_offensiveness",
    "nsc_likability",
    "llm_cebab_stars",
    "anesthesia",
]


def read(name, **tables):
    ratings = pd.read_csv(DATA / name / "ratings.csv")
    return br.Ratings.from_long(ratings, **tables, label_type="continuous")


def gold_of(name):
    return pd.read_csv(DATA / name / "gold.csv", index_col="item")["label"]


def folds(data, seed=0):
    order = np.lexsort((np.random.default_rng(seed).random(len(data)), data.item))
    fold = np.argsort(order) % 5
    return [(data.take(fold != k), data.take(fold == k)) for k in range(5)]


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def item_means(data):
    return pd.Series(data.values).groupby(data.items[data.item]).mean()


def scores():
    rows = []
    for name, prototype in PROTOTYPE.items():
        data, ours, means = read(name), [], []
        for train, test in folds(data):
            ours += [br.MRCL().fit(train).predict_ratings(test, use_ratings=True) - test.values]
            mean = item_means(train).reindex(test.items[test.item]).fillna(train.values.mean())
            means += [mean.to_numpy() - test.values]
        row = {"set": name, "mean": rmse(np.hstack(means)), "mrcl": rmse(np.hstack(ours))}
        row["prototype"] = prototype
        if (DATA / name / "gold.csv").exists():
            found = {"mean": item_means(data), "mrcl": br.MRCL().fit(data).item_scores()["score"]}
            row |= {f"gold: {k}": rmse((v - gold_of(name)).dropna()) for k, v in found.items()}
        rows.append(row)
    show(rows)


def unrated():
    from sklearn.linear_model import RidgeCV

    items = pd.read_csv(DATA / "movie_reviews" / "items.csv", index_col="item")
    data = read("movie_reviews", items=items.reset_index())
    means, gold = item_means(data), gold_of("movie_reviews")
    new = items.drop(means.index)
    ridge = RidgeCV(np.logspace(-3, 4, 30)).fit(items.loc[means.index], means).predict(new)
    ours = br.MRCL().fit(data).predict(new.reset_index())
    show([{"ridge": rmse(ridge - gold[new.index]), "mrcl": rmse(ours - gold[new.index])}])


def graded(name):
    ratings = pd.read_csv(DATA / name / "ratings.csv")
    if name == "nsc_likability":
        ratings["label"] = pd.cut(ratings["score"], 10, labels=False) + 1
    order = ORDERS.get(name) or sorted(ratings["label"].unique())
    return br.Ratings.from_long(ratings[["item", "rater", "label"]], order=order)


def middle(data):
    """The two middle grades of each rated item."""
    below = data.votes[data.rated].cumsum(axis=1)
    return (2 * below < below[:, -1:]).sum(axis=1), (2 * below <= below[:, -1:]).sum(axis=1)


def grades():
    """The share of held-out ratings that the label misses, and the mean steps between them."""
    models = {"ensemble": br.Ensemble(), "dawid-skene": br.DawidSkene(), "vote": br.MajorityVote()}
    rows = []
    for name in GRADED:
        data, steps = graded(name), {key: [] for key in models}
        for train, test in folds(data):
            test = test.take(np.isin(test.item, train.rated))
            for key, model in models.items():
                label = data.labels.get_indexer(model.fit(train).consensus())
                steps[key] += [np.abs(label[np.searchsorted(train.rated, test.item)] - test.label)]
        label, (low, high) = (
            data.labels.get_indexer(br.Ensemble().fit(data).consensus()),
            middle(data),
        )
        row = {"set": name} | {f"miss: {k}": np.mean(np.hstack(v) > 0) for k, v in steps.items()}
        row |= {f"steps: {k}": np.mean(np.hstack(v)) for k, v in steps.items()}
        rows.append(row | {"furthest from the median": np.maximum(low - label, label - high).max()})
    show(rows)


def graded_truth():
    """The share of gold grades missed, on two crowds whose classes have an order."""
    rows = []
    for name in ("web", "adult"):
        data = real(f"truth/{name}")
        fits = {"ensemble": br.Ensemble().fit(replace(data, ordered=True))}
        fits |= {"as classes": br.Ensemble().fit(data), "vote": br.MajorityVote().fit(data)}
        gold = data.gold[data.rated]
        right = {k: data.labels.get_indexer(fit.consensus()) == gold for k, fit in fits.items()}
        row = {"set": name, "weight": fits["ensemble"].state["mrcl_weight"]}
        rows.append(row | {k: 1 - v[gold >= 0].mean() for k, v in right.items()})
    show(rows)


def tiring(seed, raters=10, each=5):
    """Raters who are 92% right on 500 ratings, of whom the first guesses from halfway on."""
    data = br.simulate_dawid_skene(500 * raters // each, raters, 2, each, random_seed=seed)
    rng = np.random.default_rng(seed)
    guessing = (data.rater == 0) & (data.item >= len(data.items) / 2)
    right = rng.random(len(data)) < np.where(guessing, 0.5, 0.92)
    return replace(data, label=np.where(right, data.gold[data.item], 1 - data.gold[data.item]))


def drift(runs=20):
    marks = np.array([br.MRCL(drift=True).fit(tiring(s)).drift()["drifts"] for s in range(runs)])
    show([{"runs": runs, "found": marks[:, 0].mean(), "steady marked": marks[:, 1:].mean()}])


if __name__ == "__main__":
    jobs = [scores, unrated, grades, graded_truth, drift]
    for job in [job for job in jobs if job.__name__ in sys.argv] or jobs:
        job()
