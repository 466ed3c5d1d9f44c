"""One self-contained HTML page about a set of ratings."""

import math
import re
import warnings
from base64 import b64encode
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from io import StringIO
from os import PathLike
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from bayes_raters import __version__
from bayes_raters.base.files import check_writable, replacing
from bayes_raters.base.fit import INTERVAL, Fit, tails
from bayes_raters.base.model import require_ratings
from bayes_raters.base.per_question import each, per_question
from bayes_raters.common.errors import InputError
from bayes_raters.data.questions import ByQuestion, Questions
from bayes_raters.data.ratings import Ratings
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.evaluation.reference.estimate import item_levels
from bayes_raters.evaluation.reference.sides import Raters, Sides
from bayes_raters.report import (
    on_comparison,
    on_fit,
    on_judges,
    on_measures,
    on_prevalence,
    on_raters,
    on_ratings,
    on_readers,
)
from bayes_raters.report.analysis import Analysis
from bayes_raters.report.section import Section

_SIGNATURE = b"<footer>Made with bayes-raters "


def write_report(
    data: Ratings | Questions[Ratings],
    path: str | PathLike[str],
    *,
    comparison: Comparison | ByQuestion[Comparison] | None = None,
    fit: Fit | ByQuestion[Fit] | None = None,
    reference: Raters = None,
    by: Hashable = None,
    title: str | None = None,
    prob: float | None = None,
    n_jobs: int | None = None,
) -> None:
    """Write one HTML file that explains the ratings to a reader who is no statistician.

    It leads with the study's answers: how common each label is, and how good each rater or judge.
    It has no scripts and loads nothing. It names raters and items, and quotes a few items' text.
    For `Questions`, the page has a part for each.

    Parameters
    ----------
    path
        A new file, or an earlier report. Any other file is left as it is.
    comparison
        A result of `compare` on `data`. By default that is run, with `n_jobs` processes.
    fit
        A fit of `Ensemble`, `DawidSkene` or `MRCL` to `data`, to use in place of the default one.
        If it was sampled, the report has the sampler's diagnostics, and if it has drift, that.
    reference
        The raters against whom the others are judges, as in `estimate`. By default, any who have
        an attribute with the value "human".
    by
        A column of the items, such as the system or the site, whose levels get estimates too.
    prob
        The probability inside every interval: by default that of the `comparison`, or 0.9.

    Examples
    --------
    >>> import bayes_raters as br
    >>> path = getfixture("tmp_path") / "report.html"
    >>> br.write_report(br.simulate_dawid_skene(items=60, random_seed=0), path, title="Pilot")
    >>> "Raters worth a look" in path.read_text(encoding="utf-8")
    True
    """
    check_report(data, path, reference, by)
    if prob is None:
        first = next(iter(comparison.values())) if isinstance(comparison, Mapping) else comparison
        prob = float(getattr(first, "prob", INTERVAL))
    tails(prob)

    def part(own: Ratings, comparison: Any, fit: Any) -> tuple[Analysis, list[Any]]:
        analysis = Analysis(own, comparison, fit, reference, by, prob, n_jobs)
        return analysis, _sections(analysis)

    if isinstance(data, Questions):
        given = {"comparison": comparison, "fit": fit}
        comparisons, fits = (_for_each(data, name, value) for name, value in given.items())
        parts = each(data, lambda question, own: part(own, comparisons[question], fits[question]))
    else:
        parts = {None: part(data, comparison, fit)}
    page = (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            parts=parts,
            sets=on_ratings.whole_sets(data, prob) if isinstance(data, Questions) else [],
            level=f"{100 * prob:g}%",
            version=__version__,
        )
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def check_report_path(path: str | PathLike[str]) -> None:
    """Refuse a path that cannot be written, or that holds anything but a report."""
    target = check_writable(path)
    if target.exists() and (size := target.stat().st_size):
        with target.open("rb") as file:
            file.seek(max(size - 1024, 0))
            if _SIGNATURE not in file.read():
                raise InputError(
                    f"Cannot write {path}: that file exists and is not a report. "
                    "Choose another name, such as report.html, or delete it first."
                )


def check_report(
    data: Any, path: str | PathLike[str], reference: Raters = None, by: Hashable = None
) -> None:
    """Refuse such a path, and unknown names, before any fit."""
    check_report_path(path)

    @per_question
    def check(own: Ratings) -> None:
        require_ratings(own)
        item_levels(own.item_table, by)
        if reference is not None:
            Sides.of(own, reference)

    check(data)


def _for_each(data: Questions[Ratings], name: str, result: Any) -> Any:
    if result is not None and not (isinstance(result, ByQuestion) and set(data) <= set(result)):
        raise InputError(f"The {name} is not of these questions. Give one for each, or none.")
    return result or dict.fromkeys(data)


def _sections(of: Analysis) -> list[tuple[str, str, Section]]:
    """The name, heading and content of each section that applies: the study's answers first."""
    data, panel, fit, prob = of.data, of.panel, of.fit, of.prob
    classes = not data.continuous and not data.graded

    def items() -> Section:
        if data.continuous:
            return on_measures.items(panel, of.regressed, prob)
        return on_raters.items(panel, of.labelled)

    def raters() -> Section:
        data.require_rater_ids("Judging raters")
        if data.continuous:
            return on_measures.raters(panel, of.regressed, prob)
        if of.dawid_skene is None:
            return Section(f"Raters are not judged. That takes Dawid-Skene, and {of.doubt}.")
        return on_raters.raters(panel, of.dawid_skene, prob)

    def features() -> Section:
        if not data.item_table.has_features:
            return Section("The items have no features or text, so there are none to weigh.")
        return on_fit.features(of.regressed, prob)

    how_much = "Prevalence" if classes else "Mean score" if data.continuous else "Overall grades"
    contents: dict[str, tuple[str, Callable[[], Section | None]]] = {
        "prevalence": (how_much, lambda: on_prevalence.prevalence(of)),
        "judges": (
            "Judges against people",
            lambda: on_judges.judges(of.sides, prob),
        ),
        "accuracy": ("Sensitivity and specificity", lambda: on_readers.accuracy(of)),
        "contrasts": ("Kinds of rater", lambda: on_readers.contrasts(of)),
        "schools": ("Schools of raters", lambda: on_readers.schools(of)),
        "covariates": (
            "Covariates of a rating",
            lambda: on_measures.covariates(panel, of.regressed, prob),
        ),
        "agreement": ("How far raters agree", lambda: on_ratings.agreement(panel, prob)),
        "raters": ("Raters worth a look", raters),
        "items": ("Items in doubt", items),
        "rasch": (
            "Item scores and raters' severity",
            lambda: on_measures.rasch(panel, of.measured, prob),
        ),
        "drift": ("Drift over time", lambda: on_measures.drift(data, fit, prob)),
        "design": ("What was rated", lambda: on_ratings.design(data)),
        "comparison": ("Which model is best", lambda: on_comparison.ranking(of.compared)),
        "calibration": ("Calibration", lambda: on_comparison.calibration(of.compared)),
        "features": ("Feature importance", features),
        "sampler": ("Sampler diagnostics", lambda: on_fit.sampler(fit)),
    }
    on_a_scale = data.graded or (of.has_measures and not data.item_table.has_features)
    applies = {
        "accuracy": classes and data.has_rater_ids,
        "schools": data.has_rater_ids,
        "calibration": not data.continuous,
        "rasch": on_a_scale and not data.continuous,
        "covariates": data.rating_table is not None,
        "drift": fit is not None and "bias_drift" in fit.posterior,
    }
    return [
        (name, heading, section)
        for name, (heading, build) in contents.items()
        if applies.get(name, True) and (section := _or_reason(build))
    ]


def _or_reason(build: Callable[[], Section | None]) -> Section | None:
    """A design that cannot answer one question can still answer the others."""
    try:
        return build()
    except InputError as error:
        return Section(f"This could not be worked out. {error}")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("bayes_raters.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "image": _image,
        "figure": _figure,
        "percent": lambda value, digits=0: _figure(value, f"z.{digits}%"),
        "whole": "{:,.0f}".format,
    }
    return templates


def _figure(value: float, form: str = "z.2f") -> str:
    if not math.isfinite(value):
        return "–"
    return format(value, form).replace("-", "−")


def _image(figure: Figure) -> str:
    """A figure as the address of an SVG image, whose text the browser sets in its own fonts."""
    svg = StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    # One control character in a name would make the whole image invalid XML.
    valid = re.sub("[\x00-\x08\x0b-\x1f\ufffe\uffff]", "", svg.getvalue())
    return f"data:image/svg+xml;base64,{b64encode(valid.encode(errors='replace')).decode()}"
