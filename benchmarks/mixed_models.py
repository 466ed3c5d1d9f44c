"""MRCL beside R's mixed models, on models that both can fit. Needs Rscript and the packages.

python -m benchmarks.mixed_models [glmmtmb|lme4|clmm]
"""

import io
import subprocess
import sys

import numpy as np
import pandas as pd

import bayes_raters as br
from benchmarks import plain
from benchmarks.common import DATA, ORDERS, show, timed

LINEAR_MIXED = br.MRCL(likelihood="normal", priors={"log_noise_scale": 1e-4})
"""Raters who differ only in bias."""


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


def skating():
    """With `home`, which marks a judge of the skater's nation."""
    ratings, nations, raters = (
        pd.read_csv(DATA / "skating" / f"{name}.csv") for name in ("ratings", "nations", "raters")
    )
    table = ratings.merge(nations).merge(raters)
    table = ratings.merge(table.assign(home=1 * (table["nation"] == table["country"])))
    table = table[["item", "rater", "label", "home"]]
    return table, br.Ratings.from_long(table, label_type="continuous", rating_columns=["home"])


def lme4():
    table, data = skating()
    theirs = in_r(
        table,
        """fit <- function() lme4::lmer(label ~ home + (1 | item) + (1 | rater), d); m <- fit()
        seconds <- min(replicate(5, sum(system.time(fit())[1:2])))
        scales <- as.data.frame(lme4::VarCorr(m))$sdcor
        out <- data.frame(lme4 = unname(c(lme4::fixef(m)[2], scales, seconds)))""",
    ).set_axis(["home", "item_scale", "intercept_scale", "noise", "seconds"])
    for name, model in {"normal": LINEAR_MIXED, "default": br.MRCL()}.items():
        fit, seconds = timed(lambda model=model: model.fit(data), 5)
        home, scales = fit.covariate_effects().loc["home"], fit.scales()["scale"]
        theirs[name] = [
            home["effect"],
            *scales[theirs.index[1:3]],
            fit.raters()["noise"].median(),
            seconds,
        ]
    show(theirs.reset_index(), 4)


def clmm():
    """With crossed effects it has only Laplace's approximation. Fixed raters allow quadrature."""
    table = pd.read_csv(DATA / "mriqc_abide" / "ratings.csv")
    data = br.Ratings.from_long(table, order=ORDERS["mriqc_abide"])
    theirs = in_r(
        table.assign(label=data.label),
        """d$label <- ordered(d$label); d$item <- factor(d$item); d$rater <- factor(d$rater)
        took <- system.time(m <- ordinal::clmm(label ~ 1 + (1 | item) + (1 | rater), data = d))
        contrasts(d$rater) <- contr.sum(3)
        q <- ordinal::clmm(label ~ rater + (1 | item), data = d, nAGQ = 15)
        out <- data.frame(clmm = unname(c(m$alpha, unlist(m$ST), sum(took[1:2]))),
                          quadrature = unname(c(q$alpha, unlist(q$ST), NA, NA)))""",
    ).set_axis(["lower threshold", "upper threshold", "item_scale", "intercept_scale", "seconds"])
    fit, seconds = timed(lambda: br.MRCL(priors={"spacing_scale": 1e-4}).fit(data), 3)
    cuts = fit.thresholds()["threshold"].groupby("label", sort=False).mean()
    cuts -= fit.item_scores()["score"].mean()
    theirs["ours"] = [*cuts, *fit.scales()["scale"][theirs.index[2:4]], seconds]
    theirs["mode"] = [
        np.nan,
        np.nan,
        *(fit.draws(name).item() for name in theirs.index[2:4]),
        np.nan,
    ]
    show(theirs.reset_index())


if __name__ == "__main__":
    jobs = [glmmtmb, lme4, clmm]
    for job in [job for job in jobs if job.__name__ in sys.argv] or jobs:
        job()
