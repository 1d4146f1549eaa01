"""Calling agents for a run's task, with each call in the journal before it is made."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cub.agents import call
from cub.agents.base import Reply, Request
from cub.agents.caller import Caller
from cub.base.redact import redact
from cub.base.text import one_line
from cub.catalog.agents import Agent
from cub.route.agents.router import AgentRouter
from cub.run.journal import Journal
from cub.run.state import CallState, TaskState

MAX_TOOL_SHOWN = 120


@dataclass(kw_only=True)
class TaskCaller(Caller):
    journal: Journal
    task: TaskState
    router: AgentRouter

    def _doing(self, name: str, tool: str | None = None) -> None:
        self.task.doing, self.task.tool = name, tool
        self.journal.note(self.task, "doing")

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """For a check. A slow one is no fault of the agents, and has its own limit."""
        self._doing(name)
        with self.off_the_clock(), self.progress.step(self.subject, name):
            yield

    def send(self, agent: Agent, job: str, request: Request) -> Reply:
        def saw(tool: str) -> None:
            shown = redact(tool.replace(f"{request.folder}/", ""))
            self._doing(agent.name, one_line(shown, MAX_TOOL_SHOWN))

        before = call.tally(self.project, request.session)
        terms = request.session, request.budget_usd or 0.0, before
        made = CallState(os.urandom(4).hex(), self.subject, agent.name, job, *terms)
        if job == "work":
            self.task.editing = [agent.name, request.session or ""]
        self._doing(agent.name)
        self.journal.save(made, "call")
        reply = super().send(agent, job, request._replace(on_tool=saw))
        end_call(self.journal, made, reply)
        return reply


def end_call(journal: Journal, made: CallState, reply: Reply) -> None:
    made.cost_usd, made.ceiling_usd, made.is_open = reply.cost_usd, reply.ceiling_usd, False
    made.tokens, made.denied, made.is_estimate = reply.tokens, reply.denied, reply.is_estimate
    journal.save(made, "spent")
