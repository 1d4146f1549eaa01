"""`cub run review`, `accept`, `discard` and `reject`."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from cub.base.errors import CubError, MisuseError
from cub.base.result import Result
from cub.base.text import first_few, one_line
from cub.ops.context import Context
from cub.ops.task_options import named, no_sandbox_option
from cub.repo.repository import Repository
from cub.review import accept as accepting
from cub.review import reject as rejecting
from cub.review import show
from cub.review.copies import caught_up
from cub.review.discard import discard as give_up
from cub.review.finished_run import FinishedRun
from cub.review.names import find_name, run_names
from cub.run import recovery
from cub.run.state import Options
from cub.sharing.origin import Origin
from cub.store.records import Fields
from cub.store.store import load

run_argument = click.argument("name", metavar="[RUN]", required=False)
yes_option = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")


def _chosen(cx: Context, name: str | None, no_sandbox: bool = False) -> FinishedRun | None:
    names = run_names(repo := Repository(cx.project))
    chosen = next(iter(names), None) if name is None else find_name(names, name)
    return FinishedRun(repo, load(cx.project), chosen, no_sandbox) if chosen else None


@contextmanager
def undecided(
    cx: Context, name: str | None, no_sandbox: bool = False, will_join: bool = False
) -> Iterator[FinishedRun]:
    """The run to accept or discard, with no other at work meanwhile."""
    with recovery.alone(cx.project):
        if not (run := _chosen(cx, name, no_sandbox)):
            raise CubError("No run has taken a task here. `cub run` starts one.")
        try:
            run.require_branch(will_join)
        except CubError as error:
            waiting = first_few(show.waiting_runs(run.repo, run.store, run.name))
            hint = f" To mean another run, name it: {waiting}." if waiting else ""
            raise CubError(f"{error}{hint}") from error
        yield run


def _ask(cx: Context, run: FinishedRun, question: str) -> None:
    others = first_few(run.other_commits)
    also = f" It has commits that are no task's: {others}." if others else ""
    cx.confirm(one_line(question + also) + may_run(run.run.options))


def may_run(options: Options) -> str:
    commands = " and ".join(f"`{one_line(c)}`" for c in (options.setup, options.verify) if c)
    return f" This may run {commands}." if commands else ""


def _decided(run: FinishedRun, how: str, facts: Fields) -> Result:
    others = show.waiting_runs(run.repo, run.store, run.name)
    names = {"run": run.name, "branch": run.branch, "other_runs": others}
    return Result("run_decided", names | facts, {"how": how, "was_local": "/heads/" in run.ref})


@run_argument
@click.option("--task", metavar="ID", multiple=True, help="Show this task only. Repeatable.")
@click.option("--diff", is_flag=True, help="Add each task's diff.")
def review(cx: Context, name: str | None, task: tuple[str, ...], diff: bool) -> Result:
    """Show each task of the latest run: its commit, criteria, evidence, cost and follow-ups.

    Example: cub run review --diff
    """
    if not (run := _chosen(cx, name)):
        return Result("run_review", {"run": None, "tasks": []})
    if task:  # another clone may have it on the branch alone
        cx.store.include(run.lines)
    only = [named(cx.store, text, lambda each: each.id in run.tasks).id for text in task]
    if strangers := [key for key in only if key not in run.tasks]:
        raise CubError(f"Run {run.name} did not take {first_few(strangers)}.")
    values = {"remote": run.repo.remote()}
    return Result("run_review", show.review(run, only, diff), values, whole=diff)


@run_argument
@no_sandbox_option
@yes_option
def accept(cx: Context, name: str | None, no_sandbox: bool, yes: bool) -> Result:
    """Merge the latest run's branch here, and delete it. Uncommitted work is never overwritten.

    Example: cub run accept --yes
    """
    with undecided(cx, name, no_sandbox) as run:
        accepting.require_home(run)
        accepting.require_as_reviewed(run)
        if not yes:
            _ask(cx, run, f"Merge {run.branch} ({len(run.done)} done) into {run.home}?")
        return _decided(run, "accepted", accepting.accept(run, cx.user.stream()))


@run_argument
@yes_option
def discard(cx: Context, name: str | None, yes: bool) -> Result:
    """Give up the latest run's branch, and free its tasks. The work is kept under a ref.

    Example: cub run discard --yes
    """
    with undecided(cx, name) as run:
        if run.done and run.done.keys() <= run.merged.keys():
            rejecting.require_unmerged(run, next(iter(run.done)))
        if run.is_here:
            accepting.require_home(run)
        if not yes:
            others = f", and {first_few(run.other_commits)}" if run.other_commits else ""
            there = f", and delete it from {run.run.remote}" * bool(run.run.remote)
            cx.confirm(f"Discard {run.branch} ({len(run.done)} done{others}){there}?")
        return _decided(run, "discarded", give_up(run))


@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("-r", "--reason", default="", help="What is wrong, for the next worker. Required.")
@no_sandbox_option
@yes_option
def reject(cx: Context, ids: tuple[str, ...], reason: str, no_sandbox: bool, yes: bool) -> Result:
    """Take a task and its dependants off a run's branch, verify the rest, and reopen them.

    Example: cub run reject cub-4f2k9a -r "Keep the old flag working"
    """
    if not reason.strip():
        raise MisuseError("Say with -r what the next worker should do differently.")
    with recovery.alone(cx.project):
        run, blamed = _run_that_did(cx, ids, no_sandbox)
        repo = run.repo
        copy = f"refs/remotes/{cx.project.settings['sync']['remote']}/{run.branch}"
        if origin := Origin(repo) if run.run.remote or repo.commit_at(copy) else None:
            origin.fetch([run.branch])  # the rejection goes on top of what has landed by now
            run = run.anew()
        for key in blamed:
            rejecting.require_unmerged(run, key)
        run.require_branch(will_join=bool(origin))
        why = f"Rejected in review: {reason.strip()}"
        if reasons := _reasons(run, blamed, why):
            if not yes:
                taken = ", ".join(reasons)
                place = f"{run.run.remote}'s {run.branch}" if run.run.remote else run.branch
                _ask(cx, run, f"Take {taken} off {place}, with any task that fails without them?")
            run = caught_up(run, origin, cx.user.stream()) if origin else run
        if not (reasons := _reasons(run, blamed, why)):
            again = [key for key, task in run.tasks.items() if task.stage == "rejected"]
            return _decided(run, "rejected", rejecting.finish(run, again))
        return _decided(run, "rejected", rejecting.reject(run, reasons, blamed, cx.user.stream()))


def _run_that_did(
    cx: Context, said: tuple[str, ...], no_sandbox: bool
) -> tuple[FinishedRun, list[str]]:
    """With the tasks' full ids."""
    repo, store = Repository(cx.project), load(cx.project)
    cx.store.add_other_branches()
    ids = [
        text if store.is_deleted(text) else named(cx.store, text, lambda t: t.status != "open").id
        for text in said
    ]
    for run in (FinishedRun(repo, store, name, no_sandbox) for name in run_names(repo)):
        if {k for k, t in run.tasks.items() if t.stage in ("done", "rejected")} >= set(ids):
            return run, ids
    raise CubError(
        f"No one run has {first_few(ids)} on its branch: only a task that is done can be "
        "rejected. See `cub run review`."
    )


def _reasons(run: FinishedRun, blamed: list[str], why: str) -> rejecting.Reasons:
    return rejecting.with_dependants(run, {key: why for key in blamed if key in run.done})
