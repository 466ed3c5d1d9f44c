"""The error that a user can mend."""

import shlex
from collections.abc import Iterable
from itertools import islice
from typing import Any


class InputError(ValueError):
    """Data, a setting or a file cannot be used. The message names the cause and the remedy."""


def listing(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values for a message."""
    first = [repr(str(value)[:60]) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", …" if len(first) > most else "")


def counted(count: Any, thing: str) -> str:
    """A number of things: "1 row" or "2,000 rows"."""
    return f"{count:,} {thing}" + ("" if count == 1 else "s")


def option(name: str) -> str:
    """A reading option as Python and the command line spell it."""
    return f"{name}= (--{name.replace('_', '-')})"


def setting(**values: Any) -> str:
    """Options with their values, ready to be pasted into Python or a shell.

    >>> print(setting(header=False, item=["doc", "a b"]))
    header=False, item=['doc', 'a b'] (--no-header --item 'doc,a b')
    """
    arguments, flags = [], []
    for name, value in values.items():
        texts = [str(each) for each in (value if isinstance(value, list) else [value])]
        row = ",".join(f'"{text}"' if "," in text else text for text in texts)
        flag = name.replace("_", "-")
        arguments.append(f"{name}={value!r}")
        takes_a_list = isinstance(value, list) or name in ("item", "label")
        shown = shlex.quote(row if takes_a_list else texts[0])
        flags.append(f"--no-{flag}" if value is False else f"--{flag} {shown}")
    return f"{', '.join(arguments)} ({' '.join(flags)})"
