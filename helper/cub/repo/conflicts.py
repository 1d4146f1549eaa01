"""Making a change again on a later commit, and saying what each conflict is."""

from collections import defaultdict

from cub.base.errors import CubError
from cub.repo import lists
from cub.repo.repository import Repository, literal, nul_ended
from cub.repo.trees import Tree

MARKED = "has conflict markers. Resolve them so that both changes hold."
PARKED = "is a file that git moved aside, as a folder has its name. Move or delete it."
# By the versions that git holds of the path: 1 is the old one, 2 the landed and 3 the worker's.
ONE_SIDED = {
    "13": "was deleted by the other work, and this task changed it. Delete it, and make "
    "the change where it now belongs, unless the file is needed after all.",
    "12": "was changed by the other work, and this task deleted it. Theirs is there.",
}
NO_MARKERS = "was changed on both sides, and as a binary or a link has no markers. Theirs is there."
MOVED = "was moved, or changed between file and folder, on one side. Check where it belongs."


def replay(tree: Tree, change: str, onto: str) -> tuple[str, dict[str, str]]:
    """The change as a commit on `onto`, with any markers in it, and what conflicts."""
    repo, versions = tree.repo, defaultdict[str, str](str)
    entries = defaultdict[str, list[list[str]]](list)
    tree.fill(onto)
    quiet = [word for setting in tree.no_hooks for word in ("-c", setting)]
    picked = tree.run(["git", *quiet, "cherry-pick", "--no-commit", change])
    for row in tree.git("ls-files", "-z", "--unmerged").split("\0")[:-1]:
        entry, _, path = row.partition("\t")
        versions[path] += entry[-1]
        entries[path].append(entry.split()[:2])
    if not (picked.passed or versions):
        raise CubError(f"git cherry-pick failed {picked.said}")
    # An older git does not list what it moves aside.
    aside = [p for p in tree.listed("ls-files", "--others") if p.partition("~")[0] in versions]
    paths = nul_ended(p for p in (*versions, *aside) if not (tree.top / p).is_dir())
    words = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
    tree.git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_ended(versions))
    tree.git(*words, stdin=paths)
    tree.hand_over(files := tree.git("write-tree").strip(), f"{onto}^{{tree}}")
    commit = repo.commit_of(files, onto)
    if joined := _joined_lists(repo, entries):
        commit = repo.with_entries(commit, joined, onto)
        versions = defaultdict(str, {p: kinds for p, kinds in versions.items() if p not in joined})
    marked, known = _marked(repo, commit, list(versions)), repo.entries(change) | repo.entries(onto)

    def described(path: str) -> str:
        if "~" in path and path not in known:
            return PARKED
        other = (
            NO_MARKERS if versions[path].endswith("23") else ONE_SIDED.get(versions[path], MOVED)
        )
        return MARKED if path in marked else other

    return commit, {path: described(path) for path in (*versions, *aside)}


def _joined_lists(repo: Repository, entries: dict[str, list[list[str]]]) -> dict[str, str]:
    """`entries` has the mode and the blob of each version of each file in conflict."""
    plain = {p: each for p, each in entries.items() if [mode for mode, _ in each] == ["100644"] * 3}
    blobs = {p: lists.joined(repo, p, *(blob for _, blob in each)) for p, each in plain.items()}
    return {path: f"100644 {blob}" for path, blob in blobs.items() if blob}


def unresolved(repo: Repository, commit: str, conflicts: dict[str, str]) -> list[str]:
    present = repo.entries(commit) if conflicts else {}
    parked = [path for path, what in conflicts.items() if what == PARKED and path in present]
    return _marked(repo, commit, list(conflicts)) + parked


def _marked(repo: Repository, commit: str, paths: list[str]) -> list[str]:
    search = ("grep", "-lzIE", "--no-color", "^(<{7}|>{7}) ", commit, *literal(paths))
    found = repo.ask(*search) if paths else ""
    return [row.removeprefix(f"{commit}:") for row in found.split("\0") if row]
