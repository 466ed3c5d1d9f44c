"""The commands that answer a reader study. Each takes ratings, or a saved fit in their place."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayes_raters as br
from bayes_raters.cli import fitting, flags, results
from bayes_raters.cli.sources import Source
from bayes_raters.common.errors import InputError

Model = Annotated[
    str | None, Option(help="By default dawid-skene; or a spec.", autocompletion=flags.model_names)
]
Covariates = Annotated[
    list[str] | None, flags.listed("Columns of the items on which the true class may depend.")
]


def prevalence(
    source: Source,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Each subgroup: group, or a column of the items.")
    ] = None,
    model: Model = None,
    anchors: flags.Anchors = None,
    prob: flags.Prob = 0.9,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Give each class's share, corrected for rater error, as CSV."""
    fit = _fit(source, model, anchors, out)
    results.answer(fit, lambda own: _classes(own).prevalence(prob, by=by), out, json)


def sensitivity(
    source: Source,
    model: Model = None,
    anchors: flags.Anchors = None,
    prob: flags.Prob = 0.9,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Give each rater's sensitivity and specificity, for --positive or every class, as CSV."""

    def table(own: Any) -> Any:
        found, positive = _classes(own).sensitivity_specificity(prob), own.data.positive
        return found if positive is None else found[found.index.isin([positive], level=1)]

    results.answer(_fit(source, model, anchors, out), table, out, json)


def contrast(
    source: Source,
    attribute: Annotated[str, Argument(metavar="ATTRIBUTE", help="A column of the raters table.")],
    quantity: Annotated[
        str | None,
        Argument(metavar="[QUANTITY]", help="Such as specificity, severity or a feature's name."),
    ] = None,
    model: Annotated[
        str | None, Option(help="By default dawid-skene, or mrcl for what only that has.")
    ] = None,
    anchors: flags.Anchors = None,
    prob: flags.Prob = 0.9,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Compare kinds of rater, such as experts minus novices, as CSV."""
    from bayes_raters.base.fit import BY_CLASS

    def table(own: Any) -> Any:
        return (getattr(own, "dawid_skene", None) or own).contrast(attribute, quantity, prob)

    usual = "dawid-skene" if quantity in (None, *BY_CLASS, "accuracy", "skill") else "mrcl"
    results.answer(_fit(source, model, anchors, out, usual), table, out, json)


def covariate_effects(
    source: Source,
    covariates: Covariates = None,
    model: Model = None,
    anchors: flags.Anchors = None,
    prob: flags.Prob = 0.9,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Give each covariate's log odds ratio for the true class, as CSV."""
    fit = _fit(source, model, anchors, out)
    results.answer(fit, lambda own: _classes(own, covariates).covariate_effects(prob), out, json)


def draw_labels(
    source: Source,
    draws: Annotated[int, Option(help="How many labels to draw for each item.")] = 100,
    covariates: Covariates = None,
    model: Model = None,
    anchors: flags.Anchors = None,
    random_seed: flags.Seed = 0,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Impute each item's true class many times, for your own analysis, as CSV."""

    def table(own: Any) -> Any:
        labels = _classes(own, covariates).draw_labels(draws, random_seed)
        return labels.astype(object).add_prefix("draw_").rename_axis("item")

    results.answer(_fit(source, model, anchors, out), table, out, json)


def schools(
    source: Source,
    model: Model = None,
    anchors: flags.Anchors = None,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Find groups of raters who rate alike, with the evidence for more than one, as CSV."""
    results.answer(
        _fit(source, model, anchors, out), lambda own: _classes(own).schools(), out, json
    )


def plan(
    items: Annotated[list[str], flags.listed("The numbers of items to try.")],
    raters_per_item: Annotated[list[str], flags.listed("The numbers of raters an item to try.")],
    pilot: Annotated[
        Path | None, Argument(metavar="[FIT]", help="A pilot's fit, written by fit or sample.")
    ] = None,
    raters: Annotated[int | None, Option(help="How many raters share the items.")] = None,
    prevalence: Annotated[list[str] | None, flags.listed("Without a pilot: the share.")] = None,
    sensitivity: Annotated[list[str] | None, flags.listed("Of all raters, or of each.")] = None,
    specificity: Annotated[list[str] | None, flags.listed("Of all raters, or of each.")] = None,
    accuracy: Annotated[list[str] | None, flags.listed("In place of those two.")] = None,
    prob: flags.Prob = 0.9,
    random_seed: flags.Seed = 0,
    out: flags.TableFile = None,
    json: flags.Json = False,
) -> None:
    """Give the interval widths and label accuracy to expect of studies of each size, as CSV."""
    results.check_outputs([out], [pilot])
    settings: dict[str, Any] = {
        "items": flags.numbers(int, items, "--items"),
        "raters_per_item": flags.numbers(int, raters_per_item, "--raters-per-item"),
        "prevalence": flags.numbers(float, prevalence, "--prevalence"),
        "sensitivity": flags.numbers(float, sensitivity, "--sensitivity"),
        "specificity": flags.numbers(float, specificity, "--specificity"),
        "accuracy": flags.numbers(float, accuracy, "--accuracy"),
    }
    settings |= {"raters": raters, "prob": prob, "random_seed": random_seed}
    results.answer(pilot and br.load(pilot), lambda own: br.plan(own, **settings), out, json)


def _fit(
    source: Source,
    model: str | None,
    anchors: Path | None,
    out: Path | None,
    usual: str = "dawid-skene",
) -> Any:
    """The fit of the ratings, or the saved one that was given in their place."""
    results.check_outputs([out], [*source.paths(), model, anchors])
    if source.ratings.suffix.lower() != ".nc":
        return fitting.learn(model or usual, "fit", source, anchors)[1]
    if model or anchors or source != Source(ratings=source.ratings, quiet=source.quiet):
        raise InputError(
            f"{source.ratings} is a saved fit, which has its own model, anchors and tables. "
            "Drop those flags and the ones for reading, or give the ratings."
        )
    return br.load(source.ratings)


def _classes(fit: Any, covariates: list[str] | None = None) -> Any:
    """The fit of Dawid-Skene, made again if it lacks some of these covariates."""
    from bayes_raters.dawid_skene import DawidSkeneFit

    own = getattr(fit, "dawid_skene", fit)
    if not isinstance(own, DawidSkeneFit):
        raise InputError(f"This {fit.model.name} fit has no true classes. Use dawid-skene.")
    model: Any = replace(own.model, covariates=(*own.model.covariates, *(covariates or ())))
    if model == own.model:
        return own
    data, known, prior = own.data, own.state["anchors"], own.state["prior"]
    if known is not None:
        known = dict(zip(data.items[known >= 0], data.labels[known[known >= 0]], strict=True))
    if own.sampled:
        return model.sample(data, anchors=known, prior=prior, random_seed=0)
    return model.fit(data, anchors=known, prior=prior)


COMMANDS: list[Callable[..., None]] = [
    prevalence, sensitivity, contrast, covariate_effects, draw_labels, schools, plan,
]  # fmt: skip
