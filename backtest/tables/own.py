"""Files that this program wrote, which may lie among the data but are not data.

Their names are here, below the layers that write them, so that readers and writers share them.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

SUMMARY = "summary.json"
CHECKSUMS = "checksums.json"
WORKBENCH = "workbench.json"
REPORT = "report.html"
CONFIG = "config.toml"
MANIFEST = "manifest.json"
LOCK = ".lock"
PREDICTIONS = "predictions.parquet"
COMPARISON = "comparison.csv"
PERFORMANCE = "performance.parquet"
PERFORMANCE_TABLES = ("vintage_losses", "speeds", "delinquency", "roll_rates", "drift")
# Each table's CSV file: of a run, and of an inspection, which may share a folder.
PICKS_FILES = {table: f"picks_{table}.csv" for table in PERFORMANCE_TABLES}
TAPE_FILES = {table: f"tape_{table}.csv" for table in PERFORMANCE_TABLES}
LEDGER_FOLDERS = {"run": "ledger", "comparison": "ledgers"}
RESULTS = (
    SUMMARY,
    CHECKSUMS,
    REPORT,
    CONFIG,
    PREDICTIONS,
    "positions.parquet",
    PERFORMANCE,
    *PICKS_FILES.values(),
    COMPARISON,
    "strategies",
)
INSPECTION_PAGE = "inspect.html"
INSPECTED_LOANS = "loans.parquet"
INSPECTED_COLUMNS = {"loan_id", "issued", "annual_rate", "term_months"}


def own_entries(folder: Path) -> set[str]:
    """The names in a folder that a run, a comparison or an inspection put there."""
    if _is_ledger(folder):
        return {path.name for path in folder.iterdir()}
    own = set()
    listed = json_object(folder / CHECKSUMS)
    ledgers = LEDGER_FOLDERS.values()
    has_ledger = any((folder / name).is_dir() for name in ledgers)
    begun = has_ledger and ((folder / LOCK).exists() or _is_ledger(folder / LEDGER_FOLDERS["run"]))
    if begun or SUMMARY in listed:
        own |= {*ledgers, *RESULTS, *listed}
    if (folder / INSPECTION_PAGE).exists() and _is_inspected(folder / INSPECTED_LOANS):
        own |= {INSPECTION_PAGE, INSPECTED_LOANS, *TAPE_FILES.values()}
    return own


def json_object(path: Path) -> dict[str, Any]:
    """The JSON object in a file. Empty if the file is missing, or holds anything else."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _is_ledger(folder: Path) -> bool:
    return {"spec", "segments", "checksums"} <= json_object(folder / MANIFEST).keys()


def _is_inspected(path: Path) -> bool:
    with suppress(OSError, pl.exceptions.PolarsError):
        return set(pl.scan_parquet(path, glob=False).collect_schema()) >= INSPECTED_COLUMNS
    return False
