"""A user's Python object as text that is the same in every process, and changes as it does."""

import copyreg
from collections.abc import Iterator, Mapping, Set
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import polars as pl

from backtest.config.frames import is_pandas
from backtest.disk import digest
from backtest.features.introspection import is_installed, members, read_by
from backtest.tape.core import Tape

DIGEST_LENGTH = 12
PICKLE_PROTOCOL = 4
DEEPEST = 60  # levels of values within values
LONGEST_TEXT = 500  # a longer part stands as its digest
ADDRESSES = ("_stop_words_id",)  # attributes of scikit-learn's that differ in each process


def identity(function: Any) -> str:
    """The function's name, and a hash of its code and of the values and functions that it names.

    Comments, line numbers and the file do not count. Nor does what it reads from outside Python.
    """
    name = getattr(function, "__name__", type(function).__name__)
    return f"{name} {short_digest(text_of(function))}"


def text_of(value: Any) -> str:
    """Any value, with no address in memory and no order that hashing decides."""
    return _Reader().whole(value)


def tables_within(value: Any) -> list[Any]:
    """The tapes, and the polars and pandas frames, that a value holds or its code names."""
    reader = _Reader()
    reader.whole(value)
    return reader.tables


def short_digest(text: str) -> str:
    """Enough of a hash to tell a few texts apart."""
    return digest(text.encode())[:DIGEST_LENGTH]


class _Reader:
    """One pass through a value and all within it."""

    def __init__(self) -> None:
        self.tables: list[Any] = []
        self._within: list[Any] = []  # the values that are being read, outermost first
        self._read: dict[int, tuple[Any, str]] = {}  # each value is kept, so its id stays its own
        self._put_off: list[Any] = []  # those that lay too deep for the stack

    def whole(self, value: Any) -> str:
        texts = [self.text(value)]
        while self._put_off:
            texts.append(self.text(self._put_off.pop()))
        return " ".join(texts)

    def text(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, int | float | complex | str | bytes):
            return repr(value)
        if id(value) in self._read:
            return self._read[id(value)][1]
        if len(self._within) > DEEPEST:
            self._put_off.append(value)
            return "..."
        self._read[id(value)] = value, "..."  # which ends a cycle
        self._within.append(value)
        try:
            text = self._of_compound(value)
        except Exception:  # a lock, an open file, or whatever else cannot be copied
            text = type(value).__name__
        self._within.pop()
        if len(text) > LONGEST_TEXT:
            text = f"#{short_digest(text)}"
        self._read[id(value)] = value, text
        return text

    def _of_compound(self, value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.text, value))}]"
        if isinstance(value, Set):
            return f"{{{', '.join(sorted(map(self.text, value)))}}}"
        if isinstance(value, Mapping):
            keys = [key for key in value if key not in ADDRESSES]
            pairs = (f"{self.text(key)}: {self.text(value[key])}" for key in keys)
            return f"{{{', '.join(sorted(pairs))}}}"
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            return self.text([value.co_code, value.co_names, value.co_consts])
        if isinstance(value, type | FunctionType):
            return self._of_definition(value)
        if isinstance(value, Tape | pl.DataFrame | pl.LazyFrame) or _is_pandas_frame(value):
            self.tables.append(value)
        return self.text(_content(value))

    def _of_definition(self, value: type | FunctionType) -> str:
        """A library's class or function by name. The user's own can be edited, so by its code."""
        if is_installed(value.__module__) and not getattr(value, "__closure__", None):
            public = [part for part in value.__module__.split(".") if not part.startswith("_")]
            return ".".join([*public, value.__qualname__])
        if isinstance(value, FunctionType):
            own = [value.__code__, value.__defaults__, value.__kwdefaults__]
            named = read_by(value)
        else:
            own = [value.__bases__]
            named = members(value)
        if any(isinstance(outer, type) and hasattr(outer, "fit") for outer in self._within):
            # An estimator's settings are its parameters. These may be switches that a run flips.
            named = {name: each for name, each in named.items() if not isinstance(each, int | None)}
        return f"{value.__name__} #{short_digest(self.text([*own, named]))}"


def _is_pandas_frame(value: Any) -> bool:
    return is_pandas(value) and hasattr(value, "to_csv")


def _content(value: Any) -> Any:
    """Simpler values that stand for some data, or else what a copy would be made from."""
    if isinstance(value, Tape):
        return value.fingerprint
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype == object else [value.shape, digest(value.tobytes())]
    if isinstance(value, pl.Series | pl.DataFrame | pl.LazyFrame):
        frame = pl.DataFrame(value) if isinstance(value, pl.Series) else value.lazy().collect()
        rows = frame.with_columns(pl.selectors.categorical().cast(pl.String)).hash_rows()
        # A grouped table comes in another order each time it is made.
        return [frame.columns, (rows.sort() if frame.width > 1 else rows).to_numpy()]
    if _is_pandas_frame(value):
        return _of_pandas(value)
    if value is np.random.mtrand._rand:  # scipy's distributions hold numpy's unseeded generator
        return None
    reduce = copyreg.dispatch_table.get(type(value))
    parts = reduce(value) if reduce else value.__reduce_ex__(PICKLE_PROTOCOL)
    if isinstance(parts, str):  # a compiled function's name, behind which may be the user's own
        return [parts, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in parts]


def _of_pandas(table: Any) -> list[Any]:
    import pandas as pd

    frame = pd.DataFrame(table)
    words = dict.fromkeys(frame.columns[frame.dtypes == "object"], str)  # a list has no hash
    return [list(frame.columns), pd.util.hash_pandas_object(frame.astype(words)).to_numpy()]
