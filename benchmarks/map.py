"""One MAP fit at fixed scales beside scikit-learn, the paper's tuning, and growth with size.

    python -m benchmarks.map [peer|paper|growth]

Our time is the whole of ``fit``. scikit-learn's is its solver alone, on a design built beforehand,
with the fastest solver and the loosest tolerance that reach a relative gap of 1e-8.
"""

import sys
import tracemalloc
import warnings
from functools import partial

import numpy as np

import bayes_raters as br
from bayes_raters.base.folds import item_folds
from bayes_raters.data import encoding
from benchmarks import plain
from benchmarks.common import SHAPES, real, show, timed

MORE_SHAPES = {
    "wide": (300, 10, 500, 5),
    "many raters": (4_000, 2_000, 10, 5),
    "few raters": (5_000, 4, 50, 4),
    "50,000": (10_000, 200, 30, 5),
    "million": (200_000, 4_000, 20, 5),
}


def beside_sklearn(name, shape):
    from sklearn.linear_model import LogisticRegression

    data, unit = br.simulate(*shape, item_scale=0, random_seed=1), shape[2] ** -0.5
    scales = {"mean_scale": 1.5 * unit, "rater_scale": 0.6 * unit, "intercept_scale": 0.5}
    model, repeats = br.MRCL(item_effect=False, **scales), int(np.clip(1e5 // len(data), 1, 20))
    fit, ours = timed(lambda: model.fit(data), repeats)

    design, times = plain.expanded_design(data, **scales), {}

    def solve(solver, tolerance):
        peer = LogisticRegression(fit_intercept=False, solver=solver, tol=tolerance, max_iter=5_000)
        return peer.fit(design, data.label).coef_[0]

    best = fit.objective
    # The others are far behind once a design is large, and searching their tolerance takes long.
    solvers = [
        "newton-cg",
        *["lbfgs"] * (len(data) < 1e5),
        *["newton-cholesky"] * (design.shape[1] < 2_000),
    ]
    for solver in solvers:
        for tolerance in 10.0 ** -np.arange(4, 11):
            found, seconds = timed(partial(solve, solver, tolerance), min(repeats, 2))
            if plain.ridge_objective(design, data.label, found) <= best * (1 + 1e-8):
                times[solver] = (
                    seconds if repeats < 3 else timed(partial(solve, solver, tolerance), repeats)[1]
                )
                break
    solver = min(times, key=times.get)
    gap = best / plain.ridge_objective(design, data.label, solve("newton-cg", 1e-9)) - 1
    assert abs(gap) < 1e-8, f"The two sides solved different problems, or ours stopped short: {gap}"
    return {
        "shape": name,
        "ratings": len(data),
        "solver": solver,
        "peer ms": 1e3 * times[solver],
        "our ms": 1e3 * ours,
        "ratio": times[solver] / ours,
    }


def paper():
    data, model = real("parity"), br.MRCL.paper()
    rows = []
    for n_jobs in (1, 2):
        _, seconds = timed(lambda n=n_jobs: model.fit(data, n_jobs=n))
        rows.append({"job": f"tuning, {n_jobs} cores", "s": seconds, "ms a fit": seconds / 5.508})
    _, seconds = timed(lambda: model.fit_folds(data, item_folds(data, None), n_jobs=2))
    show([*rows, {"job": "nested, 2 cores", "s": seconds}], 2)


def growth():
    rows = []
    for items, raters in ((2_000, 40), (20_000, 400), (200_000, 4_000)):
        data = br.simulate(items, raters, 20, 5, random_seed=1)
        _, seconds = timed(lambda d=data: br.MRCL().fit(d))
        tracemalloc.start()
        br.MRCL().fit(data)
        rows.append(
            {"ratings": len(data), "s": seconds, "MB": tracemalloc.get_traced_memory()[1] / 1e6}
        )
        tracemalloc.stop()
    show(rows, 2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    encoding.FAR = 1e9  # No column's tails are compressed, so that both sides see the same numbers.
    jobs = sys.argv[1:] or ["peer", "paper", "growth"]
    if "peer" in jobs:
        show([beside_sklearn(*entry) for entry in (SHAPES | MORE_SHAPES).items()], 1)
    if "paper" in jobs:
        paper()
    if "growth" in jobs:
        growth()
