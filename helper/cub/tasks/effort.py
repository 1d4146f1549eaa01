"""What a task took between its claim and its close, from git and Claude Code's transcript."""

import math
import os
import re
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from cub.base.errors import notify
from cub.base.files import read_log
from cub.base.git import locate, top_of, try_git
from cub.base.paths import claude_home
from cub.base.text import first_few
from cub.base.times import seconds_since, stamp
from cub.store.project import Project
from cub.store.records import ENTRY, Fields, Task
from cub.store.store import Store
from cub.store.travel import UNCLEAR

TOKEN_KINDS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)
# In an entry's `extra`: the session, and the times of the first and last message that it counts.
COUNTED = "tokens_span"
# cub's own records are no part of the work.
THE_WORK = ("--", ".", ":(exclude).cub")
# A reason for a close which says that nothing was changed.
NO_WORK = (
    r"(?i)\W*((can.?t|can ?not|could ?n.t|could not|unable to|not|no) repro|duplicate( of|$)"
    r"|won.?t ?(fix|do)|not a bug|no(t| longer) needed|works as|obsolete$|invalid$)"
)


class WorkCommit(NamedTuple):
    id: str
    at: str
    is_ours: bool  # made by this git user, and not pulled from another
    words: set[str]
    files: list[str]


class TokenCount(NamedTuple):
    total: int
    span: list[str]


def measure(store: Store, task: Task, reason: str | None, cancel: bool) -> Fields:
    """The ledger fields that can be known. A cost is not among them: transcripts hold none."""
    seconds = seconds_since(task.claimed_at)
    if task.status != "in_progress" or task.claimed_at is None or seconds is None:
        return {}
    effort: Fields = {"duration_seconds": max(round(seconds), 0)}
    if locate(store.project.root):
        rivals = _claimed_beside(store, task)
        own, unclear = _share_out(store, task, rivals, reason or "")
        files = {name for commit in own for name in commit.files}
        if not rivals:
            since = time.time() - seconds
            files |= {name for name, at in uncommitted(store.project).items() if at >= since}
        effort |= {"commits": [commit.id for commit in own], "files": sorted(files)}
        if unclear and not cancel and not re.match(NO_WORK, reason or ""):
            effort["extra"] = {UNCLEAR: unclear}
            notify(
                f"{task.id} is not credited with {first_few(unclear)}: another task was claimed "
                "too. A commit that names a task's id counts for that task."
            )
    if tokens := _tokens(store, task.claimed_at):
        effort["tokens"] = tokens.total
        effort["extra"] = effort.get("extra", {}) | {COUNTED: tokens.span}
    return effort


def _claimed_beside(store: Store, task: Task) -> list[Task]:
    """This checkout's other claims. A teammate's, or one on the task's own epic, is no rival."""
    ours = ("claimed", store.live.worktree)
    here = (key for key, note in store.notes.items() if (note["state"], note["worktree"]) == ours)
    others = (store.tasks[key] for key in here if key in store.tasks and key != task.id)
    held = [other for other in others if other.status == "in_progress" and not other.elsewhere]
    return [other for other in held if other.is_work and other.id not in task.parents]


def _entries_since(store: Store, since: str) -> list[Fields]:
    saved = (key for key, at in store.ledger.column("at").items() if at >= since)
    staged = [store.read(*key) for key in store.staged if key[0] == ENTRY]
    return [store.ledger[key].fields for key in saved] + staged


def _share_out(
    store: Store, task: Task, rivals: list[Task], reason: str
) -> tuple[list[WorkCommit], list[str]]:
    """The task's own commits, and the ids of those of which nobody can tell whose they are."""
    since = task.claimed_at or ""
    entries = _entries_since(store, since)
    taken = tuple(commit for entry in entries for commit in entry["commits"])
    disputed = {commit for entry in entries for commit in entry["extra"].get(UNCLEAR, ())}
    own, unclear = [], []
    for commit in _commits(store.project, task.fields["claim_commit"], since):
        is_taken = any(each.startswith(commit.id) for each in taken)
        named = (store.tasks[key] for key in commit.words - {*task.parents} if key in store.tasks)
        names_another = any(not t.finished or (t.closed_at or "") >= since for t in named)
        if task.id in commit.words or commit.id in reason:
            own.append(commit)
        elif not commit.is_ours or is_taken or names_another:
            continue
        elif commit.id in disputed or any(_was_claimed(rival, commit) for rival in rivals):
            unclear.append(commit.id)
        else:
            own.append(commit)
    return own, unclear


def _was_claimed(task: Task, commit: WorkCommit) -> bool:
    came_after = (task.fields["claim_commit"] or "").startswith(commit.id)  # within one second
    return (task.claimed_at or "") <= commit.at and not came_after


def _commits(project: Project, base: str | None, claimed_at: str) -> Iterator[WorkCommit]:
    """The commits since the claim, oldest first."""
    # The date keeps out older work that a pull or a change of branch brought in.
    log = ["log", f"--since={claimed_at}", "--no-merges", "--reverse", "--relative", "--name-only"]
    log += ["--no-show-signature", "-z", "--format=%x01%h%x00%ct%x00<%ae>%x00%B"]
    span = [f"{base}..HEAD"] if re.fullmatch("[0-9a-f]+", base or "") else []
    text = try_git(project.root, *log, *span, *THE_WORK)
    if text is None:  # the base may be gone, after a rebase or in another clone
        text = try_git(project.root, *log, *THE_WORK) or ""
    user = text and try_git(project.root, "var", "GIT_AUTHOR_IDENT")
    for record in re.split(r"(?:^|\0)\x01", text)[1:]:
        short, seconds, author, message, *files = record.replace("\0\n", "\0").split("\0")
        at = stamp(datetime.fromtimestamp(int(seconds), timezone.utc))
        words = set(re.findall(r"\w+(?:[.-]\w+)*", message))
        yield WorkCommit(short, at, not user or author in user, words, [*filter(None, files)])


def uncommitted(project: Project) -> dict[str, float]:
    """Each uncommitted file, and when it was written. A deletion is always new."""
    status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]
    lines, top = (try_git(project.root, *status, *THE_WORK) or "").split("\0"), top_of(project.root)
    return {
        os.path.relpath(path, project.root): path.stat().st_mtime if path.exists() else math.inf
        for path in (top / line[3:] for line in lines if line)
    }


def _transcripts(session: str) -> list[Path]:
    """The files of a Claude Code session, its subagents' too."""
    if not re.fullmatch(r"[\w-]+", session):
        return []
    folder = claude_home()
    patterns = (f"projects/*/{session}.jsonl", f"projects/*/{session}/subagents/**/*.jsonl")
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _tokens(store: Store, since: str) -> TokenCount | None:
    """This session's. Where claims overlap, the first to close has them, so that sums are right."""
    session = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
    if not (messages := _messages(session, since)):
        return None
    mark = f"{crc32(session.encode()):08x}"  # the entry is committed, and the id is private
    spans = (entry["extra"].get(COUNTED) for entry in _entries_since(store, since))
    for span in spans:
        match span:
            case [str(whose), str(first), str(last)] if whose == mark:
                messages = [(at, count) for at, count in messages if not first <= at <= last]
    total = sum(count for _, count in messages)
    return TokenCount(total, [mark, min(messages)[0], max(messages)[0]]) if total else None


def _messages(session: str, since: str) -> list[tuple[str, int]]:
    """The time and the tokens of each. Every block of one is a line that repeats its usage."""
    times, tokens = dict[str, str](), dict[str, int]()
    for line in (line for path in _transcripts(session) for line in read_log(path)):
        message = line.get("message")
        if line.get("type") != "assistant" or not isinstance(message, dict):
            continue
        usage, at = message.get("usage"), str(line.get("timestamp", since))
        if at >= since[:-1] and isinstance(usage, dict) and message.get("model") != "<synthetic>":
            key, counts = str(message.get("id")), (usage.get(kind) for kind in TOKEN_KINDS)
            times.setdefault(key, at)
            tokens[key] = sum(n for n in counts if isinstance(n, int))
    return [(times[key], count) for key, count in tokens.items()]
