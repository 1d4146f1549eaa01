"""Who holds a task: someone here, or another worktree, branch or clone."""

from functools import cache
from pathlib import Path

from cub.base import times
from cub.base.text import one_line
from cub.store.changes import fold
from cub.store.index import Index
from cub.store.project import Project
from cub.store.records import TASK, Fields, Task
from cub.store.store import Store, in_progress

SECONDS_PER_HOUR = 3600
BRANCH_WIDTH = 60


def ended_elsewhere(task: Task) -> bool:
    """Whether another worktree or branch has closed or deleted it, and so it awaits a merge."""
    return task.elsewhere is not None and task.elsewhere["state"] in ("closed", "deleted")


def whereabouts(note: Fields) -> str:
    """Where a task's `elsewhere` happened, as words that follow a verb."""
    branch = note["branch"] and f"on the branch {note['branch']}"
    worktree = not note["committed"] and note["path"] and f"in the worktree {note['path']}"
    return " ".join(words for words in (branch, worktree) if words)


def standing_elsewhere(task: Task) -> str | None:
    """For a table: what another branch or worktree has done with the task."""
    if not (note := task.elsewhere):
        return None
    place = f"on {one_line(note['branch'], BRANCH_WIDTH)}" if note["branch"] else "in a worktree"
    if note["state"] == "created":
        return f"{task.status.replace('_', ' ')}, only {place}"
    state = "done" if note["state"] == "closed" else note["state"]
    return f"{state} {place}" + ", awaiting merge" * ended_elsewhere(task)


def holder(task: Task) -> str:
    """Who has a task that is in progress, as words that follow its id."""
    note = task.elsewhere
    if note and ended_elsewhere(task):
        return f"was {note['state']} {whereabouts(note)}, which is not merged here yet"
    since = f" since {task.claimed_at}" if task.claimed_at else ""
    where = f" {whereabouts(note)}".rstrip() if note else ""
    return f"is already claimed by {task.assignee or 'someone'}{since}{where}"


def claimants(store: Store, task: Task) -> list[str]:
    """All who hold a task. They are several only if they claimed it on separate branches."""
    if not (theirs := store.branches.claims.get(task.id)):
        return task.claimants
    lines = sorted(store.history(TASK, task.id) + theirs, key=lambda line: line["clock"])
    return list(fold(TASK, lines)["claimants"])


def abandoned(store: Store) -> list[tuple[Task, str, str]]:
    """Tasks held by work that no branch or worktree has now: why, and the command that frees each.

    They are not freed unasked, since the work may have been merged upstream and not pulled yet.
    """
    index_at = cache(lambda path: Index(Project(Path(path))))
    found = []
    for task in in_progress(store.tasks):
        if not (note := task.elsewhere) or note["committed"] or not note["path"]:
            continue
        folder = Project(Path(note["path"])).changes
        if not (folder / str(note.get("file"))).exists() and (
            not folder.exists() or index_at(note["path"]).status_clock(task.id) < note["clock"]
        ):
            command = "task reopen" if ended_elsewhere(task) else "task release"
            found.append((task, f"{note['state']} by work that is gone ({note['path']})", command))
    return found


def stale_claims(store: Store) -> list[tuple[Task, str]]:
    """Claims that are older than the settings allow, each with its age, oldest first."""
    limit = store.project.settings["tasks"]["stale_claim_hours"]
    stale = []
    for task in in_progress(store.tasks):
        if not ended_elsewhere(task):
            seconds = times.seconds_since(task.claimed_at or task.fields["updated_at"])
            if seconds is not None and seconds / SECONDS_PER_HOUR > limit:
                stale.append((task, seconds))
    return [(task, times.duration(age)) for task, age in sorted(stale, key=lambda pair: -pair[1])]
