"""A run: one ready task after another, until they, the money or the patience run out."""

import time
from dataclasses import replace
from typing import NamedTuple, TextIO

from cub.base import process
from cub.base.errors import CubError, warn
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.store import editing, load
from cub.tasks import lifecycle
from cub.tasks.graph import Graph
from cub.work import journal
from cub.work.account import Account, Budget, TaskOutcome, all_priced, cost_of
from cub.work.crew import MIN_CALL_USD, Crew
from cub.work.job import Job
from cub.work.verify import run_command
from cub.work.worktree import Worktree

INTERRUPTED = "Interrupted."


class Options(NamedTuple):
    """Named as the flags are, so that a run in the background can be given the same."""

    task: str | None
    epic: str | None
    once: bool
    budget: float
    verify: str  # empty for none
    no_research: bool
    use_current_branch: bool


def in_scope(graph: Graph, options: Options, tasks: list[Task]) -> list[Task]:
    if options.task:
        return [task for task in tasks if task.id == options.task]
    below = set(graph.descendants(options.epic)) if options.epic else graph.tasks
    return [task for task in tasks if task.id in below]


class Run:
    """The caller holds the working tree's lock, and has seen that the tree is clean."""

    def __init__(self, project: Project, tree: Worktree, options: Options, stream: TextIO) -> None:
        self.project, self.tree, self.options = project, tree, options
        self.settings = project.settings["run"]
        seconds, verify = self.settings["task_minutes"] * 60, options.verify or None
        self.crew = Crew.hire(project, "run", options.budget, seconds, stream, verify=verify)
        self.log, self.budget, self.progress = self.crew.log, self.crew.budget, self.crew.progress
        self.name = self.log.stem
        self.results: list[TaskOutcome] = []
        self.already_red = False
        self._taken: set[str] = set()

    def start(self) -> Fields:
        began, origin = time.monotonic(), self.tree.branch()
        self.tree.spare_ignored()
        with process.recorded_in(journal.roster(self.project)):
            with process.interruptible():
                self._check_baseline()
            if not self.options.use_current_branch:
                self.tree.start_branch(f"cub/run-{self.name}")
            branch = self.tree.branch()
            with process.interruptible():
                stopped = self._work_through(branch)
            if self.tree.branch() == branch:
                self._commit_records()
        return {
            "tasks": [result._asdict() for result in self.results],
            "stopped": stopped,
            "still_ready": len(self._untried(Graph(load(self.project).tasks))),
            "already_red": self.already_red,
            "branch": branch,
            "started_from": origin,
            "cost_usd": cost_of(self.budget.replies),
            "cost_incomplete": not all_priced(self.budget.replies),
            "budget_usd": self.budget.cap,
            "duration_seconds": round(time.monotonic() - began, 1),
            "log": str(self.log.relative_to(self.project.root)),
        }

    def _check_baseline(self) -> None:
        if not (command := self.options.verify):
            return
        try:
            with self.progress.step("before any work", "verify command"):
                timeout = self.settings["verify_timeout_seconds"]
                outcome = run_command(self.project.root, command, timeout)
        finally:
            self.tree.learn_by_products()
        if not outcome.started:
            cause = outcome.output.partition("\n")[0] or outcome.status
            raise CubError(
                f"The verify command cannot start, so nothing was spent: {cause}\n"
                "Mend run.verify in .cub/settings.json, or pass --verify."
            )
        if not outcome.passed:
            self.already_red = True
            self.progress.say(
                f"The verify command is already red ({outcome.status}): it fails before any work. "
                "A task is done only when it passes."
            )

    def _untried(self, graph: Graph) -> list[Task]:
        ready = in_scope(graph, self.options, graph.ready)
        return [task for task in ready if task.id not in self._taken]

    def _work_through(self, branch: str) -> str | None:
        """Returns why the run stopped, if it stopped early."""
        try:
            while self._untried(Graph(load(self.project).tasks)):
                if limit := self._limit_reached():
                    return limit
                if job := self._claim_next(branch):
                    self._finish(job)
                if self.options.once and self.results:
                    break
        except KeyboardInterrupt:
            return INTERRUPTED
        except CubError as error:
            return str(error)
        finally:
            if journal.is_open(self.project):  # the interrupt came while claiming or cleaning up
                journal.recover(self.tree)
        return None

    def _limit_reached(self) -> str | None:
        if self.budget.left < MIN_CALL_USD:
            return f"The budget of ${self.budget.cap:g} is spent. Raise it with --budget."
        most = self.settings["max_failures_in_a_row"]
        outcomes = [result.outcome for result in self.results if result.outcome != "set_aside"]
        return f"{most} tasks failed in a row." if outcomes[-most:] == ["failed"] * most else None

    def _claim_next(self, branch: str) -> Job | None:
        """Choosing and claiming are one step, so a run in another worktree gets another task."""
        if obstacle := self.tree.obstacle():
            raise CubError(obstacle)
        with editing(self.project) as edit:
            graph = Graph(edit.store.tasks)
            if not (task := next(iter(self._untried(graph)), None)):
                return None
            spared = self.tree.spared
            holding = journal.Holding(task.id, branch, self.tree.head(), spared)
            journal.begin(self.project, holding)
            lifecycle.claim(edit, task, journal.CLAIMANT, graph=graph)
        self._taken.add(task.id)
        self.progress.say(f"{task.id}: {task.title}")
        budget = Budget(self.settings["task_budget_usd"], self.budget)
        env = {"CUB_TASK": task.id} | ({"CUB_NO_RESEARCH": "1"} if self.options.no_research else {})
        crew = replace(self.crew, subject=task.id, budget=budget, env=env, began=time.monotonic())
        return Job(crew, self.tree, Account(task, graph.epic_of(task.id), budget), holding)

    def _finish(self, job: Job) -> None:
        try:
            result = job.run(not self.options.no_research)
        except (CubError, KeyboardInterrupt) as error:
            self.results.append(job.give_up(str(error) or INTERRUPTED))
            raise
        self.results.append(result)
        self.progress.say(f"{result.task}: {result.outcome.replace('_', ' ')}. {result.summary}")

    def _commit_records(self) -> None:
        outcome = self.tree.commit_records(f"Record the tasks and ledger of run {self.name}")
        if outcome and not outcome.passed:
            warn(f"git refused to commit .cub/changes ({outcome.status}). Commit it yourself.")
