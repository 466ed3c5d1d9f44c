"""Scales chosen by cross-validated consensus loss, as the paper chooses its penalties."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np

from bayes_raters.base.folds import item_folds
from bayes_raters.base.resources import run_jobs
from bayes_raters.base.scores import leaders, middles
from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.results.fit import MRCLFit
from bayes_raters.mrcl.settings import Settings

FACTORS = 1, 1 / 2, 2, 1 / 4, 4
"""Multiples of the scales that empirical Bayes chose. Ties go to the earliest."""

FOLDS = 5


def cross_validate_scales(pilot: MRCLFit, n_jobs: int | None, progress: bool) -> MRCLFit:
    """Refit with the multiples of the pilot's two weight scales that predict new items best.

    The fit keeps the pilot's model, in which the scales are unknown, and so do its intervals.
    """
    data, model = pilot.data, pilot.model
    data.require_classes('choose_scales="consensus-loss"')
    if not data.item_table.has_features:
        raise InputError('choose_scales="consensus-loss" needs item features. Leave it out.')
    learned = {n: pilot.posterior[n].item() for n in pilot._scale_names(pilot.posterior)}
    learned = {name: max(value, 1e-5) for name, value in learned.items()}
    tuned = [name for name in ("mean_scale", "rater_scale") if name in learned]
    candidates = [
        replace(
            model,
            choose_scales="evidence",
            priors={**model.priors, **learned}
            | {name: learned[name] * k for name, k in zip(tuned, factors, strict=True)},
        )
        for factors in product(FACTORS, repeat=len(tuned))
    ]
    jobs = [(candidates, data, held_out) for held_out in item_folds(data, FOLDS)]
    errors = np.sum(run_jobs(_errors, jobs, n_jobs, "Tuning scales" if progress else None), axis=0)
    return replace(candidates[errors.argmin()].fit(data), model=model)


def _errors(candidates: list[Settings], data: Ratings, held_out: Ints) -> list[int]:
    """How many held-out items each candidate gives a label that was not their verdict."""
    training, items = data.take(~np.isin(data.item, held_out)), data.item_table.take(held_out)
    votes = data.rater_votes[held_out]
    right = leaders(middles(votes) if data.ordered else votes)
    guesses = (c.fit(training).predict_proba(items).to_numpy().argmax(axis=1) for c in candidates)
    return [int(np.sum(~right[np.arange(len(guess)), guess])) for guess in guesses]
