"""What a run and a comparison both record: the data, the dates and the assumptions."""

from dataclasses import dataclass
from datetime import date
from typing import Any

Settings = dict[str, Any]  # a config, by dotted key


@dataclass(frozen=True, kw_only=True)
class TapeFacts:
    """The loans behind a result."""

    source: str
    synthetic: bool
    currency: str | None = None  # its sign; 0.1.0 recorded none, and knew only dollars
    fingerprint: str
    loans: int
    snapshot: date
    as_of: date | None
    set_aside: dict[str, int]  # loans, by reason


@dataclass(frozen=True, kw_only=True)
class Period:
    """When loans were on offer, and how many."""

    first_issued: date
    last_issued: date
    months: int
    offered_loans: int


@dataclass(frozen=True, kw_only=True)
class AssumedTerms:
    """The costs and delays in force, and how many loans' cash rests on them."""

    service_fee: float
    annual_fee: float
    recovery_rate: float
    recovery_delay_months: int
    recorded_fees: bool
    default_delay_months: int
    publication_lag: int
    write_downs: tuple[float, ...]  # for each degree of lateness
    valuation: str
    valuation_curves: dict[str, str] | None = None  # the user's own, by key
    fee_capped_loans: int | None = None  # 0.1.0 knew of no cap
    rebuilt_loans: int
    corrections: list[str] | None = None  # made to the files; 0.1.0 had them among the notes


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """The keys that open the summary of a run or of a comparison."""

    format_version: int
    data: TapeFacts
    period: Period
    assumptions: AssumedTerms
    versions: dict[str, str]  # by library
