"""`cub run publish` and `cub run revise`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from cub.base.result import Result
from cub.ops import run as running
from cub.ops.context import Context
from cub.ops.host_options import reviewer_option, worker_option
from cub.ops.review import may_run, run_argument, undecided, yes_option
from cub.ops.task_options import no_sandbox_option
from cub.pulls import revising
from cub.pulls.publishing import Publication, failure_of
from cub.repo.repository import Repository
from cub.run.state import Options
from cub.sharing.origin import Origin
from cub.store.records import Fields


@contextmanager
def _publication(
    cx: Context, name: str | None, no_sandbox: bool, each: bool = False
) -> Iterator[Publication]:
    origin = Origin(Repository(cx.project))
    if name:  # which this clone may not have heard of yet
        origin.fetch(b for b in origin.tips if b == name or b.endswith(f"run-{name}"))
    with undecided(cx, name, no_sandbox, will_join=True) as run:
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
            cx.confirm(
                f"Push that to {publication.origin.address}?" + may_run(publication.run.run.options)
            )
        published = publication.publish(cx.user.stream())
        return Result("run_published", published, failure=failure_of(published), whole=True)


@run_argument
@click.option("--budget", type=float, metavar="USD", help="The most to spend. $5 by default.")
@click.option("--model", metavar="NAME", help="The workers' model.")
@worker_option
@reviewer_option
@click.option("--allow-red", is_flag=True, help="Go on though the branch fails the checks here.")
@no_sandbox_option
@yes_option
def revise(cx: Context, name: str | None, yes: bool, **given: Any) -> Result:
    """Have workers answer a pull request's comments and failed checks. It calls a model.

    Example: cub run revise --budget 2
    """
    limits = Options(**running.checked(given | {"max_usage": None, "until": None}))
    with _publication(cx, name, limits.no_sandbox) as publication:
        run, asked, stream = publication.run, revising.asked_of(publication), cx.user.stream()
        points = [{"task": point.task, "about": point.about} for point in asked.points]
        facts: Fields = {"run": run.name, "branch": run.branch, "strangers": asked.strangers}
        facts = facts | {"points": points, "replies": [], "revision": None, "left_out": []}
        if not (points or revising.has_unsent(publication)):
            return Result("run_to_revise", facts)
        cx.user.show(Result("run_to_revise", facts))
        unpushed = publication.preview()
        if any(pull["commits"] for pull in unpushed["pull_requests"]):
            cx.user.show(Result("run_to_publish", unpushed))
        options = revising.options_for(run, limits)
        if not yes:
            spend = f"Spend up to ${options.budget:.2f}, push the answers, and reply?"
            cx.confirm((spend if points else "Push the finished answers?") + may_run(options))
        running.agree(cx, options, yes=True)
        if not (events := revising.begin(publication, asked.points, options, stream)):
            published = revising.finish(publication, stream)
            view = "run_revised" if points else "run_published"
            return Result(view, facts | published, failure=failure_of(published))
        worked = running.work(cx, run.repo, events)
        facts = facts | (worked.data["published"] or {}) | {"revision": worked.data}
        facts["left_out"] = publication.left_out + facts.get("left_out", [])
        return Result(
            "run_revised", facts, failure=failure_of(facts) or worked.failure, below=worked
        )
