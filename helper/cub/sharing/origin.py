"""The remote that a run is published to: its branches, and its place on the web."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cub.base.redact import redact
from cub.repo.repository import Repository
from cub.sharing.remote import FETCH, address_of, call_remote

TIMEOUT_SECONDS = 600  # the user's pre-push hook may run the tests
_PUSH = "push --porcelain --no-follow-tags --recurse-submodules=no"
_URL = re.compile(r"(?:(\w+)://)?(?:[^/]*@)?([\w.-]+)(?(1)(:\d+)?/|:/?)([^/].*/.+?)(?:\.git)?/?")


class Site(NamedTuple):
    host: str
    path: str  # owner/name
    url: str


def site_of(url: str) -> Site | None:
    if not (found := _URL.fullmatch(url)):
        return None
    scheme, host, port, path = found.groups("")
    host = host.lower().replace("ssh.github.com", "github.com")
    start = f"{scheme}://{host}{port}" if scheme.startswith("http") else f"https://{host}"
    return Site(host, path, f"{start}/{path}")


class Origin:
    def __init__(self, repo: Repository) -> None:
        self.repo, self.name = repo, repo.project.settings["sync"]["remote"]
        self.address = address_of(repo.top, self.name)
        # As it is written comes first, since `insteadOf` may lead to a mirror.
        urls = (
            repo.ask("config", f"remote.{self.name}.url"),
            repo.ask("remote", "get-url", self.name),
        )
        self.site = next(filter(None, map(site_of, urls)), None)
        self.look()

    def _call(self, what: str, *args: str) -> tuple[str, str]:
        config = [f"remote.{self.name}.mirror=false"]
        return call_remote(self.repo.top, self.name, what, args, TIMEOUT_SECONDS, config)

    def look(self) -> None:
        listing = self._call("read", "ls-remote", "--symref", self.name, "HEAD", "refs/heads/*")[0]
        heads = re.findall(r"(?m)^(\w+)\trefs/heads/(.+)", listing)
        self.tips: dict[str, str] = {branch: commit for commit, branch in heads}
        self.default = "".join(re.findall(r"(?m)^ref: refs/heads/(.+)\tHEAD", listing))

    def ref(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def fetch(self, branches: Iterable[str]) -> None:
        """Those that the remote has. `tips` then names commits that this clone has too."""
        there = (branch for branch in dict.fromkeys(branches) if branch in self.tips)
        if stale := [b for b in there if self.repo.commit_at(self.ref(b)) != self.tips[b]]:
            specs = (f"+refs/heads/{branch}:{self.ref(branch)}" for branch in stale)
            self._call("fetch from", *FETCH.split(), "--", self.name, *specs)
            self.tips |= {branch: self.repo.commit_at(self.ref(branch)) for branch in stale}

    def delete(self, branch: str, tip: str) -> None:
        """Only if nothing has landed there since."""
        lease = f"--force-with-lease=refs/heads/{branch}:{tip}"
        if branch in self.tips:
            self._call("push to", *_PUSH.split(), lease, "--", self.name, f":refs/heads/{branch}")
        self.repo.git("update-ref", "-d", self.ref(branch))

    def push(self, commit: str, branch: str, options: Sequence[str] = ()) -> str:
        """Never by force. Returns the link that the host answers with, if any."""
        if self.tips.get(branch) == commit:
            return ""
        words = [*_PUSH.split(), *(f"--push-option={option}" for option in options)]
        said = self._call("push to", *words, "--", self.name, f"{commit}:refs/heads/{branch}")[1]
        self.repo.git("update-ref", self.ref(branch), commit)  # a single-branch clone would not
        self.tips[branch] = commit
        link = re.search(r"(?m)^remote: +(https?://\S+/(?:pull|merge_req|compare)\S+)", said)
        return redact(link[1]) if link else ""
