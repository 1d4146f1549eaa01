"""GitHub's API, through `gh`, which has the user's login."""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import quote

from cub.base import process
from cub.base.errors import CubError, notify
from cub.base.redact import redact
from cub.base.text import one_line
from cub.base.times import clock
from cub.sharing.origin import Origin
from cub.store.records import Fields

PAGE = 100  # the most that GitHub gives
TIMEOUT_SECONDS = 120
WRITE_GAP_SECONDS = 1.0  # GitHub asks for that, and for a minute after a limit that names no time
USUAL_WAIT_SECONDS, LONGEST_WAIT_SECONDS, TRIES = 60, 300, 3
RAW = "--allow-escape-sequences"  # a new gh prints no log without it, and an old one refuses it
_PLAIN = {"GH_FORCE_TTY": None, "CLICOLOR_FORCE": None, "GH_DEBUG": None, "NO_COLOR": "1"}


class GitHubError(CubError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class GitHub:
    def __init__(self, origin: Origin) -> None:
        assert origin.site
        self.top, self.site, self._written = origin.repo.top, origin.site, 0.0

    @classmethod
    def of(cls, origin: Origin) -> "GitHub | None":
        """Only a host that gh knows is asked, so that no token goes anywhere else."""
        if not (origin.site and process.which("gh")):
            return None
        hub, host = cls(origin), origin.site.host
        is_known = host in ("github.com", os.environ.get("GH_HOST"))
        return hub if is_known or hub._gh("config", "get", "user", "-h", host).out.strip() else None

    def _gh(self, *args: str, body: Fields | None = None) -> process.Finished:
        with tempfile.NamedTemporaryFile("w") as file:  # of which gh tells the length, unlike stdin
            json.dump(body, file)
            file.flush()
            argv = ["gh", *args, *[f"--input={file.name}"] * bool(body)]
            return process.run(argv, cwd=self.top, timeout=TIMEOUT_SECONDS, env=_PLAIN)

    def text(self, path: str, method: str = "GET", body: Fields | None = None) -> str:
        """`path` is below the repository's, or is `graphql`."""
        where = path if path == "graphql" else f"repos/{self.site.path}/{path}"
        words = ["api", "--include", f"--hostname={self.site.host}", f"--method={method}", where]
        for tried in range(1, TRIES + 1):
            done = self._gh(*words, body=body)
            if RAW in done.err:
                done = self._gh(*words, RAW)
            head, _, text = done.out.partition("\r\n\r\n")
            if done.code == 0:
                return text
            if not (wait := _wait_after(head, done.err, tried)):
                break
            if wait > LONGEST_WAIT_SECONDS or tried == TRIES:
                until = clock(time.time() + wait)
                raise CubError(f"GitHub's rate limit is reached. Try again after {until}.")
            notify(f"Waiting {wait:.0f} s for GitHub's rate limit.")
            process.pause(wait)
        details = re.findall(r'"message": ?"(.*?)"', text)[1:]  # those of "Validation Failed"
        said = one_line(redact(" ".join([done.err, *details])), 400) or "It did not answer."
        status = int("".join(re.findall(r"^HTTP\S+ (\d+)", head)) or 0)
        raise GitHubError(f"GitHub refused {method} {where.partition('?')[0]}. {said}", status)

    def get(self, path: str) -> Any:
        return json.loads(self.text(path))

    def query(self, query: str, variables: Fields) -> Any:
        answer = self.text("graphql", "POST", {"query": query, "variables": variables})
        return json.loads(answer)["data"]

    def write(self, method: str, path: str, **body: object) -> Any:
        process.pause(max(0.0, self._written + WRITE_GAP_SECONDS - time.time()))
        answer, self._written = self.text(path, method, body), time.time()
        return json.loads(answer)

    def pages(self, path: str, key: str = "") -> Iterator[Fields]:
        for number in count(1):
            page = self.get(f"{path}?per_page={PAGE}&page={number}")
            yield from (items := page[key] if key else page)
            if len(items) < PAGE:
                return

    def pull_of(self, branch: str) -> Fields | None:
        head = quote(f"{self.site.path.partition('/')[0]}:{branch}", safe="")
        return next(iter(self.get(f"pulls?state=open&head={head}")), None)

    def open_pull(self, branch: str, base: str, title: str, body: str) -> Any:
        try:
            return self.write("POST", "pulls", head=branch, base=base, title=title, body=body)
        except GitHubError as error:
            if error.status == 422 and (theirs := self.pull_of(branch)):  # another machine's
                return theirs
            raise


def _wait_after(head: str, complaint: str, tried: int) -> float:
    """The seconds that a rate limit asks for, or 0 for any other refusal."""
    headers = dict(re.findall(r"(?m)^([\w-]+): (\d+)\s*$", head.lower()))
    if "retry-after" in headers:
        return max(1, int(headers["retry-after"]))
    if "rate limit" not in complaint.lower():
        return 0
    if headers.get("x-ratelimit-remaining") == "0":
        return max(1, int(headers.get("x-ratelimit-reset", 0)) - time.time())
    return USUAL_WAIT_SECONDS << (tried - 1)
