"""From a worker's change to a commit on the branch: checks, conflicts, hooks and claims."""

import json

import pytest

from cub.run import attempt
from cub.run.state import IN_SLOT, TaskState
from fake_agent import hook, outcomes, put
from support import Cub, commit, git
from work_support import PASS, ledger, pid_in

# The second task's worker ends only when the first has landed.
AFTER_THE_FIRST = """wait_for 'git -C "$CHECKOUT" log --branches | grep -q Task:'"""


def race(fake, first, second, again="true", **start):
    """Both start from one commit. Returns the task that is overtaken."""
    fake.start(max_attempts=1, **start)
    one, two = fake.task("One"), fake.task("Two")
    fake.works(
        f"case $CUB_TASK.$TRY in {one}.*) meet 2; {first} ;;\n"
        f"*.1) meet 2; {second}; {AFTER_THE_FIRST} ;;\n*) {again} ;; esac"
    )
    return two


def stages(cub, task):
    [file] = cub.root.glob(".git/cub/runs/*/*/events.jsonl")
    events = map(json.loads, file.read_text().splitlines())
    return [e["stage"] for e in events if e.get("task") == task and "stage" in e]


def test_a_tasks_commit_holds_the_task_its_close_and_its_evidence(cub, fake, tmp_path):
    fake.start()
    task = fake.task("Add a file")

    fake.run()

    assert stages(cub, task) == [*IN_SLOT, "done"]
    git(tmp_path, "clone", "-q", cub.root, "mate")
    mate = Cub(tmp_path / "mate")
    git(mate.root, "cherry-pick", f"origin/{fake.branch}")
    shown, [entry] = mate.json("task", "show", task), ledger(mate)
    assert (shown["status"], shown["title"], entry["verified"]) == ("closed", "Add a file", True)
    assert entry["commits"] == [git(mate.root, "rev-parse", "HEAD")]
    assert entry["extra"]["verification"] == {"command": "passed", "verifier": "passed"}


def test_a_stage_leads_only_where_the_table_says():
    for start, end in (("working", "done"), ("checking", "landing"), ("failed", "claimed")):
        with pytest.raises(AssertionError):
            TaskState("t", "T", start).move_to(end)


def test_a_verdict_with_unmet_criteria_is_a_refusal(fake):
    fake.start(max_attempts=2)
    task = fake.task()
    fake.works("echo $TRY > b.txt")
    fake.answers("verifier", {**PASS, "unmet": ["no test"]})

    [row] = fake.run(code=1)["tasks"]

    assert (row["outcome"], fake.show("b.txt", row["saved_ref"])) == ("failed", "2")
    assert "no test" in fake.prompt(task, 2) and "b.txt" not in fake.files()
    assert stages(fake.cub, task)[2:] == ["working", "checking"] * 2 + ["failed"]


@pytest.mark.parametrize("when", [1, 2], ids=["before the verifier", "at the landing"])
def test_a_check_that_fails_once_blames_nobody_and_is_named(fake, when):
    once = f'[ $(echo >> "$T/n"; wc -l < "$T/n") != {when} ]'
    check = f"[ ! -e b.txt ] || {once} || {{ echo 'FAILED t.py::test_x - swordfish'; exit 1; }}"
    fake.start({"check.sh": check}, "sh check.sh")
    fake.task()
    fake.works("echo new > b.txt")

    assert (outcomes(fake.run()), fake.calls) == (["done"], ["coder", "verifier"])

    assert "Flaky: the verify command failed (t.py::test_x)" in fake.cub.ok("run", "review")
    assert "swordfish" not in git(fake.root, "show", fake.branch)


def test_changes_that_pass_alone_and_fail_together_go_back_uncharged(cub, fake):
    check = "! { [ -e left ] && [ -e right ]; }"
    second = race(fake, "touch left", "touch right", "mv right middle", verify=check)

    assert outcomes(fake.run("--jobs", "2", "--accept")) == ["done"] * 2

    assert "It passed alone" in fake.prompt(second, 2) and "recovery" not in fake.calls
    assert fake.red_commits(check, "main", "main~2") == []
    assert [entry["verified"] for entry in ledger(cub)] == [True, True]


@pytest.mark.parametrize(
    ("first", "second", "told"),
    [
        ("echo one > a.txt", "echo two > a.txt", "a.txt has conflict markers"),
        (r"printf '\0one' > a.txt", r"printf '\0two' > a.txt", "as a binary"),
        ("rm a.txt", "echo two > a.txt", "a.txt was deleted by the other work"),
        ("echo one > a.txt", "rm a.txt", "and this task deleted it"),
        ("rm a.txt; mkdir a.txt; touch a.txt/x", "echo two > a.txt", "as a folder has its name"),
    ],
)
def test_a_conflict_reaches_its_worker_for_what_it_is(cub, fake, first, second, told):
    task = race(fake, first, second, "rm -rf a.txt*; echo both > a.txt")

    assert outcomes(fake.run("--jobs", "2")) == ["done"] * 2

    assert told in fake.prompt(task, 2) and fake.show("a.txt") == "both"
    own = git(cub.root, "rev-parse", f"refs/cub/overtaken/{task}")
    assert (f"--source={own}" in fake.prompt(task, 2)) == ("markers" not in told)
    assert second == "rm a.txt" or "two" in fake.show("a.txt", own)


@pytest.mark.parametrize("first", ["echo one > a.txt", "rm a.txt; mkdir a.txt; touch a.txt/x"])
def test_a_conflict_that_is_left_never_lands(fake, first):
    race(fake, first, "echo two > a.txt")

    summary = fake.run("--jobs", "2", code=1)

    assert outcomes(summary) == ["done", "failed"]
    assert "Conflicts are left in a.txt" in summary["tasks"][1]["summary"]


def test_a_task_that_is_overtaken_too_often_is_given_up(fake, monkeypatch):
    monkeypatch.setattr(attempt, "MAX_REPLAYS", 0)
    race(fake, "echo one > a.txt", "echo two > a.txt", "echo both > a.txt")

    assert "overtook it 1 times" in fake.run("--jobs", "2", code=1)["tasks"][1]["summary"]


def test_the_same_change_twice_closes_both_tasks(fake):
    race(fake, "echo same > a.txt", "echo same > a.txt")

    fake.run("--jobs", "2")

    assert [(row["outcome"], row["files"]) for row in fake.reviewed()] == [
        *(("done", ["a.txt"]), ("done", []))
    ]


@pytest.mark.parametrize(
    "deed",
    [
        'git branch -f "$B" "$(git commit-tree -p "$B" -m Mine "$B^{tree}")"',
        'git worktree add -q "$T/look" "$B"',
    ],
    ids=["moved", "checked out"],
)
def test_a_branch_that_somebody_has_taken_is_not_moved(cub, fake, deed):
    fake.start()
    task = fake.task()
    fake.works(f'echo new > b.txt; B=$(git branch --show-current); cd "$CHECKOUT"; {deed}')

    summary = fake.run(code=1)

    assert (outcomes(summary), "cannot be moved" in summary["stopped"]) == (["paused"], True)
    assert "b.txt" not in fake.files() and "b.txt" in fake.files(f"refs/cub/failed/{task}")
    assert ("Mine" in git(cub.root, "log", fake.branch)) == ("Mine" in deed)


def test_no_clean_up_loses_work(cub, fake):
    fake.start()
    tasks = fake.task(), fake.task()
    sweep = "git branch -D $B; git reflog expire --expire=now --all; git gc -q --prune=now"
    fake.answers("verifier", PASS, f'B=$(git branch --show-current); (cd "$CHECKOUT"; {sweep}) >&2')

    fake.run()

    assert fake.files() == {"a.txt", *(f"{task}.txt" for task in tasks)}


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("close $CUB_TASK --cancel", "closed"),
        ("update $CUB_TASK --status deferred", "deferred"),
        ("release $CUB_TASK", "open"),
        ("delete $CUB_TASK --yes", None),
    ],
)
@pytest.mark.parametrize("said", ["Done.", "QUESTION: Which?"])
def test_a_task_that_the_user_takes_back_meanwhile_does_not_land(cub, fake, words, status, said):
    fake.start()
    task = fake.task("One", "--assignee", "ada")
    fake.works(f"echo new > b.txt; user task {words}; echo '{said}'")

    assert outcomes(fake.run("--accept", "--task", task)) == ["cancelled"]

    assert "b.txt" not in fake.files("main") and "b.txt" in fake.files(f"refs/cub/failed/{task}")
    left = [(each["status"], each["assignee"]) for each in cub.json("task", "list")]
    assert left == [(status, "ada")] * bool(status)


def test_a_task_lands_though_the_user_is_on_a_branch_without_it(cub, fake):
    fake.start()
    git(cub.root, "branch", "before")
    task = fake.task()
    commit(cub.root)
    fake.works('echo new > b.txt; git -C "$CHECKOUT" switch -q before')

    assert fake.run("--accept", code=1)["tasks"][0]["outcome"] == "done"

    assert "You have left main" in fake.said
    git(cub.root, "switch", "-q", "main")
    cub.ok("run", "accept", "-y")
    assert cub.json("task", "show", task)["status"] == "closed"


def test_a_task_whose_close_went_with_its_branch_can_run_again(cub, fake):
    task = fake.task()
    fake.start()
    git(cub.root, "switch", "-qc", "side")
    cub.ok("task", "close", task, "-r", "done")
    commit(cub.root)
    git(cub.root, "switch", "-q", "main")
    git(cub.root, "branch", "-D", "side")

    assert outcomes(fake.run()) == ["done"]


def test_edits_of_tasks_during_a_run_are_heeded_and_stay_the_users(cub, fake):
    fake.start()
    first, blocked, put_off, deleted = (fake.task(title) for title in "ABCD")
    follows = fake.task("Follows", "--depends-on", first)
    elsewhere = fake.task("By hand", "--assignee", "ada")
    cub.ok("task", "claim", elsewhere)
    fake.task("Needs the user's code", "--depends-on", elsewhere)
    edits = [f"dep add {blocked} {put_off}", f"update {put_off} --status deferred", "create New"]
    edits += [f"delete {deleted} --yes", f"close {elsewhere} -r done"]
    once = "; ".join(f"user task {words}" for words in edits)
    fake.works(f"echo new > $CUB_TASK.txt; [ $CUB_TASK != {first} ] || {{ {once}; }}")

    summary = fake.run()

    assert ([row["task"] for row in summary["tasks"]], summary["still_ready"]) == (
        [first, follows],
        2,
    )
    assert '"New"' not in git(cub.root, "log", "-p", fake.branch)


@pytest.mark.parametrize(
    ("script", "outcome", "text"),
    [
        ("echo tidy > b.txt; git add b.txt", "done", "tidy"),
        ("grep -q tidy b.txt || { echo tidy > b.txt; exit 1; }", "done", "tidy"),
        ("touch red; git add red", "failed", "A git hook changed the commit"),
        ("echo No b, please; exit 1", "failed", "1 attempts. It printed: No b, please"),
    ],
)
def test_hooks_run_and_what_they_change_is_verified(cub, fake, script, outcome, text):
    fake.start({".gitignore": ".hooks\n"}, "[ ! -e red ]", max_attempts=1)
    fake.task()
    hook(
        cub.root, "pre-commit", f"git diff --cached --name-only | grep -q b.txt || exit 0\n{script}"
    )
    (cub.root / ".git/hooks").rename(cub.root / ".hooks")  # as husky's, which no clone has
    git(cub.root, "config", "core.hooksPath", ".hooks")
    fake.works("echo new > b.txt")

    [row] = fake.run(code=int(outcome == "failed"))["tasks"]

    assert row["outcome"] == outcome and "red" not in fake.files()
    assert text in (fake.show("b.txt") if outcome == "done" else row["summary"])


@pytest.mark.parametrize("by", ["log", "hook", "prefix"])
def test_commits_follow_the_convention(cub, fake, by):
    fake.start(commit_prefix="fix: " * (by == "prefix"))
    for subject in ("feat(api): one", "fix: two") if by == "log" else ():
        commit(cub.root, subject)
    if by != "log":
        hook(cub.root, "commit-msg", "head -1 \"$1\" | grep -Eq '^(feat|fix|chore): '")
    git(cub.root, "branch", "cub")
    fake.task("Stop the crash.", "--type", "bug"), fake.task("Add a button")

    summary = fake.run()

    log = git(cub.root, "log", "--format=%s", f"main..{fake.branch}").splitlines()
    conventional = ["feat: add a button", "fix: stop the crash"]
    assert log == (
        ["fix: Add a button", "fix: Stop the crash."] if by == "prefix" else conventional
    )
    assert cub.json("run", "status", fake.branch)["run"] == summary["run"]


@pytest.mark.parametrize(
    ("breaks", "mends", "said"),
    [
        ('touch "$T/x"', "x", "git refused"),
        ('touch "$T/offline"', "offline", "Even without the change, the set-up fails"),
        ('touch "$T/down"', "down", "Even without the change, the verify command fails"),
        ('touch "$T/strict"', "strict", "adds only a message and cub's records"),
    ],
)
def test_what_is_not_the_changes_fault_costs_no_attempt_and_no_second_worker(
    cub, fake, breaks, mends, said
):
    check = '[ ! -e "$T/down" ] && { [ ! -e "$T/strict" ] || ! git ls-files | grep -F .run-; }'
    fake.start(verify=check, setup='[ ! -e "$T/offline" ]')
    hook(cub.root, "commit-msg", '[ ! -e "$T/x" ]')
    fake.task()
    fake.works(f"echo new > b.txt; {breaks}")

    summary = fake.run(code=1)

    assert (outcomes(summary), said in summary["stopped"]) == (["paused"], True)
    (fake.folder / mends).unlink()
    assert (outcomes(fake.run("resume", "--accept")), fake.calls.count("coder")) == (["done"], 1)
    assert False not in [entry["verified"] for entry in ledger(cub)]


def test_a_change_that_breaks_the_set_up_goes_back_to_its_worker(fake):
    fake.start({"web/lock": "old\n"}, setup="grep -v missing web/lock")
    task = fake.task()
    fake.works("[ $TRY = 1 ] && echo missing > web/lock || echo new > web/lock")

    assert outcomes(fake.run()) == ["done"]
    assert "The set-up failed" in fake.prompt(task, 2)


def without_records(cub, fake):
    """Two tasks are done on a branch that cannot hold their closes. A third waits for them."""
    fake.start({".gitignore": ".cub/\n"})
    first = fake.task("First")
    second = fake.task("Second", "--depends-on", first)
    third = fake.task("Third", "--depends-on", second)
    summary = fake.run("--task", first, "--task", second)
    assert (outcomes(summary), summary["records"]) == (["done"] * 2, "checkout")
    return first, second, third


def test_a_close_that_git_ignores_awaits_the_merge(cub, fake):
    first, second, third = without_records(cub, fake)

    assert ".cub" not in git(cub.root, "ls-tree", fake.branch)
    assert ledger(cub)[-1]["commits"] == [git(cub.root, "rev-parse", fake.branch)]
    assert cub.ok("task", "list").count(f"done on {fake.branch}, awaiting merge") == 2
    assert cub.json("run", "--yes")["ready"] == 0
    cub.ok("run", "accept", "-y")
    assert (cub.ids("list", "-s", "closed"), cub.ids("ready")) == ([first, second], [third])
    assert len(ledger(cub)) == 2


@pytest.mark.parametrize(
    ("deed", "closed"),
    [
        ("merge $B", 2),
        ("merge --squash $B; commit -m All; branch -D $B", 2),
        ("cherry-pick $B^", 1),
        ("switch $B", 0),
        ("branch -D $B; reflog expire --expire=now --all; gc --prune=now", 0),
    ],
)
def test_the_next_run_closes_what_was_merged_by_hand(cub, fake, deed, closed):
    tasks = without_records(cub, fake)
    for words in deed.replace("$B", fake.branch).split("; "):
        git(cub.root, *words.split())

    cub.ok("run", "--yes", "--label", "none")

    assert cub.ids("list", "-s", "closed") == list(tasks[:closed])


@pytest.mark.parametrize("deed", ["merge $B", "merge --squash $B; commit -m All"])
def test_accept_closes_what_was_merged_by_hand(cub, fake, deed):
    first, second, third = without_records(cub, fake)
    for words in deed.replace("$B", fake.branch).split("; "):
        git(cub.root, *words.split())

    cub.ok("run", "accept", "-y")

    assert (cub.ids("list", "-s", "closed"), cub.ids("ready")) == ([first, second], [third])


def test_a_close_that_git_ignores_awaits_the_merge_after_a_kill_too(cub, fake):
    fake.start({".gitignore": ".cub/\n"})
    first = fake.task("First")
    fake.task("Second", "--depends-on", first)
    hang = 'echo $$ > "$T/pid"; sleep 100'
    fake.works(f"echo new > $CUB_TASK.txt; [ $CUB_TASK = {first} ] || {{ {hang}; }}")
    with fake.spawn() as running:
        pid_in(fake.folder / "pid")
        running.kill()

    assert outcomes(cub.json("run", "stop")) == ["done", "paused"]

    assert cub.ids("list", "-s", "closed") == cub.ids("ready") == []
    cub.ok("run", "accept", "-y")
    assert cub.ids("list", "-s", "closed") == [first]


@pytest.mark.parametrize("decision", ["discard", "reject"])
def test_a_close_that_git_ignores_is_taken_back_with_its_code(cub, fake, decision):
    first, second, _ = without_records(cub, fake)

    cub.ok("run", decision, "-y", *[second, "-r", "No"] * (decision == "reject"))
    cub("run", "accept", "-y")

    kept = decision == "reject"
    assert cub.ids("list", "-s", "closed") == [first] * kept
    assert cub.ids("ready") == [second if kept else first]
    assert cub.json("status")["awaiting_merge"] == []


def test_a_resumed_run_builds_on_closes_that_git_ignores(cub, fake):
    fake.start({".gitignore": ".cub/\n"})
    fake.task("Second", "--depends-on", fake.task("First"))

    assert outcomes(fake.run("--budget", "0.021", code=1)) == ["done"]
    assert outcomes(fake.run("resume", "--budget", "1")) == ["done"] * 2


def test_no_other_worktree_takes_a_task_whose_close_a_hook_refuses(cub, fake, tmp_path):
    fake.task()
    fake.start()
    git(cub.root, "worktree", "add", "-q", tmp_path / "other")
    hook(cub.root, "pre-commit", "! git diff --cached --name-only | grep -q .cub/")

    assert fake.run()["records"] == "checkout"

    assert cub.ids("ready") == Cub(tmp_path / "other").ids("ready") == []


def test_accept_at_the_end_leaves_an_uncommitted_file_and_the_branch(cub, fake):
    fake.start()
    fake.task()
    fake.works("echo new > a.txt")
    put(cub.root, {"a.txt": "mine\n"})

    assert fake.run("--accept", code=1)["unmerged_commits"] == 1

    assert "was not merged" in fake.said and (cub.root / "a.txt").read_text() == "mine\n"


def test_accept_at_an_early_stop_merges_what_is_done_and_can_be_resumed(fake):
    fake.start()
    tasks = [fake.task() for _ in range(2)]

    assert fake.run("--accept", "--budget", "0.021", code=1)["resumable"]

    assert fake.files("main") == {"a.txt", f"{tasks[0]}.txt"}
    assert fake.run("resume", "--budget", "1")["decided"] == "accepted"
    assert len(fake.files("main")) == 3


def test_a_worker_that_has_answered_and_then_hangs_has_answered(fake):
    fake.start(stall_minutes=0.02, max_attempts=1)
    fake.task()
    with open(fake.folder / "bin/claude", "a") as script:
        script.write('[ "$name" != coder ] || sleep 60\n')

    summary = fake.run()

    assert (outcomes(summary), summary["cost_usd"]) == (["done"], 0.02)


@pytest.mark.parametrize(("ignores", "outcome"), [("", "done"), ("!.env", "failed")])
def test_a_hook_that_adds_everything_adds_nothing_private(cub, fake, ignores, outcome):
    files = {".gitignore": ".env\n", ".worktreeinclude": ".env\n"}
    fake.start(files, setup="mkdir deps; touch deps/x", max_attempts=1)
    put(cub.root, {".env": "KEY=swordfish\n"})
    fake.task()
    hook(cub.root, "pre-commit", "touch stamp; git add -A")
    fake.works(f"echo '{ignores}' > .gitignore")

    assert outcomes(fake.run(code=int(outcome == "failed"))) == [outcome]

    assert "swordfish" not in git(cub.root, "log", "--all", "-p")
    assert fake.reviewed()[0]["files"] == [".gitignore", *["stamp"] * (outcome == "done")]


def test_a_hook_that_fails_once_blames_nobody_and_is_named(cub, fake):
    fake.start()
    fake.task()
    hook(cub.root, "pre-commit", '[ ! -e b.txt ] || [ -e "$T/once" ] || ! touch "$T/once"')
    fake.works("echo new > b.txt")

    assert (outcomes(fake.run()), fake.calls) == (["done"], ["coder", "verifier"])
    assert "Flaky: the commit failed" in cub.ok("run", "review")


def test_a_linked_hook_finds_its_neighbours_and_a_dangling_one_is_passed_over(cub, fake):
    script = '#!/bin/sh\n. "$(dirname "$(readlink -f "$0")")/lib"\n'
    put(cub.root, {"tools/hook": script, "tools/lib": 'pwd >> "$T/ran"'})
    (cub.root / "tools/hook").chmod(0o755)
    fake.start()
    fake.task()
    (cub.root / ".git/hooks/pre-commit").symlink_to("../../tools/hook")
    (cub.root / ".git/hooks/post-commit").symlink_to("../../gone")

    assert outcomes(fake.run()) == ["done"]
    assert "-check" in (fake.folder / "ran").read_text()
