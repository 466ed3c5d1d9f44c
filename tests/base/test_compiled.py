"""The cache of machine code never changes an answer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import bayes_raters as br
from bayes_raters.base.nuts.compiled import callback, kernel

CALLER = """
from bayes_raters.base.nuts.compiled import callback, kernel
from bayes_raters.callee import inner

def outer(x):
    return inner(x)

def for_c(x):
    return inner(x)

jitted, pointer = kernel(outer), callback(for_c, "int64(int64)")
print(jitted(1), pointer.ctypes(1), len(jitted.stats.cache_hits) + pointer.cache_hits)
"""


def test_an_upgrade_renews_a_kernel_whose_own_file_is_the_same(tmp_path):
    package = tmp_path / "bayes_raters"
    shutil.copytree(Path(br.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "caller.py").write_text(CALLER)

    def run(factor):
        source = f"import numba\n@numba.njit\ndef inner(x):\n    return {factor} * x\n"
        (package / "callee.py").write_text(source)
        line, env = [sys.executable, "-m", "bayes_raters.caller"], os.environ | {"PYTHONPATH": ""}
        return subprocess.check_output(line, cwd=tmp_path, env=env, text=True).split()

    assert run(2) == ["2", "2", "0"]
    assert run(2) == ["2", "2", "2"]
    assert run(30) == ["30", "30", "0"]


def double(x):
    return 2 * x


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:200] + bytes(100) + b[300:]],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_cache_is_compiled_again_and_mended(folder, damage):
    def answers():
        jitted, pointer = kernel(double), callback.__wrapped__(double, "float64(float64)")
        return jitted(21), pointer.ctypes(4.0), len(jitted.stats.cache_hits) + pointer.cache_hits

    assert answers() == (42, 8, 0)
    for path in folder.rglob("*.nb?"):
        path.write_bytes(damage(path.read_bytes()))
    assert answers() == (42, 8, 0)
    assert answers() == (42, 8, 2)


def test_a_cache_that_cannot_be_written_stops_nothing(folder):
    kernel(double)(1)
    for path in list(folder.rglob("*.nb?")):
        path.unlink()
        path.mkdir()
    assert kernel(double)(21) == 42
