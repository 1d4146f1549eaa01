"""The variables and the home folder of a sandbox: the user's settings, without their logins."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cub.base.files import decode
from cub.base.redact import looks_secret

_PASSED = re.compile(
    r"PATH|LANG|LANGUAGE|LC_\w+|TZ|USER|LOGNAME|CI|EMAIL|GIT_(AUTHOR|COMMITTER)_\w+|CC|CXX"
    r"|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(CURL|REQUESTS)_CA_BUNDLE|(GIT_SSL|CARGO_HTTP)_CAINFO"
    r"|(PYENV|RBENV|GO)_?ROOT|(PYENV|RBENV)_VERSION|(RUSTUP|JAVA|VOLTA|GEM)_HOME|(NVM|ASDF_DATA)_DIR"
    r"|VIRTUAL_ENV|CONDA_PREFIX|RUSTUP_(TOOLCHAIN|AUTO_INSTALL)|GO(PROXY|PRIVATE|SUMDB|FLAGS)"
    r"|(?i:PIP|UV|NPM_CONFIG|YARN|COREPACK)_(?i:(\w+_)?(INDEX(_URL)?|REGISTRY(_SERVER)?|FIND_LINKS"
    r"|TIMEOUT|(TRUSTED|INSECURE)_HOST|CAFILE|NATIVE_TLS|VERSION_CHECK)|CERT)"
)
_PROXIES = re.compile(r"(?i)(https?|all|no)_proxy")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
SETTINGS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config.toml", ".pip/pip.conf"),
    *(".config/pip/pip.conf", ".config/uv/uv.toml"),
)
# A setting that would send a tool to the user's own cache, which is out of reach.
_OWN_PLACE = re.compile(r"(?i)[\s-]*(cache|store|prefix|target|global)[-_]?(dir|folder)?[ =:]")
CACHES = (
    *(".cache", ".npm", ".yarn/berry", ".bun/install", ".local/share/pnpm", ".local/share/uv"),
    *(".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".gradle/caches"),
    *(".gradle/wrapper", "Library/Caches"),
)


def usual_variables() -> dict[str, str]:
    return {name: _LOGIN.sub("", v) for name, v in os.environ.items() if _PASSED.fullmatch(name)}


def given_variables(names: Iterable[str], shares_network: bool) -> dict[str, str]:
    wanted = {*names, *filter(_PROXIES.fullmatch, os.environ if shares_network else ())}
    return {name: os.environ[name] for name in wanted if name in os.environ}


def users_settings() -> dict[str, str]:
    """The text of each package manager's file, by its name in the home folder."""
    texts = {}
    for name in SETTINGS:
        with suppress(OSError):
            text = _LOGIN.sub("", decode((Path.home() / name).read_bytes(), "replace"))
            lines = (line for line in text.splitlines(True) if not _OWN_PLACE.match(line))
            texts[name] = "".join(line for line in lines if not _is_login(line))
    return texts


def _is_login(line: str) -> bool:
    return bool(
        re.search(r"(?i)(auth|token|passw|username)\w*\W*[=:\s]", line) or looks_secret(line)
    )


def _folder_in(cache: Path, name: str) -> Path:
    return cache / name.replace("/", "-")


def make_caches(cache: Path) -> None:
    for name in CACHES:
        with suppress(FileExistsError):  # as whatever a command has made of it
            _folder_in(cache, name).mkdir(parents=True)


def furnish(home: Path, cache: Path, shown: Iterable[Path], texts: Mapping[str, str]) -> None:
    """Make a new home, so that nothing but the package caches outlasts a tree."""
    theirs = Path.home()
    links = {home / name: _folder_in(cache, name) for name in CACHES}
    shown = [path for path in shown if theirs in path.parents]
    links = {home / path.relative_to(theirs): path for path in shown} | links
    for link, target in sorted(links.items()):
        if links.keys().isdisjoint(link.parents):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
    store = cache / "pnpm-store"  # or else pnpm makes one beside each project
    pnpm = {".config/pnpm/rc": f"store-dir={store}\n"}
    for name, text in {**texts, **pnpm}.items():
        file = home / name
        if links.keys().isdisjoint([file, *file.parents]):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
