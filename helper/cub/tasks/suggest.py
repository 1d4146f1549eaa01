"""What to do next: actions from the graph, the claims, the epics, git and the ledger."""

import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from cub.base.commands import command_line
from cub.base.git import user_name
from cub.store.records import Fields
from cub.store.store import Store, in_progress
from cub.tasks.graph import HOLDING, URGENT, Graph
from cub.tasks.holders import abandoned, ended_elsewhere, stale_claims, whereabouts
from cub.tasks.status import git_state

CATEGORIES = ("task", "claim", "epic", "git", "ledger", "health")
# Each further action of one kind loses this much, so that a short list shows several kinds.
REPEAT_PENALTY = 12


class Kind(NamedTuple):
    action: str
    category: str
    score: int
    command: str  # a command of cub, which gets the task's id; without a task, a whole line


REPAIR = Kind("Repair", "health", 100, "cub doctor --fix")
START_URGENT = Kind("Start", "task", 95, "task claim")
CLOSE_BLOCKER = Kind("Close", "epic", 90, "task close")
FREE = Kind("Free", "claim", 88, "task release")
MERGE = Kind("Merge", "git", 86, "git merge")
CONTINUE = Kind("Continue", "claim", 85, "task show")
START = Kind("Start", "task", 80, "task claim")
REVIEW = Kind("Review", "ledger", 74, "ledger show")
UNTANGLE = Kind("Break a cycle", "health", 66, "cub doctor")
CLOSE_EPIC = Kind("Close", "epic", 64, "task close")
RELEASE = Kind("Release", "claim", 60, "task release")
RESUME = Kind("Reopen", "task", 58, "task reopen")
PULL = Kind("Pull", "git", 54, "git pull")
COMMIT = Kind("Commit", "git", 50, "git status")
PUSH = Kind("Push", "git", 45, "git push")
PLAN = Kind("Plan", "epic", 40, "plan --epic")
LEAVE = Kind("Leave", "claim", 20, "task show")
ADD = Kind("Add work", "task", 70, 'cub task create "Describe the next piece of work"')


class Suggestion(NamedTuple):
    kind: Kind
    task: str | None
    reason: str  # nothing for a ready task: there can be thousands, and few are shown
    score: int

    def described(self, graph: Graph) -> Fields:
        kind, task = self.kind, self.task
        return {
            "action": kind.action,
            "category": kind.category,
            "target": task,
            "title": task and graph.tasks[task].title,
            "reason": self.reason or _why_start(graph, task or ""),
            "score": self.score,
            "command": command_line(kind.command, task) if task else kind.command,
        }


Actions = Iterator[tuple[Kind, str | None, str]]


def _why_start(graph: Graph, task_id: str) -> str:
    task = graph.tasks[task_id]
    reason = f"ready, P{task.priority} {task.type}"
    if impact := graph.impact.get(task_id):
        reason += f"; holds up {impact}"
    if freed := graph.frees.get(task_id):
        reason += f", and closing it makes {len(freed)} ready"
    return reason


def _from_graph(graph: Graph) -> Actions:
    for key in graph.ready:
        yield START_URGENT if graph.priority[key] == URGENT else START, key, ""
    for key in graph.root_blockers:
        if graph.status[key] in HOLDING:
            yield RESUME, key, f"{graph.status[key]}, and holds up {graph.impact[key]}"
    if cycles := graph.cycles:
        yield UNTANGLE, None, f"tasks wait for each other in a loop (loops: {len(cycles)})"
    if not graph.unfinished:
        yield ADD, None, "every task is finished" if graph.tasks else "there are no tasks yet"


def _from_claims(store: Store, graph: Graph) -> Actions:
    stale = {task.id: age for task, age in stale_claims(store)}
    gone = set()
    for task, reason, command in abandoned(store):
        gone.add(task.id)
        yield FREE._replace(command=command), task.id, reason
    held = [task for task in in_progress(store.tasks) if task.id not in gone]
    user = user_name(store.project.root) if any(task.assignee for task in held) else None
    unmerged: Counter[str] = Counter()
    for task in held:
        owner = f" by {task.assignee}" if task.assignee else ""
        if task.id in stale:
            yield RELEASE, task.id, f"stale: claimed{owner} {stale[task.id]} ago"
        elif (note := task.elsewhere) and ended_elsewhere(task) and note["committed"]:
            unmerged[note["branch"]] += 1
        elif note:
            yield LEAVE, task.id, f"{note['state']}{owner} {whereabouts(note)}"
        elif task.id in graph.children:
            continue
        elif task.assignee and task.assignee.casefold() != str(user).casefold():
            yield LEAVE, task.id, f"{task.assignee} has claimed it"
        else:
            yield CONTINUE, task.id, f"in progress, claimed{owner}"
    for branch, count in unmerged.most_common():
        kind = MERGE._replace(command=shlex.join(["git", "merge", branch]))
        yield kind, None, f"tasks done on {branch} and awaiting merge: {count}"


def _from_epics(graph: Graph) -> Actions:
    for epic, unfinished_children in graph.open_epics.items():
        if unfinished_children is None:
            if graph.status[epic] == "open":
                yield PLAN, epic, "an epic without children"
        elif not unfinished_children:
            reason = "all its children are finished"
            if impact := graph.impact.get(epic):
                yield CLOSE_BLOCKER, epic, f"{reason}, and it holds up {impact}"
            else:
                yield CLOSE_EPIC, epic, reason


def _from_ledger(store: Store, graph: Graph) -> Actions:
    latest = {entry.task: entry.outcome for entry in store.entries}
    for task_id, outcome in reversed(latest.items()):
        if outcome == "failed" and task_id in graph.unfinished:
            yield REVIEW, task_id, "its last attempt did not finish it"


def _from_git(store: Store) -> Actions:
    if store.index.damage:
        yield REPAIR, None, f"damaged lines in the store: {len(store.index.damage)}"
    state = git_state(store.project.root) or {}
    for kind, key, what in (
        (COMMIT, "uncommitted_paths", "paths with uncommitted changes"),
        (PULL, "behind", "commits behind the upstream"),
        (PUSH, "ahead", "commits not pushed"),
    ):
        if state.get(key):
            yield kind, None, f"{what}: {state[key]}"


def suggestions(store: Store, graph: Graph, category: str | None, most: int | None) -> Fields:
    """The most pressing actions, in order, and how many there are in all."""
    actions = chain(
        _from_graph(graph),
        _from_claims(store, graph),
        _from_epics(graph),
        _from_ledger(store, graph),
        _from_git(store),
    )
    counts: dict[tuple[str, str, int], int] = {}
    found = []
    for kind, task, reason in actions:
        if category in (None, kind.category):
            # Both kinds of start share a count, so that they keep the order of `Graph.ready`.
            series = (START if kind is START_URGENT else kind)[:3]
            repeats = counts.get(series, 0)
            counts[series] = repeats + 1
            if most is None or repeats < most or kind is START_URGENT:
                found.append(Suggestion(kind, task, reason, kind.score - REPEAT_PENALTY * repeats))
    shown = sorted(found, key=lambda suggestion: -suggestion.score)[:most]
    return {
        "total_suggestions": sum(counts.values()),
        "suggestions": [each.described(graph) for each in shown],
        "states": graph.counts,
    }
