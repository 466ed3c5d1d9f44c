"""Coefficients of the form 1 - observed disagreement / chance disagreement.

They differ in how items are weighted and in what chance means.
"""

from dataclasses import replace

import numpy as np

from bayes_raters.common.arrays import Floats
from bayes_raters.evaluation.agreement.delta_method import Disagreement
from bayes_raters.evaluation.agreement.sample import Sample, summed_distances


def fleiss(sample: Sample, distance: Floats) -> Disagreement:
    """Items count equally, and chance is two draws from the pooled labels.

    As in Gwet's form for incomplete designs, an item with one rater informs chance alone.
    """
    return _pooled(sample, distance, sample.sizes > 1, np.ones(len(sample.sizes)))


def percent(sample: Sample, distance: Floats) -> Disagreement:
    """No allowance for chance."""
    parts = fleiss(sample, distance)
    return replace(
        parts, chance=1, chance_terms=0 * parts.chance_terms, label_terms=np.ones(sample.classes)
    )


def gwet(sample: Sample, distance: Floats) -> Disagreement:
    """Chance agreement is Fleiss' chance disagreement, spread over the other labels."""
    parts, others = fleiss(sample, distance), max(sample.classes - 1, 1)
    return replace(
        parts,
        chance=1 - parts.chance / others,
        chance_terms=-parts.chance_terms / others,
        label_terms=np.maximum(1 - parts.label_terms / others, 0),
    )


def krippendorff(sample: Sample, distance: Floats) -> Disagreement:
    """Ratings count equally, and chance is two draws from them without replacement."""
    parts, ratings = _pooled(sample, distance, sample.sizes, sample.sizes), sample.sizes.sum()
    return replace(parts, chance=parts.chance * ratings / (ratings - 1))


def cohen(sample: Sample, distance: Floats) -> Disagreement:
    """Ratings count equally, and chance is a draw from each of two different raters' labels.

    This is Cohen's kappa for two raters and Conger's for a complete design of more.
    """
    parts = _pooled(sample, distance, sample.sizes, sample.sizes)
    tally, totals = sample.tally(sample.rater), sample.totals
    given = tally @ np.ones(sample.classes)
    pairs = totals.sum() ** 2 - given @ given
    chance = (totals @ distance @ totals - summed_distances(tally, distance).sum()) / pairs
    # For each rater and label, the excess distance to all the other raters' ratings.
    excess = totals @ distance - tally @ distance - chance * (totals.sum() - given)[:, None]
    terms = excess[sample.rater, sample.label] * (1 if sample.weight is None else sample.weight)
    return replace(parts, chance=chance, chance_terms=2 * np.bincount(sample.item, terms) / pairs)


def cohen_of_table(crosstab: Floats, distance: Floats) -> float:
    """Cohen's kappa from two raters' table: the estimate alone, without a pass over the items."""
    chance = crosstab.sum(axis=1) @ distance @ crosstab.sum(axis=0)
    return float(1 - crosstab.sum() * (crosstab * distance).sum() / chance)


def _pooled(
    sample: Sample, distance: Floats, observed_weight: np.ndarray, chance_weight: Floats
) -> Disagreement:
    observed_share = observed_weight / observed_weight.sum()
    chance_share = chance_weight / chance_weight.sum()
    within = sample.disagreement(distance)
    observed = observed_share @ within
    shares = (chance_share / sample.sizes) @ sample.votes
    to_others = distance @ shares
    chance = shares @ to_others
    return Disagreement(
        observed,
        chance,
        observed_share * (within - observed),
        2 * chance_share * (sample.votes @ to_others / sample.sizes - chance),
        2 * to_others - chance,
    )
