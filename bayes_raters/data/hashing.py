"""The distinct values of a long column of short texts.

Finding these is most of the work of reading a large file. Hashing integers is about three times
as fast as hashing text, so each text is read as the few 8-byte integers that its bytes spell.
"""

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
    key = words[0]
    key *= _ODD
    for word in words[1:]:
        key ^= key >> np.uint64(32)
        key += word
        key *= _ODD
    # A table no larger than it must be stays in the processor's cache.
    few = len(pd.unique(key[:: len(key) // 4096])) < 3500
    codes, keys = pd.factorize(key, size_hint=8192 if few else len(key) // 4)
    first = first_rows(codes, len(keys))
    # One word is its own key. Several may collide, though hardly ever.
    if any((word[first][codes] != word).any() for word in words[1:]):
        return cells.factorize()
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


def _take_sorted(text: pa.ChunkedArray, rows: Ints) -> pa.Array:
    """As ``text.take(rows)``, which would first copy all the chunks into one."""
    starts = np.cumsum([0, *map(len, text.chunks)])
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return pa.concat_arrays(
        [c.take(p - start) for c, p, start in zip(text.chunks, parts, starts, strict=False)]
    )
