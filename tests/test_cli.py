import errno
import io
import json
import os
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_raters as br
from bayes_raters import catalogue, cli
from bayes_raters.cli import flags, sources

EXAMPLES = Path(__file__).parents[1] / "examples"
COMMAND = [sys.executable, "-m", "bayes_raters"]
NOTES = ("Warning: ", "Read ", "Set aside ")
TABLES = "ratings.csv --items items.csv --raters raters.csv --gold gold.csv"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        found = cli.main(shlex.split(line))
        printed = capsys.readouterr()
        assert status is None or found == status, printed.err
        if found:
            lines = [text for text in printed.err.splitlines() if not text.startswith(NOTES)]
            assert len(lines) == (found != 130), printed.err
        return printed

    return run


@pytest.fixture
def data():
    return br.read_ratings("ratings.csv", items="items.csv", raters="raters.csv", gold="gold.csv")


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"item": str, "label": str}, keep_default_na=False)


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def write(rows, path="r.csv"):
    pd.DataFrame(rows, columns=["item", "rater", "label"]).to_csv(path, index=False)


def test_consensus_is_the_ensembles_as_csv(run, data):
    printed, fit = run("consensus ratings.csv --quiet"), br.Ensemble(features=False).fit(data)
    found = table(printed.out).set_index("item")
    assert list(found) == ["label", "probability"] and printed.err == ""
    assert found["label"].to_dict() == fit.consensus().to_dict()
    np.testing.assert_allclose(found["probability"], fit.consensus_proba().max(axis=1), atol=1e-6)


def test_a_vote_gives_its_shares_as_csv_or_json_in_a_file(run):
    write([(7, "a", "x"), (7, "b", "y"), (7, "c", "y"), (7, "d", "y"), (8, "a", "x")])
    line = "consensus r.csv --model majority-vote"
    assert run(f"{line} --probabilities").out.splitlines() == [
        "item,label,probability,probability_x,probability_y",
        "7,y,0.75,0.25,0.75",
        "8,x,1.0,1.0,0.0",
    ]
    assert run(f"{line} --out o.tsv").out == run(f"{line} --out o.json").out == ""
    assert Path("o.tsv").read_text().splitlines()[1] == "7\ty\t0.75"
    assert strict(Path("o.json").read_text())[0] == {"item": 7, "label": "y", "probability": 0.75}


def test_compare_gives_the_librarys_table(run, data):
    found = strict(run(f"compare {TABLES} --task rated-items --folds 3 --seed 4 --json").out)
    expected = br.compare(data, "rated_items", 3, 4)
    pd.testing.assert_frame_equal(pd.DataFrame(found["table"]).set_index("model"), expected.table)
    assert found["verdict"] == expected.verdict


def test_compare_takes_names_and_specs(run):
    Path("old.toml").write_text('model = "dawid-skene"\nhierarchical = false')
    text = run(
        "compare ratings.csv --gold gold.csv --target gold --model old.toml,majority-vote"
    ).out
    assert all(word in text for word in ("old.toml", "majority-vote", "commonest", "against gold"))
    assert "weighted-vote" not in text


def test_a_saved_fit_predicts_new_items_whatever_the_order_of_columns(run, data):
    assert "960 ratings" in run(f"fit mrcl {TABLES} --out fit.nc").out
    new = pd.read_csv("items.csv")[:5].assign(item=list("vwxyz"))
    new.iloc[:, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",")
    found = table(run("predict fit.nc new.csv --probabilities").out)
    expected = br.MRCL().fit(data).predict_proba(new)
    assert found["item"].tolist() == list("vwxyz")
    np.testing.assert_allclose(found["probability_benign"], expected["benign"], atol=1e-5)

    new.drop(columns="border").to_csv("new.csv", index=False)
    assert "border" in run("predict fit.nc new.csv", 1).err
    new.assign(group="unseen", added=1).to_csv("new.csv", index=False)
    assert table(run("predict fit.nc new.csv --probabilities").out).equals(found)
    new.assign(border=np.inf).to_csv("new.csv", index=False)
    assert "border" in run("predict fit.nc new.csv", 1).err
    assert "dawid-skene" in run("score fit.nc ratings.csv", 1).err
    Path("cut.nc").write_bytes(Path("fit.nc").read_bytes()[:5000])
    assert "not a whole fit" in run("predict cut.nc items.csv", 1).err


def test_a_saved_dawid_skene_scores_new_ratings(run):
    about = strict(run("fit dawid-skene ratings.csv --out fit.nc --json").out)
    assert min(about["raters"], key=lambda rater: rater["skill"])["rater"] == "reader_09"
    write([("new", "reader_01", "suspicious"), ("new", "reader_09", "benign")])
    assert table(run("score fit.nc r.csv").out)["label"].tolist() == ["suspicious"]
    assert "mrcl" in run("predict fit.nc items.csv", 1).err
    write([("new", "stranger", "unheard of")])
    assert "unheard of" in run("score fit.nc r.csv", 1).err


def test_a_short_run_is_saved_reported_and_warned_of_in_one_line(run):
    line = "sample dawid-skene ratings.csv --draws 20 --tune 50 --chains 2"
    printed = run(f"{line} --out fit.nc --report r.html --json")
    assert printed.err.splitlines()[1].startswith("Warning: Not converged")
    assert printed.err.splitlines()[2:] == ["Wrote fit.nc", "Wrote r.html"]
    assert strict(printed.out)["diagnostics"]["converged"] is False
    assert br.load("fit.nc").posterior["prevalence"].shape == (2, 20, 2)
    assert "Do not rely" in Path("r.html").read_text(encoding="utf-8")


def test_agreement_matches_a_table_worked_by_hand(run):
    pd.DataFrame({"ann": list("yyyynnnnnn"), "bob": list("yyynnnnnny")}).to_csv(
        "w.csv", index=False
    )
    rows = {row["coefficient"]: row for row in strict(run("agreement w.csv --json").out)}
    assert rows["cohen_kappa"]["estimate"] == pytest.approx((0.8 - 0.52) / 0.48)
    assert rows["krippendorff_alpha_ratio"]["estimate"] is None
    last = run("agreement w.csv --pairs --coefficients cohen").out.splitlines()[-1]
    assert last.split()[:4] == ["ann", "bob", "cohen_kappa", "0.583"]
    assert "--by" in run(f"agreement {TABLES} --by nothing", 1).err
    found = strict(run(f"agreement {TABLES} --by expertise --coefficients fleiss --json").out)
    assert [row["expertise"] for row in found] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("mrcl-study --model mrcl --baselines '' --folds 2", "mrcl-gpe.csv mrcl-importance.png"),
        (
            "sparse-labelling --k 1,3 --repeats 2 --model majority-vote --task rated-items",
            "sparse-sweep.csv sparse-sweep.png",
        ),
        (
            "weighted-vote-study --thresholds 0.5,0.8 --no-tune",
            "weighted-vote-raters.csv weighted-vote-thresholds.png",
        ),
    ],
)
def test_a_study_writes_tables_and_figures_beside_the_users_own(run, line, files):
    tables = strict(run(f"{line} {TABLES} --out . --json --jobs 1").out)
    csv, png = files.split()
    pd.testing.assert_frame_equal(
        pd.read_csv(csv), pd.DataFrame(tables[Path(csv).stem.split("-")[-1]]), check_dtype=False
    )
    assert Path(png).read_bytes().startswith(b"\x89PNG")
    for original in (EXAMPLES / "data").iterdir():
        assert Path(original.name).read_bytes() == original.read_bytes()


def test_every_option_of_the_readers_is_a_flag():
    for source, reader in [("Source", br.read_ratings), ("ItemsSource", br.read_items)]:
        names = set(signature(getattr(sources, source)).parameters)
        assert names - {"related", "related_label", "related_order", "quiet"} == set(
            signature(reader).parameters
        )


def test_lists_take_commas_repeats_quotes_and_nothing(run):
    write([(1, "a", 1), (1, "b", "NA"), (1, "c", "NA"), (2, "a", 2), (2, "b", 2), (2, "c", -1)])
    line = "consensus r.csv --model majority-vote"
    assert table(run(line).out)["label"].tolist() == ["1", "2"]
    assert table(run(f"{line} --missing ''").out)["label"].tolist() == ["NA", "2"]
    for missing in ("--missing NA,-1", "--missing -1 --missing NA"):
        assert run(f"{line} {missing}").out.split()[1:] == ["1,1,1.0", "2,2,1.0"]
    write([(1, "a", "yes"), (1, "b", "no, never")])
    assert run(f"""{line} --order 'yes, "no, never"'""").out.split()[1] == "1,yes,0.5"


def test_anchors_fix_labels_and_gold_alone_does_not(run, data):
    plain = run("consensus ratings.csv").out
    assert run("consensus ratings.csv --gold gold.csv").out == plain
    anchored = table(run("consensus ratings.csv --gold gold.csv --anchors gold").out)
    assert anchored["label"].tolist() == data.labels[data.gold].tolist()
    assert table(plain)["label"][0] == "benign"
    Path("known.csv").write_text("item,label\nlesion_001,suspicious\n")
    assert "lesion_001,suspicious,1.0" in run("consensus ratings.csv --anchors known.csv").out


@pytest.mark.parametrize("related", ["--related rushed.csv", "--related-label rushed"])
def test_related_questions_reach_mrcl(run, related):
    ratings = pd.read_csv("ratings.csv")
    rushed = np.where(ratings.pop("seconds") < 20, "yes", "no")
    ratings.assign(label=rushed).to_csv("rushed.csv", index=False)
    ratings.assign(rushed=rushed).to_csv("ratings.csv", index=False)
    run(f"fit mrcl ratings.csv --items items.csv {related} --out fit.nc")
    saved = br.load("fit.nc").data.related
    assert saved["rushed"].to_frame()["label"].tolist() == rushed.tolist()


def test_formulas_stay_text_and_ids_come_back_as_written(run):
    kept, risky = (
        ["-1", "007", "+3", "-2.50", "NA", "a=b", "é"],
        ["=1+1", "@SUM(A1)", "-2+3", "+A1"],
    )
    write([(item, "a", "=A1" if item in risky else "-") for item in kept + risky])
    printed = run("consensus r.csv --model majority-vote --quiet")
    found = table(printed.out)
    assert set(found["item"]) == {*kept, *(f"'{item}" for item in risky)}
    assert set(found["label"]) == {"-", "'=A1"}
    assert printed.err.startswith("Warning: ") and printed.err.count("\n") == 1
    exact = strict(run("consensus r.csv --model majority-vote --json").out)
    assert {row["item"] for row in exact} == {*kept, *risky}


def test_markup_and_control_characters_are_printed_as_text(run):
    raters = ["[/bold]", "\x1b[31mred"]
    write([(n, rater, "ab"[n % 2]) for n in range(4) for rater in raters])
    text = run("agreement r.csv --pairs").out
    assert "[/bold]" in text and r"\x1b[31mred" in text and "\x1b" not in text
    assert "[red]x[/b]" in run("consensus r.csv --label [red]x[/b]", 1).err


@pytest.mark.parametrize(
    ("line", "status", "word"),
    [
        ("consensus absent.csv", 1, "absent.csv"),
        ("consensus ratings.csv --label absent", 1, "absent"),
        ("consensus ratings.csv --model dawid", 1, "dawid-skene"),
        ("consensus ratings.csv --model mrcl --anchors gold.csv", 1, "--anchors"),
        ("consensus ratings.csv --encoding none", 1, "none"),
        ("consensus ratings.csv --out labels.xlsx", 1, ".csv"),
        ("compare ratings.csv --folds 1", 1, "folds"),
        ("compare ratings.csv --folds few", 2, "--folds"),
        ("compare ratings.csv --jobs 0", 1, "jobs"),
        ("compare ratings.csv --seed -1", 1, "seed"),
        ("compare ratings.csv --task new-items", 1, "features"),
        ("compare ratings.csv --report no/r.html", 1, "folder"),
        ("sample majority-vote ratings.csv --out f.nc", 1, "sampled"),
        ("sample dawid-skene ratings.csv --out f.nc --report f.nc", 1, "two results"),
        ("fit mrcl ratings.csv", 2, "--out"),
        ("predict ratings.csv items.csv", 1, "not a whole fit"),
        ("sparse-labelling ratings.csv --k two", 2, "--k"),
        ("sparse-labelling ratings.csv --baselines logistic", 1, "features"),
        ("mrcl-study ratings.csv --items items.csv --inner-folds 0", 1, "inner_folds"),
        ("weighted-vote-study ratings.csv --out gold.csv", 1, "folder"),
        ("consensu ratings.csv", 2, "consensus"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(run, line, status, word):
    printed = run(line, status)
    last = printed.err.splitlines()[-1]
    assert printed.out == "" and last.startswith("Error: ") and word in last


@pytest.mark.parametrize(
    "line",
    [
        "fit majority-vote ratings.csv --out ./ratings.csv",
        "fit majority-vote ratings.csv --out link.csv",
        "fit vote.toml ratings.csv --out vote.toml",
        "compare ratings.csv --items items.csv --report items.csv",
        "consensus ratings.csv --anchors gold.csv --out gold.csv",
        "consensus ratings.csv --related gold.csv --out gold.csv",
        "predict gold.csv items.csv --out gold.csv",
    ],
)
def test_an_input_is_never_overwritten(run, line):
    Path("link.csv").symlink_to("ratings.csv")
    Path("vote.toml").write_text('model = "majority-vote"')
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "one of the inputs" in run(line, 1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_file_that_stdout_is_appended_to_is_never_replaced():
    Path("log").write_text("earlier")
    with Path("log").open("a") as log:
        line = [*COMMAND, "consensus", "ratings.csv", "--out", "log"]
        done = subprocess.run(line, stdout=log, stderr=subprocess.PIPE, text=True)
    assert "stdout" in done.stderr and Path("log").read_text() == "earlier"


def test_a_report_is_written_without_a_writable_home():
    write(AWKWARD["unanimous"])
    home = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"], str(Path("r.csv").resolve())
    )
    line = [*COMMAND, "compare", "r.csv", "--report", "r.html"]
    subprocess.run(line, env=os.environ | home, capture_output=True, check=True)
    assert "3 raters gave 36 ratings" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("line", ["fit majority-vote", "consensus --model majority-vote"])
@pytest.mark.parametrize(
    ("fault", "status", "word"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), 1, "No space left"),
        (MemoryError(), 1, "memory"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_failure_while_writing_leaves_the_old_file(run, monkeypatch, line, fault, status, word):
    def fail(_):
        raise fault

    Path("old").write_text("earlier")
    before = set(Path().iterdir())
    monkeypatch.setattr(os, "fsync", fail)
    assert word in run(f"{line} ratings.csv --out old", status).err
    assert Path("old").read_text() == "earlier" and set(Path().iterdir()) == before


def grid(label, items=12, raters=3):
    rows = [(f"i{i}", f"r{r}", label(i, r)) for i in range(items) for r in range(raters)]
    return [row for row in rows if row[2] is not None]


def truth(item):
    return "ab"[item % 2]


AWKWARD = {
    "one rater": grid(lambda i, r: truth(i), raters=1),
    "one rating an item": grid(lambda i, r: truth(i) if i % 3 == r else None),
    "a constant rater": grid(lambda i, r: truth(i) if r else "a", raters=4),
    "a rater with one rating": grid(lambda i, r: truth(i) if r or not i else None),
    "panels apart": grid(lambda i, r: truth(i) if (i < 6) == (r < 2) else None, raters=4),
    "unanimous": grid(lambda i, r: truth(i)),
    "a class seen once": grid(lambda i, r: truth(i) if i or r else "c", raters=4),
    "booleans": grid(lambda i, r: i % 2 == 1),
    "signs": grid(lambda i, r: i % 2 * 2 - 1),
    "numbers with gaps": grid(lambda i, r: i % 2 * 90 + 10),
    "repeated rows": grid(lambda i, r: truth(i)) * 2,
}
# The share of pairs of raters who agree, where it is not 1. Three of six pairs hold a dissenter.
AGREEMENT = {
    "one rater": None,
    "one rating an item": None,
    "a constant rater": 1 - 6 / 12 * 3 / 6,
    "a class seen once": 1 - 1 / 12 * 3 / 6,
}
UNANSWERABLE = {
    "all tied": grid(lambda i, r: truth(i + r), raters=2),
    "one class": grid(lambda i, r: "a"),
    "one item": grid(lambda i, r: truth(r), items=1),
    "an infinite label": grid(lambda i, r: i % 2 if i else np.inf),
    "two labels in a cell": grid(lambda i, r: truth(i) if i else "a;b"),
    "empty": [],
}


def write_awkward(rows):
    write(rows)
    sizes = [n % 2 + n / 100 for n in range(12)]
    items = {"item": [f"i{n}" for n in range(12)], "group": list("gghh") * 3, "size": sizes}
    pd.DataFrame(items).to_csv("i.csv", index=False)


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gets_the_right_labels(run, case):
    write_awkward(AWKWARD[case])
    expected = {item: label for item, _, label in AWKWARD[case]}

    def labels(line):
        return {row["item"]: row["label"] for row in strict(run(f"{line} --json").out)}

    for model in ("dawid-skene", "weighted-vote", "majority-vote"):
        assert labels(f"consensus r.csv --model {model}") == expected
    run("fit mrcl r.csv --items i.csv --out fit.nc")
    assert labels("predict fit.nc i.csv") == expected
    scores = strict(run("compare r.csv --items i.csv --model majority-vote --json").out)["table"]
    assert scores[0]["consensus_loss"] == 0
    (agreed,) = strict(run("agreement r.csv --coefficients percent --json").out)
    assert agreed["estimate"] == pytest.approx(AGREEMENT.get(case, 1))


@pytest.mark.parametrize("case", [*UNANSWERABLE, "one rater", "one rating an item"])
def test_data_with_little_to_say_gets_an_answer_or_one_line(run, case):
    write_awkward((AWKWARD | UNANSWERABLE)[case])
    for line in [
        "consensus r.csv",
        "agreement r.csv",
        "compare r.csv",
        "fit mrcl r.csv --items i.csv --out fit.nc",
        "mrcl-study r.csv --items i.csv --model mrcl --baselines ''",
        "sparse-labelling r.csv --repeats 2 --model majority-vote",
        "weighted-vote-study r.csv --no-tune",
    ]:
        printed = run(f"{line} --json --jobs 1" if "-stud" in line else f"{line} --json", None)
        assert strict(printed.out) if printed.out else "Error: " in printed.err


def test_help_and_version_load_nothing_heavy():
    script = (
        "import sys; from bayes_raters.cli import main; main([]); main(['--version'])\n"
        "main(['compare', '--help']); print({'numpy', 'pandas', 'joblib'} & set(sys.modules))"
    )
    text = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")
    assert f"bayes-raters {br.__version__}" in text and "--rater-columns" in text
    assert text.splitlines()[-1] == "set()"


def test_help_and_completion_offer_the_catalogues_models():
    assert flags.MODELS.split(", ")[:-1] == list(catalogue.MODELS)
    asked = {"_BAYES_RATERS_COMPLETE": "complete_bash", "COMP_WORDS": "bayes-raters fit mr"}
    offered = subprocess.check_output(COMMAND, env=os.environ | asked | {"COMP_CWORD": "2"})
    assert offered.split() == [b"mrcl", b"mrcl-paper"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_closed_pipe_is_quiet_and_a_full_stdout_is_one_line():
    write([(1, "a", "x"), (2, "a", "y")])
    line = [*COMMAND, "consensus", "r.csv", "--model", "majority-vote", "--quiet"]
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as closed, Path("/dev/full").open("w") as full:
        piped, filled = (
            subprocess.run(line, stdout=to, stderr=subprocess.PIPE, text=True)
            for to in (closed, full)
        )
    assert piped.stderr == ""
    assert filled.returncode == 1 and filled.stderr.count("\n") == 1 and "space" in filled.stderr


def in_shell(before, after, **env):
    """A vote's consensus, between these words of a shell's line."""
    command = shlex.join([*COMMAND, "consensus", "ratings.csv", "--model", "majority-vote"])
    line = f"{before} {command} {after}"
    return subprocess.run(line, shell=True, env=os.environ | env, capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="needs ulimit")
def test_unbuffered_output_that_is_cut_short_is_an_error():
    env = {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    done = in_shell("ulimit -f 1;", "--quiet > out.csv", **env)
    assert 0 < Path("out.csv").stat().st_size <= 1024
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "stdout" in done.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
def test_a_closed_stdout_fails_only_what_goes_there_and_a_closed_stderr_nothing():
    lost = in_shell("", "--quiet >&-")
    assert lost.returncode == 1 and lost.stderr.count("\n") == 1 and "stdout" in lost.stderr
    Path("out.csv").touch()
    assert in_shell("", "--out out.csv >&-").returncode == 0
    assert in_shell("", "2>&-").stdout == Path("out.csv").read_text() != ""


@pytest.mark.parametrize("line", ["fit majority-vote", "consensus"])
def test_a_read_only_file_is_not_replaced(run, line):
    Path("kept").write_text("earlier")
    Path("kept").chmod(0o444)
    assert "kept: it is read-only" in run(f"{line} ratings.csv --out kept", 1).err
    assert Path("kept").read_text() == "earlier"


INTERRUPTED = """
import runpy, signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError("Extension modules report it like this.")

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
sys.argv[1:] = ["compare", "ratings.csv", "--quiet"]
runpy.run_module("bayes_raters", run_name="__main__")
"""


@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_ctrl_c_during_an_import_is_quiet(module):
    line = [sys.executable, "-c", INTERRUPTED.format(module=module)]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_ends_the_workers_quietly():
    ours, theirs = os.openpty()
    line = [*COMMAND, *f"sparse-labelling {TABLES} --repeats 40 --jobs 2".split()]
    plain = {"TERM": "xterm", "NO_COLOR": "1"}
    with subprocess.Popen(line, stderr=theirs, process_group=0, env=os.environ | plain) as job:
        os.close(theirs)
        seen = b""
        try:
            while b"Cross-validating" not in seen:
                seen += os.read(ours, 4096)
        finally:
            os.killpg(job.pid, signal.SIGINT)
        with pytest.raises(OSError):  # Once every process has let go of the terminal.
            while True:
                seen += os.read(ours, 4096)
    os.close(ours)
    assert job.returncode == 130
    assert b"Traceback" not in seen and b"Warning" not in seen


def test_a_workers_warning_is_one_plain_line():
    script = (
        "import warnings, joblib; from bayes_raters.cli.processes import working\n"
        "with working(2, None): joblib.Parallel(2)([joblib.delayed(warnings.warn)('a\\nb')])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr == "Warning: a b\n"


def test_the_example_data_is_what_its_script_writes():
    shutil.copy(EXAMPLES / "make_data.py", "make_data.py")
    runpy.run_path("make_data.py")
    for made in Path("data").iterdir():
        pd.testing.assert_frame_equal(pd.read_csv(made), pd.read_csv(made.name))


def test_a_name_that_starts_with_a_tilde_is_a_plain_file(run):
    shutil.copy("ratings.csv", "~ratings.csv")
    run("fit majority-vote ~ratings.csv --out ~draft.nc")
    assert len(br.load("~draft.nc").consensus()) == len(br.read_ratings("ratings.csv").rated)


def test_by_default_one_raters_repeats_do_not_outvote_three_people(run):
    rows = [(item, rater, "xy"[item % 2]) for item in range(1, 30) for rater in "abcd"]
    write([*rows, *[(0, "a", "y")] * 5, *[(0, rater, "x") for rater in "bcd"]])
    printed = run("consensus r.csv")
    assert table(printed.out).set_index("item")["label"].iloc[-1] == "x"
    assert "leans to the vote" in printed.err and run("consensus r.csv --quiet").err == ""


@pytest.fixture
def judges(judged):
    table = judged[0].assign(grade=np.digitize(judged[0]["label"], [45, 55]))
    table.assign(trial=np.arange(len(table)) % 7).to_csv("j.csv", index=False)
    return "j.csv --label grade,label --label-type grade=ordinal,label=continuous"


def test_mixed_questions_are_compared_and_labelled_each_in_its_way(run, judges):
    found = json.loads(run(f"compare {judges} --folds 2 --prob 0.8 --json").out)
    assert found["gold"] == {"grade": None, "label": None}
    assert found["left_out"] == {"grade": {}, "label": {}}
    assert all("80% intervals" in text for text in found["method"].values())
    printed = run(f"consensus {judges} --rating-columns trial")
    table = pd.read_csv(io.StringIO(printed.out), dtype={"label": str}).set_index("question")
    assert set(table.loc["grade", "label"]) == set("012")
    assert table.loc["label", "score"].notna().all()
    assert "does not allow for --rating-columns" in printed.err


def test_a_fit_without_features_gives_its_covariates_and_says_what_it_cannot_do(run, judges):
    found = json.loads(run(f"fit mrcl {judges} --rating-columns trial --out f.nc --json").out)
    assert [row["covariate"] for row in found["covariate_effects"]] == ["trial"] * 2
    assert "without features" in run("predict f.nc items.csv", 1).err
    run(f"fit ensemble {judges} --out f.nc")
    assert "Run consensus" in run(f"score f.nc {judges}", 1).err


def test_agreement_takes_the_level_of_its_intervals(run, data):
    found = json.loads(run("agreement ratings.csv --coefficients fleiss --prob 0.5 --json").out)
    expected = br.agreement(data, coefficients="fleiss", prob=0.5)
    assert found[0]["lower"] == pytest.approx(expected["lower"].item())
