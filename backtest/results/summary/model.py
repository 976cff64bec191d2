"""The part of a run's summary that judges its frozen predictions."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from backtest.metrics import Confusion
from backtest.results.summary.plain import ABSENT, Absent
from backtest.results.summary.portfolio import Labelled

Curve = list[tuple[float, float]]  # false and true positive rates


@dataclass(frozen=True)
class Metrics:
    """How well scores told defaults from repaid loans. A default is the positive class.

    These are of resolved loans alone, a biased sample while any are open: see AgeAdjusted.
    """

    auc: float | None
    lender_auc: float | None
    ks: float | None
    brier: float | None
    scored_loans: int
    resolved_loans: int
    open_loans: int
    mean_p_default: float | None
    default_rate: float | None
    false_negative_rate: float | None
    false_positive_rate: float | None
    sensitivity: float | None
    specificity: float | None
    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int


@dataclass(frozen=True, kw_only=True)
class AgeAdjusted(Confusion):
    """The same measures over open loans too. They equal Metrics once every loan has resolved.

    A default counts in full. Any other loan, repaid or open, counts as good by its seasoning:
    the share of lifetime defaults that are known by the age that its issue month has reached.
    """

    seasoning: float | None  # the loans' mean
    auc: float | None
    lender_auc: float | None
    ks: float | None
    # These three are over the whole life, and None for loans that are too young to tell.
    brier: float | None
    mean_p_default: float | None
    default_rate: float | None


@dataclass(frozen=True, kw_only=True)
class AgeAdjustedOverall(AgeAdjusted):
    """With the measures that are taken only of all the vintages together."""

    auc_within_month: float | None
    roc: Curve
    lender_roc: Curve


@dataclass(frozen=True)
class Outturn:
    """Predicted against realised, for equal notes in some loans. Defaults are shares of them."""

    loans: int
    predicted_defaults: float | None
    realised_defaults: float | None
    projected_defaults: float | None  # those that the valuation still expects of open loans
    expected_return: float | None
    irr: float | None
    # The lifetime forecasts scaled to the ages reached: what `realised_defaults` should be.
    predicted_defaults_so_far: float | Absent | None = field(default=ABSENT, kw_only=True)


@dataclass(frozen=True)
class VintageOutturn(Outturn, Metrics, Labelled):
    """The metrics and the outturn of one vintage."""

    age_adjusted: AgeAdjusted | None = None


@dataclass(frozen=True)
class DecileOutturn(Outturn, Labelled):
    """The outturn of one tenth of each batch, numbered from the safest."""


@dataclass(frozen=True)
class _Share:
    share: float


@dataclass(frozen=True)
class ShareOutturn(Outturn, _Share):
    """The outturn of buying the best `share` of each batch."""


@dataclass(frozen=True)
class Importance:
    """The columns that mattered most to one base model, the most important first."""

    as_of: date
    shares: dict[str, float]


@dataclass(frozen=True)
class ShuffledCheck:
    """What shuffled cross-validation would have claimed."""

    sees_the_future: bool
    auc: float | None  # of resolved loans
    irr: float | None
    age_adjusted_auc: float | Absent | None = ABSENT


@dataclass(frozen=True)
class _Kind:
    kind: str
    balanced: bool


@dataclass(frozen=True)
class ModelSummary(Metrics, _Kind):
    """How a model, or outside scores, did on the loans on offer."""

    roc: Curve
    lender_roc: Curve
    auc_within_month: float | None
    by_vintage: list[VintageOutturn]
    by_decile: list[DecileOutturn]
    by_fifth: list[Outturn]  # best first
    by_share_bought: list[ShareOutturn]
    importance: list[Importance]  # oldest first
    dropped: dict[str, str]  # why cleaning dropped each column from the last model
    params: dict[str, Any]  # the last model's
    shuffled: ShuffledCheck | None = None
    age_adjusted: AgeAdjustedOverall | None = None


@dataclass(frozen=True)
class NoModel:
    """Stands for the model of a strategy that predicts nothing."""

    kind: Literal["none"]
    auc: None
