"""From what a frame found to the command line that creates a task, or several."""

import re

from cub.match.words import terms
from cub.route.commands.frames import Mention
from cub.route.commands.known import Knowledge
from cub.route.commands.orders import Order, last, one_level, options
from cub.route.commands.reading import Reading, first_doubt
from cub.route.ids import mask_ids
from cub.tasks.kinds import is_unfinished
from cub.tasks.naming import title_words

_NO_TITLE = r"(?i)(this|that|it|them)( (one|too|later|tomorrow|if|when|once|after)\b|$)"
_WAITS = (
    r"(?:(?:which|that) )?(?:depends on|depending on|blocked by|waits (?:on|for)|comes after|after)"
)
_LINK = rf"(?i)[\s,(]+{_WAITS} (?!.*\b{_WAITS} )([^()]+?)\)?$"
_UNREAD_LINK = rf"(?i)\b{_WAITS} (?!#\d|\w+-\w)\w+|\b(assign\w* to|priority|labell?ed|tagged)\b"
# What a field would leave in a title, if no frame could read it.
_UNREAD_FIELD = (
    r"(?i)[,;] \w+|\b(p[0-4]|prio\w*|assign\w*|labell?ed|tagged|epic|parent)\b"
    r"|\b(titled?|(sub)?tasks?|ticket)\b|\b(label|tag) \S+$"
    r"|\b(depends? on|blocked by|that blocks)\b"
    r"|\b(once|when) .* (done|finished|lands|ships)$"
)


def creation(reading: Reading, known: Knowledge) -> Order:
    found = reading.found
    found = [Mention(known.user, key="--assignee") if m.key == "--mine" else m for m in found]
    types = [each for each in found if each.key == "--type"]
    rank = ["--type", "--priority"]
    found = sorted(found, key=lambda m: rank.index(m.key) if m.key in rank else len(rank))
    line = ["task", "create", *options([each for each in found if each not in types[:-1]])]
    if not (given := reading.title):
        at = line.index("--many") + 1
        lines = _linked(line[at].split("\n"), known)
        unread = next(filter(None, (re.search(_UNREAD_LINK, each) for each in lines)), None)
        line[at] = "\n".join(lines)
        return line, f"{unread[0]!r} may not belong in a title" if unread else ""
    # A title of one token is a quotation, or a word.
    is_bare = given.end > given.start + 1
    title = given.value.rstrip(" ,;?.(") if is_bare else given.value
    unread = re.search(_UNREAD_FIELD, title) if is_bare else None
    people = known.people.keys() & title_words(title)[-2:] if is_bare else set()
    doubts = {
        "it gives no title": re.match(_NO_TITLE, title),
        "its title names a task": mask_ids(title)[1],
        "its title ends with a person": people,
        "it may be filed already": known.names.duplicates(title),
        f"{unread and unread[0].strip(',;( ')!r} may not belong in the title": unread,
    }
    return [*line, *last(title)], first_doubt(doubts) or one_level(found)


def _linked(lines: list[str], known: Knowledge) -> list[str]:
    """A list's lines, with each link as `task create --many` reads it: `after #1`, or an id."""
    from cub.tasks.filing import BULLET  # its imports would slow every question

    titles: list[str] = []
    written = []
    for line in lines:
        title, others = re.sub(BULLET, "", line), []
        if titles and (then := re.match(r"(?i)(and )?(then|after that),? ", title)):
            title, others = title[then.end() :], [f"#{len(titles)}"]
        if link := re.search(_LINK, title):
            named = [_earlier(words, titles, known) for words in re.split(" and |, ", link[1])]
            if all(named):
                title, others = title[: link.start()], others + named
        if head := re.match(r"(?i)(p[0-4])? ?(bug|chore|feature|epic|task)?: +", title):
            fields = [head[1], head[2] and f"type:{head[2].lower()}"]
            title = " ".join(filter(None, [title[head.end() :], *fields]))
        titles.append(title)
        written.append(f"{title} after {', '.join(dict.fromkeys(others))}" if others else title)
    return written


def _earlier(said: str, titles: list[str], known: Knowledge) -> str:
    words = [word for word in title_words(said) if word not in ("the", "one", "task")]
    places = {"first": 1, "second": 2, "third": 3, **{str(n): n for n in range(1, len(titles) + 1)}}
    places |= dict.fromkeys(("that", "it", "previous", "last"), len(titles))
    stems = {*terms(" ".join(words))}
    holders = [n for n, title in enumerate(titles, 1) if stems.issubset(terms(title))]
    if place := places.get(" ".join(words)) or (words and len(holders) == 1 and holders[0]):
        return f"#{place}"
    named = known.names.find(title_words(said), is_unfinished).tasks if words[1:] else []
    return said if said in known.tasks else named[0].id if len(named) == 1 else ""
