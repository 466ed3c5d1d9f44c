"""Numbers and names in sentences."""

from collections.abc import Iterable
from textwrap import fill


def paragraph(text: str) -> str:
    """Text wrapped for a terminal, with models' names kept whole."""
    return fill(text, 100, break_on_hyphens=False)


def counted(number: int, noun: str) -> str:
    """Such as "1 rater" or "1,200 items"."""
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def in_words(names: Iterable[object], most: int | None = None) -> str:
    """Names as a sentence lists them, with any beyond the `most` only counted."""
    shown = [str(name) for name in names]
    if most is not None and len(shown) > most + 1:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
