"""What may be spent, by any number of agents at once."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cub.agents.base import HaltError, Reply
from cub.base import process

MIN_CALL_USD = 0.001
POLL_SECONDS = 0.05

_lock = threading.Lock()


def cost_of(replies: Sequence[Reply]) -> float | None:
    """The known cost. It is None, and not zero, when cut-off calls are all that can have spent."""
    known = round(sum(reply.cost_usd or 0.0 for reply in replies), 6)
    return known if known or all_priced(replies) else None


def all_priced(replies: Sequence[Reply]) -> bool:
    return all(reply.cost_usd is not None for reply in replies)


def any_estimated(replies: Sequence[Reply]) -> bool:
    return any(reply.is_estimate for reply in replies)


def denied_calls(replies: Sequence[Reply]) -> list[str]:
    return list(dict.fromkeys(call for reply in replies for call in reply.denied))


class Budget:
    """A cap in dollars. A task's budget draws on the run's too.

    The last `kept` dollars are for the verifier. `hands` agents may be spending at once.
    """

    def __init__(
        self, cap: float, parent: "Budget | None" = None, kept: float = 0.0, hands: int = 1
    ) -> None:
        self.cap, self.kept, self.hands = cap, kept, hands
        self.replies: list[Reply] = []
        self._chain: list[Budget] = [self, parent] if parent else [self]
        self._spent = self._held = 0.0

    @property
    def left(self) -> float:
        """For anyone but the verifier."""
        return self._room(False)

    def _room(self, verifying: bool) -> float:
        return max(0.0, min(each._own_room(verifying) for each in self._chain))

    def _own_room(self, verifying: bool) -> float:
        return self.cap - self._spent - (0 if verifying else self.kept)

    @property
    def is_spent(self) -> bool:
        return self.left < MIN_CALL_USD

    @property
    def run_is_spent(self) -> bool:
        """Which, unlike the end of its own budget, is no fault of a task."""
        return self._chain[-1].is_spent

    @property
    def spent_message(self) -> str:
        cap = self._chain[-1].cap
        return f"The budget of ${cap:g} is spent. `cub run resume --budget USD` raises it."

    def require_run_money(self) -> None:
        if self.run_is_spent:
            raise HaltError(self.spent_message)

    def described(self) -> str:
        spent = cost_of(self.replies)
        return "cost unknown" if spent is None else f"${spent:.2f} of ${self.cap:.2f}"

    @contextmanager
    def reserve(self, most: float, verifying: bool = False) -> Iterator[float]:
        """Set an allowance aside for one call, waiting while other calls hold all that is left.

        The host knows only that one call's allowance, so together they must fit under the cap.
        """
        while (allowance := self._take(most, verifying)) is None:
            process.pause(POLL_SECONDS)
        try:
            yield allowance
        finally:
            with _lock:
                for each in self._chain:
                    each._held -= allowance

    def _take(self, most: float, verifying: bool) -> float | None:
        with _lock:
            if min(most, self._room(verifying)) < MIN_CALL_USD:
                return 0.0
            for each in self._chain:
                room = each._own_room(verifying)
                most = min(most, max(room / each.hands, MIN_CALL_USD), room - round(each._held, 9))
            if most < MIN_CALL_USD:
                return None
            for each in self._chain:
                each._held += most
            return most

    def charge(self, reply: Reply, allowance: float, alone: bool = False) -> None:
        """A call whose cost is unknown is charged the most that it can have spent.

        `alone` is for a cost that the run's budget has already.
        """
        most = allowance if reply.ceiling_usd is None else min(allowance, reply.ceiling_usd)
        amount = most if reply.cost_usd is None else reply.cost_usd
        with _lock:
            for each in [self] if alone else self._chain:
                each.replies.append(reply)
                each._spent += amount
