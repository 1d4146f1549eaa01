"""A slot in which a merge or a shorter branch is made and verified, before anything moves."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from cub.base import process
from cub.base.errors import CubError
from cub.base.git import git, try_git
from cub.base.text import first_few
from cub.store.project import is_trusted
from cub.work import preflight
from cub.work.budget import Budget
from cub.work.delivery import Delivery
from cub.work.journal import Journal
from cub.work.progress import Progress
from cub.work.site import Site


class Bench:
    def __init__(self, site: Site, progress: Progress) -> None:
        self.site, self.progress, self.tree = site, progress, site.slot(1)
        self.command = site.options["verify"]

    def move(self, commit: str) -> None:
        self.site.move(self.tree, commit)

    def calibrate(self, commit: str, may_be_red: bool) -> None:
        """Show on a known commit that a verdict here is about the code, and not about the slot."""
        self.move(commit)
        if not self.command:
            return
        try:
            preflight.check(self.site, self.progress)
        except CubError as error:
            raise CubError(f"A fresh worktree cannot verify this. {error}") from error
        if self.site.journal.run["already_red"] and not may_be_red:
            raise CubError(
                f"`{self.command}` now fails in a fresh worktree on {commit[:7]}, which it "
                "passed in the run. Nothing was changed."
            )

    def combine(self, verb: str, *arguments: str) -> str | None:
        """Merge or cherry-pick. Returns the files that conflict, and then nothing has changed."""
        tree, before = self.tree, self.tree.head()
        try:
            git(tree.top, verb, *arguments, timeout=None, config=["rerere.enabled=false"])
        except CubError:
            if not (files := tree.listed("diff", "--name-only", "--diff-filter=U")):
                raise
            try_git(tree.top, verb, "--abort")
            self.move(before)
            return first_few(files, 10)
        return None

    def fault(self, subject: str) -> str | None:
        """Why the commit that is checked out does not pass."""
        if not self.command:
            return None
        tree, commit = self.tree, self.tree.head()
        with self.progress.step(subject, "verify command"):
            ran = self.site.set_up(tree) if self.site.needs_setup(tree) else None
            what = "the set-up"
            if not ran or ran.passed:
                ran, what = tree.shell(self.command), "the verify command"
        self.move(commit)  # without whatever that wrote
        return None if ran.passed else f"{what} fails {ran.said}"


@contextmanager
def bench_for(delivery: Delivery, stream: TextIO) -> Iterator[Bench]:
    """The caller holds the runs' lock. The slot is the one that a run of one job would have."""
    project, options = delivery.project, delivery.run["options"]
    # A run in the checkout had no set-up. The project's is used if the user has agreed to it.
    usual = "" if options["jobs"] else project.settings["run"]["setup"] or ""
    setup = options["setup"] or (usual if is_trusted(project, usual) else "")
    folder = delivery.events.folder / "bench"
    shutil.rmtree(folder, ignore_errors=True)
    events = Journal(folder)
    options = options | {"jobs": 1, "setup": setup, "allow_red": True}
    facts = {key: value for key, value in delivery.run.items() if key != "event"}
    events.write("started", **facts | {"options": options, "slots": []})
    site = Site(project, events)
    with process.interruptible():
        try:
            yield Bench(site, Progress(stream, Budget(options["budget"])))
        finally:
            site.clear()
            shutil.rmtree(folder, ignore_errors=True)
