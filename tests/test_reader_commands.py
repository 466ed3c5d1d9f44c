"""The commands of a reader study give the library's tables."""

import io
import json
import shlex

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayes_raters as br
from bayes_raters import cli
from tests.dawid_skene.test_reader_study import two_kinds

TABLES = "ratings.csv --items items.csv --raters raters.csv --positive caries"


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = two_kinds(150, 4, effect=1.0)
    table = made.to_frame()
    table.assign(label=table["label"].map({0: "sound", 1: "caries"})).to_csv("ratings.csv", index=0)
    made.item_table.table.to_csv("items.csv")
    made.rater_table.to_csv("raters.csv")
    return br.read_ratings("ratings.csv", items="items.csv", raters="raters.csv", positive="caries")


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        found, printed = cli.main(shlex.split(line)), capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.mark.parametrize(
    ("line", "model", "ask"),
    [
        ("prevalence {} --by site", br.DawidSkene(), lambda fit: fit.prevalence(by="site")),
        ("sensitivity {}", br.DawidSkene(), lambda fit: fit.sensitivity_specificity()[1::2]),
        ("contrast {} expertise", br.DawidSkene(), lambda fit: fit.contrast("expertise")),
        ("schools {}", br.DawidSkene(), lambda fit: fit.schools()),
        (
            "covariate-effects {} --covariates x,site --prob 0.95",
            br.DawidSkene(covariates=["x", "site"]),
            lambda fit: fit.covariate_effects(0.95),
        ),
    ],
)
def test_a_command_gives_the_fits_table(run, data, line, model, ask):
    expected = ask(model.fit(data)).select_dtypes("number").astype(float)
    found = pd.read_csv(io.StringIO(run(line.format(TABLES))))
    assert_allclose(found[expected.columns], expected, atol=1e-5)


def test_a_saved_fit_stands_in_for_the_ratings_and_keeps_its_anchors(run, data):
    br.DawidSkene().fit(data, anchors={"i001": "caries", "i002": "sound"}).save("fit.nc")
    rows = json.loads(run("draw-labels fit.nc --draws 20 --covariates x --json"))
    assert [set(row.values()) for row in rows[:2]] == [{"i001", "caries"}, {"i002", "sound"}]
    assert "is a saved fit" in run("sensitivity fit.nc --positive sound", 1)


def test_each_question_has_its_own_positive_class(run, data):
    table = data.to_frame()
    table.assign(other=table["label"].map({"sound": "ok", "caries": "bad"})).to_csv(
        "two.csv", index=0
    )
    printed = run("sensitivity two.csv --label label,other --positive label=caries,other=bad")
    assert pd.read_csv(io.StringIO(printed))["label"].tolist() == ["caries"] * 4 + ["bad"] * 4


def test_plan_takes_stated_accuracies(run):
    line = "plan --items 300 --raters-per-item 6 --prevalence 0.4"
    (row,) = json.loads(run(f"{line} --accuracy 0.9 --json"))
    assert (row["items"], row["ratings"]) == (300, 1800)
    assert "--sensitivity" in run(line, 1)


def test_severity_is_asked_of_mrcl(run):
    line = "contrast ratings.csv expertise severity --raters raters.csv --json"
    assert [row["quantity"] for row in json.loads(run(line))] == ["severity"]
    assert "come from" in run(f"{line} --model dawid-skene", 1)
