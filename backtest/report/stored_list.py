"""A stored result in a few lines, for a list of them."""

from collections.abc import Collection
from typing import Any

from backtest.config.reading import dotted
from backtest.config.strategy import Selection
from backtest.report import words
from backtest.report.formats import percent
from backtest.results.spec import choices
from backtest.results.summary.comparison import ComparisonSummary
from backtest.results.summary.provenance import Settings
from backtest.results.summary.run import RunSummary

Summary = RunSummary | ComparisonSummary

NAMES_SHOWN = 4
PICKING = ("selection.",)
TOLD_ELSEWHERE = ("name", "data.paths", "model.kind")
NOT_CHOSEN = ("data.columns.", "data.statuses.", "data.payment_columns.", "model.object.")


def entry(heading: str, lines: list[str]) -> str:
    """A heading over indented lines. No control code in a user's text is passed on."""
    return "\n  ".join(
        "".join(each if each.isprintable() else " " for each in line) for line in (heading, *lines)
    )


def strategy(summary: Summary) -> str:
    """A run's name, selection and other chosen settings, or a comparison's strategies."""
    if isinstance(summary, ComparisonSummary):
        return f"Ranks {some([row.name for row in summary.strategies], '; ')}"
    chosen = _chosen(summary.config)
    selection = {
        key.removeprefix("selection."): value
        for key, value in chosen.items()
        if key.startswith(PICKING)
    }
    parts = ["a Python rule" if summary.python_rule else _listed(selection) or "every loan"]
    if summary.model.kind != "none":
        parts.append(f"model: {summary.model.kind}")
    if others := {key: value for key, value in chosen.items() if not key.startswith(PICKING)}:
        parts.append(_listed(others))
    return f"{summary.name}: {'; '.join(parts)}"


def chosen_among(settings: Settings, sections: tuple[str, ...], but: Collection[str]) -> str:
    """The chosen settings of some sections, without the keys in `but`."""
    chosen = _chosen(settings)
    keys = [key for key in chosen if key.partition(".")[0] in sections and key not in but]
    return _listed({key: chosen[key] for key in keys})


def _chosen(settings: Settings) -> Settings:
    """The settings that are not at their defaults. A selection is always given whole."""
    picking = {key: value for key, value in settings.items() if key.startswith(PICKING)}
    plain = dotted({"selection": Selection().model_dump(mode="json")})
    chosen = {key: value for key, value in picking.items() if plain.get(key) != value}
    for key, value in choices(settings).items():
        if key in settings and key not in TOLD_ELSEWHERE and not key.startswith(NOT_CHOSEN):
            chosen[key] = value
    return chosen


def _listed(settings: dict[str, Any]) -> str:
    return ", ".join(
        f'{key} "{value}"' if isinstance(value, str) else f"{key} {value}"
        for key, value in settings.items()
    )


def data(summary: Summary) -> str:
    """Which loans, and the files that they came from."""
    if isinstance(summary, ComparisonSummary):
        settings = next(iter(summary.configs.values()))
        loans = words.subtitle(summary, summary.holdout_from)
    else:
        settings = summary.config
        loans = words.subtitle(summary)
    files = some(settings.get("data.paths", []), ", ")
    return f"{loans} ({files})" if files else loans


def headline(summary: Summary, irr: float | None) -> str:
    """The headline `irr`, beside buy-all's where that is of the same kind."""
    if isinstance(summary, ComparisonSummary):
        has_account = summary.ranked_by != "irr"
        earned = f"The winner earned {percent(irr)} a year"
    else:
        has_account = summary.account is not None
        earned = f"{percent(irr)} a year"
    if has_account:
        return f"{earned} in its account"
    return f"{earned}, against {percent(summary.buy_all.irr)} for buy-all"


def some(names: list[str], separator: str) -> str:
    """The first few names, and how many more there are."""
    shown = separator.join(names[:NAMES_SHOWN])
    return f"{shown} and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else shown
