"""Which of the user's git settings a tree gets, and how their filters are run."""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from cub.base.git import GitSetting, own_folder
from cub.base.redact import looks_secret
from cub.repo.repository import Repository

# Of the repository's own settings, these describe its folder or reach other machines.
_NOT_COPIED = re.compile(
    r"(remote|branch|extensions|include|includeif|credential|http|url|submodule|index|rerere)\."
    r"|core\.(bare|worktree|repositoryformatversion|sparse|splitindex|fsmonitor|hookspath|filemode)"
    r"|lfs\.storage"
)
# Of the user's other settings. The sandbox hides them, and an `includeIf` may miss a tree.
_ALSO_COPIED = re.compile(r"(user|author|committer|commit|core|filter|diff|merge|hook|i18n)\.")
_FILTER = re.compile(r"filter\..+\.(clean|smudge|process)")
_OURS = {
    "url.no-push-from-cub:.pushInsteadOf": "",
    "gc.auto": "0",
    # A commit is signed once it has left its tree, where no key is.
    **dict.fromkeys(("rerere.enabled", "maintenance.auto", "commit.gpgSign"), "false"),
}


def _as_config(key: str, value: str) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'

    section, *middle, name = key.split(".")
    heading = f"{section} {quoted('.'.join(middle))}" if middle else section
    return f"[{heading}]\n\t{name} = {quoted(value)}\n"


def _before(start: str, key: str, command: str) -> str:
    return (start if key.endswith(".process") else start.replace("%", "%%")) + command


def config_text(repo: Repository, users: Sequence[GitSetting]) -> str:
    # A filter such as git-crypt keeps its key in the user's git folder, if that is in reach.
    folder = shlex.quote(str(own_folder(repo.top)))
    there = f"[ -f {folder}/HEAD ] && export GIT_DIR={folder}; "
    pairs = [
        (key, _before(there, key, value) if value and _FILTER.fullmatch(key) else value)
        for key, value, is_own in users
        if (is_own or _ALSO_COPIED.match(key)) and not _NOT_COPIED.match(key)
        if _FILTER.fullmatch(key) or not looks_secret(f"{key} = {value}")
    ]
    if origin := repo.ask("config", "remote.origin.url"):  # submodules may go by it
        pairs.append(("remote.origin.url", re.sub(r"^(https?://)[^/]*@", r"\1", origin)))
    return "".join(_as_config(*pair) for pair in (*pairs, *_OURS.items()))


def filters_elsewhere(repo: Repository, users: Sequence[GitSetting], empty: Path) -> Iterator[str]:
    """A filter runs as the user, so it must not start among files that a worker has written.

    One that names a script of the project gets the user's copy. Others start in an empty folder,
    since Git LFS takes the size of any file that it finds under the name that it is given.
    """
    for key, value, _ in users:
        if value and _FILTER.fullmatch(key):
            words = re.findall(r"[\w.][\w./-]*", value)
            folder = repo.top if any((repo.top / word).is_file() for word in words) else empty
            empty.mkdir(exist_ok=True)
            there = f"unset GIT_INDEX_FILE; export GIT_WORK_TREE={shlex.quote(str(folder))}; "
            yield f"{key}=" + _before(f'{there}cd "$GIT_WORK_TREE" || exit; ', key, value)
