"""Minimum bulk ESS per second of the whole call, beside plain PyMC with nutpie.

    python -m benchmarks.nuts [fixed|default|softmax|ordinal|bambi] [SHAPE ...]

Both sides run 2 chains of 1,000 + 2,000 with their libraries already imported and their caches
of compiled code warm. The minimum is over every named parameter.
"""

import sys
import warnings

import numpy as np
import nutpie
from arviz_stats.base import array_stats

import bayes_raters as br
from benchmarks import plain
from benchmarks.common import SHAPES, show, timed

RUN = {"draws": 2000, "tune": 1000, "chains": 2}
JOBS = {
    "fixed": ({"item_scale": 0}, False),
    "default": ({}, True),
    "softmax": ({"classes": 3}, True),
    "ordinal": ({"classes": 4, "ordered": True}, True),
}


def least_ess(posterior):
    named = [values.values for name, values in posterior.items() if not name.endswith("_z")]
    return min(np.min(array_stats.ess(v.astype(float), chain_axis=0, draw_axis=1)) for v in named)


def sample_plain(data, item_effect, **run):
    compiled = nutpie.compile_pymc_model(plain.pymc_model(data, item_effect))
    return nutpie.sample(compiled, seed=1, progress_bar=False, save_warmup=False, **run)


def sample_bambi(data):
    import bambi
    import pandas as pd

    table = pd.DataFrame(plain.features(data)[data.item], columns=data.item_table.table.columns)
    terms = " + ".join(table)
    table = table.assign(label=data.label, rater=data.raters[data.rater])
    model = bambi.Model(f"label ~ {terms} + ({terms} | rater)", table, family="bernoulli")
    return model.fit(**RUN, inference_method="nutpie", random_seed=1, progressbar=False)


def measure(job, shape):
    simulation, item_effect = JOBS["fixed" if job == "bambi" else job]
    data = br.simulate(*SHAPES[shape], random_seed=1, **simulation)
    model = br.MRCL(item_effect=item_effect)
    if job == "bambi":
        theirs, their_time = timed(lambda: sample_bambi(data))
    else:
        with warnings.catch_warnings(action="ignore"):
            nutpie.compile_pymc_model(plain.pymc_model(data, item_effect))
        theirs, their_time = timed(lambda: sample_plain(data, item_effect, **RUN))
    with warnings.catch_warnings(action="ignore"):
        model.sample(data, draws=4, tune=1, chains=1)
        ours, our_time = timed(lambda: model.sample(data, random_seed=1, **RUN).idata)
    their_ess, our_ess = least_ess(theirs.posterior), least_ess(ours.posterior)
    return {
        "job": job,
        "shape": shape,
        "peer s": their_time,
        "peer ESS": their_ess,
        "our s": our_time,
        "our ESS": our_ess,
        "divergences": int(ours.sample_stats["diverging"].sum()),
        "ratio": our_ess / our_time / (their_ess / their_time),
    }


if __name__ == "__main__":
    shapes = [name for name in sys.argv if name in SHAPES] or SHAPES
    for job in [name for name in sys.argv if name in [*JOBS, "bambi"]] or JOBS:
        rows = [measure(job, shape) for shape in shapes]
        show(rows, 1)
        print(f"geometric mean {np.exp(np.mean(np.log([row['ratio'] for row in rows]))):.1f}")
