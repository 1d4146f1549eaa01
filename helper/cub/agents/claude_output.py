"""Following `claude -p` line by line, and what its call came to."""

import json
import re
from contextlib import suppress
from typing import Any

from cub.agents.base import Cause, Reply, Request, Tally
from cub.agents.claude_transcript import tokens_in
from cub.base.process import Finished
from cub.base.schema import violation
from cub.base.text import one_line

ANSWER_TOOL = "StructuredOutput"
GATE_DENIAL = "cub's research gate"
EXIT_SECONDS = 5  # after its result, in which it writes its totals and runs its last hooks
MAX_DETAIL = 300
MAX_JSON_STARTS = 200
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
CAUSE_BY_REASON: dict[str, Cause] = {
    "api_error": "api_error",
    "max_turns": "max_turns",
    "budget_exhausted": "budget",
    "structured_output_retry_exhausted": "bad_reply",
}
# Low credit, a spending cap and Bedrock's unknown model come as a 400, like a fault of one
# request. Only the text tells.
_OF_EVERY_REQUEST = re.compile(r"(?i)credit|billing|spend|quota|usage limit|model (id|.*invalid)")
_CLOUD_LOGIN = re.compile(r"(?i)\baws|bedrock|google|gcloud|vertex|azure|foundry")


class Output:
    def __init__(self, request: Request, may_pay: bool) -> None:
        self._request, self._may_pay = request, may_pay
        self._result: dict[str, Any] | None = None
        self._answer: Any = None  # the host drops it when its request crosses the budget
        self._gated: set[str] = set()  # the calls that only had to wait for some reading
        self._limits = Reply()
        self._model = request.model

    def read(self, line: str) -> None:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            event = json.loads(line)
            if event["type"] == "result":
                self._result = event
            elif event.get("subtype") == "init":
                self._model = str(event["model"])
            elif event["type"] == "rate_limit_event":
                self._read_limit(event["rate_limit_info"])
            for block in event["message"]["content"]:
                self._read_block(block)

    def patience(self) -> float:
        """How long a silence to put up with. The host has no switch against extra usage."""
        if self._result:
            return min(EXIT_SECONDS, self._request.silence)
        return 0 if self._limits.extra_usage else self._request.silence

    def _read_limit(self, limit: dict[str, Any]) -> None:
        windows = [limit, *(limit.get("unifiedWindows") or {}).values()]
        shares = [window["utilization"] for window in windows if "utilization" in window]
        usage = max(shares, default=self._limits.usage)
        is_next = (usage or 0) >= 1 and str(limit.get("overageStatus")).startswith("allowed")
        extra = bool(limit.get("isUsingOverage") or is_next) and not self._may_pay
        resets_at = limit.get("resetsAt") if extra or limit["status"] == "rejected" else None
        self._limits = Reply(usage=usage, resets_at=resets_at, extra_usage=extra)

    def _read_block(self, block: dict[str, Any]) -> None:
        if block["type"] == "tool_result" and GATE_DENIAL in str(block.get("content")):
            self._gated.add(block["tool_use_id"])
        elif block["type"] == "tool_use" and block["name"] == ANSWER_TOOL:
            self._answer = block["input"]
        elif block["type"] == "tool_use" and self._request.on_tool:
            self._request.on_tool(_described(block["name"], block["input"]))

    def reply(self, done: Finished, before: Tally) -> Reply:
        """`before` is the conversation that it went on with, which the host's totals include."""
        reply = self._limits._replace(seconds=done.seconds, model=self._model)
        if (result := self._result) is None:
            return _without_result(reply, done)
        total, denials = result.get("total_cost_usd"), result.get("permission_denials") or []
        reply = reply._replace(
            text=str(result.get("result") or ""),
            cost_usd=total and max(0.0, total - before.cost_usd),
            tokens=max(0, tokens_in(result) - before.tokens),
            denied=tuple(
                one_line(_described(each.get("tool_name"), each.get("tool_input")), MAX_DETAIL)
                for each in denials
                if each.get("tool_use_id") not in self._gated
            ),
        )
        schema = self._request.schema
        # The host says `subtype: success` for API errors too, so that field is never read.
        if result.get("is_error") or done.code == 1:
            if schema and self._answer is not None and not violation(self._answer, schema):
                return reply._replace(value=self._answer)
            return _failed(reply, result)
        if schema is None:
            return reply
        value = result.get("structured_output") or json_in(reply.text)
        if problem := "it holds no JSON object" if value is None else violation(value, schema):
            return reply._replace(failure="bad_reply", detail=problem)
        return reply._replace(value=value)


def _without_result(reply: Reply, done: Finished) -> Reply:
    if reply.extra_usage:
        return reply._replace(failure="usage_limit", detail=NO_EXTRA_USAGE)
    if done.code is None:
        return reply._replace(failure="timeout", detail=f"after {done.seconds:.1f} s")
    # Exit 1 without output is a refused flag or agent, before any request was made.
    cost = 0.0 if done.code == 1 and not done.out else None
    detail = one_line(done.err or f"exit {done.code}, with no result", MAX_DETAIL)
    return reply._replace(failure="crashed", detail=detail, cost_usd=cost)


def _failed(reply: Reply, result: dict[str, Any]) -> Reply:
    detail = one_line(reply.text or "; ".join(map(str, result.get("errors") or [])), MAX_DETAIL)
    if (cause := _cause(result)) == "login" and not _CLOUD_LOGIN.search(reply.text):
        detail += "; run `claude auth login`"
    return reply._replace(failure=cause, detail=detail, text="")


def _cause(result: dict[str, Any]) -> Cause:
    status, text = result.get("api_error_status", 0), str(result.get("result"))
    if result.get("api_error") == "usage_limit_reached":
        return "usage_limit"
    if result.get("api_error") == "no_credential" or "/login" in text:
        return "login"
    if result.get("terminal_reason") == "prompt_too_long":
        return "too_long"
    if status == 400 and _OF_EVERY_REQUEST.search(text):
        return "refused"
    by_reason = CAUSE_BY_REASON.get(result.get("terminal_reason", ""), "crashed")
    return CAUSE_BY_STATUS.get(status, by_reason)


def _described(tool: str, given: dict[str, Any] | None) -> str:
    given = given or {}
    return f"{tool}({given.get('command') or given.get('file_path') or given.get('pattern', '')})"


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
