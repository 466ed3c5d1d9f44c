"""Every coefficient for one sample of ratings, with a note on the form that was used."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bayes_raters.evaluation.agreement import kappas
from bayes_raters.evaluation.agreement.delta_method import Disagreement, interval
from bayes_raters.evaluation.agreement.distances import Distance, Matrix
from bayes_raters.evaluation.agreement.icc import Anova
from bayes_raters.evaluation.agreement.sample import Sample
from bayes_raters.evaluation.agreement.scales import NotApplicable, Scale

type Form = Callable[[Sample, Distance], Disagreement]

MASI = "krippendorff_alpha_masi"
"""The one coefficient of whole sets of tags."""

_KAPPAS: dict[str, tuple[Form, str]] = {
    "percent_agreement": (kappas.percent, "nominal"),
    "cohen_kappa": (kappas.cohen, "nominal"),
    "weighted_kappa_linear": (kappas.cohen, "linear"),
    "weighted_kappa_quadratic": (kappas.cohen, "interval"),
    "fleiss_kappa": (kappas.fleiss, "nominal"),
    **{
        f"krippendorff_alpha_{level}": (kappas.krippendorff, level)
        for level in ("nominal", "ordinal", "interval", "ratio")
    },
    "gwet_ac1": (kappas.gwet, "nominal"),
    "gwet_ac2_linear": (kappas.gwet, "linear"),
    "gwet_ac2_quadratic": (kappas.gwet, "interval"),
    "brennan_prediger": (kappas.brennan_prediger, "nominal"),
    "brennan_prediger_linear": (kappas.brennan_prediger, "linear"),
    "brennan_prediger_quadratic": (kappas.brennan_prediger, "interval"),
    MASI: (kappas.krippendorff, "masi"),
}
_BY_CATEGORY = kappas.gwet, kappas.brennan_prediger
_ICCS = {f"icc_{form}_{unit}": (form, unit == "k") for unit in "1k" for form in (1, 2, 3)}
_BY_RATER = {name for name, (form, _) in (_KAPPAS | _ICCS).items() if form in (kappas.cohen, 2, 3)}

COEFFICIENTS = tuple(name for name in _KAPPAS | _ICCS if name != MASI)
"""The names of the coefficients of one question."""


class Row(NamedTuple):
    """A coefficient's line in the table."""

    estimate: float
    lower: float
    upper: float
    note: str


_UNANIMOUS = Row(1, -1, 1, "all ratings are the same, so this is 0/0, taken as 1 by convention")


def measure(
    sample: Sample,
    scale: Scale,
    names: Sequence[str],
    intervals: bool,
    prob: float,
    has_rater_ids: bool,
) -> list[Row]:
    """The named coefficients. One that does not apply is NaN, and its note says why."""
    anova = cache(lambda: Anova(sample.pairable, scale.positions()))
    bounds = cache(lambda form: anova().interval(form, prob))
    rows = []
    for name in names:
        try:
            if not len(sample.pairable.item):
                raise NotApplicable("no item has two raters")
            if name in _BY_RATER and not has_rater_ids:
                raise NotApplicable("it compares raters, and these ratings have no rater ids")
            if name in _KAPPAS:
                row = _kappa(sample, scale, *_KAPPAS[name], intervals, prob)
            else:
                row = _icc(anova(), scale, *_ICCS[name], bounds if intervals else None)
        except NotApplicable as reason:
            row = Row(np.nan, np.nan, np.nan, f"does not apply: {reason}")
        rows.append(row if intervals else row._replace(lower=np.nan, upper=np.nan))
    return rows


def _kappa(
    sample: Sample, scale: Scale, form: Form, level: str, intervals: bool, prob: float
) -> Row:
    if form in (kappas.cohen, kappas.krippendorff):
        sample = sample.pairable
    if form in _BY_CATEGORY:
        scale.require_categories()
    distance = scale.distances(level, sample.totals)
    if np.count_nonzero(sample.totals) == 1:
        if form not in (kappas.percent, *_BY_CATEGORY):
            return _UNANIMOUS
        # With no disagreement in n items, this is the exact bound on the share that would have it.
        return Row(1, _none_seen(sample, prob), 1, "all ratings are the same")
    note = "; ".join(filter(None, [_form_used(sample, form), scale.assumption(level)]))
    quick = form is kappas.cohen and not intervals
    if quick and isinstance(distance, Matrix) and sample.crosstab is not None:
        return Row(kappas.cohen_of_table(sample.crosstab, distance.matrix), np.nan, np.nan, note)
    parts, bounds = form(sample, distance), (np.nan, np.nan)
    if intervals:
        floor = 0.0 if form is kappas.percent else None
        if form in _BY_CATEGORY:
            floor = 1 - 1 / kappas.mean_distance(sample, distance)
        bounds = interval(parts, distance.steps, sample.sizes, prob, floor)
    return Row(1 - parts.observed / parts.chance, *bounds, note)


def _none_seen(sample: Sample, prob: float) -> float:
    return ((1 - prob) / 2) ** (1 / len(sample.pairable.sizes))


def _form_used(sample: Sample, form: Form) -> str:
    if form is kappas.cohen and sample.rater_count > 2:
        weighted = "" if sample.is_complete else ", each weighted by their number of ratings"
        return f"Conger's form for {sample.rater_count:,} raters{weighted}"
    if form is kappas.fleiss and np.ptp(sample.sizes) > 0:
        return "Gwet's form for unequal numbers of raters"
    return ""


def _icc(
    anova: Anova,
    scale: Scale,
    form: int,
    of_mean: bool,
    bounds: Callable[[int], tuple[float, float]] | None,
) -> Row:
    if np.count_nonzero(anova.sample.totals) == 1:
        return _UNANIMOUS
    values = [anova.estimate(form), *(bounds(form) if bounds else (np.nan, np.nan))]
    notes = ["" if anova.sample.is_complete else "incomplete design: from variance components"]
    if of_mean:
        if anova.of_mean(values[0]) == -np.inf:
            raise NotApplicable("the items' mean ratings do not differ")
        values = [anova.of_mean(value) for value in values]
        notes.append(f"k = {anova.raters_per_item:.3g}")
    notes.append(scale.assumption("interval"))
    return Row(values[0], values[1], values[2], "; ".join(filter(None, notes)))
