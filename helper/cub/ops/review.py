"""`cub run review`, `accept`, `discard` and `reject`."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from cub.base.errors import CubError, MisuseError, notify
from cub.base.result import Result
from cub.base.text import first_few
from cub.ops.context import Context
from cub.ops.task_options import named
from cub.ops.watch import find_run
from cub.store.records import Fields
from cub.work import accept as accepting
from cub.work import journal, settle
from cub.work import reject as rejecting
from cub.work import review as reviewing
from cub.work.delivery import Delivery
from cub.work.journal import Journal

_run = click.argument("name", metavar="[RUN]", required=False)
_yes = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")


def _chosen(cx: Context, name: str | None) -> Journal | None:
    return journal.latest_real(cx.project) if name is None else find_run(cx.project, name)


def _finish_rejections(cx: Context) -> Result | None:
    """Those that a kill cut short. The caller is alone."""
    finished = None
    for events in journal.newest_first(cx.project):
        if events.run.get("rejecting") and (
            facts := rejecting.finish(delivery := Delivery(cx.project, events))
        ):
            notify(f"Finished a rejection in run {events.name}, which was cut short.")
            finished = _decided(delivery, "rejected", facts)
    return finished


@contextmanager
def _undecided(cx: Context, name: str | None) -> Iterator[Delivery]:
    """The run to accept or discard, with no other at work meanwhile."""
    with settle.alone(cx.project):
        _finish_rejections(cx)
        if not (events := _chosen(cx, name)):
            raise CubError("No run has taken a task in this working tree. `cub run` starts one.")
        delivery = Delivery(cx.project, events)
        try:
            delivery.require_branch()
        except CubError as error:
            runs = (Delivery(cx.project, each) for each in journal.newest_first(cx.project))
            waiting = first_few([each.events.name for each in runs if each.has_own_branch])
            hint = f" To mean another run, name it: {waiting}." if waiting else ""
            raise CubError(f"{error}{hint}") from error
        yield delivery


def _decided(delivery: Delivery, how: str, facts: Fields) -> Result:
    names = {"run": delivery.events.name, "branch": delivery.branch}
    names["other_runs"] = reviewing.waiting_runs(delivery.project, delivery.events.name)
    return Result("run_decided", names | facts, {"how": how})


@_run
@click.option("--task", metavar="ID", multiple=True, help="Show this task only. Repeatable.")
@click.option("--diff", is_flag=True, help="Add each task's diff.")
def review(cx: Context, name: str | None, task: tuple[str, ...], diff: bool) -> Result:
    """Show each task of the latest run: its commit, criteria, evidence, cost and follow-ups.

    Example: cub run review --diff
    """
    if not (events := _chosen(cx, name)):
        return Result("run_review", {"run": None, "tasks": []})
    only = [named(cx.store, text, lambda each: each.id in events.tasks).id for text in task]
    if strangers := [key for key in only if key not in events.tasks]:
        raise CubError(f"Run {events.name} did not take {first_few(strangers)}.")
    seen = reviewing.review(Delivery(cx.project, events), cx.store, only, diff)
    return Result("run_review", seen, whole=diff)


@_run
@_yes
def accept(cx: Context, name: str | None, yes: bool) -> Result:
    """Merge the latest run's branch here, and delete it. Uncommitted work is never overwritten.

    Example: cub run accept --yes
    """
    with _undecided(cx, name) as delivery:
        home = accepting.home_branch(delivery)
        if not yes:
            cx.confirm(f"Merge {delivery.branch} ({len(delivery.done)} done) into {home}?")
        return _decided(delivery, "accepted", accepting.accept(delivery, home, cx.user.stream()))


@_run
@_yes
def discard(cx: Context, name: str | None, yes: bool) -> Result:
    """Give up the latest run's branch, and free its tasks. The work is kept under a ref.

    Example: cub run discard --yes
    """
    with _undecided(cx, name) as delivery:
        for key in delivery.done:
            delivery.require_unmerged(cx.store, key)
        home = accepting.home_branch(delivery) if delivery.is_here else None
        if not yes:
            cx.confirm(f"Discard {delivery.branch} ({len(delivery.done)} done)?")
        return _decided(delivery, "discarded", rejecting.discard(delivery, home))


@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("-r", "--reason", default="", help="What is wrong, for the next worker. Required.")
@_yes
def reject(cx: Context, ids: tuple[str, ...], reason: str, yes: bool) -> Result:
    """Take a task and its dependants off a run's branch, verify the rest, and reopen them.

    Example: cub run reject cub-4f2k9a -r "Keep the old flag working"
    """
    with settle.alone(cx.project):
        if not reason.strip():
            raise MisuseError("Say with -r what the next worker should do differently.")
        finished, store = _finish_rejections(cx), cx.store
        blamed = [named(store, text, lambda t: t.status != "open").id for text in ids]
        if finished and {row["id"] for row in finished.data["rejected"]}.issuperset(blamed):
            return finished
        for events in journal.newest_first(cx.project):
            if {task["task"] for task in events.with_outcome("done")}.issuperset(blamed):
                break
        else:
            raise CubError(
                f"No one run has {first_few(blamed)} on its branch: only a task that is done can "
                "be rejected. See `cub run review`."
            )
        reasons = dict.fromkeys(blamed, f"Rejected in review: {reason.strip()}")
        delivery = Delivery(cx.project, events)
        for key in blamed:
            delivery.require_unmerged(store, key)
        delivery.require_branch()
        reasons = rejecting.with_dependants(delivery, store, reasons)
        if not yes:
            cx.confirm(
                f"Take {', '.join(reasons)} off {delivery.branch}, with any task that fails "
                "without them?"
            )
        facts = rejecting.reject(delivery, reasons, blamed, cx.user.stream())
        return _decided(delivery, "rejected", facts)
