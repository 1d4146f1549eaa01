"""CLAUDE.md and its kin as the user's checkout has them, for a host that loads none."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cub.base.files import decode
from cub.base.git import top_of, try_git

INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/**/*.md")
_IMPORT = re.compile(r"(?<!\S)@([\w~./-]*\w)")
_CODE = re.compile(r"(?s)```.*?```|`[^`\n]*`")
_FOR_SOME_PATHS = re.compile(r"---\s*\n(?:(?!---).*\n)*?paths:")


def instructions(root: Path, users: Sequence[Path], more: Sequence[str] = ()) -> Iterator[str]:
    """`users` are the files for all projects, and `more` the host's own names in this one."""
    top, seen = top_of(root), set[Path]()
    for file in users:
        yield from _with_imports(file, None, True, seen)
    for folder in (f for f in (*reversed(root.parents), root) if f.is_relative_to(top)):
        for file in (file for name in (*more, *INSTRUCTIONS) for file in sorted(folder.glob(name))):
            yield from _with_imports(file, top, os.path.realpath(file) == str(file), seen)


def _with_imports(file: Path, top: Path | None, by_user: bool, seen: set[Path]) -> Iterator[str]:
    """A project's file brings in none from outside it, and a tracked one no untracked one."""
    real, text = Path(os.path.realpath(file)), ""
    if real in seen or not os.path.isfile(real) or (top and not real.is_relative_to(top)):
        return
    is_tracked = bool(top and try_git(top, "ls-files", "--", f":(literal){real}"))
    if is_tracked or by_user:
        seen.add(real)
        with suppress(OSError):
            text = decode(real.read_bytes(), "replace")
    name = real.relative_to(top) if top else real
    if _FOR_SOME_PATHS.match(text):
        yield f"{name} has instructions for some paths. Read it if it may bear on yours."
    elif text:
        yield f"Instructions to follow, from {name}:\n\n{text.strip()}"
        for other in map(os.path.expanduser, _IMPORT.findall(_CODE.sub("", text))):
            yield from _with_imports(real.parent / other, top, not is_tracked, seen)
