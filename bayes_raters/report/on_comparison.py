"""The sections on held-out predictions: which model is best, and whether to believe its odds."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.rivals.baselines import COMMONEST
from bayes_raters.evaluation.wording import decimals
from bayes_raters.report.plots import plot_calibration
from bayes_raters.report.section import FEWEST_GOLD, Section, rows, span

CLOSE = 0.05
"""A stated probability this near to the share that came true is good enough."""

_OTHERS = {
    "rater_log_loss": "Rater log loss",
    "mae": "Mean absolute error",
    "rps": "Ranked probability score",
    "macro_f1": "Macro F1",
    "log_loss": "Log loss",
    "brier": "Brier score",
}
_RIGHT = {
    "gold": "matched the known label",
    "majority": "matched the held-out raters",
    "ratings": "matched the rater",
}


def ranking(result: Comparison) -> Section:
    """For each question that was scored, the models' losses and their paired differences."""
    results = [result, result.on_gold] if result.on_gold else [result]
    facts = {
        "questions": [_question(each) for each in results],
        "advice": result.advice,
        "commonest": result.floor,
        "left_out": result.left_out,
    }
    beaten = any(each.beats_commonest for each in results)
    return Section(result.findings[-1], facts, caution=not beaten)


def _question(result: Comparison) -> dict[str, Any]:
    table, gaps = result.table, result.differences(result.leader, result.criterion)
    return {
        "result": result,
        "form": f"z.{decimals(result.data.values, 3)}f" if result.data.continuous else "z.1%",
        "models": rows(table),
        "losses": span(table[f"{result.loss}_upper"]),
        "gaps": rows(gaps),
        "reach": span(gaps["lower"], gaps["upper"]),
        "others": {score: heading for score, heading in _OTHERS.items() if score in table},
    }


def calibration(result: Comparison) -> Section:
    """Each model's stated probabilities beside how often it was right."""
    known = len(result.on_gold.cases.item) if result.on_gold else 0
    names = [name for name in result.table.index if name != COMMONEST] or [COMMONEST]
    # The probabilities are of an item's true label, which a few held-out raters often miss.
    noisy = result.task == "rated_items" and result.target == "majority"
    if (on_gold := noisy and known >= FEWEST_GOLD) and result.on_gold:
        result, noisy = result.on_gold, False
    bands = result.calibration(10 if len(result.cases.item) >= 300 else 5)
    models = []
    for name in names:
        own = bands[bands["model"] == name]
        stated, right = np.average(own[["probability", "correct"]], 0, own["cases"])
        plot = plot_calibration(own, result.prob, least=bands["probability"].min())
        shown = f"the classifier from {name}" if result.answers[name].carried else name
        models.append({"name": shown, "stated": stated, "right": right, "plot": plot})
    best = models[0]
    finding = (
        f"On average {best['name']} was {best['stated']:.0%} sure of its answer, and it "
        f"{_RIGHT[result.target]} {best['right']:.0%} of the time."
    )
    fault = None if noisy else _fault(bands[bands["model"] == names[0]])
    if noisy:
        finding += " They make mistakes too, so this is a harsh test."
    else:
        finding += f" {fault or 'No clear fault shows in its probabilities.'}"
    facts = {"models": models, "noisy": noisy, "gold": on_gold and known, "fewest": FEWEST_GOLD}
    return Section(finding, facts, caution=bool(fault))


def _fault(bands: pd.DataFrame) -> str | None:
    """What is wrong with a model's probabilities, if it is both sizeable and beyond chance."""
    stated, right, cases = bands[["probability", "correct", "cases"]].to_numpy(float).T
    gap, share = stated - right, cases / cases.sum()
    variance = np.maximum(stated * (1 - stated), right * (1 - right)) / cases
    if abs(overall := share @ gap) > max(CLOSE, 2 * np.sqrt(share**2 @ variance)):
        return (
            "It is too sure of itself." if overall > 0 else "It is more cautious than it need be."
        )
    if share[np.abs(gap) > np.maximum(CLOSE, 3 * np.sqrt(variance))].sum() > 0.1:
        return "Over part of their range, its probabilities are clearly off."
    return None
