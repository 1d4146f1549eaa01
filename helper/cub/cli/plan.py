"""`cub plan`."""

import json
import os
import sys

import click

from cub.base.errors import CubError, MisuseError
from cub.base.files import read_text, write_atomic
from cub.cli.call import Call, reports
from cub.store.records import Fields, Task
from cub.store.store import load

MAX_REQUEST_BYTES = 2**20


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option(
    "--from", "source", metavar="FILE", help="Read a request, or a plan in JSON. - is stdin."
)
@click.option(
    "--epic", metavar="ID", help="Plan this epic or large task, and put the tasks under it."
)
@click.option("--quick", is_flag=True, help="Skip the workflow: go straight to the issue creator.")
@click.option("--dry-run", is_flag=True, help="Create nothing. Planning still calls a model.")
@click.option("--yes", "-y", is_flag=True, help="Spend, and create the tasks, without asking.")
@reports
def plan(
    call: Call,
    words: tuple[str, ...],
    source: str | None,
    epic: str | None,
    quick: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Turn a request into an epic with tasks. It calls a model, for up to $1 by default.

    A finished plan in JSON is checked and created with no model call.

    \b
    cub plan "the login page 500s on empty passwords"
    cub plan --from request.md --quick --yes
    """
    from cub.work import plans

    project, name = call.project, "standard input" if source == "-" else source
    if words and source:
        raise MisuseError("Give TEXT or --from, not both.")
    text = read_text(source, MAX_REQUEST_BYTES) if source else " ".join(words)
    given = plans.plan_in(text, name) if name else None
    parent = None if epic is None else _open_epic(call, epic)
    if parent:
        fields = parent.fields
        text = "\n\n".join(
            [text, parent.title, fields["description"], *fields["acceptance_criteria"]]
        )
    if not text.strip():
        raise MisuseError('The request is empty. Say what you want: `cub plan "add dark mode"`.')
    result: Fields = {"brief": None, "workflow": None, "cost_usd": 0.0, "saved": None, "epic": None}
    result |= given or _draft(call, text.strip(), quick, dry_run, yes)
    result["tasks"] = plans.review(project, result)
    under = parent.id if parent else None
    if dry_run or (call.interactive and not yes):
        call.show("plan", result, under=under)
    if dry_run:
        return
    if not yes:
        call.confirm(f"Create the plan's tasks ({len(result['tasks'])})?")
    result["epic"] = plans.create(project, result, under)
    call.show("plan", result, under=under)


def _open_epic(call: Call, text: str) -> Task:
    epic = load(call.project).resolve(text)
    if epic.finished:
        raise CubError(f"{epic.id} is finished. `cub task reopen {epic.id}` opens it again.")
    return epic


def _draft(call: Call, request: str, quick: bool, dry_run: bool, yes: bool) -> Fields:
    from cub.base import process
    from cub.store.trust import is_trusted
    from cub.work.budget import Budget, cost_of
    from cub.work.crew import Crew, new_log, require_claude
    from cub.work.drafting import draft
    from cub.work.progress import Progress

    project, settings = call.project, call.settings["run"]
    budget = Budget(settings["plan_budget_usd"])
    notice = f"Planning calls a model, for up to ${budget.cap:.2f}"
    if not (yes or dry_run or call.interactive):  # refuse before spending, and not after
        call.confirm(f"{notice}, and creates tasks.")
    require_claude()
    progress = Progress(sys.stderr, budget)
    progress.say(notice + (", in a dry run too. Nothing will be created." if dry_run else "."))
    verify = settings["verify"] if is_trusted(project, settings["verify"] or "") else None
    log, seconds = new_log(project), settings["plan_minutes"] * 60
    with process.interruptible():
        work, drafted = draft(
            Crew(project, "plan", budget, progress, log, seconds, verify), request, quick
        )
    # It has been paid for, so it can be edited and created later.
    saved = log.with_suffix(".plan.json")
    write_atomic(saved, json.dumps(drafted, indent=2) + "\n")
    return drafted | {
        "brief": work.brief.name if work.brief else None,
        "workflow": work.workflow.name,
        "cost_usd": cost_of(budget.replies),
        "saved": os.path.relpath(saved),
    }
