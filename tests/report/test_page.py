import re
import shutil
import warnings
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy.stats import binomtest

import bayes_raters as br
from bayes_raters.cli import main
from bayes_raters.evaluation.cases import Cases
from bayes_raters.evaluation.predictions import Answer
from bayes_raters.report import (
    on_comparison,
    on_fit,
    on_prevalence,
    on_raters,
    on_ratings,
    on_readers,
)
from bayes_raters.report.analysis import Analysis
from bayes_raters.report.outliers import Colleagues

DATA = Path(__file__).parents[2] / "examples" / "data"
SECTIONS = (
    "prevalence accuracy agreement raters items design comparison calibration features sampler"
)
MARKUP = ["<script>document.title=1</script>", '"><img src=x>', "{{ 7*7 }} $\\x$", "医師\x07"]


def sections(path):
    """The text of each section of a report."""
    found = re.findall(r'<section id="(\w+)">(.*?)</section>', path.read_text("utf-8"), re.S)
    return {name: " ".join(unescape(re.sub("<.*?>", "", html)).split()) for name, html in found}


def reported(data, folder, **options):
    br.write_report(data, folder / "report.html", **options)
    return folder / "report.html"


@pytest.fixture(scope="module")
def study():
    others = {kind: DATA / f"{kind}.csv" for kind in ("items", "raters", "gold")}
    return br.read_ratings(DATA / "ratings.csv", **others)


@pytest.fixture(scope="module")
def from_workbook(tmp_path_factory):
    """The example study as someone might keep it, put through one command."""
    wide = pd.read_csv(DATA / "ratings.csv").pivot(index="item", columns="rater", values="label")
    book, folder = Workbook(), tmp_path_factory.mktemp("workbook")
    sheet, measurements = book.active, book.create_sheet("Items")
    sheet.title = "Ratings"
    for row in ["Reading study, spring"], [], [None, "Case ", *wide, "Comments"]:
        sheet.append(row)
    for n, (item, row) in enumerate(wide.iterrows()):
        spell = [str, str.title, "{} ".format][n % 3]
        labels = [None if pd.isna(label) else spell(label) for label in row]
        sheet.append([None, item, *labels, "blurred" if n % 50 == 0 else None])
        if n % 100 == 99:
            sheet.append([])
    items = pd.read_csv(DATA / "items.csv")
    for row in ["Measurements"], list(items), *items.to_numpy().tolist():
        measurements.append(row)
    book.save(folder / "study.xlsx")
    assert main(["compare", str(folder / "study.xlsx"), "--report", str(folder / "r.html")]) == 0
    return folder / "r.html"


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    data = br.simulate_dawid_skene(items=1500, raters=500, ratings_per_item=5, random_seed=0)
    comparison = br.compare(data, target="gold", models=["majority-vote"])
    return reported(data, tmp_path_factory.mktemp("crowd"), comparison=comparison)


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """Five raters, a sampled fit, and markup or an unbroken line wherever a user has a say."""
    simulated = br.simulate(items=40, raters=5, features=4, ratings_per_item=5, random_seed=1)
    ratings, table = simulated.to_frame(), simulated.item_table.table.set_axis(MARKUP, axis=1)
    ratings["item"] += MARKUP[0]
    ratings["rater"] = np.array([*MARKUP, "W" * 150])[simulated.rater]
    ratings["label"] = np.array(MARKUP[:2])[simulated.label]
    data = br.Ratings.from_long(ratings, items=table.set_axis(table.index + MARKUP[0]))
    with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
        fit = br.DawidSkene().sample(data, draws=50, tune=100, chains=2, random_seed=0)
    comparison = br.compare(data, models={MARKUP[1]: "majority-vote"}, folds=2)
    folder = tmp_path_factory.mktemp("marked")
    return reported(data, folder, fit=fit, comparison=comparison, title=MARKUP[0])


def test_an_untidy_workbook_becomes_a_report_that_finds_what_was_planted(from_workbook, study):
    text = sections(from_workbook)
    assert list(text) == SECTIONS.split()
    assert "10 raters gave 960 ratings to 240 items" in text["design"]
    alpha = br.agreement(study).loc["krippendorff_alpha_nominal", "estimate"]
    assert f"low (alpha {alpha:.2f})" in text["agreement"]
    assert "clearly better than the commonest label" in text["comparison"]
    assert "2 of 10 raters stand out: reader_09 and reader_04" in text["raters"]
    assert br.Ensemble().fit(study).doubtful(1).index[0] in text["items"]
    assert "asymmetry when higher, points to “suspicious”" in text["features"].lower()
    assert "brightness no clear direction" in text["features"]
    assert "Nothing was sampled" in text["sampler"]


def test_a_crowd_without_features_lists_every_rater_in_a_small_file(crowd):
    text = sections(crowd)
    assert len(set(re.findall(r"r\d{3}", text["raters"]))) == 500
    assert "no features" in text["features"] and crowd.stat().st_size < 1e6


@pytest.fixture(scope="module")
def of_scores(judged, tmp_path_factory):
    """The judges' scores with a home advantage of 6, where j2 grows harsher by 12 halfway."""
    table, items, gold = judged
    home = np.random.default_rng(1).integers(2, size=len(table))
    tired = (table["rater"] == "j2") & (table["item"] >= 40)
    table = table.assign(label=table["label"] + 6 * home - 12 * tired, **{MARKUP[0]: home})
    table["rater"] = table["rater"].replace("j1", MARKUP[1])
    data = br.Ratings.from_long(
        table, items=items, gold=gold, label_type="continuous", rating_columns=[MARKUP[0]]
    )
    comparison = br.compare(data, folds=2, models=["ridge"], prob=0.8)
    fit = br.MRCL(drift=True).fit(data)
    return reported(data, tmp_path_factory.mktemp("scores"), comparison=comparison, fit=fit)


@pytest.fixture(scope="module")
def of_grades(judged, tmp_path_factory):
    table = judged[0].assign(label=np.digitize(judged[0]["label"], [40, 50, 60]))
    data = br.Ratings.from_long(table, label_type="ordinal")
    return reported(data, tmp_path_factory.mktemp("grades"))


@pytest.fixture(scope="module")
def judging():
    """People pass 70% of one system's answers and 50% of the other's, which judges all pass."""
    rng, second = np.random.default_rng(0), np.arange(800) % 2
    truth = rng.random(800) < 0.7 - 0.2 * second
    people = {
        n: np.where(np.arange(800) < 240, truth ^ (rng.random(800) < 0.03), None) for n in "abc"
    }
    judges = {"fair": truth, **{name: truth | second.astype(bool) for name in MARKUP[:3]}}
    table = pd.DataFrame(people | judges).map({True: "pass", False: "fail"}.get)
    items = pd.DataFrame({"item": range(800), "system": np.array(["old", MARKUP[0]])[second]})
    raters = pd.DataFrame({"rater": list(table), "kind": ["Human"] * 3 + ["model"] * 4})
    return br.Ratings.from_wide(table, items=items, raters=raters, rater_columns=list(table))


@pytest.fixture(scope="module")
def of_judges(judging, tmp_path_factory):
    comparison = br.compare(judging, "rated_items", 2, models=["majority-vote"])
    folder = tmp_path_factory.mktemp("judges")
    return reported(judging, folder, comparison=comparison, by="system", prob=0.8)


def test_with_people_among_the_raters_their_view_leads(of_judges, judging):
    path, data = of_judges, judging
    text = sections(path)
    assert list(text)[:2] == ["prevalence", "judges"]
    expected = br.estimate(data, list("abc"), prob=0.8).loc["pass"]
    assert "{:.0%} ({:.0%} to {:.0%}) of the items".format(*expected[:3]) in text["prevalence"]
    assert f"{MARKUP[0]} minus old judges alone: +" in text["prevalence"]
    assert re.search(r"minus old judges alone: \S+ −", text["prevalence"])
    assert "1 of 4 judges can stand in for a person: fair." in text["judges"]
    assert "No rater stands out" in text["raters"] and "fair" not in text["raters"]
    assert not any(markup in path.read_text("utf-8") for markup in MARKUP[:2])


def test_every_interval_is_at_one_level(of_judges, judging, of_scores, from_workbook):
    for path, level in (of_judges, "80"), (of_scores, "80"), (from_workbook, "90"):
        assert set(re.findall(r"(\d+)% interval", path.read_text("utf-8"))) == {level}
    people = judging.take(judging.rater < 3)
    alpha = br.agreement(people, prob=0.8).loc["krippendorff_alpha_nominal"]
    assert "{:.3f} to {:.3f}".format(*alpha[1:3]) in sections(of_judges)["agreement"]


def answers(data, **settings):
    given = {"comparison": None, "fit": None, "reference": None, "by": None, "n_jobs": None}
    return Analysis(data, prob=0.9, **given | settings)


def readers(sensitivities, specificities, gold=None, **tables):
    """600 items, of which a fifth are cases, and readers who err independently."""
    rng, truth = np.random.default_rng(0), np.arange(600) % 5 == 0
    rates = np.where(truth[:, None], sensitivities, 1 - np.array(specificities))
    said = pd.DataFrame(np.where(rng.random(rates.shape) < rates, "caries", "sound"))
    if gold is not None:
        known = pd.DataFrame({"item": range(600), "label": np.where(truth, "caries", "sound")})
        tables["gold"] = known[gold(said)]
    return br.Ratings.from_wide(said.add_prefix("r"), positive="caries", **tables), truth, said


def test_prevalence_is_corrected_and_ignores_gold_that_was_picked():
    def agreed_cases(said):
        return (said == "caries").sum(axis=1) >= 4

    for gold in None, agreed_cases:
        data, _, _ = readers([0.9] * 5, [0.8] * 5, gold)
        section = on_prevalence.prevalence(answers(data))
        row = section.facts["tables"][0]["rows"][1]
        assert (
            row["name"] == "caries" and row["value_lower"] < 0.2 < row["value_upper"] < row["raw"]
        )
        assert section.finding.startswith("Corrected for raters' mistakes")


def test_prevalence_is_given_by_site():
    sites = pd.DataFrame({"item": range(600), "site": np.where(np.arange(600) % 5 < 2, "n", "s")})
    data, _, _ = readers([0.9] * 5, [0.9] * 5, items=sites)
    north, south = on_prevalence.prevalence(answers(data, by="site")).facts["tables"][1]["rows"]
    assert abs(north["value"] - 0.5) < 0.05 and south["value"] < 0.05


@pytest.mark.parametrize("gold", [None, lambda said: said.index >= 0])
def test_sensitivity_is_about_the_positive_class_and_kinds_are_contrasted(gold):
    kinds = pd.DataFrame({"rater": [f"r{n}" for n in range(6)], "rank": ["expert", "novice"] * 3})
    data, truth, said = readers([0.9, 0.6] * 3, [0.95] * 6, gold, raters=kinds)
    shown = pd.DataFrame(on_readers.accuracy(answers(data)).facts["labels"]["caries"])
    counted = (said[truth] == "caries").mean(), (said[~truth] == "sound").mean()
    found = shown[["sensitivity", "specificity"]].T
    np.testing.assert_allclose(found, counted, atol=1e-9 if gold else 0.05)
    if gold:
        wilson = binomtest((said[0][truth] == "caries").sum(), 120).proportion_ci(0.9, "wilson")
        np.testing.assert_allclose(
            shown.loc[0, ["sensitivity_lower", "sensitivity_upper"]].tolist(), wilson
        )
    finding = on_readers.contrasts(answers(data)).finding
    gap = re.search(r"Sensitivity is ([\d.]+) points \(.*?\) higher for “expert”", finding)
    assert 22 < float(gap[1]) < 38 and "Specificity" not in finding


def test_kinds_of_rater_differ_in_severity_on_a_scale():
    rng = np.random.default_rng(0)
    scores = rng.normal(50, 10, (60, 1)) + rng.normal([0, 0, 0, -6, -6, -6], 2, (60, 6))
    raters = pd.DataFrame({"rater": range(6), "rank": ["junior"] * 3 + ["senior"] * 3})
    options = {"raters": raters, "label_type": "continuous", "rater_columns": list(range(6))}
    section = on_readers.contrasts(answers(br.Ratings.from_wide(pd.DataFrame(scores), **options)))
    assert -7 < section.facts["tables"][0]["rows"][0]["difference"] < -5


def test_two_schools_are_named_and_like_raters_have_none(tmp_path):
    rng = np.random.default_rng(0)
    views = (rng.random((400, 1)) < 0.5) ^ (rng.random((400, 2)) < 0.15)
    data = br.Ratings.from_wide(views.repeat(3, axis=1) ^ (rng.random((400, 6)) < 0.05))
    comparison = br.compare(data, folds=2, models=["majority-vote"])
    text = sections(reported(data, tmp_path, comparison=comparison))["schools"]
    assert "2 schools" in text and "0, 1 and 2" in text and "3, 4 and 5" in text
    assert on_readers.schools(answers(readers([0.8] * 6, [0.8] * 6)[0])) is None


def test_one_who_is_right_against_colleagues_is_not_called_the_worst():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    shared = truth ^ (rng.random(300) < 0.35)
    table = {n: shared ^ (rng.random(300) < 0.03) for n in "abcd"} | {"e": truth}
    data = br.Ratings.from_wide(table, gold=pd.DataFrame({"item": range(300), "label": truth}))
    assert "e" in marked(replace(data, gold=None)) and not marked(data)
    assert on_raters.raters(data, br.DawidSkene().fit(data)).facts["shown"][-1]["name"] == "e"


def test_gastros_readers_are_ranked_by_histology(shared):
    data = br.read_ratings(shared / "gastro" / "ratings.csv", gold=shared / "gastro" / "gold.csv")
    shown = on_raters.raters(data, br.DawidSkene().fit(data)).facts["shown"]
    assert [row["name"] for row in shown[-2:]] == ["r6", "r2"]


def test_only_a_report_or_an_empty_file_is_replaced(tmp_path, capsys):
    ratings = Path(shutil.copy(DATA / "ratings.csv", tmp_path))
    (page := tmp_path / "index.html").write_text("<!doctype html><p>Mine")
    data = br.Ratings.from_wide({"ann": list("ynyn")})
    for path in ratings, page:
        before = path.read_bytes()
        with pytest.raises(br.InputError, match="is not a report"):
            br.write_report(data, path)
        assert path.read_bytes() == before
    assert main(["compare", str(ratings), "--report", str(page)]) == 1
    assert not capsys.readouterr().out
    (tmp_path / "report.html").touch()
    for title in "First", "Second":
        assert title in reported(data, tmp_path, title=title).read_text("utf-8")


def test_scores_have_sections_of_their_own(of_scores):
    text = sections(of_scores)
    assert " ".join(text) == (
        "prevalence covariates agreement raters items drift design comparison features sampler"
    )
    assert "ICC(2,k)" in text["agreement"] and "RMSE, 80% interval" in text["comparison"]
    assert "j0 Scores high" in text["raters"]
    assert f"{MARKUP[1]} Hardly follows the items" in text["raters"]
    assert "j2 Scores low" in text["raters"] and "3 of 8 raters stand out" in text["raters"]
    assert "5 ratings, from" in text["items"] and "points to higher scores" in text["features"]
    assert 5 < float(re.search(r"\(\+([\d.]+)\)", text["covariates"])[1]) < 7
    assert "1 of 8 raters changed over time: j2." in text["drift"]
    assert not any(markup in of_scores.read_text("utf-8") for markup in MARKUP)


def test_grades_without_features_are_measured(of_grades):
    text = sections(of_grades)
    assert "the median of ratings" in text["comparison"] and "Ranked prob" in text["comparison"]
    assert "most lenient, j0" in text["rasch"] and "reliability of 0." in text["rasch"]
    assert "infit" in text["rasch"] and "highest and lowest of 80 items" in text["rasch"]


def test_where_no_new_items_can_be_held_out_rated_ones_are(judged, tmp_path):
    items = pd.DataFrame({"item": range(80), "group": np.arange(80) // 40})
    items["text"] = [f"headline number{n % 40} of news" for n in range(80)]
    data = br.Ratings.from_long(judged[0], items=items, label_type="continuous")
    with pytest.raises(br.InputError, match="--task rated_items"):
        br.compare(data)
    assert "80 rated items" in sections(reported(data, tmp_path))["comparison"]


def test_a_short_run_is_shown_to_have_failed(marked_up):
    text = sections(marked_up)["sampler"]
    assert "Do not rely" in text and "2 independent runs" in text
    assert "400 or more, in the bulk and in the tailsFailed" in text


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize(
    "report", ["from_workbook", "crowd", "marked_up", "of_scores", "of_grades", "of_judges"]
)
def test_a_browser_shows_it_whole_at_any_width_and_asks_for_nothing(browser, report, request):
    address, asked, errors = request.getfixturevalue(report).as_uri(), [], []
    with browser.new_page(offline=True) as page:
        page.on("request", lambda sent: asked.append(sent.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        for width in (1280, 660, 375, 320):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
        assert len(drawn) >= (1 if report == "of_scores" else 3) and all(drawn)
        assert [url for url in asked if not url.startswith("data:")] == [address] and not errors
        page.get_by_role("link", name="Items in doubt").click()
        assert abs(page.locator("#items").bounding_box()["y"]) < 2
        assert page.locator("script").count() == 0
        if report == "marked_up":
            assert page.locator("h1").inner_text() == MARKUP[0]
            for section in ("#raters", "#features"):
                assert all(text in page.locator(section).inner_text() for text in MARKUP[:3])


def test_raters_are_set_beside_colleagues_and_not_their_own_repeats():
    rows = [(1, "a", "y"), (1, "a", "y"), (1, "b", "y"), (1, "c", "n"), (2, "a", "y")]
    rows += [(2, "b", "n"), (3, "a", "n"), (4, "d", "n")]
    data = br.Ratings.from_long(pd.DataFrame(rows, columns=["item", "rater", "label"]))
    table = Colleagues.of(data).table()
    assert table["shared"].tolist() == [3, 2, 1, 0]
    np.testing.assert_allclose(table["matches"], [1 / 3, 1 / 3, 0, np.nan])
    assert table.loc["a", ["overused", "own", "others"]].tolist() == ["y", 1, pytest.approx(1 / 3)]


def marked(data):
    shown = on_raters.raters(data, br.DawidSkene().fit(data)).facts["every"]
    return {row["name"]: row["flag"] or "leans" for row in shown if row["marked"]}


def test_hardly_any_panel_of_like_raters_has_one_who_stands_out():
    like = {"rater_scale": 0, "intercept_scale": 0}
    panels = (br.simulate(300, 30, 1, 4, random_seed=seed, **like) for seed in range(100))
    tables = [Colleagues.of(data).table()[["leans", "trails"]].any() for data in panels]
    assert (np.mean(tables, axis=0) <= 0.08).all()


@pytest.mark.parametrize(("accuracy", "guessers", "least"), [(0.5, 0, 0), (0.75, 10, 7)])
def test_in_a_crowd_guessers_stand_out_and_the_unlucky_do_not(accuracy, guessers, least):
    rng = np.random.default_rng(0)
    right = rng.random((600, 100)) < np.where(np.arange(100) < guessers, 0.25, accuracy)
    wide = (rng.integers(4, size=(600, 1)) + ~right * rng.integers(1, 4, right.shape)) % 4
    seen = rng.random(wide.shape).argsort(axis=1) < 5
    found = marked(br.Ratings.from_wide(np.where(seen, wide, np.nan)))
    assert sum(name >= guessers for name in found) <= 1 and len(found) >= least


def test_where_everyone_leans_the_finding_says_so_and_names_few():
    rng = np.random.default_rng(0)
    score = rng.normal(0, 2, (300, 1)) + np.linspace(-2.5, 2.5, 20) + rng.normal(size=(300, 20))
    data = br.Ratings.from_wide(np.where(score > 0, "rude", "fine"))
    assert "differ widely" in on_raters.raters(data, br.DawidSkene().fit(data)).finding
    # These items have no true classes, so either end of the panel may look the less skilled.
    assert 1 <= len(marked(data)) <= 3 and set(marked(data)) <= {0, 1, 2, 17, 18, 19}


def test_on_ordered_labels_a_harsh_rater_leans_and_is_not_said_to_guess():
    rng = np.random.default_rng(0)
    score = rng.uniform(0, 4, (200, 1)) + rng.normal(0, 0.3, (200, 7)) + (np.arange(7) == 0) * 1.5
    score[:, 1] = rng.permutation(score[:, 1])
    found = marked(br.Ratings.from_wide(score.round().clip(0, 4), order=[0, 1, 2, 3, 4]))
    assert found == {0: "leans", 1: "May be guessing"}


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        (lambda true: true, "No clear fault"),
        (lambda true: true**0.3, "too sure"),
        (lambda true: (true + 0.5) / 2, "more cautious"),
        (lambda true: 1.5 - true, "clearly off"),
    ],
)
def test_calibration_names_the_fault_that_was_planted(stated, words):
    data, rng = br.simulate_dawid_skene(items=2000, classes=2), np.random.default_rng(0)
    true, item = rng.uniform(0.5, 1, 2000), np.arange(2000)
    cases = Cases(item, 0 * item, (rng.random(2000) < true).astype(int), item >= 0)
    answer = Answer(np.column_stack([1 - stated(true), stated(true)]), np.eye(2)[0 * item + 1])
    result = br.Comparison(data, "rated_items", "gold", cases, {"model": answer})
    assert words in on_comparison.calibration(result).finding


def test_on_new_items_calibration_is_credited_to_the_classifier_and_not_the_vote(study):
    result = br.compare(study, folds=2, models=["majority-vote"])
    assert "the classifier from majority-vote was" in on_comparison.calibration(result).finding
    assert not on_comparison.ranking(result).caution


def test_calibration_uses_gold_where_held_out_raters_would_be_unfair():
    data = br.simulate_dawid_skene(items=100, random_seed=0)
    result = br.compare(data, folds=2, models=["majority-vote"])
    assert "matched the known label" in on_comparison.calibration(result).finding
    blind = on_comparison.calibration(replace(result, on_gold=None))
    assert "harsh test" in blind.finding and not blind.caution


def test_a_rater_who_beats_chance_but_trails_the_rest_stands_out():
    rng = np.random.default_rng(0)
    truth, errors = rng.integers(2, size=800), {"a": 0.05, "b": 0.05, "c": 0.1, "d": 0.36}
    data = br.Ratings.from_wide({n: truth ^ (rng.random(800) < p) for n, p in errors.items()})
    shown = on_raters.raters(data, br.DawidSkene().fit(data)).facts["shown"]
    assert [(r["name"], r["flag"]) for r in shown if r["marked"]] == [("d", "Far below the others")]


def test_good_raters_are_not_blamed_for_a_colleague_who_always_says_the_same():
    truth = np.arange(200) % 2
    data = br.Ratings.from_wide({"ann": truth, "bob": truth, "cy": 0 * truth})
    assert on_raters.raters(data, br.DawidSkene().fit(data)).finding.endswith("stands out: cy.")


@pytest.mark.parametrize(("classes", "ordered"), [(2, False), (3, True), (3, False)])
def test_features_point_to_the_labels_that_they_were_simulated_to(classes, ordered):
    data = br.simulate(300, 5, 3, classes=classes, ordered=ordered, mean_scale=2, random_seed=3)
    truth = dict(zip(data.item_table.table, data.truth["mean_weights"], strict=True))
    for row in on_fit.features(br.MRCL().fit(data)).facts["tables"][0]["rows"][:2]:
        weight = truth[row["name"]]
        assert row["towards"] == (weight.argmax() if weight.ndim else (classes - 1) * (weight > 0))
        assert 0 < row["lower"] < row["weight"] < row["upper"]


def test_text_is_explained_by_its_words_and_quoted_where_in_doubt():
    texts = [f"the film number {n} was {['dull', 'superb'][n % 2]} throughout" for n in range(40)]
    rows = [(n, rater, n % 2 if n else rater % 2) for n in range(40) for rater in range(4)]
    data = br.Ratings.from_long(
        pd.DataFrame(rows, columns=["item", "rater", "label"]),
        items=pd.DataFrame({"item": range(40), "text": texts}),
    )
    (words,) = on_fit.features(br.MRCL().fit(data)).facts["tables"]
    assert all(row["towards"] == ("superb" in row["name"]) for row in words["rows"][:4])
    assert on_raters.items(data, br.DawidSkene().fit(data)).facts["shown"][0]["text"] == texts[0]


def test_opposite_raters_are_worse_than_chance():
    data = br.Ratings.from_wide({"ann": [0, 1] * 20, "bob": [1, 0] * 20})
    assert "worse than chance" in on_ratings.agreement(data).finding


def test_ordered_labels_are_judged_by_ordinal_alpha():
    raters = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    wide = {f"r{n}": [None if c == "." else int(c) for c in row] for n, row in enumerate(raters)}
    data = br.Ratings.from_wide(wide, order=[1, 2, 3, 4, 5])
    assert "high (alpha 0.82)" in on_ratings.agreement(data).finding
    assert "moderate (alpha 0.74)" in on_ratings.agreement(replace(data, ordered=False)).finding


@pytest.mark.parametrize(
    ("wide", "section", "words"),
    [
        ({"ann": list("ynyn")}, "raters", "cannot be compared"),
        ({"ann": list("yyyy"), "bob": list("yyyy")}, "items", "only one class"),
        ({"ann": list("ynyn"), "bob": list("nyny")}, "raters", "too few to judge"),
    ],
)
def test_a_question_that_the_design_cannot_answer_gets_a_reason(tmp_path, wide, section, words):
    text = sections(reported(br.Ratings.from_wide(wide), tmp_path))
    assert words in text[section] and "4 items" in text["design"]
    assert not re.search(r"\bnan\b", " ".join(text.values()))


def test_results_from_other_ratings_are_refused_and_the_old_file_kept(tmp_path, study):
    earlier = reported(br.Ratings.from_wide({"ann": list("ynyn")}), tmp_path).read_bytes()
    other = study.take(np.arange(500))
    for options, words in [
        ({"fit": br.DawidSkene().fit(other)}, "other ratings"),
        ({"comparison": br.compare(other, "rated_items", 2, 0, "majority-vote")}, "other ratings"),
        ({"fit": br.MajorityVote().fit(study)}, "DawidSkene"),
    ]:
        with pytest.raises(br.InputError, match=words):
            reported(study, tmp_path, **options)
    assert (tmp_path / "report.html").read_bytes() == earlier


def test_real_ratings_with_repeats_make_a_whole_report(shared, tmp_path):
    text = sections(reported(br.read_ratings(shared / "anesthesia" / "ratings.csv"), tmp_path))
    assert "5 raters gave 315 ratings to 45 items" in text["design"]
    assert not any("could not" in part for part in text.values())
