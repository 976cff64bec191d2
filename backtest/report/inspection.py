"""The page that shows what is in some loan files."""

import textwrap
from collections import defaultdict

from backtest.report import plots, words
from backtest.report.blocks import Chart, Currency, Page, Section, Table, count, share, text
from backtest.report.plots import Axis
from backtest.report.words import Summary

RATES = [("Loans", "loans", count), ("Paid", "paid", count), ("Defaulted", "defaulted", count)]
RATES += [("Default rate", "default_rate", share)]


def page(summary: Summary) -> Page:
    statuses = {status: summary[status] for status in ("paid", "defaulted", "removed", "open")}
    rates = {name.replace("_", " "): rows for name, rows in summary["default_rates"].items()}
    aside = [
        f"Loans set aside as {reason}: {count(loans)}."
        for reason, loans in summary["set_aside_by_reason"].items()
    ]
    listed = ", ".join(f"{count(loans)} {status}" for status, loans in statuses.items())
    return Page(
        f"{count(summary['loans'])} {words.loans_of(summary)}",
        f"Issued from {words.month(summary['first_issued'])} to "
        f"{words.month(summary['last_issued'])}; snapshot {summary['snapshot']}",
        [
            f"{Currency.of(summary).whole(summary['funded'])} was lent: {listed}. "
            "Default rates are of resolved loans, which overstates them for young vintages.",
            *_columns_in_words(summary),
        ],
        [(count(loans), status) for status, loans in statuses.items()],
        [
            Table.of(f"By {name}", rows, [(name.capitalize(), "label", text), *RATES])
            for name, rows in rates.items()
        ],
        [*aside, *summary["notes"]],
        [
            Section("Outcomes", _outcome_charts(statuses, rates)),
            Section("Columns", _column_blocks(summary)),
        ],
    )


def _columns_in_words(summary: Summary) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in summary["not_used"].items():
        empty, alike = reason.endswith("empty"), reason.startswith("correlated")
        label = f"{name} {reason.removeprefix('correlated ')}" if alike else name
        by_reason["too empty" if empty else "correlated" if alike else reason].append(label)
    used = [
        f"{name} ({gaps:.0%} empty)" if (gaps := summary["missing"][name]) >= 0.005 else name
        for name in summary["used"]
    ]
    others = (
        f"Not used, {reason}: {textwrap.shorten(', '.join(names), 240)}"
        for reason, names in by_reason.items()
    )
    return [f"Used: {', '.join(used)}", *others]


def _outcome_charts(statuses: dict[str, int], rates: dict[str, list[Summary]]) -> list[Chart]:
    loans = plots.bars(
        list(statuses),
        {"Loans": list(statuses.values())},
        Axis("Status", "category"),
        Axis("Loans"),
    )
    charts = [Chart("Loans by status", loans)]
    for name, rows in rates.items():
        series, axis = (
            {"Default rate": [row["default_rate"] for row in rows]},
            Axis(name.capitalize(), "category"),
        )
        figure = plots.bars(
            [row["label"] for row in rows],
            series,
            axis,
            Axis("Defaults among resolved loans", "percent"),
        )
        charts.append(Chart(f"Default rate by {name}", figure))
    return charts


def _column_blocks(summary: Summary) -> list[Chart | Table]:
    names, missing, category = (
        summary["correlation"]["columns"],
        summary["missing"],
        Axis("", "category"),
    )
    gaps = dict(
        sorted(((name, missing[name]) for name in summary["used"]), key=lambda pair: -pair[1])[:15]
    )
    rows = [{"name": name, "use": "used"} for name in summary["used"]]
    rows += [{"name": name, "use": reason} for name, reason in summary["not_used"].items()]
    columns = [("Column", "name", text), ("Use", "use", text), ("Empty", "missing", share)]
    return [
        Chart(
            "Correlation",
            plots.heatmap(
                names, names, summary["correlation"]["matrix"], category, category, Axis("r")
            ),
        ),
        Chart(
            "Missing values in the columns used",
            plots.ranked_bars(gaps, Axis("Share empty", "percent")),
        ),
        Table.of(
            "Every column", (row | {"missing": missing.get(row["name"])} for row in rows), columns
        ),
    ]
