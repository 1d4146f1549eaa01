"""One claimed task's attempts: the gate, its workers and its checkers, until it lands or fails."""

from typing import Any

from cub.base.commands import command_line
from cub.catalog.agents import Agent
from cub.model.reply import Reply
from cub.research.digest import kept_files
from cub.research.sources import searchable
from cub.route.agents.router import Selection, is_finding
from cub.store.records import Fields, Task
from cub.store.store import editing
from cub.work import account, proof, settle, sizing, speech, strategies
from cub.work.crew import Crew, briefing
from cub.work.failures import AttemptError, HaltError, OvertakenError, SetAsideError, UnprovenError
from cub.work.patch import Patch
from cub.work.site import Site

MAX_DIFF = 30_000
MAX_REPLAYS = 4


class Job:
    def __init__(self, site: Site, crew: Crew, task: Task) -> None:
        self.site, self.crew, self.task = site, crew, task
        self.patch = Patch(site, crew, task)
        self._empty_attempts = 0

    @property
    def held(self) -> Fields:
        return self.patch.held

    def run(self) -> None:
        """Settle the task. After a HaltError or an interrupt, the run's end does that."""
        failure = self.patch.move_in()
        context = briefing(self.crew.project, self.task, not self.site.options["no_research"])
        try:
            if not self.held["attempts"]:
                self._size_up(context)
            self._try({**context, "to_read": self._to_read(), "failure": failure, "advice": ""})
        except SetAsideError as why:
            reopen = f"`{command_line('task reopen', self.task.id)}` brings it back."
            way_back = speech.WAY_BACK if self.held["question"] else reopen
            settle.give_back(self.site, self.task.id, "set_aside", str(why), way_back)
        self.crew.say(f"{self.held['outcome'].replace('_', ' ')}. {self.held['summary']}")

    def _to_read(self) -> list[str]:
        """Files that satisfy the research gate, so that the worker is not turned back."""
        project, wanted = self.crew.project, self.crew.project.settings["research"]
        if self.site.options["no_research"] or not (wanted["enabled"] and wanted["gate"]):
            return []
        files = kept_files(project, self.task.id)
        if len(files) < wanted["min_reads"]:
            files += sorted(searchable(project.root, project.settings), key=lambda p: p[0] == ".")
        return list(dict.fromkeys(files))[: wanted["min_reads"]]

    def _size_up(self, context: Fields) -> None:
        verdict = sizing.by_counting(self.task, self.crew.project.settings)
        if verdict.source != "rule":
            verdict = sizing.by_reading(self.crew, verdict, context)
        if verdict.should_split:
            how = " ".join(f"({n}) {part}" for n, part in enumerate(verdict.split_suggestions, 1))
            command = f"`{command_line('plan', '--epic', self.task.id)}` can make the parts."
            raise SetAsideError(f"It should be split. {verdict.reasoning} {how} {command}")

    def _try(self, context: Fields) -> None:
        reasons: list[str] = []
        while True:
            try:
                return self._attempt(context)
            except AttemptError as error:
                failure = error
            self.crew.note("failed", worked=False, editing=None, entry=None)
            if self.crew.budget.run_is_spent and not self.held["had_its_chance"]:
                raise HaltError(self.crew.budget.spent_message)
            context = {**context, "failure": failure, "advice": ""}
            if isinstance(failure, UnprovenError):
                self.crew.say("back to its worker. Its tests pass without the fix.")
                continue
            reasons.append(str(failure))
            if isinstance(failure, OvertakenError):
                self.crew.say(f"back to its worker. {failure}")
                self.crew.note("overtaken", replays=self.held["replays"] + 1)
                limit = self._limit_reached()
            else:
                self.crew.say(f"attempt {self.held['attempts']} failed. {failure}")
                self.crew.note("counted", failures=self.held["attempts"])
                limit = self._limit_reached() or self._prepare_retry(failure, context)
            if limit:
                return self._give_up(" ".join(dict.fromkeys([*reasons, limit])), failure.verified)

    def _prepare_retry(self, failure: AttemptError, context: Fields) -> str | None:
        """Record the attempt, and add the recovery agent's advice. It may say to give up."""
        crew, events = self.crew, self.site.journal
        entry = account.entry(events, self.task.id, "failed", str(failure), failure.verified)
        crew.note("recorded", **account.up_to_date(events, self.task.id))
        with editing(self.site.desk) as edit:
            edit.record(**entry)
        if failure.verified is None:
            return None
        limits: Fields = {"most": crew.budget.left / 2, "within": crew.seconds_left / 2}
        reply = crew.ask(crew.find("recovery"), "recover", checked=True, **limits, **context)
        context["advice"] = reply.value["advice"] if reply.value else reply.text
        if reply.value and not reply.value["retry"]:
            failure.verified = None  # the ledger has that verdict already
            return f"The recovery agent advises against a retry: {account.gist(context['advice'])}"
        return None

    def _limit_reached(self) -> str | None:
        settings = self.crew.settings
        if self.crew.seconds_left <= 0:
            return f"Its {settings['task_minutes']:g} minutes are up."
        if self._empty_attempts >= settings["max_empty_attempts"]:
            return f"Given up after {self._empty_attempts} attempts that changed nothing."
        if self.held["failures"] >= settings["max_attempts"]:
            return f"That was the last of {self.held['failures']} attempts."
        if self.held["replays"] > MAX_REPLAYS:
            return f"Other work overtook it {self.held['replays']} times."
        if self.crew.budget.is_spent and not self.crew.budget.run_is_spent:
            return "No budget is left for it."
        return None

    def _give_up(self, reason: str, verified: bool | None) -> None:
        advice = ""
        if denied := account.denied_tools(self.crew.budget.replies):
            advice = f"Denied tools: {', '.join(denied)}; see run.allowed_tools in the settings."
        settle.give_back(self.site, self.task.id, "failed", reason, advice, verified)

    def _attempt(self, context: Fields) -> None:
        reply = Reply() if self.held["worked"] else self._work(context)
        state = self.patch.take_stock()
        # A worker that ran out of turns or money may have finished all the same. The checks decide.
        cut_short = reply.failure == "budget"
        self.crew.note("worked", worked=not reply.failure, had_its_chance=not cut_short)
        is_as_before = state == self.patch.judged and not self.held["conflicts"]
        is_empty = is_as_before or not self.held["files"]
        if reply.failure not in (None, "max_turns") and (is_empty or not cut_short):
            verified = False if reply.failure == "timeout" else None
            raise AttemptError(f"The work stopped: {reply.problem}.", verified=verified)
        if is_empty:
            self._empty_attempts += 1
            said = f"The worker said: {reply.text or reply.problem}"
            overtaken = isinstance(context["failure"], OvertakenError)
            raise AttemptError("The worker changed nothing.", said, None if overtaken else False)
        try:
            self.patch.check_conflicts()
            self.patch.verify(state)
            self._prove()
            summary = self._ask_checkers(state, context)
        except AttemptError as failure:
            if failure.verified is not None:
                self.patch.judged = state
            failure.verified = None if cut_short else failure.verified
            raise
        self.patch.judged = state
        self.patch.land(state, summary)

    def _work(self, context: Fields) -> Reply:
        crew, held = self.crew, self.held
        if held["editing"] or isinstance(context["failure"], OvertakenError | UnprovenError):
            name, session = held["editing"] or (held["agent"], None)
            editor = crew.router.coder if name == crew.router.coder.name else crew.find(name)
            return self._edit(editor, session=session, **context)
        if crew.budget.run_is_spent:
            raise HaltError(crew.budget.spent_message)
        number = held["failures"] + 1
        is_last = 1 < number == crew.settings["max_attempts"]
        team = strategies.choose(crew.router, self.task, is_last)
        self._credit(team, team.editor, attempts=number, checks={}, proof=None, tests_removed=[])
        return self._build(team, context)

    def _build(self, team: Selection, context: Fields) -> Reply:
        """One agent edits at a time, and the last to change anything is credited."""
        views, tree = strategies.views_of(self.crew, team, context), self.patch.tree
        for agent in team.builders:
            if agent.can_edit:
                before = len(team.builders) > 1 and tree.snapshot()
                reply = self._edit(agent, views=views, **context)
                if before and tree.snapshot() != before:
                    self._credit(team, agent)
            else:
                [(_, reply)] = strategies.advise(self.crew, [agent], context, views)
            if not reply.failure:
                views.append((agent.name, reply.text))
            elif agent.can_edit and reply.failure != "max_turns":
                break
        return reply

    def _edit(self, agent: Agent, **values: Any) -> Reply:
        reply = self.crew.ask(agent, "work", **values)
        question = speech.question(reply.text)
        proposed = speech.follow_ups(reply.text, self.held["follow_ups"])
        self.crew.note("spoke", follow_ups=proposed, question=question)
        if question:
            raise SetAsideError(speech.ASKS + question)
        return reply

    def _credit(self, team: Selection, author: Agent, **more: object) -> None:
        own = [s.id for s in team.chosen_skills if s.agent == author.name and team.credited]
        names = [agent.name for agent in team.agents]
        facts = {"agent": author.name, "agents": names, "strategy": team.strategy}
        self.crew.note("attempt", skills=own or team.credited, **facts, **more)

    def _prove(self) -> None:
        crew, task = self.crew, self.task
        crew.note("proving", proof=None, tests_removed=proof.tests_removed(self.patch.tree))
        crew.note("proved", proof=(result := self.patch.prove()))
        is_bug = "bug" in (task.type, *task.labels) and not is_finding(task)
        is_first = not self.held.get("sent_back")
        if result == "passes_without" and is_bug and is_first and not self._limit_reached():
            crew.note("unproven", sent_back=True)
            raise UnprovenError(
                "Its tests pass without the fix too, so they do not show the bug. Keep the fix, "
                "and write a test that fails on the old code. If none can, say why.",
                verified=None,
            )

    def _ask_checkers(self, state: str, context: Fields) -> str:
        """The verifier comes last, after any others that the project's workflow names."""
        diff, crew = self.patch.tree.diff(), self.crew
        values = {**context, "files": self.held["files"], "diff": diff[:MAX_DIFF]}
        values |= {key: self.held[key] for key in ("proof", "tests_removed")}
        for agent in strategies.workflow_of(crew.router, self.task)[1]:
            reply = crew.ask(agent, "verify", checked=True, cut=len(diff) > MAX_DIFF, **values)
            self.patch.undo_side_effects(state)
            if reply.failure == "budget" and crew.budget.run_is_spent:
                raise HaltError(crew.budget.spent_message)
            if reply.failure:
                why = f"The {agent.name} gave no verdict: {reply.problem}."
                raise AttemptError(why, verified=None)
            summary, unmet = reply.value["summary"], reply.value["unmet"]
            passed = reply.value["passed"] and not unmet
            self.patch.note_check(agent.name, "passed" if passed else "failed")
            if not passed:
                why = f"The {agent.name} refused it: {account.gist(summary)}"
                raise AttemptError(why, "\n".join([summary, *unmet]))
        return account.gist(summary)
