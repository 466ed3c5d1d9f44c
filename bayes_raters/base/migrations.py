"""What a fit saved in each earlier format needs, to give the answers that it gave."""

from typing import Any


def _from_format_1(model: str, content: dict[str, Any]) -> None:
    if model == "mrcl":
        content["settings"]["consensus"] = "panel"
        content["state"]["seats"] = content["data"].rater_counts


_STEPS = [_from_format_1]

FORMAT_VERSION = len(_STEPS) + 1


def migrate(version: int, model: str, content: dict[str, Any]) -> None:
    """Bring a fit's settings, data and state from this format to the current one, in place."""
    for step in _STEPS[version - 1 :]:
        step(model, content)
