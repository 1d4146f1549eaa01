#!/usr/bin/env python3
"""Write what follows from the code: docs/commands.md, docs/settings.md and hooks/vocabulary.txt.

Usage: PYTHONPATH=helper python scripts/write_reference.py
"""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from textwrap import fill
from typing import Any

import click

from cub.base.commands import COMMANDS, VOCABULARY
from cub.base.schema import load_schema
from cub.ops.parser import command_of, vocabulary
from cub.tasks.filters import Filters

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIDTH = 120
NOTICE = "<!-- Written by scripts/write_reference.py. -->"
COMMANDS_INTRO = """\
Use this page to find a command or a flag. Its `--help` says what each flag does, with examples:

```sh
cub task close --help
```

Every command takes `--project-dir DIR`, and all but `export` have the
[views](tasks.md#output-for-scripts-and-agents), though under `run` only `status` and `review` have
`--agent` and `--all`. The exit code is 0 for success, 1 for a failure and 2 for misuse. There are
also [`cub board`](tasks.md#see-the-whole-project), [`cub mcp`](hooks.md#other-agents) and
`cub --version`.
"""
SETTINGS_INTRO = """\
To change a default for everyone, put it in `.cub/settings.json`, which you commit. Your own
`.cub/settings.local.json` overrides that file.

```json
{"tasks": {"id_prefix": "shop"}, "run": {"verify": "make test", "budget_usd": 2}}
```

Each key's default is in brackets. Only an untracked local file may raise a key marked ↑, or set one
marked †, so a repository that you clone cannot raise budgets or widen permissions.
"""
ADVANCED_INTRO = """\
You should rarely need the scoring constants of routing, specialists and the complexity gate. The
[schema](../helper/cub/schemas/settings.json) describes each one.
"""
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


def _usage(option: click.Option) -> str:
    value = "" if option.is_flag else "=" + option.make_metavar(click.Context(click.Command("")))
    return f"`{'/'.join(option.opts)}{value.removesuffix(' RANGE')}`"


def _paragraph(text: str) -> str:
    return fill(text, WIDTH, break_long_words=False, break_on_hyphens=False) + "\n"


def _command(name: str) -> str:
    command = command_of(name)
    arguments = command.collect_usage_pieces(click.Context(command))[1:]
    usage = " ".join(["cub", name, *arguments, *(["[FILTERS]"] if _filters(name) else [])])
    flags = ", ".join(map(_usage, _own_options(name)))
    return _paragraph(f"**`{usage}`** {str(command.help).splitlines()[0]} {flags}")


def _commands_page() -> Iterator[str]:
    yield f"# Commands\n\n{NOTICE}\n\n{COMMANDS_INTRO}"
    for name in COMMANDS:
        if name in SECTIONS:
            yield f"## {SECTIONS[name]}\n"
        yield _command(name)
    yield "## Filters\n\n" + _paragraph(", ".join(map(_usage, _filters("task list"))))


def _settings(schema: dict[str, Any], prefix: str = "") -> Iterator[Setting]:
    for key, part in schema["properties"].items():
        if "properties" in part and "default" not in part:
            yield from _settings(part, f"{prefix}{key}.")
        elif "default" in part:
            yield prefix + key, part


def _with_default(key: str, part: dict[str, Any]) -> str:
    mark = LOCAL_MARKS.get(part.get("x-local", ""), "")
    return f"`{key}`{mark} (`{json.dumps(part['default'])}`)"


def _settings_page() -> Iterator[str]:
    yield f"# Settings\n\n{NOTICE}\n\n{SETTINGS_INTRO}"
    settings = list(_settings(load_schema("settings")))
    advanced = [each for each in settings if each[1]["description"].startswith(ADVANCED)]
    everyday = [each for each in settings if each not in advanced]
    for section, members in groupby(everyday, lambda each: each[0].partition(".")[0]):
        yield f"## {section}\n"
        yield "".join(
            f"- {_with_default(key.partition('.')[2], part)}: {part['description']}\n"
            for key, part in members
        )
    yield f"## Advanced\n\n{ADVANCED_INTRO}"
    yield _paragraph(", ".join(_with_default(*each) for each in advanced))


def pages() -> dict[Path, str]:
    return {
        VOCABULARY: vocabulary() + "\n",
        DOCS / "commands.md": "\n".join(_commands_page()),
        DOCS / "settings.md": "\n".join(_settings_page()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
