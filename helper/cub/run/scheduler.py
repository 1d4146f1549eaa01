"""A run: each slot takes one ready task after another, until they, money or time run out."""

import math
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from copy import copy
from datetime import datetime
from functools import partial
from typing import TextIO

from cub.agents.budget import Budget
from cub.agents.caller import new_log
from cub.agents.rate_limits import RateLimits
from cub.base import process
from cub.base.errors import CubError
from cub.base.files import append_json, write_atomic
from cub.base.progress import Progress
from cub.base.times import clock, now
from cub.repo.repository import Repository
from cub.research.digest import kept_files
from cub.route.agents.router import AgentRouter
from cub.run import journal, preflight, records, recovery, team
from cub.run.attempt import Attempts
from cub.run.branch import CLAIMANT, pin_of
from cub.run.caller import TaskCaller
from cub.run.change import TaskChange
from cub.run.checks import Checks
from cub.run.journal import Journal
from cub.run.scope import Scope
from cub.run.shared_branch import branch_of
from cub.run.state import CallState, Options, RunState, TaskState
from cub.sharing import claiming
from cub.sharing.exchange import keeping_up
from cub.sharing.remote import RemoteError
from cub.store.changes import Change
from cub.store.edit import Edit
from cub.store.records import TASK, Task
from cub.store.shared import Shared
from cub.store.store import Store
from cub.tasks.graph import Graph

POLL_SECONDS = 0.05
LOOK_SECONDS = 3  # between looks at what other machines have landed
VERIFIER_SHARE = 0.15  # of a task's budget
CANDIDATES = 8  # how far down the ready tasks a slot looks for one with files of its own
FILES_RESEARCHED = 3
_FILE_NAME = re.compile(r"[\w/.-]+\.[A-Za-z]\w*")


def begin(repo: Repository, options: Options, events: Journal | None = None) -> Journal:
    """Start a new journal, or a new stretch of an earlier run."""
    project = repo.project
    if not events:
        log = new_log(project).relative_to(project.root)
        # git cannot have both a branch `cub` and branches below it.
        name = f"cub{'-' if repo.tip_of('cub') else '/'}run-{log.stem}"
        run = RunState(options, name, repo.commit_at("HEAD"), repo.branch(), str(log))
        if options.branch:
            run.branch, run.remote = options.branch, Shared(project).agreement.remote
        events = Journal(journal.runs_folder(project) / log.stem, run)
    run = events.run
    run.sandboxed = not options.no_sandbox and (run.sandboxed or not events.tasks)
    run.earlier_seconds += run.at - run.began
    run.options, run.began, run.root = options, time.time(), str(project.root)
    run.slots_folder = run.slots_folder or str(recovery.slots_folder(events.name))
    run.tree_name = run.tree_name or repo.top.name
    run.ended = run.stopped = run.wait_until = None
    events.stop_file.unlink(missing_ok=True)
    repo.git("update-ref", "-d", pin_of(events))  # the branch counts, as it is now
    journal.mark_as_latest(project, events)
    events.note(run, "started")
    return events


class Run:
    """The coordinator. The caller is alone, and has begun the journal."""

    def __init__(self, repo: Repository, events: Journal, stream: TextIO) -> None:
        self.project, self.events, self.branch = repo.project, events, branch_of(repo, events)
        self.options, self.settings = events.run.options, self.project.settings["run"]
        jobs, until, cap = self.options.jobs, self.options.until, self.options.budget
        kept = VERIFIER_SHARE * min(cap, jobs * self.settings["task_budget_usd"])
        self.budget = Budget(cap, kept=kept, hands=jobs)
        _charge_earlier(self.budget, list(events.calls.values()))
        self.progress = Progress(stream, self.budget.described)
        last_start = datetime.fromisoformat(until).timestamp() if until else math.inf
        self.limits = RateLimits(last_start, self._note_wait)
        self.stopped: str | None = None
        self.scope = Scope(self.project, self.options)
        self._at_start = dict(self.branch.store().tasks)
        self._began, self._others_may_free = now(), False
        self._first: dict[int, Task | None] = {}
        self._outcomes: list[str] = []
        self._busy: dict[int, Task] = {}
        self._choosing = threading.Lock()

    def _note_wait(self, until: float, cause: str) -> None:
        self.events.run.wait_until, self.events.run.wait_cause = until, cause
        self.events.note(self.events.run, "waiting")

    def start(self) -> None:
        """A run that cannot begin raises."""
        try:
            with keeping_up(self.project, self.branch.holder):
                self._supervise()
        finally:
            recovery.wind_up(self.branch, self.stopped)
            if self.stopped != recovery.INTERRUPTED:  # whoever stopped it knows, and is waiting
                claiming.try_exchange(self.project)
                with suppress(CubError):  # scripts/cub-monitor.sh waits for this file
                    write_atomic(self.project.local / "run-ended", "")

    def _supervise(self) -> None:
        """Only this thread hears of a signal. It passes that on, and waits for the others."""
        with process.interruptible(), ThreadPoolExecutor(self.options.jobs) as pool:
            try:
                for step, times in ((self._prepare, 1), (self._work_in, self.options.jobs)):
                    futures = [pool.submit(step, number) for number in range(1, times + 1)]
                    while wait(futures, POLL_SECONDS).not_done:
                        if self.events.stop_file.exists():
                            process.interrupt()
                    for future in futures:
                        future.result()
            except KeyboardInterrupt:
                self.stopped = recovery.INTERRUPTED
            except Exception as error:
                self.stopped = str(error)
                raise
        left = self._untried(store := self.branch.store(), Graph(store.tasks))
        self.events.run.still_ready = sum(task.id not in self.events.tasks for task in left)

    def _prepare(self, slot: int) -> None:
        run, step = self.events.run, partial(self.progress.step, "before any work")
        self.branch.open()
        recovery.save_stranded(self.branch)
        checks = Checks(self.branch.repo, run, slot, step, self._keep)
        preflight.check(checks, self.branch.tip, self.progress)
        if run.remote and not run.commits_records:
            raise CubError("--branch needs .cub/changes in its commits, and they cannot go there.")
        for key in self.branch.lacking_closes() & self._at_start.keys():
            self._at_start[key] = task = copy(self._at_start[key])
            task.status, task.finished = "in_progress", False
        self.events.note(run, "checked")
        # All at once, or a slot might give up before another has taken back its saved work.
        self._first = {slot: self._claim(slot) for slot in range(1, self.options.jobs + 1)}

    def _keep(self, **record: object) -> None:
        append_json(self.project.root / self.events.run.log, {"subject": "run", **record})

    def _work_in(self, slot: int) -> None:
        try:
            while task := self._first.pop(slot, None) or self._next(slot):
                self.progress.say(f"{task.id}: {task.title}")
                self._attempts(task).run()
                with self._choosing:
                    self._outcomes.append(self.events.tasks[task.id].stage)
                    del self._busy[slot]
        except Exception as error:  # the other slots finish what they have, and take no more
            self.stopped = self.stopped or str(error) or repr(error)
            if not isinstance(error, CubError):
                raise

    def _next(self, slot: int) -> Task | None:
        """Wait for a task, as long as another slot's or another machine's may still free one."""
        while not self.stopped:
            with self._choosing:
                process.pause(0)
                task, busy, seen = self._claim(slot), bool(self._busy), len(self._outcomes)
                others = self._others_may_free  # which the next slot's look will reset
            if task or not (busy or others):
                return task
            until = time.monotonic() + (LOOK_SECONDS if others else math.inf)
            while len(self._outcomes) == seen and not self.stopped and time.monotonic() < until:
                process.pause(POLL_SECONDS)
        return None

    def _untried(self, store: Store, graph: Graph) -> list[Task]:
        tried = {key for key, task in self.events.tasks.items() if task.stage != "paused"}
        tried |= self.branch.failed_elsewhere(store, self._began)
        return [task for task in self.scope.of(graph, graph.ready) if task.id not in tried]

    def _limit_reached(self) -> str | None:
        most, usage = self.settings["max_failures_in_a_row"], self.options.max_usage
        if self.budget.is_spent:
            return self.budget.spent_message
        if time.time() > self.limits.last_start:
            return f"It is past {clock(self.limits.last_start)}, the time given with --until."
        if usage is not None and self.limits.usage * 100 > usage:
            return (
                f"{self.limits.usage:.0%} of the subscription's window is used, over --max-usage."
            )
        outcomes = [outcome for outcome in self._outcomes if outcome in ("done", "failed")]
        return f"{most} tasks failed in a row." if outcomes[-most:] == ["failed"] * most else None

    def _claim(self, slot: int) -> Task | None:
        """Choosing and claiming are one step, so a run elsewhere gets another task."""
        self._others_may_free = False
        if self.options.once and (self._busy or self._outcomes):
            return None
        try:
            held = claiming.take(self.project, partial(self._hold, slot), surely=True)
        except RemoteError as error:
            self.stopped = self.stopped or str(error)
            return None
        if not held:
            return None
        task, epic, history = held
        state = self.events.tasks.get(task.id) or TaskState(task.id, task.title)
        state.summary = state.saved_ref = state.question = None
        state.slot, state.epic, state.base = slot, epic, state.base or self.branch.tip
        state.assigned, state.history = team.chosen_by_user(task), history
        state.taken_at = state.recorded_at = time.time()
        self.events.move(state, "claimed")
        self._busy[slot] = task
        return task

    def _hold(
        self, slot: int, edit: Edit, order: claiming.Ordering
    ) -> tuple[Task, str | None, list[Change]] | None:
        store = edit.store
        self.branch.refresh()
        store.include(self.branch.lines)
        graph, done = Graph(store.tasks), [t.task for t in self.events.with_outcome("done")]
        done += [line["id"] for line in self.branch.lines if line["op"] == "close"]
        # What the user has finished since the start has its code elsewhere, and frees nothing.
        ours = Graph(self._at_start | {key: store.tasks[key] for key in done if key in store.tasks})
        ready = [t for t in self._untried(store, graph) if ours.state.get(t.id) == "ready"]
        if not (task := self._pick(order(ready), slot)):
            if self.branch.is_busy_elsewhere(store):
                waiting = self.scope.of(graph, graph.in_state("blocked"))
                self._others_may_free = bool(waiting) and not self._limit_reached()
            return None
        if limit := self._limit_reached():
            self.stopped = self.stopped or limit
            return None
        edit.hold(task.id, self.branch.holder, CLAIMANT, self.events.run.branch)
        task.fields  # noqa: B018 - read now, before an edit can move its file
        return task, graph.epic_of(task.id), store.history(TASK, task.id)

    def _pick(self, ready: list[Task], slot: int) -> Task | None:
        """Saved work goes back to its own slot, whose paths its conversation knows."""
        slots = {task.task: task.slot for task in self.events.with_outcome("paused")}
        if saved := [task for task in ready if slots.get(task.id) == slot]:
            return saved[0]
        ready = [task for task in ready if task.id not in slots]
        if not ready or (self.options.once and slots):
            return None
        taken = {name for task in self._busy.values() for name in self._files_of(task)}
        return next(
            (t for t in ready[:CANDIDATES] if taken.isdisjoint(self._files_of(t))), ready[0]
        )

    def _files_of(self, task: Task) -> list[str]:
        named = _FILE_NAME.findall(f"{task.title} {task.fields['description']}")
        changed = self.events.tasks[task.id].files if task.id in self.events.tasks else []
        return named + changed + kept_files(self.project, task.id)[:FILES_RESEARCHED]

    def _attempts(self, task: Task) -> Attempts:
        state, cap = self.events.tasks[task.id], self.settings["task_budget_usd"]
        budget = Budget(cap, self.budget, kept=VERIFIER_SHARE * cap)
        _charge_earlier(budget, self.events.calls_of(task.id))
        caller = TaskCaller(
            self.project,
            task.id,
            budget,
            self.progress,
            log=self.project.root / self.events.run.log,
            seconds=self.settings["task_minutes"] * 60,
            limits=self.limits,
            verify=self.options.verify or None,
            verify_seconds=self.events.run.verify_seconds,
            worker=self.options.worker,
            reviewer=self.options.reviewer,
            journal=self.events,
            task=state,
            router=AgentRouter(self.project, self.branch.store()),
        )
        checks = Checks(self.branch.repo, self.events.run, state.slot, caller.step, caller.keep)
        change = TaskChange(self.branch, state, checks)
        research = {"CUB_NO_RESEARCH": "1"} if self.options.no_research else {}
        caller.env, caller.tree = {"CUB_TASK": task.id, **research}, change.slot
        return Attempts(change, caller, task)


def _charge_earlier(budget: Budget, calls: list[CallState]) -> None:
    """A run that is resumed has one budget, for all of its stretches."""
    for call, reply in zip(calls, records.replies_in(calls), strict=True):
        budget.charge(reply, call.allowance, alone=True)
