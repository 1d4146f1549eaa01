"""`cub research`."""

import os
from pathlib import Path

import click

from cub.base.errors import CubError, MisuseError
from cub.base.git import locate
from cub.cli.call import Call, reports
from cub.research import search
from cub.store.project import start_folder

Several = tuple[str, ...]


@click.command()
@click.argument("text", nargs=-1)
@click.option("--task", "task_id", metavar="ID", help="Research a task, and keep the findings.")
@click.option("--glob", multiple=True, metavar="PATTERN", help="Look only among these files.")
@click.option("--grep", multiple=True, metavar="REGEX", help="Put files with such a line first.")
@click.option("--read", multiple=True, metavar="FILE", help="Include this file, before all others.")
@reports
def research(
    call: Call, text: Several, task_id: str | None, glob: Several, grep: Several, read: Several
) -> None:
    """Find the files, names and tests that bear on TEXT or a task. No model is called.

    \b
    cub research "login fails on an empty password"
    cub research --task cub-a1b2 --agent
    cub research retries --glob 'src/**/*.go' --grep 'func .*Backoff'
    """
    if not (" ".join(text).strip() or task_id or glob or grep or read):
        raise MisuseError("Say what to research: give some words, or --task ID.")
    # A path is from the current folder when a file is there, and else from the project's root.
    here = [] if call.project_dir else [path for path in read if os.path.isfile(path)]
    reads = [os.path.abspath(path) if path in here else path for path in read]
    try:
        result = _find(call, task_id, search.Request(" ".join(text), glob, grep, reads))
    except CubError as error:
        if call.json:
            call.show("research", search.failure(str(error)))
        raise
    call.show("research", result)


def _find(call: Call, task_id: str | None, request: search.Request) -> search.Findings:
    if task_id:
        from cub.research.digest import research_task
        from cub.store.store import load

        return research_task(call.project, load(call.project).resolve(task_id), request)
    return search.research(call.project_if_any or _plain_folder(call.project_dir), request)


def _plain_folder(given: Path | None) -> Path:
    """Outside a project: the folder given, or else the git working tree around the current one."""
    folder = start_folder(given)
    repository = None if given else locate(folder)
    return repository[0] if repository else folder
