"""ralph's `prd.json`: stories that pass or do not."""

import re
from typing import Any

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.formats import taskmaster
from cub.backlogs.links import NOT_KEPT, take_links
from cub.backlogs.source import BacklogFile
from cub.store.records import PRIORITIES

PLACES = (
    "prd.json tasks/prd.json scripts/ralph/prd.json ralph/prd.json .ralph/**/prd.json "
    ".agents/tasks/prd*.json"
)
_NAMES = {"acceptance_criteria": "steps", "close_reason": "completionNotes"}


def _stories(part: Any, name: str = "") -> list[Any]:
    """The list goes by many names, and at any depth, so it is known by what it holds."""
    if isinstance(part, dict):
        return [story for key, each in part.items() for story in _stories(each, key)]
    return part if isinstance(part, list) and any(_is_story(each, name) for each in part) else []


def _is_story(story: object, name: str = "") -> bool:
    """Any tracker's record has a `status`, so that counts only in a list that is like ralph's."""
    keys = story.keys() if isinstance(story, dict) else set()
    is_like = name.lower().endswith("stories") or (name and "acceptanceCriteria" in keys)
    has_a_verdict = "passes" in keys or {"steps", "complete"} <= keys
    return bool(
        keys & {"title", "description"} and (has_a_verdict or (is_like and "status" in keys))
    )


def recognises(source: BacklogFile) -> bool:
    stories = _stories(source.document)
    return any(map(_is_story, stories)) or (bool(stories) and not taskmaster.recognises(source))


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
            elif passes and str(passes).lower() not in ("false", "0", "no"):
                record["passes"] = passes
            if is_ranked and place in ranks:
                record["rank"] = ranks[place]
                record["priority"] = min(max(ranks[place], 1), PRIORITIES[-1])
            backlog.add(task_id, take.common_fields(backlog, task_id, record))
    take_links(backlog)
    for key in whole if isinstance(whole, dict) else ():
        is_about_order = re.search(r"(?i)depend|block|order", key) and not _stories(whole[key], key)
        if is_about_order and backlog.tasks.keys() & re.findall(r"[\w.-]+", str(whole[key])):
            backlog.remark(f"The key {key[:40]!r} of the file", NOT_KEPT)
