"""The commands that verify, set up and lint a project, judged from its files. Nothing is run."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cub.base.configs import section_of
from cub.base.files import decode
from cub.base.git import top_of

VERIFY_BY_MARKER = {
    "Cargo.toml": "cargo test --workspace",  # without that, a root package hides the members
    "go.mod": "go test ./...",
    "gradlew": "./gradlew test",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "mix.exs": "mix test",
    ".rspec": "bundle exec rspec",
}
SETUP_BY_MARKER = {
    "Gemfile.lock": "bundle install",
    "composer.lock": "composer install",
    "mix.lock": "mix deps.get",
}
NODE_RUNNERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run"}
NODE_SETUPS = {
    "package-lock.json": "npm ci",
    **{lock: f"{tool.split()[0]} install --frozen-lockfile" for lock, tool in NODE_RUNNERS.items()},
}
# For each lock file: the set-up, its flags for an extra and for a group, and what runs a command.
PYTHON_MANAGERS = {
    "uv.lock": ("uv sync", "--extra", "--group", "uv run"),
    "poetry.lock": ("poetry install", "--extras", "--with", "poetry run"),
    "pdm.lock": ("pdm sync", "-G", "-G", "pdm run"),
    "Pipfile.lock": ("pipenv sync --dev", "", "", "pipenv run"),
}
# Each manager has its own default registry, and its own settings for another.
NODE_QUESTIONS = {
    "pnpm-lock.yaml": "pnpm config get registry",
    "yarn.lock": "yarn config get registry; yarn config get npmRegistryServer",  # 1, and later
}
PYTHON_QUESTIONS = {"uv.lock": "echo pip | uv pip compile --no-cache -"}
PIP_QUESTION = 'cd "$TMPDIR" && python3 -m venv v && v/bin/pip download --retries 0 pip'
PYTHON_TESTS = ("pytest.ini", "test_*.py", "test*/**/test_*.py", "test*/**/*_test.py")
REQUIREMENTS = re.compile(r"((dev|tests?)[-_])?requirements([-_./](dev|tests?|testing))?\.txt")
PYTHON_LINTERS = ("ruff", "black", "isort", "flake8", "mypy", "pylint")
NODE_LINTERS = ("eslint", "prettier", "biome")
LINTERS_BY_MARKER = {
    "go.mod": ["gofmt", "go vet"],
    "Cargo.toml": ["cargo fmt", "cargo clippy"],
    ".rubocop.yml": ["rubocop", "bundle exec rubocop"],
    ".shellcheckrc": ["shellcheck"],
}
LINT_TARGETS = ("lint", "format", "fmt", "typecheck")


class ProjectCommands(NamedTuple):
    setup: str | None = None
    verify: str | None = None


def detect_commands(root: Path) -> ProjectCommands:
    """A pair that works in a fresh clone: the verify command uses what the set-up installs."""
    node, (python, within) = _node(root), _python(root)
    others = (command for name, command in SETUP_BY_MARKER.items() if (root / name).exists())
    setup = " && ".join(filter(None, (python, node.setup, *others))) or None
    if "test" in _make_targets(root):
        return ProjectCommands(setup, f"{within} make test".strip())
    verify = node.verify or _first_present(root, VERIFY_BY_MARKER)
    if not verify and _has_pytest(root):
        by_pip = ".venv/bin/python -m pytest" if within else "python3 -m pytest"
        verify = f"{within} pytest" if within.endswith(" run") else by_pip
    return ProjectCommands(setup, verify)


def fetches_when_tested(root: Path) -> bool:
    """Whether its build tool needs no set-up, as it downloads what the tests depend on."""
    return any((root / name).exists() for name in (*VERIFY_BY_MARKER, "build.gradle"))


def registry_questions(root: Path, has_downloaded: bool) -> list[str]:
    """Commands that print or reach the registry of a project that has no dependency yet."""
    is_node = (root / "package.json").exists()
    is_python = any((root / name).exists() for name in ("pyproject.toml", "requirements.txt"))
    node = _question(root, NODE_QUESTIONS) or "npm config get registry"
    # pip does not know another manager's private index, and would add the public one to it.
    python = _question(root, PYTHON_QUESTIONS) or (None if has_downloaded else PIP_QUESTION)
    printing = [f"({node}) 2>/dev/null"] * is_node
    return printing + [f"({python}) >/dev/null 2>&1"] * bool(is_python and python)


def _question(root: Path, by_lock: dict[str, str]) -> str | None:
    lock = _lock_above(root, list(by_lock))
    return by_lock[lock.name] if lock else None


def _lock_above(root: Path, names: list[str]) -> Path | None:
    """A package in a monorepo shares the lock file of its workspace."""
    top = top_of(root)
    folders = (folder for folder in (root, *root.parents) if folder.is_relative_to(top))
    return next((f / name for f in folders for name in names if (f / name).exists()), None)


def _node(root: Path) -> ProjectCommands:
    if (package := section_of(root / "package.json")) is None:
        return ProjectCommands()
    script = str((section_of(root / "package.json", "scripts") or {}).get("test") or "")
    has_tests = script and "no test specified" not in script  # what `npm init` writes
    # A task may add the first dependency, which the tests then need.
    needs = has_tests or any(package.get(key) for key in ("dependencies", "devDependencies"))
    setup, runner = "npm install --no-package-lock" if needs else None, "npm"
    lock = _lock_above(root, list(NODE_SETUPS))
    if lock and (lock.parent == root or _is_node_workspace(lock.parent)):
        setup, runner = NODE_SETUPS[lock.name], NODE_RUNNERS.get(lock.name, "npm")
        if lock.parent != root:
            setup = f"(cd {shlex.quote(os.path.relpath(lock.parent, root))} && {setup})"
    return ProjectCommands(setup, f"{runner} test" if has_tests else None)


def _is_node_workspace(folder: Path) -> bool:
    named = "workspaces" in (section_of(folder / "package.json") or {})
    return named or (folder / "pnpm-workspace.yaml").exists()


def _has_pytest(root: Path) -> bool:
    configured = section_of(root / "pyproject.toml", "tool", "pytest") is not None
    return configured or any(next(root.glob(pattern), None) for pattern in PYTHON_TESTS)


def _holding_pytest(root: Path, *keys: str) -> list[str]:
    """The extra or the group for testing, if this table of pyproject.toml has one."""
    table = section_of(root / "pyproject.toml", *keys) or {}
    names = [name for name in table if re.search(r"""["']pytest\b""", str(table[name]))]
    return [shlex.quote(name) for name in sorted(names, key=lambda name: "test" not in name)[:1]]


def _python(root: Path) -> tuple[str | None, str]:
    """The set-up, and the words that put a command in its environment."""
    extras = _holding_pytest(root, "project", "optional-dependencies")
    groups = _holding_pytest(root, "dependency-groups")
    is_package = section_of(root / "pyproject.toml", "project") is not None
    locks = [root / name for name in PYTHON_MANAGERS if (root / name).exists()]
    if lock := next(iter(locks), None) or (is_package and _lock_above(root, ["uv.lock"])):
        setup, extra, group, within = PYTHON_MANAGERS[lock.name]
        groups = groups or _holding_pytest(root, "tool", "poetry", "group")
        flags = [f"{group} {name}" for name in groups] or [f"{extra} {name}" for name in extras]
        return " ".join([setup, *flags]) if extra else setup, within
    files = (
        str(path.relative_to(root)) for path in (*root.glob("*.txt"), *root.glob("req*/*.txt"))
    )
    wanted = [f"-r {name}" for name in sorted(files) if REQUIREMENTS.fullmatch(name)]
    if is_package or (root / "setup.py").exists():
        wanted += [f"-e '.[{name}]'" for name in extras] or ["-e ."]
    for name in groups:  # only a recent pip has --group
        listed = (section_of(root / "pyproject.toml", "dependency-groups") or {}).get(name, ())
        wanted += [shlex.quote(each) for each in listed if isinstance(each, str)]
    if not wanted:
        return None, ""
    install = " ".join(dict.fromkeys([*wanted, *["pytest"] * _has_pytest(root)]))
    return f"python3 -m venv .venv && .venv/bin/pip install -q {install}", ". .venv/bin/activate &&"


def linters(root: Path) -> list[str]:
    """The formatters and linters that the project configures, as it would start them."""

    def configured(tool: str) -> bool:
        tables = [("pyproject.toml", "tool", tool), ("setup.cfg", tool), ("tox.ini", tool)]
        in_table = any(section_of(root / file, *keys) is not None for file, *keys in tables)
        own = re.compile(rf"\.?{tool}(rc|\.config)?(\.(toml|ini|cfg|jsonc?|ya?ml|[cm]?[jt]s))?")
        return in_table or any(own.fullmatch(p.name) and p.is_file() for p in root.iterdir())

    runners = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", ".venv": ".venv/bin/"}
    python, node = _first_present(root, runners) or "", _first_present(root, NODE_RUNNERS)
    scripts, targets = section_of(root / "package.json", "scripts") or {}, _make_targets(root)
    return [
        *(python + tool for tool in PYTHON_LINTERS if configured(tool)),
        *(f"npx {tool}" for tool in NODE_LINTERS if configured(tool)),
        *(c for name, some in LINTERS_BY_MARKER.items() if (root / name).exists() for c in some),
        *(f"{node or 'npm run'} {name}" for name in LINT_TARGETS if name in scripts),
        *(f"make {name}" for name in LINT_TARGETS if name in targets),
    ]


def _make_targets(root: Path) -> list[str]:
    with suppress(OSError):
        makefile = decode((root / "Makefile").read_bytes(), "replace")
        return re.findall(r"(?m)^(\w+)\s*:(?!=)", makefile)
    return []


def _first_present(root: Path, commands: dict[str, str]) -> str | None:
    return next((command for name, command in commands.items() if (root / name).exists()), None)
