"""What can be known before spending: the set-up, the verify command, the slot and git."""

import os
import tempfile
from pathlib import Path

from cub.base.errors import CubError
from cub.base.text import first_few, one_line
from cub.research.kinds import kind_of
from cub.work import commits
from cub.work.detect import detect_setup_command
from cub.work.progress import Progress
from cub.work.site import Site
from cub.work.verify import Ran
from cub.work.worktree import Worktree

SUBJECT = "before any work"
BROKEN = b")( broken by cub, to see whether this copy is the one that is tested\n"
LINK_DEPTHS = ("*", "*/*", "node_modules/@*/*")


def check(site: Site, progress: Progress) -> None:
    """Raise if the run would be in vain, and write what was learnt to the journal."""
    tree, command, baseline = site.slot(1), site.options["verify"], None
    if site.needs_setup(tree):
        with progress.step(SUBJECT, "set-up"):
            if not (outcome := site.set_up(tree)).passed:
                raise _in_vain(f"The set-up failed ({outcome.status})", outcome, "Mend run.setup.")
    if command:
        with progress.step(SUBJECT, "verify command"):
            baseline = _baseline(site, tree, command, progress)
    red = baseline if baseline and not baseline.passed else None
    with progress.step(SUBJECT, "git"):
        style = commits.find_style(tree)
        if refused := commits.refusal(tree, commits.trial_message(style)):
            raise _no_commit(site, refused, "for a hook set run.commit_prefix")
        refused = _pre_commit_refusal(tree)
    # A hook that runs the tests is red for as long as they are.
    echoes = refused and red and set(red.output.splitlines()) & set(refused.output.splitlines())
    if refused and not (echoes or site.options["allow_red"]):
        raise _no_commit(site, refused, "pass --allow-red if the tasks will")
    learnt = {"already_red": bool(red), "hook_red": bool(refused), "by_products": tree.by_products}
    site.journal.write("checked", style=list(style), **learnt)


def _pre_commit_refusal(tree: Worktree) -> Ran | None:
    refused = commits.hook_refusal(tree, "pre-commit")
    tree.tidy("HEAD")
    if not refused:
        return None
    # Many a hook fails when nothing is staged, which its author never sees.
    (tree.top / f"cub-trial-{os.urandom(4).hex()}.txt").write_text("A trial of the hook.\n")
    try:
        tree.snapshot()
        return commits.hook_refusal(tree, "pre-commit") and refused
    finally:
        tree.snapshot()
        tree.restore("HEAD")


def _no_commit(site: Site, refused: Ran, other_way: str) -> CubError:
    way_out = f"Mend that, or {other_way}."
    if not site.in_place:
        way_out += " A slot is on no branch: if a hook needs one, leave out --jobs."
    return _in_vain(f"git cannot make a commit here ({refused.status})", refused, way_out)


def _in_vain(what: str, outcome: Ran, way_out: str) -> CubError:
    said = "\n".join(outcome.output.splitlines()[-5:])
    return CubError(f"{what}, so nothing was spent{': ' if said else '.'}{said}\n{way_out}")


def _baseline(site: Site, tree: Worktree, command: str, progress: Progress) -> Ran:
    with tempfile.TemporaryDirectory() as cache:
        # Python then mirrors there the path of every file that it loads.
        tracing = {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        try:
            outcome = tree.shell(command, {} if site.in_place else tracing)
        finally:
            site.guard_records()
            tree.learn_by_products()
            tree.spare_untracked()
        loaded = {
            Path("/", pyc.parent.relative_to(cache), f"{pyc.name.partition('.')[0]}.py").resolve()
            for pyc in Path(cache).rglob("*.pyc")
        }
    if not outcome.started:
        way_out = f"Mend run.verify in .cub/settings.json, or pass --verify.{_setup_hint(site)}"
        raise _in_vain("The verify command cannot start", outcome, way_out)
    if not site.in_place:
        _check_own_code(site, tree, loaded, outcome.passed, progress)
    if not outcome.passed:
        if not (site.in_place or site.options["allow_red"]):
            way_out = f"Pass --allow-red if the tasks will mend it.{_setup_hint(site)}"
            raise _in_vain(
                f"The verify command is already red ({outcome.status})", outcome, way_out
            )
        progress.say(
            f"The verify command is already red ({outcome.status}): it fails before any work. "
            "A task is done only when it passes."
        )
    return outcome


def _setup_hint(site: Site) -> str:
    if site.in_place or site.options["setup"]:
        return ""
    usual = detect_setup_command(site.project.root) or "CMD"
    return f" A slot has only what is committed: it may need --setup '{usual}'."


def _check_own_code(
    site: Site, tree: Worktree, loaded: set[Path], green: bool, progress: Progress
) -> None:
    """With an environment that points at the checkout, broken code would pass."""
    tracked, checkout = tree.listed("ls-files"), site.checkout.top
    foreign = [name for name in tracked if checkout / name in loaded]
    # A script that the command names would fail for being broken, whichever code it tests.
    sources = [
        tree.top / name
        for name in tracked
        if kind_of(name, "") == "source" and Path(name).name not in site.options["verify"]
    ]
    if not foreign and sources and loaded.isdisjoint(sources):
        if green and not _passes_broken(site, tree, sources):
            return
        foreign = _pointers(site, tree) if green else []
        if not foreign:
            why = "passes with every source file broken" if green else "is red"
            progress.say(
                f"warning: cub cannot tell whether a slot tests its own code, "
                f"as the verify command {why}."
            )
    if foreign:
        raise CubError(
            f"In a slot, the verify command tests the code of your checkout ({first_few(foreign)})"
            ", so broken work would pass. Nothing was spent.\n"
            "Give each slot an environment of its own with --setup, and verify with that one."
        )


def _passes_broken(site: Site, tree: Worktree, sources: list[Path]) -> bool:
    for path in sources:
        if path.is_file() and not path.is_symlink():
            path.write_bytes(BROKEN)
    try:
        return tree.shell(site.options["verify"]).passed
    finally:
        site.move(tree, tree.head())


def _pointers(site: Site, tree: Worktree) -> list[str]:
    """What leads from a slot to the checkout: the command, a committed file or a link."""
    checkout, command = site.checkout.top, site.options["verify"]
    found = [one_line(command)] if str(checkout) in command else []
    named = tree.command(["git", "grep", "-lF", str(checkout), "--", ".", ":!.cub", ":!*.md"])
    links = (path for depth in LINK_DEPTHS for path in tree.top.glob(depth) if path.is_symlink())
    found += [os.path.relpath(p, tree.top) for p in links if p.resolve().is_relative_to(checkout)]
    return found + (named.output.splitlines() if named.passed else [])
