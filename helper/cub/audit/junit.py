"""JUnit XML, which test runners write and some linters borrow."""

import re
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, fromstring

from cub.audit.findings import Finding, Report, finding
from cub.audit.lines import FORMS
from cub.base.errors import CubError

FAULTS = ("failure", "error")
_TRACE_PLACE = re.compile(
    r"^(?:file )?([^\s:][^:\n]*\.\w+)(?::|, line )(\d+)(?::|$)"  # pytest
    r'|^ +File "(.+)", line (\d+)'  # Python's own traceback
    r"|^\s+(?:at|\u276f) (?:[^(\n]*\()?(.+\.\w+):(\d+)(?::\d+)?\)?(?: \{)?$",  # Node, Java
    re.M,
)
_LIBRARY = re.compile(r"^node:|node_modules|site-packages|/lib/python\d|^Assert\w*\.java")
_BANDIT = re.compile(r"Test ID: (\w+) Severity: (\w+).*^Location (.+):(\d+)", re.M | re.S)


def read_junit(text: str, name: str) -> Report:
    if "<!ENTITY" in text:  # a few nested entities can expand to gigabytes
        raise CubError(f"{name} declares XML entities, which no test report needs. Remove them.")
    try:
        root = fromstring(text)
    except ParseError as error:
        raise CubError(f"{name}: not valid XML ({error}). Write the report again.") from error
    if root.tag not in ("testsuites", "testsuite"):
        raise CubError(f"{name} is XML, but <{root.tag}> does not start a JUnit report. {FORMS}")
    findings = [
        _lint(suite, case, fault) or _failed_test(suite, case, fault)
        for suite in root.iter()
        for case in [suite] * (suite.tag == "testsuite") + suite.findall("testcase")
        for fault in case
        if fault.tag in FAULTS
    ]
    counts = (part.get(f"{tag}s") or "0" for part in root.iter() for tag in FAULTS)
    if not findings and any(count != "0" for count in counts):
        return Report([], ("It counts failures, and describes none",))
    ran = any(case.find("skipped") is None for case in root.iter("testcase"))
    is_idle = not ran and root.get("name") not in ("Biome", "bandit")
    return Report(findings, doubt="It holds no test that ran." * is_idle)


def _lint(suite: Element, case: Element, fault: Element) -> Finding | None:
    """A linter's finding in the dress of a test."""
    message, package = fault.get("message", ""), suite.get("package", "")
    if found := _BANDIT.match(fault.text or ""):
        return finding("bandit", found[1], message, found[3], found[4], found[2])
    if package not in ("org.ruff", "org.biome", "org.eslint"):
        return None
    tool, rule = package.removeprefix("org."), case.get("name", "").removeprefix(f"{package}.")
    rule = rule.replace(".", "/") if tool == "biome" else rule
    said = re.match(r"line (\d+), col \d+, (?:(Warning) - )?", fault.text or "")
    line, level = said.groups() if said else (case.get("line"), None)
    return finding(tool, rule, message, suite.get("name"), line, level or "error")


def _failed_test(suite: Element, case: Element, fault: Element) -> Finding:
    trace = fault.text or ""
    places = ([part for part in found if part] for found in _TRACE_PLACE.findall(trace))
    stated = [case.get("file") or suite.get("file") or "", case.get("line", "")]
    file, line = next((place for place in places if not _LIBRARY.search(place[0])), stated)
    file = unquote(file.removeprefix("file://")) if file.startswith("file://") else file
    raised = re.search(r"^E +(.+)", trace, re.M) if fault.tag == "error" else None
    cause = raised[1] if raised else fault.get("message") or trace.strip() or fault.tag
    test = ".".join(filter(None, dict.fromkeys((case.get("classname"), case.get("name")))))
    message = f"{test}: {cause.splitlines()[0]}"
    return finding("junit", f"test-{fault.tag}", message, file, line, "high")
