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
from bayes_raters.base.saving import integrity
from bayes_raters.base.saving.migrations import FORMAT_VERSION
from bayes_raters.common.errors import InputError
from bayes_raters.common.paths import user_path

_NAMES = "bayes_raters_questions"


def write_bundle(fits: Mapping[Any, Any], path: str | PathLike[str]) -> None:
    """Write each question's fit as it saves itself, under ``question_0``, ``question_1`` and on."""
    image = BytesIO()
    with replacing(path) as scratch:
        with h5netcdf.File(image, "w") as file:
            file.attrs[integrity.FORMAT] = FORMAT_VERSION
            file.attrs[_NAMES] = json.dumps(list(fits))
            for number, fit in enumerate(fits.values()):
                fit.save(scratch)
                with h5netcdf.File(scratch, "r") as own:
                    _copy(own, file.create_group(f"question_{number}"))
        integrity.write_with_checksum(image, scratch)


def read_bundle[T](path: str | PathLike[str], read: Callable[[Path], T]) -> dict[Any, T] | None:
    """Each question's fit, as `read` opens its own file; None if the file is not of this kind."""
    with h5py.File(user_path(path)) as plain:
        if _NAMES not in plain.attrs:
            return None
    fits = {}
    with h5netcdf.File(user_path(path), "r") as file, TemporaryDirectory() as folder:
        scratch = Path(folder, "question.nc")
        for number, name in enumerate(json.loads(file.attrs[_NAMES])):
            image = BytesIO()
            with h5netcdf.File(image, "w") as own:
                _copy(file[f"question_{number}"], own)
            scratch.write_bytes(image.getbuffer())
            try:
                fits[name] = read(scratch)
            except InputError as error:
                raise InputError(str(error).replace(str(scratch), str(path))) from error
    return fits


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
