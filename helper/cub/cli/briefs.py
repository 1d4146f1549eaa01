"""`cub briefs`: the kinds of work, and the workflows that follow them."""

from typing import Any

import click

from cub.base.errors import CubError, did_you_mean, printable
from cub.catalog.briefs import DEFAULT_WORKFLOW, Brief
from cub.cli.call import Call, project_dir_option, reports
from cub.cli.routing import may_call_model, routing_options, show_routes
from cub.model.log import log_decision
from cub.route.batch import Request
from cub.route.briefs import Briefs
from cub.route.route import Route
from cub.store.project import start_folder

OFFERED = 4

_threshold = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="Ask below this confidence. 0.70 by default.",
)


@click.group()
@project_dir_option
def briefs() -> None:
    """List the kinds of work, route a request to one, and write their skills."""


def _load(call: Call, threshold: float | None = None) -> Briefs:
    found = Briefs(call.project_if_any, start_folder(call.project_dir))
    if threshold is not None:
        found.bar = found.bar._replace(threshold=threshold)
    return found


def _described(found: Briefs, brief: Brief) -> dict[str, Any]:
    workflow = found.workflow_of(brief)
    return {
        **brief._asdict(),
        "path": str(brief.path),
        "workflow": workflow.name,
        "entry_agent": workflow.entry_agent,
        "agents": workflow.agents,
    }


def _choose(question: str, route: Route, default: str) -> str:
    """Ask on the terminal. An answer is a name or its number."""
    offered = [route.choice, *(name for name, _ in route.alternatives)][:OFFERED]
    offered = list(dict.fromkeys([*offered, default]))
    numbered = {str(number): name for number, name in enumerate(offered, 1)}
    lines = [question, *(f"  {number}. {name}" for number, name in numbered.items())]
    click.echo(printable("\n".join(lines)), err=True)
    answers = {"y": route.choice, "yes": route.choice, **numbered, **{n: n for n in offered}}
    kind = click.Choice(list(answers), case_sensitive=False)
    return answers[click.prompt("Which", default, type=kind, show_choices=False, err=True)]


@briefs.command("list")
@reports
def list_(call: Call) -> None:
    """List cub's briefs and your own, each with its workflow.

    Example: cub briefs list
    """
    found = _load(call)
    described = [_described(found, brief) for brief in found.briefs.values()]
    call.show("briefs_list", described, workflows=list(found.workflows.values()))


@briefs.command()
@click.argument("name")
@reports
def show(call: Call, name: str) -> None:
    """Print a brief: what to ask, what to research and the fields to fill.

    Example: cub briefs show bug-brief
    """
    found = _load(call)
    brief = found.briefs.get(f"{name.lower().removesuffix('-brief')}-brief")
    if not brief:
        advice = did_you_mean(name, list(found.briefs)) or " `cub briefs list` shows them."
        raise CubError(f"No brief {name}.{advice}")
    call.show("briefs_show", _described(found, brief))


@briefs.command()
@click.argument("words", metavar="TEXT", nargs=-1)
@_threshold
@routing_options
@reports
def match(
    call: Call,
    words: tuple[str, ...],
    threshold: float | None,
    offline: bool,
    batch: str | None,
    online: bool,
    timeout: float | None,
) -> None:
    """Choose the brief for a request: from the cache, by the model, or else offline.

    Example: cub briefs match "the login page fails on empty passwords"
    """
    found, use_model = _load(call, threshold), may_call_model(offline, batch, online)

    def decide(request: Request) -> dict[str, Any]:
        route, brief, workflow = found.match(request["text"], online=use_model, timeout=timeout)
        if batch is None:
            log_decision(found.project, route.source)
        if batch is None and brief and call.interactive and not route.confident:
            chosen = _choose(f"Did you mean {route.choice}?", route, route.choice)
            settled = route.overruled(chosen, 1.0, route.source, "You chose it.")
            route, brief, workflow = found.work(settled._replace(cost_usd=route.cost_usd))
        return {**route.as_json(), "workflow": workflow.name, "entry_agent": workflow.entry_agent}

    show_routes(call, decide, {"text": " ".join(words)}, batch)


@briefs.command("sync")
@_threshold
@click.option("--offline", is_flag=True, help="Never call a model.")
@reports
def sync_(call: Call, threshold: float | None, offline: bool) -> None:
    """Pair each brief with a workflow, and write its skill into .claude/skills.

    A skill that you have edited is left alone; delete it to get a new one.

    Example: cub briefs sync
    """
    from cub.catalog.skills import remove_orphans, sync

    def ask(brief: Brief, route: Route) -> str | None:
        question = f"Which workflow follows {brief.name}? Did you mean {route.choice}?"
        return _choose(question, route, DEFAULT_WORKFLOW) if call.interactive else None

    def pair(brief: Brief) -> Route:
        nonlocal offline
        route = found.pair(brief, online=not offline)
        offline = offline or route.source == "fallback"  # the next call would fail the same way
        return route

    call.project  # noqa: B018 - skills are written only into a project
    found = _load(call, threshold)
    rows = [*sync(found, pair, ask), *remove_orphans(found)]
    call.show("briefs_sync", [row._asdict() for row in rows])
