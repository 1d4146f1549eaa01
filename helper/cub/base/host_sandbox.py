"""Claude Code's Bash sandbox: only the session's folder can be written, and no process stays."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from cub.base.errors import CubError

# scripts/build_env.py says the same, since it runs before this package can.
WAY_OUT = (
    'To let cub out of it, add "sandbox": {"excludedCommands": ["cub *"]} '
    "to ~/.claude/settings.json. Or use a terminal."
)
_DENIALS = (errno.EROFS, errno.ENOTDIR, errno.EPERM)  # of bubblewrap, a placeholder and macOS


def is_active() -> bool:
    return "SANDBOX_RUNTIME" in os.environ and "CLAUDECODE" in os.environ


def refusal(what: str) -> CubError:
    return CubError(f"{what} cannot work in Claude Code's sandbox, so nothing was done. {WAY_OUT}")


def denied(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in _DENIALS and is_active()


def cause(error: OSError) -> str:
    """The system's words for a failed write, and what lies behind them."""
    return f"{error.strerror}." + f" This is Claude Code's sandbox. {WAY_OUT}" * denied(error)


def placeholders(root: Path) -> list[Path]:
    """What it mounts over the files that it guards, which git takes for untracked ones."""
    found = []
    for top in {root, Path.cwd()} if is_active() else ():
        for folder in (top, top / ".claude") if top.is_relative_to(root) else ():
            with suppress(OSError):
                found += [path for path in folder.iterdir() if path.is_char_device()]
    return found
