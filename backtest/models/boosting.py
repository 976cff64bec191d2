"""The calls to LightGBM, pinned so that a fit repeats to the last bit. Slow to import."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from threadpoolctl import ThreadpoolController

from backtest.models.protocol import Params
from backtest.models.trees import Split, Tree
from backtest.months import Array

PINNED = {
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "verbosity": -1,
    "feature_pre_filter": False,
    "boost_from_average": False,
    "bin_construct_sample_cnt": 10_000,
}
LARGEST = 3e38  # LightGBM splits missing from present at 1e300, which float32 cannot hold
_OPENMP = ThreadpoolController().select(user_api="openmp")


@dataclass(frozen=True)
class Boosted:
    """Fitted trees, and how much the splits on each feature lowered the loss."""

    trees: tuple[Tree, ...]
    gains: Array  # for each row of the matrix


def bins(matrix: Array, params: Params) -> lightgbm.Dataset:
    """Bin edges for later fits to reuse."""
    with _OPENMP.limit(limits=1):
        return lightgbm.Dataset(matrix.T, params={**params, **PINNED}).construct()


def boost(
    matrix: Array,
    label: Array,
    start: Array,
    params: Params,
    weight: Array | None = None,
    edges: lightgbm.Dataset | None = None,
) -> Boosted:
    """Trees that improve on the raw scores `start`.

    `matrix` has a row for each feature and a column for each loan. `edges` come from `bins`.
    """
    if not matrix.size:
        return Boosted((), np.zeros(len(matrix)))
    settings = {**params, **PINNED}
    rounds = settings.pop("n_estimators")
    with _OPENMP.limit(limits=1):
        data = lightgbm.Dataset(matrix.T, label, edges, weight, init_score=start, params=settings)
        booster = lightgbm.Booster(settings, data)
        for _ in range(rounds):
            nothing_left_to_split = booster.update()
            if nothing_left_to_split:
                break
        dumped = booster.dump_model()["tree_info"]
        gains = booster.feature_importance("gain")
    roots = [tree["tree_structure"] for tree in dumped if tree["num_leaves"] > 1]
    return Boosted(tuple(map(_tree, roots)), gains)


def _nodes(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield node
    if "split_index" in node:
        yield from _nodes(node["left_child"])
        yield from _nodes(node["right_child"])


def _tree(root: dict[str, Any]) -> Tree:
    """LightGBM leaves a split's left side in the leaf it came from, and numbers the right anew."""
    splits = {}
    values = {}
    for node in _nodes(root):
        if "split_index" not in node:
            values[node["leaf_index"]] = node["leaf_value"]
            continue
        leaf = next(below["leaf_index"] for below in _nodes(node) if "leaf_index" in below)
        threshold = float(np.clip(node["threshold"], -LARGEST, LARGEST))
        if node["missing_type"] == "None":  # a column with no gaps in training reads one as zero
            missing_moves = threshold < 0
        else:
            missing_moves = not node["default_left"]
        splits[node["split_index"]] = Split(leaf, node["split_feature"], threshold, missing_moves)
    return Tree(
        splits=tuple(splits[at] for at in sorted(splits)),
        values=tuple(values[at] for at in sorted(values)),
    )
