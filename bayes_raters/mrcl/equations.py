"""MRCL is a generalised linear mixed model with crossed random effects for raters and items.

Rater n gives item i, with standardised features x[i], the linear predictor

    score = intercepts[n] + x[i] · weights[n]
          + item_effects[i] + group_effects[group[i]] + team_effects[team[i]]
          + curves(x[i]) · curve_weights + words[i] · word_weights

from which a family draws the rating. With the rater's attributes z[n],

    weights[n]    ~ Normal(mean_weights   + z[n] · attribute_weights,    rater_scale)
    intercepts[n] ~ Normal(mean_intercept + z[n] · attribute_intercepts, intercept_scale)

This list and the families are the model's only statement. The solver, the sampler, the PyMC model
and every answer of a fit follow from them.
"""

from operator import attrgetter as given

from bayes_raters.mrcl.families import Family
from bayes_raters.mrcl.terms import Scale, Term

ATTRIBUTE_INTERCEPT = Scale("attribute_intercept_scale", 0.5, per=("attribute",))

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


def terms_of(family: Family | type[Family]) -> list[Term]:
    """The score's terms, then those of the family's parameters, which vary as intercepts do."""
    terms = list(TERMS)
    for name, _, mean, width in family.parameters:
        terms += [
            Term(f"mean_{name}", (), "shared", mean, given("everyone"), predictor=name),
            Term(name, ("rater",), "rater", Scale(f"{name}_scale", width), predictor=name),
            Term(f"attribute_{name}", ("attribute",), "shared", ATTRIBUTE_INTERCEPT,
                 given("attributes"), predictor=name),
            Term(f"question_{name}", ("question",), "shared", mean,
                 given("questions"), predictor=name),
        ]  # fmt: skip
    return terms
