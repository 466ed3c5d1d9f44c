import numpy as np
import pandas as pd
import pytest

import bayes_raters as br


@pytest.fixture(params=["default", "classic"])
def model(request):
    return br.DawidSkene(hierarchical=request.param == "default")


@pytest.fixture(scope="session")
def panel():
    """Binary ratings of every item by raters 0, 1, … with these accuracies, and the truth."""

    def build(accuracies, items=300, prevalence=0.4):
        rng = np.random.default_rng(0)
        truth = (rng.random(items) < prevalence).astype(int)
        right = rng.random((items, len(accuracies))) < accuracies
        item, rater = np.indices(right.shape).reshape(2, -1)
        label = np.where(right, truth[:, None], 1 - truth[:, None]).ravel()
        return pd.DataFrame({"item": item, "rater": rater, "label": label}), truth

    return build
