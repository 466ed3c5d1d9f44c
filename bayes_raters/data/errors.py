"""The error that a user can mend."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Data, a setting or a file cannot be used. The message names the cause and the remedy."""


def listing(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values for a message."""
    first = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", …" if len(first) > most else "")


def option(name: str) -> str:
    """A reading option as Python and the command line spell it."""
    return f"{name}= (--{name.replace('_', '-')})"
