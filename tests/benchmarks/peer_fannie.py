"""The Fannie Mae peer: one DuckDB query that builds the per-loan table from single files.

    python tests/benchmarks/peer_fannie.py FOLDER LOANS.parquet

Like ours, the table has each loan's fields as of its first month, its status, months observed,
foreclosure status and net loss, and its balance in each month. Types are stated, nothing is
sniffed, and DuckDB uses every core. Sorting each list is quicker than an ordered aggregate.
"""

import sys
from pathlib import Path

import duckdb

# Each field's position, counting from 1, and its type.
LISTING = {
    "channel": (4, "VARCHAR"),
    "seller": (5, "VARCHAR"),
    "rate": (8, "DOUBLE"),
    "amount": (10, "DOUBLE"),
    "term": (13, "SMALLINT"),
    "origination": (14, "INTEGER"),
    "first_payment": (15, "INTEGER"),
    "ltv": (20, "FLOAT"),
    "cltv": (21, "FLOAT"),
    "borrowers": (22, "TINYINT"),
    "dti": (23, "FLOAT"),
    "credit_score": (24, "SMALLINT"),
    "co_borrower_score": (25, "SMALLINT"),
    "first_time_buyer": (26, "VARCHAR"),
    "purpose": (27, "VARCHAR"),
    "property_type": (28, "VARCHAR"),
    "units": (29, "TINYINT"),
    "occupancy": (30, "VARCHAR"),
    "state": (31, "VARCHAR"),
    "zip3": (33, "VARCHAR"),
    "mi_percent": (34, "FLOAT"),
    "product": (35, "VARCHAR"),
    "mi_type": (73, "VARCHAR"),
    "relocation": (81, "VARCHAR"),
}
COSTS = {f"cost_{at}": (at, "DOUBLE") for at in range(54, 59)}
PROCEEDS = {f"proceeds_{at}": (at, "DOUBLE") for at in range(59, 63)}
FIELDS = {
    "id": (2, "BIGINT"),
    "period": (3, "INTEGER"),
    "current_rate": (9, "DOUBLE"),
    "balance": (12, "DOUBLE"),
    "code": (44, "TINYINT"),
    "removal_balance": (46, "DOUBLE"),
    "last_paid": (51, "VARCHAR"),
    "foreclosure": (52, "VARCHAR"),
    "disposition": (53, "VARCHAR"),
    "deferred": (63, "DOUBLE"),
    "forgiven": (64, "DOUBLE"),
    **LISTING,
    **COSTS,
    **PROCEEDS,
}


def total(names):
    return " + ".join(f"coalesce({name}, 0)" for name in names)


QUERY = f"""
WITH months AS (
    SELECT *, period % 10000 * 12 + period // 10000 AS month
    FROM read_csv($files, delim = '|', header = false, auto_detect = false, columns = $columns)
), loans AS (
    SELECT
        id,
        min(month) AS issued,
        count(*) AS performance_count,
        {", ".join(f"arg_min({name}, month) AS {name}" for name in LISTING)},
        max(code) AS code,
        max(foreclosure) IS NOT NULL AS foreclosure_status,
        max(removal_balance) AS owed,
        max(right(disposition, 4)::INT * 12 + left(disposition, 2)::INT
            - right(last_paid, 4)::INT * 12 - left(last_paid, 2)::INT) AS months_unpaid,
        arg_max(current_rate, month) AS last_rate,
        coalesce(arg_max(deferred, month), 0) AS deferred,
        coalesce(max(forgiven), 0) AS forgiven,
        max({total(COSTS)} - ({total(PROCEEDS)})) FILTER (code IS NOT NULL) AS net_costs,
        list_transform(list_sort(list((month, balance))), lambda row: row[2]) AS balances
    FROM months
    GROUP BY id
)
SELECT
    *,
    CASE WHEN code IS NULL THEN 'open' WHEN code = 1 THEN 'paid'
         WHEN code IN (6, 16, 96) THEN 'removed' ELSE 'defaulted' END AS status,
    owed + months_unpaid * (last_rate - 0.35) / 1200 * (owed - deferred) + forgiven + net_costs
        AS net_loss
FROM loans
"""


def main(folder, out):
    files = sorted(Path(folder).iterdir())
    with files[0].open() as first:
        width = first.readline().count("|") + 1
    named = {at: (name, kind) for name, (at, kind) in FIELDS.items()}
    columns = dict(named.get(at, (f"unused_{at}", "VARCHAR")) for at in range(1, width + 1))
    duckdb.execute("SET preserve_insertion_order = false")
    duckdb.execute(
        f"COPY ({QUERY}) TO $out (FORMAT parquet)",
        {"files": list(map(str, files)), "columns": columns, "out": out},
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
