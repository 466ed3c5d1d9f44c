"""Whether a reader study's answers hold, on simulated studies that do not come from the model.

python -m benchmarks.reader_study TASK [RUNS] [sample]

The tasks are effects, subgroups, contrasts, severity, plan and schools.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

import bayes_raters as br
from bayes_raters.data.simulate import random_design
from benchmarks.common import DATA, real, show


def study(rng, items, sensitivity, specificity, each=None, share=0.3, effect=0.0, shared_sd=0.0):
    """Ratings with gold, by readers of these accuracies, of whom the first half are experts.

    The log odds of a case rise by `effect` with the standard normal x, and at the site "b". With
    `shared_sd`, all readers feel an item's probit random effect.
    """
    raters = len(sensitivity)
    data = random_design(rng, items, raters, each or raters, 2)
    table = pd.DataFrame({"x": rng.normal(size=items), "site": rng.choice(["a", "b"], items)})
    chance = expit(logit(share) + effect * (table["x"] + (table["site"] == "b") - 0.5)).to_numpy()
    gold = (rng.random(items) < chance).astype(int)
    rate = np.array([1 - np.asarray(specificity), sensitivity])[gold[data.item], data.rater]
    score = ndtri(rate) * np.hypot(1, shared_sd) + shared_sd * rng.normal(size=items)[data.item]
    kinds = np.where(np.arange(raters) < raters // 2, "expert", "novice")
    return replace(
        data,
        label=(rng.random(len(data)) < ndtr(score)).astype(int),
        item_table=br.Items(table.set_axis(data.items)),
        rater_table=data.rater_table.assign(expertise=kinds),
        gold=gold,
        truth={"chance": chance},
    )


def readers_of(rng, raters, experts, novices, spread=0.3):
    """Sensitivities and specificities that vary, in log odds, around those of each kind."""
    means = np.repeat([experts, novices], raters // 2, axis=0)
    return expit(logit(means) + spread * rng.normal(size=means.shape)).T


def scored(table, column, truth):
    """How often the rows' intervals hold the truth, their mean error and their mean width."""
    estimate, lower, upper = (table[column + end] for end in ("", "_lower", "_upper"))
    inside = (lower <= truth) & (truth <= upper)
    return [np.mean(v) for v in (inside, estimate - truth, upper - lower)]


def report(designs, one_run, runs):
    """Print the means over runs of what `one_run` scores, for each design."""
    for design, settings in designs.items():
        rows, found = [], [one_run(np.random.default_rng(seed), **settings) for seed in range(runs)]
        for answer in found[0]:
            means = np.mean([run[answer] for run in found], axis=0)
            figures = dict(zip(("coverage", "bias", "width"), means, strict=True))
            rows.append({"design": design, "answer": answer} | figures)
        show(rows)


def pooled_regression(labels, table):
    """A logistic regression on each imputation, pooled by Rubin's rules: the slope of x."""
    x = np.column_stack([table["x"], table["site"] == "b", np.ones(len(table))])
    y, beta = labels.to_numpy(float).T, np.zeros((labels.shape[1], 3))
    for _ in range(8):
        p = expit(beta @ x.T)
        covariance = np.linalg.inv((x.T * (p * (1 - p))[:, None]) @ x)
        beta += np.einsum("dab,db->da", covariance, (y - p) @ x)
    variance = covariance[:, 0, 0].mean() + (1 + 1 / len(y)) * beta[:, 0].var(ddof=1)
    ends = beta[:, 0].mean() + np.array([0, -1, 1]) * ndtri(0.95) * np.sqrt(variance)
    return pd.Series(ends, ["effect", "effect_lower", "effect_upper"])


SURVEYS = {
    "3 readers, 500 items": {"items": 500, "raters": 4, "each": 3, "accuracy": 0.8},
    "6 readers, 150 items": {"items": 150, "raters": 6, "accuracy": 0.8},
    "2 of 20, 1,000 items": {"items": 1000, "raters": 20, "each": 2, "accuracy": 0.85},
    "shared errors": {"items": 500, "raters": 6, "accuracy": 0.8, "shared_sd": 0.6},
}


def survey(rng, items, raters, accuracy, **design):
    """A study in which both covariates have a log odds ratio of 1."""
    rates = readers_of(rng, raters, [accuracy] * 2, [accuracy] * 2)
    return study(rng, items, *rates, effect=1.0, **design)


def effects(learn, runs):
    """Log odds ratios, directly and through imputed labels."""

    def one_run(rng, **design):
        fit = learn(br.DawidSkene(covariates=["x", "site"]), data := survey(rng, **design))
        found, imputed = fit.covariate_effects(), fit.draw_labels(50)
        return {
            "number": scored(found.loc["x"], "effect", 1),
            "category": scored(found.loc["site=b"], "effect", 1),
            "draw_labels": scored(pooled_regression(imputed, data.item_table.table), "effect", 1),
        }

    report(SURVEYS, one_run, runs)


def subgroups(learn, runs):
    """From a model without covariates: prevalence by site, and imputing from its probabilities."""

    def one_run(rng, **design):
        fit = learn(br.DawidSkene(), data := survey(rng, **design))
        table = data.item_table.table
        by_site = pd.Series(data.truth["chance"]).groupby(table["site"].to_numpy()).mean()
        naive = rng.random((len(table), 50)) < fit.consensus_proba()[[1]].to_numpy()
        return {
            "by": scored(fit.prevalence(by="site").xs(1, level=1), "prevalence", by_site),
            "no covariates": scored(pooled_regression(pd.DataFrame(naive), table), "effect", 1),
        }

    report(SURVEYS, one_run, runs)


PANELS = {
    "8 readers, 300 items": {"items": 300, "raters": 8},
    "6 readers, 80 items": {"items": 80, "raters": 6},
    "3 of 40, 700 items": {"items": 700, "raters": 40, "each": 3},
    "shared errors": {"items": 300, "raters": 8, "shared_sd": 0.6},
    "no difference": {"items": 300, "raters": 8, "novices": (0.9, 0.93)},
}


def contrasts(learn, runs):
    """Experts minus novices, and each reader's own figures."""

    def one_run(rng, items, raters, novices=(0.75, 0.8), **design):
        rates = readers_of(rng, raters, (0.9, 0.93), novices)
        fit = learn(br.DawidSkene(), study(rng, items, *rates, **design))
        table, own = fit.contrast("expertise"), fit.sensitivity_specificity().xs(1, level=1)
        found = {}
        for name, rate in zip(("sensitivity", "specificity"), rates, strict=True):
            gap = rate[: raters // 2].mean() - rate[raters // 2 :].mean()
            found[f"contrast in {name}"] = scored(table.loc[name], "difference", gap)
            found[f"each {name}"] = scored(own, name, rate)
        return found

    report(PANELS, one_run, runs)


def severity(learn, runs):
    """MRCL's contrasts. Experts are harsher by 0.8, and weigh x more by 0.5."""

    def one_run(rng, items, raters, each=None, shared_sd=1.0, novices=None):
        data = study(rng, items, [0.5] * raters, [0.5] * raters, each)
        x = data.item_table.table[["x"]]
        x, sign = (x - x.mean()) / x.std(), np.repeat([1, -1], raters // 2)
        gaps = np.array([[0.8], [0.5]]) * (novices is None)
        harsh, weight = [[0], [1]] + gaps * sign / 2 + [[0.3], [0.2]] * rng.normal(size=(2, raters))
        score = x.to_numpy() * weight - harsh + shared_sd * rng.normal(size=(items, 1))
        label = (rng.random(len(data)) < expit(score[data.item, data.rater])).astype(int)
        fit = learn(br.MRCL(), replace(data, label=label, item_table=br.Items(x)))
        table = fit.contrast("expertise")
        return {
            name: scored(table.loc[name], "difference", 2 * np.mean(sign * truth))
            for name, truth in {"severity": harsh, "x": weight}.items()
        }

    report({k: v for k, v in PANELS.items() if "shared_sd" not in v}, one_run, runs)


SIZES = {"items": [200, 400], "raters_per_item": [2, 3, 5]}


def plan(learn, runs):
    """`plan`'s widths over the mean widths of real studies, from the truth and from a pilot."""
    rates = {"sensitivity": [0.7, 0.8, 0.9, 0.75, 0.85], "specificity": [0.95, 0.85, 0.8, 0.9, 0.9]}
    rng = np.random.default_rng(1)
    plans = {
        "stated": br.plan(prevalence=0.3, **rates, **SIZES),
        "pilot": br.plan(br.DawidSkene().fit(study(rng, 500, **rates)), **SIZES),
    }
    rows = []
    for items, each in plans["stated"].index:
        found = []
        for _ in range(runs):
            fit = learn(br.DawidSkene(), data := study(rng, items, **rates, each=each))
            own = fit.sensitivity_specificity().xs(1, level=1)
            tables = {"prevalence": fit.prevalence().loc[1], "sensitivity": own, "specificity": own}
            widths = {f"{name}_width": scored(t, name, 0)[2] for name, t in tables.items()}
            found.append(widths | {"accuracy": np.mean(fit.consensus() == data.gold)})
        means = pd.DataFrame(found).mean()
        for source, table in plans.items():
            ratios = table.loc[(items, each), means.index] / means
            rows.append({"from": source, "items": items, "each": each, **ratios})
    show(rows)


def in_schools(rng, items, raters, each=None, schools=2, split=0.2, accuracy=0.85):
    """Each school takes a share `split` of the items for a class drawn afresh."""
    data = random_design(rng, items, raters, each or raters, 2)
    classes = rng.random((items, 1 + schools)) < 0.3
    seen = np.where(rng.random((items, schools)) < split, classes[:, 1:], classes[:, :1])
    wrong = rng.random(len(data)) > accuracy
    return replace(data, label=1 * (seen[data.item, data.rater % schools] ^ wrong))


def unlike(rng, items, raters, **design):
    """Readers whose sensitivities and specificities differ widely."""
    return study(rng, items, *readers_of(rng, raters, (0.8, 0.9), (0.8, 0.9), 0.8), **design)


CROWDS = {
    "like raters": (1, lambda rng: in_schools(rng, 500, 6, split=0)),
    "3 of 30 like raters": (1, lambda rng: in_schools(rng, 1000, 30, 3, split=0)),
    "unlike skills and biases": (1, lambda rng: unlike(rng, 1000, 8)),
    "the same, shared errors": (1, lambda rng: unlike(rng, 1000, 8, shared_sd=0.8)),
    "3 classes": (1, lambda rng: br.simulate_dawid_skene(1000, 8, random_seed=rng)),
    "2 schools of 3": (2, lambda rng: in_schools(rng, 500, 6)),
    "3 schools of 4": (3, lambda rng: in_schools(rng, 500, 12, schools=3)),
    "5 of 20 in 2 schools": (2, lambda rng: in_schools(rng, 2000, 20, 5, split=0.3)),
}


def schools(learn, runs):
    """How often schools are found, and how often exactly the true ones."""
    rows = []
    for design, (count, make) in CROWDS.items():
        found = []
        for seed in range(runs):
            table = learn(br.DawidSkene(), make(np.random.default_rng(seed))).schools()
            school, true = table["school"], np.arange(len(table)) % count + 1
            found.append([table["p_value"].max() <= 0.01, school.max() > 1, all(school == true)])
        means = zip(("ties", "schools", "exactly right"), np.mean(found, axis=0), strict=True)
        rows.append({"design": design, **dict(means)})
    show(rows)
    if DATA.exists():
        data = real("hs_brexit")
        blind = replace(data, rater_table=data.rater_table[[]])
        show(learn(br.DawidSkene(), blind).schools().join(data.rater_table).reset_index())


def main(task, runs="100", how="fit"):
    def learn(model, data):
        return model.fit(data) if how == "fit" else model.sample(data, draws=500, random_seed=0)

    globals()[task](learn, int(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
