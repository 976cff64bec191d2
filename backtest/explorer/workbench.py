"""The workbench's page, and the parts of it that its script asks for.

Only a POST prices anything, so a browser that merely fetches an address ahead counts no try.
"""

import shlex
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, g, render_template, request

from backtest.errors import BacktestError
from backtest.explorer import conditions, picks
from backtest.explorer import shelf as shelves
from backtest.explorer.address import fields_of, idea_of
from backtest.explorer.conditions import Choice
from backtest.portfolio.uncertainty import LEAST_MONTHS
from backtest.report import slices, stored_list, words
from backtest.report.blocks import Chart
from backtest.report.formats import NOT_KNOWN, Currency
from backtest.results.summary.run import RunSummary
from backtest.study.workbench import Idea, Workbench
from backtest.study.workbench.idea import SETTINGS
from backtest.study.workbench.values import Pin, Trial

PICKS_A_PAGE = 12
RANKINGS = {
    "Expected return": "expected_return",
    "Low risk": "p_default ASC",
    "High rate": "annual_rate",
}
DECIDE_PICKS = ("selection", "limits", "account", "market")  # sections of a config
FIRST_SLICED_BY = ("grade", "annual_rate")

Answer = dict[str, Any]
routes = Blueprint("workbench", __name__, url_prefix="/workbench")


@dataclass(frozen=True)
class PinRow:
    """A pinned strategy with its figures, or with what stopped it from being priced."""

    name: str
    fields: dict[str, str]
    is_shown: bool
    trial: Trial | None = None
    problem: str | None = None


def _run() -> str:
    return request.args.get("run") or shelves.ROOT


def _bench() -> Workbench:
    if "bench" not in g:
        g.bench = shelves.current().workbench(_run())
    return g.bench


def _idea() -> Idea:
    return idea_of(request.form)


def _part(name: str, /, **values: Any) -> str:
    return render_template(f"parts/{name}.html", run=_run(), **values)


@routes.get("")
def page() -> str:
    """The controls, and empty places for all that they give."""
    bench = _bench()
    entry = shelves.current().finished(_run())
    summary = entry.stored.summary
    assert isinstance(summary, RunSummary)
    names = [column.name for column in bench.columns]
    numbers = [column.name for column in bench.columns if column.kind == "number"]
    forecasts = [column.name for column in bench.columns if column.is_forecast]
    return render_template(
        "workbench.html",
        run=_run(),
        bench=bench,
        subtitle=_subtitle(bench, summary),
        also_in_force=stored_list.chosen_among(summary.config, DECIDE_PICKS, SETTINGS.values()),
        seen_on=[other for other in shelves.current().entries() if other.has_shown(entry)],
        own=fields_of(bench.own),
        column_groups={
            "Forecasts": forecasts,
            "Listing": sorted(set(names) - set(forecasts), key=str.casefold),
        },
        numbers=numbers,
        rankings={label: sql for label, sql in RANKINGS.items() if sql.split()[0] in numbers},
        by=next((name for name in FIRST_SLICED_BY if name in names), None),
        thin=slices.THIN,
        many_looks=slices.MANY_LOOKS,
        meanings=[f"Ranges are 95% intervals. {words.covered(True)}", words.NET_LOSS],
    )


def _subtitle(bench: Workbench, summary: RunSummary) -> str:
    loans = words.loans_of(summary.data.source, summary.data.synthetic)
    first, last = map(words.month, bench.dates)
    return f"Try strategies on {loans} issued from {first} to {last}"


@routes.post("/figures")
def figures() -> Answer:
    """Price a strategy, which counts as a try."""
    bench = _bench()
    trial = bench.price(_idea())
    chips = conditions.conditions_of(bench, trial.idea.filter or "")
    parts = {
        "figures": _part("figures", trial=trial),
        "honesty": _part("honesty", trial=trial, seal=bench.seal),
        "conditions": _part("conditions", conditions=chips),
    }
    return {"fields": fields_of(trial.idea), "parts": parts}


@routes.post("/editor")
def editor() -> Answer:
    """A column's values or its histogram, with the filter's condition on it."""
    column = request.form["column"]
    spread = _bench().spread(column)
    choice = conditions.choice_for(_bench(), request.form["filter"], column)
    values = conditions.values_of(spread, choice)
    return {"parts": {"editor": _part("editor", spread=spread, choice=choice, values=values)}}


@routes.post("/edit")
def edit() -> Answer:
    """The filter with a condition added, removed or chosen afresh. Nothing is priced."""
    form = request.form
    if "column" not in form:
        kept = [part for part in conditions.split(form["filter"]) if part != form.get("remove")]
        return {"filter": conditions.joined([*kept, form.get("add")])}
    choice = Choice(
        values=form.getlist("value"),
        low=form.get("low", "").strip(),
        high=form.get("high", "").strip(),
    )
    return {"filter": conditions.with_choice(_bench(), form["filter"], form["column"], choice)}


@routes.post("/returns")
def returns() -> Answer:
    """The report's chart of returns by a column."""
    column = request.form["by"]
    bars = _bench().by(_idea(), column)
    chart = Chart(f"Returns by {column}", slices.figure(column, bars))
    return {"html": _part("returns", bars=bars, chart=chart)}


@routes.post("/picks")
def pick_list() -> Answer:
    """A page of the picks."""
    sort = request.form.get("sort", "issued")
    descending = bool(request.form.get("descending"))
    number = request.form.get("page", 0, int)
    found = _bench().picks(_idea(), number, PICKS_A_PAGE, sort, descending)
    columns = picks.columns(found.rows, Currency(_bench().currency))
    rows = [
        [NOT_KNOWN if row[name] is None else show(row[name]) for name, (_, show) in columns.items()]
        for row in found.rows.iter_rows(named=True)
    ]
    headings = {name: heading for name, (heading, _) in columns.items()}
    order = {"sort": sort, "descending": descending}
    return {"html": _part("picks", page=found, headings=headings, rows=rows, **order)}


@routes.post("/pick")
def pick() -> Answer:
    """Why one loan was picked, and what it paid."""
    found = _bench().pick(_idea(), request.form["loan"])
    return {"parts": {"pick": _part("pick", page=picks.page(found, Currency(_bench().currency)))}}


@routes.post("/pins")
def pins() -> Answer:
    """The pinned strategies, side by side."""
    rows = [_priced(each) for each in _bench().pins]
    return {"html": _part("pins", pins=rows, seal=_bench().seal)}


def _priced(pin: Pin) -> PinRow:
    known = (pin.name, fields_of(pin.idea), pin.idea == _idea())
    try:
        return PinRow(*known, trial=_bench().price(pin.idea))
    except BacktestError as error:
        return PinRow(*known, problem=str(error))


@routes.post("/pin")
def pin() -> Answer:
    """Keep a strategy with the run."""
    return {"name": _bench().pin(_idea()).name}


@routes.post("/unpin")
def unpin() -> Answer:
    """Drop a pin. Its try still counts."""
    _bench().unpin(request.form["name"])
    return {}


@routes.post("/reveal")
def reveal() -> Answer:
    """Open the seal, and show how the pinned strategies did behind it."""
    revealed = _bench().reveal()
    shelves.current().share_reveal(_run())
    shown = _part("revealed", revealed=revealed, seal=_bench().seal, least_months=LEAST_MONTHS)
    return {"parts": {"revealed": shown}}


@routes.post("/save")
def save() -> Answer:
    """Store the strategy in the run's folder, as a config or as a report."""
    name = request.form["name"].strip()
    if request.form["kind"] == "report":
        folder = _bench().save_report(_idea(), name)
        said = _part("saved", path=folder, report=shelves.current().name_of(folder))
    else:
        config = _bench().save_config(_idea(), name)
        said = _part("saved", command=f"backtest run {shlex.quote(str(config))}")
    return {"parts": {"saved": said}}
