"""Small fits of every model. Run this once for each new format: python -m tests.saved.make"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_raters as br
from bayes_raters.base.saving.migrations import FORMAT_VERSION
from benchmarks.calibration.mrcl import with_scores

FOLDER = Path(__file__).parent
SHORT = {"draws": 10, "tune": 50, "chains": 2, "random_seed": 0}


def rich(**labels):
    """Ratings with groups, categories, gaps, text and rater attributes."""
    data = br.simulate(16, 4, 2, 3, groups=3, random_seed=0, **labels)
    table = data.item_table.table.assign(kind=pd.Categorical(list("ab") * 8))
    table.iloc[0, 0] = np.nan
    text = pd.Series(["red fox", "red hen", "old fox", "old red hen"] * 4, data.items)
    raters = data.rater_table.assign(expertise=["expert", "expert", "novice", "novice"])
    return replace(
        data, item_table=replace(data.item_table, table=table, text=text), rater_table=raters
    )


def scores():
    data, rng = rich(), np.random.default_rng(0)
    data = with_scores(data, (3 * data.label + rng.normal(size=len(data))).clip(0))
    return replace(data, rating_table=pd.DataFrame({"trial": rng.normal(size=len(data))}))


def plain():
    return br.simulate_weighted_vote(16, 5, 3, 3, random_seed=0)


def in_teams():
    data = br.simulate(16, 6, 2, 3, random_seed=0)
    return replace(data, rater=np.arange(48) % 3 + 3 * (data.item < 8))


FITS = {
    "mrcl": lambda: br.MRCL().fit(rich(classes=3)),
    "mrcl-sampled": lambda: br.MRCL().sample(rich(classes=3, ordered=True), **SHORT),
    "mrcl-paper": lambda: br.MRCL.paper([0.1, 1], 0.01).fit(
        br.simulate(20, 3, 2, 3, random_seed=0)
    ),
    "dawid-skene": lambda: br.DawidSkene().fit(plain()),
    "dawid-skene-classic": lambda: br.DawidSkene.classic().fit(plain()),
    "dawid-skene-sampled": lambda: br.DawidSkene().sample(plain(), **SHORT),
    "dawid-skene-covariates": lambda: br.DawidSkene(covariates=["x1", "kind"]).fit(
        rich(classes=3),
        anchors={"i01": 0},
        prior=np.tile([[0.6, 0.2, 0.2], [0.1, 0.5, 0.4]], (8, 1)),
    ),
    "ensemble": lambda: br.Ensemble().fit(rich(classes=3)),
    "ensemble-grades": lambda: br.Ensemble().fit(rich(classes=4, ordered=True)),
    "mrcl-scores": lambda: br.MRCL(drift=True).fit(scores()),
    "mrcl-teams": lambda: br.MRCL(consensus="blend").fit(in_teams()),
    "weighted-vote": lambda: br.WeightedVote().fit(plain()),
    "majority-vote": lambda: br.MajorityVote().fit(plain()),
}


def answers(fit):
    if fit.data.continuous:
        found = {"consensus": fit.consensus(), "new items": fit.predict(fit.data.item_table)}
        return {
            name: table.to_numpy(float)
            for name, table in (found | {"raters": fit.raters()}).items()
        }
    found = {"consensus": fit.consensus_proba(), "raters": fit.raters()[["count", "skill"]]}
    if fit.model.uses_features and fit.data.item_table.has_features:
        found["new items"] = fit.predict_proba(fit.data.item_table)
    return {question: table.to_numpy(float) for question, table in found.items()}


if __name__ == "__main__":
    folder = FOLDER / f"format-{FORMAT_VERSION}"
    folder.mkdir()
    for name, make in FITS.items():
        fit = make()
        fit.save(folder / f"{name}.nc")
        np.savez(folder / f"{name}.npz", **answers(fit))
