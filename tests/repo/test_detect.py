import sys

import pytest

from cub.repo.detect import detect_commands, linters, registry_questions
from cub.repo.project_commands import run_command
from cub.repo.repository import task_ref
from fake_agent import put
from support import Cub, git

NODE = '{"scripts": {"test": "vitest run"}}'


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, None),
        ({"Makefile": "all:\ntest: all\n", "go.mod": ""}, "make test"),
        ({"Makefile": "test := 1\n", "go.mod": ""}, "go test ./..."),
        ({"Cargo.toml": ""}, "cargo test --workspace"),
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
    put(folder, files)
    assert detect_commands(folder).verify == command


PIP, IN_VENV = "python3 -m venv .venv && .venv/bin/pip install -q", ".venv/bin/python -m pytest"
EXTRAS = '[project]\noptional-dependencies = {docs = ["x"], dev = ["pytest"], test = ["pytest>8"]}'
GROUP = '[project]\n[dependency-groups]\ntests = ["pytest", "mock>1", {include-group = "x"}]'


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        (
            {"requirements.txt": "", "requirements-dev.txt": "", "requirements-docs.txt": ""},
            f"{PIP} -r requirements-dev.txt -r requirements.txt pytest",
            IN_VENV,
        ),
        ({"requirements/test.txt": ""}, f"{PIP} -r requirements/test.txt pytest", IN_VENV),
        ({"pyproject.toml": "[project]"}, f"{PIP} -e . pytest", IN_VENV),
        ({"pyproject.toml": EXTRAS}, f"{PIP} -e '.[test]' pytest", IN_VENV),
        ({"pyproject.toml": GROUP}, f"{PIP} -e . pytest 'mock>1'", IN_VENV),
        ({"pyproject.toml": EXTRAS, "uv.lock": ""}, "uv sync --extra test", "uv run pytest"),
        ({"pyproject.toml": GROUP, "uv.lock": ""}, "uv sync --group tests", "uv run pytest"),
        (
            {
                "pyproject.toml": "[tool.poetry.group.qa.dependencies]\npytest = '*'",
                "poetry.lock": "",
            },
            "poetry install --with qa",
            "poetry run pytest",
        ),
        ({"package.json": NODE}, "npm install --no-package-lock", "npm test"),
        ({"pdm.lock": ""}, "pdm sync", "pdm run pytest"),
        ({"Pipfile.lock": ""}, "pipenv sync --dev", "pipenv run pytest"),
        (
            {"setup.py": "", "Makefile": "test:"},
            f"{PIP} -e . pytest",
            ". .venv/bin/activate && make test",
        ),
        ({"pyproject.toml": "[project]", "../../uv.lock": ""}, "uv sync", "uv run pytest"),
        (
            {"package.json": NODE, "../../pnpm-lock.yaml": "", "../../pnpm-workspace.yaml": ""},
            "(cd ../.. && pnpm install --frozen-lockfile)",
            "pnpm test",
        ),
        (
            {"package.json": NODE[:-1] + ', "devDependencies": {"a": "1"}}', "../../yarn.lock": ""},
            "npm install --no-package-lock",
            "npm test",
        ),
    ],
)
def test_the_verify_command_uses_what_the_set_up_installs(folder, files, setup, verify):
    git(folder, "init", "-q")
    put(root := folder / "packages/app", {"tests/test_a.py": ""})
    put(root, files)
    assert detect_commands(root) == (setup, verify)


@pytest.mark.parametrize(
    ("files", "has_downloaded", "asked"),
    [
        (["package.json"], False, ["(npm config"]),
        (["package.json", "yarn.lock"], False, ["(yarn config"]),
        (["package.json", "pyproject.toml", "uv.lock"], True, ["(npm config", "uv pip"]),
        (["pyproject.toml", "poetry.lock"], False, ["pip download"]),
        (["pyproject.toml", "poetry.lock"], True, []),
    ],
)
def test_the_projects_own_manager_is_asked_for_its_registry(folder, files, has_downloaded, asked):
    git(folder, "init", "-q")
    put(folder, dict.fromkeys(files, ""))
    questions = registry_questions(folder, has_downloaded)
    assert all(words in each for words, each in zip(asked, questions, strict=True))


def test_init_says_when_it_finds_no_command(folder):
    assert "Verify command: none found" in Cub(folder).ok("init")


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
    git(folder, "check-ref-format", task_ref("failed", task_id))


def test_the_set_up_and_the_linters_come_from_the_projects_files(folder):
    assert (detect_commands(folder).setup, linters(folder)) == (None, [])
    files = {"uv.lock": "", "package-lock.json": "", ".prettierrc": "", "Makefile": "fmt:\n"}
    files |= {"pyproject.toml": "[tool.ruff]", "package.json": '{"scripts": {"lint": "x"}}'}
    for name, text in files.items():
        (folder / name).write_text(text)
    assert detect_commands(folder).setup == "uv sync && npm ci"
    assert linters(folder) == ["uv run ruff", "npx prettier", "npm run lint", "make fmt"]
