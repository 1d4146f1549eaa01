"""Taking a request apart: the order itself, and a title or reason in which any words may stand."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

# The patterns are compiled when they are used, since a request needs few of them.
_ITEM = r"(?:sub-?)?(?:task|ticket|issue|bug(?: report)?|todo|item|card|story|chore|epic|reminder)"
_LIST = r"(?:the |our |my )?(?:backlog|board|tracker|(?:task |todo )?list)"
_OPENING = r".{0,200}?\b"  # bounded, or each `add` in a pasted log would start a new scan
_NEW_TASK = (
    rf"(?P<lead>{_OPENING}(?:add|put|stick|throw|drop) )(?P<title>.+?) "
    rf"(?:to|on|in(?:to)?) {_LIST}\W*$",
    rf"(?P<lead>.*?\b(?:{_ITEM}|backlog|follow-up|remind me|note|this|(?:jot|write) down)\b"
    rf"(?: in| to {_LIST})?(?: (?:under|of) \S+-[\w.]*\w)?)"
    r"(?:\s*[:,\u2013\u2014]| -| (?:to|for|about|that|called|titled|named|saying)\b"
    r":?|(?= [\"'\u201c]))\s*(?P<title>.+)",
    rf"(?P<lead>.*?\b{_ITEM}) (?P<title>.+)",
)
_A_PLACE = r" (to (the|our|my)|(to|for) (each|every)) "
_ALSO_A_WIDGET = r"\b(card|item|story|reminder|note)$"
_REASON = (
    r"(?:\s-r|\s--reason|\b(?:with (?:the )?)?reason:?|\bbecause|\bsince|\s-+|[,:;\u2014]"
    r"|\bas(?! (?:done|complete|finished|closed)\w*\b))\s+"
    r"|\s(?=[\"\u201c(]|(?:fixed|replaced|superseded|covered) (?:by|in)\b|dup\w* of\b|in favou?r\b)"
)


class Said(NamedTuple):
    text: str
    ids: Sequence[str]
    user: Callable[[], str]  # who "me" is
    is_epic: Callable[[str], bool]

    def find(self, pattern: str) -> str:
        """What the pattern's first group, or else all of it, matches as whole words."""
        return next(iter(self.find_all(pattern)), "")

    def find_all(self, pattern: str) -> list[str]:
        found = re.finditer(rf"(?<![\w-])(?:{pattern})(?![\w-])", self.text, re.IGNORECASE)
        return [next(filter(None, each.groups()), each[0]) for each in found]


class NewTask(NamedTuple):
    lead: str  # the words that ask for it
    title: str
    set_off: bool  # false for `add a task queue` and `add a card to the page`, which are work


def new_task(text: str) -> NewTask:
    for pattern in _NEW_TASK:
        if found := re.match(pattern, text.strip(), re.IGNORECASE | re.DOTALL):
            title = re.sub(r",? please$", "", found["title"].strip().rstrip("?."))
            lead, joint = found["lead"], text.strip()[found.end("lead") :]
            is_feature = re.match(_A_PLACE, joint, re.IGNORECASE) or (
                re.search(_ALSO_A_WIDGET, lead, re.IGNORECASE) and joint.startswith(" for ")
            )
            set_off = pattern != _NEW_TASK[-1] and not is_feature
            return NewTask(lead, unquoted(title), set_off)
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
    return text[: found.start("mark")], unquoted(reason)


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch('["\'\u201c][^"]*["\'\u201d]|\\([^()]*\\)', text) else text
