"""`cub ask`, and the answer that /cub finds in its first request: route, then read or propose."""

import json
import os
import shlex
import sys
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import click

from cub.base import commands as vocabulary
from cub.base import render
from cub.base.errors import CubError, printable
from cub.cli.call import Call, reports
from cub.cli.main import capture, run
from cub.cli.routing import may_call_model, routing_options, show_routes, timed
from cub.model.log import log_decision
from cub.route.batch import Request
from cub.route.commands.grammar import TAKES_IDS
from cub.route.commands.router import Commands, Decision
from cub.route.route import Route
from cub.store.project import find_project, require_project, start_folder

SHORTLIST = 3
MAX_COMMAND_LENGTH = 1000
NEED_NO_PROJECT = ("help", "none", "init", "import", "doctor")
ID_FLAGS = ("--epic", "--parent", "--task", "--depends-on")


class Answer(NamedTuple):
    markdown: str
    route: Route | None
    argv: list[str]  # what was run, if anything


def answer(project_dir: Path | None, text: str) -> Answer:
    """What /cub injects. It calls no model, runs reads only, and puts an error in the Markdown."""
    route = None
    try:
        commands = Commands(find_project(project_dir))
        decision = commands.decide(text)
        route = decision.route
        log_decision(commands.project, route.source)
        return _for_agent(Reply(commands, decision, project_dir, text))
    except CubError as error:
        markdown = render.for_agent("ask_error", {"error": error}, command="cub ask", whole=False)
        return Answer(markdown, route, [])


class Reply:
    """What follows from a decision: a note, and the command line to run or to propose."""

    def __init__(self, commands: Commands, decision: Decision, folder: Path | None, text: str):
        self.commands, self.decision, self.folder, self.text = commands, decision, folder, text
        self.route, self.argv = decision
        self.command, arguments = vocabulary.split(self.argv)
        self.is_work = self.route.choice == "work"
        flags = {word.partition("=")[0] for word in takewhile("--".__ne__, arguments)}
        self.matches = self.command.endswith(" match") and not flags & {"--batch", "--online"}
        self.reads = (
            vocabulary.is_read_only(self.argv)
            or self.command == "research"
            or self.matches
            or (bool(self.command) and arguments == ["--help"])
        ) and not self.is_work
        if not commands.project and self.route.choice not in NEED_NO_PROJECT:
            require_project(folder)
        self.problem = self._unknown_id()
        if self.problem and self.route.confident:
            raise CubError(self.problem)

    def _unknown_id(self) -> str:
        """Routed requests take full ids only, where the commands would accept a part of one."""
        arguments = vocabulary.split(self.argv)[1]
        ids = [word for flag, word in pairwise(arguments) if flag in ID_FLAGS]
        if self.command in TAKES_IDS:
            ids += takewhile(lambda word: not word.startswith("-"), arguments)
        try:
            for task_id in ids:
                store = self.commands.store
                # The ledger outlives a deleted task.
                if store and not (self.route.choice == "ledger" and store.is_deleted(task_id)):
                    store.resolve(task_id, exact=True)
        except CubError as error:
            return str(error)
        return ""

    def line(self, *flags: str) -> list[str]:
        """The arguments with these flags, which go first: after `--` they would be text."""
        at = len(self.command.split())
        offline = ["--offline"] if self.matches else []
        return [*self.argv[:at], *flags, *offline, *self.argv[at:]]

    def in_project(self, *flags: str) -> list[str]:
        return ["--project-dir", str(start_folder(self.folder)), *self.line(*flags)]

    def note(self, *flags: str) -> tuple[str, dict[str, Any]]:
        """The view that goes above the command's output, or stands for it, and its values."""
        others = [name for name, _ in self.route.alternatives[:SHORTLIST]]
        values: dict[str, Any] = {
            "route": self.route,
            "shortlist": [self.commands.candidates[name] for name in others],
        }
        if self.is_work:
            from cub.route.briefs import Briefs

            briefs = Briefs(self.commands.project)
            work = briefs.match(self.text)
            return "ask_work", values | {"work": work, "briefs": list(briefs.briefs.values())}
        shown = printable(shlex.join(["cub", *self.line(*flags)])).replace("\n", "\n    ")
        return "ask", values | {
            "command": render.Formatted(shown if len(shown) < MAX_COMMAND_LENGTH else ""),
            "complete": bool(self.argv),
            "name": self.command or self.route.choice.replace(".", " "),
            "reads": self.reads,
            "writes": self.decision.writes,
            "problem": self.problem,
        }

    @property
    def runs(self) -> bool:
        return self.reads and not self.problem

    @property
    def needs_note(self) -> bool:
        return not (self.runs and self.route.confident)


def _for_agent(reply: Reply, whole: bool = False) -> Answer:
    flags = ["--agent"] if reply.command not in ("run", "export") else []
    note = ""
    if reply.needs_note:
        view, values = reply.note(*flags)
        note = render.for_agent(view, values, command="cub ask", whole=whole) + "\n\n"
    if not reply.runs:
        return Answer(note.rstrip(), reply.route, [])
    output = capture(reply.in_project(*flags, *["--all"] * whole), reserve=len(note))
    return Answer(note + output.rstrip(), reply.route, reply.argv)


def _for_people(call: Call, reply: Reply) -> None:
    if reply.needs_note:
        elsewhere = ["--project-dir", str(call.project_dir)] if call.project_dir else []
        view, values = reply.note(*elsewhere)
        call.show(view, None, **values)
    can_ask = call.interactive and reply.command and not (reply.problem or reply.is_work)
    if reply.runs or (can_ask and click.confirm("\nRun it?", err=True)):
        if reply.needs_note:
            click.echo()
        call.context.exit(run(reply.in_project(*["--all"] * (call.whole and reply.reads))))


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Print the route, and run nothing.")
@routing_options
@reports
def ask(
    call: Call,
    words: tuple[str, ...],
    dry_run: bool,
    offline: bool,
    batch: str | None,
    online: bool,
    timeout: float | None,
) -> None:
    """Say what you want in plain words. A read is answered, and a change is proposed.

    \b
    cub ask "what's blocked?"
    cub ask --dry-run --json "close cub-k3x9q2 because it shipped"
    """
    text, commands = " ".join(words), Commands(call.project_if_any)
    # Inside Claude Code the model is already there.
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty() and not os.environ.get("CLAUDECODE")
    use_model = (
        may_call_model(offline, batch, online) and (online or on_terminal) and not call.agent
    )
    decisions = []

    def decide(request: Request) -> dict[str, Any]:
        decisions.append(commands.decide(request["text"], online=use_model, timeout=timeout))
        return decisions[-1].as_json()

    if batch is not None:
        show_routes(call, decide, {"text": text}, batch)
        return
    route = timed(decide, {"text": text})
    log_decision(commands.project, route["source"])
    if dry_run:
        call.show("route", route)
        return
    reply = Reply(commands, decisions[0], call.project_dir, text)
    if call.agent:
        click.echo(_for_agent(reply, call.whole).markdown)
    elif call.json:
        has_data = (reply.runs or reply.is_work) and "--help" not in reply.argv
        result = json.loads(capture(reply.in_project("--json"))) if has_data else None
        call.show("route", {**route, "result": result})
    else:
        _for_people(call, reply)
