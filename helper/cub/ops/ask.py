"""`cub ask`, and the answer that /cub finds in its first request: route, then read or propose."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from cub.base.commands import CHANGING, COMMANDS, NOUNS, command_line, split_command
from cub.base.errors import CubError, MisuseError
from cub.base.result import LINES, Result
from cub.ops.context import READING, Call, Context
from cub.ops.door import RefusedError, perform
from cub.ops.parser import parse
from cub.ops.route_options import BatchLine, Routing, routed, routing_options, timed
from cub.route.commands import choices
from cub.route.commands.choices import Decision, exactly
from cub.route.learned import phrases
from cub.route.route import Route
from cub.route.stats import log_decision
from cub.store.project import Project, require_project
from cub.store.records import TASK, Task

if TYPE_CHECKING:
    from cub.route.commands.router import CommandRouter

MOST_SUBJECTS = 10
MAX_COMMAND_LENGTH = 1000


@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Print the route, and run nothing.")
@routing_options
def ask(cx: Context, words: tuple[str, ...], dry_run: bool, how: Routing) -> Result:
    """Say what you want in plain words. A read is answered, and a change is proposed.

    \b
    cub ask "what's blocked?"
    cub ask --dry-run --json "close cub-k3x9q2 because it shipped"
    """
    text, user = " ".join(words), cx.user
    # Inside Claude Code the model is already there.
    is_wanted = how.online or (user.at_terminal and not os.environ.get("CLAUDECODE"))
    how = how._replace(online=how.may_call_model(cx) and is_wanted and user.view != "agent")
    if how.batch is not None:
        router = _router(cx)

        def decide(request: BatchLine) -> dict[str, Any]:
            return _as_json(cx, router.decide(request["text"], how.online, how.timeout))

        return routed(decide, {"text": text}, how.batch)
    started = time.perf_counter()
    decision = _decide(cx, text, how)
    route = timed(_as_json(cx, decision), started)
    if dry_run:
        return Result("route", route)
    answer = _answer(cx, decision, text)
    ran = answer.below
    result = ran.data if ran and ran.template != LINES else None
    return answer._replace(data=route | {"result": result})


def slash(cx: Context, text: str, after: str, prompt_id: str | None) -> Result:
    """Answer /cub, or a slash command that stands for the word `after`, and learn from it."""
    from cub.route.learned import usage

    argv = _line_after(cx, after, text) if after else None
    if after and (argv or after not in NOUNS):
        decision = exactly(argv or [after])
    else:
        # The words after /cub:ledger, such as "stats please", may not say what they are about.
        text = f"ledger {text}" if after == "ledger" else text
        decision = _decide(cx, text, Routing())
    answer = _answer(cx, decision, text, exact=not argv)
    if isinstance(cx.place, Project):
        if decision.route.confident and answer.below:
            usage.record(cx.place, decision.argv)
        elif prompt_id and not decision.route.confident:
            phrases.await_command(cx.place, prompt_id, text)
    return answer._replace(command="ask")


def _tasks(cx: Context) -> Mapping[str, Task]:
    return cx.store.tasks if isinstance(cx.place, Project) else {}


def _router(cx: Context) -> "CommandRouter":
    from cub.route.commands.router import CommandRouter

    return CommandRouter(cx.place, lambda: _tasks(cx))


def _line_after(cx: Context, word: str, text: str) -> list[str] | None:
    from cub.route.commands import grammar
    from cub.route.commands.known import Knowledge

    known = Knowledge(cx.place.root, lambda: _tasks(cx))
    return grammar.parse(text, grammar.may_be_an_id, known.is_no_name, word)


def _decide(cx: Context, text: str, how: Routing) -> Decision:
    phrases.remove_old_questions()
    decision = _router(cx).decide(text, how.online, how.timeout)
    log_decision(cx.place, decision.route)
    return decision


def _as_json(cx: Context, decision: Decision) -> dict[str, Any]:
    return {
        **_with_known_ids(cx, decision).as_json(),
        "argv": decision.argv,
        "writes": _writes(decision),
        "tasks": [task.id for task in decision.tasks],
    }


def _with_known_ids(cx: Context, decision: Decision) -> Route:
    """A line that names a task which the backlog lacks can only fail."""
    route = decision.route
    for task_id in decision.ids:
        if _tasks(cx) and not cx.store.knows(TASK, task_id):
            reasoning = f"{route.reasoning} Not sure: there is no task {task_id}."
            return route._replace(confident=False, reasoning=reasoning)
    return route


def _writes(decision: Decision) -> bool:
    if command := decision.command:
        if COMMANDS[command].effect_with or "--help" in decision.argv:
            with suppress(MisuseError):
                return parse(decision.argv).effect in CHANGING
        return COMMANDS[command].effect in CHANGING
    return choices.writes(decision.route.choice)


def _require_tasks(cx: Context, decision: Decision, exact: bool) -> None:
    """Refuse a line whose ids are unknown. A routed one takes full ids only."""
    if isinstance(cx.place, Project):
        for task_id in decision.ids:
            # Its history outlives a deleted task.
            if not (decision.argv[0] in ("ledger", "log") and cx.store.is_deleted(task_id)):
                cx.store.resolve(task_id, exact)


def _answer(cx: Context, decision: Decision, text: str, exact: bool = True) -> Result:
    """A note on the route, where one is needed, above the result of the command, if it ran."""
    route, argv, name = decision.route, decision.argv, decision.name
    needs_project = name in COMMANDS and COMMANDS[name].needs_project
    if route.choice == "work" or (needs_project and "--help" not in argv):
        require_project(cx.place)
    if not route.confident:
        return _hand_over(cx, decision)
    if route.choice == "work":
        return _work(cx, decision, text)
    values = _about(decision) | {"name": name, "many": "--many" in argv}
    if not decision.command:
        return Result("ask", None, values)
    call = parse(argv)
    if not call.help:
        _require_tasks(cx, decision, exact)
    try:
        ran = perform(cx, call, within=READING)
    except RefusedError:
        line = {"command": _shown(cx, argv), "subjects": _subjects(cx, decision)}
        return _propose(cx, Result("ask", None, values | line, whole=cx.whole), call)
    return Result("", None, failure=ran.failure, below=ran)


def _hand_over(cx: Context, decision: Decision) -> Result:
    """What an unsure route gives: the likely tasks, and perhaps a read's result. Never a change."""
    command, ran, problem = decision.command, None, ""
    try:
        _require_tasks(cx, decision, exact=True)
    except CubError as error:
        problem = str(error)
    is_wanted = decision.is_probable and decision.route.choice != "work"
    if command and not problem and (is_wanted or cx.user.view == "json"):
        with suppress(CubError):  # a write is refused, and a guess may not even parse
            ran = perform(cx, parse(decision.argv), within=READING)
    tasks = decision.tasks
    if ran and command != "task show":
        # Beside a list, a finished task that shares a word is only noise.
        tasks = [task for task in tasks if not task.finished]
    values = _about(decision) | {"tasks": tasks, "problem": problem, "is_answered": bool(ran)}
    values["name"] = decision.name if decision.name in COMMANDS else ""
    return Result("ask_unsure", None, values, ran.failure if ran else None, ran, cx.whole)


def _propose(cx: Context, note: Result, call: Call) -> Result:
    """A route changes nothing. Only a person at a terminal can make it an order."""
    if not cx.user.can_answer:
        return note
    cx.user.show(note)
    if not cx.user.agrees("\nRun it?"):
        return Result("", None)
    cx.user.show(Result(LINES, [""]))
    ran = perform(cx, call)
    return Result("", None, failure=ran.failure, below=ran)


def _work(cx: Context, decision: Decision, text: str) -> Result:
    from cub.route.briefs import Briefs

    briefs = Briefs(cx.place)
    values = {"work": briefs.match(text), "briefs": list(briefs.briefs.values())}
    ran = perform(cx, parse(decision.argv), within=READING) if cx.user.view == "json" else None
    return Result("ask_work", None, _about(decision) | values, below=ran)


def _subjects(cx: Context, decision: Decision) -> list[Task]:
    """The tasks of a proposed line, so that its reader can see that they are the right ones."""
    known = (_tasks(cx).get(key) for key in decision.ids[:MOST_SUBJECTS])
    return [task for task in known if task and task not in decision.tasks]


def _about(decision: Decision) -> dict[str, Any]:
    return decision._asdict() | {"writes": _writes(decision)}


def _shown(cx: Context, argv: list[str]) -> str:
    """The line to propose, with the flags that this user needs, or nothing if it is too long."""
    command, arguments = split_command(argv)
    if cx.user.view == "agent":
        flags = ["--agent"] if command and "--agent" in COMMANDS[command].views else []
    else:
        flags = ["--project-dir", str(cx.folder)] if cx.folder else []
    line = command_line(command, *flags, *arguments)  # after `--`, flags would be text
    return line if len(line) < MAX_COMMAND_LENGTH else ""
