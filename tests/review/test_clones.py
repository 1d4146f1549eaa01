"""A run is reviewed and decided from its branch, wherever that is and however it was merged."""

import os

import pytest

from fake_agent import put
from support import Cub, commit, git
from work_support import ledger


def clone(fake, name="mate"):
    git(fake.folder, "clone", "-q", fake.root, name)
    return Cub(fake.folder / name)


def mine(root, name="mine", text="mine\n"):
    put(root, {name: text})
    git(root, "add", name)
    git(root, "commit", "-qm", f"My {name}")


@pytest.fixture
def two(fake):
    """The ids of two tasks that a run has done."""
    tasks = fake.task("One"), fake.task("Two")
    fake.start(verify="[ ! -e red ]")
    fake.run()
    return tasks


def test_another_clone_sees_the_same_review_and_can_reject_and_accept(cub, fake):
    fake.start(max_attempts=1)
    one, two, fails, asks = (fake.task() for _ in range(4))
    fake.works(
        f"case $CUB_TASK in {fails}) ;; {asks}) echo 'QUESTION: Which?' ;;\n"
        "*) echo new > $CUB_TASK.txt; echo 'FOLLOW-UP: Tidy | a.txt is old.' ;; esac"
    )
    fake.run(code=1)
    mate = clone(fake)

    here, there = (each.json("run", "review", "--diff") for each in (cub, mate))

    assert [row["outcome"] for row in there["tasks"]] == ["done", "done", "failed", "set_aside"]
    there["tasks"][3]["awaits_answer"] = True  # that clone has the task only after the merge
    assert there == here
    assert mate.json("run", "reject", one, "-r", "No", "-y")["kept"] == [two]
    mine(mate.root)
    mate.ok("run", "accept", "-y")
    assert (sorted(mate.ids("ready")), (mate.root / f"{two}.txt").exists()) == (
        sorted([one, fails]),
        True,
    )
    assert mate.json("run", "review")["decided"] == "accepted"
    assert "Answered" in mate.ok("task", "note", asks, "The left")


def test_another_clone_can_discard(fake, two):
    mate = clone(fake)
    assert mate.ids("ready") == []

    assert mate.json("run", "discard", "-y")["freed"] == list(two)

    assert (mate.ids("ready"), len(ledger(mate))) == (list(two), 2)
    assert "discarded already" in mate("run", "accept", "-y").err


def test_a_branch_cannot_choose_the_commands_that_another_clone_runs(fake):
    fake.task()
    fake.start(verify='touch "$T/ours"')
    fake.run("--verify", 'touch "$T/theirs"')
    (fake.folder / "theirs").unlink()
    mine((mate := clone(fake)).root)

    assert 'This may run `touch "$T/ours"`' in mate("run", "accept").err
    mate.ok("run", "accept", "-y")

    assert [path.name for path in fake.folder.glob("*rs")] == ["ours"]


def test_a_renamed_folder_keeps_its_runs(cub, fake, two, tmp_path):
    os.chdir(tmp_path)
    moved = Cub(cub.root.rename(tmp_path / "new name"))

    assert moved.json("run", "status")["unmerged_commits"] == 2
    assert moved.json("run", "accept", "-y")["tasks"] == list(two)


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_run_that_was_merged_in_any_way_is_only_cleaned_up(cub, fake, two, how):
    mine(cub.root)
    if how == "rebase":
        git(cub.root, "cherry-pick", f"main..{fake.branch}")
    else:
        git(cub.root, "merge", "-q", "--no-edit", *["--squash"] * (how == "squash"), fake.branch)
    mine(cub.root, f"{two[0]}.txt", "changed since\n")
    head = git(cub.root, "rev-parse", "HEAD")

    assert "accept" not in cub.ok("run", "status") and "Run" not in cub.ok("status")
    assert "Merged already" in cub.ok("run", "review")
    for words in (["discard"], ["reject", two[1], "-r", "No"]):
        assert "merged into main" in cub("run", *words, "-y").err
    assert cub.json("run", "accept", "-y")["commit"] == head
    assert git(cub.root, "branch", "--list", "cub/*") == ""


@pytest.mark.parametrize("decision", ["accept", "discard"])
def test_a_picked_commit_counts_as_merged_and_the_rest_does_not(cub, fake, two, decision):
    git(cub.root, "cherry-pick", fake.branch)
    assert cub.json("run", "status")["unmerged_commits"] == 1

    cub.ok("run", decision, "-y")

    assert cub.ids("ready") == [two[0]] * (decision == "discard")
    assert git(cub.root, "log").count("Task: ") == 1 + (decision == "accept")


def test_work_that_a_fetched_branch_has_merged_is_not_taken_back(cub, fake, two):
    git(cub.root, "update-ref", "refs/remotes/origin/main", fake.branch)

    assert "merged into origin/main" in cub("run", "discard", "-y").err


def test_accept_leaves_out_what_the_run_only_started_from(cub, fake):
    fake.start()
    git(cub.root, "switch", "-qc", "experiment")
    task = fake.task()
    put(cub.root, {"wip": ""})
    commit(cub.root)
    fake.run()
    git(cub.root, "switch", "-q", "main")

    assert "1 commit that main lacks" in cub.ok("run", "accept", "-y")

    assert fake.files("main") == {"a.txt", f"{task}.txt"}
    assert cub.json("task", "show", task)["status"] == "closed"


def test_commits_that_are_no_tasks_are_named_reviewed_and_verified(cub, fake, two):
    def add(name):
        git(cub.root, "switch", "-q", fake.branch)
        mine(cub.root, name)
        git(cub.root, "switch", "-q", "main")

    cub.ok("run", "review")
    add("red")

    assert "has moved since your review" in cub("run", "accept", "-y").err
    assert "My red" in cub.ok("run", "review") and "My red" in cub("run", "discard").err
    assert "the verify command fails" in cub("run", "accept", "-y").err
    assert "My red" in cub.ok("run", "discard", "-y")


@pytest.mark.parametrize("words", [["close", "--cancel", "--force"], ["delete", "--yes"]])
def test_a_task_that_is_cancelled_after_it_landed_is_not_accepted(cub, fake, two, words):
    cub.ok("task", words[0], two[0], *words[1:])

    assert f"cub run reject {two[0]}" in cub("run", "accept", "-y").err

    cub.ok("run", "reject", two[0], "-r", "Not wanted", "-y")
    cub.ok("run", "accept", "-y")
    assert (fake.files("main"), cub.ids("ready")) == ({"a.txt", f"{two[1]}.txt"}, [])


@pytest.mark.parametrize("ref", ["main", "$B"])
def test_a_commit_that_comes_while_accept_verifies_stops_it(cub, fake, ref):
    late = f"git update-ref refs/heads/{ref} $(git commit-tree -p {ref} -m Late {ref}^{{tree}})"
    fake.task()
    fake.start(verify=f'B=$(git branch --show-current); [ ! -e mine ] || (cd "$CHECKOUT"; {late})')
    fake.run()
    mine(cub.root)

    assert "Somebody committed" in cub("run", "accept", "-y").err

    assert "Late" in git(cub.root, "log", "--branches") and fake.files("main") == {"a.txt", "mine"}


@pytest.mark.parametrize("options", ["--squash", "--no-ff", "--no-commit"])
@pytest.mark.parametrize("has_moved", [False, True])
def test_the_users_merge_options_do_not_change_what_accept_does(cub, fake, two, options, has_moved):
    git(cub.root, "config", "branch.main.mergeOptions", options)
    if has_moved:
        commit(cub.root)

    cub.ok("run", "accept", "-y")

    assert git(cub.root, "log").count("Task: ") == 2


@pytest.mark.parametrize("how", ["amend", "rebase"])
def test_a_rewritten_commit_is_verified_again(cub, fake, two, how):
    if how == "rebase":
        mine(cub.root, "red")
        git(cub.root, "rebase", "-q", "main", fake.branch)
    else:
        git(cub.root, "switch", "-q", fake.branch)
        put(cub.root, {"red": ""})
        git(cub.root, "add", "red")
        git(cub.root, "commit", "-q", "--amend", "--no-edit")
    git(cub.root, "switch", "-q", "main")

    assert ("red" in fake.reviewed()[1]["files"]) == (how == "amend")
    assert "the verify command fails" in cub("run", "accept", "-y").err


def test_a_merge_with_files_of_its_own_and_a_change_of_settings_are_named(cub, fake, two):
    mine(cub.root)
    git(cub.root, "switch", "-q", fake.branch)
    git(cub.root, "merge", "-q", "--no-commit", "main")
    mine(cub.root, "smuggled")
    mine(cub.root, ".cub/settings.json", "{}")
    git(cub.root, "switch", "-q", "main")

    named = [line[8:] for line in cub.json("run", "review")["other_commits"]]

    assert named == ["My smuggled", "My .cub/settings.json"]


def test_what_a_resume_adds_needs_a_review_in_every_clone(cub, fake):
    one, two = fake.task(), fake.task()
    fake.start()
    fake.run("--budget", "0.021", code=1)
    cub.ok("run", "review")
    (mate := clone(fake)).ok("run", "accept", "-y")
    fake.run("resume", "--budget", "1")
    git(mate.root, "fetch", "-q")

    assert "has moved since your review" in cub("run", "accept", "-y").err
    assert mate.json("run", "accept", "-y")["tasks"] == [one, two]
    assert (mate.root / f"{two}.txt").exists()


def test_a_rejection_does_not_pass_for_a_review_of_later_work(cub, fake):
    one, _ = fake.task(), fake.task()
    fake.start()
    fake.run("--budget", "0.021", code=1)
    cub.ok("run", "review")
    fake.run("resume", "--budget", "1")

    cub.ok("run", "reject", one, "-r", "No", "-y")

    assert "has moved since your review" in cub("run", "accept", "-y").err


def test_a_fetched_run_does_not_take_the_place_of_the_one_in_hand(cub, fake, two):
    name, later = cub.json("run", "review")["run"], "29990101-000000-abcd"
    mate = clone(fake)
    mate.ok("run", "review")
    for each in (cub, mate):
        git(each.root, "update-ref", f"refs/remotes/origin/cub/run-{later}", "main")

        assert each.json("run", "accept", "-y")["run"] == name


@pytest.mark.parametrize("both", [False, True])
def test_a_rejection_in_another_clone_counts_once_it_is_fetched(cub, fake, two, both):
    (mate := clone(fake)).ok("run", "reject", two[0], "-r", "No", "-y")
    if both:
        cub.ok("run", "reject", two[1], "-r", "No", "-y")
    git(cub.root, "fetch", "-q", mate.root, "refs/heads/*:refs/remotes/mate/*")

    result = cub("run", "accept", "-y")

    assert ("Two copies" in result.err) == both
    assert fake.files("main") == {"a.txt", *[f"{two[1]}.txt"] * (not both)}


def test_a_discard_in_another_clone_is_no_merge(cub, fake, two):
    (mate := clone(fake)).ok("run", "discard", "-y")
    commit(mate.root)
    git(cub.root, "pull", "-q", "--ff-only", mate.root, "main")

    assert "Merged already" not in cub.ok("run", "review")
    assert cub.json("run", "discard", "-y")["freed"] == []


def test_a_spare_copy_of_the_branch_is_no_merge(cub, fake, two):
    git(cub.root, "branch", "backup", fake.branch)

    assert cub.json("run", "reject", two[0], "-r", "No", "-y")["kept"] == [two[1]]
