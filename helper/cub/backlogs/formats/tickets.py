"""`.tickets/`, of `tk`: one Markdown file a ticket."""

import re

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.markdown import record_of
from cub.backlogs.source import BacklogFile
from cub.base.errors import CubError

_SECTIONS = {"design": "design", "acceptance criteria": "acceptance_criteria", "notes": "notes"}
_NAMES = {"labels": "tags", "created_at": "created", "closed_at": "closed"}
_WAITS = ("deps", "blocked_by")


def recognises(source: BacklogFile) -> bool:
    return source.has_a_task_page(*_WAITS)


def read(source: BacklogFile, backlog: Backlog) -> None:
    backlog.is_part = source.path.is_file()
    for path, page in source.pages.items():
        with backlog.reading(path.name):
            if not page.fields:
                raise CubError("it has no front matter.")
            heading = re.search(r"^#[^\S\n]+(.*)\n?", page.body, re.MULTILINE)
            body = page.body.replace(heading[0], "", 1) if heading else page.body
            record = take.renamed(record_of(page._replace(body=body), _SECTIONS), **_NAMES)
            task_id = take.identifier(record.pop("id", path.stem))
            if backlog.bury(task_id, record):
                continue
            notes = re.split(r"\n+(?=\*\*\d{4}-\d\d-\d\d)", take.text(record, "notes"))
            record |= {"notes": notes, "labels": page.items("tags")}
            record.setdefault("title", heading and heading[1])
            fields = take.common_fields(backlog, task_id, record)
            waits = [other for key in _WAITS if record.pop(key, None) for other in page.items(key)]
            fields["depends_on"] = backlog.links(task_id, waits)
            fields["parents"] = backlog.links(task_id, take.items(record, "parent"))
            backlog.add(task_id, fields)
