"""Applies a stored run's strategy to loans on offer, with all that was known on their date."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from backtest import workers as pools
from backtest.config import Config
from backtest.config.frames import as_frame
from backtest.config.learning import OBJECT
from backtest.config.strategy import FORECASTS, Account
from backtest.disk import check_replaceable, write_atomically
from backtest.errors import ConfigError, DataError
from backtest.features import series
from backtest.features.derived import with_features
from backtest.features.function import with_function
from backtest.features.identity import identity
from backtest.models.contributions import Contribution
from backtest.models.explained import contributions_of
from backtest.models.identity import declared
from backtest.models.protocol import Model
from backtest.months import Array
from backtest.portfolio.purchase import at_price, prices
from backtest.portfolio.reasons import SOLD_WHOLE, Decision, shown
from backtest.portfolio.selection import Offer, Rule, on_offer, shortlist, shortlist_by_rule
from backtest.publishers.reading import read_offered
from backtest.results import recognising, table_files
from backtest.results.ledger import Ledger
from backtest.results.summary.run import RunSummary
from backtest.study import bidding, choosing
from backtest.study.bidding import PRICED
from backtest.study.choosing import Gone
from backtest.study.claiming import files_named
from backtest.study.loading import DataSource, check_function, filled
from backtest.study.parts import FeatureFunction, Parts
from backtest.study.price_columns import with_price_columns
from backtest.study.result import Result, open_run
from backtest.tape.core import Tape
from backtest.walk import plan
from backtest.walk.forecasts import BY_LOAN, NO_MODEL, no_forecasts
from backtest.walk.loop import freeze

LISTED = ("loan_id", "amount", "annual_rate", "term_months")
DECIDED = pl.Schema(
    {"picked": pl.Boolean, "invest": pl.Float64, "rank": pl.Int64, "reason": pl.String}
)
LEADING = "leading_features"
LEADING_FEATURES = 3
WITHOUT_MODEL = (*LISTED, *FORECASTS, *DECIDED)
WITH_MODEL = (*LISTED, *FORECASTS, "model_id", *DECIDED, LEADING)
REASONS = ("rank", "reason", LEADING)  # 0.1.0 wrote none of these
OTHER_RULE = "This rule is not recorded as the run's, so the run's results may not be its own."
NEW_PORTFOLIO = "Your holdings are not known here, so the limits are kept among these picks alone."


@dataclass(frozen=True)
class Scored:
    """`table` has each listing's forecasts, whether it is `picked`, and the dollars to `invest`.

    Its `rank`, `reason` and `leading_features` say why. `price` is there unless it is par, and
    `bid`, the price at which a listing is expected to earn `purchase.target_irr`, if that is set.
    """

    table: pl.DataFrame
    unseen: dict[str, int]  # for each category, the listings with a value that the model never met
    notes: tuple[str, ...] = ()  # a model older than the listings, and the cash that was spent


def score(
    folder: str | Path | Result,
    listings: DataSource,
    out: str | Path | None = None,
    *,
    data: DataSource = None,
    model: Any = None,
    rule: Rule | None = None,
    features: FeatureFunction | None = None,
) -> Scored:
    """Score a listings file or frame as one batch, and write CSV or Parquet to `out`.

    The model is fitted on what the run's files, or `data`, show was known on each listing's date.
    If the files are gone, the stored model is used, and a note gives its age. A run that used a
    `model` object, a `rule` or `features` needs it again here.

    >>> score("results/mine", "data/InFunding.csv").table.filter("picked")
    """
    path = _folder_of(folder)
    out = Path(out).expanduser() if out else None
    summary, config = open_run(path)
    parts = Parts(model, rule, features)
    _check_parts(path, summary, config, parts)
    if out:
        inputs = [*files_named(listings), *files_named(data)]
        check_replaceable([out], _is_ours, "a table of picks", inputs)
    tape = _read(listings, config)
    if tape.layout.source != summary.data.source:
        raise DataError(
            f"These are {tape.layout.source} listings, but {path} is of "
            f"{summary.data.source} loans."
        )

    predicts = summary.model.kind != NO_MODEL
    chosen = choosing.Chosen([])
    about_rule = [OTHER_RULE] if rule and identity(rule) != config.rule else []
    if predicts or rule or features:
        ledger = Ledger(path / "ledger")
        with pools.start() as workers:
            past = choosing.past_of(ledger, summary.data.fingerprint, config, data, parts, workers)
            tape = _with_features(tape, config, features, past)
            if predicts and isinstance(past, Gone):
                chosen = choosing.stored(ledger, path, tape, past)
            elif predicts and isinstance(past, Tape):
                spec = filled(config, past, parts).walk_spec
                chosen = choosing.fitted(past, spec, model, tape, workers)
        if rule:
            rule = _seeing(past, rule, config)
    else:
        tape = with_features(tape, config.features)

    forecasts, unseen = _forecasts(chosen, tape)
    cash_cents, about_cash = _cash(config.account)
    price = prices(tape, config.purchase)
    offer = _offer(tape, at_price(forecasts, price, tape), price, config)
    decided = _decided(offer, config, rule, predicts, cash_cents)
    table = tape.listings.select(LISTED).with_columns(forecasts).with_columns(offer.forecasts)
    table = table.with_columns(decided).select(WITH_MODEL if predicts else WITHOUT_MODEL)
    table = table.with_columns(bidding.columns(forecasts, tape, price, config.purchase))
    about_limits = [NEW_PORTFOLIO] if config.limits else []
    about_price = bidding.notes(forecasts, config, predicts)
    if out:
        write_atomically(out, table_files.encoded(table, out))
    notes = (*chosen.notes, *about_rule, *about_cash, *about_limits, *about_price)
    return Scored(table, unseen, notes)


def _folder_of(run: str | Path | Result) -> Path:
    if not isinstance(run, Result):
        return Path(run).expanduser()
    if run.folder is None:
        raise ConfigError(
            "Only a stored run can score listings. Run it again with an `out` folder."
        )
    return run.folder


def _check_parts(path: Path, summary: RunSummary, config: Config, parts: Parts) -> None:
    """Refuse to go without a Python object of the run's, or with a model that is not its own."""
    if config.model.scores:
        raise ConfigError(f"{path} used outside scores, so it has no model to score listings with.")
    if summary.python_rule and parts.rule is None:
        raise ConfigError(f"{path} picked with a Python rule. Pass it to score() as `rule`.")
    used_object = summary.model.kind.startswith(OBJECT)
    if used_object and parts.model is None:
        raise ConfigError(f"{path} learned with a model object. Pass it to score() as `model`.")
    if parts.model is not None and not used_object:
        raise ConfigError(
            f"{path} used no model object, so it cannot score with one. Run the strategy with "
            "this one into another folder, and score from that."
        )
    if parts.features is not None and config.features.function is None:
        raise ConfigError(f"{path} used no feature function, so it cannot score with one.")
    check_function(config, parts)
    declared(config, parts.model)  # refuses another object than the run's


def _read(listings: DataSource, config: Config) -> Tape:
    frame = as_frame(listings)
    source = listings if frame is None else frame
    tape = read_offered(source, config.data)
    tape = with_price_columns(tape, config.data, config.purchase, source)
    return series.with_series(tape.assuming(config.costs, lag_months=0), config.features)


def _with_features(
    tape: Tape, config: Config, function: FeatureFunction | None, past: Tape | Gone
) -> Tape:
    if isinstance(past, Tape):
        tape = with_function(tape, function, past)
    elif function:
        tape = with_function(tape, past.given_to(function))
    return with_features(tape, config.features)


def _forecasts(chosen: choosing.Chosen, tape: Tape) -> tuple[pl.DataFrame, dict[str, int]]:
    """Each listing's forecasts, model and leading features, and the counts of unseen categories."""
    if not chosen.models:
        return no_forecasts(len(tape)), {}
    blanks = dict.fromkeys(chosen.blank, pl.lit(None, pl.String))
    tape = replace(tape, listings=tape.listings.with_columns(**blanks))
    unseen: Counter[str] = Counter()
    scored = []
    for each in chosen.models:
        listings = tape.listings[each.rows]
        _check_columns(each.model, listings)
        unseen.update(each.model.unseen(listings))
        step = plan.Step(each.step.as_of, each.step.as_of, each.step.model_id, each.rows)
        frozen = freeze(each.model, each.step.cutoff, [step], tape)
        scored.append(frozen.with_columns(_leading_features(each.model, listings)))
    table = tape.listings.select("loan_id").join(
        pl.concat(scored), "loan_id", "left", maintain_order="left"
    )
    return table.select(*BY_LOAN, "model_id", LEADING), dict(unseen)


def _check_columns(model: Model, listings: pl.DataFrame) -> None:
    if missing := [name for name in model.columns if name not in listings.columns]:
        raise DataError(
            f"The listings lack columns that the model needs: {', '.join(missing)}. Add them (or "
            "those they are derived from), or run again with them in features.exclude."
        )


def _leading_features(model: Model, listings: pl.DataFrame) -> pl.Series:
    """For each listing, the features that moved its risk most. Empty unless the model can say."""
    texts: list[str | None] = [None] * len(listings)
    if parts := contributions_of(model, listings):
        texts = [
            "; ".join(map(_in_words, parts.of(at, LEADING_FEATURES))) for at in range(len(listings))
        ]
    return pl.Series(LEADING, texts, pl.String)


def _in_words(part: Contribution) -> str:
    way = "raises" if part.effect > 0 else "lowers"
    return f"{part.feature} {shown(part.value)} {way} risk ({part.effect:+.2f})"


def _seeing(past: Tape | Gone, rule: Rule, config: Config) -> Rule:
    """The rule, shown the loans' past as the earliest listing's date began."""
    if isinstance(past, Gone):
        return past.given_to(rule)
    featured = with_features(past, config.features)
    return lambda batch, _: rule(batch, featured.before(batch["issued"].sort()[0]))


def _cash(account: Account) -> tuple[float, tuple[str, ...]]:
    """The cents to spend, and a note of where they come from.

    What the simulated account came to hold is nobody's money, so its first deposit counts.
    """
    if account.starting_cash is None:
        return math.inf, ()
    key = (
        "starting_cash"
        if account.starting_cash or not account.monthly_deposit
        else "monthly_deposit"
    )
    dollars = getattr(account, key)
    note = (
        f"Picks are kept within account.{key}, {dollars:,.2f}, and not within what the simulated "
        "account came to hold. To spend another sum, run again with it as account.starting_cash."
    )
    return round(dollars * 100), (note,)


def _offer(tape: Tape, forecasts: pl.DataFrame, price: Array, config: Config) -> Offer:
    """All the listings as one batch."""
    offered = on_offer(tape, range(len(tape)), config.market, keep_unfinished=True)
    note_size = config.account.note_size
    return Offer(
        tape,
        forecasts,
        offered,
        note_size,
        config.market,
        price,
        limits=config.limits,
        all_at_once=True,
    )


def _decided(
    offer: Offer, config: Config, rule: Rule | None, predicts: bool, cash_cents: float
) -> pl.DataFrame:
    """`DECIDED` for each listing."""
    selection = config.selection
    tape = offer.tape
    offered = offer.rows
    if rule:
        wanted = shortlist_by_rule(offer, rule, selection, predicts)
    else:
        wanted = shortlist(offer, selection, predicts)
    decision = Decision(
        offer=offer,
        selection=selection,
        wanted=wanted,
        number=0,
        predicts=predicts,
        by_rule=rule is not None,
        cash_cents=cash_cents,
    )
    invest = np.zeros(len(tape))
    ranks: list[int | None] = [None] * len(tape)
    reasons = [SOLD_WHOLE.text] * len(tape)
    if len(offered):
        invest[decision.picks.rows] = decision.picks.dollars
    for row in offered.tolist():
        ranks[row] = decision.rank(row)
        reasons[row] = decision.reason(row).text
    return pl.DataFrame([invest > 0, invest, ranks, reasons], DECIDED, orient="col")


def _is_ours(out: Path) -> bool:
    """Whether a file is an earlier table of picks: with a model or without, and reasons or none."""
    headers: list[tuple[str, ...]] = [WITH_MODEL, WITHOUT_MODEL]
    older = [tuple(name for name in header if name not in REASONS) for header in headers]
    if table_files.is_parquet(out):
        return recognising.is_parquet(out, older[-1])
    endings = [(), PRICED[:1], PRICED[1:], PRICED]
    headers = [(*header, *ending) for header in headers for ending in endings]
    return any(recognising.is_csv(out, header) for header in (*headers, *older))
