"""A filter as a list of conditions, which the page's controls add, change and remove."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from backtest.errors import BacktestError
from backtest.features.sql.parsing import NUMBER, TEXT, TOKEN
from backtest.study.workbench import Idea, Workbench
from backtest.study.workbench.conditions import quoted
from backtest.study.workbench.values import Spread

OPENERS = ("(", "[", "CASE")
CLOSERS = (")", "]", "END")
RANGED = ("number", "date")  # the kinds of column whose controls are a range


@dataclass(frozen=True)
class Choice:
    """What the controls of one column say: some of its values, or the ends of a range."""

    values: Sequence[str] = ()
    low: str = ""
    high: str = ""  # not itself included

    def sql(self, bench: Workbench, column: str) -> str | None:
        """Its condition, unless nothing is chosen."""
        if self.values:
            return bench.condition(column, values=self.values)
        if self.low or self.high:
            return bench.condition(column, low=self.low or None, below=self.high or None)
        return None


@dataclass(frozen=True)
class Condition:
    """One of a filter's conditions. It has a `column` if that column's controls could write it."""

    sql: str
    column: str | None = None
    choice: Choice = Choice()


@dataclass(frozen=True)
class Value:
    """A category's value, as a box to tick."""

    label: str
    loans: int | None
    is_ticked: bool


def values_of(spread: Spread, choice: Choice) -> list[Value]:
    """A category's commonest values, and then any others that the filter names."""
    ticked = {label.casefold(): label for label in choice.values}  # as SQL compares them
    named = [each for each in spread.bins if each.condition and not _is_the_rest(each.condition)]
    values = [Value(each.label, each.loans, each.label.casefold() in ticked) for each in named]
    offered = {value.label.casefold() for value in values}
    return values + [Value(ticked[key], None, True) for key in ticked if key not in offered]


def _is_the_rest(condition: str) -> bool:
    return condition.startswith("NOT ")


def split(sql: str) -> list[str]:
    """The parts that the outermost ANDs join. An OR among them makes it all one part."""
    parts = []
    start = None
    end = 0
    depth = 0
    is_within_between = False
    for token in TOKEN.finditer(sql):
        word = (token[1] or "").upper()
        if not word:
            continue  # a comment
        depth += (word in OPENERS) - (word in CLOSERS)
        if depth == 0 and word == "OR":
            return [sql.strip()]
        if depth == 0 and word == "AND" and not is_within_between:
            parts.append(sql[start or 0 : end])
            start = None
            continue
        if depth == 0 and word in ("BETWEEN", "AND"):
            is_within_between = word == "BETWEEN"
        if start is None:
            start = token.start()
        end = token.end()
    return parts if start is None else [*parts, sql[start:end]]


def joined(parts: Sequence[str | None]) -> str:
    """A filter that asks for all of these, each once."""
    idea = Idea()
    for part in dict.fromkeys(filter(None, parts)):
        idea = idea.where(part)
    return idea.filter or ""


def conditions_of(bench: Workbench, sql: str) -> list[Condition]:
    """A filter's conditions, in order."""
    return [_recognised(bench, part) for part in split(sql)]


def choice_for(bench: Workbench, sql: str, column: str) -> Choice:
    """What a column's controls show of a filter."""
    shown = Choice()
    for condition in _shown_by(bench, sql, column):
        each = condition.choice
        shown = Choice(shown.values or each.values, shown.low or each.low, shown.high or each.high)
    return shown


def with_choice(bench: Workbench, sql: str, column: str, choice: Choice) -> str:
    """The filter with this choice in place of the one that the column's controls showed."""
    shown = [condition.sql for condition in _shown_by(bench, sql, column)]
    chosen = choice.sql(bench, column)
    kept = [chosen if part in shown else part for part in split(sql)]
    return joined([*kept, chosen])


def _shown_by(bench: Workbench, sql: str, column: str) -> list[Condition]:
    """The controls have room for one list of values, one low end and one high end."""
    by_kind: dict[tuple[bool, bool], Condition] = {}
    for condition in conditions_of(bench, sql):
        if condition.column == column:
            by_kind.setdefault((not condition.choice.low, not condition.choice.high), condition)
    return list(by_kind.values())


def _recognised(bench: Workbench, sql: str) -> Condition:
    """A guess at the controls' state counts only if it writes this very SQL again."""
    tokens = _tokens(sql)
    literals = _literals(tokens)
    column = next((each for each in bench.columns if [quoted(each.name)] == tokens[:1]), None)
    if column is None or not literals:
        return Condition(sql)
    guesses = [Choice(values=literals)]
    if column.kind in RANGED:
        guesses = [Choice(low=literals[0]), Choice(high=literals[0])]
    for choice in guesses:
        with suppress(BacktestError):
            if _tokens(choice.sql(bench, column.name) or "") == tokens:
                return Condition(sql, column.name, choice)
    return Condition(sql)


def _tokens(sql: str) -> list[str]:
    return [token for token in TOKEN.findall(sql) if token]


def _literals(tokens: list[str]) -> list[str]:
    """Texts without their quotes, numbers with their signs, and truth values."""
    found = []
    for before, token in pairwise(tokens):
        if re.fullmatch(TEXT, token):
            found.append(token[1:-1].replace("''", "'"))
        elif re.fullmatch(f"{NUMBER}|TRUE|FALSE", token):
            found.append(f"-{token}" if before == "-" else token)
    return found
