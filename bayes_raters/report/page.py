"""One self-contained HTML page about a set of ratings."""

import math
import re
import warnings
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import StringIO
from os import PathLike
from typing import Any, cast

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from bayes_raters import __version__
from bayes_raters.base.files import check_writable, replacing
from bayes_raters.base.fit import INTERVAL, Fit
from bayes_raters.base.model import require_ratings
from bayes_raters.base.per_question import each
from bayes_raters.common.errors import InputError
from bayes_raters.data.questions import ByQuestion, Questions
from bayes_raters.data.ratings import Ratings
from bayes_raters.dawid_skene import DawidSkeneFit, Labelling
from bayes_raters.ensemble import graded
from bayes_raters.ensemble.fit import EnsembleFit
from bayes_raters.ensemble.model import Ensemble
from bayes_raters.evaluation.compare import compare
from bayes_raters.evaluation.comparison import Comparison
from bayes_raters.mrcl.model import MRCL
from bayes_raters.mrcl.results.fit import MRCLFit
from bayes_raters.report import on_comparison, on_fit, on_measures, on_raters, on_ratings
from bayes_raters.report.section import Section


def write_report(
    data: Ratings | Questions[Ratings],
    path: str | PathLike[str],
    *,
    comparison: Comparison | ByQuestion[Comparison] | None = None,
    fit: Fit | ByQuestion[Fit] | None = None,
    title: str | None = None,
    n_jobs: int | None = None,
) -> None:
    """Write one HTML file that explains the ratings to a reader who is no statistician.

    It has no scripts and loads nothing. It names raters and items, and quotes a few items' text.
    For `Questions`, the page has a part for each.

    Parameters
    ----------
    comparison
        A result of `compare` on `data`. By default that is run, with `n_jobs` processes.
    fit
        A fit of `Ensemble`, `DawidSkene` or `MRCL` to `data`, to use in place of the default one.
        If it was sampled, the report has the sampler's diagnostics, and if it has drift, that.

    Examples
    --------
    >>> import bayes_raters as br
    >>> path = getfixture("tmp_path") / "report.html"
    >>> br.write_report(br.simulate_dawid_skene(items=60, random_seed=0), path, title="Pilot")
    >>> "Raters worth a look" in path.read_text(encoding="utf-8")
    True
    """
    check_writable(path)
    if isinstance(data, Questions):
        given = {"comparison": comparison, "fit": fit}
        comparisons, fits = (_for_each(data, name, value) for name, value in given.items())
        parts = each(data, lambda q, own: (own, _sections(own, comparisons[q], fits[q], n_jobs)))
    else:
        parts = {None: (data, _sections(data, comparison, fit, n_jobs))}
    page = (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            parts=parts,
            sets=on_ratings.whole_sets(data) if isinstance(data, Questions) else [],
            version=__version__,
        )
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _for_each(data: Questions[Ratings], name: str, result: Any) -> Any:
    if result is not None and not (isinstance(result, ByQuestion) and set(data) <= set(result)):
        raise InputError(f"The {name} is not of these questions. Give one for each, or none.")
    return result or dict.fromkeys(data)


def _sections(
    data: Ratings, comparison: Any, fit: Any, n_jobs: int | None
) -> list[tuple[str, str, Section]]:
    require_ratings(data)
    _require_same_ratings(data, comparison, fit)

    compared = cache(lambda: comparison or _compare(data, n_jobs))
    labelled = cache(lambda: fit if isinstance(fit, Labelling) else Ensemble().fit(data))

    @cache
    def regressed() -> MRCLFit:
        if isinstance(fit, MRCLFit):
            return fit
        return Ensemble().fit(data) if data.continuous else MRCL().fit(data)

    # A fit with one score for an item, which a fit with a score for each label is not.
    measures = isinstance(fit, MRCLFit) and fit.intercepts.ndim == 1

    def rasch() -> Section:
        member = fit if measures else getattr(labelled(), "mrcl", None)
        return on_measures.rasch(data, member or graded.member(data))

    def items() -> Section:
        if data.continuous:
            return on_measures.items(data, regressed())
        return on_raters.items(data, labelled())

    def raters() -> Section:
        data.require_rater_ids("Judging raters")
        if data.continuous:
            return on_measures.raters(data, regressed())
        if isinstance(given := labelled(), EnsembleFit):
            if given.dawid_skene is None:
                return Section(f"Raters are not judged. {given.cautions()[0]}.")
            given = given.dawid_skene
        return on_raters.raters(data, cast(DawidSkeneFit, given))

    def features() -> Section:
        if not data.item_table.has_features:
            return Section("The items have no features or text, so there are none to weigh.")
        return on_fit.features(regressed())

    contents: list[tuple[str, str, Callable[[], Section]]] = [
        ("design", "What was rated", lambda: on_ratings.design(data)),
        ("agreement", "How far raters agree", lambda: on_ratings.agreement(data)),
        ("comparison", "Which model is best", lambda: on_comparison.ranking(compared())),
        ("calibration", "Calibration", lambda: on_comparison.calibration(compared())),
        ("raters", "Raters worth a look", raters),
        ("items", "Items in doubt", items),
        ("rasch", "Item scores and raters' severity", rasch),
        ("features", "Feature importance", features),
        ("covariates", "Covariates of a rating", lambda: on_measures.covariates(data, regressed())),
        ("drift", "Drift over time", lambda: on_measures.drift(data, fit)),
        ("sampler", "Sampler diagnostics", lambda: on_fit.sampler(fit)),
    ]
    on_a_scale = graded.is_graded(data) or (measures and not data.item_table.has_features)
    applies = {
        "calibration": not data.continuous,
        "rasch": on_a_scale and not data.continuous,
        "covariates": data.rating_table is not None,
        "drift": fit is not None and "bias_drift" in fit.posterior,
    }
    return [(n, title, _or_reason(build)) for n, title, build in contents if applies.get(n, True)]


def _compare(data: Ratings, n_jobs: int | None) -> Comparison:
    """The default comparison or, where no new items can be held out, that on rated ones."""
    if data.item_table.has_features:
        with suppress(InputError):
            return compare(data, n_jobs=n_jobs)
    return compare(data, "rated_items", n_jobs=n_jobs)


def _require_same_ratings(data: Ratings, comparison: Any, fit: Any) -> None:
    if not isinstance(comparison, Comparison | None):
        raise InputError("comparison is not a result of br.compare. Give one, or leave it out.")
    if not isinstance(fit, Labelling | MRCLFit | None):
        raise InputError(
            "fit is not a fit of br.DawidSkene(), br.Ensemble() or br.MRCL(). Give one, or none."
        )
    for name, result in {"comparison": comparison, "fit": fit}.items():
        parts = "items", "raters", "labels", "item", "rater", "label"
        if result and not all(
            np.array_equal(getattr(data, part), getattr(result.data, part)) for part in parts
        ):
            raise InputError(f"The {name} is of other ratings. Give {name}.data as the data.")


def _or_reason(build: Callable[[], Section]) -> Section:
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
    templates.globals["level"] = f"{INTERVAL:.0%}"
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
