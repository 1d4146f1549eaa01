"""From a request to a plan: the brief, the research, the workflow's agents, the issue creator."""

from cub.base.errors import CubError
from cub.model.reply import Reply
from cub.research.digest import for_text
from cub.route.briefs import Briefs, Work
from cub.route.stats import log_decision
from cub.store.records import Fields
from cub.work.crew import Crew
from cub.work.plans import graph_fault

# Kept back from the earlier stages, whose findings are worth nothing without the last.
CREATOR_SHARE = 0.3
PLAN_TRIES = 2


def draft(crew: Crew, request: str, quick: bool, research: bool) -> tuple[Work, Fields]:
    work = _route(crew, request)
    context: Fields = {
        "request": request,
        "brief": work.brief,
        "digest": for_text(crew.project, request) if research else "",
    }
    stages = [] if quick else [crew.find(name) for name in work.workflow.planners]
    findings: list[tuple[str, str]] = []
    for agent in stages:
        spare = crew.budget.left - crew.budget.cap * CREATOR_SHARE
        within = crew.seconds_left - crew.seconds * CREATOR_SHARE
        # Only a stage's final reply goes on, so the critic never sees how the author reasoned.
        reply = crew.ask(agent, "stage", most=spare, within=within, findings=findings, **context)
        if reply.failure:
            crew.say(f"going on without {agent.name}, as {reply.problem}")
        else:
            findings.append((agent.name, reply.text))
    return work, _ask_for_tasks(crew, {**context, "findings": findings})


def _route(crew: Crew, request: str) -> Work:
    timeout = crew.project.settings["model"]["loop_timeout_seconds"]
    work = Briefs(crew.project).match(request, online=True, timeout=timeout)
    log_decision(crew.project, work.route)
    crew.budget.charge(Reply(cost_usd=work.route.cost_usd or 0.0), 0.0)
    guess = "" if work.route.confident else " (a guess)"
    crew.say(f"{work.route.choice}{guess}, workflow {work.workflow.name}")
    return work


def _ask_for_tasks(crew: Crew, context: Fields) -> Fields:
    creator, fault = crew.find("issue-creator"), None
    for _ in range(PLAN_TRIES):
        reply = crew.ask(creator, "plan", checked=True, fault=fault, **context)
        if reply.failure:
            raise CubError(
                f"The issue creator gave no plan, so nothing was created: {reply.problem}. "
                f"What the agents found is in {crew.log}."
            )
        plan: Fields = reply.value
        if not (fault := graph_fault(plan)):
            return plan
    raise CubError(f"The plan is invalid, so nothing was created: {fault}. Try again.")
