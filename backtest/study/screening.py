"""Puts a run's features and outside scores through the leak screen."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from backtest.config import Config
from backtest.errors import LookAheadError
from backtest.features.final_rates import final_rates
from backtest.features.identity import tables_within
from backtest.features.in_sample import fitted_in_sample
from backtest.features.screen import COLUMN, MODEL, Screen
from backtest.portfolio.selection import named_by
from backtest.publishers.mapping import as_given
from backtest.study.parts import NO_PARTS, FeatureFunction, Parts
from backtest.tables.base import plain
from backtest.tape.core import Tape
from backtest.walk.forecasts import NO_MODEL
from backtest.walk.outside import outside_predictions

LEAKS_SHOWN = 5
# What outside predictions hold, and the name that a user knows it by.
OUTSIDE = {"p_default": "score", "expected_return": "expected_return"}
OUTCOME_COLUMNS = ("defaulted", "known", "profit", "received")  # of our own tables
LEAST_SHARE_HELD = 0.25  # of the tape's loans: a smaller table is taken to be of something else
MEND_A_FEATURE = (
    "Take such a column out of the config or, if no selection or rule could read it, name it in "
    "features.exclude. If it really was known at listing, add it to data.columns.vouched, and the "
    "report will say so."
)
MEND_A_FUNCTION = (
    "Read outcomes only from `past`, and work out anything else outside the function. If it is "
    "honest as it is, add the columns that it returns to data.columns.vouched."
)
MEND_THE_CHOICE = (
    "Score every loan of those months, open ones too, and let the selection choose. If the choice "
    "used no hindsight, set model.vouched = true, and the report will say so."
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


def leaks(
    tape: Tape, configs: Sequence[Config], parts: Parts = NO_PARTS, every_feature: bool = False
) -> list[Leak]:
    """What looks like an outcome, on a tape with its features. The configs share a walk spec.

    A publisher's own columns are screened only if a model or a selection could read them.
    """
    spec = configs[0].walk_spec
    layout = tape.layout
    own = {*layout.declared, *layout.computed, *spec.features.sql}
    names = {name for name in layout.features if name in own}
    if every_feature or parts.rule or spec.model.kind != NO_MODEL:
        names |= {*layout.features, *_description(tape, spec.features.exclude)}
    if parts.rule:  # it is given the excluded columns too
        names |= own
    selected_by = {name for config in configs for name in named_by(config.strategy)}
    names |= {layout.aliases.get(name, name) for name in selected_by}
    found = _in_columns(tape, names, spec.features.sql)
    if parts.features and not found:
        found += _in_hand(tape, parts.features)
    if spec.model.scores and not spec.model.vouched:
        dated = tape.rows_between(spec.walk.start, spec.last_day)
        found += leaks_in_scores(tape, _by_loan(tape, outside_predictions(tape, spec)), dated)
    return found


def declared_leaks(tape: Tape, exclude: Collection[str]) -> list[Leak]:
    """What looks like an outcome among the columns that a config declares as listings."""
    names = set(tape.layout.declared) - set(map(plain, exclude))
    return _in_columns(tape, names, {})


def leaks_in_columns(tape: Tape, names: Collection[str], sql: dict[str, str]) -> list[Leak]:
    """What looks like an outcome among some columns. `sql` has the config's own features."""
    return _in_columns(tape, names, sql)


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
    wanted = _unvouched(tape, names, sql) - {"loan_id", "issued"}
    names = [name for name in tape.listings.columns if plain(name) in wanted]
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


def _unvouched(tape: Tape, names: Collection[str], sql: dict[str, str]) -> set[str]:
    """Plain names. A SQL feature that reads what was vouched for is judged by its other inputs."""

    def as_ours(words: Iterable[str]) -> set[str]:
        return {tape.layout.aliases.get(word, word) for word in map(plain, words)}

    vouched = as_ours(tape.read_with.vouched)
    wanted = set(map(plain, names))
    for name, expression in sql.items():
        found = re.findall(r'"([^"]+)"|(\w+)', expression)
        inputs = as_ours(quoted or bare for quoted, bare in found)
        if plain(name) not in vouched and not vouched.isdisjoint(inputs):
            vouched.add(plain(name))
            wanted |= inputs
    return wanted - vouched - set(map(plain, tape.read_with.vouched))


def _in_hand(tape: Tape, function: FeatureFunction) -> Iterator[Leak]:
    """Outcomes that a function holds beside the past, which nothing could keep from its answers."""
    if not _unvouched(tape, tape.layout.computed, {}):
        return
    for table in tables_within(function):
        if held := _future_in(table, tape):
            yield Leak(f"The feature function names {held}.", MEND_A_FUNCTION)
            return


def _future_in(table: Any, tape: Tape) -> str | None:
    """A tape or a frame in words, if it could give away the future of this tape's loans."""
    if isinstance(table, Tape):
        return "a whole tape, future and all"
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if len(table) < LEAST_SHARE_HELD * len(tape):
        return None
    outcomes = {*tape.layout.known_later, *OUTCOME_COLUMNS}
    columns = list(getattr(table, "columns", ()))
    held = [name for name in columns if plain(str(name)) in outcomes]
    if "status" in columns and "defaulted" in set(map(str, table["status"].unique())):
        held.append("status")
    return f"a table that could give it '{held[0]}' too soon" if held else None


def _evidence(screen: Screen, tape: Tape, column: pl.Series, built: bool) -> str | None:
    believable = MODEL if built else COLUMN
    if column.name == tape.layout.description:
        found = screen.evidence(column.str.len_bytes(), believable)
        return found and f"by its length {found}"
    found = screen.evidence(column, believable)
    is_users_own = built or column.name in tape.layout.declared
    if found or not (is_users_own and column.dtype.is_numeric()):
        return found
    return screen.evidence_per_dollar(column, believable) or final_rates(tape, column)


def _by_loan(tape: Tape, predictions: pl.DataFrame) -> pl.DataFrame:
    loans = pl.select(row=pl.int_range(len(tape), dtype=pl.UInt32))
    return loans.join(predictions.select("row", *OUTSIDE), "row", "left", maintain_order="left")


def leaks_in_scores(tape: Tape, by_loan: pl.DataFrame, dated: range) -> Iterator[Leak]:
    """Scores, with a row for each of the tape's loans, are judged on those in `dated`."""
    has_score = by_loan["p_default"].is_not_null()
    rows = np.arange(dated.start, dated.stop)
    is_used = pl.int_range(len(tape), eager=True).is_between(dated.start, dated.stop - 1)
    screen = Screen(tape, rows[has_score.to_numpy()[rows]])
    for name, known_as in OUTSIDE.items():
        used = by_loan.select(pl.when(is_used).then(name)).to_series()
        evidence = (
            screen.evidence(used, MODEL)
            or final_rates(tape, used)
            or fitted_in_sample(tape, used, by_loan[name])
        )
        if evidence:
            yield Leak(f"The outside {known_as} in model.scores {evidence}.", MEND_SCORES)
            return
    if has_score.gather(rows).all():
        return
    of_all = Screen(tape, rows)
    marks = has_score.cast(pl.String).replace({"true": "given", "false": "not given"})
    if evidence := of_all.evidence(marks, MODEL) or of_all.evidence_of_survivors(marks):
        yield Leak(f"Whether a loan has an outside score {evidence}.", MEND_THE_CHOICE)
