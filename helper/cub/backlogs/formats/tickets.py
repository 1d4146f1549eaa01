"""`.tickets/`, of `tk`: one Markdown file a ticket."""

import re

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.links import take_links
from cub.backlogs.markdown import blocks, record_of
from cub.backlogs.source import BacklogFile
from cub.base.errors import CubError

_SECTIONS = {"design": "design", "acceptance criteria": "acceptance_criteria", "notes": "notes"}
_NAMES = {"labels": "tags", "created_at": "created", "closed_at": "closed"}


def recognises(source: BacklogFile) -> bool:
    return source.has_a_task_page("deps", "blocked_by")


def read(source: BacklogFile, backlog: Backlog) -> None:
    backlog.is_part = source.path.is_file()
    for path, page in source.pages.items():
        with backlog.reading(path.name):
            if not page.fields:
                raise CubError("it has no front matter.")
            heading = next((each for each in blocks(page.body) if each.tag == "h1"), None)
            lines = enumerate(page.body.split("\n"))
            body = "\n".join(line for n, line in lines if not heading or n not in heading.span)
            record = take.renamed(record_of(page._replace(body=body), _SECTIONS), **_NAMES)
            task_id = take.identifier(record.pop("id", path.stem))
            if backlog.bury(task_id, record):
                continue
            notes = re.split(r"\n+(?=\*\*\d{4}-\d\d-\d\d)", take.text(record, "notes"))
            record |= {"notes": notes, "labels": page.items("tags")}
            record.setdefault("title", heading and heading.heading)
            backlog.add(task_id, take.common_fields(backlog, task_id, record))
    take_links(backlog)
