"""`cub briefs`: the kinds of work, and the workflows that follow them."""

from collections.abc import Callable
from typing import Any

import click

from cub.base.errors import CubError
from cub.base.result import Result
from cub.base.text import did_you_mean
from cub.catalog import skills
from cub.catalog.briefs import DEFAULT_WORKFLOW, Brief
from cub.ops.context import Context
from cub.ops.route_options import BatchLine, Routing, routed, routing_options
from cub.route.briefs import Briefs
from cub.route.route import Route
from cub.route.stats import log_decision

OFFERED = 4

_threshold = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="Ask below this confidence. 0.70 by default.",
)


def _load(cx: Context, threshold: float | None = None) -> Briefs:
    found = Briefs(cx.place)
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


def _did_you_mean(route: Route) -> str:
    return f"Did you mean {route.choice} (confidence {route.confidence:.0%})?"


def _choose(cx: Context, question: str, route: Route, default: str) -> str:
    offered = [route.choice, *(name for name, _ in route.alternatives)][:OFFERED]
    return cx.user.choose(question, list(dict.fromkeys([*offered, default])), default)


def list_(cx: Context) -> Result:
    """List cub's briefs and your own, each with its workflow.

    Example: cub briefs list
    """
    found = _load(cx)
    described = [_described(found, brief) for brief in found.briefs.values()]
    return Result("briefs_list", described, {"workflows": list(found.workflows.values())})


@click.argument("name")
def show(cx: Context, name: str) -> Result:
    """Print a brief: what to ask, what to research and the fields to fill.

    Example: cub briefs show bug-brief
    """
    found = _load(cx)
    brief = found.briefs.get(f"{name.lower().removesuffix('-brief')}-brief")
    if not brief:
        advice = did_you_mean(name, list(found.briefs)) or " `cub briefs list` shows them."
        raise CubError(f"No brief {name}.{advice}")
    return Result("briefs_show", _described(found, brief))


@click.argument("words", metavar="TEXT", nargs=-1)
@_threshold
@routing_options
def match(cx: Context, words: tuple[str, ...], threshold: float | None, how: Routing) -> Result:
    """Choose the brief for a request: from the cache, by the model, or else offline.

    Example: cub briefs match "the login page fails on empty passwords"
    """
    found, use_model = _load(cx, threshold), how.may_call_model(cx)

    def decide(request: BatchLine) -> dict[str, Any]:
        route, brief, workflow = found.match(request["text"], online=use_model, timeout=how.timeout)
        if how.batch is None:
            log_decision(cx.place, route)
        if how.batch is None and brief and cx.user.can_answer and not route.confident:
            chosen = _choose(cx, _did_you_mean(route), route, route.choice)
            settled = route.overruled(chosen, 1.0, route.source, "You chose it.")
            route, brief, workflow = found.work(settled._replace(cost_usd=route.cost_usd))
        return {**route.as_json(), "workflow": workflow.name, "entry_agent": workflow.entry_agent}

    return routed(decide, {"text": " ".join(words)}, how.batch)


@_threshold
@click.option("--offline", is_flag=True, help="Never call a model.")
def sync(cx: Context, threshold: float | None, offline: bool) -> Result:
    """Pair each brief with a workflow, and write its skill into .claude/skills.

    A skill that you have edited is left alone; delete it to get a new one.

    Example: cub briefs sync
    """
    root, found, rows = cx.project.root, _load(cx, threshold), []

    def pair(brief: Brief) -> Route:
        nonlocal offline
        route = found.pair(brief, online=not offline)
        offline = offline or route.source == "fallback"  # the next call would fail the same way
        return route

    for brief in found.briefs.values():
        path = skills.skill_path(root, brief)
        if skills.is_edited(path):
            workflow, paired_by, outcome = found.workflow_of(brief), None, "kept"
        else:
            name, paired_by = _pairing(cx, found, brief, pair)
            workflow = found.workflows[name]
            is_new = skills.write_skill(path, brief, workflow, paired_by)
            outcome = "written" if is_new else "unchanged"
        where = str(path.relative_to(root))
        rows.append([brief.name, workflow.name, workflow.entry_agent, paired_by, where, outcome])
    for path in skills.remove_orphans(root, found.briefs.values()):
        rows.append([None, None, None, None, str(path.relative_to(root)), "removed"])
    keys = ("brief", "workflow", "entry_agent", "paired_by", "path", "outcome")
    return Result("briefs_sync", [dict(zip(keys, row, strict=True)) for row in rows])


def _pairing(
    cx: Context, found: Briefs, brief: Brief, pair: Callable[[Brief], Route]
) -> tuple[str, str]:
    """A brief's workflow, and who chose it: brief, local, model, user or default."""
    if brief.workflow in found.workflows:
        return brief.workflow, "brief"
    earlier = skills.recorded_pairing(found.root, brief)
    name, paired_by = earlier.text("workflow"), earlier.text("paired_by")
    if paired_by in ("user", "model") and name in found.workflows:
        return name, paired_by
    route = pair(brief)
    if route.confident:
        return route.choice, "model" if route.source in ("model", "cache") else "local"
    if not cx.user.can_answer:
        return DEFAULT_WORKFLOW, "default"
    question = f"Which workflow follows {brief.name}? {_did_you_mean(route)}"
    return _choose(cx, question, route, DEFAULT_WORKFLOW), "user"
