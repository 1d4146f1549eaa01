"""The commands that verify, set up and lint a project, judged from its files. Nothing is run."""

import re
from contextlib import suppress
from pathlib import Path

from cub.base.configs import section_of
from cub.base.files import decode

BY_MARKER = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "gradlew": "./gradlew test",
    "mvnw": "./mvnw test",
    "pom.xml": "mvn test",
    "mix.exs": "mix test",
    ".rspec": "bundle exec rspec",
}
NODE_RUNNERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run"}
PYTHON_RUNNERS = {
    "uv.lock": "uv run pytest",
    "poetry.lock": "poetry run pytest",
    ".venv/bin/pytest": ".venv/bin/python -m pytest",
}
PYTHON_TESTS = ("pytest.ini", "test_*.py", "test*/**/test_*.py", "test*/**/*_test.py")

SETUP_BY_LOCK = {
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm sync",
    "Pipfile.lock": "pipenv sync --dev",
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "Gemfile.lock": "bundle install",
    "composer.lock": "composer install",
    "mix.lock": "mix deps.get",
}
MANIFESTS = (*SETUP_BY_LOCK, "pyproject.toml", "requirements.txt", "package.json")
PYTHON_LINTERS = ("ruff", "black", "isort", "flake8", "mypy", "pylint")
NODE_LINTERS = ("eslint", "prettier", "biome")
LINTERS_BY_MARKER = {
    "go.mod": ["gofmt", "go vet"],
    "Cargo.toml": ["cargo fmt", "cargo clippy"],
    ".rubocop.yml": ["rubocop", "bundle exec rubocop"],
    ".shellcheckrc": ["shellcheck"],
}
LINT_TARGETS = ("lint", "format", "fmt", "typecheck")


def detect_verify_command(root: Path) -> str | None:
    if "test" in _make_targets(root):
        return "make test"
    script = str((section_of(root / "package.json", "scripts") or {}).get("test") or "")
    if script and "no test specified" not in script:  # what `npm init` writes
        return f"{_first_present(root, NODE_RUNNERS) or 'npm'} test"
    if command := _first_present(root, BY_MARKER):
        return command
    configured = section_of(root / "pyproject.toml", "tool", "pytest") is not None
    if configured or any(next(root.glob(pattern), None) for pattern in PYTHON_TESTS):
        return _first_present(root, PYTHON_RUNNERS) or "python3 -m pytest"
    return None


def detect_setup_command(root: Path) -> str | None:
    """The command that installs what the project's lock files name."""
    return " && ".join(cmd for name, cmd in SETUP_BY_LOCK.items() if (root / name).exists()) or None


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
