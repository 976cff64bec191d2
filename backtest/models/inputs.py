"""What an estimator is given of the listings: a cleaned array, or a named frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import polars as pl

from backtest.config.specs import WalkSpec
from backtest.models.cleaned import CleanedModel
from backtest.models.libraries import library_of, settings_of, stands_alone
from backtest.models.risk import SHARE_DECIMALS, linear_strength, shares
from backtest.models.training import TrainingSet
from backtest.months import Array
from backtest.tables.base import plain
from backtest.tape.layout import Layout

MISSING_TEXT = ""  # text vectorisers and CatBoost refuse NaN

Table = Any  # a numpy array or a pandas frame, with a row for each loan


class Inputs(Protocol):
    """How listings become an estimator's table, learned from a training set."""

    @property
    def columns(self) -> list[str]:
        """The listing columns that are read."""

    @property
    def dropped(self) -> dict[str, str]:
        """The features that are left out, with the reason for each."""

    def unseen(self, listings: pl.DataFrame) -> dict[str, int]:
        """How many listings hold a category that it never met, for each column that has any."""

    def table(self, listings: pl.DataFrame, rows: Array | None = None) -> Table:
        """The table of these rows, or of all."""

    def importance(self, estimator: Any, table: Table) -> dict[str, float]:
        """Each column's share of what an estimator learned from a table. Empty if it is unknown."""


def inputs_for(estimator: Any, training: TrainingSet, spec: WalkSpec) -> Inputs:
    """The inputs that `model.inputs` asks for."""
    if spec.model.inputs == "raw":
        return RawInputs.learn(estimator, training, spec)
    return CleanedInputs(training.cleaning(spec.cleaning))


@dataclass(frozen=True)
class CleanedInputs(CleanedModel):
    """Imputed and scaled numbers, and one-hot categories."""

    def table(self, listings: pl.DataFrame, rows: Array | None = None) -> Array:
        """The cleaning's design as scikit-learn takes it."""
        design = self.cleaning.design(self.cleaning.matrix(listings, rows))
        return np.ascontiguousarray(design.T, np.float64)

    def importance(self, estimator: Any, table: Array) -> dict[str, float]:
        """By the weights or the gains of the estimator, or of a pipeline's last step."""
        cleaning = self.cleaning
        last_step = estimator[-1] if hasattr(estimator, "steps") else estimator
        weights = np.ravel(getattr(last_step, "coef_", ()))
        if len(weights) == len(cleaning.owners):
            return shares(cleaning, linear_strength(cleaning, weights, table.T))
        gains = np.ravel(getattr(last_step, "feature_importances_", ()))
        if len(gains) == len(cleaning.owners):
            return shares(cleaning, np.bincount(cleaning.owners, gains, len(cleaning.columns)))
        return {}


@dataclass(frozen=True)
class RawInputs:
    """A pandas frame of floats, categories and text. A category has the training set's values."""

    columns: list[str]
    dropped: dict[str, str]
    levels: dict[str, list[str]]  # of each category
    texts: list[str]

    @classmethod
    def learn(cls, estimator: Any, training: TrainingSet, spec: WalkSpec) -> Self:
        """Judge each column on the training rows: which columns a tape has depends on its future.

        So one that is empty so far is left out, unless the estimator asks for it by name.
        """
        layout = training.layout
        asked_for = set(_words_in(list(settings_of(estimator).values())))
        columns = []
        dropped = {"loan_id": "an identifier"}
        levels = {}
        texts = []
        for name in _offered(training, spec, with_files_names=not stands_alone(estimator)):
            cells = training.listings[name].gather(training.rows)
            if not cells.count() and name not in (*asked_for, layout.description):
                dropped[name] = "100% empty"
                continue
            if _is_text(cells, spec.cleaning.max_categories):
                if stands_alone(estimator) and name not in asked_for:
                    dropped[name] = "free text, which needs a pipeline to read it"
                    continue
                texts.append(name)
            elif cells.dtype == pl.Enum:
                levels[name] = _levels(cells, layout)
            columns.append(name)
        return cls(columns, dropped, levels, texts)

    def unseen(self, listings: pl.DataFrame) -> dict[str, int]:
        """How many listings hold a category that it never met, for each column that has any."""
        counts = {
            name: _codes(listings[name], levels).null_count()
            for name, levels in self.levels.items()
        }
        return {name: count for name, count in counts.items() if count}

    def table(self, listings: pl.DataFrame, rows: Array | None = None) -> Table:
        """Missing numbers are NaN. Missing text, and an unseen category, are empty text."""
        import pandas as pd

        listings = listings.select(self.columns)
        columns: dict[str, Any] = {}
        for cells in listings if rows is None else listings[rows]:
            if cells.name in self.levels:
                levels = self.levels[cells.name]
                codes = _codes(cells, levels).fill_null(levels.index(MISSING_TEXT)).to_numpy()
                columns[cells.name] = pd.Categorical.from_codes(codes, levels)
            elif cells.name in self.texts:
                columns[cells.name] = _as_text(cells).to_numpy()
            else:
                columns[cells.name] = cells.cast(pl.Float64).to_numpy()
        return pd.DataFrame(columns)

    def importance(self, estimator: Any, table: Table) -> dict[str, float]:
        """By the gains of an estimator that reads the frame itself, as a pipeline does not."""
        gains = np.ravel(getattr(estimator, "feature_importances_", ()))
        if len(gains) != len(self.columns):
            return {}
        return {
            self.columns[at]: round(float(gains[at] / gains.sum()), SHARE_DECIMALS)
            for at in np.argsort(-gains, kind="stable")
            if gains[at] > 0
        }


def tell_of_categories(estimator: Any, inputs: Inputs) -> None:
    """XGBoost and CatBoost read a frame's categories only if they are told to."""
    if not isinstance(inputs, RawInputs):
        return
    library = library_of(estimator)
    if library == "xgboost":
        estimator.set_params(enable_categorical=True)
    if library == "catboost":
        given = settings_of(estimator)
        names = {*inputs.levels, *given.get("cat_features", ())} - {*given.get("text_features", ())}
        estimator.set_params(cat_features=[name for name in inputs.columns if name in names])


def _offered(training: TrainingSet, spec: WalkSpec, with_files_names: bool) -> list[str]:
    """The features, and the description unless it is excluded. `int_rate` is a file's name."""
    layout = training.layout
    names = list(layout.features)
    if with_files_names:
        names += [name for name, ours in layout.aliases.items() if ours in layout.features]
    excluded = {plain(name) for name in spec.features.exclude}
    excluded |= {layout.aliases[name] for name in excluded if name in layout.aliases}
    if layout.description and layout.description not in excluded:
        names.append(layout.description)
    return [name for name in dict.fromkeys(names) if name in training.listings.columns]


def _words_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _words_in(each)


def _is_text(cells: pl.Series, most_categories: int) -> bool:
    if cells.dtype == pl.Enum:
        return cells.drop_nulls().n_unique() > most_categories
    return cells.dtype in (pl.String, pl.Categorical)


def _as_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).fill_null(MISSING_TEXT)


def _levels(cells: pl.Series, layout: Layout) -> list[str]:
    """The missing value, the publisher's own order if there is one, and the other values met."""
    met = _as_text(cells.unique()).sort()
    spellings: dict[str, str] = {}
    for level in (MISSING_TEXT, *layout.orders.get(cells.name, ()), *met):
        spellings.setdefault(level.lower(), level)
    return list(spellings.values())


def _codes(cells: pl.Series, levels: list[str]) -> pl.Series:
    """Each cell's place among the levels, whatever its case. Null if it is none of them."""
    place = {level.lower(): at for at, level in enumerate(levels)}
    words = _as_text(cells).str.to_lowercase()
    return words.replace_strict(place, default=None, return_dtype=pl.Int32)
