"""Copies of a project that hold its base and nothing later, and the commands that run in them."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from task_set import Project

COMMAND_SECONDS = 600
# Fixed dates give the base one id in every copy.
GIT_VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z",
    "GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z",
}


class Broken(Exception):
    """The benchmark cannot go on. No agent is to blame."""


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def tail(self) -> str:
        return (self.out[-1500:] + self.err[-1500:]).strip()


def execute(
    command: Sequence[str | Path],
    folder: Path,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    seconds: float | None = COMMAND_SECONDS,
) -> Ran:
    """A command that runs out of time is ended with its children, and has failed."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        try:
            out, err = process.communicate(stdin.encode(), timeout=seconds)
        except subprocess.TimeoutExpired:
            return Ran(-signal.SIGTERM, "", f"It did not end in {seconds} s.")
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGTERM)
    return Ran(process.returncode, out.decode(errors="replace"), err.decode(errors="replace"))


def shell(command: str, folder: Path, env: Mapping[str, str] | None = None) -> Ran:
    return execute(["sh", "-c", command], folder, env)


def must(ran: Ran, what: str) -> str:
    if ran.code:
        raise Broken(f"{what} failed:\n{ran.tail}")
    return ran.out


def try_git(folder: Path, *words: str | Path, stdin: str = "") -> Ran:
    return execute(["git", *words], folder, {**os.environ, **GIT_VARIABLES}, stdin)


def git(folder: Path, *words: str | Path, stdin: str = "") -> str:
    return must(try_git(folder, *words, stdin=stdin), f"git {words[0]} in {folder}")


def commit_all(folder: Path, message: str) -> str:
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "--no-verify", "-m", message)
    return git(folder, "rev-parse", "HEAD").strip()


def new_copy(project: Project, folder: Path) -> str:
    """Make a repository of one commit, from an archive so that no other object comes along."""
    folder.mkdir(parents=True)
    git(project.clone, "archive", "-o", folder / "base.tar", project.base)
    must(shell("tar xf base.tar && rm base.tar", folder), "Unpacking the base")
    git(folder, "init", "-q", "-b", "main")
    git(folder, "config", "user.name", "dev")
    git(folder, "config", "user.email", "dev@example.com")
    git(folder, "add", "-A", "--force")
    return commit_all(folder, "Start")


def bring(folder: Path, source: Path, commit: str) -> None:
    """Check out another copy's commit."""
    git(folder, "fetch", "-q", source, commit)
    git(folder, "reset", "-q", "--hard", commit)
