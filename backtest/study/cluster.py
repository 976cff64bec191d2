"""How a worker gets a walk: from memory, or from the cache folder that a cluster shares."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from backtest.config.learning import ModelSettings
from backtest.config.specs import WalkSpec
from backtest.errors import DataError
from backtest.models import learner_for
from backtest.models.labels import Labels
from backtest.publishers import cache
from backtest.tape.partitions import Partitions
from backtest.walk.loop import Walk, Walked
from backtest.walk.plan import Epoch
from backtest.workers import Workers

Fetch = Callable[[], Walk]


@contextmanager
def shared(walk: Walk, estimator: Any, workers: Workers) -> Iterator[Fetch]:
    """A function that gives any worker the walk, and is small enough to send with each task."""
    if not workers.remote:
        yield lambda: walk
        return
    cache.folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache.folder().absolute(), prefix="shared-") as place:
        tape = walk.labels.tape
        if not walk.labels.of_returns:  # no other fit reads cash
            tape = replace(tape, cash=Partitions())
        cache.save(tape, Path(place))
        yield partial(_stored_walk, Path(place), walk.spec, estimator)


def tune(fetch: Fetch, day: date) -> dict[str, Any]:
    """A worker's task: the best parameters on a day."""
    return fetch().tune(day)


def run(fetch: Fetch, piece: tuple[Epoch, dict[str, Any]]) -> Walked:
    """A worker's task: one epoch, with its parameters."""
    return fetch().run(*piece)


def _stored_walk(place: Path, spec: WalkSpec, estimator: Any) -> Walk:
    learner = learner_for(spec, estimator)
    return Walk(_stored_labels(place, spec.model, learner.survival), learner, spec)


@lru_cache(maxsize=1)
def _stored_labels(place: Path, settings: ModelSettings, survival: bool) -> Labels:
    tape = cache.restore(place)
    if tape is None:
        raise DataError(
            f"A worker cannot read {place}. Set BACKTEST_CACHE to a folder that all workers share."
        )
    return Labels(tape, settings, survival)
