"""NUTS on `Posterior`, in the coordinates of its mode.

The density is `Posterior.log_density` again, as loops. That one needs no compiler, so a first
fit starts at once; this one costs microseconds a step on the small data that people sample.
"""

from typing import Any

import numba
import numpy as np
from scipy.sparse import csr_array

from bayes_raters.base.compiled import floats, ints, kernel
from bayes_raters.base.nuts import Nuts, status
from bayes_raters.data.arrays import Floats, Ints
from bayes_raters.dawid_skene.equations import CLARITY, Parameters
from bayes_raters.dawid_skene.posterior import Posterior


def draw(posterior: Posterior, nuts: Nuts) -> tuple[Parameters, dict[str, np.ndarray]]:
    """Draws of the parameters, chain × draw first, and the sampler's statistics."""
    size, cells = len(posterior.prior.mean), posterior.prior.answers.size
    nuts.require_memory(size, 2 * size + 7 * cells)
    # Chains start around the mode, so all of them give each class the same name.
    mode = posterior.steadied().mode()
    steps = posterior.coordinates(mode)
    positions, stats = nuts.run(density, pack(posterior, mode, steps), np.zeros(size))
    values = np.stack([mode + chain @ steps.T for chain in positions])
    return posterior.parameters(values), stats


def pack(posterior: Posterior, origin: Floats, steps: csr_array) -> list[Any]:
    """What `density` reads, in its order. Values are ``origin + steps @ position``."""
    patterns, prior = posterior.patterns, posterior.prior
    matrices = steps, prior.whiten, patterns.answers
    return [
        *(part for matrix in matrices for part in (matrix.indptr, matrix.indices, matrix.data)),
        origin,
        -prior.mean / prior.scale,
        patterns.weight,
        prior.answers,
        prior.hard,
        [posterior.pin, CLARITY],
        [patterns.raters, patterns.classes],
        prior.items,
    ]


def density(size: int, position: Any, gradient: Any, value: Any, packed: Any) -> int:
    """The log posterior and its gradient, with nutpie's signature."""
    values, residual = floats(packed, 9).copy(), floats(packed, 10).copy()
    _add_product(packed, 0, numba.carray(position, size), values, 1.0, False)
    _add_product(packed, 3, values, residual, 1.0, False)
    slope = np.zeros(len(values))
    _add_product(packed, 3, residual, slope, -1.0, True)
    total = _likelihood_and_weights(packed, values, slope)
    for entry in residual:
        total -= entry * entry / 2
    result = numba.carray(gradient, size)
    result[:] = 0.0
    _add_product(packed, 0, slope, result, 1.0, True)
    value[0] = total
    return status(total, result)


@kernel
def _add_product(
    packed: Any, first: int, vector: Floats, result: Floats, sign: float, transpose: bool
) -> None:
    """Add the product of a packed sparse matrix, or of its transpose, with a vector."""
    starts, columns = ints(packed, first), ints(packed, first + 1)
    entries = floats(packed, first + 2)
    for row in range(len(starts) - 1):
        if transpose:
            factor = sign * vector[row]
            for j in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                result[np.uint64(columns[j])] += factor * entries[j]
        else:
            total = 0.0
            for j in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total += entries[j] * vector[np.uint64(columns[j])]
            result[row] += sign * total


@kernel
def _likelihood_and_weights(packed: Any, values: Floats, slope: Floats) -> float:
    """All of the log posterior but its normal part. Its gradient is added to `slope`.

    n is a rater, k a class and j a label. Tables are rater × label × state.
    """
    seen, hard_weights, class_weights = floats(packed, 12), floats(packed, 13), floats(packed, 16)
    pin, clarity = floats(packed, 14)
    raters, classes = ints(packed, 15)
    any_hard = len(hard_weights) > 0
    states = 2 * classes if any_hard else classes
    hard_at = classes + raters * classes * (classes - 1)

    level = 0.0
    for k in range(classes):
        level += np.exp(values[k])
    level = np.log(level)
    total = -pin * level * level / 2
    log_shares = np.empty(states)
    log_clear = -np.log1p(np.exp(values[hard_at])) if any_hard else 0.0
    for k in range(classes):
        total += class_weights[k] * (values[k] - level)
        log_shares[k] = values[k] - level + log_clear
        if any_hard:
            log_shares[classes + k] = log_shares[k] + values[hard_at]

    proba, mixed = np.empty((raters, classes, states)), np.empty((raters, classes, classes))
    logs = np.empty((raters + 1, classes, states))
    _respond(values, clarity, proba, mixed, logs)
    items, answers = np.zeros(states), np.zeros((raters + 1, classes, states))
    total += _tally(
        ints(packed, 6), ints(packed, 7), floats(packed, 8), floats(packed, 11),
        log_shares, logs.reshape(-1), items, answers.reshape(-1),
    )  # fmt: skip

    count = hard = 0.0
    for s in range(states):
        count += items[s]
        hard += items[s] * (s >= classes)
        slope[s % classes] += items[s]
    for k in range(classes):
        expected = count + class_weights.sum() + pin * level
        slope[k] += class_weights[k] - expected * np.exp(values[k] - level)
    if any_hard:
        both = hard_weights[0] + hard_weights[1]
        total += both * log_clear + hard_weights[1] * values[hard_at]
        slope[hard_at] += hard + hard_weights[1] + (count + both) * np.expm1(log_clear)
    for n in range(raters):
        for k in range(classes):
            for j in range(classes):
                weight = seen[(n * classes + k) * classes + j]
                total += weight * logs[n, j, k]
                answers[n, j, k] += weight
    _differentiate(answers, clarity, proba, mixed, slope)
    return total


@kernel
def _respond(values: Floats, clarity: float, proba: Floats, mixed: Floats, logs: Floats) -> None:
    """Fill the probability of each answer, its log, and the blurred matrices before habit."""
    raters, classes, states = proba.shape
    error_at, habit_at = classes, classes + raters * classes * (classes - 1) + 1
    for n in range(raters):
        for k in range(classes):
            for j in range(classes):
                logs[n, j, k] = 0.0 if j == k else values[error_at]
                proba[n, j, k] = 1.0 if j == k else np.exp(values[error_at])
                error_at += j != k
        _normalise(proba, logs, n, 0)
        if states > classes:
            for j in range(classes):
                anything, habit = 0.0, values[habit_at + n * classes + j]
                tilt = np.exp(habit)
                for k in range(classes):
                    anything += proba[n, j, k] / classes
                for k in range(classes):
                    mixed[n, j, k] = clarity * proba[n, j, k] + (1 - clarity) * anything
                    proba[n, j, classes + k] = mixed[n, j, k] * tilt
                    logs[n, j, classes + k] = np.log(mixed[n, j, k]) + habit
            _normalise(proba, logs, n, classes)
    for j in range(classes):
        for s in range(states):
            logs[raters, j, s] = 0.0 if s % classes == j else -np.inf


@kernel
def _normalise(proba: Floats, logs: Floats, n: int, first: int) -> None:
    classes = proba.shape[1]
    for s in range(first, first + classes):
        total = 0.0
        for j in range(classes):
            total += proba[n, j, s]
        log_total = np.log(total)
        for j in range(classes):
            proba[n, j, s] /= total
            logs[n, j, s] -= log_total


@kernel
def _tally(
    starts: Ints, cells: Ints, repeats: Floats, weights: Floats,
    log_shares: Floats, logs: Floats, items: Floats, answers: Floats,
) -> float:  # fmt: skip
    """The log likelihood. Expected counts are added to `items` and `answers`."""
    # Unsigned indices spare Numba the check for negative ones.
    states, total = np.uint64(len(log_shares)), 0.0
    joint = np.empty(len(log_shares))
    for pattern in range(len(weights)):
        entries = range(np.uint64(starts[pattern]), np.uint64(starts[pattern + 1]))
        peak = -np.inf
        for s in range(states):
            score = log_shares[s]
            for e in entries:
                score += repeats[e] * logs[np.uint64(cells[e]) * states + s]
            joint[s], peak = score, max(peak, score)
        evidence = 0.0
        for s in range(states):
            joint[s] = np.exp(joint[s] - peak)
            evidence += joint[s]
        total += weights[pattern] * (peak + np.log(evidence))
        for s in range(states):
            share = joint[s] * weights[pattern] / evidence
            items[s] += share
            for e in entries:
                answers[np.uint64(cells[e]) * states + s] += repeats[e] * share
    return total


@kernel
def _differentiate(
    answers: Floats, clarity: float, proba: Floats, mixed: Floats, slope: Floats
) -> None:
    """Add the gradient of Σ answers × log proba in the errors and habits. `answers` is spent."""
    raters, classes, states = proba.shape
    error_at, habit_at = classes, classes + raters * classes * (classes - 1) + 1
    for n in range(raters):
        if states > classes:
            _subtract_expected(answers, proba, n, classes)
            for j in range(classes):
                anything = 0.0
                for k in range(classes):
                    slope[habit_at + n * classes + j] += answers[n, j, classes + k]
                    answers[n, j, classes + k] /= mixed[n, j, k]
                    anything += answers[n, j, classes + k] / classes
                for k in range(classes):
                    pull = clarity * answers[n, j, classes + k] + (1 - clarity) * anything
                    answers[n, j, k] += proba[n, j, k] * pull
        _subtract_expected(answers, proba, n, 0)
        for k in range(classes):
            for j in range(classes):
                if j != k:
                    slope[error_at] += answers[n, j, k]
                    error_at += 1


@kernel
def _subtract_expected(answers: Floats, proba: Floats, n: int, first: int) -> None:
    classes = proba.shape[1]
    for s in range(first, first + classes):
        total = 0.0
        for j in range(classes):
            total += answers[n, j, s]
        for j in range(classes):
            answers[n, j, s] -= total * proba[n, j, s]
