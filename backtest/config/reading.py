"""From a TOML file and `key=value` overrides to a plain table, and from its faults to a message."""

import json
import re
import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from backtest.config import named
from backtest.config.learning import OBJECT
from backtest.disk import digest
from backtest.errors import ConfigError, did_you_mean

MAX_BYTES = 1_000_000
SHOWN_CHARACTERS = 80  # of a value that is refused
UNSET = object()  # the value of `--set key=`
PARAMETERS = "model.params."  # where None is a value, as scikit-learn has it
PATH_KEYS = (
    "out",
    "data.paths",
    "data.payments",
    "features.unemployment",
    "features.series.path",
    "financing.series",
    "model.scores",
    "report.yield_series",
)


def shipped() -> dict[str, Path]:
    """The ready strategies by name: inside an installed wheel, or beside the package in a clone."""
    here = Path(__file__).parent
    folder = here / "shipped" if (here / "shipped").is_dir() else here.parents[1] / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def locate(source: str | Path) -> Path:
    """The file at a path, or that of a shipped config's name."""
    names = shipped()
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if source in names:
        return names[str(source)]
    raise ConfigError(
        f"'{source}' is neither a file nor a shipped config ({', '.join(names)})."
        + did_you_mean(str(source), names)
    )


def parse(path: Path) -> dict[str, Any]:
    """A TOML file as a plain table."""
    if path.stat().st_size > MAX_BYTES:
        raise ConfigError(f"{path} is larger than the limit for a config, {MAX_BYTES:,} bytes.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not a TOML file: {error}.{_quoted(text, error)}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not a TOML file in UTF-8: {error}") from None
    if not text.strip():
        raise ConfigError(f"{path} is empty. Write settings in it, or name a shipped config.")
    return table


def left_out_of_stored_config(path: Path) -> dict[str, str]:
    """The settings that tell of a model object or a rule behind a run's own, unedited config.

    0.1.0 wrote those in the summary only, and left in the config what it had not used.
    """
    try:
        checksums = json.loads(path.with_name("checksums.json").read_bytes())
        if checksums[path.name] != digest(path.read_bytes()):
            return {}
        summary = json.loads(path.with_name("summary.json").read_bytes())
        kind = str(summary["model"]["kind"])
        had_rule = summary["python_rule"]
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    settings = {}
    if kind.startswith(OBJECT):
        settings["model.kind"] = " ".join(kind.split()[:2])
    if had_rule:
        settings["rule"] = "a Python rule"
    return settings


def _quoted(text: str, error: tomllib.TOMLDecodeError) -> str:
    """The line at fault, with any invisible character spelled out."""
    place = re.search(r"at line (\d+)", str(error))
    if not place:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    return f" The line reads {line!r:.100}."


def parse_override(text: str) -> tuple[str, Any]:
    """`key=value` from the command line. The value is TOML, or plain text; empty unsets it."""
    key, equals, value = text.partition("=")
    key = key.strip()
    value = value.strip()
    if not equals:
        raise ConfigError(f"--set {text}: write it as key=value, such as walk.step=3mo.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value or UNSET


def set_key(table: dict[str, Any], key: str, value: Any) -> None:
    """Put a value at a dotted key. The keys of a sweep keep their own dots."""
    first, _, inner = key.partition(".")
    if first in named.LISTS and inner:
        table[first] = _with_key_set(first, table.get(first), inner, value)
        return
    *sections, last = key.split(".", 1 if key.startswith("sweep.") else -1)
    for section in sections:
        if table.get(section) in (None, UNSET):
            table[section] = {}
        table = table[section]
        if not isinstance(table, dict):
            raise ConfigError(f"Cannot set {key}: '{section}' is a value, not a section.")
    table[last] = value


def _with_key_set(section: str, given: Any, key: str, value: Any) -> list[named.Entry]:
    """A named list with a key of one entry set, or a whole entry. A new name adds an entry."""
    entries = [] if given in (None, UNSET) else named.entries_of(section, given)
    name, inner = named.split_key(entries, key)
    names = [named.name_of(entry) for entry in entries]
    unsets = value in (None, UNSET)
    if unsets and (not inner or name not in names):
        return [entry for entry in entries if named.name_of(entry) != name]
    if name not in names:
        names.append(name)
        entries.append({"name": name})
    place = names.index(name)
    if inner:
        set_key(entries[place], inner, value)
    elif isinstance(value, dict):
        entries[place] = {"name": name, **value}
    else:
        raise ConfigError(f"Cannot set {section}.{key}: write {section}.<name>.<key>.")
    return entries


def without_unset(table: dict[str, Any], model: type[BaseModel], prefix: str = "") -> Any:
    """The table less the keys that go back to their defaults. A misspelt one stays, to be named."""
    section = sections(model).get(prefix)
    kept = {}
    for name, value in table.items():
        if section and name not in section.model_fields:
            kept[name] = value
            continue
        if value is UNSET or (value is None and prefix != PARAMETERS):
            continue
        if not prefix and name in named.LISTS:
            entries = named.entries_of(name, value)
            value = [
                without_unset(entry, model, f"{name}.") if isinstance(entry, dict) else entry
                for entry in entries
            ]
        elif section and isinstance(value, dict):
            inner = without_unset(value, model, f"{prefix}{name}.")
            if value and not inner and section.model_fields[name].default is None:
                continue  # unsetting a key does not begin an optional section
            value = inner
        kept[name] = value
    return kept


def dotted(table: Any, prefix: str = "") -> Any:
    """Nested tables, and the entries of named lists, as one table with dotted keys."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if not prefix and key in named.LISTS:
            value = named.by_name(value)
        if isinstance(value, dict):
            flat |= dotted(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def change_paths(table: dict[str, Any], change: Callable[[str, str], str]) -> None:
    """Replace each path in a config's table with `change(key, path)`."""

    def visit(node: Any, key: str) -> Any:
        if isinstance(node, dict):
            return {name: visit(value, f"{key}.{name}".lstrip(".")) for name, value in node.items()}
        if isinstance(node, list):
            return [visit(item, key) for item in node]
        is_path = isinstance(node, str) and key.removeprefix("sweep.") in PATH_KEYS
        return change(key, node) if is_path else node

    table.update(visit(table, ""))


def anchor_paths(table: dict[str, Any], folder: Path) -> None:
    """A relative path in a config file starts from that file's folder."""
    change_paths(table, lambda _, path: str(folder / Path(path).expanduser()))


@cache
def sections(model: type[BaseModel], prefix: str = "") -> dict[str, type[BaseModel]]:
    """A model and the sections within it, by the prefix of their keys."""
    found = {prefix: model}
    for name, field in model.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                found |= sections(kind, f"{prefix}{name}.")
    return found


def explain(error: ValidationError, model: type[BaseModel], origin: str, table: Any) -> ConfigError:
    """The first fault, by its dotted key. A misspelt key goes first: it causes the others.

    `table` is what was validated, and has the names of lists' entries.
    """
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    path = [part for part in fault["loc"] if isinstance(part, str)]
    by_prefix = sections(model)
    if entry := _entry_at(fault["loc"], table):
        by_prefix = {f"{entry}.": by_prefix[f"{path[0]}."]}
        path[0] = entry
    key = ".".join(path)
    if fault["type"] == "extra_forbidden":
        known = [
            f"{prefix}{name}"
            for prefix, section in by_prefix.items()
            for name in section.model_fields
        ]
        typed = next(iter(dotted({key: fault["input"]})), key)
        return ConfigError(f"{origin}: unknown key '{typed}'.{did_you_mean(typed, known)}")
    reason = fault["msg"].removeprefix("Value error, ")
    given = fault["input"]
    found = "" if isinstance(given, dict) else f" = {str(given)[:SHOWN_CHARACTERS]!r}"
    return ConfigError(f"{origin}: {key or 'config'}{found}: {reason[0].lower()}{reason[1:]}.")


def _entry_at(location: tuple[int | str, ...], table: Any) -> str | None:
    """The entry of a named list that a fault is in: by its name, or else by its place."""
    match location:
        case (str(section), int(place), *_) if section in named.LISTS:
            name = named.name_of(table[section][place])
            return f"{section}.{name}" if name else f"{section}[entry {place + 1}]"
    return None
