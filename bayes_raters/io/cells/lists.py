"""Cells that hold a list or a record."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd


def parsed(cell: Any) -> Any:
    """A cell as the list or record that it spells in JSON, Python or NumPy; else as it is."""
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            gaps = r"(?<=')\s+(?=')" if "'" in cell else r"(?<=[\d.])\s+(?=[\d-])"
            return ast.literal_eval(re.sub(gaps, ",", cell.strip()))
    return cell


def listed(cell: Any) -> list[Any]:
    """A cell as a list: its own, an empty one for a blank, or one of its one value."""
    return cell if isinstance(cell, list) else [] if pd.isna(cell) is True else [cell]
