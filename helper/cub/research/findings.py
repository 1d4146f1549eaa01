"""One piece of research: a request in, the files, names and lines that bear on it out."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from cub.errors import MisuseError, warn
from cub.paths import user_cache
from cub.research.files import patterns, read_source
from cub.research.index import IDENTIFIER, Document, identifier_terms, load_index
from cub.research.languages import outline
from cub.research.query import named_paths, query_terms
from cub.research.ranking import rank
from cub.storage.project import Project
from cub.storage.settings import Settings, load_settings

Findings = dict[str, Any]

CONVENTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
LISTS = (
    "search_queries", "files_found", "patterns_found", "modules_read", "classes_discovered",
    "functions_discovered", "existing_tests", "dependencies", "conventions", "files", "skipped",
)  # fmt: skip
FILES_READ = 8
LINES_PER_FILE = 2
LINE_LENGTH = 160
MAX_GREP_LINES = 200

# A source file can hold a secret too, and a quoted line goes on into prompts.
_SECRET_VALUE = re.compile(
    r"""((?:key|secret|token|passw|pwd|credential)\w*["']?\s*(?::\s*\w+\s*)?[:=]+\s*["'])[^"'\s]{6,}
    |(://[^\s:/@]+:)[^\s@/]+(?=@)""",
    re.VERBOSE | re.IGNORECASE,
)


class Request(NamedTuple):
    text: str
    globs: Sequence[str] = ()  # look only among these files, and list them all
    greps: Sequence[str] = ()  # files with a matching line come first
    reads: Sequence[str] = ()  # paths that come before all others


def failure(cause: str) -> Findings:
    empty: Findings = {name: [] for name in LISTS}
    return {"success": False, "summary": "The research failed.", "error": cause, **empty}


def research(where: Project | Path, request: Request) -> Findings:
    """Search a project, or a plain folder, in which nothing is written."""
    root, settings, cache_file = _place(where)
    index = load_index(root, settings, cache_file)
    terms = query_terms(request.text)
    scores, worths = rank(index, terms)

    reads, skipped = _readable(root, index, request.reads)
    scope = _within(index, request.globs)
    grepped = _grep(root, scope, request.greps)
    # What was asked for by name leads, and is listed however little the text says about it.
    asked = [reads, named_paths(request.text, scope), grepped, scope if request.globs else ()]
    most = settings["research"]["max_files"]
    files = _ordered([p for p in scope if index[p].kind != "test"], index, scores, asked, most)
    tests = _ordered([p for p in index if index[p].kind == "test"], index, scores, asked, most)
    files = list(dict.fromkeys([p for p in reads if index[p].kind != "test"] + files))

    read = list(dict.fromkeys(reads + files[:FILES_READ]))
    details = [_describe(root, path, worths) for path in read]
    lines = [line for path in files + tests for line in grepped.get(path, ())][:MAX_GREP_LINES]
    conventions = _conventions(root, read)
    options = {"glob": request.globs, "grep": request.greps, "read": request.reads}
    return {
        "success": True,
        "summary": _summary(len(index), files, tests, conventions),
        "error": None,
        "search_queries": [t.shown for key, t in terms.items() if key in worths or t.is_word]
        + [f"--{name} {value}" for name, values in options.items() for value in values],
        "files_found": files,
        "patterns_found": _merged([lines, *(detail["lines"] for detail in details)]),
        "modules_read": read,
        "classes_discovered": _merged(detail["classes"] for detail in details),
        "functions_discovered": _merged(detail["functions"] for detail in details),
        "existing_tests": tests,
        "dependencies": _merged(detail["imports"] for detail in details),
        "conventions": conventions,
        "files": details,
        "skipped": skipped,
    }


def _place(where: Project | Path) -> tuple[Path, Settings, Path]:
    if isinstance(where, Project):
        return where.root.resolve(), where.settings, where.cache / "research"
    from hashlib import sha256

    root = where.resolve()
    name = sha256(os.fsencode(root)).hexdigest()[:16]
    return root, load_settings(None), user_cache() / "research" / name


def _readable(
    root: Path, index: dict[str, Document], names: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The named files that may be read, as paths from the root, and the names of the others."""
    paths, skipped = [], []
    for name in names:
        path = os.path.relpath(os.path.realpath(root / name), root)
        if path in index:
            paths.append(path)
        else:
            skipped.append(name)
            warn(f"{name} was not read: {_why_not(root, path)}.")
    return paths, skipped


def _why_not(root: Path, path: str) -> str:
    if path.split("/")[0] == "..":
        return "it is outside the project"
    if not os.path.isfile(root / path):
        return f"there is no such file in {root}"
    return "it is secret, ignored, binary, generated or too large"


def _within(index: dict[str, Document], globs: Sequence[str]) -> set[str]:
    if not globs:
        return set(index)
    scope = set(patterns([re.sub(r"^\./", "/", glob) for glob in globs]).match_files(index))
    if not scope:
        warn(f"No searchable file matches --glob {' or '.join(globs)}.")
    return scope


def _grep(root: Path, scope: set[str], greps: Sequence[str]) -> dict[str, list[str]]:
    """The matching lines of each file that has any."""
    try:
        wanted = [re.compile(pattern, re.MULTILINE) for pattern in greps]
    except re.error as error:
        raise MisuseError(
            f"--grep {error.pattern!r} is not a valid regular expression: {error}."
        ) from error
    found = {}
    for path in scope if wanted else ():
        text = read_source(root, path) or ""
        if present := [pattern for pattern in wanted if pattern.search(text)]:
            lines = enumerate(text.split("\n"), 1)
            found[path] = [
                _quote(path, n, line) for n, line in lines if any(p.search(line) for p in present)
            ]
    return found


def _ordered(
    paths: list[str],
    index: dict[str, Document],
    scores: dict[str, float],
    asked: Sequence[Iterable[str]],
    most: int,
) -> list[str]:
    """The paths that were asked for, then the best of the others, with docs after code."""
    best = sorted(paths, key=lambda path: (-scores.get(path, 0), path))
    groups = [[path for path in best if path in group] for group in map(set, asked)]
    groups.append([path for path in best[:most] if path in scores])
    return _merged(sorted(group, key=lambda path: index[path].kind == "docs") for group in groups)


def _describe(root: Path, path: str, worths: dict[str, float]) -> Findings:
    """What a file defines and imports, and its lines that say most about the request."""

    def worth(text: str) -> float:
        terms = {term for name in IDENTIFIER.findall(text) for term in identifier_terms(name)}
        return sum(value for term, value in worths.items() if term in terms)

    text = read_source(root, path) or ""
    classes, functions, imports = outline(path, text)
    lines = sorted(enumerate(text.split("\n"), 1), key=lambda pair: -worth(pair[1][:LINE_LENGTH]))
    return {
        "path": path,
        "classes": sorted(classes, key=worth, reverse=True),
        "functions": sorted(functions, key=worth, reverse=True),
        "key_names": sorted(classes + functions, key=worth, reverse=True)[:3],
        "imports": imports,
        "lines": [_quote(path, n, line) for n, line in lines[:LINES_PER_FILE] if worth(line)],
    }


def _quote(path: str, number: int, line: str) -> str:
    masked = _SECRET_VALUE.sub(r"\1\2***", line.strip()[: LINE_LENGTH * 2])
    return f"{path}:{number}: {masked[:LINE_LENGTH]}"


def _conventions(root: Path, paths: list[str]) -> list[str]:
    """The instruction files at the root and above the given files, even those that git ignores."""
    folders = _merged([["."], *(map(str, reversed(PurePosixPath(p).parents)) for p in paths)])
    files = [root / folder / name for folder in folders for name in CONVENTIONS]
    inside = [f for f in files if os.path.isfile(f) and f.resolve().is_relative_to(root)]
    return [str(file.relative_to(root)) for file in inside]


def _summary(searched: int, files: list[str], tests: list[str], conventions: list[str]) -> str:
    found = f"Files searched: {searched}. Relevant: {len(files)}. Related tests: {len(tests)}."
    at_root = ", ".join(name for name in conventions if name in CONVENTIONS)
    rules = f"Conventions: {at_root}." if at_root else "No CLAUDE.md or AGENTS.md at the root."
    return f"{found if searched else 'There are no files to search yet.'} {rules}"


def _merged(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(item for group in groups for item in group))
