"""Imports a library without the optional packages that it would load, and that we never use.

`import lightgbm` takes a second, nearly all of it for scikit-learn and pandas.
"""

import sys
import threading
from collections.abc import Collection
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from types import ModuleType


class _Hiding(MetaPathFinder):
    """Makes some packages seem not to be installed, but only to the thread that made it."""

    def __init__(self, packages: Collection[str]) -> None:
        self._packages = packages
        self._thread = threading.get_ident()

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in self._packages and threading.get_ident() == self._thread:
            raise ModuleNotFoundError(f"No module named '{name}'", name=name)


def import_without(name: str, optional: Collection[str]) -> ModuleType:
    """A private copy of a package that imports its own modules relatively.

    The package itself is left alone, so whoever imports it later gets all of it.
    """
    found = None if name in sys.modules else find_spec(name)
    spec = found and spec_from_file_location(f"_lean_{name}", found.origin)
    if spec is None or spec.loader is None:
        return import_module(name)
    package = module_from_spec(spec)
    sys.modules[spec.name] = package
    hiding = _Hiding(optional)
    # A new list each time, since another thread may be going through the old one.
    sys.meta_path = [hiding, *sys.meta_path]
    try:
        spec.loader.exec_module(package)
    finally:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not hiding]
    return package
