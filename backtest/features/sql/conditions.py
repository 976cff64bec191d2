"""The conditions that a filter joins with AND. The parser judges every cut in the text."""

import re

from backtest.errors import ConfigError
from backtest.features.sql.parsing import Instruction, parse


def conditions(sql: str) -> list[str]:
    """The parts of a valid filter that must each be true, as they were typed."""
    found = []
    waiting = [sql]
    while waiting:
        text = _unbracketed(waiting.pop())
        if halves := _halves(text):
            waiting += reversed(halves)
        else:
            found.append(text)
    return found


def columns_in(sql: str) -> list[str]:
    """The columns that an expression reads, as they were typed."""
    return list(dict.fromkeys(step.text for step in parse(sql) if step.action == "column"))


def _unbracketed(text: str) -> str:
    text = text.strip()
    while text.startswith("(") and _steps(text[1:-1]) == parse(text):
        text = text[1:-1].strip()
    return text


def _halves(text: str) -> tuple[str, str] | None:
    """The two sides of the outermost operator, if that is AND."""
    *operands, last = parse(text)
    if last.action == "AND":
        for word in reversed(list(re.finditer(r"(?i)\band\b", text))):
            left, right = text[: word.start()], text[word.end() :]
            if _steps(right) and _steps(left) + _steps(right) == operands:
                return left, right
    return None


def _steps(text: str) -> list[Instruction]:
    """None, where the text is no expression."""
    try:
        return parse(text)
    except ConfigError:
        return []
