"""Grouping findings by rule, and routing each group to a specialist."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cub.audit.findings import SEVERITIES, Finding
from cub.research.kinds import purpose_of
from cub.route.agents.router import AgentRouter, Selection
from cub.route.agents.rules import canonical
from cub.route.agents.scoring import Problem

_PARTICULARS = re.compile(r"`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'|\d+")


class Group(NamedTuple):
    findings: list[Finding]  # the worst first
    selection: Selection

    @property
    def specialist(self) -> str:
        return self.selection.agents[0].name

    def as_json(self) -> dict[str, Any]:
        worst = self.findings[0]
        return {
            "specialist": self.specialist,
            **{key: getattr(worst, key) for key in ("tool", "code", "severity", "message")},
            "first": worst.place,
            "count": len(self.findings),
            "files": sorted({found.file for found in self.findings if found.file}),
            "route": self.selection.as_json(),
        }


def rule_of(found: Finding) -> str:
    """What findings of one kind share: the code, or else the message without names and numbers."""
    return canonical(found.code) if found.code else _PARTICULARS.sub("_", found.message)


def rank(severity: str) -> int:
    return SEVERITIES.index(severity)


def distinct(reports: Iterable[Sequence[Finding]]) -> list[Finding]:
    """The findings of all reports. One that two tools make, as ruff and bandit do, counts once."""
    kept: dict[object, list[Finding]] = {}
    for findings in reports:
        places = defaultdict(list)
        for found in findings:
            places[rule_of(found), found.file, found.line].append(found)
        for place, here in places.items():
            if place not in kept or rank(here[0].severity) < rank(kept[place][0].severity):
                kept[place] = here
    return [found for here in kept.values() for found in here]


def route_groups(findings: Sequence[Finding], router: AgentRouter) -> list[Group]:
    """Groups with the worst first. Tests and documentation are apart, since context differs."""
    grouped = defaultdict(list)
    for found in sorted(findings, key=lambda f: (rank(f.severity), f.file or "", f.line or 0)):
        grouped[rule_of(found), purpose_of(found.file)].append(found)
    groups = [Group(each, router.route(problem_for(each[0]))) for each in grouped.values()]
    router.note(group.selection for group in groups)
    return sorted(groups, key=lambda g: (rank(g.findings[0].severity), -len(g.findings)))


def problem_for(found: Finding) -> Problem:
    return Problem(found.message, found.file, found.line, found.severity, found.code, found.tool)


def by_specialist(groups: Sequence[Group]) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for group in groups:
        worst = group.findings[0]
        blank = {"name": group.specialist, "count": 0, "groups": 0, "worst": worst._asdict()}
        row = rows.setdefault(group.specialist, blank | {"severities": defaultdict(int)})
        row["count"] += len(group.findings)
        row["groups"] += 1
        for found in group.findings:
            row["severities"][found.severity] += 1
    return sorted(rows.values(), key=lambda row: [-row["severities"].get(s, 0) for s in SEVERITIES])
