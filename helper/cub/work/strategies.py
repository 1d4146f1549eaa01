"""Who works on a task, and in what order. Only one agent ever edits at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from cub.catalog.agents import Agent
from cub.catalog.briefs import DEFAULT_WORKFLOW, find_workflows
from cub.model.reply import Reply
from cub.research.digest import keep_note
from cub.route.agents.router import CODER, AgentRouter, Selection, is_finding, problem_of
from cub.route.briefs import Briefs
from cub.store.records import Fields, Task
from cub.work.crew import Crew

CONSENSUS_LABEL = "consensus"
VERIFIER = "verifier"
Views = list[tuple[str, str]]


class DisagreementError(Exception):
    """The advisers of a consensus do not agree. The message holds their views."""


def chosen_by_user(task: Task) -> bool:
    """The audit labels a finding with the assignee that it chose, which is only an old route."""
    return bool(task.assignee) and not (is_finding(task) and task.assignee in task.labels)


def choose(router: AgentRouter, task: Task, last_resort: bool = False) -> Selection:
    consensus = CONSENSUS_LABEL in task.labels and not last_resort
    assigned = router.find(task.assignee or "") if chosen_by_user(task) else None
    if assigned and not (consensus or last_resort):
        return router.alone(assigned)
    selection = router.route(problem_of(task), failed=last_resort, consensus=consensus)
    if is_finding(task):
        return selection
    # A specialist's word in a request, such as "import contacts", says little about the work.
    builders = [assigned] if assigned and not last_resort else workflow_of(router, task)[0]
    return router.advised(selection, builders)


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


def work(
    crew: Crew, team: Selection, context: Fields, state: Callable[[], str]
) -> tuple[Reply, Agent]:
    """Let the team work. Returns the last editor's reply, and the last to change the `state`."""
    views: Views = []
    if team.strategy == "consensus":
        views = _consensus(crew, team.advisers, context)
    elif team.advisers:
        advice = _advise(crew, team.advisers, context)
        views = [(name, reply.text) for name, reply in advice if not reply.failure]
    author, several = team.editor, len(team.builders) > 1
    for agent in team.builders:
        if agent.can_edit:
            before = several and state()
            reply = crew.ask(agent, "work", views=views, **context)
            author = agent if several and state() != before else author
        else:
            reply = _advise(crew, [agent], context, views)[0][1]
        if not reply.failure:
            views.append((agent.name, reply.text))
        elif agent.can_edit and reply.failure != "max_turns":
            break
    return reply, author


def _advise(
    crew: Crew, agents: list[Agent], context: Fields, views: Views | None = None, vote: bool = False
) -> list[tuple[str, Reply]]:
    """Ask read-only advisers, all at once. They split the money evenly with whoever edits."""
    most, within = crew.budget.left / (len(agents) + 1), crew.seconds_left / 2

    def ask(agent: Agent) -> tuple[str, Reply]:
        values = {**context, "views": views or [], "vote": vote}
        reply = crew.ask(agent, "advise", checked=vote, most=most, within=within, **values)
        if reply.failure:
            crew.progress.say(f"{crew.subject}: no advice from {agent.name}, as {reply.problem}")
        advice = reply.value["advice"] if reply.value else reply.text
        keep_note(crew.project, crew.subject, agent.name, advice)
        return agent.name, reply

    with ThreadPoolExecutor(max(1, len(agents))) as pool:
        return list(pool.map(ask, agents))


def _consensus(crew: Crew, agents: list[Agent], context: Fields) -> Views:
    """The best match proposes and the others judge, since separate yeses might mean two plans."""
    votes = _advise(crew, agents[:1], context, vote=True)
    proposal = [(name, reply.value["advice"]) for name, reply in votes if reply.value]
    votes += _advise(crew, agents[1:], context, proposal, vote=True)
    if all(reply.value and reply.value["agree"] for _, reply in votes):
        return [(name, reply.value["advice"]) for name, reply in votes]
    positions = " ".join(_position(name, reply) for name, reply in votes)
    raise DisagreementError(f"The advisers do not agree. {positions}")


def _position(name: str, reply: Reply) -> str:
    if not reply.value:
        return f"[{name} gave no view: {reply.problem}]"
    return f"[{name}, {'for' if reply.value['agree'] else 'against'}: {reply.value['advice']}]"
