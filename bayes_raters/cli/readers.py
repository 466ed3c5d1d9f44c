"""The commands that answer a reader study."""

from collections.abc import Callable

COMMANDS: list[Callable[..., None]] = []
