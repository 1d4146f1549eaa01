"""A change's tests on the old code, and what a worker says besides its change."""

import json
import signal

import pytest

from cub.repo.repository import Repository
from cub.run import proof, worker_report
from cub.store.project import Project
from fake_agent import put
from mock_api import Reply, tool
from support import commit, git
from work_support import BUGGY, add_task, ledger, pid_in, requests_of, run, serve, started

CHECK = '. ./greet.sh\nfor test in tests/*.sh; do . "./$test" || exit 1; done\n'
FIXED = BUGGY.replace("$2", "$1")
REAL, EMPTY = '[ "$(greet Ada)" = "Hello, Ada" ]\n', "true\n"


def make_project(cub, old=EMPTY, **settings):
    put(cub.root, {"greet.sh": BUGGY, "check.sh": CHECK, "tests/old.sh": old})
    cub.configure({"run": {"verify": "sh check.sh", **settings}})
    commit(cub.root, "Start")


def writing(files, said="Done."):
    reads = (tool("Read", file_path=name) for name in files)
    writes = (tool("Write", file_path=name, content=text) for name, text in files.items())
    return [Reply(*reads), Reply(*writes), said]


def go(host, *args):
    return run(host, "--no-research", *args)


def test_a_tested_fix_is_proven_and_lands_whole(cub, host):
    make_project(cub, old=": function test_old_way\n")
    (cub.root / ".git/info/exclude").write_text("mine\n")
    (cub.root / "mine").write_text("mine")
    task = add_task(cub, "Greet by name", "--type", "bug")
    files = {"greet.sh": FIXED, "new [1].txt": "new\n", "tests/old.sh": REAL}
    said = "Done.\nFOLLOW-UP: Quote the name | greet.sh splits it.\nQUESTION: none"
    serve(host, coder=writing(files, said))

    branch = go(host)["branch"]

    assert {name: git(cub.root, "show", f"{branch}:{name}") + "\n" for name in files} == files
    assert (started(host), (cub.root / "mine").read_text()) == (["coder", "verifier"], "mine")
    told = requests_of(host, "verifier")[0].text
    assert "tests fails on the old code, as it should" in told and "test_old_way deleted" in told
    git(cub.root, "merge", "-q", branch)
    (entry,) = json.loads(cub("ledger", "show", "--json").out)
    assert entry["proof"] == entry["extra"]["proof"] == "fails_without"
    assert entry["extra"]["tests_removed"] == ["tests/old.sh: test_old_way deleted"]
    assert entry["extra"]["follow_ups"] == [
        {"title": "Quote the name", "description": "greet.sh splits it."}
    ]
    assert "its tests fail without the change" in cub("ledger", "show", task).out


@pytest.mark.parametrize(
    ("second", "result"), [({"tests/new.sh": REAL}, "fails_without"), (None, "passes_without")]
)
def test_an_unproven_bug_fix_goes_back_once_and_is_no_failure(cub, host, second, result):
    make_project(cub, max_attempts=1)
    add_task(cub, "Greet by name", "--type", "bug")
    first = writing({"greet.sh": FIXED, "tests/new.sh": EMPTY})
    again = writing(second) if second else ["No test can show it."]
    serve(host, coder=lambda r: again if "pass without the fix" in r.text else first)

    assert go(host, "--accept")["tasks"][0]["attempts"] == 1

    assert started(host) == ["coder", "verifier"]
    assert [(entry["outcome"], entry["proof"]) for entry in ledger(cub)] == [("done", result)]


@pytest.mark.parametrize(
    ("setting", "files", "result"),
    [
        ({}, {"greet.sh": FIXED, "tests/new.sh": EMPTY}, "passes_without"),
        ({}, {"greet.sh": FIXED}, "no_tests"),
        ({}, {"tests/new.sh": EMPTY}, "no_tests"),
        ({"proof": False}, {"greet.sh": FIXED, "tests/new.sh": REAL}, None),
        ({"old": REAL}, {"greet.sh": FIXED, "tests/new.sh": EMPTY}, None),
    ],
)
def test_other_work_is_only_recorded(cub, host, setting, files, result):
    make_project(cub, **setting)
    add_task(cub)
    serve(host, coder=writing(files))

    go(host, "--accept", "--allow-red")

    assert (started(host), ledger(cub)[0]["proof"]) == (["coder", "verifier"], result)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_run_that_ends_in_the_experiment_loses_nothing(cub, host, tmp_path, how):
    make_project(cub)
    add_task(cub)
    pid = tmp_path / "pid"
    hangs_once = f'{REAL.strip()} || {{ [ ! -e "{pid}" ] && echo $$ > "{pid}" && sleep 60; }}\n'
    serve(host, coder=writing({"greet.sh": FIXED, "tests/new.sh": hangs_once}))
    process = host.spawn("run", "--yes", "--no-research")
    pid_in(pid)
    process.send_signal(how)
    process.communicate()

    result = host.cub("run", "resume", "--yes", "--json")

    assert result.code == 0, result.err
    branch = json.loads(result.out)["branch"]
    assert git(cub.root, "show", f"{branch}:greet.sh") + "\n" == FIXED
    assert started(host) == ["coder", "verifier"]
    git(cub.root, "merge", "-q", branch)
    assert ledger(cub)[-1]["proof"] == "fails_without"


def test_deleted_and_skipped_tests_are_named_and_moved_ones_are_not(cub):
    a, b, c = (f"def test_{name}():\n    assert {name}\n" for name in "abc")
    js, go_test = "it('adds up', () => {})\n", "func TestSum(t *testing.T) {\n%s}\n"
    put(cub.root, {"test_x.py": a + b + c, "x.test.js": js, "x_test.go": go_test % ""})
    put(cub.root, {"tests/smoke.sh": "true\n"})
    commit(cub.root, "Start")
    put(cub.root, {"test_x.py": f"# def test_a():\n@pytest.mark.skip\n{c}", "test_y.py": b})
    put(cub.root, {"x.test.js": js.replace("it", "xit"), "x_test.go": go_test % "t.Skip()\n"})
    put(cub.root, {"tests/smoke.sh": None})
    commit(cub.root)

    assert sorted(proof.tests_removed(Repository(Project(cub.root)), "HEAD^", "HEAD")) == [
        "test_x.py: test_a deleted",
        "test_x.py: test_c skipped by @pytest.mark.skip",
        "tests/smoke.sh: deleted",
        "x.test.js: adds up skipped by xit('adds up', () => {})",
        "x_test.go: TestSum skipped by t.Skip()",
    ]


@pytest.mark.parametrize(
    ("merged", "verb"),
    [(True, ("update", "--notes")), (False, ("note",))],
)
def test_a_question_parks_its_task_until_a_note_answers(cub, host, merged, verb):
    make_project(cub)
    asks, other = add_task(cub, "Ask first", "--priority", "0"), add_task(cub, "Other")

    def coder(request):
        if f'id="{other}"' in request.text:
            return writing({"other.txt": "new\n"})
        if "In Dutch" in request.text and "Which language?" in request.text:
            return writing({"greet.sh": FIXED})
        return writing({"half.txt": "half\n"}, "**QUESTION:** Which language?")

    serve(host, coder=coder)

    first = go(host)

    assert [row["outcome"] for row in first["tasks"]] == ["set_aside", "done"]
    assert git(cub.root, "show", f"{first['tasks'][0]['saved_ref']}:half.txt") == "half"
    assert f"{asks} asks: Which language?" in cub("run", "status").out
    if merged:
        git(cub.root, "merge", "-q", first["branch"])
        assert cub.ids("ready") == []
        assert ledger(cub)[0]["extra"]["question"] == "Which language?"
    else:
        unanswered = host.cub("run", "--yes")
        assert "Which language?" in unanswered.out + unanswered.err
        assert started(host).count("coder") == 2
    cub.ok("task", verb[0], asks, *verb[1:], "In Dutch")
    git(cub.root, "merge", "-q", first["branch"])
    assert [(row["task"], row["outcome"]) for row in go(host)["tasks"]] == [(asks, "done")]


def test_a_note_leaves_a_task_that_was_only_put_off(cub):
    task = cub.create("Later")
    cub.ok("task", "update", task, "--status", "deferred", "--notes", "Not now")
    cub.ok("task", "note", task, "Still not")
    assert cub.ids("ready") == []


def test_marked_lines_are_read_as_models_write_them():
    text = (
        "The QUESTION: was easy.\nQuestion: is prose\n"
        "- **Follow-up:** Drop `a|b` | It is dead,\n  in x.py.\n\nThanks.\n"
        "2. FOLLOW-UP: Old one | Still there.\nFOLLOW-UP: None needed.\n"
        "QUESTION: None at this time.\n"
    )
    assert worker_report.question(text) is None
    assert worker_report.follow_ups(text, [{"title": "old one", "description": ""}]) == [
        {"title": "Old one", "description": "Still there."},
        {"title": "Drop `a|b`", "description": "It is dead, in x.py."},
    ]
    assert worker_report.question("QUESTION:\nWhich?\n\n- A\n- B") == "Which? - A - B"
