import pytest

from cub.store.project import Project
from support import commit, git


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tasks": {"id_prefx": "a"}}, "unknown key tasks.id_prefx. Did you mean id_prefix?"),
        ({"zzz": 1}, "Allowed: "),
        (
            {"tasks": {"stale_claim_hours": "soon"}},
            "tasks.stale_claim_hours: 'soon' is not of type",
        ),
        ([], "is not of type 'object'"),
    ],
)
def test_an_error_names_the_file_the_key_and_what_is_allowed(cub, name, given, message):
    cub.configure(given, name)
    result = cub("task", "create", "x")
    assert result.code == 1 and name in result.err and message in result.err
    assert message in cub("doctor", "--json").out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_settings_as_people_save_them(cub, encoding):
    text = '\r\n{\r\n\r\n "tasks": {"id_prefix": "app"}\r\n}\r\n'
    (cub.root / ".cub/settings.json").write_bytes(text.encode(encoding))
    assert cub.create("One").startswith("app-")


def test_only_an_untracked_local_file_raises_a_budget(cub, notices):
    def budget():
        return Project(cub.root).settings["run"]["budget_usd"]

    default = budget()
    cub.configure({"run": {"budget_usd": 1}})
    assert budget() == 1
    cub.configure({"run": {"budget_usd": 99}})
    assert budget() == default and "is ignored" in notices[-1]
    cub.configure({"run": {"budget_usd": 50}}, "settings.local.json")
    assert budget() == 50
    git(cub.root, "add", "-f", ".cub/settings.local.json")
    commit(cub.root)
    assert budget() == default
