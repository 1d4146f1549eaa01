"""`cub run`."""

import math
import sys
from typing import Any

import click

from cub.base import process
from cub.base.commands import command_line
from cub.base.errors import CubError, MisuseError, StoppedError, notify
from cub.base.paths import PLUGIN_ROOT
from cub.base.result import Result
from cub.ops.context import Context
from cub.store.project import trust
from cub.store.records import Fields
from cub.work import journal
from cub.work.crew import new_log, require_claude
from cub.work.preview import preview
from cub.work.runner import INTERRUPTED, Options, Run
from cub.work.worktree import Worktree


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
def run(cx: Context, dry_run: bool, yes: bool, background: bool, **given: Any) -> Result:
    """Let agents work on ready tasks, and commit what is verified. It calls a model.

    \b
    cub run --dry-run
    cub run --epic cub-4f2k9a --budget 2
    """
    options = _settled(cx, Options(**given))
    if dry_run:
        return Result("run_preview", preview(cx.project, options), {"dry_run": True})
    return _start(cx, options, yes, background)


def _settled(cx: Context, given: Options) -> Options:
    """The options with full ids, and with the settings in place of what was left out."""
    if given.task and given.epic:
        raise MisuseError("Give --task or --epic, not both.")
    if given.budget is not None and not 0 < given.budget < math.inf:
        raise MisuseError("--budget takes a number of dollars above 0.")
    settings = cx.project.settings["run"]
    return given._replace(
        task=None if given.task is None else cx.store.resolve(given.task).id,
        epic=None if given.epic is None else cx.store.resolve(given.epic).id,
        budget=given.budget or settings["budget_usd"],
        verify=((settings["verify"] or "") if given.verify is None else given.verify).strip(),
    )


def _start(cx: Context, options: Options, yes: bool, background: bool) -> Result:
    tree = Worktree(cx.project)
    with tree.exclusive():
        if journal.is_open(cx.project):
            notify(journal.recover(tree))
        if obstacle := tree.obstacle():
            raise CubError(obstacle)
        expected = Result("run_preview", preview(cx.project, options), {"dry_run": False})
        if not expected.data["ready"]:
            return expected
        cx.user.show(expected)
        if not yes:
            cx.confirm(f"Spend up to ${options.budget:.2f}?")
        require_claude()
        if options.verify:
            trust(cx.project, options.verify)
        if not background:
            summary = Run(cx.project, tree, options, cx.user.stream(is_the_output=True)).start()
            return Result("run", summary, failure=_failure(summary))
    return Result("run_started", _detach(cx, options))  # the new process needs the lock


def _failure(summary: Fields) -> CubError | None:
    if summary["stopped"] == INTERRUPTED:
        return StoppedError("Stopped.")
    if summary["stopped"]:
        return CubError(f"The run stopped early. {summary['stopped']}")
    if failed := [result["task"] for result in summary["tasks"] if result["outcome"] == "failed"]:
        notes = command_line("task show", failed[0])
        return CubError(f"Not every task was done. `{notes}` has the notes.")
    return None


def _detach(cx: Context, options: Options) -> Fields:
    """Start the run that was agreed to in a process that outlives this one, with a log."""
    argv = [str(PLUGIN_ROOT / "scripts" / "cub"), "run", "--yes"]
    for key, value in options._asdict().items():
        if value is not None and value is not False:
            argv.append("--" + key.replace("_", "-") + ("" if value is True else f"={value}"))
    log = new_log(cx.project).with_suffix(".log")
    pid = process.detach(argv, cwd=cx.project.root, env={"CUB_PYTHON": sys.executable}, log=log)
    return {"pid": pid, "log": str(log)}
