"""From whatever a caller gives `compare` to its strategies, each with a name of its own."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backtest.config import Config, reading
from backtest.errors import ConfigError
from backtest.study import sweeping
from backtest.study.loading import ConfigSource, Overrides
from backtest.study.result import Result

Source = ConfigSource | Result  # a path may also be a run's folder
Sources = Source | Iterable[Source] | Mapping[Any, Source]

# What overrides may change of a finished run: none of them changes a forecast or a rule.
REPRICEABLE = ("walk.start", "walk.end", "data.as_of", "valuation", "financing", "scenarios")
LABELS = ("name", "out")


@dataclass(frozen=True)
class Contender:
    """A strategy to compare: a config to walk, or a finished run with its config."""

    config: Config
    result: Result | None = None

    def named(self, name: str) -> "Contender":
        """The same under another name."""
        return replace(self, config=self.config.model_copy(update={"name": name}))


@dataclass(frozen=True)
class Lineup:
    """All that is to be compared, in the order given."""

    contenders: list[Contender]
    sources: list[ConfigSource]  # those that are configs
    out: str | None  # the first config's
    sweep: list[str]  # the keys swept, if one config was given


def lineup_of(sources: Sources, overrides: Overrides) -> Lineup:
    """Load each config and open each run folder. No loan is read."""
    listed = _listed(sources, overrides)
    given = []
    for name, source in listed:
        contender = _contender(source, overrides)
        given.append(contender if name is None else contender.named(name))
    sweeping.check_count([each.config for each in given])
    alone = [name for name, _ in listed] == [None]
    contenders = [
        replace(each, config=config)
        for each in given
        for config in sweeping.expanded(each.config, alone)
    ]
    for each in contenders:
        _refuse_searched(each.config)
    return Lineup(
        contenders=_told_apart(contenders),
        sources=[
            source for (_, source), each in zip(listed, given, strict=True) if not each.result
        ],
        out=next((each.config.out for each in given if not each.result), None),
        sweep=list(given[0].config.sweep) if len(given) == 1 else [],
    )


def _refuse_searched(config: Config) -> None:
    """A comparison counts only its own strategies, and has a holdout of its own."""
    if config.search:
        raise ConfigError(
            f"{config.name} has a [search], whose seal and tries a comparison would not allow for. "
            "Pin the strategies side by side on the workbench, or compare their configs with "
            "`search` unset (--set search=)."
        )


def _listed(sources: Sources, overrides: Overrides) -> list[tuple[str | None, Any]]:
    """Each source, with the name that the caller gave it, if any."""
    if isinstance(sources, Mapping) and _is_by_name(sources, overrides):
        return [(str(name), source) for name, source in sources.items()]
    if isinstance(sources, str | Mapping | Config) or not isinstance(sources, Iterable):
        return [(None, sources)]
    return [(None, source) for source in sources]


def _is_by_name(table: Mapping[Any, Any], overrides: Overrides) -> bool:
    """Whether a dict names strategies, as opposed to being one config. Both readings are tried."""
    if any(isinstance(value, Config | Result) for value in table.values()):
        return True
    settings = [key for key in table if str(key).partition(".")[0] in Config.model_fields]
    if not settings:
        return True
    could_name = all(_is_strategy(value, overrides) for value in table.values())
    if could_name and len(settings) == len(table) and _is_strategy(table, overrides):
        raise ConfigError(
            f"The dict is ambiguous: '{settings[0]}' could be a config's key or a strategy's name. "
            "Put one config in a list, or give the strategies other names."
        )
    return could_name


def _is_strategy(source: Any, overrides: Overrides) -> bool:
    if is_run_folder(source):
        return True
    try:
        _contender(source, overrides)
    except (ConfigError, OSError):
        return False
    return True


def is_run_folder(source: Any) -> bool:
    """A shipped config's name means that config, even beside a folder of the same name."""
    if not isinstance(source, str | Path) or source in ("", *reading.shipped()):
        return False
    return Path(source).expanduser().is_dir()


def _contender(source: Any, overrides: Overrides) -> Contender:
    if is_run_folder(source):
        source = Result.open(source)
    if isinstance(source, Result):
        return Contender(_repriced(source.config, overrides), source)
    if not isinstance(source, str | Path | Mapping | Config):
        raise ConfigError(
            f"Cannot compare a {type(source).__name__}: give configs, run folders or Results."
        )
    return Contender(Config.load(source, overrides))


def _repriced(config: Config, overrides: Overrides) -> Config:
    """A finished run's config under the overrides, unless they would make it another run."""
    wanted = {key: value for key, value in (overrides or {}).items() if key not in LABELS}
    if not wanted:
        return config
    changed = Config.load(config, wanted)
    was = reading.dotted(config.model_dump(mode="json"))
    now = reading.dotted(changed.model_dump(mode="json"))
    for key in was | now:
        is_repriceable = key in REPRICEABLE or key.partition(".")[0] in REPRICEABLE
        if was.get(key) != now.get(key) and not is_repriceable:
            raise ConfigError(
                f"{config.name} is a finished run, so its {key} cannot be overridden: only "
                f"{', '.join(REPRICEABLE)} can. Set it in the configs that need it, or compare "
                "this run's config in place of the run."
            )
    if own_as_of := config.data.as_of:  # it bought nothing later, whatever is asked
        return Config.load(changed, {"data.as_of": min(own_as_of, changed.data.as_of or own_as_of)})
    return changed


def _told_apart(contenders: list[Contender]) -> list[Contender]:
    """Stored runs that share a name go by their folders'. Any other repeat is numbered."""
    uses = Counter(each.config.name for each in contenders)
    taken = set()
    apart = []
    for each in contenders:
        stem = each.config.name
        if uses[stem] > 1 and each.result and each.result.folder:
            stem = each.result.folder.resolve().name
        name = stem
        number = 1
        while name in taken or (name != each.config.name and name in uses):
            number += 1
            name = f"{stem} ({number})"
        taken.add(name)
        apart.append(each.named(name))
    return apart
