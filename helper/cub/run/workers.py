"""One attempt's agents: who edits, with which model and in which conversation, and who judges."""

from cub.agents.base import Reply
from cub.catalog.agents import Agent
from cub.route.agents.router import Selection
from cub.run import records, team, worker_report
from cub.run.caller import TaskCaller
from cub.run.change import TaskChange
from cub.run.failures import AttemptError, OvertakenError, UnprovenError
from cub.run.state import TaskState
from cub.store.records import Fields, Task

MAX_REPORT = 3000


def edit(change: TaskChange, caller: TaskCaller, task: Task, context: Fields) -> Reply:
    state, router, models = change.task, caller.router, (change.run.options.model or "").split(",")
    caller.model = models[min(state.failures, len(models) - 1)].strip() or None
    if state.editing or isinstance(context["failure"], OvertakenError | UnprovenError):
        name = (state.editing or state.last_editing or [state.agent or router.coder.name])[0]
        editor = router.coder if name == router.coder.name else router.named(name)
        return _ask_editor(caller, editor, context)
    caller.budget.require_run_money()
    state.attempts = state.failures + 1
    state.checks, state.proof, state.tests_removed, state.approved = {}, None, [], []
    state.reviewer = state.reviewer_model = None
    is_last = 1 < state.attempts == caller.settings["max_attempts"]
    return _build(change, caller, team.choose(router, task, is_last), context)


def _build(change: TaskChange, caller: TaskCaller, chosen: Selection, context: Fields) -> Reply:
    """One edits at a time, and the last to do so is credited."""
    state, views = change.task, list(context.get("views", ()))
    _credit(state, chosen, chosen.editor)
    # A worker that goes on in its conversation has had its advice.
    if [agent.name for agent in chosen.builders] != (state.last_editing or [])[:1]:
        views += team.views_of(caller, chosen, context)
    for agent in chosen.builders:
        if agent.can_edit:
            before = change.commit
            reply = _ask_editor(caller, agent, {**context, "views": views})
            if len(chosen.builders) > 1 and change.has_changed_since(before):
                _credit(state, chosen, agent)
        else:
            [(_, reply)] = team.advise(caller, [agent], context, views)
        if state.question or (agent.can_edit and reply.failure not in (None, "max_turns")):
            break
        views += [] if reply.failure else [(agent.name, reply.text)]
    return reply


def _ask_editor(caller: TaskCaller, agent: Agent, context: Fields) -> Reply:
    """In the agent's own conversation about the task, if it has one."""
    state = caller.task
    name, session = state.editing or (context["failure"] and state.last_editing) or (None, None)
    session = session if name == agent.name else None
    is_retry = bool(session) and not state.editing
    to_read = list(dict.fromkeys([*state.conflicts, *context["to_read"]]))
    values: Fields = {**context, "to_read": to_read}
    reply = caller.ask(agent, "work", session=session, is_retry=is_retry, **values)
    state.follow_ups = worker_report.follow_ups(reply.text, state.follow_ups)
    state.question, state.model = worker_report.question(reply.text), reply.model or state.model
    state.report, state.worker = reply.text[-MAX_REPORT:], reply.host
    return reply


def judge(change: TaskChange, caller: TaskCaller, task: Task, context: Fields) -> None:
    """The verifier comes last, after any others that the project's workflow names."""
    state = change.task
    values = {**context, "change": state, "diff": change.diff_for_verifier(), "digest": ""}
    values["landed"] = change.branch.landed_since(state.base)
    for number, agent in enumerate(team.workflow_of(caller.router, task)[1]):
        tree = change.show_to_checker(is_first=not number)
        reply = caller.ask(agent, "verify", checked=True, tree=tree, **values)
        if reply.failure == "budget":
            caller.budget.require_run_money()
        if reply.failure:
            raise AttemptError(f"The {agent.name} gave no verdict: {reply.problem}.", verified=None)
        state.reviewer, state.reviewer_model = reply.host, reply.model
        summary, unmet = reply.value["summary"], reply.value["unmet"]
        passed = reply.value["passed"] and not unmet
        state.checks[agent.name] = "passed" if passed else "failed"
        state.summary = records.gist(summary)
        if not passed:
            state.refusal = "\n".join([summary, *unmet])
            raise AttemptError(f"The {agent.name} refused it: {state.summary}", state.refusal)


def _credit(state: TaskState, chosen: Selection, author: Agent) -> None:
    own = [s.id for s in chosen.chosen_skills if s.agent == author.name and chosen.credited]
    state.agent, state.agents = author.name, [each.name for each in chosen.agents]
    state.skills, state.strategy = own or chosen.credited, chosen.strategy
