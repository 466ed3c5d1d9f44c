"""The commands that fit one model, or reuse a saved fit."""

import sys
from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bayes_raters as br
from bayes_raters.cli import flags, results
from bayes_raters.cli.messages import busy, say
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
    """Give each rated item's label and its probability, as CSV."""
    results.check_outputs([out], [*source.paths(), model, anchors])
    _, result = _learn(model, "fit", source, anchors)
    if hasattr(result, "cautions") and not source.quiet:
        for caution in result.cautions():
            say(f"The ensemble leans to the vote. {caution}.")
    results.show_labels(result.consensus_proba(), probabilities, json, out)


def fit(
    model: flags.ModelName,
    source: Source,
    out: flags.FitFile,
    anchors: flags.Anchors = None,
    json: flags.Json = False,
) -> None:
    """Fit a model by its mode, which is quick, and save it."""
    results.check_outputs([out], [*source.paths(), model, anchors])
    _save(_learn(model, "fit", source, anchors)[1], out, json)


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
    nuts = flags.given(draws=draws, tune=tune, chains=chains, target_accept=target_accept)
    data, result = _learn(model, "sample", source, anchors, random_seed=random_seed, **nuts)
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
    ask = _saved_method(saved, "predict_proba", "predict from features. Fit mrcl with --items")
    results.show_labels(ask(source.read()), probabilities, json, out)


def score(
    saved: flags.SavedFit,
    source: Source,
    probabilities: flags.Probabilities = False,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Label items from new ratings, with a saved ensemble or dawid-skene fit."""
    results.check_outputs([out], [*source.paths(), saved])
    ask = _saved_method(saved, "score", "score new ratings. Fit ensemble or dawid-skene")
    results.show_labels(ask(source.read()), probabilities, json, out)


def _learn(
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
    if "progress" not in takes:
        with busy("Fitting"):
            return data, method(data, **settings)
    if watched := sys.stderr.isatty():  # The model may draw a bar, which a spinner would overwrite.
        say(f"Learning {model.name} from {len(data):,} ratings…")
    return data, method(data, progress=watched, **settings)


def _save(result: Any, path: Path, json: bool) -> None:
    with busy("Saving"):
        result.save(path)
    say(f"Wrote {path}")
    if not json:
        return results.show(result)
    checks = result.diagnostics
    results.show_json(
        {
            "model": result.model.name,
            "settings": result.model.settings(),
            "summary": result.summary(),
            "diagnostics": checks and asdict(checks) | {"converged": checks.converged},
            "raters": result.raters() if result.data.has_rater_ids else None,
        }
    )


def _saved_method(path: Path, method: str, remedy: str) -> Any:
    result = br.load(path)
    if not hasattr(result, method):
        raise InputError(f"{path} holds a {result.model.name} fit, which cannot {remedy}.")
    return getattr(result, method)
