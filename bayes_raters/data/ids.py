"""Ids as the user wrote them, and the same id written two ways."""

import re
import unicodedata
from collections.abc import Hashable
from contextlib import suppress
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_raters.data.arrays import Ints
from bayes_raters.data.errors import InputError, listing
from bayes_raters.data.hashing import distinct
from bayes_raters.data.table import Table

_EXACT = 2**53  # Floats hold every integer up to this.


def factorize(table: Table, column: Hashable) -> tuple[Ints, pd.Index]:
    """Each cell's position among a column's distinct values, or -1 for a blank; and those values.

    Stray spaces do not count, and 1.0 is 1. All later work is done on the distinct values,
    which is what keeps reading fast.
    """
    cells = table.frame[column]
    try:
        codes, values = distinct(cells)
    except (TypeError, NotImplementedError) as error:
        several = cells.map(lambda cell: pd.api.types.is_list_like(cell)).to_numpy(bool)
        raise table.fault(
            column, several.argmax(), "the cell holds a list. Give one value in each cell."
        ) from error
    if isinstance(values.dtype, pd.api.extensions.ExtensionDtype) and values.dtype != "str":
        values = pd.Index(values.tolist(), tupleize_cols=False)
    if values.dtype == object:
        values = _tidy_objects(values)
    if values.dtype == "str":
        if table.untyped and (numbers := _plain_integers(values)) is not None:
            return codes, numbers
        tidy = tidy_text(values)
        if table.untyped and _all_match(tidy, r"-?(0|[1-9]\d*)(\.0+)?"):
            codes, values = merge(codes, tidy.str.replace(r"\.0+$", "", regex=True))
            return codes, values if (numbers := _plain_integers(values)) is None else numbers
        return (codes, values) if tidy is values and not values.hasnans else merge(codes, tidy)
    if values.dtype.kind == "f":
        values = whole(values)
    return (codes, values) if values.dtype.kind in "iub" else merge(codes, values)


def whole(numbers: Any) -> Any:
    """Floats as integers if all of them are, exactly; else as they are."""
    exact = (np.abs(numbers) < _EXACT).all() and (numbers % 1 == 0).all()
    return numbers.astype(np.int64) if exact else numbers


def merge(codes: Ints, values: pd.Index) -> tuple[Ints, pd.Index]:
    """Recode so that equal values share a position and missing ones have -1."""
    positions, merged = values.factorize()
    if merged.dtype == object:
        merged = merged.infer_objects()
    return (codes if len(merged) == len(values) else recode(codes, positions)), merged


def recode(codes: Ints, positions: Ints) -> Ints:
    """Look each code up in `positions`, keeping -1 as it is."""
    return np.append(positions, -1).take(codes)


def tidy_text(values: Any) -> Any:
    """Text without stray spaces and with accents in one form. Empty text becomes missing."""
    tidy = values.str.strip()
    if not _bytes(tidy).isascii():
        tidy = tidy.str.normalize("NFC")
    if (empty := tidy == "").any():
        return tidy.where(~empty)
    return values if pa.array(tidy.array).equals(pa.array(values.array)) else tidy


def read_ids(table: Table, column: Hashable, role: str) -> tuple[Ints, pd.Index]:
    """As `factorize`, for a column in which every row needs an id."""
    codes, ids = factorize(table, column)
    return codes, checked_ids(table, column, role, codes, ids)


def checked_ids(table: Table, column: Hashable, role: str, codes: Ints, ids: pd.Index) -> pd.Index:
    """The ids of a factorized column, once none is found to be blank or damaged."""
    if codes.min(initial=0) < 0:
        hint = "" if table.from_file else " If the id is NA or None, use read_ratings on the file."
        raise table.fault(
            column, codes.argmin(), f"the {role} is blank. Fill it in or delete the row.{hint}"
        )
    rounded = np.zeros(0, bool)
    if ids.dtype.kind == "f":
        rounded = np.abs(ids.to_numpy()) >= _EXACT
    elif table.untyped and ids.dtype == "str" and b"+" in _bytes(ids):
        rounded = ids.str.fullmatch(r"\d([.,]\d+)?[Ee]\+\d\d")
    if rounded.any():
        raise table.fault(
            column,
            rounded[codes].argmax(),
            f"storing it as a number has rounded the id to {listing(ids[rounded][:1])}. "
            "Export or read the original again with this column as text.",
        )
    return ids.rename(role)


def spelling(value: Any) -> str:
    """A value without its letter case, a full stop, or the zeros around a whole number."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    text = text.replace("−", "-").replace("’", "'")
    if re.fullmatch(r"-?\d(\.\d+)?e[+-]\d\d", text):
        text = repr(float(text))
    if number := re.fullmatch(r"\+?(-?)0*(\d+)(?:[.,]0*)?", text):
        return number[1] + number[2]
    return re.sub(r"(?<=\w)\.$", "", text)


def commonest_spellings(values: list[Any], counts: Any, keys: list[str]) -> list[Any]:
    """Each value as those with its key are most often spelled: "Yes" beside "yes" and "yes".

    A tie goes to the plainest spelling, whatever the order of the rows.
    """
    texts = [str(value) for value in values]
    ranks = [(c, -len(t.encode()), t) for c, t in zip(counts, texts, strict=True)]
    best = {keys[n]: values[n] for n in sorted(range(len(values)), key=ranks.__getitem__)}
    return [best[key] for key in keys]


def match(ids: pd.Index, known: pd.Index) -> Ints:
    """The position of each of `ids` in `known`, or -1.

    One table may hold 7 where another holds "7" or "007". Such ids match when neither
    table has a second id that could be meant.
    """
    if ids.dtype == known.dtype:
        found = known.get_indexer(ids)
    else:
        texts = known.map(str)
        found = texts.get_indexer(ids.map(str)) if texts.is_unique else np.full(len(ids), -1)
    if (found < 0).any():
        ours, theirs = (pd.Index([spelling(v) for v in side.tolist()]) for side in (ids, known))
        alone = np.flatnonzero(~theirs.duplicated(keep=False))
        loose = recode(theirs[alone].get_indexer(ours), alone)
        found = np.where((found < 0) & ~ours.duplicated(keep=False), loose, found)
    return found


def unite(known: pd.Index, ids: pd.Index) -> tuple[pd.Index, Ints]:
    """`known` followed by those of `ids` that it lacks, and the position of each of `ids`."""
    places = match(ids, known)
    new = places < 0
    places[new] = len(known) + np.arange(np.count_nonzero(new))
    return (known.append(ids[new]).rename(known.name) if new.any() else known), places


def refuse_twins(ids: pd.Index, source: str, listed: int = 0) -> None:
    """Refuse ids that differ only in case or spacing, unless both are among the first `listed`."""
    if ids.dtype != "str" or listed == len(ids):
        return
    text = _bytes(ids)
    if text.isascii():
        # Ids can differ by case alone only if some letter occurs in both cases.
        cased = any(ord(a) in text and ord(a.upper()) in text for a in ascii_lowercase)
        if not (cased or b" " in text or (b"." in text and ids.str.endswith(".").any())):
            return
    folded = ids if text.isascii() else ids.str.normalize("NFKC")
    folded = folded.str.lower().str.replace("  +", " ", regex=True).str.rstrip(".")
    twins = np.flatnonzero(folded.duplicated()[listed:])
    if len(twins):
        raise InputError(
            f"{source} has the {ids.name}s {listing(ids[folded == folded[listed + twins[0]]])}. "
            f"Spell them alike or, if they really differ, list each in the {ids.name}s table."
        )


def _bytes(values: Any) -> bytes:
    """All the texts end to end, in which a search is much faster than in each."""
    text = pa.chunked_array(pa.array(values.array))
    return b"".join(chunk.buffers()[2] or b"" for chunk in text.chunks)


def _all_match(values: pd.Index, pattern: str) -> bool:
    return all(part.dropna().str.fullmatch(pattern).all() for part in (values[:5], values))


def _plain_integers(values: pd.Index) -> pd.Index | None:
    """The texts as integers, if each would be written back exactly as it is."""
    text = pa.array(values)
    # A failing cast is slow over a long column, so a few values are tried first.
    with suppress(pa.ArrowInvalid):
        text[:5].cast(pa.int64())
        numbers = text.cast(pa.int64())
        if not numbers.null_count and numbers.cast(text.type).equals(text):
            return pd.Index(np.asarray(numbers))
    return None


def _tidy_objects(values: pd.Index) -> pd.Index:
    """Python objects in the narrowest type that holds them. Beside the number 1, "1" is 1."""
    cells = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    others = {str(v): v for v in cells if not isinstance(v, str)}
    if others:
        cells = [
            others.get(v.strip(), v.strip() or None) if isinstance(v, str) else v for v in cells
        ]
    kind = object if any(cell is None for cell in cells) else None
    return pd.Index(cells, dtype=kind, tupleize_cols=False)
