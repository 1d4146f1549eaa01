"""The state of the whole project: its tasks, its working tree and what it has cost."""

from collections import Counter
from pathlib import Path

from cub.base.git import try_git
from cub.store.records import Fields, Task
from cub.store.store import Store, in_progress
from cub.tasks import ledger, set_aside
from cub.tasks.graph import Graph
from cub.tasks.holders import ended_elsewhere
from cub.tasks.report import Reports, TaskReport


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


def _epic(graph: Graph, task: Task) -> Fields:
    return {"id": task.id, "title": task.title, **TaskReport(graph, task).progress._asdict()}


def _blocker(graph: Graph, task: Task) -> Fields:
    return {"id": task.id, "title": task.title, "impact": graph.impact[task.id]}


def _held(task: Task) -> Fields:
    note = task.elsewhere or {}
    known = {"id": task.id, "title": task.title, "assignee": task.assignee}
    return known | {"branch": note["branch"], "worktree": note["path"]}


def status(store: Store, graph: Graph) -> Fields:
    statuses, total = Counter(graph.status.values()), len(store.tasks)
    epics = sorted(
        graph.open_epics, key=lambda key: (not graph.open_epics[key], graph.priority[key])
    )
    cancelled = len(graph.cancelled)
    share = (statuses["closed"] - cancelled) / (total - cancelled) if total > cancelled else 0
    held = [task for task in in_progress(store.tasks) if task.elsewhere]
    return {
        "task_counts": {
            "total": total,
            **{key: statuses[key] for key in ("open", "in_progress", "deferred", "closed")},
            "blocked_by_hand": statuses["blocked"],
            "cancelled": cancelled,
            "completion_percentage": round(100 * share, 1),
        },
        "ready_tasks": graph.counts["ready"],
        "blocked_tasks": graph.counts["blocked"],
        "states": graph.counts,
        "epics": Reports(graph, epics, _epic),
        "root_blockers": Reports(graph, graph.root_blockers, _blocker),
        "critical_path": next(iter(graph.chains(graph.root_blockers)), []),
        "next": next(({"id": key, "title": graph.tasks[key].title} for key in graph.ready), None),
        "awaiting_merge": [_held(task) for task in held if ended_elsewhere(task)],
        "claimed_elsewhere": [_held(task) for task in held if not ended_elsewhere(task)],
        "questions": set_aside.questions(store),
        "other_branches": [
            {"branch": branch, "tasks": count}
            for branch, count in store.lacking_by_branch().items()
        ],
        "git": git_state(store.project.root),
        "ledger": ledger.totals(store.entries),
    }
