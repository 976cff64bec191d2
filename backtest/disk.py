"""Checksums, and writing a file safely: whole or not at all, and only over what we wrote."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import xxhash

from backtest.errors import BacktestError, ConfigError
from backtest.workers import in_threads

SLICE_BYTES = 64 << 20
READ_BYTES = 1 << 20


def digest(content: bytes) -> str:
    """A checksum in hexadecimal. It shows damage, but is no defence against forgery."""
    return xxhash.xxh3_128_hexdigest(content)


def file_digest(path: Path) -> str:
    """A digest of the digests of a file's slices, which are read on every core."""
    return file_digests([path])[0]


def file_digests(paths: Sequence[Path]) -> list[str]:
    """`file_digest` of each."""
    sizes = [path.stat().st_size for path in paths]
    starts = [range(0, size, SLICE_BYTES) for size in sizes]
    slices = [(path, start) for path, own in zip(paths, starts, strict=True) for start in own]
    is_little = sum(sizes) < SLICE_BYTES  # threads would take longer to start
    done = iter(map(_slice_digest, slices) if is_little else in_threads(_slice_digest, slices))
    return [digest(b"".join(islice(done, len(own)))) for own in starts]


def _slice_digest(piece: tuple[Path, int]) -> bytes:
    path, start = piece
    state = xxhash.xxh3_128()
    with path.open("rb") as file:
        file.seek(start)
        for content in islice(iter(partial(file.read, READ_BYTES), b""), SLICE_BYTES // READ_BYTES):
            state.update(content)
    return state.digest()


def check_replaceable(
    targets: Iterable[Path],
    is_ours: Callable[[Path], bool],
    what: str,
    inputs: Iterable[Path] = (),
    refusal: type[BacktestError] = ConfigError,
) -> None:
    """Refuse to write where that would replace an input, a link, or a file that we did not write.

    `what` names what `is_ours` recognises. `inputs` is read only if some target exists.
    """
    taken = []
    for target in targets:
        nearest = next(parent for parent in target.absolute().parents if os.path.lexists(parent))
        if not nearest.is_dir():
            raise refusal(f"{nearest} is a file, where a folder is needed. Choose another --out.")
        if os.path.lexists(target):
            taken.append(target)
    read = [path for path in inputs if path.exists()] if taken else []
    for target in taken:
        if target.is_symlink():
            found = "a link"
        elif not target.is_file():
            found = "not a plain file"
        elif any(map(target.samefile, read)):
            found = "an input of this command"
        elif target.stat().st_size and not is_ours(target):
            found = f"not {what} as backtest wrote it"
        else:
            continue
        raise refusal(
            f"{target} is {found}, and would be overwritten. Move it, or choose another --out."
        )


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a crash leaves either the old one or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    draft.unlink(missing_ok=True)  # never write through a link
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
