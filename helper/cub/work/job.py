"""One claimed task, from the gate to a verified commit or to giving up."""

from contextlib import suppress

from cub.base.commands import command_line
from cub.base.errors import CubError
from cub.base.process import uninterrupted
from cub.base.redact import redact
from cub.base.text import one_line
from cub.store.records import Fields
from cub.store.store import editing
from cub.tasks import edits, lifecycle
from cub.work import journal, sizing, strategies
from cub.work.account import MAX_SUMMARY, Account, TaskOutcome, denied_tools
from cub.work.crew import MIN_CALL_USD, Crew, briefing
from cub.work.verify import run_command
from cub.work.worktree import Worktree

MAX_SUBJECT = 72
MAX_DIFF = 30_000


class AttemptError(Exception):
    """An attempt failed. `verified` is False if the work was at fault, and None if unjudged."""

    def __init__(self, reason: str, output: str = "", verified: bool | None = False) -> None:
        super().__init__(reason)
        self.output, self.verified = output, verified


class Job:
    def __init__(
        self, crew: Crew, tree: Worktree, account: Account, holding: journal.Holding
    ) -> None:
        self.crew, self.tree, self.account, self.holding = crew, tree, account, holding
        self.task = account.task
        self._empty_attempts = 0
        self._result: TaskOutcome | None = None
        self._judged = tree.snapshot()  # the last state of the code that got a verdict

    def run(self, research: bool) -> TaskOutcome:
        context = briefing(self.crew.project, self.task, research)
        verdict = sizing.by_counting(self.task, self.crew.project.settings)
        if verdict.source != "rule":
            verdict = sizing.by_reading(self.crew, verdict, context)
        if verdict.should_split:
            how = " ".join(f"({n}) {part}" for n, part in enumerate(verdict.split_suggestions, 1))
            command = f"`{command_line('plan', '--epic', self.task.id)}` can make the parts."
            return self._set_aside(f"It should be split. {verdict.reasoning} {how} {command}")
        try:
            return self._try({**context, "failure": None})
        except strategies.DisagreementError as views:
            return self._set_aside(f"The advisers do not agree. {views}")

    def _try(self, context: Fields) -> TaskOutcome:
        reasons: list[str] = []
        while True:
            try:
                return self._attempt(context)
            except AttemptError as failure:
                self.crew.progress.say(
                    f"{self.task.id}: attempt {self.account.attempts} failed. {failure}"
                )
                reasons.append(str(failure))
                if limit := self._limit_reached():
                    story = " ".join(dict.fromkeys([*reasons, limit]))
                    return self.give_up(story, failure.verified)
                with editing(self.crew.project) as edit:
                    edit.record(**self.account.entry("failed", str(failure), failure.verified))
                context = {**context, "failure": failure, "advice": ""}
                if failure.verified is False:
                    context["advice"] = self._ask_recovery(context)

    def _ask_recovery(self, context: Fields) -> str:
        crew = self.crew
        most, within = crew.budget.left / 2, crew.seconds_left / 2
        return crew.ask(crew.find("recovery"), "recover", most=most, within=within, **context).text

    def _limit_reached(self) -> str | None:
        settings = self.crew.settings
        if self.crew.seconds_left <= 0:
            return f"Its {settings['task_minutes']:g} minutes are up."
        if self.crew.budget.left < MIN_CALL_USD:
            return "No budget is left for it."
        if self._empty_attempts >= settings["max_empty_attempts"]:
            return f"Given up after {self._empty_attempts} attempts that changed nothing."
        if self.account.attempts >= settings["max_attempts"]:
            return f"That was the last of {self.account.attempts} attempts."
        return None

    def _attempt(self, context: Fields) -> TaskOutcome:
        last_resort = 1 < self.account.attempts + 1 == self.crew.settings["max_attempts"]
        team = strategies.choose(self.crew.router, self.task, last_resort)
        self.account.begin_attempt(team)
        reply = strategies.work(self.crew, team, context)
        state = self._take_stock()
        # A worker that ran out of turns may have finished all the same. The checks decide.
        if reply.failure and reply.failure != "max_turns":
            verified = False if reply.failure == "timeout" else None
            raise AttemptError(f"The work stopped: {reply.problem}.", verified=verified)
        if state == self._judged or not self.account.files:
            self._empty_attempts += 1
            said = f"The worker said: {reply.text or reply.problem}"
            raise AttemptError("The worker changed nothing.", said)
        before, self._judged = self._judged, state
        try:
            self._run_verify_command(state)
            summary = self._ask_verifier(state, context)
        except AttemptError as failure:
            if failure.verified is None:
                self._judged = before
            raise
        try:
            self._commit(summary)
        except KeyboardInterrupt:
            if self.tree.head() != self.holding.base:  # it came after the commit, in a hook
                self._result = self._close(summary)
            raise
        with uninterrupted():
            self._result = self._close(summary)
        return self._result

    def _take_stock(self) -> str:
        self._check_head()
        state = self.tree.snapshot()
        self.account.files = self.tree.changed()
        return state

    def _check_head(self) -> None:
        if not self.tree.is_at(self.holding.branch, self.holding.base):
            raise CubError(
                "Somebody committed or switched branch here, so the tree is left as it is."
            )

    def _undo_side_effects(self, state: str) -> None:
        """What is committed must be what was tested, and checking it can change files too."""
        self._check_head()
        self.tree.tidy(state)

    def _run_verify_command(self, state: str) -> None:
        crew = self.crew
        if not crew.verify:
            self.account.checks["command"] = "skipped"
            return
        timeout = min(crew.settings["verify_timeout_seconds"], crew.seconds_left)
        with crew.progress.step(self.task.id, "verify command"):
            outcome = run_command(crew.project.root, crew.verify, timeout)
        crew.keep(command=crew.verify, **outcome._asdict())
        self._undo_side_effects(state)
        self.account.checks["command"] = "passed" if outcome.passed else "failed"
        if not outcome.passed:
            raise AttemptError(f"The verify command failed ({outcome.status}).", outcome.output)

    def _ask_verifier(self, state: str, context: Fields) -> str:
        diff = self.tree.diff()
        values = {**context, "files": self.account.files, "diff": diff[:MAX_DIFF]}
        verifier = self.crew.find("verifier")
        reply = self.crew.ask(verifier, "verify", checked=True, cut=len(diff) > MAX_DIFF, **values)
        self._undo_side_effects(state)
        if reply.failure:
            raise AttemptError(f"The verifier gave no verdict: {reply.problem}.", verified=None)
        passed, summary = reply.value["passed"] and not reply.value["unmet"], reply.value["summary"]
        self.account.checks["verifier"] = "passed" if passed else "failed"
        gist = one_line(redact(summary), MAX_SUMMARY)
        if not passed:
            unmet = "\n".join([summary, *reply.value["unmet"]])
            raise AttemptError(f"The verifier refused it: {gist}", unmet)
        return gist

    def _commit(self, summary: str) -> None:
        subject = one_line(self.task.title, MAX_SUBJECT)
        outcome = self.tree.commit(f"{subject}\n\n{summary}\n\nTask: {self.task.id}")
        if not outcome.passed:
            self.crew.keep(command="git commit", **outcome._asdict())
            raise AttemptError(f"git refused the commit ({outcome.status}).", outcome.output)

    def _close(self, summary: str) -> TaskOutcome:
        commit = self.tree.head()
        entry = {**self.account.entry("done", summary, True), "commits": [commit]}
        with editing(self.crew.project) as edit:
            if task := journal.still_held(edit, self.holding):
                owner = lifecycle.assignee_before_claim(edit.store, task) or entry["agent"]
                edits.update(edit, task, {"assignee": owner})
                lifecycle.close(edit, [task], summary, force=True, entry=entry)
            else:
                edit.record(**entry)
        journal.end(self.crew.project)
        self.tree.tidy("HEAD")  # a hook's leavings would count as the next task's change
        return self.account.result("done", summary)._replace(commit=commit)

    def give_up(self, reason: str, verified: bool | None = None) -> TaskOutcome:
        if self._result:  # an interrupt that was held back until the task was settled
            return self._result
        note = reason
        if denied := denied_tools(self.crew.budget.replies):
            note += f" Denied tools: {', '.join(denied)}; see run.allowed_tools in the settings."
        return self._leave("failed", "open", reason, note, verified)

    def _set_aside(self, reason: str) -> TaskOutcome:
        note = f"{reason} `{command_line('task reopen', self.task.id)}` brings it back."
        return self._leave("set_aside", "deferred", reason, note, None)

    def _leave(
        self, outcome: str, status: str, reason: str, note: str, verified: bool | None
    ) -> TaskOutcome:
        account = self.account
        with uninterrupted():
            with suppress(CubError):  # HEAD has moved, or git cannot stage the tree
                self._take_stock()
            entry = account.entry("failed", reason, verified) if account.budget.replies else None
            ref = journal.give_back(self.tree, self.holding, note, status, entry)
            self._result = account.result(outcome, reason)._replace(saved_ref=ref)
        return self._result
