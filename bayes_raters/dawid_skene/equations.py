"""How ratings arise, given the parameters. models/dawid-skene.md states the same model.

    class  ~ Categorical(shares[item])
    level  ~ Categorical(plain, easy, hard)     the item's random effect, on three points
    lure   ~ the typical rater's mistakes on that class

    P(label | plain) = C[rater, class, label]
    P(label | easy)  ∝ C[rater, class, label] × exp(shared_error × [label = class])
    P(label | hard)  ∝ C[rater, class, label] + pull × [label = lure]

where pull = (exp(shared_error) − 1) × the rater's chance of a wrong label / √(classes − 1). With
two labels, the random effect adds 0 or ± shared_error to every rater's log odds, as in Qu, Tan and
Kutner (1996). At shared_error = 0 this is the model of Dawid and Skene (1979).

An item's *state* is its level and class. Tables are label × rater × class, and the last rater is
the typical one. Numba compiles these functions too, so they keep to what it supports.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bayes_raters.base.nuts.algebra import (
    Matrix,
    Table,
    Vector,
    flip,
    softmax,
    times,
    total,
    transposed_times,
)
from bayes_raters.dawid_skene.inputs.patterns import Patterns

MOST_LURED = 600.0
"""The most log likelihood that a lure can add, short of overflow. Hundreds must follow it."""


class Responses(NamedTuple):
    """How each rater answers in each state.

    Attributes
    ----------
    levels
        The prior probability of each level.
    logs
        Answer × state: the log probability of a label that is not the lure.
    boost
        Answer × class: what is added to that, on the last level, if the label is the lure.
    lures
        Label × class: the probability of each lure.
    """

    levels: Vector
    logs: Matrix
    boost: Matrix
    lures: Matrix


class Margins(NamedTuple):
    """The weight of the ratings, pattern × rater and label × pattern.

    Levels differ by terms in these alone, so the gradient needs only one table of answers.
    """

    raters: csr_array
    labels: Matrix


class Inference(NamedTuple):
    """What Bayes' rule says of each pattern.

    Attributes
    ----------
    proba
        State × pattern probabilities.
    log_likelihood
        Of each pattern, with its state and lure summed out.
    lured, mass
        Cell × class: the likelihood ratio of that label being the lure. Pattern × class: its mean
        over the lures.
    """

    proba: Matrix
    log_likelihood: Vector
    lured: Matrix
    mass: Matrix


def level_shares(hard_share: float) -> Vector:
    """The shares of plain, easy and hard items. As many are easy as hard, where there is room."""
    easy = min(hard_share, (1 - hard_share) / 2)
    return np.array([1 - easy - hard_share, easy, hard_share])


def independent(log_plain: Table) -> Responses:
    """The responses of raters who err independently, from the log of C."""
    none = np.empty((0, len(log_plain)))
    return Responses(np.ones(1), log_plain.reshape(-1, len(log_plain)), none, none)


def respond(log_plain: Table, wrong: Table, shared_error: float, hard_share: float) -> Responses:
    """The responses, from the log of C. `wrong` is 1 where the label is not the class."""
    classes, raters, _ = wrong.shape
    if hard_share == 0:
        return independent(log_plain)
    plain, rise = np.exp(log_plain), np.expm1(shared_error)
    miss = total(plain * wrong)
    pull, lures = rise / np.sqrt(classes - 1) * miss, plain[:, -1] * wrong[:, -1] / miss[-1]
    logs = np.empty((classes, raters, 3, classes))
    logs[:, :, 0] = log_plain
    np.subtract(log_plain, np.log1p(rise * (1 - miss)), logs[:, :, 1])
    np.subtract(log_plain, np.log1p(pull), logs[:, :, 2])
    boost = np.log1p(pull / plain)
    for own in range(classes):
        logs[own, :, 1, own] += shared_error
        boost[own, :, own] = 0
    answers = classes * raters
    return Responses(
        level_shares(hard_share), logs.reshape(answers, -1), boost.reshape(answers, -1), lures
    )


def infer(patterns: Patterns, log_shares: Matrix, responses: Responses) -> Inference:
    """Sum out each pattern's state and lure. `log_shares` is class × pattern."""
    classes = len(log_shares)
    joint = flip(times(patterns.answers, responses.logs))
    before = log_shares + patterns.excluded
    for level, share in enumerate(responses.levels):
        joint[level * classes : (level + 1) * classes] += before + np.log(share)
    lured = mass = np.empty((0, classes))
    if len(responses.boost):
        # A lure that nobody followed changes nothing, so the sum needs only the labels given.
        lured = np.exp(np.minimum(times(patterns.cells, responses.boost), MOST_LURED))
        mass = 1 + times(patterns.members, times(patterns.labels, responses.lures) * (lured - 1))
        joint[-classes:] += np.log(flip(mass))
    proba, log_likelihood = softmax(joint)
    return Inference(proba, log_likelihood, lured, mass)


def differentiate(
    patterns: Patterns,
    margins: Margins,
    found: Inference,
    lures: Matrix,
    plain: Table,
    wrong: Table,
    shared_error: float,
) -> tuple[Matrix, Table, float]:
    """The gradient of the log likelihood in the log shares, in log C and in `shared_error`.

    By Fisher's identity, it is that of the complete data at their expected counts.
    """
    classes = len(plain)
    expected = found.proba * patterns.count
    items = total(expected.reshape(-1, classes, len(patterns.count)))
    on_plain = transposed_times(patterns.answers, flip(items)).reshape(wrong.shape)
    if not len(lures):
        return items, on_plain, 0.0
    easy_items, hard_items = expected[classes:-classes], flip(expected[-classes:])
    each = transposed_times(patterns.members, hard_items / found.mass)
    each *= times(patterns.labels, lures)
    on_lures = transposed_times(patterns.labels, each * (found.lured - 1))
    each *= found.lured * (found.lured < np.exp(MOST_LURED - 1e-6))
    followed = transposed_times(patterns.cells, each).reshape(wrong.shape)

    mistakes = plain * wrong
    rise, miss, spread = np.expm1(shared_error), total(mistakes), np.sqrt(classes - 1)
    pull = rise / spread * miss
    followed /= plain + pull  # A class is never its own lure, so the diagonal is 0 already.
    on_pull = (total(followed) - transposed_times(margins.raters, hard_items) / (1 + pull)) / spread
    on_easy = transposed_times(margins.raters, flip(easy_items)) / (1 + rise * (1 - miss))
    mistakes *= rise * (on_pull + on_easy)
    followed *= pull
    on_plain += mistakes
    on_plain -= followed
    on_plain[:, -1] += on_lures - total(on_lures) * lures
    on_rise = np.sum(on_pull * miss - on_easy * (1 - miss))
    return items, on_plain, np.sum(easy_items * margins.labels) + (1 + rise) * on_rise
