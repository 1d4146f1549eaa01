"""A stand-in for `claude`, whose agents are shell scripts. It makes a whole run cheap.

    def test_a_task_lands(cub, fake):
        fake.start({"a.txt": "old"})
        fake.task()
        fake.works("echo new > a.txt")
        assert outcomes(fake.run()) == ["done"]

A script runs in the agent's folder, and what it prints is its reply. It has $T, a folder of the
test's; $CHECKOUT; $PROMPT, a file; $TRY, which counts its calls for this task; and `meet N`, which
waits until N tasks have got there.
"""

import json
import os
import shlex
import subprocess
import sys

import pytest

from support import ROOT, commit, git
from work_support import PASS

CLAUDE = r"""#!/bin/sh
unset GIT_DIR
name=$(printf '%s\n' "$@" | sed -n 's/^--agent=cub://p')
echo "$name $CUB_TASK" >> "$T/calls"
TRY=$(grep -c "^$name $CUB_TASK\$" "$T/calls")
PROMPT="$T/$name.$CUB_TASK.$TRY"
cat > "$PROMPT"
wait_for() { n=0; until eval "$1" || [ $((n += 1)) -gt 1200 ]; do sleep 0.05; done; }
meet() { touch "$T/met.$CUB_TASK"; wait_for "[ \$(ls \"\$T\" | grep -c ^met) -ge $1 ]"; }
user() { (cd "$CHECKOUT" && env -u CUB_RUN_ACTIVE -u CUB_TASK $CUB "$@" >&2); }
said=$(. "$T/$name.sh" | sed 's/["\\]/\\&/g' | awk '{printf "%s\\n", $0}')
printf '{"type": "result", "is_error": false, "total_cost_usd": 0.01, "result": "%s"}\n' "$said"
"""


def outcomes(summary):
    return [row["outcome"] for row in summary["tasks"]]


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).unlink() if text is None else (root / name).write_text(text)


def hook(root, name, script):
    put(root, {f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (root / ".git/hooks" / name).chmod(0o755)


def users_own(root):
    """All that a run must leave as it is: files, index, settings and refs."""
    ours = (".git/", ".cub/cache/", ".cub/local/")
    names = (str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())
    names = [name for name in names if not name.startswith(ours)]
    refs = git(root, "for-each-ref").splitlines()
    return {name: (root / name).read_bytes() for name in (*names, ".git/index", ".git/config")} | {
        "HEAD": (root / ".git/HEAD").read_text(),
        "refs": [ref for ref in refs if "refs/cub/" not in ref and "/cub/run-" not in ref],
    }


class FakeAgents:
    def __init__(self, cub, folder):
        self.cub, self.root, self.folder = cub, cub.root, folder
        put(folder, {"bin/claude": CLAUDE, "calls": ""})
        (folder / "bin/claude").chmod(0o755)
        self.works('echo new > "$CUB_TASK.txt"')
        self.answers("verifier", PASS)
        self.answers("recovery", {"retry": True, "advice": "Try again."})

    def works(self, script, name="coder"):
        (self.folder / f"{name}.sh").write_text(script + "\n")

    def answers(self, name, value, after=""):
        self.works(f"{after}\necho {shlex.quote(json.dumps(value))}", name)

    def start(self, files=None, verify="true", **settings):
        put(self.root, files or {"a.txt": "old\n"})
        self.cub.configure({"run": {"verify": verify, "setup": settings.pop("setup", None)}})
        self.cub.configure({"run": settings}, "settings.local.json")
        self.cub.ok("task", "list")
        commit(self.root, "Start")

    def task(self, title="Do it", *args):
        """Tasks of one priority are taken in the order in which they were made."""
        return self.cub.create(title, "--acceptance", "It is done", *args)

    def run(self, *args, code=0):
        research = () if args[:1] == ("resume",) else ("--no-research",)
        result = self.cub("run", *args, "--yes", "--json", *research)
        assert result.code == code and result.out, result.err + result.out
        self.said, summary = result.err, json.loads(result.out)
        self.branch = summary["branch"]
        print(self.said, summary["stopped"] or "")  # which pytest shows if the test fails
        return summary

    def spawn(self, *args):
        return self.cub.spawn("run", "--yes", "--json", "--no-research", *args)

    @property
    def calls(self):
        return [line.split()[0] for line in (self.folder / "calls").read_text().splitlines()]

    def prompt(self, task, number=1, name="coder"):
        return (self.folder / f"{name}.{task}.{number}").read_text()

    def reviewed(self, *args):
        return self.cub.json("run", "review", *args)["tasks"]

    def files(self, ref=None):
        listed = git(self.root, "ls-tree", "-r", "-z", "--name-only", ref or self.branch)
        return {name for name in listed.split("\0") if name and not name.startswith(".cub/")}

    def show(self, name, ref=None):
        return git(self.root, "show", f"{ref or self.branch}:{name}")

    def red_commits(self, command, tip=None, base="main"):
        """Those of the branch on which a command fails in a fresh clone."""
        clone = self.folder / f"clone-{os.urandom(4).hex()}"
        git(self.folder, "clone", "-q", self.root, clone)
        red = []
        for each in git(self.root, "rev-list", f"{base}..{tip or self.branch}").split():
            git(clone, "checkout", "-qf", each)
            git(clone, "clean", "-qfdx")
            ran = subprocess.run(command, shell=True, cwd=clone, capture_output=True, timeout=60)
            red += [each] * bool(ran.returncode)
        return red


@pytest.fixture
def fake(cub, tmp_path, monkeypatch):
    folder = tmp_path / "agents"
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    places = {"T": folder, "CHECKOUT": cub.root, "PYTHONPATH": ROOT / "helper"}
    for name, value in {**places, "CUB": f"{sys.executable} -m cub"}.items():
        monkeypatch.setenv(name, str(value))
    return FakeAgents(cub, folder)
