"""The largest input that is read. docs/input.md states these."""

from bayes_raters.common.errors import InputError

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
