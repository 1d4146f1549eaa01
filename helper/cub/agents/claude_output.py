"""Following `claude -p` line by line, and what its call came to."""

import json
import re
from contextlib import suppress
from typing import Any

from cub.agents.answers import checked
from cub.agents.base import (
    CAUSE_BY_STATUS,
    EXIT_SECONDS,
    MALFORMED,
    MAX_DETAIL,
    Cause,
    Reply,
    Request,
    Tally,
    without_result,
)
from cub.agents.claude_transcript import tokens_in
from cub.base.process import Finished
from cub.base.schema import violation
from cub.base.text import one_line

ANSWER_TOOL = "StructuredOutput"
GATE_DENIAL = "cub's research gate"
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
        with suppress(*MALFORMED):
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
            return without_result(reply, done)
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
        return checked(reply, schema, result.get("structured_output"))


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
