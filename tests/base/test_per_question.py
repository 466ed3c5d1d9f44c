"""Models, comparisons, reports and commands answer for each question."""

import io
import json
import re
import shlex
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_raters as br
from bayes_raters import cli

NUTS = {"draws": 30, "tune": 30, "chains": 2, "random_seed": 0}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(40), 3)
    size = rng.normal(size=40)[item]
    seen = size + rng.normal(0, 0.6, (3, len(item)))
    return pd.DataFrame(
        {
            "item": item,
            "rater": ["ann", "bob", "cy"] * 40,
            "size": size,
            "grade": np.digitize(seen[0], [-0.5, 0.5]),
            "mood": np.where(seen[1] > 0, "glad", "sad"),
            "flag": seen[2] > 0,
        }
    )


@pytest.fixture(scope="module")
def questions(table):
    labels = ["grade", "mood", "flag"]
    return br.Ratings.from_long(table, label=labels, label_type={"grade": "ordinal"})


@pytest.mark.parametrize(
    "name", ["majority-vote", "weighted-vote", "dawid-skene", "mrcl", "ensemble"]
)
def test_a_model_answers_as_it_does_for_each_question_alone(name, questions, tmp_path):
    model = br.read_model(name)
    model.fit(data=questions).save(tmp_path / "fits.nc")
    fits = br.load(tmp_path / "fits.nc")
    assert isinstance(fits, br.Fits)
    assert (list(fits), fits.model) == (list(questions), model)
    assert fits.consensus().index.names == ["question", "item"]
    for question, data in questions.items():
        alone = model.fit(data)
        assert list(map(repr, fits.consensus()[question])) == list(map(repr, alone.consensus()))
        proba = fits.consensus_proba().loc[question].dropna(axis=1)
        np.testing.assert_allclose(proba, alone.consensus_proba())
        own = alone.raters()
        pd.testing.assert_frame_equal(fits.raters().loc[question][own.columns].infer_objects(), own)


@pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")
def test_draws_are_saved_in_a_group_for_each_question(questions, tmp_path):
    with pytest.warns(br.ConvergenceWarning, match="Question 'mood'"):
        fits = br.DawidSkene().sample(questions.select(["mood", "flag"]), **NUTS)
    fits.save(tmp_path / "fits.nc")
    opened = br.load(tmp_path / "fits.nc")
    assert opened.sampled.to_dict() == {"mood": True, "flag": True}
    pd.testing.assert_frame_equal(opened.raters(), fits.raters())
    with xr.open_datatree(tmp_path / "fits.nc", engine="h5netcdf") as tree:
        saved = tree["question_1/posterior"]["prevalence"]
        np.testing.assert_allclose(saved, fits.idata["flag"].posterior["prevalence"])


def test_a_damaged_file_is_refused_by_its_name(questions, tmp_path):
    import h5py

    path = tmp_path / "fits.nc"
    for group in ("question_1/bayes_raters", "question_1"):
        br.MajorityVote().fit(questions).save(path)
        with h5py.File(path, "a") as file:
            del file[group]
        with pytest.raises(br.InputError, match=r"fits.nc is not a whole fit"):
            br.load(path)


def test_labels_given_to_a_fit_must_say_their_question(questions):
    model = br.DawidSkene()
    other = {"glad": "sad", "sad": "glad"}[model.fit(questions["mood"]).consensus()[0]]
    frame = pd.DataFrame({"question": ["mood"], "item": [0], "label": [other]})
    for anchors in ({"mood": {0: other}}, frame, frame.set_index(["question", "item"])["label"]):
        assert model.fit(questions, anchors=anchors).consensus()["mood", 0] == other
    with pytest.raises(br.InputError, match="does not say which question"):
        model.fit(questions, anchors={0: other})
    with pytest.raises(br.InputError, match="'mod', which is none of"):
        model.fit(questions, anchors={"mod": {0: other}})
    with pytest.raises(br.InputError, match=r"Question 'mood'.*'meh'"):
        model.fit(questions, anchors={"mood": {0: "meh"}})


def test_gold_anchors_the_questions_that_have_some(table):
    known = pd.DataFrame({"item": range(40), "mood": "sad"})
    data = br.Ratings.from_long(table, label=["mood", "flag"], gold=known)
    assert set(br.DawidSkene().fit(data, anchors="gold").consensus()["mood"]) == {"sad"}


def test_new_ratings_are_scored_by_their_own_questions_fit(questions):
    fits = br.DawidSkene().fit(questions)
    expected = fits["mood"].score(questions["mood"])
    np.testing.assert_allclose(fits.score(questions).loc["mood"][["glad", "sad"]], expected)
    with pytest.raises(br.InputError, match="does not say which question"):
        fits.score(questions["mood"])
    with pytest.raises(br.InputError, match="lacks the question 'grade', 'flag'"):
        fits.score(questions.select("mood"))
    with pytest.raises(br.InputError, match="several questions"):
        fits["mood"].score(questions)


def test_a_users_own_model_takes_questions_too(questions):
    @dataclass(frozen=True, repr=False, kw_only=True)
    class Mine(br.MajorityVote):
        def fit(self, data):
            warnings.warn(f"{len(data.labels)} labels", stacklevel=1)
            return br.MajorityVote().fit(data)

    with pytest.warns(UserWarning, match="Question 'grade': 3 labels"):
        assert len(Mine().fit(questions.select("grade")).consensus()) == 40


def test_comparisons_and_agreement_are_those_of_each_question(questions):
    options = {"models": ["majority-vote"], "task": "rated_items"}
    result, alone = br.compare(questions, **options), br.compare(questions["mood"], **options)
    pd.testing.assert_frame_equal(result.table.loc["mood"][alone.table.columns], alone.table)
    assert result.best["mood"] == result["mood"].best == alone.best
    assert str(alone) in str(result)
    agreement = br.agreement(questions).loc["grade"]
    pd.testing.assert_frame_equal(agreement, br.agreement(questions["grade"]))


def test_one_report_has_a_part_for_each_question(table, tmp_path):
    tags = table["mood"].map({"glad": "<i>;b", "sad": "b"}).where(table["flag"], "<i>")
    data = br.Ratings.from_long(table[["item", "rater"]].assign(label=tags), label_type="set")
    br.write_report(data, tmp_path / "r.html", fit=br.DawidSkene().fit(data))
    page = (tmp_path / "r.html").read_text("utf-8")
    ids = re.findall(r' id="(.*?)"', page)
    assert len(ids) == len(set(ids)) and set(re.findall(r'href="#(.*?)"', page)) <= set(ids)
    assert "&lt;i&gt;: How far raters agree" in page and "<i>:" not in page
    masi = br.agreement(data, coefficients="masi")["estimate"].iloc[0]
    assert f"MASI distance is {masi:.2f}" in page
    with pytest.raises(br.InputError, match="not of these questions"):
        br.write_report(data, tmp_path / "r.html", fit=br.DawidSkene().fit(data["b"]))


def test_a_fit_keeps_covariates_and_no_gold_scores(table, tmp_path):
    data = br.Ratings.from_long(table, label="mood", rating_columns=["grade", "flag"])
    br.MajorityVote().fit(replace(data, gold_scores=np.ones(40))).save(tmp_path / "fit.nc")
    saved = br.load(tmp_path / "fit.nc").data
    pd.testing.assert_frame_equal(saved.rating_table, table[["grade", "flag"]])
    assert saved.gold_scores is None


@pytest.fixture
def run(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("r.csv", index=False)
    table[["item", "size"]].drop_duplicates().to_csv("items.csv", index=False)

    def run(line, status=0):
        line = line.replace("RATINGS", "r.csv --items items.csv --label grade,mood")
        found, printed = cli.main(shlex.split(line)), capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.mark.parametrize(
    "command", ["consensus", "score fit.nc", "predict fit.nc items.csv", "agreement"]
)
def test_a_commands_table_is_that_of_each_question(command, run):
    def answer(labels):
        source = f"r.csv --items items.csv --label {labels}"
        if "fit.nc" in command:
            run(f"fit ensemble {source} --out fit.nc")
        return json.loads(run(f"{command} {source * ('predict' not in command)} --json"))

    both = answer("grade,mood")
    assert both == [{"question": q} | row for q in ("grade", "mood") for row in answer(q)]


def test_commands_take_types_orders_and_anchors_by_question(run):
    Path("known.csv").write_text("question,item,label\ngrade,0,0\ngrade,1,2\nmood,0,sad\n")
    line = "RATINGS --label-type grade=ordinal --order mood=sad,glad --anchors known.csv"
    shown = json.loads(run(f"fit dawid-skene {line} --out fit.nc --json"))
    assert list(shown["summary"]) == ["grade", "mood"] and len(shown["raters"]) == 6
    data = br.load("fit.nc").data
    assert data["grade"].ordered and data["mood"].labels.tolist() == ["sad", "glad"]
    labels = pd.read_csv(io.StringIO(run(f"consensus {line} --probabilities")), index_col=[0, 1])
    assert labels.loc[("grade", 1), "probability_2"] == 1
    assert labels.loc[("mood", 0), "label"] == "sad"
    assert "holds several questions" in run("score fit.nc r.csv --label mood", 1)
    assert "one main question" in run("fit mrcl RATINGS --related-label flag --out x.nc", 1)
    assert "one type" in run("agreement RATINGS --label-type ordinal,nominal", 1)


def test_comparisons_and_studies_run_for_each_question(run):
    models = "--model majority-vote --task rated-items --jobs 1"
    shown = json.loads(run(f"compare RATINGS {models} --json"))
    assert list(shown["best"]) == ["grade", "mood"]
    assert [row["question"] for row in shown["table"]] == ["grade"] * 2 + ["mood"] * 2
    assert "Question 'mood'" in run("weighted-vote-study RATINGS --no-tune --out study")
    assert Path("study/weighted-vote-2-mood-thresholds.png").exists()
    assert set(pd.read_csv("study/weighted-vote-thresholds.csv")["question"]) == {"grade", "mood"}


def test_a_model_of_classes_refuses_scores_in_one_line(run):
    line = "consensus RATINGS --label-type grade=continuous --model majority-vote"
    assert re.search(r"Question 'grade'.*continuous scores.*--label-type ordinal", run(line, 1))
