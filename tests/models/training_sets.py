"""Made-up training sets with one feature, `risky`, whose default rates are known."""

from datetime import date

import numpy as np
import polars as pl

from backtest.models.training import CENSORED, DEFAULT, PREPAYMENT, TrainingSet
from backtest.tape.economics import Economics
from backtest.tape.layout import Layout

LAYOUT = Layout(source="made up", features=("risky",))
TERM_MONTHS = 12


def listings(risky):
    return pl.DataFrame({"risky": np.array(risky, np.float32)}).with_columns(
        issued=date(2010, 1, 1), amount=1000.0, annual_rate=0.12, term_months=TERM_MONTHS
    )


def training_set(risky, event, exposure=1, horizon=1):
    rows = np.arange(len(risky))
    exposure, horizon = (np.broadcast_to(each, len(rows)) for each in (exposure, horizon))
    return TrainingSet(
        date(2015, 1, 1), listings(risky), LAYOUT, Economics(), rows, event, exposure, horizon
    )


def resolved(*cohorts):
    """Each cohort is a number of loans, half of them risky, and each half's percent of defaults."""
    risky = []
    event = []
    for loans, safe_percent, risky_percent in cohorts:
        pair, is_risky = np.divmod(np.random.default_rng(0).permutation(loans), 2)
        percent = np.where(is_risky, risky_percent, safe_percent)
        risky.append(is_risky)
        event.append(np.where(pair % 100 < percent, DEFAULT, CENSORED))
    return training_set(np.concatenate(risky), np.concatenate(event))


def watched(monthly_default, horizon, monthly_prepayment=0.0):
    """Loans that default and prepay at steady monthly rates, watched over their whole term.

    The later half are marked risky.
    """
    loans = len(monthly_default)
    draws = np.random.default_rng(0).random((loans, TERM_MONTHS, 2))
    stops = draws[:, :, 0] < monthly_default[:, None]
    ends = stops | (draws[:, :, 1] < monthly_prepayment)
    month = ends.argmax(axis=1)
    ended = ends.any(axis=1)
    event = np.select([stops[np.arange(loans), month], ended], [DEFAULT, PREPAYMENT], CENSORED)
    exposure = np.where(ended, month + 1, TERM_MONTHS)
    return training_set(np.arange(loans) >= loans // 2, event, exposure, horizon)


def p_default(model):
    """Of a safe loan and of a risky one."""
    return model.predict(listings([0, 1]), Economics()).p_default.tolist()
