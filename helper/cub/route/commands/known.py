"""What requests are read against. Nothing is loaded until a word calls for it."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from cub.base.git import user_name
from cub.base.text import folded
from cub.route.ids import ID, mask_ids
from cub.store.records import Task
from cub.store.store import in_progress
from cub.store.table import Records
from cub.tasks.naming import Names

MOST_DESCRIBED = 300  # reading more descriptions would be felt on a large backlog
# `#216`, `216`, `1.2` or `k3x9q2`, but neither `3` nor `p1s`.
_WITHOUT_PREFIX = r"#\w+|\d{3,}|(?=.{3})(?!p\d)(?=.*\d)(?=.*\D)\w+(\.\d+)*"


def _by_parts(names: set[str], parts_of: Callable[[str], list[str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in sorted(names):
        for part in {*parts_of(folded(name))}:
            found.setdefault(part, []).append(name)
    return found | {folded(name): [name] for name in sorted(names)}


class Knowledge:
    def __init__(self, root: Path, tasks: Callable[[], Mapping[str, Task]]) -> None:
        self._root, self._tasks = root, tasks

    @cached_property
    def tasks(self) -> Records[Task]:
        return Records.copy_of(self._tasks())

    @cached_property
    def user(self) -> str:
        return user_name(self._root)

    @cached_property
    def names(self) -> Names:
        return Names(self.tasks, MOST_DESCRIBED)

    @cached_property
    def epics(self) -> Names:
        parents = {key for keys in self.tasks.column("parents").values() for key in keys}
        types = self.tasks.column("type")
        return Names({k: self.tasks[k] for k in types if types[k] == "epic" or k in parents})

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """The labels that each whole one stands for, or its end: `web` for `area:web`."""
        known = {label for labels in self.tasks.column("labels").values() for label in labels}
        return _by_parts(known, lambda label: re.split(r"[:/] ?", label)[-1:])

    @cached_property
    def people(self) -> dict[str, list[str]]:
        """The assignees that each whole name stands for, or a first name, surname or mailbox."""
        everyone = set(filter(None, self.tasks.column("assignee").values()))
        return _by_parts(everyone, lambda name: re.split(r"[\s.,/]+", name.partition("@")[0]))

    @cached_property
    def claims(self) -> list[Task]:
        going = in_progress(self.tasks)
        return [t for t in going if (t.assignee or "").casefold() == self.user.casefold()]

    @cached_property
    def _ids(self) -> dict[str, str]:
        return {task_id.lower(): task_id for task_id in self.tasks}

    def ids_in(self, text: str) -> list[str]:
        shaped = mask_ids(text, lambda word: word.lower() in self._ids)[1]
        return [word for word in shaped if not self._is_another_name(word.lower())]

    def _is_another_name(self, word: str) -> bool:
        """`W-2` looks like an id, but no id starts so, and a title, a person or a label has it."""
        prefix = word.partition("-")[0] + "-"
        if word in self._ids or any(key.startswith(prefix) for key in self._ids):
            return False
        titles = self.tasks.column("title").values()
        return word in self.people or word in self.labels or any(word in t.lower() for t in titles)

    def is_id(self, word: str) -> bool:
        return mask_ids(word, lambda each: each.lower() in self._ids)[0] == ID

    def is_part_of_an_id(self, word: str) -> bool:
        word = word.lower()
        return any(key.startswith(word) or key.endswith(word) for key in self._ids)

    def is_no_name(self, word: str) -> bool:
        """Where an id is expected, a word is taken for one unless only a title has it."""
        return self.is_part_of_an_id(word) or not (" " in word or self.names.holders(word.lower()))

    def id_of(self, word: str) -> str:
        """The id that a word is, as it is stored, or nothing. Its prefix may be left out."""
        if self.is_id(word):
            # Capitals may come from the start of a sentence, or a shout.
            unknown = word.lower() if word[0].isupper() else word
            return word if word in self.tasks else self._ids.get(word.lower(), unknown)
        if word.isalpha() or len(word) < 2 or not re.fullmatch(_WITHOUT_PREFIX, word):
            return ""
        tail = "-" + word.removeprefix("#").lower()
        found = [task_id for key, task_id in self._ids.items() if key.endswith(tail)]
        return found[0] if len(found) == 1 else ""
