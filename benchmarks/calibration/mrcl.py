"""Simulation-based calibration of MRCL's sampler, and the coverage of its Laplace intervals.

    python -m benchmarks.calibration.mrcl [nuts|wrong|laplace] [CASE ...]

Parameters and labels come from the prior of the plain PyMC statement, which shares no likelihood
code with the sampler.
"""

import sys
import warnings
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import sparse

import bayes_raters as br
from bayes_raters.mrcl.families.continuous import Continuous
from benchmarks.calibration.ranks import calibrate
from benchmarks.common import SHAPES, show

CASES = {
    "logistic": ({}, br.MRCL()),
    "no item effect": ({}, br.MRCL(item_effect=False)),
    "softmax": ({"classes": 3}, br.MRCL()),
    "ordinal": ({"classes": 4, "ordered": True}, br.MRCL()),
    "words and attributes": ({}, br.MRCL(curves=False)),
    "related": ({}, br.MRCL(curves=False)),
    "grades without features": ({"classes": 4, "ordered": True}, br.MRCL()),
    "normal scores and covariates": ({}, br.MRCL(likelihood="normal", curves=False)),
    "robust scores": ({}, br.MRCL(curves=False)),
    "drift": ({}, br.MRCL(curves=False, drift=True)),
}
ENTRIES = 3
"""How many entries of each parameter are ranked."""


def design(case, items=40, raters=5):
    """Fixed items, raters and features. Every run draws its own labels."""
    data = br.simulate(items, raters, 3, 3, groups=4, random_seed=0, **CASES[case][0])
    if case == "words and attributes":
        matrix = sparse.random_array((items, 50), density=0.1, format="csr", rng=0)
        attributes = data.rater_table.assign(years=np.arange(raters))
        return replace(
            data, item_table=replace(data.item_table, matrix=matrix), rater_table=attributes
        )
    rng = np.random.default_rng(0)
    if "without features" in case:
        return replace(data, item_table=br.Items(data.item_table.table.iloc[:, :0]))
    if "covariates" in case:
        data = replace(data, rating_table=pd.DataFrame({"trial": rng.normal(size=len(data))}))
    if "scores" in case:
        return with_scores(data, rng.normal(size=len(data)))
    return replace(data, related={"other": data}) if case == "related" else data


def with_scores(data, values):
    labels, label = np.unique(values, return_inverse=True)
    scores = {"labels": pd.Index(labels, name="label"), "ordered": True, "continuous": True}
    return replace(data, label=label, gold=None, **scores)


def on_a_known_scale():
    """The priors of scores are in units of the ratings, which calibration has to hold fixed."""
    known = classmethod(lambda family, data: family(data.labels[:0], 2.0, 5.0, (-2.5, 4.0)))
    return patch.object(Continuous, "of", known)


def prior_runs(case, runs, **size):
    """Ratings drawn from the prior, each with the parameters behind it."""
    import pymc as pm

    data = design(case, **size)
    with on_a_known_scale(), CASES[case][1].to_pymc(data):
        drawn = pm.sample_prior_predictive(2 * runs, random_seed=0)
    labels = drawn.prior_predictive["ratings"].values[0]
    prior = {name: values.values[0] for name, values in drawn.prior.items()}
    if data.related:  # A fit reports the main question's own mean.
        prior["mean_weights"] += prior["question_weights"][:, 0]
        prior["mean_intercept"] += prior["question_intercepts"][:, 0]
    # A fit refuses ratings that are all alike. Choosing by the ratings alone keeps ranks uniform.
    for run in np.flatnonzero(np.ptp(labels, axis=1))[:runs]:
        label, truth = labels[run], {name: values[run] for name, values in prior.items()}
        if data.continuous:
            yield with_scores(data, label), truth
            continue
        label = label.astype(np.intp)
        related = {
            name: replace(data, label=label[len(data) :], related={}) for name in data.related
        }
        if case == "softmax":  # Only differences between labels have any effect.
            truth = {
                k: v - v.mean(axis=-1, keepdims=True) if v.ndim else v for k, v in truth.items()
            }
        yield replace(data, label=label[: len(data)], related=related), truth


def nuts(case, runs, model=None, draws=400, cases=None):
    """Rank every parameter. A `model` other than the case's own has the wrong prior."""
    cases, model = iter(cases or prior_runs(case, runs)), model or CASES[case][1]
    draws *= 3 if case == "robust scores" else 1  # It needs more thinning.

    def run(rng):
        data, truth = next(cases)
        quiet = warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning)
        with quiet, on_a_known_scale():
            fit = model.sample(
                data, draws=draws, tune=150, chains=1, random_seed=int(rng.integers(1e9))
            )
        flat = {name: fit.draws(name).reshape(draws, -1)[:, :ENTRIES] for name in fit.posterior}
        return {name: (np.ravel(truth[name])[: v.shape[1]], v) for name, v in flat.items()}

    return calibrate(run, runs)


def laplace(name, cases, model):
    """How often the tables of a MAP fit cover the truth."""
    hits = []
    for data, truth in cases:
        fit = model.fit(data)
        scales = fit.scales().drop(columns="interval")
        tables = {
            "shared weights": (fit.coefficients(), truth["mean_weights"]),
            "raters' weights": (fit.coefficients(by_rater=True), truth["weights"]),
        }
        if "mean_scale" in truth:
            tables["scales"] = scales, np.array([truth[scale] for scale in scales.index])
        hits.append(
            {
                kind: np.mean(
                    (table.iloc[:, 1] <= true.ravel()) & (true.ravel() <= table.iloc[:, 2])
                )
                for kind, (table, true) in tables.items()
            }
        )
    return {"case": name, "runs": len(hits), **pd.DataFrame(hits).mean()}


if __name__ == "__main__":
    jobs = [job for job in ("nuts", "wrong", "laplace") if job in sys.argv] or [
        "nuts",
        "wrong",
        "laplace",
    ]
    chosen = [case for case in CASES if case in sys.argv]
    if "nuts" in jobs:
        for case in chosen or CASES:
            result = nuts(case, 150 if case == "robust scores" else 300)
            rows = pd.DataFrame(result.rows())["coverage"]
            show([{"case": case, "p": result.p_value, "coverage": result.coverage,
                   "lowest": rows.min(), "highest": rows.max()}])  # fmt: skip
    if "wrong" in jobs:
        result = nuts("logistic", 300, br.MRCL(rater_scale=0.1))
        print(f"With rater_scale wrongly fixed: p = {result.p_value:.1e}")
    if "laplace" in jobs:
        rows = [
            laplace(f"prior, {case}", prior_runs(case, 50, items=150, raters=10), CASES[case][1])
            for case in chosen or list(CASES)[:4]
        ]
        for name, shape in SHAPES.items():
            simulated = (br.simulate(*shape, random_seed=seed) for seed in range(10))
            rows.append(laplace(name, ((data, data.truth) for data in simulated), br.MRCL()))
        show(rows)
