"""A comparison's page: who won, and whether that could be luck."""

from backtest.report import ranking, words
from backtest.report.blocks import Page
from backtest.report.formats import count, percent, share
from backtest.report.sections import assumptions, side_by_side
from backtest.results.summary.comparison import ComparisonSummary, Holdout


def page(summary: ComparisonSummary) -> Page:
    """The page of a comparison, from its summary alone."""
    tried = len(summary.strategies)
    winning_rate = ranking.ranked_rate(summary.strategies[0], summary.ranked_by)
    answers = [
        _winner(summary),
        _verdicts(summary),
        "The best of many strategies looks good by luck, so each p-value allows for the "
        f"{tried} tried. {words.LEFT_OUT}",
    ]
    if summary.holdout:
        answers.append(_holdout(summary, summary.holdout))
    return Page(
        title="Strategy comparison",
        subtitle=words.subtitle(summary, summary.holdout_from),
        answers=answers,
        figures=[
            (percent(winning_rate), "a year for the winner"),
            (percent(summary.buy_all.irr), "buying every loan"),
            (percent(summary.highest_rate.irr), "the highest rates, no model"),
            (count(tried), "strategies tried"),
        ],
        tables=[ranking.best(summary)],
        notes=summary.notes,
        sections=[side_by_side.section(summary), assumptions.section(summary)],
    )


def _winner(summary: ComparisonSummary) -> str:
    winner = summary.strategies[0]
    earned = f"{percent(ranking.ranked_rate(winner, summary.ranked_by))} a year"
    if summary.ranked_by == "account_irr":
        earned += (
            f" in its account (its notes earned {percent(winner.irr)}, and the tests below "
            "compare notes)"
        )
    return (
        f"The winner is {winner.name}, with {earned}; {share(winner.valued_share)} of its "
        "return is valued, not yet received."
    )


def _verdicts(summary: ComparisonSummary) -> str:
    """Whether each of the winner's leads could be luck, in one paragraph."""
    against = summary.winner_against
    gaps = {"buy-all": against.buy_all, "the no-model rule (highest rates)": against.highest_rate}
    if against.runner_up:
        gaps[f"the runner-up ({summary.strategies[1].name})"] = against.runner_up
    verdicts = [words.told_apart(gap.lift, gap.p_value, other) for other, gap in gaps.items()]
    if against.buy_all.p_value is None:  # so the reason is given once, at the end
        verdicts = [verdict.removesuffix(f" {words.TOO_FEW}") for verdict in verdicts]
        verdicts.append(words.TOO_FEW)
    return " ".join(verdicts)


def _holdout(summary: ComparisonSummary, holdout: Holdout) -> str:
    winner = summary.strategies[0]
    later_rate = ranking.later_rate(winner, summary.ranked_by)
    verdict = words.told_apart(holdout.lift, holdout.p_value, "buy-all")
    return (
        f"That ranking uses only what was known on {summary.holdout_from}. On the holdout, "
        f"the loans issued since, the choice earned {percent(later_rate)} a year "
        f"and came {winner.holdout_rank} of {len(summary.strategies)}. {verdict}"
    )
