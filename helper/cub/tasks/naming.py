"""Finding a task by words of its title or description, where an id could stand."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from cub.base.errors import CubError
from cub.base.text import one_line
from cub.match.words import STOP_WORDS, is_typo, stem
from cub.store.records import Task
from cub.store.store import MAX_NAMED, Store
from cub.tasks.kinds import is_unfinished

# How far a word is from a task. A name's distance is the sum over its words.
SAME, NEAR, DESCRIBED = 0, 1, 10
# `the login ticket` may be of any type, where `the login bug` should be a bug.
NOUNS = frozenset(("task", "ticket", "issue", "item", "card", "one", "thing", "work", "stuff"))
TYPES = frozenset(("bug", "feature", "epic", "chore", "story"))
SHORTEST_START = 3  # `sec` stands for `security`, and `se` for nothing
SHORTEST_TYPO = 4
LEAST_LIKENESS = 0.25
DUPLICATE_LIKENESS = 0.7
MOST_COMPARED = 200

Fits = Callable[[Task], bool]


def title_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold().replace("'s", "").replace("\u2019s", ""))


class Naming(NamedTuple):
    tasks: list[Task]  # all that fit equally well, the unfinished first
    distance: int = SAME
    is_loose: bool = False  # it is not of the type that the name gives


class Names:
    def __init__(self, tasks: Mapping[str, Task], most_described: int | None = None) -> None:
        """Descriptions are slow to read, so a caller may limit them to the newest unfinished."""
        self.tasks, self._most_described = tasks, most_described
        self.holders = cache(self._holders)
        self._words_of = cache(self._words_of_title)

    @cached_property
    def _titles(self) -> dict[str, str]:
        return {key: task.title.casefold() for key, task in self.tasks.items()}

    @cached_property
    def _all_titles(self) -> str:
        return "\n".join(self._titles.values())

    @cached_property
    def _descriptions(self) -> dict[str, str]:
        newest = sorted(self.tasks.values(), key=is_unfinished)[::-1]
        return {t.id: t.fields["description"].casefold() for t in newest[: self._most_described]}

    def _words_of_title(self, key: str) -> list[str]:
        """With `sign-up` as one word too."""
        joined = re.findall(r"\w+(?:-\w+)+", self._titles[key])
        return title_words(self._titles[key]) + [word.replace("-", "") for word in joined]

    def _holders(self, word: str, deep: bool = False) -> dict[str, int]:
        """The tasks that have a word, each with its distance."""
        root = word[: _shared(word, stem(word))] or word
        if deep:
            texts = self._descriptions
            found = (key for key, text in texts.items() if root in text)
            described = (k for k in found if stem(word) in map(stem, title_words(texts[k])))
            return dict.fromkeys(described, DESCRIBED) | self.holders(word)
        spellings = self._spellings(word, root)
        if not spellings:
            return {}
        # One pass for the common case, and the few titles that it finds are then read as words.
        seen = re.compile("|".join(map(re.escape, spellings))).search
        keys = [key for key, title in self._titles.items() if seen(title)]
        return {
            key: min(near)
            for key in keys
            if (near := [gap for each, gap in spellings.items() if self._has(key, each)])
        }

    def _has(self, key: str, spelling: str) -> bool:
        return spelling.replace("-", "") in self._words_of(key)

    def _spellings(self, word: str, root: str) -> dict[str, int]:
        """The words of titles that a typed word may be: another form, a longer one, or a typo."""
        opening = re.escape(word[0])
        known = set(re.findall(rf"{opening}(?<![^\W_].)[^\W_]*(?:-(?=\w)\w+)?", self._all_titles))
        known |= {each.partition("-")[0] for each in known}
        found = {}
        for each in known:
            plain = each.replace("-", "")
            if plain.startswith(root) and stem(plain) == stem(word):
                found[each] = SAME
            elif len(root) >= SHORTEST_START and word.isalpha() and plain.startswith(root):
                found[each] = NEAR
        if found or len(word) < SHORTEST_TYPO or not word.isalpha():
            return found
        return {each: NEAR for each in known if _is_slip(word, each.replace("-", ""))}

    def find(self, words: Sequence[str], fits: Fits | None = None, deep: bool = False) -> Naming:
        """The tasks that have all the words. Those that a command `fits` go before the others."""
        telling = [word for word in words if word not in STOP_WORDS]
        kinds = [word for word in telling if word in NOUNS | TYPES]
        telling = [word for word in telling if word not in kinds]
        if not telling:
            return Naming([])
        found = self.holders(telling[0], deep)
        for word in telling[1:]:
            found = self._narrowed(found, word, deep)
        tasks = [self.tasks[key] for key in found]
        types = TYPES.intersection(kinds)

        def is_of_kind(task: Task) -> bool:
            return all(task.type == kind or task.id in self.holders(kind) for kind in types)

        nearest = min(found.values(), default=0) // DESCRIBED
        tasks = [task for task in tasks if found[task.id] // DESCRIBED == nearest]
        said = [word for word in words if word not in STOP_WORDS]
        for is_better in (
            is_of_kind,
            fits,
            lambda task: self._is_titled(task, said) or self._is_titled(task, telling),
        ):
            tasks = list(filter(is_better, tasks)) or tasks
        distance = min((found[task.id] for task in tasks), default=SAME)
        tasks = sorted((t for t in tasks if found[t.id] == distance), key=lambda t: t.finished)
        return Naming(tasks, distance, bool(tasks) and not is_of_kind(tasks[0]))

    def _narrowed(self, found: dict[str, int], word: str, deep: bool) -> dict[str, int]:
        more = self.holders(word, deep) if found else {}
        return {key: gap + more[key] for key, gap in found.items() if key in more}

    def _is_titled(self, task: Task, words: list[str]) -> bool:
        title = self._titles[task.id]
        is_short = title.count(" ") < 3 * len(words)  # spares reading thousands of titles
        return is_short and [w for w in title_words(title) if w not in STOP_WORDS] == words

    def likely(self, text: str, most: int, least: float = LEAST_LIKENESS) -> list[Task]:
        """The tasks whose titles are most like a text. A rare word counts for more."""
        said = {w for w in title_words(text)[:40] if w not in STOP_WORDS | NOUNS and len(w) > 1}
        points: dict[str, float] = {}
        shared: dict[str, int] = {}
        for word in said:
            holders = self.holders(word)
            for key, gap in holders.items():
                rarity = math.log(1 + len(self.tasks) / len(holders))
                points[key] = points.get(key, 0) + rarity / (1 + gap / 2)
                shared[key] = shared.get(key, 0) + 1
        best = sorted(points, key=lambda key: (-points[key], self.tasks[key].finished))
        alike = (
            self.tasks[key]
            for key in best[:MOST_COMPARED]
            if shared[key] / min(len(said), len(_telling(self._titles[key])) or 1) >= least
        )
        return list(alike)[:most]

    def duplicates(self, title: str) -> list[Task]:
        """The unfinished tasks whose titles share most of their words with this one."""
        mine = _telling(title)
        return [
            task
            for task in self.likely(title, MAX_NAMED, DUPLICATE_LIKENESS)
            if not task.finished
            and len(mine & (theirs := _telling(task.title)))
            >= DUPLICATE_LIKENESS * max(len(mine), len(theirs))
        ]


def _telling(title: str) -> set[str]:
    return {stem(word) for word in title_words(title) if word not in STOP_WORDS}


def _shared(one: str, other: str) -> int:
    """How many letters two words start with alike."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def _is_slip(typed: str, word: str) -> bool:
    """A typo. In a long word any one letter may be wrong, where `card` is not a slip for `cart`."""
    if is_typo(typed, word) or is_typo(typed, word.removesuffix("s")):
        return True
    if len(word) < 6 or abs(len(typed) - len(word)) > 1:
        return False
    same = _shared(typed, word)
    return typed[same + 1 :] in (word[same + 1 :], word[same:])


def is_shaped_like_an_id(text: str) -> bool:
    """One word with a digit or a hyphen. A mistyped id must never find a task by its title."""
    return " " not in text.strip() and bool(re.search(r"[\d-]", text))


def listing(tasks: Iterable[Task]) -> str:
    return "; ".join(f"{task.id} ({one_line(task.title, 50)})" for task in tasks)


def resolve(store: Store, text: str, fits: Fits | None = None) -> Task:
    """The task with this id or part of one, or else the only one that these words name."""
    try:
        return store.resolve(text)
    except CubError:
        if is_shaped_like_an_id(text) or not text.strip() or _is_part_of_an_id(store, text):
            raise
    names, words, shown = Names(store.tasks), title_words(text), one_line(text, 80)
    found = names.find(words, fits).tasks or names.find(words, fits, deep=True).tasks
    if len(found) == 1:
        return found[0]
    if found:
        more = "; …" if len(found) > MAX_NAMED else ""
        named = listing(found[:MAX_NAMED]) + more
        raise CubError(f"{shown!r} fits {len(found)} tasks: {named}. Give the id.")
    near = listing(names.likely(text, 3))
    advice = f"Did you mean {near}?" if near else "`cub task list` shows the ids."
    raise CubError(f"No task {shown}. {advice}")


def _is_part_of_an_id(store: Store, text: str) -> bool:
    word = text.strip().lower()
    return store.is_deleted(text) or (
        len(word) >= SHORTEST_START
        and any(key.lower().startswith(word) or key.lower().endswith(word) for key in store.tasks)
    )
