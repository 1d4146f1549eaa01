"""Whether a change is tested: its tests on the old code, and the old checks on its code."""

import os
import re
from collections import Counter

from cub.base.folders import remove
from cub.base.redact import redact
from cub.base.text import one_line
from cub.repo.project_commands import Ran
from cub.repo.repository import PLAIN_DIFF, Repository, literal
from cub.repo.trees import Tree
from cub.research.kinds import kind_of, purpose_of
from cub.run.check_files import is_manifest
from cub.run.checks import SETUP, Checks, Judgement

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


def new_tests_on_old_code(
    checks: Checks, tree: Tree, base: str, change: str, touched: list[str]
) -> str | None:
    """A timeout is a failure, as the bug may be a hang."""
    repo, tests = checks.repo, [path for path in touched if not is_manifest(path)]
    code = [path for path in repo.changed(base, change) if path not in tests]
    written = repo.changed(base, change, "--diff-filter=d")
    if not (code and any(purpose_of(path) == "test" for path in written)):
        return "no_tests"
    judged = checks.once(repo.without(change, base, code), tree)
    if judged.step == SETUP or not judged.ran.started:
        return None
    return "fails_without" if _repeats(checks, tree, judged) else "passes_without"


def old_checks_on_new_code(
    checks: Checks, tree: Tree, base: str, change: str, touched: list[str]
) -> Ran | None:
    """How the old versions of the checks that the change touches fail, if they do.

    A new test counts too, since it runs in the same process as the others and can disable them.
    """
    repo = checks.repo
    is_old_commit = len(touched) == len(repo.changed(base, change))
    if not touched or (is_old_commit and not checks.run.already_red):
        return None
    # The new code needs its new dependencies, so an old manifest returns only after the set-up.
    manifests = list(filter(is_manifest, repo.changed(base, change, "--diff-filter=M")))
    tree.fill(repo.without(change, base, set(touched) - set(manifests)))
    if not checks.set_up(tree).ran.passed:
        return None
    for path in (path for path in manifests if path in touched and tree.holds(tree.top / path)):
        old = repo.git("show", f"{base}:{path}", errors="surrogateescape")
        remove(tree.top / path)
        (tree.top / path).write_bytes(os.fsencode(old))
    judged = checks.test(tree)
    return judged.ran if _repeats(checks, tree, judged) else None


def _repeats(checks: Checks, tree: Tree, judged: Judgement) -> bool:
    """A failure that does not repeat proves nothing."""
    return not judged.ran.passed and not checks.test(tree).ran.passed


def _name_in(line: str) -> str | None:
    found = _DEFINITION.search(line)
    is_comment = line.lstrip().startswith(("#", "//"))
    return found["name"] or found["title"] if found and not is_comment else None


def tests_removed(repo: Repository, base: str, change: str) -> list[str]:
    """The tests that a change deletes or skips. One that only moved is not listed."""
    deleted = set(repo.changed(base, change, "--diff-filter=D"))
    rows: list[tuple[str, str, str]] = []
    for path in (path for path in repo.changed(base, change) if kind_of(path, "") == "test"):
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
