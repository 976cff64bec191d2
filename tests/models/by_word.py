"""A tiny learner that reads raw text: the default rates of loans with and without one word."""

from dataclasses import dataclass

import numpy as np

from backtest.models.protocol import Base
from backtest.models.timing import forecast_from

COLUMN = "desc"


def mentions(listings, word):
    return listings[COLUMN].cast(str).str.contains(word, literal=True).fill_null(False).to_numpy()


@dataclass(frozen=True)
class ByWord:
    word: str
    with_word: float
    without: float
    mean_p_default: float
    columns = (COLUMN,)

    @property
    def dropped(self):
        return {}

    @property
    def importance(self):
        return {COLUMN: 1.0}

    def unseen(self, listings):
        return {}

    def predict(self, listings, economics):
        p_default = np.where(mentions(listings, self.word), self.with_word, self.without)
        return forecast_from(p_default, listings, economics)


@dataclass(frozen=True)
class ByWordLearner:
    config: object
    survival = False
    updates_cheaply = False
    stored_as = ByWord

    def check(self, params):
        assert set(params) == {"word"}

    def prepare(self, training, params):
        has_word = mentions(training.listings, params["word"])[training.rows]
        rates = (float(training.defaulted[which].mean()) for which in (has_word, ~has_word))
        model = ByWord(params["word"], *rates, training.default_rate)
        return Base(model, lambda later: self.prepare(later, params).model)


LEARNER = ByWordLearner
