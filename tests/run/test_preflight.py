"""What is found out before a run spends anything."""

import pytest

from fake_agent import hook, outcomes, put
from support import commit, git


def signing(cub):
    for key, value in {"commit.gpgsign": "true", "gpg.program": "false"}.items():
        git(cub.root, "config", key, value)


def python_of_the_checkout(cub):
    put(cub.root, {"src/shop.py": "PRICE = 1\n"})
    commit(cub.root)
    return "--verify", f"PYTHONPATH='{cub.root}/src' python3 -c 'import shop'"


def link_to_the_checkout(cub):
    put(cub.root, {"lib.sh": "true\n"})
    commit(cub.root)
    return "--setup", f"ln -s '{cub.root}' linked", "--verify", "sh linked/l*.sh"


def slow(cub):
    cub.configure({"run": {"verify_timeout_seconds": 0.5}}, "settings.local.json")
    return "--verify", "sleep 30"


@pytest.mark.parametrize(
    ("prepare", "said"),
    [
        (lambda _: ("--setup", "echo offline; exit 3"), "(exit 3), so nothing was spent: offline"),
        (lambda _: ("--verify", "false"), "--allow-red"),
        (lambda _: ("--verify", ".venv/bin/pytest"), "it may need --setup"),
        (lambda _: ("--verify", "sh no-such.sh"), "cannot start"),
        (lambda _: ("--verify", "if then"), "cannot start"),
        (slow, "timed out after 0.5 s"),
        (lambda cub: hook(cub.root, "commit-msg", "echo needs a ticket; exit 1"), "needs a ticket"),
        (lambda cub: hook(cub.root, "pre-commit", "echo no linter; exit 1"), "no linter"),
        (signing, "gpg failed to sign"),
        (python_of_the_checkout, "tests the code of your checkout (src/shop.py)"),
        (link_to_the_checkout, "tests the code of your checkout (linked)"),
    ],
)
def test_what_can_be_known_stops_the_run_before_it_spends(cub, fake, prepare, said):
    fake.start()
    task = fake.task()

    result = cub("run", "--yes", *prepare(cub) or ())

    assert (result.code, fake.calls, cub.ids("ready")) == (1, [], [task])
    assert said in result.err and said in cub.json("run", "status")["stopped"]
    assert git(cub.root, "for-each-ref", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize(("verify", "warned"), [("true", True), ("sh l*.sh", False)])
def test_a_doubt_that_remains_is_in_the_status_and_the_review(cub, fake, verify, warned):
    fake.start({"lib.sh": "true\n"}, verify)
    fake.task()

    fake.run()

    for view in ("status", "review"):
        assert ("cannot tell whether a slot" in cub.ok("run", view)) == warned
    assert fake.show("lib.sh") == "true"


def test_a_flaky_start_stops_nothing(cub, fake):
    fake.start(verify='[ -e "$T/once" ] || { touch "$T/once"; false; }')
    fake.task()

    assert "Flaky" in fake.run()["warnings"][0]


def test_a_hook_that_fails_only_when_nothing_is_staged_stops_no_run(cub, fake):
    fake.start()
    task = fake.task()
    hook(cub.root, "pre-commit", "git diff --cached --name-only | grep .")

    fake.run()

    assert fake.files() == {"a.txt", f"{task}.txt"}


def test_a_hook_that_is_red_with_the_tests_can_be_mended_by_a_task(cub, fake):
    fake.start(verify="grep new a.txt")
    fake.task()
    hook(cub.root, "pre-commit", "grep new a.txt")
    fake.works("echo $TRY > b.txt; [ $TRY = 1 ] || echo new > a.txt")

    summary = fake.run("--allow-red")

    assert (outcomes(summary), summary["already_red"]) == (["done"], True)


@pytest.mark.parametrize("who", ["A git hook", "The verify command"])
def test_a_check_that_refuses_cubs_records_is_found_first_and_fails_no_task(cub, fake, who):
    no_long_lines = "! git grep --cached -q '.\\{200\\}'"
    fake.start(verify=no_long_lines if "verify" in who else "true")
    task = fake.task()
    if "hook" in who:
        hook(cub.root, "pre-commit", no_long_lines)

    summary = fake.run("--accept")

    assert (outcomes(summary), summary["records"]) == (["done"], "checkout")
    assert summary["warnings"][0].startswith(f"{who} refuses cub's records")
    assert cub.json("task", "show", task)["status"] == "closed"
