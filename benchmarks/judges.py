"""Estimates from model judges and a few people: coverage, width, ppi-python and the alt-test.

    python -m benchmarks.judges [runs] [part ...]

The parts are simulated, summeval, peer and published. Intervals are at 90%. "People alone" is the
same call without judges, and "textbook" is the t interval of the sampled items' mean.
"""

import logging
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

import bayes_raters as br
from benchmarks.common import DATA, show
from benchmarks.designs import shared_designs

JUDGES = ["gemini_flash", "gemini_pro", "gpt-4o", "llama-31", "gpt-4o-mini", "mistral-v03"]
# Epsilon, winning rates and advantage probabilities, from the notebook of the test's authors.
PUBLISHED = {
    "llm_cebab_stars": (0.1, [0.6, 0.8, 0.9, 0.6, 0.9, 0.5], [0.82, 0.87, 0.9, 0.85, 0.89, 0.83]),
    "llm_summeval": (0.2, [0] * 6, [0.46, 0.44, 0.48, 0.58, 0.54, 0.62]),
}
HUMANS = "kind=human"


def scored(name, studies, **options):
    """Coverage and width over studies, each of which is ratings and the true figures."""
    rows = []
    for data, truth in studies:
        both = [br.estimate(data, HUMANS, judges=judges, **options) for judges in (None, [])]
        (centre, lower, upper), (_, low, high) = (table.to_numpy(float).T[:3] for table in both)
        rows.append(
            {
                "coverage": (lower <= truth) & (truth <= upper),
                "width": upper - lower,
                "people alone": high - low,
                "their coverage": (low <= truth) & (truth <= high),
                "wider": upper - lower > high - low + 0.005,
                "error": np.abs(centre - truth),
                "judges' error": np.abs(both[0]["judges_alone"].to_numpy() - truth),
            }
        )
    means = {key: np.nanmean([row[key] for row in rows], axis=0) for key in rows[0]}
    row = {"study": name} | {key: np.mean(value) for key, value in means.items()}
    saved = 1 - (row["width"] / row["people alone"]) ** 2
    return row | {"worst row": means["coverage"].min(), "ratings saved": saved}


def study(judged, people, sample, items=None, label_type="nominal"):
    """The judges' table of ratings, joined by a person's labels for the sampled items."""
    item, rater = np.r_[judged["item"], sample], np.r_[judged["rater"] + 1, 0 * sample]
    labels, label = np.unique(np.r_[judged["label"], people[sample]], return_inverse=True)
    raters = pd.DataFrame({"kind": ["human"] + ["model"] * rater.max()})
    items = pd.DataFrame(index=range(len(people))) if items is None else items.set_index("item")
    group = items.pop("group") if "group" in items else None
    kinds = {"ordered": label_type != "nominal", "continuous": label_type == "continuous"}
    about = br.Items(items, group=group)
    return br.Ratings(item, rater, label, about, raters, pd.Index(labels), **kinds)


def long(matrix):
    """Item × judge as a table of ratings."""
    item, rater = np.indices(matrix.shape)
    return pd.DataFrame({"item": item.ravel(), "rater": rater.ravel(), "label": matrix.ravel()})


def lenient(rng, sample, rate=0.6, gaps=0.0, change=None):
    """The shared design: four lenient judges who err together, and a better one."""
    table, truth = shared_designs()["judges"](rng, pass_rate=rate)
    if change:
        table["label"] = change(rng, table, truth[table["item"]])
    table = table[(rng.random(len(table)) >= gaps) | (table["rater"] == 0)]
    return study(table, truth, rng.choice(len(truth), sample, replace=False)), [1 - rate, rate]


def useless(rng, table, truth):
    """Judges who toss coins."""
    return rng.integers(2, size=len(table))


def nearly_right(rng, table, truth):
    """Judges who all pass the same 5% of failures, which a small sample may not show."""
    return truth | (rng.random(table["item"].max() + 1) < 0.05)[table["item"]]


def two_systems(rng, prompts, scores=False, whole=True):
    """System a beats b on 400 shared prompts, and the judges favour b."""
    quality = np.repeat(rng.normal(size=400), 2) + 0.6 * rng.normal(size=800)
    quality += np.tile([0.3, 0], 400)
    seen = quality + np.tile([0, 0.9], 400) + 0.4 * rng.normal(size=800)
    seen = seen[:, None] + 0.4 * rng.normal(size=(800, 3))
    sample = (2 * rng.choice(400, prompts, replace=False)[:, None] + [0, 1]).ravel()
    sample = sample if whole else rng.choice(800, 2 * prompts, replace=False)
    items = pd.DataFrame({"item": range(800), "system": ["a", "b"] * 400})
    items["group"] = items["item"] // 2
    if scores:
        return study(long(seen), quality, sample, items, label_type="continuous"), [0.3]
    gap = stats.norm.cdf(0.3 / np.hypot(1, 0.6)) - 0.5
    return study(long(1 * (seen > 0)), 1 * (quality > 0), sample, items), [-gap, gap]


def skewed(rng, sample):
    """Log-normal scores, and judges on another scale."""
    score = rng.lognormal(sigma=0.7, size=1000)
    seen = 10 * np.sqrt(score)[:, None] + 2 * rng.normal(size=(1000, 3))
    chosen = rng.choice(1000, sample, replace=False)
    return study(long(seen), score, chosen, label_type="continuous"), [np.exp(0.7**2 / 2)]


def in_groups(rng, groups, whole):
    """Sixty groups of 20 alike items, on which judges also err alike."""
    quality, error = (np.repeat(rng.normal(size=60), 20) + rng.normal(size=1200) for _ in "ab")
    seen = (quality + 0.6 * error)[:, None] + 0.5 * rng.normal(size=(1200, 3))
    sample = (20 * rng.choice(60, groups, replace=False)[:, None] + np.arange(20)).ravel()
    sample = sample if whole else rng.choice(1200, 20 * groups, replace=False)
    items = pd.DataFrame({"item": range(1200), "group": np.arange(1200) // 20})
    return study(long(1 * (seen > -0.5)), 1 * (quality > 0), sample, items), [0.5, 0.5]


def simulated(runs):
    """Designs with a known truth, the hardest included."""
    paired = {"by": "system", "differences": True}
    designs = {f"judges, {n} checked": (lenient, {"sample": n}, {}) for n in (5, 10, 30, 150)} | {
        "30% gaps, 150": (lenient, {"sample": 150, "gaps": 0.3}, {}),
        "a 2% label, 50": (lenient, {"sample": 50, "rate": 0.02}, {}),
        "a 2% label, 150": (lenient, {"sample": 150, "rate": 0.02}, {}),
        "useless judges, 30": (lenient, {"sample": 30, "change": useless}, {}),
        "nearly right, 50": (lenient, {"sample": 50, "change": nearly_right}, {}),
        "skewed scores, 8": (skewed, {"sample": 8}, {}),
        "skewed scores, 50": (skewed, {"sample": 50}, {}),
        "10 whole groups": (in_groups, {"groups": 10, "whole": True}, {}),
        "200 items across groups": (in_groups, {"groups": 10, "whole": False}, {}),
        "a − b, 60 prompts": (two_systems, {"prompts": 60}, paired),
        "a − b, 120 answers": (two_systems, {"prompts": 60, "whole": False}, paired),
        "a − b in score, 30 prompts": (two_systems, {"prompts": 30, "scores": True}, paired),
    }
    rng = np.random.default_rng(0)
    show(
        scored(name, (make(rng, **own) for _ in range(runs)), **options)
        for name, (make, own, options) in designs.items()
    )


def graded(name):
    """A real set of grades."""
    tables = {kind: DATA / name / f"{kind}.csv" for kind in ("ratings", "items", "raters")}
    return br.read_ratings(**tables, label_type="ordinal")


def summeval(runs):
    """The experts rate a sample. Documents are drawn anew for each run, as in a new study."""
    whole = graded("llm_summeval")
    parts = whole.items.to_series().str.split("_", expand=True)
    table = parts.set_axis(["doc", "system", "aspect"], axis=1)
    whole = replace(whole, item_table=br.Items(table[["system", "aspect"]], group=table["doc"]))
    doc = pd.factorize(table["doc"])[0]

    def studies(data, share, by_doc, truth):
        rows_of = [np.flatnonzero(doc[data.item] == d) for d in range(100)]
        human = (data.rater_table["kind"] == "human").to_numpy()
        for rng in map(np.random.default_rng, range(runs)):
            rows = [rows_of[d] for d in rng.integers(100, size=100)]
            drawn, copy = data.take(np.concatenate(rows)), np.arange(100).repeat(len(rows[0]))
            keys, item = np.unique(copy * len(doc) + drawn.item, return_inverse=True)
            group = keys // len(doc)
            about = data.item_table.table.iloc[keys % len(doc)].reset_index(drop=True)
            drawn = replace(drawn, item=item, item_table=br.Items(about, group=pd.Series(group)))
            checked = (group if by_doc else rng.permutation(len(keys)) / len(keys) * 100) < share
            yield drawn.take(~human[drawn.rater] | checked[item]), truth

    relevance = whole.take((table["aspect"] == "relevance").to_numpy()[whole.item])
    systems = {"by": "system", "statistic": "mean"}
    cases = {
        "relevance, at least each grade, 10%": (relevance, 10, False, {"statistic": "at_least"}),
        "relevance, each grade, 10%": (relevance, 10, False, {}),
        "relevance, mean, 10%": (relevance, 10, False, {"statistic": "mean"}),
        "relevance, mean, 10 documents": (relevance, 10, True, {"statistic": "mean"}),
        "aspects' means, 10%": (whole, 10, False, {"by": "aspect", "statistic": "mean"}),
        "systems' relevance, 10%": (relevance, 10, False, systems),
        "their differences, 20 documents": (relevance, 20, True, systems | {"differences": True}),
    }
    rows = []
    for name, (data, share, by_doc, options) in cases.items():
        truth = br.estimate(data, HUMANS, judges=[], **options).iloc[:, 0].to_numpy()
        rows.append(scored(name, studies(data, share, by_doc, truth), **options))
    show(rows)


def peer(runs):
    """One judge, beside ppi-python's PPI++ and the textbook interval."""
    from ppi_py import ppi_mean_ci

    ratings = graded("llm_summeval").to_frame().astype({"label": int})
    grades = ratings.pivot(index="item", columns="rater", values="label").filter(like="rel", axis=0)

    def passes(rng):
        table, truth = shared_designs()["judges"](rng)
        return truth, table["label"][table["rater"] == 4].to_numpy(), "nominal"

    def relevance(rng):
        return grades["r1"].to_numpy(), grades["gpt-4o"].to_numpy(), "ordinal"

    rows = []
    for make in (passes, relevance):
        for rng in map(np.random.default_rng, range(runs)):
            person, judge, kind = make(rng)
            sample, rest = np.split(rng.permutation(len(person)), [150])
            data = study(long(judge[:, None]), person, sample, label_type=kind)
            ours = br.estimate(data, HUMANS, statistic="mean").iloc[0].to_numpy()
            low, high = np.ravel(ppi_mean_ci(person[sample], judge[sample], judge[rest], alpha=0.1))
            textbook = 2 * stats.t.ppf(0.95, 149) * stats.sem(person[sample])
            rows.append(
                {
                    "study": make.__name__,
                    "gap / ppi width": abs(ours[0] - (low + high) / 2) / (high - low),
                    "width / ppi": (ours[2] - ours[1]) / (high - low),
                    "width / textbook": (ours[2] - ours[1]) / textbook,
                }
            )
    print(pd.DataFrame(rows).groupby("study").agg(["mean", "max"]).round(3).to_string())


def published(runs):
    """The alternative annotator test, beside its authors' figures."""
    for name, (epsilon, winning, advantage) in PUBLISHED.items():
        table = br.check_judges(graded(name), HUMANS, epsilon=epsilon).loc[JUDGES]
        table = table[["winning_rate", "advantage_probability"]].round(2)
        table = table.assign(published_rate=winning, published_advantage=advantage)
        print(name, table.to_string(), sep="\n")


if __name__ == "__main__":
    logging.getLogger("bayes_raters").setLevel(logging.ERROR)
    count, *chosen = sys.argv[1:] or ["400"]
    for part in (simulated, summeval, peer, published):
        if not chosen or part.__name__ in chosen:
            part(int(count))
