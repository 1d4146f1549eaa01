"""A run as seen from outside: its summary, its status, and one sentence for an overview."""

import time

from cub.base.git import try_git
from cub.store.project import Project
from cub.store.records import Fields
from cub.work import journal
from cub.work.journal import Journal

ALIVE = ("running", "waiting")
NEWS_SECONDS = 24 * 3600  # how long a run that came to nothing is mentioned


def clock(moment: float) -> str:
    today = time.localtime(moment)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M" if today else "%a %H:%M", time.localtime(moment))


def _state(project: Project, run: Fields) -> str:
    if run["ended"]:
        return "stopped" if run["stopped"] else "finished"
    if not journal.is_at_work(project):
        return "killed"
    return "waiting" if (run["wait_until"] or 0) > time.time() else "running"


def can_resume(project: Project, events: Journal) -> bool:
    state, branch = _state(project, events.run), events.run["branch"]
    if state != "stopped" or not events.tasks:
        return state == "killed"
    return not branch or bool(try_git(project.root, "show-ref", f"refs/heads/{branch}"))


def unmerged_commits(project: Project, events: Journal) -> int:
    ahead = f"HEAD..refs/heads/{events.run['branch']}"
    return int(try_git(project.root, "rev-list", "--count", ahead, "--") or 0)


def report(project: Project, events: Journal) -> Fields:
    """What is said of git is asked of git now, since the user may have merged or switched."""
    from cub.work import account  # `cub status` does without it

    run, replies = events.run, account.replies_in(events.calls.values())
    state, branch = _state(project, run), run["branch"]
    now = time.time() if state in ALIVE else run["at"]
    here = (try_git(project.root, "branch", "--show-current") or "").strip()
    slots = [
        {key: task[key] for key in ("slot", "task", "title", "stage", "tool")}
        | {"seconds": round(max(now, task["at"]) - task["taken_at"])}
        | {"cost_usd": account.row(events, task)["cost_usd"]}
        for task in sorted(events.with_outcome(None), key=lambda task: task["slot"])
    ]
    wait = {"until": run["wait_until"], "cause": run["wait_cause"]} if state == "waiting" else None
    return {
        "run": events.name,
        "state": state,
        "tasks": [account.row(events, task) for task in events.tasks.values() if task["outcome"]],
        "slots": slots,
        "queue": [slot["task"] for slot in slots if slot["stage"] == "queued"],
        "wait": wait and {**wait, "local_time": clock(wait["until"])},
        **{key: run[key] for key in ("stopped", "still_ready", "already_red", "started_from")},
        **{key: run[key] for key in ("branch", "records", "log")},
        "jobs": run["options"]["jobs"],
        "on_branch": here == branch,
        "unmerged_commits": unmerged_commits(project, events),
        "resumable": can_resume(project, events),
        "cost_usd": account.cost_of(replies),
        "cost_incomplete": not account.all_priced(replies),
        "budget_usd": run["options"]["budget"],
        "duration_seconds": round(run["earlier_seconds"] + now - run["began"], 1),
    }


def headline(project: Project) -> str | None:
    """Of the latest run, until its work is merged or its branch is gone."""
    if (events := journal.latest(project)) and journal.came_to_nothing(events):
        if events.run["stopped"] and time.time() - events.run["at"] < NEWS_SECONDS:
            return "stopped before its first task. `cub run status` says why."
        events = journal.latest_real(project)
    if not events:
        return None
    state, done = _state(project, events.run), len(events.with_outcome("done"))
    if state == "waiting":
        state += f" until {clock(events.run['wait_until'])}"
    elif state in ("stopped", "finished") and not unmerged_commits(project, events):
        return None
    return f"{state}, {done} done on {events.run['branch']}. See `cub run status`."
