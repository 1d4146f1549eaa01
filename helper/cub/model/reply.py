"""What a model call came to, read from the output of `claude -p`."""

import json
import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from cub.base.process import Finished
from cub.base.schema import violation

Cause = Literal[
    "no_claude", "login", "rate_limit", "api_error", "timeout",
    "max_turns", "budget", "bad_reply", "crashed", "interrupted",
]  # fmt: skip
Schema = dict[str, Any]

MAX_DETAIL = 300
MAX_JSON_STARTS = 200
CAUSE_BY_STATUS: dict[int, Cause] = {
    401: "login",
    403: "login",
    429: "rate_limit",
    529: "rate_limit",
}
CAUSE_BY_REASON: dict[str, Cause] = {
    "api_error": "api_error",
    "max_turns": "max_turns",
    "budget_exhausted": "budget",
    "structured_output_retry_exhausted": "bad_reply",
}
WORDING: dict[Cause, str] = {
    "no_claude": "there is no `claude` to run",
    "login": "the login failed; run `claude auth login`",
    "rate_limit": "the API is rate limited or overloaded",
    "api_error": "the API gave an error",
    "timeout": "the model call timed out",
    "max_turns": "the agent ran out of turns",
    "budget": "the budget ran out",
    "bad_reply": "the model's reply was invalid",
    "crashed": "`claude` failed",
    "interrupted": "the call was interrupted",
}
TOKEN_KINDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Reply(NamedTuple):
    failure: Cause | None = None
    detail: str = ""
    text: str = ""
    value: Any = None  # the JSON that met the schema
    cost_usd: float | None = None  # None when the call was cut off before it could say
    tokens: int | None = None
    seconds: float = 0.0
    denied: tuple[str, ...] = ()  # the tool calls that the host refused

    @property
    def problem(self) -> str:
        """The failure, as a clause for the user."""
        if not self.failure:
            return ""
        return WORDING[self.failure] + (f" ({self.detail})" if self.detail else "")


def read_reply(done: Finished, schema: Schema | None) -> Reply:
    if done.code is None:
        return Reply("timeout", f"after {done.seconds:.1f} s", seconds=done.seconds)
    result = _result(done.out)
    if result is None:
        # Exit 1 without JSON is a refused flag or agent, before any request was made.
        cost = 0.0 if done.code == 1 else None
        detail = _clip(done.err or done.out or f"exit {done.code}, no output")
        return Reply("crashed", detail, cost_usd=cost, seconds=done.seconds)
    usage = (result.get("modelUsage") or {}).values()
    reply = Reply(
        text=str(result.get("result") or ""),
        cost_usd=result.get("total_cost_usd"),
        tokens=sum(model.get(kind, 0) for model in usage for kind in TOKEN_KINDS),
        seconds=done.seconds,
        denied=tuple(map(_denial, result.get("permission_denials") or [])),
    )
    # The host says `subtype: success` for API errors too, so that field is never read.
    if done.code or result.get("is_error"):
        detail = reply.text or "; ".join(map(str, result.get("errors") or []))
        return reply._replace(failure=_cause(result), detail=_clip(detail), text="")
    if schema is None:
        return reply
    value = result.get("structured_output") or json_in(reply.text)
    problem = "it holds no JSON object" if value is None else violation(value, schema)
    if problem:
        return reply._replace(failure="bad_reply", detail=problem)
    return reply._replace(value=value)


def _result(output: str) -> dict[str, Any] | None:
    """The host's result object. A verbose host prints every message, with the result last."""
    with suppress(ValueError, LookupError, RecursionError):
        printed = json.loads(output)
        result = printed[-1] if isinstance(printed, list) else printed
        return result if isinstance(result, dict) else None
    return None


def _cause(result: dict[str, Any]) -> Cause:
    if result.get("api_error") == "no_credential" or "/login" in str(result.get("result")):
        return "login"
    by_reason = CAUSE_BY_REASON.get(result.get("terminal_reason", ""), "crashed")
    return CAUSE_BY_STATUS.get(result.get("api_error_status", 0), by_reason)


def _denial(denial: dict[str, Any]) -> str:
    given = denial.get("tool_input") or {}
    return _clip(f"{denial.get('tool_name')}({given.get('command') or given.get('file_path', '')})")


def _clip(text: str) -> str:
    return " ".join(text.split())[:MAX_DETAIL]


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
