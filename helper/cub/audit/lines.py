"""Reports in `file:line: message` lines, and what to say about text in any other form."""

import re

from cub.audit.findings import Finding, Report, finding, ruff_codes
from cub.base.errors import CubError
from cub.base.redact import redact_finding
from cub.base.text import one_line

FORMS = (
    "cub reads SARIF, JUnit, `file:line: message` lines, and JSON from "
    "`ruff check --output-format json`, `mypy --output json`, `bandit -f json`, "
    "`shellcheck -f json` and `eslint --format json`."
)
# Forms that hold lines which would be misread: (a mark of the form, what it is, the way out).
UNREADABLE = (
    (r"^::(error|warning|notice) ", "GitHub annotations", "`ruff check --output-format json`"),
    (r"^ *--> .+\.(pyi?|ipynb)\b.*:\d+", "ruff's full output", "`ruff check --output-format json`"),
    (r"^>> Issue: \[|^Run started:", "bandit's text output", "`bandit -f json`"),
    (r"^In .+ line \d+:$", "ShellCheck's text output", "`shellcheck -f json`"),
    (r"^ +\d+:\d+ +(error|warning) ", "ESLint's text output", "`eslint --format json`"),
    (
        r"^=+ (test session starts|FAILURES|ERRORS|short test summary info) =|^E {3}\S"
        r"|^\d+ (passed|failed).* in [\d.]+s",
        "pytest's text output",
        "`pytest --junitxml FILE`",
    ),
)
_VERDICTS = {
    "ruff check": r"All checks passed!",
    "mypy": r"Success: no issues found in [1-9]\d* source files?",
    "pylint": r"Your code has been rated at 10.*",
    "(ruff format|black)": r"\d+ files? (already formatted|(would be )?left unchanged)\.?",
}
# An echoed command counts only with its own verdict: without one, it may never have finished.
_ECHO = r"([$+>] )?((uvx?|poetry|run|python3?|-m) )*"
_SETTLED = re.compile(
    "|".join(rf"^({_ECHO}{tool}\b.*\n)?(-+\n)?{said}$" for tool, said in _VERDICTS.items()), re.M
)
_GAVE_UP = re.compile(
    r"errors prevented further checking|^Traceback \(most recent|^ruff failed|INTERNAL ERROR"
    r"|: (command )?not found$|^Killed|Segmentation fault|^(\S+: )?(fatal )?error(\[\w+\])?: "
    r"|^mypy: |^\[\w+\]\tERROR|^FAILED "
)
QUOTED_LENGTH = 120
_RUFF_MARK = re.compile(r"^Found \d+ errors?( \(\d+ fixed.*)?\.$|: \S+ \[\*\] ", re.M)
_MYPY_MARK = re.compile(r"\(checked \d+ source files?\)$|\.pyi?:[\d:]+ (error|note): ", re.M)
_CARETS = re.compile(r"^ {4,}\^~*$", re.M)
_LINE = re.compile(
    # A name with an extension may hold spaces. One without must not be a time of day.
    r"(?P<file>(?:[A-Za-z]:)?(?:[^\s:][^:]*\.[A-Za-z]\w*|(?![\d-]+T?\d*:)[\w./\\-]+))"
    r"(?::cell \d+)?"
    r"(?::(?P<line>\d+)(?:(?::\d+)+:?|:)|\((?P<tsc_line>\d+),\d+\):)\s+"
    r"(?:(?P<level>(?i:fatal error|error|warning|note|info|style|critical|high|medium|low))"
    r"(?::\s+| (?=TS\d)))?"
    r"(?:(?P<code>[A-Z]{1,5}\d{3,4}):?\s(?:\[\*\]\s)?)?"
    r"(?P<message>\S.*)"
)
# `[F401] …` in ruff's pylint form, `[C0114(missing-docstring), f] …` in pylint's parseable one.
_LEADING_CODE = re.compile(r"\[([A-Z]{1,5}\d{3,4})(\(.*?\), [^\]]*)?\]\s")
_LEADING_NAME = re.compile(r"\[?([a-z][a-z\d-]+)[\]:]\s(?:\[\*\]\s)?")
_TRAILING_CODE = re.compile(r" \[(?:(Error|Warning)/)?(SC\d+|-?[A-Za-z@][\w@/.=-]*)\]$")


def read_lines(text: str, name: str) -> Report:
    for mark, form, flag in UNREADABLE:
        if re.search(mark, text, re.M):
            raise CubError(f"{name} holds {form}, which cub does not read. Use {flag}.")
    tool = "ruff" if _RUFF_MARK.search(text) else "mypy" if _MYPY_MARK.search(text) else None
    lines = _unwrapped(text) if tool == "mypy" and _CARETS.search(text) else text.split("\n")
    findings: list[Finding] = []
    errors, others = set(), []
    for line in filter(None, map(str.rstrip, lines)):
        if not (parts := _LINE.fullmatch(line)):
            others.append(line)
            continue
        found = _finding(parts, tool)
        if found.tool == "mypy" and parts["level"] == "error":
            errors.add(found.place)
        elif found.tool == "mypy" and found.place in errors:
            continue  # a note that explains an error, which mypy's JSON gives as its `hint`
        findings.append(found)
    gaps = [f"It says: {_quoted(line)}" for line in others if _GAVE_UP.search(line)]
    unread = [line for line in _SETTLED.sub("", "\n".join(others)).split("\n") if line.strip("-=")]
    doubt = f"cub cannot read all of it, such as {_quoted(unread[0])!r}. {FORMS}" if unread else ""
    return Report(findings, tuple(gaps[:1]), doubt)


def _quoted(line: str) -> str:
    return one_line(redact_finding(line), QUOTED_LENGTH)


def _finding(parts: re.Match[str], tool: str | None) -> Finding:
    code, message, level = parts["code"], parts["message"], parts["level"]
    named = None if code or level else _LEADING_NAME.match(message)
    if not code and (first := _LEADING_CODE.match(message)):
        code, message = first[1], message[first.end() :]
    elif named and (tool == "ruff" or named[1] == "invalid-syntax" or named[1] in ruff_codes()):
        code, message, tool = named[1], message[named.end() :], "ruff"
    if not code and (last := _TRAILING_CODE.search(message)):
        code, message, level = last[2], message[: last.start()], last[1] or level
        tool = "eslint" if last[1] else "shellcheck" if code.startswith("SC") else tool
    if tool in ("ruff", "mypy"):  # the two may share one log: only mypy's lines have a level
        tool = "mypy" if level and not parts["code"] else tool if tool == "ruff" else None
    code = code or ("misc" if tool == "mypy" else None)  # as mypy's JSON has it
    return finding(tool, code, message, parts["file"], parts["line"] or parts["tsc_line"], level)


def _unwrapped(text: str) -> list[str]:
    """`mypy --pretty` wraps a message over several lines and indents the source below it."""
    lines: list[str] = []
    wrapping = False
    for line in text.split("\n"):
        if _LINE.fullmatch(line) or re.fullmatch(r"\S+:\d+: error:", line):
            lines.append(line)
            wrapping = " error:" in line
        elif wrapping and not line.startswith("    ") and not _MYPY_MARK.search(line):
            lines[-1] += f" {line.strip()}"
        else:
            wrapping = False
    return lines
