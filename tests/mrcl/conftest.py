from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import bayes_raters as br


def _everything():
    data = br.simulate(14, 3, 2, 2, groups=3, random_seed=0)
    matrix = sparse.random_array((14, 9), density=0.4, format="csr", rng=0)
    raters = data.rater_table.assign(years=[1.0, 4.0, 2.0])
    return replace(data, item_table=replace(data.item_table, matrix=matrix), rater_table=raters)


TINY = {
    "logistic": lambda: br.simulate(12, 3, 2, 2, groups=3, random_seed=0),
    "wide": lambda: br.simulate(6, 4, 9, 2, random_seed=0),
    "softmax": lambda: br.simulate(10, 3, 2, 2, classes=3, random_seed=0),
    "ordinal": lambda: br.simulate(12, 3, 2, 3, classes=4, ordered=True, random_seed=0),
    "words and attributes": _everything,
    "words of many items": _everything,
}


@pytest.fixture(params=TINY)
def tiny(request, monkeypatch):
    """Ratings small enough for dense arithmetic, one for each kind of term and label."""
    if request.param == "words of many items":
        monkeypatch.setattr("bayes_raters.mrcl.nuts.word_span.MOST_ITEMS", 0)
    return TINY[request.param]()


@pytest.fixture
def pymc_point():
    """Turn a fit's named parameters into a point of the centred PyMC model."""

    def point(model, named):
        values = {}
        for variable in model.free_RVs:
            value = np.asarray(named[variable.name], float)
            is_scale = variable.name.endswith("_scale")
            values[model.rvs_to_values[variable].name] = np.log(value) if is_scale else value
        return values

    return point


@pytest.fixture
def gradient_in_pymc(pymc_point):
    """The gradient of the centred PyMC model in its coefficients, at a fit's mode."""

    def gradient(fit, data):
        model = fit.model.to_pymc(data, centred=True)
        point = pymc_point(model, {name: values[0, 0] for name, values in fit.posterior.items()})
        coefficients = [v for v in model.free_RVs if not v.name.endswith("_scale")]
        return model.compile_dlogp(coefficients, mode="FAST_COMPILE")(point)

    return gradient
