"""A real forge on loopback."""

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
from team import eventually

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
