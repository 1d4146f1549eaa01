"""What a model call came to, read from the output of `claude -p`."""

import json
import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from cub.base.process import Finished
from cub.base.schema import violation
from cub.base.text import one_line
from cub.model.stream import Stream, described
from cub.model.transcript import Tally, tokens_in

Cause = Literal[
    "no_claude", "login", "rate_limit", "usage_limit", "refused", "api_error", "timeout",
    "max_turns", "budget", "too_long", "bad_request", "bad_reply", "crashed", "interrupted",
]  # fmt: skip
Schema = dict[str, Any]

MAX_DETAIL = 300
MAX_JSON_STARTS = 200
CAUSE_BY_STATUS: dict[int, Cause] = {
    400: "bad_request",
    401: "login",
    402: "refused",
    403: "login",
    404: "refused",  # an unknown model
    429: "rate_limit",
    529: "rate_limit",
}
CAUSE_BY_REASON: dict[str, Cause] = {
    "api_error": "api_error",
    "max_turns": "max_turns",
    "budget_exhausted": "budget",
    "structured_output_retry_exhausted": "bad_reply",
}
# Low credit and a spending cap come as a 400, like a fault of one request. Only the text tells.
_NO_MONEY = re.compile(r"credit|billing|spend|quota|usage limit", re.IGNORECASE)
WORDING: dict[Cause, str] = {
    "no_claude": "there is no `claude` to run",
    "login": "the login failed; run `claude auth login`",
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
    "crashed": "`claude` failed",
    "interrupted": "the call was interrupted",
}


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
    resets_at: float | None = None  # when the limit that stopped it ends

    @property
    def problem(self) -> str:
        """The failure, as a clause for the user."""
        if not self.failure:
            return ""
        return WORDING[self.failure] + (f" ({self.detail})" if self.detail else "")


def read_reply(done: Finished, schema: Schema | None, stream: Stream, before: Tally) -> Reply:
    """`before` is the conversation that the call went on with, which the host's totals include."""
    if done.code is None:
        return Reply("timeout", f"after {done.seconds:.1f} s", seconds=done.seconds)
    result = _result(done.out)
    if result is None:
        # Exit 1 without output is a refused flag or agent, before any request was made.
        cost = 0.0 if done.code == 1 and not done.out else None
        detail = one_line(done.err or f"exit {done.code}, with no result", MAX_DETAIL)
        return Reply("crashed", detail, cost_usd=cost, seconds=done.seconds)
    total = result.get("total_cost_usd")
    reply = Reply(
        text=str(result.get("result") or ""),
        cost_usd=total and max(0.0, total - before.cost_usd),
        tokens=max(0, tokens_in(result) - before.tokens),
        seconds=done.seconds,
        denied=tuple(
            one_line(described(denial.get("tool_name"), denial.get("tool_input") or {}), MAX_DETAIL)
            for denial in result.get("permission_denials") or []
            if denial.get("tool_use_id") not in stream.gated
        ),
        usage=stream.usage,
        resets_at=stream.resets_at,
    )
    # The host says `subtype: success` for API errors too, so that field is never read.
    if done.code or result.get("is_error"):
        if schema and stream.answer is not None and not violation(stream.answer, schema):
            return reply._replace(value=stream.answer)
        detail = reply.text or "; ".join(map(str, result.get("errors") or []))
        return reply._replace(failure=_cause(result), detail=one_line(detail, MAX_DETAIL), text="")
    if schema is None:
        return reply
    value = result.get("structured_output") or json_in(reply.text)
    problem = "it holds no JSON object" if value is None else violation(value, schema)
    if problem:
        return reply._replace(failure="bad_reply", detail=problem)
    return reply._replace(value=value)


def cut_off(reply: Reply, before: Tally, after: Tally) -> Reply:
    """The reply of a call that ended without a result, with what its transcript adds."""
    if after.exits > before.exits and after.replies > before.replies:
        cost, tokens = after.cost_usd - before.cost_usd, after.tokens - before.tokens
        return reply._replace(cost_usd=cost, tokens=tokens)
    return reply._replace(ceiling_usd=after.ceiling_usd - before.ceiling_usd)


def _result(output: str) -> dict[str, Any] | None:
    """The host's result object, which is the last of its kind among the lines."""
    for line in reversed(output.split("\n")):
        with suppress(ValueError, RecursionError):
            if isinstance(printed := json.loads(line), dict) and printed.get("type") == "result":
                return printed
    return None


def _cause(result: dict[str, Any]) -> Cause:
    if result.get("api_error") == "usage_limit_reached":
        return "usage_limit"
    if result.get("api_error") == "no_credential" or "/login" in str(result.get("result")):
        return "login"
    if result.get("terminal_reason") == "prompt_too_long":
        return "too_long"
    if result.get("api_error_status") == 400 and _NO_MONEY.search(str(result.get("result"))):
        return "refused"
    by_reason = CAUSE_BY_REASON.get(result.get("terminal_reason", ""), "crashed")
    return CAUSE_BY_STATUS.get(result.get("api_error_status", 0), by_reason)


def json_in(text: str) -> dict[str, Any] | None:
    """The last JSON object in a model's text, be it bare, fenced or among prose."""
    # NaN would pass every bound of a schema.
    decoder = json.JSONDecoder(parse_constant=lambda _: None)
    found, end = None, 0
    for start in [match.start() for match in re.finditer(r'\{\s*"', text)][:MAX_JSON_STARTS]:
        if start >= end:
            with suppress(ValueError, RecursionError):
                found, end = decoder.raw_decode(text, start)
    return found
