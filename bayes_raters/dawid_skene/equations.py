"""How ratings arise, given the parameters. models/dawid-skene.md states the same model.

    class    ~ Categorical(prevalence)
    hard     ~ Bernoulli(hard_share)
    rating   ~ Categorical(clear[rater, class])     on a clear item
    rating   ~ Categorical(blurred[rater, class])   on a hard item
    blurred  ∝ blur(clear[rater]) × exp(habit[rater])

An item's *state* is its class and whether it is hard: the clear classes, then the hard ones.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.data.simulate import draw_labels
from bayes_raters.dawid_skene.patterns import normalise

CLARITY = 0.25
"""How often a look at a hard item shows its class. Otherwise it shows one at random."""


def blur(confusion: Floats) -> Floats:
    """Mix each row of these matrices with their mean row. The map is its own transpose."""
    anything = np.einsum("...kl->...l", confusion)[..., None, :] / confusion.shape[-2]
    return CLARITY * confusion + (1 - CLARITY) * anything


@dataclass(frozen=True, eq=False)
class Parameters:
    """Every parameter that the likelihood reads. All may have the same leading axes of draws.

    Attributes
    ----------
    clear
        Rater × class × label: the confusion matrices on clear items.
    hard_share, habit
        The share of hard items, and rater × label: what each rater leans to on them. None where
        no item is hard.
    """

    prevalence: Floats
    clear: Floats
    hard_share: Floats | None = None
    habit: Floats | None = None

    @classmethod
    def at(cls, posterior: Mapping[str, np.ndarray], chain: int, draw: int) -> Parameters:
        """One draw of a fit's posterior."""
        one = {name: values[chain, draw] for name, values in posterior.items()}
        clear = one.get("clear_confusion", one["confusion"])
        return cls(one["prevalence"], clear, one.get("hard_share"), one.get("habit"))

    def named(self) -> dict[str, Floats]:
        """The variables of a fit's posterior. ``confusion`` is over clear and hard items alike."""
        if self.hard_share is None or self.habit is None:
            return {"prevalence": self.prevalence, "confusion": self.clear}
        blurred = self.responses[..., self.clear.shape[-1] :, :]
        return {
            "prevalence": self.prevalence,
            "confusion": self.clear
            + self.hard_share[..., None, None, None] * (blurred - self.clear),
            "hard_share": self.hard_share,
            "clear_confusion": self.clear,
            "habit": self.habit,
        }

    @cached_property
    def mixed(self) -> Floats:
        """The confusion matrices on hard items, before habit."""
        return blur(self.clear)

    @property
    def shares(self) -> Floats:
        """The prior probability of each state."""
        if self.hard_share is None:
            return self.prevalence
        hard = self.hard_share[..., None]
        return np.concatenate([(1 - hard) * self.prevalence, hard * self.prevalence], axis=-1)

    @cached_property
    def responses(self) -> Floats:
        """Rater × state × label: the probability of each answer."""
        if self.habit is None:
            return self.clear
        blurred = normalise(self.mixed * np.exp(self.habit)[..., None, :])
        return np.concatenate([self.clear, blurred], axis=-2)

    def simulate(self, item: Ints, rater: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Draw a state for each item, and a label for each of these pairs of item and rater."""
        state = rng.choice(len(self.shares), item.max() + 1, p=self.shares)
        return state, draw_labels(self.responses[rater, state[item]].T, rng)
