"""Dawid-Skene as fits of formats 1 and 2 knew it. Only their migration uses this.

Such a fit of MRCL did not store Dawid-Skene's part of its consensus, but worked it out when asked.
To give the same answers, the estimate is found again here by the same steps, so none of the
numbers may change. The errors are normal around a network of shared variables, a fifth of the
items are expected to be hard, and extra weight on the priors holds sparse data near the vote.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.special import expit, logsumexp, softmax

from bayes_raters.base.resources import one_blas_thread
from bayes_raters.common.arrays import Floats
from bayes_raters.data.ratings import Ratings

_HARD = np.array([8.0, 2.0])


def hard_confusion(clear: Floats, habit: Floats) -> Floats:
    """The confusion matrices on hard items."""
    return _normalise(_blur(clear) * np.exp(habit)[..., None, :])


def class_proba(data: Ratings) -> Floats:
    """Rated item × class: what ``DawidSkene().fit(data).consensus_proba()`` was."""
    classes, raters, votes = len(data.labels), len(data.raters), data.votes[data.rated]
    cells = (data.rated_row, data.rater * classes + data.label)
    answers = csr_array((np.ones(len(data)), cells), (len(votes), raters * classes))
    shares = _normalise(votes)
    if len(data) == len(votes):
        prevalence = _normalise(shares.sum(axis=0) + 1)
        proba = _normalise(prevalence * (0.75 * votes + 0.25 * (votes @ prevalence)[:, None]))
    else:
        with one_blas_thread():
            prevalence, proba = _Mode(data, answers, shares).find()
    return 0.97 * proba + 0.03 * prevalence


class _Mode:
    def __init__(self, data: Ratings, answers: csr_array, shares: Floats) -> None:
        classes, raters = len(data.labels), len(data.raters)
        self.answers, self.shares, self.wrong = answers, shares, ~np.eye(classes, dtype=bool)
        true, given = np.nonzero(self.wrong)
        active = np.count_nonzero(data.rater_counts)
        weight = 2 * active / (1 + (len(data) - len(shares)) / (10 * active))
        self.items = 1 + weight * shares.mean(axis=0)
        self.pin = len(shares) / 2 + self.items.sum()
        variables: dict[str, tuple[tuple[int, ...], float]] = {
            "prevalence": ((classes,), np.inf),
            "error": ((raters, len(true)), 0.5),
            "hard": ((), np.inf),
            "habit": ((raters, classes), 0.3),
            "mean_habit": ((classes,), 0.3),
            "skill": ((raters, 1), 1.0),
            "lean": ((raters, classes), 0.7),
            "shared": ((len(true),), (4 + weight / len(true)) ** -0.5),
            "mean_skill": ((), (1 + weight) ** -0.5),
            "mean_lean": ((classes,), (4 + weight / classes) ** -0.5),
        }
        at, size = {}, 0
        for name, (shape, _) in variables.items():
            at[name] = size + np.arange(np.prod(shape, dtype=int)).reshape(shape)
            size += at[name].size
        self.at, self.mean = at, np.zeros(size)
        self.scale = np.concatenate([np.full(at[n].size, s) for n, (_, s) in variables.items()])
        self.mean[at["mean_skill"]] = 2.5 + np.log(classes - 1)
        links: list[tuple[np.ndarray, np.ndarray, Floats | float]] = [
            (at["error"], at["shared"], 1.0),
            (at["error"], at["skill"], -np.sqrt(abs(true - given)) if data.ordered else -1.0),
            (at["error"], at["lean"][:, given], 1.0),
            (at["error"], at["lean"][:, true], -1.0),
            (at["error"], at["prevalence"][given], 0.5),
            (at["error"], at["prevalence"][true], -0.5),
            (at["skill"], at["mean_skill"], 1.0),
            (at["lean"], at["mean_lean"], 1.0),
            (at["habit"], at["mean_habit"], 1.0),
        ]
        spread = zip(*(np.broadcast_arrays(*link) for link in links), strict=True)
        child, parent, factor = (np.concatenate(part, axis=None) for part in spread)
        self.parents = csr_array((factor, (child, parent)), (size, size))
        self.whiten = csr_array(diags_array(1 / self.scale) @ (eye_array(size) - self.parents))

    def _tally(self, proba: Floats) -> Floats:
        return (self.answers.T @ proba).reshape(-1, len(self.wrong), proba.shape[1]).swapaxes(1, 2)

    def _infer(self, values: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Prevalence, the levels' shares, the responses, and each item's states and evidence."""
        at, values = self.at, values.clip(-100, 100)
        odds = np.ones((len(at["error"]), *self.wrong.shape))
        odds[:, self.wrong] = np.exp(values[at["error"]])
        prevalence, clear = softmax(values[at["prevalence"]]), _normalise(odds)
        split = expit(np.array([-1, 1]) * values[at["hard"]].clip(-30, 30))
        responses = np.concatenate([clear, hard_confusion(clear, values[at["habit"]])], axis=1)
        logs = np.log(responses).swapaxes(1, 2).reshape(-1, responses.shape[1])
        joint = self.answers @ logs + np.log(np.outer(split, prevalence)).ravel()
        return prevalence, split, responses, softmax(joint, axis=1), logsumexp(joint, axis=1)

    def _density(self, values: Floats) -> tuple[float, Floats]:
        at, classes = self.at, len(self.wrong)
        prevalence, split, responses, proba, each = self._infer(values)
        items, answers = proba.sum(axis=0).reshape(2, -1), self._tally(proba)
        residual = self.whiten @ values - self.mean / self.scale
        level, clear = logsumexp(values[at["prevalence"]]), responses[:, :classes]
        value = each.sum() + self.items @ np.log(prevalence) + _HARD @ np.log(split)
        gradient = -(residual @ self.whiten)
        gradient[at["prevalence"]] += _surplus(items.sum(axis=0) + self.items, prevalence)
        gradient[at["prevalence"]] -= self.pin * level * prevalence
        gradient[at["hard"]] += _surplus(items.sum(axis=1) + _HARD, split)[1]
        on_hard = _surplus(answers[:, classes:], responses[:, classes:])
        gradient[at["habit"]] += on_hard.sum(axis=1)
        on_clear = answers[:, :classes] + clear * _blur(on_hard / _blur(clear))
        gradient[at["error"]] += _surplus(on_clear, clear)[:, self.wrong]
        return value - (residual @ residual + self.pin * level**2) / 2, gradient

    def _start(self) -> Floats:
        at, answers = self.at, self._tally(self.shares)
        typical = _normalise(answers.sum(axis=0) + 1 + ~self.wrong)
        logs = np.log(answers + 2 * len(typical) * typical)
        values = self.mean + self.parents @ (self.mean + self.parents @ self.mean)
        values[at["prevalence"]] = np.log(_normalise(self.shares.sum(axis=0) + self.items))
        values[at["error"]] = (logs - np.einsum("nkk->nk", logs)[..., None])[:, self.wrong]
        values[at["hard"]] = np.log(_HARD[1] / _HARD[0])
        return values

    def _coordinates(self, values: Floats) -> csr_array:
        at, classes, known = self.at, len(self.wrong), np.zeros(len(values))
        prevalence, _, responses, proba, _ = self._infer(values)
        answers, clear = self._tally(proba) / 2, responses[:, :classes]
        seen = answers[:, :classes].sum(axis=2, keepdims=True)
        known[at["prevalence"]] = self.pin * prevalence
        known[at["error"]] = (seen * clear * (1 - clear))[:, self.wrong]
        known[at["hard"]] = 0.1 * proba[:, classes:].sum() + _HARD.min()
        known[at["habit"]] = answers[:, classes:].sum(axis=1) / 2
        prior, below = self.scale**-2, known
        for _ in range(2):
            below = known + self.parents.power(2).T @ (below * prior / (below + prior))
        follow = diags_array(prior / (below + prior)) @ self.parents
        own = diags_array((below + prior) ** -0.5, format="csr")
        return csr_array(own + follow @ (own + follow @ own))

    def find(self) -> tuple[Floats, Floats]:
        start = self._start()
        steps = self._coordinates(start)

        def loss(position: Floats) -> tuple[float, Floats]:
            value, gradient = self._density(start + steps @ position)
            return -value, -(gradient @ steps)

        options = {"maxiter": 2000, "gtol": 1e-3, "ftol": 0}
        found = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", options=options)
        prevalence, _, _, proba, _ = self._infer(start + steps @ found.x)
        return prevalence, proba.reshape(len(proba), 2, -1).sum(axis=1)


def _normalise(values: np.ndarray) -> Floats:
    return values / values.sum(axis=-1, keepdims=True)


def _blur(confusion: Floats) -> Floats:
    return 0.25 * confusion + 0.75 * confusion.mean(axis=-2, keepdims=True)


def _surplus(counts: Floats, proba: Floats) -> Floats:
    return counts - counts.sum(axis=-1, keepdims=True) * proba
