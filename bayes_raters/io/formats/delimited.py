"""Text with commas, semicolons, tabs or bars between its cells."""

import csv
import io
import re
from collections import Counter
from itertools import count, islice
from typing import Any

import pandas as pd

from bayes_raters.common.errors import InputError, option
from bayes_raters.io.formats.grid import HEAD_ROWS, find_header, from_grid
from bayes_raters.io.table import Table


def read_delimited(data: bytes, source: str, separator: str | None, header: bool) -> Table:
    """The table in UTF-8 text."""
    # The csv module otherwise refuses a cell as long as a short document.
    csv.field_size_limit(max(csv.field_size_limit(), len(data)))
    separator = "\t" if separator in ("tab", r"\t") else separator or _separator(data)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"{option('separator')} takes one character, or the word tab.")
    style: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True}
    if b'"' in data and _quotes_are_text(data, source, style):
        style["quoting"] = csv.QUOTE_NONE
    head = list(islice(_rows(data, style), HEAD_ROWS))
    top = find_header(head, source) if header else None
    width = max(map(len, head))
    try:
        grid = pd.read_csv(
            io.BytesIO(data), header=None, names=range(width), dtype="str", na_values=[""],
            keep_default_na=False, skip_blank_lines=False, **style,
        )  # fmt: skip
    except pd.errors.ParserError as error:
        problem = f"{source} has uneven rows ({str(error).strip()})"
    else:
        headings = width if top is None else len(head[top])
        if not len(beyond := grid.iloc[top:, headings:].dropna(how="all")):
            return from_grid(grid, top, source)
        problem = f"{source}, row {beyond.index[0] + 1}, has more cells than headings"
    raise InputError(
        f"{problem}. Put quotes around any value that contains {separator!r}, or give the "
        f"{option('separator')}."
    )


def _rows(data: bytes, style: dict[str, Any]) -> Any:
    return csv.reader(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=""), **style)


def _separator(data: bytes) -> str:
    """The separator that gives the most rows of one width. A title misleads `csv.Sniffer`."""
    lines = re.sub(rb'(?<![^\s,;|])"([^"]|"")*"', b"", data[: 2**20]).splitlines()[:HEAD_ROWS]

    def regularity(separator: str) -> tuple[int, int]:
        counts = Counter(filter(None, (line.count(separator.encode()) for line in lines)))
        return max(counts.values(), default=0), counts.total()

    # A comma is also a decimal mark, so it loses a tie; but with no separator at all, it stands.
    best = max("\t;|,", key=regularity)
    return best if regularity(best)[0] else ","


def _quotes_are_text(data: bytes, source: str, style: dict[str, Any]) -> bool:
    """Whether quotes that run over several lines are only text, as in most files with tabs.

    A stray quote would take all the rows up to the next one into a single cell.
    """
    lines, separator = data.splitlines(), style["delimiter"]
    if not any(line.count(b'"') % 2 for line in lines):
        return False
    widths = {line.count(separator.encode()) for line in lines if line.strip()}
    if separator == "\t" and len(widths) == 1 and widths != {0}:
        return True
    rows = _rows(data, style | {"strict": True})
    for number in count(1):
        first = rows.line_num
        try:
            if (cells := next(rows, None)) is None:
                break
            # Lines that each have a whole row's cells were not meant as one cell.
            stray = len(cells) > 2 and widths == {len(cells) - 1}
        except csv.Error:
            stray = True
        # Within one line, as in `"No," she said`, no row is lost.
        if stray and rows.line_num > first + 1:
            raise InputError(
                f"{source}, row {number}, has a quotation mark that is not closed. "
                "Close it or delete it."
            )
    return False
