"""From a request to a plan: the brief, the research, the workflow's agents, the issue creator."""

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from cub.agents.base import Reply
from cub.agents.budget import cost_of
from cub.agents.caller import Caller
from cub.base.errors import CubError
from cub.base.files import write_atomic
from cub.catalog.agents import Agent
from cub.planning.plans import fault_of
from cub.planning.revision import for_planners
from cub.repo.trees import Tree
from cub.research.digest import for_text
from cub.route.agents.router import AgentRouter
from cub.route.briefs import Briefs, Work
from cub.route.stats import log_decision
from cub.store.records import Fields
from cub.store.store import load

# Kept back from the earlier stages, whose findings are worth nothing without the last.
CREATOR_SHARE = 0.3
PLAN_TRIES = 2
Scratch = Callable[[], AbstractContextManager[Tree | None]]


def find_agent(caller: Caller, name: str) -> Agent:
    return AgentRouter(caller.project).named(name if caller.project_settings else f"cub:{name}")


def draft(
    caller: Caller,
    request: str,
    epic: str | None,
    quick: bool,
    research: bool,
    scratch_copy: Scratch,
) -> Fields:
    """The plan, with how it was made."""
    work = _route(caller, request)
    context: Fields = {
        "request": request,
        "brief": work.brief,
        "present": for_planners(load(caller.project), epic) if epic else [],
        "digest": for_text(caller.project, request) if research else "",
    }
    stages = [] if quick else [find_agent(caller, name) for name in work.workflow.planners]
    findings: list[tuple[str, str]] = []
    for number, agent in enumerate(stages, 1):
        # Only a stage's final reply goes on, so the critic never sees how the author reasoned.
        is_last = number == len(stages)
        known = {**context, "findings": findings, "is_last": is_last}
        reply = _ask_stage(caller, agent, scratch_copy, known)
        if reply.failure:
            caller.say(f"going on without {agent.name}, as {reply.problem}")
        else:
            findings = [*(() if is_last else findings), (agent.name, reply.text)]
    return _ask_for_tasks(caller, epic, {**context, "findings": findings}) | {
        "brief": work.brief.name if work.brief else None,
        "workflow": work.workflow.name,
        "cost_usd": cost_of(caller.budget.replies),
    }


def _ask_stage(caller: Caller, agent: Agent, scratch_copy: Scratch, context: Fields) -> Reply:
    runs_commands = any(tool.startswith("Bash") for tool in agent.tools or ())
    with ExitStack() as stack:
        with caller.off_the_clock():
            tree = stack.enter_context(scratch_copy()) if runs_commands else None
        spare = caller.budget.left - caller.budget.cap * CREATOR_SHARE
        within = caller.seconds_left - caller.seconds * CREATOR_SHARE
        return caller.ask(agent, "stage", most=spare, within=within, tree=tree, **context)


def _route(caller: Caller, request: str) -> Work:
    timeout = caller.project.settings["model"]["loop_timeout_seconds"]
    work = Briefs(caller.project).match(request, online=True, timeout=timeout)
    log_decision(caller.project, work.route)
    caller.budget.charge(Reply(cost_usd=work.route.cost_usd or 0.0), 0.0)
    guess = "" if work.route.confident else " (a guess)"
    caller.say(f"{work.route.choice}{guess}, workflow {work.workflow.name}")
    return work


def _ask_for_tasks(caller: Caller, epic: str | None, context: Fields) -> Fields:
    creator, fault = find_agent(caller, "issue-creator"), None
    file = caller.log.with_suffix(".plan.json")
    for _ in range(PLAN_TRIES):
        reply = caller.ask(creator, "plan", checked=True, fault=fault, **context)
        if reply.failure:
            raise CubError(
                f"The issue creator gave no plan, so nothing was created: {reply.problem}. "
                f"What the agents found is in {caller.log}."
            )
        plan: Fields = reply.value
        write_atomic(file, json.dumps(plan, indent=2) + "\n")  # it is paid for, valid or not
        if not (fault := fault_of(caller.project, plan, epic)):
            return plan | {"saved": os.path.relpath(file)}
    raise CubError(
        f"The plan is invalid, so nothing was created: {fault}. "
        f"Mend {os.path.relpath(file)} and pass it to --from, or try again."
    )
