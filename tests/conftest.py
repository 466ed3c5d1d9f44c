from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real ratings. Tests that ask for it are skipped where it is absent."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real ratings are not here")
    return folder


@pytest.fixture(scope="session")
def judged():
    """Scores by biased judges, of whom j0 is generous and j1 ignores the item; items; and gold."""
    rng, count = np.random.default_rng(0), 80
    x = rng.normal(size=count)
    truth = 50 + 9 * x + 4 * rng.normal(size=count)
    item = np.arange(count).repeat(5)
    rater = np.concatenate([rng.choice(8, 5, replace=False) for _ in range(count)])
    bias = np.array([14, 0, -3, -3, -3, -3, -1, -1])
    score = np.where(rater == 1, 50, truth[item]) + bias[rater] + 3 * rng.normal(size=len(item))
    table = pd.DataFrame({"item": item, "rater": [f"j{n}" for n in rater], "label": score.round(1)})
    ids = {"item": range(count)}
    return table, pd.DataFrame(ids | {"x": x}), pd.DataFrame(ids | {"label": truth})
