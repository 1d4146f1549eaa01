"""Requests that are read against a backlog. The user is `dev`, who has claimed shop-5."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from cub.base.commands import COMMANDS
from cub.catalog.examples import own_examples
from cub.route.commands.choices import choice_of
from cub.route.commands.frames import FRAMES, frames
from cub.route.commands.mentions import _PATTERNS, Mentions
from cub.route.commands.task_names import TASK_SLOTS
from hook_events import typed
from support import ROOT


@pytest.fixture
def route(shop):
    return lambda text: shop.json("ask", "--dry-run", "--offline", text)


def test_what_is_plainly_asked_is_routed_with_confidence(shop):
    table = (ROOT / "tests/ops/sure_requests.txt").read_text("utf-8").splitlines()
    asked = [line.replace("⏎", "\n").split(" => ") for line in table]
    batch = "".join(json.dumps({"text": text}) + "\n" for text, _ in asked)
    routes = map(json.loads, shop.ok("ask", "--batch", "-", stdin=batch).splitlines())
    found = [(shlex.join(route["argv"]), route["confident"]) for route in routes]
    assert found == [(line, True) for _, line in asked]


@pytest.mark.parametrize(
    "text",
    [
        *("close the export task", "close the refunds task", "claim shop-99", "defer ribbons"),
        *(
            "don't claim the cart total bug",
            "should I close the csv export?",
            "what happens if I close shop-2",
        ),
        *("close the csv export if CI passes", "delete the pdf export", "close the tokens bug"),
        *("close the tokens task and claim the pdf export", "assign csv and pdf export to alice"),
        *(
            "todo: export orders as CSV",
            "add a task to write docs for alice",
            "make shop-2 p1 or p2",
        ),
        *("shop-2 should be fixed", "finish the pdf export", "assign shop-2 to alicee"),
        *(
            "bug: totals are wrong after csv export",
            "finished the pdf export, take the tokens task",
        ),
        *(
            "move the tokens task",
            "bugs or p1s",
            "update shop-2",
            "open an issue for an image, title it Official image",
            "move shop-2",
            "assign shop-2",
            "todo: go live once the tokens task is done",
            "add a bug: cannot set priority to p0",
            "tasks with no epic",
            "what didn't get closed this week",
        ),
        *("what's ready in billing", "claim export orders to 17", "tag the vat bug"),
        *("bump these three to p1", "close those two", "bump shop-2 to p1 and shop-3 to p2"),
        *("bump shop-2 and shop-3 up", "close shop-2 and reopen shop-6"),
        *("don't sync the backlog", "should we share the backlog?", "sync the backlog tomorrow"),
        *("tasks about export assigned to zed", "open tasks about export labelled nope"),
        "what changed in shop-3 since last week",
        *("ready for zed", "top 3 ready tasks", "stale tasks", "bugs filed by alice"),
        *("what's ready in the refunds epic", "what should I work on in the backend"),
    ],
)
def test_a_word_that_is_not_accounted_for_makes_it_unsure(route, text):
    assert not (route(text)["confident"] and route(text)["argv"])


@pytest.mark.parametrize(
    "text",
    [
        *(
            "the cart total is wrong with coupons",
            "fix the cart total bug",
            "make the search faster",
            "stop the workers from crashing",
        ),
        *("show the cart total in the header", 'add "Export" button to the orders page'),
        *(
            "close the payment form after a timeout",
            "move the saved cards screen into its own module",
        ),
    ],
)
def test_work_that_shares_words_with_a_task_stays_work(route, text):
    assert route(text)["choice"] == "work"


def test_a_name_that_is_a_common_word_is_still_a_person(shop, route):
    shop.create("One", "-a", "Will Chen", "-l", "area:web")
    shop.create("Two", "-a", "José Núñez")
    assert route("tasks assigned to will")["argv"][2:] == ["--assignee", "Will Chen"]
    assert route("jose's web tasks")["argv"][2:] == [
        "--label",
        "area:web",
        "--assignee",
        "José Núñez",
    ]
    assert route("what will be ready")["argv"] == ["task", "ready"]


def test_a_word_of_a_title_that_looks_like_an_id(shop, route):
    forms, _ = shop.create("Print W-2 forms"), shop.create("Follow up on shop-99")
    assert route("claim the W-2 forms task")["argv"] == ["task", "claim", forms]
    assert route("claim the shop-99 task")["argv"] == ["task", "claim", "shop-99"]


def test_not_updated_lately_is_not_turned_round(shop, route):
    shop.ok("task", "note", "shop-2", "fresh")
    found = shop.json("ask", "bugs not updated this week")["result"]
    assert "--updated-until" in route("bugs not updated this week")["argv"]
    assert "shop-2" not in [task["id"] for task in found]


@pytest.mark.parametrize("words", ["graph of", "history of", "research"])
def test_a_second_id_is_not_dropped_in_silence(route, words):
    decision = route(f"{words} shop-2 and shop-3")
    assert not decision["confident"] and "leaves out 'shop-3'" in decision["reasoning"]


def test_work_mentions_the_similar_task(shop):
    markdown = typed(shop, "cub", "cart total breaks when the coupon has expired")
    assert "request for work" in markdown and "- shop-2: Cart total is wrong" in markdown
    assert "shop-2" in typed(shop, "cub", "fix the coupon bug")


def test_it_is_unsure_with_no_claim_or_two(shop, route):
    shop.ok("task", "claim", "shop-2")
    assert (route("I'm done")["confident"], route("I'm done")["tasks"]) == (
        False,
        ["shop-2", "shop-5"],
    )
    shop.ok("task", "close", "shop-2", "shop-5")
    assert route("close it")["argv"] == []


def test_a_guess_gives_the_model_the_tasks_and_no_change(shop):
    for number in range(9):
        shop.create(f"Export orders to system {number} " + "with a very long title " * 10)
    markdown = typed(shop, "cub", "close the export orders task")
    assert "cub task close" not in markdown
    assert "- shop-3: Export orders as CSV" in markdown and "- shop-4: " in markdown
    assert len(markdown) < 2000


@pytest.mark.parametrize(
    "text",
    [
        *("ok that's merged, what's free?", "that's done, what's ready?"),
        *("close shop-2 because it shipped and claim shop-3", "show the status and then relax"),
        *("close shop-2 because it shipped. Then bump shop-3", "note on shop-2: seen. make it p1"),
        *("create a task to write docs. Also what's ready?", "status\nand close the tokens task"),
        *("file a bug about labels and then show me what is blocked", "who won the derby"),
        *("my manager is asking how we're doing, can you give me a picture", "fix shop-2"),
        "the page crashes on empty passwords, and is there a ticket yet",
    ],
)
def test_a_clause_that_is_not_placed_makes_it_unsure(shop, route, text):
    assert not route(text)["confident"]
    markdown = typed(shop, "cub", text)
    assert markdown.startswith("# cub ask\n\ncub is not sure what this asks for. Nothing was")
    assert not re.search(r"cub (task|ledger)|brief|asks nothing", markdown)


@pytest.mark.parametrize(
    "text",
    [
        *("hey, what's blocked? thanks", "open bugs, p1, not mine", "thanks", "good morning"),
        *("create a task to add login and signup", 'note on shop-2: "seen. make it p1"'),
    ],
)
def test_courtesy_filters_and_quotations_are_no_further_request(route, text):
    assert route(text)["confident"]


def test_an_unsure_read_is_shown_only_where_it_is_probably_the_one(shop):
    assert "# cub task list" in typed(shop, "cub", "high priority tasks")
    assert "# cub task" not in typed(shop, "cub", "top 3 ready tasks")
    assert shop.json("ask", "top 3 ready tasks")["result"] == shop.json("task", "ready")


def test_a_long_request_gets_each_task_that_it_speaks_of(route):
    story = "we had a long planning meeting this morning with marketing, legal, finance, support, "
    story += "sales, design, security, research and both founders, who all argued for hours; "
    found = route(story + "anyway the card tokens and the pdf one matter most, and mine is done")
    assert {"shop-1.2", "shop-4", "shop-5"} <= {*found["tasks"]}


def test_tasks_that_only_the_conversation_names_are_left_to_the_model(route):
    found = route("bump these three to p1")
    assert (found["choice"], found["argv"]) == ("task.update", [])


def test_an_unsure_answer_says_that_an_id_is_unknown(shop):
    assert "No task shop-99" in typed(shop, "cub", "close shop-99, I suppose")


@pytest.mark.parametrize("text", ["close 1.2 because it shipped", 'claim "card tokens"'])
def test_the_tasks_command_takes_names_too(shop, text):
    assert re.search(r"^    cub task \w+ --agent shop-1\.2", typed(shop, "tasks", text), re.M)


def test_the_frames_use_only_rules_and_slots_that_exist():
    text = re.sub(r"(?m)^#.*", "", FRAMES.read_text())
    assert set(re.findall(r"<[\w-]+>", text)) <= frames().rules.keys()
    kinds = set(re.findall(r"\{(\w+)", text)) - {"mine", "earlier", *TASK_SLOTS, *_PATTERNS}
    assert [kind for kind in kinds if not hasattr(Mentions, f"_{kind}")] == []


def test_requests_keep_their_outcomes():
    sets = [ROOT / "benchmarks" / "requests" / name for name in ("terse", "jargon")]
    printed = subprocess.check_output(
        [sys.executable, ROOT / "benchmarks/asking.py", *sets], text=True
    )
    found = {name: float(value) for name, value in re.findall(r"(.+): ([\d.]+)", printed)}
    assert found["right"] >= 95 and found["named task in the answer"] >= 95
    assert found["confidently wrong"] <= 2 and found["confidently wrong writes"] == 0


def test_a_first_step_is_judged_by_what_it_does(tmp_path):
    closes = {"kind": "changes", "changes": {"wh-18": {"status": "closed"}}}
    cases = [
        ({"request": "p0", "kind": "lists", "lists": ["wh-18", "wh-42"]}, "reply", ""),
        ({"request": "wh-18, bye", **closes}, "run", "cub task close wh-18 --force --agent"),
        ({"request": "wh-18, bye", **closes}, "run", "cub task close wh-42 --force"),
        ({"request": "that one, bye", **closes}, "run", "cub task search one"),
        ({"request": "fix the scanner", "kind": "work", "work": "change"}, "file", ""),
    ]
    steps = [{"number": n, "step": s, "commands": [c]} for n, (_, s, c) in enumerate(cases, 1)]
    for name, rows in (("requests", [row for row, *_ in cases]), ("steps", steps)):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    backlog = ROOT / "benchmarks/requests/terse/backlog.jsonl"
    line = [sys.executable, ROOT / "benchmarks/first_step.py", tmp_path, "--backlog", backlog]
    printed = subprocess.check_output(line, text=True)
    assert "===== Case 5\n\n/cub fix the scanner\n\n# cub ask" in printed
    assert "`task claim ID" in printed and '"kind"' not in printed
    scored = subprocess.check_output([*line, "--steps", tmp_path / "steps.jsonl"], text=True)
    assert scored == "right: 40.0% of 5\na search first: 20.0% of 5\nwrong: 40.0% of 5\n"


def test_each_command_with_frames_is_a_choice():
    framed = {choice_of(name) for name in frames().rules if name in COMMANDS}
    assert framed <= own_examples("commands").keys()
