"""A run as several branches: one for each task with its dependants, made anew on the base."""

import re

from cub.base.errors import CubError
from cub.base.text import first_few
from cub.repo.commits import tasks_named
from cub.repo.repository import task_ref
from cub.review.finished_run import FinishedRun
from cub.review.reject import with_dependants
from cub.sharing.origin import Origin

PREFIX = "cub-part-"


def published(run: FinishedRun, origin: Origin) -> list[str]:
    """A part's name ends as the run's does, so `merged` takes it for a copy."""
    return [b for b in origin.tips if re.fullmatch(f"{PREFIX}.+-{re.escape(run.name)}", b)]


def split(run: FinishedRun, origin: Origin, base: str, pending: list[str]) -> dict[str, list[str]]:
    """The commits of each part, by its branch. A part that is published keeps its tasks."""
    named = {commit: tasks_named(message) for commit, message in run.commits.items()}
    records = [commit for commit in pending if not named[commit]]
    if others := [c[:7] for c in records if run.repo.changed(f"{c}^", c)]:
        raise CubError(
            f"{run.branch} has commits that are no task's ({first_few(others)}), so it cannot be "
            "split. Publish it without --each."
        )
    log = ("log", "--format=%B", f"^{origin.tips[base]}")
    groups = {
        branch: set(tasks_named(run.repo.git(*log, origin.tips[branch], "--")))
        for branch in published(run, origin)
    }
    for key in (key for key in run.done if run.done[key].commit in pending):
        family = set(with_dependants(run, {key: ""}))
        joined = [branch for branch, tasks in groups.items() if tasks & family]
        groups[next(iter(joined), _name(run, key))] = family.union(*map(groups.pop, joined))
    parts = {b: [c for c in pending if tasks & set(named[c])] for b, tasks in groups.items()}
    parts = {b: parts[b] for commit in pending for b in parts if commit in parts[b]}  # oldest first
    # What the run left undone must be merged too, for it to be over.
    for first in list(parts)[:1]:
        parts[first] = [commit for commit in pending if commit in (*parts[first], *records)]
    return parts


def _name(run: FinishedRun, task_id: str) -> str:
    return f"{PREFIX}{task_ref('', task_id).rpartition('/')[2]}-{run.name}"
