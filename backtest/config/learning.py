"""The sections that decide the predictions: features, cleaning, model, tuning, clock and costs."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from backtest.config.fields import (
    Day,
    Dollars,
    FilePath,
    Fraction,
    Months,
    Parameter,
    Period,
    Section,
    Seed,
    Share,
    Words,
)
from backtest.config.frames import FileOrFrame

LEARNERS = ("lightgbm", "logistic", "hazard")  # each is a module of `models/`
LIBRARIES = ("sklearn", "xgboost", "lightgbm", "catboost")  # whose estimators a config may name
OBJECT = "object "  # and its class's name: the kind of a model that was passed in Python
MAX_GRID = 200


class Series(Section):
    """A monthly series to join as a feature. Write `[[features.series]]` once for each."""

    name: str = Field(description="The feature's name.")
    path: FilePath = Field(description="A table of `month,value`, or of `key,month,value`.")
    on: str | None = Field(default=None, description="The listing column that the key matches.")
    delay_months: Months = Field(
        description="Whole months between a month's end and its use: 1 gives January's on 1 March."
    )


class Features(Section):
    """Columns derived from a loan's own listing. The affordability ratios are always on."""

    text: bool = Field(
        default=False, description="Length, spelling errors, Flesch and SMOG of the text."
    )
    issue_date: bool = Field(default=False, description="The issue date as a number.")
    unemployment: FilePath | None = Field(
        default=None, description="The BLS state workbook, or a `state,month,value` table."
    )
    sql: dict[str, str] = Field(default={}, description='Your own, as `name = "SQL expression"`.')
    exclude: Words = Field(default=(), description="Columns to keep from the model.")
    series: tuple[Series, ...] = ()
    function: str | None = Field(
        default=None, description="Written by a run: what identifies its `features=` function."
    )

    def _as_text(self) -> str:
        return self.model_dump_json()  # columns are fitted in the order that they are written


class CleaningSettings(Section):
    """Which columns a model drops, judged on its training window."""

    max_missing: Fraction = Field(
        default=0.5, description="Drop a column that is emptier than this."
    )
    max_categories: int = Field(default=60, ge=2, le=1000, description="Drop one with more values.")
    max_correlation: Share = Field(
        default=0.95, description="Of columns more alike than this, keep one."
    )


class ModelSettings(Section):
    """What learns, and from which loans."""

    kind: str | None = Field(
        default=None,
        description=f"`{'`, `'.join(LEARNERS)}`, `none`, or a class such as "
        "`sklearn.naive_bayes.GaussianNB` or `xgboost.XGBClassifier`. Unset: LightGBM if the "
        "selection reads forecasts.",
    )
    inputs: Literal["cleaned", "raw"] = Field(
        default="cleaned",
        description="An estimator gets an array of numbers, or a pandas frame with text.",
    )
    target: Literal["default", "return"] = Field(
        default="default", description="What is learned: who defaults, or each loan's return."
    )
    params: dict[str, Parameter] = Field(default={}, description="Parameters of the model.")
    balanced: bool = Field(
        default=False, description="Give a classifier's two classes equal weight."
    )
    labels: Literal["resolved", "seasoned"] | None = Field(
        default=None,
        description="Learn from all resolved loans, or those past term. Unset: the first for a "
        "classifier, and the second for a regressor.",
    )
    window: Period | None = Field(
        default=None,
        description="Learn only from loans that joined the training set this recently.",
    )
    min_loans: int = Field(
        default=200, ge=2, description="Training loans needed to end the warm-up."
    )
    min_defaults: int = Field(default=30, ge=1, description="Defaults needed to end the warm-up.")
    min_performance_count: Months = Field(
        default=0, description="Months observed, to train on a loan."
    )
    cutoff: float | None = Field(
        default=None, description="Predict a default above this. Unset: the training loans' mean."
    )
    seed: Seed = Field(default=0, description="Seeds sampling, folds and the model.")
    scores: FileOrFrame = Field(
        default=None,
        description="A file or frame of `loan_id`, `score`, `as_of` and optionally "
        "`expected_return`, which replaces the learner.",
    )
    score_kind: Literal["probability", "rank"] = Field(
        default="probability", description="What outside scores are. Higher is riskier in both."
    )
    vouched: bool = Field(
        default=False, description="Accept outside scores that the leak screen would stop."
    )
    object: dict[str, str] | None = Field(
        default=None, description="Written by a run: its model object's class and parameters."
    )

    @property
    def is_object(self) -> bool:
        """Whether these are the settings of a run that was given a model object."""
        return str(self.kind).startswith(OBJECT)

    @property
    def gives_ranks(self) -> bool:
        """Whether outside scores only order the loans, and are no probabilities."""
        return self.scores is not None and self.score_kind == "rank"

    @property
    def labels_in_force(self) -> str:
        """Young resolved loans misstate returns far more than they misrank defaults."""
        return self.labels or ("seasoned" if self.target == "return" else "resolved")

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str | None) -> str | None:
        kinds = (*LEARNERS, "none")
        prefixes = [f"{library}." for library in LIBRARIES]
        if kind is not None and kind not in kinds and not kind.startswith((*prefixes, OBJECT)):
            under = ", ".join(map(repr, prefixes))
            raise ValueError(f"choose {', '.join(kinds)}, or an estimator under {under}")
        return kind


class Tuning(Section):
    """Cross-validation inside the training window, for parameters and for the cut-off."""

    grid: dict[str, Annotated[list[Parameter], Field(min_length=1)]] = Field(
        default={}, description="Parameters to try, as `num_leaves = [4, 8]`."
    )
    folds: int = Field(default=3, ge=2, le=20, description="How many folds.")
    split: Literal["shuffled", "time"] = Field(
        default="shuffled", description="How loans go into folds."
    )
    every: Period = Field(default="12mo", description="How often to tune again.")
    objective: Literal["auc", "trade-off"] = Field(
        default="auc", description="What tuning maximises. A regressor is tuned by squared error."
    )
    sensitivity_weight: Fraction = Field(
        default=0.5, description="The trade-off's weight on sensitivity; specificity gets the rest."
    )
    cutoff_sensitivity: Share | None = Field(
        default=None, description="Set the cut-off to catch this share of defaults, out of fold."
    )
    cutoff_share: Share | None = Field(
        default=None, description="Or the strictest cut-off that leaves this share of loans."
    )
    cutoff_dollars: Dollars | None = Field(
        default=None,
        description="Or the strictest that leaves this much a month, at last year's volume.",
    )

    @property
    def cutoff_targets(self) -> int:
        """How many of the three ways to choose a cut-off are set. At most one may be."""
        targets = (self.cutoff_sensitivity, self.cutoff_share, self.cutoff_dollars)
        return sum(target is not None for target in targets)

    @model_validator(mode="after")
    def _workable(self) -> Self:
        if self.cutoff_targets > 1:
            raise ValueError("set only one of cutoff_sensitivity, cutoff_share and cutoff_dollars")
        if math.prod(map(len, self.grid.values())) > MAX_GRID:
            raise ValueError(f"the grid has more than {MAX_GRID} combinations")
        return self


class WalkSettings(Section):
    """The simulated clock."""

    start: Day | None = Field(
        default=None, description="The first issue date scored; earlier loans train."
    )
    end: Day | None = Field(default=None, description="The last issue date scored.")
    step: Period = Field(default="1mo", description="`1d`, `1w`, `1mo`, `3mo`...")
    refit: Literal["auto", "always"] = Field(
        default="auto",
        description="Top up a base model between refits, or always fit from scratch.",
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start ({self.start}) is after end ({self.end})")
        return self


class Costs(Section):
    """Fees and recovery assumptions. What is unset comes from the tape's publisher."""

    service_fee: Annotated[float, Field(ge=0, lt=1)] | None = Field(
        default=None, description="The share of each borrower payment taken."
    )
    annual_fee: Fraction | None = Field(
        default=None, description="The yearly fee on principal owed."
    )
    recovery_rate: Fraction | None = Field(
        default=None,
        description="The share of defaulted principal that forecasts expect back, net.",
    )
    recovery_delay_months: Months | None = Field(
        default=None, description="Months from charge-off to recovery, where the tape has no date."
    )
