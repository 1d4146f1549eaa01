#!/usr/bin/env python3
"""Write what follows from the code: docs/commands.md, docs/settings.md and hooks/vocabulary.txt.

Usage: PYTHONPATH=helper python scripts/write_reference.py
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from cub.base.commands import COMMANDS, VOCABULARY
from cub.base.schema import load_schema
from cub.ops.parser import Words, command_of, vocabulary
from cub.tasks.filters import Filters

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIDTH = 100
NOTICE = "<!-- Written by scripts/write_reference.py. -->"
COMMANDS_INTRO = """\
This is the `--help` of every command. The options that most of them share are shown only here:

| Option | Effect |
| --- | --- |
| `--project-dir DIR` | Use this project, not the one around the current folder |
| `--json`, `--agent` | Choose one of the [three views](tasks.md#three-views) |
| `--all`, `--full` | Cut no rows and no text |

`export` has one view only, and of the `run` commands only `status` and `review` have `--agent`.
"""
SETTINGS_INTRO = """\
`.cub/settings.json` is shared through git, and holds only what differs from the defaults.
`.cub/settings.local.json` is yours alone, and overrides it. Both are checked against
`helper/cub/schemas/settings.json`.

```json
{"tasks": {"id_prefix": "shop"}, "run": {"verify": "make test", "budget_usd": 2}}
```

A repository that you clone cannot widen permissions or raise budgets. The keys marked below are
ignored, with a warning, unless they come from a local file that git does not track. A command
that the settings name is shown and confirmed before its first run, and again when it changes.
"""
LOCAL_MARKS = {"only": " **Local only.**", "raise": " **Raised only locally.**"}
FILTERS_UNDER = "cub task list"
SHARED_OPTIONS = ("as_json", "agent", "whole", "project_dir", "help")


def _help(context: click.Context) -> Iterator[str]:
    command = context.command
    formatter = context.make_formatter()
    command.format_usage(context, formatter)
    command.format_help_text(context, formatter)
    own = [p for p in command.params if not (p.name in SHARED_OPTIONS and context.parent)]
    filters = [p for p in own if p.name in Filters._fields]
    is_repeat = any(p.name == "not_label" for p in own) and context.command_path != FILTERS_UNDER
    own = [p for p in own if not (is_repeat and p in filters and p.name != "status")]
    options = [record for param in own if (record := param.get_help_record(context))]
    options += [("[FILTERS]", f"As for {FILTERS_UNDER}.")] * is_repeat
    if options:
        with formatter.section("Options"):
            formatter.write_dl(options)
    level = "##" if context.command_path.count(" ") < 2 else "###"
    yield f"{level} {context.command_path}\n\n```text\n{formatter.getvalue()}```\n"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if inner := command.get_command(context, name):
                yield from _help(click.Context(inner, context, name))
            for longer in COMMANDS if name in COMMANDS and not context.parent else ():
                if longer.startswith(f"{name} "):
                    yield from _help(click.Context(command_of(longer), context, longer))


def _rows(schema: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, part in schema["properties"].items():
        if "properties" in part and "default" not in part:
            yield from _rows(part, f"{prefix}{key}.")
        else:
            text = part["description"] + LOCAL_MARKS.get(part.get("x-local", ""), "")
            cells = (f"`{prefix}{key}`", f"`{json.dumps(part['default'])}`", text)
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def pages() -> dict[Path, str]:
    commands = _help(click.Context(Words(), info_name="cub", terminal_width=WIDTH))
    sections = (
        "\n".join(
            [f"## {name}\n\n| Key | Default | Meaning |\n| --- | --- | --- |", *_rows(part), ""]
        )
        for name, part in load_schema("settings")["properties"].items()
        if "properties" in part
    )
    return {
        VOCABULARY: vocabulary() + "\n",
        DOCS / "commands.md": "\n".join([f"# Commands\n\n{NOTICE}\n", COMMANDS_INTRO, *commands]),
        DOCS / "settings.md": "\n".join([f"# Settings\n\n{NOTICE}\n", SETTINGS_INTRO, *sections]),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
