"""The tape that an audit changes, held so that two large tapes are never in memory together."""

import time
from collections.abc import Callable

from backtest import memory
from backtest.errors import DataError
from backtest.tape.core import Tape

POLARS_FREES_AFTER_SECONDS = 1.5  # it sets its allocator so, and has no call to free sooner


class Original:
    """The real tape. Where it can be read again, it makes room for a changed one."""

    def __init__(self, read: Callable[[], Tape], can_read_again: bool) -> None:
        self._read = read
        self._can_read_again = can_read_again
        self._tape: Tape | None = read()
        self._fingerprint = self._tape.fingerprint
        self._loans = len(self._tape)

    def look(self) -> Tape:
        """The tape, which stays here."""
        if self._tape is None:
            wait_for_memory(self._loans)
            self._tape = self._read()
            wait_for_memory(self._loans)
            if self._tape.fingerprint != self._fingerprint:
                raise DataError("The loan files changed during the audit. Run it again.")
        return self._tape

    def take(self) -> Tape:
        """The tape, which is freed as its taker lets go of it."""
        tape = self.look()
        wait_for_memory(self._loans)
        self.let_go()
        return tape

    def let_go(self) -> None:
        """Hold it no longer."""
        if self._can_read_again:
            self._tape = None


def wait_for_memory(loans: int) -> None:
    """Let what was freed of so many loans leave the process, before more is taken at once."""
    memory.release(loans)
    if loans >= memory.WORTH_IT_FROM_ROWS:
        time.sleep(POLARS_FREES_AFTER_SECONDS)
