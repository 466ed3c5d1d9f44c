"""MRCL written out by hand in PyMC, as models/mrcl.md states it. It shares no term or family.

Only the encoded inputs come from the package: features, curves, words, topics and attributes.
"""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt


def oracle(data, inputs, added=None):
    """The centred model. `added` makes a further term of the score."""
    x, raters, classes = inputs.x, len(data.raters), len(data.labels)
    each, width = ((classes,) if classes > 2 and not data.ordered else ()), x.shape[1]
    z = inputs.attributes.matrix if inputs.attributes else None

    def effects(name, scale, half_normal, *shape, mean=0):
        return pm.Normal(name, mean, pm.HalfNormal(scale, half_normal), shape=shape + each)

    with pm.Model() as model:
        weights = effects("mean_weights", "mean_scale", 3 / width**0.5, width)
        intercepts = pm.Normal("mean_intercept", 0, 2.5, shape=each)
        if z is not None:
            count = z.shape[1]
            weights += z @ effects(
                "attribute_weights", "attribute_scale", 0.5 / (count * width) ** 0.5, count, width
            )
            intercepts += z @ effects(
                "attribute_intercepts", "attribute_intercept_scale", 0.5 / count**0.5, count
            )
        weights = effects("weights", "rater_scale", width**-0.5, raters, width, mean=weights)
        intercepts = effects("intercepts", "intercept_scale", 1, raters, mean=intercepts)

        shared = effects("item_effects", "item_scale", 1.5, len(x))
        if inputs.curves is not None:
            shared += inputs.curves @ effects(
                "curve_weights", "curve_scale", 2, inputs.curves.shape[1]
            )
        if data.item_table.group is not None:
            group, names = pd.factorize(data.item_table.group)
            shared += effects("group_effects", "group_scale", 1, len(names))[group]
        if words := inputs.words:
            rest = words.matrix @ (np.eye(words.count) - words.topics @ words.topics.T)
            shared += rest @ effects("word_weights", "word_scale", 3, words.count)
        rows = x[data.item].reshape(len(data), width, *(1 for _ in each))
        score = intercepts[data.rater] + (rows * weights[data.rater]).sum(1) + shared[data.item]
        if added:
            score += added()

        if each:
            p = pt.special.softmax(score, axis=1)
        else:
            cuts = pt.zeros((raters, 1))
            if classes > 2:
                mean = pm.Normal("mean_spacing", shape=classes - 2)
                spacing = effects("spacing", "spacing_scale", 0.5, raters, classes - 2, mean=mean)
                cuts = pt.concatenate([cuts, pt.exp(spacing).cumsum(axis=1)], axis=1)
            below = pt.sigmoid((cuts - cuts.mean(axis=1)[:, None])[data.rater] - score[:, None])
            ends = pt.ones((len(data), 1))
            p = pt.diff(pt.concatenate([0 * ends, below, ends], axis=1), axis=1)
        pm.Categorical("ratings", p, observed=data.label)
    return model


def assert_same_density(one, other):
    """At random points of two PyMC models with the same free variables."""
    rng, start = np.random.default_rng(0), one.initial_point()
    assert start.keys() == other.initial_point().keys()
    first, second = (model.compile_logp(mode="FAST_COMPILE") for model in (one, other))
    for _ in range(2):
        point = {name: rng.normal(0, 0.5, values.shape) for name, values in start.items()}
        np.testing.assert_allclose(first(point), second(point), rtol=1e-8)
