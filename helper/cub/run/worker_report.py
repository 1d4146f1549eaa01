"""What a worker says besides its change: tasks that it proposes, and a question for a person.

Both are marked lines of its last reply, so they cost no call of their own. One that does not fit
schemas/report.json, such as "QUESTION: None at this time.", is passed over.
"""

import re

from cub.base.redact import redact
from cub.base.schema import load_schema, violation
from cub.base.text import one_line
from cub.store.records import Fields

MAX_TITLE = 200
MAX_TEXT = 2000
_MARK = re.compile(r"^[ \t>#*`\d.-]*((?i:FOLLOW-UP)|QUESTION)[*`]*:\**", re.MULTILINE)


def _fits(**part: object) -> bool:
    return not violation(part, load_schema("report"))


def _marked(text: str, mark: str) -> list[str]:
    parts = _MARK.split(redact(text, "code"))
    said = (
        body for kind, body in zip(parts[1::2], parts[2::2], strict=True) if kind.upper() == mark
    )
    return [body.strip().removesuffix("```") for body in said]


def follow_ups(text: str, earlier: list[Fields]) -> list[Fields]:
    """With those of earlier attempts, each title once."""
    found = {item["title"].casefold(): item for item in earlier}
    for body in _marked(text, "FOLLOW-UP"):
        title, *rest = re.split(r" \| |\n", body.partition("\n\n")[0], maxsplit=1)
        title = one_line(title, MAX_TEXT)
        whole = [title] * (len(title) > MAX_TITLE)
        item = {
            "title": one_line(title, MAX_TITLE),
            "description": one_line(" ".join(whole + rest), MAX_TEXT),
        }
        if _fits(follow_up=item):
            found[item["title"].casefold()] = item
    return list(found.values())


def question(text: str) -> str | None:
    asked = [body for body in _marked(text, "QUESTION") if _fits(question=body)]
    return one_line(" ".join(asked), MAX_TEXT) or None
