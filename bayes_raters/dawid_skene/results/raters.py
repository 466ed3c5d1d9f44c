"""What confusion matrices say about raters. Matrices are draw × rater × class × label."""

import numpy as np
import pandas as pd

from bayes_raters.base.fit import BY_CLASS, summarise
from bayes_raters.base.scores import classes_in_use, informedness
from bayes_raters.common.arrays import Bools, Floats, Ints
from bayes_raters.data.ratings import Ratings

USELESS = 0.1
"""A skill this near to 0 is no better than chance, however well it is measured."""


def rater_table(
    data: Ratings, prevalence: Floats, confusion: Floats, checked: Bools, copiers: Ints, prob: float
) -> pd.DataFrame:
    """The table of `DawidSkeneFit.raters`."""
    classes = len(data.labels)
    used, scores = (
        classes_in_use(data.label, len(data.labels)),
        rater_scores(data, prevalence, confusion),
    )
    usage = confusion[:, :, used].mean(axis=2)
    extra: dict[str, object] = {}
    if classes == 2 or data.ordered:
        bias = usage @ np.arange(classes) - used.mean()
    else:
        favourite = usage.mean(axis=0).argmax(axis=1)
        bias = usage[:, np.arange(len(favourite)), favourite] - 1 / len(used)
        extra["favours"] = data.labels[favourite]
    for name in BY_CLASS if data.positive_class is not None else ():
        extra |= summarise(name, scores[name], prob)
    skill = scores["skill"]
    columns = {
        "count": data.rater_counts,
        **summarise("bias", bias, prob),
        **summarise("skill", skill, prob),
        **summarise("accuracy", scores["accuracy"], prob),
        **extra,
    }
    flag = _flags(data, skill.mean(axis=0), prevalence.mean(axis=0)[used])
    flag = np.select(
        [copiers >= 0, checked | (data.rater_counts == 0)], ["copier", flag], "unchecked"
    )
    table = _without_guesses(pd.DataFrame(columns, data.raters), checked)
    if data.positive_class is not None:
        table["positive"] = data.labels[data.positive_class]
    return table.assign(count=data.rater_counts, flag=flag)


def rater_scores(data: Ratings, prevalence: Floats, confusion: Floats) -> dict[str, Floats]:
    """Draw × rater. Without a positive class, sensitivity and specificity are also by label."""
    by_class, used = (
        against_the_rest(prevalence, confusion),
        classes_in_use(data.label, len(data.labels)),
    )
    right, place = by_class["sensitivity"], data.positive_class
    return {name: v if place is None else v[..., place] for name, v in by_class.items()} | {
        "accuracy": np.einsum("dnk,dk->dn", right, prevalence),
        "skill": informedness(right[..., used], len(used)),
    }


def against_the_rest(prevalence: Floats, confusion: Floats) -> dict[str, Floats]:
    """Draw × rater × label: sensitivity and specificity, with that label as the positive one."""
    others = (prevalence[:, :, None] + 1e-300) * ~np.eye(prevalence.shape[1], dtype=bool)
    false_alarms = np.einsum("dnkl,dkl->dnl", confusion, others / others.sum(axis=1, keepdims=True))
    return {"sensitivity": np.einsum("dnkk->dnk", confusion), "specificity": 1 - false_alarms}


def class_table(
    data: Ratings,
    estimates: dict[str, Floats],
    draws: dict[str, Floats],
    checked: Bools,
    prob: float,
) -> pd.DataFrame:
    """The table of `DawidSkeneFit.sensitivity_specificity`, from two of `against_the_rest`."""
    columns: dict[str, Floats] = {}
    for name in BY_CLASS:
        columns |= summarise(name, draws[name], prob) | {name: estimates[name].mean(axis=0)}
    index = pd.MultiIndex.from_product([data.raters, data.labels])
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
    return _without_guesses(table, checked.repeat(len(data.labels)))


def _without_guesses(table: pd.DataFrame, checked: Bools) -> pd.DataFrame:
    """Blank the estimates that come from the prior alone. An interval shows its own ignorance."""
    estimates = [name for name in table if not name.endswith(("_lower", "_upper"))]
    return table.assign(**{name: table[name].where(checked) for name in estimates})


def _flags(data: Ratings, skill: Floats, prevalence: Floats) -> np.ndarray:
    """Compare each skill with what a guesser could score, by luck, on as many ratings."""
    classes, counts = len(prevalence), data.rater_counts
    spread = np.sqrt((1 / prevalence).mean() / (classes * (classes - 1) * np.maximum(counts, 1)))
    luck = 2 * spread
    # Few ratings cannot tell a good rater from a guesser, so a flag also needs a low estimate.
    poor = min(np.median(skill[counts > 0]), 1) / 2
    chance = skill < np.maximum(np.minimum(luck, poor), USELESS)
    backwards = skill < -np.maximum(luck, USELESS / (classes - 1))
    return np.select([counts == 0, backwards, chance], ["", "reversed", "chance"], "")
