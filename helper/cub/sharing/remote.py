"""The backlog's branch and the claims' refs, as git has them here and on the remote."""

import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cub.base import process
from cub.base.errors import CubError
from cub.base.git import NO_PROGRAMS, config_of, git, top_of, try_git, without_hooks
from cub.base.redact import redact
from cub.base.text import one_line
from cub.store.shared import Lease, Shared

MARKER = "CUB-BACKLOG.md"
ABOUT = b"cub keeps a team's task edits on this branch. Do not merge it or edit it by hand.\n"
MAX_FAULT = 300
STALE_LOCK_SECONDS = 60
EXACT = "surrogateescape"
_ADDRESS = re.compile(
    r"^(?:[\w+]+://)?(?:[^/]*@)?(?P<host>[^/:]*)(?::\d+/|:/?|/)(?P<path>.*?)(?:\.git)?/?(?:\?.*)?$"
)
_LEASE_TYPES = [str, str, str, str, str, int, int]
# With no terminal either, nothing is left that could ask for a password.
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
# The user's own `git pull` may be reading FETCH_HEAD, and their settings may add tags or modules.
FETCH = (
    "fetch --quiet --prune --no-tags --no-recurse-submodules --no-write-fetch-head --no-filter "
    "--no-auto-gc --refmap="
)
_PUSH = "push --porcelain --no-verify --no-follow-tags --recurse-submodules=no --signed=false"


class RemoteError(CubError):
    """The remote cannot be reached, or refuses."""


class Fetched(NamedTuple):
    tip: str  # of the remote's branch, or empty
    known: str  # a commit with every file that this clone has seen or sent
    commits: dict[str, str]  # of the claims, by their refs on the remote
    leases: dict[str, Lease]


class FilesMoved(NamedTuple):
    new: list[str]  # blobs
    lost: dict[str, str]  # the blob at each path that the remote no longer has


def call_remote(
    top: Path,
    name: str,
    what: str,
    args: Sequence[str],
    timeout: float,
    config: Sequence[str],
    stdin: str = "",
) -> tuple[str, str]:
    """Run a git that talks to a remote. Returns its output, and its messages."""
    settings = [word for each in (*NO_PROGRAMS, *config) for word in ("-c", each)]
    argv = ["git", *settings, *args]
    done = process.run(argv, cwd=top, timeout=timeout, stdin=stdin, env=_NO_PROMPTS)
    if done.code is None:
        raise RemoteError(f"{name} did not answer within {timeout:g} s.")
    if done.code:
        refusals = re.findall(r"(?m)^!.*\t(.*)", done.out)[:1]
        causes = re.findall(r"(?m)^(?!hint:|warning:|error: failed to push).*\w.*", done.err)
        said = one_line(redact(" ".join([*causes[:2], *refusals])), MAX_FAULT)
        raise RemoteError(f"Cannot {what} {name}: {said.rstrip('.')}.")
    return done.out, done.err


class Remote:
    def __init__(self, shared: Shared, timeout: float) -> None:
        project, agreed = shared.project, shared.agreement
        self.shared, self.project, self.timeout = shared, project, timeout
        self.name, self.branch = agreed.remote, f"refs/heads/{agreed.branch}"
        self.top = top_of(project.root)
        self.folder = project.known_as / "changes"
        self._claims = f"{agreed.claims}/{project.common.name}/"
        self._refs = f"refs/cub/shared/{agreed.token}"
        self.known_ref = f"{self._refs}/known"
        settings = config_of(self.top)
        self._config = [*without_hooks(settings), f"remote.{self.name}.mirror=false"]
        self._is_partial = any(each.key == f"remote.{self.name}.promisor" for each in settings)

    def _git(self, *args: str, stdin: bytes = b"") -> str:
        return git(
            self.top,
            *args,
            config=self._config,
            env=_NO_PROMPTS,
            stdin=stdin,
            errors=EXACT,
            timeout=None,
        )

    def _call(self, what: str, *args: str, stdin: str = "") -> None:
        if (now := address_of(self.top, self.name)) != self.shared.agreement.address:
            raise RemoteError(f"{self.name} is now {now}, and sharing with that needs your yes.")
        call_remote(self.top, self.name, what, args, self.timeout, self._config, stdin)

    def fetch(self) -> Fetched:
        self._unlock()
        # A pattern, since a branch that is not there yet is no error.
        sources = {f"{self.branch}*": "branch*", f"{self._claims}*": "claims/*"}
        specs = [f"+{theirs}:{self._refs}/{ours}" for theirs, ours in sources.items()]
        tips = f"--negotiation-tip={self._refs}/*"
        self._call("fetch from", *FETCH.split(), tips, "--", self.name, *specs)
        listing = "--format=%(refname:lstrip=4) %(objectname) %(subject)"
        found, commits, leases = {}, {}, {}
        for row in self._git("for-each-ref", listing, self._refs).split("\n")[:-1]:
            name, commit, subject = row.split(" ", 2)
            found[name] = commit
            if name.startswith("claims/"):
                commits[ref := self._claims + name.removeprefix("claims/")] = commit
                if (lease := _lease_in(subject)) and self.claim_ref(lease.task) == ref:
                    leases[lease.task] = lease
        return Fetched(found.get("branch", ""), found.get("known", ""), commits, leases)

    def _unlock(self) -> None:
        """Only an exchange moves these refs, so an old lock is that of a git which was killed."""
        for lock in (self.project.common.parents[1] / self._refs).rglob("*.lock"):
            with suppress(OSError):
                if time.time() - lock.stat().st_mtime > STALE_LOCK_SECONDS:
                    lock.unlink()

    def forget(self) -> None:
        deletions = self._git("for-each-ref", "--format=delete %(refname)", self._refs)
        self._git("update-ref", "--stdin", stdin=deletions.encode())

    def other_projects(self, tip: str) -> list[Path]:
        """The folders for which the branch has edits."""
        folders = map(Path, self._git("ls-tree", "-r", "-d", "-z", "--name-only", tip).split("\0"))
        return [each.parent for each in folders if each.name == "changes" and each != self.folder]

    def claim_ref(self, task_id: str) -> str:
        """An id may hold what a ref may not, or differ from another only in case."""
        return self._claims + sha256(task_id.encode(errors="replace")).hexdigest()[:20]

    def difference(self, seen: Fetched) -> FilesMoved:
        found = FilesMoved([], {})
        if seen.known == seen.tip:
            return found
        if seen.tip and try_git(self.top, "cat-file", "-e", f"{seen.tip}:{MARKER}") is None:
            raise RemoteError(
                f"{self.name} has a branch {self.shared.agreement.branch} that is no backlog. "
                "Name another in the setting sync.branch."
            )
        trees = [each or self._git("mktree").strip() for each in (seen.known, seen.tip)]
        diff = ("diff-tree", "-r", "-z", "--no-renames", *trees, "--", f":(literal){self.folder}")
        words = self._git(*diff).split("\0")
        for about, path in zip(words[::2], words[1::2], strict=False):
            _, mode, old, new, letter = about.split()
            if letter == "D":
                found.lost[path] = old
            elif mode.startswith("100"):
                found.new.append(new)
        return found

    def read(self, blobs: Sequence[str]) -> bytes:
        wanted = "".join(f"{blob}\n" for blob in blobs)
        if wanted and self._is_partial:  # or git would make a connection for each
            self._call("fetch from", *FETCH.split(), "--stdin", "--", self.name, stdin=wanted)
        return self._git("cat-file", "--batch=", stdin=wanted.encode()).encode(errors=EXACT)

    def remember(self, tip: str, lost: Mapping[str, str] = {}, lines: bytes = b"") -> str:
        """Make the known commit: the remote's, with what it lacks. A file is never altered."""
        if tip and not (lost or lines):
            self._git("update-ref", self.known_ref, tip)
            return tip
        files = [f"from {tip}\n".encode() if tip else _file(MARKER, ABOUT)]
        files += [b"M 100644 %s %s\n" % (blob.encode(), _quoted(p)) for p, blob in lost.items()]
        if lines:  # a folder a day keeps each commit's new tree small
            name = f"{time.strftime('%Y-%m/%d', time.gmtime())}/{sha256(lines).hexdigest()[:20]}"
            files.append(_file(f"{self.folder}/{name}.jsonl", lines))
        return self._commits(self.known_ref, [("Share task edits [skip ci]", b"".join(files))])[0]

    def _commits(self, ref: str, contents: Sequence[tuple[str, bytes]]) -> list[str]:
        who = try_git(self.top, "var", "GIT_COMMITTER_IDENT") or f"cub <> {time.time():.0f} +0000"
        script = b""
        for mark, (message, files) in enumerate(contents, 1):
            script += f"reset {ref}\ncommit {ref}\nmark :{mark}\ncommitter {who.strip()}\n".encode()
            script += _data(message.encode()) + files + b"\nget-mark :%d\n" % mark
        return self._git("fast-import", "--quiet", "--force", stdin=script).split()

    def fetch_branch(self, name: str) -> str:
        """Bring git's copy of a branch up to date. Returns its tip, or nothing if it is gone."""
        copy = f"refs/remotes/{self.name}/{name}"
        spec = f"+refs/heads/{name}*:{copy}*"
        self._call("fetch from", *FETCH.split(), "--", self.name, spec)
        return (try_git(self.top, "rev-parse", "--verify", copy) or "").strip()

    def push_branch(self, commit: str, name: str) -> None:
        self._call("push to", *_PUSH.split(), "--", self.name, f"{commit}:refs/heads/{name}")

    def swap(self, seen: Fetched, leases: Sequence[Lease], freed: Sequence[str] = ()) -> None:
        """Move claims, all or none, and only from the values that were seen."""
        if not self.shared.is_as_set:  # others may be claiming somewhere else by now
            raise RemoteError("No claim can be confirmed under the old settings.")
        # Without the random part, two clones could make one commit, and both would succeed.
        texts = [(json.dumps([*lease, os.urandom(8).hex(), "[skip ci]"]), b"") for lease in leases]
        made = self._commits(f"{self._refs}/draft", texts) if leases else []
        moves = dict.fromkeys(map(self.claim_ref, freed), "")
        moves |= zip((self.claim_ref(lease.task) for lease in leases), made, strict=True)
        olds = [f"--force-with-lease={ref}:{seen.commits.get(ref, '')}" for ref in moves]
        specs = [f"{commit}:{ref}" for ref, commit in moves.items()]
        what = f"push to {self.shared.agreement.claims}/ (the setting sync.claims) of"
        self._call(what, *_PUSH.split(), "--atomic", *olds, "--", self.name, *specs)


def address_of(top: Path, name: str) -> str:
    """Where a remote is. A new login or protocol for the same repository changes nothing."""
    rows = (row.partition("\t") for row in git(top, "remote", "-v").split("\n"))
    urls = [re.sub(r" \((fetch|push)\).*", "", url) for key, _, url in rows if key == name]
    if not urls:
        raise RemoteError(
            f"There is no remote {name}. Add it with `git remote add {name} URL`, "
            "or name another in the setting sync.remote."
        )
    places = [_ADDRESS.sub(r"\g<host>/\g<path>", url) for url in urls]
    if len({place.partition("/")[2] for place in places}) > 1:  # a host can have several names
        raise RemoteError(
            f"{name} fetches from {places[0]} and pushes to {places[-1]}, so no claim would hold. "
            "Name a remote that does both in the setting sync.remote."
        )
    return places[0]


def _lease_in(subject: str) -> Lease | None:
    with suppress(ValueError, TypeError, KeyError):
        values = json.loads(subject)[: len(_LEASE_TYPES)]
        if list(map(type, values)) == _LEASE_TYPES:
            return Lease(*values)
    return None


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _file(path: str, content: bytes) -> bytes:
    return b"M 100644 inline %s\n%s" % (_quoted(path), _data(content))


def _quoted(path: str) -> bytes:
    return b'"%s"' % re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
