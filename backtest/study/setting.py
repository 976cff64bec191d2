"""A config applied to a tape: the dates, features and schedule that follow from the two."""

import copy
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import polars as pl

from backtest.config import Config
from backtest.config.learning import Costs
from backtest.errors import ConfigError, DataError
from backtest.features import series, text
from backtest.features.derived import with_features
from backtest.models import learner_for
from backtest.models.protocol import Learner
from backtest.models.training import Labels
from backtest.portfolio.selection import named_by
from backtest.publishers.reading import APPLIED_LATER
from backtest.results.spec import spec_digest
from backtest.tables.series import read_series
from backtest.tape.core import FIRST_COLUMNS, Tape
from backtest.walk.plan import plan


@dataclass(frozen=True, eq=False)
class Setting:
    config: Config  # with every default filled in
    plain: Tape  # under the config's costs, with no derived features
    published: list[series.Published] = field(default_factory=list)
    estimator: Any = None

    @classmethod
    def of(cls, config: Config, tape: Tape, estimator: Any = None) -> "Setting":
        if not tape.terms.has_outcomes:
            raise DataError(
                "This is a file of loans on offer, with no outcomes. `backtest score` reads those."
            )
        if tape.terms.lacks:
            raise DataError(tape.terms.why_not_priced)
        if estimator is not None and config.model.scores:
            raise ConfigError("Give either a model object or model.scores, not both.")
        tape = tape.assuming(config.costs, config.data.publication_lag)
        published = series.load(config.features, tape.terms)
        for each in published:
            series.check_covers(each, tape)
        return cls(filled(config, tape), tape, published, estimator)

    def priced_as(self, config: Config) -> "Setting":
        """For a filled config with the same walk, sharing all that is worked out for that."""
        _ = self.spec_digest, self.scored, self.lean_tape
        twin = copy.copy(self)
        object.__setattr__(twin, "config", config)
        vars(twin).pop("yields", None)
        return twin

    def without_features(self) -> "Setting":
        """For pricing once the walk is done. The model's columns are most of a run's memory."""
        terms, tape = self.plain.terms, self.tape_to_select_from(whole=False)
        roles = (*FIRST_COLUMNS, terms.risk_band, terms.risk_rank, terms.whole_loan)
        kept = [
            name
            for name in tape.listings.columns
            if name in (*roles, *named_by(self.config.selection))
        ]
        terms = replace(terms, orders=tape.terms.orders)
        slim = replace(self.plain, listings=tape.listings.select(kept), terms=terms)
        twin = replace(self, plain=slim)
        shared: dict[str, Any] = {
            name: vars(self)[name] for name in ("spec", "schedule", "yields") if name in vars(self)
        }
        vars(twin).update(shared, tape=slim, lean_tape=slim)
        return twin

    @property
    def learns(self) -> bool:
        model = self.config.model
        return self.estimator is not None or (model.kind != "none" and not model.scores)

    @property
    def predicts(self) -> bool:
        return self.learns or bool(self.config.model.scores)

    @cached_property
    def spec(self) -> dict[str, Any]:
        spec = self.config.walk_spec()
        if self.estimator is not None:
            spec["model.kind"] = f"object {type(self.estimator).__name__}"
        return spec

    @cached_property
    def spec_digest(self) -> str:
        return spec_digest(self.spec)

    @cached_property
    def tape(self) -> Tape:
        """With every feature."""
        return with_features(self.plain, self.config.features, self.published)

    @cached_property
    def lean_tape(self) -> Tape:
        """Text features are slow, so a reused ledger is priced without them where it can be."""
        features = self.config.features
        if features.sql or not features.text:
            return self.tape
        return with_features(
            self.plain, features.model_copy(update={"text": False}), self.published
        )

    def tape_to_select_from(self, whole: bool) -> Tape:
        return (
            self.tape
            if whole or not named_by(self.config.selection).isdisjoint(text.NAMES)
            else self.lean_tape
        )

    @cached_property
    def yields(self) -> pl.DataFrame | None:
        path = self.config.report.yield_series
        return read_series(path, keyed=False) if path else None

    @cached_property
    def learner(self) -> Learner:
        return learner_for(self.config, self.estimator)

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.plain, self.config.model, self.learner.survival)

    @cached_property
    def schedule(self) -> pl.DataFrame:
        return plan(self.labels, self.learner, self.config)

    @cached_property
    def last_day(self) -> date | None:
        as_of = self.config.data.as_of
        return min(
            filter(None, [self.config.walk.end, as_of and as_of - timedelta(1)]), default=None
        )

    @cached_property
    def dated(self) -> range:
        """The rows issued within the config's dates."""
        rows, issued = (
            self.plain.rows_between(self.config.walk.start, self.last_day),
            self.plain.listings["issued"],
        )
        if not rows:
            raise DataError(
                f"No loan is within walk.start, walk.end and data.as_of: the tape's loans were "
                f"issued from {issued[0]} to {issued[-1]}."
            )
        return rows

    @cached_property
    def scored(self) -> range:
        """Those of them that come after the warm-up."""
        if not self.learns:
            return self.dated
        steps = self.schedule.filter(pl.col("first_row") < self.dated.stop)
        fitted, model = steps.drop_nulls("fitted"), self.config.model
        if fitted.is_empty():
            last = steps.row(-1, named=True)
            raise DataError(
                f"Too little history to train: by {last['as_of']}, the last step, there were "
                f"{last['train_loans']:,} loans to learn from, with {last['train_defaults']:,} "
                f"defaults. The warm-up needs {model.min_loans:,} (model.min_loans) with "
                f"{model.min_defaults:,} defaults (model.min_defaults). Add earlier files, or use "
                "a strategy with no model."
            )
        return range(max(fitted["first_row"][0], self.dated.start), self.dated.stop)


def filled(config: Config, tape: Tape) -> Config:
    """The config with what it left to the tape, or to its selection, written out."""
    later = {name: getattr(config.data, name) for name in APPLIED_LATER - {"paths"}}
    published = {name: getattr(tape.terms, name) for name in Costs.model_fields}
    implied = "lightgbm" if config.selection.reads_forecasts and not config.model.scores else "none"
    kind = "none" if config.model.scores else config.model.kind or implied
    return config.model_copy(
        update={
            "data": tape.read_with.model_copy(update=later),
            "costs": Costs(**(published | config.costs.model_dump(exclude_none=True))),
            "model": config.model.model_copy(update={"kind": kind}),
        }
    )
