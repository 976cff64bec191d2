"""Lists of sections whose entries have names, so that `scenarios.recession.defaults` is a key."""

from collections import Counter
from typing import Any

from backtest.errors import ConfigError

LISTS = ("limits", "scenarios")
Entry = dict[str, Any]


def entries_of(section: str, given: Any) -> list[Entry]:
    """A list's entries. `[scenarios.mild]` is another way to write the entry named mild."""
    if isinstance(given, dict) and all(isinstance(entry, dict) for entry in given.values()):
        given = [{"name": name, **entry} for name, entry in given.items()]
    if not isinstance(given, list | tuple):
        raise ConfigError(f"{section} is a list: begin each entry with [[{section}]], and name it.")
    names = Counter(filter(None, map(name_of, given)))
    for name, uses in names.items():
        if uses > 1:
            raise ConfigError(f"{uses} of the [[{section}]] are named '{name}'. Rename one.")
    return list(given)


def name_of(entry: Any) -> str | None:
    """An entry's name, if it is a table that has one."""
    name = entry.get("name") if isinstance(entry, dict) else None
    return name if isinstance(name, str) else None


def split_key(entries: list[Entry], key: str) -> tuple[str, str]:
    """`mild.defaults` as the entry's name and the key within it. A name may have dots."""
    names = [name for name in map(name_of, entries) if name and f"{key}.".startswith(f"{name}.")]
    name = max(names, key=len, default=key.rpartition(".")[0] or key)
    return name, key[len(name) + 1 :]


def by_name(entries: Any) -> Any:
    """Entries as a table of tables, if they all have names."""
    if not (isinstance(entries, list) and entries and all(map(name_of, entries))):
        return entries
    return {
        entry["name"]: {key: value for key, value in entry.items() if key != "name"} or entry
        for entry in entries
    }
