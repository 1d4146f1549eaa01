"""Waiting out a limit or an outage. What the API has told one agent holds for all."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cub.agents.base import HaltError, Reply
from cub.base import process
from cub.store.settings import Settings

MAY_PASS = ("usage_limit", "rate_limit", "api_error")
RESET_MARGIN_SECONDS = 2  # clocks differ


@dataclass
class RateLimits:
    last_start: float = 0.0  # a subscription's limit is waited out if it ends before this time
    on_wait: Callable[[float, str], None] = lambda until, cause: None
    closed_until: float = 0.0
    shares: dict[str, float] = field(default_factory=dict)  # of each host's subscription
    is_exhausted: bool = False  # for longer than cub will wait, and going on would be paid for

    @property
    def usage(self) -> float:
        return max([0.0, *self.shares.values()])

    def wait(self) -> None:
        """By the wall clock, which goes on while a laptop sleeps."""
        while (left := self.closed_until - time.time()) > 0:
            process.pause(min(left, 1))
        if self.is_exhausted:
            raise HaltError(
                "The subscription's limit is reached, and more would be paid extra usage. "
                "Go on after its reset, or set run.extra_usage in .cub/settings.local.json."
            )

    def hold_back(self, replies: list[Reply], settings: Settings) -> float | None:
        """Until the last reply's cause should be over, which is returned, if that is worth it."""
        reply, now = replies[-1], time.time()
        # Only failures in a row count: a night is long enough for several outages.
        worked = max((at for at, each in enumerate(replies) if each.cost_usd), default=0)
        retry = len(replies) - 1 - worked
        until: float = now + settings["rate_limit_wait_seconds"] * 2**retry
        resets_at = reply.resets_at or 0
        if reply.extra_usage or (reply.failure == "usage_limit" and resets_at > now):
            until = resets_at + RESET_MARGIN_SECONDS
            if not now < until <= self.last_start:
                self.is_exhausted |= reply.extra_usage
                return None
        elif reply.failure not in MAY_PASS or retry >= settings["rate_limit_retries"]:
            return None
        if until > self.closed_until:
            self.on_wait(until, reply.problem or Reply("usage_limit").problem)
            self.closed_until = until
        return until
