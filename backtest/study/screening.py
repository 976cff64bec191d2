"""Puts a run's features and outside scores through the leak screen."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from backtest.config import Config
from backtest.config.specs import WalkSpec
from backtest.errors import LookAheadError
from backtest.features import hindsight
from backtest.features.screen import COLUMN, MODEL, Screen
from backtest.portfolio.selection import named_by
from backtest.publishers.mapping import as_given
from backtest.tables.base import plain
from backtest.tape.core import Tape
from backtest.walk.forecasts import NO_MODEL
from backtest.walk.outside import outside_predictions

LEAKS_SHOWN = 5
# What outside predictions hold, and the name that a user knows it by.
OUTSIDE = {"p_default": "score", "expected_return": "expected_return"}
MEND_A_FEATURE = (
    "Take such a column out of the config, or name it in features.exclude and in no selection. If "
    "it really was known at listing, add it to data.columns.vouched, and the report will say so."
)
MEND_SCORES = (
    "Score each loan with a model fitted only on outcomes known by its as_of, from columns known "
    "at listing. If these were, set model.vouched = true, and the report will say so."
)


@dataclass(frozen=True)
class Leak:
    """A sentence that names a column and the evidence, and what to do about it."""

    finding: str
    remedy: str


def leaks(tape: Tape, configs: Sequence[Config], every_feature: bool = False) -> list[Leak]:
    """What looks like an outcome, on a tape with its features. The configs share a walk spec.

    A publisher's own columns are screened only if a model or a selection could read them.
    """
    spec = configs[0].walk_spec
    layout = tape.layout
    own = {*layout.declared, *layout.computed, *spec.features.sql}
    names = {name for name in layout.features if name in own}
    if every_feature or spec.model.kind != NO_MODEL:
        names |= {*layout.features, *_description(tape, spec.features.exclude)}
    selected_by = {name for config in configs for name in named_by(config.selection)}
    names |= {layout.aliases.get(name, name) for name in selected_by}
    found = _in_columns(tape, names, spec.features.sql)
    if spec.model.scores and not spec.model.vouched:
        found += _in_scores(tape, spec)
    return found


def declared_leaks(tape: Tape, exclude: Collection[str]) -> list[Leak]:
    """What looks like an outcome among the columns that a config declares as listings."""
    names = set(tape.layout.declared) - set(map(plain, exclude))
    return _in_columns(tape, names, {})


def refuse(found: Sequence[Leak]) -> None:
    """Stop if there is any leak."""
    if found:
        raise LookAheadError(" ".join(["The leak screen found look-ahead.", *in_words(found)]))


def in_words(found: Sequence[Leak]) -> list[str]:
    """The first few findings, and then each remedy once."""
    lines = [leak.finding for leak in found[:LEAKS_SHOWN]]
    if len(found) > LEAKS_SHOWN:
        lines.append(f"So do {len(found) - LEAKS_SHOWN} more.")
    return [*lines, *dict.fromkeys(leak.remedy for leak in found)]


def vouching_notes(config: Config, tape: Tape) -> list[str]:
    """What a report must say where the screen was overruled."""
    vouched = [f"'{name}'" for name in tape.read_with.vouched]
    notes = []
    if vouched:
        notes.append(
            f"The leak screen was overruled for {', '.join(vouched)}: data.columns.vouched says "
            "that each was known at listing. If one was not, these figures are too good."
        )
    if config.model.scores and config.model.vouched:
        notes.append(
            "The leak screen was overruled for the outside scores: model.vouched says that they "
            "were made without hindsight. If they were not, these figures are too good."
        )
    return notes


def _description(tape: Tape, exclude: Collection[str]) -> set[str]:
    return set(filter(None, [tape.layout.description])) - set(map(plain, exclude))


def _in_columns(tape: Tape, names: Collection[str], sql: dict[str, str]) -> list[Leak]:
    layout = tape.layout
    vouched = _vouched(tape, sql)
    names = [name for name in tape.listings.columns if name in names and plain(name) not in vouched]
    names = [name for name in names if name not in ("loan_id", "issued")]
    if not names:
        return []
    screen = Screen(tape)
    mapping = tape.read_with.columns
    spelled = as_given(mapping) if mapping else {}
    found = []
    for name in names:
        built = name in layout.computed or name in sql
        if evidence := _evidence(screen, tape, tape.listings[name], built):
            finding = f"The feature '{spelled.get(name, name)}' {evidence}."
            found.append(Leak(finding, MEND_A_FEATURE))
    return found


def _vouched(tape: Tape, sql: dict[str, str]) -> set[str]:
    """The plain names of what was vouched for, and of the SQL features that read any of it."""
    vouched = set(map(plain, tape.read_with.vouched))
    vouched |= {ours for own, ours in tape.layout.aliases.items() if own in vouched}
    for name, expression in sql.items():
        words = [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\w+)', expression)]
        if not vouched.isdisjoint(map(plain, words)):
            vouched.add(plain(name))
    return vouched


def _evidence(screen: Screen, tape: Tape, column: pl.Series, built: bool) -> str | None:
    believable = MODEL if built else COLUMN
    if column.name == tape.layout.description:
        found = screen.evidence(column.str.len_bytes(), believable)
        return found and f"by its length {found}"
    found = screen.evidence(column, believable)
    is_users_own = built or column.name in tape.layout.declared
    if found or not (is_users_own and column.dtype.is_numeric()):
        return found
    return screen.evidence_per_dollar(column, believable) or hindsight.final_rates(tape, column)


def _in_scores(tape: Tape, spec: WalkSpec) -> Iterator[Leak]:
    """Scores are judged on the loans that the walk would use them for."""
    predictions = outside_predictions(tape, spec)
    rows = predictions["row"].to_numpy()
    dated = tape.rows_between(spec.walk.start, spec.last_day)
    used = (rows >= dated.start) & (rows < dated.stop)
    screen = Screen(tape, rows[used])
    for name, known_as in OUTSIDE.items():
        column = pl.repeat(None, len(tape), dtype=pl.Float64, eager=True)
        column = column.scatter(rows[used], predictions[name].filter(used))
        evidence = (
            screen.evidence(column, MODEL)
            or hindsight.final_rates(tape, column)
            or hindsight.fitted_in_sample(tape, column)
        )
        if evidence:
            yield Leak(f"The outside {known_as} in model.scores {evidence}.", MEND_SCORES)
            return
