"""What is shown of a file: its names and lines, those that bear most on the request first."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cub.base.errors import MisuseError
from cub.base.limits import PATTERN_SECONDS, cpu_limit
from cub.base.redact import redact
from cub.research.corpus import terms_in
from cub.research.languages import language_of, outline
from cub.research.sources import read_source

LINES_PER_FILE = 2
LINE_LENGTH = 160
LINES_WEIGHED = 30
SIMPLER = "Use a simpler expression, with no repetition inside a repetition."

_IMPORT = re.compile(r"\s*(import|from|use) ")


def describe(root: Path, path: str, worths: dict[str, float]) -> dict[str, Any]:
    def worth(text: str) -> float:
        return sum(worths[term] for term in sorted(worths.keys() & terms_in(text)))

    text = read_source(root, path) or ""
    classes, functions, imports = outline(path, text)
    lines = sorted(_likely_lines(text, worths), key=lambda pair: -worth(pair[1]))
    return {
        "path": path,
        "defines": sorted(classes + functions, key=worth, reverse=True),
        "classes": classes,
        "functions": functions,
        "imports": sorted(imports, key=worth, reverse=True),
        "lines": [_quote(path, n, line) for n, line in lines[:LINES_PER_FILE] if worth(line)],
    }


def _likely_lines(text: str, worths: dict[str, float]) -> list[tuple[int, str]]:
    """A shortlist by plain substrings, since stemming every line of a large file is slow."""
    lines = [line[: LINE_LENGTH * 2] for line in text.split("\n")]
    lowered = [line.lower() for line in lines]
    totals: dict[int, float] = defaultdict(float)
    for term, worth in worths.items():
        start = term.removesuffix("i")  # the stem of `retry` is `retri`
        for place in (n for n, line in enumerate(lowered) if start in line) if worth else ():
            totals[place] += worth
    best = sorted(totals, key=lambda place: -totals[place])[:LINES_WEIGHED]
    return [(place + 1, lines[place]) for place in best if not _IMPORT.match(lines[place])]


def grep(root: Path, paths: Iterable[str], expressions: Iterable[str]) -> dict[str, list[str]]:
    """The matching lines of each file that has any."""
    try:
        wanted = [re.compile(expression, re.MULTILINE) for expression in expressions]
    except re.error as error:
        raise MisuseError(f"--grep {error.pattern!r} is no regular expression: {error}.") from error
    found = {}
    for path in paths if wanted else ():
        text = read_source(root, path) or ""
        with cpu_limit(PATTERN_SECONDS, MisuseError(f"--grep takes too long on {path}. {SIMPLER}")):
            present = [pattern for pattern in wanted if pattern.search(text)]
            lines = enumerate(text.split("\n"), 1) if present else ()
            hits = [(n, line) for n, line in lines if any(each.search(line) for each in present)]
        if present:
            found[path] = [_quote(path, *hit) for hit in hits]
    return found


def _quote(path: str, number: int, line: str) -> str:
    is_config = language_of(path, "") in (None, "sh", "bash", "zsh")
    masked = redact(line.strip()[: LINE_LENGTH * 2], "config" if is_config else "code")
    return f"{path}:{number}: {masked[:LINE_LENGTH]}"
