"""Reading and writing the store's lines in commits, and telling by them what has been merged."""

from collections.abc import Iterable

from cub.base import times
from cub.repo.repository import PLAIN_DIFF, Repository, literal
from cub.store import changes
from cub.store.changes import Change
from cub.store.records import ENTRY

REVERTED = "reverted"  # in the `extra` of an entry whose commit stays, and is undone by another
_PATCH = (*PLAIN_DIFF, "--text", "--no-renames", "--unified=0")
_GREP = ("grep", "-hF", "--text", "--no-color", "--no-line-number", "--no-column")


def _folder(repo: Repository) -> list[str]:
    return literal([repo.inside / ".cub/changes"])


def _parsed(lines: Iterable[str]) -> list[Change]:
    found = changes.intact(map(str.encode, lines), "A branch")  # without a patch's headings
    return sorted(found, key=lambda change: change["clock"])


def _added(patch: str) -> list[Change]:
    return _parsed(line[1:] for line in patch.split("\n") if line.startswith("+"))


def lines_added(repo: Repository, base: str, tip: str) -> list[Change]:
    return _added(repo.git("diff", *_PATCH, base, tip, *_folder(repo)))


def lines_with(repo: Repository, commit: str, words: Iterable[str]) -> list[Change]:
    patterns = "".join(f"{word}\n" for word in words).encode()
    found = patterns and repo.ask(*_GREP, "-f", "-", commit, *_folder(repo), stdin=patterns)
    return _parsed((found or "").split("\n"))


def are_tracked(repo: Repository) -> bool:
    example = repo.inside / ".cub/changes" / changes.new_file_name(times.now())
    return not repo.ask("check-ignore", "--no-index", "--", f"./{example}")


def with_lines(repo: Repository, commit: str, parent: str, run: str, lines: list[Change]) -> str:
    """The commit with one more change file, named for its last entry: see `Store.read`."""
    start, _, chance = changes.new_file_name(times.now()).rpartition("-")
    entries = [line["id"] for line in lines if (line["kind"], line["op"]) == (ENTRY, "record")]
    name = f"{start}-{entries[-1] if entries else chance[:12]}.run-{run[-4:]}{changes.SUFFIX}"
    path = repo.inside / ".cub/changes" / name
    blob = repo.git("hash-object", "-w", "--stdin", stdin=changes.encode(lines)).strip()
    return repo.with_entries(commit, {str(path): f"100644 {blob}"}, parent)


def _outcome(line: Change) -> str | None:
    fields = line.get("set", {})
    return REVERTED if fields.get("extra", {}).get(REVERTED) else fields.get("outcome")


def unmerged(repo: Repository, base: str, tip: str, into: str = "HEAD") -> list[str]:
    """A run's commits whose work `into` lacks, oldest first. A squash, rebase or pick has it.

    A commit is known by its ledger entry, or else by its patch or by what it left in its files.
    """
    listing = ("rev-list", "--cherry-pick", "--right-only", "--no-merges")
    into, tip = repo.commit_at(into) or base, repo.commit_at(tip)
    commits = repo.git(*listing, f"{into}...{tip}", f"^{base}", "--").split() if tip else []
    if not commits:
        return []
    patches = repo.git("show", "--format=%x00%H", *_PATCH, *commits, *_folder(repo)).split("\0")[1:]
    last = {
        patch.split()[0]: line
        for patch in patches
        for line in _added(patch)
        if line["kind"] == ENTRY and (line["op"] == "record" or _outcome(line) == REVERTED)
    }
    there = {c["id"]: _outcome(c) for c in lines_with(repo, into, (c["id"] for c in last.values()))}
    differing = set(repo.listed("diff-tree", "-r", "--name-only", into, tip))
    pending, is_covered = [], False
    for commit in commits:
        if commit in last:
            # A discarded task's entry comes without its code, as a failure.
            has_code, entry = repo.changed(f"{commit}^", commit), last[commit]["id"]
            is_merged = entry in there and not (has_code and there[entry] == "failed")
            if _outcome(last[commit]) == REVERTED:
                is_merged = there.get(entry) == REVERTED
            # Nobody picks a commit of records alone, so all before it came along.
            is_covered |= is_merged and not has_code
        else:
            is_merged = is_covered or differing.isdisjoint(repo.files_of(commit))
        pending += [] if is_merged else [commit]
    return pending[::-1]
