"""Rule codes: which of the declared codes and families a finding's code belongs to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from cub.catalog.agents import Agent

Covering = dict[tuple[str, str], str]  # (agent, skill id) -> its declaration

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
    skill: tuple[str, str]
    own: bool  # a user declared it


class RuleBook:
    def __init__(self, agents: Sequence[Agent]) -> None:
        # By first character, so that a code is compared with few. Patterns are all under "".
        self._claims: dict[str, list[Claim]] = defaultdict(list)
        for agent in agents:
            own = agent.declares_skills and not agent.builtin
            for skill in agent.skills:
                for rule in skill.rules:
                    claim = Claim(canonical(rule), rule, (agent.name, skill.id), own)
                    self._claims["" if "*" in rule else claim.declared[0]].append(claim)
        self.covering = cache(self._covering)

    def _covering(self, code: str | None, tool: str | None) -> Covering:
        """The skills that claim a rule: the narrowest claim, and every claim of a user's own."""
        code, tool = canonical(code or "", tool), (tool or "").upper()
        claims = self._claims[""] + (self._claims[code[0]] if code else [])
        fits = [(_closeness(claim.declared, code, tool), claim) for claim in claims]
        narrowest = max((fit for fit, _ in fits), default=0)
        return {c.skill: c.written for fit, c in fits if fit and (c.own or fit == narrowest)}
