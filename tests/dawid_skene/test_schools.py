"""Schools are found where they were planted, and nowhere else."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_raters as br
from benchmarks.common import DATA, real
from benchmarks.reader_study import in_schools, study


@pytest.mark.parametrize("count", [2, 3])
def test_planted_schools_are_found(count):
    data = in_schools(np.random.default_rng(0), 600, 4 * count, schools=count)
    table = br.DawidSkene().fit(data).schools()
    assert table["school"].tolist() == list(range(1, count + 1)) * 4
    assert (table["agreement_within"] > table["agreement_between"]).all()


def test_raters_who_differ_in_skill_and_bias_alone_are_one_school():
    rates = [0.95] * 3 + [0.6] * 3, [0.7] * 3 + [0.95] * 3
    table = br.DawidSkene().fit(study(np.random.default_rng(0), 800, *rates)).schools()
    assert set(table["school"]) == {1}
    assert table["p_value"].iloc[0] > 0.01


def test_a_rater_with_few_ratings_is_in_no_school_and_three_raters_are_refused():
    data = in_schools(np.random.default_rng(0), 300, 5, split=0)
    table = br.DawidSkene().fit(data.take((data.rater > 0) | (data.item < 5))).schools()
    assert table["school"].isna().tolist() == [True, False, False, False, False]
    with pytest.raises(br.InputError, match="at least 4 raters"):
        br.DawidSkene().fit(data.take(data.rater > 1)).schools()


@pytest.mark.skipif(not DATA.exists(), reason="needs the real ratings")
def test_the_panels_of_hs_brexit_are_found_without_their_attribute():
    data = real("hs_brexit")
    table = br.DawidSkene().fit(replace(data, rater_table=data.rater_table[[]])).schools()
    assert (table["school"] - 1).tolist() == data.rater_table["panel"].factorize()[0].tolist()
