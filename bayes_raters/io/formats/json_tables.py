"""JSON as a table."""

import json
from typing import Any

import pandas as pd

from bayes_raters.io.names import named
from bayes_raters.io.table import Table


def read_json(data: bytes, source: str) -> Table:
    """A list of objects, an object on each line, or one object of columns or of rows."""
    try:
        content = _loads(data)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        content = []
        for number, line in enumerate(data.splitlines(), 1):
            try:
                content += [_loads(line)] if line.strip() else []
            except json.JSONDecodeError as error:
                raise ValueError(f"line {number} is not one object ({error.msg})") from error
    table = Table(pd.DataFrame(), source, from_file=True)
    if isinstance(content, dict):
        parts = {key: part for key, part in content.items() if isinstance(part, dict | list)}
        lists = [key for key, part in parts.items() if isinstance(part, list)]
        columns = named(content, "item") or (named(content, "rater") and named(content, "label"))
        if len(parts) == len(content) > 1 and columns:
            return table.having(pd.DataFrame(content, dtype=object))
        if len(parts) == len(content) and len(lists) != 1:
            return _keyed(content, table)
        if len(lists) == 1 and _are_records(content[lists[0]]) and not named(content, "item"):
            table.leave([key for key in content if key != lists[0]])
            content = content[lists[0]]
        else:
            content = [content]
    if not _are_records(content):
        raise ValueError("it is not a list of objects")
    # As objects, long ids beside a null are not rounded to floats.
    return table.having(pd.DataFrame(content, dtype=object))


def _keyed(content: dict[str, Any], table: Table) -> Table:
    """A row for each key, which is its id in a column with no heading."""
    rows = [{"labels": row} if _are_records(row) else row for row in content.values()]
    rows = [row if isinstance(row, dict) else dict(enumerate(row, 1)) for row in rows]
    frame = pd.DataFrame(rows, dtype=object)
    frame.insert(0, "Unnamed: 0", list(content), allow_duplicates=True)
    return Table(frame, table.source, from_file=True, nested=True)


def _are_records(content: Any) -> bool:
    return isinstance(content, list) and {type(record) for record in content} == {dict}


def _loads(data: bytes) -> Any:
    content = json.loads(data)
    if b"\\ud" in data or b"\\uD" in data:
        # A text that was cut short may end in half an emoji, which no table can hold.
        content = json.loads(json.dumps(content, ensure_ascii=False).encode(errors="replace"))
    return content
