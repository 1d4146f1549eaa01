"""`cub hook`: the events that scripts/cub-hook.sh hands over to Python."""

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from typing import Any

import click

from cub.cli.call import Call, with_call

SESSION_BUDGET = 400
# They say how to show a result, not what to do, so they are no part of a route.
VIEW_OPTIONS = ("as_json", "agent", "whole", "project_dir")

Payload = dict[str, Any]


def _expansion(call: Call, payload: Payload) -> None:
    from cub.cli.slash import expand

    expand(
        call, payload["command_name"], payload.get("command_args") or "", payload.get("prompt_id")
    )


def _session_start(call: Call, _: Payload) -> None:
    from cub.base import render
    from cub.hooks.research_gate import drop_old_journals
    from cub.store.store import load
    from cub.tasks.graph import Graph

    tasks = load(call.project).tasks
    claimed = [task for task in tasks.values() if task.status == "in_progress"]
    claimed.sort(key=lambda task: task.claimed_at or "", reverse=True)
    values = {"claimed": claimed, "ready": Graph(tasks).ready}
    reserve = render.AGENT_BUDGET - SESSION_BUDGET
    click.echo(render.for_agent("session", values, command="cub", whole=False, reserve=reserve))
    drop_old_journals(call.project)


def _before_tool(call: Call, payload: Payload) -> None:
    from cub.hooks.research_gate import judge

    verdict = judge(call.project, payload)
    if verdict and verdict.denied:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": verdict.reason}
        click.echo(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}))
    elif verdict:
        click.echo(json.dumps({"systemMessage": verdict.reason}))


def _after_tool(call: Call, payload: Payload) -> None:
    from cub.hooks.research_gate import note_reads

    note_reads(call.project, payload)


def _stop(call: Call, _: Payload) -> None:
    from cub.route.learned import phrases, usage

    options = call.settings["learning"]
    phrases.settle(call.project)
    usage.compile_routes(call.project, options["min_count"], options["max_entries"], refresh=False)


HANDLERS: dict[str, Callable[[Call, Payload], None]] = {
    "UserPromptExpansion": _expansion,
    "SessionStart": _session_start,
    "PreToolUse": _before_tool,
    "PostToolUse": _after_tool,
    "PostToolUseFailure": _after_tool,
    "Stop": _stop,
}


def vocabulary_lines(group: click.Group, path: tuple[str, ...] = ()) -> Iterator[str]:
    """The lines of hooks/vocabulary.txt, from the commands as they are defined."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if command is None or command.hidden:
            continue
        if not isinstance(command, click.Group) or command.invoke_without_command:
            yield " ".join([" ".join([*path, name]) + ":", *_flags(command)])
        if isinstance(command, click.Group):
            yield from vocabulary_lines(command, (*path, name))


def _flags(command: click.Command) -> Iterator[str]:
    for option in command.params:
        if isinstance(option, click.Option) and option.name not in VIEW_OPTIONS:
            for spellings in (option.opts, option.secondary_opts):
                usual = next((flag for flag in spellings if flag.startswith("--")), None)
                yield from (f if usual in (f, None) else f"{f}={usual}" for f in spellings)


@click.command(hidden=True)
@click.option("--vocabulary", is_flag=True, help="Print what hooks/vocabulary.txt should hold.")
@with_call
def hook(call: Call, vocabulary: bool) -> None:
    """Handle the Claude Code event on standard input.

    \b
    cub hook < payload.json
    """
    if vocabulary:
        from cub.cli.main import cub

        click.echo("\n".join(vocabulary_lines(cub)))
        return
    event = "hook"
    try:
        payload = json.loads(sys.stdin.buffer.read())
        event = payload["hook_event_name"]
        payload["cwd"] = str(call.project_dir or payload["cwd"])
        with redirect_stderr(io.StringIO()):  # a warning is no failure
            HANDLERS[event](call, payload)
    except Exception as error:  # whatever broke, the user's work goes on
        from cub.route.learned.health import log_failure

        if not call.project_if_any:
            raise
        log_failure(call.project, event, error)
        if event == "PreToolUse":
            warning = "cub: the research gate failed, so this call goes on. See /cub:doctor."
            click.echo(json.dumps({"systemMessage": warning}))
