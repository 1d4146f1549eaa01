"""The ways in which work on a task ends early. A HaltError stops the whole run."""


class AttemptError(Exception):
    """An attempt failed. `verified` is False if the work was at fault, and None if unjudged."""

    def __init__(self, reason: str, output: str = "", verified: bool | None = False) -> None:
        super().__init__(reason)
        self.output, self.verified = output, verified


class OvertakenError(AttemptError):
    """Good work no longer fits, since other work has landed. That is nobody's fault."""


class StuckError(AttemptError):
    """The worker gave up or stalled, and nothing says what the next should do otherwise."""


class UnprovenError(AttemptError):
    """A bug fix whose tests pass without it. It goes back once, and that is no failed attempt."""


class SetAsideError(Exception):
    """The task needs a person."""


class CancelledError(Exception):
    """Somebody has closed, deleted, put off or released the task since the run claimed it."""
