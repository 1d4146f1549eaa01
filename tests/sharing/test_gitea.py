"""A real forge on loopback, whose main branch takes only pull requests."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from fake_agent import put
from support import commit, git
from team import Team, eventually, shown, sync

GITEA = os.environ.get("CUB_TEST_GITEA") or shutil.which("gitea")
NOBODY = 65534  # Gitea refuses to run as root
LOGIN = "dev:only-for-tests"
SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$50
[cron.update_checker]
ENABLED = false
"""


class Forge:
    def __init__(self, port):
        self.host = f"127.0.0.1:{port}"

    def ask(self, path, body=None):
        headers = {"Authorization": f"Basic {base64.b64encode(LOGIN.encode()).decode()}"}
        headers["Content-Type"] = "application/json"
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(f"http://{self.host}/api/v1/{path}", data, headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), opener.open(request, timeout=60):
            return True
        return False


@pytest.fixture
def forge(monkeypatch):
    if not GITEA:
        pytest.skip("Gitea is not installed")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        put(home := Path(name), {"custom/conf/app.ini": SETTINGS.format(port=port)})
        env = {"PATH": os.defpath, "HOME": name, "GITEA_WORK_DIR": name}
        how = {"cwd": home, "env": env, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            how |= {"user": NOBODY, "group": NOBODY}
            env["USER"] = "nobody"
            for path in (home, *home.rglob("*")):
                os.chown(path, NOBODY, NOBODY)
        user, password = LOGIN.split(":")
        account = f"--username {user} --password {password} --email dev@example.com"
        for words in ("migrate", f"admin user create {account} --must-change-password=false"):
            subprocess.run([GITEA, *words.split()], check=True, **how)
        with subprocess.Popen([GITEA, "web"], **how) as server:
            try:
                eventually(lambda: Forge(port).ask("user/repos", {"name": "shop"}))
                yield Forge(port)
            finally:
                server.kill()


def test_a_team_plans_claims_and_merges_with_a_protected_main(cub, forge, tmp_path):
    cub.configure({"sync": {"wait_seconds": 60}})
    team = Team(cub, tmp_path, f"http://{LOGIN}@{forge.host}/dev/shop.git")
    team.publish()
    assert forge.ask("repos/dev/shop/branch_protections", {"rule_name": "main"})
    assert "only-for-tests" not in cub("sync").err
    cub.ok("sync", "--yes")
    ann = team.clone("ann")
    first = cub.create("First")
    second = cub.create("Second", "--depends-on", first)
    sync(cub)

    git(ann.root, "switch", "-qc", "topic")
    assert ann.json("task", "claim", "--next")["id"] == first
    assert "already claimed by ann" in cub("task", "claim", first).err
    put(ann.root, {"a.txt": "new"})
    ann.ok("task", "close", first)
    commit(ann.root)
    with pytest.raises(AssertionError, match="protected branch"):
        git(ann.root, "push", "origin", "topic:main")
    git(ann.root, "push", "-q", "origin", "topic")
    sync(ann, cub)
    assert shown(cub, first)["awaiting_merge"] and cub.ids("ready") == []

    request = {"head": "topic", "base": "main", "title": "First"}
    eventually(lambda: forge.ask("repos/dev/shop/pulls", request))
    eventually(lambda: forge.ask("repos/dev/shop/pulls/1/merge", {"Do": "squash"}))
    git(cub.root, "pull", "-q")
    assert shown(cub, first)["status"] == "closed" and cub.ids("ready") == [second]

    git(ann.root, "remote", "set-url", "origin", f"http://{forge.host}/dev/shop.git")
    third = cub.create("Third")
    ann.create("Without a login")
    sync(cub)
    assert "terminal prompts disabled" in ann("sync").err and third in ann.ids("list")
