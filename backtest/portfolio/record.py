"""What stood in a strategy's way: how its limits bound, and why it bought nothing, if it did."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from backtest.config.strategy import Selection
from backtest.portfolio.buyer import Buyer
from backtest.portfolio.desk import Desk
from backtest.portfolio.picks import Limit
from backtest.portfolio.selection import BUY_ALL, passing, rank_of
from backtest.portfolio.turns import Turn

STOPPED_BY: dict[str, str] = {
    Limit.NO_SCORE: "had no score",
    Limit.FILTER: f"failed {Limit.FILTER}",
    Limit.MIN_RETURN: f"fell short of {Limit.MIN_RETURN}",
    Limit.MAX_P_DEFAULT: f"exceeded {Limit.MAX_P_DEFAULT}",
    Limit.RANK: f"had no value for {Limit.RANK}",
    Limit.RULE: "went unchosen by the Python rule",
    Limit.SHARE: f"lay outside {Limit.SHARE}",
    Limit.COUNT: f"lay outside {Limit.COUNT}",
    Limit.LOAN_SHARE: f"came to less than a cent under {Limit.LOAN_SHARE}",
    Limit.BUDGET: f"cost more than {Limit.BUDGET}",
    Limit.CASH: "cost more than the account's cash",
}


@dataclass(frozen=True, kw_only=True)
class LimitUse:
    """How one limit bore on a run. Shares are of the principal held just after a purchase."""

    name: str
    where: str | None
    column: str | None
    share: float
    batches_bound: int  # in which it stopped a loan
    loans_passed_over: int
    batches_rounded_up: int  # in which it was exceeded so that the portfolio could start
    highest_share: float | None  # once the portfolio had started
    last_share: float | None
    share_by_month: dict[str, float]  # after the month's last purchase


@dataclass(frozen=True)
class Record:
    """Each limit's use and, if nothing was bought, the loans that each rule was first to stop."""

    limits: list[LimitUse] = field(default_factory=list)
    stopped_by: dict[str, int] = field(default_factory=dict)


NO_RECORD = Record()


def record_of(desk: Desk, buyer: Buyer, selection: Selection | None) -> Record:
    """That of a buyer who has been served. One with a Python rule has no selection."""
    uses = [_use(buyer, number) for number in range(len(desk.offer.limits))]
    if any(len(turn.final.taken) for turn in buyer.turns):
        return Record(uses)
    stopped = _not_listed(desk, buyer, selection)
    for turn in buyer.turns:
        stopped.update(_listed(turn))
    return Record(uses, {str(rule): int(loans) for rule, loans in stopped.items() if loans})


def in_words(stopped_by: dict[str, int]) -> str:
    """Such as "90 failed selection.filter, and 10 found no room under selection.caps"."""
    *firsts, last = (
        f"{loans:,} {STOPPED_BY.get(rule, f'found no room under {rule}')}"
        for rule, loans in stopped_by.items()
    )
    return f"{', '.join(firsts)}, and {last}" if firsts else last


def _use(buyer: Buyer, number: int) -> LimitUse:
    limit = buyer.wanted.limits.bounds[number].limit
    passed_over = [np.count_nonzero(turn.stopped_by_limits[number]) for turn in buyer.turns]
    rounded_up = sum(turn.exceeds(number) for turn in buyer.turns)
    shares = [held.shares[number] for held in buyer.held]
    started = [held.shares[number] for held in buyer.held if not held.is_starting[number]]
    months = [f"{held.day.astype('datetime64[M]')}-01" for held in buyer.held]
    return LimitUse(
        **limit.model_dump(),
        batches_bound=int(np.count_nonzero(passed_over)),
        loans_passed_over=int(sum(passed_over)),
        batches_rounded_up=rounded_up,
        highest_share=max(started if rounded_up and started else shares, default=None),
        last_share=shares[-1] if shares else None,
        share_by_month=dict(zip(months, shares, strict=True)),
    )


def _not_listed(desk: Desk, buyer: Buyer, selection: Selection | None) -> Counter[str]:
    """The loans that never reached the shortlist."""
    tests = passing(desk.offer, selection or BUY_ALL, desk.forecasts.predicts)
    rank = rank_of(desk.offer, selection or BUY_ALL)
    if rank is not None:
        tests[Limit.RANK] = ~np.isnan(rank)
    stopped: Counter[str] = Counter()
    rows = desk.offer.rows
    for rule, passes in tests.items():
        stopped[rule] = int(np.count_nonzero(~passes[rows]))
        rows = rows[passes[rows]]
    unlisted = len(rows) - sum(len(batch.rows) for batch in buyer.wanted.batches)
    if selection is None:
        stopped[Limit.RULE] = unlisted
    else:
        stopped[Limit.SHARE if selection.share else Limit.COUNT] = unlisted
    return stopped


def _listed(turn: Turn) -> Counter[str]:
    """The shortlisted loans of a batch of which none was bought."""
    cents = turn.batch.cents
    money = Limit.CASH if turn.cash_cents < turn.budget_cents else Limit.BUDGET
    limits = zip(turn.exposures, turn.stopped_by_limits, strict=True)
    tests = {
        Limit.SHARE: np.arange(len(cents)) >= (turn.reach if turn.batch.quota else 0),
        Limit.LOAN_SHARE: cents == 0,
        money: cents > turn.money,
        **{exposure.limit.key: stops for exposure, stops in limits},
        Limit.CAPS: turn.passed_over,
    }
    stopped: Counter[str] = Counter()
    is_left = np.ones(len(cents), bool)
    for rule, stops in tests.items():
        stopped[rule] = int(np.count_nonzero(is_left & stops))
        is_left &= ~stops
    return stopped
