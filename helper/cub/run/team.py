"""Who works on a task, in what order, and what its advisers say."""

from concurrent.futures import ThreadPoolExecutor

from cub.agents.base import Reply
from cub.agents.caller import Caller
from cub.catalog.agents import Agent
from cub.catalog.briefs import DEFAULT_WORKFLOW, find_workflows
from cub.research.digest import keep_note
from cub.route.agents.router import CODER, AgentRouter, Selection, is_finding, problem_of
from cub.route.briefs import Briefs
from cub.run.failures import SetAsideError
from cub.store.records import Fields, Task

CONSENSUS_LABEL = "consensus"
VERIFIER = "verifier"
Views = list[tuple[str, str]]


def chosen_by_user(task: Task) -> str | None:
    """The audit labels a finding with the assignee that it chose, which is only an old route."""
    return None if is_finding(task) and task.assignee in task.labels else task.assignee


def choose(router: AgentRouter, task: Task, last_resort: bool = False) -> Selection:
    consensus = CONSENSUS_LABEL in task.labels and not last_resort
    assigned = router.find(name) if (name := chosen_by_user(task)) else None
    if assigned and not (consensus or last_resort):
        return router.alone(assigned)
    if is_finding(task):
        return router.route(problem_of(task), failed=last_resort, consensus=consensus)
    builders = [assigned] if assigned and not last_resort else workflow_of(router, task)[0]
    # A specialist's word in a request, such as "import contacts", says little about the work.
    if not consensus:
        return router.advised(router.alone(builders[0]), builders)
    return router.advised(router.route(problem_of(task), consensus=True), builders)


def workflow_of(router: AgentRouter, task: Task) -> tuple[list[Agent], list[Agent]]:
    """Who builds and who checks, by the agents that follow the planners in the task's workflow."""
    usual = [CODER, VERIFIER]
    after = {
        name: [agent for agent in flow.agents[len(flow.planners) :] if agent != "issue-creator"]
        for name, flow in find_workflows(router.root)[0].items()
    }
    names = usual
    if not is_finding(task) and any(agents not in (usual, []) for agents in after.values()):
        briefs = Briefs(router.place)
        work = briefs.match(f"{task.title}\n{task.fields['description']}")
        labelled = (briefs.briefs.get(f"{word}-brief") for word in (*task.labels, task.type))
        brief = next(filter(None, labelled), work.brief if work.route.confident else None)
        names = after[briefs.workflow_of(brief).name if brief else DEFAULT_WORKFLOW]
    agents = [router.coder if name == CODER else router.named(name) for name in names]
    last = max((at for at, agent in enumerate(agents, 1) if agent.can_edit), default=0)
    checkers = [agent for agent in agents[last:] if agent.name != VERIFIER]
    builders = [agent for agent in agents[:last] if agent.name != VERIFIER]
    return builders or [router.coder], [*checkers, router.named(VERIFIER)]


def views_of(caller: Caller, team: Selection, context: Fields) -> Views:
    """What the team's advisers say before anybody edits."""
    if team.strategy == "consensus":
        return _consensus(caller, team.advisers, context)
    advice = advise(caller, team.advisers, context)
    return [(name, reply.text) for name, reply in advice if not reply.failure]


def advise(
    caller: Caller,
    agents: list[Agent],
    context: Fields,
    views: Views | None = None,
    vote: bool = False,
) -> list[tuple[str, Reply]]:
    """Ask read-only advisers, all at once. They split the money evenly with whoever edits."""
    most, within = caller.budget.left / (len(agents) + 1), caller.seconds_left / 2

    def ask(agent: Agent) -> tuple[str, Reply]:
        values = {**context, "views": views or [], "vote": vote}
        reply = caller.ask(agent, "advise", checked=vote, most=most, within=within, **values)
        if reply.failure:
            caller.say(f"no advice from {agent.name}, as {reply.problem}")
        advice = reply.value["advice"] if reply.value else reply.text
        keep_note(caller.project, caller.subject, agent.name, advice)
        return agent.name, reply

    with ThreadPoolExecutor(max(1, len(agents))) as pool:
        return list(pool.map(ask, agents))


def _consensus(caller: Caller, agents: list[Agent], context: Fields) -> Views:
    """The best match proposes and the others judge, since separate yeses might mean two plans."""
    votes = advise(caller, agents[:1], context, vote=True)
    proposal = [(name, reply.value["advice"]) for name, reply in votes if reply.value]
    votes += advise(caller, agents[1:], context, proposal, vote=True)
    if all(reply.value and reply.value["agree"] for _, reply in votes):
        return [(name, reply.value["advice"]) for name, reply in votes]
    positions = " ".join(_position(name, reply) for name, reply in votes)
    raise SetAsideError(f"The advisers do not agree. {positions}")


def _position(name: str, reply: Reply) -> str:
    if not reply.value:
        return f"[{name} gave no view: {reply.problem}]"
    return f"[{name}, {'for' if reply.value['agree'] else 'against'}: {reply.value['advice']}]"
