"""The table of formats: how each is told from the others, read, and found in a project."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cub.backlogs.backlog import Backlog
from cub.backlogs.formats import (
    backlog_md,
    beads,
    checklist,
    classic,
    export,
    github,
    ralph,
    speckit,
    taskmaster,
    tickets,
)
from cub.backlogs.source import BacklogFile
from cub.base.errors import CubError


class Format(NamedTuple):
    name: str  # stored with each import, so it never changes
    recognises: Callable[[BacklogFile], bool]
    read: Callable[[BacklogFile, Backlog], None]
    places: str = ""  # where a project keeps it: patterns, parted by spaces
    lends_prefix: bool = False  # its ids start with the project's name


# The first that recognises a file reads it.
FORMATS = (
    Format(export.NAME, export.recognises, export.read, lends_prefix=True),
    Format("ralph", ralph.recognises, ralph.read, ralph.PLACES),
    Format("Task Master", taskmaster.recognises, taskmaster.read, taskmaster.PLACES),
    Format(beads.NAME, beads.recognises, beads.read, beads.PLACE, lends_prefix=True),
    Format(classic.NAME, classic.recognises, classic.read, ".cub/tasks.jsonl", lends_prefix=True),
    Format(classic.LEDGER, classic.is_ledger, classic.read_ledger, ".cub/ledger/index.jsonl"),
    Format("gh issue list", github.recognises, github.read),
    Format("Backlog.md", backlog_md.recognises, backlog_md.read, "backlog .backlog"),
    Format("tickets", tickets.recognises, tickets.read, ".tickets", lends_prefix=True),
    Format("spec-kit", speckit.recognises, speckit.read, "specs/*/tasks.md"),
    Format("checklist", checklist.recognises, checklist.read),
)
KNOWN = ", ".join(each.name for each in FORMATS if each.name != classic.LEDGER)
_BY_HAND = (
    "Records made by hand need a `status` such as open or closed, links in `depends_on` and "
    "`parent`, and few other keys."
)


class UnknownFormatError(CubError):
    """The file holds no backlog that cub knows."""


def find_backlogs(root: Path) -> list[Path]:
    """A ralph file comes last, since its stories often stand for another tracker's tasks."""
    formats = sorted(FORMATS, key=lambda each: each.read is ralph.read)
    places = [place for each in formats for place in each.places.split()]
    found = (path for place in places for path in sorted(root.glob(place)))
    usual = [path for path in found if (path.is_file() if path.suffix else path.is_dir())]
    return list(dict.fromkeys(backlog_md.own_folder(root) + usual))


def find_within(folder: Path) -> list[Path]:
    """The backlogs of a project, or of a part of one such as `specs/`."""
    folder = folder.resolve()
    found = [path for root in (folder, *folder.parents[:2]) for path in find_backlogs(root)]
    return list(dict.fromkeys(path for path in found if path.is_relative_to(folder)))


def read_backlog(path: Path) -> Backlog:
    with suppress(MemoryError):
        return _read(BacklogFile(path))
    raise CubError(f"{path} needs more memory than there is. Import it in parts.")


def _read(source: BacklogFile) -> Backlog:
    if not source.path.is_dir() and source.text.strip() in ("", "[]"):
        raise UnknownFormatError(f"{source.path} is empty, so there is nothing to import.")
    found = next((each for each in FORMATS if each.recognises(source)), None)
    if found is None:
        hint = [_BY_HAND] if source.mostly(bool) else []
        fault = "".join(f" {each}" for each in (source.faults + hint)[:1])
        raise UnknownFormatError(f"{source.path} is in no format that cub knows: {KNOWN}.{fault}")
    backlog = Backlog(found.name)
    found.read(source, backlog)
    backlog.left_out[:0] = source.faults
    if backlog.left_out and not (backlog.tasks or backlog.entries or backlog.tombstones):
        raise UnknownFormatError(f"{source.path} has no task to import. {backlog.left_out[0]}")
    return backlog
