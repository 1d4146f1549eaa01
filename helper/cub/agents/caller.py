"""Calling agents for one piece of work, within its money, time and permissions."""

import math
import os
import sys
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from cub.agents import call
from cub.agents.base import HaltError, Reply, Request, Role
from cub.agents.budget import MIN_CALL_USD, Budget, cost_of, denied_calls
from cub.agents.rate_limits import MAY_PASS, RateLimits
from cub.base.files import append_json
from cub.base.progress import Progress
from cub.base.render import render_text
from cub.base.schema import load_schema
from cub.base.times import clock
from cub.catalog.agents import EDITING_TOOLS, Agent
from cub.catalog.toolsets import headless_tools, tools_in
from cub.repo.detect import linters
from cub.repo.trees import Tree
from cub.store.project import Project
from cub.store.settings import Settings

# After one of these, every later call would fail in the same way.
FATAL = ("no_claude", "login", "refused", *MAY_PASS)
# How often a conversation is taken up again after each of these. A timeout here is a stall.
SECOND_CHANCES = {"max_turns": 1, "bad_reply": 1, "crashed": 2, "timeout": 1}
GO_ON = "You were interrupted. Go on where you were. Files may have changed meanwhile."
ANSWER_NOW = "Your turns are used up. Give your answer now, from what you have, and read no more."
GIT_FOR_WORKERS = ["git mv", "git rm", "git restore"]  # some conflicts need them
SEARCHING_TOOLS = ("Glob", "Grep")  # their definitions add 1,000 tokens to a conversation
CRITIC = "spec-critic"  # a reviewer, like whoever verifies
ENV = {"PYTHONDONTWRITEBYTECODE": "1", "CUB_RUN_ACTIVE": "1", "CUB_PYTHON": sys.executable}
NO_COLOUR = {"NO_COLOR": "1", "FORCE_COLOR": None, "CLICOLOR_FORCE": None}


def new_log(project: Project) -> Path:
    """Where a command keeps its agents' raw output. The stem names a run."""
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    return project.local / "runs" / f"{name}.jsonl"


@dataclass
class Caller:
    project: Project
    subject: str  # the task's id, or "plan"
    budget: Budget
    progress: Progress
    log: Path
    seconds: float
    verify: str | None = None  # a command that the user agreed to, which agents may run too
    env: Mapping[str, str | None] = field(default_factory=dict)
    patient: bool = True  # whether to wait for a rate limit to pass
    project_settings: bool = True  # whether the project's `.claude` applies, its hooks included
    began: float = field(default_factory=time.monotonic)
    limits: RateLimits = field(default_factory=RateLimits)
    model: str | None = None  # the workers'
    verify_seconds: float = 0.0
    tree: Tree | None = None  # where the agents work, if not in the user's checkout
    worker: str | None = None  # the host for every job but reviewing, if not that of the settings
    reviewer: str | None = None

    @classmethod
    def alone(
        cls, project: Project, subject: str, usd: float, seconds: float, stream: TextIO, **more: Any
    ) -> "Caller":
        """One with a budget, a log and a line of progress of its own."""
        budget = Budget(usd)
        progress = Progress(stream, budget.described)
        return cls(project, subject, budget, progress, new_log(project), seconds, **more)

    @property
    def settings(self) -> Settings:
        section: Settings = self.project.settings["run"]
        return section

    @property
    def seconds_left(self) -> float:
        return self.began + self.seconds - time.monotonic()

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """For a wait that is not the agents' time."""
        began = time.monotonic()
        try:
            yield
        finally:
            self.began += time.monotonic() - began

    def say(self, text: str) -> None:
        self.progress.say(f"{self.subject}: {text}")

    def ask(
        self,
        agent: Agent,
        job: str,
        *,
        checked: bool = False,
        most: float = math.inf,
        within: float = math.inf,
        session: str | None = None,
        is_retry: bool = False,
        tree: Tree | None = None,
        **values: object,
    ) -> Reply:
        """Give an agent a job, which names its prompt, its turns and, if `checked`, its schema.

        It may use the money and the time that remain, or `most` dollars and `within` seconds if
        that is less. Limit whoever comes before the real work: one that hangs uses up both.
        A `session` is a conversation to go on with: after a break, or after a `failure`.
        """
        tree = tree or self.tree
        lint = linters(self._folder(tree)) if job == "work" and not (tree and tree.sandbox) else []
        role = self._role(agent, job, lint, tree)
        values |= {"turns": role.turns, "verify": self.verify, "linters": lint}
        prompt = render_text(f"prompts/{job}.md", sandbox=tree and tree.sandbox, **values)
        follow_up: str | None = render_text("prompts/retry.md", **values) if is_retry else GO_ON
        replies: list[Reply] = []
        while follow_up:
            with self.off_the_clock():
                self.limits.wait()
            if not call.tally(self.project, session).replies:
                session, follow_up = str(uuid.uuid4()), prompt
            seconds = min(self.seconds_left, within - sum(reply.seconds for reply in replies))
            with self._request(role, job, follow_up, tree, most, seconds) as request:
                schema = load_schema(job) if checked else None
                reply = self._call(agent, job, request._replace(session=session, schema=schema))
            most -= reply.cost_usd or 0.0
            replies.append(reply)
            follow_up = self._follow_up(job, replies) if reply.seconds < seconds else None
            role = role._replace(turns=1) if follow_up == ANSWER_NOW else role
        if denied := tuple(denied_calls(replies)):
            self.say(f"{agent.name} was denied {', '.join(denied)}")
        if reply.failure in FATAL or (reply.failure == "crashed" and job in ("work", "verify")):
            raise HaltError(f"Cannot ask {agent.name}: {reply.problem}.")
        return reply._replace(cost_usd=cost_of(replies), denied=denied)

    def _folder(self, tree: Tree | None) -> Path:
        return tree.root if tree else self.project.root

    @contextmanager
    def _request(
        self, role: Role, job: str, prompt: str, tree: Tree | None, most: float, seconds: float
    ) -> Iterator[Request]:
        """Its money is set aside, and its sandbox stands, until the block ends."""
        env = {**ENV, **NO_COLOUR, **self.env, **(tree.env if tree else {})}
        side = "reviewer" if job == "verify" or role.agent.name == CRITIC else "worker"
        with (
            self.budget.reserve(most, verifying=job == "verify") as usd,
            tree.wrapped(env) if tree else nullcontext() as wrapper,
        ):
            yield Request(
                role,
                prompt,
                self._folder(tree),
                seconds,
                model=(self.model if role.may_edit else None) or self.settings["models"][job],
                budget_usd=usd,
                env=env,
                silence=max(self.settings["stall_minutes"] * 60, 2 * self.verify_seconds),
                sandbox=wrapper,
                verify_seconds=self.verify_seconds,
                host=getattr(self, side) or self.settings[side],
            )

    def _role(self, agent: Agent, job: str, lint: list[str], tree: Tree | None) -> Role:
        settings, edits = self.project.settings, job == "work"
        advises = job == "advise"
        tools = tools_in("research", settings) if advises else headless_tools(agent.tools, settings)
        # A user's agent may declare `Bash(git *)`, which the host reads as plain Bash.
        tools = [tool.partition("(")[0] for tool in tools]
        tools = [tool for tool in tools if edits or tool not in EDITING_TOOLS]
        if tree and tree.sandbox and "Bash" in tools:  # where `find` and `grep` need no permission
            tools = [tool for tool in tools if tool not in SEARCHING_TOOLS]
        commands = [self.verify or "", *lint, *GIT_FOR_WORKERS * edits]
        turns = self.settings["turns"][job]
        checkout = tree.repo.project.root if tree else None
        return Role(agent, tools, turns, edits, commands, checkout, self.project_settings)

    def _follow_up(self, job: str, replies: list[Reply]) -> str | None:
        """What to say next in a conversation that has stopped, if it is worth going on with."""
        reply = replies[-1]
        waits = (reply.extra_usage or reply.failure in FATAL) and self._waits_out(replies)
        if not (cause := reply.failure):
            return None
        times = sum(each.failure == cause for each in replies)
        if cause in FATAL:
            return GO_ON if waits else None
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
        if not (until := self.patient and self.limits.hold_back(replies, self.settings)):
            return False
        reply, seconds = replies[-1], until - time.time()
        cause = "rate limited" if reply.failure == "rate_limit" else reply.problem
        how_long = f"until {clock(until)}" if seconds > 60 else f"{seconds:.2g} s"
        self.say(f"{cause or 'more would be paid extra usage'}, waiting {how_long}")
        return True

    def _call(self, agent: Agent, job: str, request: Request) -> Reply:
        if (allowance := request.budget_usd or 0.0) < MIN_CALL_USD:
            return Reply("budget", cost_usd=0.0, host=request.host)
        if request.timeout <= 0:
            return Reply("timeout", "no time was left for it", cost_usd=0.0, host=request.host)
        reply = Reply("interrupted")
        try:
            with self.progress.step(self.subject, agent.name):
                reply = self.send(agent, job, request)
        finally:
            self.budget.charge(reply, allowance)
            self.keep(agent=agent.name, prompt=request.prompt, **reply._asdict())
        self.limits.shares |= {} if reply.usage is None else {reply.host: reply.usage}
        return reply

    def send(self, agent: Agent, job: str, request: Request) -> Reply:
        """A run puts its journal around this."""
        return call.call_once(self.project, request)

    def keep(self, **record: object) -> None:
        """Raw output goes to a log that stays out of git."""
        append_json(self.log, {"subject": self.subject, **record})
