"""Whether a change is right, decided in a copy that no agent sees.

The hidden tests are the base's tests with only the real commits' own edits to them, and those of
the tasks that it builds on. They replace all of the agent's tests.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from copies import Broken, bring, commit_all, git, new_copy, shell, try_git
from task_set import Project, Task
from transplant import transplanted


@dataclass(frozen=True)
class Change:
    """One task's work: a commit in an agent's copy, and the commit that it was made on."""

    folder: Path
    start: str
    commit: str


@dataclass(frozen=True)
class Bench:
    project: Project
    folder: Path
    base: str

    def go_to(self, commit: str) -> None:
        git(self.folder, "reset", "-q", "--hard", commit)
        git(self.folder, "clean", "-qxdff")

    def apply(self, change: Change) -> bool:
        """Add a change to the present commit, without its tests and cub's records."""
        left_out = [f":!{path}" for path in (*self.project.tests, ".cub")]
        return self.merge(diff_of(change, *left_out))

    def merge(self, patch: str) -> bool:
        if patch and try_git(self.folder, "apply", "--3way", stdin=patch).code:
            return False
        commit_all(self.folder, "Apply a change")
        return True

    def use_tests_of(self, tasks: list[Task]) -> None:
        git(self.folder, "rm", "-qrf", "--ignore-unmatch", "--", *self.project.tests)
        git(self.folder, "checkout", self.base, "--", *self.project.tests)
        for task in tasks:
            for commit in task.commits:
                for name in real_files(self.project, task, commit, self.project.tests):
                    self._add_real_edits(commit, name)

    def _add_real_edits(self, commit: str, name: str) -> None:
        path = self.folder / name
        before = try_git(self.project.clone, "show", f"{commit}^:{name}").out
        after = git(self.project.clone, "show", f"{commit}:{name}")
        present = path.read_bytes().decode() if path.exists() else ""
        path.write_bytes(transplanted(before, after, present).encode())

    def failure(self, name: str, *commands: str) -> str | None:
        for command in filter(None, (self.project.setup, *commands)):
            if (ran := shell(command, self.folder)).code:
                return f"{name} failed: {command}\n{ran.tail}"
        return None

    def hidden_failure(self, commit: str, task: Task) -> str | None:
        self.go_to(commit)
        self.use_tests_of([*self.project.before(task), task])
        return self.failure("The judge", task.probe, f"{self.project.verify} {task.judge_flags}")

    def own_failure(self, commit: str) -> str | None:
        self.go_to(commit)
        return self.failure("The verify command", self.project.verify)

    def breaks_base_tests(self, commit: str) -> bool:
        self.go_to(commit)
        self.use_tests_of([])
        return bool(self.failure("The base's tests", self.project.verify))


@contextmanager
def bench_for(project: Project) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, project.name)
        base = new_copy(project, folder)
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/attributes").write_text("CHANGELOG* merge=union\n")
        objects = project.clone / git(project.clone, "rev-parse", "--git-path", "objects").strip()
        (folder / ".git/objects/info/alternates").write_text(f"{objects}\n")
        yield Bench(project, folder, base)


def diff_of(change: Change, *paths: str) -> str:
    return git(change.folder, "diff", "--binary", change.start, change.commit, "--", *paths)


def real_files(project: Project, task: Task, commit: str, paths: list[str]) -> list[str]:
    files = git(project.clone, "diff", "--name-only", f"{commit}^", commit, "--", *paths)
    return [name for name in files.splitlines() if not task.only or name in task.only]


def real_diffs(project: Project, task: Task) -> Iterator[str]:
    """Each real commit's change, without its tests."""
    for commit in task.commits:
        if files := real_files(project, task, commit, [f":!{path}" for path in project.tests]):
            yield diff_of(Change(project.clone, f"{commit}^", commit), *files)


def fault_in(bench: Bench, task: Task, changes: dict[str, Change]) -> str | None:
    """What is wrong with a task's change. It is judged at its own commit, before any later task."""
    change = changes[task.key]
    if missed := [name for name in task.must_change if not diff_of(change, name)]:
        return f"It leaves {', '.join(missed)} as it was."
    bring(bench.folder, change.folder, change.commit)
    if fault := bench.own_failure(change.commit):
        return fault
    fault = bench.hidden_failure(change.commit, task)
    if fault and bench.breaks_base_tests(change.start):
        return _fault_alone(bench, task, changes, fault)
    return fault


def _fault_alone(bench: Bench, task: Task, changes: dict[str, Change], fault: str) -> str | None:
    """An earlier task on the branch has broken a test, so try this one's diff without it."""
    bench.go_to(bench.base)
    for each in (*bench.project.before(task), task):
        if each.key not in changes or not bench.apply(changes[each.key]):
            return f"It does not apply without an earlier task that breaks a test. {fault}"
    return bench.hidden_failure(head_of(bench), task)


def head_of(bench: Bench) -> str:
    return git(bench.folder, "rev-parse", "HEAD").strip()


def with_real_changes(bench: Bench, tasks: list[Task]) -> str:
    bench.go_to(bench.base)
    for task in tasks:
        if not all(map(bench.merge, real_diffs(bench.project, task))):
            raise Broken(f"The real change of {task.key} does not apply.")
    return head_of(bench)
