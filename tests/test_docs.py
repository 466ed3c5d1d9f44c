"""The README, the docs, the examples and the specs all run as they are written."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import bayes_raters as br
from bayes_raters.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/*.md"))]
pytestmark = pytest.mark.filterwarnings("error::bayes_raters.ConvergenceWarning")


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def blocks(path):
    return re.findall(
        r"^```(python|sh)\n(.*?)^```", path.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def clone(tmp_path, monkeypatch):
    for folder in ("examples", "models"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    plt.close("all")


@each([page for page in PAGES if blocks(page)])
def test_the_code_on_a_page_runs(path, clone):
    names = {"__name__": "page"}
    for language, code in blocks(path):
        if language == "python":
            exec(compile(code, path.name, "exec"), names)
            continue
        for command in re.findall(
            r"(?:^|uv run )bayes-raters ([^>|\n]*)", code.replace("\\\n", " "), re.M
        ):
            assert main(shlex.split(command, comments=True)) == 0, command


@each(sorted(ROOT.glob("examples/*.py")))
def test_an_example_runs(path, clone, capsys):
    before = set(clone.rglob("*.csv"))
    runpy.run_path(str(clone / "examples" / path.name), run_name="__main__")
    if path.name == "make_data.py":
        assert all(p.read_bytes() == (ROOT / p.relative_to(clone)).read_bytes() for p in before)
    else:
        assert capsys.readouterr().out


@each(sorted(ROOT.glob("models/*.toml")))
def test_a_spec_is_a_model_that_fits(path):
    data = br.simulate(30, 4, 2, 3, groups=2, random_seed=0)
    assert len(br.read_model(path).fit(data).consensus()) == 30


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rho0 = 1", "names no model"),
        ('model = "mrcl"\nrho = 1', "'rho'"),
        ("model = mrcl", "TOML"),
        ('model = "mrcl"\ncurves = 3', "curves"),
    ],
)
def test_a_bad_spec_is_named_with_its_fault(text, cause, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(br.InputError, match=f"mine.toml.*{cause}"):
        br.read_model(tmp_path / "mine.toml")


@each(PAGES)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text("utf-8"))
    assert [link for link in links if not (path.parent / link).exists()] == []


def test_every_public_name_is_in_the_api_page():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in br.__all__ if f"br.{name}" not in page] == []
