"""Rules about a sentence's form that examples teach poorly, and the guard on writes."""

import re
from collections.abc import Sequence

from cub.routing.arguments import new_task, split_reason
from cub.routing.ids import ID
from cub.routing.words import stem, words

ID_WRITES = (
    *("task.claim", "task.close", "task.update", "task.reopen", "task.release", "task.delete"),
    "task.dep",
)
WRITES = (*ID_WRITES, "task.create", "run", "init")
NEEDS_AN_ID = (*ID_WRITES, "task.show")

_COURTESY = r"^((ok|okay|so|hey|hi|now|and|then|please|pls|just|cub|alright|yes|right) )*"
_REQUEST = r"((can|could|would|will) (you|u|we)|(can|could|may) i) "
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
_HOW_TO = r"(how (do|can|would|should|does) (i|we|you|one)|how to)\b"
_CODE = r"`|\w\(\)|\b[a-z]+[A-Z][a-z]|[a-z]_[a-z]|\w\.(py|[jt]sx?|go|rs|java|css|html)\b|Error\b"


def _plain(text: str) -> str:
    return re.sub(_COURTESY, "", " ".join(words(text)))


def _asks(plain: str) -> bool:
    return bool(re.match(_QUESTION, plain)) and not re.match(_REQUEST, plain)


def points(masked: str) -> dict[str, float]:
    """Points for and against commands, from the form of a request whose ids are masked."""
    plain, has_id = _plain(masked), ID in masked
    found = dict.fromkeys((*WRITES, *NEEDS_AN_ID, "work", "none", "help"), 0.0)
    for choice in WRITES:
        asking = (
            _plain(_asking_part(choice, masked))
            if choice in ("task.create", "task.close")
            else plain
        )
        if _asks(plain) or re.search(_REFUSAL, asking):
            found[choice] -= 2.5
    if not has_id:
        for choice in NEEDS_AN_ID:
            found[choice] -= 1.5
    if re.search(_CODE, masked):
        found["work"] += 1.5
    if re.match(_HOW_TO, plain):
        found["help"] += 0.5
    return found


def _asking_part(choice: str, masked: str) -> str:
    """The request without a new task's title or a reason, where any words may stand."""
    if choice == "task.create":
        return new_task(masked)[0]
    head, reason = split_reason(masked, [ID] if ID in masked else [])
    return (
        head
        if re.search(r"\b(close|cancel|reopen|release|mark)\b", head, re.I) and reason
        else masked
    )


def doubt(choice: str, masked: str, examples: Sequence[str]) -> str:
    """Why a request is not plainly an order to make this change. Empty when it is one."""
    asking = _asking_part(choice, masked)
    plain = _plain(asking)
    if _asks(plain) or ("?" in masked and not re.match(_REQUEST, plain)):
        return "it is a question"
    taken_back = re.search(
        r"\b(yet|wait|dont|later|tomorrow|if|once|after|when|maybe)\b", _plain(masked)
    )
    hedge = re.search(_REFUSAL, plain) or re.search(_HEDGE, plain)
    if found := hedge or (choice != "task.create" and taken_back):
        return f"it says {found[0]!r}"
    usual = {stem(word) for word in words(" ".join(examples))}
    strange = [word for word in plain.split() if stem(word) not in usual and not word.isdigit()]
    return f"{strange[0]!r} may give it another sense" if strange else ""
