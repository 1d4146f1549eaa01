"""Calling agents for one piece of work, within its money, time and permissions."""

import itertools
import math
import os
import re
import sys
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

from cub.base import process
from cub.base.errors import CubError
from cub.base.files import append_json
from cub.base.render import render_text
from cub.base.schema import load_schema
from cub.catalog.agents import Agent
from cub.catalog.toolsets import headless_tools, override_flags, tools_in
from cub.model.call import NO_PROJECT_SETTINGS, agent_profile, call_model, find_claude
from cub.model.reply import Reply
from cub.research.digest import for_task
from cub.route.agents.router import AgentRouter
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.tasks.passages import passages
from cub.work.account import Budget
from cub.work.progress import Progress
from cub.work.verify import NO_BYTECODE

MIN_CALL_USD = 0.001
# After one of these, every later call would fail in the same way.
FATAL = ("no_claude", "login", "rate_limit")
# The run owns git's state and the tasks. These hold whatever the user's own settings allow.
FORBIDDEN = (
    *(f"Bash(git {verb}:*)" for verb in ("commit", "push", "stash", "switch", "checkout", "reset")),
    "Edit(./.cub/**)",
)


class HaltError(CubError):
    """No model can be asked, so the whole command stops."""


def require_claude() -> None:
    if not find_claude():
        raise HaltError("This needs Claude Code, and `claude` is not on PATH. Install it first.")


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

    @classmethod
    def hire(
        cls, project: Project, subject: str, usd: float, seconds: float, stream: TextIO, **more: Any
    ) -> "Crew":
        """A crew with a budget, a log and a line of progress of its own."""
        budget = Budget(usd)
        return cls(
            project, subject, budget, Progress(stream, budget), new_log(project), seconds, **more
        )

    @cached_property
    def router(self) -> AgentRouter:
        return AgentRouter(self.project)

    @property
    def settings(self) -> dict[str, Any]:
        section: dict[str, Any] = self.project.settings["run"]
        return section

    @property
    def seconds_left(self) -> float:
        return self.began + self.seconds - time.monotonic()

    def find(self, name: str) -> Agent:
        if agent := self.router.find(name if self.project_settings else f"cub:{name}"):
            return agent
        raise CubError(f"There is no agent named {name}. `cub agents list` shows them.")

    def ask(
        self,
        agent: Agent,
        job: str,
        *,
        checked: bool = False,
        most: float = math.inf,
        within: float = math.inf,
        **values: object,
    ) -> Reply:
        """Give an agent a job, which names its prompt, its turns and, if `checked`, its schema.

        It may use the money and the time that remain, or `most` dollars and `within` seconds if
        that is less. Limit whoever comes before the real work: one that hangs uses up both.
        """
        turns = self.settings["turns"][job]
        prompt = render_text(f"prompts/{job}.md", turns=turns, verify=self.verify, **values)
        wait = self.settings["rate_limit_wait_seconds"]
        for retry in itertools.count():
            limits = min(self.budget.left, most), min(self.seconds_left, within)
            reply = self._call(agent, job, prompt, checked, *limits)
            may_wait = self.patient and retry < self.settings["rate_limit_retries"]
            if reply.failure != "rate_limit" or not may_wait or wait >= self.seconds_left:
                break
            self.progress.say(f"{self.subject}: rate limited, waiting {wait:g} s")
            process.pause(wait)
            wait *= 2
        if reply.denied:
            denied = ", ".join(dict.fromkeys(reply.denied))
            self.progress.say(f"{self.subject}: {agent.name} was denied {denied}")
        if reply.failure in FATAL:
            raise HaltError(f"Cannot ask {agent.name}: {reply.problem}.")
        return reply

    def _call(
        self, agent: Agent, job: str, prompt: str, checked: bool, allowance: float, seconds: float
    ) -> Reply:
        if allowance < MIN_CALL_USD:
            return Reply("budget", cost_usd=0.0)
        if seconds <= 0:
            return Reply("timeout", "no time was left for it", cost_usd=0.0)
        settings = self.project.settings
        advises = job == "advise"
        tools = tools_in("research", settings) if advises else headless_tools(agent.tools, settings)
        # A user's agent may declare `Bash(git *)`, which the host reads as plain Bash.
        tools = [tool.partition("(")[0] for tool in tools]
        profile = agent_profile(
            agent.cli_name,
            tools=tools,
            turns=self.settings["turns"][job],
            budget_usd=allowance,
            timeout=seconds,
            schema=load_schema(job) if checked else None,
            flags=[
                *self._permissions(edits=job == "work", shell="Bash" in tools),
                *override_flags(agent.cli_name, Path(agent.path), tools),
                *(() if self.project_settings else NO_PROJECT_SETTINGS),
            ],
            env={"CUB_RUN_ACTIVE": "1", "CUB_PYTHON": sys.executable, **NO_BYTECODE, **self.env},
        )
        reply = Reply("interrupted")
        try:
            with self.progress.step(self.subject, agent.name):
                reply = call_model(self.project, profile, prompt)
        finally:
            self.budget.charge(reply, allowance)
            self.keep(agent=agent.name, prompt=prompt, **reply._asdict())
        return reply

    def _permissions(self, edits: bool, shell: bool) -> list[str]:
        """Only a worker may edit. With a shell, the verify command is allowed as well."""
        allowed = [
            *(_rules_for(self.verify) if shell and self.verify else []),
            *(self.settings["allowed_tools"] if edits or shell else []),
        ]
        return [
            *("--permission-mode", self.settings["permission_mode"] if edits else "dontAsk"),
            *("--disallowedTools", *FORBIDDEN, *([] if edits else ["Edit(./**)"])),
            *(["--allowedTools", *allowed] if allowed else []),
        ]

    def keep(self, **record: object) -> None:
        """Raw output goes to a log that stays out of git."""
        append_json(self.log, {"subject": self.subject, **record})


def _rules_for(command: str) -> list[str]:
    """The host checks each part of a compound command. Arguments may follow: one test, say."""
    parts = [part.strip() for part in re.split(r"&&|\|\|?|;|\n", command)]
    # A rule has no way to quote these, so they would end it early or widen it.
    return [f"Bash({part}:*)" for part in parts if part and not re.search(r"[()*]", part)]


def briefing(project: Project, task: Task, research: bool = True) -> Fields:
    """What every agent is told about a task."""
    details = passages(task.fields["extra"])
    return {"task": task, "details": details, "digest": for_task(project, task) if research else ""}
