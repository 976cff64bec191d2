"""Where independent pieces of work run: in local threads, or on a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from backtest.errors import ConfigError

Piece = TypeVar("Piece")
Done = TypeVar("Done")
Value = TypeVar("Value")
CONNECT_SECONDS = 10
_alone = ContextVar("alone", default=False)


class once(Generic[Value]):
    """As `functools.cached_property`, but a thread waits only for the very value that it needs.

    On Python 3.11 that one has a single lock for all instances. Later it has none, and threads
    would repeat each other's work.
    """

    def __init__(self, find: Callable[[Any], Value]) -> None:
        self._find = find
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[int, Any] = WeakValueDictionary()  # by instance
        self.__doc__ = find.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        with self._guard:
            lock = self._locks.setdefault(id(instance), threading.RLock())
        with lock:
            known: dict[str, Value] = vars(instance)
            if self._name not in known:
                known[self._name] = self._find(instance)
            return known[self._name]


class _ThreadLimits:
    """The thread pools of numerical libraries, which every call in this process shares."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._original: dict[str, tuple[Any, int]] = {}  # by each library's path

    def pin(self) -> None:
        """Give one thread to each library loaded so far, until the last call that holds ends."""
        libraries = ThreadpoolController().lib_controllers
        with self._lock:
            for library in libraries:
                self._original.setdefault(library.filepath, (library, library.num_threads))
                library.set_num_threads(1)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Pin the libraries, then give back the limits of all, even those loaded meanwhile."""
        openmp = ThreadpoolController().select(user_api="openmp")
        with openmp.limit(limits=None):  # this limit is the calling thread's own
            with self._lock:
                self._calls += 1
            try:
                self.pin()
                yield
            finally:
                self._release()

    def _release(self) -> None:
        with self._lock:
            self._calls -= 1
            if not self._calls:
                for library, threads in self._original.values():
                    library.set_num_threads(threads)
                self._original.clear()


thread_limits = _ThreadLimits()


@dataclass(frozen=True)
class Workers:
    """The threads or the cluster that `start` opened, and one local thread for chores."""

    executor: Executor
    background: Executor
    remote: bool = False
    threads: int | None = None  # that a cluster had when it was opened
    _closed: threading.Event = field(default_factory=threading.Event)

    @property
    def is_open(self) -> bool:
        """Whether they still take work. A tape or a result may outlive them."""
        return not self._closed.is_set()

    def meanwhile(self, chore: Callable[[], None]) -> None:
        """Do something here that nothing waits for. It is finished before the workers stop."""
        self.background.submit(chore)

    def each(
        self, work: Callable[[Piece], Done], pieces: Iterable[Piece], label: str
    ) -> Iterator[tuple[Piece, Done]]:
        """Each piece with its result, as they finish. Progress shows on a terminal only."""
        futures = {self.executor.submit(work, piece): piece for piece in pieces}
        try:
            finished = as_completed(futures)
            for future in tqdm(finished, label, total=len(futures), leave=False, disable=None):
                yield futures.pop(future), future.result()
        finally:
            for future in futures:
                future.cancel()


def cores() -> int:
    """How many cores this thread may spread its work over: the process's, unless it is `alone`."""
    if _alone.get():
        return 1
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def alone() -> Iterator[None]:
    """Keep work to its own thread, where there is enough like it to fill the other cores."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def in_threads(work: Callable[[Piece], Done], pieces: Iterable[Piece]) -> list[Done]:
    """`map` on every core, for array work that lets go of the interpreter."""
    pieces = list(pieces)
    if len(pieces) < 2 or cores() == 1:
        return list(map(work, pieces))
    with ThreadPoolExecutor(cores()) as threads:
        return list(threads.map(work, pieces))


def in_turn(
    work: Callable[[Piece], Done], pieces: Iterable[Piece], threads: int | None = None
) -> Iterator[Done]:
    """Like `in_threads`, but only a few pieces ahead of its reader, so that memory is bounded."""
    if _alone.get():
        yield from map(work, pieces)
        return
    waiting = iter(pieces)
    first = deque(islice(waiting, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    threads = threads or cores()
    ahead: deque[Future[Done]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for piece in chain((first.popleft() for _ in range(2)), waiting):
            ahead.append(pool.submit(work, piece))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def replace_each(pieces: list[Piece], work: Callable[[Piece], Piece]) -> list[Piece]:
    """Like `in_threads`, but frees each piece as it goes: a table's columns are not held twice."""

    def replace(at: int) -> None:
        pieces[at] = work(pieces[at])

    in_threads(replace, range(len(pieces)))
    return pieces


@contextmanager
def start(jobs: int | None = None, scheduler: Any = None) -> Iterator[Workers]:
    """`jobs` local threads, or the cluster behind a scheduler's address or a Dask client."""
    if jobs is not None and jobs < 1:
        raise ConfigError(f"jobs is {jobs}, and must be at least 1.")
    with ExitStack() as stack:
        stack.enter_context(thread_limits.held())
        background = stack.enter_context(ThreadPoolExecutor(1))
        if scheduler is None:
            workers = Workers(stack.enter_context(ThreadPoolExecutor(jobs or cores())), background)
        else:
            if isinstance(scheduler, str):
                scheduler = stack.enter_context(_connect(scheduler))
            threads = sum(scheduler.nthreads().values())
            workers = Workers(scheduler.get_executor(pure=False), background, True, threads)
        stack.callback(workers._closed.set)
        yield workers


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ConfigError(
            'A scheduler needs Dask: run pip install "dask[distributed]>=2026.1".'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigError(f"No Dask scheduler answers at {address}: {error}") from None
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise ConfigError(f"The Dask scheduler at {address} has no workers. Start one.") from None
    return client
