"""One set of rules, as the command line of bubblewrap or, on macOS, of `sandbox-exec`."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from cub.base import process

Access = Literal["none", "read", "write", "stand-in"]
IS_MACOS = sys.platform == "darwin"
TMP = Path("/tmp")
SEATBELT = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(deny sysctl-read (sysctl-name-prefix "kern.procargs")) ; the variables of other processes
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
SHARED_NETWORK = """(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
"""


class SandboxRules(NamedTuple):
    """Whatever is not named is hidden. Of two paths, the one further down counts."""

    hidden: Iterable[Path]
    readable: Iterable[Path]
    writable: Iterable[Path]
    stand_ins: Mapping[Path, Path]  # for each of these places, a folder to write instead
    shares_network: bool
    pinned: Sequence[Path] = ()  # a writable folder, and a line of those in it that cannot move


def command_line(rules: SandboxRules) -> list[str]:
    return _seatbelt(rules) if IS_MACOS else _bubblewrap(rules)


def as_seen(place: Path, stand_in: Path) -> Path:
    """Where a command finds a stand-in. macOS cannot show one folder in another's place."""
    return stand_in if IS_MACOS else place


def _accesses(rules: SandboxRules) -> dict[Path, Access]:
    kinds: dict[Access, Iterable[Path]] = {
        "none": rules.hidden,
        "read": rules.readable,
        "write": rules.writable,
    }
    return {
        name: access
        for access, paths in kinds.items()
        for path in paths
        if os.path.exists(path)
        for name in (path, path.resolve())
        if access != "none" or name == path.resolve()
    }


def _layers(wanted: dict[Path, Access]) -> dict[Path, Access]:
    """Parents first, and only the paths that differ from what lies above them."""
    layers: dict[Path, Access] = {}
    for path, access in sorted(wanted.items()):
        if access != next((layers[each] for each in path.parents if each in layers), "none"):
            layers[path] = access
    return layers


def _bubblewrap(rules: SandboxRules) -> list[str]:
    wanted = _accesses(rules)
    wanted |= dict.fromkeys(rules.stand_ins, "stand-in")
    # Nothing is mounted inside a folder where a command could have put a link in its way.
    in_tmp: dict[Path, Access] = {
        Path(*path.parts[:3]): "none" for path in wanted if TMP in path.parents
    }
    # Root would otherwise keep the right to undo the mounts.
    words = [process.which("bwrap") or "bwrap", "--unshare-all", "--cap-drop", "ALL"]
    words += ["--share-net"] * rules.shares_network + ["--die-with-parent", "--new-session"]
    sealed = ["--remount-ro", "/"]
    for path, access in _layers(in_tmp | wanted).items():
        name = str(path)
        if access == "stand-in":
            words += ["--bind", str(rules.stand_ins[path]), name]
        elif access == "none" and path.is_dir():
            words, sealed = [*words, "--tmpfs", name], [*sealed, "--remount-ro", name]
        elif access == "none":
            words += ["--ro-bind", os.devnull, name]
        elif path.is_symlink() and path.parent == Path("/"):
            words += ["--symlink", os.readlink(path), name]
        else:
            words += ["--bind" if access == "write" else "--ro-bind", name, name]
    # A mount point cannot be moved. The last mount covers them, or no file could move out of one.
    for path in (*rules.pinned[1:], *rules.pinned[:1]) if rules.pinned[1:] else ():
        words += ["--bind", str(path), str(path)]
    return [*words, "--dev", "/dev", "--proc", "/proc", *sealed, "--"]


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def _seatbelt(rules: SandboxRules) -> list[str]:
    """The last rule that matches counts."""
    profile = SEATBELT + SHARED_NETWORK * rules.shares_network
    wanted = _accesses(rules)
    wanted |= {path.resolve(): "write" for path in rules.stand_ins.values()}
    for path, access in _layers(wanted).items():
        place = f"(subpath {_quoted(path)})"
        profile += f"(deny file-read* file-write* network* {place})\n"
        if access != "none":  # a socket that is a file counts as the network
            more = " file-write* network*" * (access == "write")
            profile += f"(allow file-read*{more} {place})\n"
    for path in rules.pinned:
        profile += f"(deny file-write-unlink (literal {_quoted(path)}))\n"
    return ["/usr/bin/sandbox-exec", "-p", profile]
