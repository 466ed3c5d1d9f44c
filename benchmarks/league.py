"""Our aggregators beside crowd-kit's and CROWDLAB, on every set and design with gold.

    python -m benchmarks.league RESULTS.csv

It prints the tables of docs/league.md. Each result is added to the file as it comes, and one that
is already there is not run again.
"""

import signal
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator

import bayes_raters as br
from bayes_raters.evaluation.loop import blinded
from bayes_raters.evaluation.rivals.crowd_kit import Aggregator, by_name
from benchmarks.aggregation import scores
from benchmarks.gold_sets import gold_sets

LIMIT = 30
"""Seconds of processor time for one method on one set."""
PEERS = "DawidSkene", "OneCoinDawidSkene", "GLAD", "MACE", "MMSR", "KOS", "Wawa", "ZeroBasedSkill"
COLUMNS = ["kind", "set", "method", "outcome", "accuracy", "log loss", "Brier", "seconds"]


class OutOfTime(BaseException):
    """Not an Exception, so that no library catches it."""


def consensus_of(model):
    return lambda data: model.fit(data).consensus_proba()


def crowdlab(data):
    """Its classifier is the ensemble's or, without features, one that gives the labels' shares.

    It states the probability of its label only. The other labels share the rest equally.
    """
    classes, shape = len(data.labels), (len(data.rated), 1)
    classifier = np.tile(np.bincount(data.label, minlength=classes) / len(data), shape)
    if data.item_table.has_features:
        classifier = br.Ensemble().fit(data).state["prior"][data.rated]
    wide = pd.Series(data.label).groupby([data.item, data.rater]).first().unstack()
    brief = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}
    found = get_label_quality_multiannotator(wide, classifier, **brief)["label_quality"]
    chosen = np.eye(classes, dtype=bool)[found["consensus_label"].to_numpy(int)]
    sure = found[["consensus_quality_score"]].to_numpy().clip(1 / classes + 1e-9, 1)
    proba = np.where(chosen, sure, (1 - sure) / (classes - 1))
    return pd.DataFrame(proba, data.items[data.rated], data.labels)


def methods():
    ours = {
        "Ensemble": br.Ensemble(),
        "Dawid-Skene": br.DawidSkene(),
        "Classic": br.DawidSkene.classic(),
        "Vote": br.MajorityVote(),
        "Weighted vote": br.WeightedVote(),
        "MRCL": br.MRCL(),
    }
    theirs = {f"ck {name}": Aggregator(by_name(f"crowd-kit:{name}")) for name in PEERS}
    return {name: consensus_of(m) for name, m in (ours | theirs).items()} | {"CROWDLAB": crowdlab}


def attempt(method, data):
    def stop(*_):
        raise OutOfTime

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, LIMIT)
    start = time.process_time()
    try:
        proba = method(blinded(data)).reindex(columns=data.labels, fill_value=0)
    except OutOfTime:
        return {"outcome": "time"}
    except Exception:
        return {"outcome": "fails"}
    finally:
        seconds = time.process_time() - start
        signal.setitimer(signal.ITIMER_PROF, 0)
    if proba.isna().any(axis=None):
        return {"outcome": "fails"}
    rated = np.where(np.isin(np.arange(len(data.items)), data.rated), data.gold, -1)
    known = replace(data, gold=rated)
    return {"outcome": "ran", **scores(proba, known), "seconds": seconds}


def run(path):
    if not path.exists():
        pd.DataFrame(columns=COLUMNS).to_csv(path, index=False)
    done = set(pd.read_csv(path)[COLUMNS[:3]].itertuples(index=False, name=None))
    entrants = methods()
    for kind, name, data in gold_sets():
        for method, aggregate in entrants.items():
            if (kind, name, method) in done or (method == "MRCL" and kind != "features"):
                continue
            row = {"kind": kind, "set": name, "method": method} | attempt(aggregate, data)
            pd.DataFrame([row], columns=COLUMNS).to_csv(path, mode="a", header=False, index=False)
    return pd.read_csv(path)


def markdown(table):
    lines = [[table.index.name, *table.columns], ["---"] * (table.shape[1] + 1)]
    lines += [[name, *row] for name, row in zip(table.index, table.to_numpy(), strict=True)]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) + "\n"


def summary(results):
    """Each method on the sets where it ran, with the ensemble on the same sets in brackets."""
    ensemble = results[results["method"] == "Ensemble"].set_index("set")
    best, rows = results.groupby("set")["accuracy"].max(), {}
    for method, own in results[results["outcome"] == "ran"].groupby("method", sort=False):
        own = own.set_index("set")
        row = {"Sets": len(own)}
        for score in COLUMNS[4:]:
            total, form = ("sum", ".1f") if score == "seconds" else ("mean", ".3f")
            cell = f"{own[score].agg(total):{form}}"
            if len(own) < len(ensemble):
                cell += f" ({ensemble.loc[own.index, score].agg(total):{form}})"
            row[score[0].upper() + score[1:]] = cell
        rows[method] = row | {"Most behind the best": f"{(best - own['accuracy']).max():.3f}"}
    order = [method for method in results["method"].unique() if method in rows]
    return pd.DataFrame(rows).T.loc[order].rename_axis("Method")


def by_set(results):
    """Accuracy, with each set's best in bold."""
    accuracy = results["accuracy"].round(3)
    cell = accuracy.map("{:.3f}".format).str.removeprefix("0")
    cell = cell.mask(
        accuracy == accuracy.groupby(results["set"]).transform("max"), "**" + cell + "**"
    )
    cell = cell.where(results["outcome"] == "ran", results["outcome"])
    table = results.assign(cell=cell).pivot(index="set", columns="method", values="cell")
    return table.loc[results["set"].unique(), results["method"].unique()].rename_axis("Set")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for kind, results in run(Path(sys.argv[1])).groupby("kind", sort=False):
        print(f"## {kind}\n", markdown(summary(results)), markdown(by_set(results)), sep="\n")
