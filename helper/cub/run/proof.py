"""Whether a change is tested: its tests are run on the old code, and read for what they drop."""

import re
from collections import Counter

from cub.base.redact import redact
from cub.base.text import one_line
from cub.repo.repository import PLAIN_DIFF, Repository, literal
from cub.research.kinds import kind_of, purpose_of
from cub.run.checks import SETUP, Judgement

MAX_LISTED = 50
MAX_LINE = 120
_DEFINITION = re.compile(
    r"""\b(?:def|func|fn|function|void|fun)\s+(?:\([^()]*\)\s*)?(?P<name>[Tt]est\w*)
    |(?:^|\s)[x@]?(?:it|test|specify)(?:\.\w+)*[\s(]+(?P<quote>["'`])(?P<title>.+?)(?P=quote)""",
    re.VERBOSE,
)
_SKIP = re.compile(
    r"""\b(?:mark|pytest|unittest)\.(?:skip|xfail|importorskip|expectedFailure)|\bSkipTest\b
    |\.skipTest\(|\b(?:it|test|describe|context)\.(?:skip|todo|only)\b|\bt\.Skip|\#\[ignore
    |^\s*(?:x(?:it|test|describe)\b|@(?:skip|Disabled|Ignore)|(?:skip|pending)(?:\s*$|\s*[("']))
    |\bmarkTestSkipped\b""",
    re.VERBOSE,
)


def old_code_with_new_tests(repo: Repository, base: str, change: str) -> str | None:
    """None where that would show nothing."""
    code = [path for path in repo.changed(base, change) if purpose_of(path) != "test"]
    written = repo.changed(base, change, "--diff-filter=d")
    return repo.without(change, base, code) if code and set(written) - set(code) else None


def verdict(judged: Judgement) -> str | None:
    """A timeout is a failure, as the bug may be a hang."""
    if judged.step == SETUP or not judged.ran.started:
        return None
    return "passes_without" if judged.ran.passed else "fails_without"


def _name_in(line: str) -> str | None:
    found = _DEFINITION.search(line)
    is_comment = line.lstrip().startswith(("#", "//"))
    return found["name"] or found["title"] if found and not is_comment else None


def tests_removed(repo: Repository, base: str, change: str) -> list[str]:
    """The tests that a change deletes or skips. One that only moved is not listed."""
    deleted = set(repo.changed(base, change, "--diff-filter=D"))
    rows: list[tuple[str, str, str]] = []
    for path in (path for path in repo.changed(base, change) if purpose_of(path) == "test"):
        patch = repo.git("diff", *PLAIN_DIFF, "--no-renames", "-U9", base, change, *literal([path]))
        hunks = patch.partition("\n@@")[2]
        rows += [(path, line[:1], line[1:]) for line in hunks.split("\n")]
    added = Counter(_name_in(text) or text.strip() for _, sign, text in rows if sign == "+")
    dropped = Counter(text.strip() for _, sign, text in rows if sign == "-")
    named = {path for path, _, text in rows if _name_in(text)}
    found = [f"{path}: deleted" for path in sorted(deleted - named) if kind_of(path, "") == "test"]
    for at, (path, sign, text) in enumerate(rows):
        if sign == "-" and (name := _name_in(text)) and not _take(added, name):
            found.append(f"{path}: {name} deleted")
        elif sign == "+" and _SKIP.search(text) and not _take(dropped, text.strip()):
            # A decorator stands above its test, and a call inside it.
            near = rows[at:] if text.lstrip().startswith(("@", "#[")) else rows[at::-1]
            names = (_name_in(line) for file, mark, line in near if file == path and mark != "-")
            name = next(filter(None, names), "a test")
            found.append(f"{path}: {name} skipped by {one_line(text, MAX_LINE)}")
    more = [f"and {len(found) - MAX_LISTED} more"] * (len(found) > MAX_LISTED)
    return [redact(line, "code") for line in found[:MAX_LISTED]] + more


def _take(counts: Counter[str], key: str) -> bool:
    counts[key] -= 1
    return counts[key] >= 0
