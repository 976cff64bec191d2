"""A priced strategy's figures and verdict, and the notes that go with all of them."""

from backtest.config import Config
from backtest.config.search import Search
from backtest.portfolio.desk import Desk
from backtest.portfolio.measures import less
from backtest.portfolio.uncertainty import LEVEL, interval_of
from backtest.report import words
from backtest.results.provenance_summary import data_notes
from backtest.results.summary.reading import is_from_first_release
from backtest.results.summary.run import RunSummary
from backtest.study import screening
from backtest.study.workbench.desks import Measured
from backtest.study.workbench.idea import Idea
from backtest.study.workbench.values import Trial, Verdict
from backtest.tape.survivors import SUSPICION


def trial(idea: Idea, measured: Measured, search: Search) -> Trial:
    """The figures, allowing for the tries of this search."""
    brief = measured.brief
    lift = less(brief.irr, measured.buy_all_irr)
    p_value = measured.lift.p_value(search.chances) if measured.lift else None
    text = f"{words.told_apart(lift, p_value, 'buy-all')} {words.tried(search)}"
    verdict = Verdict(
        tries=search.tries,
        p_value=p_value,
        is_luck=None if p_value is None else p_value >= LEVEL,
        text=text if brief.loans else "It buys none of the loans on offer.",
    )
    return Trial(
        idea=idea,
        loans=brief.loans,
        loans_a_month=brief.loans / measured.months,
        irr=brief.irr,
        irr_interval=interval_of(measured.estimate),
        buy_all_irr=measured.buy_all_irr,
        lift=lift,
        lift_interval=interval_of(measured.lift, search.chances),
        net_loss=brief.net_loss,
        projected_share=brief.valued_share,
        account_irr=measured.account_irr,
        first=measured.dates[0],
        last=measured.dates[1],
        verdict=verdict,
    )


def notes(run: Config, summary: RunSummary, desk: Desk) -> tuple[str, ...]:
    """Without those on reading the files, which count odd loans of the sealed months too."""
    tape = desk.tape
    kept = {SUSPICION, *screening.vouching_notes(run, tape)}
    of_the_files = set(tape.notes) - kept
    found = [note for note in data_notes(run, desk.forecasts, desk) if note not in of_the_files]
    is_old = is_from_first_release(summary) or summary.ledger.outdated_predictions
    if is_old and desk.forecasts.learned:
        found.append("Some forecasts were frozen by 0.1.0, and predate fixes to the models.")
    if run.rule:
        found.append("The run picked with a Python rule. The workbench has only its [selection].")
    if run.features.function and not tape.layout.function:
        found.append("The columns of the run's Python feature function are not at hand.")
    return tuple(found)
