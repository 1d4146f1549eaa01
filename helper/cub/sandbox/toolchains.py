"""What a sandbox may read of this machine: the system, and the user's tools wherever they lie."""

import glob
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/snap"),
    *(
        "/nix/store",
        "/gnu/store",
        "/var/lib/ca-certificates",
        "/etc/resolv.conf",
        "/sys/devices/system",
    ),
)
MACOS = ("/System/Library", "/Library", "/Applications", "/var/db", "/var/select")
# What tools look for in the home folder, and no entry of PATH leads to.
IN_HOME = (
    *(".rustup", ".tool-versions", ".python-version", ".config/mise/config.toml"),
    *(".local/share/uv/python", ".local/share/mise/installs", ".local/lib", ".config/git/ignore"),
)
_OF_AN_INSTALLATION = (
    *("pyvenv.cfg", "libexec", "pkg/tool", "tools/image", "lib/python*", "lib/node_modules"),
    *(
        "lib/ruby",
        "lib/perl5",
        "lib/cli.js",
        "lib/rustlib",
        "lib/*.so*",
        "lib/*.dylib",
        "lib/*.jar",
    ),
)
MAX_LINKS = 8


def system() -> list[Path]:
    names = (*SYSTEM, *MACOS) if sys.platform == "darwin" else SYSTEM
    return [Path(name) for name in names if os.path.exists(name)]


def _has_content(path: str) -> bool:
    """Each path that is hidden makes every command a little slower."""
    if not os.access(path, os.R_OK):
        return False
    return bool(os.listdir(path) if os.path.isdir(path) else os.path.getsize(path))


def private_in(folder: str) -> Iterator[Path]:
    """What not everybody may read, but this user may: for root, the passwords and host keys."""
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            if not entry.stat(follow_symlinks=False).st_mode & stat.S_IROTH:
                yield from [Path(entry)] * _has_content(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                yield from private_in(entry.path)


def _installation(folder: Path, checkout: Path) -> Path | None:
    """Where the programs of a folder keep the rest of themselves. A project is no such place."""
    prefix = folder.parent
    if any(place.is_relative_to(prefix) for place in (Path.home() / ".local", checkout)):
        return None
    if folder.name == "shims":  # of pyenv, rbenv, asdf or mise
        return prefix
    has_parts = any(glob.glob(name, root_dir=prefix) for name in _OF_AN_INSTALLATION)
    is_project = os.path.exists(prefix / ".git")
    return prefix if folder.name == "bin" and has_parts and not is_project else None


def _link_targets(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            path = entry.path
            for _ in range(MAX_LINKS if entry.is_symlink() else 0):
                if os.path.islink(path):
                    there = os.path.realpath(os.path.dirname(path))
                    yield Path(path := os.path.normpath(os.path.join(there, os.readlink(path))))


def behind(folders: Iterable[Path], checkout: Path) -> set[Path]:
    """These folders of programs with their installations, and those that their links lead to."""
    found, pending, seen = set[Path](), list(folders), set[Path]()
    while pending:
        if (folder := pending.pop()) in seen or not folder.is_absolute():
            continue
        seen.add(folder)
        place = _installation(folder, checkout) or folder
        if place.is_relative_to(checkout) and not (place / "pyvenv.cfg").exists():
            continue
        found.add(place)
        for target in _link_targets(folder):
            if str(target).startswith(SYSTEM) or target.is_relative_to(checkout):
                continue
            if "node_modules" in target.parts:  # a package needs those beside it
                found.add(Path(*target.parts[: target.parts.index("node_modules") + 1]))
            elif target.parent.name == "bin":
                pending.append(target.parent)
            elif os.path.isfile(target):
                found.add(target)
    return found
