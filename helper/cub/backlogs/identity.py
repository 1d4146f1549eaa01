"""Which task here, if any, each task of a backlog is. Ids recur, so an id alone proves nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, takewhile
from typing import NamedTuple

from cub.backlogs.backlog import Backlog, agree, is_same_task, numbered
from cub.store.changes import fold
from cub.store.records import TASK, Fields
from cub.store.store import Store

MAX_PAIRS = 500_000  # of titles to compare; a list with more has been replaced, not reworded


class Earlier(NamedTuple):
    """A task that this format has brought in before."""

    said: Fields
    origin: str  # stands for the file


class Identity:
    def __init__(self, store: Store, backlog: Backlog, origin: str) -> None:
        self.store, self.backlog = store, backlog
        self.earlier: dict[str, Earlier] = {}
        for key in dict.fromkeys(chain(store.index.rows[TASK], store.tasks)):
            history = [c for c in store.history(TASK, key) if c.get("source") == backlog.source]
            said = [{"op": c["op"], "set": c["base"]} if "base" in c else c for c in history]
            if said:
                self.earlier[key] = Earlier(fold(TASK, said), str(history[0].get("origin", origin)))
        origins = self._origins(origin)
        # The tasks that came from this very backlog, under whatever file name.
        self.kin = {key: each.said for key, each in self.earlier.items() if each.origin in origins}
        self.ids: dict[str, str] = {}  # the id here for each id there
        self._pair(self._namesakes, self._is_same)
        if backlog.ids_shift:
            recased = {key.lower(): [key] for key in self.kin}
            self._pair(lambda key: recased.get(key.lower(), ()), self._is_same)
            titled: dict[str, list[str]] = defaultdict(list)
            for key, fields in self.kin.items():
                titled[fields["title"]].append(key)
            self._pair(lambda key: titled[backlog.tasks[key]["title"]], self._is_same)
        self._pair(self._namesakes, self._was_edited)
        unpaired = sorted(self.kin.keys() - self.ids.values())
        if backlog.ids_shift and len(unpaired) * (len(backlog.tasks) - len(self.ids)) < MAX_PAIRS:
            self._pair(lambda _: unpaired, self._was_edited)
        self._name_the_rest()

    def _spellings(self, task_id: str) -> Iterable[str]:
        return chain([task_id], numbered(f"{task_id}-{self.backlog.source.split()[0].lower()}"))

    def _namesakes(self, task_id: str) -> list[str]:
        """The task here with this id, and those that got a suffix because of it, newest first."""
        return [*takewhile(lambda key: self.store.knows(TASK, key), self._spellings(task_id))][::-1]

    def _origins(self, origin: str) -> set[str]:
        """The files that this is a copy of, since half of what they share agrees."""
        shared: Counter[str] = Counter()
        agreed: Counter[str] = Counter()
        for task_id, theirs in self.backlog.tasks.items():
            for said, other in filter(None, map(self.earlier.get, self._namesakes(task_id))):
                shared[other] += 1
                agreed[other] += _vouches(said, theirs, other == origin)
        if self.backlog.ids_shift:
            shared = Counter(each.origin for each in self.earlier.values())
        size = len(self.backlog.tasks)
        copies = {other for other in +agreed if 2 * agreed[other] >= min(shared[other], size)}
        # Under the same name, only a file that has been written anew is another backlog.
        return copies | {origin} if shared[origin] < 2 or self.backlog.ids_shift else copies

    def _pair(
        self, candidates: Callable[[str], Iterable[str]], fits: Callable[[str, Fields], bool]
    ) -> None:
        taken = set(self.ids.values())
        for task_id, theirs in self.backlog.tasks.items():
            free = (key for key in candidates(task_id) if key not in taken)
            if task_id not in self.ids and (key := next((k for k in free if fits(k, theirs)), "")):
                self.ids[task_id] = key
                taken.add(key)

    def _is_same(self, key: str, theirs: Fields) -> bool:
        ours = self.earlier[key].said if key in self.earlier else self.store.read(TASK, key)
        if not is_same_task(ours, theirs):
            return False
        if key in self.kin or (ours["created_at"] and theirs["created_at"]):
            return True
        # Unrelated backlogs share titles, such as "Set up the project", and often the number too.
        if key in self.earlier and not (ours["description"] and theirs["description"]):
            return False
        return agree(ours["description"], theirs["description"])

    def _was_edited(self, key: str, theirs: Fields) -> bool:
        ours = self.kin.get(key)
        if ours is None or (ours["created_at"] and theirs["created_at"]):
            return False
        if ours["description"] == theirs["description"] != "":
            return True
        if self.backlog.ids_shift:
            # One word can be all that parts two lines of a list, so no state is staked on it.
            here = self.store.tasks.get(key)
            is_safe = theirs["status"] == "closed" or (here is not None and here.status == "open")
            grown = theirs["title"].startswith(f"{ours['title']} ")
            return grown or (is_safe and agree(ours["title"], theirs["title"]))
        return any(agree(ours[name], theirs[name]) for name in ("title", "description"))

    def _name_the_rest(self) -> None:
        taken = set(self.ids.values()) | self.backlog.tasks.keys()
        for task_id in self.backlog.tasks:
            if task_id not in self.ids and self.store.knows(TASK, task_id):
                free = (k for k in self._spellings(task_id) if not self.store.knows(TASK, k))
                self.ids[task_id] = next(key for key in free if key not in taken)
                taken.add(self.ids[task_id])
                self.backlog.remark(self.ids[task_id], "has a suffix: another task has its id.")
            self.ids.setdefault(task_id, task_id)

    def buried(self, task_id: str, created: str | None) -> str | None:
        """The task that a tombstone stands for. Another project's tombstone deletes nothing."""
        live = [k for k in self._namesakes(task_id) if k in self.earlier and k in self.store.tasks]
        found = [key for key in live if created and self.earlier[key].said["created_at"] == created]
        return next(iter(found or [key for key in live if key in self.kin]), None)


def _vouches(said: Fields, theirs: Fields, same_name: bool) -> bool:
    if said["created_at"] and theirs["created_at"]:
        return is_same_task(said, theirs)
    if said["title"] == theirs["title"]:
        return same_name or agree(said["description"], theirs["description"])
    return bool(said["description"] == theirs["description"] != "")
