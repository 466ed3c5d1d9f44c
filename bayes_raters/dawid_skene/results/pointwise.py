"""One draw, rating by rating: the log likelihood for ArviZ, and replicated ratings."""

import numpy as np
from scipy.sparse import csr_array

from bayes_raters.base.nuts.algebra import softmax
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.data.simulate import draw_labels
from bayes_raters.dawid_skene.inputs.study import Study
from bayes_raters.dawid_skene.results.parameters import Parameters


class Pointwise:
    """A study's ratings. An item's *state* is its component and class, in `Parameters.mixture`."""

    def __init__(self, study: Study) -> None:
        data, self.patterns = study.data, study.patterns
        self.data, self.item = data, data.rated_row
        self.answer, self.raters = (
            data.label * (len(data.raters) + 1) + data.rater,
            len(data.raters) + 1,
        )
        self.weight = study.weight * ~study.alone
        shape = len(data.rated), self.patterns.answers.shape[1]
        self.answers = csr_array((self.weight, (self.item, self.answer)), shape)

    def _states(self, one: Parameters, anchored: bool) -> tuple[Floats, Floats]:
        """Item × state log probabilities before the ratings, and answer × state ones."""
        (weights, logs), patterns = one.mixture(), self.patterns
        shares = (one.log_shares(patterns) + anchored * patterns.excluded).T[patterns.of_item]
        return (shares[:, None] + weights).reshape(len(shares), -1), logs.reshape(len(logs), -1)

    def _given_the_others(self, one: Parameters) -> tuple[Floats, Floats]:
        """State × rating probabilities, given the item's other ratings, and the answers' table."""
        before, logs = self._states(one, anchored=True)
        joint = (before + self.answers @ logs).T[:, self.item] - self.weight * logs.T[
            :, self.answer
        ]
        return softmax(joint)[0], np.exp(logs)

    def log_likelihood(self, one: Parameters, leave_out: str) -> Floats:
        """Of each rating given the others of its item, or of each item."""
        if leave_out == "item":
            return self.patterns.parts @ one.infer(self.patterns).log_likelihood
        states, table = self._given_the_others(one)
        return np.log(np.einsum("sr,rs->r", states, table[self.answer]))

    def replicate(self, one: Parameters, leave_out: str | None, rng: np.random.Generator) -> Ints:
        """A label for each rating, given the others of its item, or from a fresh state."""
        if leave_out == "rating":
            states, table = self._given_the_others(one)
            state = draw_labels(states, rng)
        else:
            before, logs = self._states(one, anchored=False)
            state, table = draw_labels(np.exp(before.T), rng)[self.item], np.exp(logs)
        table = table.reshape(-1, self.raters, table.shape[1])
        return draw_labels(table[:, self.data.rater, state], rng)
