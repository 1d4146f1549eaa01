"""Which of a project's files may be searched. Every way into the research goes through here."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cub.errors import CubError
from cub.storage.files import decode
from cub.storage.git import locate, try_git
from cub.storage.settings import Settings

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

HEAD_LENGTH = 1000
MINIFIED_LINE_LENGTH = 500  # the mean over a file

_SKIPPED_FOLDER = re.compile(
    r"""(^|/)(\.(git|hg|svn|cub|tox|nox|venv|next|nuxt|gradle|terraform|yarn|\w*_?cache)
    |\.(ssh|aws|gnupg|kube|docker|env(s|\.d)?|secrets?)|node_modules|site-packages|__pycache__
    |__generated__|__snapshots__|dist|htmlcov|[^/]+\.(egg|dist)-info)/
    |^(vendor|target|generated|build/(lib|classes|generated|static))/""",
    re.VERBOSE,
)
_SECRET_NAME = re.compile(
    r"""\.env([._-].*|rc)?|.*\.env|\.(netrc|npmrc|pypirc|pgpass|htpasswd|dev\.vars)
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
    r""".*([.-](min|bundle)\.\w+|\.(map|lock|snap|svg|log|pot?)|-lock\.(json|yaml)
    |_pb2(_grpc)?\.pyi?|\.pb\.\w+|[._]generated\.\w+)|go\.sum|npm-shrinkwrap\.json""",
    re.VERBOSE,
)
_GENERATED_HEADER = re.compile(
    r"""^[ \t]*[#/*<;"-][#/*!;"\ -]*(@generated\b|.*generated\b.*\bdo\ not\ (edit|modify)
    |do\ not\ (edit|modify).*generated\b|(this\ (file|code)\ (is|was|has\ been)\ )?
    (auto(matically)?[\ -]?generated(\ (by|from|file|code)\b|\W*$)|generated\ by\b))""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\n)+[A-Za-z0-9+/]{20}")


def searchable(root: Path, settings: Settings) -> dict[str, os.stat_result]:
    """The files that pass the rules on names, sizes and links, by their path from the root.

    No link is followed: a target inside the project is listed under its own name.
    """
    options = settings["research"]
    excluded = patterns(options["exclude"]) if options["exclude"] else None
    usable: dict[str, bool] = {"": True}
    found = {}
    for path in _listed(root):
        folder, _, name = path.rpartition("/")
        if folder not in usable:
            linked = os.path.realpath(root / folder) != str(root / folder)
            usable[folder] = not linked and not _SKIPPED_FOLDER.search(folder + "/")
        if not usable[folder] or _is_secret(path, name) or _GENERATED_NAME.fullmatch(name):
            continue
        with suppress(OSError):  # git also lists what was deleted since the last commit
            status = os.lstat(f"{root}/{path}")
            fits = stat.S_ISREG(status.st_mode) and status.st_size <= options["max_file_kb"] * 1024
            if fits and not (excluded and excluded.match_file(path)):
                found[path] = status
    return found


def read_source(root: Path, path: str) -> str | None:
    """A searchable file's text, or None when it proves binary, generated or a private key."""
    try:
        data = (root / path).read_bytes()
    except OSError:
        return None
    try:
        text = decode(data, path)
    except CubError:  # a legacy encoding, in which the identifiers are still ASCII
        text = data.decode("latin-1")
    minified = len(text) > MINIFIED_LINE_LENGTH * (text.count("\n") + 5)
    if "\0" in text or minified or _PRIVATE_KEY.search(text):
        return None
    return None if _GENERATED_HEADER.search(text[:HEAD_LENGTH]) else text


def patterns(lines: Sequence[str]) -> "GitIgnoreSpec":
    """A matcher for lines in the syntax of .gitignore. Like git, it passes over invalid ones."""
    from pathspec import GitIgnoreSpec

    valid = []
    for line in lines:
        with suppress(ValueError, re.error):
            valid += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(valid)


def _is_secret(path: str, name: str) -> bool:
    return bool(
        _SECRET_NAME.fullmatch(name) or (_DATA.fullmatch(name) and _SECRET_DATA.search(path))
    )


def _listed(root: Path) -> Iterator[str]:
    arguments = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    repository = locate(root)
    listing = try_git(root, *arguments) if repository else None
    if not (
        repository and listing
    ):  # no git, or an outer repository that ignores this whole folder
        yield from _walk(root, "", [])
        return
    for path in filter(None, listing.split("\0")):
        if not os.path.exists(f"{root}/{path}/.git"):
            yield path
            continue
        # A submodule or a nested clone has files of its own. A worktree only repeats ours.
        inner = None if (root / path).is_symlink() else locate(root / path)
        if inner and inner[1] != repository[1]:
            yield from (f"{path.rstrip('/')}/{name}" for name in _listed(root / path))


def _walk(root: Path, folder: str, ignores: list[tuple[str, "GitIgnoreSpec"]]) -> Iterator[str]:
    try:
        entries = {entry.name: entry for entry in os.scandir(root / folder)}
    except OSError:
        return
    if folder and "pyvenv.cfg" in entries:
        return
    if ".gitignore" in entries and entries[".gitignore"].is_file(follow_symlinks=False):
        lines = (read_source(root, folder + ".gitignore") or "").splitlines()
        ignores = [(folder, patterns(lines)), *ignores]
    for name, entry in entries.items():
        path = folder + name + ("/" if entry.is_dir(follow_symlinks=False) else "")
        # The nearest .gitignore with a word on the path decides.
        verdicts = (spec.check_file(path[len(base) :]).include for base, spec in ignores)
        if next((verdict for verdict in verdicts if verdict is not None), False):
            continue
        if not path.endswith("/"):
            yield path
        elif not _SKIPPED_FOLDER.search(path):
            yield from _walk(root, path, ignores)
