"""Which model to use, how firmly, and for which question.

The functions take tables of paired differences, as `Comparison.differences` gives them.
"""

from collections.abc import Container, Mapping
from typing import Any

import pandas as pd

from bayes_raters.dawid_skene import DawidSkene
from bayes_raters.ensemble.model import Ensemble
from bayes_raters.evaluation.rivals.averages import OVERALL
from bayes_raters.evaluation.rivals.baselines import COMMONEST
from bayes_raters.evaluation.wording import in_words
from bayes_raters.votes.majority import MajorityVote

ALPHA = 0.05
PANEL, TRUTH = "predicting the panel", "finding the truth"


def default_among(models: Mapping[str, Any], left_out: Container[str]) -> str | None:
    """The aggregator to fall back on: the ensemble, or else the member that it would rest on."""
    safe = [name for name, model in models.items() if isinstance(model, Ensemble)]
    safe += [name for name, m in models.items() if isinstance(m, DawidSkene) and m.hierarchical]
    if safe:
        safe += [name for name, model in models.items() if isinstance(model, MajorityVote)]
    return next((name for name in safe if name not in left_out), None)


def is_clear(gaps: pd.DataFrame) -> pd.Series:
    """Which differences stand after Bonferroni's correction for every pair of the models."""
    return gaps["p"] * len(gaps) * (len(gaps) + 1) / 2 < ALPHA


def challengers(stacked: pd.DataFrame, plug_in: pd.DataFrame, consensus: pd.DataFrame) -> pd.Index:
    """The models clearly ahead of the reference on both rater losses, and not behind on consensus.

    Any one of these can be won by a model that is further from the truth. benchmarks/verdicts.py
    sets this rule beside the others that were tried.
    """
    ahead = consensus["difference"] <= 0
    for gaps in (stacked, plug_in):
        ahead &= is_clear(gaps) & (gaps["difference"] < 0)
    return stacked.index[ahead[stacked.index]].drop(COMMONEST, errors="ignore")


def standings(leader: str, gaps: pd.DataFrame, score: str, question: str) -> str:
    """Who has the lowest `score`, and whether each lead could be chance."""
    p, clear = gaps["p"], is_clear(gaps)
    level = [leader, *gaps.index[gaps["difference"] < 1e-12]]
    lead = f"{the(leader)} has" if len(level) == 1 else f"{in_words(map(the, level))} share"
    lines = [f"{question.capitalize()}: {lead} the lowest {score}."]
    for chosen, finding in [
        (clear, f"clearly better than {{}} at {question}"),
        (~clear & (p < ALPHA), "probably better than {}, but only more data can confirm it"),
        (p >= ALPHA, "not reliably better than {}: the difference could be chance"),
    ]:
        if names := [the(name) for name in gaps.index[chosen] if name not in level]:
            subject = "That" if len(lines) == 1 else "It"
            lines.append(f"{subject} is {finding.format(in_words(names))}.")
    return " ".join(lines)


def recommendation(best: str, ground: str | None, default: str | None, model: Any) -> str:
    """What to label the items with. `ground` is the question on which that `model` won, if any."""
    if ground == TRUTH:
        return f"Use {best} to label these items: it is ahead on gold."
    if default is None:
        return (
            f"Of these models, {best} is the best guess for labelling the items, on weak evidence. "
            "The default aggregator, the ensemble, was not compared."
        )
    if ground == PANEL:
        return (
            f"Prefer {best} to {default} for labelling these items, with caution: it is ahead at "
            "predicting the panel, which is only indirect evidence."
        )
    role = (
        "the default" if isinstance(model, Ensemble) else "the nearest here to the default ensemble"
    )
    return f"Use {best}, {role}: the evidence for any other is too weak."


def the(name: str) -> str:
    """A model's name in a sentence."""
    return f"the {name}" if name in (COMMONEST, OVERALL, "mean", "median") else name
