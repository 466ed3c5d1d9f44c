"""Simulation-based calibration of Dawid-Skene, and the coverage of its point-fit interval.

The prior is drawn from here as models/dawid-skene.md states it, apart from the package's code.
Name cases, "point" or "gold" as arguments to run only those.
"""

import sys
import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

import bayes_raters as br
from bayes_raters.dawid_skene.equations import Parameters
from benchmarks.aggregation import SETS
from benchmarks.calibration.ranks import calibrate
from benchmarks.common import real, show, timed


def from_prior(model, raters, classes, ordered, rng):
    """One draw of the parameters."""
    eye = np.eye(classes)
    if not model.hierarchical:
        rows = 8 * np.where(eye, 0.6, 0.4 / (classes - 1))
        confusion = np.stack([rng.dirichlet(row, raters) for row in rows], axis=1)
        return Parameters(rng.dirichlet(np.full(classes, 3)), confusion)
    prevalence = rng.dirichlet(np.ones(classes))
    steps = np.abs(np.arange(classes) - np.arange(classes)[:, None])
    skill = rng.normal(rng.normal(2.5 + np.log(classes - 1), 1), model.skill_scale, (raters, 1, 1))
    lean = rng.normal(rng.normal(0, 0.5, classes), model.bias_scale, (raters, classes))
    pull = lean + np.log(prevalence) / 2
    mean = rng.normal(0, 0.5, eye.shape) - skill * (np.sqrt(steps) if ordered else 1)
    error = rng.normal(mean + pull[:, None, :] - pull[:, :, None], model.quirk_scale)
    hard_share = np.asarray(rng.beta(10 * model.hard_share, 10 * (1 - model.hard_share)))
    habit = rng.normal(rng.normal(0, 0.3, classes), 0.3, (raters, classes))
    return Parameters(prevalence, softmax(error * (1 - eye), axis=2), hard_share, habit)


@dataclass(frozen=True)
class Case:
    """A design, the model that makes its ratings, and the one fitted to them if that differs."""

    model: br.DawidSkene
    classes: int = 2
    ordered: bool = False
    fitted: br.DawidSkene | None = None
    items: int = 50
    raters: int = 8
    each: int = 4
    anchored: int = 0

    def simulate(self, rng):
        """The true parameters, the ratings, and the anchors."""
        design = br.simulate_dawid_skene(
            self.items, self.raters, self.classes, self.each, random_seed=rng.integers(2**31)
        )
        truth = from_prior(self.model, self.raters, self.classes, self.ordered, rng)
        state, label = truth.simulate(design.item, design.rater, rng)
        anchors = dict(zip(design.items[: self.anchored], state % self.classes, strict=False))
        return truth, replace(design, label=label, ordered=self.ordered), anchors or None

    def __call__(self, rng):
        truth, data, anchors = self.simulate(rng)
        with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
            fit = (self.fitted or self.model).sample(
                data,
                anchors=anchors,
                draws=300,
                tune=150,
                chains=1,
                random_seed=rng.integers(2**31),
            )
        return {name: (value, fit.draws(name)) for name, value in truth.named().items()}


DEFAULT = br.DawidSkene()
CASES = {
    "binary": Case(DEFAULT),
    "nominal": Case(DEFAULT, classes=3),
    "ordered": Case(DEFAULT, classes=3, ordered=True),
    "anchored": Case(DEFAULT, anchored=10),
    "classic": Case(br.DawidSkene.classic(), classes=3),
    "wrong-prior": Case(DEFAULT, fitted=br.DawidSkene(skill_scale=0.3, bias_scale=0.2)),
}


def point_coverage(model, simulate, runs):
    """How often the point fit's 90% interval holds a class's true prevalence."""
    inside = []
    for rng in np.random.default_rng(0).spawn(runs):
        truth, data = simulate(rng)
        table = model.fit(data).prevalence()
        inside.append((table.prevalence_lower <= truth) & (truth <= table.prevalence_upper))
    return np.mean(inside)


def own_prior(case):
    """A source of ratings from a case's own prior."""

    def simulate(rng):
        truth, data, _ = case.simulate(rng)
        return truth.prevalence, data

    return simulate


def independent_errors(items, raters, classes):
    """A source of ratings with no hard items, by raters who are right 75% of the time."""

    def simulate(rng):
        data = br.simulate_dawid_skene(items, raters, classes, random_seed=rng.integers(2**31))
        return data.truth["prevalence"], data

    return simulate


# Items, raters and classes. The last is too large to sample, and gets the approximate interval.
SHAPES = (100, 8, 2), (300, 8, 3), (600, 60, 2), (15_000, 300, 2)


def point_rows():
    for items, raters, classes in SHAPES:
        for model in (DEFAULT, br.DawidSkene.classic()):
            case = Case(model, classes, items=items, raters=raters)
            plain = independent_errors(items, raters, classes)
            yield {
                "model": model.call(),
                "items, raters, classes": (items, raters, classes),
                "own prior": point_coverage(model, own_prior(case), 200),
                "independent errors": point_coverage(model, plain, 100),
            }


def gold_rows():
    """How the point fit's interval fares on real ratings, which no model here describes exactly."""
    for name in SETS:
        data = real(f"truth/{name}")
        table, seconds = timed(DEFAULT.fit(data).prevalence)
        gold = data.gold[data.gold >= 0]
        truth = np.bincount(gold, minlength=len(table)) / len(gold)
        beyond = np.maximum(table.prevalence_lower - truth, truth - table.prevalence_upper)
        yield {
            "set": name,
            "classes held": (beyond <= 0).mean(),
            "furthest miss": max(beyond.max(), 0),
            "seconds": seconds,
        }


def main(names, runs=400):
    tables = {"point": point_rows, "gold": gold_rows}
    for name in names or [*CASES, *tables]:
        if name in tables:
            show(list(tables[name]()))
        else:
            show(calibrate(CASES[name], runs).rows(case=name))


if __name__ == "__main__":
    main(sys.argv[1:])
