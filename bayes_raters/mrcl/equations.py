"""MRCL is a generalised linear mixed model with crossed random effects for raters and items.

Rater n gives item i, with standardised features x[i], the linear predictor

    score = intercepts[n] + x[i] · weights[n]
          + item_effects[i] + group_effects[group[i]] + team_effects[team[i]]
          + curves(x[i]) · curve_weights + words[i] · word_weights
          + covariates[rating] · covariate_weights + waves(time) · bias_drift[n]

from which a family draws the rating. A discrimination, 1 + gain[n] + waves(time) · skill_drift[n],
may multiply the parts that depend on the item. With the rater's attributes z[n],

    weights[n]    ~ Normal(mean_weights   + z[n] · attribute_weights,    rater_scale)
    intercepts[n] ~ Normal(mean_intercept + z[n] · attribute_intercepts, intercept_scale)

This list and the families are the model's only statement. The solver, the sampler, the PyMC model
and every answer of a fit follow from them.
"""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter as given

from bayes_raters.mrcl.families.family import Parameter
from bayes_raters.mrcl.terms import ATTRIBUTE_INTERCEPT, BIAS, GAIN, SCORE, Scale, Term

# fmt: off
TERMS = [
    Term("mean_weights", ("feature",), "shared",
         Scale("mean_scale", 3, per=("feature",)), given("everyone")),
    Term("weights", ("rater", "feature"), "rater",
         Scale("rater_scale", 1, per=("feature",)), source="rater weights"),
    Term("mean_intercept", (), "shared", "Normal(0, 2.5)", given("everyone")),
    Term("intercepts", ("rater",), "rater", Scale("intercept_scale", 1), source="rater bias"),

    # What all raters see in an item, and the weights miss.
    Term("item_effects", ("item",), "item", Scale("item_scale", 1.5), given("each_item"), "items"),
    Term("group_effects", ("group",), "item", Scale("group_scale", 1), given("groups"), "groups"),
    Term("team_effects", ("team",), "item", Scale("team_scale", 2), given("teams"), "teams"),
    Term("curve_weights", ("curve",), "item", Scale("curve_scale", 2), given("curves"), "curves"),
    Term("word_weights", ("word",), "item", Scale("word_scale", 3), given("words"), "features"),

    # What differs between the ratings of one item.
    Term("covariate_weights", ("covariate",), "rating", "Normal(0, 1)",
         given("covariates"), "covariates"),
    Term("bias_drift", ("rater", "wave"), "rating", Scale("bias_drift_scale", 0.5),
         given("drift"), "drift"),
    Term("skill_drift", ("rater", "wave"), "rating", Scale("skill_drift_scale", 0.5),
         given("drift"), predictor=GAIN),

    # What kinds of rater, and related questions, have in common.
    Term("attribute_weights", ("attribute", "feature"), "shared",
         Scale("attribute_scale", 0.5, per=("attribute", "feature")), given("attributes")),
    Term("attribute_intercepts", ("attribute",), "shared",
         ATTRIBUTE_INTERCEPT, given("attributes")),
    Term("question_weights", ("question", "feature"), "shared",
         Scale("question_scale", 1.5, per=("feature",)), given("questions")),
    Term("question_intercepts", ("question",), "shared", "Normal(0, 2.5)", given("questions")),
]
# fmt: on


def terms_of(parameters: Iterable[Parameter]) -> list[Term]:
    """The terms of a family with these parameters, which vary between raters as intercepts do."""
    terms, predictors = list(TERMS), {SCORE}
    for name, _, mean, width, attributes in parameters:
        predictors.add(name)
        shifts = attributes or ATTRIBUTE_INTERCEPT._replace(name=f"attribute_{name}_scale")
        stated = [
            (f"mean_{name}", (), "shared", mean, given("everyone")),
            (name, ("rater",), "rater", Scale(f"{name}_scale", width), None),
            (f"attribute_{name}", ("attribute",), "shared", shifts, given("attributes")),
            (f"question_{name}", ("question",), "shared", mean, given("questions")),
        ]
        terms += [Term(*entry, predictor=name) for entry in stated if entry[3]]  # type: ignore[arg-type]
    terms = [term for term in terms if term.predictor in predictors]
    spared = [
        t for t in terms if GAIN in predictors and t.in_score and t.level != "item" and not t.sloped
    ]
    return [replace(term, predictor=BIAS) if term in spared else term for term in terms]
