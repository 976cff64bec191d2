"""What a user's own functions and classes take from around them."""

import dis
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

ASSIGNING = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
ADDING = ("append", "extend", "add")
SETTING_AN_ITEM = ("STORE_SUBSCR", "COPY")  # the second begins `counts[key] += 1`


def members(kind: type) -> dict[str, Any]:
    """A class's own methods, and the attributes that its author gave it."""
    found = {}
    for name, member in vars(kind).items():
        if isinstance(member, property):
            member = member.fget
        if isinstance(member, FunctionType | classmethod | staticmethod):
            method = inspect.unwrap(member)  # type: ignore[arg-type]
            if not is_installed(method.__module__):
                found[name] = method
        elif not name.startswith(("__", "_abc_", "_sklearn_")):
            found[name] = member
    methods = [each.__code__ for each in found.values() if isinstance(each, FunctionType)]
    return _without_records(found, methods)


def read_by(function: FunctionType) -> dict[str, Any]:
    """The values that a function takes from around it, and from the user's own modules."""
    code = function.__code__
    values = {}
    if not is_installed(function.__module__):
        around = function.__globals__
        values = {name: around[name] for name in _names(code, "LOAD_GLOBAL") if name in around}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    modules = [each for each in values.values() if isinstance(each, ModuleType)]
    for module in modules:
        if not is_installed(module.__name__):
            for name in vars(module).keys() & _names(code, "LOAD_ATTR", "LOAD_METHOD"):
                values[f"{module.__name__}.{name}"] = vars(module)[name]
    return _without_records(dict(sorted(values.items())), [code])


def _without_records(values: dict[str, Any], codes: list[CodeType]) -> dict[str, Any]:
    """Leave out the counters, logs and caches that this code writes to: they change as it runs."""
    written = {name for code in codes for name in _written(code)}
    return {
        name: value
        for name, value in values.items()
        if not (name in written and isinstance(value, int | float | list | dict | set))
    }


def _written(code: CodeType) -> Iterator[Any]:
    """The names that this code assigns to, adds to, or sets an item of."""
    yield from _names(code, *ASSIGNING)
    steps = list(_steps(code))
    for step, second, third in zip(steps, steps[1:], steps[2:], strict=False):
        if isinstance(step.argval, str) and (
            second.argval in ADDING or third.opname in SETTING_AN_ITEM
        ):
            yield step.argval


def _names(code: CodeType, *operations: str) -> set[str]:
    return {step.argval for step in _steps(code) if step.opname in operations}


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of this code, and of any that is defined within it."""
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)


@cache
def is_installed(module: str | None) -> bool:
    """Whether a module is of Python or a library, which the user does not edit."""
    package = str(module).partition(".")[0]
    if package == "__main__":
        return False
    if package in sys.stdlib_module_names or package == "backtest":
        return True
    file = getattr(sys.modules.get(package), "__file__", None)
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("platlib")]
    return file is not None and any(Path(file).is_relative_to(folder) for folder in folders)
