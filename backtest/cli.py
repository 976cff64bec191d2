"""The `backtest` command: argument parsing and printing only. Imports wait for their command."""

import atexit
import gc
import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import backtest
from backtest import memory
from backtest.errors import BacktestError

app = typer.Typer(
    help="A walk-forward backtester for loan investing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
RESULTS = Path("results")
DEMO_LOANS = 100_000  # enough defaults for the model to rank loans better than the lender
DEMO_FILE = "demo-loans.csv"
PORT = 8642
EXIT_AUDIT_FAILED = 1
EXIT_ERROR = 2
NEW_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Python's own 700 makes imports a fifth slower
TABLE_FILE = "A .csv or .parquet file to write."

Config = Annotated[
    str, typer.Argument(metavar="CONFIG", help="A TOML file, or a shipped config's name.")
]
Data = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="A loan file, folder or glob. Repeatable.")
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The results folder; by default one under results/."),
]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a config key. Repeatable."),
]
Jobs = Annotated[
    int | None, typer.Option(metavar="N", help="Threads to fit with; by default one a core.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")]


def _overrides(settings: list[str] | None) -> dict[str, Any]:
    from backtest.config.reading import parse_override

    return dict(map(parse_override, settings or []))


def _show(result: Any) -> None:
    print(f"{result!r}\n\nReport: {result.folder / 'report.html'}")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"backtest {version('loan-backtest')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


@app.command()
def demo(out: Out = None) -> None:
    """Run the recommended strategy on synthetic loans."""
    import shlex

    from backtest.results.folder import check_claim

    if out:
        check_claim(out, "run")
    folder = out or RESULTS
    loans = backtest.synth(folder / DEMO_FILE, DEMO_LOANS)  # kept, since the workbench reads it
    result = backtest.run("expected-return", loans, out, overrides={"name": "demo"}, under=RESULTS)
    _show(result)
    print(
        "\nThose loans were synthetic. For real ones, put a Lending Club download in data/ and run:"
    )
    print("  backtest run expected-return --data data/LoanStats3a.csv.zip")
    print("\nTo change the strategy in your browser, and see at once what it would have earned:")
    print(f"  backtest explore {shlex.quote(str(result.folder))}")
    has_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    if has_terminal and typer.confirm("\nOpen that workbench now?", default=True):
        explore(result.folder or folder)


@app.command()
def explore(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder of runs, or one run.")
    ] = RESULTS,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port; 0 takes any free one.")
    ] = PORT,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    data: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="The runs' loan files, if moved.")
    ] = None,
) -> None:
    """Try strategies in the browser, with every try counted."""
    from backtest.explorer.serving import serve

    serve(folder, port, data, opens_browser=not no_browser)


@app.command()
def run(
    config: Config,
    data: Data = None,
    out: Out = None,
    settings: Set = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Walk forward through loans, and report what a strategy earned."""
    memory.linger()
    result = backtest.run(
        config,
        data,
        out,
        overrides=_overrides(settings),
        jobs=jobs,
        scheduler=scheduler,
        under=RESULTS,
        keep_loans=False,
    )
    _show(result)


@app.command()
def compare(
    configs: Annotated[
        list[str],
        typer.Argument(metavar="CONFIG", help="Configs and run folders, or one [sweep]."),
    ],
    data: Data = None,
    out: Out = None,
    settings: Set = None,
    holdout_from: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Rank on what was known then; test on later loans."),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Rank strategies, and say whether the winner could be luck."""
    comparison = backtest.compare(
        configs,
        data,
        out,
        overrides=_overrides(settings),
        holdout_from=holdout_from,
        jobs=jobs,
        scheduler=scheduler,
        under=RESULTS,
    )
    _show(comparison)


@app.command("slice")
def returns_by(
    config: Annotated[str, typer.Argument(metavar="CONFIG", help="A config, or a run's folder.")],
    by: Annotated[
        list[str],
        typer.Option(metavar="COLUMN", help="A column, forecast or SQL expression. Up to two."),
    ],
    data: Data = None,
    settings: Set = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=TABLE_FILE)] = None,
    jobs: Jobs = None,
) -> None:
    """Break a strategy's returns down by anything, beside buy-all's."""
    from backtest.study.sliced import run_and_slice

    overrides = _overrides(settings)
    print(repr(run_and_slice(config, data, by, out, overrides=overrides, jobs=jobs, under=RESULTS)))
    if out:
        print(f"\nTable: {out}")


@app.command()
def explain(
    folder: Folder,
    loan_id: Annotated[str, typer.Argument(metavar="LOAN_ID", help="As in the loan files.")],
    data: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="The run's loan files, if moved.")
    ] = None,
) -> None:
    """Say why a run picked a loan, or passed it over."""
    print(repr(backtest.Result.open(folder).explain(loan_id, data=data)))


@app.command("list")
def list_runs(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to look.")] = RESULTS,
) -> None:
    """Show the stored runs and comparisons, newest first."""
    print(repr(backtest.stored_runs(folder)))


@app.command()
def report(folder: Folder) -> None:
    """Write report.html again from stored results."""
    from backtest.study.result import rewrite_report

    print(f"Report: {rewrite_report(folder)}")


@app.command()
def inspect(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Loan files, folders or globs.")
    ],
    config: Annotated[
        str, typer.Option(metavar="NAME", help="A config or its file, for a mapping or features.")
    ] = "buy-all",
    settings: Set = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a page and the per-loan table.")
    ] = None,
) -> None:
    """Show what is in loan files. For an unknown layout, print a mapping."""
    from backtest.publishers.recognising import UnknownLayoutError

    try:
        found = backtest.inspect(paths, config, out, overrides=_overrides(settings))
    except UnknownLayoutError as error:
        if as_json or error.mapping is None:
            raise
        print(error.mapping)
        return
    print(json.dumps(found.summary) if as_json else repr(found))
    if out and not as_json:
        print(f"\nPage: {out / 'inspect.html'}\nLoans: {out / 'loans.parquet'}")


@app.command()
def audit(
    config: Config,
    data: Data = None,
    settings: Set = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Check a strategy for look-ahead. Exits with 1 unless it passes."""
    found = backtest.audit(
        config, data, overrides=_overrides(settings), jobs=jobs, scheduler=scheduler
    )
    print(repr(found))
    raise typer.Exit(0 if found.passed else EXIT_AUDIT_FAILED)


@app.command()
def score(
    folder: Folder,
    listings: Annotated[str, typer.Argument(metavar="LISTINGS", help="A file of loans on offer.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help=TABLE_FILE)],
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Loan files to learn from; by default the run's."),
    ] = None,
) -> None:
    """Apply a run's strategy to loans on offer.

    Its model is fitted on all that was known on their date.
    """
    scored = backtest.score(folder, listings, out, data=data)
    picked = scored.table["picked"].sum()
    print(f"Scored {len(scored.table):,} listings and picked {picked:,}: {out}")
    if "model_id" in scored.table:
        print(f"Model: {', '.join(scored.table['model_id'].drop_nulls().unique().sort())}")
    unseen = ", ".join(f"{name} {count:,}" for name, count in scored.unseen.items())
    print(f"Unseen categories: {unseen or 'none'}")
    for note in scored.notes:
        print(f"Note: {note}")


@app.command()
def synth(
    loans: Annotated[int, typer.Option(metavar="N", help="How many loans.")],
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A CSV file for lending-club; else a folder.")
    ],
    format: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="lending-club, fannie, fannie-legacy, freddie, freddie-legacy or servicing.",
        ),
    ] = "lending-club",
    seed: Annotated[
        int, typer.Option(metavar="N", help="Sets the draws and the risk coefficients.")
    ] = 0,
    daily: Annotated[
        bool, typer.Option("--daily", help="Date Lending Club loans to the day.")
    ] = False,
) -> None:
    """Write a synthetic tape in a publisher's layout."""
    backtest.synth(out, loans, format=format, seed=seed, daily=daily)
    print(f"Wrote {loans:,} synthetic loans to {out}")


def _suit_one_command() -> None:
    """Spare the process some work as it starts and as it ends. A library call never does this."""
    # Every stage gives BLAS one thread, and its others would only spin as they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    memory.pool_for_one_command()
    gc.set_threshold(NEW_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # no search for garbage among objects that are about to go


def main() -> None:
    """Run the command line. A fault that the user can mend is a message, not a traceback."""
    _suit_one_command()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except BacktestError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(EXIT_ERROR)
    except (OSError, MemoryError) as error:
        print(f"Error: {error}. Nothing stored is lost: fix that, and run again.", file=sys.stderr)
        sys.exit(EXIT_ERROR)
