"""Ways to run cub and git, for all tests."""

import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from cub.cli.main import run

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="no ../shared beside the checkout")


class Result(NamedTuple):
    code: int
    out: str
    err: str


def git(folder, *args):
    done = subprocess.run(["git", *args], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def commit(folder, message="work"):
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)


class Cub:
    """The command line in one folder: in this process by default, or a real one with `spawn`."""

    def __init__(self, root):
        self.root = Path(root)

    def __call__(self, *args, stdin=""):
        out, err, before = io.StringIO(), io.StringIO(), os.getcwd()
        source = io.TextIOWrapper(io.BytesIO(stdin.encode()))
        os.chdir(self.root)
        try:
            with (
                contextlib.redirect_stdout(out),
                contextlib.redirect_stderr(err),
                mock.patch.object(sys, "stdin", source),
            ):
                code = run([str(arg) for arg in args])
        finally:
            os.chdir(before)
        return Result(code, out.getvalue(), err.getvalue())

    def ok(self, *args, **options):
        result = self(*args, **options)
        assert result.code == 0, result.err or result.out
        return result.out

    def json(self, *args, **options):
        return json.loads(self.ok(*args, "--json", **options))

    def create(self, title, *args):
        return json.loads(self.ok("task", "create", "--json", *args, "--", title))["id"]

    def ids(self, *args):
        return [task["id"] for task in self.json("task", *args)]

    def spawn(self, *args, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-m", "cub", *map(str, args)],
            cwd=self.root,
            env={**(os.environ if env is None else env), "PYTHONPATH": str(ROOT / "helper")},
            text=True,
            **{**pipes, **options},
        )

    def configure(self, settings, name="settings.json"):
        (self.root / ".cub" / name).write_text(json.dumps(settings))
