"""Reading the tasks and the ledger."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from copy import copy
from functools import cached_property, partial

from cub.base.commands import command_line
from cub.base.errors import CubError, MisuseError, warn
from cub.base.git import try_git
from cub.base.text import did_you_mean, first_few
from cub.store import changes
from cub.store.branches import Branches, unmerged
from cub.store.changes import Change
from cub.store.claims import LiveClaims
from cub.store.index import Index, summarise
from cub.store.project import Project
from cub.store.records import ENTRY, MAX_ID_LENGTH, NOWHERE, TASK, Entry, Fields, Task
from cub.store.rows import DELETED, UNCREATED
from cub.store.shared import Shared
from cub.store.table import Records, Saved, Stored

MIN_PARTIAL_ID = 3
MAX_NAMED = 5  # ids or damaged lines in one message


class Store:
    """The project's records at one moment. Readers take no lock: files appear whole."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.live, self.shared = LiveClaims(project), Shared(project)
        self.notes = self.live.read()
        self.index = Index(project)
        self.staged: dict[tuple[str, str], list[Change]] = defaultdict(list)
        self.tasks = self._records(TASK, Task)
        self.twins = dict(pair for key in self.index.twins for pair in self._part_twins(key))
        self.branches = Branches(project)
        self.events = self._latest_events()
        for task_id in self.events:
            task = self.tasks.get(task_id)
            if task and not task.finished and (event := self._unmerged_event(task_id)):
                self.tasks[task_id] = _taken(task, NOWHERE | event)

    def _records(self, kind: str, make: Callable[..., Stored]) -> Records[Stored]:
        rows, folder = self.index.rows[kind], self.project.cache / kind
        return Records.load(Saved(rows, partial(make, read=self.read), folder, self.index.mark))

    def _part_twins(self, task_id: str) -> Iterator[tuple[str, str]]:
        """The first task to have an id keeps it. A later one gets another, the same everywhere."""
        history = self.index.history(TASK, task_id)
        for clock in changes.twins_in(history):
            key = f"{task_id}-{clock % 2**16:04x}"
            own = [line | {"id": key} for line in history if changes.birth_of(line) == clock]
            self.staged[TASK, key] = own
            self.show(own[0])
            yield key, task_id

    def _unmerged_event(self, task_id: str) -> Fields | None:
        """Told by clock and not by commit or file, so a squash or a rebase is no matter."""
        event, close = self.events[task_id], self.branches.closes.get(task_id)
        ours = self.index.status_clock(task_id)
        if event["clock"] > ours and event["state"] in ("closed", "deleted"):
            return event
        # A later claim or release, here or there, does not hide a close that it never saw.
        if close and (event.get("committed") or event["clock"] <= ours):
            since = [c for c in self.history(TASK, task_id) if c["clock"] >= close["clock"]]
            if all(c["op"] in changes.WHILE_UNFINISHED for c in since if changes.event_of(c)):
                return close
        if event["clock"] > ours and event["state"] == "claimed":
            return event
        aside = self.branches.set_aside.get(task_id)
        is_open = self.tasks[task_id].status == "open"
        return aside if aside and is_open and aside["clock"] > ours else None

    def _latest_events(self) -> dict[str, Fields]:
        """Each task's last change of status in another worktree, branch or clone."""
        events = dict(self.branches.events)
        notes = [(k, n) for k, n in self.notes.items() if n["worktree"] != self.live.worktree]
        for task_id, note in (*notes, *self.shared.claims_of_others().items()):
            committed = events.get(task_id, {"clock": -1})
            if note["clock"] >= committed["clock"]:
                events[task_id] = note | committed if note["clock"] == committed["clock"] else note
        return events

    @cached_property
    def lacking(self) -> dict[str, str]:
        """The tasks that only other branches hold, each with its branch."""
        rows = self.index.rows[TASK]
        return {
            task_id: branch
            for task_id, branch in self.branches.created.items()
            if task_id not in rows or UNCREATED in rows[task_id]
        }

    def lacking_by_branch(self) -> dict[str, int]:
        return dict(Counter(self.lacking.values()).most_common())

    def lacking_notice(self) -> str:
        """A sentence for wherever a task may be missed, or nothing."""
        count = len(self.lacking)
        if not count:
            return ""
        return (
            f"Other branches hold {count} task{'s' * (count > 1)} that this one lacks "
            f"({first_few(list(self.lacking_by_branch()))})."
        )

    @cached_property
    def lacking_histories(self) -> dict[str, list[Change]]:
        found: dict[str, list[Change]] = defaultdict(list)
        for _, change in unmerged(self.project) if self.lacking else ():
            found[change["id"]].append(change)
        return {task_id: found[task_id] for task_id in self.lacking}

    def add_other_branches(self) -> None:
        """For reading only: show the tasks that this branch lacks, as their branches have them."""
        for task_id, history in self.lacking_histories.items():
            self.staged[TASK, task_id] = history
            if isinstance(summary := summarise(TASK, self.read(TASK, task_id)), list):
                task = self.tasks[task_id] = Task(task_id, summary, self.read)
                task.elsewhere = NOWHERE | {"state": "created", "branch": self.lacking[task_id]}

    @cached_property
    def ledger(self) -> Records[Entry]:
        return self._records(ENTRY, Entry)

    @cached_property
    def entries(self) -> list[Entry]:
        return sorted(self.ledger.values(), key=lambda entry: entry.at)

    def history(self, kind: str, record_id: str) -> list[Change]:
        stored, staged = self.index.history(kind, record_id), self.staged.get((kind, record_id))
        return sorted(stored + staged, key=lambda change: change["clock"]) if staged else stored

    def include(self, others: Iterable[Change]) -> list[Change]:
        """Go on as if a branch's changes were merged here. Returns those that were new."""
        new = [
            change for change in others if change not in self.history(change["kind"], change["id"])
        ]
        for change in new:
            self.staged[change["kind"], change["id"]].append(change)
            self.show(change)
        return new

    def show(self, change: Change) -> None:
        """Make `tasks` or `ledger` agree with a change that has been staged."""
        kind, key = change["kind"], change["id"]
        summary = summarise(kind, changes.fold(kind, self.history(kind, key)))
        if isinstance(summary, str):
            (self.tasks if kind == TASK else self.ledger).pop(key, None)
        elif kind == ENTRY:
            self.ledger[key] = Entry(key, summary, self.read)
        else:
            before, task = self.tasks.get(key), Task(key, summary, self.read)
            if before and before.elsewhere and "status" not in change.get("set", {}):
                task = _taken(task, before.elsewhere)
            self.tasks[key] = task

    def read(self, kind: str, record_id: str) -> Fields:
        fields = changes.fold(kind, self.history(kind, record_id))
        is_landed = kind == ENTRY and fields["outcome"] == "done" and "run" in fields["extra"]
        # An entry cannot name the commit that holds it, which a squash or a rebase changes anyway.
        if is_landed and not fields["commits"] and record_id in self._run_commits:
            fields["commits"] = [self._run_commits[record_id]]
        return fields

    @cached_property
    def _run_commits(self) -> dict[str, str]:
        """The commit that added each file of a run, by the ledger entry in the file's name."""
        oldest = min(self.ledger.column("at").values(), default="")  # a large history is slow
        log = ("log", f"--since={oldest[:10]}T00:00Z", "--format=%H", "--name-only", "--no-renames")
        text = try_git(self.project.root, *log, "--diff-filter=A", "--", ".cub/changes/*.run-*")
        found, commit = {}, ""
        for line in (text or "").splitlines():
            if named := re.search(r"Z-(\w+)\.run-", line):
                found[named[1]] = commit
            elif line and "/" not in line:
                commit = line
        return found

    def knows(self, kind: str, record_id: str) -> bool:
        """Whether the id was ever used, by a deleted record too."""
        return record_id in self.index.rows[kind] or (kind, record_id) in self.staged

    def birth(self, task_id: str) -> int | None:
        first = next(iter(self.history(TASK, task_id)), {})
        return first["clock"] if first.get("op") == "create" else None

    def is_deleted(self, task_id: str) -> bool:
        return DELETED in self.index.rows[TASK].get(task_id, ())

    def resolve(self, text: str, exact: bool = False) -> Task:
        """The task with this id or, unless `exact`, the only one that starts or ends with it."""
        text = text.strip()
        if text in self.tasks:
            return self.tasks[text]
        if not text:
            raise MisuseError("The task id is empty. `cub task list` shows the ids.")
        if self.is_deleted(text):
            raise CubError(f"Task {text} was deleted.")
        # An exact id wins even from another branch: it must not be taken for a part of one here.
        found, in_part = ([], False) if text in self.lacking else ids_matching(text, self.tasks)
        if len(found) == 1 and not (exact and in_part):
            return self.tasks[found[0]]
        raise CubError(self._not_found(text[:MAX_ID_LENGTH], found))

    def _not_found(self, text: str, found: list[str]) -> str:
        if len(found) == 1:
            return f"This needs the full id, and {text} is only a part. Did you mean {found[0]}?"
        if found:
            named = ", ".join(found[:MAX_NAMED]) + (", …" if len(found) > MAX_NAMED else "")
            return f"{text} is ambiguous: it matches {len(found)} tasks ({named}). Give more of it."
        if there := ids_matching(text, self.lacking)[0]:
            return (
                f"{there[0]} is on the branch {self.lacking[there[0]]}, not on this one. Merge it, "
                f"or look with `{command_line('task show', there[0], '--all-branches')}`."
            )
        advice = did_you_mean(text, list(self.tasks), cutoff=0.85)
        if not advice and (notice := self.lacking_notice()):
            advice = f" {notice} `cub task list --all-branches` shows all ids."
        return f"No task {text}.{advice or ' `cub task list` shows the ids.'}"


def with_status(tasks: Records[Task], wanted: str) -> list[Task]:
    return [tasks[key] for key, status in tasks.column("status").items() if status == wanted]


def in_progress(tasks: Records[Task]) -> list[Task]:
    """The tasks that are claimed, here or elsewhere."""
    return with_status(tasks, "in_progress")


def ids_matching(text: str, ids: Collection[str]) -> tuple[list[str], bool]:
    """The ids that the text names, and whether it is only a part of them."""
    word = text.lower()
    found = [key for key in ids if key.lower() == word]
    if found or len(word) < MIN_PARTIAL_ID:
        return found, False
    return [k for k in ids if k.lower().startswith(word) or k.lower().endswith(word)], True


def _taken(task: Task, note: Fields) -> Task:
    task = copy(task)
    task.elsewhere = note
    if note["state"] == "deferred":
        task.status = "deferred"
    else:  # work closed elsewhere is still under way here: its code has not been merged
        task.status = "in_progress"
        task.claimed_at = note.get("at", task.claimed_at)
        task.assignee = note.get("assignee") or task.assignee
    return task


def load(project: Project) -> Store:
    project.settings  # noqa: B018 - a fault in the settings is reported by whichever command is next
    store = Store(project)
    damage = store.index.damage
    for item in damage[:MAX_NAMED]:
        warn(f"skipped {item}. `cub doctor --fix` sets it aside.")
    if len(damage) > MAX_NAMED:
        warn(f"skipped {len(damage) - MAX_NAMED} more damaged lines.")
    return store
