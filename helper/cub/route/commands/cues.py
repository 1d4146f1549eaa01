"""Rules about a sentence's form that examples teach poorly, and the guard on writes."""

import re
from collections.abc import Sequence

from cub.match.words import words
from cub.route.commands.choices import needs_an_id, writes
from cub.route.commands.sentence import new_task, split_reason
from cub.route.ids import ID

FILING = frozenset(("create", "add", "file", "open", "log", "make", "new", "raise"))
ITEMS = frozenset(("task", "ticket", "issue", "bug", "todo", "epic", "chore"))
LONGEST_ORDER = 7

NOT_AN_ORDER_POINTS = -4.0
MISSING_PART_POINTS = -1.5
CODE_POINTS = 1.5
HOW_TO_POINTS = 0.5

_COURTESY = r"^((ok|okay|so|hey|hi|now|and|then|please|pls|just|cub|alright|yes|right) )*"
_REQUEST = r"(can|could|would|will) (you|u|we) "
_QUESTION = (
    r"(is|isnt|are|was|were|has|have (i|we|you)|did|didnt|does|do (i|we|you)|should|can|could"
    r"|would|will|am|what|whats|which|who|whos|whose|why|when|where|how|hows|any\w*)\b"
)
_REFUSAL = (
    r"\b(dont|not|never|no|wont|cant|cannot|shouldnt|isnt|havent|hasnt|didnt|wouldnt|nobody"
    r"|hold off|refrain|avoid|might|maybe|perhaps|if|unless|suppose|imagine|whether|someday"
    r"|eventually|tomorrow|later|next (week|month|sprint)|almost|nearly|close to|thinking"
    r"|considering|wonder\w*|tempted|(was|were) going to)\b"
)
_HEDGE = r"\b(yet|before|after|until|once|when|wait|but|except|instead|or|said|says|told|stop)\b"
_TAKEN_BACK = (
    r"\b(yet|wait|dont|later|tomorrow|tonight|if|once|after|when|maybe|unless|until|assuming"
    r"|provided|pending|as (soon|long) as|next (week|month|sprint)|on \w+day)\b"
)
_SECOND_THOUGHTS = (
    r"\b(never ?mind|nvm|kidding|jk|(scratch|forget|cancel|ignore) (that|it)|actually no|not now"
    r"|or not|no wait|(hold|hang) on)$"
)
# The usual reasons to close a task, whose `not` does not take the order back.
_DISMISSAL = r"\b(no longer|(not|wont|cant) (a )?(needed|relevant|planned|fix|do|repro\w*|bug))"
_ASKING = r"^(is|are|should|shall|can|do|does|did|would|will) (i|we|you|it|that|this)\b"
# `we have a ticket for` and `done tasks in ID` speak of what there is, in an order's words.
_DESCRIBING = (
    r"(\b(have|has|had|got|theres|is) an?|^open) (task|ticket|issue|bug)$"
    r"|\b(should|to) be (done|finished)"
    rf"|\b(tasks|tickets|issues|bugs|work) (in|under|of) {ID.lower()}"
)
_QUOTING = r"""\s*["`\u201c].+["`\u201d]\W+\w"""
_NO_TITLE = r"(this|that|it|them)( (one|too|later|tomorrow|if|when|once|after)\b|$)"
_GIVES_REASON = r"\b(close|cancel|reopen|release|mark)\b"
_HOW_TO = r"(how (do|can|would|should|does) (i|we|you|one)|how to)\b"
_CODE = r"`|\w\(\)|\b[a-z]+[A-Z][a-z]|[a-z]_[a-z]|\w\.(py|[jt]sx?|go|rs|java|css|html)\b|Error\b"


def _plain(text: str) -> str:
    return re.sub(_COURTESY, "", " ".join(words(text)))


def _bare(text: str) -> list[str]:
    """The words from the verb on, for `ok, could you please close it`."""
    return re.sub(_COURTESY, "", re.sub(f"^{_REQUEST}", "", _plain(text))).split()


def _is_question(masked: str) -> bool:
    """`can you close it?` is an order, and `is it closed` a question."""
    plain = _plain(masked)
    return not re.match(_REQUEST, plain) and bool("?" in masked or re.match(_QUESTION, plain))


def _order(choice: str, masked: str) -> str:
    """The request without a new task's title or a reason, where any words may stand."""
    if choice == "task.create":
        return new_task(masked).lead
    head = split_reason(masked, [ID])[0] if ID in masked else masked
    return head if re.search(_GIVES_REASON, head, re.IGNORECASE) else masked


def core(masked: str) -> str:
    """What decides the command. A long title or reason would drown out the order before it."""
    first = _bare(masked)[:LONGEST_ORDER]
    if first[:2] == ["close", ID.lower()] or first[:3] == ["mark", ID.lower(), "done"]:
        return _order("task.close", masked[masked.lower().index(first[0]) :].rstrip("?"))
    if first and first[0] in FILING and ITEMS.intersection(first):
        lead, _, set_off = new_task(masked)
        asked = _plain(lead).split()
        if set_off and len(asked) <= LONGEST_ORDER and asked[-1] in ITEMS and "the" not in asked:
            return f"create a {asked[-1]} for"
    return masked


def points(masked: str, likely: Sequence[str]) -> dict[str, float]:
    """Points for and against the likely commands, from the form of a request with masked ids."""
    found = dict.fromkeys(likely, 0.0)
    for choice in likely:
        if writes(choice):
            order = _order(choice, masked)
            if _is_question(order) or re.search(_REFUSAL, _plain(order)):
                found[choice] += NOT_AN_ORDER_POINTS
        if choice == "task.create" and new_task(masked).title and not new_task(masked).set_off:
            found[choice] += MISSING_PART_POINTS
        if needs_an_id(choice) and ID not in masked:
            found[choice] += MISSING_PART_POINTS
        if choice == "work" and re.search(_CODE, masked):
            found[choice] += CODE_POINTS
        if choice == "help" and re.match(_HOW_TO, _plain(masked)):
            found[choice] += HOW_TO_POINTS
    return found


def _afterthought(masked: str, order: str) -> re.Match[str] | None:
    """What follows an order is its reason only if it neither refuses nor sets a condition."""
    rest = _plain(masked[len(order) :])
    if re.match(r"(with (the )?)?(because|since|reason|r)\b", rest):
        return re.search(_TAKEN_BACK, rest)
    return re.search(f"{_TAKEN_BACK}|{_REFUSAL}|{_HEDGE}|{_ASKING}", re.sub(_DISMISSAL, "", rest))


def left_out(choice: str, masked: str, argv: Sequence[str], ids: Sequence[str]) -> str:
    """An id or a number that the order names and its command line lacks: `run 3 tasks`."""
    order, line = _order(choice, masked), " ".join(argv)
    named = [*ids[: order.count(ID)], *re.findall(r"(?<![\w.])\d+\b", order)]
    used = {*argv, *re.findall(r"(?<![\w.-])\d+\b", line)}
    return next((f"the command leaves out {each}" for each in named if each not in used), "")


def doubt(choice: str, masked: str, examples: Sequence[str]) -> str:
    """Why a request is not plainly an order to make this change. Empty when it is one.

    No list of the other senses of `close` or `run` could be complete. So an order may use only
    words that the examples of its command use, and has to start as one of them does.
    """
    order = _order(choice, masked)
    plain = _plain(order)
    asked = order if choice == "task.create" else masked
    if _is_question(asked) or re.match(r"(can|could) we\b", plain):
        return "it is a question"
    if re.match(_QUOTING, masked) and not masked.lstrip()[1:].startswith(ID):
        return "it quotes an order"
    found = re.search(f"{_REFUSAL}|{_HEDGE}|{_DESCRIBING}", plain)
    found = found or re.search(_SECOND_THOUGHTS, _plain(masked))
    if found := found or (None if choice == "task.create" else _afterthought(masked, order)):
        return f"it says {found[0]!r}"
    if choice == "task.create" and not new_task(masked).set_off:
        return "it may describe work, and not ask for a task"
    if choice == "task.create" and re.match(_NO_TITLE, _plain(new_task(masked).title)):
        return "it gives no title"
    if not examples:
        return ""
    usual = [_bare(_order(choice, example)) for example in examples]
    said = _bare(order)
    known = {word for example in usual for word in example}
    strange = [
        word for word in said if word not in known and not word.isdigit() and word != "please"
    ]
    if not any(example[:1] == said[:1] for example in usual):
        strange += said[:1]
    return f"{strange[0]!r} may give it another sense" if strange else ""
