import tomllib

import pytest

from backtest import Config
from backtest.config import reading
from backtest.errors import ConfigError

KEYS = [
    prefix + key
    for prefix, section in reading.sections(Config).items()
    for key in section.model_fields
    if prefix != "features.series." and key != "name" and prefix + key != "selection"
]


def load(source, *settings):
    return Config.load(source, dict(map(reading.parse_override, settings)))


def test_unsetting_a_key_that_is_not_set_changes_nothing():
    plain = Config.load("buy-all")
    for key in [*KEYS, "selection.caps.grade", "features.sql.mine", "model.params.C"]:
        assert load("buy-all", f"{key}=") == plain, key


def test_unsetting_gives_the_default_back(tmp_path):
    (tmp_path / "mine.toml").write_text(
        "[walk]\nstep = '3mo'\n[model.params]\nC = 1\n[sweep]\n'selection.share' = [0.1]\n"
    )
    config = load(tmp_path / "mine.toml", "walk.step=", "model.params.C=", "sweep.selection.share=")
    assert (config.walk.step, config.model.params, config.sweep) == ("1mo", {}, {})
    assert Config.load(tmp_path / "mine.toml", {"walk": {"step": None}}).walk.step == "1mo"


@pytest.mark.parametrize("setting", ["walk.stpe=", "wlak.step="])
def test_a_misspelt_key_cannot_be_unset(setting):
    with pytest.raises(ConfigError, match=r"Did you mean 'walk\.step'"):
        load("buy-all", setting)


def test_a_parameter_may_be_none():
    forest = {"model.kind": "sklearn.ensemble.RandomForestClassifier"}
    settings = {"model.params.max_features": None, "tuning.grid.max_depth": [3, None]}
    config = Config.load("safe-high-yield", forest | settings)
    assert config.model.params == {"max_features": None}
    assert config.tuning.grid == {"max_depth": [3, None]}
    assert Config.model_validate(tomllib.loads(config.to_toml())) == config == Config.load(config)
    assert load(config, "model.params.max_features=None") == config
    assert (
        load(config, "model.params.max_features=").walk_spec.identity()
        != config.walk_spec.identity()
    )
