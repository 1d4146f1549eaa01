"""`cub audit`: gather findings, route them, and file them as tasks."""

from pathlib import Path

import click

from cub.audit import checkers
from cub.audit.filing import file_tasks
from cub.audit.findings import SEVERITIES
from cub.audit.groups import by_specialist, distinct, rank, route_groups
from cub.audit.reports import read_report
from cub.base import host_sandbox
from cub.base.errors import CubError, notify
from cub.base.files import read_text, write_atomic
from cub.base.result import Result
from cub.ops.context import Context
from cub.route.agents.router import AgentRouter
from cub.store.project import Project, is_trusted, trust


@click.option(
    "--from",
    "sources",
    metavar="FILE",
    multiple=True,
    help="Read this report (- for standard input) and run nothing. Repeatable.",
)
@click.option(
    "--min-severity",
    type=click.Choice(SEVERITIES),
    default="info",
    help="Leave out milder findings.",
)
@click.option("--create-tasks", is_flag=True, help="File the findings as assigned tasks.")
@click.option("--yes", "-y", is_flag=True, help="Agree to run the commands that the project names.")
def audit(
    cx: Context, sources: tuple[str, ...], min_severity: str, create_tasks: bool, yes: bool
) -> Result:
    """Run the project's checkers, or read their reports, and route what they find.

    Findings do not fail the command. A checker that gives no full report does.

    \b
    cub audit
    cub audit --min-severity medium --create-tasks
    ruff check --output-format json | cub audit --from -
    """
    router = AgentRouter(cx.project if create_tasks else cx.place)
    outcomes = [_read(source, router.root) for source in sources] or _run(cx, yes)
    everything = distinct(outcome.report.findings for outcome in outcomes)
    findings = [found for found in everything if rank(found.severity) <= rank(min_severity)]
    groups = route_groups(findings, router)
    # A clean flake8 gives an empty report, and only the shell that ran it has its exit code.
    failed = [each.name for each in outcomes if each.status not in ("ok", "skipped", "empty")]
    result = {
        "total": len(findings),
        "left_out": len(everything) - len(findings),
        "complete": not failed,
        "checkers": [
            {"name": name, "status": status, "detail": detail, "count": len(report.findings)}
            for name, status, detail, report, _ in outcomes
        ],
        "specialists": by_specialist(groups),
        "groups": [group.as_json() for group in groups],
        "findings": [
            {**found._asdict(), "specialist": group.specialist}
            for group in groups
            for found in group.findings
        ],
        "tasks": file_tasks(cx.project, groups) if create_tasks else None,
    }
    failure = CubError(f"The audit is incomplete: no full report from {', '.join(failed)}.")
    return Result("audit", result, failure=failure if failed else None)


def _read(source: str, root: Path) -> checkers.Checked:
    name, text = "standard input" if source == "-" else source, read_text(source)
    if not text.strip():
        detail = (
            "Some checkers print nothing for clean code, but so does one that failed. "
            "Name the command in audit.checkers, where its exit code decides."
        )
        return checkers.Checked(name, "empty", detail)
    report = read_report(text, name, root)
    return checkers.Checked(name, *report.standing(), report)


def _run(cx: Context, yes: bool) -> list[checkers.Checked]:
    place, root = cx.place, cx.place.root
    found = list(checkers.find_checkers(root, cx.place.settings))
    if not any(checker.command or checker.wanted for checker in found):
        raise CubError(
            f"Found no checker to run. Install one of {', '.join(checkers.KNOWN)}, name your own "
            "in audit.checkers in .cub/settings.json, or pass a report with --from FILE."
        )
    _confirm(cx, [checker.command for checker in found if checker.confirm], yes)
    timeout = cx.place.settings["audit"]["timeout_seconds"]
    outcomes = [checkers.run_checker(checker, root, timeout) for checker in found]
    for outcome in outcomes if isinstance(place, Project) else ():
        write_atomic(place.local / "audit" / f"{outcome.name}.log", outcome.raw, durable=False)
    return outcomes


def _confirm(cx: Context, commands: list[str], yes: bool) -> None:
    # Checkers have no sandbox, so a yes to the same command in a run is no yes to it here.
    marks = {command: f"audit: {command}" for command in commands}
    new = [command for command in commands if not is_trusted(cx.place, marks[command])]
    if not new:
        return
    listed = "".join(f"\n  {command}" for command in new)
    if yes:
        notify(f"agreed to run code that the project chooses:{listed}")
    else:
        cx.confirm(
            f"These checkers run code that the project chooses, with no sandbox:{listed}\n"
            "Run them, now and after that code changes?"
        )
    if not host_sandbox.is_active():  # there, a yes cannot be kept
        for command in new:
            trust(cx.place, marks[command])
