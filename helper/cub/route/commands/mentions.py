"""What a request mentions beside tasks: people, labels, priorities, times, and text of its own."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from cub.base import times
from cub.base.periods import MONTHS, NUMBERS, read_time, try_time
from cub.base.text import first_few, folded
from cub.match.words import STOP_WORDS, is_slip
from cub.route.commands.frames import Mention, frames
from cub.route.commands.task_names import TASK_SLOTS, TaskNames
from cub.route.commands.tokens import GAP, MORE
from cub.store.records import PRIORITIES
from cub.tasks.naming import NOUNS

LONGEST_LABEL, LONGEST_TIME, LONGEST_TOPIC = 3, 6, 12
# What a reading pays for a slot that any word could fill, so that one which knows the word wins.
LABEL_COST, NEW_WORD_COST, KNOWN_WORD_COST = 0.02, 0.2, 0.6
TEXT_COST, COST_A_WORD, COST_A_TOPIC_WORD = 0.25, 0.01, 0.15
# These start right where the frame has come to, so that none of their words is passed over.
_TEXTS = ("title", "text", "lines", "others", "topic", "superseded")
_WEAK_JOINTS = (r",(?: and\b)?(?! p[0-4]\b)", " and ")
_JOINTS_OF_LISTS = (
    r'",? (?:and )?"',
    r"(?:^|(?<!after)(?<!on)(?<!by)\s)\(?\d[.)]\s",
    ";",
    r"(?:^|\s)[-*]\s",
    *_WEAK_JOINTS,
)
_TIME_ENDINGS = ("day", "week", "wk", "month", "year", "hour", "hr", "night", "ning", "noon", "ago")
_LEVELS = {word: str(level) for level in PRIORITIES for word in (str(level), NUMBERS[level])}
_NO_TOPIC = STOP_WORDS | NOUNS | {"tasks", "tickets", "issues", "word", "words", "mention"}
_DANGLING = ("to", "as", "is", "are", "of", "a", "the", "not", "for", "from", "than", "be")
_NO_TIME = r"may|\d+|an? hour|in .*"
_PATTERNS = {
    "number": r"(\d+(?:\.\d+)?)",
    "money": r"\$(\d+(?:\.\d+)?)",
    "hashtag": r"#([^\W\d]\S*)",
    "handle": r"@(\S+)",
}


def _one_of(
    known: dict[str, list[str]], forms: list[str], at: int, end: int, cost: float = 0.0
) -> Iterator[Mention]:
    if found := next(filter(None, map(known.get, forms)), None):
        doubt = f"{forms[0]!r} fits {first_few(found)}" if found[1:] else ""
        yield Mention(found[0], at, end, cost, doubt)


def _may_end_a_time(word: str) -> bool:
    is_a_month = any(word.startswith(month[:3]) for month in MONTHS)
    return is_a_month or word[:1].isdigit() or word.removesuffix("s").endswith(_TIME_ENDINGS)


class Mentions:
    """A slot of the kind `x` is filled by a pattern above, or by the method `_x`."""

    def __init__(self, text: str, tasks: TaskNames) -> None:
        self.text, self.tasks, self.tokens, self.known = text, tasks, tasks.tokens, tasks.known
        self._at = cache(self._starting_at)
        # A request in cub's own words is answered without loading the labels and the people.
        own = frames().class_of("<own-words>")
        self._is_own = all(token.is_mark or token.typed in own for token in self.tokens)

    def from_token(self, kind: str, first: int) -> list[Mention]:
        if kind == "mine":
            return [self.tasks.mine(first, first)]
        if kind == "earlier":
            return self.tasks.left_unsaid(first)
        starts = range(first, len(self.tokens))[: 1 if kind in _TEXTS else None]
        return [each for at in starts for each in self._at(kind, at)]

    def _starting_at(self, kind: str, at: int) -> list[Mention]:
        if kind in TASK_SLOTS:
            return self.tasks.at(kind, at)
        if kind in _PATTERNS:
            raw = self.tokens[at].raw
            found = not raw.isalpha() and re.fullmatch(_PATTERNS[kind], raw)
            return [Mention(found[1], at, at + 1)] if found else []
        return list(getattr(self, f"_{kind}")(at))

    def _raw(self, start: int, end: int) -> str:
        if end == start + 1:
            return self.tokens[start].raw
        return self.text[self.tokens[start].start : self.tokens[end - 1].end]

    def _ends(self, at: int, most: int) -> range:
        return range(at + 1, min(at + most, len(self.tokens)) + 1)

    def _is_word(self, at: int) -> bool:
        token = self.tokens[at]
        return not (token.typed in STOP_WORDS or token.is_mark or token.word in (GAP, MORE))

    def _person(self, at: int) -> Iterator[Mention]:
        token = self.tokens[at]
        if token.word in ("her", "him", "them"):
            earlier = [each for start in range(at) for each in self._at("person", start)]
            yield from (each._replace(start=at, end=at + 1) for each in earlier[-1:])
        before = self.tokens[at - 1].word if at else ""
        for end in self._ends(at, LONGEST_LABEL) if not (token.is_mark or self._is_own) else ():
            raw = self._raw(at, end)
            # `mark` and `will` are people only where a person could stand, or written as one.
            is_common = (
                raw in frames().words or raw in STOP_WORDS or (raw.lower() in STOP_WORDS and not at)
            )
            if not is_common or before in frames().class_of("<before-a-person>"):
                said = folded(raw).replace("\u2019", "'").removesuffix("'s").strip("@'")
                yield from _one_of(self.known.people, [said, said.removesuffix("s")], at, end)

    def _label(self, at: int) -> Iterator[Mention]:
        for end in self._ends(at, LONGEST_LABEL) if self._is_word(at) and not self._is_own else ():
            said = folded(self._raw(at, end)).removeprefix("#")
            forms = [said, said.replace(" ", "-"), said.replace("-", " "), said.replace("-", "")]
            forms += [f"{said}s", *(form.removesuffix("s") for form in forms if end > at + 1)]
            yield from _one_of(self.known.labels, forms, at, end, LABEL_COST)

    def _new(self, at: int) -> Iterator[Mention]:
        """A label that the backlog may lack."""
        token = self.tokens[at]
        if self._is_word(at) and at not in self.tasks.ids:
            cost = KNOWN_WORD_COST if token.typed in frames().words else NEW_WORD_COST
            yield Mention(token.raw.lstrip("@#"), at, at + 1, cost)

    def _word(self, at: int) -> Iterator[Mention]:
        """A person or label that the backlog should have, so that it may well be a slip."""
        for each in self._at("new", at):
            near = [name for name in self.known.people if is_slip(folded(each.value), name)]
            doubt = f"no task has {each.value!r}" if self.known.tasks else ""
            meant = self.known.people[near[0]][0] if near else each.value
            yield each._replace(doubt=doubt, value=meant)
            has_a_second = at + 1 < len(self.tokens) and self._is_word(at + 1)
            if has_a_second and (full_name := self._raw(at, at + 2)).istitle():
                yield each._replace(doubt=doubt, value=full_name, end=at + 2)

    def _digit(self, at: int) -> Iterator[Mention]:
        if level := _LEVELS.get(self.tokens[at].typed.removesuffix("s")):
            yield Mention(level, at, at + 1)

    def _level(self, at: int) -> Iterator[Mention]:
        said = self.tokens[at].raw.lower()
        if said[1:2].isdigit() and re.fullmatch(r"p[0-4](['\u2019]?s)?([-/]p?[0-4]s?)*\+?", said):
            levels = re.findall(r"\d", said)
            value = f"0-{levels[0]}" if "+" in said else ("-" if "-" in said else ",").join(levels)
            yield Mention(value, at, at + 1)

    def _time(self, at: int) -> Iterator[Mention]:
        words: list[str] = []
        for end in self._ends(at, LONGEST_TIME):
            last = self.tokens[end - 1]
            word = last.word if last.is_respelt or not last.raw[0].isdigit() else last.raw.lower()
            words.append(word.removesuffix("s") if last.raw.endswith(("'s", "\u2019s")) else word)
            said = " ".join(words)
            if _may_end_a_time(word) and not re.fullmatch(_NO_TIME, said) and try_time(said):
                yield Mention(said, at, end, -COST_A_WORD)  # so `today` is not just a courtesy

    def _future(self, at: int) -> Iterator[Mention]:
        for each in self._at("time", at):
            if read_time(each.value, ahead=True).start > times.now():
                yield each

    def _age(self, at: int) -> Iterator[Mention]:
        """`3 days`, as in `older than 3 days`."""
        for each in self._at("time", at):
            if re.match(r"(?!last|past|this|the)\S+ ?(h|d|w|month|year)", each.value):
                yield each._replace(value=each.value.removesuffix(" ago") + " ago")

    def _quote(self, at: int) -> Iterator[Mention]:
        if not self.tokens[at].word:
            yield Mention(self.tokens[at].raw, at, at + 1)

    def _title(self, at: int) -> Iterator[Mention]:
        """Each word costs a little, so that a frame which can read it as a field does."""
        is_quoted = not self.tokens[at].word
        if self.tokens[at].is_mark and self.text[self.tokens[at].end :][:1] in " ":
            return  # where `--force` may start one
        for end in self._ends(at, len(self.tokens)):
            if self.tokens[end - 1].word == MORE:
                return
            cost = COST_A_WORD * (end - at) + TEXT_COST * (is_quoted and end > at + 1)
            goes_on = end < len(self.tokens) and not self.tokens[end].is_mark
            if goes_on and self.tokens[end - 1].word in _DANGLING:
                cost += KNOWN_WORD_COST  # `cannot set it to p0` does not end before `p0`
            if re.search(r"\w", said := self._raw(at, end)):
                yield Mention(said, at, end, cost)

    def _text(self, at: int) -> Iterator[Mention]:
        end = len(self.tokens)
        if re.search(r"\w", said := self._raw(at, end).strip()):
            yield Mention(said, at, end, TEXT_COST + COST_A_WORD * (end - at))

    def _superseded(self, at: int) -> Iterator[Mention]:
        reason = r"((fixed|replaced|superseded|covered) (by|in)|dup\w* of|in favou?r of) "
        if re.match(reason, self.text[self.tokens[at].start :], re.IGNORECASE):
            yield from self._text(at)

    def _topic(self, at: int) -> Iterator[Mention]:
        for end in self._ends(at, LONGEST_TOPIC):
            if self.tokens[end - 1].is_mark or end - 1 in self.tasks.ids:
                return
            said = [t.raw for t in self.tokens[at:end] if t.typed not in _NO_TOPIC]
            if said:
                yield Mention(" ".join(said), at, end, COST_A_TOPIC_WORD * len(said))

    def _more(self, at: int) -> Iterator[Mention]:
        if self.tokens[at].word == MORE:
            yield Mention(self.tokens[at].raw, at, at + 1)

    def _lines(self, at: int) -> Iterator[Mention]:
        """A list: on lines of its own, in quotes, numbered, or with semicolons or commas."""
        is_todo = "todo" in (token.word for token in self.tokens[:at])  # a comma may be in one
        if self.tokens[at].word == MORE:
            yield from self._items(at, ["\n"] if is_todo else ["\n", *_JOINTS_OF_LISTS])
        elif not is_todo and (not self.tokens[at].word or self.tokens[at - 1].word == ":"):
            yield from self._items(at, _JOINTS_OF_LISTS)

    def _others(self, at: int) -> Iterator[Mention]:
        yield from self._items(at, [r",? and (?:another|a second)(?: one| task)? (?:to|for) "])

    def _items(self, at: int, joints: Sequence[str]) -> Iterator[Mention]:
        text = self.text[self.tokens[at].start :].strip()
        for joint in joints:
            items = [item.strip(' \t\r,;.?"') for item in re.split(joint, text)]
            if len(items := [item for item in items if item]) > 1:
                doubt = "a title may go on past a comma or an `and`" * (joint in _WEAK_JOINTS)
                yield Mention("\n".join(items), at, len(self.tokens), doubt=doubt)
                return
