"""A run: each slot takes one ready task after another, until they, money or time run out."""

import math
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple, TextIO

from cub.base import process
from cub.base.errors import CubError
from cub.base.files import write_atomic
from cub.research.digest import kept_files
from cub.route.agents.router import AgentRouter
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.store import editing, load
from cub.tasks import lifecycle
from cub.tasks.graph import Graph
from cub.work import account, journal, preflight, settle, speech, strategies, watch
from cub.work.budget import Budget
from cub.work.crew import Crew, new_log
from cub.work.job import Job
from cub.work.journal import Journal
from cub.work.pace import Pace
from cub.work.progress import Progress
from cub.work.site import Site
from cub.work.worktree import Worktree

INTERRUPTED = "Interrupted."
POLL_SECONDS = 0.05
VERIFIER_SHARE = 0.15  # of a task's budget
CANDIDATES = 8  # how far down the ready tasks a slot looks for one with files of its own
FILES_RESEARCHED = 3
# What the events say of a task when it is first taken. docs/run.md explains those worth reading.
UNTRIED: Fields = {
    **dict.fromkeys(("agent", "strategy", "commit", "saved", "editing", "proof")),
    **dict.fromkeys(("attempts", "failures", "replays", "recorded"), 0),
    **{key: [] for key in ("agents", "skills", "files", "spared", "conflicts")},
    **{key: [] for key in ("tests_removed", "follow_ups")},
    "checks": {},
    "worked": False,
}
_FILE_NAME = re.compile(r"[\w/.-]+\.[A-Za-z]\w*")


class Options(NamedTuple):
    """Named as the flags are, so that a run in the background can be given the same."""

    task: list[str]
    epic: str | None
    once: bool
    budget: float
    verify: str  # empty for none
    no_research: bool
    use_current_branch: bool
    jobs: int | None  # None works in the checkout
    setup: str  # empty for none
    allow_red: bool
    until: str | None  # ISO 8601
    max_usage: float | None
    model: str | None


def in_scope(graph: Graph, options: Options, ids: list[str]) -> list[Task]:
    if options.task:
        return [graph.tasks[key] for key in ids if key in options.task]
    below = set(graph.descendants(options.epic)) if options.epic else graph.tasks
    return [graph.tasks[key] for key in ids if key in below]


def begin(project: Project, options: Options) -> Journal:
    tree, log = Worktree(project), new_log(project)
    # git cannot have both a branch `cub` and branches below it.
    name = f"cub{'-' if tree.tip_of('cub') else '/'}run-{log.stem}"
    events = Journal(journal.runs_folder(project) / log.stem)
    facts = {
        "branch": tree.branch() if options.use_current_branch else name,
        "started_from": tree.branch(),
        "base": tree.head(),
        "log": str(log.relative_to(project.root)),
    }
    unknown = {"already_red": False, "still_ready": 0, "earlier_seconds": 0, "records": None}
    events.write("started", **facts, **unknown, **_setting_out(options))
    return events


def begin_again(events: Journal, options: Options) -> None:
    earlier = events.run["earlier_seconds"] + events.run["at"] - events.run["began"]
    events.stop_file.unlink(missing_ok=True)
    events.write("resumed", earlier_seconds=earlier, **_setting_out(options))


def _setting_out(options: Options) -> Fields:
    nothing = dict.fromkeys(("ended", "stopped", "wait_until", "wait_cause"))
    return {"options": options._asdict(), "began": time.time(), "slots": [], **nothing}


class Run:
    """The coordinator. The caller holds the runs' lock, and has begun the journal."""

    def __init__(self, project: Project, events: Journal, stream: TextIO) -> None:
        self.project, self.events, self.site = project, events, Site(project, events)
        self.options, self.settings = Options(**events.run["options"]), project.settings["run"]
        self.jobs, until, cap = self.options.jobs or 1, self.options.until, self.options.budget
        kept = VERIFIER_SHARE * min(cap, self.jobs * self.settings["task_budget_usd"])
        self.budget = Budget(cap, kept=kept, hands=self.jobs)
        _charge_earlier(self.budget, list(events.calls.values()))
        self.progress = Progress(stream, self.budget)
        last_start = datetime.fromisoformat(until).timestamp() if until else math.inf
        self.pace = Pace(last_start, events.write)
        self.stopped: str | None = None
        self._set_aside = speech.set_aside(load(project))
        self._first: dict[int, Task | None] = {}
        self._outcomes: list[str] = []
        self._busy: frozenset[int] = frozenset()
        self._choosing = threading.Lock()

    def start(self) -> Fields:
        """Work, and return the summary. A run that cannot begin raises."""
        try:
            with process.recorded_in(journal.roster(self.project)):
                try:
                    self._supervise()
                finally:
                    settle.wind_up(self.site, self.stopped)
        finally:
            if self.stopped != INTERRUPTED:  # whoever stopped it knows
                with suppress(CubError):  # scripts/cub-monitor.sh waits for this file
                    write_atomic(self.project.local / "run-ended", "")
        return watch.report(self.project, self.events)

    def _supervise(self) -> None:
        """Only this thread hears of a signal. It passes that on, and waits for the others."""
        with process.interruptible(), ThreadPoolExecutor(self.jobs) as pool:
            try:
                for step, times in ((self._prepare, 1), (self._work_in, self.jobs)):
                    futures = [pool.submit(step, number) for number in range(1, times + 1)]
                    while wait(futures, POLL_SECONDS).not_done:
                        if self.events.stop_file.exists():
                            process.interrupt()
                    for future in futures:
                        future.result()
            except KeyboardInterrupt:
                self.stopped = INTERRUPTED
            except Exception as error:
                self.stopped = str(error)
                raise
        if self.events.tasks:
            left = self._untried(self._with_users_edits(Graph(load(self.site.desk).tasks)))
            self.events.write("left", still_ready=sum(t.id not in self.events.tasks for t in left))

    def _prepare(self, _: int) -> None:
        self.site.open()
        preflight.check(self.site, self.progress)
        # All at once, or a slot might give up before another has taken back its saved work.
        self._first = {slot: self._claim(slot) for slot in range(1, self.jobs + 1)}

    def _work_in(self, slot: int) -> None:
        try:
            while task := self._first.pop(slot, None) or self._next(slot):
                self.progress.say(f"{task.id}: {task.title}")
                Job(self.site, self._crew(slot, task), task).run()
                with self._choosing:
                    self._outcomes.append(self.events.tasks[task.id]["outcome"])
                    self._busy -= {slot}
        except Exception as error:  # the other slots finish what they have, and take no more
            self.stopped = self.stopped or str(error) or repr(error)
            if not isinstance(error, CubError):
                raise

    def _next(self, slot: int) -> Task | None:
        """Wait for a task, as long as another slot's may still free one."""
        while not self.stopped:
            with self._choosing:
                process.pause(0)
                task, busy, seen = self._claim(slot), self._busy, len(self._outcomes)
            if task or not busy:
                return task
            while len(self._outcomes) == seen and not self.stopped:
                process.pause(POLL_SECONDS)
        return None

    def _untried(self, graph: Graph) -> list[Task]:
        tried = {key for key, task in self.events.tasks.items() if task["outcome"] != "paused"}
        tried |= self._set_aside.keys()  # by earlier runs
        return [task for task in in_scope(graph, self.options, graph.ready) if task.id not in tried]

    def _with_users_edits(self, desk: Graph) -> Graph:
        """The user may have put a task off, blocked it or added to it since the desk was made."""
        if self.site.in_place:
            return desk
        finished = {key: task for key, task in desk.tasks.items() if task.finished}
        return Graph({**desk.tasks, **load(self.project).tasks, **finished})

    def _limit_reached(self) -> str | None:
        most, usage = self.settings["max_failures_in_a_row"], self.options.max_usage
        if self.budget.is_spent:
            return self.budget.spent_message
        if time.time() > self.pace.last_start:
            return f"It is past {watch.clock(self.pace.last_start)}, the time given with --until."
        if usage is not None and self.pace.usage * 100 > usage:
            return f"{self.pace.usage:.0%} of the subscription's window is used, over --max-usage."
        outcomes = [outcome for outcome in self._outcomes if outcome != "set_aside"]
        return f"{most} tasks failed in a row." if outcomes[-most:] == ["failed"] * most else None

    def _claim(self, slot: int) -> Task | None:
        """Choosing and claiming are one step, so a run in another worktree gets another task."""
        if self.options.once and (self._busy or self._outcomes):
            return None
        with editing(self.site.desk) as edit:
            graph = Graph(edit.store.tasks)
            wanted = self._untried(self._with_users_edits(graph))
            ready = [task for task in wanted if graph.state.get(task.id) == "ready"]
            if not (task := self._pick(ready, slot)):
                return None
            if limit := self._limit_reached():
                self.stopped = self.stopped or limit
                return None
            if self.site.in_place:
                self.site.checkout.require_startable(in_place=True)
            self._note_taken(task, graph.epic_of(task.id), slot)
            lifecycle.claim(edit, task, journal.CLAIMANT, graph=graph)
        self._busy |= {slot}
        return task

    def _pick(self, ready: list[Task], slot: int) -> Task | None:
        """Saved work goes back to its own slot, whose paths its conversation knows."""
        slots = {task["task"]: task["slot"] for task in self.events.with_outcome("paused")}
        if saved := [task for task in ready if slots.get(task.id) == slot]:
            return saved[0]
        ready = [task for task in ready if task.id not in slots]
        if not ready or (self.options.once and slots):
            return None
        held = (
            self._files_of(t["task"], t["named"] + t["files"])
            for t in self.events.with_outcome(None)
        )
        taken = {name for files in held for name in files}
        apart = (t for t in ready[:CANDIDATES] if taken.isdisjoint(self._files_of(t.id, _named(t))))
        return next(apart, ready[0])

    def _files_of(self, task_id: str, named: list[str]) -> list[str]:
        return named + kept_files(self.project, task_id)[:FILES_RESEARCHED]

    def _note_taken(self, task: Task, epic: str | None, slot: int) -> None:
        now = time.time()
        self.events.write(
            "took",
            task=task.id,
            **({} if task.id in self.events.tasks else UNTRIED),
            **dict.fromkeys(("outcome", "summary", "saved_ref", "entry", "tool", "question")),
            title=task.title,
            epic=epic,
            slot=slot,
            named=_named(task),
            stage="starting",
            base=self.site.tip(),
            moving=True,
            assigned=strategies.chosen_by_user(task),
            taken_at=now,
            recorded_at=now,
        )

    def _crew(self, slot: int, task: Task) -> Crew:
        tree, cap = self.site.slot(slot), self.settings["task_budget_usd"]
        budget = Budget(cap, self.budget, kept=VERIFIER_SHARE * cap)
        _charge_earlier(budget, self.events.calls_of(task.id))
        env = {"CUB_TASK": task.id} | ({"CUB_NO_RESEARCH": "1"} if self.options.no_research else {})
        crew = Crew(
            tree.project,
            task.id,
            budget,
            self.progress,
            log=self.project.root / self.events.run["log"],
            seconds=self.settings["task_minutes"] * 60,
            pace=self.pace,
            verify=self.options.verify or None,
            env=env | tree.env,
            model=self.options.model,
            checkout=tree.checkout.top if tree.checkout else None,
            note=partial(self.events.write, task=task.id),
        )
        crew.router = AgentRouter(self.project, ledger=self.site.desk)
        return crew


def _named(task: Task) -> list[str]:
    return _FILE_NAME.findall(f"{task.title} {task.fields['description']}")


def _charge_earlier(budget: Budget, calls: list[Fields]) -> None:
    """A run that is resumed has one budget, for all of its stretches."""
    for call, reply in zip(calls, account.replies_in(calls), strict=True):
        budget.charge(reply, call["allowance"], alone=True)
