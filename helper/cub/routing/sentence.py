"""Taking a request apart: the order itself, and a title or reason in which any words may stand."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

# The patterns are compiled when they are used, since a request needs few of them.
_ITEM = r"(?:sub-?)?(?:task|ticket|issue|bug(?: report)?|todo|item|card|story|chore|epic|reminder)"
_LIST = r"(?:the |our |my )?(?:backlog|board|tracker|(?:task |todo )?list)"
_NEW_TASK = (
    rf"(?P<lead>.*?\b(?:add|put|stick|throw|drop) )(?P<title>.+?) (?:to|on|in|into) {_LIST}\W*$",
    rf"(?P<lead>.*?\b(?:{_ITEM}|backlog|follow-up|remind me|note|this)\b(?: in| to {_LIST})?"
    r"(?: under \S+)?)(?:\s*[:,\u2013\u2014]| -| (?:to|for|about|that|called|titled|named|saying)\b"
    r":?|(?= [\"'\u201c]))\s*(?P<title>.+)",
    rf"(?P<lead>.*?\b{_ITEM}) (?P<title>.+)",
)
_REASON = (
    r"(?:\s-r|\s--reason|\b(?:with (?:the )?)?reason:?|\bbecause|\bsince|\bas|\s-+|[,:;\u2014])\s+"
)


class Said(NamedTuple):
    text: str
    ids: Sequence[str]
    user: Callable[[], str]  # who "me" is
    is_epic: Callable[[str], bool]

    def find(self, pattern: str) -> str:
        """What the pattern's first group, or else all of it, matches as whole words."""
        found = re.search(rf"(?<![\w-])(?:{pattern})(?![\w-])", self.text, re.IGNORECASE)
        return (next(filter(None, found.groups()), found[0])) if found else ""


class NewTask(NamedTuple):
    lead: str  # the words that ask for it
    title: str
    set_off: bool  # false for `add a task queue` and `add a card to the page`, which are work


def new_task(text: str) -> NewTask:
    for pattern in _NEW_TASK:
        if found := re.match(pattern, text.strip(), re.IGNORECASE | re.DOTALL):
            title = re.sub(r",? please$", "", found["title"].strip().rstrip("?."))
            to_a_place = re.match(
                r" to (the|our|my|each|every) ", text.strip()[found.end("lead") :]
            )
            set_off = pattern != _NEW_TASK[-1] and not to_a_place
            return NewTask(found["lead"], _unquoted(title), set_off)
    return NewTask(text, "", False)


def split_reason(text: str, ids: Sequence[str]) -> tuple[str, str]:
    """`close cub-1` and `it shipped`, for `close cub-1 because it shipped`."""
    listed = "|".join(map(re.escape, ids))
    found = re.search(
        rf"(?:{listed}).*?(?P<mark>{_REASON})(?!(?:and )?(?:{listed})\W*(?:and\b|$|{listed}))",
        text,
        re.IGNORECASE | re.DOTALL,
    )
    if not (ids and found):
        return text, ""
    reason = re.sub(r"^(because|reason:?) ", "", text[found.end() :].strip())
    return text[: found.start("mark")], _unquoted(reason)


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch('["\'\u201c][^"]*["\'\u201d]', text) else text
