"""One frozen, validated model of a TOML file. Every default is written once, in its section."""

from collections.abc import Mapping
from copy import deepcopy
from datetime import date
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import Field, ValidationError, model_validator

from backtest.config import reading
from backtest.config.data import Data
from backtest.config.fields import FilePath, Section
from backtest.config.financing import Financing
from backtest.config.learning import (
    CleaningSettings,
    Costs,
    Features,
    ModelSettings,
    Tuning,
    WalkSettings,
)
from backtest.config.limits import PortfolioLimit
from backtest.config.purchase import Purchase
from backtest.config.scenarios import Scenario, Stress, Valuation
from backtest.config.search import Search
from backtest.config.specs import Strategy, WalkSpec
from backtest.config.strategy import Account, Market, Report, Selection

SAFE_HIGH_YIELD = Selection(filter="predicted_default = 0", rank="annual_rate", share=0.2)


class Config(Section):
    """A strategy and how to test it. `Config()` is the safe-high-yield strategy.

    >>> Config.load("expected-return", {"walk.start": "2010-01-01", "selection.share": 0.1})
    """

    name: str = Field(default="strategy", description="The strategy's name; by default the file's.")
    out: FilePath | None = Field(default=None, description="The results folder.")
    rule: str | None = Field(
        default=None, description="Written by a run: what identifies its Python `rule=`."
    )
    sweep: dict[str, list[Any]] = Field(
        default={},
        description='For `compare`: values to cross, as `"selection.share" = [0.1, 0.2]`.',
    )
    data: Data = Data()
    features: Features = Features()
    cleaning: CleaningSettings = CleaningSettings()
    model: ModelSettings = ModelSettings()
    tuning: Tuning = Tuning()
    walk: WalkSettings = WalkSettings()
    costs: Costs = Costs()
    selection: Selection = SAFE_HIGH_YIELD
    account: Account = Account()
    market: Market = Market()
    limits: tuple[PortfolioLimit, ...] = Field(default=(), description="See `[[limits]]`.")
    purchase: Purchase = Purchase()
    financing: Financing | None = None
    valuation: Valuation = Valuation()
    stress: Stress = Stress()
    scenarios: tuple[Scenario, ...] = Field(default=(), description="See `[[scenarios]]`.")
    report: Report = Report()
    search: Search | None = None

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        model = self.model
        selection = self.selection
        ranked = model.gives_ranks
        if ranked and selection.max_p_default is not None:
            raise ValueError('a plain rank gives no probability: use rank = "p_default ASC"')
        if not ranked and not 0 <= (model.cutoff or 0) <= 1:
            raise ValueError(f"model.cutoff is {model.cutoff}, but a probability is from 0 to 1")
        if self.tuning.cutoff_targets and (model.scores or model.cutoff is not None):
            raise ValueError("a tuning.cutoff target cannot go with model.cutoff or model.scores")
        if self.model.kind == "none" and not self.model.scores and self.reads_forecasts:
            raise ValueError("the selection or a limit reads forecasts, but model.kind is 'none'")
        if self.sealed_from and self.report.shuffled_check:
            raise ValueError("report.shuffled_check would learn from the loans that are sealed")
        return self

    @classmethod
    def load(
        cls,
        source: "str | Path | Mapping[str, Any] | Config",
        overrides: Mapping[str, Any] | None = None,
    ) -> "Config":
        """Read a TOML file, a shipped config's name or a dict, then set dotted keys.

        None unsets a key, except in `model.params`, where it is the parameter's value.
        """
        if isinstance(source, Config):
            origin = source.name
            table = source.model_dump(mode="json", exclude_none=True)
            table["model"]["scores"] = source.model.scores  # a frame is not among plain values
        elif isinstance(source, Mapping):
            origin = "the config"
            table = {}
            for key, value in source.items():
                reading.set_key(table, key, deepcopy(value))
            table.setdefault("selection", SAFE_HIGH_YIELD.model_dump(exclude_none=True))
        else:
            origin = str(source)
            path = reading.locate(source)
            table = {"name": path.stem, **reading.parse(path)}
            table.setdefault("selection", SAFE_HIGH_YIELD.model_dump(exclude_none=True))
            reading.anchor_paths(table, path.parent)
            for key, value in reading.left_out_of_stored_config(path).items():
                reading.set_key(table, key, value)
        table["sweep"] = reading.dotted(table.get("sweep", {}))
        for key, value in (overrides or {}).items():
            is_table = isinstance(value, dict | list)  # which a later key could write into
            reading.set_key(table, key, deepcopy(value) if is_table else value)
        table = reading.without_unset(table, cls)
        table["sweep"] = reading.dotted(table.get("sweep", {}))
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise reading.explain(error, cls, origin, table) from None

    def to_toml(self) -> str:
        """The config as a TOML file that `load` reads back."""
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))

    @property
    def reads_forecasts(self) -> bool:
        """Whether the selection or a limit needs a model."""
        by_a_limit = any(limit.reads_forecasts for limit in self.limits)
        return self.selection.reads_forecasts or by_a_limit

    @property
    def sealed_from(self) -> date | None:
        """The first issue date of the loans that are taken out before pricing, if any are."""
        return self.search.sealed_from if self.search else None

    @property
    def chances(self) -> float:
        """How many unrelated tries the verdict on luck allows for."""
        return self.search.chances if self.search else 1

    @property
    def walk_spec(self) -> WalkSpec:
        """The half that decides the predictions."""
        by_return = "expected_return" in self.strategy.words
        by_return |= self.selection.min_expected_return is not None
        return WalkSpec(
            data=self.data,
            features=self.features,
            cleaning=self.cleaning,
            model=self.model,
            tuning=self.tuning,
            walk=self.walk,
            costs=self.costs,
            shuffled_check=self.report.shuffled_check,
            needs_given_returns=by_return and self.model.gives_ranks,
            sealed_from=self.sealed_from,
        )

    @property
    def strategy(self) -> Strategy:
        """The half that decides picks and money."""
        return Strategy(
            selection=self.selection,
            account=self.account,
            market=self.market,
            limits=self.limits,
            purchase=self.purchase,
            financing=self.financing,
            valuation=self.valuation,
            stress=self.stress,
            scenarios=self.scenarios,
            report=self.report,
            as_of=self.data.as_of,
            keeps_unfinished=self.data.unfinished == "keep",
        )
