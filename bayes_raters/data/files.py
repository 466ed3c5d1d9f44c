"""Files as tables: delimited text, workbooks, Parquet and JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.data import limits
from bayes_raters.data.delimited import read_delimited
from bayes_raters.data.errors import InputError, option
from bayes_raters.data.paths import user_path
from bayes_raters.data.table import Table
from bayes_raters.data.workbooks import WORKBOOKS, Workbook


def is_path(source: Any) -> bool:
    """Whether a table or matrix was given as a file."""
    return isinstance(source, str | PathLike)


def existing(source: str | PathLike[str]) -> Path:
    """The path of a file that is there and is within the limit on size."""
    path = user_path(source)
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        raise InputError(f"There is no file {str(source)[:300]!r}. Check the path.") from error
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file in it.")
    limit = limits.WORKBOOK_BYTES if is_workbook(path) else limits.FILE_BYTES
    limits.require_within(size, limit, str(path), "bytes", "Keep only the columns that you need.")
    return path


def is_workbook(path: Path) -> bool:
    """Whether the file's name is that of a spreadsheet."""
    return path.suffix.lower() in WORKBOOKS


def read_table(
    source: str | PathLike[str], kind: str, sheet: str | None = None, encoding: str | None = None
) -> Table:
    """The table of ratings, items, raters or gold in a file, by the file's extension."""
    path = existing(source)
    suffix = path.suffix.lower()
    if is_workbook(path):
        return Workbook.open(path).table(kind, sheet)
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheets. Drop {option('sheet')}.")
    if suffix in (".parquet", ".pq"):
        with _reading(path, "Parquet"):
            frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
        if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
            frame = frame.reset_index(allow_duplicates=True)
        return _numbered(frame, path, kind)
    data = _utf8(path, encoding)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _numbered(_records(data, path), path, kind)
    return read_delimited(data, str(path))


def read_matrix(source: str | PathLike[str]) -> Any:
    """A matrix saved by `numpy.save` or `scipy.sparse.save_npz`. No code in the file is run."""
    path = existing(source)
    if path.suffix.lower() not in (".npy", ".npz"):
        raise InputError(f"{path} is not a .npy or .npz file. Give a table as {option('items')}.")
    with _reading(path, "a matrix saved as .npy or sparse .npz"):
        if path.suffix.lower() == ".npz":
            from scipy.sparse import load_npz

            return load_npz(path)
        return np.load(path, allow_pickle=False)


@contextmanager
def _reading(path: Path, form: str) -> Iterator[None]:
    from zipfile import BadZipFile

    try:
        yield
    except (OSError, ValueError, EOFError, BadZipFile, RecursionError) as error:
        reason = " ".join(str(error).split())[:150]
        raise InputError(f"Cannot read {path} as {form}: {reason}. Export it again.") from error


def _utf8(path: Path, encoding: str | None) -> bytes:
    with _reading(path, "text"):
        data = path.read_bytes()
    if encoding is not None or not data.isascii():
        try:
            # Files that were joined end to end have the byte-order mark of each.
            data = data.decode(str(encoding or "utf-8")).replace("\ufeff", "").encode()
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as CSV UTF-8, or "
                f"give its {option('encoding')}, such as cp1252 or utf-16."
            ) from error
    if not data or data.isspace():
        raise InputError(f"{path} is empty. Export it again.")
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise InputError(
            f"{path}, line {line}, has a NUL character. Remove it, or give the file's "
            f"{option('encoding')}, such as utf-16-le."
        )
    return data


def _numbered(frame: pd.DataFrame, path: Path, kind: str) -> Table:
    frame = Table.of(frame, kind).frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Table(frame, str(path), from_file=True)


def _records(data: bytes, path: Path) -> pd.DataFrame:
    """A JSON list of objects, or an object on each line."""
    with _reading(path, "JSON"):
        if data.lstrip().startswith(b"["):
            records = json.loads(data)
        else:
            records = []
            for number, line in enumerate(data.splitlines(), 1):
                try:
                    records += [json.loads(line)] if line.strip() else []
                except json.JSONDecodeError as error:
                    raise ValueError(f"line {number} is not one object ({error.msg})") from error
        if not all(isinstance(record, dict) for record in records):
            raise ValueError("it is not a list of objects")
        if len(records) == 1 and all(isinstance(v, dict | list) for v in records[0].values()):
            raise ValueError("it holds an object of columns, not a list of objects")
        if b"\\ud" in data or b"\\uD" in data:
            # A text that was cut short may end in half an emoji, which no table can hold.
            records = json.loads(json.dumps(records, ensure_ascii=False).encode(errors="replace"))
    # As objects, long ids beside a null are not rounded to floats.
    return pd.DataFrame(records, dtype=object)
