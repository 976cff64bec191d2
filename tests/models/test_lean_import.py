"""A private copy of a package lacks its optional imports, and the package itself does not."""

import sys
from importlib import import_module

import pytest

from backtest.models.lean_import import import_without

PACKAGE = """
try:
    import slow_extra
except ImportError:
    slow_extra = None
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "booster").mkdir()
    (tmp_path / "booster" / "__init__.py").write_text("from .compat import slow_extra")
    (tmp_path / "booster" / "compat.py").write_text(PACKAGE)
    (tmp_path / "slow_extra.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    yield "booster"
    for name in list(sys.modules):
        if name.startswith(("booster", "_lean_booster", "slow_extra")):
            del sys.modules[name]


def test_the_copy_skips_the_extra_and_a_later_import_still_gets_it(package):
    assert import_without(package, ["slow_extra"]).slow_extra is None
    assert "slow_extra" not in sys.modules
    assert import_module(package).slow_extra is import_module("slow_extra")


def test_a_package_that_is_already_imported_is_not_copied(package):
    whole = import_module(package)
    assert import_without(package, ["slow_extra"]) is whole
