import pytest


@pytest.fixture
def write(tmp_path):
    """Write text to a file, and give its path."""

    def write(text, name="ratings.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    """Write sheets of rows to a workbook, and give its path."""

    def workbook(merge=None, **sheets):
        from openpyxl import Workbook

        book = Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if merge:
            book.worksheets[0].merge_cells(merge)
        book.save(tmp_path / "study.xlsx")
        return tmp_path / "study.xlsx"

    return workbook
