"""What each choice in the default Dawid-Skene buys, and whether it holds on a set left out.

Each variant changes one thing. Beside the scores against gold stands the log loss of a held-out
fifth of the ratings, which needs no gold. Last, each set is scored by the variant that is best
on the other eleven: what choosing among these variants should give on a set never seen.
"""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

import bayes_raters as br
from bayes_raters.dawid_skene.equations import Parameters
from bayes_raters.dawid_skene.patterns import Patterns
from benchmarks.aggregation import SETS, scores
from benchmarks.common import real, show

# Settings of the model, and constants of its modules.
VARIANTS = {
    "hierarchical": [False],
    "hard_share": [0, 0.1, 0.4],
    "misleading_share": [0, 0.1],
    "skill_scale": [0.5, 2],
    "bias_scale": [0.35, 1.4],
    "quirk_scale": [0.25, 1],
    "equations.CLARITY": [0.1, 0.5],
    "priors.HABIT_SCALE": [0.001, 0.6],
    "priors.SHARED_SCALE": [0.25, 1],
    "priors.BASE_RATE": [0, 1],
}


def rating_loss(model, data):
    """The mean log loss of a random fifth of the ratings, given the rest."""
    held = np.random.default_rng(0).random(len(data)) < 0.2
    rest = data.take(~held)
    fitted, patterns = Parameters.at(model.fit(rest).posterior, 0, 0), Patterns.of(rest)
    states = np.tile(fitted.shares, (len(data.items), 1))
    states[rest.rated] = patterns.infer(fitted.shares, fitted.responses)[0].T[patterns.of_item]
    given = fitted.responses[data.rater[held], :, data.label[held]]
    return -np.log((states[data.item[held]] * given).sum(axis=1).clip(1e-4)).mean()


def evaluate(sets, name=None, value=None):
    constant = name is not None and "." in name
    model = br.DawidSkene() if constant or name is None else br.DawidSkene(**{name: value})
    variant = f"{name.split('.')[-1]} = {value}" if name else "default"
    with patch(f"bayes_raters.dawid_skene.{name}", value) if constant else nullcontext():
        return [
            {"variant": variant, "set": title}
            | scores(model.fit(data).consensus_proba(), data)
            | {"rating loss": rating_loss(model, data)}
            for title, data in sets.items()
        ]


def main():
    sets = {name: real(f"truth/{name}") for name in SETS}
    rows = evaluate(sets)
    for name, values in VARIANTS.items():
        for value in values:
            rows += evaluate(sets, name, value)
    results = pd.DataFrame(rows).set_index(["variant", "set"])
    show(results.groupby("variant", sort=False).mean().reset_index(), digits=4)

    left_out = []
    for measure in results:
        loss = results[measure].unstack() * (-1 if measure == "accuracy" else 1)
        chosen = [(loss.drop(columns=name).mean(axis=1).idxmin(), name) for name in SETS]
        left_out.append({"chosen by": measure, **results.loc[chosen].mean()})
    print("\nEach set scored by the variant that is best on the others")
    show(left_out, digits=4)


if __name__ == "__main__":
    main()
