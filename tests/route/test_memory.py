"""A question that was routed for certain is answered again without the router."""

import pytest

from cub.base.files import append_json
from cub.route.commands.router import CommandRouter
from cub.store.project import Project
from hook_events import typed


@pytest.fixture
def routed(monkeypatch):
    """The texts that have reached the router."""
    texts, decide = [], CommandRouter.decide

    def watched(router, text, *options):
        texts.append(text)
        return decide(router, text, *options)

    monkeypatch.setattr(CommandRouter, "decide", watched)
    return texts


@pytest.mark.parametrize("text", ["what's blocked?", "open bugs", "my tasks", "what's next"])
def test_a_plain_question_needs_no_backlog(cub, text):
    router = CommandRouter(Project(cub.root), lambda: pytest.fail("it loaded the backlog"))
    assert router.decide(text).route.confident


def test_the_route_is_remembered_and_the_answer_is_not(shop, routed):
    assert "shop-1.3" in shop.ok("ask", "what's blocked?")
    shop.ok("task", "close", "shop-1.2")
    assert shop.ok("ask", "what's blocked?") == shop.ok("task", "blocked")
    assert "# cub task blocked" in typed(shop, "cub", "what's blocked?")
    assert routed == ["what's blocked?"]
    assert shop.json("routes", "stats")["share_by_source"] == {"local": 1}


@pytest.mark.parametrize(
    "text",
    ["alice's tasks", "show the cart total bug", "close it", "task list --closed-since today"],
)
def test_what_depends_on_the_backlog_or_the_time_is_routed_again(shop, routed, text):
    assert shop.ok("ask", text) == shop.ok("ask", text)
    assert routed == [text, text]


def test_a_new_setting_makes_it_forget(cub):
    assert "guess" not in cub.ok("ask", "what's blocked?")
    cub.configure({"routing": {"command_threshold": 1}})
    assert "This is a guess" in cub.ok("ask", "what's blocked?")


def test_a_learned_phrase_makes_it_forget(cub):
    assert "# cub task blocked" in cub.ok("ask", "--agent", "what's blocked?")
    pair = {"text": "whats blocked", "command": "status", "args": []}
    for prompt in "ab":
        append_json(cub.root / ".cub/local/phrases.jsonl", {"prompt": prompt, **pair})
    assert "# cub status" in cub.ok("ask", "--agent", "what's blocked?")


@pytest.mark.parametrize("text", ["what's blocked?", "zork all the frobnitz"])
def test_a_fault_in_the_projects_examples_is_told_once_each_time(cub, text):
    cub.ok("ask", text)
    (cub.root / ".cub/examples.md").write_text("---\nnever closed\n")
    assert [cub("ask", text).err.count("It is skipped") for _ in range(2)] == [1, 1]


def test_doctor_is_reached_with_broken_settings(cub):
    cub.ok("ask", "doctor")
    (cub.root / ".cub/settings.json").write_text("{")
    assert "1 error" in cub("ask", "doctor").out


def test_nothing_is_kept_when_phrases_are_not_learned(cub, routed):
    cub.configure({"learning": {"phrases": False}})
    assert cub.ok("ask", "what's blocked?") == cub.ok("ask", "what's blocked?")
    assert len(routed) == 2
