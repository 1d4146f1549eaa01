"""The little that cub asks of git. A project without git works too."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cub.base import host_sandbox
from cub.base.errors import CubError

GIT_TIMEOUT_SECONDS = 30
OLDEST_GIT = (2, 26)  # which brought `config --show-scope`
# An archive can bring its own .git/config, and git runs what these name on a mere look.
NO_PROGRAMS = ("core.fsmonitor=", "log.showSignature=false")
# git exports some of these to its hooks. Each makes a git in any folder mean another repository,
# or another file.
_REDIRECTING = re.compile(
    r"GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|INDEX_FILE|PREFIX|NAMESPACE|CONFIG|\w+_PATHSPECS"
    r"|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH|(GRAFT|SHALLOW)_FILE)"
)


class GitSetting(NamedTuple):
    key: str
    value: str
    is_own: bool  # the repository holds it, and not the user's or the system's file


def environment(
    changes: Mapping[str, str | None] = {}, is_users_line: bool = False
) -> dict[str, str]:
    """For any child of cub, so that a git which it starts goes by its folder. None unsets."""
    ours = {name: value for name, value in os.environ.items() if not _REDIRECTING.fullmatch(name)}
    found = {name: value for name, value in {**ours, **changes}.items() if value is not None}
    # A relative or empty entry would find a worker's file, if the child starts in its slot.
    for name in () if is_users_line else found.keys() & {"PATH", "LD_LIBRARY_PATH"}:
        found[name] = os.pathsep.join(filter(os.path.isabs, found[name].split(os.pathsep)))
    return found


def git(
    root: Path,
    *args: str,
    timeout: float | None = GIT_TIMEOUT_SECONDS,
    config: Sequence[str] = (),
    env: Mapping[str, str | None] = {},
    stdin: bytes = b"",
    errors: str = "replace",
    wrapper: Sequence[str] = (),
) -> str:
    """What git prints. A failure raises, with git's own message."""
    import subprocess

    settings = [word for setting in (*NO_PROGRAMS, *config) for word in ("-c", setting)]
    unreal = host_sandbox.placeholders(root) if args[0] == "status" else []
    args += tuple(f":(exclude,literal){path}" for path in unreal)
    try:
        done = subprocess.run(
            [*wrapper, "git", "--no-optional-locks", *settings, *args],
            cwd=root,
            env=environment(env),
            input=stdin,
            capture_output=True,
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CubError(f"Cannot run git {args[0]}: {error}") from error
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace")
        raise CubError(f"git {args[0]} failed: {said.strip()}")
    return done.stdout.decode(errors=errors)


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


def unignored_files(root: Path) -> list[str] | None:
    """What a commit of everything would hold below this folder, or None if git cannot say."""
    listing = try_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return None if listing is None else [path for path in listing.split("\0") if path]


def user_name(root: Path) -> str:
    name = (try_git(root, "config", "user.name") or "").strip()
    return name or os.environ.get("USER") or "unknown"


def version_fault(root: Path) -> str | None:
    version = re.search(r"(\d+)\.(\d+)", try_git(root, "--version") or "")
    if version and tuple(map(int, version.groups())) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        return f"cub needs git {oldest} or newer, and this is {version[0]}. Upgrade git."
    return None


def config_of(root: Path) -> list[GitSetting]:
    """This raises if git cannot say, since an empty list would pass for a harmless repository."""
    try:
        words = git(root, "config", "--list", "--show-scope", "-z").split("\0")
    except CubError as error:
        raise CubError(version_fault(root) or str(error)) from error
    pairs = zip(words[::2], (word.partition("\n") for word in words[1::2]), strict=False)
    return [
        GitSetting(key, value if has_value else "true", scope in ("local", "worktree"))
        for scope, (key, has_value, value) in pairs
    ]


def without_hooks(settings: Sequence[GitSetting]) -> list[str]:
    """The `config` that turns off hooks in files and, since git 2.54, those in settings."""
    named = (each.key for each in settings if re.fullmatch(r"hook\..+\.command", each.key))
    off = (f"{key.removesuffix('command')}enabled=false" for key in named)
    return [f"core.hooksPath={os.devnull}", *off]


def only_looking(root: Path) -> list[str]:
    """The `config` for a look at the working tree, without the repository's filters and hooks."""
    own = [each for each in config_of(root) if each.is_own]
    if any("=" in each.key for each in own if each.key.startswith(("filter.", "hook."))):
        raise CubError("A filter or hook of this repository cannot be turned off.")
    return [*without_hooks(own), *(f"{e.key}=" for e in own if e.key.startswith("filter."))]


def own_folder(top: Path) -> Path:
    """The git folder of this working tree alone."""
    entry = top / ".git"
    if entry.is_file():
        return top / entry.read_text("utf-8").removeprefix("gitdir:").strip()
    return entry


def locate(root: Path) -> tuple[Path, Path] | None:
    """The working tree's top, and the git folder that all its worktrees share.

    Every command needs this, so it reads git's files rather than start a process.
    """
    for top in (root, *root.parents):
        try:
            entry = own_folder(top)
            if (entry / "commondir").is_file():
                entry /= (entry / "commondir").read_text("utf-8").strip()
            if (entry / "HEAD").exists():
                return top, entry.resolve()
        except (OSError, ValueError):
            return None
    return None


def top_of(root: Path) -> Path:
    """The top of a folder's working tree or, without git, the folder."""
    return (locate(root) or (root,))[0]
