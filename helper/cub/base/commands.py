"""The table of commands: what each one takes, and whether it writes.

A command's function is in `ops/`, with its Click parameters. `scripts/write_reference.py` copies
the names of those to `hooks/vocabulary.txt`, for the hook's shell and the router.
"""

import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from cub.base.paths import PLUGIN_ROOT

# Each does more than the one before. A command that `reads` may keep a local log or cache, and is
# the only kind that runs on a guess. One that `runs` starts programs or a model, or prints without
# limit. One that `writes` changes the user's files, and one that `edits` changes tasks.
Effect = Literal["reads", "runs", "writes", "edits"]
CHANGING = ("writes", "edits")
VOCABULARY = PLUGIN_ROOT / "hooks" / "vocabulary.txt"


class Op(NamedTuple):
    target: str  # "module:function" in cub.ops, imported on first use
    effect: Effect
    takes: Literal["", "ids", "id or none", "text", "name", "file"] = ""  # as plain words
    effect_with: Mapping[str, Effect] = {}  # parameters that change it
    needs_project: bool = True
    views: tuple[str, ...] = ("--json", "--agent", "--all")


_MATCHING: dict[str, Effect] = {"batch": "runs", "online": "runs"}
_DRY: dict[str, Effect] = {"dry_run": "writes"}
COMMANDS = {
    "init": Op("setup:init", "edits", needs_project=False),
    "import": Op("setup:import_", "edits", "file", needs_project=False),
    "export": Op("setup:export", "runs", effect_with={"output": "writes"}, views=()),
    "doctor": Op("doctor:doctor", "reads", effect_with={"fix": "writes"}),
    "sync": Op("team:sync", "edits"),
    "task blocked": Op("task_reads:blocked", "reads"),
    "task claim": Op("task_edits:claim", "edits", "ids"),
    "task close": Op("task_edits:close", "edits", "ids"),
    "task create": Op("task_edits:create", "edits", "text"),
    "task delete": Op("task_edits:delete", "edits", "ids"),
    "task dep add": Op("task_edits:dep_add", "edits", "ids"),
    "task dep remove": Op("task_edits:dep_remove", "edits", "ids"),
    "task list": Op("task_reads:list_", "reads"),
    "task note": Op("task_edits:note", "edits", "ids"),
    "task ready": Op("task_reads:ready", "reads"),
    "task release": Op("task_edits:release", "edits", "ids"),
    "task reopen": Op("task_edits:reopen", "edits", "ids"),
    "task search": Op("task_reads:search_", "reads", "text"),
    "task show": Op("task_reads:show", "reads", "ids"),
    "task update": Op("task_edits:update", "edits", "ids"),
    "status": Op("overview:status", "reads"),
    "suggest": Op("overview:suggest", "reads"),
    "graph": Op("overview:graph", "reads", "id or none"),
    "report": Op("recap:report", "reads"),
    "log": Op("team:log", "reads", "id or none"),
    "ledger show": Op("ledger:show", "reads", "id or none"),
    "ledger stats": Op("ledger:stats", "reads"),
    "ask": Op("ask:ask", "runs", needs_project=False),
    "routes clear": Op("routes:clear", "writes"),
    "routes compile": Op("routes:compile_", "writes"),
    "routes show": Op("routes:show", "reads"),
    "routes stats": Op("routes:stats", "reads", needs_project=False),
    "briefs list": Op("briefs:list_", "reads", needs_project=False),
    "briefs match": Op("briefs:match", "reads", "text", _MATCHING, needs_project=False),
    "briefs show": Op("briefs:show", "reads", "name", needs_project=False),
    "briefs sync": Op("briefs:sync", "writes"),
    "agents list": Op("agents:list_", "reads", "name", needs_project=False),
    "agents match": Op("agents:match", "reads", "text", _MATCHING, needs_project=False),
    "agents stats": Op("agents:stats", "reads"),
    "audit": Op("audit:audit", "runs", "", {"create_tasks": "edits"}, needs_project=False),
    "research": Op("research:research", "reads", "text", needs_project=False),
    "gate": Op("plan:gate", "runs", "ids"),
    "plan": Op("plan:plan", "edits", "text", _DRY),
    "run": Op("run:run", "edits", "", _DRY, views=("--json",)),
    "run status": Op("watch:status", "reads"),
    "run stop": Op("watch:stop", "writes", views=("--json",)),
    "run resume": Op("run:resume", "edits", views=("--json",)),
    "run review": Op("review:review", "reads", effect_with={"diff": "runs"}),
    "run accept": Op("review:accept", "edits", views=("--json",)),
    "run publish": Op("pulls:publish", "edits", views=("--json",)),
    "run revise": Op("pulls:revise", "edits", views=("--json",)),
    "run discard": Op("review:discard", "edits", views=("--json",)),
    "run reject": Op("review:reject", "edits", "ids", views=("--json",)),
}
# With what only Claude Code's events and the board call, and nobody types.
OPS = COMMANDS | {
    "slash": Op("ask:slash", "reads"),
    "session": Op("overview:session", "reads"),
    "pulse": Op("lasting:pulse", "reads"),
    "observe": Op("routes:observe", "reads", needs_project=False),
    "learn": Op("routes:learn", "writes"),
}


class Noun(NamedTuple):
    """A word that stands before several commands."""

    help: str
    usual: tuple[str, ...] = ()  # the verbs that it may mean alone, in a request


NOUNS = {
    "task": Noun(
        "Create, find and finish tasks.\n\n"
        "An ID is a full id, three or more characters that only one id starts or ends with, "
        "or words that only one task has, in quotes.",
        ("ready", "list"),
    ),
    "task dep": Noun("Say which task waits for which."),
    "ledger": Noun("Show what was closed or attempted, and what it cost.", ("show", "stats")),
    "routes": Noun(
        "Show, compile or clear the commands and phrases that cub has learned.", ("show",)
    ),
    "briefs": Noun(
        "List the kinds of work, route a request to one, and write their skills.", ("list",)
    ),
    "agents": Noun("The specialists, and your own agents from .claude/agents.", ("list",)),
}


def command_line(name: str, *arguments: str) -> str:
    """A line to propose or advise. A shell gives cub these very arguments, whatever they hold."""
    return shlex.join(["cub", *name.split(), *arguments])


def split_command(argv: Sequence[str]) -> tuple[str, list[str]]:
    """The command that these words after `cub` name (empty for none), and its arguments."""
    named: list[str] = []
    words = list(argv)
    while words:
        if words[0].startswith("--project-dir") and " ".join(named) not in COMMANDS:
            del words[: 1 if "=" in words[0] else 2]
        elif " ".join([*named, words[0]]) in NOUNS | COMMANDS:
            named.append(words.pop(0))
        else:
            break
    command = " ".join(named)
    return (command, words) if command in COMMANDS else ("", named + words)


@cache
def flags_of(command: str) -> dict[str, str]:
    """The usual name for every spelling of a command's flags, which stand as `-t=--type`."""
    line = f"\n{VOCABULARY.read_text('utf-8')}".partition(f"\n{command}:")[2].partition("\n")[0]
    return {flag.partition("=")[0]: flag.rpartition("=")[2] for flag in line.split()}
