"""Collecting every part's health checks, and running their repairs."""

import os
import shutil
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from shlex import quote
from typing import get_args

from cub import __version__
from cub.base.errors import CubError
from cub.base.git import try_git
from cub.base.paths import PACKAGE, PLUGIN_ROOT, user_cache
from cub.checks import Check, Severity
from cub.match.words import stem
from cub.store.project import Project
from cub.store.records import Fields

# Each has a `health` module with `checks(project)`.
PARTS = ("store", "tasks", "route.learned", "model", "route", "route.agents", "work")
PACKAGES = ("click", "jinja2", "jsonschema", "yaml", "dateutil", "pathspec")
WORST_FIRST: tuple[Severity, ...] = get_args(Severity)[::-1]


def _installation(project: Project) -> Iterator[Check]:
    try:
        for package in PACKAGES:
            import_module(package)
        stem("proving")  # its package differs from one Python to another
        yield Check("python", "ok", f"cub {__version__} on Python {sys.version.split()[0]}")
    except ImportError as error:
        fix = f"Delete {user_cache()} and run cub again, or reinstall cub."
        yield Check("python", "error", str(error), fix)
    if try_git(project.root, "rev-parse", "--git-dir") is None:
        yield Check("git", "info", "no repository, so no history and no `cub run`", "git init")
    elif try_git(project.root, "check-ignore", ".cub/changes/any.jsonl"):
        fix = "Take .cub out of .gitignore, unless that is what you want."
        yield Check("git", "warning", "git ignores .cub, so tasks are not shared", fix)
    else:
        yield Check("git", "ok", "tasks are shared through git")
    yield _terminal()


def _terminal() -> Check:
    if PLUGIN_ROOT.is_relative_to(PACKAGE):
        return Check("terminal", "ok", f"installed as {sys.argv[0]}")
    launcher, found = PLUGIN_ROOT / "scripts" / "cub", shutil.which("cub")
    # Claude Code's own PATH has the launcher, which says nothing of the user's terminal.
    if found and Path(found).resolve() == launcher and not os.environ.get("CLAUDECODE"):
        return Check("terminal", "ok", f"`cub` is {found}")
    fix = f"mkdir -p ~/.local/bin && ln -s {quote(str(launcher))} ~/.local/bin/cub"
    return Check("terminal", "info", "to use this cub in your own terminal", fix)


def _examine(project: Project) -> list[Check]:
    found = list(_installation(project))
    for part in PARTS:
        try:
            found += import_module(f"cub.{part}.health").checks(project)
        except CubError as error:  # one cause, such as bad settings, stops several parts
            if all(check.detail != str(error) for check in found):
                found.append(Check(part, "error", str(error)))
    return sorted(found, key=lambda check: WORST_FIRST.index(check.severity))


def diagnose(project: Project, fix: bool) -> Fields:
    found = _examine(project)
    repairs = [check.repair() for check in found if fix and check.repair]
    if repairs:
        found = _examine(project)
    severities = [check.severity for check in found]
    return {
        "ok": "error" not in severities,
        "counts": {severity: severities.count(severity) for severity in WORST_FIRST},
        "checks": [
            {"name": name, "severity": severity, "detail": detail, "fix": advice or None}
            for name, severity, detail, advice, _ in found
        ],
        "repairs": repairs,
    }
