"""The real `gh`, against a scripted GitHub on loopback. git itself goes to the team's bare remote.

    def test_a_review(cub, fake, team, github):
        ...
        cub.ok("run", "publish", "-y")
        thread = github.comment("a.txt", 1, "Say hello")
        cub.ok("run", "revise", "-y")
        assert github.head() in github.replies(thread)[0]
        github.merge("squash")

Every clone of `team` has a GitHub address. Only those in `github.rights` have any rights.
"""

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from support import git

GH = os.environ.get("CUB_TEST_GH")
HOST = "github.localhost"  # the one host to which gh speaks plain HTTP
WEB = f"http://{HOST}/dev/shop"
TOKEN = "only-for-tests"
MAX_BODY, MAX_TITLE, MAX_PAGE = 65536, 256, 100


class RefusalError(Exception):
    """Its arguments are a status, a message or a whole answer and, if any, headers."""


class ScriptedGitHub:
    def __init__(self, team):
        self.team, self.ids = team, count(1000)
        self.pulls, self.comments, self.notes, self.reviews, self.checks = [], [], [], [], []
        self.resolved, self.logs, self.rights = set(), {}, {"dev": "admin", "ann": "write"}
        self.requests = []  # each as "METHOD path"
        self.refusals = {}  # by the start of such a request, each for once

    def head(self, number=1):
        return git(self.team.bare, "rev-parse", self.pulls[number - 1]["head"]["ref"])

    def _said(self, where, number, body, by, **more):
        key = next(self.ids)
        where.append({"id": key, "node_id": f"N{key}", "pull": number, "body": body, **more})
        where[-1]["user"] = {"login": by}
        return where[-1]

    def comment(self, path, line, body, by="ann", number=1, side="RIGHT"):
        """Start a thread on a line or, with None, on a file. Returns its id."""
        place = {"path": path, "original_line": line, "side": side, "diff_hunk": "@@ -1 +1 @@"}
        place["original_commit_id"] = self.head(number)
        return self._said(self.comments, number, body, by, **place)["id"]

    def reply(self, thread, body, by="ann"):
        first = next(each for each in self.comments if each["id"] == thread)
        return self._said(self.comments, first["pull"], body, by, in_reply_to_id=thread)

    def replies(self, thread):
        return [each["body"] for each in self.comments if each.get("in_reply_to_id") == thread]

    def review(self, body, state="CHANGES_REQUESTED", by="ann", number=1):
        self._said(self.reviews, number, body, by, state=state)

    def check(self, name, log, conclusion="failure", number=1):
        check = {"id": next(self.ids), "name": name, "conclusion": conclusion}
        output = {"title": None, "summary": None, "text": None}
        more = {"head_sha": self.head(number), "app": {"slug": "github-actions"}, "output": output}
        self.checks.append(check | more)
        self.logs[check["id"]] = log

    def merge(self, how="squash", number=1):
        pull, name = self.pulls[number - 1], f"merging-{next(self.ids)}"
        base, head = pull["base"]["ref"], self.head(number)
        git(self.team.folder, "clone", "-q", "-b", base, self.team.bare, name)
        clone = self.team.folder / name
        if how == "rebase":
            git(clone, "cherry-pick", f"HEAD..{head}")
        else:
            git(clone, "merge", "--no-commit", "--squash" if how == "squash" else "--no-ff", head)
            git(clone, "commit", "-m", pull["title"])
        git(clone, "push", "-q", "origin", base, f":{pull['head']['ref']}")
        pull["state"] = "closed"

    def answer(self, method, path, query, body):  # noqa: C901 - one case an endpoint
        self.requests.append(request := f"{method} {path.removeprefix('/repos/dev/shop/')}")
        for start in [start for start in self.refusals if request.startswith(start)]:
            raise RefusalError(*self.refusals.pop(start))
        size = min(int(query.get("per_page", 30)), MAX_PAGE)
        page = slice(size * (int(query.get("page", 1)) - 1), size * int(query.get("page", 1)))
        match re.split("[ /]+", request):
            case ["GET", "pulls"]:
                pulls = (each for each in self.pulls if each["state"] == "open")
                return [p for p in pulls if query.get("head") in (None, f"dev:{p['head']['ref']}")]
            case ["POST", "pulls"]:
                return self._open(body)
            case ["PATCH", "pulls", number]:
                self.pulls[int(number) - 1] |= _fitting(body)
                return self.pulls[int(number) - 1]
            case ["GET", "pulls" | "issues" as kind, number, "comments" | "reviews" as what]:
                said = self.notes if kind == "issues" else getattr(self, what)
                return [each for each in said if each["pull"] == int(number)][page]
            case ["POST", "pulls", _, "comments", thread, "replies"]:
                return self.reply(int(thread), _fitting(body)["body"], "dev")
            case ["POST", "issues", number, "comments"]:
                return self._said(self.notes, int(number), _fitting(body)["body"], "dev")
            case ["GET", "collaborators", login, "permission"] if login in self.rights:
                return {"permission": self.rights[login]}
            case ["GET", "commits", commit, "check-runs"]:
                return {"check_runs": [c for c in self.checks if c["head_sha"] == commit][page]}
            case ["GET", "actions", "jobs", job, "logs"]:
                raise RefusalError(302, "Found", {"Location": f"http://logs.{HOST}/log/{job}"})
            case ["GET", "log", job]:
                return self.logs[int(job)]
            case ["POST", "graphql"]:
                return self._threads(**body["variables"])
        raise RefusalError(404, "Not Found")

    def _open(self, asked):
        branches = {f"refs/heads/{asked[end]}" for end in ("head", "base")}
        is_twice = any(
            p["head"]["ref"] == asked["head"] and p["state"] == "open" for p in self.pulls
        )
        if is_twice or not branches <= set(self.team.refs()):
            raise RefusalError(422, "Validation Failed")
        number, ends = len(self.pulls) + 1, {end: {"ref": asked[end]} for end in ("head", "base")}
        facts = {"number": number, "state": "open", "html_url": f"{WEB}/pull/{number}"}
        self.pulls.append(_fitting(asked) | ends | facts)
        return self.pulls[-1]

    def _threads(self, number, after, **_):
        firsts = [c for c in self.comments if c["pull"] == number and "in_reply_to_id" not in c]
        start, end = int(after or 0), int(after or 0) + MAX_PAGE
        nodes = [
            {"isResolved": c["id"] in self.resolved, "comments": {"nodes": [{"id": c["node_id"]}]}}
            for c in firsts[start:end]
        ]
        found = {
            "nodes": nodes,
            "pageInfo": {"hasNextPage": end < len(firsts), "endCursor": str(end)},
        }
        return {"data": {"repository": {"pullRequest": {"reviewThreads": found}}}}


def _fitting(body):
    if len(body.get("body", "")) > MAX_BODY or len(body.get("title", "")) > MAX_TITLE:
        raise RefusalError(422, "Validation Failed")
    return body


class Handler(BaseHTTPRequestHandler):
    """gh takes it for a proxy, so each request names its host."""

    def serve(self):
        url, status, headers = urlsplit(self.path), 200, {}
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        try:
            if url.hostname == f"api.{HOST}" and TOKEN not in self.headers.get("Authorization", ""):
                raise RefusalError(401, "Bad credentials")
            query = dict(parse_qsl(url.query))
            answer = self.server.github.answer(self.command, unquote(url.path), query, body)
        except RefusalError as refusal:
            status, message, headers = (*refusal.args, {})[:3]
            answer = {"message": message} if isinstance(message, str) else message
        is_text = isinstance(answer, str)
        data = (answer if is_text else json.dumps(answer)).encode()
        self.send_response(status)
        kind = "text/plain" if is_text else "application/json"
        for name, value in {"Content-Type": kind, "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *_):
        pass


@pytest.fixture
def github(team, tmp_path, monkeypatch):
    if not GH:
        pytest.skip("CUB_TEST_GH names no gh")
    (tmp_path / "gh").mkdir()
    (tmp_path / "gh/gh").symlink_to(GH)
    team.url = f"{WEB}.git"
    git(tmp_path, "config", "--global", f"url.{team.bare}.insteadOf", team.url)
    git(team.first.root, "remote", "set-url", "origin", team.url)
    monkeypatch.setattr("cub.pulls.github.WRITE_GAP_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.github, proxy = ScriptedGitHub(team), f"http://127.0.0.1:{server.server_port}"
        env = {
            "GH_HOST": HOST,
            "GH_TOKEN": TOKEN,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "0",
        }
        env["PATH"] = f"{tmp_path / 'gh'}{os.pathsep}{os.environ['PATH']}"
        # Whatever gh asks of any host ends here.
        proxies = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1"}
        for name, value in (env | proxies | {k.upper(): v for k, v in proxies.items()}).items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.github
        server.shutdown()
