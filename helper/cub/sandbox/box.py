"""A project's sandbox, and the one wrapper that puts a command in it."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cub.base.folders import mirror
from cub.base.paths import PACKAGE, PLUGIN_ROOT, claude_home, codex_folder, user_cache
from cub.sandbox import home, launchers, toolchains
from cub.sandbox.hosts import Hosts, named_by_project, named_by_user
from cub.sandbox.launchers import TMP, SandboxRules, as_seen
from cub.sandbox.proxy import Proxy
from cub.store.settings import Settings

OFF_SWITCH = "CUB_NO_SANDBOX"
# An index on the disk, or the certificates to trust. A client's own certificate has its key.
_PUBLIC_FILE = re.compile(
    r"""(?im)(?:file://|^\s*(?:cert|cafile|cainfo|(?:https)?caFilePath)\s*[=: ]\s*"?)(/[^\s"]+)"""
)
OWN_HOME, OWN_TMP, OWN_CACHE = ".cub-home", ".cub-tmp", ".cub-cache"  # beside a tree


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


def _places(own: Path, tmp: Path, cache: Path) -> dict[str, str | None]:
    pythons = Path.home() / ".local/share/uv/python"
    return {
        "HOME": str(own),
        "XDG_CACHE_HOME": str(own / ".cache"),  # for root, Yarn 1 does not go by HOME
        "TMPDIR": str(tmp),
        "SHELL": "/bin/sh",
        "GIT_CONFIG_NOSYSTEM": "1",  # a tree has all that applies
        "UV_LINK_MODE": "copy",  # no link can join two mounts
        "UV_PYTHON_INSTALL_DIR": str(pythons) if pythons.exists() else None,
        "GOMODCACHE": str(cache / "go-pkg/mod"),  # Go builds a module anew under each other path
        "pnpm_config_store_dir": str(cache / "pnpm-store"),
        "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
        **dict.fromkeys(("MAVEN_OPTS", "GRADLE_OPTS"), f"-Duser.home={own}"),
    }


class Sandbox:
    def __init__(
        self,
        checkout: Path,
        git_folders: Sequence[Path],
        settings: Settings,
        private: Sequence[Path] = (),
        has_yes: Callable[[str], bool] = lambda question: False,
    ) -> None:
        """`git_folders` are the parts of the repository that a tree borrows, but for `private`."""
        self._private, self._has_yes = private, has_yes
        self._checkout, self._git_folders, self.settings = checkout, git_folders, settings
        self.folder = (
            user_cache() / "sandbox" / sha256(bytes(checkout)).hexdigest()[:16]
        ).resolve()
        self.cache = self.folder / "packages"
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
        users = named_by_user(texts, self.settings["hosts"])
        return Hosts(users, named_by_project(self._checkout), self.folder, self._has_yes)

    def _cache_of(self, top: Path, writes_cache: bool) -> Path:
        """Others get a copy, or what one task does to a package could make a later check pass."""
        return self.cache if writes_cache else top.parent / OWN_CACHE / "files"

    def furnish(self, top: Path, writes_cache: bool) -> None:
        """Make a home, a temporary folder and a package cache beside a new tree."""
        if (cache := self._cache_of(top, writes_cache)) != self.cache:
            home.make_caches(self.cache)
            mirror(self.cache, cache, cache.with_name("notes"))
        self._make_home(top, cache)

    def _make_home(self, top: Path, cache: Path) -> None:
        shown = [*self._tools, *self.given("read"), *self.given("write")]
        self.cache.mkdir(parents=True, exist_ok=True)
        home.make_caches(cache)
        home.furnish(top.parent / OWN_HOME, as_seen(self.cache, cache), shown, self._texts)
        (top.parent / OWN_TMP).mkdir()

    @contextmanager
    def around(
        self,
        top: Path,
        env: Mapping[str, str | None] = {},
        start: Path | None = None,
        writes_cache: bool = False,
    ) -> Iterator[Wrapper]:
        """For commands that may write a tree.

        An agent is kept to the folder in which it starts, so no link may take that one's place.
        """
        own, tmp = top.parent / OWN_HOME, top.parent / OWN_TMP
        cache = self._cache_of(top, writes_cache)
        if not tmp.exists():  # it is a plain folder, or a tree that was made without the sandbox
            self._make_home(top, cache)
        shares = self.settings["share_network"]
        ports = [] if launchers.IS_MACOS else self.hosts.own_ports
        places = _places(own, as_seen(TMP, tmp), as_seen(self.cache, cache))
        variables = {**self._variables, **places, **self.given_variables, **env}
        kept = {name: value for name, value in variables.items() if value is not None}
        proxy = Proxy(None if shares else self.hosts, kept, ports)
        pinned = [path for path in (start or top, *(start or top).parents) if path >= top][::-1]
        with _private_folder(top.parent) as folder, proxy.serving(folder / "proxy"):
            door = (folder / "proxy").resolve()
            writable = [top, own, door, *self.given("write")]
            # Caches hold paths into themselves, so the copy goes where the original is.
            readable, stand_ins = [*self._readable, self.cache], {TMP: tmp, self.cache: cache}
            rules = SandboxRules(self._hidden, readable, writable, stand_ins, shares, pinned)
            inside = [_quickest_python(), "-I", "-S", str(PACKAGE / "sandbox/inside.py"), str(door)]
            # bubblewrap's own way to clear the variables leaves them readable in /proc.
            argv = ["/usr/bin/env", "-i", *launchers.command_line(rules), *inside]
            yield Wrapper(argv, folder, proxy.refused)
