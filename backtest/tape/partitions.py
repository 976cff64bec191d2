"""A tape's payments, in partitions of whole loans. Whatever is wanted of them is a sum over those.

Only the loans' numbers, and how many runs each has, are sure to be in memory.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from backtest.disk import digest
from backtest.errors import DataError
from backtest.months import Array
from backtest.tape.spans import begins_a_loan
from backtest.tape.storing import Columns, Contents, InFile, InMemory, LostCashError, Store
from backtest.workers import Workers, in_threads, in_turn, once

PAYMENTS = pl.Schema(
    {
        "loan": pl.UInt32,
        "month": pl.Int16,
        "months": pl.Int16,
        "cents": pl.Int32,
        "principal": pl.Int32,
        "balance": pl.Float32,
    }
)
COLUMNS = PAYMENTS.names()[1:]
PARTITION_RUNS = 250_000
SORTED_UP_TO_RUNS = 1_000_000
MONTHS_PER_LOAN = 4099  # a prime above any month's number, so each loan and month has its own place
Done = TypeVar("Done")


@dataclass(frozen=True, eq=False)
class Runs:
    """Some whole loans' runs of equal monthly payments, each loan's together and in order.

    A column has a value for each run, and is read when it is first used. Amounts are cents.
    """

    rows: Array  # for each loan: its row of the tape,
    counts: Array  # how many runs it has,
    firsts: Array  # and where they start in `source`
    source: Columns

    def each_run(self, by_loan: Array) -> Array:
        """A value for each of these loans, repeated for each of its runs."""
        return np.repeat(by_loan, self.counts)

    def each_loan(self, by_run: Array) -> Array:
        """The sum of each loan's values."""
        return np.add.reduceat(by_run, self.starts)

    @once
    def starts(self) -> Array:
        """The place of each loan's first run."""
        return np.cumsum(self.counts) - self.counts

    @once
    def owner(self) -> Array:
        """Each run's loan, by its place among these."""
        return self.each_run(np.arange(len(self.rows)))

    @once
    def loan(self) -> Array:
        """Each run's loan, by its row of the tape."""
        return self.each_run(self.rows)

    @once
    def _at(self) -> Array | slice:
        skipped = self.firsts - self.starts
        if skipped.min() == skipped.max():  # the loans stand side by side
            return slice(self.firsts[0], self.firsts[-1] + self.counts[-1])
        at: Array = self.each_run(skipped)
        at += np.arange(len(at))
        return at

    @once
    def month(self) -> Array:
        """The first month."""
        return self.source.read("month", self._at)

    @once
    def months(self) -> Array:
        """How many payments there are."""
        return self.source.read("months", self._at)

    @once
    def cents(self) -> Array:
        """Each of the payments."""
        return self.source.read("cents", self._at)

    @once
    def principal(self) -> Array:
        """The principal in them all."""
        return self.source.read("principal", self._at)

    @once
    def balance(self) -> Array:
        """The mean balance that yearly fees are charged on."""
        return self.source.read("balance", self._at)

    def frame(self) -> pl.DataFrame:
        """The columns of PAYMENTS."""
        columns = {name: getattr(self, name) for name in COLUMNS}
        return pl.DataFrame({"loan": self.loan.astype(np.uint32), **columns})


@dataclass(frozen=True, eq=False)
class Partitions:
    """All of a tape's runs. No loan is in two `parts`, and loans may come in any order."""

    parts: tuple[Runs, ...] = ()
    cluster: Workers | None = None  # works on the parts that are in files, while it is open

    @classmethod
    def of(cls, runs: pl.DataFrame, store: Store | None = None) -> "Partitions":
        """From the columns of PAYMENTS. Without a `store`, they stay in memory."""
        loan = runs["loan"].to_numpy()
        columns = {name: runs[name].to_numpy() for name in COLUMNS}
        starts = np.append(np.flatnonzero(begins_a_loan(loan)), len(loan))
        parts = []
        shares = np.linspace(0, len(loan), -(-len(loan) // PARTITION_RUNS) + 1)
        for first, stop in pairwise(np.unique(np.searchsorted(starts, shares))):
            own = slice(starts[first], starts[stop])
            source: Columns = InMemory({name: column[own] for name, column in columns.items()})
            counts = np.diff(starts[first : stop + 1]).astype(np.int32)
            rows = loan[starts[first:stop]].astype(np.int32)
            firsts = (starts[first:stop] - starts[first]).astype(np.int32)
            parts.append(Runs(rows, counts, firsts, store.keep(source) if store else source))
        return cls(tuple(parts))

    @classmethod
    def joined(cls, pieces: Iterable["Partitions"]) -> "Partitions":
        """Pieces that share no loans, as one."""
        return cls(tuple(part for piece in pieces for part in piece.parts))

    def __len__(self) -> int:
        return sum(int(part.counts.sum()) for part in self.parts)

    def __reduce__(self) -> tuple[type, tuple[tuple[Runs, ...]]]:
        """A pickle holds the runs themselves, since their files go with this process."""
        parts = (Partitions.of(runs.frame()) for _, runs in self.find())
        return Partitions, (Partitions.joined(parts).parts,)

    def renumbered(self, new_row: Array) -> "Partitions":
        """With each loan moved to its `new_row`. Nothing is read."""
        parts = (replace(part, rows=new_row[part.rows].astype(np.int32)) for part in self.parts)
        return replace(self, parts=tuple(parts))

    def head(self, count: int) -> "Partitions":
        """Only the loans in the first `count` rows. Nothing is read."""
        return replace(self, parts=tuple(runs for _, runs in self.find(np.arange(count))))

    def tidied(self) -> "Partitions":
        """A small tape's loans in order, so that not even a last bit depends on their files."""
        if not self.parts or len(self) > SORTED_UP_TO_RUNS:
            return self
        return Partitions.of(self.frame().sort("loan", maintain_order=True), Store())

    def rewritten(
        self, change: Callable[[Runs], pl.DataFrame], rows: Array | None = None
    ) -> "Partitions":
        """What `change` makes of each part, or of only the loans in these rows."""
        store = Store()
        pieces = in_turn(lambda found: Partitions.of(change(found[1]), store), self.find(rows))
        return replace(Partitions.joined(pieces), cluster=self.cluster)

    def frame(self) -> pl.DataFrame:
        """All the runs at once, which only a small tape has room for."""
        frames = [runs.frame() for _, runs in self.find()]
        return pl.concat(frames, how="vertical_relaxed") if frames else PAYMENTS.to_frame()

    def sums(self) -> Array:
        """Sums that ignore the order of the payments, but not whose they are or when they came."""
        return sum((own for _, own in self.map(_sums)), np.zeros(3, np.int64))

    def find(self, rows: Array | None = None) -> Iterator[tuple[Array, Runs]]:
        """The runs of the loans in these rows, or of all, with the loans' places among those."""
        if rows is None:
            yield from ((part.rows, replace(part)) for part in self.parts)  # a copy caches columns
            return
        rank_of, first_ranks = self._ranks
        ranks = rank_of.take(rows, mode="clip")
        order = np.argsort(ranks, kind="stable")
        ranks = ranks[order]
        edges = np.searchsorted(ranks, first_ranks)
        for at in np.flatnonzero(np.diff(edges)):
            part = self.parts[at]
            found = slice(edges[at], edges[at + 1])
            own = ranks[found] - np.intp(first_ranks[at])
            runs = Runs(part.rows[own], part.counts[own], part.firsts[own], part.source)
            yield order[found], runs

    @once
    def _ranks(self) -> tuple[Array, Array]:
        """Each row's place among the loans of all the parts, and where each part's begin.

        A loan with no runs comes after them all. The last row stands for every later one.
        """
        first_ranks = np.cumsum([0, *(len(part.rows) for part in self.parts)], dtype=np.int32)
        size = max((int(part.rows.max()) for part in self.parts), default=0) + 2
        rank_of = np.full(size, first_ranks[-1], np.int32)
        for part, (first, stop) in zip(self.parts, pairwise(first_ranks), strict=True):
            rank_of[part.rows] = np.arange(first, stop)
        return rank_of, first_ranks

    def map(
        self, work: Callable[..., Done], *by_loan: Any, rows: Array | None = None
    ) -> Iterator[tuple[Array, Done]]:
        """`work(runs, *by_loan)` for all that `find` gives, with the places, in a fixed order.

        Each of `by_loan` has a value for each loan asked for. `work` gets only those of its own
        loans, by `take`, as it may be sent to another machine.
        """
        cluster = self.cluster if self.cluster and self.cluster.is_open else None

        def done(found: tuple[Array, Runs]) -> tuple[Array, Done]:
            places, runs = found
            task = partial(work, runs, *(each.take(places) for each in by_loan))
            if cluster and isinstance(runs.source, InFile):
                return places, _on_cluster(cluster, task, runs.source)
            return places, task()

        return in_turn(done, self.find(rows), cluster.threads if cluster else None)


def _sums(runs: Runs) -> Array:
    place = runs.each_run(runs.rows.astype(np.int64) * MONTHS_PER_LOAN + 1) + runs.month
    return np.array([(place * runs.months) @ runs.cents, place @ runs.principal, len(place)])


def _on_cluster(cluster: Workers, task: Callable[[], Done], file: InFile) -> Done:
    try:
        return cluster.executor.submit(task).result()
    except LostCashError:
        file.check()
        raise DataError(
            f"A worker cannot read {file.path}. "
            "Set BACKTEST_CACHE to a folder that all workers share."
        ) from None


@dataclass(frozen=True)
class _Saved:
    loans: list[int]  # in each part
    files: list[Contents]
    checksum: str  # of the loans' rows, counts and firsts


def save(cash: Partitions, folder: Path) -> None:
    """Write `cash.json`, `cash.loans` and a `cash-N.runs` for each part, into a folder."""
    files = [part.source.write(folder / f"cash-{at}.runs") for at, part in enumerate(cash.parts)]
    tables = (np.array([part.rows, part.counts, part.firsts], "<i4") for part in cash.parts)
    loans = b"".join(table.tobytes() for table in tables)
    (folder / "cash.loans").write_bytes(loans)
    sizes = [len(part.rows) for part in cash.parts]
    saved = _Saved(sizes, files, _checksum(sizes, files, loans))
    (folder / "cash.json").write_bytes(TypeAdapter(_Saved).dump_json(saved))


def restore(folder: Path) -> Partitions | None:
    """The cash saved here, which will outlast the folder. None if it is missing or damaged."""
    store = Store()

    def held(at: int) -> Columns:
        source = store.keep(InFile(folder / f"cash-{at}.runs", saved.files[at]))
        if isinstance(source, InFile):
            source.check()
        return source

    try:
        saved = TypeAdapter(_Saved).validate_json((folder / "cash.json").read_bytes())
        loans = (folder / "cash.loans").read_bytes()
        if saved.checksum != _checksum(saved.loans, saved.files, loans):
            return None
        sources = in_threads(held, range(len(saved.files)))
    except (OSError, ValueError, LostCashError):
        return None
    tables = np.split(np.frombuffer(loans, "<i4"), 3 * np.cumsum(saved.loans, dtype=int))
    parts = []
    for table, source in zip(tables, sources, strict=False):
        rows, counts, firsts = table.reshape(3, -1)
        parts.append(Runs(rows, counts, firsts, source))
    return Partitions(tuple(parts))


def _checksum(sizes: list[int], files: list[Contents], loans: bytes) -> str:
    return digest(f"{sizes} {files} {digest(loans)}".encode())
