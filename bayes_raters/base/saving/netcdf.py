"""One NetCDF file per fit: arrays and JSON, never pickle. docs/saved-fits.md gives the layout."""

import json
from collections.abc import Callable
from dataclasses import fields
from datetime import date, time
from decimal import Decimal
from io import BytesIO
from os import PathLike
from typing import Any
from uuid import UUID

import h5netcdf
import h5py
import numpy as np
import pandas as pd

from bayes_raters import __version__
from bayes_raters.base.files import replacing
from bayes_raters.base.model import Model
from bayes_raters.base.saving import integrity
from bayes_raters.base.saving.migrations import FORMAT_VERSION, migrate
from bayes_raters.base.workflow.groups import Group
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.paths import user_path
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings

# Ids that JSON lacks, each with the parser of its text. A Timestamp is a date, so it goes first.
_TEXT_TYPES: dict[str, tuple[type, Callable[[str], Any]]] = {
    "timestamp": (pd.Timestamp, pd.Timestamp),
    "date": (date, date.fromisoformat),
    "time": (time, time.fromisoformat),
    "decimal": (Decimal, Decimal),
    "uuid": (UUID, UUID),
}


def write_fit(
    model: str, content: dict[str, Any], groups: dict[str, Group], path: str | PathLike[str]
) -> None:
    """Write a fit's settings, data and state, which are its `content`, and its parameters."""
    arrays: dict[str, np.ndarray] = {}
    document = json.dumps(_pack(content, arrays))
    arrays["document"] = np.frombuffer(document.encode(), np.uint8)
    own = {k: (tuple(f"{k}_{axis}" for axis in range(a.ndim)), a) for k, a in arrays.items()}
    image = BytesIO()
    with h5netcdf.File(image, "w") as file:
        file.attrs[integrity.FORMAT] = FORMAT_VERSION
        file.attrs.update(bayes_raters_version=__version__, model=model)
        for name, group in (groups | {"bayes_raters": Group(own, {})}).items():
            _write_group(file.create_group(name), group)
    with replacing(path) as scratch:
        integrity.write_with_checksum(image, scratch)


def _write_group(target: Any, group: Group) -> None:
    """Ids that are not numbers become text, for other readers. The document has the exact ids."""
    coords = {
        dim: ((dim,), ids if ids.dtype.kind in "if" else np.array([_plain(v) for v in ids], object))
        for dim, ids in group.coords.items()
    }
    for name, (dims, values) in {**coords, **group.variables}.items():
        for dim, size in zip(dims, values.shape, strict=True):
            if dim not in target.dimensions:
                target.dimensions[dim] = size
        kind = {"O": h5py.string_dtype(), "b": np.int8}.get(values.dtype.kind, values.dtype)
        variable = target.create_variable(name, dims, kind)
        if values.size:
            variable[...] = values.astype(kind, copy=False)
        if values.dtype == bool:
            variable.attrs["dtype"] = "bool"  # NetCDF has no booleans. This is xarray's convention.


def _plain(value: Any) -> str:
    return str(value).replace("\0", "")


def _read_group(file: Any, name: str) -> dict[str, np.ndarray]:
    variables = file[name].variables if name in file.groups else {}
    return {
        key: np.asarray(variable[...], variable.attrs.get("dtype"))
        for key, variable in variables.items()
        if key not in variable.dimensions
    }


def read_fit(path: str | PathLike[str], model_type: Callable[[str], type[Model]]) -> Any:
    """Open a file that has passed `require_whole`. `model_type` gives the class of a name."""
    try:
        with h5netcdf.File(user_path(path), "r") as file:
            version, kind = file.attrs[integrity.FORMAT], model_type(file.attrs["model"])
            arrays, posterior, stats = (
                _read_group(file, name) for name in ("bayes_raters", "posterior", "sample_stats")
            )
        content = _unpack(json.loads(arrays["document"].tobytes()), arrays)
        content |= {"posterior": posterior, "sample_stats": stats}
        unchecked = version in integrity.UNCHECKED_FORMATS
        if unchecked and (absent := integrity.lacking(version, kind.name, content)):
            raise integrity.damaged(path, f"it lacks {listing(absent)}")
        migrate(version, kind.name, content)
        model = kind(**content["settings"])
        return kind.fit_type()(model, content["data"], posterior, content["state"], stats)
    except InputError:
        raise
    except integrity.UNREADABLE as error:
        raise integrity.damaged(path) from error


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """A JSON form of `value`, with its numeric arrays moved to `arrays`."""

    def tagged(kind: str, *parts: Any) -> dict[str, Any]:
        return {kind: [_pack(part, arrays) for part in parts]}

    match value:
        case np.generic():
            return _pack(value.item(), arrays)
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_pack(entry, arrays) for entry in value]
        case tuple():
            return tagged("tuple", *value)
        case dict():
            return tagged("dict", list(value), list(value.values()))
        case np.ndarray():
            name = f"array{len(arrays)}"
            arrays[name] = value
            return {"array": [name]}
        case pd.Index() | pd.Series():
            return tagged(*_column(value))
        case pd.DataFrame():
            if all(dtype == np.float64 for dtype in value.dtypes):
                return tagged("block", value.to_numpy(float), value.index, value.columns)
            return tagged("frame", {name: pd.Index(value[name]) for name in value}, value.index)
        case Items() | Ratings():
            record = Items if isinstance(value, Items) else Ratings
            return tagged(record.__name__, {f.name: getattr(value, f.name) for f in fields(record)})
        case _ if value is pd.NA or value is pd.NaT:
            return None
        case _ if hasattr(value, "indptr"):
            return tagged("sparse", value.data, value.indices, value.indptr, value.shape)
    for name, (kind, _) in _TEXT_TYPES.items():
        if isinstance(value, kind):
            return tagged(name, str(value))
    raise InputError(f"Cannot save the value {value!r}. Use text or numbers for ids and labels.")


def _column(values: pd.Index | pd.Series) -> tuple[Any, ...]:
    if isinstance(values, pd.Series):
        return "series", pd.Index(values, tupleize_cols=False), values.index
    if isinstance(values, pd.CategoricalIndex):
        return "categories", values.codes, values.categories, values.ordered, values.name
    numeric = isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf"
    return "index", values.to_numpy() if numeric else values.tolist(), values.name


def _sparse(data: np.ndarray, indices: np.ndarray, starts: np.ndarray, shape: Any) -> Any:
    from scipy.sparse import csr_array

    matrix = csr_array((data, indices, starts), shape=shape)
    matrix.check_format()
    return matrix


_BUILDERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda *parts: parts,
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "index": lambda values, name: pd.Index(values, name=name, tupleize_cols=False),
    "categories": lambda codes, categories, ordered, name: pd.CategoricalIndex(
        pd.Categorical.from_codes(codes, categories, ordered), name=name
    ),
    "series": pd.Series,
    "block": pd.DataFrame,
    "frame": pd.DataFrame,
    "sparse": _sparse,
    "Items": lambda parts: Items(**parts),
    "Ratings": lambda parts: Ratings(**parts),
} | {name: parse for name, (_, parse) in _TEXT_TYPES.items()}


def _unpack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_unpack(entry, arrays) for entry in value]
    if not isinstance(value, dict):
        return value
    ((kind, parts),) = value.items()
    return arrays[parts[0]] if kind == "array" else _BUILDERS[kind](*_unpack(parts, arrays))
