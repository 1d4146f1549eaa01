"""`cub run review`, `reject`, `accept` and `discard`, in the checkout that made the run."""

import json
import shlex

import pytest

from mock_api import Reply, tool
from support import git
from work_support import add_task, ledger, plan_of

# Logs each tree that it is run on. `needs` cannot do without `base`, nor `left` go with `right`.
CHECK = """git rev-parse 'HEAD^{tree}' >> "$T/verified"
[ ! -e "$T/broken" ] || exit 1
{ [ ! -e needs ] || [ -e base ]; } && ! { [ -e left ] && [ -e right ]; }
"""
# The task "Write the file NAME" does that.
CODER = r"""name=$(sed -n 's/.*Write the file \([a-z]*\).*/\1/p' "$PROMPT" | head -1)
{ grep -q 'Rejected in review: Be polite' "$PROMPT" && echo politely || echo new; } > "$name"
"""


def start(fake):
    fake.start({"check.sh": CHECK, "mine.txt": "start\n"}, "sh check.sh")
    fake.works(CODER)


def after_a_run(fake, *names):
    """The tasks land in the order given. Returns the branch, and then their ids."""
    start(fake)
    ids = [add_task(fake.cub, f"Write the file {n}", "-p", str(i)) for i, n in enumerate(names)]
    return fake.run()["branch"], *ids


def state(cub):
    listings = (["status", "--porcelain", "-uall"], ["diff", "HEAD"], ["branch", "-v"])
    return [git(cub.root, *words) for words in (*listings, ["worktree", "list"])]


def refused(cub, *args):
    before, result = state(cub), cub("run", *args)
    assert result.code and state(cub) == before
    return result.err


def files_on(cub, ref):
    return set(git(cub.root, "ls-tree", "--name-only", ref).split()) - {
        *(".cub", "check.sh", "mine.txt")
    }


def test_from_a_plan_through_a_rejection_and_a_second_run_to_a_green_main(cub, fake):
    start(fake)
    links = {"base": [], "needs": ["base"], "apart": []}
    plan = plan_of(
        *({"key": k, "title": f"Write the file {k}", "depends_on": v} for k, v in links.items())
    )
    made = cub.json("plan", "--from", "-", "--yes", stdin=json.dumps(plan))["tasks"]
    base, needs, apart = (next(t["id"] for t in made if k in t["title"]) for k in links)
    (cub.root / "mine.txt").write_text("unsaved\n")
    fake.works(CODER)

    first = fake.run("--jobs", "2")
    reviewed = {task["id"]: task for task in cub.json("run", "review", "--diff")["tasks"]}
    assert (reviewed[base]["files"], "+new" in reviewed[base]["diff"]) == (["base"], True)
    assert reviewed[apart]["criteria"] == ["The greeting holds the name"]

    verdict = cub.json("run", "reject", base, "-r", "Be polite", "--yes")
    assert ([row["id"] for row in verdict["rejected"]], verdict["kept"]) == ([base, needs], [apart])
    assert (files_on(cub, first["branch"]), cub.ids("ready")) == ({"apart"}, [base])
    cub.ok("run", "accept", "--yes")
    assert cub.ids("ready") == [base]

    second = fake.run("--jobs", "2")
    assert "Be polite" in fake.prompt(base, 2)
    cub.ok("run", "accept", "--yes")

    assert git(cub.root, "branch", "--format=%(refname:short)") == "main"
    assert files_on(cub, "main") == set(links)
    assert (cub.root / "base").read_text() == "politely\n"
    assert (cub.root / "mine.txt").read_text() == "unsaved\n"
    assert {cub.json("task", "show", key)["status"] for key in (base, needs, apart)} == {"closed"}
    entries = ledger(cub)
    failed = {e["task"]: e["verified"] for e in entries if e["outcome"] == "failed"}
    assert failed == {base: False, needs: None}
    spent = first["cost_usd"] + second["cost_usd"]
    assert spent > 0 and abs(sum(e["cost_usd"] for e in entries) - spent) < 1e-4
    on_main = git(cub.root, "rev-list", "main").split()
    assert [e["commits"][0] in on_main for e in entries if e["outcome"] == "done"] == [True] * 3


def test_reject_verifies_each_commit_and_takes_a_task_that_cannot_stand(cub, fake):
    branch, base, one, needs, two = after_a_run(fake, "base", "one", "needs", "two")
    assert "pass --yes" in refused(cub, "reject", base, "-r", "No")
    assert "Say with -r" in refused(cub, "reject", base, "-r", " ", "-y")
    (fake.folder / "broken").touch()
    assert "A fresh copy cannot verify" in refused(cub, "reject", one, "-r", "No", "-y")
    (fake.folder / "broken").unlink()
    (fake.folder / "verified").write_text("")

    said = cub.ok("run", "reject", base, "-r", "No", "-y")

    assert f"{needs}: Taken back, as without the rejected work the verify command fails" in said
    assert (files_on(cub, branch), cub.ids("ready")) == ({"one", "two"}, [base, needs])
    trees = git(cub.root, "log", "--format=%T", "--grep=Task: ", f"main..{branch}").split()
    assert len(trees) == 2 and set(trees) <= set((fake.folder / "verified").read_text().split())
    assert "needs" in files_on(cub, f"refs/cub/rejected/{needs}")
    other = fake.task()
    assert "No one run has" in refused(cub, "reject", other, "-r", "No", "-y")
    cub.ok("task", "delete", other, "--yes")
    cub.ok("run", "reject", one, "-r", "Nor this", "-y")
    assert "Rejected" in cub.ok("run", "status")

    git(cub.root, "merge", "-q", branch)
    assert (files_on(cub, "main"), cub.ids("ready")) == ({"two"}, [base, one, needs])
    assert "merged into main" in refused(cub, "reject", two, "-r", "No", "-y")
    assert "merged into main" in refused(cub, "discard", "-y")
    cub.ok("run", "accept", "-y")
    assert "accepted already" in refused(cub, "accept", "-y")


def test_accept_overwrites_nothing_and_merges_only_what_is_green(cub, fake):
    root, (branch, task) = cub.root, after_a_run(fake, "left")
    assert "pass --yes" in refused(cub, "accept")
    git(root, "config", "merge.autoStash", "true")
    (root / "left").write_text("mine\n")
    assert "left" in refused(cub, "accept", "-y")
    (root / ".git/info/exclude").write_text((root / ".git/info/exclude").read_text() + "\nleft\n")
    assert "left" in refused(cub, "accept", "-y")
    assert (root / "left").read_text() == "mine\n"
    git(root, "add", "-f", "left")
    assert "uncommitted changes to left" in refused(cub, "accept", "-y")
    git(root, "commit", "-qm", "Mine")
    said = refused(cub, "accept", "-y")
    assert "With main, it conflicts in left" in said and f"git merge {branch}" in said
    git(root, "mv", "left", "right")
    git(root, "commit", "-qm", "Move")
    assert "the verify command fails" in refused(cub, "accept", "-y")
    git(root, "mv", "right", "middle")
    git(root, "commit", "-qm", "Move again")
    (root / "mine.txt").write_text("staged\n")
    git(root, "add", "mine.txt")

    assert "Merged 1 task into main" in cub.ok("run", "accept", "-y")

    assert files_on(cub, "main") == {"left", "middle"}
    assert git(root, "diff", "--cached", "--name-only") == "mine.txt"
    assert cub.json("task", "show", task)["status"] == "closed"


def test_discard_frees_the_tasks_and_keeps_the_work_and_its_cost(cub, fake):
    branch, one, two = after_a_run(fake, "one", "two")
    cost = cub.json("run", "review")["cost_usd"]
    cub.ok("run", "reject", two, "-r", "No", "-y")

    gone = cub.json("run", "discard", "-y")

    assert (cub.ids("ready"), files_on(cub, gone["saved_ref"])) == ([one, two], {"one"})
    assert git(cub.root, "branch", "--list", branch) == ""
    assert [entry["outcome"] for entry in ledger(cub)] == ["failed"] * 2
    assert abs(sum(entry["cost_usd"] for entry in ledger(cub)) - cost) < 1e-4
    assert [cub.json("task", "show", key)["assignee"] for key in (one, two)] == [None, None]
    assert "Discarded" in cub.ok("run", "review")


def test_on_the_runs_branch_the_user_s_commits_and_edits_stay(cub, fake):
    root, (branch, base, one) = cub.root, after_a_run(fake, "base", "one")
    git(root, "switch", "-q", branch)
    (root / "needs").write_text("mine\n")
    git(root, "add", "needs")
    git(root, "commit", "-qm", "Mine")
    assert "is no task's commit" in refused(cub, "reject", base, "-r", "No", "-y")
    (root / "one").write_text("edited\n")
    assert "uncommitted changes to one" in refused(cub, "reject", one, "-r", "No", "-y")
    git(root, "restore", "one")
    (root / "mine.txt").write_text("unsaved\n")

    cub.ok("run", "reject", one, "-r", "No", "-y")
    cub.ok("run", "accept", "-y")

    assert git(root, "branch", "--format=%(refname:short)") == "main"
    assert (files_on(cub, "HEAD"), cub.ids("ready")) == ({"base", "needs"}, [one])
    assert cub.json("task", "show", one)["assignee"] is None
    assert (root / "mine.txt").read_text() == "unsaved\n"


def test_discard_on_the_runs_branch_goes_back(cub, fake):
    branch, task = after_a_run(fake, "one")
    git(cub.root, "switch", "-q", branch)

    cub.ok("run", "discard", "-y")

    assert git(cub.root, "branch", "--format=%(refname:short)") == "main"
    assert (cub.ids("ready"), (cub.root / "one").exists(), len(ledger(cub))) == ([task], False, 1)


def test_review_shows_proof_and_workers_words_with_a_command_that_files_each(cub, fake):
    assert cub.json("run", "review") == {"run": None, "tasks": []}
    assert "No run has" in cub.ok("run", "review") and "No run has" in cub("run", "accept").err
    (cub.root / "test_old.py").write_text("def test_old():\n    pass\n")
    start(fake)
    task, proposed = fake.task(), {"title": "--it's $HOME `x`", "description": "-a # b"}
    (fake.folder / "reply").write_text("FOLLOW-UP: {title} | {description}".format(**proposed))
    fake.works('echo > test_old.py; touch one; cat "$T/reply"')
    fake.run("--accept")

    (row,) = cub.json("run", "review", "--task", task)["tasks"]

    assert row["proof"] == "passes_without"
    for view in ([], ["--agent"], ["--diff"]):
        shown = cub.ok("run", "review", *view)
        assert all(word in shown for word in ("test_old deleted", "pass without", "task create"))
    filed = json.loads(
        cub.ok("task", "create", "--json", *shlex.split(row["follow_ups"][0]["command"])[3:])
    )
    assert {key: cub.json("task", "show", filed["id"])[key] for key in proposed} == proposed
    assert "task create" not in cub.ok("run", "review")
    assert f"Filed as {filed['id']}" in cub.ok("run", "review")
    assert "did not take" in cub("run", "review", "--task", filed["id"]).err


def test_reject_with_records_that_git_ignores_and_a_later_task_that_conflicts(cub, fake):
    (cub.root / ".gitignore").write_text(".cub/changes\n")
    start(fake)
    first, second = (add_task(cub, f"Add line {n}", "-p", n) for n in "01")

    fake.works("echo $CUB_TASK >> mine.txt")
    summary = fake.run()
    assert summary["records"] == "checkout"

    said = cub.ok("run", "reject", first, "-r", "No", "-y")

    assert "it conflicts in mine.txt" in said and cub.ids("ready") == [first, second]
    assert git(cub.root, "diff", "main", summary["branch"]) == ""
    assert [entry["outcome"] for entry in ledger(cub)] == ["failed"] * 2
    fake.run("--once")
    cub.ok("run", "accept", "-y")
    assert "accepted already" in refused(cub, "accept", "-y")
    assert cub.json("run", "discard", summary["run"], "-y")["freed"] == []
    assert cub.ids("ready") == [second]


@pytest.mark.parametrize("state_of_ref", ["prepared", "committed"])
def test_a_rejection_that_is_killed_as_the_branch_moves_can_be_repeated(cub, fake, state_of_ref):
    branch, one, two, three = after_a_run(fake, "one", "two", "three")
    hook = cub.root / ".git/hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(
        f'#!/bin/sh\n[ "$1" = {state_of_ref} ] && [ -e .git/pid ] && grep -q heads/cub/ || exit 0\n'
        'rm "$0"; kill -9 "$(cat .git/pid)"; exit 1\n'
    )
    hook.chmod(0o755)
    killed = cub.spawn("run", "reject", one, "-r", "Be polite", "-y")
    (cub.root / ".git/pid").write_text(str(killed.pid))
    killed.communicate()
    assert killed.returncode == -9

    assert cub.json("run", "reject", one, "-r", "Be polite", "-y")["kept"] == [two, three]
    cub.ok("run", "reject", two, "-r", "No", "-y")

    assert cub.json("task", "show", one)["notes"].count("Be polite") == 1
    assert (files_on(cub, branch), cub.ids("ready")) == ({"three"}, [one, two])
    assert cub.json("run", "review")["tasks"][2]["commit"] in git(cub.root, "rev-list", branch)


@pytest.mark.parametrize("decision", ["accept", "discard"])
def test_a_question_outlasts_a_later_run_and_is_noted_once(cub, fake, decision):
    start(fake)
    task = add_task(cub, "Write the file one")
    fake.works(CODER + "echo QUESTION: Which one?")
    first = fake.run()["run"]
    other = add_task(cub, "Write the file two")
    fake.works(CODER)
    second = fake.run()

    assert [row["task"] for row in second["tasks"]] == [other]
    assert f"cub run review {first}" in cub.ok("run", "review")
    assert cub.json("run", "review", first)["tasks"][0]["question"] == "Which one?"
    cub.ok("task", "update", task, "--priority", "1")
    assert "To answer" in cub.ok("run", "review", first)
    cub.ok("task", "note", task, "The left")
    assert "To answer" not in cub.ok("run", "review", first)
    assert f"cub run review {first}" in cub.ok("run", "accept", second["run"], "-y")
    cub.ok("run", decision, first, "-y")

    notes = cub.json("task", "show", task)["notes"]
    assert notes.count("Which one?") == 1 and notes.endswith("The left")
    assert "refs/cub/failed/" in notes and cub.ids("ready") == [task]


def test_a_question_that_is_asked_again_can_be_answered_again(cub, fake):
    start(fake)
    task = add_task(cub, "Write the file one")
    fake.works("echo QUESTION: Which one?")
    for answer in ("Either", "The left"):
        fake.run()
        assert "Answered" in cub.ok("task", "note", task, answer)
        cub.ok("run", "accept", "-y")
        assert cub.ids("ready") == [task]


def test_the_report_names_unmerged_work_and_tests_that_went(cub, fake):
    (cub.root / "test_old.py").write_text("def test_old():\n    pass\n")
    start(fake)
    add_task(cub, "Write the file one")
    fake.works("rm test_old.py")
    fake.run()

    assert "awaiting merge" in cub.ok("report")
    cub.ok("run", "accept", "-y")
    shown = cub.ok("report")
    assert "skipped: test_old.py: test_old deleted" in shown and "it has no tests" in shown


def test_the_slash_command_may_read_a_run_but_asks_before_it_decides(cub, fake, host):
    branch, task = after_a_run(fake, "one")
    name = branch.partition("run-")[2]
    lines = ["review --agent --all", f"review --agent --diff --task {task} {name}", "discard --yes"]
    host.serve([*(Reply(tool("Bash", command=f"cub run {line}")) for line in lines), "Done."])

    denied = json.loads(host.prompt("/cub:review").out)["permission_denials"]

    assert [call["tool_input"]["command"] for call in denied] == ["cub run discard --yes"]
    assert "+new" in host.requests[-1].text and files_on(cub, branch) == {"one"}
