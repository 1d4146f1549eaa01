#!/usr/bin/env python3
"""Write what follows from the code: docs/commands.md, docs/settings.md and hooks/vocabulary.txt.

Usage: PYTHONPATH=helper python scripts/write_reference.py
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from cub.base.commands import COMMANDS, VOCABULARY
from cub.base.schema import load_schema
from cub.ops.parser import command_of, vocabulary
from cub.tasks.filters import Filters

DOCS = Path(__file__).resolve().parent.parent / "docs"
NOTICE = "<!-- Written by scripts/write_reference.py. -->"
COMMANDS_INTRO = """\
Each command's `--help` adds examples. All take `--project-dir DIR`, and all but `export` have the
[views](tasks.md#three-views), though under `run` only `status` and `review` have `--agent` and
`--all`. [`cub board`](tasks.md#the-board) and [`cub mcp`](hooks.md#other-agents) have their own
sections, and `cub --version` prints the version.
"""
SETTINGS_INTRO = """\
`.cub/settings.json` is shared through git, and your own `.cub/settings.local.json` overrides it.

```json
{"tasks": {"id_prefix": "shop"}, "run": {"verify": "make test", "budget_usd": 2}}
```

Only an untracked local file may raise a key marked ↑, or set one marked †, so a repository that
you clone cannot raise budgets or widen permissions.
"""
ADVANCED_INTRO = "These are the scoring constants of routing, specialists and the complexity gate."
# A setting whose description starts so is listed apart. Editors show the word too.
ADVANCED = "Advanced. "
LOCAL_MARKS = {"only": "†", "raise": "↑"}
IN_THE_INTRO = ("as_json", "agent", "whole", "project_dir", "help")
# The heading that stands before each of these commands.
SECTIONS = {
    "init": "Projects",
    "task blocked": "Tasks",
    "status": "Overviews",
    "ask": "Routing",
    "audit": "Audits, plans and runs",
}

Setting = tuple[str, dict[str, Any]]


def _options(name: str) -> list[click.Option]:
    options = [param for param in command_of(name).params if isinstance(param, click.Option)]
    return [option for option in options if option.name not in IN_THE_INTRO]


def _filters(name: str) -> list[click.Option]:
    """The filters of a command that takes the whole set. Only some take `--status` with them."""
    options = _options(name)
    if not any(option.name == "not_label" for option in options):
        return []
    return [option for option in options if option.name in set(Filters._fields) - {"status"}]


def _own_options(name: str) -> list[click.Option]:
    filters = [option.name for option in _filters(name)]
    return [option for option in _options(name) if option.name not in filters]


def _spellings(option: click.Option) -> str:
    return "/".join(option.opts)


def _described(option: click.Option) -> str:
    value = "" if option.is_flag else " " + option.make_metavar(click.Context(click.Command("")))
    return f"`{_spellings(option)}{value.removesuffix(' RANGE')}`: {option.help}"


def _bullets(lines: Iterable[str]) -> str:
    return "".join(f"- {line}\n" for line in lines)


def _command(name: str, described_under: dict[str, str]) -> Iterator[str]:
    """An option is described under the first command that has it, and later ones point there."""
    command = command_of(name)
    arguments = command.collect_usage_pieces(click.Context(command))[1:]
    usage = " ".join(["cub", name, *arguments, *(["[FILTERS]"] if _filters(name) else [])])
    yield f"**`{usage}`** {str(command.help).splitlines()[0]}\n"
    lines, repeated = [], defaultdict(list)
    for option in _own_options(name):
        first = described_under.setdefault(_described(option), name)
        if first == name:
            lines.append(_described(option))
        else:
            repeated[first].append(f"`{_spellings(option)}`")
    lines += [f"{', '.join(flags)}: As for `{first}`." for first, flags in repeated.items()]
    if lines:
        yield _bullets(lines)


def _commands_page() -> Iterator[str]:
    yield f"# Commands\n\n{NOTICE}\n\n{COMMANDS_INTRO}"
    described_under: dict[str, str] = {}
    for name in COMMANDS:
        if name in SECTIONS:
            yield f"## {SECTIONS[name]}\n"
        yield from _command(name, described_under)
    yield "## Filters\n\n" + _bullets(map(_described, _filters("task list")))


def _settings(schema: dict[str, Any], prefix: str = "") -> Iterator[Setting]:
    for key, part in schema["properties"].items():
        if "properties" in part and "default" not in part:
            yield from _settings(part, f"{prefix}{key}.")
        elif "default" in part:
            yield prefix + key, part


def _table(settings: Iterable[Setting]) -> str:
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, part in settings:
        mark = LOCAL_MARKS.get(part.get("x-local", ""), "")
        meaning = part["description"].removeprefix(ADVANCED).replace("|", "\\|")
        rows.append(f"| `{key}`{mark} | `{json.dumps(part['default'])}` | {meaning} |")
    return "\n".join(rows) + "\n"


def _settings_page() -> Iterator[str]:
    yield f"# Settings\n\n{NOTICE}\n\n{SETTINGS_INTRO}"
    settings = list(_settings(load_schema("settings")))
    advanced = [each for each in settings if each[1]["description"].startswith(ADVANCED)]
    everyday = [each for each in settings if each not in advanced]
    for section, members in groupby(everyday, lambda each: each[0].partition(".")[0]):
        yield f"## {section}\n"
        yield _table((key.partition(".")[2], part) for key, part in members)
    yield f"## Advanced\n\n{ADVANCED_INTRO}\n"
    yield _table(advanced)


def pages() -> dict[Path, str]:
    return {
        VOCABULARY: vocabulary() + "\n",
        DOCS / "commands.md": "\n".join(_commands_page()),
        DOCS / "settings.md": "\n".join(_settings_page()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
