"""`cub run publish` and `cub run revise`."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from cub.base.result import Result
from cub.ops.context import Context
from cub.ops.review import run_argument, undecided, yes_option
from cub.ops.task_options import no_sandbox_option
from cub.pulls.publishing import Publication, failure_of
from cub.repo.repository import Repository
from cub.sharing.origin import Origin


@contextmanager
def _publication(
    cx: Context, name: str | None, no_sandbox: bool, each: bool = False
) -> Iterator[Publication]:
    origin = Origin(Repository(cx.project))
    if name:  # which this clone may not have heard of yet
        origin.fetch(b for b in origin.tips if b == name or b.endswith(f"run-{name}"))
    with undecided(cx, name) as run:
        run.no_sandbox = no_sandbox
        yield Publication(run, origin, each)


@run_argument
@click.option("--each", is_flag=True, help="Open one for each task and its dependants.")
@no_sandbox_option
@yes_option
def publish(cx: Context, name: str | None, each: bool, no_sandbox: bool, yes: bool) -> Result:
    """Push the latest run's branch and open a pull request, or update the one that it has.

    Example: cub run publish --each
    """
    with _publication(cx, name, no_sandbox, each) as publication:
        cx.user.show(Result("run_to_publish", publication.preview()))
        if not yes:
            cx.confirm(f"Push that to {publication.origin.address}?")
        published = publication.publish(cx.user.stream())
        return Result("run_published", published, failure=failure_of(published), whole=True)
