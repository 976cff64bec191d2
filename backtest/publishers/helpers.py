"""Other processes that fill the cache, for parsing that threads would share out badly.

Nothing comes back from a helper, and nothing depends on one: whatever it fails to cache, the caller
reads for itself. `multiprocessing` would run the user's script again, or fork a threaded process.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import LifoQueue

SERVE = f"from {__name__} import serve; serve()"
ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
DONE = b"\n"


class Helper:
    """One process, which starts with its first chore."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def attempt(self, chore: Callable[[], object]) -> None:
        """Wait until a chore, which must pickle, is done or has failed."""
        with suppress(OSError, ValueError, TypeError, AttributeError, pickle.PicklingError):
            message = pickle.dumps(chore)
            process = self._process = self._process or _started()
            assert process.stdin and process.stdout
            process.stdin.write(message)
            process.stdin.flush()
            process.stdout.readline()

    def stop(self) -> None:
        """End the process, whatever it is doing."""
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()


def _started() -> "subprocess.Popen[bytes]":
    """It finds its modules just where this process does."""
    return subprocess.Popen(
        [sys.executable, "-P", "-c", SERVE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def serve() -> None:
    """A helper's life. It ends at its first error, or when its caller has gone."""
    while True:
        pickle.load(sys.stdin.buffer)()
        os.write(sys.stdout.fileno(), DONE)


class Seats:
    """A seat for each core: some have a helper, and at the others a thread works by itself."""

    def __init__(self, seats: int, helpers: int) -> None:
        self._helpers = [Helper() for _ in range(helpers)]
        self._free: LifoQueue[Helper | None] = LifoQueue()
        for seat in [*[None] * (seats - helpers - 1), *self._helpers, None]:
            self._free.put(seat)

    @contextmanager
    def taken(self) -> Iterator[Helper | None]:
        """The seat that was last left, so that a lone thread never starts a helper."""
        seat = self._free.get()
        try:
            yield seat
        finally:
            self._free.put(seat)

    def close(self) -> None:
        """Stop the helpers."""
        for helper in self._helpers:
            helper.stop()
