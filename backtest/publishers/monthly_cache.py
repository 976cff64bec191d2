"""Caches each file of monthly rows by itself: its pieces, and a value beside them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import polars as pl
from pydantic import TypeAdapter

from backtest.publishers import cache
from backtest.tables import Table
from backtest.tape.monthly import Piece
from backtest.tape.monthly.pieces import Extent
from backtest.tape.storing import Contents, InFile, LostCashError, Store

Value = TypeVar("Value")
INDEX = TypeAdapter(list[tuple[Extent, Contents]])


@dataclass(frozen=True)
class Parsed(Generic[Value]):
    """What a table came to. The `value` is a dataclass that `cache.store` can write."""

    value: Value
    pieces: list[Piece]


def fetch(kind: type[Value], table: Table, keys: list[str], store: Store) -> Parsed[Value] | None:
    """What was kept for a table of the same content, under the same keys, if it is still whole."""
    place = _place(kind, table, keys)
    value = cache.fetch(kind, place) if place else None
    if place is None or value is None:
        return None
    try:
        index = INDEX.validate_json((place / "pieces.json").read_bytes())
        pieces = [_piece(place, at, *each).kept_in(store) for at, each in enumerate(index)]
    except (*cache.DISK_ERRORS, LostCashError):
        return None
    return Parsed(value, pieces)


def keep(parsed: Parsed[Value], table: Table, keys: list[str]) -> None:
    """Cache a table that is from a file, if the disk allows."""
    place = _place(type(parsed.value), table, keys)
    if place is None or table.origin is None:
        return
    table.origin.check_unchanged()
    with suppress(*cache.DISK_ERRORS), cache.writing(place) as draft:
        cache.store(parsed.value, draft)
        index = []
        for at, piece in enumerate(parsed.pieces):
            index.append((piece.extent, piece.columns.write(draft / f"{at}.rows")))
            for name, frame in piece.sparse.items():
                with (draft / f"{at}.{name}").open("wb") as file:
                    frame.write_ipc_stream(file)
        (draft / "pieces.json").write_bytes(INDEX.dump_json(index))


def _place(kind: type, table: Table, keys: list[str]) -> Path | None:
    return cache.entry(kind.__qualname__, table.origin.content, *keys) if table.origin else None


def _piece(place: Path, at: int, extent: Extent, contents: Contents) -> Piece:
    sparse = {
        name: pl.read_ipc_stream((place / f"{at}.{name}").read_bytes()) for name in extent.sparse
    }
    return Piece(extent, InFile(place / f"{at}.rows", contents), sparse)
