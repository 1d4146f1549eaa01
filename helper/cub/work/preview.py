"""What a run would do, worked out with no model and no change."""

from cub.base.errors import CubError
from cub.route.agents.router import AgentRouter
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.store import load
from cub.tasks.graph import Graph
from cub.work import journal, sizing, speech, strategies, watch
from cub.work.runner import Options, in_scope
from cub.work.worktree import Worktree


def preview(project: Project, options: Options) -> Fields:
    store, settings = load(project), project.settings["run"]
    graph, parked = Graph(store.tasks), speech.set_aside(store)
    offered = in_scope(graph, options, graph.ready)
    ready = [task for task in offered if task.id not in parked]
    for task_id in options.task:
        # One that waits only for others of those named becomes ready on the way.
        waits = set(graph.waits(task_id))
        if graph.state[task_id] != "ready" and not (waits and waits <= set(options.task)):
            reason = graph.why_not_ready(task_id)
            raise CubError(f"{task_id} is not ready: it {reason}. See `cub task ready`.")
    open_work = [
        key for key, status in graph.status.items() if status == "open" and graph.is_work[key]
    ]
    waiting = len(in_scope(graph, options, open_work)) - len(offered)
    if options.once:
        ready, waiting = ready[:1], 0
    last = journal.to_resume(project)
    held = last.with_outcome("paused") if last and watch.can_resume(project, last) else []
    paused = {task["task"] for task in held if task["saved"]}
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
        "jobs": options.jobs,
        "setup": options.setup or None,
        "until": options.until,
        "max_usage": options.max_usage,
        "paused": [task.id for task in ready if task.id in paused],
        "set_aside": [
            {key: parked[task.id][key] for key in ("task", "run", "summary")}
            for task in offered
            if task.id in parked
        ],
        "closed_but_unmerged": _closed_but_unmerged(project),
        "obstacle": _obstacle(project, options),
    }


def _closed_but_unmerged(project: Project) -> str | None:
    """The last run's branch, if its closes had to go to the checkout ahead of its code."""
    last = journal.latest_real(project)
    if not (last and last.run["records"] == "checkout" and last.with_outcome("done")):
        return None
    return last.run["branch"] if watch.unmerged_commits(project, last) else None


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


def _obstacle(project: Project, options: Options) -> str | None:
    if journal.unfinished(project):
        return "Another run is at work here, or was killed. `cub run status` says which."
    try:
        Worktree(project).require_startable(in_place=not options.jobs)
    except CubError as error:
        return str(error)
    return None
