"""The little that cub asks of git. A project without git works too."""

from pathlib import Path

from cub.base.errors import CubError

GIT_TIMEOUT_SECONDS = 30


def git(root: Path, *args: str, timeout: float | None = GIT_TIMEOUT_SECONDS) -> str:
    """What git prints. A failure raises, with git's own message."""
    import subprocess

    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *args],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CubError(f"Cannot run git {args[0]}: {error}") from error
    if done.returncode:
        raise CubError(f"git {args[0]} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def try_git(root: Path, *args: str) -> str | None:
    """What git prints, or None when it fails or is missing."""
    try:
        return git(root, *args)
    except CubError:
        return None


def locate(root: Path) -> tuple[Path, Path] | None:
    """The working tree's top, and the git folder that all its worktrees share.

    Every command needs this, so it reads git's files rather than start a process.
    """
    for top in (root, *root.parents):
        entry = top / ".git"
        try:
            if entry.is_file():
                entry = top / entry.read_text("utf-8").removeprefix("gitdir:").strip()
            if (entry / "commondir").is_file():
                entry /= (entry / "commondir").read_text("utf-8").strip()
            if (entry / "HEAD").exists():
                return top, entry.resolve()
        except (OSError, ValueError):
            return None
    return None
