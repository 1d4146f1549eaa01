"""Which runs a clone knows of, by their refs and its journals, and which one a command means."""

import re
from pathlib import Path

from cub.base.errors import CubError
from cub.base.text import first_few
from cub.repo.commits import QUEUE_TRAILER
from cub.repo.repository import Repository
from cub.run import journal
from cub.store.project import Project
from cub.store.shared import Shared

_REF = re.compile(r"refs/(?:(?:heads|remotes/.+?)/cub[/-]run-|cub/(?:accepted|discarded)/)([\w-]+)")


def refs_by_run(repo: Repository) -> dict[str, list[str]]:
    """Each run's decision, its branch and fetched copies of that, in this order."""
    found: dict[str, list[str]] = {}
    refs = repo.git("for-each-ref", "--format=%(refname)").split()
    for ref in refs:
        if named := _REF.fullmatch(ref):
            found.setdefault(named[1], []).append(ref)
    return found | {name: [ref] for name, ref in shared_branches(repo).items() if ref in refs}


def undecided(refs: dict[str, list[str]]) -> list[str]:
    """The latest first."""
    return sorted(
        (name for name in refs if not refs[name][0].startswith("refs/cub/")), reverse=True
    )


def shared_branches(repo: Repository) -> dict[str, str]:
    """Those of `--branch`, with git's copy of each. One is reviewed whole, under its own name."""
    trunks = Shared(repo.project).trunks
    copies = trunks[0].removesuffix("HEAD")
    search = (f"--glob={copies}", f"--grep=^{QUEUE_TRAILER}", "--format=%B")
    messages = repo.ask("log", "--ignore-missing", *search, "--not", *trunks, "--")
    names = re.findall(f"(?m)^{QUEUE_TRAILER}(.+)", messages)
    return {name: copies + name for name in names}


def run_names(repo: Repository) -> list[str]:
    """The one that a command means comes first. No fetch puts another before one under review."""
    runs = (
        each
        for each in journal.newest_first(repo.project)
        if not (each.came_to_nothing or each.run.revises)
    )
    refs = refs_by_run(repo)
    ours = [e.run.branch if e.run.remote and e.run.branch in refs else e.name for e in runs]
    others = sorted(refs.keys() - set(ours), reverse=True)
    reviewed = [name for name in others if review_mark(repo.project, name).exists()]
    waiting = undecided(refs)
    in_hand = [name for name in ours[:1] + reviewed if name in waiting]
    newer = [name for name in others if name > max(ours, default="")]
    return list(dict.fromkeys([*in_hand, *newer, *ours, *others]))


def review_mark(project: Project, name: str) -> Path:
    """It holds the tip that the last review showed."""
    return project.local / "runs" / f"{name}.reviewed"


def find_name(names: list[str], said: str) -> str:
    """The run whose name or branch ends so."""
    if said in names:
        return said
    ending = said.rpartition("run-")[2]
    found = [name for name in names if ending and name.endswith(ending)]
    if len(found) != 1:
        runs = first_few(found or names) or "none"
        raise CubError(f"{said} names {len(found)} runs here. There are: {runs}.")
    return found[0]
