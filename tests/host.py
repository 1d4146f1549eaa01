"""The real Claude Code, and cub as its users start it, against a scripted API on loopback.

    def test_status(cub, host):
        host.serve([Reply(tool("Bash", command="cub status")), "done"])
        host.prompt("/cub:status")
        assert "# cub status" in host.requests[0].text

The binary is the one that $CUB_TEST_CLAUDE names (scripts/test sets it), never one from PATH.
It runs in a cleared environment, with a scratch home and a dummy key.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mock_codex
from mock_api import MockAPI
from support import ROOT, Result

LAUNCHER = ROOT / "scripts" / "cub"
DUMMY_KEY = "sk-ant-dummy-key-for-local-mock-0000"
TIMEOUT = 180


def execute(command, *, cwd, env, stdin="", timeout=TIMEOUT):
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=env,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def measured(env):
    """Under `scripts/test --coverage`, have cub run in this Python, which records coverage."""
    config = os.environ.get("COVERAGE_PROCESS_CONFIG")
    recording = {"COVERAGE_PROCESS_CONFIG": config, "CUB_PYTHON": sys.executable} if config else {}
    return {**recording, **(env or {})}


class Host:
    """One user's machine. Its commands take `stdin`, `cwd`, `timeout` and `env` as keywords."""

    def __init__(self, binary, api, project, home, cache):
        self.api, self.project, self.home, self.cache = api, project, home, cache
        self.bin = home / "host-bin"
        self.bin.mkdir()
        (self.bin / "claude").symlink_to(binary)
        (self.bin / "git").symlink_to(shutil.which("git"))
        (home / "tmp").mkdir(exist_ok=True)

    @property
    def requests(self):
        """What the API has been sent since the last `serve`."""
        return self.api.requests

    def serve(self, script):
        self.api.script = script
        self.api.requests = []

    def env(self, changes=None):
        """The whole environment of every process. None in `changes` removes a name."""
        env = {
            "HOME": self.home,
            "TMPDIR": self.home / "tmp",
            "XDG_CACHE_HOME": self.cache,
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "CUB_NO_SANDBOX": os.environ.get("CUB_NO_SANDBOX"),
            "ANTHROPIC_BASE_URL": self.api.url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "MOCK_LOGIN": mock_codex.KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
            **(changes or {}),
        }
        return {name: str(value) for name, value in env.items() if value is not None}

    def run(self, *command, cwd=None, env=None, **options):
        return execute(command, cwd=cwd or self.project, env=self.env(env), **options)

    def claude(self, *args, **options):
        """The binary with just these arguments: the plugin is not loaded."""
        return self.run(self.bin / "claude", *args, **options)

    def prompt(self, text, *flags, plugin=ROOT, **options):
        """Type one prompt with the plugin loaded. The result's `out` is the host's JSON."""
        load = ("--plugin-dir", plugin) if plugin else ()
        return self.claude("-p", "--output-format", "json", *load, *flags, stdin=text, **options)

    def cub(self, *args, env=None, **options):
        """scripts/cub as a process. The `claude` that it finds talks to the scripted API."""
        return self.run(LAUNCHER, *args, env=measured(env), **options)

    def spawn(self, *args, env=None, **options):
        """`cub`, but still running, for tests that signal it."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [LAUNCHER, *map(str, args)]
        options = {"cwd": self.project, "text": True, **pipes, **options}
        return subprocess.Popen(command, env=self.env(measured(env)), **options)

    def add_codex(self):
        """The real Codex that $CUB_TEST_CODEX names, with the scripted API as its provider."""
        (self.bin / "codex").symlink_to(binary_in("CUB_TEST_CODEX"))
        (self.bin / "node").symlink_to(shutil.which("node"))
        (self.home / ".codex").mkdir()
        (self.home / ".codex/config.toml").write_text(mock_codex.CONFIG.format(url=self.api.url))

    def skip_onboarding(self):
        """Call this before the terminal UI: its first-run dialogs contact the real API host."""
        answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]], "rejected": []},
            "projects": {str(self.project.resolve()): {"hasTrustDialogAccepted": True}},
        }
        (self.home / ".claude.json").write_text(json.dumps(answers))


def binary_in(variable):
    binary = os.environ.get(variable)
    if not binary or not os.access(binary, os.X_OK):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{variable} names no program; scripts/test installs one with npm")
    return Path(binary).resolve()


@pytest.fixture(scope="session")
def claude_binary():
    return binary_in("CUB_TEST_CLAUDE")


@pytest.fixture(scope="session")
def launcher_cache(tmp_path_factory):
    """An XDG_CACHE_HOME in which the launcher has built its environment.

    Parallel workers share it, behind the launcher's own lock. $CUB_TEST_CACHE keeps it for
    later runs too.
    """
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    cache = Path(os.environ.get("CUB_TEST_CACHE") or shared / "launcher-cache")
    env = {name: value for name, value in os.environ.items() if not name.startswith("CUB_")}
    built = execute([LAUNCHER, "--version"], cwd=base, env={**env, "XDG_CACHE_HOME": str(cache)})
    assert built.code == 0, built.err
    return cache


@pytest.fixture
def host(claude_binary, launcher_cache, folder, isolated):
    """A `Host` whose project is `folder`. Ask for `cub` too, to make that a cub project."""
    with MockAPI() as api:
        yield Host(claude_binary, api, folder, isolated, launcher_cache)
