import pytest

from backtest import Config
from backtest.config import reading, reference
from backtest.errors import ConfigError
from backtest.study import sweeping

TWO = {"scenarios": [{"name": "mild", "defaults": 1.2}, {"name": "1.5x", "defaults": 1.5}]}


def multiples(config):
    return {scenario.name: scenario.defaults for scenario in config.scenarios}


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("scenarios.mild.defaults=3", {"mild": 3, "1.5x": 1.5}),
        ("scenarios.1.5x.defaults=3", {"mild": 1.2, "1.5x": 3}),
        ("scenarios.new.defaults=3", {"mild": 1.2, "1.5x": 1.5, "new": 3}),
        ("scenarios.mild={defaults = 3}", {"mild": 3, "1.5x": 1.5}),
        ("scenarios.mild.defaults=", {"mild": 1, "1.5x": 1.5}),
        ("scenarios.mild=", {"1.5x": 1.5}),
        ("scenarios.absent.defaults=", {"mild": 1.2, "1.5x": 1.5}),
        ("scenarios=", {}),
    ],
)
def test_a_dotted_key_reaches_an_entry_by_its_name(setting, expected):
    overrides = dict([reading.parse_override(setting)])
    assert multiples(Config.load(TWO, overrides)) == expected
    assert multiples(Config.load(Config.load(TWO), overrides)) == expected


def test_a_sweep_crosses_the_keys_of_entries(tmp_path):
    path = tmp_path / "swept.toml"
    path.write_text("[scenarios.mild]\ndefaults = 1.2\n[sweep]\nscenarios.bad.defaults = [2, 3]\n")
    swept = sweeping.expanded(Config.load(path), alone=True)
    assert {config.name: multiples(config) for config in swept} == {
        "bad.defaults=2": {"mild": 1.2, "bad": 2},
        "bad.defaults=3": {"mild": 1.2, "bad": 3},
    }


def test_a_config_by_dotted_keys_loads_back():
    config = Config.load(TWO)
    flat = reading.dotted(config.model_dump(mode="json", exclude_none=True))
    assert flat["scenarios.1.5x.defaults"] == 1.5
    assert Config.load(flat) == config


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([{"name": "a"}, {"defaults": 2}], r"scenarios\[entry 2\]\.name: field required"),
        ([{"name": "a"}, {"name": "a"}], r"2 of the \[\[scenarios\]\] are named 'a'"),
        ([{"name": "a"}, {"name": "b", "defaults": -1}], r"scenarios\.b\.defaults = '-1'"),
        ([{"name": "a", "default": 2}], r"'scenarios\.a\.default'.*'scenarios\.a\.defaults'"),
        ({"name": "a"}, r"begin each entry with \[\[scenarios\]\]"),
    ],
)
def test_a_fault_in_a_list_says_where_it_is(given, message):
    with pytest.raises(ConfigError, match=message):
        Config.load({"scenarios": given})


def test_the_reference_writes_lists_in_double_brackets():
    page = reference.markdown()
    assert "## [[scenarios]]" in page
    assert "## [valuation]" in page
