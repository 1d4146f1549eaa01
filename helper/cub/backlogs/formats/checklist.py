"""Any Markdown file of checkboxes, such as TODO.md."""

import re
from contextlib import suppress
from pathlib import Path

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.links import name_stray_lines
from cub.backlogs.markdown import Box, boxes
from cub.backlogs.source import BacklogFile
from cub.base.errors import CubError
from cub.store.records import Fields
from cub.tasks import values

PLACES = ("[Tt][Oo][Dd][Oo].md", ".ralph/fix_plan.md")
# The todomd convention. A tag starts with a letter, so that `#12` stays an issue's number.
_TRAILER = re.compile(r"(?<! )(?: +(?:#[^\W\d][\w-]*|@[\w.-]+|~\d+\w|\d{4}-\d\d-\d\d)){1,20}$")
_PRIORITY = re.compile(r"\b(?:p|priority:? ?p?)([0-4])\b|\b(high|medium|low) priority", re.I)


def find(root: Path) -> list[Path]:
    """The checklists that `init` offers. It takes none unasked: many are a wish list."""
    found = []
    for path in (path for place in PLACES for path in sorted(root.glob(place))):
        with suppress(CubError):
            found += [path] if path.is_file() and recognises(BacklogFile(path)) else []
    return found


def recognises(source: BacklogFile) -> bool:
    is_prose = source.path.suffix.lower() in ("", ".md", ".markdown", ".txt")
    return is_prose and not source.records and bool(boxes(source.text))


def read(source: BacklogFile, backlog: Backlog) -> None:
    backlog.ids_shift = True
    for box in boxes(source.text):
        line = box.lines[0]
        box.lines[0] = _TRAILER.sub("", line)
        trailer = line[len(box.lines[0]) :].split()
        record = {
            "labels": [word[1:] for word in trailer if word[0] == "#"],
            "assignee": [word[1:] for word in trailer if word[0] == "@"],
            "notes": " ".join(word for word in trailer if word[0] not in "#@"),
        }
        heading = values.status(re.sub(r"^\W+|\W+$", "", "".join(box.headings[-1:])))
        if box.status == "open" and heading in ("in_progress", "blocked", "deferred"):
            box.status = heading
        place = box.parent.id if box.parent else "".join(box.headings[-1:]).strip()
        task_id = f"todo-{take.digest(place + box.texts()['title'])}"
        add(backlog, backlog.unused(task_id), box, record)
    name_stray_lines(backlog)


def add(backlog: Backlog, task_id: str, box: Box, record: Fields) -> None:
    record |= box.texts() | {"status": box.status, "priority": priority_of(box.headings)}
    record |= {"section": box.headings[-1].strip()} if box.headings else {}
    fields = take.common_fields(backlog, task_id, record)
    parents = [box.parent.id] if box.parent and box.parent.id else []
    box.id = backlog.add(task_id, fields | {"parents": parents})


def priority_of(headings: list[str]) -> str | None:
    return next((m[1] or m[2] for m in map(_PRIORITY.search, reversed(headings)) if m), None)
