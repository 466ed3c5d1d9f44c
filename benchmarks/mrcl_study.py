"""The MRCL paper's study design, on simulated data of its shape and on real ratings.

    python -m benchmarks.mrcl_study time          # the whole nested study at the EmoPain shape
    python -m benchmarks.mrcl_study lead [SEED …] # MRCL against per-rater logistic regression
    python -m benchmarks.mrcl_study mriqc_abide   # or any other real set with features

The paper's own data is not public, so none of this reproduces its figures.
"""

import sys

import pandas as pd

import bayes_raters as br
from benchmarks.common import real, timed


def emopain_shape(seed):
    """82 features, 20 raters, 4 an item, 18 subjects with 6 items each."""
    return br.simulate(108, 20, 82, 4, groups=18, random_seed=seed)


def time_study():
    data, paper = emopain_shape(0), br.MRCL.paper(min_ratings=1)
    _, seconds = timed(lambda: br.mrcl_study(data, models=[paper], baselines=[], n_jobs=-1))
    print(f"MRCL alone, 306 settings × 17 inner × 18 outer folds: {seconds:.0f} s", flush=True)
    _, seconds = timed(lambda: br.mrcl_study(data, models=["mrcl"], n_jobs=-1))
    print(f"The default MRCL and the six quick baselines: {seconds:.0f} s")


def lead(seeds):
    """The paper's tuning on 3 inner folds, to afford many data sets."""
    rows = {}
    for seed in seeds:
        study = br.mrcl_study(emopain_shape(seed), inner_folds=3, baselines=["logistic"])
        f1 = pd.concat({"gpe": study.gpe["f1"], "ipe": study.ipe["f1"]})
        p = study.significance["p"].xs("per-rater logistic", level="model")
        theirs = f1.xs("per-rater logistic", level="model")
        extra = {f"lead of {n}": f1.xs(n, level="model") - theirs for n in ("mrcl-paper", "mrcl")}
        rows[seed] = pd.concat([f1, pd.concat(extra | {"significant": p < 0.05}).swaplevel()])
    table = pd.DataFrame(rows).astype(float).sort_index()
    print(table.assign(mean=table.mean(axis=1), se=table.sem(axis=1)).round(3).to_string())


if __name__ == "__main__":
    job, *seeds = sys.argv[1:] or ["time"]
    if job == "time":
        time_study()
    elif job == "lead":
        lead(list(map(int, seeds)) or range(10))
    else:
        study, seconds = timed(lambda: br.mrcl_study(real(job), n_jobs=-1))
        print(study, f"{seconds:.0f} s", sep="\n\n")
