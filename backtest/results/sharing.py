"""Starts a ledger from a copy of a neighbour's, so that the same walk is not made twice."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from backtest.disk import write_atomically
from backtest.errors import LedgerError
from backtest.results.folder import as_json, ledgers_in
from backtest.results.ledger import REVISION, Ledger
from backtest.results.spec import Spec, differences
from backtest.tables.own import LEDGER_FOLDERS, MANIFEST, json_object

DRAFT = ".shared"


def seed(place: Path, under: Path, spec: Spec, fingerprint: str) -> None:
    """Give the ledger at `place` what a results folder in `under` has frozen of the same walk.

    Only a ledger made wholly from this tape will do, so the predictions are those that a new walk
    would make. They are copied, not linked: damage to one folder must not reach another. The
    caller holds the folder of `place`.
    """
    held = json_object(place / MANIFEST).get("checksums")
    if held is None and any(place.glob("[!.]*")):
        return  # damaged, which opening it will say
    draft = place.with_name(DRAFT)
    for other, manifest in _fullest_first(under, spec, fingerprint):
        if isinstance(held, dict) and not held.items() < manifest["checksums"].items():
            continue
        try:
            with suppress(OSError, LedgerError):  # a damaged neighbour is passed over
                _copy(other, manifest, draft)
                _move(draft, place)
                return
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def copy_ledger(other: Path, place: Path) -> None:
    """Copy a ledger to a place that has none."""
    _copy(other, json_object(other / MANIFEST), place)


def is_as_a_new_walk(place: Path, fingerprint: str) -> bool:
    """Whether a ledger has no predictions but those that a new walk of this tape would make."""
    manifest = json_object(place / MANIFEST)
    return not manifest.get("segments") or _tapes_in(manifest) == {(fingerprint, REVISION)}


def _tapes_in(manifest: dict[str, Any]) -> set[tuple[str, int | None]]:
    return {(each["fingerprint"], each.get("revision")) for each in manifest["downloads"]}


def _fullest_first(under: Path, spec: Spec, fingerprint: str) -> list[tuple[Path, dict[str, Any]]]:
    """The ledgers of this walk on this tape that hold predictions, each with its manifest."""
    found = []
    for place in _ledgers_under(under):
        manifest = json_object(place / MANIFEST)
        with suppress(OSError, KeyError, TypeError, AttributeError):
            tapes = _tapes_in(manifest)
            if tapes != {(fingerprint, REVISION)} or differences(manifest["spec"], spec):
                continue
            names = [name for name in manifest["checksums"] if name.startswith("segment-")]
            if size := sum((place / name).stat().st_size for name in names):
                found.append((size, place, manifest))
    found.sort(key=lambda each: each[0], reverse=True)
    return [(place, manifest) for _, place, manifest in found]


def _ledgers_under(under: Path) -> Iterator[Path]:
    for folder in sorted(under.glob("*/")):
        for kind in LEDGER_FOLDERS:
            yield from ledgers_in(folder, kind)


def _copy(other: Path, manifest: dict[str, Any], draft: Path) -> None:
    """Copy a ledger as it stood when `manifest` was read: its own run may still be adding to it."""
    shutil.rmtree(draft, ignore_errors=True)
    for listed in manifest["checksums"]:
        name = Path(listed).name
        write_atomically(draft / name, (other / name).read_bytes())
    write_atomically(draft / MANIFEST, as_json(manifest))
    Ledger(draft)  # reading it verifies it


def _move(draft: Path, place: Path) -> None:
    """A crash at any point leaves the ledger as it was, or whole."""
    if not (place / MANIFEST).exists():
        shutil.rmtree(place, ignore_errors=True)  # at most, it holds a half-written file
        draft.replace(place)
        return
    for path in sorted(draft.iterdir(), key=lambda path: path.name == MANIFEST):
        path.replace(place / path.name)
