"""One claimed task, from the gate to a verified commit on the run's branch, or to giving up."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from cub.base.commands import command_line
from cub.base.text import first_few, one_line
from cub.catalog.agents import Agent
from cub.model.reply import Reply
from cub.research.digest import kept_files
from cub.research.sources import searchable
from cub.route.agents.router import Selection, is_finding
from cub.store.records import Fields, Task
from cub.store.store import editing
from cub.work import account, commits, proof, settle, sizing, speech, strategies
from cub.work.crew import Crew, HaltError, briefing
from cub.work.site import Site
from cub.work.verify import Ran

MAX_DIFF = 30_000
MAX_REPLAYS = 4
_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


class AttemptError(Exception):
    """An attempt failed. `verified` is False if the work was at fault, and None if unjudged."""

    def __init__(self, reason: str, output: str = "", verified: bool | None = False) -> None:
        super().__init__(reason)
        self.output, self.verified = output, verified


class OvertakenError(AttemptError):
    """Good work no longer fits, since other work has landed. That is nobody's fault."""


class UnprovenError(AttemptError):
    """A bug fix whose tests pass without it. It goes back once, and that is no failed attempt."""


class SetAsideError(Exception):
    """The task needs a person."""


def spent_message(cap: float) -> str:
    return f"The budget of ${cap:g} is spent. `cub run resume --budget USD` raises it."


class Job:
    def __init__(self, site: Site, crew: Crew, task: Task, queue: threading.Lock) -> None:
        self.site, self.crew, self.task, self._queue = site, crew, task, queue
        self.tree = site.slot(self.held["slot"])
        self._empty_attempts = 0
        self._judged = ""  # the last state of the code that got a verdict
        self._conflicts: list[str] = []
        crew.hear = self._hear

    @property
    def held(self) -> Fields:
        """All that the run's events say of the task."""
        return self.site.journal.tasks[self.task.id]

    def _say(self, text: str) -> None:
        self.crew.progress.say(f"{self.task.id}: {text}")

    def run(self) -> None:
        """Settle the task. After a HaltError or an interrupt, the run's end does that."""
        failure = self._move_in()
        context = briefing(self.crew.project, self.task, not self.site.options["no_research"])
        try:
            self._park_on(speech.unanswered(self.site.project, self.task, self.site.journal.name))
            if not self.held["attempts"]:
                self._size_up(context)
            self._try({**context, "to_read": self._to_read(), "failure": failure, "advice": ""})
        except (SetAsideError, strategies.DisagreementError) as why:
            way_back = f"`{command_line('task reopen', self.task.id)}` brings it back."
            if self.held.get("question"):
                way_back = speech.WAY_BACK
            settle.give_back(self.site, self.task.id, "set_aside", str(why), way_back)
        self._say(f"{self.held['outcome'].replace('_', ' ')}. {self.held['summary']}")

    def _move_in(self) -> AttemptError | None:
        """Start from the tip, with whatever a stopped run had saved."""
        self.tree.by_products = self.site.journal.run["by_products"]
        self.site.move(self.tree, tip := self.site.tip())
        if failed := self._set_up():
            said = one_line(failed.output[-300:])
            raise HaltError(f"The set-up of a slot failed ({failed.status}): {said}")
        self._judged = self.tree.snapshot()
        return self._bring_back(tip) or (
            AttemptError("It was cut short.") if self.held["saved"] else None
        )

    def _bring_back(self, tip: str) -> OvertakenError | None:
        if saved := self.held["saved"]:
            self._conflicts = self.tree.apply(saved) or self.held["conflicts"]
        facts = {"base": tip, "spared": self.tree.spared, "conflicts": self._conflicts}
        self.crew.note("moved", moving=False, **facts)
        if not self._conflicts:
            return None
        self.crew.note("overtaken", worked=False, editing=None)
        return OvertakenError(
            f"It conflicts with work that has landed since, in {first_few(self._conflicts, 20)}. "
            "Resolve the conflict markers so that both changes hold.",
            verified=None,
        )

    def _set_up(self) -> Ran | None:
        """Returns a failure."""
        if not self.site.needs_setup(self.tree):
            return None
        with self._stage("set-up"):
            outcome = self.site.set_up(self.tree)
        self.crew.note("prepared", spared=self.tree.spared)
        return None if outcome.passed else outcome

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        self.crew.note("stage", stage=name, tool=None)
        with self.crew.progress.step(self.task.id, name):
            yield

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
                raise HaltError(spent_message(self.site.options["budget"]))
            context = {**context, "failure": failure, "advice": ""}
            if isinstance(failure, UnprovenError):
                self._say("back to its worker. Its tests pass without the fix.")
                continue
            reasons.append(str(failure))
            if isinstance(failure, OvertakenError):
                self._say(f"back to its worker. {failure}")
                self.crew.note("overtaken", replays=self.held["replays"] + 1)
                limit = self._limit_reached()
            else:
                self._say(f"attempt {self.held['attempts']} failed. {failure}")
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
        state = self._take_stock()
        # A worker that ran out of turns or money may have finished all the same. The checks decide.
        cut_short = reply.failure == "budget"
        self.crew.note("worked", worked=not reply.failure, had_its_chance=not cut_short)
        is_empty = not self.held["files"] or (state == self._judged and not self._conflicts)
        if reply.failure not in (None, "max_turns") and (is_empty or not cut_short):
            verified = False if reply.failure == "timeout" else None
            raise AttemptError(f"The work stopped: {reply.problem}.", verified=verified)
        if is_empty:
            self._empty_attempts += 1
            said = f"The worker said: {reply.text or reply.problem}"
            overtaken = isinstance(context["failure"], OvertakenError)
            raise AttemptError("The worker changed nothing.", said, None if overtaken else False)
        before, self._judged = self._judged, state
        try:
            self._check_conflicts()
            self._verify(state)
            self._prove()
            summary = self._ask_checkers(state, context)
        except AttemptError as failure:
            self._judged = before if failure.verified is None else state
            failure.verified = None if cut_short else failure.verified
            raise
        with self._turn_in_queue():
            self._land(state, summary)

    def _work(self, context: Fields) -> Reply:
        crew, held = self.crew, self.held
        if held["editing"] or isinstance(context["failure"], OvertakenError | UnprovenError):
            name, session = held["editing"] or (held["agent"], None)
            editor = crew.router.coder if name == crew.router.coder.name else crew.find(name)
            return crew.ask(editor, "work", session=session, **context)
        if crew.budget.run_is_spent:
            raise HaltError(spent_message(self.site.options["budget"]))
        number = held["failures"] + 1
        team = strategies.choose(
            crew.router, self.task, 1 < number == crew.settings["max_attempts"]
        )
        self._credit(team, team.editor, attempts=number, checks={}, proof=None, tests_removed=[])
        reply, author = strategies.work(crew, team, context, self.tree.snapshot)
        self._credit(team, author)
        return reply

    def _hear(self, text: str) -> None:
        proposed = speech.follow_ups(text, self.held.get("follow_ups", []))
        self.crew.note("spoke", follow_ups=proposed)
        self._park_on(speech.question(text))

    def _park_on(self, question: str | None) -> None:
        if question or self.held.get("question"):
            self.crew.note("asked", question=question)
        if question:
            raise SetAsideError(speech.ASKS + question)

    def _credit(self, team: Selection, author: Agent, **more: object) -> None:
        own = [s.id for s in team.chosen_skills if s.agent == author.name and team.credited]
        names = [agent.name for agent in team.agents]
        facts = {"agent": author.name, "agents": names, "strategy": team.strategy}
        self.crew.note("attempt", skills=own or team.credited, **facts, **more)

    def _take_stock(self) -> str:
        self._check_head()
        if submodules := self.tree.edited_submodules():
            raise SetAsideError(
                f"It changes the submodule {first_few(submodules)}, where a run cannot commit."
            )
        state = self.tree.snapshot()
        self.crew.note("changed", files=self.tree.changed())
        return state

    def _check_head(self) -> None:
        site, tree, base = self.site, self.tree, self.held["base"]
        site.guard_records()
        if not site.in_place:  # whatever a worker did to git, its change is what the files say
            tree.git("update-ref", "--no-deref", "HEAD", base)
        elif (tree.branch(), tree.head()) != (site.branch, base):
            raise HaltError(
                "Somebody committed or switched branch here, so the tree is left as it is."
            )

    def _check_conflicts(self) -> None:
        paths = {name: self.tree.top / name for name in self._conflicts}
        if left := [n for n, p in paths.items() if p.is_file() and _MARKER.search(p.read_bytes())]:
            raise AttemptError(f"Conflict markers are left in {first_few(left, 20)}.")
        self._conflicts = []
        self.crew.note("resolved", conflicts=[])

    def _undo_side_effects(self, state: str) -> None:
        """What is committed must be what was tested, and checking it can change files too."""
        self._check_head()
        self.tree.tidy(state)

    def _checked(self, name: str, result: str) -> None:
        self.crew.note("checked", checks={**self.held["checks"], name: result})

    def _verify(self, state: str) -> None:
        if not (command := self.crew.verify):
            return self._checked("command", "skipped")
        if failed := self._set_up():
            why = f"With the changed dependencies, the set-up failed ({failed.status})."
            raise AttemptError(why, failed.output, verified=None)
        tree = self.tree
        # A file that git ignores is in no commit, so it must not help one to pass.
        if strays := tree.newly_ignored() if tree.checkout else []:
            tree.git("clean", "-qfdx", "--", *(f":(literal){name}" for name in strays))
        with self._stage("verify command"):
            outcome = tree.shell(command)
        self.crew.keep(command=command, **outcome._asdict())
        self._undo_side_effects(state)
        tree.spared = tree.spared + tree.newly_ignored()  # its caches
        self._checked("command", "passed" if outcome.passed else "failed")
        if not outcome.passed:
            dropped = f" Removed first, as git ignores them: {first_few(strays)}." * bool(strays)
            why = f"The verify command failed ({outcome.status}).{dropped}"
            raise AttemptError(why, outcome.output)
        return None

    def _prove(self) -> None:
        crew, task = self.crew, self.task
        crew.note("proving", proof=None, tests_removed=proof.tests_removed(self.tree))
        crew.note("proved", proof=(result := self._experiment()))
        is_bug = "bug" in (task.type, *task.labels) and not is_finding(task)
        is_first = not self.held.get("sent_back")
        if result == "passes_without" and is_bug and is_first and not self._limit_reached():
            crew.note("unproven", sent_back=True)
            raise UnprovenError(
                "Its tests pass without the fix too, so they do not show the bug. Keep the fix, "
                "and write a test that fails on the old code. If none can, say why.",
                verified=None,
            )

    def _experiment(self) -> str | None:
        """Run the verify command with only the change's tests."""
        crew, tree, events, base = self.crew, self.tree, self.site.journal, self.held["base"]
        mended = base in (task["commit"] for task in events.with_outcome("done"))
        is_red = events.run["already_red"] and not mended
        if is_red or not (crew.verify and crew.settings["proof"]):
            return None
        if not (paths := proof.under_test(tree)):
            return "no_tests"
        # While `moving` is set, whoever cleans up takes this commit and not the files.
        saved = tree.save(base, f"Unfinished work on {self.task.id}")
        crew.note("saved", saved=saved, spared=tree.spared, moving=True)
        began, on_whole = time.monotonic(), partial(crew.note, "moved", moving=False)
        with self._stage("proof"), proof.taken_out(tree, paths, self._check_head, on_whole):
            outcome = tree.shell(crew.verify)
        crew.began += time.monotonic() - began  # a test that hangs must not cost the verdict
        tree.spared = tree.spared + tree.newly_ignored()
        crew.keep(command=crew.verify, on="the old code", **outcome._asdict())
        return proof.verdict(outcome)

    def _ask_checkers(self, state: str, context: Fields) -> str:
        """The verifier comes last, after any others that the project's workflow names."""
        diff, crew = self.tree.diff(), self.crew
        values = {**context, "files": self.held["files"], "diff": diff[:MAX_DIFF]}
        values |= {key: self.held[key] for key in ("proof", "tests_removed")}
        for agent in strategies.workflow_of(crew.router, self.task)[1]:
            reply = crew.ask(agent, "verify", checked=True, cut=len(diff) > MAX_DIFF, **values)
            self._undo_side_effects(state)
            if reply.failure == "budget" and crew.budget.run_is_spent:
                raise HaltError(spent_message(self.site.options["budget"]))
            if reply.failure:
                why = f"The {agent.name} gave no verdict: {reply.problem}."
                raise AttemptError(why, verified=None)
            passed, summary = (
                reply.value["passed"] and not reply.value["unmet"],
                reply.value["summary"],
            )
            self._checked(agent.name, "passed" if passed else "failed")
            if not passed:
                unmet = "\n".join([summary, *reply.value["unmet"]])
                raise AttemptError(f"The {agent.name} refused it: {account.gist(summary)}", unmet)
        return account.gist(summary)

    @contextmanager
    def _turn_in_queue(self) -> Iterator[None]:
        """One task lands at a time. The wait is not the task's time."""
        self.crew.note("stage", stage="queued", tool=None)
        began = time.monotonic()
        with self._queue:
            self.crew.began += time.monotonic() - began
            yield

    def _land(self, state: str, summary: str) -> None:
        site, tree, task_id = self.site, self.tree, self.task.id
        if not site.in_place and site.tip() != self.held["base"]:
            state = self._replay()
        entry = account.entry(site.journal, task_id, "done", summary, True)
        facts = {"entry": entry, "summary": summary, "verified_tree": state}
        self.crew.note("landing", stage="landing", **facts)
        if self.held["files"]:  # or else another task has made the very same change
            self._commit(state, summary)
            site.advance(tree, self.held["base"])
        settle.close(site, task_id, tree.head())
        site.guard_records()
        tree.tidy("HEAD")  # a hook's leavings would count as the next task's change

    def _replay(self) -> str:
        """Make the change again on the tip, and verify what results."""
        saved = self.tree.save(self.held["base"], f"Unfinished work on {self.task.id}")
        self.crew.note("saved", stage="replaying", saved=saved, moving=True)
        self.site.move(self.tree, tip := self.site.tip())
        if conflict := self._bring_back(tip):
            raise conflict
        state = self._judged = self._take_stock()
        try:
            self._verify(state)
        except AttemptError as failure:
            why = f"It passed alone, but not with the work that has landed since. {failure}"
            raise OvertakenError(why, failure.output, verified=None) from failure
        return state

    def _commit(self, state: str, summary: str) -> None:
        tree, run = self.tree, self.site.journal.run
        message = commits.Style(*run["style"]).for_task(self.task, summary)
        if not (outcome := tree.commit(message)).passed:
            self.crew.keep(command="git commit", **outcome._asdict())
            why = f"git refused the commit ({outcome.status}). {one_line(outcome.output[-300:])}"
            # Only a pre-commit hook that passed before can be objecting to the change itself.
            if run["hook_red"] or commits.refusal(tree, message):
                raise HaltError(why)
            raise AttemptError(why.strip(), outcome.output)
        if tree.differ(state, made := tree.head()):  # by a hook that formats, say
            tree.git("reset", "--quiet", "--soft", self.held["base"])
            tree.snapshot()
            tree.restore(made)
            self._verify(state := tree.snapshot())
            self.crew.note("landing", verified_tree=state)
            tree.git("reset", "--quiet", "--soft", made)
