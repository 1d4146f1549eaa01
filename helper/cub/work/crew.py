"""Calling agents for one piece of work, within its money, time and permissions."""

import math
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

from cub.base.files import append_json
from cub.base.redact import redact
from cub.base.render import render_text
from cub.base.schema import load_schema
from cub.base.text import one_line
from cub.catalog.agents import Agent
from cub.catalog.toolsets import override_flags
from cub.model import call
from cub.model.reply import Reply, Schema
from cub.model.transcript import tally
from cub.research.digest import for_task
from cub.route.agents.router import AgentRouter
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.settings import Settings
from cub.tasks.passages import passages
from cub.work.account import cost_of, denied_calls, figures_of
from cub.work.budget import MIN_CALL_USD, Budget
from cub.work.detect import linters
from cub.work.failures import HaltError
from cub.work.pace import MAY_PASS, Pace
from cub.work.permissions import permission_flags, tools_for
from cub.work.progress import Progress
from cub.work.verify import NO_BYTECODE
from cub.work.watch import clock

# After one of these, every later call would fail in the same way.
FATAL = ("no_claude", "login", "refused", *MAY_PASS)
# How often a conversation is taken up again after each of these. A timeout here is a stall.
SECOND_CHANCES = {"max_turns": 1, "bad_reply": 1, "crashed": 2, "timeout": 1}
GO_ON = "You were interrupted. Go on where you were. Files may have changed meanwhile."
ANSWER_NOW = "Your turns are used up. Give your answer now, from what you have, and read no more."
MAX_TOOL_SHOWN = 120
ENV = {**call.AGENT_ENV, **NO_BYTECODE, "CUB_RUN_ACTIVE": "1", "CUB_PYTHON": sys.executable}


def require_claude(folder: Path) -> None:
    if not call.find_claude():
        raise HaltError("This needs Claude Code, and `claude` is not on PATH. Install it first.")
    if call.lacks_login(folder):
        raise HaltError(
            "A `claude` started from here is not logged in: Claude Code hides "
            "CLAUDE_CODE_OAUTH_TOKEN from its commands. Use a terminal, or `claude auth login`."
        )


def new_log(project: Project) -> Path:
    """Where a command keeps its agents' raw output. The stem names a run."""
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    return project.local / "runs" / f"{name}.jsonl"


@dataclass
class Crew:
    project: Project
    subject: str  # the task's id, or "plan"
    budget: Budget
    progress: Progress
    log: Path
    seconds: float
    verify: str | None = None  # a command that the user agreed to, which agents may run too
    env: dict[str, str] = field(default_factory=dict)
    patient: bool = True  # whether to wait for a rate limit to pass
    project_settings: bool = True  # whether the project's `.claude` applies, its hooks included
    began: float = field(default_factory=time.monotonic)
    pace: Pace = field(default_factory=Pace)
    model: str | None = None  # the workers'
    checkout: Path | None = None  # the user's, when this crew works elsewhere
    note: Callable[..., None] = lambda event, **fields: None  # writes an event of the task

    @classmethod
    def hire(
        cls, project: Project, subject: str, usd: float, seconds: float, stream: TextIO, **more: Any
    ) -> "Crew":
        """A crew with a budget, a log and a line of progress of its own."""
        budget = Budget(usd)
        progress = Progress(stream, budget)
        return cls(project, subject, budget, progress, new_log(project), seconds, **more)

    @cached_property
    def router(self) -> AgentRouter:
        return AgentRouter(self.project)

    @property
    def settings(self) -> Settings:
        section: Settings = self.project.settings["run"]
        return section

    @property
    def seconds_left(self) -> float:
        return self.began + self.seconds - time.monotonic()

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """For a wait that is not the task's time."""
        began = time.monotonic()
        yield
        self.began += time.monotonic() - began

    def stage(self, name: str, **facts: object) -> AbstractContextManager[None]:
        """Tell the events and the user who or what is at work."""
        self.note("stage", stage=name, tool=None, **facts)
        return self.progress.step(self.subject, name)

    def say(self, text: str) -> None:
        self.progress.say(f"{self.subject}: {text}")

    def find(self, name: str) -> Agent:
        return self.router.named(name if self.project_settings else f"cub:{name}")

    def ask(
        self,
        agent: Agent,
        job: str,
        *,
        checked: bool = False,
        most: float = math.inf,
        within: float = math.inf,
        session: str | None = None,
        **values: object,
    ) -> Reply:
        """Give an agent a job, which names its prompt, its turns and, if `checked`, its schema.

        It may use the money and the time that remain, or `most` dollars and `within` seconds if
        that is less. Limit whoever comes before the real work: one that hangs uses up both.
        A `session` is a conversation to go on with.
        """
        turns, schema = self.settings["turns"][job], load_schema(job) if checked else None
        known = {"turns": turns, "verify": self.verify, "linters": self._linters(job)}
        prompt = render_text(f"prompts/{job}.md", **known, **values)
        replies: list[Reply] = []
        follow_up: str | None = GO_ON
        while follow_up:
            with self.off_the_clock():
                self.pace.wait()
            if not tally(session).replies:
                session, follow_up = str(uuid.uuid4()), prompt
            seconds = min(self.seconds_left, within - sum(reply.seconds for reply in replies))
            with self.budget.reserve(most, verifying=job == "verify") as allowance:
                flags, env = self._flags(agent, job, turns, schema), ENV | self.env
                profile = call.Profile(
                    agent.cli_name, flags, env, seconds, schema, allowance, session
                )
                reply = self._call(agent, job, profile, follow_up)
            most -= reply.cost_usd or 0.0
            replies.append(reply)
            follow_up = self._follow_up(job, replies) if reply.seconds < seconds else None
            turns = 1 if follow_up == ANSWER_NOW else turns
        if denied := tuple(denied_calls(replies)):
            self.say(f"{agent.name} was denied {', '.join(denied)}")
        if reply.failure in FATAL or (reply.failure == "crashed" and job in ("work", "verify")):
            raise HaltError(f"Cannot ask {agent.name}: {reply.problem}.")
        return reply._replace(cost_usd=cost_of(replies), denied=denied)

    def _follow_up(self, job: str, replies: list[Reply]) -> str | None:
        """What to say next in a conversation that has stopped, if it is worth going on with."""
        reply = replies[-1]
        if not (cause := reply.failure):
            return None
        times = sum(each.failure == cause for each in replies)
        if cause in FATAL:
            return GO_ON if self._waits_out(replies) else None
        if cause == "budget":  # it had only its share, and more may be free now
            return GO_ON if reply.cost_usd else None
        if times > SECOND_CHANCES.get(cause, 0) or (cause, reply.cost_usd) == ("crashed", 0):
            return None
        if cause == "max_turns":
            return None if job == "work" else ANSWER_NOW
        if cause == "bad_reply":  # advice in prose is still advice
            return None if job == "recover" and reply.text else call.correction(reply)
        return GO_ON

    def _waits_out(self, replies: list[Reply]) -> bool:
        if not (until := self.patient and self.pace.hold_back(replies, self.settings)):
            return False
        reply, seconds = replies[-1], until - time.time()
        cause = "rate limited" if reply.failure == "rate_limit" else reply.problem
        how_long = f"until {clock(until)}" if seconds > 60 else f"{seconds:.2g} s"
        self.say(f"{cause}, waiting {how_long}")
        return True

    def _flags(self, agent: Agent, job: str, turns: int, schema: Schema | None) -> list[str]:
        tools, edits = tools_for(agent, job, self.project.settings), job == "work"
        commands = [self.verify or "", *self._linters(job)]
        model = (self.model if edits else None) or self.settings["models"][job]
        # A slot has only what is committed, so the checkout's own agents are handed over.
        absent = agent.source == "project" and self.checkout is not None
        return [
            *call.agent_flags(agent.cli_name, tools, turns, schema),
            *permission_flags(self.project, edits, "Bash" in tools, commands, self.checkout),
            *override_flags(agent.cli_name, Path(agent.path), tools, absent),
            *(() if self.project_settings else call.NO_PROJECT_SETTINGS),
            *([f"--model={model}"] if model else []),
        ]

    def _saw_tool(self, tool: str) -> None:
        shown = redact(tool.replace(f"{self.project.root}/", ""))
        self.note("tool", tool=one_line(shown, MAX_TOOL_SHOWN))

    def _call(self, agent: Agent, job: str, profile: call.Profile, prompt: str) -> Reply:
        allowance, key = profile.budget_usd or 0.0, os.urandom(4).hex()
        if allowance < MIN_CALL_USD:
            return Reply("budget", cost_usd=0.0)
        if profile.timeout <= 0:
            return Reply("timeout", "no time was left for it", cost_usd=0.0)
        editing = {"editing": [agent.name, profile.session]} if job == "work" else {}
        about = {"agent": agent.name, "job": job, "session": profile.session}
        self.note("call", call=key, allowance=allowance, before=tally(profile.session), **about)
        silence, reply = self.settings["stall_minutes"] * 60, Reply("interrupted")
        try:
            with self.stage(agent.name, **editing):
                watched = profile._replace(silence=silence, on_tool=self._saw_tool)
                reply = call.call_once(self.project, watched, prompt)
        finally:
            self.budget.charge(reply, allowance)
            self.keep(agent=agent.name, prompt=prompt, **reply._asdict())
        self.note("spent", call=key, **figures_of(reply))
        self.pace.usage = self.pace.usage if reply.usage is None else reply.usage
        return reply

    def _linters(self, job: str) -> list[str]:
        return linters(self.project.root) if job == "work" else []

    def keep(self, **record: object) -> None:
        """Raw output goes to a log that stays out of git."""
        append_json(self.log, {"subject": self.subject, **record})


def briefing(project: Project, task: Task, research: bool = True) -> Fields:
    """What every agent is told about a task."""
    details = passages(task.fields["extra"])
    return {"task": task, "details": details, "digest": for_task(project, task) if research else ""}
