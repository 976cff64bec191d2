"""The estimators that a config may name, what it may set on them, and how their fits repeat."""

import re
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from backtest.config.learning import LIBRARIES
from backtest.errors import ConfigError, did_you_mean
from backtest.models.protocol import Params

# scikit-learn's settings that would let a config write or load files, or start processes.
NOT_FROM_A_CONFIG = ("memory", "n_jobs")
# LightGBM joins its settings with spaces, so text with a space in it could set any other.
ONE_WORD = re.compile(r"[\w:=;,.@()\[\]+-]*")


@dataclass(frozen=True)
class Booster:
    """A library of boosted trees.

    Each takes any keyword, and some of those name files, hosts or devices. So a config may set
    only those that are listed as `settable`.
    """

    classes: str
    settable: str
    seeds: tuple[str, ...]  # each of these tuples has the names of one setting, the usual first
    threads: tuple[str, ...]
    unless_set: dict[tuple[str, ...], Any]


BOOSTERS = {
    "xgboost": Booster(
        classes="XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor",
        settable="""
            n_estimators learning_rate eta max_depth max_leaves max_bin grow_policy objective
            booster tree_method gamma min_split_loss min_child_weight max_delta_step subsample
            colsample_bytree colsample_bylevel colsample_bynode reg_alpha reg_lambda alpha lambda
            scale_pos_weight base_score num_parallel_tree monotone_constraints eval_metric
            interaction_constraints importance_type enable_categorical max_cat_to_onehot
            max_cat_threshold huber_slope quantile_alpha rate_drop skip_drop random_state verbosity
        """,
        seeds=("random_state", "seed"),
        threads=("n_jobs", "nthread"),
        unless_set={},
    ),
    "lightgbm": Booster(
        classes="LGBMClassifier LGBMRegressor",
        settable="""
            n_estimators learning_rate num_leaves max_depth max_bin boosting_type objective
            class_weight is_unbalance scale_pos_weight min_split_gain min_child_weight
            min_child_samples min_data_in_leaf subsample subsample_freq subsample_for_bin
            bagging_fraction bagging_freq colsample_bytree feature_fraction reg_alpha reg_lambda
            lambda_l1 lambda_l2 extra_trees path_smooth linear_tree monotone_constraints cat_smooth
            cat_l2 min_data_per_group max_cat_to_onehot alpha drop_rate importance_type
            random_state verbose verbosity
        """,
        seeds=("random_state", "seed", "random_seed"),
        threads=("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
        unless_set={
            ("deterministic",): True,
            ("force_row_wise", "force_col_wise"): True,
            ("verbosity", "verbose"): -1,
        },
    ),
    "catboost": Booster(
        classes="CatBoostClassifier CatBoostRegressor",
        settable="""
            iterations n_estimators learning_rate depth max_depth l2_leaf_reg reg_lambda rsm
            colsample_bylevel loss_function border_count max_bin random_strength subsample
            bagging_temperature bootstrap_type boosting_type grow_policy min_data_in_leaf
            min_child_samples max_leaves num_leaves one_hot_max_size max_ctr_complexity nan_mode
            leaf_estimation_iterations leaf_estimation_method class_weights auto_class_weights
            scale_pos_weight monotone_constraints has_time random_seed random_state verbose silent
        """,
        seeds=("random_seed", "random_state"),
        threads=("thread_count",),
        unless_set={
            ("allow_writing_files",): False,
            ("silent", "verbose", "logging_level"): True,
        },
    ),
}


def named(name: str) -> Any:
    """Only a classifier or a regressor of one of these libraries: a name can run nothing else."""
    library, _, class_name = name.partition(".")
    if library not in BOOSTERS:
        return _of_scikit_learn(name)
    classes = BOOSTERS[library].classes.split()
    if class_name not in classes:
        known = ", ".join(f"{library}.{each}" for each in classes)
        raise ConfigError(f"model.kind: '{name}' is not one of {known}.")
    try:
        return getattr(import_module(library), class_name)
    except ImportError as error:
        raise ConfigError(
            f"model.kind: '{name}' needs {library}. Run `pip install {library}`. ({error})"
        ) from None


def _of_scikit_learn(name: str) -> Any:
    import sklearn
    from sklearn.base import ClassifierMixin, RegressorMixin
    from sklearn.utils import all_estimators

    module, _, class_name = name.removeprefix("sklearn.").partition(".")
    if module in sklearn.__all__:
        found = getattr(getattr(sklearn, module), class_name, None)
        if isinstance(found, type) and issubclass(found, ClassifierMixin | RegressorMixin):
            return found
    known = (
        f"sklearn.{each.__module__.split('.')[1]}.{short}"
        for short, each in all_estimators(["classifier", "regressor"])
    )
    raise ConfigError(
        f"model.kind: '{name}' is not a scikit-learn classifier or regressor."
        + did_you_mean(name, known)
    )


def copy_of(value: Any) -> Any:
    """An unfitted copy. CatBoost copies the lists that it is given, which `clone` refuses."""
    from sklearn.base import clone

    try:
        return clone(value, safe=False)
    except RuntimeError:
        if isinstance(value, list | tuple):
            return type(value)(map(copy_of, value))
        params = value.get_params(deep=False)
        return type(value)(**{name: copy_of(each) for name, each in params.items()})


def stands_alone(estimator: Any) -> bool:
    """Whether it is a library's own estimator with no other inside it, and so reads no text."""
    is_a_librarys = type(estimator).__module__.partition(".")[0] in LIBRARIES
    return is_a_librarys and not any(
        hasattr(each, "fit") for each in settings_of(estimator).values()
    )


def library_of(estimator: Any) -> str | None:
    """Which of BOOSTERS an estimator's class comes from, if any."""
    packages = (kind.__module__.partition(".")[0] for kind in type(estimator).__mro__)
    return next((package for package in packages if package in BOOSTERS), None)


def settings_of(estimator: Any) -> dict[str, Any]:
    """An estimator's parameters, with those of the estimators within it."""
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def check_settable(estimator: Any, params: Params) -> None:
    """Raise a ValueError for a parameter that a config may not set on this estimator."""
    parts = settings_of(estimator)
    for name, value in params.items():
        path, _, own_name = name.rpartition("__")
        if own_name in NOT_FROM_A_CONFIG:
            raise ValueError(f"a config may not set '{name}'")
        library = library_of(parts.get(path, estimator))
        if library is None:
            continue
        settable = BOOSTERS[library].settable.split()
        if own_name not in settable:
            hint = did_you_mean(own_name, settable) or " Pass a model object to set others."
            raise ValueError(f"a config may not set '{name}' on {library}'s estimators.{hint}")
        if not _is_plain(value):
            raise ValueError(f"{name} = {value!r:.60} is not a number or a single word")


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_plain(list(value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return ONE_WORD.fullmatch(str(value)) is not None


def make_repeatable(estimator: Any, seed: int) -> None:
    """Seed whatever has no seed, and give each booster within the estimator one thread."""
    for part in (estimator, *settings_of(estimator).values()):
        if library := library_of(part):
            _pin(part, BOOSTERS[library], seed)
    for name, value in settings_of(estimator).items():
        if name.endswith("random_state") and value is None:
            estimator.set_params(**{name: seed})


def _pin(estimator: Any, booster: Booster, seed: int) -> None:
    if not hasattr(estimator, "set_params"):  # a callback, say
        return
    given = {name for name, value in estimator.get_params().items() if value is not None}
    pinned: dict[str, Any] = dict.fromkeys({booster.threads[0], *given & {*booster.threads}}, 1)
    for names, value in {booster.seeds: seed, **booster.unless_set}.items():
        if given.isdisjoint(names):
            pinned[names[0]] = value
    estimator.set_params(**pinned)
