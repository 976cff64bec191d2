"""Faults in a config that can be found before the walk, which may be long."""

from typing import Any

import numpy as np

from backtest.config import Config
from backtest.config.strategy import FORECASTS
from backtest.errors import ConfigError
from backtest.features.derived import check_features, with_features_for
from backtest.portfolio.desk import rows_on_offer
from backtest.portfolio.purchase import prices, refuse_free_interest
from backtest.portfolio.selection import Offer, check_selection, columns_for, named_by
from backtest.study.parts import NO_PARTS, Parts
from backtest.study.screening import leaks, refuse
from backtest.tables.series import read_series
from backtest.tape.core import Tape
from backtest.walk.forecasts import no_forecasts
from backtest.walk.steps import dated_rows


def check(tape: Tape, configs: list[Config], parts: Parts = NO_PARTS) -> Tape:
    """Refuse faulty SQL, prices, dates or markets, and leaks. The configs share a walk spec.

    Gives the tape with the columns that their selections read, so that none is derived again.
    """
    featured = checked(tape, configs, parts.model)
    refuse(leaks(featured, configs, parts))
    return columns_for(featured, [config.strategy for config in configs])


def checked(tape: Tape, configs: list[Config], estimator: Any) -> Tape:
    """As `check`, but it looks for no leaks. Gives the tape with the features that it checked."""
    spec = configs[0].walk_spec
    if estimator is not None and spec.model.scores:
        raise ConfigError("Give either a model object or model.scores, not both.")
    dated = dated_rows(tape, spec)
    names = {name for config in configs for name in named_by(config.strategy)}
    tape = with_features_for(names, tape, spec.features)
    check_features(tape, spec.features)
    forecasts = no_forecasts(len(tape)).select(FORECASTS)
    for config in configs:
        rows_on_offer(tape, dated, config.strategy)
        prices(tape, config.purchase, config.data.as_of, check_values=True)
        refuse_free_interest(tape, config.purchase)
        offer = Offer(tape, forecasts, np.arange(len(tape)), 1, config.market, limits=config.limits)
        check_selection(offer, config.selection)
        if config.report.yield_series:
            read_series(config.report.yield_series, keyed=False)
        if config.financing and config.financing.series:
            read_series(config.financing.series, keyed=False)
    return tape
