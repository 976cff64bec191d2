"""A cached property for values that several threads may ask for."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

Value = TypeVar("Value")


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
