"""A throwaway copy of the checkout in the sandbox, where a planner may run anything."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from cub.base.errors import CubError
from cub.base.folders import remove
from cub.base.git import own_folder
from cub.base.progress import Progress
from cub.repo.repository import Repository
from cub.repo.slots import Slot
from cub.repo.trees import Tree
from cub.run import journal, preflight
from cub.run.checks import Checks, tree_of
from cub.run.recovery import slots_folder
from cub.run.state import Options, RunState
from cub.sandbox import probe
from cub.store.project import Project, is_trusted


@contextmanager
def scratch_copy(project: Project, progress: Progress) -> Iterator[Tree | None]:
    """None if there can be none. The agent then works in the checkout, and may run little."""
    folder = slots_folder(f"plan-{os.urandom(4).hex()}")
    try:
        try:
            tree = _make(Repository(project), str(folder), progress)
        except CubError as error:
            progress.say(f"plan: no copy to try things in, so few commands are allowed. {error}")
            tree = None
        yield tree
    finally:
        remove(folder)


def _make(repo: Repository, folder: str, progress: Progress) -> Tree:
    repo.require_startable()
    if fault := probe.fault_of(repo.sandbox):
        raise CubError(" ".join(fault))
    setup, head = repo.project.settings["run"]["setup"] or "", repo.commit_at("HEAD")
    options = Options(0, setup=setup if is_trusted(repo.project, setup) else "")
    run = RunState(options, "scratch", head, slots_folder=folder, tree_name=repo.top.name)
    checks = Checks(repo, run, step=partial(progress.step, "plan"))
    if options.setup and not journal.is_at_work(repo.project):
        preflight.learn_hosts(checks)
    (tree := tree_of(Slot, repo, run, 1)).fill(_with_edits(repo, head), head)
    tree.add_agent_files()
    checks.set_up(tree)  # if it fails, that may be the very bug
    return tree


def _with_edits(repo: Repository, head: str) -> str:
    """A commit of the tracked files as they are now."""
    with tempfile.TemporaryDirectory() as folder:
        index = shutil.copy2(own_folder(repo.top) / "index", folder)
        git = partial(
            repo.git, env={"GIT_INDEX_FILE": str(index)}, config=["core.splitIndex=false"]
        )
        git("add", "--update")
        return repo.commit_of(git("write-tree").strip(), head)
