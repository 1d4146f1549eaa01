"""Where a request names a task: by its id, by words, or as `it`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from cub.match.words import STOP_WORDS
from cub.route.commands.frames import Mention, frames
from cub.route.commands.known import Knowledge
from cub.route.commands.reading import first_doubt
from cub.route.commands.tokens import GAP, MORE, Token
from cub.store.records import Task
from cub.tasks import kinds
from cub.tasks.naming import DESCRIBED, KINDS, NOUNS, Naming, title_words

BY_ID, BY_TITLE, BY_DESCRIPTION = range(3)  # how far to look for a task; each takes longer
LONGEST_NAME = 14
LONGEST_PRONOUN = 7
MOST_ALIKE = 3  # a name that more tasks fit is hardly a name
# What a reading pays for a name, and more for each way in which it is unsure.
NAME_COST, DOUBT_COST, NEAR_COST, DESCRIBED_COST = 0.03, 0.1, 0.05, 0.3
# Of the tasks that a name fits, each kind of slot prefers these. `named` takes no weak name.
TASK_SLOTS: dict[str, Callable[[Task], bool] | None] = {
    **dict.fromkeys(("task", "other", "named"), kinds.is_unfinished),
    **dict.fromkeys(("epic", "parent"), kinds.is_epic),
    "closed": kinds.is_put_away,
    "claimed": kinds.is_claimed,
    "any": None,
    "id": None,
}
_UNTELLING = STOP_WORDS | KINDS
_OPENERS = frozenset(("the", "that", "this", "my", "our"))
# These may stand inside a name though its title lacks them. A `not` or an `after` may not.
_JOINTS = {"the", "a", "an", "of", "for", "to", "in", "on", "with", "and", "about", "by", "at", "s"}
_JOINTS |= {"where", "when", "being", "is", "are", "that", "from", "off", "out"}
_MEANT_IN_A_NAME = STOP_WORDS - _JOINTS - _OPENERS - NOUNS - {"up"}
_OF_LISTS = frozenset(("ready", "open", "blocked", "closed", "done", "tasks", "tickets", "issues"))
_STOPS = (GAP, MORE, ",", ":", "?", ";")
_PRONOUN = (
    r"it|(this|that)( one| task| ticket)?|(my|(the |my )?current) (task|ticket|one|issue)"
    r"|what im (working )?on|the (task|ticket|one) ((im|i am|i was) (working )?on|(i|ive) claimed)"
)
# Only the conversation, which cub does not see, tells which these are.
_SEVERAL = r"them|both|(these|those)( two| three| four| five| \d+)?( tasks| tickets| ones)?"


class TaskNames:
    def __init__(
        self, tokens: Sequence[Token], ids: Mapping[int, str], known: Knowledge, depth: int
    ) -> None:
        """`ids` are the tokens that are task ids, as these are stored."""
        self.tokens, self.ids, self.known, self.depth = tokens, ids, known, depth
        self._outright = cache(self._by_id_or_words)

    def at(self, kind: str, start: int) -> list[Mention]:
        may_refer = kind not in ("id", "epic") and self.depth > BY_ID
        return [*self._outright(kind, start), *(self._by_pronoun(kind, start) if may_refer else ())]

    def mine(self, start: int, end: int) -> Mention:
        claims = self.known.claims
        doubt = "" if len(claims) == 1 else f"you have claimed {len(claims) or 'no'} tasks"
        return Mention(claims[0].id if claims else "", start, end, doubt=doubt, tasks=claims)

    def _by_id_or_words(self, kind: str, at: int) -> list[Mention]:
        if at in self.ids:
            fits = kind != "epic" or self.ids[at] in self.known.epics.tasks
            return [Mention(self.ids[at], at, at + 1)] * fits
        if self.tokens[at].word in KINDS and at + 1 in self.ids and kind != "epic":
            return [Mention(self.ids[at + 1], at, at + 2)]  # `task cub-1`
        is_sought = kind == "epic" or (kind != "id" and self.depth > BY_ID)
        return list(self._by_words(kind, at)) if is_sought else []

    def _by_words(self, kind: str, at: int) -> Iterator[Mention]:
        if self.tokens[at].is_mark or self.tokens[at].typed in STOP_WORDS - _OPENERS:
            return
        words: list[str] = []
        spares_epics = kind == "epic" and all(token.word != "epic" for token in self.tokens)
        for end, last in enumerate(self.tokens[at : at + LONGEST_NAME], at + 1):
            words += title_words(last.raw)
            telling = [word for word in words if word not in _UNTELLING]
            # A word that comes twice starts something else: `rename the cart to Cart view`.
            is_repeated = last.word and len({*telling}) < len(telling)
            if end - 1 in self.ids or last.word in _STOPS or is_repeated:
                return
            # An epic is not looked for in `for me` or `in progress`, which saves loading them.
            is_plain = spares_epics and all(t.word in frames().words for t in self.tokens[at:end])
            if is_plain or last.is_mark or last.typed in _JOINTS or all(map(str.isdigit, telling)):
                continue
            naming = self._naming(kind, words)
            if not naming.tasks:
                return  # more words cannot fit either
            is_one_word = kind != "epic" and len({*telling} - _OF_LISTS) < 2
            mention = self._mention(naming, at, end, is_one_word)
            if not (mention.is_weak and kind == "named"):
                yield mention
            if last.word in NOUNS and last.word not in title_words(naming.tasks[0].title):
                return  # `the rails ticket` is whole, whatever follows

    def _naming(self, kind: str, words: list[str]) -> Naming:
        names = self.known.epics if kind == "epic" else self.known.names
        naming = names.find(words, TASK_SLOTS[kind])
        if not naming.tasks and self.depth == BY_DESCRIPTION and kind != "epic":
            naming = names.find(words, TASK_SLOTS[kind], deep=True)
        tasks = naming.tasks
        for word in _MEANT_IN_A_NAME.intersection(words):
            tasks = [
                t for t in tasks if word in t.title.casefold() and word in title_words(t.title)
            ]
        return naming._replace(tasks=tasks)

    def _mention(self, naming: Naming, at: int, end: int, is_one_word: bool) -> Mention:
        tasks, said = naming.tasks, " ".join(token.raw for token in self.tokens[at:end])
        described, near = divmod(naming.distance, DESCRIBED)
        # Its noun may follow a word that no title has: `the cart sum bug`.
        is_marked = any(t.word in KINDS or not t.word for t in self.tokens[at : end + 2])
        is_weak = not is_marked and bool(is_one_word or described or tasks[MOST_ALIKE:])
        doubts = {
            f"{said!r} fits {len(tasks)} tasks": tasks[1:],
            f"no title has {said!r}": described,
            f"{tasks[0].id} is of the type {tasks[0].type}": naming.is_loose,
            f"{said!r} may not mean a task": is_weak,
        }
        doubt = first_doubt(doubts)
        cost = NAME_COST + DOUBT_COST * bool(doubt) + NEAR_COST * near + DESCRIBED_COST * described
        return Mention(tasks[0].id, at, end, cost, doubt, tasks, is_weak)

    def _by_pronoun(self, kind: str, at: int) -> Iterator[Mention]:
        """`It` is a task that the request has named before, or else the one that I have claimed."""
        said = [token.word for token in self.tokens[at : at + LONGEST_PRONOUN]]
        for end in range(at + 1, at + len(said) + 1):
            if re.fullmatch(_PRONOUN, " ".join(said[: end - at])):
                yield self._earlier(kind, at, end) or self.mine(at, end)
            elif re.fullmatch(_SEVERAL, " ".join(said[: end - at])):
                yield Mention("", at, end, DOUBT_COST, "it does not say which tasks")

    def left_unsaid(self, at: int) -> list[Mention]:
        """For an order that ends at its verb: `the cart bug is back, reopen`."""
        is_last = all(token.is_mark or token.word == "please" for token in self.tokens[at:])
        named = self._earlier("any", at, at) if is_last else None
        return [named._replace(doubt="its verb has no object")] if named else []

    def _earlier(self, kind: str, at: int, end: int) -> Mention | None:
        before = (each for start in range(at) for each in self._outright(kind, start))
        firm = [each for each in before if each.end <= at and not each.is_weak]
        if not (named := max(firm, key=lambda m: m.end - m.start - m.cost, default=None)):
            return None
        span, cost = range(named.start, named.end), named.cost + NEAR_COST
        return named._replace(start=at, end=end, refers_to=span, cost=cost)
