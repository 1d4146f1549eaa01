"""Reading a checker's report. The form is told from the content, never from the file's name."""

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from cub.audit.findings import Finding, Report, finding, project_path
from cub.audit.junit import read_junit
from cub.audit.lines import FORMS, read_lines
from cub.base.errors import CubError
from cub.base.files import json_lines, parse_json

# The lowest CVSS score of each severity, as SARIF's `security-severity` gives it.
CVSS = ((9.0, "critical"), (7.0, "high"), (4.0, "medium"), (0.0, "low"))
_NOTICES = ("toolExecutionNotifications", "toolConfigurationNotifications")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]|\x1b\]8;[^\x1b\x07]*(?:\x1b\\|\x07)")
_JSON_START = re.compile(r"\{\s*[\"}]|\[\s*[{\]]")
_JSON_LINES = re.compile(r"\s*\{.*\}[ \t]*\n\s*\{")
# bandit logs, and draws its progress bar, on the stream that it reports on.
_BANDIT_LOG = re.compile(r"\A(?:(?:\[\w+\]\t|Working\.\.\.).*\n)+(?=\s*[{<]|Run started:)")


def read_report(text: str, name: str, root: Path) -> Report:
    text = _BANDIT_LOG.sub("", _COLOUR.sub("", text)).lstrip("\ufeff")
    try:
        if _JSON_START.match(text.lstrip()):
            report = _read_json(text, name)
        elif text.lstrip().startswith("<"):
            report = read_junit(text.strip(), name)
        else:
            report = read_lines(text, name)
        locate = cache(partial(project_path, root=root))
        located = [f._replace(file=locate(f.file)) if f.file else f for f in report.findings]
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise CubError(f"{name} is JSON, but not in a shape that cub knows. {FORMS}") from error
    return report._replace(findings=located)


def _read_json(text: str, name: str) -> Report:
    if _JSON_LINES.match(text):
        document: Any = [record for _, record in json_lines(text, name)]
    else:
        document = parse_json(text, name)
    if isinstance(document, dict):
        if "runs" in document:
            return _sarif(document["runs"])
        if "results" in document and "generated_at" in document:
            gaps = tuple(f"{gap['filename']}: {gap['reason']}" for gap in document["errors"])
            is_idle = document.get("metrics", {}).get("_totals", {}).get("loc") == 0
            return Report([*map(_bandit, document["results"])], gaps, "It read no code." * is_idle)
        # ShellCheck's json1 and ESLint's json-with-metadata wrap the plain list.
        inner = document.get("comments", document.get("results", [document]))
        is_known = document.keys() <= {"comments", "results", "metadata"}
        if type(inner) is not list or document.get("errors") or not (inner or is_known):
            raise ValueError("some other tool's, whose empty list proves nothing")
        document = inner
    return Report([found for record in document for found in _record(record)])


def _bandit(issue: Any) -> Finding:
    keys = ("test_id", "issue_text", "filename", "line_number", "issue_severity")
    return finding("bandit", *(issue[key] for key in keys))


def _record(record: Any) -> Iterator[Finding]:
    """The findings in one element of a list, told apart by the keys that only one tool has."""
    if "test_id" in record:
        yield _bandit(record)
    elif "filePath" in record:
        for entry in record["messages"]:
            level = "fatal" if entry.get("fatal") else ("warning", "error")[entry["severity"] == 2]
            place = record["filePath"], entry.get("line")
            yield finding("eslint", entry.get("ruleId"), entry["message"], *place, level)
    elif "location" in record:
        code, row = record["code"] or "invalid-syntax", record["location"]["row"]
        yield finding("ruff", code, record["message"], record["filename"], row, None)
    elif "level" in record:
        code, place = record["code"], (record["file"], record["line"])
        # hadolint's records have the same keys, with a code such as DL3008.
        tool, code = ("shellcheck", f"SC{code}") if str(code).isdigit() else (None, code)
        yield finding(tool, code, record["message"], *place, record["level"])
    else:
        place, tool = (record["file"], record["line"]), "mypy" if "hint" in record else None
        yield finding(tool, record.get("code"), record["message"], *place, record["severity"])


def _sarif(runs: Any) -> Report:
    findings, gaps = [], [] if runs else ["It records no run of any tool"]
    for run in runs:
        driver = run["tool"]["driver"]
        tool, rules = driver["name"].lower(), driver.get("rules") or []
        extra = [r for part in run["tool"].get("extensions", []) for r in part.get("rules", [])]
        by_id = {rule["id"]: rule for rule in rules + extra}
        calls = run.get("invocations", [])
        if run.get("results") is None or any(c.get("executionSuccessful") is False for c in calls):
            gaps.append(f"{tool} says that it did not finish")
        notices = (each for call in calls for key in _NOTICES for each in call.get(key, []))
        if any(notice.get("level") == "error" for notice in notices):
            gaps.append(f"{tool} says that it met errors of its own")
        for result in filter(_stands, run.get("results") or []):
            code = result.get("ruleId") or result.get("rule", {}).get("id")
            if not code and result.get("ruleIndex", -1) >= 0:
                code = rules[result["ruleIndex"]]["id"]
            rule = by_id.get(code, {})
            message, level = _sarif_message(result["message"], rule), _sarif_level(result, rule)
            findings.append(finding(tool, code, message, *_sarif_place(result, run), level))
    return Report(findings, tuple(gaps))


def _stands(result: Any) -> bool:
    """Whether a SARIF result is a problem now: not a pass, not suppressed, not fixed since."""
    statuses = [entry.get("status", "accepted") for entry in result.get("suppressions") or []]
    return (
        result.get("kind", "fail") not in ("pass", "notApplicable")
        and result.get("baselineState") != "absent"
        and "accepted" not in statuses
    )


def _sarif_message(message: Any, rule: Any) -> str:
    text: str = message.get("text") or message.get("markdown") or ""
    text = text or rule["messageStrings"][message["id"]]["text"]
    for number, argument in enumerate(message.get("arguments", [])):
        text = text.replace(f"{{{number}}}", argument)
    return text


def _sarif_level(result: Any, rule: Any) -> str:
    properties = {**rule.get("properties", {}), **result.get("properties", {})}
    if re.fullmatch(r"\d+(\.\d+)?", score := str(properties.get("security-severity"))):
        return next(severity for least, severity in CVSS if float(score) >= least)
    default = rule.get("defaultConfiguration", {}).get("level", "warning")
    return str(properties.get("issue_severity") or result.get("level", default))


def _sarif_place(result: Any, run: Any) -> tuple[str, int | None]:
    place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
    artifact = place.get("artifactLocation", {})
    if "uri" not in artifact and "index" in artifact:
        artifact = run["artifacts"][artifact["index"]]["location"]
    uri = re.sub(r"^file:(//[^/]*)?", "", artifact.get("uri", ""))
    return unquote(uri), place.get("region", {}).get("startLine")
