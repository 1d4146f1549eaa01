"""Reading reports, running checkers and filing tasks."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from cub.base.redact import redact_finding
from cub.store.project import Project, trust
from mock_api import Reply, tool
from support import ROOT, SHARED, commit, needs_shared

SAMPLES = SHARED / "data" / "findings-samples"
LINES = (
    "a.py:1:1: E501 Line too long (99 > 88)\n"
    "b.py:2:1: E501 Line too long (91 > 88)\n"
    "b.py:8:5: S602 `subprocess` call with `shell=True` identified\n"
)


def audit(cub, text, *args):
    return cub.json("audit", "--from", "-", *args, stdin=text)


def brief(result):
    return [(f["file"], f["line"], f["code"], f["severity"]) for f in result["findings"]]


def statuses(done):
    return {checker["name"]: checker["status"] for checker in json.loads(done.out)["checkers"]}


def only(cub, **checkers):
    cub.configure({"audit": {"detect": False, "checkers": checkers}})


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"no {program}")


@needs_shared
@pytest.mark.parametrize(
    ("count", "names"),
    [
        (13, "ruff.json ruff.jsonl ruff.sarif ruff.concise.txt"),
        (4, "mypy.jsonl mypy.txt mypy.pretty.txt"),
        (3, "bandit.json bandit.sarif"),
        (9, "shellcheck.json shellcheck.json1.json shellcheck.gcc.txt"),
        (6, "eslint.json eslint.sarif"),
        (3, "pytest.junit.xml"),
    ],
)
def test_every_form_gives_the_findings_of_its_tools_json(cub, count, names):
    shutil.copytree(SAMPLES / "input", cub.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    first, *others = (cub.json("audit", "--from", SAMPLES / n)["findings"] for n in names.split())
    assert len(first) == count
    assert all((cub.root / found["file"]).is_relative_to(cub.root) for found in first)
    assert all(other == first for other in others)


@needs_shared
@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("ruff.full.txt", "--output-format json"),
        ("ruff.github.txt", "--output-format json"),
        ("bandit.txt", "bandit -f json"),
        ("shellcheck.txt", "shellcheck -f json"),
        ("eslint.txt", "eslint --format json"),
        ("pytest.txt", "--junitxml"),
        ("pytest.short.txt", "--junitxml"),
    ],
)
def test_other_text_names_the_flag(cub, name, flag):
    done = cub("audit", "--from", SAMPLES / name)
    assert (done.code, done.out) == (1, "")
    assert flag in done.err


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("./my app/a.py:3: plain words", ("my app/a.py", 3, None, "low")),
        ("a.py:1:0: C0114: Missing docstring (missing-docstring)", ("a.py", 1, "C0114", "low")),
        ("src\\a.ts(4,7): error TS2322: Wrong type.", ("src/a.ts", 4, "TS2322", "medium")),
        ("a.js:1:1: Unexpected var. [Warning/no-var]", ("a.js", 1, "no-var", "low")),
        ("\x1b[1ma.c:2:3:\x1b[0m warning: unused [-Wunused]", ("a.c", 2, "-Wunused", "low")),
        ("bin/go:5:1: note: Quote this. [SC2086]", ("bin/go", 5, "SC2086", "info")),
    ],
)
def test_lines_of_text(cub, line, expected):
    assert brief(audit(cub, line)) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "a package"}',
        '[{"filePath": "a.js"',
        '{"runs": [{}]}',
        '{"results": [], "errors": [{"message": "The rules did not load"}]}',
        "<html></html>",
        "<testsuite>",
        '<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>',
    ],
)
def test_what_is_no_report_is_refused(cub, text):
    done = cub("audit", "--from", "-", stdin=text)
    assert (done.code, done.out) == (1, "")
    assert "standard input" in done.err


def test_clean_reports_are_clean_and_an_empty_one_proves_nothing(cub):
    for text in ("[]", "All checks passed!", "<testsuite><testcase name='a'/></testsuite>"):
        assert cub.ok("audit", "--from", "-", stdin=text).startswith("No findings from")
    empty = cub("audit", "--from", "-")
    assert (empty.code, "does not mean that the code is clean" in empty.out) == (0, True)


def test_an_empty_report_costs_no_finding_of_another(cub):
    (cub.root / "empty.txt").write_text("\n")
    done = cub("audit", "--from", "empty.txt", "--from", "-", "--create-tasks", stdin=LINES)
    assert (done.code, len(cub.ids("list"))) == (0, 2)
    assert "audit.checkers" in done.out


def test_sarif_defaults_suppressions_and_failed_runs(cub):
    place = {"physicalLocation": {"artifactLocation": {"uri": "my%20app/a.go"}}}
    result = {"ruleIndex": 0, "message": {"text": "Bad query"}, "locations": [place]}
    rule = {"id": "go/sql", "properties": {"security-severity": "9.8"}}
    run = {
        "tool": {"driver": {"name": "scan", "rules": [rule]}},
        "results": [result, {**result, "suppressions": [{"kind": "inSource"}]}],
        "invocations": [{"executionSuccessful": False}],
    }
    done = cub("audit", "--from", "-", "--json", stdin=json.dumps({"runs": [run]}))
    assert brief(json.loads(done.out)) == [("my app/a.go", None, "go/sql", "critical")]
    assert (done.code, statuses(done)) == (1, {"standard input": "incomplete"})


def test_a_report_shaped_like_shellchecks_keeps_its_own_codes(cub):
    record = {"file": "Dockerfile", "line": 3, "code": "DL3008", "level": "info", "message": "Pin"}
    [found] = audit(cub, json.dumps([record]))["findings"]
    assert (found["tool"], found["code"]) == (None, "DL3008")


def test_the_worst_specialist_comes_first(cub):
    result = audit(cub, LINES)
    counts = [(row["name"], row["count"]) for row in result["specialists"]]
    assert counts == [("security", 1), ("formatting", 2)]
    assert audit(cub, LINES, "--min-severity", "high")["total"] == 1


def test_a_finding_of_both_ruff_and_bandit_counts_once(cub):
    (cub.root / "bandit.txt").write_text("b.py:8:5: B602 subprocess call with shell=True\n")
    assert audit(cub, LINES, "--from", "bandit.txt")["total"] == 3


def test_the_agent_view_keeps_its_budget_and_its_table(cub):
    codes = ["S602", "E501", "D103", "F401", "ANN001", "ARG001", "PT001", "SLF001", "PERF401"]
    lines = [f"{'d/' * 90}{n}.py:1: {codes[n % 9]} # a | b {'x' * 400}" for n in range(300)]
    view = cub.ok("audit", "--from", "-", "--agent", stdin="\n".join(lines))
    assert len(view) < 2000
    rows = [row.replace("\\|", "") for row in view.splitlines() if row.startswith("|")]
    assert {row.count("|") for row in rows} == {6}
    assert rows[2].startswith("| security | 34 |")


def test_tasks_are_assigned_and_filed_once(cub):
    assert len(audit(cub, LINES, "--create-tasks")["tasks"]["created"]) == 2
    tasks = {task["assignee"]: task for task in cub.json("task", "list")}
    assert tasks["security"]["priority"] < tasks["formatting"]["priority"]
    assert "b.py:2: Line too long" in tasks["formatting"]["description"]
    route = cub.json("agents", "match", "--task", tasks["security"]["id"])
    assert (route["selected_skills"], route["file"]) == (["shell-injection"], "b.py")
    assert not audit(cub, LINES.replace(":8:", ":20:"), "--create-tasks")["tasks"]["created"]
    [new] = audit(cub, LINES + "c.py:1:1: E501 Too long", "--create-tasks")["tasks"]["created"]
    assert "a.py" not in cub.json("task", "show", new)["description"]


def test_a_finding_that_comes_back_reopens_its_task_unless_that_was_cancelled(cub):
    done, cancelled = audit(cub, LINES, "--create-tasks")["tasks"]["created"]
    cub.ok("task", "close", done)
    cub.ok("task", "close", cancelled, "--cancel")
    filed = audit(cub, LINES, "--create-tasks")["tasks"]
    assert filed == {"created": [], "existing": [cancelled], "reopened": [done]}
    assert cub.ids("ready") == [done]


def test_a_big_group_is_split_and_loses_no_place(cub):
    lines = [f"f{n % 25}.py:{n + 1}:1: E501 Line too long" for n in range(500)]
    audit(cub, "\n".join(lines), "--create-tasks")
    descriptions = [task["description"] for task in cub.json("task", "list")]
    assert len(descriptions) == 3
    assert any("f24.py" in text and "500" in text for text in descriptions)


@pytest.mark.parametrize(
    "message",
    [
        "B105 Possible hardcoded password: 'it's \"sesame\"'",
        "B105 Possible hardcoded password: 'sesame",
        "Hardcoded DB_PASSWORD b'sesame'",
        "AWS secret detected: sesame",
        'token = "sesame"',
        "API key sesame42x is exposed",
        "Password 'sesame' is stored in source code",
        "Secret Keyword 'sesame'",
        "GitHub token ghp_sesame0123456789abcdef in source",
        'The hard-coded value "sesame" is used as authorization header.',
    ],
)
def test_secrets_reach_no_view_and_no_file(cub, message):
    printed = json.dumps(audit(cub, f"a.py:1:1: {message}", "--create-tasks"))
    stored = [path.read_text() for path in (cub.root / ".cub").rglob("*") if path.is_file()]
    assert "***" in cub.json("task", "list")[0]["title"]
    assert "sesame" not in printed + "".join(stored)


@pytest.mark.parametrize(
    "message",
    [
        "Unexpected token found: ')'",
        "Unexpected token ')'",
        'Argument "password" has type "int"',
        "test_token: not found",
        'TypedDict has no key: "title"',
        "Unexpected token: foo123bar",
    ],
)
def test_other_messages_keep_their_literals(message):
    assert redact_finding(message, None) == message


def test_a_command_from_the_settings_is_confirmed_once_and_again_when_it_changes(cub):
    only(cub, mine="touch ran; echo 'a.py:1: unused variable'; exit 1")
    refused = cub("audit")
    assert (refused.code, (cub.root / "ran").exists()) == (2, False)
    assert "touch ran" in refused.err
    assert cub.json("audit", "--yes")["findings"][0]["tool"] == "mine"
    assert cub.json("audit")["specialists"][0]["name"] == "dead-code"
    assert "unused" in (cub.root / ".cub/local/audit/mine.log").read_text()
    only(cub, mine="true")
    assert cub("audit").code == 2


def test_a_yes_to_a_run_s_verify_command_is_no_yes_to_a_checker(cub):
    trust(Project(cub.root), "touch ran")  # as a run does, which then keeps it in the sandbox
    only(cub, tests="touch ran")
    assert (cub("audit").code, (cub.root / "ran").exists()) == (2, False)


def test_a_checker_that_fails_is_never_clean(cub):
    only(
        cub,
        absent="no-such-checker",
        silent="exit 1",
        babbling="echo hello",
        piped="no-such-checker | cat",
        foreign=r"printf 'warning: unused variable\n --> src/main.rs:2:9\n' >&2",
        quiet="true",
        killed="echo 'a.py:1: x'; kill -9 $$",
        writes="echo noise; echo '[]' > \"$CUB_REPORT\"",
    )
    done = cub("audit", "--yes", "--json")
    assert done.code == 1
    assert statuses(done) == {
        "absent": "missing",
        "silent": "crashed",
        "babbling": "unread",
        "piped": "incomplete",
        "foreign": "unread",
        "quiet": "ok",
        "killed": "incomplete",
        "writes": "ok",
    }
    assert "**Missing**: absent" in cub("audit", "--agent").out


@pytest.mark.parametrize("chatter", ["", "echo Checking a.c; "])
def test_warnings_on_the_error_stream_are_findings(cub, chatter):
    only(cub, cc=f"{chatter}echo 'a.c:2:3: warning: unused [-Wunused]' >&2")
    assert brief(cub.json("audit", "--yes")) == [("a.c", 2, "-Wunused", "low")]


def test_the_last_words_of_a_checker_that_fails_hold_no_secret(cub):
    only(cub, scan="echo \"a.py:1: Hardcoded password 'sesame'\"; kill -9 $$")
    done = cub("audit", "--yes", "--json")
    assert (statuses(done), "sesame" in done.out) == ({"scan": "incomplete"}, False)


def test_a_checker_that_hangs_is_stopped(cub):
    cub.configure({"audit": {"checkers": {"slow": "sleep 600"}, "timeout_seconds": 0.2}})
    assert statuses(cub("audit", "--yes", "--json")) == {"slow": "timeout"}


def test_no_checker_is_an_error_and_a_configured_one_is_missed(cub, monkeypatch):
    (cub.root / "a.py").write_text("")
    monkeypatch.setenv("PATH", "")
    assert "Found no checker" in cub("audit").err
    (cub.root / "ruff.toml").write_text("")
    done = cub("audit", "--json")
    assert statuses(done) == {"ruff": "missing", "mypy": "skipped", "bandit": "skipped"}


def test_a_program_inside_the_project_is_confirmed(cub):
    program = cub.root / ".venv/bin/ruff"
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\necho '[]'\n")
    program.chmod(0o755)
    (cub.root / "a.py").write_text("")
    only(cub, ruff=True)
    assert cub("audit").code == 2
    assert cub.json("audit", "--yes")["complete"]


@needs("ruff")
def test_real_ruff_reports_and_does_not_fix(cub):
    (cub.root / "a.py").write_text("import os\n")
    (cub.root / "ruff.toml").write_text("fix = true\n[lint]\nselect = ['F']\n")
    only(cub, ruff=True)
    assert brief(cub.json("audit")) == [("a.py", 1, "F401", "low")]
    assert (cub.root / "a.py").read_text() == "import os\n"
    (cub.root / "ruff.toml").write_text("not toml")
    assert statuses(cub("audit", "--json")) == {"ruff": "crashed"}


@needs("mypy")
def test_real_mypy_runs_and_its_plugins_are_confirmed(cub):
    (cub.root / "a.py").write_text("a: int = ''\n")
    only(cub, mypy=True)
    assert brief(cub.json("audit")) == [("a.py", 1, "assignment", "medium")]
    for key in ("plugins", "Plugins"):
        (cub.root / "mypy.ini").write_text(f"[mypy]\n{key} = a.py\n")
        assert cub("audit").code == 2


@needs("shellcheck")
def test_real_shellcheck_gets_scripts_without_an_extension(cub):
    (cub.root / "-go").write_text("#!/bin/sh\nunused=1\n")
    assert brief(cub.json("audit")) == [("-go", 2, "SC2034", "low")]


@needs("ruff")
def test_the_slash_command_may_audit_but_not_agree_for_the_user(cub, host):
    (cub.root / "a.py").write_text("import os\n")
    only(cub, ruff=True)
    steps = ("cub audit --agent", "cub audit --agent --yes")
    host.serve([*(Reply(tool("Bash", command=step)) for step in steps), "done"])
    path = f"{host.env()['PATH']}:{Path(shutil.which('ruff')).parent}"
    denied = json.loads(host.prompt("/cub:audit", env={"PATH": path}).out)["permission_denials"]
    assert "| imports | 1 |" in host.requests[1].text
    assert [denial["tool_input"]["command"] for denial in denied] == [steps[1]]


@pytest.mark.parametrize(
    "url",
    [
        "https://bob:hunter2pass@example.com/x.git",
        "redis://:hunter2pass@example.com",
        "postgres://bob:p@hunter2pass@example.com/db",
        "https://0123456789hunter2pass@example.com/x.git",
    ],
)
def test_a_password_in_a_url_reaches_no_view_and_no_file(cub, url):
    (cub.root / "a.py").write_text(f"unpinned = fetch({url!r})\n")
    printed = json.dumps(audit(cub, f"a.py:1: warning: Unpinned URL {url}", "--create-tasks"))
    printed += cub.ok("research", "unpinned", "--json")
    stored = [path.read_text() for path in (cub.root / ".cub/changes").rglob("*.jsonl")]
    assert "***@example.com" in cub.json("task", "list")[0]["title"]
    assert "hunter2pass" not in printed + "".join(stored)


@needs("mypy")
@pytest.mark.parametrize(
    ("name", "text", "files"),
    [
        ("pyproject.toml", '[tool.setuptools]\npackages = ["app"]\n[tool.mypy]\n', "a.py b.py"),
        ("pyproject.toml", '[tool.poetry.plugins]\n[tool]\nmypy = {files = ["b.py"]}\n', "b.py"),
        ("pyproject.toml", "[tool.mypy\n", "a.py b.py"),
        ("setup.cfg", "[options]\npackages = find:\n[mypy]\n", "a.py b.py"),
        ("setup.cfg", "[mypy]\nstrict\n  x\n", "a.py b.py"),
        ("mypy.ini", "[mypy]\r\n  Files: b.py\r\n", "b.py"),
    ],
)
def test_only_mypy_s_own_section_says_what_it_checks_and_loads(cub, name, text, files):
    for source in ("a.py", "b.py"):
        (cub.root / source).write_text("a: int = ''\n")
    (cub.root / name).write_text(text)
    only(cub, mypy=True)
    assert sorted(file for file, *_ in brief(cub.json("audit"))) == files.split()


@needs("mypy")
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.mypy]\n"\\u0070lugins" = ["a.py"]\n'),
        ("setup.cfg", "[DEFAULT]\npython_executable = ./a.py\n[mypy]\n"),
        ("mypy.ini", "plugins = a.py\n"),
    ],
)
def test_settings_that_may_name_code_are_confirmed(cub, name, text):
    (cub.root / "a.py").write_text("")
    (cub.root / name).write_text(text)
    only(cub, mypy=True)
    assert "run code that the project chooses" in cub("audit").err


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("$ ruff check .\nAll checks passed!\n3 files already formatted\n", "ok"),
        ("\n------\nYour code has been rated at 10.00/10\n", "ok"),
        ('All checks passed!\nb/a.py: error: Duplicate module named "a"\n', "incomplete"),
        ("All checks passed!\nsh: 1: mypy: not found\n", "incomplete"),
        ("a.py:1: error: Bad\nFound 1 error (errors prevented further checking)", "incomplete"),
        ("All checks passed!\nWould reformat: a.py\n", "unread"),
        ("warning: No Python files found under the given path(s)\nAll checks passed!", "unread"),
        ("2026-01-01T10:20:30: started\n10:20:31: listening on example.com:443 now", "unread"),
        ("[1, 2]", "unread"),
        ("3 files already formatted\n", "ok"),
        ('<testsuite tests="0"/>', "unread"),
        ('<testsuite errors="1"><testcase name="a"/></testsuite>', "incomplete"),
        ('{"runs": []}', "incomplete"),
        ("+ uv run mypy .\nSuccess: no issues found in 3 source files\nAll checks passed!", "ok"),
        ("All checks passed!\n$ mypy .\n", "unread"),
        ("mypy failed with exit code 2\nAll checks passed!\n", "unread"),
        ("All checks passed!\n> Task :lint FAILED\n", "unread"),
        ("Success: no issues found in 0 source files\n", "unread"),
        ("a.py:1:1: F401 x\nerror[E0425]: cannot find value\n", "incomplete"),
        ("All checks passed!\nFAILED t/a.py::test_sum\n", "incomplete"),
        ('<testsuite><testcase name="a"><skipped/></testcase></testsuite>', "unread"),
        ('{"results":[],"generated_at":"","errors":[],"metrics":{"_totals":{"loc":0}}}', "unread"),
        (
            '{"runs": [{"tool": {"driver": {"name": "x"}}, "results": [], "invocations": '
            '[{"toolConfigurationNotifications": [{"level": "error"}]}]}]}',
            "incomplete",
        ),
    ],
)
def test_a_log_is_clean_only_when_all_of_it_was_read(cub, text, status):
    done = cub("audit", "--from", "-", "--json", stdin=text)
    assert (statuses(done), done.code) == ({"standard input": status}, int(status != "ok"))
    shown = cub("audit", "--from", "-", stdin=text).out
    assert ("No findings" in shown) == json.loads(done.out)["complete"] == (status == "ok")


@pytest.mark.parametrize(
    "text",
    ["[main]\tERROR\tbad.yml : Bad config\n", '{"results": [], "error": "No"}', '{"results": {}}'],
)
def test_a_failure_in_place_of_a_report_is_refused(cub, text):
    assert cub("audit", "--from", "-", stdin=text).code == 1


@needs("ruff")
@pytest.mark.parametrize("form", ["concise", "pylint", "junit"])
@pytest.mark.parametrize("mode", ["--preview", "--no-preview"])
def test_each_form_of_real_ruff_keeps_the_file_the_rule_and_the_grade(cub, form, mode):
    (cub.root / "my app.py").write_text("import os, subprocess\nsubprocess.call(x, shell=True)\n")
    (cub.root / "bad.py").write_text("def (\n")

    def read(form):
        command = ["ruff", "check", "-n", mode, "--select=F,S", f"--output-format={form}"]
        return brief(audit(cub, subprocess.run(command, capture_output=True, text=True).stdout))

    assert ("my app.py", 2, "S602", "high") in read(form)
    assert read(form) == read("json")


@needs("ruff")
def test_the_names_of_ruff_s_rules_are_current():
    """CUB_TEST_UPDATE=1 adds those of a newer ruff."""
    rules = json.loads(subprocess.check_output(["ruff", "rule", "--all", "--output-format=json"]))
    path = ROOT / "templates/routing/ruff-rules.txt"
    lines = [f"{rule['name']} {rule['code']}\n" for rule in rules if rule["code"]]
    if os.environ.get("CUB_TEST_UPDATE"):
        path.write_text("".join(lines))
    assert set(lines) <= set(path.read_text().splitlines(keepends=True))


@pytest.mark.parametrize(
    ("suite", "case", "trace", "expected"),
    [
        (
            "",
            "adds",
            "Error\n    at new Promise (&lt;anonymous>)\n    at f (node:internal/a.js:1:2)\n"
            "    at g (node_modules/x/i.js:1:2)\n    at Context.&lt;anonymous> (t/a.test.js:2:46)",
            ("t/a.test.js", 2, "test-failure", "high"),
        ),
        ("", "esm", "E\n  at file:///my%20b.mjs:1:55", ("/my b.mjs", 1, "test-failure", "high")),
        (
            'name="src/b.js" package="org.biome"',
            "org.biome.lint.suspicious.noDebugger",
            "line 3, col 1, No.",
            ("src/b.js", 3, "lint/suspicious/noDebugger", "medium"),
        ),
        (
            'name="bandit"',
            "blacklist",
            "Test ID: B404 Severity: LOW Confidence: HIGH\nConsider it.\nLocation src/a.py:1",
            ("src/a.py", 1, "B404", "low"),
        ),
    ],
)
def test_junit_keeps_the_place_and_the_rule(cub, suite, case, trace, expected):
    fault = f'<failure message="No.">{trace}</failure>'
    text = f'<testsuite {suite}><testcase name="{case}">{fault}</testcase></testsuite>'
    assert brief(audit(cub, text)) == [expected]


def test_a_filed_task_says_what_to_do_and_where(cub):
    audit(cub, LINES, "--create-tasks")
    case = '<testcase classname="t.a" name="test_sum[1.5]" file="t/a.py"><failure/></testcase>'
    audit(cub, f"<testsuite>{case}</testsuite>", "--create-tasks")
    assert {task["title"] for task in cub.json("task", "list")} == {
        "Fix S602 in b.py: `subprocess` call with `shell=True` identified",
        "Fix 2 E501 findings in a.py and b.py: line too long",
        'Fix the failing test "test_sum[1.5]" in t/a.py',
    }


def test_a_task_quotes_no_ignored_file_and_no_test_s_output(cub):
    for name, text in {".gitignore": ".env\n", ".env": "DB=sesame\n", "a.py": "rye\n"}.items():
        (cub.root / name).write_text(text)
    commit(cub.root)
    failed = '<testsuite><testcase name="t"><failure message="No sesame"/></testcase></testsuite>'
    for report in (failed, ".env:1: odd word sesame\na.py:1: unusual word rye"):
        assert "sesame" in json.dumps(audit(cub, report, "--create-tasks")["findings"])
        assert not audit(cub, report, "--create-tasks")["tasks"]["created"]
    stored = "".join(path.read_text() for path in (cub.root / ".cub/changes").rglob("*.jsonl"))
    assert ".env:1" in stored and "unusual word rye" in stored and "sesame" not in stored
