"""The state of the whole project: its tasks, its working tree and what it has cost."""

from collections import Counter
from pathlib import Path

from cub.base.git import try_git
from cub.store.records import Fields, Task
from cub.store.store import Store
from cub.tasks import ledger
from cub.tasks.graph import Graph
from cub.tasks.lifecycle import ended_elsewhere
from cub.tasks.report import TaskReport, longest_chains


def git_state(root: Path) -> Fields | None:
    """None outside git. `ahead` and `behind` are None for a branch without an upstream."""
    output = try_git(root, "status", "--porcelain=v2", "--branch", "--", ".")
    if output is None:
        return None
    lines = output.splitlines()
    heads = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
    changed = sum(not line.startswith("#") for line in lines)
    distance = [abs(int(number)) for number in heads.get("branch.ab", "").split()]
    return {
        "current_branch": heads.get("branch.head"),
        "has_uncommitted_changes": changed > 0,
        "uncommitted_paths": changed,
        "ahead": distance[0] if distance else None,
        "behind": distance[1] if distance else None,
    }


def open_epics(graph: Graph) -> list[TaskReport]:
    """Unfinished tasks of type epic, and unfinished parents at the top of their tree."""
    return [
        TaskReport(graph, task)
        for task in graph.unfinished.values()
        if task.type == "epic" or (task.id in graph.children and not task.parents)
    ]


class EpicProgress:
    def __init__(self, epic: TaskReport) -> None:
        self.epic = epic

    def as_json(self) -> Fields:
        return {"id": self.epic.id, "title": self.epic.title, **self.epic.progress._asdict()}


def _held(task: Task) -> Fields:
    note = task.elsewhere or {}
    known = {"id": task.id, "title": task.title, "assignee": task.assignee}
    return known | {"branch": note["branch"], "worktree": note["path"]}


def status(store: Store, graph: Graph) -> Fields:
    statuses = Counter(task.status for task in store.tasks.values())
    total = len(store.tasks)
    epics = sorted(
        open_epics(graph), key=lambda e: (not graph.unfinished_children(e.id), e.priority)
    )
    chains = longest_chains(graph, graph.root_blockers)
    held = [task for task in graph.in_state("in_progress") if task.elsewhere]
    return {
        "task_counts": {
            "total": total,
            **{key: statuses[key] for key in ("open", "in_progress", "deferred", "closed")},
            "blocked_by_hand": statuses["blocked"],
            "completion_percentage": round(100 * statuses["closed"] / total, 1) if total else 0,
        },
        "ready_tasks": graph.counts["ready"],
        "blocked_tasks": graph.counts["blocked"],
        "states": graph.counts,
        "epics": [EpicProgress(epic) for epic in epics],
        "root_blockers": [
            {"id": task.id, "title": task.title, "impact": graph.impact[task.id]}
            for task in graph.root_blockers
        ],
        "critical_path": chains[0] if chains else [],
        "next": next(({"id": task.id, "title": task.title} for task in graph.ready), None),
        "awaiting_merge": [_held(task) for task in held if ended_elsewhere(task)],
        "claimed_elsewhere": [_held(task) for task in held if not ended_elsewhere(task)],
        "other_branches": [
            {"branch": branch, "tasks": count}
            for branch, count in store.lacking_by_branch().items()
        ],
        "git": git_state(store.project.root),
        "ledger": ledger.totals(store.entries),
    }
