"""The distinct values of a long column of short texts.

Finding these is most of the work of reading a large file. Integers hash faster than text, so each
text is read as the few 8-byte integers that its bytes spell. With plain ``factorize`` in its place,
reading a million ratings takes up to a third longer.
"""

from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_raters.data.arrays import Ints

_LONG = 20_000  # rows
_MOST_BYTES = 32
_KEEP = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def distinct(cells: pd.Series) -> tuple[Ints, pd.Index]:
    """What ``cells.factorize()`` gives, except that a blank may count as a value."""
    if len(cells) < _LONG or cells.dtype != "str":
        return cells.factorize()
    text = pa.chunked_array(pa.array(cells.array)).cast(pa.large_string())
    words = _words(text)
    if words is None:
        return cells.factorize()
    # Most files keep an item's rows together, and then only the first of each run needs a look.
    changes = np.ones(len(text), bool)
    changes[1:] = reduce(np.logical_or, (word[1:] != word[:-1] for word in words))
    runs = np.flatnonzero(changes) if 2 * np.count_nonzero(changes) < len(text) else None
    if runs is not None:
        words = [word[runs] for word in words]
    codes, keys = pd.factorize(key := _mixed(words), size_hint=_likely_count(key, runs is not None))
    first = first_rows(codes, len(keys))
    # One word is its own key. Several may collide, though hardly ever.
    if any((word[first][codes] != word).any() for word in words[1:]):
        return cells.factorize()
    if runs is not None:
        codes, first = np.repeat(codes, np.diff(runs, append=len(text))), runs[first]
    return codes, pd.Index(pd.array(_take_sorted(text, first), dtype="str"))


def first_rows(codes: Ints, count: int) -> Ints:
    """The first row at which each of `count` codes occurs, or -1."""
    first = np.full(count, -1)
    # A few codes have usually all occurred within the first rows.
    for head in (codes[: 32 * count], codes):
        first[head[::-1]] = np.arange(len(head) - 1, -1, -1)
        if len(head) == len(codes) or first.min(initial=0) >= 0:
            break
    return first


def _words(text: pa.ChunkedArray) -> list[np.ndarray] | None:
    """Bytes 0-7 of each text, then 8-15 and so on, padded with zeros; None if that loses any."""
    words: list[np.ndarray] = []
    row = 0
    for chunk in filter(len, text.chunks):
        _, offsets, data = chunk.fill_null("").buffers() if chunk.null_count else chunk.buffers()
        skipped = 0 if chunk.null_count else chunk.offset
        ends = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * skipped)
        starts, lengths = ends[:-1] - ends[0], np.diff(ends)
        longest = lengths.max()
        content = data[ends[0] : ends[-1]].to_pybytes()
        if longest > _MOST_BYTES or b"\0" in content:
            return None
        padded = content + bytes(_MOST_BYTES + 8)
        for count, start in enumerate(range(0, max(longest, 1), 8)):
            if count == len(words):
                words.append(np.zeros(len(text), np.uint64))
            at_each_byte = np.ndarray(len(content) + 1, "<u8", padded, start, (1,))
            kept = _KEEP.take(lengths - start if start else lengths, mode="clip")
            np.bitwise_and(at_each_byte[starts], kept, out=words[count][row : row + len(chunk)])
        row += len(chunk)
    return words


def _mixed(words: list[np.ndarray]) -> np.ndarray:
    """One key for each text. Given its later words, each step can be undone, so none is lost."""
    key = words[0] * _ODD
    for word in words[1:]:
        key ^= key >> np.uint64(32)
        key += word
        key *= _ODD
    return key


def _likely_count(key: np.ndarray, of_runs: bool) -> int:
    """A guess at the number of distinct keys: a table no larger than that stays in the cache."""
    sample = key[:: len(key) // 4096 + 1]
    if len(pd.unique(sample)) < 0.85 * len(sample):
        return 8192
    return len(key) if of_runs else len(key) // 4


def _take_sorted(text: pa.ChunkedArray, rows: Ints) -> pa.Array:
    """As ``text.take(rows)``, which would first copy all the chunks into one."""
    starts = np.cumsum([0, *map(len, text.chunks)])
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return pa.concat_arrays(
        [c.take(p - start) for c, p, start in zip(text.chunks, parts, starts, strict=False)]
    )
