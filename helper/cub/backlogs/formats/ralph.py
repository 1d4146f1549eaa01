"""ralph's `prd.json`: stories that pass or do not."""

from typing import Any

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.source import BacklogFile
from cub.store.records import PRIORITIES

PLACES = "prd.json tasks/prd.json scripts/ralph/prd.json ralph/prd.json .ralph/**/prd.json"
_NAMES = {"acceptance_criteria": "steps", "close_reason": "completionNotes"}


def _stories(part: Any) -> list[Any]:
    """The list goes by many names, and at any depth, so it is known by what it holds."""
    if isinstance(part, dict):
        return [story for each in part.values() for story in _stories(each)]
    return part if isinstance(part, list) and any(map(_is_story, part)) else []


def _is_story(story: object) -> bool:
    keys = story.keys() if isinstance(story, dict) else set()
    has_a_verdict = "passes" in keys or {"steps", "complete"} <= keys
    return has_a_verdict and bool(keys & {"title", "description"})


def recognises(source: BacklogFile) -> bool:
    return bool(_stories(source.document))


def read(source: BacklogFile, backlog: Backlog) -> None:
    whole = source.document
    backlog.home = take.text(whole, "branchName") if isinstance(whole, dict) else ""
    stories = list(backlog.objects((f"story {n}", s) for n, s in enumerate(_stories(whole), 1)))
    ranks = {p: int(s["priority"]) for p, s in stories if str(s.get("priority")).isdecimal()}
    lowest = max(ranks.values(), default=0)
    is_ranked = lowest not in PRIORITIES
    if is_ranked:
        # Of two equals cub takes the older, so this order keeps what five levels cannot.
        stories.sort(key=lambda story: ranks.get(story[0], lowest))
        backlog.remark("Priority", "is a rank in this file. It became P1 to P4, in the same order.")
    for place, story in stories:
        with backlog.reading(place):
            record = take.renamed(story, **_NAMES)
            record["title"] = take.text(record, "title") or take.text(record, "description")
            task_id = take.identifier(record.pop("id", f"prd-{take.digest(record['title'])}"))
            passes = record.pop("passes", record.pop("complete", None))
            if str(passes).lower() in ("true", "1", "yes"):
                record["status"] = "closed"
            if is_ranked and place in ranks:
                record["rank"] = ranks[place]
                record["priority"] = min(max(ranks[place], 1), PRIORITIES[-1])
            waits = take.texts(record, "dependsOn") + take.texts(record, "dependencies")
            fields = take.common_fields(backlog, task_id, record)
            backlog.add(task_id, fields | {"depends_on": backlog.links(task_id, waits)})
