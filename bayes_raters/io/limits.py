"""The largest input that is read. docs/input.md states these."""

from bayes_raters.common.errors import InputError
from bayes_raters.common.memory import require_memory

LABELS = 1_000
QUESTIONS = 1_000
RATERS = 1_000_000
RATINGS = 100_000_000
COLUMNS = 100_000
SPARSE_FEATURES = 20_000_000
FILE_BYTES = 2_000_000_000
WORKBOOK_BYTES = 200_000_000


def require_within(count: float, limit: int, source: str, things: str, remedy: str) -> None:
    """Refuse `source` if it has more `things` than the limit."""
    if count > limit:
        raise InputError(f"{source} has {count:,.0f} {things}; the limit is {limit:,}. {remedy}")


def require_room(rows: int, size: float, source: str) -> None:
    """Refuse a table that there is no memory to read. Unpacked, its cells have `size` bytes."""
    # Reading copies the cells, and makes about twenty arrays of codes and positions.
    remedy = "Split it, or keep only the columns that you need."
    require_memory(2 * size + 150 * rows, f"Reading {rows:,} rows of {source}", remedy)
