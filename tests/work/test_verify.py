import sys

import pytest

from cub.work.detect import detect_setup_command, detect_verify_command, linters
from cub.work.verify import run_command
from cub.work.worktree import failed_ref
from support import Cub, git

NODE = '{"scripts": {"test": "vitest run"}}'


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, None),
        ({"Makefile": "all:\ntest: all\n", "go.mod": ""}, "make test"),
        ({"Makefile": "test := 1\n", "go.mod": ""}, "go test ./..."),
        ({"Cargo.toml": ""}, "cargo test"),
        ({"package.json": NODE}, "npm test"),
        ({"package.json": "\ufeff" + NODE, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"scripts": {"test": "echo no test specified && exit 1"}}'}, None),
        ({"package.json": "{broken"}, None),
        ({"package.json": "[]"}, None),
        ({"tests/unit/test_a.py": ""}, "python3 -m pytest"),
        ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, "uv run pytest"),
        ({"pyproject.toml": "[project]\n# [tool.pytest.ini_options]"}, None),
        ({"pyproject.toml": "\ufeff[tool]\r\npytest.ini_options = {}"}, "python3 -m pytest"),
        ({"pyproject.toml": "a = {\n  b = 1,\n}\n[tool.pytest]"}, "python3 -m pytest"),
        ({"pyproject.toml": "<<<<<<< HEAD", "test_a.py": ""}, "python3 -m pytest"),
    ],
)
def test_the_verify_command_is_detected(folder, files, command):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    assert detect_verify_command(folder) == command


def test_init_keeps_the_detected_command_for_the_run_and_does_not_run_it(folder):
    (folder / "Makefile").write_text("test:\n\ttouch ran\n")
    cub = Cub(folder)

    cub.ok("init")

    assert cub.json("run", "--dry-run")["verify"] == "make test"
    assert not (folder / "ran").exists()


def test_a_missing_test_runner_is_not_a_red_test(folder):
    assert not run_command(folder, f"'{sys.executable}' -m no_such_runner", 60).started
    red = run_command(folder, f"'{sys.executable}' -c 'import no_such_module'", 60)
    assert (red.started, red.passed) == (True, False)


@pytest.mark.parametrize("task_id", ["tm-12.3", "a..b", "a:b~^?*[", ".a.", "a.lock", "a/b@{"])
def test_every_id_has_a_valid_ref(folder, task_id):
    git(folder, "check-ref-format", failed_ref(task_id))


def test_the_set_up_and_the_linters_come_from_the_projects_files(folder):
    assert (detect_setup_command(folder), linters(folder)) == (None, [])
    files = {"uv.lock": "", "package-lock.json": "", ".prettierrc": "", "Makefile": "fmt:\n"}
    files |= {"pyproject.toml": "[tool.ruff]", "package.json": '{"scripts": {"lint": "x"}}'}
    for name, text in files.items():
        (folder / name).write_text(text)
    assert detect_setup_command(folder) == "uv sync && npm ci"
    assert linters(folder) == ["uv run ruff", "npx prettier", "npm run lint", "make fmt"]
