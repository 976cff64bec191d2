"""The calls to LightGBM, pinned so that a fit repeats to the last bit. Slow to import."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import ThreadpoolController

from backtest.models.lean_import import import_without
from backtest.models.protocol import Params
from backtest.models.trees import Split, Tree
from backtest.months import Array

if TYPE_CHECKING:
    import lightgbm
else:
    lightgbm = import_without("lightgbm", ("sklearn", "pandas"))

PINNED = {
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
    "feature_pre_filter": False,
    "boost_from_average": False,
    "bin_construct_sample_cnt": 4_000,
    "is_enable_sparse": False,  # the columns are dense, and looking for sparse ones takes time
    "enable_bundle": False,
}
BINNED_BY = ("max_bin", "seed")  # the settings that decide the bins
GAPS_GO_LEFT = 0b0010  # bits of a split's `decision_type`
MET_GAPS = 0b1100
LARGEST = 3e38  # LightGBM splits missing from present at 1e300, which float32 cannot hold
_OPENMP = ThreadpoolController().select(user_api="openmp")


@dataclass(frozen=True)
class Boosted:
    """Fitted trees, and how much the splits on each feature lowered the loss."""

    trees: tuple[Tree, ...]
    gains: Array  # for each row of the matrix


class Problem:
    """Loans to grow trees on. They are binned once, however many settings are tried.

    `matrix` has a row for each feature and a column for each loan. `start` is the raw scores that
    the trees are to improve on. `edges` come from `bins`.
    """

    def __init__(
        self,
        matrix: Array,
        label: Array,
        start: Array,
        weight: Array | None = None,
        edges: "lightgbm.Dataset | None" = None,
    ) -> None:
        self._matrix = matrix
        self._dataset = partial(lightgbm.Dataset, matrix.T, label, edges, weight, init_score=start)
        self._binned: dict[tuple[Any, ...], lightgbm.Dataset] = {}

    def boost(self, params: Params) -> Boosted:
        """Trees grown with these settings."""
        if not self._matrix.size:
            return Boosted((), np.zeros(len(self._matrix)))
        settings = {**params, **PINNED}
        rounds = settings.pop("n_estimators")
        binning = tuple(map(settings.get, BINNED_BY))
        with _OPENMP.limit(limits=1):
            if binning not in self._binned:
                self._binned[binning] = self._dataset(params=settings)
            booster = lightgbm.Booster(settings, self._binned[binning])
            for _ in range(rounds):
                nothing_left_to_split = booster.update()
                if nothing_left_to_split:
                    break
            written = booster.model_to_string()
            gains = booster.feature_importance("gain")
        trees = map(_tree, written.partition("end of trees")[0].split("\nTree=")[1:])
        return Boosted(tuple(tree for tree in trees if tree.splits), gains)


def bins(matrix: Array, params: Params) -> "lightgbm.Dataset":
    """Bin edges for later fits to reuse."""
    with _OPENMP.limit(limits=1):
        return lightgbm.Dataset(matrix.T, params={**params, **PINNED}).construct()


def _tree(written: str) -> Tree:
    """A tree of LightGBM's model file: lines of `name=values`, with a value for each split or leaf.

    LightGBM leaves a split's left side in the leaf it came from, and numbers the right anew.
    """
    lines = (line.partition("=") for line in written.splitlines())
    fields = {name: values.split() for name, _, values in lines}
    left_child = list(map(int, fields["left_child"]))
    splits = []
    for at, decision in enumerate(map(int, fields["decision_type"])):
        below = left_child[at]
        while below >= 0:  # a leaf is written as its number's complement
            below = left_child[below]
        threshold = min(max(float(fields["threshold"][at]), -LARGEST), LARGEST)
        missing_moves = threshold < 0  # a column with no gaps in training reads one as zero
        if decision & MET_GAPS:
            missing_moves = not decision & GAPS_GO_LEFT
        splits.append(Split(~below, int(fields["split_feature"][at]), threshold, missing_moves))
    return Tree(tuple(splits), tuple(map(float, fields["leaf_value"])))
