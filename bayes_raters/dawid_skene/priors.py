"""The priors: a network of normal variables, and Dirichlet weights.

With error[n, k, l] the log odds that rater n answers l rather than the true class k:

    error[n, k, l] ~ Normal(shared[k, l] − skill[n] distance[k, l] + lean[n, l] − lean[n, k]
                            + ½ log(prevalence[l] / prevalence[k]), quirk_scale)
    skill[n]    ~ Normal(mean_skill, skill_scale)    mean_skill    ~ Normal(2.5 + log(K − 1), 1)
    lean[n, l]  ~ Normal(mean_lean[l], bias_scale)   mean_lean[l]  ~ Normal(0, 0.5)
    habit[n, l] ~ Normal(mean_habit[l], 0.3)         mean_habit[l] ~ Normal(0, 0.3)
                                                     shared[k, l]  ~ Normal(0, 0.5)
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from bayes_raters.data.arrays import Floats, Ints

if TYPE_CHECKING:
    from bayes_raters.dawid_skene.model import DawidSkene

MEAN_SKILL_SCALE = 1.0
SHARED_SCALE = 0.5
HABIT_SCALE = 0.3
BASE_RATE = 0.5
"""Errors lean to common labels by this power of prevalence. At ½, errors each way balance."""
HARD_WEIGHT = 10.0
"""The prior on the share of hard items counts as this many items."""
PREVALENCE_WEIGHT = 1.0
"""The prior on prevalence counts as this many items of each class."""

# The classic model has no priors of its own. It is sampled under those of the R package rater.
CLASSIC_PREVALENCE_WEIGHT = 3.0
CLASSIC_ROW_WEIGHT = 8.0
CLASSIC_ACCURACY = 0.6


def expected_skill(classes: int) -> float:
    """The skill of a rater who is right on 92% of clear items."""
    return 2.5 + np.log(classes - 1)


def hard_weights(hard_share: float) -> Floats:
    """The Beta weights of clear and of hard items that give the hard share this prior mean."""
    return HARD_WEIGHT * np.array([1 - hard_share, hard_share])


def distances(classes: int, ordered: bool) -> Floats:
    """Class × label: how far wrong each answer is. A rater's skill acts in proportion."""
    steps = np.abs(np.subtract.outer(np.arange(classes), np.arange(classes)))
    return np.sqrt(steps if ordered else np.sign(steps))


def even_errors(classes: int, accuracy: float) -> Floats:
    """The confusion matrix of a rater with this accuracy and no favourite mistake."""
    return np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))


@dataclass(frozen=True, eq=False)
class Prior:
    """The prior over one vector of values: ``values ~ Normal(mean + parents @ values, scale)``.

    The vector holds the logits of prevalence, the errors, the logit of the hard share, the
    habits, and then the variables above them. An infinite scale leaves a value to the Dirichlet
    weights, which count as that many items or answers seen beforehand.

    Attributes
    ----------
    places
        Where each variable stands in the vector, in its own shape.
    items
        The Dirichlet weight of each class's prevalence.
    hard
        The Beta weights of clear and of hard items; empty if no item is hard.
    answers
        Rater × class × label: the weights on the confusion matrices of clear items.
    """

    places: dict[str, Ints]
    mean: Floats
    parents: csr_array
    scale: Floats
    items: Floats
    hard: Floats
    answers: Floats

    @classmethod
    def of(cls, model: DawidSkene, answers: Floats, ordered: bool) -> Prior:
        """The model's prior, given the `answers` that stand for the user's priors on raters."""
        raters, classes, _ = answers.shape
        true, given = np.nonzero(~np.eye(classes, dtype=bool))
        variables: dict[str, tuple[tuple[int, ...], float]] = {
            "prevalence": ((classes,), np.inf),
            "error": ((raters, len(true)), model.quirk_scale if model.hierarchical else np.inf),
        }
        hard = np.empty(0)
        if model.hierarchical and model.hard_share:
            hard = hard_weights(model.hard_share)
            variables |= {
                "hard": ((), np.inf),
                "habit": ((raters, classes), HABIT_SCALE),
                "mean_habit": ((classes,), HABIT_SCALE),
            }
        if model.hierarchical:
            variables |= {
                "skill": ((raters, 1), model.skill_scale),
                "lean": ((raters, classes), model.bias_scale),
                "shared": ((len(true),), SHARED_SCALE),
                "mean_skill": ((), MEAN_SKILL_SCALE),
                "mean_lean": ((classes,), SHARED_SCALE),
            }
        at, size = {}, 0
        for name, (shape, _) in variables.items():
            at[name] = size + np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)
            size += at[name].size
        scale = np.concatenate([np.full(at[name].size, s) for name, (_, s) in variables.items()])
        mean = np.zeros(size)
        if not model.hierarchical:
            answers = answers + CLASSIC_ROW_WEIGHT * even_errors(classes, CLASSIC_ACCURACY)
            alone = csr_array((size, size))
            items = np.full(classes, CLASSIC_PREVALENCE_WEIGHT)
            return cls(at, mean, alone, scale, items, hard, answers)

        mean[at["mean_skill"]] = expected_skill(classes)
        # Each link is children, their parents, and the slope.
        links: list[tuple[Ints, Ints, Floats | float]] = [
            (at["error"], at["shared"], 1.0),
            (at["error"], at["skill"], -distances(classes, ordered)[true, given]),
            (at["error"], at["lean"][:, given], 1.0),
            (at["error"], at["lean"][:, true], -1.0),
            (at["error"], at["prevalence"][given], BASE_RATE),
            (at["error"], at["prevalence"][true], -BASE_RATE),
            (at["skill"], at["mean_skill"], 1.0),
            (at["lean"], at["mean_lean"], 1.0),
        ]
        if len(hard):
            links.append((at["habit"], at["mean_habit"], 1.0))
        spread = [np.broadcast_arrays(*link) for link in links]
        child, parent, slope = (
            np.concatenate(part, axis=None) for part in zip(*spread, strict=True)
        )
        parents = csr_array((slope, (child, parent)), (size, size))
        return cls(at, mean, parents, scale, np.full(classes, PREVALENCE_WEIGHT), hard, answers)

    @cached_property
    def whiten(self) -> csr_array:
        """``whiten @ values − mean / scale`` is standard normal."""
        return csr_array(diags_array(1 / self.scale) @ (eye_array(len(self.mean)) - self.parents))

    def centre(self) -> Floats:
        """The mean of each value, down all three generations, at even prevalence."""
        return self.mean + self.parents @ (self.mean + self.parents @ self.mean)

    def coordinates(self, information: Floats) -> csr_array:
        """A linear map from coordinates in which the posterior is close to standard normal.

        `information` is the precision that the ratings give each value. A value follows its
        parents in so far as its prior outweighs that: a rater with few ratings is non-centred,
        one with many is centred, and neither leaves a ridge.
        """
        prior, below = self.scale**-2, information
        for _ in range(2):
            below = information + self.parents.power(2).T @ (below * prior / (below + prior))
        follow = diags_array(prior / (below + prior)) @ self.parents
        own = diags_array((below + prior) ** -0.5, format="csr")
        return csr_array(own + follow @ (own + follow @ own))
