"""Waiting out a limit or an outage. What the API has told one agent holds for all."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from cub.base import process
from cub.model.reply import Reply
from cub.store.settings import Settings

MAY_PASS = ("usage_limit", "rate_limit", "api_error")
RESET_MARGIN_SECONDS = 2  # clocks differ


@dataclass
class Pace:
    last_start: float = 0.0  # a subscription's limit is waited out if it ends before this time
    note: Callable[..., None] = lambda event, **fields: None  # writes an event of the run
    closed_until: float = 0.0
    usage: float = 0.0

    def wait(self) -> None:
        """By the wall clock, which goes on while a laptop sleeps."""
        while (left := self.closed_until - time.time()) > 0:
            process.pause(min(left, 1))

    def hold_back(self, replies: list[Reply], settings: Settings) -> float | None:
        """Until the last reply's cause should be over, which is returned, if that is worth it."""
        reply, now = replies[-1], time.time()
        # Only failures in a row count: a night is long enough for several outages.
        worked = max((at for at, each in enumerate(replies) if each.cost_usd), default=0)
        retry = len(replies) - 1 - worked
        until: float = now + settings["rate_limit_wait_seconds"] * 2**retry
        if reply.failure == "usage_limit" and reply.resets_at and reply.resets_at > now:
            until = reply.resets_at + RESET_MARGIN_SECONDS
            if until > self.last_start:
                return None
        elif reply.failure not in MAY_PASS or retry >= settings["rate_limit_retries"]:
            return None
        if until > self.closed_until:
            self.note("waiting", wait_until=until, wait_cause=reply.problem)
            self.closed_until = until
        return until
