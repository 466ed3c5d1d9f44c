import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_raters as br
from bayes_raters.cli import main


def passes(rng, items=1000, sample=100, rate=0.6):
    """Ann's verdicts on the first items, and those of lenient judges who err together."""
    truth = rng.random(items) < rate
    seen = (2.2 * truth - 0.5 + rng.normal(size=items))[:, None] + rng.normal(0, 0.4, (items, 3))
    table = pd.DataFrame(1 * (seen > 0), columns=["x", "y", "z"])
    return table.assign(ann=np.where(np.arange(items) < sample, truth, np.nan)), truth


def wide(table, **options):
    return br.Ratings.from_wide(table, rater_columns=list(table), **options)


def systems(rng, prompts=300, sample=50):
    """Scores of two systems on shared prompts: a is better by 0.3, and the judge prefers b."""
    quality = 2 * rng.normal(size=prompts).repeat(2) + rng.normal([0.3, 0] * prompts, 0.5)
    judge = quality + rng.normal([0, 1] * prompts, 0.3)
    ann = np.where(np.arange(2 * prompts) < 2 * sample, quality, np.nan)
    items = pd.DataFrame({"system": ["a", "b"] * prompts, "group": np.arange(prompts).repeat(2)})
    return pd.DataFrame({"ann": ann, "llm": judge}), items.rename_axis("item")


def ends(row):
    return row.iloc[1:3].to_numpy(float)


def test_biased_judges_are_corrected_and_narrow_the_interval():
    rows, alone = [], []
    for rng in map(np.random.default_rng, range(100)):
        data = wide(passes(rng)[0])
        rows.append(br.estimate(data, ["ann"]).loc[1])
        alone.append(br.estimate(data, ["ann"], judges=[]).loc[1])
    found, alone = pd.DataFrame(rows), pd.DataFrame(alone)
    assert 0.84 <= ((found["share_lower"] < 0.6) & (found["share_upper"] > 0.6)).mean() <= 0.97
    assert abs(found["share"].mean() - 0.6) < 0.012 and found["judges_alone"].mean() > 0.68
    widths = [(t["share_upper"] - t["share_lower"]).to_numpy() for t in (found, alone)]
    assert (widths[0] <= widths[1]).all() and widths[0].mean() < 0.8 * widths[1].mean()
    np.testing.assert_allclose(found["effective_items"], 100 * (widths[1] / widths[0]) ** 2, atol=1)


def test_one_judge_gives_the_closed_form_of_ppi_plus_plus():
    table, _ = systems(np.random.default_rng(0), 1000, 100)
    y, f, rest = table["ann"][:200], table["llm"][:200], table["llm"][200:]
    power = y.cov(f) / table["llm"].var() / (1 + 200 / len(rest))
    centre = (y - power * f).mean() + power * rest.mean()
    half = 1.645 * np.hypot(stats.sem(y - power * f), stats.sem(power * rest))
    row = br.estimate(wide(table, label_type="continuous"), "ann").iloc[0]
    np.testing.assert_allclose(ends(row), [centre - half, centre + half], atol=0.25 * half)


@pytest.mark.parametrize("count", [0, 3, 200, 399])
def test_people_alone_have_wilsons_interval(count):
    data = wide({"ann": 1 * (np.arange(400) < count)}, order=[0, 1])
    expected = stats.binomtest(count, 400).proportion_ci(0.95, "wilson")
    np.testing.assert_allclose(ends(br.estimate(data, "ann", prob=0.95).loc[1]), expected, 0.015)


def test_a_judge_who_is_never_seen_to_err_may_still_err():
    truth = np.arange(20_000) % 2
    data = wide({"ann": np.where(np.arange(20_000) < 40, truth, np.nan), "llm": truth})
    unseen = stats.binomtest(0, 40).proportion_ci(0.9, "wilson").high
    found = ends(br.estimate(data, "ann").loc[1])
    np.testing.assert_allclose(found, [0.5 - unseen, 0.5 + unseen], atol=0.002)


def test_differences_are_paired_by_group_and_undo_the_judges_preference():
    table, items = systems(np.random.default_rng(0))
    data = wide(table, items=items, label_type="continuous")
    options = {"by": "system", "differences": True}
    row = br.estimate(data, "ann", **options).loc["a", "b"]
    assert row["judges_alone"] < 0 < row["difference_lower"] < 0.3 < row["difference_upper"]
    means = br.estimate(data, "ann", by="system")["mean"]
    assert row["difference"] == pytest.approx(means["a"] - means["b"])
    paired = stats.ttest_rel(table["ann"][:100:2], table["ann"][1:100:2]).confidence_interval(0.9)
    alone = br.estimate(data, "ann", judges=[], **options).iloc[0]
    np.testing.assert_allclose(ends(alone), paired, atol=0.01)
    assert np.ptp(ends(row)) < np.ptp(ends(alone))


def test_copies_within_a_group_add_no_certainty():
    table, _ = passes(np.random.default_rng(1), 400, 80)
    copies = table.loc[table.index.repeat(5)].reset_index(drop=True)
    items = pd.DataFrame({"item": range(2000), "group": np.arange(2000) // 5})
    once, five = (br.estimate(d, "ann").loc[1] for d in (wide(table), wide(copies, items=items)))
    np.testing.assert_allclose(ends(five), ends(once), atol=0.004)


def test_a_few_groups_are_fixed_and_the_user_is_told(caplog):
    table, _ = passes(np.random.default_rng(0))
    data = wide(table, items=pd.DataFrame({"item": range(1000), "group": np.arange(1000) % 2}))
    assert br.estimate(data, "ann", by="group").index.names == ["group", "label"]
    assert not caplog.text
    pd.testing.assert_frame_equal(br.estimate(data, "ann"), br.estimate(wide(table), "ann"))
    assert "these 2 groups, and not for new groups" in caplog.text


def test_gaps_cost_precision_and_a_judge_of_the_sample_alone_adds_none():
    rng = np.random.default_rng(0)
    table, _ = passes(rng, 3000, 300)
    gappy = table.assign(**{n: table[n].where(rng.random(3000) < 0.4) for n in "xyz"}, w=0)
    whole, partial = (br.estimate(wide(t), "ann").loc[1] for t in (table, gappy))
    assert 330 < partial["effective_items"] < whole["effective_items"]
    bob = table["ann"].copy()
    bob[300:303] = 1
    unlisted = br.estimate(wide(table.assign(bob=bob)), "ann").loc[1]
    np.testing.assert_allclose(ends(unlisted), ends(whole), atol=0.004)


def test_a_crowd_of_judges_helps_as_one():
    rng = np.random.default_rng(0)
    truth, item = rng.integers(3, size=1000), np.arange(1000).repeat(3)
    crowd = pd.DataFrame({"item": item, "rater": rng.integers(400, size=3000).astype(str)})
    crowd["label"] = np.where(rng.random(3000) < 0.85, truth[item], 0)
    gold = pd.DataFrame({"item": range(200), "label": truth[:200]})
    table = br.estimate(br.Ratings.from_long(crowd, gold=gold), "gold")
    assert table["share"].sum() == pytest.approx(1) and (table["effective_items"] > 350).all()
    np.testing.assert_allclose(table["share"], np.bincount(truth) / 1000, atol=0.04)


def test_grades_count_the_median_or_every_rating():
    grades = {"a": [1, 1, 3, 2], "b": [2, 3, 3, 2], "c": [3, None, 1, 2]}
    data, people = wide(grades, label_type="ordinal"), list("abc")
    assert br.estimate(data, people)["share"].tolist() == pytest.approx([1 / 8, 1 / 2, 3 / 8])
    at_least = br.estimate(data, people, statistic="at_least")["share"]
    assert at_least.to_dict() == pytest.approx({2: 7 / 8, 3: 3 / 8})
    every = br.estimate(data, people, target="ratings")["share"]
    assert every.tolist() == pytest.approx([7 / 24, 8 / 24, 9 / 24])
    assert br.estimate(data, people, statistic="mean")["mean"].item() == pytest.approx(25 / 12)
    classes = br.estimate(replace(data, ordered=False), people)["share"]
    assert classes.tolist() == pytest.approx([5 / 24, 8 / 24, 11 / 24])


def test_known_scores_can_be_the_reference():
    table, _ = systems(np.random.default_rng(0))
    gold = table["ann"].dropna().rename("label").rename_axis("item").reset_index()
    as_gold = br.estimate(wide(table[["llm"]], gold=gold, label_type="continuous"), "gold")
    pd.testing.assert_frame_equal(as_gold, br.estimate(wide(table, label_type="continuous"), "ann"))


def test_levels_with_hardly_any_reference_say_so(caplog):
    table, _ = passes(np.random.default_rng(0))
    system = np.r_[["one"], ["many"] * 799, ["one"] * 100, ["none"] * 100]
    data = wide(table, items=pd.DataFrame({"item": range(1000), "system": system}))
    found = br.estimate(data, "ann", by="system").xs(1, level="label")
    assert ends(found.loc["one"]).tolist() == [0, 1] and found.loc["none"][:3].isna().all()
    assert "no items of system 'none'" in caplog.text and "10 items of system 'one'" in caplog.text
    gaps = br.estimate(data, "ann", by="system", differences=True)
    assert -1 <= gaps.loc[("many", "one", 1), "difference_lower"] < -0.2
    assert gaps.loc[("many", "one", 1), "difference_upper"] <= 1


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        (lambda votes: votes == 0, "the judges' ratings"),
        (lambda votes: (votes == 1) | (votes == 2), "how far the judges agree"),
    ],
)
def test_a_sample_chosen_by_the_judges_ratings_is_called_out(chosen, words, caplog):
    table, truth = passes(np.random.default_rng(0), rate=0.4)
    br.estimate(wide(table), "ann")
    assert not caplog.text
    picked = chosen(table[["x", "y", "z"]].sum(axis=1))
    br.estimate(wide(table.assign(ann=np.where(picked, truth, np.nan))), "ann")
    assert "not a random sample" in caplog.text and words in caplog.text


def test_each_question_is_answered_and_named_in_warnings(caplog):
    tables = {n: passes(np.random.default_rng(0), sample=n)[0] for n in (5, 100)}
    questions = br.Questions({f"q{n}": wide(table) for n, table in tables.items()})
    found = br.estimate(questions, "ann")
    pd.testing.assert_frame_equal(found.loc["q100"], br.estimate(questions["q100"], "ann"))
    assert "Question 'q5': The reference rated fewer than 10 items" in caplog.text
    assert br.check_judges(questions, "ann").index.names == ["question", "judge"]


@pytest.mark.parametrize(
    ("call", "options", "words"),
    [
        (br.estimate, {"reference": "anne"}, "no rater 'anne'"),
        (br.estimate, {"reference": []}, "reference is empty"),
        (br.estimate, {"reference": "gold"}, "no gold"),
        (br.estimate, {"reference": "kind=robot"}, "No rater has 'kind=robot'"),
        (br.estimate, {"judges": ["ann"]}, "both reference and judge"),
        (br.estimate, {"by": "system"}, "no column 'system'"),
        (br.estimate, {"differences": True}, "two levels"),
        (br.estimate, {"statistic": "mean"}, "no order"),
        (br.estimate, {"statistic": "median"}, "statistic is 'median'"),
        (br.estimate, {"prob": 90}, "prob is 90"),
        (br.check_judges, {"reference": ["ann", "llm"]}, "no judges"),
        (br.check_judges, {"epsilon": -1}, "epsilon is -1"),
    ],
)
def test_a_mistake_is_named(call, options, words):
    raters = pd.DataFrame({"rater": ["ann", "llm"], "kind": ["human", "model"]})
    data = wide({"ann": list("abca"), "llm": list("abcc")}, raters=raters)
    with pytest.raises(br.InputError, match=words):
        call(data, **{"reference": "kind=human"} | options)


def test_a_judges_agreement_and_bias_are_as_counted_by_hand():
    table = {
        "a": [1, 2, 3, None],
        "b": [1, 3, 3, None],
        "llm": [3, 3, 3, 1],
        "absent": [None] * 3 + [1],
    }
    found = br.check_judges(wide(table, label_type="ordinal"), ["a", "b"])
    expected = {"items": 3, "agreement": 1 / 2, "reference_agreement": 2 / 3, "bias": 5 / 6}
    expected |= {"rmse": 1.5**0.5, "reference_rmse": 3**-0.5}
    assert found.loc["llm", list(expected)].to_dict() == pytest.approx(expected)
    assert found["passes"].isna().all() and "not tested" in found.loc["llm", "note"]
    assert found.loc["absent", "items"] == 0 and np.isnan(found.loc["absent", "bias"])
    classes = br.check_judges(wide(table), ["a", "b"]).loc["llm"]
    assert classes[["bias", "bias_label"]].tolist() == [pytest.approx(1 / 2), 3]


def test_picking_the_most_overused_label_does_not_invent_a_bias():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(10, size=(400, 41)))
    found = br.check_judges(wide(table), [0])
    assert (found["bias"] > 0).all() and (found["bias_lower"] > 0).mean() < 0.2


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "continuous"])
def test_the_alt_test_is_that_of_its_definition(kind):
    rng = np.random.default_rng(0)
    noise = {"a": 0.4, "b": 0.6, "c": 0.9, "d": 1.4, "llm": 0.7}
    scores = rng.uniform(1, 5, (150, 1)) + rng.normal(0, list(noise.values()), (150, 5))
    table = pd.DataFrame(scores.round().clip(1, 5), columns=list(noise))
    table = table.mask(rng.random(table.shape) < 0.15)
    p_values, advantages = [], []
    for person in "abcd":
        others = table.drop(columns=[person, "llm"])
        kept = table[[person, "llm"]].notna().all(axis=1) & others.notna().any(axis=1)
        gaps = [others.sub(table[name], axis=0)[kept] for name in (person, "llm")]
        theirs, own = ((np.sign(g) if kind == "nominal" else g).pow(2).mean(axis=1) for g in gaps)
        p_values.append(stats.ttest_1samp(np.sign(own - theirs), 0.1, alternative="less").pvalue)
        advantages.append((own <= theirs).mean())
    row = br.check_judges(wide(table, label_type=kind), list("abcd")).loc["llm"]
    winning = (stats.false_discovery_control(p_values, method="by") <= 0.05).mean()
    assert 0 < row["winning_rate"] == winning < 1
    assert row["advantage_probability"] == pytest.approx(np.mean(advantages))


@pytest.mark.parametrize(
    ("name", "epsilon", "winning", "advantage"),
    [
        ("cebab_stars", 0.1, [0.6, 0.8, 0.9, 0.6, 0.9, 0.5], [0.82, 0.87, 0.9, 0.85, 0.89, 0.83]),
        ("summeval", 0.2, [0] * 6, [0.46, 0.44, 0.48, 0.58, 0.54, 0.62]),
    ],
)
def test_the_alt_test_gives_its_authors_figures(shared, name, epsilon, winning, advantage):
    files = {kind: shared / f"llm_{name}" / f"{kind}.csv" for kind in ("ratings", "raters")}
    data = br.read_ratings(**files, label_type="ordinal")
    table = br.check_judges(data, "kind=human", epsilon=epsilon)
    assert table["winning_rate"].tolist() == pytest.approx(winning)
    assert table["advantage_probability"].round(2).tolist() == advantage


def test_the_commands_give_the_librarys_tables(tmp_path, capsys):
    table, items = systems(np.random.default_rng(0))
    table.rename_axis("item").to_csv(ratings := tmp_path / "ratings.csv")
    items.to_csv(tmp_path / "items.csv")
    source = [str(ratings), "--items", str(tmp_path / "items.csv"), "--label-type", "continuous"]
    source += ["--rater-columns", "ann,llm", "--reference", "ann"]
    data = wide(table, items=items, label_type="continuous")
    assert main(["estimate", *source, "--by", "system", "--differences", "--json"]) == 0
    expected = br.estimate(data, "ann", by="system", differences=True).reset_index()
    assert json.loads(capsys.readouterr().out) == [pytest.approx(expected.iloc[0].to_dict())]
    assert main(["check-judges", *source]) == 0
    bias = br.check_judges(data, "ann").filter(like="bias").iloc[0]
    assert "{:.3f} ({:.3f} to {:.3f})".format(*bias) in capsys.readouterr().out
    assert main(["estimate", *source, "--out", str(tmp_path / "out.csv")]) == 0
    assert pd.read_csv(tmp_path / "out.csv")["reference_items"].tolist() == [100]
    assert main(["estimate", *source, "--out", str(ratings)]) == 1
