"""The fits of several questions in one NetCDF file: a group for each, laid out as its own file."""

import json
from collections.abc import Callable, Mapping
from io import BytesIO
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5netcdf
import h5py

from bayes_raters.base.files import replacing
from bayes_raters.common.errors import InputError
from bayes_raters.common.paths import user_path

_NAMES = "bayes_raters_questions"


def write_bundle(fits: Mapping[Any, Any], path: str | PathLike[str]) -> None:
    """Write each question's fit as it saves itself, under ``question_0``, ``question_1`` and on."""
    image = BytesIO()  # HDF5 can crash on a full disk, so Python does the writing.
    with replacing(path) as scratch:
        with h5netcdf.File(image, "w") as file:
            file.attrs[_NAMES] = json.dumps(list(fits))
            for number, fit in enumerate(fits.values()):
                fit.save(scratch)
                with h5netcdf.File(scratch, "r") as own:
                    _copy(own, file.create_group(f"question_{number}"))
        scratch.write_bytes(image.getbuffer())


def read_bundle[T](path: str | PathLike[str], read: Callable[[Path], T]) -> dict[Any, T] | None:
    """Each question's fit, as `read` opens its own file; None if the file is not of this kind."""
    try:
        file = h5netcdf.File(user_path(path), "r")
    except (OSError, KeyError, ValueError, RuntimeError):
        return None
    with file:
        if _NAMES not in file.attrs:
            return None
        fits = {}
        with TemporaryDirectory() as folder:
            scratch = Path(folder, "question.nc")
            for number, name in enumerate(_names(file, path)):
                image = BytesIO()
                try:
                    with h5netcdf.File(image, "w") as own:
                        _copy(file[f"question_{number}"], own)
                except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
                    raise _damaged(path) from error
                scratch.write_bytes(image.getbuffer())
                try:
                    fits[name] = read(scratch)
                except InputError as error:
                    raise InputError(str(error).replace(str(scratch), str(path))) from error
        return fits


def _names(file: Any, path: str | PathLike[str]) -> list[Any]:
    try:
        return list(dict.fromkeys(json.loads(file.attrs[_NAMES])))
    except (TypeError, ValueError) as error:
        raise _damaged(path) from error


def _damaged(path: str | PathLike[str]) -> InputError:
    return InputError(f"{path} is not a whole fit saved by bayes-raters. Copy it or save it again.")


def _copy(source: Any, target: Any) -> None:
    target.attrs.update(source.attrs)
    target.dimensions = {name: dimension.size for name, dimension in source.dimensions.items()}
    for name, variable in source.variables.items():
        text = variable.dtype in (str, object)
        kind = h5py.string_dtype() if text else variable.dtype
        copy = target.create_variable(name, variable.dimensions, kind)
        if all(variable.shape):
            copy[...] = variable[...]
        copy.attrs.update(variable.attrs)
    for name, group in source.groups.items():
        _copy(group, target.create_group(name))
