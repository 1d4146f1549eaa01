"""What a run would do, worked out with no model and no change."""

from cub.base.errors import CubError
from cub.planning import sizing
from cub.repo.repository import Repository, hosts_of
from cub.route.agents.router import AgentRouter
from cub.run import journal, status, team
from cub.run.scope import Scope
from cub.run.state import Options
from cub.store.branches import BY_A_RUN
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.store import load
from cub.tasks import set_aside
from cub.tasks.graph import Graph


def preview(project: Project, options: Options) -> Fields:
    store, settings = load(project), project.settings["run"]
    graph = Graph(store.tasks)
    scope = Scope(project, options)
    ready = scope.of(graph, graph.ready)
    left = [] if options.task else scope.asked_for(graph, graph.ready)
    for task_id in options.task:
        # One that waits only for others of those named becomes ready on the way.
        waits = set(graph.waits(task_id))
        if graph.state[task_id] != "ready" and not (waits and waits <= set(options.task)):
            reason = graph.why_not_ready(task_id)
            raise CubError(f"{task_id} is not ready: it {reason}. See `cub task ready`.")
    open_work = [key for key, word in graph.status.items() if word == "open" and graph.is_work[key]]
    waiting = len(scope.of(graph, open_work)) - len(ready)
    if options.once:
        ready, waiting = ready[:1], 0
    last = journal.to_resume(project)
    held = last.with_outcome("paused") if last and status.can_resume(project, last) else []
    paused = {task.task for task in held if task.saved or task.stranded}
    router = AgentRouter(project)
    return {
        "ready": len(ready),
        "waiting": waiting,
        "left_to_people": [task.id for task in left if not scope.is_free(task)],
        "label": scope.label,
        "without_label": sum(not scope.has_label(task) for task in left),
        "tasks": [_forecast(project, router, task) for task in ready],
        "budget_usd": options.budget,
        "task_budget_usd": min(options.budget, settings["task_budget_usd"]),
        "max_attempts": settings["max_attempts"],
        "task_minutes": settings["task_minutes"],
        "verify": options.verify or None,
        "new_branch": not options.branch,
        "shared_branch": options.branch,
        "accept": options.accept,
        "sandbox": not options.no_sandbox,
        **_network(project, options),
        "worker": options.worker,
        "reviewer": options.reviewer,
        "jobs": options.jobs,
        "setup": options.setup or None,
        "until": options.until,
        "max_usage": options.max_usage,
        "paused": [task.id for task in ready if task.id in paused],
        "set_aside": [
            {"task": task.id, "run": found["branch"].rpartition("run-")[2]}
            | {"summary": found["note"].removeprefix(BY_A_RUN)}
            for task in scope.of(graph, graph.in_state("deferred"))
            if (found := set_aside.on_branch(task))
        ],
        "closed_but_unmerged": _closed_but_unmerged(project),
        "obstacle": _obstacle(project),
    }


def _network(project: Project, options: Options) -> Fields:
    """The hosts that agents may reach once the run has a yes, or None for all."""
    if not (hosts := hosts_of(project, options.no_sandbox)):
        return {"hosts": None, "learns_hosts": False}
    return {"hosts": sorted(hosts.wanted), "learns_hosts": hosts.learnt.setup != options.setup}


def _closed_but_unmerged(project: Project) -> str | None:
    """The last run's branch, if it has unmerged work whose records git would not take."""
    last = journal.latest_real(project)
    if not (last and last.run.records == "checkout" and last.with_outcome("done")):
        return None
    return last.run.branch if status.unmerged_commits(project, last.run) else None


def _forecast(project: Project, router: AgentRouter, task: Task) -> Fields:
    verdict, chosen = sizing.before_work(task, project.settings), team.choose(router, task)
    clear = "split" if verdict.should_split else "pass"
    return {
        "id": task.id,
        "title": task.title,
        "gate": clear if verdict.source == "rule" else "model",
        "agents": [agent.name for agent in chosen.agents],
        "strategy": chosen.strategy,
    }


def _obstacle(project: Project) -> str | None:
    if journal.unfinished(project):
        return "Another run is at work here, or was killed. `cub run status` says which."
    try:
        Repository(project).require_startable()
    except CubError as error:
        return str(error)
    return None
