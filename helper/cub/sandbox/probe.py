"""Proving that the sandbox starts and holds on this machine, or saying what would mend that."""

import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cub.base import process
from cub.base.errors import CubError
from cub.base.text import one_line
from cub.sandbox.box import Sandbox
from cub.sandbox.launchers import IS_MACOS

PROBE_SECONDS = 30
WITHOUT = "With --no-sandbox, a run does without it, and what its workers write runs as you."
TRIAL = """
import os, socket, sys
planted, port = sys.argv[1:]
open("written", "w").close()
for what, attempt in {
    "read a file outside": lambda: open(planted).read(),
    "write a file outside": lambda: open(planted, "r+"),
    "read a variable of yours": lambda: os.environ["CUB_PLANTED"],
    "reach a server outside": lambda: socket.create_connection(("127.0.0.1", int(port)), 5),
}.items():
    try:
        attempt()
        print(what)
    except (OSError, KeyError, ValueError):
        pass
"""
INSTALLERS = {"apt-get": "apt-get install", "dnf": "dnf install", "pacman": "pacman -S"}
INSTALLERS |= {"zypper": "zypper install", "apk": "apk add"}
SYSCTL = Path("/proc/sys")
CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
APPARMOR = (
    "AppArmor keeps bubblewrap from making a user namespace, as on Ubuntu 24.04. Allow that with: "
    "echo 'abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}' | "
    "sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
)
CONTAINER = (
    "It needs user namespaces. Start a container with: --security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined"
)
NAMESPACES = {"kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000}


class SandboxFault(NamedTuple):
    cause: str
    remedy: str


def fault_of(sandbox: Sandbox) -> SandboxFault | None:
    if not (IS_MACOS or process.which("bwrap")):
        how = next((words for name, words in INSTALLERS.items() if process.which(name)), None)
        remedy = f"Run `sudo {how} bubblewrap`." if how else "Install the package bubblewrap."
        return SandboxFault("The sandbox needs bubblewrap, and `bwrap` is not on PATH.", remedy)
    try:
        done = _try_out(sandbox)
    except OSError as error:
        return SandboxFault(f"The sandbox cannot be made: {error}.", "Mend that.")
    if done.code != 0:
        cause = one_line(done.err[-300:]) or "it gave no reason"
        return SandboxFault(f"The sandbox cannot start ({cause}).", _remedy())
    if leaks := ", and ".join(done.out.splitlines()):
        remedy = "Check run.sandbox in .cub/settings.local.json, and which `bwrap` is on PATH."
        return SandboxFault(f"The sandbox does not hold: a command in it can {leaks}.", remedy)
    return None


def require(sandbox: Sandbox) -> None:
    if fault := fault_of(sandbox):
        raise CubError(f"{fault.cause} Nothing was spent or changed.\n{fault.remedy}\n{WITHOUT}")


def _try_out(sandbox: Sandbox) -> process.Finished:
    sandbox.folder.mkdir(parents=True, exist_ok=True)
    has_own_loopback = not (IS_MACOS or sandbox.settings["share_network"])
    with (
        tempfile.TemporaryDirectory(dir=sandbox.folder) as folder,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        (top := Path(folder, "tree")).mkdir()
        (planted := Path(folder, "planted")).write_text("secret")
        port = str(server.getsockname()[1]) if has_own_loopback else ""
        with sandbox.around(top) as wrapper:
            trial = [*wrapper.argv, sys.executable, "-I", "-S", "-c", TRIAL, str(planted), port]
            done = process.run(trial, cwd=top, timeout=PROBE_SECONDS, env={"CUB_PLANTED": "1"})
        return done if (top / "written").exists() else done._replace(code=1)


def _sysctl(name: str) -> str:
    with suppress(OSError):
        return (SYSCTL / name.replace(".", "/")).read_text().strip()
    return ""


def _remedy() -> str:
    if IS_MACOS:
        return "`sandbox-exec` cannot start inside another sandbox, so use a plain terminal."
    if any(map(Path.exists, CONTAINER_MARKS)):
        return CONTAINER
    if _sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
        return APPARMOR.format(bwrap=Path(process.which("bwrap") or "").resolve())
    off = (f"{name}={value}" for name, value in NAMESPACES.items() if _sysctl(name) == "0")
    setting = next(off, None)
    return f"Allow user namespaces with `sudo sysctl -w {setting}`." if setting else CONTAINER
