"""When two walk specs are the same, though one was stored before some setting existed."""

import json
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from backtest.config import Config, named, reading
from backtest.config.learning import Costs, ModelSettings
from backtest.disk import digest
from backtest.tape.economics import Economics

Spec = dict[str, Any]  # settings by dotted key
DIGEST_LENGTH = 12
DIFFERENCES_SHOWN = 5
# An unset cost is filled in from the tape's economics, so its default is theirs.
USUAL_COSTS = {f"costs.{name}": getattr(Economics, name) for name in Costs.model_fields}
USUAL = USUAL_COSTS | {"model.labels": ModelSettings().labels_in_force}


def spec_digest(spec: Spec) -> str:
    """Names a spec by its choices, so that a new setting at its default changes no name."""
    return digest(json.dumps(choices(spec), sort_keys=True).encode())[:DIGEST_LENGTH]


def differences(old: Spec, new: Spec) -> str:
    """The first few settings that differ, in words; empty if none does.

    A setting that one spec lacks is taken to be at its default.
    """
    old_choices = choices(old)
    new_choices = choices(new)
    found = []
    for key in sorted(old.keys() | new.keys() | old_choices.keys() | new_choices.keys()):
        was = old_choices.get(key, "unset")
        now = new_choices.get(key, "unset")
        if was != now:
            found.append(f"{key} was {old.get(key, was)}, and is now {new.get(key, now)}")
    return "; ".join(found[:DIFFERENCES_SHOWN])


def choices(spec: Spec) -> Spec:
    """The settings that are not at their defaults."""
    chosen = _without_defaults(spec, Config)
    for key, usual in USUAL.items():
        if chosen.get(key) == usual:
            del chosen[key]
    return chosen


def _without_defaults(spec: Spec, section: type[BaseModel], prefix: str = "") -> Spec:
    chosen = dict(spec)
    for name, field in section.model_fields.items():
        key = f"{prefix}{name}"
        inner = _section_in(field.annotation)
        if inner and isinstance(chosen.get(key), list):
            items = chosen[key]
            chosen[key] = [_without_defaults(reading.dotted(item), inner) for item in items]
        elif inner and key in named.LISTS:
            entries = {each.rpartition(".")[0] for each in chosen if each.startswith(f"{key}.")}
            for entry in entries:
                chosen = _without_defaults(chosen, inner, f"{entry}.")
        elif inner:
            if field.default is None and any(each.startswith(f"{key}.") for each in chosen):
                chosen[key] = "given"  # to have an optional section at all is a choice
            chosen = _without_defaults(chosen, inner, f"{key}.")
        if not field.is_required():
            default = to_jsonable_python(field.get_default(call_default_factory=True))
            for each, value in reading.dotted({key: _as_stored(default)}).items():
                if each in chosen and chosen[each] == value:
                    del chosen[each]
    return chosen


def _as_stored(default: Any) -> Any:
    """A spec keeps a table whose order matters as a list of pairs."""
    return [] if default == {} else default


def _section_in(annotation: Any) -> type[BaseModel] | None:
    """The section that a field holds: alone, optionally or in a list."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
