"""Checksums, and writing a file so that a crash leaves either the old one or the new one."""

import os
from pathlib import Path

import xxhash

from backtest.workers import in_threads

SLICE_BYTES, READ_BYTES = 64 << 20, 1 << 20


def digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def file_digest(path: Path) -> str:
    """A digest of the digests of a file's slices, which are read on every core."""

    def slice_digest(start: int) -> bytes:
        state = xxhash.xxh3_128()
        with path.open("rb") as file:
            file.seek(start)
            for _ in range(SLICE_BYTES // READ_BYTES):
                state.update(file.read(READ_BYTES))
        return state.digest()

    return digest(b"".join(in_threads(slice_digest, range(0, path.stat().st_size, SLICE_BYTES))))


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
