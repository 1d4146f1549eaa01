"""A run as its branch tells it, in any clone. This machine's journal only adds to that."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property

from cub.agents.base import Reply
from cub.base import times
from cub.base.errors import CubError
from cub.base.text import one_line
from cub.repo.commits import TRAILER, UNDOES, tasks_named
from cub.repo.repository import Repository
from cub.repo.slots import outside
from cub.review.names import refs_by_run, review_mark
from cub.run import history, journal, records, upgrade
from cub.run.journal import Journal
from cub.run.state import Options, RunState, TaskState
from cub.store import changes
from cub.store.branches import TRUNKS
from cub.store.project import is_trusted
from cub.store.records import ENTRY, Fields
from cub.store.store import Store, load

SUBJECT_SHOWN = 60
DECISIONS = ("accepted", "discarded")


class FinishedRun:
    def __init__(self, repo: Repository, store: Store, name: str, no_sandbox: bool = False) -> None:
        """`no_sandbox` is for the checks of a decision, whatever the run itself had."""
        self.repo, self.store, self.name, self.project = repo, store, name, repo.project
        self.no_sandbox = no_sandbox
        folder, refs = journal.runs_folder(repo.project) / name, refs_by_run(repo).get(name, [])
        self.journal = Journal(folder) if (folder / journal.EVENTS).exists() else None
        self.review_mark, fullest = review_mark(repo.project, name), self._fullest(refs)
        self.ref, self.has_diverged = fullest or next(iter(refs), ""), bool(refs and not fullest)
        self.tip = self.ref and repo.commit_at(self.ref)
        self.run = self.journal.run if self.journal else self._manifest(refs)
        self.branch, self.users_branch = self.run.branch, repo.branch()
        decisions = [word for word in DECISIONS if self.ref == f"refs/cub/{word}/{name}"]
        self.decided = next(iter(decisions), None if self.ref else self.run.decided)
        self.is_here = self.users_branch == self.branch
        self.home = self.run.started_from if self.is_here else self.users_branch
        self.lines = history.lines_added(repo, self.run.base, self.tip) if self.tip else []
        self.held_closes = self.journal.held_closes if self.journal else []
        self.lines += self.held_closes

    def _fullest(self, refs: list[str]) -> str:
        """The first copy with all the others' records, and with the user's own commits."""
        told = {ref: history.lines_with(self.repo, ref, [self.name]) for ref in refs if refs[1:]}
        everything = [line for lines in told.values() for line in lines]
        full = (ref for ref in refs if all(line in told[ref] for line in everything))
        own = [ref for ref in refs if ref.startswith("refs/heads/")]
        return next((r for r in full if not any(self._adds_to(r, o) for o in own if o != r)), "")

    def _adds_to(self, other: str, own: str) -> bool:
        """Whether the user has committed code by hand that the other copy lacks."""
        lacking = ("rev-list", "--cherry-pick", "--right-only", "--no-merges", f"{other}...{own}")
        by_hand = ("--invert-grep", f"--grep=^{TRAILER}", f"--grep=^{UNDOES}")
        return bool(self.repo.git(*lacking, *by_hand, *self.repo.code))

    def _is_ours(self, extra: Fields) -> bool:
        """A branch that machines share is one run, whichever of them made an entry."""
        return self.name in (extra.get("run"), extra.get("queue"), extra.get("revises"))

    def _manifest(self, refs: list[str]) -> RunState:
        lines = history.lines_with(self.repo, self.tip, [self.name])
        extras = [line.get("set", {}).get("extra", {}) for line in lines]
        ours = [each.get("manifest", {}) for each in extras if self._is_ours(each)]
        told: Fields = next(filter(None, reversed(ours)), {})
        branch = f"cub{'-' if any('/cub-run-' in ref for ref in refs) else '/'}run-{self.name}"
        home = self.repo.branch()
        if home == branch:
            home = told.get("started_from") or upgrade.started_from(self.repo, branch)
        base = self.repo.commit_at(told.get("base", ""))
        base = base or self.repo.ask("merge-base", home or "HEAD", self.tip) or self.tip
        # Commands from a branch are a stranger's, so the project's own come first.
        known = self.project.settings["run"] if self.project.settings["run"]["verify"] else told
        options = Options(0, verify=known.get("verify") or "", setup=known.get("setup") or "")
        facts: Fields = {"started_from": home}
        facts |= {k: told[k] for k in ("started_from", "warnings", "sandboxed") if k in told}
        if any(each.get("queue") == self.name for each in extras):
            options, branch = replace(options, branch=self.name), self.name
            facts["remote"] = remote = self.ref.removesuffix(f"/{branch}").split("/", 2)[2]
            trunk = self.repo.commit_at(f"refs/remotes/{remote}/{facts.get('started_from')}")
            base = self.repo.fork(trunk or base, self.tip)  # each machine began at its own commit
        return RunState(options, branch, base, ended=True, **facts)

    @cached_property
    def entries(self) -> dict[str, Fields]:
        """The run's ledger by id, oldest first, whether the branch has it or the store."""
        ids = [line["id"] for line in self.lines if line["kind"] == ENTRY]
        ids += [e.id for e in self.store.entries if self.journal and e.task in self.journal.tasks]
        if self.tip and (self.run.remote or not self.journal):  # not all may be on the branch
            began = times.stamp(
                times.from_iso(self.repo.ask("log", "-1", "--format=%cI", self.run.base))
            )
            ids += [entry.id for entry in self.store.entries if entry.at >= began]
        found = {}
        for key in dict.fromkeys(ids):
            lines = [*self.store.history(ENTRY, key), *(c for c in self.lines if c["id"] == key)]
            lines.sort(key=lambda line: line["clock"])
            entry = found[lines[0]["clock"], key] = changes.fold(ENTRY, lines)
            if upgrade.names_no_run(entry) and (
                lines[0] in self.lines or self.commits_of(entry["task"])
            ):
                entry["extra"] = upgrade.completed(entry, self.name)
        return {k: e for (_, k), e in sorted(found.items()) if self._is_ours(e["extra"])}

    @cached_property
    def commits(self) -> dict[str, str]:
        """Each commit of the branch, oldest first, with its message."""
        log = ("log", "--reverse", "--topo-order", "--format=%H%n%B")
        shown = self.repo.listed(*log, f"{self.run.base}..{self.tip}", "--") if self.tip else []
        return dict(each.partition("\n")[::2] for each in shown)

    def commits_of(self, task_id: str) -> list[str]:
        """The task's own and its revisions, since it was last reverted."""
        found: list[str] = []
        for commit, message in self.commits.items():
            if task_id in message:
                found += [commit] * (task_id in tasks_named(message, TRAILER))
                found = [] if task_id in tasks_named(message, UNDOES) else found
        return found

    @cached_property
    def owners(self) -> dict[str, str]:
        """The task of each commit that is one's."""
        return {commit: key for key in self.done for commit in self.commits_of(key)}

    @cached_property
    def _revisions(self) -> list[Fields]:
        return [entry for entry in self.entries.values() if "revises" in entry["extra"]]

    @cached_property
    def answers(self) -> dict[str, Fields]:
        """For each point of a reviewer's that a worker has dealt with, its entry."""
        entries = sorted(self._revisions, key=lambda entry: entry["outcome"] == "done")
        return {key: each for each in entries for key in each["extra"].get("answers", ())}

    @cached_property
    def tasks(self) -> dict[str, TaskState]:
        found = {k: copy(t) for k, t in self.journal.tasks.items()} if self.journal else {}
        # A machine that came too late for a task records that after the one which landed it.
        attempts = [entry for entry in self.entries.values() if entry not in self._revisions]
        entries = sorted(attempts, key=lambda entry: entry["outcome"] == "done")
        latest = {entry["task"]: entry for entry in (*attempts, *entries)}
        for key, entry in latest.items():
            is_told = "outcome" in entry["extra"] and (key not in found or found[key].outcome)
            found[key] = _task_in(entry) if is_told or key not in found else found[key]
        for key, task in found.items():
            if task.stage == "done" and self.tip:
                commits = self.commits_of(key)
                files = (path for each in commits for path in self.repo.changed(f"{each}^", each))
                task.commit = next(iter(commits), None)
                task.files = list(dict.fromkeys(files)) if commits else task.files
        for entry in self._revisions:
            if entry["outcome"] == "done" and (revised := found.get(entry["task"])):
                revised.tests_removed = revised.tests_removed + entry["extra"]["tests_removed"]
                revised.remarks = revised.remarks | entry["extra"]["remarks"]
        return {key: task for key, task in found.items() if task.outcome}

    @cached_property
    def done(self) -> dict[str, TaskState]:
        return {key: task for key, task in self.tasks.items() if task.stage == "done"}

    @property
    def own_commit(self) -> str:
        """One that no worker has written."""
        return self.repo.tip_of(self.home) or self.run.base

    @property
    def own_tip(self) -> str:
        """That of this clone's branch, which `tip` is not if a fetched copy has more."""
        return self.tip if self.run.remote else self.repo.tip_of(self.branch) or self.tip

    def options_here(self) -> Options:
        options = replace(
            self.run.options, no_sandbox=self.run.options.no_sandbox or self.no_sandbox
        )
        usual = self.project.settings["run"]["setup"] or ""
        # A run in the checkout, which 0.2.0 could make, had no set-up.
        is_lacking = not options.setup and is_trusted(self.project, usual)
        return replace(options, setup=usual) if is_lacking else options

    def anew(self) -> "FinishedRun":
        """After its branch has moved."""
        return FinishedRun(self.repo, load(self.project), self.name, self.no_sandbox)

    def store_if_merged(self) -> Store:
        """A fresh copy, on which changes can be staged."""
        (store := load(self.project)).include(self.lines)
        return store

    def replies(self, task_id: str | None = None) -> list[Reply]:
        """What was spent on a task, or on all."""
        calls = self.journal.calls.values() if self.journal else ()
        noted = records.replies_in(call for call in calls if task_id in (None, call.task))
        others = self._revisions if self.journal else self.entries.values()
        entries = [entry for entry in others if task_id in (None, entry["task"])]
        unknown = [Reply() for entry in entries if entry["extra"].get("cost_incomplete")]
        paid = (
            Reply(cost_usd=e["cost_usd"], is_estimate="cost_estimated" in e["extra"])
            for e in entries
        )
        return [*noted, *unknown, *paid]

    @cached_property
    def pending(self) -> list[str]:
        """The commits that `accept` would bring."""
        if self.decided or not self.tip:
            return []
        into = f"refs/heads/{self.home}" if self.is_here else "HEAD"
        return history.unmerged(self.repo, self.run.base, self.tip, into)

    @cached_property
    def other_commits(self) -> list[str]:
        """What somebody has added to the branch, each as its id and subject."""
        ours = {
            c for c, message in self.commits.items() if self.tasks.keys() & tasks_named(message)
        }
        span = (self.tip, f"^{self.own_commit}")
        merges = self.repo.git("rev-list", "--merges", *span).split() if self.pending else []
        return [
            f"{commit[:7]} {one_line(message, SUBJECT_SHOWN)}"
            for commit, message in self.commits.items()
            if commit in (*self.pending, *merges) and commit not in ours and self.adds_code(commit)
        ]

    def adds_code(self, commit: str) -> bool:
        """Or settings: anything but records."""
        return bool(outside(self.repo.files_of(commit), [f"{self.repo.inside / '.cub/changes'}/"]))

    @cached_property
    def merged(self) -> dict[str, str]:
        """The tasks whose work another branch has, local or fetched, each with that branch."""
        listing = ("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
        refs = self.repo.git(*listing, "--contains", self.run.base, "--no-merged", self.run.base)
        found: dict[str, str] = {}
        for ref in (ref for ref in refs.split() if not self._is_a_copy(ref)):
            is_trunk = ref.endswith(tuple(f"/{name}" for name in (self.home, *TRUNKS)))
            if self.repo.commit_at(ref) in self.commits and not is_trunk:  # only a copy
                continue
            lacking = history.unmerged(self.repo, self.run.base, self.tip, ref)
            has = [key for key, t in self.done.items() if t.commit and t.commit not in lacking]
            found = dict.fromkeys(has, ref.split("/", 2)[2]) | found
        return found

    def _is_a_copy(self, ref: str) -> bool:
        """Of the run's branch, or of a part that was published on its own."""
        return ref.endswith((f"/{self.name}", f"-{self.name}"))

    @property
    def is_published(self) -> bool:
        fetched = self.repo.git("for-each-ref", "--format=%(refname)", "refs/remotes")
        return any(map(self._is_a_copy, fetched.split()))

    def require_branch(self, will_join: bool = False) -> None:
        """Raise unless the run has a branch of its own that can be moved or deleted."""
        if self.decided:
            raise CubError(f"Run {self.name} was {self.decided} already.")
        if not self.tip:
            raise CubError(f"Run {self.name} has no branch of its own here, or that is gone.")
        if self.has_diverged and not will_join:
            raise CubError(
                f"Two copies of {self.branch} each have work that the other lacks. `git branch "
                "--all` lists them: merge them, or delete the one that you do not want."
            )
        if not self.is_here:
            self.repo.require_unused(self.branch)

    def require_unmoved(self, tips: Mapping[str, str] = {}) -> None:
        """After a long verification: the run's branch, the checkout's, and these others."""
        refs = {self.ref: self.tip} | {f"refs/heads/{name}": tip for name, tip in tips.items()}
        has_moved = any(self.repo.commit_at(ref) != tip for ref, tip in refs.items())
        if has_moved or self.repo.branch() != self.users_branch:
            raise CubError("Somebody committed or switched branch meanwhile. Try again.")

    def decide(self, decision: str) -> None:
        """The branch goes, and a ref keeps what it held."""
        local = self.repo.tip_of(self.branch)  # which may be behind, and stays in the reflog
        for tip in filter(None, (local, self.tip)):
            self.repo.keep(f"refs/cub/{decision}/{self.name}", tip)
        if local:
            self.repo.git("branch", "--quiet", "-D", self.branch)
        if self.journal:
            self.run.decided = decision
            self.journal.save(self.run, decision)


def _task_in(entry: Fields) -> TaskState:
    extra = entry["extra"]
    return TaskState(
        **{key: entry[key] for key in ("task", "title", "summary", "agent", "files")},
        **{key: extra[key] for key in records.EVIDENCE + records.AUTHORS if key in extra},
        stage=extra.get("outcome") or ("set_aside" if extra.get("question") else entry["outcome"]),
        attempts=extra.get("attempt", 0),
        checks=extra.get("verification", {}),
        commit=next(iter(entry["commits"]), None),
    )
