"""`cub run publish`, with the real gh and without it."""

import json
import re
import time

import pytest

from cub.pulls import text
from cub.repo.commits import Style
from cub.sharing.origin import site_of
from fake_agent import put
from github import WEB
from support import commit, git


def start(fake, team, *titles, **settings):
    tasks = [fake.task(title) for title in titles]
    fake.start(**settings)
    team.publish()
    return tasks


def publish(cub, *args):
    return cub.json("run", "publish", "-y", *args)["pull_requests"]


def test_it_asks_first_opens_one_pull_request_and_updates_that(cub, fake, team, github):
    one, asks = start(fake, team, "One", "Two")
    put(cub.root, {"mine": ""})
    commit(cub.root, "Mine, which fixes #9")
    fake.works(f"[ $CUB_TASK = {one} ] && echo new > new.txt || echo 'QUESTION: Which?'")
    fake.run()
    assert all("cub run publish" in cub.ok("run", verb) for verb in ("status", "review"))

    asked = cub("run", "publish")
    assert asked.code == 2 and team.refs() == ["refs/heads/main"]
    assert "3 commits, with 1 that the run only started from" in asked.out + asked.err
    assert "these commits close #9" in asked.out + asked.err

    assert f"Opened {WEB}/pull/1" in cub.ok("run", "publish", "-y")
    [pull] = github.pulls
    assert (pull["title"], pull["base"]["ref"]) == ("One", "main")
    for words in ("Criterion: It is done", "Proof: none", f"{asks} asks: Which?", "for $0.03"):
        assert words in pull["body"]

    pull |= {"title": "Mine", "body": "Before\n" + pull["body"].replace("Which", "Old") + "\nAfter"}
    mate = team.clone("ann", shares=False)
    assert [each["is_new"] for each in publish(mate, fake.branch)] == [False]
    assert (len(github.pulls), pull["title"]) == (1, "Mine")
    assert re.fullmatch(r"(?s)Before\n.*Which.*\nAfter", pull["body"])
    assert "published whole" in cub("run", "publish", "--each", "-y").err


def test_only_this_repository_s_issues_are_closed_and_text_stays_text(cub, fake, team, github):
    title = "Fixes #3 for @ann | <b>x</b> closes GH-4 ghp_" + "a1" * 18
    issues = [
        {"number": 7, "title": title, "url": f"{WEB}/issues/7", "state": "OPEN"},
        {"number": 8, "title": "Theirs", "url": f"{WEB}ping/issues/8", "state": "OPEN"},
    ]
    (file := team.folder / "issues.json").write_text(json.dumps(issues))
    cub.ok("import", file)
    start(fake, team)

    [pull] = fake.run("--publish")["published"]["pull_requests"]

    said = f"{pull['title']}\n{pull['body']}"
    assert pull["body"] == github.pulls[0]["body"] and "Theirs" in said
    assert "Fixes (#3) for" in git(team.bare, "log", "--format=%s", github.head())
    assert re.findall(r"#\d|GH-\d|@\w|a1a1", said) == ["#7"] and "\nCloses #7\n" in said
    assert r"\| \<b\>x" in pull["body"]


def test_a_long_text_gives_up_details_first(cub, fake, team, monkeypatch):
    tasks = [fake.task("Long", *(f"--acceptance={n} {'é' * 500}" for n in range(2))) for _ in "ab"]
    start(fake, team)
    fake.run()
    monkeypatch.setattr(text, "MAX_BYTES", 3500)

    [pull] = publish(cub)

    assert len(pull["body"].encode()) < 3600 and "the details of 1 task" in pull["body"]
    assert all(f"| {task} |" in pull["body"] for task in tasks)


def test_each_task_goes_with_its_dependants_and_is_verified_on_the_base(cub, fake, team, github):
    one, two = fake.task("One"), fake.task("Two")
    after, needy = fake.task("After", "--depends-on", one), fake.task("Needy")
    start(fake, team, verify=f"[ ! -e {needy}.txt ] || [ -e {two}.txt ]")
    fake.run()

    result = cub("run", "publish", "--each", "-y", "--json")

    said = json.loads(result.out)
    assert [pull["tasks"] for pull in said["pull_requests"]] == [[one, after], [two]]
    assert (result.code, said["not_published"][0]["tasks"]) == (1, [needy])
    assert fake.files(said["pull_requests"][1]["commit"]) == {"a.txt", f"{two}.txt"}

    github.merge("squash", 2)
    again = publish(cub)
    assert [(pull["number"], pull["tasks"]) for pull in again] == [(1, [one, after]), (3, [needy])]
    assert again[0]["commit"] == said["pull_requests"][0]["commit"]
    github.merge("rebase", 1)
    github.merge("merge", 3)
    git(cub.root, "pull", "-q")
    assert (
        len(cub.ids("list", "--status", "closed")) == 4
        and cub.json("run", "status")["unmerged_commits"] == 0
    )
    assert "has all of" in cub("run", "publish", "-y").err


def test_what_others_have_pushed_stays_and_a_rewritten_branch_is_refused(cub, fake, team):
    start(fake, team, "One")
    fake.run()
    assert "with this text" in cub.ok("run", "publish", "-y")
    for clone in (mate := team.clone("ann", shares=False), cub):
        git(clone.root, "switch", "-q", fake.branch)
        put(clone.root, {clone.root.name: ""})
        commit(clone.root, clone.root.name)
    git(mate.root, "push", "-q")

    publish(cub)

    subjects = git(team.bare, "log", "-3", "--format=%s", fake.branch).splitlines()
    assert subjects == ["my project", "ann", "One"]
    git(mate.root, "pull", "-q")
    git(mate.root, "rebase", "-q", "--force-rebase", "--signoff", "origin/main")  # as a forge can
    git(mate.root, "push", "-q", "--force")
    assert publish(cub)[0]["commit"] == git(mate.root, "rev-parse", "HEAD")
    git(cub.root, "commit", "--amend", "-m", "Other")
    assert "it was rewritten here" in cub("run", "publish", "-y").err


def test_gitlab_gets_the_text_as_push_options(cub, fake, team):
    start(fake, team, "One")
    git(cub.root, "config", f"url.{team.bare}.insteadOf", url := "git@gitlab.localhost:a/b.git")
    git(cub.root, "remote", "set-url", "origin", url)
    git(team.bare, "config", "receive.advertisePushOptions", "true")
    link = "https://gitlab.localhost/a/b/-/merge_requests/1"
    team.hook(f"env | grep ^GIT_PUSH_OPTION_[0-9] | sort | cut -d= -f2- > options; echo {link}")

    [pull] = fake.run("--publish")["published"]["pull_requests"]

    options = (team.bare / "options").read_text().replace("merge_request.", "").splitlines()
    assert options[:3] == ["create", "target=main", "title=One"] and pull["url"] == link
    assert options[3].replace("\\n", "\n") == f"description={pull['body']}"
    cub.ok("run", "reject", *pull["tasks"], "-r", "No", "-y")
    publish(cub)
    options = (team.bare / "options").read_text().replace("merge_request.", "").splitlines()
    assert options == ["create", "target=main"]
    assert "published whole" in cub("run", "publish", "--each", "-y").err


@pytest.mark.parametrize(
    ("style", "subject"),
    [
        (Style("", True), "fix: (#12) crash on save"),
        (Style("Fix ", False), "Fix (#12) crash on save"),
        (Style("Closes #7: ", False), "Closes #7: #12 crash on save"),
    ],
)
def test_a_title_closes_no_issue_with_what_is_put_before_it(style, subject):
    assert style.for_task("a", "#12 crash on save", ["bug"], "").startswith(f"{subject}\n")


def test_a_run_spends_nothing_if_it_could_not_publish(cub, fake, team, github, monkeypatch):
    start(fake, team, "One")
    commit(cub.root)
    assert "with 1 unpushed commit of yours?" in cub("run", "--publish").err
    assert cub("run", "--publish", "--accept", "-y").code == 2
    monkeypatch.setenv("GH_TOKEN", "wrong")
    assert "Bad credentials" in cub("run", "--publish", "-y").err
    git(cub.root, "remote", "remove", "origin")
    assert "There is no remote origin" in cub("run", "--publish", "-y").err
    assert fake.calls == []


def test_a_short_rate_limit_is_waited_out_and_other_refusals_are_named(cub, fake, team, github):
    start(fake, team, "One")
    fake.run()
    spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 3000}
    for refusal, words in (
        ((403, "API rate limit exceeded", spent), "Try again after"),
        ((403, "Actions is not permitted to create pull requests"), "is not permitted"),
    ):
        github.refusals["POST pulls"] = refusal
        assert words in cub("run", "publish", "-y").err

    github.refusals["POST pulls"] = (429, "A secondary rate limit", {"Retry-After": 1})
    assert "Waiting 1 s" in cub("run", "publish", "-y").err and len(github.pulls) == 1


def test_a_pull_request_that_another_machine_has_just_opened_is_taken(cub, fake, team, github):
    start(fake, team, "One")
    fake.run("--publish")
    github.refusals["GET pulls"] = (200, [])

    assert [pull["number"] for pull in publish(cub)] == [1] and len(github.pulls) == 1


def test_simple_code_stays_code():
    said = text.plain("`a_b` x`<i>` ``<b>` [a](b) `|`")
    assert said == r"`a_b` x\`\<i\>\` \`\`\<b\>\` \[a\](b) \`\|\`"


@pytest.mark.parametrize(
    ("url", "web"),
    [
        ("git@github.com:a/b.git", "https://github.com/a/b"),
        ("ssh://git@ssh.github.com:443/a/b", "https://github.com/a/b"),
        ("https://me:p@ss@GitHub.com/a/b.js.git/", "https://github.com/a/b.js"),
        ("http://forge:3000/a/b/c.git", "http://forge:3000/a/b/c"),
        ("/srv/a/b.git", None),
        ("../a/b", None),
        ("file:///srv/a/b.git", None),
    ],
)
def test_a_remote_s_place_on_the_web(url, web):
    assert getattr(site_of(url), "url", None) == web
