"""`cub plan` and `cub gate`: making tasks that are small enough for one worker."""

from contextlib import nullcontext
from functools import partial

import click

from cub.agents import call
from cub.agents.base import HaltError
from cub.agents.caller import Caller
from cub.base import process
from cub.base.commands import command_line
from cub.base.errors import CubError, MisuseError, warn
from cub.base.files import read_text
from cub.base.result import Result
from cub.ops import consent
from cub.ops.context import Context
from cub.ops.host_options import reviewer_option, worker_option
from cub.ops.task_options import named
from cub.planning import plans, revision, sizing
from cub.planning.drafting import Scratch, draft
from cub.run.scratch import scratch_copy
from cub.sandbox.box import is_switched_off
from cub.store.project import is_trusted
from cub.store.records import Fields, Task
from cub.tasks.kinds import is_epic, is_unfinished

MAX_REQUEST_BYTES = 2**20
_no_research = click.option("--no-research", is_flag=True, help="Give the agents no digest.")


@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option(
    "--from", "source", metavar="FILE", help="Read a request, or a plan in JSON. - is stdin."
)
@click.option(
    "--epic", metavar="ID", help="Plan this epic or large task, or revise the tasks that it has."
)
@click.option("--quick", is_flag=True, help="Skip the workflow: go straight to the issue creator.")
@_no_research
@worker_option
@reviewer_option
@click.option("--dry-run", is_flag=True, help="Create nothing. Planning still calls a model.")
@click.option("--yes", "-y", is_flag=True, help="Spend, and create the tasks, without asking.")
def plan(
    cx: Context,
    words: tuple[str, ...],
    source: str | None,
    epic: str | None,
    quick: bool,
    no_research: bool,
    dry_run: bool,
    yes: bool,
    **hosts: str | None,
) -> Result:
    """Turn a request into an epic with tasks. It calls a model, for up to $1 by default.

    A finished plan in JSON is checked and created with no model call.

    \b
    cub plan "the login page 500s on empty passwords"
    cub plan --epic k3x9q2 "tokens now expire after a day"
    cub plan --from request.md --quick --yes
    """
    project, name = cx.project, "standard input" if source == "-" else source
    if words and source:
        raise MisuseError("Give TEXT or --from, not both.")
    text = read_text(source, MAX_REQUEST_BYTES) if source else " ".join(words)
    parent = None if epic is None else _open_epic(cx, epic)
    under = parent.id if parent else None
    given = plans.plan_in(text, name, project, under) if name else None
    text = _with_epic(cx, text, parent) if parent else text
    if not text.strip():
        raise MisuseError('The request is empty. Say what you want: `cub plan "add dark mode"`.')
    result: Fields = {"brief": None, "workflow": None, "cost_usd": 0.0, "saved": None, "epic": None}
    if given:
        result |= given
    else:
        caller = _planner(cx, hosts, quick, dry_run, yes)
        with process.interruptible():
            result |= draft(caller, text.strip(), under, quick, not no_research, _scratch(caller))
    result["tasks"] = plans.review(project, result)
    if dry_run or not yes:
        proposed = plans.carry_out(project, result, under, for_real=False)
        shown = Result("plan", proposed, {"under": under}, whole=cx.whole)
        if dry_run:
            return shown
        if cx.user.can_answer:
            cx.user.show(shown)
        creation = f"Create the plan's tasks ({len(result['tasks'])})?"
        cx.confirm(f"Revise {under} so?" if proposed["revision"] else creation)
    return Result("plan", plans.carry_out(project, result, under, for_real=True), {"under": under})


def _open_epic(cx: Context, text: str) -> Task:
    epic = named(cx.store, text, is_epic)
    if epic.finished:
        way_out = command_line("task reopen", epic.id)
        raise CubError(f"{epic.id} is finished. `{way_out}` opens it again.")
    return epic


def _with_epic(cx: Context, text: str, epic: Task) -> str:
    fields, is_revision = epic.fields, text.strip() and revision.present(cx.store, epic.id)
    heading = "That is what has changed. The epic, as it was planned:" if is_revision else ""
    about = [epic.title, fields["description"], *fields["acceptance_criteria"], *fields["notes"]]
    return "\n\n".join(filter(None, [text, heading, *about]))


def _planner(cx: Context, given: Fields, quick: bool, dry_run: bool, yes: bool) -> Caller:
    """Whatever can refuse a plan does so here, before anything is spent."""
    agreed = consent.before_plan(cx, yes)
    project, settings = cx.project, cx.place.settings["run"]
    usd, seconds = settings["plan_budget_usd"], settings["plan_minutes"] * 60
    notice = f"Planning calls a model, for up to ${usd:.2f}"
    if not (yes or dry_run or cx.user.can_answer):
        cx.confirm(f"{notice}, and creates tasks.")
    hosts = {role: host or settings[role] for role, host in given.items()}
    call.require(project, [hosts["worker"]] if quick else hosts.values(), not is_switched_off())
    verify = settings["verify"] if is_trusted(project, settings["verify"] or "") else None
    caller = Caller.alone(project, "plan", usd, seconds, cx.user.stream(), verify=verify, **hosts)
    caller.project_settings = agreed
    caller.progress.say(
        notice + (", in a dry run too. Nothing will be created." if dry_run else ".")
    )
    return caller


def _scratch(caller: Caller) -> Scratch:
    has_copy = caller.project_settings and not is_switched_off()
    return partial(scratch_copy, caller.project, caller.progress) if has_copy else nullcontext


@click.argument("task_id", metavar="ID")
@click.option("--offline", is_flag=True, help="Never call a model: estimate by counting.")
@_no_research
def gate(cx: Context, task_id: str, offline: bool, no_research: bool) -> Result:
    """Judge whether a task is small enough for one worker. It changes nothing.

    A clear case is decided by counting. Otherwise a small model reads the code.

    \b
    cub gate cub-4f2k9a
    """
    project, limits = cx.project, cx.place.settings["run"]["gate"]
    task = named(cx.store, task_id, is_unfinished)
    verdict = sizing.by_counting(task, cx.place.settings)
    if verdict.source != "rule" and not offline:
        consent.before_gate(project)
        usd, seconds = limits["budget_usd"], limits["timeout_seconds"]
        caller = Caller.alone(
            project, task.id, usd, seconds, cx.user.stream(), patient=False, project_settings=False
        )
        try:
            call.require(project, [caller.settings["worker"]], not is_switched_off())
            verdict = sizing.by_reading(
                caller, verdict, sizing.briefing(project, task, not no_research)
            )
        except HaltError as error:
            warn(f"{error} The gate falls back on counting.")
    return Result("gate", verdict._asdict())
