"""Whether a saved fit is whole: by its checksum or, in formats 1 to 3, by the arrays it has.

The checksum is of the file's bytes, and follows them, where NetCDF's readers do not look. It is
checked before the content is read, since HDF5 can loop for ever on a damaged file.
"""

from collections.abc import Mapping
from hashlib import sha256
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bayes_raters.base.saving.migrations import FORMAT_VERSION
from bayes_raters.common.errors import InputError
from bayes_raters.common.paths import user_path

FORMAT = "bayes_raters_format"
UNCHECKED_FORMATS = 1, 2, 3
UNREADABLE = OSError, KeyError, TypeError, ValueError, RuntimeError
"""What HDF5, and the rebuilding of a fit, raise for a foreign or damaged file."""

_MARK = b"\nbayes-raters sha256 "
_TRAILER = len(_MARK) + 64

_REGRESSION = "mean_weights", "weights", "mean_intercept", "intercepts"

# Formats 1 to 3 have all of each of these sets of parameters, or none of it.
_TOGETHER = [
    *({f"{k}_effects", f"{k}_scale"} for k in ("item", "group", "team", "caseload", "covariate")),
    *({f"{k}_weights", f"{k}_scale"} for k in ("curve", "word")),
    {"attribute_weights", "attribute_intercepts", "attribute_intercept_scale"},
    {"mean_spacing", "spacing", "spacing_scale"},
    {"hard_share", "habit"},
    {"typical_confusion", "shared_error", "hardness"},
]


def damaged(path: str | PathLike[str], reason: str = "") -> InputError:
    """The refusal of a file that is not whole."""
    return InputError(
        f"{path} is not a whole fit saved by bayes-raters{reason and ': '}{reason}. "
        "Copy it or save it again."
    )


def write_with_checksum(image: BytesIO, path: Path) -> None:
    """Write a file that was built in memory, as HDF5 itself can crash on a full disk."""
    checksum = sha256(image.getbuffer()).hexdigest()
    image.seek(0, 2)
    image.write(_MARK + checksum.encode())
    path.write_bytes(image.getbuffer())


def require_whole(path: str | PathLike[str]) -> None:
    """Refuse a file that is absent, foreign, too new, or not as it was written."""
    source = user_path(path)
    if not source.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    try:
        stated, found = _checksums(source)
        with h5py.File(source) as file:
            version = np.asarray(file.attrs[FORMAT], int).item()
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Ask for access.") from error
    except UNREADABLE as error:
        raise damaged(path) from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade bayes-raters."
        )
    if stated != found and (stated or version not in UNCHECKED_FORMATS):
        raise damaged(path, "it has changed since, as its checksum shows")


def _checksums(path: Path) -> tuple[bytes | None, bytes]:
    """The one that the file ends with, if any, and that of all that comes before."""
    digest, left = sha256(), path.stat().st_size - _TRAILER
    with path.open("rb") as file:
        while left > 0 and (piece := file.read(min(left, 2**20))):
            digest.update(piece)
            left -= len(piece)
        _, mark, stated = file.read().partition(_MARK)
    return stated if mark else None, digest.hexdigest().encode()


def lacking(version: int, model: str, content: Mapping[str, Any]) -> list[str]:
    """The arrays that a fit of format 1, 2 or 3 must once have had, and has not."""
    state, posterior = content["state"], content["posterior"]
    found = {*posterior, *state.get("given_scales", ()), *content["sample_stats"]}
    needed: set[str] = set()
    if model == "mrcl-paper":
        needed = set(_REGRESSION)
    if model == "mrcl":
        needed = _of_mrcl(content, found)
    if model == "dawid-skene" or (model == "ensemble" and (posterior or state["weight"])):
        needed = _of_dawid_skene(version, content, found)
    needed = needed.union(*(names for names in _TOGETHER if names & found))
    if any(values.shape[:2] != (1, 1) for values in posterior.values()):
        needed.add("diverging")
    return sorted(needed - found)


def _of_mrcl(content: Mapping[str, Any], found: set[str]) -> set[str]:
    needed = {*_REGRESSION, "intercept_scale"}
    if content["state"]["item_effect"]:
        needed.add("item_effects")
    if {"spacing", "attribute_weights"} <= found:
        needed.add("attribute_spacing")
    if np.size(content["posterior"].get("weights")):  # Some feature varies.
        needed |= {"mean_scale", "rater_scale"}
        if "attribute_weights" in found:
            needed.add("attribute_scale")
    return needed


def _of_dawid_skene(version: int, content: Mapping[str, Any], found: set[str]) -> set[str]:
    data, state, settings = content["data"], content["state"], content["settings"]
    needed = {"prevalence", "confusion"}
    if found & (hard := {"clear_confusion", "hard_share" if version < 3 else "hardness"}):
        needed |= hard
    if version < 3:
        return needed
    if any(name.endswith(("_effects", "_weight")) for name in found):
        needed.add("intercept")
    prior = state["prior"]
    if prior is not None and (abs(prior - state["mean_prior"])[data.rated] > 1e-9).any():
        needed.add("prior_weight")
    if settings.get("hierarchical", True):
        scales = ["skill_scale", "bias_scale"]
        scales += ["quirk_scale", "shared_scale"] if len(data.labels) > 2 else []
        needed |= {name for name in scales if settings.get(name) is None}
    return needed
