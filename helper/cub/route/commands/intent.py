"""Whether a frame that fits is what was meant. Its words may be a noun, a question or a title."""

import re
from itertools import pairwise, takewhile

from cub.base.commands import CHANGING, COMMANDS
from cub.match.words import STOP_WORDS, stem, terms
from cub.route.commands import guard
from cub.route.commands.reading import BREAKS, WORD, Reading, first_doubt
from cub.route.ids import ID
from cub.tasks.naming import KINDS

TIE = 0.05  # of two readings that fit alike, a list goes before a task, and a read before a write
REFUSAL_REACH = 3  # tokens before the verb
MOST_OF_A_TITLE = 0.7
_ARTICLES = ("the", "a", "an", "our", "each", "every")
_INSIDE = frozenset(("in", "under", "within", "inside", "tasks", "tickets", "issues", "left"))
_POLITE = r"\b((can|could|would|will) (you|u)|(can|could|may) i|do you mind|is it possible to)\b"


def judged(reading: Reading, text: str) -> Reading | None:
    """The reading with its doubt and its true cost, or nothing where it is not meant at all."""
    if reading.command == "task list":
        doubt = reading.doubt or "no filter says quite that" * reading.has("guess")
        return reading._replace(cost=reading.cost + _against_a_list(reading), doubt=doubt)
    if reading.command not in COMMANDS:
        return reading
    if _repeats_a_title(reading, text):
        return None
    reading = reading._replace(is_weak=any(each.is_weak for each in reading.found))
    if COMMANDS[reading.command].effect in CHANGING:
        return _as_order(reading, text) if _is_an_order(reading, text) else None
    if reading.has("mention"):
        return reading._replace(cost=reading.cost + 2 * TIE)
    first = reading.tokens[reading.used[0]]
    opens = any(t.start < first.start and t.typed not in STOP_WORDS for t in reading.left)
    asks = "?" in text or guard.opens_a_question(text)
    if opens and not asks:
        return None  # `the cart total is wrong` asks nothing
    # It picks up the small words of any statement: `it can wait, defer it`.
    is_a_statement = "?" not in text and reading.left and not guard.opens_a_question(text)
    return reading._replace(
        cost=reading.cost + 2 * WORD * bool(is_a_statement and {*BREAKS} & {*reading.said})
    )


def _is_definite(said: list[str]) -> bool:
    """`the ticket` is one that exists."""
    return any(one == "the" and two in KINDS for one, two in pairwise(said))


def _against_a_list(reading: Reading) -> float:
    """`my task`, `the ticket about refunds` and `the checkout epic` are one task, if one fits."""
    said = reading.said
    is_mine = "my" in said and re.search(
        r"\bmy (current )?(task|ticket|issue)\b(?! list)", " ".join(said)
    )
    is_one = _is_definite(said) or ("the" in said and not KINDS.isdisjoint(said[-2:]))
    if is_mine or not reading.filters:
        return WORD
    if (reading.has("--matching") and is_one) or any(t.word == ID for t in reading.left):
        return 2 * WORD
    is_inside = not _INSIDE.isdisjoint(said) or reading.has("--type", "--label", "--priority")
    return 2 * TIE if reading.has("--epic") and not is_inside else -TIE


def _repeats_a_title(reading: Reading, text: str) -> bool:
    """`Add a label to invoices` may be a task's title, said again as a request for work."""
    if not reading.names or "?" in text:
        return False
    said = terms(text[: reading.tokens[-1].end])
    verbs = [stem(reading.tokens[at].typed) for at in reading.literals]
    verbs = [verb for verb in verbs if verb in said]
    titles = [terms(each.tasks[0].title) for each in reading.names]
    return bool(verbs) and any(
        all(title.count(verb) >= said.count(verb) for verb in verbs)
        and len({*said} & {*title}) >= MOST_OF_A_TITLE * max(len({*said}), len({*title}))
        for title in titles
    )


def _is_polite(reading: Reading) -> bool:
    """`can you close it?` is an order, though it ends like a question."""
    return bool(re.search(_POLITE, " ".join(reading.said)))


def _is_an_order(reading: Reading, text: str) -> bool:
    said, first = reading.said, reading.used[0]
    follows_an_article = first > 0 and said[first - 1] in _ARTICLES and said[first] != "new"
    if follows_an_article and first in reading.literals and not reading.has("headed"):
        return False  # `the close button`
    if reading.title and _is_definite(said[: reading.title.start]):
        return False  # `open the ticket about refunds`
    if first > 0 and not _is_polite(reading) and guard.opens_a_question(text):
        return False
    unread = (token.word for token in reading.left if _is_before_a_verb(reading, token.start))
    is_a_wish = reading.command == "task close" and re.search(guard.WISH, " ".join(said))
    return not (re.search(guard.REFUSAL, " ".join(unread)) or (is_a_wish and reading.left))


def _is_before_a_verb(reading: Reading, start: int) -> bool:
    later = [at for at, token in enumerate(reading.tokens) if token.start > start]
    near = takewhile(lambda at: reading.tokens[at].word not in BREAKS, later[:REFUSAL_REACH])
    return not {*reading.literals}.isdisjoint(near)


def _as_order(reading: Reading, text: str) -> Reading:
    said, verbs = reading.said, [reading.tokens[at] for at in reading.literals]
    marks = {at for at, word in enumerate(said) if word == "?"}
    asks = bool(marks.difference(reading.used)) and not _is_polite(reading)
    is_weak = reading.is_weak or _may_be_work(reading)
    verb = next((token.word for token in verbs if token.word not in STOP_WORDS), "")
    openings = [each.tasks[0].title.casefold().partition(" ")[0] for each in reading.names]
    doubts = {
        "it is a question": asks,
        "it may describe work, and not ask for a task": is_weak or reading.has("bare"),
        "it is not plainly an order": reading.has("guess")
        or (reading.has("busy", "aside") and reading.names),
        "its last words may belong in the title": reading.has("loose") and "" not in said,
        "its verb may be a typo": any(token.is_respelt for token in verbs),
        "its words are those of a title": verb in openings and said.count(verb) == 1,
    }
    doubt = reading.doubt or guard.second_thoughts(text) or first_doubt(doubts)
    reason = next((each.value for each in reading.found if each.key == "-r"), "")
    if reading.has("aside") and guard.doubt_of_reason(reason, is_aside=True):
        reading = reading._replace(cost=reading.cost + len(reason.split()) * WORD)  # it is unread
    cost = reading.cost + TIE + 2 * TIE * is_weak + WORD * asks
    return reading._replace(cost=cost, doubt=doubt, is_weak=is_weak)


def _may_be_work(reading: Reading) -> bool:
    """`add a task queue` and `add a task to the queue` ask for code."""
    title = reading.title
    if not title or any(each.key != "--type" for each in reading.filters):
        return False
    if any(token.start > reading.tokens[title.start].start for token in reading.left):
        return True  # `add "Print" button to the toolbar`
    *before, joint, opening = ["", *reading.said[: title.start + 1]]
    if reading.has("joined"):
        return opening in ("each", "every") or (joint == "to" and opening in (*_ARTICLES, "my"))
    return reading.has("bare") and not {*_ARTICLES}.isdisjoint(before)
