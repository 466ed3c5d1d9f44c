"""Files as tables: delimited text, workbooks, Parquet and JSON."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayes_raters.data import limits
from bayes_raters.data.errors import InputError, option
from bayes_raters.data.grid import HEAD_ROWS, find_header, from_columns, from_rows
from bayes_raters.data.table import Table
from bayes_raters.data.workbooks import WORKBOOKS, Workbook

_HEAD_CHARACTERS = 2**16


def is_path(source: Any) -> bool:
    """Whether a table or matrix was given as a file."""
    return isinstance(source, str | PathLike)


def existing(source: str | PathLike[str]) -> Path:
    """The path of a file that is there and is within the limit on size."""
    path = Path(source).expanduser()
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {source}. Check the path.")
    limit = limits.WORKBOOK_BYTES if is_workbook(path) else limits.FILE_BYTES
    limits.require_within(
        path.stat().st_size, limit, str(path), "bytes", "Keep only the columns that you need."
    )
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
        table = Table.of(frame, kind)
        if table.has_own_index:
            frame = table.frame.reset_index(allow_duplicates=True)
        return _numbered(frame, path, kind)
    data = _utf8(path, encoding)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _numbered(_records(data, path), path, kind)
    with _reading(path, "a table"):
        return _delimited(data, str(path))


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
    except InputError:
        raise
    except (OSError, ValueError, EOFError, csv.Error, BadZipFile, RecursionError) as error:
        reason = " ".join(str(error).split())[:150]
        raise InputError(f"Cannot read {path} as {form}: {reason}. Export it again.") from error


def _utf8(path: Path, encoding: str | None) -> bytes:
    with _reading(path, "text"):
        data = path.read_bytes()
    if encoding is not None or not data.isascii():
        try:
            data = data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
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
    # As objects, long ids beside a null are not rounded to floats.
    return pd.DataFrame(records, dtype=object)


def _rows(data: bytes, separator: str, strict: bool = False) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), min(len(data), limits.FILE_BYTES)))
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _delimited(data: bytes, source: str) -> Table:
    def regularity(separator: str) -> int:
        if separator.encode() not in data[:_HEAD_CHARACTERS]:
            return 0
        widths = Counter(len(row) for row in islice(_rows(data, separator), HEAD_ROWS))
        return max((count for width, count in widths.items() if width > 1), default=0)

    # A comma is also a decimal mark, so it loses a tie; but with no separator at all, it stands.
    scores = {separator: regularity(separator) for separator in "\t;|,"}
    separator = max(scores, key=scores.__getitem__) if any(scores.values()) else ","
    head = list(islice(_rows(data, separator), HEAD_ROWS))
    header = find_header(head, source)

    # Arrow is many times faster than the csv module, but takes only rows of one length.
    if f'{separator} "'.encode() not in data[:_HEAD_CHARACTERS] and all(
        len(row) == len(head[header]) for row in head[:header]
    ):
        with suppress(pa.ArrowInvalid):
            columns = _arrow_columns(data, separator, len(head[header]))
            # An unclosed quote takes the rest of the file, up to its last line end, as one cell.
            if not str(columns[-1][-1]).endswith(("\n", "\r")):
                return from_columns([cells[header:] for cells in columns], header + 1, source)
    rows = _rows(data, separator, strict=b'"' in data and data.count(b'"') % 2 == 1)
    read: list[list[str]] = []
    try:
        read.extend(rows)
    except csv.Error as error:
        raise InputError(
            f"{source}, row {len(read) + 1}, has a quotation mark that is not closed. "
            "Close it, or save the file again from a spreadsheet."
        ) from error
    for number, row in enumerate(read[header:], header + 1):
        if any(cell.strip() for cell in row[len(head[header]) :]):
            raise InputError(
                f"{source}, row {number}, has {len(row)} cells under {len(head[header])} headings. "
                f"Put quotes around any value that contains {separator!r}."
            )
    return from_rows(read, header, source)


def _arrow_columns(data: bytes, separator: str, width: int) -> list[pa.ChunkedArray]:
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, block_size=max(2**20, 2**12 * width)),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=b'"' in data, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    ).columns
