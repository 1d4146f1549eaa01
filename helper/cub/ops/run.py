"""`cub run` and `cub run resume`."""

import math
import re
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

import click

from cub.agents import call
from cub.agents.caller import new_log
from cub.base import process, times
from cub.base.errors import CubError, MisuseError, StoppedError
from cub.base.paths import PLUGIN_ROOT
from cub.base.periods import try_time
from cub.base.result import Result
from cub.base.times import Period
from cub.ops.context import Context
from cub.ops.filter_options import with_filters
from cub.ops.host_options import reviewer_option, worker_option
from cub.ops.task_options import named, no_sandbox_option
from cub.ops.watch import find_run
from cub.pulls import publishing, revising
from cub.repo.repository import Repository
from cub.review import accept
from cub.review.finished_run import FinishedRun
from cub.run import journal, recovery, scheduler, status
from cub.run.journal import Journal
from cub.run.preview import preview
from cub.run.revision import Revision
from cub.run.shared_branch import require_usable
from cub.run.state import Options
from cub.sandbox import probe
from cub.sandbox.box import is_switched_off
from cub.sharing import claiming
from cub.store.project import trust
from cub.store.records import Fields
from cub.store.store import load
from cub.tasks.filters import Filters
from cub.tasks.kinds import is_unfinished

MAX_JOBS = 32
AS_SET = "set"  # --jobs without a number
START_SECONDS = 20


def _limits(function: Callable[..., Result]) -> Callable[..., Result]:
    """The options that a run can be given anew when it is resumed."""
    for option in (
        click.option(
            "--background", is_flag=True, help="Return at once, and go on in the background."
        ),
        no_sandbox_option,
        click.option("--publish", is_flag=True, help="Open a pull request at the end."),
        click.option("--accept", is_flag=True, help="Merge what is done at the end, unreviewed."),
        click.option("--yes", "-y", is_flag=True, help="Start without asking."),
        click.option(
            "--allow-red", is_flag=True, help="Go on though the checks fail before any work."
        ),
        click.option(
            "--model",
            metavar="NAME",
            help="The workers' model. With sonnet,opus a failed attempt moves to the next.",
        ),
        click.option(
            "--max-usage",
            metavar="PERCENT",
            help="Start nothing above this share of a subscription's window.",
        ),
        click.option("--until", metavar="TIME", help="Start nothing after 06:30, 6am, 90m or 8h."),
        click.option(
            "--budget", type=float, metavar="USD", help="The most to spend in all. $5 by default."
        ),
    ):
        function = option(function)
    return function


@click.option(
    "--jobs",
    "-j",
    metavar="[N]",
    is_flag=False,
    flag_value=AS_SET,
    help="Work on N tasks at once, and not on one. N is run.jobs by default.",
)
@click.option("--once", is_flag=True, help="Stop after one task.")
@click.option("--task", metavar="ID", multiple=True, help="Work on this task only. Repeatable.")
@click.option(
    "--branch", metavar="NAME", help="Push to this branch of the remote, which machines can share."
)
@click.option("--verify", metavar="CMD", help='The command that must pass. "" skips it.')
@click.option("--setup", metavar="CMD", help='The command that prepares a slot. "" skips it.')
@click.option("--dry-run", is_flag=True, help="Show what would run. No model is called.")
@click.option("--no-research", is_flag=True, help="Give no digest, and turn the research gate off.")
@worker_option
@reviewer_option
@_limits
@with_filters
def run(
    cx: Context, dry_run: bool, yes: bool, background: bool, filters: Filters, **given: Any
) -> Result:
    """Let agents work on ready tasks, and commit what is verified. It calls a model.

    `cub run status`, `cub run stop` and `cub run resume` look after a run.

    \b
    cub run --dry-run
    cub run --jobs 4 --epic cub-4f2k9a --budget 20 --until 6am
    """
    project = cx.project
    if not dry_run:
        claiming.require_remote(project)
    options = _settled(cx, given, filters)
    if dry_run:
        shown = preview(project, options)
        if not (shown["obstacle"] or options.no_sandbox):
            fault = probe.fault_of(Repository(project).sandbox)
            shown["obstacle"] = fault and " ".join([*fault, probe.WITHOUT])
        return Result("run_preview", shown, {"dry_run": True})
    repo = Repository(project)
    with recovery.alone(project):
        repo.require_startable()
        expected = Result("run_preview", preview(project, options), {"dry_run": False})
        # On a shared branch, other machines may free what waits.
        if not (expected.data["ready"] or (options.branch and expected.data["waiting"])):
            return expected
        cx.user.show(expected)
        agree(cx, options, yes)
        if not background:
            return work(cx, repo, scheduler.begin(repo, options))
    said = {key: v.said if isinstance(v, Period) else v for key, v in filters.given.items()}
    return _detach(cx, [], said | asdict(options) | {"filters": None})  # which needs the lock


@click.argument("name", metavar="[RUN]", required=False)
@_limits
def resume(cx: Context, name: str | None, yes: bool, background: bool, **given: Any) -> Result:
    """Go on with a run from its saved work, after a stop, a limit, a kill or a reboot.

    Example: cub run resume --budget 10
    """
    project, limits = cx.project, checked(given)
    if name is None and (usual := journal.to_resume(project)):
        name = usual.name  # now, since a clean-up changes what a killed run looks like
    with recovery.alone(project):
        if not (events := find_run(project, name)):
            raise CubError("There is no run to resume in this working tree. `cub run` starts one.")
        if not events.run.stopped:
            return Result("run", status.report(project, events))
        repo, options, branch = Repository(project), events.run.options, events.run.branch
        if options.until and datetime.fromisoformat(options.until).timestamp() < time.time():
            options = replace(options, until=None)
        options = replace(options, **{key: value for key, value in limits.items() if value})
        is_gone = not branch.endswith(events.name) or (events.tasks and not repo.tip_of(branch))
        if is_gone and not options.branch:
            raise CubError("That run's own branch is gone. `cub run` starts a new run.")
        repo.require_startable()
        if not options.branch:
            repo.require_unused(branch)
        claiming.require_remote(project)
        agree(cx, options, yes)
        if not background:
            return work(cx, repo, scheduler.begin(repo, options, events))
    return _detach(cx, ["resume", events.name], limits)


def _settled(cx: Context, given: Fields, filters: Filters) -> Options:
    """The options with full ids, and with the settings in place of what was left out."""
    if given["task"] and filters.epic:
        raise MisuseError("Give --task or --epic, not both.")
    options, settings = Options(**checked(given)), cx.project.settings["run"]
    jobs = str({AS_SET: settings["jobs"], None: 1}.get(given["jobs"], given["jobs"]))
    if not (jobs.isdecimal() and 0 < int(jobs) <= MAX_JOBS):
        raise MisuseError(f"--jobs takes a number from 1 to {MAX_JOBS}.")
    commands = {
        key: settings[key] if given[key] is None else given[key] for key in ("verify", "setup")
    }
    filters = filters.settled(cx.store)
    return replace(
        options,
        task=[named(cx.store, text, is_unfinished).id for text in options.task],
        epic=filters.epic,
        filters=filters._replace(epic=None).given,
        budget=options.budget or settings["budget_usd"],
        jobs=int(jobs),
        worker=options.worker or settings["worker"],
        reviewer=options.reviewer or settings["reviewer"],
        verify=(commands["verify"] or "").strip(),
        setup=(commands["setup"] or "").strip(),
    )


def checked(given: Fields) -> Fields:
    budget, usage, until = given["budget"], given["max_usage"], given["until"]
    if budget is not None and not 0 < budget < math.inf:
        raise MisuseError("--budget takes a number of dollars above 0.")
    if usage is not None:
        usage = float(usage.rstrip("%")) if re.fullmatch(r"\d+(\.\d+)?%?", usage) else 0
        if not 1 <= usage <= 100:
            raise MisuseError("--max-usage takes a percentage from 1 to 100.")
    if given["model"] and not all(map(str.strip, given["model"].split(","))):
        raise MisuseError("--model takes a name, or several such as sonnet,opus.")
    until = None if until is None else _moment(until.strip())
    no_sandbox = given["no_sandbox"] or is_switched_off()
    return given | {"max_usage": usage, "until": until, "no_sandbox": no_sandbox}


def _moment(text: str) -> str:
    if not (period := try_time(text, ahead=True, exact=True)):
        raise MisuseError("--until takes a time such as 06:30, 6am, 90m or 8h.")
    if period.start < times.now():
        raise MisuseError(f"--until {text} has passed already.")
    return times.from_iso(period.start).astimezone().isoformat(timespec="seconds")


def agree(cx: Context, options: Options, yes: bool) -> None:
    if options.accept and not Repository(cx.project).branch():
        raise CubError("--accept needs a branch to merge into. Switch to one first.")
    if options.branch is not None:
        require_usable(Repository(cx.project), options.branch)
        if options.accept:
            raise MisuseError(
                "Give --branch or --accept, not both. Others land on that branch too."
            )
    if not options.no_sandbox:
        probe.require(Repository(cx.project).sandbox)
    if options.accept and options.publish:
        raise MisuseError("Give --accept or --publish, not both.")
    then = ", and merge the result" * options.accept
    if options.branch:
        then = f", and push your last commit and the work to {options.branch}"
    if options.publish:
        then += f", and {publishing.foreseen(Repository(cx.project))}"
    if not yes:
        cx.confirm(f"Spend up to ${options.budget:.2f}{then}?")
    call.require(cx.project, (options.worker, options.reviewer), not options.no_sandbox)
    for command in filter(None, (options.verify, options.setup)):
        trust(cx.project, command)


def work(cx: Context, repo: Repository, events: Journal) -> Result:
    stream = cx.user.stream(is_the_output=True)
    (Revision if events.run.revises else scheduler.Run)(repo, events, stream).start()
    refusal, pulls, options = None, None, events.run.options
    try:
        if events.tasks and events.run.stopped != recovery.INTERRUPTED:
            if events.run.revises:
                pulls = revising.finish(publishing.after(repo, events), stream)
            elif options.accept:
                accept.at_the_end(FinishedRun(repo, load(cx.project), events.name), stream)
            elif options.publish and events.with_outcome("done"):
                pulls = publishing.after(repo, events).publish(stream)
            refusal = publishing.failure_of(pulls) if pulls else None
    except CubError as error:
        how = "merged" if options.accept else "published"
        again = " `cub run revise` sends it, at no further cost." * bool(events.run.revises)
        refusal = CubError(f"The run's work was not {how}. {error}{again}")
    summary = status.report(cx.project, Journal(events.folder)) | {"published": pulls}
    return Result("run", summary, failure=refusal or _failure(summary))


def _failure(summary: Fields) -> CubError | None:
    if summary["stopped"] == recovery.INTERRUPTED:
        return StoppedError("Stopped.")
    if summary["stopped"]:
        return CubError(f"The run stopped early. {summary['stopped']}")
    if any(result["outcome"] == "failed" for result in summary["tasks"]):
        return CubError("Not every task was done.")
    return None


def _detach(cx: Context, words: list[str], flags: Fields) -> Result:
    """Start the run that was agreed to in a process that outlives this one, with a log."""
    # A copy of the plugin may have lost its execute bits.
    argv = ["/bin/bash", str(PLUGIN_ROOT / "scripts" / "cub"), "run", *words, "--yes"]
    project = cx.project
    for key, given in flags.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None and value is not False:
                argv.append("--" + key.replace("_", "-") + ("" if value is True else f"={value}"))
    log, deadline = new_log(project).with_suffix(".log"), time.monotonic() + START_SECONDS
    before = (events := journal.latest(project)) and events.run.began
    pid = process.detach(argv, cwd=project.root, env={"CUB_PYTHON": sys.executable}, log=log)
    # So that a `cub run status` straight after this shows this run.
    while not ((events := journal.latest(project)) and events.run.began != before):
        if time.monotonic() > deadline:
            raise CubError(f"The run has not started. {log} says why.")
        time.sleep(scheduler.POLL_SECONDS)
    started = {"pid": pid, "log": str(log), "run": events.name, "branch": events.run.branch}
    return Result("run_started", started | {"jobs": events.run.options.jobs})
