"""Which of a change's files are checks: tests with their data, and what decides how those run."""

import json
import re
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

from cub.base.configs import tomllib
from cub.repo.repository import Repository
from cub.research.kinds import purpose_of

_RUNNER_SETTINGS = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|noxfile\.py|(site|user)customize\.py|\.coveragerc"
    r"|(jest|vitest|vite|karma|ava|playwright|eslint)\.(config|conf|setup|workspace)\.\w+"
    r"|\.(mocharc|eslintrc|nycrc|c8rc)(\.\w+)?|\.(eslint|prettier)ignore|tsconfig[\w.]*\.json"
    r"|\.?(ruff\.toml|mypy\.ini|flake8|rspec)|(GNU)?[Mm]akefile|[Jj]ustfile|phpunit\.xml(\.dist)?"
)
_BEFORE_A_SCRIPT = re.compile(
    r"[;&|(]+|\.|source|run|--config|(.*/)?((ba|z|da)?sh|python[\d.]*|node|ruby|perl|tsx)"
)
# These hold dependencies too, which the new code needs, so only some of their tables count.
_MANIFESTS = {
    "package.json": ("scripts", "jest", "mocha", "ava", "c8", "nyc"),
    "pyproject.toml": ("tool.pytest", "tool.coverage", "tool.tox", "tool.ruff", "tool.mypy"),
    "Cargo.toml": ("test", "lib.test", "lib.doctest", "package.autotests", "workspace.exclude"),
}


def changed_checks(repo: Repository, base: str, change: str, verify: str) -> list[str]:
    named = {str(repo.inside / word) for word in _scripts(verify)}
    return [
        path
        for path in repo.changed(base, change)
        if purpose_of(path) == "test"
        or path in named
        or _RUNNER_SETTINGS.fullmatch(PurePosixPath(path).name)
        or _tables(repo, base, path) != _tables(repo, change, path)
    ]


def is_manifest(path: str) -> bool:
    return PurePosixPath(path).name in _MANIFESTS


def _scripts(command: str) -> list[str]:
    """What a command runs or is configured by, and not the files that it only looks at."""
    try:
        words = list(shlex.shlex(command, posix=True, punctuation_chars=True))
    except ValueError:
        words = command.split()
    return [word for before, word in pairwise([";", *words]) if _BEFORE_A_SCRIPT.fullmatch(before)]


def _tables(repo: Repository, commit: str, path: str) -> list[Any]:
    keys, found = _MANIFESTS.get(PurePosixPath(path).name, ()), []
    text = repo.ask("show", f"{commit}:{path}") if keys else ""
    with suppress(ValueError):  # the verify command finds fault with a broken one
        whole = (json.loads if path.endswith(".json") else tomllib.loads)(text)
        for key in keys:
            table = whole
            for name in key.split("."):
                table = table.get(name) if isinstance(table, dict) else None
            found += [(key, table)] * (table is not None)
    return found
