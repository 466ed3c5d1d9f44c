"""The commands that fit one model, or reuse a saved fit."""

import sys
from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bayes_raters as br
from bayes_raters.cli import flags, results
from bayes_raters.cli.messages import busy, log, say
from bayes_raters.cli.processes import working
from bayes_raters.cli.sources import ItemsSource, Source
from bayes_raters.common.errors import InputError


def consensus(
    source: Source,
    model: Annotated[
        str, Option(help=f"One of {flags.MODELS}.", autocompletion=flags.model_names)
    ] = "ensemble",
    anchors: flags.Anchors = None,
    probabilities: flags.Probabilities = False,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Give each rated item's label and its probability, or its score, as CSV."""
    results.check_outputs([out], [*source.paths(), model, anchors])
    _, result = learn(model, "fit", source, anchors)
    for question, own in results.by_question(result).items():
        for caution in own.cautions() if hasattr(own, "cautions") and not source.quiet else ():
            say(f"{_about(question)}The ensemble leans to the vote. {caution}.")
    results.show_labels("consensus_proba", result, None, probabilities, json, out)


def fit(
    model: flags.ModelName,
    source: Source,
    out: flags.FitFile,
    anchors: flags.Anchors = None,
    json: flags.Json = False,
) -> None:
    """Fit a model by its mode, which is quick, and save it."""
    results.check_outputs([out], [*source.paths(), model, anchors])
    _save(learn(model, "fit", source, anchors)[1], out, json)


def sample(
    model: flags.ModelName,
    source: Source,
    out: flags.FitFile,
    report: flags.ReportFile = None,
    title: flags.Title = None,
    anchors: flags.Anchors = None,
    draws: Annotated[int | None, Option(help="Draws to keep from each chain.")] = None,
    tune: Annotated[int | None, Option(help="Warm-up draws of each chain.")] = None,
    chains: Annotated[int | None, Option(help="The number of chains.")] = None,
    target_accept: Annotated[float | None, Option(help="Raise it to cure divergences.")] = None,
    random_seed: flags.Seed = 0,
    json: flags.Json = False,
) -> None:
    """Draw from the posterior of mrcl or dawid-skene by NUTS, and save the draws."""
    results.check_outputs([out, report], [*source.paths(), model, anchors])
    if report:
        from bayes_raters.report.page import check_report_path

        check_report_path(report)
    nuts = flags.given(draws=draws, tune=tune, chains=chains, target_accept=target_accept)
    data, result = learn(model, "sample", source, anchors, random_seed=random_seed, **nuts)
    _save(result, out, json)
    if report:
        with working(None, data) as work:
            results.write_report(
                data, report, title or source.ratings.name, fit=result, n_jobs=work["n_jobs"]
            )


def predict(
    saved: flags.SavedFit,
    source: ItemsSource,
    probabilities: flags.Probabilities = False,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Predict the consensus of new items from their features, with a saved mrcl or ensemble fit."""
    results.check_outputs([out], [*source.paths(), saved])
    result = br.load(saved)
    for own in results.by_question(result).values():
        features = own.data.item_table.has_features
        if not (features and hasattr(own, "predict_proba")):
            raise InputError(
                f"{saved} holds a {own.model.name} fit{'' if features else ' without features'}, "
                "which cannot predict from features. Fit mrcl with --items."
            )
    results.show_labels("predict_proba", result, source.read(), probabilities, json, out)


def score(
    saved: flags.SavedFit,
    source: Source,
    probabilities: flags.Probabilities = False,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Label items from new ratings, with a saved ensemble or dawid-skene fit."""
    results.check_outputs([out], [*source.paths(), saved])
    result = br.load(saved)
    for question, own in results.by_question(result).items():
        if own.data.continuous:
            raise InputError(
                f"{_about(question)}{saved} holds a fit of continuous scores, which cannot take "
                "new ratings without refitting. Run consensus on the old and new ratings together."
            )
        if not hasattr(own, "score"):
            raise InputError(
                f"{saved} holds a {own.model.name} fit, which cannot score new ratings. "
                "Fit ensemble or dawid-skene."
            )
    data = source.read()
    if isinstance(result, br.Fits) != isinstance(data, br.Questions):
        held = "several questions" if isinstance(result, br.Fits) else "one question"
        raise InputError(
            f"{saved} holds {held}. Read the new ratings as the fit's were read, with the same "
            "--question, --label and --label-type."
        )
    results.show_labels("score", result, data, probabilities, json, out)


def learn(
    name: str, how: str, source: Source, anchors: Path | None, **settings: Any
) -> tuple[Any, Any]:
    """The ratings, and what the model's ``fit`` or ``sample`` makes of them."""
    from bayes_raters.io.formats.by_suffix import read_table

    model = br.read_model(name)
    if (method := getattr(model, how, None)) is None:
        raise InputError(f"{model.name} cannot be sampled. Use fit, or sample mrcl or dawid-skene.")
    takes = signature(method).parameters
    if anchors is not None:
        if "anchors" not in takes:
            raise InputError(
                f"{model.name} takes no --anchors. Use ensemble or dawid-skene, or drop them."
            )
        gold = str(anchors) == "gold"
        settings["anchors"] = "gold" if gold else read_table(anchors, "gold", None, source.encoding)
    with busy("Reading"):
        data = source.read()
    if isinstance(data, br.Questions) and anchors is not None and not gold:
        known = settings["anchors"]
        column = known.lookup(source.question) or known.lookup("question")
        settings["anchors"] = known.frame.rename(columns={column: "question"})
    if source.rating_columns and model.name != "mrcl":
        parts = results.by_question(data).values()
        if model.name != "ensemble" or not all(own.continuous for own in parts):
            log.warning(f"{model.name} does not allow for --rating-columns in labels. Use mrcl.")
    if "progress" not in takes:
        with busy("Fitting"):
            return data, method(data, **settings)
    if watched := sys.stderr.isatty():  # The model may draw a bar, which a spinner would overwrite.
        count = sum(map(len, results.by_question(data).values()))
        say(f"Learning {model.name} from {count:,} ratings…")
    return data, method(data, progress=watched, **settings)


def _save(result: Any, path: Path, json: bool) -> None:
    from bayes_raters.data.questions import stacked

    with busy("Saving"):
        result.save(path)
    say(f"Wrote {path}")
    fits = results.by_question(result)
    asked = {
        name: {q: getattr(own, name)() for q, own in fits.items() if term in own.posterior}
        for name, term in {"covariate_effects": "covariate_weights", "drift": "bias_drift"}.items()
        if all(hasattr(own, name) for own in fits.values())
    }
    tables = {name: t[None] if None in t else stacked(t) for name, t in asked.items() if t}
    if not json:
        results.show(result)
        if (effects := tables.get("covariate_effects")) is not None:
            results.show(f"\n{effects.to_string(float_format='{:.3g}'.format)}")
        return

    def diagnostics(own: Any) -> Any:
        checks = own.diagnostics
        return checks and asdict(checks) | {"converged": checks.converged}

    named = all(own.data.has_rater_ids for own in fits.values())
    results.show_json(
        {
            "model": result.model.name,
            "settings": result.model.settings(),
            "summary": results.of_each(result, lambda own: own.summary()),
            "diagnostics": results.of_each(result, diagnostics),
            "raters": result.raters() if named else None,
            **tables,
        }
    )


def _about(question: Any) -> str:
    return "" if question is None else f"Question {question!r}: "
