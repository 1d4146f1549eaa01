"""Which of a project's files may be searched. Every way into the research goes through here."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cub.base.errors import CubError
from cub.base.files import decode
from cub.base.git import locate, unignored_files
from cub.base.limits import PATTERN_SECONDS, cpu_limit
from cub.store.settings import Settings

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

HEAD_LENGTH = 1000
MINIFIED_LINE_LENGTH = 500  # the mean over a file

_SKIPPED_FOLDER = re.compile(
    r"""(^|/)(\.(git|hg|svn|cub|tox|nox|venv|next|nuxt|gradle|terraform|yarn|\w*_?cache)
    |\.(ssh|aws|gnupg|kube|env(s|\.d)?|secrets?)|node_modules|site-packages|__pycache__
    |__generated__|__snapshots__|dist|htmlcov|[^/]+\.(egg|dist)-info)/
    |^(vendor|target|generated|build/(lib|classes|generated|static))/""",
    re.VERBOSE,
)
_SECRET_NAME = re.compile(
    r"""\.env([._-].*|rc)?|.*\.env|(.*\.)?env\.(local|dev\w*|prod\w*|stag\w*|test)
    |\.(netrc|npmrc|pypirc|pgpass|htpasswd|dev\.vars)
    |settings\.local\.json|id_(rsa|dsa|ecdsa|ed25519).*
    |.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|tfvars|tfstate.*)""",
    re.VERBOSE | re.IGNORECASE,
)
# Data under such a name is the secret itself, where code only handles one.
_SECRET_DATA = re.compile(
    r"(^|[/._-])(secrets?|credentials?|service.?account|kubeconfig)([/._-]|$)", re.IGNORECASE
)
_DATA = re.compile(r"\.?[^.]*|.*\.(json|ya?ml|toml|ini|cfg|conf|properties|txt|xml|csv)")
_GENERATED_NAME = re.compile(
    r""".*(([.-]min|\.bundle)\.([cm]?js|css)|\.(map|lock|snap|svg|log|pot?)|-lock\.(json|yaml)
    |_pb2(_grpc)?\.pyi?|\.pb\.\w+|[._]generated\.\w+)|go\.sum|npm-shrinkwrap\.json""",
    re.VERBOSE,
)
_GENERATED_HEADER = re.compile(
    r"""^[ \t]*[#/*<;"-][#/*!;"\ -]*(@generated\b|.*generated\b.*\bdo\ not\ (edit|modify)
    |do\ not\ (edit|modify).*generated\b|(this\ (file|code)\ (is|was|has\ been)\ )?
    (auto(matically)?[\ -]?generated(\ (by|from|file|code)\b|\W*$)|generated\ by\b))""",
    re.VERBOSE | re.MULTILINE,
)
_WILDCARD = re.compile(r"\[.*\]|[*?/!\\\s]")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\n)+[A-Za-z0-9+/]{20}")

Rules = list[tuple[str, str]]  # the lines of a .gitignore, each after its longest literal part


def searchable(root: Path, settings: Settings) -> dict[str, os.stat_result]:
    """The files that pass the rules on names, sizes and links, by their path from the root.

    No link is followed: a target inside the project is listed under its own name.
    """
    options = settings["research"]
    excluded, limit = tuple(options["exclude"]), options["max_file_kb"] * 1024
    small = {path: status for path, status in _files(root) if status.st_size <= limit}
    return {path: small[path] for path in small if not matches(excluded, path, "research.exclude")}


def read_source(root: Path, path: str) -> str | None:
    """A searchable file's text, or None when it proves binary, generated or a private key."""
    try:  # identifiers are ASCII in any old encoding
        text = decode((root / path).read_bytes(), "replace")
    except OSError:
        return None
    minified = len(text) > MINIFIED_LINE_LENGTH * (text.count("\n") + 5)
    head = text[:HEAD_LENGTH].lower()
    generated = "generated" in head and _GENERATED_HEADER.search(head)
    return None if "\0" in text or minified or generated or _PRIVATE_KEY.search(text) else text


def matches(lines: tuple[str, ...], path: str, origin: str) -> bool | None:
    """What lines in the syntax of .gitignore say of a path, or None if none speaks of it."""
    if not lines:
        return None
    slow = CubError(f"A pattern of {origin} takes too long on {path}. Use fewer wildcards.")
    with cpu_limit(PATTERN_SECONDS, slow):
        return _patterns(lines).check_file(path).include


@cache
def _patterns(lines: tuple[str, ...]) -> "GitIgnoreSpec":
    """Like git, it passes over invalid lines."""
    from pathspec import GitIgnoreSpec

    valid: list[Any] = []
    for line in lines:
        with suppress(ValueError, re.error):
            valid += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(valid)


def _files(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    @cache
    def may_enter(folder: str) -> bool:
        # git still lists the files of a tracked folder that has since become a link.
        barred = _SKIPPED_FOLDER.search(folder + "/") or os.path.islink(f"{root}/{folder}")
        return not folder or (not barred and may_enter(folder.rpartition("/")[0]))

    for path in _listed(root):
        folder, _, name = path.rpartition("/")
        if not may_enter(folder) or _is_secret(path, name) or _GENERATED_NAME.fullmatch(name):
            continue
        with suppress(OSError):  # git also lists what was deleted since the last commit
            status = os.lstat(f"{root}/{path}")
            if stat.S_ISREG(status.st_mode):
                yield path, status
            elif stat.S_ISDIR(status.st_mode) and may_enter(path) and _is_own_clone(root, path):
                yield from ((f"{path}/{inner}", status) for inner, status in _files(root / path))


def _is_secret(path: str, name: str) -> bool:
    is_secret_data = _DATA.fullmatch(name) and _SECRET_DATA.search(path)
    return bool(is_secret_data or _SECRET_NAME.fullmatch(name))


def _is_own_clone(root: Path, folder: str) -> bool:
    """A submodule or a nested clone has files of its own. A worktree only repeats ours."""
    inner, outer = locate(root / folder), locate(root)
    return bool(inner and outer and inner[1] != outer[1])


def _listed(root: Path) -> Iterable[str]:
    listing = unignored_files(root) if locate(root) else None
    if not listing:  # no git, or an outer repository that ignores this whole folder
        return _walk(root, "", {})
    return [path.rstrip("/") for path in listing]


def _walk(root: Path, folder: str, ignores: dict[str, Rules]) -> Iterator[str]:
    entries = {}
    with suppress(OSError):
        entries = {entry.name: entry for entry in os.scandir(root / folder)}
        if ".gitignore" in entries and entries[".gitignore"].is_file(follow_symlinks=False):
            lines = decode((root / folder / ".gitignore").read_bytes(), "replace").splitlines()
            rules = [(max(_WILDCARD.split(line), key=len), line) for line in lines]
            ignores = {folder: rules, **ignores}
    if folder and "pyvenv.cfg" in entries:
        return
    for name, entry in entries.items():
        path, is_folder = folder + name, entry.is_dir(follow_symlinks=False)
        if _is_ignored(path, is_folder, ignores):
            continue
        if not is_folder:
            yield path
        elif not _SKIPPED_FOLDER.search(path + "/"):
            yield from _walk(root, path + "/", ignores)


def _is_ignored(path: str, is_folder: bool, ignores: dict[str, Rules]) -> bool:
    """The nearest .gitignore with a word on the path decides."""
    for folder, rules in ignores.items():
        inner = path.removeprefix(folder)
        # Trying every pattern is slow, and one can only match a path that holds its literal part.
        lines = [line for literal, line in rules if literal in inner]
        # The walk judges each folder on its way in, so a line about folders is for them alone.
        fitting = (line.removesuffix("/") for line in lines if is_folder or line[-1:] != "/")
        if (verdict := matches(tuple(fitting), inner, f"{folder}.gitignore")) is not None:
            return verdict
    return False
