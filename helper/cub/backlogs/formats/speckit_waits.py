"""The waits that a spec-kit file states in words, in a task's text or apart from the tasks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product, zip_longest

from cub.backlogs.backlog import Backlog
from cub.backlogs.links import NOT_KEPT

MAX_PAIRS = 10_000  # that one clause may link, so that two ranges cannot square the file's size
NUMBER = r"T\d+(?:[a-zA-Z]\d?|\.\d+)?"
_SPAN = re.compile(rf"\b({NUMBER})\b(?: ?(?:[-\u2013\u2014]|\.\.+|to|through) ?({NUMBER})\b)?")
_SOON = r"(?=:?(?:[^\w:]{1,9}\w+){0,3}?[^\w:]{1,9}T\d)"  # everyday words need a number after them
_CUE = re.compile(
    r"(?i)(?P<void>(?:\b(?:not|no|never|without)|n't) (?:\w+ ){0,2}?(?:dep|block|wait|requir|need)"
    r"\w*|\b(?:parallel|independent\w*|but|see|unlike|because)\b)"
    r"|\b(?P<depends>depend(?:s|ent|ing)? (?:up)?on\b|(?:un)?blocked (?:by|on)\b"
    r"|(?:depends?|dependenc(?:y|ies)|deps?|prereq\w*)(?=:| T\d))"
    r"|\b(?P<before>(?:un)?blocks?|before|precedes?|gates|(?:required|needed) by|prereq\w* for)"
    rf"\b{_SOON}|(?P<after>\b(?:after|follows|requires?|needs|wait\w* (?:on|for))\b|←|<-){_SOON}"
    rf"|(?P<then>→|->|\bthen\b{_SOON})"
)
_SIGN = re.compile(r"(?i)\bdepend|\bblock(?:s|ed|er)|^\W*T\d+ ?: T\d|─ ?T\d")
_ON_A_STORY = re.compile(r"(?i)(?:depends? on|after|requires)\W{1,9}(?:US|user story )\d")
_ELSEWHERE = re.compile(
    r"(?i)(?<![\w-])\d{3}(?:-[a-z][\w-]*)?(?:'s)?[-/:# ]+T\d|\b(?:spec|feature)s?\W{1,3}\d{3}\b"
    r"|T\d+ \(?(?:in|of|from) \d{3}\b"
)
# In "T2 needs T1, T4 needs T3", T4 is not one of the tasks that T2 needs.
_NEXT_SUBJECT = re.compile(
    rf"(?:,|\band) {_SPAN.pattern}(?P<verb> (?:can|may|must|is|runs|does|has)(?: \w+){{0,3}})? *$"
)
_WRAP = re.compile(r"(?m)(?:([,+→]| (?:on|by|and|after|before))\n|\n(?= ?[a-z]))")
_LISTED = re.compile(r"(?m):(?:\n ?[-+] T\d(?:(?!T\d).)*$)+")
_CLAUSE_END = re.compile(r"(?<!\.)\.(?: |$)|[;·\n]| \u2014 (?=T\d)|, (?=T\d+→)")


class Waits:
    """Made when the backlog holds the file's tasks, in their order, and nothing else."""

    def __init__(self, backlog: Backlog, prefix: str) -> None:
        self.backlog, self.prefix, self.order = backlog, prefix, list(backlog.tasks)
        self.places = {key: place for place, key in enumerate(self.order)}
        self.numbered: dict[str, list[str]] = defaultdict(list)
        for key in self.order:
            self.numbered[_plain(backlog.given[key].removeprefix(prefix))].append(key)
        self.found: dict[str, dict[str, None]] = {key: {} for key in self.order}
        self.has_work = any(map(self._is_unfinished, self.order))

    def read(self, text: str, owner: str = "") -> None:
        """The `owner` is the task whose text this is."""
        for clause in _clauses(text):
            is_understood = self._take(clause, owner)
            named = [owner] if owner else self._ids(clause)
            is_on_a_story = _ON_A_STORY.search(clause) and not named and self.has_work
            if is_on_a_story or (not is_understood and any(map(self._is_unfinished, named))):
                where = owner and f" in {owner}"
                self.backlog.remark(f"{clause.strip(' -+#')[:80]!r}{where}", NOT_KEPT)

    def _take(self, clause: str, owner: str) -> bool:
        """Whether all that looks like a wait was taken as one."""
        if not _SPAN.search(clause):
            return True
        if not (found := list(self._statements(clause, owner))):
            return bool(_CUE.search(clause)) or not _SIGN.search(clause)
        taken = [] if _ELSEWHERE.search(clause) else [each for each in found if self._link(*each)]
        return taken == found

    def _statements(self, clause: str, owner: str) -> Iterator[tuple[list[str], str, list[str]]]:
        """Each cue, between the tasks that it is said of and those that follow it."""
        cues = list(_CUE.finditer(clause))
        subjects = last = self._ids(clause[: cues[0].start()]) if cues else []
        is_own = owner and not _SPAN.match(clause.lstrip(" -+"))
        for cue, following in zip_longest(cues, cues[1:]):
            rest, anew = clause[cue.end() : following and following.start()], None
            if following and not following["then"] and not is_own:
                anew = _NEXT_SUBJECT.search(rest)
                anew = anew if anew and (anew["verb"] or not following["void"]) else None
            objects = self._ids(rest[: anew and anew.start()])
            if cue["then"]:
                yield from [(last, "then", objects)] if last and objects else []
                subjects = objects or subjects
            elif objects and not cue["void"]:
                yield [owner] if is_own else subjects, str(cue.lastgroup), objects
            subjects, last = self._ids(anew[0]) if anew else subjects, objects or last

    def _link(self, subjects: list[str], cue: str, objects: list[str]) -> bool:
        waiting, awaited = (objects, subjects) if cue in ("before", "then") else (subjects, objects)
        if "" in awaited or not 0 < len(waiting) * len(awaited) <= MAX_PAIRS:
            return False
        pairs = [(one, other) for one, other in product(waiting, awaited) if one != other]
        # Arrows are drawn both ways, and "after" is not always a wait, so the order must agree.
        is_backwards = any(self.places.get(a, -1) < self.places.get(b, 0) for a, b in pairs)
        if (is_backwards and cue != "depends") or not self.places.keys() >= {*waiting}:
            return False
        for one, other in pairs:
            self.found[one][other] = None
        return True

    def _ids(self, text: str) -> list[str]:
        """A number that two tasks have is an empty id."""
        found: list[str] = []
        for span in _SPAN.findall(text):
            ends = [self._id(number) for number in span if number]
            first, last = (self.places.get(key, -1) for key in (ends[0], ends[-1]))
            found += self.order[first : last + 1] if 0 <= first < last else dict.fromkeys(ends)
        return found

    def _id(self, number: str) -> str:
        first, *others = self.numbered.get(_plain(number), [self.prefix + number[:20]])
        return "" if others else first

    def _is_unfinished(self, key: str) -> bool:
        return not key or (key in self.places and self.backlog.tasks[key]["status"] != "closed")


def _plain(number: str) -> str:
    return number[1:].lstrip("0").lower()


def _clauses(text: str) -> Iterator[str]:
    text = re.sub(r"(?m)^ ?\* ", "- ", re.sub(r"[^\S\n]+", " ", text)).replace(" \n", "\n")
    text = re.sub(r"[*`]|\b__?|__?\b", "", text)  # emphasis
    text = _WRAP.sub(r"\1 ", "\n".join(_without_tables(text)))
    text = _LISTED.sub(lambda found: re.sub(r"\n ?[-+]", ",", found[0]).replace(":,", ":"), text)
    text = re.sub(" +", " ", re.sub(r"\(([^()\n]*)\)", _aside, text))
    return filter(str.strip, _CLAUSE_END.split(text))


def _without_tables(text: str) -> Iterator[str]:
    """A cell under a heading such as "Depends on" becomes a clause about its row."""
    header: list[str] = []
    for line in text.split("\n"):
        cells = line.strip("| ").split("|") if line.lstrip().startswith("|") else []
        header = (header or cells) if cells else []
        if not cells:
            yield line
        for name, cell in zip(map(str.strip, header[1:]), cells[1:], strict=False):
            yield f"- {cells[0]} " + (f"{name}: {cell}" if _CUE.search(f"{name}: T1") else cell)


def _aside(found: re.Match[str]) -> str:
    """One that states a wait ends its clause. One that only explains is no part of the wait."""
    words = found[1]
    if _SPAN.search(words) and (_CUE.search(words) or _SIGN.search(words)):
        return f"; {words};" if _SPAN.match(words) else f" {words};"
    return found[0] if _SPAN.match(words) or re.search(r"\b\d{3}\b", words) else ""
