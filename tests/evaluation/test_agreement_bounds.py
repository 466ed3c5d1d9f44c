import numpy as np
import pandas as pd
import pytest

import bayes_raters as br


@pytest.mark.parametrize("labels", [3, 6, 15])
@pytest.mark.parametrize("raters", [2, 3])
@pytest.mark.parametrize("items", [2, 6, 9, 40])
def test_percent_agreement_is_a_share_even_where_no_two_raters_agree(items, raters, labels):
    item, rater = np.divmod(np.arange(items * raters), raters)
    table = pd.DataFrame({"item": item, "rater": rater, "label": (item + rater) % labels})
    data = br.Ratings.from_long(table, label_type="nominal")
    row = br.agreement(data).loc["percent_agreement"]
    assert 0 <= row["lower"] <= row["estimate"] < 1e-12 < row["upper"] <= 1
