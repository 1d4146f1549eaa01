"""Which conversations a task needs, and that none has to find out what another knew."""

import pytest

from cub.agents import claude
from cub.repo import lists
from fake_agent import outcomes, put
from mock_api import Failure, Reply, tool
from support import commit, git
from work_support import (
    LONG,
    PASS,
    SMALL,
    add_task,
    fixing,
    make_project,
    mend,
    read_all,
    requests_of,
    serve,
    started,
    write,
)

REFUSAL = {"passed": False, "unmet": ["Zero is not handled"], "summary": "It divides by zero."}


@pytest.mark.parametrize(
    "words",
    [
        ("Add currency formatting to invoices",),
        ("Import contacts from a CSV file", "--acceptance", "It works"),
        ("Fix the sums", "-d", " ".join(f"sum_{n}() is wrong." for n in range(9))),
    ],
)
def test_a_small_task_is_two_conversations(cub, fake, words):
    fake.start()
    cub.create(*words)
    assert outcomes(fake.run()) == ["done"] and fake.calls == ["coder", "verifier"]


def test_the_gate_reads_for_a_long_task_and_hands_on_what_it_found(cub, fake):
    fake.start()
    task = cub.create("Do much", "-d", LONG)
    fake.answers("complexity-gate", SMALL)
    fake.run()
    assert fake.calls == ["complexity-gate", "coder", "verifier"]
    assert "in 50 turns" in fake.prompt(task, name="complexity-gate")
    assert SMALL["reasoning"] in fake.prompt(task)


def test_the_verifier_gets_the_report_and_the_earlier_refusal(fake):
    fake.start()
    task = fake.task()
    fake.works('echo $TRY > a.txt; echo "Report $TRY"')
    fake.answers("first", REFUSAL)
    fake.answers("verifier", PASS, '[ $TRY != 1 ] || { . "$T/first.sh"; exit; }')
    assert outcomes(fake.run()) == ["done"] and "recovery" not in fake.calls
    assert "Zero is not handled" in fake.prompt(task, 2)
    assert all(text in fake.prompt(task, 2, "verifier") for text in ("Report 2", "Zero is not"))


def test_recovery_is_asked_when_the_same_failure_comes_again(fake):
    fake.start(verify="! grep -q '[12]' a.txt || { echo red; false; }")
    task = fake.task()
    fake.works("echo $TRY > a.txt")
    assert outcomes(fake.run()) == ["done"]
    assert fake.calls == ["coder", "coder", "recovery", "coder", "verifier"]
    assert "Try again." in fake.prompt(task, 3)


def test_a_retry_is_on_what_has_landed_meanwhile(fake):
    fake.start(verify="[ ! -e bad ] || { echo red; false; }")
    fake.task("Quick")
    fake.task("Slow")
    fake.works("""if grep -q Quick "$PROMPT"; then touch quick
        elif [ $TRY = 1 ]; then touch bad
        wait_for 'git -C "$CHECKOUT" log --branches | grep -q Task:'
        else rm bad; ls > seen; fi""")
    assert outcomes(fake.run("--jobs", "2")) == ["done", "done"]
    assert "quick" in fake.show("seen")


def test_a_verifier_is_told_what_has_landed_that_its_tree_lacks(fake):
    fake.start()
    quick, slow = fake.task("Quick"), fake.task("Slow")
    fake.works("""touch $CUB_TASK
        grep -q Quick "$PROMPT" || wait_for 'git -C "$CHECKOUT" log --branches | grep -q Task:'""")
    assert outcomes(fake.run("--jobs", "2")) == ["done", "done"]
    assert "for want of that:\n- Quick\n" in fake.prompt(slow, name="verifier")
    assert "work of others" not in fake.prompt(quick, name="verifier")


def test_the_worker_is_told_where_in_a_long_file_to_look(cub, fake):
    fake.start({"src/price.py": "x = 1\n" * 300 + "def round_price(): ...\n"})
    task = fake.task("Round the price upward")
    cub.ok("run", "--yes")
    assert "- src/price.py has 301 lines, with round_price at 301\n" in fake.prompt(task)


def both_add(fake, name, text, entry):
    fake.start({name: text})
    for title in ("one", "two"):
        fake.task(f"Add {title}")
    fake.works(f"""N=$(sed -n 's/^# Add //p' "$PROMPT"); touch $N; meet 2
        [ $TRY = 1 ] && sed -i "1a {entry}" {name} || sed -i '/^[<=>]\\{{7\\}}/d' {name}""")
    assert outcomes(fake.run("--jobs", "2")) == ["done", "done"]
    return fake.show(name).replace("one", "N").replace("two", "N")


@pytest.mark.parametrize(
    ("name", "text", "entry", "result"),
    [
        ("CHANGES.rst", "New\n- old\n", "- $N\\\\n  more", "New\n- N\n  more\n- N\n  more\n- old"),
        ("NEWS", "Log\n# 1\n", "# Next\\\\n- $N\\\\n", "Log\n# Next\n- N\n- N\n\n# 1"),
        ("README.md", "Has\n\nEnd\n", "* $N", "Has\n* N\n* N\n\nEnd"),
        (".gitignore", "old\n", "$N.log", "old\nN.log\nN.log"),
    ],
)
def test_entries_at_one_place_of_a_list_are_joined_with_no_model(fake, name, text, entry, result):
    assert both_add(fake, name, text, entry) == result
    assert sorted(fake.calls) == ["coder", "coder", "verifier", "verifier"]


@pytest.mark.parametrize(("name", "entry"), [("app.py", "x = '$N'"), ("README.md", "It is $N.")])
def test_code_and_prose_go_to_the_worker_and_an_unchanged_diff_to_no_verifier(fake, name, entry):
    both_add(fake, name, "first\nlast\n", entry)
    assert sorted(fake.calls) == ["coder", "coder", "coder", "verifier", "verifier"]


def test_two_first_entries_take_the_place_of_a_placeholder_with_no_model(fake):
    fake.start({"NEWS.rst": "Next\n~~~~\n\nNothing yet.\n\n1.0\n~~~\n"})
    first, second = fake.task(), fake.task()
    write = r'printf "Next\n~~~~\n\nFixes:\n\n* %s\n\n1.0\n~~~\n" $CUB_TASK > NEWS.rst'
    fake.works(f"meet 2; {write}")
    assert outcomes(fake.run("--jobs", "2")) == ["done", "done"]
    lines = fake.show("NEWS.rst").splitlines()
    assert lines[3:5] == ["Fixes:", ""] and set(lines[5:7]) == {f"* {first}", f"* {second}"}
    assert sorted(fake.calls) == ["coder", "coder", "verifier", "verifier"]


def test_lines_that_move_while_a_conflict_is_resolved_are_reviewed_again(fake):
    fake.start({"app.py": "first\nexit()\n"})
    for _ in range(2):
        fake.task()
    fake.works("""meet 2; if [ $TRY = 1 ]; then sed -i "1a $CUB_TASK()" app.py
        else git show HEAD:app.py > app.py; echo "$CUB_TASK()" >> app.py; fi""")
    assert outcomes(fake.run("--jobs", "2")) == ["done", "done"]
    assert fake.calls.count("verifier") == 3


def test_an_entry_is_not_joined_under_another_tasks_heading():
    assert lists._both("# Added\n- a\n# Removed\n- x\n", "# Added\n- b\n") is None


def test_the_worker_is_pointed_to_the_file_and_its_test_and_finds_no_records(cub, fake):
    files = {"src/price.py": "def price(): ...\n", "tests/test_price.py": "price()\n"}
    fake.start({**files, "tests/fixtures/price.json": '{"price": 1}\n', "LICENSE": "Free\n"})
    put(cub.root, {"CHANGELOG.md": "- Round the price\n", "README.md": "It is the price.\n"})
    task = fake.task("Round the price upward", "-d", "Say so in CHANGELOG.md.")
    chore = fake.task("Mend the README's words on the price")
    commit(cub.root)
    fake.works(
        "git status --short > seen; git ls-files -z | xargs -0 ls 2>> seen >/dev/null;"
        "git grep -l upward >> seen; grep -rl upward .cub >> seen"
    )
    cub.ok("run", "--yes", "--accept", "--task", task)
    cub.ok("run", "--yes")
    assert "First read src/price.py, tests/test_price.py." in fake.prompt(task)
    assert "First read README.md." in fake.prompt(chore)
    assert (cub.root / "seen").read_text() == "?? seen\n"
    assert git(cub.root, "grep", "-l", "upward").startswith(".cub/changes/")


def test_reads_count_for_every_attempt_and_no_licence_makes_up_a_number(cub, host):
    (cub.root / "LICENSE").write_text("Free\n")
    make_project(cub)
    add_task(cub)
    code = Reply(*(tool("Read", file_path=name) for name in ("greet.sh", "check.sh")))
    stalls = [code, write("new.sh", "true\n"), Failure(400, message="prompt is too long")]
    serve(host, coder=lambda r: fixing()[1:] if "An earlier attempt" in r.text else stalls)
    assert outcomes(mend(host)) == ["done"] and started(host).count("coder") == 2
    assert not [each for each in requests_of(host, "coder") if "research gate:" in each.text]


def test_a_workers_shell_has_no_colour_and_waits_for_a_slow_suite(cub, host, monkeypatch):
    make_project(cub, verify="sleep 1; sh check.sh")
    add_task(cub)
    look = Reply(tool("Bash", command="printenv NO_COLOR BASH_DEFAULT_TIMEOUT_MS"))
    cub.configure({"run": {"allowed_tools": ["Bash"]}}, "settings.local.json")
    serve(host, coder=[read_all(), look, *fixing()[1:]])
    monkeypatch.setattr(claude, "USUAL_BASH_MS", 1000)
    monkeypatch.setattr("os.environ", host.env())
    cub.ok("run", "--yes", "--allow-red")
    colour, wait = requests_of(host, "coder")[2].tool_results[-1]["content"].split()
    assert colour == "1" and int(wait) >= 3000
