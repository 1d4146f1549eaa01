"""Rule codes: which of the declared codes and families a finding's code belongs to."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from cub.catalog.agents import Agent, SkillKey

_PYLINT = re.compile(r"[CRWEF]\d{4}")
_BANDIT = re.compile(r"B[1-7]\d*")  # flake8-bugbear has B0 and B9
_CODE_IN_TEXT = re.compile(r"(?<![\w/.-])[A-Z]{1,5}\d{3,4}(?![\w-])")


def canonical(code: str, tool: str | None = None) -> str:
    """One name for a rule that two tools share: bandit's B602 is S602, pylint's C0415 PLC0415."""
    code = code.strip().upper()
    if code.isdigit() and (tool or "").lower() == "shellcheck":
        return f"SC{code}"
    if _PYLINT.fullmatch(code):
        return f"PL{code}"
    return f"S{code[1:]}" if _BANDIT.fullmatch(code) else code


def code_in(text: str) -> str | None:
    found = _CODE_IN_TEXT.search(text)
    return found[0] if found else None


def _closeness(declared: str, code: str, tool: str) -> int:
    """How narrowly a declaration covers a code, or 0. All three are in canonical form.

    `S602` is one rule, `S6` and `S` are families, `jsdoc/*` is a pattern, and `mypy:*` is
    whatever that tool reports, which any other declaration beats.
    """
    if declared.endswith(":*"):
        return int(declared[:-2] == tool)
    if "*" in declared:
        covers = bool(code) and fnmatchcase(code, declared)
    else:
        covers = code == declared or (code.startswith(declared) and code[len(declared) :].isdigit())
    return 1 + len(declared.replace("*", "")) if covers else 0


class Claim(NamedTuple):
    declared: str  # in canonical form
    written: str
    skill: SkillKey
    own: bool  # a user declared it


class RuleBook:
    def __init__(self, agents: Sequence[Agent]) -> None:
        self._claims = [
            Claim(canonical(rule), rule, skill.key, agent.declares_skills and not agent.builtin)
            for agent in agents
            for skill in agent.skills
            for rule in skill.rules
        ]
        self.covering = cache(self._covering)

    def _covering(self, code: str | None, tool: str | None) -> dict[SkillKey, str]:
        """The skills that claim a rule: the narrowest claim, and every claim of a user's own."""
        code, tool = canonical(code or "", tool), (tool or "").upper()
        fits = [(_closeness(claim.declared, code, tool), claim) for claim in self._claims]
        narrowest = max((fit for fit, _ in fits), default=0)
        return {c.skill: c.written for fit, c in fits if fit and (c.own or fit == narrowest)}
