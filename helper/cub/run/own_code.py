"""Whether the verify command tests a slot's own code, or reaches that of the user's checkout."""

import os
from pathlib import Path

from cub.base.errors import CubError
from cub.base.text import first_few, one_line
from cub.research.kinds import kind_of
from cub.run.checks import Checks

BROKEN = b")( broken by cub, to see whether this copy is the one that is tested\n"
LINK_DEPTHS = ("*", "*/*", "node_modules/@*/*")


def check_own_code(checks: Checks, tip: str, loaded: set[Path], is_green: bool) -> None:
    """With an environment that points at the checkout, broken code would pass."""
    tracked, tree = list(checks.repo.entries(tip)), checks.tree
    foreign = [name for name in tracked if checks.repo.top / name in loaded]
    # A script that the command names would fail for being broken, whichever code it tests.
    sources = [
        tree.top / name
        for name in tracked
        if kind_of(name, "") == "source" and Path(name).name not in checks.run.options.verify
    ]
    if not foreign and sources and loaded.isdisjoint(sources):
        leads = _pointers(checks) if is_green else []
        if is_green and not _passes_broken(checks, sources):
            return
        if not (foreign := leads):
            why = "passes with every source file broken" if is_green else "is red"
            doubt = "cub cannot tell whether a slot tests its own code"
            checks.run.warnings.append(f"{doubt}, as the verify command {why}.")
    if foreign:
        raise CubError(
            f"In a slot, the verify command tests the code of your checkout ({first_few(foreign)})"
            ", so broken work would pass. Nothing was spent.\n"
            "Give each slot an environment of its own with --setup, and verify with that one."
        )


def _passes_broken(checks: Checks, sources: list[Path]) -> bool:
    for path in sources:
        if path.is_file() and not path.is_symlink() and checks.tree.holds(path):
            path.write_bytes(BROKEN)
    return checks.test(checks.tree).ran.passed


def _pointers(checks: Checks) -> list[str]:
    """What leads from a slot to the checkout: the command, a committed file or a link."""
    checkout, command, tree = checks.repo.top, checks.run.options.verify, checks.tree
    found = [one_line(command)] if str(checkout) in command else []
    named = tree.run(["git", "grep", "-lF", str(checkout), "--", ".", ":!.cub", ":!*.md"])
    links = (path for depth in LINK_DEPTHS for path in tree.top.glob(depth) if path.is_symlink())
    found += [os.path.relpath(p, tree.top) for p in links if p.resolve().is_relative_to(checkout)]
    return found + (named.output.splitlines() if named.passed else [])
