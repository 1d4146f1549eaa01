"""Which task here, if any, each task of a backlog is. Ids recur, so an id alone proves nothing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, takewhile
from typing import NamedTuple

from cub.backlogs.backlog import HOME, Backlog, agree, are_apart, is_same_task, numbered
from cub.store.changes import Change, fold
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
        for key in dict.fromkeys(chain(store.index.rows[TASK], store.tasks, store.lacking)):
            history = [c for c in self._history(key) if c.get("source") == backlog.source]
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
        # The files whose numbers are not ours, since one of theirs is another task here.
        clashes = (key for key in backlog.tasks if self.ids.get(key) != key and key in self.earlier)
        self.strangers = {self.earlier[key].origin for key in clashes} - origins
        self._name_the_rest()

    def targets(self, task_id: str, names: list[str]) -> list[str]:
        found = {name: self.ids.get(name) or self._absent(name) for name in names}
        for name in (name for name in found if not found[name]):
            self.backlog.left_out.append(f"a link of {task_id}: {name} here is another backlog's.")
        return list(filter(None, found.values()))

    def _absent(self, name: str) -> str | None:
        """What the file names and lacks is never another backlog's task with the same number."""
        for key in filter(self.earlier.__contains__, self._namesakes(name)):
            said, origin = self.earlier[key]
            homes = {said["extra"].get(HOME), self.backlog.home}
            if len(homes) == 1 if all(homes) else key in self.kin:
                return key
            if key == name and (all(homes) or origin in self.strangers):
                return None
        return name

    def _history(self, key: str) -> list[Change]:
        """Other branches' tasks count, or the merge would make one task of two with the same id."""
        if key in self.store.lacking and key not in self.store.tasks:
            return self.store.lacking_histories[key]
        return self.store.history(TASK, key)

    def _is_taken(self, key: str) -> bool:
        return self.store.knows(TASK, key) or key in self.store.lacking

    def _suffixed(self, task_id: str) -> Iterator[str]:
        return numbered(f"{task_id}-{self.backlog.source.split()[0].lower()}")

    def _namesakes(self, task_id: str) -> list[str]:
        """The task with this id, and those that got a suffix because of it, newest first."""
        suffixed = takewhile(self._is_taken, self._suffixed(task_id))
        return [*filter(self._is_taken, [task_id]), *suffixed][::-1]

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
        ours = self.earlier[key].said if key in self.earlier else fold(TASK, self._history(key))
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
        if ours is None or (ours["created_at"] and theirs["created_at"]) or are_apart(ours, theirs):
            return False
        if _share(ours, theirs, "description") or _share(ours["extra"], theirs["extra"], "url"):
            return True
        is_alike = agree(ours["title"], theirs["title"])
        if self.backlog.ids_shift:
            # One word can be all that parts two lines of a list, so no state is staked on it.
            grown = theirs["title"].startswith(f"{ours['title']} ")
            return grown or (is_alike and self._stakes_nothing(key, theirs))
        if ours["description"] and theirs["description"]:
            is_alike = is_alike or agree(ours["description"], theirs["description"])
        elif not is_alike:
            return self._stakes_nothing(key, theirs)
        # Finished work that is unfinished again, and in other words, is new work.
        return is_alike and (theirs["status"] == "closed" or ours["status"] != "closed")

    def _stakes_nothing(self, key: str, theirs: Fields) -> bool:
        here = self.store.tasks.get(key)
        return theirs["status"] == "closed" or (here is not None and here.status == "open")

    def _name_the_rest(self) -> None:
        taken = set(self.ids.values()) | self.backlog.tasks.keys()
        for task_id in self.backlog.tasks:
            if task_id not in self.ids and self._is_taken(task_id):
                free = (key for key in self._suffixed(task_id) if not self._is_taken(key))
                self.ids[task_id] = next(key for key in free if key not in taken)
                taken.add(self.ids[task_id])
                where = " on another branch" * (task_id in self.store.lacking)
                said = f"has a suffix: another task{where} has its id."
                self.backlog.remark(self.ids[task_id], said)
            self.ids.setdefault(task_id, task_id)

    def buried(self, task_id: str, created: str | None) -> str | None:
        """The task that a tombstone stands for. Another project's tombstone deletes nothing."""
        live = [k for k in self._namesakes(task_id) if k in self.earlier and k in self.store.tasks]
        found = [key for key in live if created and self.earlier[key].said["created_at"] == created]
        return next(iter(found or [key for key in live if key in self.kin]), None)


def _vouches(said: Fields, theirs: Fields, same_name: bool) -> bool:
    if said["created_at"] and theirs["created_at"]:
        return is_same_task(said, theirs)
    if are_apart(said, theirs):
        return False
    if said["title"] == theirs["title"]:
        return same_name or agree(said["description"], theirs["description"])
    return _share(said, theirs, "description")


def _share(one: Fields, other: Fields, key: str) -> bool:
    return bool(one.get(key)) and one[key] == other.get(key)


def displaced(store: Store) -> Iterator[tuple[str, str]]:
    """The id and title of each task that a merge hid: two clones imported two under one id."""
    titles = {task.title for task in store.tasks.values()}
    for key in store.tasks:
        imports = [change for change in store.history(TASK, key) if change["op"] == "import"]
        for said in (fold(TASK, [change]) for change in imports if len(imports) > 1):
            if said["title"] not in titles and not _vouches(said, fold(TASK, imports), True):
                yield key, said["title"]
