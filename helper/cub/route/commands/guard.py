"""Whether a request is plainly an order. A question, a refusal or a condition is none."""

import re
from collections.abc import Iterable, Sequence

from cub.match.words import words
from cub.route.commands.choices import needs_an_id, writes
from cub.route.ids import ID

NOT_AN_ORDER_POINTS = -4.0
MISSING_PART_POINTS = -1.5
CODE_POINTS = 1.5
HOW_TO_POINTS = 0.5

_COURTESY = r"^((ok|okay|so|hey|hi|now|and|then|please|pls|just|cub|alright|yes|right) )*"
_REQUEST = r"(can|could|would|will) (you|u|we) "
_QUESTION = (
    r"(is|isnt|are|was|were|has|have (i|we|you)|did|didnt|does|do (i|we|you)|should|can|could"
    r"|would|will|am|what|whats|which|who|whos|whose|why|whys|when|where|how|hows|any\w*)\b"
)
REFUSAL = (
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
# What follows is a question, a condition or a second order, and no reason.
_NO_REASON = (
    r"^((is|are|should|shall|can|do|does|did|would|will) (i|we|you|it|that|this)|soon as|long as"
    r"|and|then|also|plus|claim|close|start|create|add|assign|make|set|move|show|list|reopen"
    r"|open|take|grab|pick|defer|now|next|what|whats|which|who|why|how"
    r"|i (think|guess|hope)|\w+edly)\b"
)
# These speak of what should be or what there is, in an order's words.
WISH = r"\b(should|must|to) (be|get) (done|finished|fixed|resolved|completed?|shipped|merged)"
_DESCRIBING = rf"{WISH}|\b(tasks|tickets|issues|bugs|work) (in|under|of) {ID.lower()}"
_QUOTING = r"""\s*["`\u201c].+["`\u201d]\W+\w"""
_HOW_TO = r"(how (do|can|would|should|does) (i|we|you|one)|how to)\b"
_CODE = r"`|\w\(\)|\b[a-z]+[A-Z][a-z]|[a-z]_[a-z]|\w\.(py|[jt]sx?|go|rs|java|css|html)\b|Error\b"


def plain(text: str) -> str:
    return re.sub(_COURTESY, "", " ".join(words(text)))


def _bare(text: str) -> list[str]:
    """The words from the verb on, for `ok, could you please close it`."""
    return re.sub(_COURTESY, "", re.sub(f"^{_REQUEST}", "", plain(text))).split()


def opens_a_question(text: str) -> bool:
    """`can you close it?` is an order, and `is it closed` a question."""
    return not re.match(_REQUEST, plain(text)) and bool(re.match(_QUESTION, plain(text)))


def _is_question(text: str) -> bool:
    return opens_a_question(text) or ("?" in text and not re.match(_REQUEST, plain(text)))


def points(masked: str, choices: Iterable[str]) -> dict[str, float]:
    """Points for and against each command, from the form of a request with masked ids."""
    is_no_order = _is_question(masked) or bool(re.search(REFUSAL, plain(masked)))
    found = {
        choice: NOT_AN_ORDER_POINTS * (is_no_order and writes(choice))
        + MISSING_PART_POINTS * (ID not in masked and needs_an_id(choice))
        for choice in choices
    }
    found["work"] += CODE_POINTS * bool(re.search(_CODE, masked))
    found["help"] += HOW_TO_POINTS * bool(re.match(_HOW_TO, plain(masked)))
    return found


def _says(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return f"it says {found[0]!r}" if found else ""


def second_thoughts(text: str) -> str:
    return _says(_SECOND_THOUGHTS, plain(text))


def doubt_of_reason(reason: str, is_aside: bool) -> str:
    """What follows an order is its reason only if it neither refuses nor sets a condition."""
    said = " ".join(words(reason))
    doubt = _says(_TAKEN_BACK, said)
    if is_aside and not doubt:  # no `because` vouches for it
        doubt = _says(f"{REFUSAL}|{_HEDGE}|{_NO_REASON}", re.sub(_DISMISSAL, "", said))
    return doubt or ("it is a question" if "?" in reason else "")


def doubt(masked: str, examples: Sequence[str]) -> str:
    """Why a request that no frame reads whole is not plainly an order. Empty when it is one.

    No list of the other senses of `close` or `run` could be complete. So an order may use only
    words that its command's examples use, and has to start as one of them does.
    """
    if _is_question(masked) or re.match(r"(can|could) we\b", plain(masked)):
        return "it is a question"
    if re.match(_QUOTING, masked) and not masked.lstrip()[1:].startswith(ID):
        return "it quotes an order"
    said_so = _says(f"{REFUSAL}|{_HEDGE}|{_DESCRIBING}|{_SECOND_THOUGHTS}", plain(masked))
    if said_so or not examples:
        return said_so
    usual, said = list(map(_bare, examples)), [word for word in _bare(masked) if word != "please"]
    known = {word for example in usual for word in example}
    strange = [w for w in said if w not in known and not (w.isdigit() and ID not in masked)]
    # `move ID` starts as `move ID to doing` does, and means nothing.
    start = slice(None if said[1:] == [ID.lower()] else 1)
    if not any(example[start] == said[start] for example in usual):
        strange += said[:1]
    return f"{strange[0]!r} may give it another sense" if strange else ""
