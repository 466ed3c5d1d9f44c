"""The log posterior and its gradient, for `fit` and for `sample`.

With K classes and error[l, n, k] = log(C[n, k, l] / C[n, k, k]):

    shares[item] = softmax(intercept + predictors[item] · effects + prior_weight × log prior[item])
    error[l, n, k] ~ Normal(shared[l, k] − skill[n] distance[l, k] + lean[l, n] − lean[k, n],
                            quirk_scale)
    skill[n] ~ Normal(mean_skill + seniority × called_in[n], skill_scale)
    lean[n]  ~ Normal(mean_lean, bias_scale)
    shared   ~ Normal(0, shared_scale)
    effects  ~ Normal(0, the scale of their kind)
    shared_error   = −hardness × log(1 − 0.9 × the accuracy of a rater of mean_skill)

priors.py has the priors of the hyperparameters. Vectors over classes sum to zero, and are held in
an orthonormal basis.

The *values* are one vector in three generations: the hyperparameters, the random effects, and the
errors. A *position* holds the free ones, each standardised given the generations above it, so that
the posterior has no funnel. Numba compiles these functions too.
"""

from typing import NamedTuple

import numpy as np

from bayes_raters.base.nuts.algebra import (
    Index,
    Matrix,
    Table,
    Vector,
    flip,
    softmax,
    times,
    total,
    transposed_times,
)
from bayes_raters.base.workflow.distributions import log_kernel
from bayes_raters.dawid_skene.equations import Inference, Margins, differentiate, infer, respond
from bayes_raters.dawid_skene.inputs.patterns import Patterns
from bayes_raters.dawid_skene.priors import TOSS_UP

# The hyperparameters that are single numbers come first. `ZERO` is the mean of effects with none.
ZERO, MEAN_SKILL, SENIORITY, PRIOR_WEIGHT, HARDNESS, FIRST_SCALE = range(6)
SKILL, BIAS, QUIRK, SHARED, FIRST_PREDICTOR = range(FIRST_SCALE, FIRST_SCALE + 5)


class Layout(NamedTuple):
    """Where each variable, and each of the first two generations, lies among the values."""

    log_scales: slice
    intercept: slice
    mean_lean: slice
    shared: slice
    effects: slice
    skill: slice
    lean: slice
    errors: slice
    hyper: slice
    random: slice


class Prior(NamedTuple):
    """The priors, as arrays.

    Attributes
    ----------
    kernels
        A column for each hyperparameter: the `Kernel` of its prior.
    parent, scale
        For each random effect, the places of its mean and of its log scale.
    items, answers
        Dirichlet weights: of each class's prevalence, and label × rater × class.
    basis
        Class × (K − 1): orthonormal vectors that sum to zero.
    centre
        The mean of each predictor over the items.
    called_in
        For each rater, 1 if they mostly join others who have rated already.
    """

    kernels: Matrix
    parent: Index
    scale: Index
    items: Vector
    answers: Table
    confirmations: float
    hard_share: float
    distance: Table
    wrong: Table
    basis: Matrix
    centre: Vector
    called_in: Vector


class Coordinates(NamedTuple):
    """A normal approximation to what the ratings say of each value, in natural parameters.

    It standardises the values, and changes nothing in the posterior. A value that is not `free`
    stays at its mean: a hyperparameter at ``hint / information``, and any other at its prior's.
    Of the errors, only the free `cells` have entries here, so `free` counts only those.
    """

    free: Index
    cells: Index
    information: Vector
    hint: Vector


class Problem(NamedTuple):
    """All that the density reads."""

    patterns: Patterns
    prior: Prior
    at: Layout
    coordinates: Coordinates
    margins: Margins


class Forward(NamedTuple):
    """The table C and its log, the lures, class × pattern shares, and Bayes' rule on them."""

    plain: Table
    log_plain: Table
    lures: Matrix
    shares: Matrix
    found: Inference


class Generation(NamedTuple):
    """Normal values, with their standardised positions, prior means and two precisions."""

    value: Vector
    z: Vector
    mean: Vector
    prior: Vector
    precision: Vector


def descend(
    z: Vector, mean: Vector, prior: Vector, information: Vector, hint: Vector
) -> Generation:
    """Place values `z` standard deviations from the mean of their approximate posterior.

    So a rater with few ratings is non-centred, and one with many is centred.
    """
    precision = prior + information
    value = (prior * mean + hint) / precision + z / np.sqrt(precision)
    return Generation(value, z, mean, prior, precision)


def ascend(placed: Generation, on_value: Vector) -> tuple[float, Vector, Vector, Vector]:
    """The log prior and Jacobian of `descend`, and gradients in z, the mean and the log scale."""
    gap, pooling = placed.value - placed.mean, placed.prior / placed.precision
    pulled = placed.prior * gap
    on_value = on_value - pulled
    on_z = on_value / np.sqrt(placed.precision)
    on_scale = pooling * (2 * on_value * gap - on_z * placed.z + 1) + pulled * gap - 1
    return np.sum(np.log(pooling) - pulled * gap) / 2, on_z, pooling * on_value + pulled, on_scale


def logistic(logit: float) -> float:
    """The probability with these log odds."""
    return 1 / (1 + np.exp(-logit))


def log_prevalence(values: Vector, prior: Prior, at: Layout) -> Vector:
    """The log of π: the class shares of an item whose predictors are average."""
    logits = prior.basis @ values[at.intercept]
    return logits - np.log(np.sum(np.exp(logits)))


def expected_errors(values: Vector, prior: Prior, at: Layout) -> Vector:
    """The prior mean of the errors, flattened."""
    classes, raters, _ = prior.wrong.shape
    lean = prior.basis @ values[at.lean].reshape(classes - 1, raters)
    mean = values[at.shared].reshape(classes, 1, classes) - flip(lean)
    mean += lean.reshape(classes, raters, 1)
    mean *= prior.wrong
    skill = values[at.skill] + values[SENIORITY] * prior.called_in
    mean -= skill.reshape(raters, 1) * prior.distance
    return mean.ravel()


def place(position: Vector, problem: Problem) -> tuple[Vector, Generation, Generation]:
    """The values at a position, with their last two generations."""
    _, prior, at, (free, cells, information, hint), _ = problem
    z, values = np.zeros(len(hint)), np.empty(at.errors.stop)
    z[free] = position
    values[at.hyper] = hint[at.hyper] / information[at.hyper]
    values[at.hyper] += z[at.hyper] / np.sqrt(information[at.hyper])
    mean, precision = values[prior.parent], np.exp(-2 * values[at.hyper])[prior.scale]
    random = descend(z[at.random], mean, precision, information[at.random], hint[at.random])
    values[at.random] = random.value
    values[at.errors] = expected_errors(values, prior, at)
    mean, precision = values[cells], np.full(len(cells), np.exp(-2 * values[QUIRK]))
    errors = descend(z[at.errors], mean, precision, information[at.errors], hint[at.errors])
    values[cells] = errors.value
    return values, random, errors


def class_effects(values: Vector, prior: Prior, at: Layout) -> tuple[Vector, Matrix]:
    """The log odds of each class where every predictor is 0, and predictor × class effects."""
    effects = values[at.effects].reshape(-1, len(prior.basis) - 1) @ flip(prior.basis)
    return prior.basis @ values[at.intercept] - prior.centre @ effects, effects


def class_logits(patterns: Patterns, base: Vector, effects: Matrix, prior_weight: float) -> Matrix:
    """Class × pattern: the log odds of each class before its ratings."""
    own = flip(times(patterns.predictors, effects))
    return own + base.reshape(-1, 1) + prior_weight * patterns.log_prior


def through_logits(on_logits: Matrix, problem: Problem) -> Vector:
    """A gradient in the values, from one in `class_logits`."""
    patterns, prior, at, _, _ = problem
    on_class, gradient = on_logits @ np.ones(len(patterns.count)), np.zeros(at.errors.stop)
    on_effects = transposed_times(patterns.predictors, flip(on_logits))
    on_effects -= prior.centre.reshape(-1, 1) * on_class
    gradient[at.effects] = (on_effects @ prior.basis).ravel()
    gradient[at.intercept] = on_class @ prior.basis
    gradient[PRIOR_WEIGHT] = np.sum(on_logits * patterns.log_prior)
    return gradient


def typical_accuracy(values: Vector, classes: int) -> float:
    """How often a rater of mean skill is right on a plain item, leaning to no label."""
    return logistic(values[MEAN_SKILL] - np.log(classes - 1))


def shared_error(values: Vector, classes: int) -> float:
    """At its greatest, a hard item is still no worse than a toss-up for the typical rater."""
    return -logistic(values[HARDNESS]) * np.log1p(-TOSS_UP * typical_accuracy(values, classes))


def through_shared_error(on_error: float, values: Vector, classes: int, gradient: Vector) -> None:
    """Add to a gradient in the values, from one in `shared_error`."""
    hardness, right = logistic(values[HARDNESS]), typical_accuracy(values, classes)
    gradient[HARDNESS] += on_error * shared_error(values, classes) * (1 - hardness)
    gradient[MEAN_SKILL] += on_error * hardness * (1 - right) / (1 / (TOSS_UP * right) - 1)


def through_softmax(on_plain: Table, plain: Table, wrong: Table) -> Vector:
    """A gradient in the errors, from one in log C, which is overwritten."""
    on_plain -= total(on_plain) * plain
    on_plain *= wrong
    return on_plain.ravel()


def forward(values: Vector, patterns: Patterns, prior: Prior, at: Layout) -> Forward:
    """From the values to what they say of each pattern."""
    errors = values[at.errors].reshape(prior.wrong.shape)
    plain, log_mass = softmax(errors)
    log_plain, together = errors - log_mass, shared_error(values, len(plain))
    responses = respond(log_plain, prior.wrong, together, prior.hard_share)
    base, effects = class_effects(values, prior, at)
    logits = class_logits(patterns, base, effects, values[PRIOR_WEIGHT])
    shares, log_total = softmax(logits)
    found = infer(patterns, logits - log_total, responses)
    return Forward(plain, log_plain, responses.lures, shares, found)


def log_likelihood(values: Vector, problem: Problem, now: Forward) -> tuple[float, Vector]:
    """The log likelihood, with the priors that count as data, and its gradient in the values."""
    patterns, prior, at, _, margins = problem
    plain, log_plain, lures, shares, found = now
    classes, log_base = len(plain), log_prevalence(values, prior, at)
    value = np.sum(found.log_likelihood * patterns.count)
    items, on_plain, on_shared_error = differentiate(
        patterns, margins, found, lures, plain, prior.wrong, shared_error(values, classes)
    )

    # How often two typical raters give each label, over how often one does.
    prevalence, typical = np.exp(log_base), plain[:, -1].copy()
    once, twice = typical * prevalence, typical * typical * prevalence
    one, two = total(flip(once)).reshape(-1, 1), total(flip(twice)).reshape(-1, 1)
    value += prior.confirmations * np.sum(np.log(two / one))
    on_plain[:, -1] += prior.confirmations * (2 * twice / two - once / one)
    on_base = prior.items + prior.confirmations * total(twice / two - once / one)
    value += np.sum(prior.items * log_base) + prior.answers.ravel() @ log_plain.ravel()
    on_plain += prior.answers

    gradient = through_logits(items - shares * patterns.count, problem)
    gradient[at.intercept] += (on_base - on_base.sum() * prevalence) @ prior.basis
    gradient[at.errors] = through_softmax(on_plain, plain, prior.wrong)
    through_shared_error(on_shared_error, values, classes, gradient)
    return value, gradient


def add_priors(
    problem: Problem, values: Vector, random: Generation, errors: Generation, gradient: Vector
) -> tuple[float, Vector]:
    """The log prior of the position, and the gradient there, given the likelihood's in the values.

    Each generation passes its gradient up to the one above, so `gradient` is overwritten.
    """
    _, prior, at, (free, cells, information, _), _ = problem
    classes, raters, _ = prior.wrong.shape
    value, on_quirks, on_mean, on_scale = ascend(errors, gradient[cells])
    gradient[cells] = on_mean
    gradient[QUIRK] += np.sum(on_scale)

    on_errors = gradient[at.errors].reshape(prior.wrong.shape)
    by_label = (on_errors.reshape(-1, classes) @ np.ones(classes)).reshape(classes, raters)
    for label in range(classes):
        first = at.shared.start + label * classes
        gradient[first : first + classes] += np.ones(raters) @ on_errors[label]
    on_skill = -total(on_errors * prior.distance) @ np.ones(classes)
    gradient[at.skill] += on_skill
    gradient[SENIORITY] += on_skill @ prior.called_in
    gradient[at.lean] += (flip(prior.basis) @ (by_label - flip(total(on_errors)))).ravel()

    more, on_z, on_mean, on_scale = ascend(random, gradient[at.random])
    value += more
    gradient[at.random] = on_z
    gradient[at.hyper] += np.bincount(prior.parent, on_mean, at.hyper.stop)
    gradient[at.hyper] += np.bincount(prior.scale, on_scale, at.hyper.stop)

    # Scales are held as logs and hardness as log odds, so `stretch` is the Jacobian.
    hyper, stretch = values[at.hyper].copy(), np.ones(at.hyper.stop)
    hyper[at.log_scales] = stretch[at.log_scales] = np.exp(values[at.log_scales])
    hyper[HARDNESS] = hardness = logistic(values[HARDNESS])
    stretch[HARDNESS] = hardness * logistic(-values[HARDNESS])
    each, on_hyper = log_kernel(hyper, prior.kernels)
    value += np.sum(each + np.log(stretch))
    gradient[at.hyper] += on_hyper * stretch
    gradient[at.log_scales] += 1
    gradient[HARDNESS] += 1 - 2 * hardness
    gradient[at.hyper] /= np.sqrt(information[at.hyper])
    return value, np.concatenate((gradient[: at.errors.start], on_quirks))[free]


def log_density(position: Vector, problem: Problem) -> tuple[float, Vector]:
    """The log posterior of a position, up to a constant, and its gradient."""
    values, random, errors = place(position, problem)
    now = forward(values, problem.patterns, problem.prior, problem.at)
    value, gradient = log_likelihood(values, problem, now)
    more, gradient = add_priors(problem, values, random, errors, gradient)
    return value + more, gradient
