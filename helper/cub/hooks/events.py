"""`cub hook`: the events that scripts/cub-hook.sh hands over to Python."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import click

from cub.base import times
from cub.base.errors import CubError, notices_to
from cub.base.result import Result, pieces
from cub.base.text import one_line
from cub.hooks import research_gate
from cub.hooks.reads import Payload
from cub.ops.context import ANYTHING, Call, Context
from cub.ops.door import perform
from cub.store.project import Project

SESSION_BUDGET = 1000
MAX_NOTICES = 400
# Each slash command that the hook answers, and the word of the command line that it stands for.
SLASH_COMMANDS = {
    "cub:cub": "",
    "cub:tasks": "task",
    "cub:ledger": "ledger",
    "cub:status": "status",
    "cub:suggest": "suggest",
    "cub:doctor": "doctor",
}


def _tell_model(result: Result, notices: list[str], reserve: int = 0) -> None:
    said = one_line(" ".join(dict.fromkeys(notices)), MAX_NOTICES)
    for piece in (*pieces(result, "agent", reserve=reserve + len(said)), *filter(None, [said])):
        click.echo(piece)


def _expansion(cx: Context, payload: Payload) -> None:
    if (after := SLASH_COMMANDS.get(payload["command_name"])) is None:
        return
    said = {"text": payload.get("command_args") or "", "prompt_id": payload.get("prompt_id")}
    heard: list[str] = []
    try:
        with notices_to(heard.append):
            result = perform(cx, Call("slash", said | {"after": after}))
        if result.failure and str(result.failure):
            raise result.failure
    except CubError as error:
        result = Result("ask_error", error, command="ask")
    _tell_model(result, heard)


def _session_start(cx: Context, _: Payload) -> None:
    from cub.base.render import AGENT_BUDGET

    heard: list[str] = []
    with notices_to(heard.append):
        result = perform(cx, Call("session"))
    _tell_model(result._replace(command=""), heard, AGENT_BUDGET - SESSION_BUDGET)
    research_gate.drop_old_journals(cx.project)


def _before_tool(cx: Context, payload: Payload) -> None:
    verdict = research_gate.judge(cx.project, payload)
    if verdict and verdict.denied:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": verdict.reason}
        click.echo(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}))
    elif verdict:
        click.echo(json.dumps({"systemMessage": verdict.reason}))


def _stop(cx: Context, _: Payload) -> None:
    perform(Context(cx.folder, may=ANYTHING), Call("learn"))  # the one event that may write


HANDLERS: dict[str, Callable[[Context, Payload], None]] = {
    "UserPromptExpansion": _expansion,
    "SessionStart": _session_start,
    "PreToolUse": _before_tool,
    "PostToolUse": lambda cx, payload: research_gate.note_reads(cx.project, payload),
    "PostToolUseFailure": lambda cx, payload: research_gate.note_reads(cx.project, payload),
    "Stop": _stop,
}


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--vocabulary", is_flag=True, help="Print what hooks/vocabulary.txt should hold.")
@click.option("--project-dir", type=click.Path(path_type=Path), help="The event's folder.")
def main(vocabulary: bool, project_dir: Path | None) -> None:
    """Handle the Claude Code event on standard input."""
    if vocabulary:
        from cub.ops import parser

        click.echo(parser.vocabulary())
        return
    cx, event = Context(project_dir), "hook"
    try:
        payload = json.loads(sys.stdin.buffer.read())
        event = payload["hook_event_name"]
        payload["cwd"] = str(project_dir or payload["cwd"])
        with notices_to(lambda _: None):  # whatever reaches stderr would count as a failure
            HANDLERS[event](cx, payload)
    except Exception as error:  # whatever broke, the user's work goes on
        if not isinstance(cx.place, Project):
            raise
        cause = str(error) if isinstance(error, CubError) else repr(error)
        cx.place.hook_failures.add(one_line(f"{times.now()} {event}: {cause}"))
        if event == "PreToolUse":
            warning = "cub: the research gate failed, so this call goes on. See /cub:doctor."
            click.echo(json.dumps({"systemMessage": warning}))
