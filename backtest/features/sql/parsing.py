"""A SQL expression as a list of steps, each of which takes the values of earlier ones.

Only the structure is read here. A function's name and keywords go on to polars as they were typed.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from backtest.errors import ConfigError, LookAheadError

MAX_CHARACTERS = 5_000
MAX_NESTING = 20
MAX_OPERATIONS = 1_000

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
TEXT = r"'(?:[^']|'')*'"
NAME = r'[^\W\d]\w*|"(?:[^"]|"")+"|`[^`]+`'
SYMBOL = r"<=>|[<>=!]=|<>|\|\||::|//|\^@|!?~~?\*?|\S"
TOKEN = re.compile(rf"--[^\n]*|/\*.*?\*/|({NUMBER}|{TEXT}|{NAME}|{SYMBOL})", re.DOTALL)

# Operators, from the loosest to the tightest.
LEVELS = (
    "OR",
    "AND",
    "IS",
    "= <> < <= > >= <=> NOT IN BETWEEN LIKE ILIKE REGEXP RLIKE ^@ ~ ~* !~ !~* ~~ ~~* !~~ !~~*",
    "|",
    "&",
    "XOR",
    "+ -",
    "* / // % ||",
    ":: [",
)
BINDING = {word: level for level, words in enumerate(LEVELS, 1) for word in words.split()}
SYNONYMS = {"==": "=", "!=": "<>"}
WORDS_IN_CALLS = (",", "*", "FROM", "FOR", "IN", "BOTH", "LEADING", "TRAILING", "DISTINCT", "TO")


@dataclass(frozen=True)
class Instruction:
    """One step of an expression. It takes its `operands` from the steps before it."""

    action: str  # "column", "literal", an operator or a function's name
    text: str  # the column's name, or SQL with `{}` for each operand
    operands: int = 0


def parse(sql: str) -> list[Instruction]:
    """The steps of an expression, operands first. An error reads on from the setting's name."""
    if len(sql) > MAX_CHARACTERS:
        raise ConfigError(f"is longer than the limit, {MAX_CHARACTERS:,} characters.")
    tokens = [token for token in TOKEN.findall(sql) if token]
    if any(token.upper() in ("SELECT", "OVER") for token in tokens):
        raise LookAheadError("reads other rows, through a subquery or a window.")
    parser = _Parser(tokens)
    parser.expression()
    if parser.next:
        raise ConfigError(f"ends in a stray word, '{parser.take()}'.")
    if sum(step.operands > 0 for step in parser.steps) > MAX_OPERATIONS:
        raise ConfigError(f"has more operations than the limit, {MAX_OPERATIONS:,}.")
    return parser.steps


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens[::-1]
        self.steps: list[Instruction] = []
        self.depth = 0

    @property
    def next(self) -> str:
        word = self.tokens[-1].upper() if self.tokens else ""
        return SYNONYMS.get(word, word)

    def take(self) -> str:
        if not self.tokens:
            raise ConfigError("cannot be evaluated: it ends too soon.")
        return self.tokens.pop()

    def accept(self, word: str) -> bool:
        return self.next == word and bool(self.take())

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise ConfigError(f"cannot be evaluated: {word} is missing before '{self.take()}'.")

    def add(self, action: str, text: str) -> None:
        self.steps.append(Instruction(action, text, text.count("{}")))

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise ConfigError(f"is nested deeper than the limit, {MAX_NESTING} levels.")
        yield
        self.depth -= 1

    def expression(self, tighter_than: int = 0) -> None:
        self.operand()
        while (binding := BINDING.get(self.next, 0)) > tighter_than:
            negated = self.accept("NOT")
            self.operation(binding)
            if negated:
                self.add("NOT", "NOT {}")

    def operation(self, binding: int) -> None:
        operator = self.next
        self.take()
        if operator == "IS":
            self.test(binding)
        elif operator == "IN":
            self.expect("(")
            self.steps.append(Instruction("IN", "", 1 + self.items(")")))
        elif operator == "BETWEEN":
            self.expression(binding)
            self.expect("AND")
            self.expression(binding)
            self.steps.append(Instruction("BETWEEN", "", 3))
        elif operator == "::":
            self.add("CAST", "{}::" + self.type_name())
        elif operator == "[":
            self.add(operator, "{}[" + ", ".join(["{}"] * self.items("]")) + "]")
        elif self.next in ("ANY", "ALL"):
            quantifier = self.take()
            self.operand()
            self.add(quantifier, f"{{}} {operator} {quantifier}({{}})")
        else:
            self.expression(binding)
            self.add(operator, f"{{}} {operator} {{}}")

    def test(self, binding: int) -> None:
        negated = self.accept("NOT")
        if self.accept("DISTINCT"):
            self.expect("FROM")
            self.expression(binding)
            self.add("<=>", "{} <=> {}")
            negated = not negated
        else:
            self.add("IS", "{} IS " + self.take())
        if negated:
            self.add("NOT", "NOT {}")

    def operand(self) -> None:
        word = self.next
        token = self.take()
        if word in ("-", "+") and re.fullmatch(NUMBER, self.next):
            self.steps.append(Instruction("literal", token + self.take()))
        elif re.fullmatch(f"{NUMBER}|{TEXT}|NULL|TRUE|FALSE|CURRENT_DATE", word):
            self.steps.append(Instruction("literal", token))
        elif word in ("DATE", "TIME", "TIMESTAMP", "INTERVAL") and re.fullmatch(TEXT, self.next):
            self.steps.append(Instruction("literal", f"{word} {self.take()}"))
        elif word == "ARRAY" and self.next == "[":
            self.operand()
        elif word in ("(", "[", "-", "+", "NOT", "CASE") or self.next == "(":
            with self.nested():
                self.compound(word)
        elif re.fullmatch(NAME, token):
            self.steps.append(Instruction("column", token.strip('"`').replace('""', '"')))
        else:
            raise ConfigError(f"cannot be evaluated: a value is missing before '{token}'.")

    def compound(self, word: str) -> None:
        if word == "(":
            self.expression()
            self.expect(")")
        elif word == "[":
            self.add("ARRAY", "[" + ", ".join(["{}"] * self.items("]")) + "]")
        elif word in ("-", "+"):
            self.steps.append(Instruction("literal", "0"))
            self.expression(BINDING["*"])
            self.add(word, f"{{}} {word} {{}}")
        elif word == "NOT":
            self.expression(BINDING["AND"])
            self.add("NOT", "NOT {}")
        elif word == "CASE":
            self.case()
        else:
            self.call(word)

    def items(self, closing: str) -> int:
        count = 0
        with self.nested():
            while not count or self.accept(","):
                self.expression()
                count += 1
        self.expect(closing)
        return count

    def case(self) -> None:
        """The operands are a subject, each WHEN with its THEN, and the ELSE."""
        if self.next == "WHEN":
            self.steps.append(Instruction("literal", "TRUE"))
        else:
            self.expression()
        branches = 0
        while self.accept("WHEN"):
            self.expression()
            self.expect("THEN")
            self.expression()
            branches += 1
        if self.accept("ELSE"):
            self.expression()
        else:
            self.steps.append(Instruction("literal", "NULL"))
        self.expect("END")
        self.steps.append(Instruction("CASE", "", 2 * branches + 2))

    def call(self, name: str) -> None:
        self.expect("(")
        parts = [self.take()] if name == "EXTRACT" else []
        while not self.accept(")"):
            if self.accept("AS"):
                parts += ["AS", self.type_name()]
            elif self.next in WORDS_IN_CALLS:
                parts.append(self.take())
            else:
                self.expression(BINDING["IN"] if name == "POSITION" else 0)
                parts.append("{}")
        self.add(name, f"{name}({' '.join(parts)})")

    def type_name(self) -> str:
        words = [self.take()]
        while self.next in ("PRECISION", "VARYING", "UNSIGNED"):
            words.append(self.take())
        if self.next == "(":
            while words[-1] != ")":
                words.append(self.take())
        return " ".join(words)
