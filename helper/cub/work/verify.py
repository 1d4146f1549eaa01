"""The project's verify command: finding it, and running it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cub.base import process
from cub.base.configs import section_of
from cub.base.files import decode

OUTPUT_KEPT = 6000
# Python's bytecode would count as a change, and goes stale when a file is edited within a second.
NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}
# How a launcher says that there is nothing to launch. Its exit code is that of a failed test.
NOTHING_TO_RUN = re.compile(
    r"\s*(\S*python\S*: (No module named|can't open file)|npm (ERR!|error) Missing script"
    r"|make: \*\*\* No (rule to make target|targets)|/bin/sh: .*([Ss]yntax error|unexpected EOF)"
    r"|(ba)?sh: .*(cannot open|No such file))"
)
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


class Ran(NamedTuple):
    passed: bool
    started: bool
    status: str  # "exit 1", or "timed out after 600 s"
    output: str


def run_command(root: Path, command: str | list[str], timeout: float) -> Ran:
    done = process.run(command, cwd=root, timeout=timeout, env=NO_BYTECODE)
    missing = done.code and not done.out.strip() and NOTHING_TO_RUN.match(done.err)
    return Ran(
        passed=done.code == 0,
        started=done.code not in process.SHELL_CANNOT_START and not missing,
        status=f"timed out after {timeout:g} s" if done.code is None else f"exit {done.code}",
        # Test runners sum up at the end.
        output="\n".join(part.strip()[-OUTPUT_KEPT:] for part in (done.out, done.err)).strip(),
    )


def detect_verify_command(root: Path) -> str | None:
    """The command that runs the project's tests, judged from its files. Nothing is run."""
    with suppress(OSError):
        if re.search(r"(?m)^test\s*:(?!=)", decode((root / "Makefile").read_bytes(), "replace")):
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


def _first_present(root: Path, commands: dict[str, str]) -> str | None:
    return next((command for name, command in commands.items() if (root / name).exists()), None)
