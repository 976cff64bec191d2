import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import backtest
from backtest import BacktestError, Config
from backtest.config import reading, reference
from backtest.errors import ConfigError
from tests import tapes


@pytest.mark.parametrize("name", reading.shipped())
def test_a_shipped_config_survives_being_written_out(name):
    config = Config.load(name)
    assert Config.model_validate(tomllib.loads(config.to_toml())) == config


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("walk.stpe=1mo", "Did you mean 'walk.step'"),
        ("wlak.step=1mo", "Did you mean 'walk.step'"),
        ("walk.step=fortnight", "walk.step = 'fortnight'.*3mo"),
        ("selection.share=20", "selection.share = '20'.*less than or equal to 1"),
        ("walk.start=2010", "write a date"),
        ("model.kind=os.system", "under 'sklearn.'"),
        ("account.monthly_deposit=5", "need starting_cash"),
        ("walk.step.size=1", "walk.step"),
    ],
)
def test_a_bad_setting_is_named(setting, message):
    with pytest.raises(ConfigError, match=message):
        Config.load("safe-high-yield", dict([reading.parse_override(setting)]))


def test_an_empty_override_unsets_a_key():
    assert (
        Config.load(
            "highest-rate", dict([reading.parse_override("selection.share=")])
        ).selection.share
        is None
    )


def test_overriding_one_key_keeps_the_default_selection(tmp_path):
    (tmp_path / "mine.toml").write_text("\ufeff[walk]\r\nstep = '3mo'\r\n", encoding="utf-8")
    config = Config.load(tmp_path / "mine.toml", {"selection.share": 0.1})
    assert (config.name, config.selection.filter) == ("mine", "predicted_default = 0")


def test_paths_start_from_the_config_file(tmp_path):
    (tmp_path / "mine.toml").write_text("[data]\npaths = 'loans.csv'\n")
    assert Config.load(tmp_path / "mine.toml").data.paths == (str(tmp_path / "loans.csv"),)


def test_the_walk_spec_counts_files_by_content_and_leaves_out_pricing(tmp_path):
    for name, text in (("a", "1"), ("b", "1"), ("c", "2")):
        (tmp_path / name).write_text(text)

    def spec(name, others=()):
        return Config.load(
            "safe-high-yield", {"features.unemployment": tmp_path / name, **dict(others)}
        ).walk_spec.identity()

    pricing = {
        "selection.share": 0.5,
        "account.starting_cash": 9,
        "walk.end": "2012-01-01",
        "data.as_of": "2013-01-01",
    }
    assert spec("a") == spec("b", pricing) != spec("c")
    assert spec("a") != spec("a", {"costs.service_fee": 0.02})


def test_an_oversized_config_is_refused(tmp_path):
    (tmp_path / "big.toml").write_text("#" * (reading.MAX_BYTES + 1))
    with pytest.raises(ConfigError, match="limit"):
        Config.load(tmp_path / "big.toml")


KEYS = [
    prefix + key
    for prefix, section in reading.sections(Config).items()
    for key in section.model_fields
]
VALUES = [
    0,
    1,
    -1,
    0.5,
    10**30,
    float("nan"),
    "",
    "grade",
    "1d",
    "2016-01-01",
    True,
    [],
    [1],
    {},
    {"a": 1},
]


@settings(max_examples=150)
@given(key=st.sampled_from([key for key in KEYS if key != "out"]), value=st.sampled_from(VALUES))
def test_a_damaged_config_runs_or_is_refused_clearly(key, value):
    rows = tapes.frame(
        tapes.loan(1, "Jan-2015", last="Jan-2016", total=1280), tapes.loan(2, "Feb-2016", "Current")
    )
    with suppress(BacktestError):
        assert backtest.run("highest-rate", rows, overrides={key: value}).summary["buy_all"][
            "loans"
        ]


def test_the_reference_in_the_docs_is_current():
    assert (Path(__file__).parents[2] / "docs/config.md").read_text() == reference.markdown()


@pytest.mark.parametrize(
    ("text", "message"),
    [("[walk]\nstep =\xa0'3mo'\n", r"line 2.*step =\\xa0"), ("\n", "is empty")],
)
def test_a_damaged_file_is_refused_with_its_cause(text, message, tmp_path):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=message):
        Config.load(tmp_path / "mine.toml")
