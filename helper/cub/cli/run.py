"""`cub run`."""

import math
import sys
from typing import TYPE_CHECKING

import click

from cub.base.errors import CubError, MisuseError
from cub.cli.call import Call, with_call
from cub.store.store import load
from cub.store.trust import trust

if TYPE_CHECKING:
    from cub.work.runner import Options


@click.command()
@click.option("--once", is_flag=True, help="Stop after one task.")
@click.option("--task", metavar="ID", help="Work on this task only.")
@click.option("--epic", metavar="ID", help="Work on this epic's tasks only.")
@click.option("--budget", type=float, metavar="USD", help="The most to spend. $5 by default.")
@click.option("--verify", metavar="CMD", help='The command that must pass. "" skips it.')
@click.option("--dry-run", is_flag=True, help="Show what would run. No model is called.")
@click.option("--yes", "-y", is_flag=True, help="Start without asking.")
@click.option("--no-research", is_flag=True, help="Give no digest, and turn the research gate off.")
@click.option("--use-current-branch", is_flag=True, help="Commit here, not on a new branch.")
@click.option("--background", is_flag=True, help="Return at once, and write progress to a log.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@with_call
def run(
    call: Call,
    once: bool,
    task: str | None,
    epic: str | None,
    budget: float | None,
    verify: str | None,
    dry_run: bool,
    yes: bool,
    no_research: bool,
    use_current_branch: bool,
    background: bool,
) -> None:
    """Let agents work on ready tasks, and commit what is verified. It calls a model.

    \b
    cub run --dry-run
    cub run --epic cub-4f2k9a --budget 2
    """
    from cub.work.preview import preview
    from cub.work.runner import Options

    if task and epic:
        raise MisuseError("Give --task or --epic, not both.")
    if budget is not None and not 0 < budget < math.inf:
        raise MisuseError("--budget takes a number of dollars above 0.")
    store, settings = load(call.project), call.settings["run"]
    options = Options(
        task=None if task is None else store.resolve(task).id,
        epic=None if epic is None else store.resolve(epic).id,
        once=once,
        budget_usd=budget or settings["budget_usd"],
        verify=((settings["verify"] or "") if verify is None else verify).strip() or None,
        research=not no_research,
        new_branch=not use_current_branch,
    )
    if dry_run:
        call.show("run_preview", preview(call.project, options), dry_run=True)
    else:
        _start(call, options, yes, background)


def _start(call: Call, options: "Options", yes: bool, background: bool) -> None:
    from cub.work import journal
    from cub.work.runner import INTERRUPTED, Run, detach
    from cub.work.worktree import Worktree

    tree = Worktree(call.project)
    with tree.exclusive():
        if journal.is_open(call.project):
            click.echo(journal.recover(tree), err=True)
        if not _agree(call, options, tree.obstacle(), yes):
            return
        stream = sys.stderr if call.json else sys.stdout
        summary = None if background else Run(call.project, tree, options, stream).start()
    if summary is None:  # the new process needs the lock
        call.show("run_started", detach(call.project, options))
        return
    call.show("run", summary)
    if summary["stopped"] == INTERRUPTED:
        raise click.Abort from KeyboardInterrupt()
    if summary["stopped"]:
        raise CubError(f"The run stopped early. {summary['stopped']}")
    if failed := [result["task"] for result in summary["tasks"] if result["outcome"] == "failed"]:
        raise CubError(f"Not every task was done. `cub task show {failed[0]}` has the notes.")


def _agree(call: Call, options: "Options", obstacle: str | None, yes: bool) -> bool:
    """Show what is about to be spent, and ask. False when there is nothing to do."""
    from cub.base.render import for_people
    from cub.work.crew import require_claude
    from cub.work.preview import preview

    if obstacle:
        raise CubError(obstacle)
    expected = preview(call.project, options)
    if not call.json or not expected["ready"]:
        call.show("run_preview", expected, dry_run=False)
    else:  # stdout is for the summary, but a command is still shown before it runs
        values = {"result": expected, "dry_run": False}
        click.echo(for_people("run_preview", values, whole=False, colour=False), err=True)
    if not expected["ready"]:
        return False
    if not yes:
        call.confirm(f"Spend up to ${options.budget_usd:.2f}?")
    require_claude()
    if options.verify:
        trust(call.project, options.verify)
    return True
