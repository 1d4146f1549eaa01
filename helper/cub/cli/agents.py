"""`cub agents`: list the specialists, route a problem to them, and see how they do."""

from typing import Any

import click

from cub.audit.findings import LEVELS, project_path
from cub.base.errors import CubError, MisuseError, did_you_mean
from cub.cli.call import Call, project_dir_option, reports
from cub.cli.routing import may_call_model, routing_options, show_routes
from cub.model.log import log_decision
from cub.route.agents import reporting
from cub.route.agents.router import Router, problem_of
from cub.route.agents.scoring import Problem
from cub.route.batch import Request
from cub.store.project import start_folder
from cub.store.store import load


@click.group()
@project_dir_option
def agents() -> None:
    """The specialists, and your own agents from .claude/agents."""


def _router(call: Call) -> Router:
    return Router(call.project_if_any, start_folder(call.project_dir))


@agents.command("list")
@click.argument("agent_name", metavar="[NAME]", required=False)
@click.option("--name", metavar="NAME", help="Only this agent. The same as giving NAME.")
@click.option("--category", help="Only skills in this category.")
@click.option("--tag", help="Only skills with this tag.")
@click.option("--skill", help="Only skills whose id or name holds these words.")
@reports
def list_(call: Call, agent_name: str | None, name: str | None, **filters: str | None) -> None:
    """List the agents that can be routed to, and their skills.

    \b
    cub agents list security
    cub agents list --category optimization
    """
    router = _router(call)
    known = [agent for agent in router.agents.values() if agent.skills]
    if name := name or agent_name:
        asked = router.find(name)
        if asked not in known:
            advice = did_you_mean(name, [agent.name for agent in known])
            raise CubError(f"No specialist is named {name}.{advice or ' See `cub agents list`.'}")
        known = [asked]
    filtered = bool(name) or any(filters.values())
    call.show("agents_list", reporting.listing(router, known, **filters), filtered=filtered)


@agents.command()
@click.argument("text", nargs=-1)
@click.option("--task", "task_id", metavar="ID", help="Route this task in place of a text.")
@click.option("--file", help="The file that the problem is in.")
@click.option("--line", type=click.IntRange(0), help="Its line, which is repeated in the result.")
@click.option(
    "--severity",
    type=click.Choice(list(LEVELS), case_sensitive=False),
    metavar="LEVEL",
    help="critical, high, medium, low, info, or a tool's level.",
)
@click.option("--type", help="The kind of problem, such as security. It counts as words.")
@click.option("--code", help="The rule's code, such as S602.")
@click.option("--tool", help="The checker that reported it.")
@click.option("--consensus", is_flag=True, help="Ask for several agents that must agree.")
@click.option("--failed", is_flag=True, help="The specialists have failed: give the generalists.")
@routing_options
@reports
def match(
    call: Call, text: tuple[str, ...], task_id: str | None, batch: str | None, **options: Any
) -> None:
    """Choose the agents for a problem, and say why.

    The scoring is offline. With --online, a model is asked when no agent matches.

    \b
    cub agents match "shell=True allows injection" --severity critical
    cub agents match "Line too long" --code E501 --file src/app.py
    cub agents match --task cub-7k2m9x
    """
    router = _router(call)
    may_call_model(options["offline"], batch, options["online"])
    given = {key: options[key] for key in Problem._fields if options.get(key) is not None}
    problem = Problem(" ".join(text))
    if task_id is not None:
        if text or batch:
            raise MisuseError("Give one of a text, --task ID and --batch FILE.")
        problem = problem_of(load(call.project).resolve(task_id))

    def decide(request: Request) -> dict[str, Any]:
        asked = problem._replace(**{**given, **request})
        asked = asked._replace(file=asked.file and project_path(asked.file, router.root))
        selection = router.route(asked, options["failed"], options["consensus"])
        if options["online"] and not (selection.matched or options["failed"]):
            selection = router.ask_model(asked, selection, options["timeout"])
        if batch is None:
            router.note([selection])
            log_decision(router.project, selection.route.source)
        return {**selection.as_json(), "file": asked.file, "line": asked.line}

    show_routes(call, decide, {"text": problem.text}, batch, view="agents_match")


@agents.command()
@reports
def stats(call: Call) -> None:
    """Show each skill's verified success rate, its adjustment, and the skills that never match.

    \b
    cub agents stats
    """
    call.show("agents_stats", reporting.statistics(Router(call.project), call.project))
