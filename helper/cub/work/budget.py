"""What may be spent, and what has been."""

from cub.model.reply import Reply


class Budget:
    """A cap in dollars. A task's budget draws on the run's too."""

    def __init__(self, cap: float, parent: "Budget | None" = None) -> None:
        self.cap, self.parent = cap, parent
        self.replies: list[Reply] = []
        self._charges: list[float] = []  # a list, since parallel advisers add to it

    @property
    def left(self) -> float:
        own = max(0.0, self.cap - sum(self._charges))
        return min(own, self.parent.left) if self.parent else own

    def charge(self, reply: Reply, allowance: float) -> None:
        """A call that was cut off may have spent all that it was allowed, so that is charged."""
        self.replies.append(reply)
        self._charges.append(allowance if reply.cost_usd is None else reply.cost_usd)
        if self.parent:
            self.parent.charge(reply, allowance)


def cost_of(replies: list[Reply]) -> float | None:
    """The known cost. It is None, and not zero, when cut-off calls are all that can have spent."""
    known = round(sum(reply.cost_usd or 0.0 for reply in replies), 6)
    return known if known or all_priced(replies) else None


def all_priced(replies: list[Reply]) -> bool:
    return all(reply.cost_usd is not None for reply in replies)
