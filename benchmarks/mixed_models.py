"""MRCL beside R's mixed models, on models that both can fit. Needs Rscript and the packages.

python -m benchmarks.mixed_models [glmmtmb]
"""

import io
import subprocess
import sys

import numpy as np
import pandas as pd

import bayes_raters as br
from benchmarks import plain
from benchmarks.common import show


def in_r(table, code):
    """The data frame `out` that this code makes from the table `d`."""
    script = f"d <- read.csv(file('stdin')); {code}; write.csv(out)"
    done = subprocess.run(
        ["Rscript", "-e", script],
        input=table.to_csv(index=False),
        capture_output=True,
        text=True,
        check=True,
    )
    return pd.read_csv(io.StringIO(done.stdout), index_col=0)


def random_slopes():
    """Ratings, and MRCL with a nearly flat prior on the shared weights, as glmmTMB has."""
    data = br.simulate(
        400, 30, 3, 8, rater_scale=0.4, intercept_scale=0.6, item_scale=1, random_seed=0
    )
    return data, br.MRCL(curves=False, mean_scale=10).fit(data)


def glmmtmb():
    data, fit = random_slopes()
    table = pd.DataFrame(plain.features(data)[data.item], columns=["x1", "x2", "x3"])
    theirs = in_r(
        table.assign(y=data.label, item=data.item, rater=data.rater),
        """m <- glmmTMB::glmmTMB(y ~ x1 + x2 + x3 + (1 | item) + (1 | rater)
            + homdiag(0 + x1 + x2 + x3 | rater), d, family = binomial)
        s <- unname(summary(m$sdr, "fixed")[-1, ]); s[4:6, ] <- exp(s[4:6, 1]) * cbind(1, s[4:6, 2])
        out <- data.frame(glmmTMB = s[, 1], error = s[, 2])""",
    ).set_axis([*table, "item_scale", "intercept_scale", "rater_scale"])
    ours = pd.concat([fit.coefficients()["weight"], fit.scales()["scale"]])
    theirs = theirs.assign(ours=ours, mode=fit.weights.mean())
    show(
        theirs.assign(
            gap=np.abs(theirs["ours"] - theirs["glmmTMB"]) / theirs["error"]
        ).reset_index()
    )


if __name__ == "__main__":
    jobs = [glmmtmb]
    for job in [job for job in jobs if job.__name__ in sys.argv] or jobs:
        job()
