"""What cub asks of any coding agent, and what it gets back."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from cub.base.errors import CubError
from cub.base.process import Finished
from cub.base.redact import PRINTED
from cub.base.text import one_line
from cub.catalog.agents import Agent

if TYPE_CHECKING:  # routing does without the sandbox
    from cub.sandbox.box import Wrapper

Cause = Literal[
    "no_claude", "login", "rate_limit", "usage_limit", "refused", "api_error", "timeout",
    "max_turns", "budget", "too_long", "bad_request", "bad_reply", "crashed", "interrupted",
]  # fmt: skip
Schema = dict[str, Any]

USUAL_HOST = "claude"
EXIT_SECONDS = 5  # after its result, in which a host writes its totals and runs its last hooks
MAX_DETAIL = 300
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
NO_EXTRA_USAGE = "more would be paid extra usage, which run.extra_usage allows"
CAUSE_BY_STATUS: dict[int, Cause] = {
    400: "bad_request",
    401: "login",
    402: "refused",
    403: "login",
    404: "refused",  # an unknown model
    429: "rate_limit",
    529: "rate_limit",
}
WORDING: dict[Cause, str] = {
    "no_claude": "there is no `{host}` to run",
    "login": "the login failed",
    "rate_limit": "the API is rate limited or overloaded",
    "usage_limit": "the subscription's limit is reached",
    "refused": "the API refuses the call",
    "bad_request": "the API refused this request",
    "too_long": "the prompt is too long",
    "api_error": "the API gave an error",
    "timeout": "the model call timed out",
    "max_turns": "the agent ran out of turns",
    "budget": "the budget ran out",
    "bad_reply": "the model's reply was invalid",
    "crashed": "`{host}` failed",
    "interrupted": "the call was interrupted",
}


class HaltError(CubError):
    """Through no fault of the task, work cannot go on. The whole command stops."""


class Role(NamedTuple):
    """An agent's file, and what it may do in one job."""

    agent: Agent
    tools: Sequence[str]
    turns: int
    may_edit: bool = False
    commands: Sequence[str] = ()  # which it may run without a sandbox, with further arguments too
    checkout: Path | None = None  # the user's project, when it works in a copy of that
    project_settings: bool = True  # whether the project's own settings and hooks for it apply


class Request(NamedTuple):
    role: Role | str  # or only instructions, for a small model that sees nothing but the prompt
    prompt: str
    folder: Path
    timeout: float
    schema: Schema | None = None
    model: str | None = None
    budget_usd: float | None = None
    session: str | None = None  # a conversation to begin, or to go on with if it has begun
    env: Mapping[str, str | None] = {}
    silence: float = math.inf  # how long it may print nothing
    on_tool: Callable[[str], None] | None = None
    sandbox: "Wrapper | None" = None  # for all that it runs. It may then run anything.
    verify_seconds: float = 0.0  # how long the tests take, which its shell must wait out
    host: str = USUAL_HOST  # the program that answers


class Reply(NamedTuple):
    failure: Cause | None = None
    detail: str = ""
    text: str = ""
    value: Any = None  # the JSON that met the schema
    cost_usd: float | None = None  # None when the call was cut off before it could say
    tokens: int | None = None
    seconds: float = 0.0
    denied: tuple[str, ...] = ()  # the tool calls that the host refused
    ceiling_usd: float | None = None  # in place of an unknown cost: the most that it can be
    usage: float | None = None  # the share used of a subscription's window
    resets_at: float | None = None  # when the limit that it has met ends
    model: str | None = None  # as the host names it
    extra_usage: bool = False  # any further request would be paid for, beyond the subscription
    is_estimate: bool = False  # the cost is reckoned from tokens, as the host tells none
    host: str = USUAL_HOST

    @property
    def problem(self) -> str:
        """The failure, as a clause for the user."""
        if not self.failure:
            return ""
        wording = WORDING[self.failure].format(host=self.host)
        if self.failure == "crashed" and self.detail:
            return f"{wording}.{PRINTED}{self.detail}"
        return wording + (f" ({self.detail})" if self.detail else "")


def without_result(reply: Reply, done: Finished) -> Reply:
    if reply.extra_usage:
        return reply._replace(failure="usage_limit", detail=NO_EXTRA_USAGE)
    if done.code is None:
        return reply._replace(failure="timeout", detail=f"after {done.seconds:.1f} s")
    # Exit 1 without output is a refused flag or agent, before any request was made.
    cost = 0.0 if done.code == 1 and not done.out else None
    detail = one_line(done.err or f"exit {done.code}, with no result", MAX_DETAIL)
    return reply._replace(failure="crashed", detail=detail, cost_usd=cost)


class Tally(NamedTuple):
    """A conversation so far. Its totals are written when the agent exits, and go on from there."""

    replies: int = 0
    cost_usd: float = 0.0
    tokens: int = 0
    exits: int = 0
    ceiling_usd: float = 0.0  # the most that all its replies can have cost
    is_estimate: bool = False

    def added_to(self, reply: Reply, before: "Tally") -> Reply:
        """The reply of a call that ended without a result, with what is known of its cost."""
        if self.exits > before.exits and self.replies > before.replies:
            cost, tokens = self.cost_usd - before.cost_usd, self.tokens - before.tokens
            return reply._replace(cost_usd=cost, tokens=tokens, is_estimate=self.is_estimate)
        return reply._replace(ceiling_usd=self.ceiling_usd - before.ceiling_usd)


class Backend(Protocol):
    def find(self) -> str | None:
        """The program, if it is installed."""

    def require(self, folder: Path, settings: Mapping[str, Any], is_sandboxed: bool) -> None:
        """Raise a HaltError if it is known already that no call can work."""

    def call(self, request: Request, settings: Mapping[str, Any]) -> Reply:
        """A failure is in the reply, and is never raised. `settings` are those under `run`."""

    def tally(self, session: str | None, settings: Mapping[str, Any]) -> Tally:
        """What is on disk of a conversation, which outlasts a kill."""
