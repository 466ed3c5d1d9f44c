"""The sheets of a workbook as tables."""

from __future__ import annotations

import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_raters.common.errors import InputError, listing, option
from bayes_raters.io.formats.grid import find_header, from_grid
from bayes_raters.io.names import named, plain
from bayes_raters.io.table import Table

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_KINDS = ("ratings", "items", "raters", "gold")
_NOTES = ("notes", "readme", "instructions", "codebook", "legend", "info", "about", "summary")
# A program that writes a formula leaves out its value. Only a text may be empty.
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


@dataclass(frozen=True)
class Workbook:
    """An open workbook."""

    path: Path
    book: Any
    header: bool = True

    @classmethod
    def open(cls, path: Path, header: bool = True) -> Workbook:
        """Open a file of one of the `WORKBOOKS` formats."""
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            _refuse_uncalculated(path)
            with path.open("rb") as file:
                return cls(path, CalamineWorkbook.from_filelike(file), header)
        except (CalamineError, OSError, zipfile.BadZipFile) as error:
            raise _unreadable(path, error) from error

    def sheet_named(self, name: str) -> str | None:
        """The sheet with this name in any letter case, or None."""
        names = self.book.sheet_names
        return name if name in names else next((n for n in names if plain(n) == plain(name)), None)

    def table(self, kind: str, sheet: str | None = None) -> Table:
        """The sheet asked for, else the one named for this kind of table, else the only table."""
        if found := self.sheet_named(kind if sheet is None else sheet):
            return self._read(found)
        if sheet is not None:
            raise InputError(
                f"{self.path} has no sheet {sheet!r}. "
                f"Give {option('sheet')} one of: {listing(self.book.sheet_names, 12)}."
            )
        shown = [s.name for s in self.book.sheets_metadata if "Hidden" not in str(s.visible)]
        names = [name for name in shown if plain(name) not in (*_KINDS, *_NOTES)] or shown
        tables = {}
        for name in names if len(names) > 1 else ():
            with suppress(InputError):
                if len((table := self._read(name)).columns) > 1:
                    tables[name] = table
        if not tables:
            return self._read(names[0])
        if len(tables) > 1 and kind == "ratings":
            long = {n: t for n, t in tables.items() if _has(t, "rater") and _has(t, "label")}
            tables = long or tables
        if len(tables) > 1:
            remedy = f", or choose one with {option('sheet')}" if kind == "ratings" else ""
            raise InputError(
                f"{self.path} has several sheets that could hold the {kind}: "
                f"{listing(tables, 12)}. Name the right one {kind!r}{remedy}."
            )
        return next(iter(tables.values()))

    def _read(self, name: str) -> Table:
        from python_calamine import CalamineError

        try:
            sheet = self.book.get_sheet_by_name(name, load_merged_cells=True)
            rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
        except CalamineError as error:
            raise _unreadable(self.path, error) from error
        source = str(self.path)
        if len(self.book.sheet_names) > 1:
            source += f", sheet {name!r}"
        header = find_header(rows, source) if self.header else None
        grid = pd.DataFrame(rows, dtype="str")
        # A merged cell below the header stands for each of the cells that it covers.
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
            if (header is None or header < top) and top < len(rows) and left < len(rows[top]):
                grid.iloc[top : bottom + 1, left : right + 1] = rows[top][left]
        return from_grid(grid.where(grid != ""), header, source)


def _refuse_uncalculated(path: Path) -> None:
    """A formula with no saved value would be read as a blank."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as parts:
            for name in parts.namelist():
                if "worksheets/" in name and (cell := _UNCALCULATED.search(parts.read(name))):
                    raise InputError(
                        f"{path}, cell {cell[1].decode()}, has a formula that was never "
                        "calculated. Open the workbook in a spreadsheet program and save it."
                    )


def _has(table: Table, role: str) -> bool:
    return bool(named(table.columns, role))


def _text(cell: Any) -> str:
    """A cell as a CSV file would have it, so that one set of rules reads both."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return str(cell).strip()


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(f"Cannot read {path} as a workbook: {error}. Save it again as .xlsx or CSV.")
