"""What a run would do, worked out with no model and no change."""

from cub.base.errors import CubError
from cub.route.agents.router import AgentRouter
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.store import load
from cub.tasks.graph import Graph
from cub.work import journal, sizing, strategies
from cub.work.runner import Options, in_scope
from cub.work.worktree import Worktree


def preview(project: Project, options: Options) -> Fields:
    graph, settings = Graph(load(project).tasks), project.settings["run"]
    ready = in_scope(graph, options, graph.ready)
    if options.task and not ready:
        reason = graph.why_not_ready(options.task)
        raise CubError(f"{options.task} is not ready: it {reason}. See `cub task ready`.")
    open_work = [task for task in graph.tasks.values() if task.status == "open" and task.is_work]
    waiting = len(in_scope(graph, options, open_work)) - len(ready)
    if options.once:
        ready, waiting = ready[:1], 0
    router = AgentRouter(project)
    return {
        "ready": len(ready),
        "waiting": waiting,
        "tasks": [_forecast(project, router, task) for task in ready],
        "budget_usd": options.budget,
        "task_budget_usd": min(options.budget, settings["task_budget_usd"]),
        "max_attempts": settings["max_attempts"],
        "task_minutes": settings["task_minutes"],
        "verify": options.verify or None,
        "new_branch": not options.use_current_branch,
        "obstacle": _obstacle(project),
    }


def _forecast(project: Project, router: AgentRouter, task: Task) -> Fields:
    verdict, team = sizing.by_counting(task, project.settings), strategies.choose(router, task)
    clear = "split" if verdict.should_split else "pass"
    return {
        "id": task.id,
        "title": task.title,
        "gate": clear if verdict.source == "rule" else "model",
        "agents": [agent.name for agent in team.agents],
        "strategy": team.strategy,
    }


def _obstacle(project: Project) -> str | None:
    if journal.is_open(project):
        return "Another run is at work here, or was killed. `cub doctor` says which."
    try:
        return Worktree(project).obstacle()
    except CubError as error:
        return str(error)
