"""Real processes, streams and workers, in places that a package does not choose."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import joblib
import pytest

import bayes_raters as br
from bayes_raters.base.resources import run_jobs
from bayes_raters.catalogue import MODELS

USE = """
import os, runpy, sys
import bayes_raters as br

for folder in os.path.dirname(br.__file__), os.path.expanduser("~"):
    assert not os.access(folder, os.W_OK), folder

data = br.simulate(items=40, raters=4, features=2, random_seed=0)
for model in br.MRCL(), br.DawidSkene():
    for fit in model.fit(data), model.sample(data, draws=50, tune=50, chains=2, random_seed=0):
        fit.save("fit.nc")
        assert br.load("fit.nc").consensus().equals(fit.consensus())

data.to_frame().to_csv("ratings.csv", index=False)
sys.argv[1:] = "compare ratings.csv --jobs 1 --report report.html".split()
runpy.run_module("bayes_raters", run_name="__main__")
"""

UNGUARDED = """
import multiprocessing
import bayes_raters as br

multiprocessing.set_start_method("spawn")
print("started")
data = br.simulate(items=40, raters=4, features=2, random_seed=0)
models = {"mrcl": br.MRCL(), "ds": br.DawidSkene(), "vote": br.WeightedVote()}
serial, parallel = (br.compare(data, folds=2, models=models, n_jobs=n).table for n in (1, 2))
print(serial.equals(parallel))
for model in br.MRCL(), br.DawidSkene():
    print(len(model.sample(data, draws=50, tune=50, chains=2, random_seed=0).consensus()))
"""


def run(script, folder, prefix=(), env=None):
    (folder / "script.py").write_text(script)
    command = [*prefix, sys.executable, "script.py"]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def locked(tmp_path):
    """A read-only folder that holds a copy of the package, with nothing compiled."""
    folder, fresh = tmp_path / "locked", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(br.__file__).parent, folder / "bayes_raters", ignore=fresh)
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    yield folder
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_install_and_home_can_fit_sample_save_and_report(locked, tmp_path):
    # Root ignores permissions unless it gives that power up.
    powers = "-dac_override"
    prefix = [] if os.geteuid() else ["setpriv", "--bounding-set", powers, "--inh-caps", powers]
    if prefix and not shutil.which("setpriv"):
        pytest.skip("as root, this needs setpriv")
    env = {name: value for name, value in os.environ.items() if name.endswith(("PATH", "THREADS"))}
    done = run(USE, tmp_path, prefix, env | {"HOME": str(locked), "PYTHONPATH": str(locked)})
    assert "dawid-skene" in done.stdout
    assert "dawid-skene" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not list(locked.rglob("__pycache__"))


def test_a_script_without_a_main_guard_runs_once_under_spawn(tmp_path):
    assert run(UNGUARDED, tmp_path).stdout.split() == ["started", "True", "40", "40"]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_prints_where_there_are_no_mathematical_signs(name, encoding):
    with redirect_stdout(stream := io.TextIOWrapper(io.BytesIO(), encoding)):
        print(model := br.read_model(name), br.MRCL(likelihood="ordinal"), flush=True)
    text = stream.buffer.getvalue().decode(encoding)
    assert model.call() in text and "P(label <= k) = sigmoid(cut[rater, k] - score)" in text
    assert "\\" not in text


@pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")
def test_a_seed_of_128_bits_repeats_a_run_and_all_its_bits_count():
    data, short = br.simulate_dawid_skene(20, 5, random_seed=0), {"draws": 5, "tune": 20}
    first, again, other = (
        br.DawidSkene().sample(data, **short, chains=1, random_seed=seed).draws("prevalence")
        for seed in (2**127 + 5, 2**127 + 5, 2**126 + 5)
    )
    assert (first == again).all() and (first != other).all()


def test_a_comparison_takes_a_seed_of_128_bits():
    data, models = br.simulate(40, 4, 2, random_seed=0), {"mrcl": br.MRCL(curves=False)}
    first, again, other = (
        br.compare(data, folds=2, models=models, random_seed=seed).table
        for seed in (2**127 + 5, 2**127 + 5, 2**126 + 5)
    )
    assert first.equals(again) and not first.equals(other)


def test_a_fit_prints_under_cp1252():
    fit = br.WeightedVote().fit(br.simulate_weighted_vote(random_seed=0))
    with redirect_stdout(stream := io.TextIOWrapper(io.BytesIO(), "cp1252")):
        print(fit, flush=True)
    assert b"(beta = " in stream.buffer.getvalue()


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_joblibs_multiprocessing_backend_gives_the_serial_answers():
    data, models = br.simulate(40, 4, 2, random_seed=0), {"mrcl": br.MRCL(curves=False)}
    with joblib.parallel_config("multiprocessing"):
        parallel = br.compare(data, folds=2, models=models, n_jobs=2).table
        workers = run_jobs(lambda: os.getpid(), [(), ()], 2, "Working")
    assert parallel.equals(br.compare(data, folds=2, models=models).table)
    assert os.getpid() not in workers
