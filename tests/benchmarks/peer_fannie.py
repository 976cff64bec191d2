"""The Fannie Mae peer: a chunked pandas reader that builds the per-loan table from legacy files.

    python tests/benchmarks/peer_fannie.py FOLDER LOANS.parquet

Like ours, the table has each loan's acquisition fields, first month, status, months observed,
foreclosure status, net loss and the cash that it paid.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from backtest.publishers.fannie_mae import layout

USED = ("id", "period", "current_rate", "balance", "delinquent", "code")
COLUMNS = {
    layout.PERFORMANCE[name] - 1: name for name in (*USED, *layout.LOSS_DATES, *layout.LOSS_AMOUNTS)
}
TEXT = {at: "str" for at, name in COLUMNS.items() if name in ("delinquent", *layout.LOSS_DATES)}
STATUS = {1: "paid", 6: "removed", 16: "removed", 96: "removed"}


def month(text):
    dates = pd.to_datetime(text, format="%m/%d/%Y")
    return dates.dt.year * 12 + dates.dt.month


def summarise(rows):
    """One row for each of the loans, whose months are all in `rows`."""
    rows = rows.assign(
        month=month(rows["period"]), late=pd.to_numeric(rows["delinquent"], errors="coerce")
    )
    loans = rows.groupby("id", sort=False)
    instalments = (1 - loans["late"].diff().fillna(0)).clip(lower=0)
    rows["interest"] = instalments * loans["balance"].shift() * rows["current_rate"] / 1200
    table = rows.groupby("id", sort=False).agg(
        issued=("month", "min"), performance_count=("month", "size"), interest=("interest", "sum")
    )
    last = rows.drop_duplicates("id", keep="last").set_index("id")
    amounts = last[list(layout.LOSS_AMOUNTS)].fillna(0)
    months = month(last["disposition"]) - month(last["last_paid"])
    bearing = last["balance"] - amounts["non_interest_bearing"]
    return table.assign(
        status=last["code"].map(STATUS).fillna("defaulted").where(last["code"].notna(), "open"),
        owed=last["balance"],
        foreclosure_status=last["foreclosure"].notna(),
        net_loss=last["balance"]
        + months * (last["current_rate"] - 0.35) / 1200 * bearing
        + amounts[[*layout.COSTS, "forgiven"]].sum(axis=1)
        - amounts[list(layout.PROCEEDS)].sum(axis=1),
    )


def performance(path):
    held = None
    chunks = pd.read_csv(
        path, sep="|", header=None, usecols=list(COLUMNS), dtype=TEXT, chunksize=1_000_000
    )
    for chunk in chunks:
        rows = pd.concat([held, chunk.rename(columns=COLUMNS)])
        unfinished = rows["id"] == rows["id"].iloc[-1]
        held = rows[unfinished]
        yield summarise(rows[~unfinished])
    yield summarise(held)


def main(folder, out):
    files = sorted(Path(folder).iterdir())
    names = list(layout.ACQUISITION)
    acquired = [pd.read_csv(f, sep="|", names=names) for f in files if "Acquisition" in f.name]
    histories = [part for f in files if "Performance" in f.name for part in performance(f)]
    loans = pd.concat(acquired).join(pd.concat(histories), on="id", how="inner")
    repaid = np.where(loans["status"].isin(["paid", "removed"]), 0, loans["owed"])
    loans.assign(total_paid=loans["interest"] + loans["amount"] - repaid).to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
