"""The little that cub asks of git. A project without git works too."""

from collections.abc import Sequence
from pathlib import Path

from cub.base import sandbox
from cub.base.errors import CubError

GIT_TIMEOUT_SECONDS = 30
# An archive can bring its own .git/config, and git runs what these name on a mere look.
NO_PROGRAMS = ("core.fsmonitor=", "log.showSignature=false")


def git(
    root: Path, *args: str, timeout: float | None = GIT_TIMEOUT_SECONDS, config: Sequence[str] = ()
) -> str:
    """What git prints. A failure raises, with git's own message."""
    import subprocess

    settings = [word for setting in (*NO_PROGRAMS, *config) for word in ("-c", setting)]
    unreal = sandbox.placeholders(root) if args[0] == "status" else []
    args += tuple(f":(exclude,literal){path}" for path in unreal)
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *settings, *args],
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
        if args[0] != "status":
            return git(root, *args)
        return git(
            root, "status", "--ignore-submodules=dirty", *args[1:], config=only_looking(root)
        )
    except CubError:
        return None


def own_config(root: Path) -> list[tuple[str, str]]:
    """The settings that the repository holds, as opposed to the user's."""
    words = (try_git(root, "config", "--list", "--show-scope", "-z") or "").split("\0")
    pairs = zip(words[::2], words[1::2], strict=False)
    return [item.partition("\n")[::2] for scope, item in pairs if scope in ("local", "worktree")]


def only_looking(root: Path) -> list[str]:
    """The `config` for a look at the working tree, without the repository's filters and hooks."""
    filters = [key for key, _ in own_config(root) if key.startswith("filter.")]
    if any("=" in key for key in filters):
        raise CubError("A filter of this repository cannot be turned off.")
    return ["core.hooksPath=/dev/null", *(f"{key}=" for key in filters)]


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
