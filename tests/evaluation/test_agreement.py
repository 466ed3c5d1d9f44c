import tracemalloc
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import bayes_raters as br
from bayes_raters.evaluation.agreement import COEFFICIENTS, sample
from benchmarks.agreement import STUDIES, covered, covered_beyond_classes

KRIPPENDORFF = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
SHROUT_FLEISS = [
    [9, 2, 5, 8],
    [6, 1, 3, 2],
    [8, 4, 6, 8],
    [7, 1, 2, 6],
    [10, 5, 6, 9],
    [6, 2, 4, 7],
]
IRRCAC = [
    0.775444068127,
    0.858739136433,
    0.914000723552,
    0.772727272727,
    0.848484848485,
    0.901515151515,
]
ICCS = [name for name in COEFFICIENTS if name.startswith("icc")]
NUMBERS = ["estimate", "lower", "upper"]


def table(wide, **options):
    return br.agreement(br.Ratings.from_wide(wide), **options)


def estimates(wide):
    return table(wide, intervals=False)["estimate"]


def grades(items=40, raters=4, seed=0, blank=0.0):
    rng = np.random.default_rng(seed)
    score = rng.normal(3, 1, (items, 1)) + rng.normal(0, 0.4, raters)
    wide = np.clip((score + rng.normal(0, 0.7, (items, raters))).round(), 1, 5)
    return np.where(rng.random(wide.shape) < blank, np.nan, wide)


def test_alpha_reproduces_krippendorffs_example():
    wide = np.array([[np.nan if c == "." else int(c) for c in row] for row in KRIPPENDORFF]).T
    found = table(wide, coefficients="alpha")["estimate"]
    expected = [0.7434210526, 0.8153875038, 0.8491071429, 0.7974027747]
    assert found.tolist() == pytest.approx(expected, abs=1e-9)


def test_iccs_reproduce_shrout_and_fleiss():
    expected = [0.1657417684, 0.2897637795, 0.7148407148, 0.4427971337, 0.6200505476, 0.9093155424]
    assert estimates(SHROUT_FLEISS)[ICCS].tolist() == pytest.approx(expected, abs=1e-9)


def test_a_two_by_two_table_gives_the_values_worked_by_hand():
    patterns = pd.DataFrame({"a": list("yynn"), "b": list("ynyn"), "n": [20, 5, 10, 15]})
    found = br.agreement(br.Ratings.from_wide(patterns, counts="n"))["estimate"]
    # They agree on 70%, say yes to 50% and 60%, and so to 55% together.
    assert found["percent_agreement"] == pytest.approx(0.7)
    assert found["cohen_kappa"] == pytest.approx((0.7 - 0.5) / 0.5)
    assert found["fleiss_kappa"] == pytest.approx((0.7 - 0.505) / 0.495)
    assert found["gwet_ac1"] == pytest.approx((0.7 - 0.495) / 0.505)


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_two_raters_get_cohens_kappa_on_the_items_they_share(weights):
    wide = grades(120, 2, blank=0.2)
    shared = wide[~np.isnan(wide).any(axis=1)].T
    name = f"weighted_kappa_{weights}" if weights else "cohen_kappa"
    expected = pytest.approx(cohen_kappa_score(*shared, weights=weights))
    assert estimates(wide)[name] == expected
    assert table(wide).loc[name, "estimate"] == expected


def test_more_raters_get_congers_kappa():
    wide = grades()
    shares = [np.bincount(column.astype(int), minlength=6) / 40 for column in wide.T]
    agree = np.mean([(a == b).mean() for a, b in combinations(wide.T, 2)])
    chance = np.mean([a @ b for a, b in combinations(shares, 2)])
    found = table(wide).loc["cohen_kappa"]
    assert found["estimate"] == pytest.approx((agree - chance) / (1 - chance))
    assert "Conger" in found["note"]


@pytest.mark.parametrize("seed", range(3))
def test_peers_agree_on_random_designs(seed):
    krippendorff, pingouin = pytest.importorskip("krippendorff"), pytest.importorskip("pingouin")
    inter_rater = pytest.importorskip("statsmodels.stats.inter_rater")
    wide = grades(30, 3 + seed, seed)
    found = estimates(wide)
    fleiss = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(wide)[0])
    assert found["fleiss_kappa"] == pytest.approx(fleiss, abs=1e-10)
    long = br.Ratings.from_wide(wide).to_frame()
    iccs = pingouin.intraclass_corr(long, "item", "rater", "label")["ICC"]
    assert found[ICCS].tolist() == pytest.approx(iccs.tolist(), abs=1e-10)
    for gaps, level in product((0, 0.4), ("nominal", "ordinal", "interval", "ratio")):
        wide = grades(30, 3 + seed, seed, gaps) ** 2
        alpha = krippendorff.alpha(wide.T, level_of_measurement=level)
        assert estimates(wide)[f"krippendorff_alpha_{level}"] == pytest.approx(alpha, abs=1e-10)


def test_iccs_of_an_incomplete_design_recover_the_simulated_variances():
    rng = np.random.default_rng(0)
    offsets = rng.standard_normal(60)
    offsets *= 6 / offsets.std(ddof=1)
    wide = (rng.normal(0, 10, (4000, 1)) + offsets + rng.normal(0, 8, (4000, 60))).round()
    wide[rng.random(wide.shape) < 0.93] = np.nan
    found = br.agreement(br.Ratings.from_wide(wide, label_type="continuous"))["estimate"]
    assert found[ICCS[:3]].tolist() == pytest.approx([100 / 200, 100 / 200, 100 / 164], abs=0.02)


def test_panels_that_share_no_item_match_a_least_squares_fit():
    wide = np.full((24, 6), np.nan)
    wide[:12, :3], wide[12:, 3:] = grades(12, 3, 1), grades(12, 3, 2)
    wide[0, 0] = wide[20, 5] = np.nan
    item, rater = np.nonzero(~np.isnan(wide))
    score, raters = wide[item, rater], np.eye(6)[rater]
    both = np.hstack([np.eye(24)[item], raters])
    full, reduced = (
        np.square(score - x @ np.linalg.lstsq(x, score)[0]).sum() for x in (both, raters)
    )
    noise = full / (len(score) - 28)
    between = (reduced - full - 22 * noise) / (len(score) - 6)
    assert estimates(wide)["icc_3_1"] == pytest.approx(between / (between + noise))


def test_repeats_by_one_rater_are_not_agreement_between_raters():
    data = br.Ratings.from_wide(grades(blank=0.2))
    long = data.to_frame()
    again = br.Ratings.from_long(pd.concat([long, long[long["rater"] == 0], long[:9]]))
    pd.testing.assert_frame_equal(br.agreement(again), br.agreement(data), atol=1e-7)


def test_repeats_that_differ_count_as_either_one():
    long = br.Ratings.from_wide(grades()).to_frame()
    other = long.assign(label=long["label"].mask(long.index < 1, 6 - long["label"] % 2))
    both = pd.concat([long, other[:1]])
    found = [br.agreement(br.Ratings.from_long(t))["estimate"].iloc[0] for t in (both, long, other)]
    assert found[0] == pytest.approx((found[1] + found[2]) / 2)


def test_row_order_names_and_units_do_not_matter():
    long = br.Ratings.from_wide(grades(blank=0.3)).to_frame()
    long = pd.concat([long, long[:12].assign(label=2)])
    moved = long.sample(frac=1, random_state=0)
    moved = moved.assign(item=moved["item"].map("i{}".format), rater=9 - moved["rater"])
    before = br.agreement(br.Ratings.from_long(long))[NUMBERS]
    scaled = br.agreement(br.Ratings.from_long(moved.assign(label=moved["label"] * 1e-9)))
    pd.testing.assert_frame_equal(scaled[NUMBERS], before, atol=1e-7)
    worded = moved.assign(label=moved["label"].map(dict(enumerate("_qwert"))))
    nominal = br.agreement(br.Ratings.from_long(worded))[NUMBERS].dropna()
    assert len(nominal) == 6
    pd.testing.assert_frame_equal(nominal, before.loc[nominal.index])


def test_sparse_tallies_give_the_same_table(monkeypatch):
    long = br.Ratings.from_wide(grades(blank=0.3)).to_frame()
    data = br.Ratings.from_long(pd.concat([long, long[:12].assign(label=2)]))
    dense = br.agreement(data)
    monkeypatch.setattr(sample, "_DENSE_CELLS", 10)
    pd.testing.assert_frame_equal(br.agreement(data), dense)


def test_words_need_an_order_for_distances():
    words = pd.DataFrame(grades()).map(dict(enumerate("_qwert")).get)
    assert "order=" in table(words).loc["icc_2_1", "note"]
    ordered = br.agreement(br.Ratings.from_wide(words, order=list("qwert")))
    assert "numbers from 0 up" in ordered.loc["krippendorff_alpha_ratio", "note"]
    pd.testing.assert_series_equal(
        ordered["estimate"].dropna(), estimates(grades()).drop("krippendorff_alpha_ratio")
    )


def test_unanimous_data_gets_a_stated_answer():
    found = table(np.ones((20, 3)))
    assert (found["estimate"] == 1).all()
    assert found["note"].str.contains("all ratings are the same").all()
    assert found.loc["percent_agreement", "lower"] == pytest.approx(0.025 ** (1 / 20))


def test_perfect_agreement_in_a_small_study_leaves_doubt():
    found = table(np.repeat(np.arange(12) % 3, 2).reshape(12, 2))
    assert found["estimate"].tolist() == pytest.approx([1] * len(COEFFICIENTS))
    assert (found["lower"] < 0.99).all()
    assert found["upper"].tolist() == pytest.approx([1] * len(COEFFICIENTS))


@pytest.mark.parametrize("wide", [[[1], [2]], [[1, np.nan], [np.nan, 2]]])
def test_without_two_raters_on_an_item_nothing_applies(wide):
    assert (table(wide)["note"] == "does not apply: no item has two raters").all()


def test_every_tiny_design_gives_ordered_bounds_or_a_reason():
    rng = np.random.default_rng(0)
    for _ in range(150):
        wide = rng.choice([0, 1, 3, np.nan], (rng.integers(1, 5), rng.integers(2, 4)))
        wide[0, 0] = 1
        found = table(wide)
        refused = found["note"].str.startswith("does not apply")
        assert found["estimate"].isna().equals(refused), wide
        given = found[~refused]
        assert np.isfinite(given["estimate"]).all(), wide
        assert (given["lower"] <= given["estimate"] + 1e-9).all(), wide
        assert given["upper"].between(given["estimate"] - 1e-9, 1 + 1e-9).all(), wide


def test_intervals_cover_about_95_percent():
    shares = covered(STUDIES["crowd, 3 an item"], repeats=200, large=20_000)
    assert shares.between(0.91, 0.99).all()


def test_subgroups_are_measured_on_their_own_ratings():
    wide = pd.DataFrame(grades(), columns=list("abcd"))
    raters = pd.DataFrame({"rater": list("abcd"), "panel": ["x", "x", "y", "y"]})
    items = pd.DataFrame({"item": range(40), "group": np.arange(40) // 20})
    data = br.Ratings.from_wide(wide, raters=raters, items=items)
    pd.testing.assert_frame_equal(br.agreement(data, by="panel").loc["y"], table(wide[["c", "d"]]))
    pd.testing.assert_frame_equal(br.agreement(data, by="group").loc[1], table(wide[20:]))
    pairs = br.agreement(data, by="panel", pairs=True).index.droplevel("coefficient").unique()
    assert pairs.tolist() == [("x", "a", "b"), ("y", "c", "d")]


def test_pairs_are_measured_on_the_items_they_share():
    wide = pd.DataFrame(grades(blank=0.3), columns=list("abcd"))
    found = table(wide, pairs=True).xs("cohen_kappa", level="coefficient")
    assert found.index.tolist() == list(combinations("abcd", 2))
    for pair, row in found.iterrows():
        shared = wide[list(pair)].dropna().to_numpy().T
        assert row["items"] == shared.shape[1]
        assert row["estimate"] == pytest.approx(cohen_kappa_score(*shared))


def test_coefficients_are_chosen_by_parts_of_their_names():
    found = table(grades(), coefficients=["fleiss", "alpha-ordinal"], intervals=False)
    assert found.index.tolist() == ["fleiss_kappa", "krippendorff_alpha_ordinal"]
    assert found["lower"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coefficients": "tau"}, "no coefficient 'tau'.*gwet_ac1"),
        ({"coefficients": []}, "--coefficients"),
        ({"by": "site"}, "no subgroups 'site'"),
        ({"pairs": True}, "No two raters share two items"),
    ],
)
def test_bad_requests_say_what_to_do(options, message):
    with pytest.raises(br.InputError, match=message):
        table([[1, 2]], **options)


def test_too_many_pairs_are_refused():
    with pytest.raises(br.InputError, match="too many pairs"):
        table(np.arange(800).reshape(2, 400) % 3, pairs=True)


def test_gwet_and_brennan_prediger_match_irrcac_on_krippendorffs_example():
    wide = np.array([[np.nan if c == "." else int(c) for c in row] for row in KRIPPENDORFF]).T
    found = table(wide, coefficients=["gwet", "brennan"])["estimate"]
    assert found.tolist() == pytest.approx(IRRCAC, abs=1e-9)


def test_brennan_prediger_is_agreement_beyond_uniform_guesses_among_all_labels():
    data = br.Ratings.from_wide({"a": list("yyyn"), "b": list("yynn")}, order=list("ynm"))
    found = br.agreement(data).loc["brennan_prediger", "estimate"]
    assert found == pytest.approx((3 / 4 - 1 / 3) / (2 / 3))


@pytest.mark.parametrize("raters", [2, 4])
def test_scores_get_what_the_same_numbers_get_as_grades(raters):
    wide = np.exp(3 * grades(60, raters, blank=0.1 * (raters - 2)) + np.arange(raters) / 3)
    wide[wide < 50] = 0
    long = br.Ratings.from_wide(wide, label_type="ordinal", missing="").to_frame()
    long = pd.concat([long, long[: 9 * (raters - 2)].assign(label=long["label"].max())])
    graded, scored = (
        br.agreement(br.Ratings.from_long(long, label_type=kind, missing=""))
        for kind in ("ordinal", "continuous")
    )
    applies = scored["estimate"].notna()
    assert applies.sum() == 11
    assert scored["note"][~applies].str.contains("needs classes or grades").all()
    pd.testing.assert_frame_equal(scored[applies], graded[applies], rtol=0, atol=1e-8)


def test_scores_that_all_differ_need_no_matrix_of_them():
    rng = np.random.default_rng(0)
    wide = 100 + rng.normal(0, 3, (20_000, 1)) + rng.normal(0, 2, (20_000, 2))
    data = br.Ratings.from_wide(wide, label_type="continuous")
    tracemalloc.start()
    found = br.agreement(data)["estimate"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # A matrix would take 13 GB.
    alike = ["icc_1_1", "icc_2_1", "krippendorff_alpha_interval", "krippendorff_alpha_ratio"]
    assert found[alike].tolist() == pytest.approx([9 / 13] * 4, abs=0.01)
    # Lin's concordance correlation
    concordance = (
        2 * np.cov(*wide.T, ddof=0)[0, 1] / (wide.var(0).sum() + np.ptp(wide.mean(0)) ** 2)
    )
    assert found["weighted_kappa_quadratic"] == pytest.approx(concordance)


def test_tiny_designs_of_scores_give_ordered_bounds_or_a_reason():
    rng = np.random.default_rng(0)
    for _ in range(60):
        wide = rng.choice([0, 0.5, 3, np.nan], (rng.integers(1, 5), rng.integers(2, 4)))
        wide[0, 0] = 0.5
        data = br.Ratings.from_wide(wide, label_type="continuous", rater_columns=range(2))
        given = br.agreement(data).query("not note.str.startswith('does not apply')")
        assert (given["lower"] <= given["estimate"] + 1e-9).all(), wide
        assert given["upper"].between(given["estimate"] - 1e-9, 1 + 1e-9).all(), wide


def sets(rows):
    names = [f"rater_{n}" for n in range(len(rows[0]))]
    return br.Ratings.from_wide(pd.DataFrame(rows, columns=names), label_type="set")


def test_masi_alpha_matches_nltk():
    data = sets(
        [
            ["a", "a|b", "a"],
            ["b", "b", "b|c"],
            ["a|b|c", "a|b", "b|c"],
            ["c", "c", None],
            ["a", "c", "a|c"],
            ["b|c", "b|c", "b|c"],
        ]
    )
    found = br.agreement(data, coefficients="alpha")
    row = found.loc["all tags", "krippendorff_alpha_masi"]
    assert row["estimate"] == pytest.approx(0.42334096109839814)
    assert row["lower"] < row["estimate"] < row["upper"]
    pd.testing.assert_frame_equal(found.loc["b"], br.agreement(data["b"], coefficients="alpha"))


def test_masi_alpha_of_single_tags_and_empty_sets_is_the_nominal_one():
    words = pd.DataFrame(grades(blank=0.2)).map({1: "[]", 2: "b", 3: "c", 4: "d", 5: "e"}.get)
    data, classes = sets(words.to_numpy()), br.Ratings.from_wide(words.replace("[]", "a"))
    for options in ({}, {"pairs": True}):
        found = br.agreement(data, coefficients="masi", **options)["estimate"]
        nominal = br.agreement(classes, coefficients="alpha_nominal", **options)["estimate"]
        np.testing.assert_allclose(found, nominal)
    assert "label_type='set'" in br.agreement(classes, coefficients="masi")["note"].iloc[0]


@pytest.mark.parametrize("study", ["scores, 30 items", "sets, 50 items"])
def test_intervals_of_scores_and_sets_cover_about_95_percent(study):
    assert covered_beyond_classes(study, repeats=150, large=10_000).between(0.9, 1).all()


def test_a_covariate_of_the_ratings_makes_subgroups():
    long = br.Ratings.from_wide(grades()).to_frame()
    long["late"] = long["item"] + long["rater"] > 20
    found = br.agreement(br.Ratings.from_long(long, rating_columns="late"), by="late")
    late = br.Ratings.from_long(long[long["late"]], order=range(1, 6), rating_columns="late")
    pd.testing.assert_frame_equal(found.xs(True)[NUMBERS], br.agreement(late)[NUMBERS])
