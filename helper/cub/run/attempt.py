"""One task's whole way: claimed, sizing, working, checking, queued, landing, and its outcome."""

from contextlib import ExitStack
from typing import Any

from cub.agents.base import HaltError, Reply
from cub.base.commands import command_line
from cub.base.redact import PRINTED
from cub.catalog.agents import Agent
from cub.planning import sizing
from cub.research.digest import kept_files
from cub.research.sources import searchable
from cub.route.agents.router import Selection, is_finding
from cub.run import landing, records, team, worker_report
from cub.run.caller import TaskCaller
from cub.run.change import TaskChange
from cub.run.failures import (
    AttemptError,
    CancelledError,
    OvertakenError,
    SetAsideError,
    UnprovenError,
)
from cub.store.records import Fields, Task
from cub.tasks.set_aside import ASKS

MAX_DIFF = 30_000
MAX_REPLAYS = 4


class Attempts:
    def __init__(self, change: TaskChange, caller: TaskCaller, task: Task) -> None:
        self.change, self.caller, self.task, self.state = change, caller, task, change.task
        self.branch, self.journal, self.options = change.branch, change.journal, change.run.options
        self._judged = ""  # the last change that got a verdict
        self._was_cut_short = False  # by the budget

    def run(self) -> None:
        """Bring the task to an outcome. After a HaltError or an interrupt, recovery does that."""
        state, branch = self.state, self.branch
        try:
            try:
                self._until_landed()
            except (SetAsideError, AttemptError):
                branch.require_claim(state)  # or the run's word would overrule the user's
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
        state, reasons = self.state, list[str]()
        failure = self.change.move_in() or (
            AttemptError("It was cut short.") if state.saved else None
        )
        self.caller.project = self.change.slot.project
        # Research starts git in the slot, which is safe only until a worker's code has run there.
        context = sizing.briefing(self.caller.project, self.task, not self.options.no_research)
        to_read = self._to_read()
        self.change.set_up_slot(is_fresh=True)
        if not state.attempts:
            self._size_up(context)
        context |= {"to_read": to_read, "failure": failure, "advice": ""}
        while True:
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
        if self.options.no_research or not (wanted["enabled"] and wanted["gate"]):
            return []
        files = kept_files(project, self.task.id)
        if len(files) < wanted["min_reads"]:
            files += sorted(searchable(project.root, project.settings), key=lambda p: p[0] == ".")
        return list(dict.fromkeys(files))[: wanted["min_reads"]]

    def _size_up(self, context: Fields) -> None:
        self.journal.move(self.state, "sizing")
        verdict = sizing.by_counting(self.task, self.caller.project.settings)
        if verdict.source != "rule":
            verdict = sizing.by_reading(self.caller, verdict, context)
        if verdict.should_split:
            how = " ".join(f"({n}) {part}" for n, part in enumerate(verdict.split_suggestions, 1))
            command = f"`{command_line('plan', '--epic', self.task.id)}` can make the parts."
            raise SetAsideError(f"It should be split. {verdict.reasoning} {how} {command}")

    def _work(self, context: Fields) -> None:
        state = self.state
        if state.worked:
            self.journal.move(state, "checking")
            return
        self.branch.require_claim(state)
        self.journal.move(state, "working")
        reply = self._ask_workers(context)
        self.change.take_from_worker()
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
            raise AttemptError(f"The work stopped: {reply.problem}.", verified=verified)
        if is_empty:
            state.empty_attempts += 1
            why = f"The worker changed nothing. {state.remarks.get('left_out', '')}".strip()
            verified = None if isinstance(context["failure"], OvertakenError) else False
            raise AttemptError(why, f"The worker said: {reply.text or reply.problem}", verified)

    def _ask_workers(self, context: Fields) -> Reply:
        caller, state, router = self.caller, self.state, self.caller.router
        if state.editing or isinstance(context["failure"], OvertakenError | UnprovenError):
            name, session = state.editing or (state.agent or router.coder.name, None)
            editor = router.coder if name == router.coder.name else router.named(name)
            return self._edit(editor, session=session, **context)
        if caller.budget.run_is_spent:
            raise HaltError(caller.budget.spent_message)
        state.attempts = state.failures + 1
        state.checks, state.proof, state.tests_removed = {}, None, []
        chosen = team.choose(
            router, self.task, 1 < state.attempts == caller.settings["max_attempts"]
        )
        self._credit(chosen, chosen.editor)
        views = team.views_of(caller, chosen, context)
        for agent in chosen.builders:  # one edits at a time, and the last to do so is credited
            if agent.can_edit:
                before = self.change.commit
                reply = self._edit(agent, views=views, **context)
                if len(chosen.builders) > 1 and self.change.has_changed_since(before):
                    self._credit(chosen, agent)
            else:
                [(_, reply)] = team.advise(caller, [agent], context, views)
            if state.question or (agent.can_edit and reply.failure not in (None, "max_turns")):
                break
            views += [] if reply.failure else [(agent.name, reply.text)]
        return reply

    def _edit(self, agent: Agent, **values: Any) -> Reply:
        reply = self.caller.ask(agent, "work", **values)
        self.state.follow_ups = worker_report.follow_ups(reply.text, self.state.follow_ups)
        self.state.question = worker_report.question(reply.text)
        return reply

    def _credit(self, chosen: Selection, author: Agent) -> None:
        own = [s.id for s in chosen.chosen_skills if s.agent == author.name and chosen.credited]
        self.state.agent, self.state.agents = author.name, [each.name for each in chosen.agents]
        self.state.skills, self.state.strategy = own or chosen.credited, chosen.strategy

    def _check(self, context: Fields) -> None:
        try:
            self.change.verify()
            self._prove()
            self._ask_checkers(context)
        except AttemptError as failure:
            if failure.verified is not None:
                self._judged = self.change.commit
            failure.verified = None if self._was_cut_short else failure.verified
            raise

    def _prove(self) -> None:
        self.change.prove()
        state, task = self.state, self.task
        is_bug = "bug" in (task.type, *task.labels) and not is_finding(task)
        if state.proof == "passes_without" and is_bug and not (state.sent_back or self._limit()):
            state.sent_back = True
            raise UnprovenError(
                "Its tests pass without the fix too, so they do not show the bug. Keep the fix, "
                "and write a test that fails on the old code. If none can, say why.",
                verified=None,
            )

    def _ask_checkers(self, context: Fields) -> None:
        """The verifier comes last, after any others that the project's workflow names."""
        caller, state = self.caller, self.state
        diff = self.change.repo.diff(state.base, self.change.commit)
        values = {**context, "change": state, "diff": diff[:MAX_DIFF], "cut": len(diff) > MAX_DIFF}
        for number, agent in enumerate(team.workflow_of(caller.router, self.task)[1]):
            tree = self.change.show_to_checker(is_first=not number)
            reply = caller.ask(agent, "verify", checked=True, tree=tree, **values)
            if reply.failure == "budget" and caller.budget.run_is_spent:
                raise HaltError(caller.budget.spent_message)
            if reply.failure:
                why = f"The {agent.name} gave no verdict: {reply.problem}."
                raise AttemptError(why, verified=None)
            summary, unmet = reply.value["summary"], reply.value["unmet"]
            passed = reply.value["passed"] and not unmet
            state.checks[agent.name] = "passed" if passed else "failed"
            state.summary = records.gist(summary)
            if not passed:
                why = f"The {agent.name} refused it: {state.summary}"
                raise AttemptError(why, "\n".join([summary, *unmet]))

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
        return self._limit() or self._ask_for_advice(failure, context)

    def _ask_for_advice(self, failure: AttemptError, context: Fields) -> str | None:
        caller, store = self.caller, self.branch.store(self.state)
        records.add_entry(store, self.journal, self.state, "failed", str(failure), failure.verified)
        if failure.verified is None:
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
