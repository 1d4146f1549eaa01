"""What the front ends that stay running share: `cub mcp` and `cub board`."""

import gc
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import click

from cub.base.errors import CubError
from cub.base.result import Result
from cub.ops.context import Context
from cub.store.branches import Branches
from cub.store.claims import LiveClaims
from cub.store.shared import Shared

# Lower than a command's, as these live long. At Python's own, passes slow a large backlog's load.
GC_THRESHOLD = 50_000
Start = Callable[[Path | None], None]


def lasting(extra: str, package: str) -> Callable[[Start], click.Command]:
    """Make a command of a function that takes the project's folder and needs an extra."""

    def decorate(start: Start) -> click.Command:
        @click.command(help=start.__doc__, context_settings={"help_option_names": ["-h", "--help"]})
        @click.option(
            "--project-dir",
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            metavar="DIR",
            help="Use this project, not the one around the current folder.",
        )
        def command(project_dir: Path | None) -> None:
            if not find_spec(package):
                raise CubError(
                    f"This needs the package {package}. Install cub with its `{extra}` extra, "
                    "or start it through scripts/cub, which does that."
                )
            gc.set_threshold(GC_THRESHOLD)
            start(project_dir)

        return command

    return decorate


def pulse(cx: Context) -> Result:
    """A value that changes when the tasks may have, here or elsewhere. It loads none of them."""
    project = cx.project
    # Every write renames a file into a month's folder, and git replaces files too.
    paths = [project.changes, *project.changes.glob("*"), LiveClaims(project).file]
    marks = [path.stat().st_mtime_ns for path in paths if path.exists()]
    shared = Shared(project)
    theirs = [shared.sizes(), shared.claims_of_others()]
    return Result("", [marks, vars(Branches(project)), theirs], {"sharing": shared.notice()})
