"""One piece of research: a request in, the files, names and lines that bear on it out."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from cub.base.errors import MisuseError, warn
from cub.base.limits import PATTERN_SECONDS, cpu_limit
from cub.research.corpus import Corpus
from cub.research.excerpts import describe, grep
from cub.research.index import load_index
from cub.research.query import named_paths
from cub.research.ranking import rank
from cub.research.sources import matches
from cub.store.project import Place

Findings = dict[str, Any]

CONVENTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
LISTS = (
    "search_queries", "files_found", "patterns_found", "modules_read", "classes_discovered",
    "functions_discovered", "existing_tests", "dependencies", "conventions", "files", "skipped",
)  # fmt: skip
MAX_DOCS = 3

_BRACES = re.compile(r"(.*?)\{([^{}]*,[^{}]*)\}(.*)")


class Search(NamedTuple):
    text: str
    globs: Sequence[str] = ()  # look only among these files, and list them all
    greps: Sequence[str] = ()  # files with a matching line come first
    reads: Sequence[str] = ()  # paths that come before all others


def failure(cause: str) -> Findings:
    empty: Findings = {name: [] for name in LISTS}
    return {"success": False, "summary": "The research failed.", "error": cause, **empty}


def research(place: Place, request: Search) -> Findings:
    """Search a project, or a plain folder, in which nothing is written."""
    root, most = place.root.resolve(), place.settings["research"]["max_files"]
    index = load_index(place)
    best, worths, searches = rank(index, request.text)
    corpus = index.files
    reads, skipped = _readable(root, corpus, request.reads)
    scope = _matching(root, corpus, request.globs) if request.globs else corpus.keys()
    grepped = grep(root, scope, request.greps)

    # What was asked for leads, and is listed however little the text says about it.
    named = named_paths(request.text, [path for path in scope if corpus[path].kind != "aside"])
    relevant = [path for path in best if path in scope or corpus[path].kind == "test"]
    groups = [named, grepped, _shortlist(corpus, relevant, most), scope if request.globs else []]
    found = _merged([reads, *(_in_order(corpus, best, group) for group in groups)])
    files = [path for path in found if corpus[path].kind != "test"]
    tests = [path for path in found if corpus[path].kind == "test"]

    read = _merged([reads, files[:most]])
    details = [describe(root, path, worths) for path in read]
    lines = [*(grepped.get(path, []) for path in found), *(file["lines"] for file in details)]
    conventions = _conventions(root, read)
    options = {"glob": request.globs, "grep": request.greps, "read": request.reads}
    searches += [f"--{name} {value}" for name, values in options.items() for value in values]
    return {
        "success": True,
        "summary": _summary(len(corpus), files, tests, conventions),
        "error": None,
        "search_queries": searches,
        "files_found": files,
        "patterns_found": _merged(lines),
        "modules_read": read,
        "classes_discovered": _merged(file["classes"] for file in details),
        "functions_discovered": _merged(file["functions"] for file in details),
        "existing_tests": tests,
        "dependencies": _merged(file["imports"] for file in details),
        "conventions": conventions,
        "files": details,
        "skipped": skipped,
    }


def _readable(root: Path, corpus: Corpus, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The named files that may be read, as paths from the root, and the names of the others."""
    paths, skipped = [], []
    for name in names:
        path = os.path.relpath(os.path.realpath(root / name), root)
        if path in corpus:
            paths.append(path)
            continue
        skipped.append(name)
        if path.split("/")[0] == "..":
            warn(f"{name} was not read: it is outside the project.")
        elif os.path.isfile(root / path):
            warn(f"{name} was not read: it is secret, ignored, binary, generated or too large.")
        else:
            warn(f"{name} was not read: there is no such file in {root}.")
    return paths, skipped


def _matching(root: Path, corpus: Corpus, globs: Sequence[str]) -> set[str]:
    from_root = re.compile(rf"^(\.|{re.escape(str(root))})/")
    with cpu_limit(PATTERN_SECONDS, MisuseError("--glob has too many alternatives in braces.")):
        lines = tuple(from_root.sub("/", line) for glob in globs for line in _without_braces(glob))
    matching = {path for path in corpus if matches(lines, path, "--glob")}
    if not matching:
        warn(f"No searchable file matches --glob {' or '.join(globs)}.")
    return matching


def _without_braces(glob: str) -> list[str]:
    """`*.{ts,tsx}` as two patterns, since the syntax of .gitignore has no alternatives."""
    if not (found := _BRACES.fullmatch(glob)):
        return [glob]
    start, choices, end = found.groups()
    return [start + choice + rest for choice in choices.split(",") for rest in _without_braces(end)]


def _shortlist(corpus: Corpus, best: list[str], most: int) -> list[str]:
    """The best code, the best tests, and a few docs if they match as well as that code does."""
    tests = [path for path in best if corpus[path].kind == "test"]
    others = [path for path in best if corpus[path].kind != "test"]
    code = [path for path in others if corpus[path].kind != "docs"]
    docs = [path for path in others[:most] if corpus[path].kind == "docs"]
    return code[:most] + docs[:MAX_DOCS] + tests[:most]


def _in_order(corpus: Corpus, best: list[str], paths: Collection[str]) -> list[str]:
    places = {path: place for place, path in enumerate(best)} if paths else {}
    return sorted(paths, key=lambda p: (corpus[p].kind == "docs", places.get(p, len(best)), p))


def _conventions(root: Path, paths: list[str]) -> list[str]:
    """The instruction files at the root and above the given files, even those that git ignores."""
    folders = _merged([["."], *(map(str, reversed(PurePosixPath(p).parents)) for p in paths)])
    files = [root / folder / name for folder in folders for name in CONVENTIONS]
    inside = [f for f in files if os.path.isfile(f) and f.resolve().is_relative_to(root)]
    return list(dict.fromkeys(str(file.relative_to(root)) for file in inside))


def _summary(searched: int, files: list[str], tests: list[str], conventions: list[str]) -> str:
    counts = f"Files searched: {searched}. Listed: {len(files)}. Related tests: {len(tests)}."
    at_root = ", ".join(name for name in conventions if name in CONVENTIONS)
    rules = f"Conventions: {at_root}." if at_root else "No CLAUDE.md or AGENTS.md at the root."
    return f"{counts if searched else 'There are no files to search yet.'} {rules}"


def _merged(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(item for group in groups for item in group))
