"""Which hosts a sandbox may reach. cub ships no list: the project and its user name them all."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from cub.base.files import decode, write_atomic
from cub.base.git import try_git
from cub.base.text import first_few

WEB_PORTS = (80, 443)
FIRST_FREE_PORT = 1024  # a lower one takes rights that nothing in the sandbox has
# In these, only some keys name a download. Others name a sponsor or a home page.
LOCK_FILES = ("*.lock", "*-lock.json", "*-lock.yaml", "npm-shrinkwrap.json")
_DOWNLOAD = r'(resolved"?:?|tarball:|remote:|(url|registry) =) *"?[a-z+]*https?://[^/" ]+'
SETTINGS_FILES = (".npmrc", ".yarnrc", ".yarnrc.yml", "uv.toml", "pip.conf", "requirements*.txt")
SYSTEM_SETTINGS = ("/etc/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc")
_URL = re.compile(r"https?://(?:[^/\s@]*@)?([\w.-]+)(?::(\d{1,5}))?")
_COMMENT = re.compile(r"(?m)(^|\s)[#;].*")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        """As the settings have it."""
        return self.host if self.port in WEB_PORTS else f"{self.host}:{self.port}"


class Learnt(NamedTuple):
    setup: str | None  # the command that last ran with the web open
    names: set[str]  # the hosts that it reached


class Hosts:
    def __init__(
        self, users: set[str], projects: set[str], folder: Path, has_yes: Callable[[str], bool]
    ) -> None:
        self._users, self._projects, self._has_yes = users, projects, has_yes
        self._notes, self.learnt = folder / "hosts.json", Learnt(None, set())
        with suppress(OSError, ValueError):
            setup, names = json.loads(self._notes.read_bytes())
            self.learnt = Learnt(setup, set(names))
        self.is_open, self.reached = False, set[str]()
        self.settle()

    @property
    def wanted(self) -> set[str]:
        return self._users | self._projects | self.learnt.names

    def without_yes(self) -> set[str]:
        """The last commit may be a stranger's or a worker's, so the hosts that it adds need one."""
        others = (name for name in self.wanted - self._users if not _is_among(name, self._users))
        return {name for name in others if not self._has_yes(widening(name))}

    def settle(self) -> None:
        """Call this after a yes."""
        self.allowed = self.wanted - self.without_yes()

    def remember(self, setup: str, names: set[str]) -> None:
        """With warm caches, a later set-up would not reach them again."""
        self.learnt = Learnt(setup, names)
        write_atomic(self._notes, json.dumps([setup, sorted(names)]))

    @contextmanager
    def opened(self, command: str) -> Iterator[None]:
        """Only for the user's own commit. Of this machine's ports, those that the command names."""
        self.is_open, self.reached, self.allowed = True, set(), self.allowed | named_in(command)
        try:
            yield
        finally:
            self.is_open = False
            self.settle()

    def admit(self, address: Address) -> bool:
        name = str(address)
        if self.is_open:
            self.reached.add(name)
        return self.is_open or _is_among(name, self.allowed)

    @property
    def own_ports(self) -> list[int]:
        """Those that are allowed on this machine, where a program asks no proxy."""
        found = (re.fullmatch(r"(localhost|127\.0\.0\.1):(\d+)", name) for name in self.allowed)
        ports = {int(each[2]) for each in found if each}
        return sorted(port for port in ports if FIRST_FREE_PORT <= port < 2**16)


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def named_in(text: str) -> set[str]:
    urls = _URL.findall(_COMMENT.sub("", text))
    return {str(Address(host.lower(), int(port or 80))) for host, port in urls}


def named_by_user(texts: list[str], given: Iterable[str]) -> set[str]:
    """In their package managers' settings and the system's, and under run.sandbox."""
    for name in SYSTEM_SETTINGS:
        with suppress(OSError):
            texts = [*texts, decode(Path(name).read_bytes(), "replace")]
    return named_in("\n".join(texts)) | {re.sub(r":(80|443)$", "", name.lower()) for name in given}


def named_by_project(top: Path) -> set[str]:
    """From the checkout's last commit, and never from a tree's."""

    def search(pattern: str, names: Iterable[str]) -> str:
        flags = ("-hoIE", "--no-color", "--no-line-number", "--no-column")
        paths = (f":(glob)**/{name}" for name in names)
        return try_git(top, "grep", *flags, pattern, "HEAD", "--", *paths) or ""

    settings = search(".*://.*", (*SETTINGS_FILES, ".cargo/config.toml"))
    return named_in(search(_DOWNLOAD, LOCK_FILES)) | named_in(settings)


def widening(name: str) -> str:
    """What the user says yes to."""
    return f"lock files, registry settings or set-up: agents may reach {json.dumps(name)}"


def refusal(names: Iterable[str]) -> str:
    return (
        f"cub's sandbox refused {first_few(sorted(names))}. The user can allow a host with "
        "run.sandbox.hosts in .cub/settings.local.json."
    )
