"""`cub research`."""

import os

import click

from cub.base.errors import CubError, MisuseError
from cub.base.git import locate
from cub.base.result import Result
from cub.ops.context import Context
from cub.ops.task_options import named
from cub.research import search
from cub.store.project import Place, Project

Several = tuple[str, ...]


@click.argument("text", nargs=-1)
@click.option("--task", "task_id", metavar="ID", help="Research a task, and keep the findings.")
@click.option("--glob", multiple=True, metavar="PATTERN", help="Look only among these files.")
@click.option("--grep", multiple=True, metavar="REGEX", help="Put files with such a line first.")
@click.option("--read", multiple=True, metavar="FILE", help="Include this file, before all others.")
def research(
    cx: Context, text: Several, task_id: str | None, glob: Several, grep: Several, read: Several
) -> Result:
    """Find the files, names and tests that bear on TEXT or a task. No model is called.

    \b
    cub research "login fails on an empty password"
    cub research --task cub-a1b2 --agent
    cub research retries --glob 'src/**/*.go' --grep 'func .*Backoff'
    """
    if not (" ".join(text).strip() or task_id or glob or grep or read):
        raise MisuseError("Say what to research: give some words, or --task ID.")
    # A path is from the current folder when a file is there, and else from the project's root.
    here = [] if cx.folder else [path for path in read if os.path.isfile(path)]
    reads = [os.path.abspath(path) if path in here else path for path in read]
    try:
        result = _find(cx, task_id, search.Search(" ".join(text), glob, grep, reads))
    except CubError as error:
        return Result("", search.failure(str(error)), failure=error)
    return Result("research", result)


def _find(cx: Context, task_id: str | None, request: search.Search) -> search.Findings:
    if task_id:
        from cub.research.digest import research_task

        return research_task(cx.project, named(cx.store, task_id), request)
    return search.research(_where(cx), request)


def _where(cx: Context) -> Place:
    """Outside a project: the folder given, or else the git working tree around the current one."""
    repository = None if cx.folder or isinstance(cx.place, Project) else locate(cx.place.root)
    return Place(repository[0]) if repository else cx.place
