"""A published run is only added to, and is over however it is merged."""

from gitea import LOGIN
from support import commit, git
from team import Team, eventually, shown, sync


def test_a_rejection_takes_along_what_does_not_fit_without_it(cub, fake, team):
    one, clashes, needs, free = (fake.task() for _ in range(4))
    fake.start(verify=f"[ ! -e {needs}.txt ] || [ -e {one}.txt ]")
    team.publish()
    fake.works(
        f"touch $CUB_TASK.txt; case $CUB_TASK in {one}|{clashes}) echo $CUB_TASK > a.txt; esac"
    )
    fake.run("--publish")
    before = git(cub.root, "rev-parse", fake.branch)

    said = cub.json("run", "reject", one, "-r", "No", "-y")

    assert ([row["id"] for row in said["rejected"]], said["kept"]) == (
        [one, clashes, needs],
        [free],
    )
    assert git(cub.root, "rev-parse", f"{fake.branch}^") == before
    assert (fake.files(), fake.show("a.txt")) == ({"a.txt", f"{free}.txt"}, "old")
    assert cub.json("run", "review")["other_commits"] == []

    git(cub.root, "merge", "-q", "--squash", before)  # somebody merges it without the revert
    commit(cub.root)
    assert cub.json("run", "review")["unmerged_commits"] == 1


def test_each_way_of_merging_into_a_protected_branch_ends_the_run(cub, fake, forge, tmp_path):
    fake.start()
    cub.configure({"sync": {"wait_seconds": 60}}, "settings.local.json")
    team = Team(cub, tmp_path, f"http://{LOGIN}@{forge.host}/dev/shop.git")
    _, ann = team.start("ann")
    assert forge.ask("repos/dev/shop/branch_protections", {"rule_name": "main"})
    dropped = fake.task("Dropped")

    for number, how in enumerate(("squash", "rebase", "merge"), 1):
        task = fake.task(how)
        fake.run("--task", task, "--task", dropped)
        said = cub.ok("run", "publish", "-y")
        assert f"/dev/shop/pulls/new/{fake.branch}" in said and "only-for-tests" not in said
        cub.ok("run", "reject", dropped, "-r", "No", "-y")
        [pull] = cub.json("run", "publish", "-y")["pull_requests"]
        request = {
            "head": fake.branch,
            "base": "main",
            "title": pull["title"],
            "body": pull["body"],
        }
        for path, body in (("", request), (f"/{number}/merge", {"Do": how})):
            eventually(lambda path=path, body=body: forge.ask(f"repos/dev/shop/pulls{path}", body))

        sync(cub, ann)
        for clone in (cub, ann):
            git(clone.root, "pull", "-q", "--rebase")
            assert (shown(clone, task)["status"], clone.ids("ready")) == ("closed", [dropped])
            assert (clone.root / f"{task}.txt").exists()
            assert not (clone.root / f"{dropped}.txt").exists()
            review = clone.json("run", "review")
            assert (review["unmerged_commits"], review["other_runs"]) == (0, [])
        assert "cub/run" not in cub.ok("status")
