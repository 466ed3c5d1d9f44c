"""Files as tables: delimited text, workbooks, Parquet and JSON, and several files as one."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.common.paths import user_path
from bayes_raters.io import limits
from bayes_raters.io.formats.delimited import read_delimited
from bayes_raters.io.formats.grid import refuse_second_header
from bayes_raters.io.formats.json_tables import read_json
from bayes_raters.io.formats.workbooks import WORKBOOKS, Workbook
from bayes_raters.io.names import named
from bayes_raters.io.table import Table


def is_path(source: Any) -> bool:
    """Whether a table or matrix was given as a file."""
    return isinstance(source, str | PathLike)


def existing(source: str | PathLike[str]) -> Path:
    """The path of a file or folder that is there and is within the limit on size."""
    path = user_path(source)
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        raise InputError(f"There is no file {str(source)[:300]!r}. Check the path.") from error
    _require_size(size, path)
    return path


def is_workbook(path: Any) -> bool:
    """Whether the file's name is that of a spreadsheet."""
    return path.suffix.lower() in WORKBOOKS


def read_table(
    source: Any,
    kind: str,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool = True,
) -> Table:
    """The table of ratings, items, raters or gold in a file, by the file's extension."""
    path: Any = source if isinstance(source, zipfile.Path) else existing(source)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if sheet is not None and not is_workbook(path):
        raise InputError(f"{path} is not a workbook, so it has no sheets. Drop {option('sheet')}.")
    if path.is_dir() or suffix == ".zip":
        with _reading(path, "a folder or zip archive"):
            files = _files(path if path.is_dir() else zipfile.Path(path))
        tables = {f: read_table(f, kind, None, encoding, separator, header) for f in files}
        table = _as_one(tables, str(path), kind)
    elif is_workbook(path):
        table = Workbook.open(path, header).table(kind, sheet)
    elif suffix in (".parquet", ".pq"):
        with _reading(path, "Parquet"), path.open("rb") as file:
            _check_parquet(file, str(path))
            frame = pd.read_parquet(file, dtype_backend="numpy_nullable", use_threads=False)
        if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
            frame = frame.reset_index(allow_duplicates=True)
        table = _numbered(Table(frame, str(path), from_file=True))
    elif suffix in (".json", ".jsonl", ".ndjson"):
        with _reading(path, "JSON"):
            table = _numbered(read_json(_utf8(path, encoding), str(path)))
    else:
        table = read_delimited(_utf8(path, encoding), str(path), separator, header)
    if kind != "ratings":  # An export of ratings may rightly have several headers.
        refuse_second_header(table)
    return table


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


def _files(folder: Any) -> list[Any]:
    """The files in a folder or archive, without those that an operating system adds."""
    found = sorted((p for p in folder.iterdir() if not p.name.startswith((".", "__"))), key=str)
    if len(found) == 1 and found[0].is_dir():
        return _files(found[0])
    if not found or any(path.is_dir() or path.suffix == ".zip" for path in found):
        raise InputError(f"{folder} is a folder that is empty or holds others. Give a file in it.")
    return found


def _as_one(tables: dict[Any, Table], source: str, kind: str) -> Table:
    """Files with the same columns as one table. Where none names the raters, each file is one."""
    first, *others = tables.values()
    if not others:
        return first
    if odd := [t.source for t in others if set(t.columns) != set(first.columns)]:
        raise InputError(
            f"The files in the folder {source} differ in their columns: "
            f"{listing([first.source, odd[0]])}. Give one file, or a folder of one file per rater."
        )
    per_rater = kind == "ratings" and not named(first.columns, "rater", 2)
    frames = []
    for path, table in tables.items():
        frame = table.frame.set_axis([f"{row} of {path.name}" for row in table.frame.index])
        name = Path(path.name.removesuffix(".gz")).stem
        frames.append(frame.assign(rater=name) if per_rater else frame)
    return replace(first, frame=pd.concat(frames), source=source)


@contextmanager
def _reading(path: Any, form: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        reason = " ".join(str(error).split())[:150]
        raise InputError(f"Cannot read {path} as {form}: {reason}. Export it again.") from error


def _require_size(size: int, path: Any) -> None:
    limit = limits.WORKBOOK_BYTES if is_workbook(path) else limits.FILE_BYTES
    limits.require_within(size, limit, str(path), "bytes", "Keep only the columns that you need.")


def _check_parquet(file: Any, source: str) -> None:
    """A small file can stand for any number of rows, so its size is judged by its first few."""
    from pyarrow.parquet import ParquetFile

    parquet = ParquetFile(file)
    rows = parquet.metadata.num_rows
    limits.require_within(rows, limits.RATINGS, source, "rows", "Split it.")
    if first := next(parquet.iter_batches(100, use_threads=False), None):
        limits.require_room(rows, rows * first.nbytes / len(first), source)


def _unpacked(path: Any) -> bytes:
    """A file's bytes, read in pieces so that one that is too large is refused early."""
    pieces, size, lines = [], 0, 0
    with _reading(path, "text"), path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
        while piece := stream.read(2**24):
            pieces.append(piece)
            size, lines = size + len(piece), lines + piece.count(b"\n")
            _require_size(size, path)
            limits.require_room(lines, size, str(path))
    return b"".join(pieces)


def _utf8(path: Any, encoding: str | None) -> bytes:
    data = _unpacked(path)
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


def _numbered(table: Table) -> Table:
    frame = Table.of(table.frame, table.source).frame
    return table.having(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)))
