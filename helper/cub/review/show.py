"""Each task of a run, with its evidence."""

from contextlib import suppress

from cub.agents.budget import all_priced, any_estimated, cost_of
from cub.base.commands import command_line
from cub.base.errors import CubError
from cub.base.files import write_atomic
from cub.repo.repository import Repository
from cub.review.attention import needs_an_eye
from cub.review.finished_run import FinishedRun
from cub.review.names import refs_by_run, undecided
from cub.run import records, status
from cub.run.state import TaskState
from cub.store import changes
from cub.store.records import TASK, Fields
from cub.store.store import Store
from cub.tasks.set_aside import question_of


def review(run: FinishedRun, only: list[str], with_diff: bool) -> Fields:
    if run.tip and not run.decided:
        with suppress(CubError):  # in a sandbox
            write_atomic(run.review_mark, run.tip, durable=False)
    return evidence(run, only, with_diff)


def evidence(run: FinishedRun, only: list[str], with_diff: bool) -> Fields:
    state, replies = status.state_of(run.project, run.run), run.replies()
    is_open = bool(run.tip and not run.decided) and state not in status.ALIVE
    return {
        "run": run.name,
        "state": state,
        "branch": run.branch,
        "cost_usd": cost_of(replies),
        "cost_incomplete": not all_priced(replies),
        "cost_estimated": any_estimated(replies),
        "verify": run.run.options.verify or None,
        "sandbox": run.run.sandboxed,
        "warnings": run.run.warnings,
        "decided": run.decided,
        "awaits_decision": is_open,
        "unmerged_commits": len(run.pending),
        "other_commits": run.other_commits,
        "other_runs": waiting_runs(run.repo, run.store, run.name),
        "tasks": [_task(run, t, with_diff) for k, t in run.tasks.items() if k in only or not only],
    }


def waiting_runs(repo: Repository, store: Store, but: str = "") -> list[str]:
    """The runs whose branches have work that this checkout lacks, the latest first."""
    names = undecided(refs_by_run(repo))
    return [name for name in names if name != but and FinishedRun(repo, store, name).pending]


def _task(run: FinishedRun, task: TaskState, with_diff: bool) -> Fields:
    store, stored = run.store, run.store.tasks.get(task.task)
    lines = [line for line in run.lines if line["id"] == task.task]
    row = {
        "id": task.task,
        **status.row(task, run.replies(task.task)),
        **{key: getattr(task, key) for key in ("files", "checks", "proof", "tests_removed")},
        **{key: getattr(task, key) for key in records.AUTHORS},
        "remarks": list(task.remarks.values()),
        "attention": needs_an_eye(task),
        "criteria": (stored.fields if stored else changes.fold(TASK, lines))["acceptance_criteria"],
        "awaits_answer": bool(task.question and stored and question_of(stored)),
        "follow_ups": [_follow_up(store, each) for each in task.follow_ups],
    }
    row["revisions"] = run.commits_of(task.task)[1:] if task.stage == "done" else []
    shown = run.repo.commit_at(task.commit or task.saved_ref or "")
    if not shown:  # unfinished work stays in the clone that did it
        row["saved_ref"] = None
    if with_diff:
        commits = [shown, *row["revisions"]] if shown and task.files else []
        row["diff"] = "".join(run.repo.diff(f"{commit}^", commit) for commit in commits)
    return row


def _follow_up(store: Store, proposed: Fields) -> Fields:
    """A task with the same title is taken to be this one."""
    title, description = proposed["title"], proposed["description"]
    filed = next((key for key, each in store.tasks.column("title").items() if each == title), None)
    words = [f"--description={description}", "--", title] if description else ["--", title]
    command = None if filed else command_line("task create", *words)
    return proposed | {"command": command, "filed_as": filed}
