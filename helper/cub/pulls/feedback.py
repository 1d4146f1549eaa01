"""What a pull request asks for that has no reply yet, and the task that each point goes to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import quote

from cub.base.errors import warn
from cub.base.redact import redact
from cub.base.text import printable
from cub.pulls.github import GitHub, GitHubError
from cub.repo.commits import tasks_named
from cub.repo.repository import literal
from cub.review.finished_run import FinishedRun
from cub.store.records import Fields

MARK = "<!-- cub answers {} -->"  # with which each of cub's replies starts
MAX_COMMENT, MAX_LOG, MAX_HUNK = 4000, 6000, 800
LAST_COMMENTS, MAX_LOGS = 10, 3  # of a thread, and of a matrix whose jobs all fail alike
_MARK = re.compile(MARK.format(r"(\S+)"))
_REPLIES = re.compile(r"(?m)^[ \t>*`-]*REPLY (\d+)[*`]*:\**")
_LOG_NOISE = re.compile(r"(?m)^\ufeff?\d{4}-\S+Z |\x1b\[[\d;]*[A-Za-z]")
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved comments(first: 1) { nodes { id } } }
} } } }"""


class Point(NamedTuple):
    key: str  # a new comment on a thread makes a new one
    task: str
    about: str
    text: str
    reply_to: str  # the API's path


class Feedback:
    """Of one pull request. `tasks` are those that it holds."""

    def __init__(self, hub: GitHub, run: FinishedRun, pull: Fields, tasks: list[str]) -> None:
        self.hub, self.run, self.repo, self.number = hub, run, run.repo, pull["number"]
        self.tasks = [key for key in tasks if key in run.done]
        self.strangers: set[str] = set()  # whose words were left out
        self._may_push: dict[str, bool] = {}
        self._conversation = f"issues/{self.number}/comments"

    def points(self, head: str) -> list[Point]:
        if not self.tasks:
            return []
        comments = list(self.hub.pages(f"pulls/{self.number}/comments"))
        replied = {
            mark[1]
            for each in (*comments, *self.hub.pages(self._conversation))
            if (mark := _MARK.match(each["body"]))
            # Anybody can write a mark, and a CI service's account has no rights of its own.
            if mark[1] in self.run.answers or self._counts(each)
        }
        found = (*self._threads(comments), *self._reviews(), *self._checks(head, replied))
        return [point for point in found if point.key not in replied]

    def _counts(self, said: Fields) -> bool:
        """`author_association` would not do: a member or a collaborator may only read."""
        login = (said["user"] or {}).get("login", "ghost")
        if login not in self._may_push:
            try:
                right = self.hub.get(f"collaborators/{quote(login)}/permission")["permission"]
            except GitHubError as error:
                if error.status != 404:
                    raise
                right = "none"
            self._may_push[login] = right in ("admin", "write")
        self.strangers |= set() if self._may_push[login] else {login}
        return self._may_push[login]

    def _unresolved(self) -> Iterator[str]:
        """Each such thread's first comment. The REST API does not know what is resolved."""
        owner, _, name = self.hub.site.path.partition("/")
        variables = {"owner": owner, "name": name, "number": self.number, "after": None}
        while True:
            data = self.hub.query(_THREADS, variables)
            page = data["repository"]["pullRequest"]["reviewThreads"]
            for thread in (each for each in page["nodes"] if not each["isResolved"]):
                yield from (first["id"] for first in thread["comments"]["nodes"])
            if not page["pageInfo"]["hasNextPage"]:
                return
            variables["after"] = page["pageInfo"]["endCursor"]

    def _threads(self, comments: list[Fields]) -> Iterator[Point]:
        threads, unresolved = defaultdict(list), set(self._unresolved() if comments else ())
        for comment in sorted(comments, key=lambda each: each["id"]):
            threads[comment.get("in_reply_to_id") or comment["id"]].append(comment)
        for thread in (each for each in threads.values() if each[0]["node_id"] in unresolved):
            first, said = thread[0], [c for c in thread if not _MARK.match(c["body"])]
            if (said := list(filter(self._counts, said))) and (task := self._writer_of(first)):
                line = first.get("original_line")
                words = [_data(first.get("diff_hunk") or "")[-MAX_HUNK:]]
                words += (self._with_reply("comment", each) for each in said[-LAST_COMMENTS:])
                about = first["path"] + f", line {line}" * bool(line)
                path = f"pulls/{self.number}/comments/{first['id']}/replies"
                yield Point(f"comment-{said[-1]['id']}", task, about, "\n\n".join(words), path)

    def _reviews(self) -> Iterator[Point]:
        """The text of a request for changes, until its author approves or it is dismissed."""
        asking: list[Fields] = []
        for review in self.hub.pages(f"pulls/{self.number}/reviews"):
            if review["state"] in ("APPROVED", "DISMISSED"):
                asking = [each for each in asking if each["user"] != review["user"]]
            elif review["state"] == "CHANGES_REQUESTED" and (review["body"] or "").strip():
                asking.append(review)
        for review in filter(self._counts, asking):
            about, task = f"the review by {review['user']['login']}", self._named_in(review["body"])
            earlier = [e for e in asking[: asking.index(review)] if e["user"] == review["user"]]
            said = [*(e for e in earlier if f"review-{e['id']}" in self.run.answers), review]
            words = "\n\n".join(self._with_reply("review", e) for e in said[-LAST_COMMENTS:])
            yield Point(f"review-{review['id']}", task, about, words, self._conversation)

    def _with_reply(self, kind: str, said: Fields) -> str:
        """The reply is the branch's record of it, as anybody can write a mark on GitHub."""
        words = f"{said['user']['login']} wrote: {_data(said['body'])[:MAX_COMMENT]}"
        if entry := self.run.answers.get(key := f"{kind}-{said['id']}"):
            words += f"\n\ncub's worker replied: {_data(reply_in(entry, key))[:MAX_COMMENT]}"
        return words

    def _checks(self, head: str, replied: set[str]) -> Iterator[Point]:
        """A check that fails again on the same code is the same point."""
        code = self.repo.git("rev-list", "-1", head, *self.repo.code).strip()
        checks = self.hub.pages(f"commits/{head}/check-runs", "check_runs")
        try:
            red = {c["name"]: c for c in checks if c["conclusion"] in ("failure", "timed_out")}
        except GitHubError as error:
            warn(f"going on without the checks. {error}")
            return
        keys = {f"check-{sha256(f'{code} {n}'.encode()).hexdigest()[:16]}": n for n in sorted(red)}
        for key, name in [each for each in keys.items() if each[0] not in replied][:MAX_LOGS]:
            if log := self._log_of(red[name]):
                task = self._named_in(log)
                yield Point(key, task, f"the failed check {name}", log, self._conversation)

    def _log_of(self, check: Fields) -> str:
        if (check["app"] or {}).get("slug") != "github-actions":
            parts = (check["output"][part] or "" for part in ("title", "summary", "text"))
            return _data("\n".join(parts))[:MAX_LOG].strip()
        try:
            log = self.hub.text(f"actions/jobs/{check['id']}/logs")
        except GitHubError as error:
            warn(f"going on without the log of {check['name']}. {error}")
            return ""
        before, mark, after = log.rpartition("##[error]")  # the clean-up follows that
        log = before + mark + after.partition("\n")[0] if mark else log
        return _data(_LOG_NOISE.sub("", log[-10 * MAX_LOG :]))[-MAX_LOG:]

    def _writer_of(self, comment: Fields) -> str | None:
        """The task whose commit wrote or deleted the line. None, if that was rejected since."""
        path, line, at = (
            comment["path"],
            comment.get("original_line"),
            comment["original_commit_id"],
        )
        if comment.get("side") == "LEFT" and (gone := comment["diff_hunk"].rpartition("\n")[2][1:]):
            found = self.repo.ask("log", "-1", "--format=%H", f"-S{gone}", at, *literal([path]))
        else:
            blame = ("blame", "--porcelain", "--no-textconv", "--ignore-revs-file=")
            found = self.repo.ask(*blame, f"-L{line},{line}", at, "--", path) if line else ""
        message = found and self.repo.git("log", "-1", "--format=%B", found.split()[0], "--")
        for key in (key for key in tasks_named(message) if key in self.run.tasks):
            return key if key in self.run.done else None
        having = [key for key in self.tasks if path in self.run.done[key].files]
        return (having or self.tasks)[-1]

    def _named_in(self, text: str) -> str:
        """The task whose id a text names, or else whose files it names most. Later ones win."""

        def mentions(key: str) -> tuple[bool, int]:
            names = (path.rpartition("/")[2] for path in self.run.done[key].files)
            words = (rf"(?<![\w.-]){re.escape(word)}(?![\w-]|\.\w)" for word in (key, *names))
            own, *files = (len(re.findall(word, text)) for word in words)
            return bool(own), sum(files)

        return max(reversed(self.tasks), key=mentions)


def _data(text: str) -> str:
    """Masked, and unable to end the tag in which a prompt holds it."""
    return re.sub(
        r"(?i)</(?=\s*feedback)", r"<\\/", redact(printable(text.replace("\r", "")), "code")
    )


def reply_in(entry: Fields, key: str) -> str:
    """The worker's line for this point, or else all that it said."""
    whole, *parts = _REPLIES.split(entry["extra"].get("reply", ""))
    lines = dict(zip(parts[::2], parts[1::2], strict=True))
    own: str = lines.get(str(entry["extra"]["answers"].index(key) + 1), "").partition("\n\n")[0]
    return own.strip() or " ".join([whole, *lines.values()]).strip()
