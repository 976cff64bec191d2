"""One frozen, validated model of a TOML file. Every default is written once, in its section."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import Field, ValidationError, model_validator

from backtest.config import reading
from backtest.config.data import Data
from backtest.config.fields import FilePath, Section
from backtest.config.learning import Cleaning, Costs, Features, Model, Tuning, Walk
from backtest.config.strategy import Account, Market, Report, Selection, Stress, Valuation
from backtest.disk import file_digest
from backtest.errors import DataError

WALK_SECTIONS = {"data", "features", "cleaning", "model", "tuning", "walk", "costs"}
SAFE_HIGH_YIELD = Selection(filter="predicted_default = 0", rank="annual_rate", share=0.2)


class Config(Section):
    """A strategy and how to test it. `Config()` is the safe-high-yield strategy.

    >>> Config.load("expected-return", {"walk.start": "2010-01-01", "selection.share": 0.1})
    """

    name: str = Field(default="strategy", description="The strategy's name; by default the file's.")
    out: FilePath | None = Field(default=None, description="The results folder.")
    sweep: dict[str, list[Any]] = Field(
        default={},
        description='For `compare`: values to cross, as `"selection.share" = [0.1, 0.2]`.',
    )
    data: Data = Data()
    features: Features = Features()
    cleaning: Cleaning = Cleaning()
    model: Model = Model()
    tuning: Tuning = Tuning()
    walk: Walk = Walk()
    costs: Costs = Costs()
    selection: Selection = SAFE_HIGH_YIELD
    account: Account = Account()
    market: Market = Market()
    valuation: Valuation = Valuation()
    stress: Stress = Stress()
    report: Report = Report()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        model, selection = self.model, self.selection
        ranked = model.scores and model.score_kind == "rank"
        limits = selection.min_expected_return, selection.max_p_default
        if ranked and ("expected_return" in selection.words or limits != (None, None)):
            raise ValueError(
                'a plain rank gives no probability or return: use rank = "p_default ASC"'
            )
        if not ranked and not 0 <= (model.cutoff or 0) <= 1:
            raise ValueError(f"model.cutoff is {model.cutoff}, but a probability is from 0 to 1")
        if self.tuning.cutoff_targets and (model.scores or model.cutoff is not None):
            raise ValueError("a tuning.cutoff target cannot go with model.cutoff or model.scores")
        if self.model.kind == "none" and not self.model.scores and self.selection.reads_forecasts:
            raise ValueError("the selection reads forecasts, but model.kind is 'none'")
        return self

    @classmethod
    def load(
        cls, source: "str | Path | Config", overrides: Mapping[str, Any] | None = None
    ) -> "Config":
        """Read a TOML file or a shipped config's name, then set dotted keys.

        None unsets a key, except in `model.params`, where it is the parameter's value.
        """
        if isinstance(source, Config):
            origin = source.name
            table = source.model_dump(mode="json", exclude_none=True)
        else:
            origin = str(source)
            path = reading.locate(source)
            table = {"name": path.stem, **reading.parse(path)}
            table.setdefault("selection", SAFE_HIGH_YIELD.model_dump(exclude_none=True))
            reading.anchor_paths(table, path.parent)
        table["sweep"] = reading.dotted(table.get("sweep", {}))
        for key, value in (overrides or {}).items():
            reading.set_key(table, key, value)
        table = reading.without_unset(table, cls)
        table["sweep"] = reading.dotted(table.get("sweep", {}))
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise reading.explain(error, cls, origin) from None

    def to_toml(self) -> str:
        """The config as a TOML file that `load` reads back."""
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))

    def walk_spec(self) -> dict[str, Any]:
        """The settings that decide the predictions. With the tape, they identify a ledger."""
        outside = {"data": {"paths", "as_of", "snapshot", "unfinished"}, "walk": {"start", "end"}}
        table = self.model_dump(
            mode="json", include=WALK_SECTIONS, exclude=outside, exclude_none=True
        )
        reading.change_paths(table, _by_content)
        # Columns are fitted in the order written, which a comparison of tables would miss.
        table["features"]["sql"] = list(table["features"]["sql"].items())
        spec: dict[str, Any] = json.loads(json.dumps(reading.dotted(table)))
        return spec


def _by_content(key: str, path: str) -> str:
    if key == "data.payments":  # part of the tape, which a later download may extend
        return "given"
    if not Path(path).is_file():
        raise DataError(f"{key}: there is no file {path}.")
    return f"content {file_digest(Path(path))}"
