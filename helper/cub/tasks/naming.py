"""Finding a task by words of its title or description, where an id could stand."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple
from unicodedata import east_asian_width

from cub.base.errors import CubError
from cub.base.text import folded, one_line
from cub.match.words import SHORTEST_TYPO, STOP_WORDS, is_slip, shared_start, stem
from cub.store.records import Task
from cub.store.store import MAX_NAMED, Store, ids_matching
from cub.store.table import Records

# How far a word is from a task. A name's distance is the sum over its words.
SAME, NEAR, DESCRIBED = 0, 1, 10
# `the login ticket` may be of any type, where `the login bug` should be a bug.
NOUNS = frozenset(("task", "ticket", "issue", "item", "card", "one", "thing", "work", "stuff"))
TYPES = frozenset(("bug", "feature", "epic", "chore", "story"))
KINDS = NOUNS | TYPES
SHORTEST_START = 3  # `sec` stands for `security`, and `se` for nothing
LEAST_LIKENESS = 0.25
DUPLICATE_LIKENESS = 0.7
MOST_COMPARED, MOST_READ, MOST_WORDS = 200, 500, 12  # titles, characters, words

Preference = Callable[[Task], bool]


def title_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(text).replace("'s", "").replace("\u2019s", ""))


class Naming(NamedTuple):
    tasks: list[Task]  # all that fit equally well, the unfinished first
    distance: int = SAME
    is_loose: bool = False  # it is not of the type that the name gives


class Names:
    def __init__(self, tasks: Mapping[str, Task], most_described: int | None = None) -> None:
        """Descriptions are slow to read, so a caller may limit them to the newest unfinished."""
        self.tasks, self._most_described = Records.copy_of(tasks), most_described
        self._found, self._held = cache(self._find), cache(self._holders)
        self._words_from = cache(self._words_that_start)

    @cached_property
    def _titles(self) -> dict[str, str]:
        return {key: folded(title) for key, title in self.tasks.column("title").items()}

    @cached_property
    def _all_titles(self) -> str:
        return "\n".join(self._titles.values())

    @cached_property
    def _descriptions(self) -> dict[str, str]:
        newest = sorted(self._finished, key=self._finished.__getitem__, reverse=True)[::-1]
        described = newest[: self._most_described]
        return {key: folded(self.tasks[key].fields["description"]) for key in described}

    @cached_property
    def _finished(self) -> dict[str, bool]:
        return self.tasks.column("finished")

    def holders(self, word: str, deep: bool = False) -> dict[str, int]:
        """The tasks that have a word, each with its distance."""
        return self._held(word, deep)

    def _holders(self, word: str, deep: bool) -> dict[str, int]:
        root = word[: shared_start(word, stem(word))] or word
        if deep:
            texts = self._descriptions
            maybe = (key for key, text in texts.items() if root in text)
            described = (k for k in maybe if stem(word) in map(stem, title_words(texts[k])))
            return dict.fromkeys(described, DESCRIBED) | self.holders(word)
        if east_asian_width(word[0]) == "W":  # such scripts put no space between words
            return {key: SAME for key, title in self._titles.items() if word in title}
        spellings = self._spellings(word, root)
        found: dict[str, int] = {}
        for spelling, gap in sorted(spellings.items(), key=lambda item: -item[1]):
            has = re.compile(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])").search
            found |= {
                k: gap for k, title in self._titles.items() if spelling in title and has(title)
            }
        return found

    def _spellings(self, word: str, root: str) -> dict[str, int]:
        """The words of titles that a typed word may be: another form, a longer one, or a typo."""
        # A short root says too little: `redy` has that of `reduce`.
        start = root if len(root) > SHORTEST_TYPO else word.removesuffix("s")
        found = {}
        for each in self._words_from(root[:SHORTEST_START]):
            plain = each.replace("-", "")
            if plain.startswith(root) and stem(plain) == stem(word):
                found[each] = SAME
            elif len(start) >= SHORTEST_START and word.isalpha() and plain.startswith(start):
                found[each] = NEAR
        if found or len(word) < SHORTEST_TYPO or not word.isalpha():
            return found
        near = self._words_from(word[0])
        return {each: NEAR for each in near if is_slip(word, each.replace("-", ""))}

    def _words_that_start(self, start: str) -> set[str]:
        """The words of titles that start so: `sign-up`, and `sign` too."""
        pattern = rf"{re.escape(start)}(?<![^\W_].{{{len(start)}}})[^\W_]*(?:-[^\W_]+)?"
        found = set(re.findall(pattern, self._all_titles))
        return found | {each.partition("-")[0] for each in found}

    def find(
        self, words: Sequence[str], fits: Preference | None = None, deep: bool = False
    ) -> Naming:
        """The tasks that have all the words. Those that a command `fits` go before the others."""
        return self._found(tuple(word for word in words if word not in STOP_WORDS), fits, deep)

    def _find(self, said: tuple[str, ...], fits: Preference | None, deep: bool) -> Naming:
        telling = [word for word in said if word not in KINDS]
        found = self.holders(telling[0], deep) if telling else {}
        for word in telling[1:]:
            found = self._narrowed(found, word, deep)
        worst = (min(found.values(), default=SAME) // DESCRIBED + 1) * DESCRIBED
        tasks = [self.tasks[key] for key, distance in found.items() if distance < worst]
        typed = tasks
        for kind in TYPES.intersection(said):
            typed = [t for t in typed if t.type == kind or t.id in self.holders(kind)]
        tasks = list(filter(fits, typed or tasks)) or typed or tasks
        # Only a short title can be the very words, which spares reading thousands.
        short = (task for task in tasks if task.title.count(" ") < 2 * len(said))
        tasks = [task for task in short if _bare(task.title) in ([*said], telling)] or tasks
        distance = min((found[task.id] for task in tasks), default=SAME)
        tasks = sorted((t for t in tasks if found[t.id] == distance), key=lambda t: t.finished)
        return Naming(tasks, distance, is_loose=bool(tasks) and not typed)

    def _narrowed(self, found: dict[str, int], word: str, deep: bool) -> dict[str, int]:
        more = self.holders(word, deep) if found else {}
        return {key: gap + more[key] for key, gap in found.items() if key in more}

    def likely(self, text: str, most: int, least: float = LEAST_LIKENESS) -> list[Task]:
        """The tasks whose titles are most like a text. A rare word counts for more."""
        telling = (w for w in _bare(text[:MOST_READ]) if w not in KINDS and len(w) > 1)
        said = list(dict.fromkeys(telling))[:MOST_WORDS]
        points: dict[str, float] = {}
        shared: dict[str, int] = {}
        for word in said:
            holders = self.holders(word)
            rarity = math.log(1 + len(self.tasks) / (len(holders) or 1))
            for key, gap in holders.items():
                points[key] = points.get(key, 0) + rarity / (1 + gap / 2)
                shared[key] = shared.get(key, 0) + 1
        best = sorted(points, key=lambda key: (-points[key], self._finished[key]))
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


def _bare(title: str) -> list[str]:
    return [word for word in title_words(title) if word not in STOP_WORDS]


def _telling(title: str) -> set[str]:
    return set(map(stem, _bare(title)))


def is_shaped_like_an_id(text: str) -> bool:
    """One word with a digit or a hyphen. A mistyped id must never find a task by its title."""
    return " " not in text.strip() and bool(re.search(r"[\d-]", text))


def listing(tasks: Iterable[Task]) -> str:
    return "; ".join(f"{task.id} ({one_line(task.title, 50)})" for task in tasks)


def resolve(store: Store, text: str, fits: Preference | None = None) -> Task:
    """The task with this id or part of one, or else the only one that these words name."""
    try:
        return store.resolve(text)
    except CubError:
        is_known = store.is_deleted(text) or ids_matching(text.strip(), store.tasks)[0]
        if is_known or is_shaped_like_an_id(text) or not text.strip():
            raise
    names, words, shown = Names(store.tasks), title_words(text), one_line(text, 80)
    naming = names.find(words, fits)
    naming = naming if naming.tasks else names.find(words, fits, deep=True)
    # One word somewhere in a description is too little to change a task by.
    is_faint = fits and naming.distance >= DESCRIBED and len(_bare(text)) == 1
    found = naming.tasks
    if len(found) == 1 and not is_faint:
        return found[0]
    if found[1:]:
        more = "; …" if len(found) > MAX_NAMED else ""
        named = listing(found[:MAX_NAMED]) + more
        raise CubError(f"{shown!r} fits {len(found)} tasks: {named}. Give the id.")
    near = listing(found or names.likely(text, 3))
    advice = f"Did you mean {near}?" if near else "`cub task list` shows the ids."
    raise CubError(f"No task {shown}. {advice} {store.lacking_notice()}".strip())
