"""One task's whole way, from its claim to its outcome. Read `_until_landed` first.

The agents are asked in workers.py, git and the tests are in change.py, and the scheduler only
decides which task comes here next.
"""

import re

from cub.agents.base import Reply
from cub.base.commands import command_line
from cub.base.redact import PRINTED
from cub.planning import sizing
from cub.research.digest import first_reads, signposts
from cub.route.agents.router import is_finding
from cub.run import records, workers
from cub.run.caller import TaskCaller
from cub.run.change import TaskChange
from cub.run.failures import (
    AttemptError,
    CancelledError,
    OvertakenError,
    SetAsideError,
    StuckError,
    UnprovenError,
)
from cub.run.landing import verified_commit
from cub.store.records import Fields, Task
from cub.tasks.set_aside import ASKS

MAX_REPLAYS = 4


class Attempts:
    def __init__(self, change: TaskChange, caller: TaskCaller, task: Task) -> None:
        self.change, self.caller, self.task, self.state = change, caller, task, change.task
        self.branch, self.journal = change.branch, change.journal
        self.feedback = change.run.feedback.get(task.id, [])
        self.context: Fields = {}  # for the prompts
        self._judged = ""  # the last change that got a verdict
        self._last_reason = ""  # for which an attempt failed
        self._was_cut_short = False  # by the budget

    def run(self) -> None:
        """Bring the task to an outcome. After a HaltError or an interrupt, recovery does that."""
        try:
            try:
                self._until_landed()
            except (SetAsideError, AttemptError) as why:
                self._give_back(why)
        except CancelledError as why:
            self.branch.give_back(self.state, "cancelled", str(why))
        self.branch.record([self.state], self.change.checks)
        self.caller.say(f"{self.state.stage.replace('_', ' ')}. {self.state.summary}")

    def _until_landed(self) -> None:
        state, reasons, base = self.state, list[str](), self.state.base
        self._move_in()
        if not (state.attempts or self.feedback):
            self._size_up()
        while True:
            self.context["landed"] = self.branch.landed_since(base, up_to=state.base)
            base = state.base
            try:
                if not state.worked:
                    self._work()
                self._check()
                return self._land()
            except AttemptError as error:
                reason, *output = str(error).partition(PRINTED)
                reasons += [] if isinstance(error, UnprovenError) else [reason]
                if limit := self._after_failure(error):
                    why = " ".join(dict.fromkeys([*reasons, limit])) + "".join(output)
                    raise AttemptError(why, verified=error.verified) from error

    def _move_in(self) -> None:
        conflict = self.change.move_in()
        cut_short = AttemptError("It was cut short.") if self.state.saved else None
        self.caller.project = project = self.change.slot.project
        # Research starts git in the slot, which is safe only until a worker's code has run there.
        research, gate = not self.change.run.options.no_research, project.settings["research"]
        self.context = sizing.briefing(project, self.task, research)
        is_gated = research and gate["enabled"]
        to_read = first_reads(project, self.task, gate["min_reads"]) if is_gated else []
        self.context |= {"to_read": to_read, "signposts": signposts(project, self.task, to_read)}
        self.context |= {"feedback": self.feedback, "failure": conflict or cut_short, "advice": ""}
        self.change.set_up_slot(is_fresh=True)

    def _size_up(self) -> None:
        self.journal.move(self.state, "sizing")
        verdict = sizing.before_work(self.task, self.caller.project.settings)
        if verdict.source != "rule":
            verdict = sizing.by_reading(self.caller, verdict, self.context)
        if verdict.should_split:
            how = " ".join(f"({n}) {part}" for n, part in enumerate(verdict.split_suggestions, 1))
            command = f"`{command_line('plan', '--epic', self.task.id)}` can make the parts."
            raise SetAsideError(f"It should be split. {verdict.reasoning} {how} {command}")
        if verdict.source == "model":
            self.context["views"] = [("complexity-gate", verdict.reasoning)]

    def _work(self) -> None:
        state = self.state
        self.branch.require_claim(state)
        self.journal.move(state, "working")
        try:
            reply = workers.edit(self.change, self.caller, self.task, self.context)
            self.change.take_from_worker()
        finally:
            self.change.note_refusals()
        if self.feedback and not reply.failure and (state.question or not state.files):
            state.question = None  # it is asked on the thread
            raise SetAsideError(state.report or "The worker changed nothing.")
        if state.question:
            raise SetAsideError(ASKS + state.question)
        state.worked, self._was_cut_short = not reply.failure, reply.failure == "budget"
        self.journal.move(state, "checking")
        self._require_progress(reply)

    def _require_progress(self, reply: Reply) -> None:
        """A worker that ran out of turns or money may have finished. The checks decide."""
        state, change = self.state, self.change
        is_as_before = self._judged and not change.repo.changed(self._judged, change.commit)
        is_empty = not state.conflicts and (is_as_before or not state.files)
        if reply.failure not in (None, "max_turns") and (is_empty or not self._was_cut_short):
            verified = False if reply.failure == "timeout" else None
            state.editing = state.last_editing = None  # the conversation may be too long
            raise StuckError(f"The work stopped: {reply.problem}.", verified=verified)
        if is_empty:
            state.empty_attempts += 1
            why = f"The worker changed nothing. {state.remarks.get('left_out', '')}".strip()
            verified = None if isinstance(self.context["failure"], OvertakenError) else False
            raise StuckError(why, f"The worker said: {reply.text or reply.problem}", verified)

    def _check(self) -> None:
        if self.state.stage != "checking":  # a resumed task, whose worker had finished
            self.journal.move(self.state, "checking")
        try:
            self.change.verify()
            if not self.change.is_as_approved:
                context = self.context | {"old_checks": self._prove()}
                workers.judge(self.change, self.caller, self.task, context)
                self.state.approved = [self.state.base, self.change.commit]
        except AttemptError as failure:
            if failure.verified is not None:
                self._judged = self.change.commit
            failure.verified = None if self._was_cut_short else failure.verified
            raise
        finally:
            self.change.note_refusals()

    def _prove(self) -> str:
        old_checks = self.change.prove()
        state, task = self.state, self.task
        is_bug = "bug" in (task.type, *task.labels) and not (is_finding(task) or self.feedback)
        if state.proof == "passes_without" and is_bug and not (state.sent_back or self._limit()):
            state.sent_back = True
            raise UnprovenError(
                "Its tests pass without the fix too, so they do not show the bug. Keep the fix, "
                "and write a test that fails on the old code. If none can, say why.",
                verified=None,
            )
        return old_checks

    def _land(self) -> None:
        state, branch, alone = self.state, self.branch, self.state.base
        self.journal.move(state, "queued")
        with self.caller.off_the_clock():
            branch.queue.acquire()
        try:
            self.journal.move(state, "landing")
            while True:
                branch.refresh()
                if conflict := self.change.catch_up():
                    raise conflict
                made = verified_commit(self.change, self.task, alone)
                branch.confirm_claim(state)
                if branch.land(state, made):
                    return branch.close_task(state)
                state.commit, state.closing = None, []  # another machine was quicker
        finally:
            self._judged = self.change.commit
            branch.queue.release()

    def _after_failure(self, failure: AttemptError) -> str | None:
        """Prepare the next attempt, or say why there is none."""
        caller, state = self.caller, self.state
        self.context |= {"failure": failure, "advice": ""}
        state.last_editing = state.editing or state.last_editing
        state.worked, state.editing = False, None
        if self._was_cut_short:
            caller.budget.require_run_money()
        if state.stage == "landing":  # the change may be on another base by now
            self.change.set_up_slot()
        if isinstance(failure, UnprovenError):
            caller.say("back to its worker. Its tests pass without the fix.")
            return None
        if isinstance(failure, OvertakenError):
            caller.say(f"back to its worker. {failure}")
            state.replays += 1
            return self._limit()
        caller.say(f"attempt {state.attempts} failed. {failure}")
        state.failures = state.attempts
        if limit := self._limit() or self._ask_for_advice(failure):
            return limit
        # The retry is on what has landed meanwhile, unless a new slot would lack files of its own.
        if state.base != self.branch.tip and "left_out" not in state.remarks:
            if conflict := self.change.catch_up():
                output = "\n\n".join(filter(None, (failure.output, conflict.output)))
                self.context["failure"] = AttemptError(f"{failure} {conflict}", output)
            self.change.set_up_slot()
        return None

    def _ask_for_advice(self, failure: AttemptError) -> str | None:
        caller, store, context = self.caller, self.branch.store(self.state), self.context
        records.add_entry(store, self.journal, self.state, "failed", str(failure), failure.verified)
        # A test's output or a refusal says what to do, until the same one comes again.
        reason = re.sub(r"[\d.]+ ?m?s\b", "", f"{failure} {failure.output}")  # without timings
        is_new, self._last_reason = reason != self._last_reason, reason
        is_clear = is_new and bool(failure.output) and not isinstance(failure, StuckError)
        if failure.verified is None or is_clear:
            return None
        agent = caller.router.named("recovery")
        limits: Fields = {"most": caller.budget.left / 2, "within": caller.seconds_left / 2}
        reply = caller.ask(agent, "recover", checked=True, **limits, **context)
        context["advice"] = reply.value["advice"] if reply.value else reply.text
        if reply.value and not reply.value["retry"]:
            failure.verified = None  # the ledger has that verdict already
            return f"The recovery agent advises against a retry: {records.gist(context['advice'])}"
        return None

    def _limit(self) -> str | None:
        settings, state, budget = self.caller.settings, self.state, self.caller.budget
        if self.caller.seconds_left <= 0:
            return f"Its {settings['task_minutes']:g} minutes are up."
        if state.empty_attempts >= settings["max_empty_attempts"]:
            return f"Given up after {state.empty_attempts} attempts that changed nothing."
        if state.failures >= settings["max_attempts"]:
            return f"That was the last of {state.failures} attempts."
        if state.replays > MAX_REPLAYS:
            return f"Other work overtook it {state.replays} times."
        return "No budget is left for it." if budget.is_spent and not budget.run_is_spent else None

    def _give_back(self, why: SetAsideError | AttemptError) -> None:
        state, branch = self.state, self.branch
        branch.confirm_claim(state)  # or the run's word would overrule the user's
        if isinstance(why, SetAsideError):
            reopen = f"`{command_line('task reopen', state.task)}` brings it back."
            way_back = "A note on the task answers it." if state.question else reopen
            branch.give_back(state, "set_aside", str(why), way_back)
        else:
            denied = ", ".join(records.denied_tools(self.caller.budget.replies))
            advice = denied and f"Denied tools: {denied}; see run.allowed_tools in the settings."
            branch.give_back(state, "failed", str(why), advice, why.verified)
