"""`cub doctor`: the checks of every part, and their repairs."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import get_args

import click

from cub.agents import call, log
from cub.agents.base import USUAL_HOST, HaltError
from cub.backlogs.identity import displaced
from cub.base import host_sandbox
from cub.base.commands import command_line
from cub.base.errors import CubError
from cub.base.git import locate, version_fault
from cub.base.result import Result
from cub.base.text import first_few
from cub.catalog.agents import read_agents
from cub.catalog.briefs import find_briefs, find_workflows
from cub.catalog.examples import project_examples
from cub.match.embeddings import load_encoder
from cub.ops import installation
from cub.ops.check import Check, Severity
from cub.ops.context import Context
from cub.repo.repository import Repository
from cub.route.agents.router import FINDING, is_finding
from cub.route.learned.table import read_table, table_file
from cub.run import journal, recovery
from cub.sandbox import probe
from cub.sandbox.box import is_switched_off
from cub.store import repair
from cub.store.changes import FORMAT, standing_close
from cub.store.project import Project
from cub.store.records import TASK
from cub.store.rows import UNCREATED
from cub.store.shared import Shared
from cub.store.store import Store
from cub.tasks.edits import show_cycle
from cub.tasks.graph import Graph
from cub.tasks.holders import abandoned, claimants, ended_elsewhere, stale_claims

WORST_FIRST: tuple[Severity, ...] = get_args(Severity)
FIX = "cub doctor --fix"
CLOCK_TOLERANCE_SECONDS = 600


@click.option("--fix", is_flag=True, help="Repair what can be repaired, and say what was done.")
def doctor(cx: Context, fix: bool) -> Result:
    """Check the installation, the hook, the settings and the store. An error gives exit 1.

    Example: cub doctor --fix
    """
    found = _examine(cx.project)
    repairs = [check.repair() for check in found if fix and check.repair]
    if repairs:
        found = _examine(cx.project)
    severities = [check.severity for check in found]
    report = {
        "ok": "error" not in severities,
        "counts": {severity: severities.count(severity) for severity in WORST_FIRST},
        "checks": [
            {"name": name, "severity": severity, "detail": detail, "fix": advice or None}
            for name, severity, detail, advice, _ in found
        ],
        "repairs": repairs,
    }
    return Result("doctor", report, failure=None if report["ok"] else CubError())


def _examine(project: Project) -> list[Check]:
    parts = {
        "python": installation.checks,
        "storage": _files,
        "tasks": _tasks,
        "sharing": _sharing,
        "hook": installation.hook,
        "learning": _learning,
        "model": _model,
        "routing": _briefs,
        "specialists": _agents,
        "loop": _run,
    }
    found: list[Check] = []
    for name, checks in parts.items():
        try:
            found += checks(project)
        except (CubError, ImportError, OSError) as error:
            # One cause, such as bad settings or a missing package, stops several parts.
            if all(check.detail != str(error) for check in found):
                found.append(Check(name, "error", str(error)))
    return sorted(found, key=lambda check: WORST_FIRST.index(check.severity))


def _files(project: Project) -> Iterator[Check]:
    project.settings  # noqa: B018 - a fault in them is raised, and reported
    yield Check("settings", "ok", "valid")
    if missing := project.missing_housekeeping():
        names = " and ".join(f".cub/{path.name}" for path in missing)
        mend = partial(repair.keep_house, project, names)
        yield Check("housekeeping", "warning", f"lines are missing from {names}", FIX, mend)
    store = Store(project)
    damage = store.index.damage
    for name in dict.fromkeys(item.name for item in damage):
        first, *others = [item for item in damage if item.name == name]
        detail = f"{first}" + (f", and {len(others)} more lines" if others else "")
        yield Check("store", "error", detail, FIX, partial(repair.set_aside, store, name))
    if not damage:
        files = len(store.index.files)
        yield Check("store", "ok", f"format {FORMAT}; tasks: {len(store.tasks)}, files: {files}")
    uncreated = (key for key, row in store.index.rows[TASK].fresh.items() if UNCREATED in row)
    if orphans := [key for key in uncreated if key not in store.twins]:
        detail = f"edits to {len(orphans)} tasks that this branch lacks, such as {orphans[0]}"
        yield Check("store", "warning", detail, "Merge or restore the commit that creates them.")
    if repair.leftovers(project):
        detail = "an interrupted write left a temporary file"
        yield Check("store", "info", detail, FIX, partial(repair.remove_leftovers, store))


def _tasks(project: Project) -> Iterator[Check]:
    """What an import or a merge can bring in."""
    store = Store(project)
    links = [*_cycles(store), *_missing_ids(store)]
    yield from links or [Check("graph", "ok", "no cycle and no missing id")]
    yield from list(_claims(store)) or [Check("claims", "ok", "none is stale or doubled")]
    for checks in (_undone_closes, _future_clocks, _twin_findings, _twin_ids, _branches):
        yield from checks(store)


def _cycles(store: Store) -> Iterator[Check]:
    for loop in Graph(store.tasks).cycles:
        fix = command_line("task update", loop[0], "--parent", "")
        if edge := next(
            ((a, b) for a, b in pairwise(loop) if b in store.tasks[a].depends_on), None
        ):
            fix = command_line("task dep remove", edge[0], edge[1])
        # A cycle that came whole from another tool must not make a new project fail its check.
        imported = all("source" in change for key in loop for change in store.history(TASK, key))
        severity: Severity = "warning" if imported else "error"
        yield Check("cycle", severity, f"each waits for the next: {show_cycle(loop)}", fix)


def _missing_ids(store: Store) -> Iterator[Check]:
    for task in store.tasks.values():
        severity: Severity = "info" if task.finished else "warning"
        for other in (key for key in task.depends_on if key not in store.tasks):
            fix = command_line("task dep remove", task.id, other)
            yield Check("missing id", severity, f"{task.id} depends on {other}", fix)
        for other in (key for key in task.parents if key not in store.tasks):
            fix = command_line("task update", task.id, "--remove-parent", other)
            yield Check("missing id", severity, f"{task.id} has the parent {other}", fix)


def _claims(store: Store) -> Iterator[Check]:
    for task in store.tasks.values():
        if len(holders := claimants(store, task)) > 1 and not task.finished:
            detail = f"{task.id} was claimed on separate branches by {' and '.join(holders)}"
            yield Check("double claim", "error", detail, command_line("task release", task.id))
    for task, reason, command in abandoned(store):
        yield Check(
            "abandoned", "warning", f"{task.id} was {reason}", command_line(command, task.id)
        )
    for task, age in stale_claims(store):
        detail = f"{task.id} has been with {task.assignee or 'someone'} for {age}"
        yield Check("stale claim", "warning", detail, command_line("task release", task.id))


def _undone_closes(store: Store) -> Iterator[Check]:
    for task in store.tasks.values():
        if task.finished or ended_elsewhere(task) or not store.index.status_clock(task.id):
            continue
        if standing_close(store.history(TASK, task.id)):
            detail = f"{task.id} was closed, and a branch that never saw that made it {task.status}"
            yield Check("undone close", "warning", detail, command_line("task close", task.id))


def _future_clocks(store: Store) -> Iterator[Check]:
    limit = (time.time() + CLOCK_TOLERANCE_SECONDS) * 10**6
    ids = store.index.rows[TASK] if store.index.clock > limit else {}
    last = {key: store.index.file_of(TASK, key) for key in ids}
    if ahead := [key for key in ids if last[key][0] > limit]:
        detail = (
            f"{last[ahead[0]][1]} has a clock from the future, "
            f"so at a merge old edits of {first_few(ahead)} can beat newer ones"
        )
        yield Check(
            "clock", "warning", detail, "Check the time here and on the machine that wrote it."
        )


def _twin_findings(store: Store) -> Iterator[Check]:
    first: dict[str, str] = {}
    filed = (t for t in store.tasks.values() if t.resolution != "cancelled" and is_finding(t))
    for task in sorted(filed, key=lambda task: task.status == "open"):  # keep the one that is begun
        keys = task.fields["extra"][FINDING].get("fingerprints", ())
        owners = {first.setdefault(key, task.id) for key in keys}
        if (others := sorted(owners - {task.id})) and not task.finished:
            fix = command_line("task close", task.id, "--cancel")
            if task.id in owners:
                fix = f"{task.id} has findings of its own too. Fix the shared ones once."
            detail = f"a finding was filed twice, as {task.id} and {first_few(others)}"
            yield Check("duplicate", "warning", detail, fix)


def _twin_ids(store: Store) -> Iterator[Check]:
    for task_id, title in displaced(store):
        detail = f"two clones imported different tasks as {task_id}, which has the edits of both"
        yield Check("same id", "warning", detail, f"Import the file with {title[:60]!r} again.")
    for twin, first in store.twins.items():
        detail = f"two clones gave new tasks the id {first}, and the later is now {twin}"
        yield Check("same id", "info", detail, f"Check that the links to {first} mean that one.")


def _branches(store: Store) -> Iterator[Check]:
    if fault := store.branches.fault:
        yield Check("branches", "warning", f"other branches cannot be read: {fault}")
    if notice := store.lacking_notice():
        yield Check("branches", "info", notice, "cub task list --all-branches")
    done = [t for t in store.tasks.values() if ended_elsewhere(t)]
    if names := sorted({n["branch"] for t in done if (n := t.elsewhere) and n["committed"]}):
        yield Check("branches", "info", f"finished tasks await a merge of {first_few(names)}")


def _sharing(project: Project) -> Iterator[Check]:
    shared = Shared(project)
    if said := shared.notice(is_editing=True):
        yield Check("sharing", "warning", said, "cub sync")
    elif shared.is_on:
        yield Check(
            "sharing", "ok", f"through {shared.agreement.branch} of {shared.agreement.remote}"
        )


def _learning(project: Project) -> Iterator[Check]:
    failures = project.hook_failures
    if lines := failures.lines():
        fix = f"See {failures.path.relative_to(project.root)}; `cub doctor --fix` clears it."
        clear = partial(repair.clear_hook_failures, project)
        yield Check("hook failures", "warning", f"The latest: {lines[-1]}", fix, clear)
    else:
        yield Check("hook failures", "ok", "None are logged.")
    try:
        read_table(table_file(project))
    except CubError as error:
        yield Check("learned routes", "warning", str(error), "Mend it, or run `cub routes clear`.")


def _model(project: Project) -> Iterator[Check]:
    chosen = [project.settings["run"][role] for role in ("worker", "reviewer")]
    for host in call.HOSTS:
        if not (found := call.backend(host).find()) and host == USUAL_HOST:
            detail = "Not on PATH. Routing works offline; `cub plan` and `cub run` need it."
            yield Check(host, "info", detail, "Install Claude Code, or choose Codex.")
        elif found or host in chosen:
            try:
                call.require(project, [host], not is_switched_off())
                yield Check(host, "ok", f"Found at {found}.")
            except HaltError as error:
                yield Check(host, "warning" if host in chosen else "info", str(error))
    yield from (Check(name, "warning", detail, fix) for name, detail, fix in log.faults(project))


def _briefs(project: Project) -> Iterator[Check]:
    settings = project.settings["routing"]
    if settings["embeddings"] and isinstance(cause := load_encoder(settings["embeddings"]), str):
        yield Check(
            "embeddings", "warning", cause, "Mend that, or set routing.embeddings to false."
        )
    elif settings["embeddings"]:
        yield Check("embeddings", "ok", "their model loads")
    briefs, faults = find_briefs(project.root, settings["builtin_briefs"])
    workflows, more = find_workflows(project.root)
    faults += [*more, *project_examples(project.root)[1]]
    faults += filter(None, (brief.workflow_fault(workflows) for brief in briefs.values()))
    yield from (
        Check("briefs", "warning", fault, "Mend the file, or delete it.") for fault in faults
    )
    if not faults:
        yield Check("briefs", "ok", "every brief and workflow can be read")


def _agents(project: Project) -> Iterator[Check]:
    agents, faults = read_agents(project.root)
    for fault in faults:
        yield Check("agents", "warning", fault, "Mend the file. Until then it is not routed to.")
    for name in project.settings["specialists"]["generalists"]:
        if name.removeprefix("cub:") not in agents:
            detail = f"specialists.generalists names {name}, which is no agent."
            yield Check("agents", "error", detail, "Name one from `cub agents list`.")
    routed = [agent for agent in agents.values() if agent.skills]
    own = sum(not agent.builtin for agent in routed)
    yield Check("agents", "ok", f"{len(routed)} specialists, {own} of them your own")


def _run(project: Project) -> Iterator[Check]:
    def recover() -> str:
        with journal.exclusive(project):
            return recovery.recover(project)

    if fault := version_fault(project.root):
        yield Check("run", "warning", fault)
    if locate(project.root) and not (host_sandbox.is_active() or is_switched_off()):
        if refused := probe.fault_of(Repository(project).sandbox):
            yield Check(
                "run sandbox", "warning", refused.cause, f"{refused.remedy} {probe.WITHOUT}"
            )
        else:
            yield Check(
                "run sandbox", "ok", "It starts, and a command in it reaches nothing outside."
            )
    if journal.is_at_work(project):
        yield Check("run", "info", "A `cub run` is at work in this working tree.")
    elif recovery.is_needed(project):
        detail = "A `cub run` was killed. Its workers may still be running, and its tasks held."
        yield Check("run", "error", detail, "Run `cub run resume`, or `cub doctor --fix`.", recover)
