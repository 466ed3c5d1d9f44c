import datetime
import errno
import pickle
import shutil
from pathlib import Path

import h5netcdf
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_raters as br
from tests.saved import make

pytestmark = pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")


@pytest.fixture
def fit():
    return br.DawidSkene().fit(br.simulate_dawid_skene(20, 4, random_seed=0))


@pytest.mark.parametrize("name", make.FITS)
def test_a_fit_opens_whole(name, tmp_path):
    fit = make.FITS[name]()
    fit.save(tmp_path / "fit.nc")
    opened = br.load(tmp_path / "fit.nc")
    assert (type(opened), opened.model, repr(opened)) == (type(fit), fit.model, repr(fit))
    pd.testing.assert_frame_equal(opened.data.to_frame(), fit.data.to_frame())
    ask = "consensus" if fit.data.continuous else "consensus_proba"
    pd.testing.assert_frame_equal(*(pd.DataFrame(getattr(own, ask)()) for own in (opened, fit)))
    pd.testing.assert_frame_equal(opened.raters(), fit.raters())
    xr.testing.assert_allclose(opened.idata, fit.idata)
    if name == "mrcl":
        pd.testing.assert_frame_equal(opened.importance(), fit.importance())


@pytest.mark.parametrize("path", sorted(make.FOLDER.glob("format-*/*.nc")), ids=lambda p: p.stem)
def test_fits_saved_by_earlier_releases_give_the_answers_that_they_gave(path):
    expected, fit = np.load(path.with_suffix(".npz")), br.load(path)
    for question, answer in make.answers(fit).items():
        then = expected[question]
        if question == "raters" and path.parent.name < "format-4" and not with_classes(path):
            answer, then = answer[:, 0], then[:, 0]  # Their skill was not yet Youden's J.
        # The true class is found by refitting when asked, to the solver's tolerance.
        refitted = question == "consensus" and getattr(fit.model, "consensus", "panel") != "panel"
        assert answer == pytest.approx(then, abs=5e-4 if refitted else 1e-6, nan_ok=True), question


def with_classes(path):
    return path.stem.startswith(("dawid-skene", "ensemble"))


def test_a_fit_of_every_model_is_kept():
    assert {path.stem for path in make.FOLDER.glob("format-*/*.nc")} == set(make.FITS)


@pytest.mark.parametrize(
    "ids",
    [
        [1, "1a", 2.5],
        ["007", "NA", "ü/\0"],
        [("a", 1), ("a", 2), ("b", 1)],
        [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        list(pd.date_range("2020-01-01", periods=3, tz="UTC")),
        [2**63, 2**63 + 1, 2**70],
    ],
    ids=["mixed", "text", "tuples", "dates", "timestamps", "huge"],
)
def test_ids_and_labels_come_back_as_they_were(ids, tmp_path):
    rows = [(i, r, (a + b) % 3 > 0) for a, i in enumerate(ids) for b, r in enumerate(ids)]
    fit = br.DawidSkene().fit(
        br.Ratings.from_long(pd.DataFrame(rows, columns=["item", "rater", "label"]))
    )
    fit.save(tmp_path / "fit.nc")
    opened = br.load(tmp_path / "fit.nc")
    assert list(opened.consensus().items()) == list(fit.consensus().items())
    assert list(opened.raters().index) == list(fit.raters().index)
    assert opened.consensus().dtype == bool


def test_gold_is_not_saved_and_arviz_opens_the_file(fit, tmp_path):
    import arviz as az

    fit.save(tmp_path / "fit.nc")
    assert br.load(tmp_path / "fit.nc").data.gold is None
    assert list(az.from_netcdf(tmp_path / "fit.nc").posterior["rater"]) == list(fit.data.raters)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_an_interrupted_save_leaves_the_earlier_file_whole(fit, failure, tmp_path, monkeypatch):
    path = tmp_path / "fit.nc"
    fit.save(path)
    before = path.read_bytes()

    def write_half(self, content):
        with self.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise failure

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(type(failure)):
        fit.save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_place_that_cannot_be_written_is_named(fit, tmp_path):
    with pytest.raises(br.InputError, match="folder does not exist"):
        fit.save(tmp_path / "absent" / "fit.nc")
    with pytest.raises(br.InputError, match="not a regular file"):
        fit.save(tmp_path)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_truncated_foreign_or_pickled_file_is_refused_and_nothing_in_it_runs(fit, tmp_path):
    fit.save(tmp_path / "whole.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "whole.nc").read_bytes()[:3000])
    (tmp_path / "empty.nc").touch()
    (tmp_path / "pickled.nc").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    xr.Dataset({"x": ("n", [1.0])}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    for name in ("cut", "empty", "pickled", "foreign", "absent"):
        with pytest.raises(br.InputError, match=f"{name}.nc"):
            br.load(tmp_path / f"{name}.nc")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [("bayes_raters_format", 99, "Upgrade"), ("model", "os:system", "no model")],
)
def test_a_newer_format_or_an_unknown_model_is_explained(attribute, value, message, tmp_path):
    path = shutil.copy(make.FOLDER / "format-1" / "majority-vote.nc", tmp_path)
    with h5netcdf.File(path, "a") as file:
        file.attrs[attribute] = value
    with pytest.raises(br.InputError, match=message):
        br.load(path)


@pytest.mark.parametrize("several", [False, True], ids=["one question", "several"])
def test_a_file_with_zeroed_bytes_anywhere_is_refused(fit, several, tmp_path):
    path = tmp_path / "fit.nc"
    (br.Fits({"a": fit, "b": fit}) if several else fit).save(path)
    whole = path.read_bytes()
    stretches = [(at, at + 256) for at in range(0, len(whole), 256)]
    for start, stop in [*stretches, *((at, len(whole)) for at, _ in stretches[::10])]:
        if any(lost := whole[start:stop]):
            path.write_bytes(whole[:start] + bytes(len(lost)) + whole[stop:])
            with pytest.raises(br.InputError, match=r"fit\.nc is not a whole fit"):
                br.load(path)


def test_a_changed_or_missing_parameter_is_refused(fit, tmp_path):
    for change in h5py.Group.pop, lambda group, name: group[name].write_direct(group[name][:] / 2):
        fit.save(tmp_path / "fit.nc")
        with h5py.File(tmp_path / "fit.nc", "a") as file:
            change(file["posterior"], "clear_confusion")
        with pytest.raises(br.InputError, match="checksum"):
            br.load(tmp_path / "fit.nc")


@pytest.mark.parametrize(
    "saved",
    ["1/mrcl", "2/dawid-skene", "3/mrcl-sampled", "3/mrcl-paper", "3/dawid-skene-covariates"],
)
def test_a_fit_from_before_checksums_is_refused_without_any_one_of_its_parameters(saved, tmp_path):
    source = make.FOLDER / f"format-{saved}.nc"
    with h5py.File(source) as file:
        names = [f"posterior/{n}" for n, values in file["posterior"].items() if not values.is_scale]
        names += [name for name in ("posterior", "sample_stats") if name in file]
    for name in names:
        with h5py.File(path := shutil.copy(source, tmp_path), "a") as file:
            del file[name]
        with pytest.raises(br.InputError, match="it lacks"):
            br.load(path)
