"""How often do `compare`'s 90% intervals hold the truth?

    python -m benchmarks.compare_coverage [STUDIES [DESIGN ...]]

Each design is simulated many times from one population, whose groups differ in their features and
in what the features mean. There are two truths. "fitted" is what the models fitted in a study's
folds score on 20,000 fresh items. "method" is the mean estimate over all studies: what a method
scores on average when it is trained afresh. On rated items the votes carry nothing over to fresh
ones, so for them the two are one.
"""

import sys

import numpy as np
import pandas as pd

import bayes_raters as br
from bayes_raters.base.scores import majority
from bayes_raters.data.items import Items
from bayes_raters.evaluation.jackknife import SCORES, jackknife
from bayes_raters.evaluation.predictions import Answer
from bayes_raters.evaluation.rivals.baselines import CommonestLabel
from benchmarks.common import show

RATERS, FEATURES, PANEL = 6, 6, 3
EXPERTISE = np.array([1, 1, 2, 4, 5, 5])
FRESH = 20_000
NAMES = ("first", "rival", "commonest label")

# The items in each group; one group stands for data without groups.
DESIGNS = {
    "60 items": [60],
    "300 items": [300],
    "3 groups": [60] * 3,
    "6 groups": [30] * 6,
    "6 uneven groups": [80, 40, 25, 15, 10, 10],
    "18 groups": [10] * 18,
}


class Recording:
    """A model that keeps its fits."""

    def __init__(self, model):
        self.model, self.fits = model, []

    def fit(self, data):
        self.fits.append(self.model.fit(data))
        return self.fits[-1]


def study(sizes, rng):
    group = np.repeat(np.arange(len(sizes)), sizes)
    spread = 0.4 * (len(sizes) > 1)

    def by_group(*shape):
        return rng.normal(0, spread, (len(sizes), *shape))[group]

    x = rng.standard_normal((len(group), FEATURES)) + by_group(FEATURES)
    score = 0.5 + (x * (np.linspace(1, 0, FEATURES) + by_group(FEATURES))).sum(axis=1)
    item = np.repeat(np.arange(len(group)), PANEL)
    rater = rng.random((len(group), RATERS)).argsort(axis=1)[:, :PANEL].ravel()
    sharpness = 0.4 * EXPERTISE[rater] * np.exp(by_group(RATERS)[item, rater])
    label = (sharpness * score[item] + rng.logistic(size=len(item)) > 0).astype(np.intp)
    items, raters = Items(pd.DataFrame(x), group=pd.Series(group)), {"expertise": EXPERTISE}
    return br.Ratings(item, rater, label, items, pd.DataFrame(raters), pd.Index([0, 1]))


def fresh_scores(fits, fold_sizes, fresh, truth):
    """The scores of each fold's fit on its share of the fresh items."""
    cuts = (fold_sizes.cumsum() * FRESH // fold_sizes.sum())[:-1]
    parts = zip(fits, np.split(np.arange(FRESH), cuts), strict=True)
    proba = np.vstack([fit.predict_proba(fresh.item_table.take(rows)) for fit, rows in parts])
    scores = jackknife(Answer.of(proba), truth, np.arange(FRESH) % 2)
    return [scores[name].estimate for name in SCORES]


def intervals(result, scores=SCORES):
    """Score × (the first model, each other minus the first) × (estimate, lower, upper)."""
    first, *others = result.answers
    return [
        [
            result.table.loc[first, [score, f"{score}_lower", f"{score}_upper"]],
            *result.differences(first, score).loc[others].to_numpy()[:, :3],
        ]
        for score in scores
    ]


def coverage(task, sizes, studies):
    """For each kind of truth, the coverage by score and interval."""
    rng = np.random.default_rng(0)
    fresh = study([1] * FRESH if len(sizes) > 1 else [FRESH], rng)
    if task == "new_items":
        pair, learners = [br.Baseline(labels="pooled"), br.Baseline()], NAMES
        truth = majority(fresh.votes)
    else:  # A fold holds out at most one of an item's ratings.
        pair, learners = [br.WeightedVote(), br.MajorityVote()], NAMES[2:]
        truth = fresh.label[::PANEL]
    found, learned, by_rater = [], [], []
    for seed in range(studies):
        models = dict(zip(NAMES, map(Recording, [*pair, CommonestLabel()]), strict=True))
        result = br.compare(study(sizes, rng), task, random_seed=seed, models=models)
        found.append(intervals(result))
        if result.ratings:
            by_rater += intervals(result, [result.criterion])
        folds = np.bincount(result.cases.fold)
        learned.append([fresh_scores(models[n].fits, folds, fresh, truth) for n in learners])
    estimate, lower, upper = np.moveaxis(np.array(found, float), -1, 0)
    method = estimate.mean(axis=0)
    fitted = np.tile(method + method[:, :1] * [0, 1, 1], (studies, 1, 1))
    fitted[..., -len(learners) :] = np.swapaxes(learned, 1, 2)
    truths = {"fitted": fitted - fitted[..., :1] * [0, 1, 1], "method": method}
    covered = {k: ((lower <= true) & (true <= upper)).mean(axis=0) for k, true in truths.items()}
    if by_rater:
        estimate, lower, upper = np.moveaxis(np.array(by_rater, float), -1, 0)
        held = (lower <= estimate.mean(axis=0)) & (estimate.mean(axis=0) <= upper)
        covered["method, rater log loss"] = np.tile(held.mean(axis=0), (2, 1))
    return covered


def false_leads(studies):
    """How often the verdict finds a lead when the labels are coin flips."""
    models = [br.Baseline(labels=labels) for labels in ("majority", "pooled", "per-rater")]
    noise = {"mean_scale": 0, "rater_scale": 0, "intercept_scale": 0}
    verdicts = [
        br.compare(br.simulate(120, 4, 3, 3, **noise, random_seed=seed), models=models).verdict
        for seed in range(studies)
    ]
    words = ("clearly", "probably")
    return {word: np.mean([word in verdict for verdict in verdicts]) for word in words}


if __name__ == "__main__":
    studies, names = int(sys.argv[1]) if sys.argv[1:] else 400, sys.argv[2:] or [*DESIGNS, "noise"]
    rows = [
        {"task": task, "design": name, "truth": kind}
        | dict(zip(("loss", "minus a rival", "minus commonest"), covered[0], strict=True))
        | {"other scores": covered[1:].mean(), "their least": covered[1:].min()}
        for task in ("new_items", "rated_items")
        for name in names
        if name != "noise"
        for kind, covered in coverage(task, DESIGNS[name], studies).items()
    ]
    if rows:
        show(rows)
    if "noise" in names:
        show([false_leads(studies)])
