import gzip
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bayes_raters as br
from bayes_raters.common.memory import free_memory

V1 = {"memory.limit_in_bytes": 900, "memory.usage_in_bytes": 700}
V2 = {"memory.max": 900, "memory.current": 700, "memory.stat": "anon 5\ninactive_file 50\n"}
UNLIMITED = {"memory.max": "max", "memory.current": 1}


@pytest.mark.parametrize(
    ("membership", "groups", "free"),
    [
        ("0::/", {"": V2}, [250]),
        ("0::/jobs/7/step", {"jobs/7": V2, "jobs/7/step": UNLIMITED, "jobs/8": V2}, [250]),
        ("0::/user", {"user": UNLIMITED}, []),
        ("5:cpu:/a\n4:memory:/a:b\n0::/", {"memory/a:b": V1}, [200]),
        ("4:memory:/docker/1f", {"memory": V1 | {"memory.stat": "total_active_file 9"}}, [209]),
        (None, {}, []),
    ],
    ids=["container", "batch job", "no limit", "version 1", "version 1 container", "not Linux"],
)
def test_the_limits_of_a_container_or_job_are_found(membership, groups, free, tmp_path):
    files = {"proc/self/cgroup": membership} if membership else {}
    for group, own in groups.items():
        files |= {f"sys/fs/cgroup/{group}/{name}": text for name, text in own.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}".rstrip() + "\n")
    assert [size for size, where in free_memory(tmp_path) if "container" in where] == free


CAPPED = """
import resource, sys, numpy as np, psutil, bayes_raters as br

fit = br.MRCL(curves=False).fit(data := br.simulate(300, 500, 2, random_seed=0))
data.to_frame().to_csv("small.csv", index=False)
wide, many = br.simulate(1000, 5000, 768, 5, random_seed=0), br.simulate(100_000, 2, 2, 1)
br.read_ratings("small.csv"), fit.predict_raters(data.item_table.take(np.arange(2)))
taken = getattr(psutil.Process().memory_info(), sys.argv[2])
resource.setrlimit(getattr(resource, sys.argv[1]), (taken + 400_000_000,) * 2)
for call in (
    "br.read_ratings('small.csv')",
    "fit.predict_raters(data.item_table)",
    "fit.predict_raters(many.item_table)",
    "br.MRCL().fit(wide)",
):
    try:
        eval(call)
        print("done")
    except br.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize("limit", ["RLIMIT_AS vms", "RLIMIT_DATA data"])
def test_under_a_processs_limit_small_jobs_are_done_and_large_ones_refused(limit, tmp_path):
    line = [sys.executable, "-c", CAPPED, *limit.split()]
    read, few, many, wide = subprocess.check_output(line, cwd=tmp_path, text=True).splitlines()
    assert read == few == "done"
    assert "100,000 items and 500 raters needs about 0.80 GB" in many and "ulimit" in many
    assert "768 features" in wide and "ulimit" in wide


def repeated(path, rows, times):
    table = pa.table(rows)
    with pq.ParquetWriter(path, table.schema, write_statistics=False, store_schema=False) as writer:
        for _ in range(times):
            writer.write_table(table)
    assert path.stat().st_size < 1e6
    return path


def test_a_small_parquet_file_of_too_many_rows_is_refused_unread(tmp_path, monkeypatch):
    path = repeated(tmp_path / "r.parquet", {"label": pa.nulls(10**7, pa.bool_())}, 11)
    monkeypatch.setattr("pandas.read_parquet", lambda *_, **__: pytest.fail("It was read."))
    with pytest.raises(br.InputError, match="110,000,000 rows; the limit is 100,000,000"):
        br.read_ratings(path)


def test_a_small_file_that_unpacks_beyond_the_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1e8))
    text = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["word " * 1000])
    (tmp_path / "r.csv.gz").write_bytes(gzip.compress(b"item,rater,label\n" + b"1,a,x\n" * 10**6))
    for path in repeated(tmp_path / "r.parquet", {"text": text}, 1), tmp_path / "r.csv.gz":
        with pytest.raises(br.InputError, match=f"rows of .*{path.name} needs about .* Split it"):
            br.read_ratings(path)


def test_mrcl_refuses_scales_intervals_and_neighbours_that_would_not_fit(monkeypatch):
    fit = br.MRCL(item_effect=False).fit(br.simulate(2000, 1500, 12, random_seed=0))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1.2e8))
    with pytest.raises(br.InputError, match="Finding intervals"):
        fit.similar_raters()
    with pytest.raises(br.InputError, match="fewer neighbours"):
        fit.similar_raters(1500)
    with pytest.raises(br.InputError, match="coefficients needs about"):  # Its peak is 0.45 GB.
        br.MRCL().fit(br.simulate(300, 600, 200, 5, random_seed=0))
