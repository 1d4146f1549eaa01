import pytest


@pytest.mark.parametrize(
    ("name", "task_id"),
    [
        ("cart total", "shop-2"),
        ("the Cart bug with a coupon", "shop-2"),
        ("cart totla", "shop-2"),
        ("tokens", "shop-1.2"),
        ("exporting pdf", "shop-4"),
        ("oneclick", "shop-1.5"),
        ("the checkout epic", "shop-1"),
        ("ribbon", "shop-7"),
    ],
)
def test_words_name_a_task(shop, name, task_id):
    assert shop.json("task", "show", name)["id"] == task_id


def test_a_name_that_two_tasks_fit_shows_both_and_changes_nothing(shop):
    before = shop.json("task", "list")
    result = shop("task", "close", "export orders")
    assert result.code == 1 and "shop-3 (Export orders as CSV); shop-4" in result.err
    assert shop.json("task", "list") == before


def test_the_command_settles_a_name_that_an_open_and_a_closed_task_fit(shop):
    assert shop("task", "show", "cart").code == 1
    assert shop.json("task", "claim", "cart")["id"] == "shop-2"
    assert shop.json("task", "reopen", "cart")["id"] == "shop-6"


def test_a_whole_title_wins(shop):
    shop.create("Checkout is slow")
    assert shop.json("task", "show", "checkout")["id"] == "shop-1"


def test_an_id_is_never_read_as_words_and_delete_takes_none(shop):
    shop.create("Follow up on shop-99")
    assert "No task shop-99" in shop("task", "close", "shop-99").err
    assert "No task" in shop("task", "delete", "cart total", "--force").err


def test_words_without_quotes_close_one_task(shop):
    assert [t["id"] for t in shop.json("task", "close", "cart", "total")["closed"]] == ["shop-2"]
    assert shop("task", "close", "tokens", "pdf").code == 1
    assert shop("task", "close", "shop-3", "tokens").code == 1


def test_a_wrong_name_offers_the_nearest(shop):
    assert "Did you mean shop-2 (Cart total" in shop("task", "show", "cart total overflow").err


def test_names_work_for_links_and_notes(shop):
    shop.ok("task", "dep", "add", "orders pdf", "orders csv")
    shop.ok("task", "update", "pdf", "--parent", "checkout")
    task = shop.json("task", "note", "pdf", "needs", "A4")
    assert (task["depends_on"], task["parent"], task["notes"]) == (["shop-3"], "shop-1", "needs A4")
    assert shop.json("task", "dep", "remove", "pdf", "export")["depends_on"] == []


def test_a_blocked_task_shows_the_chain_to_what_can_start(shop):
    chains = [["shop-1.5", "shop-2"], ["shop-1.5", "shop-1.3", "shop-1.2"]]
    assert shop.json("task", "show", "shop-1.5")["blocked_through"] == chains
    markdown = shop.ok("task", "show", "shop-1.5", "--agent")
    assert "shop-1.5 waits on shop-1.3 waits on shop-1.2" in markdown
    assert "**Can start now**: `cub task claim shop-1.2`" in markdown


def test_a_near_duplicate_is_created_with_a_warning(shop):
    result = shop("task", "create", "cart totals wrong with a coupon")
    assert result.code == 0 and "may be a duplicate of shop-2" in result.err
    assert not shop("task", "create", "Export orders as XML").err
    assert not shop("task", "create", "Cart icon flickers").err  # that one is closed


def test_several_tasks_with_links_in_one_call(shop):
    lines = "- Returns type:epic\r\n\n2. Print labels (p1) under\u00a0#1\n"
    lines += "* [ ] Redirect after sign-in, under #1, after #2 and shop-2 @kim"
    epic, first, second = shop.json("task", "create", "--many", "-", "-l", "q3", stdin=lines)
    assert (epic["title"], epic["type"], epic["labels"]) == ("Returns", "epic", ["q3"])
    assert (first["title"], first["priority"], first["parent"]) == ("Print labels", 1, epic["id"])
    assert (second["title"], second["assignee"]) == ("Redirect after sign-in", "kim")
    assert second["depends_on"] == [first["id"], "shop-2"]


@pytest.mark.parametrize("lines", ["One\nTwo after #3", "One\nTwo after shop-99", " \n"])
def test_a_bad_list_creates_nothing(shop, lines):
    before = shop.ids("list")
    assert shop("task", "create", "--many", lines).code != 0
    assert shop.ids("list") == before


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("ready", "task ready"), ("task done", "task close"), ("add", "task create")],
)
def test_a_command_by_another_name_gets_a_near_match(cub, typed, meant):
    result = cub(*typed.split())
    assert result.code == 2 and f"Did you mean `cub {meant}`?" in result.err


def test_one_word_of_a_description_changes_nothing(shop):
    assert "Did you mean shop-7 (Gift wrapping)?" in shop("task", "close", "ribbons").err
    assert shop.json("task", "close", "ribbons cost")["closed"][0]["id"] == "shop-7"


def test_accents_and_scripts_without_spaces(shop):
    menu, chart = shop.create("Café menu"), shop.create("地図が表示されない")
    assert [shop.json("task", "show", name)["id"] for name in ("cafe", "地図")] == [menu, chart]


def test_json_has_the_progress_that_the_views_show(shop):
    counts = {"closed": 1, "total": 4, "ready": 1, "blocked": 2, "cancelled": 0}
    assert shop.json("task", "show", "shop-1")["progress"] == counts
    assert (
        shop.json("task", "show", "tokens")["epic"]
        == {"id": "shop-1", "title": "Checkout"} | counts
    )
