"""What a task took between its claim and its close, from git and Claude Code's transcript."""

import os
import re
import time
from pathlib import Path

from cub.base.files import read_log
from cub.base.git import locate, try_git
from cub.base.paths import claude_home
from cub.base.times import seconds_since
from cub.store.project import Project
from cub.store.records import Fields, Task

TOKEN_KINDS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)
# cub's own records are no part of the work.
THE_WORK = ("--", ".", ":(exclude).cub")


def measure(project: Project, task: Task) -> Fields:
    """The ledger fields that can be known. A cost is not among them: transcripts hold none."""
    seconds = seconds_since(task.claimed_at)
    if task.status != "in_progress" or task.claimed_at is None or seconds is None:
        return {}
    effort: Fields = {"duration_seconds": max(round(seconds), 0)}
    if repository := locate(project.root):
        commits, files = _commits(project, task.fields["claim_commit"], task.claimed_at)
        files |= _uncommitted(project, repository[0], since=time.time() - seconds)
        effort |= {"commits": commits, "files": sorted(files)}
    if tokens := _tokens(task.claimed_at):
        effort["tokens"] = tokens
    return effort


def _commits(project: Project, base: str | None, claimed_at: str) -> tuple[list[str], set[str]]:
    """The commits since the claim, oldest first, and their files."""
    # The date keeps out older work that a pull or a change of branch brought in.
    log = ["log", f"--since={claimed_at}", "--no-merges", "--reverse", "--relative", "--name-only"]
    log += ["--no-show-signature", "-z", "--format=%x01%h"]
    span = [f"{base}..HEAD"] if re.fullmatch("[0-9a-f]+", base or "") else []
    text = try_git(project.root, *log, *span, *THE_WORK)
    if text is None:  # the base may be gone, after a rebase or in another clone
        text = try_git(project.root, *log, *THE_WORK) or ""
    commits = [commit.replace("\0\n", "\0").split("\0") for commit in text.split("\x01")[1:]]
    return [c[0] for c in commits], {name for commit in commits for name in commit[1:] if name}


def _uncommitted(project: Project, top: Path, since: float) -> set[str]:
    status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"]
    lines = (try_git(project.root, *status, *THE_WORK) or "").split("\0")
    paths = [top / line[3:] for line in lines if line]
    touched = [path for path in paths if not path.exists() or path.stat().st_mtime >= since]
    return {os.path.relpath(path, project.root) for path in touched}


def _transcripts() -> list[Path]:
    """The files of the Claude Code session in which this process runs, its subagents' too."""
    session = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
    if not re.fullmatch(r"[\w-]+", session):
        return []
    folder = claude_home()
    patterns = (f"projects/*/{session}.jsonl", f"projects/*/{session}/subagents/**/*.jsonl")
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _tokens(since: str) -> int:
    # Each block of a message is a line that repeats its usage, so a message counts once.
    by_message = {}
    for line in (line for path in _transcripts() for line in read_log(path)):
        message = line.get("message")
        if line.get("type") != "assistant" or not isinstance(message, dict):
            continue
        usage, is_since = message.get("usage"), str(line.get("timestamp", since)) >= since[:-1]
        if is_since and isinstance(usage, dict) and message.get("model") != "<synthetic>":
            counts = (usage.get(kind) for kind in TOKEN_KINDS)
            by_message[str(message.get("id"))] = sum(n for n in counts if isinstance(n, int))
    return sum(by_message.values())
