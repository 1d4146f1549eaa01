"""A run as seen from outside: its summary, its status, and one sentence for an overview."""

import time

from cub.agents.base import Reply
from cub.agents.budget import all_priced, any_estimated, cost_of, denied_calls
from cub.base.times import clock
from cub.repo.repository import Repository
from cub.run import history, journal
from cub.run.journal import Journal
from cub.run.state import RunState, TaskState
from cub.store.project import Project
from cub.store.records import Fields

ALIVE = ("running", "waiting")
NEWS_SECONDS = 24 * 3600  # how long a run that came to nothing is mentioned


def state_of(project: Project, run: RunState) -> str:
    if run.ended:
        return "stopped" if run.stopped else "finished"
    if not journal.is_at_work(project):
        return "killed"
    return "waiting" if (run.wait_until or 0) > time.time() else "running"


def can_resume(project: Project, events: Journal) -> bool:
    state = state_of(project, events.run)
    if state != "stopped" or not events.tasks:
        return state == "killed"
    is_own = events.run.branch.endswith(events.name)  # 0.2.0 could work on the user's branch
    return bool(events.run.remote or (is_own and Repository(project).tip_of(events.run.branch)))


def unmerged_commits(project: Project, run: RunState) -> int:
    repo = Repository(project)
    into = f"refs/heads/{run.started_from}" if repo.branch() == run.branch else "HEAD"
    return len(history.unmerged(repo, run.base, run.ref, into))


def row(task: TaskState, replies: list[Reply]) -> Fields:
    keys = ("task", "title", "outcome", "summary", "attempts", "agent", "commit", "saved_ref")
    more = {"cost_usd": cost_of(replies), "denied": denied_calls(replies)}
    return {key: getattr(task, key) for key in (*keys, "question")} | more


def report(project: Project, events: Journal) -> Fields:
    """What is said of git is asked of git now, since the user may have merged or switched."""
    from cub.run.records import replies_in  # `cub status` does without it

    run, replies = events.run, replies_in(events.calls.values())
    state = state_of(project, run)
    now = time.time() if state in ALIVE else run.at
    rows = {key: row(task, replies_in(events.calls_of(key))) for key, task in events.tasks.items()}
    busy = sorted(events.with_outcome(None), key=lambda task: task.slot)
    slots = [
        {"slot": task.slot, "task": task.task, "title": task.title, "stage": task.doing}
        | {"tool": task.tool, "seconds": round(max(now, task.at) - task.taken_at)}
        | {"cost_usd": rows[task.task]["cost_usd"]}
        for task in busy
    ]
    wait = {
        "until": run.wait_until,
        "cause": run.wait_cause,
        "local_time": clock(run.wait_until or 0),
    }
    keys = ("stopped", "still_ready", "already_red", "warnings", "started_from", "branch")
    return {
        "run": events.name,
        "state": state,
        "tasks": [each for each in rows.values() if each["outcome"]],
        "slots": slots,
        "queue": [task.task for task in busy if task.stage == "queued"],
        "wait": wait if state == "waiting" else None,
        **{key: getattr(run, key) for key in (*keys, "records", "log", "decided")},
        "kept_slots": [f"{run.slots_folder}/{t.slot}" for t in events.tasks.values() if t.stranded],
        "jobs": run.options.jobs,
        "shared_branch": run.options.branch,
        "revises": run.revises or None,
        "known_as": run.known_as or events.name,
        "remote": Repository(project).remote(),
        "on_branch": Repository(project).branch() == run.branch,
        "unmerged_commits": unmerged_commits(project, run),
        "resumable": can_resume(project, events),
        "cost_usd": cost_of(replies),
        "cost_incomplete": not all_priced(replies),
        "cost_estimated": any_estimated(replies),
        "budget_usd": run.options.budget,
        "duration_seconds": round(run.earlier_seconds + now - run.began, 1),
    }


def headline(project: Project) -> str | None:
    """Of the latest run, until its work is merged or its branch is gone."""
    if (events := journal.latest(project)) and events.came_to_nothing:
        if events.run.stopped and time.time() - events.run.at < NEWS_SECONDS:
            return "stopped before its first task. `cub run status` says why."
        events = journal.latest_real(project)
    if not events or events.run.decided:
        return None
    state, done = state_of(project, events.run), len(events.with_outcome("done"))
    if state == "waiting":
        state += f" until {clock(events.run.wait_until or 0)}"
    elif state in ("stopped", "finished") and not unmerged_commits(project, events.run):
        return None
    return f"{state}, {done} done on {events.run.branch}. See `cub run status`."
