"""Files that this program wrote, which may lie among the data but are not data."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

LEDGERS = ("ledger", "ledgers")
RESULTS = (
    *("summary.json", "checksums.json", "report.html", "config.toml", "predictions.parquet"),
    *("positions.parquet", "comparison.csv", "strategies"),
)
INSPECTION_PAGE, INSPECTED_LOANS = "inspect.html", "loans.parquet"
INSPECTED_COLUMNS = {"loan_id", "issued", "annual_rate", "term_months"}


def own_entries(folder: Path) -> set[str]:
    """The names in a folder that a run, a comparison or an inspection put there."""
    if _is_ledger(folder):
        return {path.name for path in folder.iterdir()}
    own = set()
    listed = _json_object(folder / "checksums.json")
    has_ledger = any((folder / name).is_dir() for name in LEDGERS)
    begun = has_ledger and ((folder / ".lock").exists() or _is_ledger(folder / "ledger"))
    if begun or "summary.json" in listed:
        own |= {*LEDGERS, *RESULTS, *listed}
    if (folder / INSPECTION_PAGE).exists() and _is_inspected(folder / INSPECTED_LOANS):
        own |= {INSPECTION_PAGE, INSPECTED_LOANS}
    return own


def _is_ledger(folder: Path) -> bool:
    return {"spec", "segments", "checksums"} <= _json_object(folder / "manifest.json").keys()


def _is_inspected(path: Path) -> bool:
    with suppress(OSError, pl.exceptions.PolarsError):
        return set(pl.scan_parquet(path, glob=False).collect_schema()) >= INSPECTED_COLUMNS
    return False


def _json_object(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}
