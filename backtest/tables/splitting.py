"""Takes a few columns from wide text that has no quotes, without splitting most of its lines.

A line's shape is where its separators stand. A loan's months mostly have one shape, and so have
many loans, so each shape is split only once. Every line's number of fields is still known.
"""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from backtest.months import Array

WORD_BYTES = 8
WORD_BITS = 64
ALL_BITS = np.uint64(2**WORD_BITS - 1)
LINE_FEEDS = np.frombuffer(b"\n" * WORD_BYTES, "<u8")[0]
MARKED_AT_ONCE = 1 << 19  # bytes, to stay in the processor's cache
MOST_PADDING = 4  # the longest line over the mean, as each shape is padded to the longest


@dataclass(frozen=True)
class _Lines:
    """A chunk's lines, in runs of one shape."""

    chunk: bytes
    starts: Array
    repeats: Array  # the lines in each run

    def column(self, first: Array, stop: Array, kind: Any) -> Any:
        """One field of each line. `first` and `stop` are its edges within each run's lines."""
        widths = stop - first
        if not widths.any():
            return pa.nulls(len(self.starts), kind)
        given = None if widths.all() else _bits(np.repeat(widths > 0, self.repeats))
        starts = self.starts + np.repeat(first, self.repeats)
        if widths.max() > WORD_BYTES or starts[-1] + WORD_BYTES > len(self.chunk):
            texts = self._texts(starts, widths, given)
            return texts.dictionary_encode() if pa.types.is_dictionary(kind) else texts.cast(kind)
        distinct, places = self._short_texts(starts, widths, given)
        if pa.types.is_dictionary(kind):
            return pa.DictionaryArray.from_arrays(places, distinct, safe=False)
        return pc.take(distinct.cast(kind), places, boundscheck=False)

    def _texts(self, starts: Array, widths: Array, given: Array | None) -> Any:
        """Sees the chunk as a field, then all up to the next line's field, and so on."""
        edges = np.empty((len(starts), 2), np.int32)
        edges[:, 0] = starts
        edges[:, 1] = starts + np.repeat(widths, self.repeats)
        texts = _array(pa.string(), edges.size - 1, None, edges, self.chunk)
        every_other = np.arange(0, edges.size, 2, dtype=np.int32)
        return pc.take(
            texts, _array(pa.int32(), len(starts), given, every_other), boundscheck=False
        )

    def _short_texts(self, starts: Array, widths: Array, given: Array | None) -> tuple[Any, Any]:
        """The distinct texts of a field that fits in a word, and each line's place among them.

        A text is padded with line feeds, which none can hold.
        """
        word_from = np.ndarray(len(self.chunk) - WORD_BYTES + 1, "<u8", self.chunk, strides=(1,))
        keys = word_from[starts] ^ LINE_FEEDS
        keys &= np.repeat(_lowest_bits(widths * 8), self.repeats)
        encoded = _array(pa.uint64(), len(keys), given, keys).dictionary_encode()
        count = len(encoded.dictionary)
        padded = _words(encoded.dictionary, count) ^ LINE_FEEDS
        edges = np.arange(count + 1, dtype=np.int32) * WORD_BYTES
        texts = _array(pa.string(), count, None, edges, padded)
        return pc.ascii_rtrim(texts, "\n"), encoded.indices


def split(
    chunk: bytes, separator: str, names: list[str], kinds: Mapping[str, Any]
) -> tuple[Any, Array] | None:
    """An Arrow table of the columns in `kinds`, with empty fields null, and each line's start.

    None unless each line is plainly a row with a field for each of `names`. Raises ArrowInvalid
    for a field that is not of its kind.
    """
    if b'"' in chunk or chunk.startswith(codecs.BOM_UTF8) or not chunk.endswith(b"\n"):
        return None
    values = np.frombuffer(chunk, np.uint8)
    feeds, separators = _marks(values, separator)
    marked = np.flatnonzero(feeds != 0)
    if np.bitwise_count(feeds[marked]).max() > 1:
        return None
    ends = marked * 8 + np.bitwise_count(feeds[marked] - 1)
    starts = np.append(0, ends[:-1] + 1)
    lengths = ends + 1 - starts
    if lengths.min() < len(names) or lengths.max() * len(ends) > MOST_PADDING * len(chunk):
        return None
    returns = b"\r" in chunk
    if returns and not _returns_end_each_line(values, ends):
        return None
    shapes = _shapes(separators | feeds, starts, lengths)
    new = np.flatnonzero(np.append(True, (shapes[:, 1:] != shapes[:, :-1]).any(axis=0)))
    shapes, shape_of_run = _distinct(shapes.T[new])
    if (np.bitwise_count(shapes).sum(axis=1) != len(names)).any():
        return None
    places = np.array([names.index(name) for name in kinds])
    firsts, stops = _edges(shapes, places)
    if returns:
        stops[places == len(names) - 1] -= 1
    lines = _Lines(chunk, starts, np.diff(new, append=len(starts)))
    columns = [
        lines.column(first[shape_of_run], stop[shape_of_run], kind)
        for first, stop, kind in zip(firsts, stops, kinds.values(), strict=True)
    ]
    return pa.Table.from_arrays(columns, list(kinds)), starts


def _marks(values: Array, separator: str) -> Array:
    """Two rows of bits, with one for each byte: set at line feeds, and set at separators."""
    marks = np.empty((2, -(-len(values) // 8)), np.uint8)
    for start in range(0, len(values), MARKED_AT_ONCE):
        stop = start + MARKED_AT_ONCE
        for row, mark in zip(marks, ("\n", separator), strict=True):
            row[start // 8 : stop // 8] = _bits(values[start:stop] == ord(mark))
    return marks


def _returns_end_each_line(values: Array, ends: Array) -> bool:
    returns = np.count_nonzero(values == ord("\r"))
    return bool(returns == len(ends) and (values[ends - 1] == ord("\r")).all())


def _shapes(marks: Array, starts: Array, lengths: Array) -> Array:
    """A column of words for each line, with the bits of `marks` that are its own."""
    count = -(-lengths.max() // WORD_BITS)
    words = np.zeros(len(marks) // WORD_BYTES + count + 1, "<u8")
    words.view(np.uint8)[: len(marks)] = marks
    first_word = starts // WORD_BITS
    shift = (starts - first_word * WORD_BITS).astype(np.uint64)
    rest = WORD_BITS - shift
    shapes = np.empty((count, len(starts)), "<u8")
    word = words.take(first_word)
    for at, shape in enumerate(shapes):
        np.right_shift(word, shift, out=shape)
        word = words[at + 1 :].take(first_word)
        shape |= word << rest
        if lengths.min() < (at + 1) * WORD_BITS:
            shape &= _lowest_bits(np.maximum(lengths - at * WORD_BITS, 0))
    return shapes


def _distinct(shapes: Array) -> tuple[Array, Array]:
    """The distinct rows of words, and each row's place among them."""
    count, words = shapes.shape
    rows = _array(pa.binary(words * WORD_BYTES), count, None, np.ascontiguousarray(shapes))
    encoded = rows.dictionary_encode()
    distinct = _words(encoded.dictionary, words * len(encoded.dictionary))
    return distinct.reshape(-1, words), np.from_dlpack(encoded.indices).astype(np.intp)


def _edges(shapes: Array, places: Array) -> tuple[Array, Array]:
    """Where the fields at these places start and stop: a row for each, with a column a shape."""
    bits = np.unpackbits(shapes.view(np.uint8), bitorder="little")
    field_ends = np.flatnonzero(bits.view(np.bool_)).reshape(len(shapes), -1).T
    line_starts = np.arange(0, len(bits), shapes.shape[1] * WORD_BITS)
    firsts = field_ends[places - 1] + 1 - line_starts
    firsts[places == 0] = 0
    return firsts, field_ends[places] - line_starts


def _lowest_bits(counts: Array) -> Array:
    """Words with so many bits set. numpy shifts every bit out from 64 places on."""
    words: Array = ~(ALL_BITS << counts.astype(np.uint64))
    return words


def _words(array: Any, count: int) -> Array:
    return np.frombuffer(array.buffers()[1], "<u8", count)


def _bits(flags: Array) -> Array:
    return np.packbits(flags, bitorder="little")


def _array(kind: Any, length: int, *buffers: Array | bytes | None) -> Any:
    """`pa.array` would import pandas, which takes a third of a second."""
    wrapped = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
    return pa.Array.from_buffers(kind, length, wrapped)
