"""What strategies must share to be ranked together: their loans, their date and their terms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from backtest.config import Config, reading
from backtest.errors import ConfigError, DataError
from backtest.study.contenders import Contender
from backtest.tape.core import Tape

# Settings under which the very same picks earn another return.
TERMS = ("costs.", "valuation.", "data.as_of", "data.unfinished")
PRICE = "purchase.price"  # which is a strategy's own choice, so it is told of and never refused


def on_one_date(contenders: list[Contender]) -> tuple[list[Contender], list[str]]:
    """With a finished run among them, all as of the earliest date that any has, and a note."""
    days = {each.config.data.as_of for each in contenders}
    if len(days) == 1 or not any(each.result for each in contenders):
        return contenders, []
    earliest = min(filter(None, days))
    dated = [
        replace(each, config=Config.load(each.config, {"data.as_of": earliest}))
        for each in contenders
    ]
    return dated, [f"Their as-of dates differ, so all are valued as of the earliest, {earliest}."]


def check_same_loans(tapes: Mapping[str, Tape]) -> None:
    """Refuse tapes, by whose they are, that differ in their loans or in what those paid."""
    (first_name, first), *others = tapes.items()
    for name, tape in others:
        if tape.fingerprint != first.fingerprint and not _pay_alike(first, tape):
            raise DataError(
                f"The loans differ, so a ranking would be unfair: {first_name} has "
                f"{_in_words(first)}, and {name} has {_in_words(tape)}. Run each on the same "
                "loans, or compare their configs on one tape."
            )


def _pay_alike(one: Tape, other: Tape) -> bool:
    """Fingerprints also cover listing columns and labels, which strategies may choose."""
    money = ["key", "funded", "closed"]
    return (
        one.snapshot == other.snapshot
        and one.outcomes.select(money).equals(other.outcomes.select(money))
        and np.array_equal(one.cents_paid, other.cents_paid)
        and one.recoveries["cents"].equals(other.recoveries["cents"])
    )


def _in_words(tape: Tape) -> str:
    return f"{len(tape):,} loans seen on {tape.snapshot} (tape {tape.fingerprint[:6]})"


def check_same_terms(configs: Sequence[Config]) -> None:
    """Refuse filled-in configs that are priced on different terms."""
    if difference := _first_difference(configs, TERMS):
        raise ConfigError(
            f"A ranking would be unfair: {difference}. Give each the same setting, and run again "
            "any that is finished."
        )


def terms_notes(configs: Sequence[Config]) -> list[str]:
    """Configs may differ in their terms on purpose, as in a sweep of fees. The reader is told."""
    if difference := _first_difference(configs, (*TERMS, PRICE)):
        return [f"The strategies are not priced alike, which moves the ranking: {difference}."]
    return []


def _first_difference(configs: Sequence[Config], keys: tuple[str, ...]) -> str | None:
    first, *others = configs
    ours = _terms(first, keys)
    for other in others:
        theirs = _terms(other, keys)
        for key, value in ours.items():
            if theirs[key] != value:
                return f"{key} is {value} for {first.name}, and {theirs[key]} for {other.name}"
    return None


def _terms(config: Config, keys: tuple[str, ...]) -> dict[str, object]:
    settings = reading.dotted(config.model_dump(mode="json"))
    terms = {key: value for key, value in settings.items() if key.startswith(keys)}
    return {key: "unset" if value is None else value for key, value in terms.items()}
