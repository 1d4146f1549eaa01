"""A task's change in its slot: bringing it back, testing it and landing it, with no model."""

import re
from contextlib import ExitStack
from functools import partial

from cub.base.text import first_few
from cub.store.records import Fields, Task
from cub.work import account, commits, proof, settle
from cub.work.crew import Crew
from cub.work.failures import AttemptError, HaltError, OvertakenError, SetAsideError
from cub.work.site import Site
from cub.work.verify import Ran
from cub.work.worktree import literal

CONFLICTS_NAMED = 20
_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


class Patch:
    """A `state` is the tree object of a snapshot."""

    def __init__(self, site: Site, crew: Crew, task: Task) -> None:
        self.site, self.crew, self.task = site, crew, task
        self.tree = site.slot(self.held["slot"])
        self.judged = ""  # the last state that got a verdict

    @property
    def held(self) -> Fields:
        """All that the run's events say of the task."""
        return self.site.journal.tasks[self.task.id]

    def move_in(self) -> AttemptError | None:
        """Start from the tip, with whatever a stopped run had saved. Returns what that lacks."""
        self.tree.by_products = self.site.journal.run["by_products"]
        self.site.move(self.tree, tip := self.site.tip())
        if failed := self._set_up():
            raise HaltError(f"The set-up of a slot failed {failed.said}")
        self.judged = self.tree.snapshot()
        unfinished = AttemptError("It was cut short.") if self.held["saved"] else None
        return self._bring_back(tip) or unfinished

    def _bring_back(self, tip: str) -> OvertakenError | None:
        saved = self.held["saved"]
        conflicts = (self.tree.apply(saved) or self.held["conflicts"]) if saved else []
        facts = {"base": tip, "spared": self.tree.spared, "conflicts": conflicts}
        self.crew.note("moved", moving=False, **facts)
        if not conflicts:
            return None
        self.crew.note("overtaken", worked=False, editing=None)
        files = first_few(conflicts, CONFLICTS_NAMED)
        return OvertakenError(
            f"It conflicts with work that has landed since, in {files}. "
            "Resolve the conflict markers so that both changes hold.",
            verified=None,
        )

    def _set_up(self) -> Ran | None:
        """Returns a failure."""
        if not self.site.needs_setup(self.tree):
            return None
        with self.crew.stage("set-up"):
            outcome = self.site.set_up(self.tree)
        self.crew.note("prepared", spared=self.tree.spared)
        return None if outcome.passed else outcome

    def _save(self, **more: str) -> None:
        """While `moving` is set, whoever cleans up takes this commit and not the files."""
        saved = self.tree.save(self.held["base"], f"Unfinished work on {self.task.id}")
        self.crew.note("saved", saved=saved, spared=self.tree.spared, moving=True, **more)

    def take_stock(self) -> str:
        self._check_head()
        if submodules := self.tree.edited_submodules():
            raise SetAsideError(
                f"It changes the submodule {first_few(submodules)}, where a run cannot commit."
            )
        state = self.tree.snapshot()
        self.crew.note("changed", files=self.tree.changed())
        return state

    def _check_head(self) -> None:
        site, tree, base = self.site, self.tree, self.held["base"]
        site.guard_records()
        if not site.in_place:  # whatever a worker did to git, its change is what the files say
            tree.git("update-ref", "--no-deref", "HEAD", base)
        elif (tree.branch(), tree.head()) != (site.branch, base):
            raise HaltError(
                "Somebody committed or switched branch here, so the tree is left as it is."
            )

    def check_conflicts(self) -> None:
        paths = {name: self.tree.top / name for name in self.held["conflicts"]}
        if left := [n for n, p in paths.items() if p.is_file() and _MARKER.search(p.read_bytes())]:
            raise AttemptError(f"Conflict markers are left in {first_few(left, CONFLICTS_NAMED)}.")
        self.crew.note("resolved", conflicts=[])

    def undo_side_effects(self, state: str) -> None:
        """What is committed must be what was tested, and checking it can change files too."""
        self._check_head()
        self.tree.tidy(state)

    def note_check(self, name: str, result: str) -> None:
        self.crew.note("checked", checks={**self.held["checks"], name: result})

    def verify(self, state: str) -> None:
        if not (command := self.crew.verify):
            self.note_check("command", "skipped")
            return
        if failed := self._set_up():
            why = f"With the changed dependencies, the set-up failed ({failed.status})."
            raise AttemptError(why, failed.output, verified=None)
        tree = self.tree
        # A file that git ignores is in no commit, so it must not help one to pass.
        if strays := tree.newly_ignored() if tree.checkout else []:
            tree.git("clean", "-qfdx", *literal(strays))
        with self.crew.stage("verify command"):
            outcome = tree.shell(command)
        self.crew.keep(command=command, **outcome._asdict())
        self.undo_side_effects(state)
        tree.spared = tree.spared + tree.newly_ignored()  # its caches
        self.note_check("command", "passed" if outcome.passed else "failed")
        if not outcome.passed:
            why = f"The verify command failed ({outcome.status})."
            why += f" Removed first, as git ignores them: {first_few(strays)}." if strays else ""
            raise AttemptError(why, outcome.output)

    def prove(self) -> str | None:
        """Run the verify command with only the change's tests."""
        crew, tree, events = self.crew, self.tree, self.site.journal
        mended = self.held["base"] in (task["commit"] for task in events.with_outcome("done"))
        is_red = events.run["already_red"] and not mended
        if is_red or not (crew.verify and crew.settings["proof"]):
            return None
        if not (paths := proof.under_test(tree)):
            return "no_tests"
        self._save()
        on_whole = partial(crew.note, "moved", moving=False)
        with (
            crew.off_the_clock(),  # a test that hangs must not cost the verdict
            crew.stage("proof"),
            proof.taken_out(tree, paths, self._check_head, on_whole),
        ):
            outcome = tree.shell(crew.verify)
        tree.spared = tree.spared + tree.newly_ignored()
        crew.keep(command=crew.verify, on="the old code", **outcome._asdict())
        return proof.verdict(outcome)

    def land(self, state: str, summary: str) -> None:
        """One task lands at a time."""
        site, tree, crew = self.site, self.tree, self.crew
        crew.note("stage", stage="queued", tool=None)
        with ExitStack() as turn:
            with crew.off_the_clock():
                turn.enter_context(site.queue)
            if not site.in_place and site.tip() != self.held["base"]:
                state = self._replay()
            entry = account.entry(site.journal, self.task.id, "done", summary, True)
            crew.note("landing", stage="landing", entry=entry, summary=summary, verified_tree=state)
            if self.held["files"]:  # or else another task has made the very same change
                self._commit(state, summary)
                site.advance(tree, self.held["base"])
            settle.close(site, self.task.id, tree.head())
            site.guard_records()
            tree.tidy("HEAD")  # a hook's leavings would count as the next task's change

    def _replay(self) -> str:
        """Make the change again on the tip, and verify what results."""
        self._save(stage="replaying")
        self.site.move(self.tree, tip := self.site.tip())
        if conflict := self._bring_back(tip):
            raise conflict
        state = self.judged = self.take_stock()
        try:
            self.verify(state)
        except AttemptError as failure:
            why = f"It passed alone, but not with the work that has landed since. {failure}"
            raise OvertakenError(why, failure.output, verified=None) from failure
        return state

    def _commit(self, state: str, summary: str) -> None:
        tree, run = self.tree, self.site.journal.run
        message = commits.Style(*run["style"]).for_task(self.task, summary)
        if not (outcome := tree.commit(message)).passed:
            self.crew.keep(command="git commit", **outcome._asdict())
            why = f"git refused the commit {outcome.said}"
            # Only a pre-commit hook that passed before can be objecting to the change itself.
            if run["hook_red"] or commits.refusal(tree, message):
                raise HaltError(why)
            raise AttemptError(why, outcome.output)
        if tree.differ(state, made := tree.head()):  # by a hook that formats, say
            tree.git("reset", "--quiet", "--soft", self.held["base"])
            tree.snapshot()
            tree.restore(made)
            self.verify(state := tree.snapshot())
            self.crew.note("landing", verified_tree=state)
            tree.git("reset", "--quiet", "--soft", made)
