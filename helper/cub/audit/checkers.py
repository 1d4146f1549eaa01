"""Finding the checkers that a project has, and running them."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cub.audit.findings import Report
from cub.audit.reports import read_report
from cub.base import process
from cub.base.configs import section_of
from cub.base.errors import CubError
from cub.base.files import read_text
from cub.base.redact import redact_finding
from cub.research.sources import read_source, searchable
from cub.store.settings import Settings

LOCAL_PROGRAMS = (".venv/bin", "venv/bin", "node_modules/.bin")
MAX_DETAIL = 200
# ruff, mypy, bandit, ShellCheck and ESLint all exit with 1 for findings, and higher for trouble.
FINDINGS_EXIT = 1
# A shell reports a signal as 128 and up. Below that, pylint and others add up flags.
HIGHEST_EXIT = 127

_SHELL_SCRIPT = re.compile(r"#!.*\b(ba|da|k)?sh\b")


class Known(NamedTuple):
    arguments: str
    suffixes: tuple[str, ...]
    own_files: str  # a pattern for the names of the files that configure it alone
    tables: dict[str, str]  # the files that cub looks into, and the checker's table in each
    takes_files: bool = False  # it would not honour .gitignore


KNOWN = {
    # A project's `fix = true` must not turn an audit into an edit.
    "ruff": Known("check --no-fix --no-fix-only --no-cache --output-format json .", (".py", ".pyi"),
                  r"\.?ruff\.toml", {"pyproject.toml": "tool.ruff"}),
    "mypy": Known(f"--output json --cache-dir {os.devnull}", (".py", ".pyi"), r"\.?mypy\.ini",
                  {".mypy.ini": "mypy", "mypy.ini": "mypy", "pyproject.toml": "tool.mypy",
                   "setup.cfg": "mypy"}),
    "bandit": Known("-q -f json", (".py",), r"\.bandit", {"pyproject.toml": "tool.bandit"},
                    takes_files=True),
    "shellcheck": Known("-f json", (".sh", ".bash", ".ksh", ".bats"), r"\.?shellcheckrc", {},
                        takes_files=True),
    "eslint": Known("--format json .", (), r"eslint\.config\.\w+|\.eslintrc.*",
                    {"package.json": "eslintConfig"}),
}  # fmt: skip
Config = dict[str, dict[str, Any] | None]  # each file with its settings, where they were read


class Checker(NamedTuple):
    name: str
    command: str  # empty when its program is not installed
    files: list[str]  # added to the command
    confirm: bool  # the project's files name the command, or choose code that it will run
    known: bool = True
    wanted: bool = True  # the project configures it or the settings name it


class Checked(NamedTuple):
    name: str
    status: str  # as in docs/audit.md
    detail: str
    report: Report = Report()
    raw: str = ""


def find_checkers(root: Path, settings: Settings) -> Iterator[Checker]:
    named, files = settings["audit"]["checkers"], list(searchable(root, settings))
    for name in {**dict.fromkeys(KNOWN if settings["audit"]["detect"] else ()), **named}:
        wanted = named.get(name)
        if isinstance(wanted, str):
            yield Checker(name, wanted, [], confirm=True, known=False)
        elif wanted and name not in KNOWN:
            raise CubError(f"audit.checkers.{name} needs a command: cub knows {', '.join(KNOWN)}.")
        elif wanted is not False and (checker := _detect(name, root, files, bool(wanted))):
            yield checker


def _detect(name: str, root: Path, files: list[str], required: bool) -> Checker | None:
    """None for a checker that has nothing to check here."""
    known, config = KNOWN[name], _config(KNOWN[name], root)
    own = [file for file in files if file.endswith(known.suffixes)]
    if name == "shellcheck":
        plain = (file for file in files if "." not in os.path.basename(file))
        own += [file for file in plain if _SHELL_SCRIPT.match(read_source(root, file) or "")]
    search = [*(str(root / folder) for folder in LOCAL_PROGRAMS), os.environ.get("PATH", "")]
    program = shutil.which(name, path=os.pathsep.join(search))
    wanted = required or bool(config)
    if not (own if known.suffixes else wanted):
        return None
    if not program:
        return Checker(name, "", [], confirm=False, wanted=wanted)
    words = [program, *known.arguments.split(), *_more_arguments(name, config)]
    in_project = Path(os.path.abspath(program)).is_relative_to(root)
    # ESLint's configuration is a program, and mypy's can name some.
    loads_code = name == "eslint" or (name == "mypy" and any(map(_may_name_code, config.values())))
    paths = [f"./{file}" for file in own] if known.takes_files else []
    return Checker(name, shlex.join(words), paths, confirm=in_project or loads_code, wanted=wanted)


def _config(known: Known, root: Path) -> Config:
    """The files at the root that configure a checker."""
    tables = {file: section_of(root / file, *key.split(".")) for file, key in known.tables.items()}
    found = {file: table for file, table in tables.items() if table is not None}
    own = [file for file in sorted(os.listdir(root)) if re.fullmatch(known.own_files, file)]
    return {file: found.get(file) for file in [*own, *found] if (root / file).is_file()}


def _may_name_code(settings: dict[str, Any] | None) -> bool:
    return settings is None or not settings.keys().isdisjoint(("plugins", "python_executable"))


def _more_arguments(name: str, config: Config) -> list[str]:
    if name == "bandit":
        ini = ["--ini", ".bandit"] * (".bandit" in config)
        return ini + ["-c", "pyproject.toml"] * ("pyproject.toml" in config)
    if name == "mypy":
        # Naming the file keeps mypy from loading one that cub has not looked at.
        file = next(iter(config), "")
        has_targets = any(map((config.get(file) or {}).get, ("files", "packages", "modules")))
        return [f"--config-file={file}", *([] if has_targets else ["."])]
    return []


def run_checker(checker: Checker, root: Path, timeout: float) -> Checked:
    name = checker.name
    if not (checker.command or checker.wanted):
        return Checked(name, "skipped", "It is neither installed nor configured.")
    if not checker.command:
        advice = f"Install it, or set audit.checkers.{name} to false."
        return Checked(name, "missing", f"It is not installed. {advice}")
    command = [*shlex.split(checker.command), *checker.files] if checker.known else checker.command
    with tempfile.TemporaryDirectory() as folder:
        written = Path(folder, "report")
        try:
            done = process.run(command, cwd=root, timeout=timeout, env={"CUB_REPORT": str(written)})
        except process.StartError as error:
            return Checked(name, "crashed", str(error))
        if done.code is None:
            stopped = f"It was stopped after {timeout:g} s. Raise audit.timeout_seconds."
            return Checked(name, "timeout", stopped, raw=done.out + done.err)
        return _judge(checker, done, written, root)._replace(raw=done.out + done.err)


def _judge(checker: Checker, done: process.Finished, written: Path, root: Path) -> Checked:
    """Only a readable report and a normal end count as having checked."""
    name = checker.name
    lines = [line for line in (done.err.strip() or done.out).splitlines() if line.strip()]
    gist = lines[-1:] if "Traceback" in done.err else lines[:3]
    message = " ".join(redact_finding(line) for line in gist)[:MAX_DETAIL]
    said = f"It exited with {done.code}: {message or 'no message'}"
    if done.code in process.SHELL_CANNOT_START:
        return Checked(name, "missing", said)
    try:
        report = _report_of(checker, done, written, root)
    except CubError as error:
        return Checked(name, "crashed", str(error) if done.out.strip() and not done.err else said)
    report = report._replace(findings=[f._replace(tool=f.tool or name) for f in report.findings])
    usual = range((FINDINGS_EXIT if checker.known else HIGHEST_EXIT) + 1)
    broke_off = done.code not in usual or "Traceback (most recent call last)" in done.err
    if broke_off or (done.code and not report.findings):
        return Checked(name, "incomplete" if report.findings else "crashed", said, report)
    status, detail = report.standing()
    if status == "ok" and not checker.wanted:
        detail = "The project does not configure it, so it ran with its defaults."
    return Checked(name, status, detail, report)


def _report_of(checker: Checker, done: process.Finished, written: Path, root: Path) -> Report:
    if written.exists():
        return read_report(read_text(written), "Its report", root)
    # Compilers and a few linters report on the error stream, and exit with 0 for warnings.
    if not checker.known and done.out.lstrip()[:1] not in ("{", "[", "<"):
        return read_report(f"{done.out}\n{done.err}", "Its output", root)
    return read_report(done.out, "Its output", root)
