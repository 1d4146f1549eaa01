"""Following `codex exec` through its session file, which has the tokens that its events lack.

Codex has no cap on money or turns, and no switch against paid credits, so this also stops it.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from cub.agents import base
from cub.agents.answers import checked, json_in
from cub.agents.base import MALFORMED, Cause, Reply, Request, Role, Tally
from cub.agents.codex_home import session_file
from cub.base.process import Finished
from cub.base.text import one_line

# Dollars for a million tokens: the dearest of the models that Codex 0.177 offers, whose input
# costs this much when it is written to the cache.
CEILING_PRICES = {"input": 12.5, "cached_input": 1, "output": 50}
# Codex tells of a window only as its next request leaves, which at 100 would be a paid one.
LAST_FREE_PERCENT = 99
CAUSE_BY_KIND: dict[str, Cause] = {
    "usage_limit_exceeded": "usage_limit",
    "server_overloaded": "rate_limit",
    "unauthorized": "login",
    "model_not_found": "refused",
    "context_window_exceeded": "too_long",
    "bad_request": "bad_request",
    "cyber_policy": "bad_request",
}


def tally(session: str | None, settings: Mapping[str, Any]) -> Tally:
    total, file = Tally(), session_file(session)
    for kind, content in _records(file.read_bytes() if file else b""):
        if kind == "token_usage_record":
            total = _plus(total, content, settings["prices"])
    return total


def _records(lines: bytes) -> Iterator[tuple[str, dict[str, Any]]]:
    for line in lines.splitlines():
        with suppress(*MALFORMED):
            record = json.loads(line)
            yield record["payload"].get("type", record["type"]), record["payload"]


def _plus(total: Tally, record: dict[str, Any], prices: Mapping[str, Any]) -> Tally:
    """Each reply is on disk at once, so it counts as an exit too."""
    price, usage = prices.get(record.get("model", ""), CEILING_PRICES), record["usage"]
    given, cached, written = (usage[f"{kind}_tokens"] for kind in CEILING_PRICES)
    cost = (given - cached) * price["input"] + cached * price["cached_input"]
    cost = total.cost_usd + (cost + written * price["output"]) / 1e6
    replies = total.replies + 1
    return Tally(replies, cost, total.tokens + given + written, replies, is_estimate=True)


class CodexOutput:
    def __init__(self, session: str, request: Request, settings: Mapping[str, Any]) -> None:
        self._session, self._request, self._settings = session, request, settings
        self._offset = file.stat().st_size if (file := session_file(session)) else 0
        self._spent, self._reply = Tally(), Reply(model=request.model)
        self._result: dict[str, Any] | None = None
        self._has_called = self._goes_on = False  # a tool call, which another request follows

    def read(self, line: str) -> None:
        with suppress(*MALFORMED):
            event = json.loads(line)
            if event["type"] == "item.started" and (tell := self._request.on_tool):
                command, changes = event["item"].get("command"), event["item"].get("changes")
                tell(f"Bash({command})" if command else f"Edit({changes[0]['path']})")

    def patience(self) -> float:
        """How long a silence to put up with, which is none once it must stop."""
        self._catch_up()
        if self._result:
            return min(base.EXIT_SECONDS, self._request.silence)
        must_stop = self._goes_on and (self._reply.extra_usage or self._overrun())
        return 0 if must_stop else self._request.silence

    def _overrun(self) -> Cause | None:
        role, cap = self._request.role, self._request.budget_usd
        if self._spent.cost_usd >= (math.inf if cap is None else cap):
            return "budget"
        return "max_turns" if isinstance(role, Role) and self._spent.replies >= role.turns else None

    def _new_lines(self) -> bytes:
        if not (file := session_file(self._session)):
            return b""
        with file.open("rb") as stream:
            stream.seek(self._offset)
            whole, end, _ = stream.read().rpartition(b"\n")
        self._offset += len(whole + end)
        return whole

    def _catch_up(self) -> None:
        for kind, content in _records(self._new_lines()):
            if kind.endswith("_call"):
                self._has_called = True
            elif kind == "token_usage_record":
                self._spent = _plus(self._spent, content, self._settings["prices"])
                self._reply = self._reply._replace(model=content.get("model"))
                self._goes_on, self._has_called = self._has_called, False
            elif kind == "token_count" and content.get("rate_limits"):
                self._read_limits(content["rate_limits"])
            elif kind == "task_complete":
                self._result = content

    def _read_limits(self, limits: dict[str, Any]) -> None:
        if windows := [limits[name] for name in ("primary", "secondary") if limits.get(name)]:
            full = [each for each in windows if each["used_percent"] >= LAST_FREE_PERCENT]
            has_credits = (limits.get("credits") or {}).get("has_credits")
            self._reply = self._reply._replace(
                usage=max(each["used_percent"] for each in windows) / 100,
                resets_at=max((each.get("resets_at") or 0 for each in full), default=None),
                extra_usage=bool(full and has_credits) and not self._settings["extra_usage"],
            )

    def reply(self, done: Finished) -> Reply:
        self._catch_up()
        spent = self._spent
        known = self._reply._replace(
            seconds=done.seconds,
            cost_usd=spent.cost_usd,
            tokens=spent.tokens,
            is_estimate=spent.is_estimate,
        )
        if self._result is None:
            if self._goes_on and not known.extra_usage and (cause := self._overrun()):
                return known._replace(failure=cause)
            return base.without_result(known, done)._replace(cost_usd=spent.cost_usd)
        if error := self._result.get("error"):
            detail = one_line(error["message"], base.MAX_DETAIL)
            advice = "; run `codex login`" * ((cause := _cause(error)) == "login")
            return known._replace(failure=cause, detail=detail + advice)
        text = self._result.get("last_agent_message") or ""
        cost = spent.cost_usd if spent.replies else None  # an answer is never free
        given = self._request.schema and _without_nulls(json_in(text))
        return checked(known._replace(text=text, cost_usd=cost), self._request.schema, given)


def _cause(error: dict[str, Any]) -> Cause:
    """What Codex has no name for is mostly a broken connection, and so no fault of a task."""
    if error["message"].startswith("Quota exceeded"):  # which no waiting ends
        return "refused"
    if isinstance(kind := error.get("codex_error_info"), dict):
        [facts] = kind.values()
        return base.CAUSE_BY_STATUS.get(facts.get("http_status_code"), "api_error")
    return CAUSE_BY_KIND.get(str(kind), "api_error")


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
