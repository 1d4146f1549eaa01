"""Whether a change is tested: its tests are run on the old code, and read for what they drop."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cub.base.redact import redact
from cub.base.text import one_line
from cub.research.kinds import kind_of, purpose_of
from cub.work.verify import Ran
from cub.work.worktree import Worktree, literal

MAX_LISTED = 50
MAX_LINE = 120
PATHS_AT_ONCE = 200  # a command line has a limit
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


def _tests(tree: Worktree, *filters: str) -> list[str]:
    return [path for path in tree.changed(*filters) if purpose_of(path) == "test"]


def under_test(tree: Worktree) -> list[str]:
    """The files to take out of the last snapshot. Empty where that would show nothing."""
    if not _tests(tree, "--diff-filter=d"):
        return []
    # A file that only left git is still somebody's, and other ignore rules would expose more.
    untracked = {p for p in tree.changed("--diff-filter=D") if (tree.top / p).is_file()}
    return [
        path
        for path in tree.changed("--ignore-submodules")
        if purpose_of(path) != "test"
        and path not in untracked
        and path.rpartition("/")[2] != ".gitignore"
    ]


@contextmanager
def taken_out(
    tree: Worktree, paths: list[str], check_head: Callable[[], None], on_whole: Callable[[], None]
) -> Iterator[None]:
    """Give these files their old content for a while. The caller has saved the change.

    It is done in place, since a copy would lack the environment, or load the code from here.
    """
    whole = tree.snapshot()
    for start in range(0, len(paths), PATHS_AT_ONCE):
        some = paths[start : start + PATHS_AT_ONCE]
        tree.git("restore", "--source=HEAD", "--staged", "--worktree", *literal(some))
    partial = tree.snapshot()
    try:
        yield
    finally:
        check_head()
        tree.tidy(partial)
        tree.restore(whole)
        on_whole()


def verdict(outcome: Ran) -> str | None:
    """A timeout is a failure, as the bug may be a hang."""
    if not outcome.started:
        return None
    return "passes_without" if outcome.passed else "fails_without"


def _name_in(line: str) -> str | None:
    found = _DEFINITION.search(line)
    is_comment = line.lstrip().startswith(("#", "//"))
    return found["name"] or found["title"] if found and not is_comment else None


def tests_removed(tree: Worktree) -> list[str]:
    """The tests that the last snapshot deletes or skips. One that only moved is not listed."""
    deleted = set(tree.changed("--diff-filter=D"))
    rows: list[tuple[str, str, str]] = []
    for path in _tests(tree):
        options = ("--cached", "--no-color", "--no-ext-diff", "--no-renames", "--unified=9")
        hunks = tree.git("diff", *options, *literal([path])).partition("\n@@")[2]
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
    return [redact(line) for line in found[:MAX_LISTED]] + more


def _take(counts: Counter[str], key: str) -> bool:
    counts[key] -= 1
    return counts[key] >= 0
