"""A project's sandbox, and the one wrapper that puts a command in it."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cub.base.files import decode, write_atomic
from cub.base.paths import PACKAGE, PLUGIN_ROOT, claude_home, codex_folder, user_cache
from cub.sandbox import home, hosts, launchers, toolchains
from cub.sandbox.hosts import Hosts
from cub.sandbox.launchers import SandboxRules
from cub.sandbox.proxy import Proxy
from cub.store.settings import Settings

OFF_SWITCH = "CUB_NO_SANDBOX"
SYSTEM_SETTINGS = ("/etc/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc")
# An index on the disk, or the certificates to trust. A client's own certificate has its key.
_PUBLIC_FILE = re.compile(
    r"""(?im)(?:file://|^\s*(?:cert|cafile|cainfo|(?:https)?caFilePath)\s*[=: ]\s*"?)(/[^\s"]+)"""
)
OWN_HOME, OWN_TMP = ".cub-home", ".cub-tmp"  # beside a tree


class Wrapper(NamedTuple):
    argv: list[str]  # a command follows
    folder: Path  # for the caller's own files, out of the command's reach
    refused: set[str]  # the hosts, so far


def is_switched_off() -> bool:
    return os.environ.get(OFF_SWITCH, "") not in ("", "0")


def _quickest_python() -> str:
    """A system's own is built to start in half the time of pyenv's. On macOS it is a stub."""
    system = os.path.realpath("/usr/bin/python3")
    is_recent = re.fullmatch(r"/usr/bin/python3\.\d\d", system) and os.path.exists(system)
    return system if is_recent else sys.executable


@contextmanager
def _private_folder(parent: Path) -> Iterator[Path]:
    """By a link, as a socket needs a short path and an agent's shell one without quotes."""
    with (
        tempfile.TemporaryDirectory(prefix=".cub-", dir=parent) as private,
        tempfile.TemporaryDirectory(prefix="cub-", dir="/tmp") as short,
    ):
        (link := Path(short, "to")).symlink_to(private)
        yield link


class Sandbox:
    def __init__(
        self,
        checkout: Path,
        git_folders: Sequence[Path],
        settings: Settings,
        private: Sequence[Path] = (),
    ) -> None:
        """`git_folders` are the parts of the repository that a tree borrows, but for `private`."""
        self._private = private
        self._checkout, self._git_folders, self.settings = checkout, git_folders, settings
        self.folder = user_cache().resolve() / "sandbox" / sha256(bytes(checkout)).hexdigest()[:16]
        self._texts, self._variables = home.users_settings(), home.usual_variables()
        self.given_variables = home.given_variables(
            settings["variables"], settings["share_network"]
        )

    def given(self, key: str) -> list[Path]:
        """The paths of the setting `read` or `write`."""
        names = (self._checkout / os.path.expanduser(name) for name in self.settings[key])
        return [Path(os.path.normpath(name)) for name in names]

    @cached_property
    def _tools(self) -> set[Path]:
        usual = [value for name, value in self._variables.items() if name != "PATH"]
        text = "\n".join([*usual, *self._texts.values()])
        named = [*usual, *_PUBLIC_FILE.findall(text)]
        folders = [
            *self._variables.get("PATH", "").split(os.pathsep),
            os.path.dirname(sys.executable),
        ]
        found = {
            *toolchains.behind(map(Path, folders), self._checkout),
            *(Path.home() / name for name in toolchains.IN_HOME),
            *(Path(name) for name in named if name.startswith("/")),
        }
        guarded = [Path.home(), Path.home().resolve(), self._checkout, user_cache().resolve()]
        return {
            path
            for path in found
            if os.path.exists(path) and not any(g.is_relative_to(path.resolve()) for g in guarded)
        }

    @cached_property
    def _readable(self) -> list[Path]:
        # cub's own hook runs inside too. The plugin's folder may be a checkout like any other.
        own = [PACKAGE, *(PLUGIN_ROOT / name for name in ("scripts", "templates"))]
        own += [Path(sys.prefix), Path(sys.base_prefix)]
        return [*toolchains.system(), *self._tools, *own, *self._git_folders, *self.given("read")]

    @cached_property
    def _hidden(self) -> list[Path]:
        users = [Path.home(), claude_home(), codex_folder(), user_cache(), self._checkout]
        return [*users, *self._private, *toolchains.private_in("/etc")]

    @cached_property
    def hosts(self) -> Hosts:
        texts = [*self._texts.values(), *self._variables.values()]
        for name in SYSTEM_SETTINGS:
            with suppress(OSError):
                texts.append(decode(Path(name).read_bytes(), "replace"))
        named = hosts.named_by_project(self._checkout) | hosts.named_in("\n".join(texts))
        given = (re.sub(r":(80|443)$", "", name.lower()) for name in self.settings["hosts"])
        return Hosts({*named, *self._learnt()[1], *given})

    def _learnt(self) -> tuple[str | None, list[str]]:
        with suppress(OSError, ValueError):
            setup, names = json.loads((self.folder / "hosts.json").read_bytes())
            return setup, names
        return None, []

    def has_learnt(self, setup: str) -> bool:
        return self._learnt()[0] == setup or bool(self.settings["share_network"])

    def remember(self, setup: str, names: set[str]) -> None:
        """With warm caches, a later set-up would not reach them again."""
        self.hosts.allowed |= names
        write_atomic(self.folder / "hosts.json", json.dumps([setup, sorted(names)]))

    def furnish(self, top: Path, cache: str) -> None:
        """Make a home and a temporary folder beside a new tree."""
        shown = [*self._tools, *self.given("read"), *self.given("write")]
        home.furnish(top.parent / OWN_HOME, self.folder / cache, shown, self._texts)
        (top.parent / OWN_TMP).mkdir()

    @contextmanager
    def around(
        self, top: Path, cache: str, env: Mapping[str, str | None], start: Path | None = None
    ) -> Iterator[Wrapper]:
        """For commands that may write a tree, and one of the project's package caches.

        An agent is kept to the folder in which it starts, so no link may take that one's place.
        """
        own, tmp = top.parent / OWN_HOME, top.parent / OWN_TMP
        if not tmp.exists():  # an earlier cub has made the tree
            self.furnish(top, cache)
        shares = self.settings["share_network"]
        ports = [] if launchers.IS_MACOS else self.hosts.own_ports
        places = self._places(own, tmp, self.folder / cache)
        variables = {**self._variables, **places, **self.given_variables, **env}
        kept = {name: value for name, value in variables.items() if value is not None}
        proxy = Proxy(None if shares else self.hosts, kept, ports)
        pinned = [path for path in (start or top, *(start or top).parents) if path >= top][::-1]
        with _private_folder(top.parent) as folder, proxy.serving(folder / "proxy"):
            door = (folder / "proxy").resolve()
            writable = [top, own, self.folder / cache, door, *self.given("write")]
            rules = SandboxRules(self._hidden, self._readable, writable, tmp, shares, pinned)
            inside = [_quickest_python(), "-I", "-S", str(PACKAGE / "sandbox/inside.py"), str(door)]
            # bubblewrap's own way to clear the variables leaves them readable in /proc.
            argv = ["/usr/bin/env", "-i", *launchers.command_line(rules), *inside]
            yield Wrapper(argv, folder, proxy.refused)

    def _places(self, own: Path, tmp: Path, cache: Path) -> dict[str, str | None]:
        pythons = Path.home() / ".local/share/uv/python"
        return {
            "HOME": str(own),
            "XDG_CACHE_HOME": str(own / ".cache"),  # for root, Yarn 1 does not go by HOME
            "TMPDIR": str(tmp if launchers.IS_MACOS else launchers.TMP),
            "SHELL": "/bin/sh",
            "GIT_CONFIG_NOSYSTEM": "1",  # a tree has all that applies
            "UV_LINK_MODE": "copy",  # no link can join two mounts
            "UV_PYTHON_INSTALL_DIR": str(pythons) if pythons.exists() else None,
            "pnpm_config_store_dir": str(cache / "pnpm-store"),
            "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
            **dict.fromkeys(("MAVEN_OPTS", "GRADLE_OPTS"), f"-Duser.home={own}"),
        }
