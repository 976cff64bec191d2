"""Takes a few columns from wide text that has no quotes, without splitting most of its lines.

A line's shape is where its separators stand. A loan's months mostly have one shape, and so have
many loans, so each shape is split only once. Every line's number of fields is still known.

The steps are few and large, each for all the columns at once, because threads that take turns at
the interpreter between small steps spend more on waiting than on work.
"""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from backtest.months import Array

BYTE_BITS = 8
WORD_BYTES = 8
WORD_BITS = 64
ALL_BITS = np.uint64(2**WORD_BITS - 1)
LINE_FEEDS = np.frombuffer(b"\n" * WORD_BYTES, "<u8")[0]
MOST_PADDING = 4  # the longest line over the mean, as each shape is padded to the longest


@dataclass(frozen=True)
class _Lines:
    """A chunk's lines. `firsts` and `widths` have a row for each field, and a column a shape."""

    chunk: bytes
    starts: Array
    shape: Array
    firsts: Array
    widths: Array

    def columns(self, kinds: list[Any]) -> list[Any]:
        """Each field as an Arrow array of its kind."""
        widest = self.widths.max(axis=1)
        room = len(self.chunk) - self.starts[-1] - self.firsts[:, self.shape[-1]]
        fits_a_word = (widest <= WORD_BYTES) & (room >= WORD_BYTES)
        short = np.flatnonzero((widest > 0) & fits_a_word)
        long = np.flatnonzero((widest > 0) & ~fits_a_word)
        columns: dict[Any, Any] = {}
        for at, (distinct, places) in zip(short, self._short_texts(short), strict=True):
            if pa.types.is_dictionary(kinds[at]):
                columns[at] = pa.DictionaryArray.from_arrays(places, distinct, safe=False)
            else:
                columns[at] = pc.take(distinct.cast(kinds[at]), places, boundscheck=False)
        for at, texts in zip(long, self._texts(long), strict=True):
            is_dictionary = pa.types.is_dictionary(kinds[at])
            columns[at] = texts.dictionary_encode() if is_dictionary else texts.cast(kinds[at])
        lines = len(self.starts)
        return [columns.get(at) or pa.nulls(lines, kind) for at, kind in enumerate(kinds)]

    def _texts(self, fields: Array) -> list[Any]:
        """Sees the chunk as a field, then all up to the next line's field, and so on."""
        firsts = self.firsts[fields]
        in_line = np.stack([firsts, firsts + self.widths[fields]], axis=2).astype(np.int32)
        edges = in_line.take(self.shape, axis=1)
        for edge in np.moveaxis(edges, 2, 0):
            edge += self.starts
        lines = len(self.starts)
        every_other = np.arange(0, 2 * lines, 2, dtype=np.int32)
        return [
            pc.take(
                _array(pa.string(), 2 * lines - 1, None, own, self.chunk),
                _array(pa.int32(), lines, given, every_other),
                boundscheck=False,
            )
            for own, given in zip(edges, self._given(fields), strict=True)
        ]

    def _short_texts(self, fields: Array) -> list[tuple[Any, Any]]:
        """The distinct texts of each field that fits in a word, and each line's place among them.

        A text is padded with line feeds, which none can hold.
        """
        word_from = np.ndarray(len(self.chunk) - WORD_BYTES + 1, "<u8", self.chunk, strides=(1,))
        starts = self.firsts[fields].take(self.shape, axis=1)
        starts += self.starts
        keys = word_from[starts]
        keys ^= LINE_FEEDS
        keys &= _lowest_bits(self.widths[fields] * BYTE_BITS).take(self.shape, axis=1)
        found = []
        for own, given in zip(keys, self._given(fields), strict=True):
            encoded = _array(pa.uint64(), len(own), given, own).dictionary_encode()
            count = len(encoded.dictionary)
            padded = _words(encoded.dictionary, count) ^ LINE_FEEDS
            edges = np.arange(count + 1, dtype=np.int32) * WORD_BYTES
            texts = _array(pa.string(), count, None, edges, padded)
            found.append((pc.ascii_rtrim(texts, "\n"), encoded.indices))
        return found

    def _given(self, fields: Array) -> list[Array | None]:
        """For each field, a bit for each line that has it. None if all have."""
        given = self.widths[fields] > 0
        return [None if own.all() else _bits(own.take(self.shape)) for own in given]


def split(
    chunk: bytes, separator: str, names: list[str], kinds: Mapping[str, Any]
) -> tuple[Any, Array] | None:
    """An Arrow table of the columns in `kinds`, with empty fields null, and each line's start.

    None unless each line is plainly a row with a field for each of `names`. Raises ArrowInvalid
    for a field that is not of its kind.
    """
    if len(chunk) < WORD_BYTES or chunk.startswith(codecs.BOM_UTF8) or not chunk.endswith(b"\n"):
        return None
    if b'"' in chunk:
        return None
    values = np.frombuffer(chunk, np.uint8)
    is_mark = np.empty(len(chunk) + -len(chunk) % WORD_BYTES, np.bool_)
    is_mark[len(chunk) :] = False
    np.equal(values, ord("\n"), out=is_mark[: len(chunk)])
    feeds = _far_apart(is_mark)
    if feeds is None:
        return None
    starts = np.append(0, feeds[:-1] + 1)
    lengths = feeds + 1 - starts
    if lengths.min() < len(names) or lengths.max() * len(lengths) > MOST_PADDING * len(chunk):
        return None
    returns = b"\r" in chunk
    if returns and not _returns_end_each_line(values, feeds):
        return None
    np.equal(values, ord(separator), out=is_mark[: len(chunk)])
    is_mark[feeds] = True
    shapes, shape_of_line = _distinct(_shapes(_bits(is_mark), starts, lengths))
    if (np.bitwise_count(shapes).sum(axis=1) != len(names)).any():
        return None
    places = np.array([names.index(name) for name in kinds])
    firsts, stops = _edges(shapes, places)
    if returns:
        stops[places == len(names) - 1] -= 1
    lines = _Lines(chunk, starts, shape_of_line, firsts, stops - firsts)
    return pa.Table.from_arrays(lines.columns(list(kinds.values())), list(kinds)), starts


def picked(chunk: bytes, edges: Array, lines: Array) -> bytes:
    """Some of a chunk's lines. `edges` has each one's start, and then the last one's end."""
    every = _array(pa.large_binary(), len(edges) - 1, None, edges.astype(np.int64), chunk)
    own = pc.take(every, _array(pa.int64(), len(lines), None, lines.astype(np.int64)))
    return bytes(own.buffers()[2][: own.total_values_length])


def _far_apart(flags: Array) -> Array | None:
    """`np.flatnonzero`, a word at a time. None if two flags share a word."""
    words = flags.view("<u8")
    at = np.flatnonzero(words != 0)
    flagged = words.take(at)
    below = flagged - 1
    if (flagged & below).any():
        return None
    places: Array = at * WORD_BYTES + np.bitwise_count(below) // BYTE_BITS
    return places


def _returns_end_each_line(values: Array, feeds: Array) -> bool:
    returns = np.count_nonzero(values == ord("\r"))
    return bool(returns == len(feeds) and (values[feeds - 1] == ord("\r")).all())


def _shapes(marks: Array, starts: Array, lengths: Array) -> Array:
    """A column of words for each line, with the bits of `marks` that are its own."""
    count = -(-lengths.max() // WORD_BITS)
    words = np.zeros(len(marks) // WORD_BYTES + count + 1, "<u8")
    words.view(np.uint8)[: len(marks)] = marks
    place = np.arange(count + 1)[:, np.newaxis]
    covering = words.take(starts // WORD_BITS + place)
    shift = (starts & (WORD_BITS - 1)).view(np.uint64)
    shapes: Array = covering[:-1] >> shift
    covering <<= WORD_BITS - shift
    shapes |= covering[1:]
    whole = lengths.min() // WORD_BITS
    shapes[whole:] &= _lowest_bits(np.maximum(lengths - place[whole:-1] * WORD_BITS, 0))
    return shapes


def _distinct(shapes: Array) -> tuple[Array, Array]:
    """A row of words for each distinct shape, and each line's place among them."""
    differs = np.append(True, (shapes[:, 1:] != shapes[:, :-1]).any(axis=0))
    new = np.ascontiguousarray(shapes.take(np.flatnonzero(differs), axis=1).T)
    words = len(shapes)
    encoded = _array(pa.binary(words * WORD_BYTES), len(new), None, new).dictionary_encode()
    distinct = _words(encoded.dictionary, words * len(encoded.dictionary))
    places = np.from_dlpack(encoded.indices).astype(np.intp)
    return distinct.reshape(-1, words), places.take(np.cumsum(differs) - 1)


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
    words: Array = ~(ALL_BITS << counts.view(np.uint64))
    return words


def _words(array: Any, count: int) -> Array:
    return np.frombuffer(array.buffers()[1], "<u8", count)


def _bits(flags: Array) -> Array:
    return np.packbits(flags, bitorder="little")


def _array(kind: Any, length: int, *buffers: Array | bytes | None) -> Any:
    """`pa.array` would import pandas, which takes a third of a second."""
    wrapped = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
    return pa.Array.from_buffers(kind, length, wrapped)
