"""The append-only record of frozen predictions. `docs/results.md` describes its files."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import TypeAdapter, ValidationError

from backtest import models
from backtest.config.learning import OBJECT
from backtest.disk import digest, write_atomically
from backtest.errors import LedgerError
from backtest.models.protocol import Model
from backtest.results import roster, series
from backtest.results.folder import FORMAT_VERSION, as_json, as_parquet, check_version, ledgers_in
from backtest.results.spec import differences, spec_digest
from backtest.tables.own import MANIFEST, SUMMARY
from backtest.tape.core import Tape
from backtest.walk.loop import PREDICTIONS, EpochRecord, StepRecord, Walked

# Raised when a release changes what is read from the same files. 0.1.0 recorded none, and is 0.
REVISION = 1
FLUSH_SECONDS = 1.0
OBJECT_CLASS = "model.object.class"
WAY_FORWARD = "A ledger is never overwritten: choose another --out, or delete that folder."


@dataclass(frozen=True)
class Download:
    """A tape that the ledger took on. `roster` names the file that lists its loans."""

    fingerprint: str
    snapshot: date
    roster: str
    revision: int = 0


@dataclass(frozen=True)
class Segment:
    """Epochs frozen together: `name`.parquet has the predictions and `name`.json the fits."""

    name: str
    snapshot: date
    revision: int = 0


@dataclass(frozen=True)
class Manifest:
    """A ledger's table of contents: its walk spec, and a checksum for each of its files."""

    spec: dict[str, Any]
    downloads: list[Download] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Latest:
    """The model of a ledger's last step."""

    step: StepRecord
    model: Model


@dataclass(frozen=True)
class ModelFile:
    """A `Latest` as it is stored. Only `models` can read its model."""

    step: StepRecord
    model: Any


@dataclass(frozen=True)
class Fits:
    """The content of a segment's JSON file."""

    epochs: list[EpochRecord]


class Ledger:
    """One walk spec's frozen predictions, open for appending. With no folder, it is in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.manifest = Manifest({})
        self.epochs: list[EpochRecord] = []
        self.changes: roster.Changes | None = None
        self.series_changes: series.SeriesChanges | None = None
        self.added = 0  # predictions since it was opened
        self._parts: list[pl.DataFrame] = []
        self._rows = pl.Series("row", dtype=pl.UInt32)
        self._waiting: list[Walked] = []
        self._unwritten: dict[str, bytes] = {}
        self._flushed = time.monotonic()
        if folder is None:
            return
        self.manifest = _read_manifest(folder)
        self._read()

    @property
    def outdated(self) -> int:
        """How many predictions were frozen under an earlier revision."""
        parts = zip(self.manifest.segments, self._parts, strict=True)
        return sum(len(part) for segment, part in parts if segment.revision < REVISION)

    @property
    def predictions(self) -> pl.DataFrame:
        """Every frozen prediction, with the `snapshot` of the tape that it was made from."""
        none = pl.DataFrame(schema={**PREDICTIONS, "snapshot": pl.Date})
        return pl.concat([none, *self._parts], how="diagonal")  # 0.1.0 froze no durations

    def rows_on(self, tape: Tape) -> pl.Series:
        """Each prediction's row on the tape that was admitted, or null if its loan is gone."""
        unplaced = self.predictions.select("loan_id", "issued").slice(len(self._rows))
        if len(unplaced):
            self._rows.append(roster.rows_of(unplaced, tape))
        return self._rows.rechunk()

    def admit(self, spec: dict[str, Any], tape: Tape) -> None:
        """Refuse another walk spec or an unrelated tape; take on a later download."""
        old = self.manifest
        if old.spec.get("model.kind", "").startswith(OBJECT) and OBJECT_CLASS not in old.spec:
            raise LedgerError(
                f"{self.folder} was made by 0.1.0 with a model {old.spec['model.kind']}, whose "
                f"parameters were not recorded, so no model can carry it on. {WAY_FORWARD}"
            )
        was = series.beside(spec, old.spec)
        spec = series.beside(old.spec, spec)
        if old.spec and (different := differences(was, spec)):
            raise LedgerError(
                f"{self.folder} was made with other settings: {different}. {WAY_FORWARD}"
            )
        if self.folder and tape.series:
            self._admit_series(spec, tape)
        if old.downloads and old.downloads[-1].fingerprint == tape.fingerprint:
            return
        name = f"roster-{len(old.downloads) + 1:04}.parquet"
        if self.folder:
            loans = roster.roster(tape)
            if old.downloads:
                self.changes = self._changes(old.downloads[-1], loans, tape.snapshot)
                self._check_extends(self.changes, tape.snapshot)
            self._unwritten[name] = as_parquet(loans)
        self._rows = self._rows.clear()
        download = Download(tape.fingerprint, tape.snapshot, name, REVISION)
        self.manifest = replace(old, spec=spec, downloads=[*old.downloads, download])

    def _admit_series(self, spec: dict[str, Any], tape: Tape) -> None:
        """Keep the series' values, to tell a later download of them from another series."""
        stored = sorted(name for name in self.manifest.checksums if name.startswith("series-"))
        values = series.values_of(tape)
        if stored:
            before = pl.read_parquet(self._verified(stored[-1]))
            if before.equals(values):
                return
            self.series_changes = series.changes(before, tape, WAY_FORWARD)
        elif self.manifest.spec and differences(self.manifest.spec, spec):  # 0.1.0 kept no values
            self.series_changes = series.SeriesChanges()
        self._unwritten[f"series-{len(stored) + 1:04}.parquet"] = as_parquet(values)
        self.manifest = replace(self.manifest, spec=spec)

    def trained_on(self, fingerprint: str, tape: Tape) -> bool:
        """Whether a tape has the loans and outcomes of the download with this fingerprint."""
        if tape.fingerprint == fingerprint:
            return True
        changes = (
            self._changes(download, roster.roster(tape), tape.snapshot)
            for download in self.manifest.downloads
            if download.fingerprint == fingerprint
        )
        reads_cash = self._target == "return"
        return any(each.trains_alike and not (reads_cash and each.restated) for each in changes)

    @property
    def _target(self) -> str:
        return self.manifest.spec.get("model.target", "default")

    def _changes(self, since: Download, loans: pl.DataFrame, snapshot: date) -> roster.Changes:
        before = pl.read_parquet(self._verified(since.roster))
        days_later = (snapshot - since.snapshot).days
        return roster.changes(before, loans, days_later, same_reader=since.revision == REVISION)

    def _check_extends(self, changes: roster.Changes, snapshot: date) -> None:
        if changes.kept <= changes.before / 2:
            raise LedgerError(
                f"This tape is unrelated to {self.folder}: it holds {changes.kept:,} of the "
                f"ledger's {changes.before:,} loans. {WAY_FORWARD}"
            )
        if evidence := roster.why_older(changes):
            raise LedgerError(
                f"This download (snapshot {snapshot}) is older than the one in {self.folder}: "
                f"{evidence}. {WAY_FORWARD}"
            )

    def freeze(self, work: Iterable[Walked]) -> None:
        """Append epochs as they finish. Those that finish before a failure or Ctrl-C are kept."""
        try:
            for walked in work:
                self._waiting.append(walked)
                if time.monotonic() - self._flushed > FLUSH_SECONDS:
                    self.flush()
        except BaseException:
            if self._waiting:
                self.flush()
            raise
        self.flush()

    def flush(self) -> None:
        """New files first and the manifest last, so that a crash loses only unfinished work."""
        waiting = sorted(self._waiting, key=lambda each: each.record.start)
        self._waiting = []
        if self._unwritten and self.folder and not (self.folder / MANIFEST).exists():
            self._write_manifest(Manifest({}))  # from here on, a missing manifest means damage
        manifest = self.manifest
        files = self._unwritten
        if waiting:
            name = f"segment-{len(manifest.segments) + 1:06}"
            segment = Segment(name, manifest.downloads[-1].snapshot, REVISION)
            predictions = pl.concat([each.predictions for each in waiting])
            records = [each.record for each in waiting]
            if self.folder:
                files = files | {
                    f"{segment.name}.parquet": as_parquet(predictions),
                    f"{segment.name}.json": TypeAdapter(Fits).dump_json(Fits(records)),
                    **self._model_file(waiting[-1]),
                }
            manifest = replace(manifest, segments=[*manifest.segments, segment])
        if self.folder and files:
            manifest = self._write(files, manifest)
        if waiting:
            if len(self._rows) == len(self.predictions):  # this spares `rows_on` a large join
                for each in waiting:
                    self._rows.append(pl.Series(each.rows, dtype=pl.UInt32))
            self._parts.append(predictions.with_columns(snapshot=segment.snapshot))
            self.epochs += records
            self.added += len(predictions)
        self.manifest = manifest
        self._unwritten = {}
        self._flushed = time.monotonic()

    def _write(self, files: dict[str, bytes], manifest: Manifest) -> Manifest:
        """Write new files, and then the manifest with their checksums, which is returned."""
        assert self.folder is not None
        checksums = dict(manifest.checksums)
        for name, content in files.items():
            write_atomically(self.folder / name, content)
            checksums[name] = digest(content)
        manifest = replace(manifest, checksums=checksums)
        self._write_manifest(manifest)
        return manifest

    def _model_file(self, walked: Walked) -> dict[str, bytes]:
        """A model is stored as JSON if it is the newest so far, and of a kind that can be."""
        step = walked.record.steps[-1]
        if walked.model is None or any(each.steps[-1].as_of >= step.as_of for each in self.epochs):
            return {}
        stored = models.as_stored(self.manifest.spec["model.kind"], walked.model, self._target)
        if stored is None:
            return {}
        content = TypeAdapter(ModelFile).dump_json(ModelFile(step, stored))
        return {f"model-{step.as_of}.json": content}

    def model_of(self, step: date) -> Latest | None:
        """The model stored for the step on this day. None if that step's was not stored."""
        name = f"model-{step}.json"
        if name not in self.manifest.checksums:
            return None
        stored = TypeAdapter(ModelFile).validate_json(self._verified(name))
        model = models.restored(self.manifest.spec["model.kind"], stored.model, self._target)
        return Latest(stored.step, model)

    def _write_manifest(self, manifest: Manifest) -> None:
        assert self.folder is not None
        body = {
            "format_version": FORMAT_VERSION,
            **TypeAdapter(Manifest).dump_python(manifest, mode="json"),
        }
        write_atomically(self.folder / MANIFEST, _sealed(body))

    def _read(self) -> None:
        files = {name: self._verified(name) for name in self.manifest.checksums}
        for segment in self.manifest.segments:
            predictions = pl.read_parquet(files[f"{segment.name}.parquet"])
            self._parts.append(predictions.with_columns(snapshot=segment.snapshot))
            self.epochs += TypeAdapter(Fits).validate_json(files[f"{segment.name}.json"]).epochs

    def _verified(self, name: str) -> bytes:
        assert self.folder is not None
        path = self.folder / Path(name).name
        if path.is_file():
            content = path.read_bytes()
            if digest(content) == self.manifest.checksums[name]:
                return content
        raise _damaged(self.folder, name)


def place_in_comparison(folder: Path, name: str) -> Path:
    """The comparison's ledger for the spec with this digest, whatever it was named when made."""
    named = folder / "ledgers" / name
    if not named.exists():
        for place in ledgers_in(folder, "comparison"):
            spec = _read_manifest(place).spec
            if spec and spec_digest(spec) == name:
                return place
    return named


def _read_manifest(folder: Path) -> Manifest:
    """An empty one for a ledger that was never begun."""
    if not (folder / MANIFEST).exists():
        finished = folder.name == "ledger" and (folder.parent / SUMMARY).exists()
        if finished or any(folder.glob("segment-*")):
            raise _damaged(folder, MANIFEST)
        return Manifest({})
    content = (folder / MANIFEST).read_bytes()
    try:
        body = dict(json.loads(content))
        body.pop("checksum")
        if content != _sealed(body):
            raise _damaged(folder, MANIFEST)
        check_version(body, folder)
        return TypeAdapter(Manifest).validate_python(body)
    except (ValueError, TypeError, KeyError, ValidationError):
        raise _damaged(folder, MANIFEST) from None


def _damaged(folder: Path, name: str) -> LedgerError:
    return LedgerError(
        f"The ledger in {folder} is damaged or was edited: {name} is missing or fails its "
        "checksum. Restore the folder from a backup, or run into another --out."
    )


def _sealed(body: dict[str, Any]) -> bytes:
    return as_json({**body, "checksum": digest(as_json(body))})
