"""Masking secrets in text that goes on into prompts, views and tracked files.

It goes by wording and shape, so an unusual secret can pass unless `know` has been told of it.
Patterns are compiled on first use.
"""

import re
from collections.abc import Iterable
from typing import Literal

MASK = "***"
PRINTED = " It printed: "  # before the raw output of a program, with which a message then ends
_ASSIGNED = (
    r"""(?:(?:key|secret|token|passw|passphrase|pwd|credential)\w*|\bauth(?:orization)?|[_.]pass)"""
    r"""["'\]]*\s*(?::\s*\w+\s*)?(?:=>|[:=]+)\s*"""
)
# Each pattern's first group is what stays.
_ANYWHERE = (
    r"(://[^\s:/@]*:)[^\s/]+(?=@)",  # the password in a URL
    r"(://)(?=[\w-]*\d)[\w-]{16,}(?=@)",  # a token in place of its user
    r"(\bbearer )[\w.+/=-]{16,}",
    r"(\b)(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox\w-|AKIA|AIza|eyJ)(?=[\w.-]*\d)[\w.-]{16,}",
)
_IN_CODE = (
    rf"""({_ASSIGNED}[bfr]?(["'`]))(?:\\.|(?!\2).)+""",  # a literal
    rf"({_ASSIGNED})(?=[\w+/-]*\d)[\w+/=-]{{6,}}(?![\w.(\[])\S*",  # a bare word with a digit
)
# Config and shell need no quotes, so there any value may be the secret itself.
_IN_CONFIG = (rf"""({_ASSIGNED})[^\s"'`$*].*""", r"(<\w*(?:passw|secret|token)\w*>)[^<]+")

_SECRET = r"passw(?:or)?d|passphrase|secret|credential|token|(?:api|access|private|aws)[ _-]?key"
_SECRET_RULE = rf"(?i)^[SB]10[5-7]$|CWE-(?:259|798)|{_SECRET}"
# Each pair marks a message as being about a secret: "hardcoded DB_PASSWORD", "secret found".
_SECRET_TALK = (
    (r"hard[ -]?coded|expos|leak|plain[ -]?text|committed", rf"{_SECRET}|\bkey\b|authori[sz]"),
    (r"detected|found|possible|potential", rf"(?<!unexpected )\b({_SECRET})s?\b"),
)
# A secret's name and then its value: assigned, quoted, or long with a digit. Parsers quote tokens.
_SECRET_VALUE = (
    rf"(?i)(?:{_SECRET})(?:\w*['\"]?\s*(?:=|:\s*['\"])|(?<!token)(?: \w+)? ['\"]"
    r"|[: ]+(?=[\w+/-]*\d)[\w+/-]{16})"
)
# To the last quote or the end, since a literal may hold quotes of its own, or be cut off.
_QUOTED = r"(?s)(?<![A-Za-z]{2})(['\"`])(?:.*\1|.*)"
_VALUES = (
    r"(?s)([=:]\s*)(?![\s'\"`]).+",
    r"()(?:(?<![\w+/-])(?=[\w+/-]*\d)[\w+/-]{7,}|[\w+/-]{20,})",
)


_known: list[str] = []


def know(secrets: Iterable[str]) -> None:
    """Have these masked wherever they stand, for as long as this process lasts."""
    _known[:] = sorted({*_known, *secrets}, key=len, reverse=True)


def for_git(message: str) -> str:
    """No pattern can find every secret in a program's output, so that stays in the local log."""
    return redact(message.partition(PRINTED)[0], "code")


def looks_secret(line: str) -> bool:
    """For a line of settings."""
    return any(re.search(each, line, re.I) for each in (*_ANYWHERE, *_IN_CODE, *_IN_CONFIG))


def redact(text: str, kind: Literal["prose", "code", "config"] = "prose") -> str:
    for secret in _known:
        text = text.replace(secret, MASK)
    more = {"prose": (), "code": _IN_CODE, "config": _IN_CODE + _IN_CONFIG}[kind]
    for pattern in (*_ANYWHERE, *more):
        text = re.sub(pattern, rf"\1{MASK}", text, flags=re.IGNORECASE)
    return text


def redact_finding(message: str, rule: str | None = None) -> str:
    """The same for a checker's message. One that is about a secret loses all its literals."""
    words = re.sub(_QUOTED, "", message).lower()
    exposed = any(re.search(verb, words) and re.search(noun, words) for verb, noun in _SECRET_TALK)
    if exposed or re.search(_SECRET_RULE, rule or "") or re.search(_SECRET_VALUE, message):
        message = re.sub(_QUOTED, rf"\1{MASK}\1", message)
        for pattern in _VALUES:
            message = re.sub(pattern, rf"\1{MASK}", message)
    return redact(message)
