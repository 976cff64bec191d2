"""A comparison's page: who won, and whether that could be luck."""

from backtest.portfolio.uncertainty import NO_GAP
from backtest.report import ranking, words
from backtest.report.blocks import Page
from backtest.report.formats import count, percent, points, share
from backtest.report.sections import assumptions, side_by_side
from backtest.results.summary.comparison import ComparisonSummary, Holdout
from backtest.results.summary.plain import ABSENT, or_none


def page(summary: ComparisonSummary) -> Page:
    """The page of a comparison, from its summary alone."""
    tried = len(summary.strategies)
    answers = [_winner(summary), *filter(None, [_verdicts(summary)]), _method(summary)]
    if summary.holdout:
        answers.append(_holdout(summary, summary.holdout))
    return Page(
        title="Strategy comparison",
        subtitle=words.subtitle(summary, summary.holdout_from),
        answers=answers,
        figures=[*_rates(summary), (count(tried), "strategies tried")],
        tables=ranking.best(summary),
        notes=[*summary.notes, *words.about_old_methods(summary)],
        sections=[side_by_side.section(summary), assumptions.section(summary)],
    )


def _every_loan(summary: ComparisonSummary) -> str:
    """The winner's yardstick. It is not called buy-all: a strategy may have that name."""
    winner = summary.strategies[0]
    loans = words.every_loan(summary.configs[winner.name])
    return f"{loans} at the winner's price" if ranking.prices_differ(summary) else loans


def _rates(summary: ComparisonSummary) -> list[tuple[str, str]]:
    winner = summary.strategies[0]
    if summary.ranked_by == "irr":
        return [
            (percent(winner.irr), "a year for the winner"),
            (percent(summary.buy_all.irr), f"buying {_every_loan(summary)}"),
            (percent(summary.highest_rate.irr), "the highest rates, no model"),
        ]
    return [
        (percent(ranking.account_rate(winner)), "a year in the winner's account"),
        (percent(winner.irr), "on the winner's notes"),
        (percent(summary.buy_all.irr), f"on a note of {_every_loan(summary)}"),
    ]


def _winner(summary: ComparisonSummary) -> str:
    winner = summary.strategies[0]
    earned = _earned(summary, winner.irr, ranking.account_rate(winner))
    if summary.ranked_by != "irr":
        earned += " (the tests below compare notes)"
    answer = f"The winner is {winner.name}, with {earned}."
    if winner.valued_share:
        answer += f" {share(winner.valued_share)} of what its notes bring back is yet to come."
    return answer


def _earned(summary: ComparisonSummary, on_notes: float | None, in_account: float | None) -> str:
    if summary.ranked_by == "irr":
        return f"{percent(on_notes)} a year"
    return f"{percent(in_account)} a year in its account, and {percent(on_notes)} on its notes"


def _verdicts(summary: ComparisonSummary) -> str:
    """Whether each of the winner's leads could be luck, in one paragraph.

    A yardstick is passed over if it is the winner itself, or one that has been named.
    """
    against = summary.winner_against
    gaps = {
        f"buying {_every_loan(summary)}": against.buy_all,
        "the no-model rule (as many loans, by highest rate)": against.highest_rate,
    }
    if against.runner_up:
        gaps[f"the runner-up ({summary.strategies[1].name})"] = against.runner_up
    verdicts = []
    told = [0.0]
    for other, gap in gaps.items():
        if gap.lift is not None:
            if any(abs(gap.lift - lift) < NO_GAP for lift in told):
                continue
            told.append(gap.lift)
        verdicts.append(words.told_apart(gap.lift, gap.p_value, other))
    if any(verdict.endswith(words.TOO_FEW) for verdict in verdicts):  # give the reason only once
        verdicts = [verdict.removesuffix(f" {words.TOO_FEW}") for verdict in verdicts]
        verdicts.append(words.TOO_FEW)
    return " ".join([*verdicts, *_about_runner_ups_price(summary)])


def _about_runner_ups_price(summary: ComparisonSummary) -> list[str]:
    """The same picks always win at a lower price, which shows no skill."""
    leaders = summary.strategies[:2]
    if not ranking.prices_differ(summary, leaders):
        return []
    ours, theirs = (points(row.lift) for row in leaders)
    return [
        "The runner-up pays another price, so the gap between them is no measure of their picking. "
        f"Each at its own price, the winner's lift is {ours} points and the runner-up's {theirs}."
    ]


def _method(summary: ComparisonSummary) -> str:
    winner = summary.strategies[0]
    as_stored_by_first_release = winner.joint_lift_low is ABSENT
    corrected = "p-value" if as_stored_by_first_release else "p-value and interval of a lift"
    projected = bool(winner.valued_share) and not as_stored_by_first_release
    return (
        f"The best of many strategies looks good by luck, so each {corrected} allows for the "
        f"{len(summary.strategies)} tried. {words.covered(with_projection=projected)}"
    )


def _holdout(summary: ComparisonSummary, holdout: Holdout) -> str:
    winner = summary.strategies[0]
    earned = _earned(summary, or_none(winner.holdout_irr), ranking.later_account_rate(winner))
    answer = (
        f"That ranking uses only what was known on {summary.holdout_from}. On the holdout, "
        f"the loans issued since, the choice ranked number {winner.holdout_rank} of "
        f"{len(summary.strategies)}, with {earned}."
    )
    if holdout.lift is not None and abs(holdout.lift) < NO_GAP:  # it is buy-all
        return answer
    verdict = words.told_apart(holdout.lift, holdout.p_value, f"buying {_every_loan(summary)}")
    return f"{answer} {verdict}"
