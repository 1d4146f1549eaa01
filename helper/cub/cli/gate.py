"""`cub gate`."""

import sys

import click

from cub.base.errors import warn
from cub.cli.call import Call, reports
from cub.store.store import load


@click.command()
@click.argument("task_id", metavar="ID")
@click.option("--offline", is_flag=True, help="Never call a model: estimate by counting.")
@reports
def gate(call: Call, task_id: str, offline: bool) -> None:
    """Judge whether a task is small enough for one worker. It changes nothing.

    A clear case is decided by counting. Otherwise a small model reads the code.

    \b
    cub gate cub-4f2k9a
    """
    from cub.work.budget import Budget
    from cub.work.crew import Crew, HaltError, new_log
    from cub.work.progress import Progress
    from cub.work.sizing import briefing, by_counting, by_reading

    project, limits = call.project, call.settings["run"]["gate"]
    task = load(project).resolve(task_id)
    verdict = by_counting(task, call.settings)
    if verdict.source != "rule" and not offline:
        budget = Budget(limits["budget_usd"])
        progress, seconds = Progress(sys.stderr, budget), limits["timeout_seconds"]
        log = new_log(project)
        crew = Crew(
            project, task.id, budget, progress, log, seconds, patient=False, project_settings=False
        )
        try:
            verdict = by_reading(crew, verdict, briefing(project, task))
        except HaltError as error:
            warn(f"{error} The gate falls back on counting.")
    call.show("gate", verdict._asdict())
