"""The first screen, reports and comparisons. None shows a sealed month without recording it."""

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from backtest.errors import ConfigError
from backtest.explorer import shelf as shelves
from backtest.explorer.guards import NO_FRAMES
from backtest.explorer.shelf import Entry
from backtest.study import comparing
from backtest.study.comparison import Comparison
from backtest.study.listing import ADVICE
from backtest.study.result import Result
from backtest.study.workbench import seal_opened

LEAST_COMPARED = 2
SEE_OTHER = 303

routes = Blueprint("runs", __name__)


@routes.get("/")
def listing() -> str:
    """The stored runs and comparisons, without their returns."""
    shelf = shelves.current()
    entries = shelf.entries()
    return render_template(
        "runs.html",
        folder=shelf.folder,
        entries=entries,
        revealing={each.name for each in entries if any(map(each.unseals, entries))},
        can_compare=sum(each.is_comparable for each in entries) >= LEAST_COMPARED,
        advice=ADVICE,
    )


@routes.route("/report", methods=["GET", "POST"])
def report() -> ResponseReturnValue:
    """A result's report, once the user has agreed to any reveal that it makes."""
    shelf = shelves.current()
    entry = shelf.finished(request.args.get("run", ""))
    unsealed = shelf.unsealed_by([entry])
    if unsealed and request.method != "POST":
        return _asking(f"The report of {entry.title}", "open the report", unsealed)
    # Made afresh: a stored page could hold any script, which would run as this server's own.
    kind = Result if entry.is_explorable else Comparison
    result = kind.open(entry.stored.folder)
    if request.method == "POST":
        return _revealing(unsealed, entry.name)
    return Response(result.report_html(), headers={"Content-Security-Policy": NO_FRAMES})


@routes.route("/compare", methods=["GET", "POST"])
def compare() -> ResponseReturnValue:
    """Compare the ticked runs over all their months, and store that beside them."""
    shelf = shelves.current()
    entries = [shelf.finished(name) for name in dict.fromkeys(request.args.getlist("run"))]
    if len(entries) < LEAST_COMPARED:
        raise ConfigError("Tick two runs or more to compare them.")
    unsealed = shelf.unsealed_by(entries)
    if request.method != "POST":
        return _asking(f"Compare {len(entries)} runs", "compare", unsealed)
    results = [Result.open(entry.stored.folder) for entry in entries]
    made = shelf.with_loans(lambda data: comparing.compare(results, data, under=shelf.folder))
    assert made.folder is not None
    return _revealing(unsealed, shelf.name_of(made.folder))


def _asking(title: str, action: str, unsealed: list[Entry]) -> str:
    revealed = [run.title for run in unsealed]
    return render_template("confirm.html", title=title, action=action, revealed=revealed)


def _revealing(unsealed: list[Entry], report_name: str) -> ResponseReturnValue:
    for run in unsealed:
        seal_opened(run.stored.folder, "report")
    return redirect(url_for(".report", run=report_name), SEE_OTHER)
