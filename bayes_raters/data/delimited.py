"""Text with commas, semicolons, tabs or bars between its cells."""

import csv
import io
from collections import Counter
from contextlib import suppress
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bayes_raters.data.errors import InputError
from bayes_raters.data.grid import HEAD_ROWS, find_header, from_columns, from_rows
from bayes_raters.data.table import Table

_HEAD_BYTES = 2**16


def read_delimited(data: bytes, source: str) -> Table:
    """The table in UTF-8 text."""
    # The csv module otherwise refuses a cell as long as a short document.
    csv.field_size_limit(max(csv.field_size_limit(), len(data)))
    separator = _separator(data)
    head = list(islice(_rows(data, separator), HEAD_ROWS))
    header = find_header(head, source)
    width = len(head[header])

    # Arrow is many times faster, but takes neither uneven rows nor a space before a quote.
    if f'{separator} "'.encode() not in data[:_HEAD_BYTES]:
        with suppress(pa.ArrowInvalid):
            columns = _arrow_columns(data, separator, header, width)
            if b'"' in data and header + len(columns[0]) < _lines(data):
                _refuse_stray_quotes(data, separator, source)
            return from_columns(columns, header + 1, source)
    _refuse_stray_quotes(data, separator, source)
    rows = list(_rows(data, separator))
    for number, row in enumerate(rows[header:], header + 1):
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{source}, row {number}, has {len(row)} cells under {width} headings. "
                f"Put quotes around any value that contains {separator!r}."
            )
    return from_rows(rows, header, source)


def _rows(data: bytes, separator: str, strict: bool = False) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(data: bytes) -> str:
    """The separator that gives the most rows of one width. A title misleads `csv.Sniffer`."""

    def regularity(separator: str) -> int:
        widths = Counter(map(len, islice(_rows(data, separator), HEAD_ROWS)))
        return max((rows for width, rows in widths.items() if width > 1), default=0)

    # A comma is also a decimal mark, so it loses a tie; but with no separator at all, it stands.
    scores = {s: regularity(s) for s in "\t;|," if s.encode() in data[:_HEAD_BYTES]}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _arrow_columns(data: bytes, separator: str, header: int, width: int) -> list[pa.ChunkedArray]:
    """The cells from the header down. Arrow skips lines, of which a title may have several."""
    title = _rows(data, separator)
    list(islice(title, header))
    names = [str(position) for position in range(width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            skip_rows=title.line_num, column_names=names, block_size=max(2**20, 2**12 * width)
        ),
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


def _lines(data: bytes) -> int:
    end = ord("\n" if b"\n" in data else "\r")
    return 1 + int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == end))


def _refuse_stray_quotes(data: bytes, separator: str, source: str) -> None:
    """A stray quote would take all the rows up to the next one into a single cell."""
    text = np.frombuffer(data + b"\n", np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    after = text[quotes[1::2] + 1].tobytes()
    if len(quotes) % 2 == 0 and not after.translate(None, f'"\r\n{separator}'.encode()):
        return  # Every second quote ends a cell, or is doubled.
    rows = _rows(data, separator, strict=True)
    for number in count(1):
        line = rows.line_num
        try:
            if next(rows, None) is None:
                return
        except csv.Error as error:
            # Within one line, as in `"No," she said`, no row is lost.
            if rows.line_num > line + 1:
                raise InputError(
                    f"{source}, row {number}, has a quotation mark that is not closed. "
                    "Close it or delete it."
                ) from error
