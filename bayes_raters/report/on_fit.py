"""The sections on a fitted model: the features that it weighs, and whether sampling converged."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.base.fit import INTERVAL, Fit
from bayes_raters.base.nuts.diagnostics import MAX_RHAT, MIN_ESS, diagnose
from bayes_raters.evaluation.wording import in_words
from bayes_raters.mrcl.results.fit import MRCLFit
from bayes_raters.report.plots import plot_trace, with_room
from bayes_raters.report.section import Section, rows, span
from bayes_raters.report.study_plots import plot_importance

SHOWN = 10

_SOURCES = {
    "features": "The features",
    "curves": "The features, in curved or combined ways",
    "groups": "The items' groups",
    "teams": "Teams of raters getting different items",
    "items": "Something in the items that the features miss",
    "rater bias": "Raters' leanings",
    "rater weights": "Raters weighing features differently",
    "covariates": "The circumstances of single ratings",
    "drift": "Raters changing over time",
    "noise": "Chance",
}


def features(fit: MRCLFit, prob: float = INTERVAL) -> Section:
    """The largest shared weights, with their directions, and the sources of variation."""
    data = fit.data
    worded = data.item_table.text is not None or data.item_table.matrix is not None
    tables, labels = {}, pd.Index(["lower", "higher"]) if data.continuous else data.labels
    if len(fit.weights.columns):
        tables["Feature"] = _strongest(fit.coefficients(prob=prob), labels)
    if worded and "word_weights" in fit.posterior:
        # A topic's name lists only the words at one of its ends, so single words say more.
        if not data.item_table.table.shape[1]:
            tables.clear()
        tables["Word or column"] = _strongest(fit.word_weights(prob), labels)
    if not tables:
        return Section("No feature varies between the rated items, so there are none to weigh.")
    leading = pd.concat(tables.values())
    clear = leading.index[leading["lower"] > 0]
    shares = fit.variation()["share"]
    explained = shares.filter(["features", "curves"]).sum()
    finding = (
        f"The features account for about {explained:.0%} of the variation in the ratings. "
        + (
            f"The strongest with a clear direction: {in_words(clear[:3])}."
            if len(clear)
            else "None of the strongest has a clear direction on its own."
        )
    )
    by_rater = fit.importance(by_rater=True)[data.rater_counts > 0]
    facts = {
        "tables": [
            {"kind": kind, "rows": rows(table), "axis": span(table["lower"], table["upper"])}
            for kind, table in tables.items()
        ],
        "sources": list(shares.rename(_SOURCES).items()),
        "sampled": fit.sampled,
        "plot": with_room(plot_importance(by_rater, SHOWN)) if min(by_rater.shape) > 1 else None,
    }
    return Section(finding, facts)


def _strongest(weights: pd.DataFrame, labels: pd.Index) -> pd.DataFrame:
    """The largest weights, each turned so that it is positive ``towards`` a label."""
    table = weights[["weight", "weight_lower", "weight_upper"]]
    table = table.set_axis(["weight", "lower", "upper"], axis=1)
    if table.index.nlevels > 1:
        best = table["weight"].to_numpy().reshape(-1, len(labels)).argmax(axis=1)
        table = table.iloc[best + len(labels) * np.arange(len(best))].reset_index(-1, drop=True)
        table = table.assign(towards=labels[best])
    else:
        falls = table["weight"].to_numpy() < 0
        table.loc[falls] = -table.loc[falls, ["weight", "upper", "lower"]].to_numpy()
        table = table.assign(towards=labels[np.where(falls, 0, -1)])
    return table.nlargest(SHOWN, "weight")


def sampler(fit: Fit | None) -> Section:
    """Whether the chains agree, parameter by parameter."""
    if fit is None or (checks := fit.diagnostics) is None:
        return Section(
            "Nothing was sampled: the models here were fitted by optimisation, so there are no "
            "chains to check. The sample command fills in this section."
        )
    each = [diagnose({name: draws}, fit.sample_stats) for name, draws in fit.posterior.items()]
    chains, draws = fit.sample_stats["diverging"].shape
    traces: dict[str, Any] = {}
    if "lp" in fit.sample_stats:  # Not every sampler of PyMC records it.
        traces["log posterior"] = fit.sample_stats["lp"]
    if checks.ess_parameter:
        values = fit.posterior[checks.ess_parameter].reshape(chains, draws, -1)
        apart = values.mean(axis=1).var(axis=0) / (values.var(axis=1).mean(axis=0) + 1e-20)
        traces[checks.ess_parameter] = values[..., apart.argmax()]
    served = "on raters and items"
    if isinstance(fit, MRCLFit):
        served = "from MRCL"
    finding = f"The sampler converged, so the figures {served} are stable."
    if not checks.converged:
        finding = f"Do not rely on the figures {served} yet. {checks}"
    facts = {
        "checks": checks,
        "each": sorted((one for one in each if one.ess_parameter), key=lambda one: one.ess),
        "limits": {"rhat": MAX_RHAT, "ess": MIN_ESS},
        "model": fit.model,
        "chains": chains,
        "draws": draws,
        "plots": {name: plot_trace(values) for name, values in traces.items()},
    }
    return Section(finding, facts, caution=not checks.converged)
