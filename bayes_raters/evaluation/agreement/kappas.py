"""Coefficients of the form 1 - observed disagreement / chance disagreement.

They differ in how items are weighted and in what chance means.
"""

from dataclasses import replace

import numpy as np

from bayes_raters.common.arrays import Floats
from bayes_raters.evaluation.agreement.delta_method import Disagreement
from bayes_raters.evaluation.agreement.distances import Distance, nominal
from bayes_raters.evaluation.agreement.sample import Sample


def fleiss(sample: Sample, distance: Distance) -> Disagreement:
    """Items count equally, and chance is two draws from the pooled labels.

    As in Gwet's form for incomplete designs, an item with one rater informs chance alone.
    """
    return _pooled(sample, distance, sample.sizes > 1, np.ones(len(sample.sizes)))


def percent(sample: Sample, distance: Distance) -> Disagreement:
    """No allowance for chance."""
    parts = fleiss(sample, distance)
    return replace(
        parts,
        observed=min(parts.observed, 1),  # Shares can add up to a rounding error more.
        chance=1,
        chance_terms=0 * parts.chance_terms,
        label_terms=np.ones(sample.classes),
    )


def brennan_prediger(sample: Sample, distance: Distance) -> Disagreement:
    """Chance is two draws of labels that are all equally likely (Brennan and Prediger, 1981)."""
    chance = mean_distance(sample, distance)
    return replace(
        percent(sample, distance), chance=chance, label_terms=np.full(sample.classes, chance)
    )


def gwet(sample: Sample, distance: Distance) -> Disagreement:
    """Gwet's AC1 and, with graded distances, AC2.

    Chance agreement is that of uniform guesses, times the share of ratings taken to be guesses:
    Fleiss' nominal chance disagreement over its greatest value.
    """
    size = sample.classes
    spread = fleiss(sample, nominal(size))
    factor = (1 - mean_distance(sample, distance)) * size / (size - 1)
    return replace(
        fleiss(sample, distance),
        chance=1 - factor * spread.chance,
        chance_terms=-factor * spread.chance_terms,
        label_terms=np.maximum(1 - factor * spread.label_terms, 0),
    )


def mean_distance(sample: Sample, distance: Distance) -> float:
    """The mean distance between two labels that are drawn uniformly."""
    return float(distance.to(np.full(sample.classes, 1 / sample.classes)).mean())


def krippendorff(sample: Sample, distance: Distance) -> Disagreement:
    """Ratings count equally, and chance is two draws from them without replacement."""
    parts, ratings = _pooled(sample, distance, sample.sizes, sample.sizes), sample.sizes.sum()
    return replace(parts, chance=parts.chance * ratings / (ratings - 1))


def cohen(sample: Sample, distance: Distance) -> Disagreement:
    """Ratings count equally, and chance is a draw from each of two different raters' labels.

    This is Cohen's kappa for two raters and Conger's for a complete design of more.
    """
    parts = _pooled(sample, distance, sample.sizes, sample.sizes)
    others = sample.totals.sum() - sample.given
    pairs = sample.given @ others
    to_others, chances = distance.to_others(sample), others[sample.rater]
    if sample.weight is not None:
        to_others, chances = to_others * sample.weight, chances * sample.weight
    chance = float(to_others.sum() / pairs)
    excess = np.bincount(sample.item, to_others - chance * chances)
    return replace(parts, chance=chance, chance_terms=2 * excess / pairs)


def cohen_of_table(crosstab: Floats, distance: Floats) -> float:
    """Cohen's kappa from two raters' table: the estimate alone, without a pass over the items."""
    chance = crosstab.sum(axis=1) @ distance @ crosstab.sum(axis=0)
    return float(1 - crosstab.sum() * (crosstab * distance).sum() / chance)


def _pooled(
    sample: Sample, distance: Distance, observed_weight: np.ndarray, chance_weight: Floats
) -> Disagreement:
    observed_share = observed_weight / observed_weight.sum()
    chance_share = chance_weight / chance_weight.sum()
    within = distance.disagreement(sample)
    observed = observed_share @ within
    shares = (chance_share / sample.sizes) @ sample.votes
    to_others = distance.to(shares)
    chance = shares @ to_others
    return Disagreement(
        observed,
        chance,
        observed_share * (within - observed),
        2 * chance_share * (sample.votes @ to_others / sample.sizes - chance),
        2 * to_others - chance,
    )
