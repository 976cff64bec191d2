"""The config reference in Markdown, made from the model. `make docs` writes it."""

import json
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from backtest.config import Config
from backtest.config.reading import sections

OPENING = """# Config reference

A config is a TOML file. `--set key=value` overrides a key, and `--set key=` gives it its
default. TOML has no null, so in `model.params` and `tuning.grid` write `"None"`. Rates and
shares are fractions, dates are written `2010-01-01`, and a relative path in a file starts from that
file's folder. `make docs` generates this page from the config model.

A section in double brackets may be repeated. The entries of `[[limits]]` and `[[scenarios]]` have
names, by which `--set` and `[sweep]` reach their keys: `scenarios.recession.defaults`. A new name
adds an entry, and `--set limits.long-loans=` removes one.
"""


def markdown() -> str:
    """The whole page: a table of keys, defaults and meanings for each section."""
    lines = [OPENING]
    for prefix, section in sections(Config).items():
        about = " ".join((section.__doc__ or "").split())
        if prefix:
            lines.append(f"## {_heading(prefix[:-1])}\n\n{about}\n")
        lines += ["| Key | Default | Meaning |", "|---|---|---|"]
        fields = section.model_fields.items()
        lines += [_row(name, field) for name, field in fields if field.description]
        lines.append("")
    return "\n".join(lines)


def _heading(key: str) -> str:
    outer, dot, name = key.rpartition(".")
    field = sections(Config)[outer + dot].model_fields[name]
    is_list = get_origin(field.annotation) is tuple
    return f"[[{key}]]" if is_list else f"[{key}]"


def _row(name: str, field: FieldInfo) -> str:
    if field.is_required():
        default = "required"
    else:
        default = "" if field.default in (None, (), {}) else f"`{json.dumps(field.default)}`"
    kinds = (field.annotation, *get_args(field.annotation))
    choices = [
        f"`{word}`" for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)
    ]
    among = f" One of {', '.join(choices)}." if choices else ""
    return f"| `{name}` | {default} | {field.description}{among} |"


if __name__ == "__main__":
    print(markdown(), end="")
