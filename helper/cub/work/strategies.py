"""Who works on a task, and in what order. Only one agent ever edits at a time."""

from concurrent.futures import ThreadPoolExecutor

from cub.catalog.agents import Agent
from cub.model.reply import Reply
from cub.research.digest import keep_note
from cub.route.agents.router import AgentRouter, Selection, is_finding, problem_of
from cub.store.records import Fields, Task
from cub.work.crew import Crew

CONSENSUS_LABEL = "consensus"
Views = list[tuple[str, str]]


class DisagreementError(Exception):
    """The advisers of a consensus do not agree. The message holds their views."""


def choose(router: AgentRouter, task: Task, last_resort: bool = False) -> Selection:
    consensus = CONSENSUS_LABEL in task.labels and not last_resort
    # The audit labels a finding with the assignee that it chose. That is only an earlier route,
    # which the ledger may have overtaken since. Any other assignee is the user's choice.
    routed = is_finding(task) and task.assignee in task.labels
    assigned = None if routed or last_resort else router.find(task.assignee or "")
    if assigned and not consensus:
        return router.alone(assigned)
    selection = router.route(problem_of(task), failed=last_resort, consensus=consensus)
    is_meant = selection.matched or is_finding(task) or consensus
    return selection if is_meant else router.alone(router.coder)


def work(crew: Crew, team: Selection, context: Fields) -> Reply:
    """Let the team work. The reply is that of the last agent to edit."""
    if team.strategy == "parallel":
        advice = _advise(crew, team.agents, context)
        views = [(name, reply.text) for name, reply in advice if not reply.failure]
    elif team.strategy == "consensus":
        views = _consensus(crew, team.agents, context)
    else:
        return _hand_over(crew, team, context)
    return crew.ask(team.editor, "work", views=views, **context)


def _hand_over(crew: Crew, team: Selection, context: Fields) -> Reply:
    # Advice is of no use unless somebody edits after it.
    order = team.agents if team.agents[-1].can_edit else [*team.agents, team.editor]
    views: Views = []
    for agent in order:
        if agent.can_edit:
            reply = crew.ask(agent, "work", views=views, **context)
        else:
            reply = _advise(crew, [agent], context, views)[0][1]
        if not reply.failure:
            views.append((agent.name, reply.text))
        elif agent.can_edit and reply.failure != "max_turns":
            break
    return reply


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
    raise DisagreementError(" ".join(_position(name, reply) for name, reply in votes))


def _position(name: str, reply: Reply) -> str:
    if not reply.value:
        return f"[{name} gave no view: {reply.problem}]"
    return f"[{name}, {'for' if reply.value['agree'] else 'against'}: {reply.value['advice']}]"
