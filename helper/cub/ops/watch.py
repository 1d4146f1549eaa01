"""`cub run status` and `cub run stop`."""

import time

import click

from cub.base.errors import CubError
from cub.base.files import write_atomic
from cub.base.result import Result
from cub.ops.context import Context
from cub.review.names import find_name
from cub.run import journal
from cub.run.journal import Journal
from cub.run.shared_branch import slots_elsewhere
from cub.run.status import report
from cub.store.project import Project
from cub.store.shared import Shared

POLL_SECONDS = 0.05


def find_run(project: Project, name: str | None) -> Journal | None:
    """The latest run, or the one whose name or branch ends so."""
    if name is None:
        return journal.latest(project)
    return Journal(journal.runs_folder(project) / find_name(journal.names(project), name))


@click.argument("name", metavar="[RUN]", required=False)
def status(cx: Context, name: str | None) -> Result:
    """Show what each slot of the latest run is doing, or how the run ended.

    Example: cub run status --agent
    """
    events = find_run(cx.project, name)
    data = report(cx.project, events) if events else {"run": None}
    if Shared(cx.project).is_on:
        data |= {"elsewhere": slots_elsewhere(cx.store)}
    return Result("run", data)


@click.option("--yes", "-y", is_flag=True, help="Stop without asking.")
def stop(cx: Context, yes: bool) -> Result:
    """Stop the run. Its unfinished work is saved, for `cub run resume`.

    Example: cub run stop --yes
    """
    project = cx.project
    if not (events := journal.unfinished(project)):
        raise CubError("No run is at work in this working tree. `cub run status` shows the last.")
    if not yes and cx.user.can_answer:
        cx.confirm(f"Stop the run on {events.run.branch}?")
    # A file and not a signal: inside a sandbox, the run's pid means nothing.
    write_atomic(events.stop_file, "")
    while journal.is_at_work(project):
        time.sleep(POLL_SECONDS)
    if journal.unfinished(project):  # it was killed, and its workers may be spending still
        from cub.run.recovery import recover

        with journal.exclusive(project):
            recover(project)
    return Result("run", report(project, Journal(events.folder)))
