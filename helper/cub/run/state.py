"""All that a run knows of itself, of its tasks and of its calls to agents."""

from dataclasses import dataclass, field
from typing import Literal

from cub.agents.base import USUAL_HOST
from cub.store.changes import Change
from cub.store.records import Fields

Stage = Literal[
    "claimed", "sizing", "working", "checking", "queued", "landing",
    "done", "failed", "set_aside", "paused", "cancelled", "rejected", "discarded",
]  # fmt: skip
GIVEN_BACK: tuple[Stage, ...] = ("failed", "set_aside", "paused", "cancelled")
# Where a task can go from each stage in a slot. From any of them it can be given back too.
IN_SLOT: dict[Stage, tuple[Stage, ...]] = {
    "claimed": ("sizing", "working", "checking"),  # a resumed task goes on where it was
    "sizing": ("working",),
    "working": ("checking",),
    "checking": ("queued", "working"),
    "queued": ("landing",),
    "landing": ("done", "working"),
}


@dataclass(frozen=True)
class Options:
    """Named as the flags are, so that a run in the background can be given the same."""

    budget: float
    task: list[str] = field(default_factory=list)
    epic: str | None = None
    filters: Fields = field(default_factory=dict)  # the others of `task list`, settled
    branch: str | None = None  # of the remote
    once: bool = False
    verify: str = ""
    setup: str = ""
    no_research: bool = False
    jobs: int = 1
    allow_red: bool = False
    until: str | None = None  # ISO 8601
    max_usage: float | None = None
    model: str | None = None  # or several with commas, one for each attempt
    accept: bool = False
    publish: bool = False
    no_sandbox: bool = False
    worker: str = USUAL_HOST
    reviewer: str = USUAL_HOST


@dataclass
class RunState:
    options: Options
    branch: str = ""
    base: str = ""
    started_from: str = ""  # the user's branch
    log: str = ""
    remote: str = ""  # that has the branch, if machines share it
    root: str = ""  # where the project was when the slots were made
    slots_folder: str = ""
    tree_name: str = ""  # some tools name things for the folder that they run in
    sandboxed: bool = False  # in all of its stretches
    # For one that answers the reviewers of another run, from whose tip it starts.
    revises: str = ""
    feedback: dict[str, list[Fields]] = field(default_factory=dict)  # by task
    own_commit: str = ""  # the user's, if `base` is not
    began: float = 0.0
    at: float = 0.0
    earlier_seconds: float = 0.0
    # What the checks before spending have found.
    style: tuple[str, bool] = ("", False)
    already_red: bool = False
    verify_seconds: float = 0.0
    commits_records: bool = True  # unless git ignores them, or a check refuses them
    by_products: list[str] = field(default_factory=list)  # what the verify command writes
    warnings: list[str] = field(default_factory=list)
    wait_until: float | None = None
    wait_cause: str | None = None
    still_ready: int = 0
    records: str | None = None  # "branch" or, if any could not be committed, "checkout"
    ended: bool | None = None
    stopped: str | None = None  # the cause
    decided: str | None = None

    @property
    def known_as(self) -> str | None:
        """The name under which its work is reviewed, if that is not its own."""
        return self.revises or self.options.branch

    @property
    def ref(self) -> str:
        return f"refs/{f'remotes/{self.remote}' if self.remote else 'heads'}/{self.branch}"


@dataclass
class TaskState:
    task: str
    title: str
    stage: Stage = "claimed"
    summary: str | None = None
    epic: str | None = None
    assigned: str | None = None  # by the user
    slot: int = 0
    doing: str = "starting"  # the agent or the command at work
    tool: str | None = None
    taken_at: float = 0.0
    at: float = 0.0
    # The change.
    base: str = ""
    saved: str | None = None  # a commit on `base`
    saved_ref: str | None = None
    stranded: bool = False  # the slot holds more, which git could not take
    files: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)  # edits with a secret, which `saved` lacks
    conflicts: dict[str, str] = field(default_factory=dict)
    commit: str | None = None  # set once it is verified, just before the branch moves to it
    # The attempts.
    attempts: int = 0
    failures: int = 0
    empty_attempts: int = 0
    replays: int = 0
    sent_back: bool = False  # for tests that prove nothing
    worked: bool = False  # the worker has finished, and only the checks are left
    editing: list[str] | None = None  # the worker and its conversation, until it has been judged
    last_editing: list[str] | None = None  # the same after a failure, for the retry
    worker: str | None = None  # the host that wrote the change, with `model`
    model: str | None = None
    agent: str | None = None
    agents: list[str] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)
    strategy: str | None = None
    # The evidence.
    report: str = ""  # the worker's last words
    reply: str = ""  # to the reviewers, if it ends with no change
    reviewer: str | None = None  # the host that judged it
    reviewer_model: str | None = None
    refusal: str = ""  # the last one of a verifier
    approved: list[str] = field(default_factory=list)  # the base and the commit that were passed
    checks: dict[str, str] = field(default_factory=dict)
    proof: str | None = None
    tests_removed: list[str] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)  # for the reviewer, by their kind
    follow_ups: list[Fields] = field(default_factory=list)
    question: str | None = None
    # The records.
    history: list[Change] = field(default_factory=list)  # the task's, when it was claimed
    unrecorded: list[Change] = field(default_factory=list)  # lines for its next commit
    closing: list[Change] = field(default_factory=list)  # those in `commit`
    held_close: list[Change] = field(default_factory=list)  # if no commit could hold it
    recorded: int = 0  # how many of its calls have a ledger entry
    recorded_at: float = 0.0

    @property
    def outcome(self) -> Stage | None:
        return None if self.stage in IN_SLOT else self.stage

    def move_to(self, stage: Stage) -> None:
        after = ("claimed",) if self.stage == "paused" else ()
        allowed = after if self.outcome else IN_SLOT[self.stage] + GIVEN_BACK
        assert stage == self.stage or stage in allowed, f"{self.stage} cannot lead to {stage}"
        self.stage = stage


@dataclass
class CallState:
    call: str
    task: str
    agent: str
    job: str
    session: str | None
    allowance: float
    before: tuple[int, float, int, int, float, bool]  # the tally of its conversation
    is_open: bool = True
    cost_usd: float | None = None
    ceiling_usd: float | None = None
    is_estimate: bool = False
    tokens: int | None = None
    denied: tuple[str, ...] = ()
