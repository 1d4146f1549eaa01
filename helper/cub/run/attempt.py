"""One task's whole way: claimed, sizing, working, checking, queued, landing, and its outcome."""

import re
from contextlib import ExitStack

from cub.agents.base import HaltError
from cub.base.commands import command_line
from cub.base.redact import PRINTED
from cub.planning import sizing
from cub.research.digest import first_reads, signposts
from cub.route.agents.router import is_finding
from cub.run import landing, records, team, workers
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
from cub.store.records import Fields, Task
from cub.tasks.set_aside import ASKS

MAX_REPLAYS = 4


class Attempts:
    def __init__(self, change: TaskChange, caller: TaskCaller, task: Task) -> None:
        self.change, self.caller, self.task, self.state = change, caller, task, change.task
        self.branch, self.journal, self.options = change.branch, change.journal, change.run.options
        self.feedback = change.run.feedback.get(task.id, [])
        self._judged = ""  # the last change that got a verdict
        self._last_reason = ""  # for which an attempt failed
        self._was_cut_short = False  # by the budget

    def run(self) -> None:
        """Bring the task to an outcome. After a HaltError or an interrupt, recovery does that."""
        state, branch = self.state, self.branch
        try:
            try:
                self._until_landed()
            except (SetAsideError, AttemptError):
                branch.confirm_claim(state)  # or the run's word would overrule the user's
                raise
        except SetAsideError as why:
            reopen = f"`{command_line('task reopen', state.task)}` brings it back."
            way_back = "A note on the task answers it." if state.question else reopen
            branch.give_back(state, "set_aside", str(why), way_back)
        except CancelledError as why:
            branch.give_back(state, "cancelled", str(why))
        except AttemptError as last:
            denied = ", ".join(records.denied_tools(self.caller.budget.replies))
            advice = denied and f"Denied tools: {denied}; see run.allowed_tools in the settings."
            branch.give_back(state, "failed", str(last), advice, last.verified)
        branch.record([state], self.change.checks)
        self.caller.say(f"{state.stage.replace('_', ' ')}. {state.summary}")

    def _until_landed(self) -> None:
        state, reasons, base = self.state, list[str](), self.state.base
        failure = self.change.move_in() or (
            AttemptError("It was cut short.") if state.saved else None
        )
        self.caller.project = self.change.slot.project
        # Research starts git in the slot, which is safe only until a worker's code has run there.
        context = sizing.briefing(self.caller.project, self.task, not self.options.no_research)
        to_read = self._to_read()
        context["signposts"] = signposts(self.caller.project, self.task, to_read)
        self.change.set_up_slot(is_fresh=True)
        context["feedback"] = self.feedback
        if not (state.attempts or self.feedback):
            self._size_up(context)
        context |= {"to_read": to_read, "failure": failure, "advice": ""}
        while True:
            context["landed"], base = self.branch.landed_since(base, up_to=state.base), state.base
            try:
                try:
                    self._work(context)
                    self._check(context)
                finally:
                    self.change.note_refusals()
                return self._land()
            except AttemptError as error:
                context |= {"failure": error, "advice": ""}
                reason, *output = str(error).partition(PRINTED)
                reasons += [] if isinstance(error, UnprovenError) else [reason]
                if limit := self._after_failure(error, context):
                    why = " ".join(dict.fromkeys([*reasons, limit])) + "".join(output)
                    raise AttemptError(why, verified=error.verified) from error

    def _to_read(self) -> list[str]:
        """Files that satisfy the research gate, so that the worker is not turned back."""
        project, wanted = self.caller.project, self.caller.project.settings["research"]
        if self.options.no_research or not wanted["enabled"]:
            return []
        return first_reads(project, self.task, wanted["min_reads"])

    def _size_up(self, context: Fields) -> None:
        self.journal.move(self.state, "sizing")
        verdict = sizing.before_work(self.task, self.caller.project.settings)
        if verdict.source != "rule":
            verdict = sizing.by_reading(self.caller, verdict, context)
        if verdict.should_split:
            how = " ".join(f"({n}) {part}" for n, part in enumerate(verdict.split_suggestions, 1))
            command = f"`{command_line('plan', '--epic', self.task.id)}` can make the parts."
            raise SetAsideError(f"It should be split. {verdict.reasoning} {how} {command}")
        if verdict.source == "model":
            context["views"] = [("complexity-gate", verdict.reasoning)]

    def _work(self, context: Fields) -> None:
        state = self.state
        if state.worked:
            self.journal.move(state, "checking")
            return
        self.branch.require_claim(state)
        self.journal.move(state, "working")
        reply = workers.ask(self.change, self.caller, self.task, context)
        self.change.take_from_worker()
        if self.feedback and not reply.failure and (state.question or not state.files):
            state.question = None  # it is asked on the thread
            raise SetAsideError(state.report or "The worker changed nothing.")
        if state.question:
            raise SetAsideError(ASKS + state.question)
        # A worker that ran out of turns or money may have finished all the same. The checks decide.
        state.worked, self._was_cut_short = not reply.failure, reply.failure == "budget"
        self.journal.move(state, "checking")
        is_as_before = self._judged and not self.change.repo.changed(
            self._judged, self.change.commit
        )
        is_empty = not state.conflicts and (is_as_before or not state.files)
        if reply.failure not in (None, "max_turns") and (is_empty or not self._was_cut_short):
            verified = False if reply.failure == "timeout" else None
            state.editing = state.last_editing = None  # the conversation may be too long
            raise StuckError(f"The work stopped: {reply.problem}.", verified=verified)
        if is_empty:
            state.empty_attempts += 1
            why = f"The worker changed nothing. {state.remarks.get('left_out', '')}".strip()
            verified = None if isinstance(context["failure"], OvertakenError) else False
            raise StuckError(why, f"The worker said: {reply.text or reply.problem}", verified)

    def _check(self, context: Fields) -> None:
        try:
            self.change.verify()
            if not self.change.is_as_approved:
                self._ask_checkers(context | {"old_checks": self._prove()})
                self.state.approved = [self.state.base, self.change.commit]
        except AttemptError as failure:
            if failure.verified is not None:
                self._judged = self.change.commit
            failure.verified = None if self._was_cut_short else failure.verified
            raise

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

    def _ask_checkers(self, context: Fields) -> None:
        """The verifier comes last, after any others that the project's workflow names."""
        caller, state = self.caller, self.state
        values = {**context, "change": state, "diff": self.change.diff_for_verifier(), "digest": ""}
        values["landed"] = self.branch.landed_since(state.base)
        for number, agent in enumerate(team.workflow_of(caller.router, self.task)[1]):
            tree = self.change.show_to_checker(is_first=not number)
            reply = caller.ask(agent, "verify", checked=True, tree=tree, **values)
            if reply.failure == "budget" and caller.budget.run_is_spent:
                raise HaltError(caller.budget.spent_message)
            if reply.failure:
                why = f"The {agent.name} gave no verdict: {reply.problem}."
                raise AttemptError(why, verified=None)
            state.reviewer, state.reviewer_model = reply.host, reply.model
            summary, unmet = reply.value["summary"], reply.value["unmet"]
            passed = reply.value["passed"] and not unmet
            state.checks[agent.name] = "passed" if passed else "failed"
            state.summary = records.gist(summary)
            if not passed:
                state.refusal = "\n".join([summary, *unmet])
                raise AttemptError(f"The {agent.name} refused it: {state.summary}", state.refusal)

    def _land(self) -> None:
        self.journal.move(self.state, "queued")
        with ExitStack() as turn:
            with self.caller.off_the_clock():
                turn.enter_context(self.branch.queue)
            self.journal.move(self.state, "landing")
            try:
                landing.land(self.change, [self.task.type, *self.task.labels])
            finally:
                self._judged = self.change.commit

    def _after_failure(self, failure: AttemptError, context: Fields) -> str | None:
        """Prepare the next attempt, or say why there is none."""
        caller, state = self.caller, self.state
        state.last_editing = state.editing or state.last_editing
        state.worked, state.editing = False, None
        if caller.budget.run_is_spent and self._was_cut_short:
            raise HaltError(caller.budget.spent_message)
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
        if limit := self._limit() or self._ask_for_advice(failure, context):
            return limit
        # The retry is on what has landed meanwhile, unless a new slot would lack files of its own.
        if state.base != self.branch.tip and "left_out" not in state.remarks:
            if conflict := self.change.catch_up():
                output = "\n\n".join(filter(None, (failure.output, conflict.output)))
                context["failure"] = AttemptError(f"{failure} {conflict}", output)
            self.change.set_up_slot()
        return None

    def _ask_for_advice(self, failure: AttemptError, context: Fields) -> str | None:
        caller, store = self.caller, self.branch.store(self.state)
        records.add_entry(store, self.journal, self.state, "failed", str(failure), failure.verified)
        # A test's output or a refusal says what to do, until the same one comes again.
        reason = re.sub(r"[\d.]+ ?m?s\b", "", f"{failure} {failure.output}")  # without timings
        is_new, self._last_reason = reason != self._last_reason, reason
        is_clear = is_new and bool(failure.output) and not isinstance(failure, StuckError)
        if failure.verified is None or is_clear:
            return None
        limits: Fields = {"most": caller.budget.left / 2, "within": caller.seconds_left / 2}
        reply = caller.ask(
            caller.router.named("recovery"), "recover", checked=True, **limits, **context
        )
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
