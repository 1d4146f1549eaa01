import json
import re

import pytest

from cub.catalog.frontmatter import read_document

MARKET = "---\ndescription: Market research: competitors, trends and customers.\n---\nAsk why.\n"
BUG_SKILL = ".claude/skills/bug-coordinator/SKILL.md"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def match(cub, text, *flags):
    return cub.json("briefs", "match", "--offline", text, *flags)


def synced(cub, key="outcome"):
    return {row["brief"]: row[key] for row in cub.json("briefs", "sync", "--offline")}


@pytest.mark.parametrize(
    ("text", "choice", "entry_agent"),
    [
        ("investigate why /upgrade-to-templates command isn't there", "bug", "bug-researcher"),
        ("fix the bug", "bug", "bug-researcher"),
        ("can we add dark mode to the UI", "feature", "spec-author"),
        ("these three handlers repeat each other", "refactor", "architecture"),
        ("need to analyze market trends for Q4", "market-analysis", "coder"),
    ],
)
def test_a_request_finds_its_brief_offline(cub, text, choice, entry_agent):
    write(cub.root / ".claude/skills/business/market-analysis-brief.md", MARKET)
    route = match(cub, text)
    assert (route["choice"], route["entry_agent"]) == (f"{choice}-brief", entry_agent)


def test_a_vague_request_is_not_confident(cub):
    route = match(cub, "the system is slow")
    assert route["choice"] in ("bug-brief", "refactor-brief")
    assert route["confidence"] <= 0.85 and not route["confident"]


def test_the_threshold_is_an_option(cub):
    assert match(cub, "fix the bug")["confident"]
    assert not match(cub, "fix the bug", "--threshold", "1")["confident"]


def test_a_terminal_asks_when_unsure(cub, terminal):
    shown = terminal(cub.spawn, "briefs", "match", "--offline", "the system is slow", typed="3")
    assert re.search(r"Did you mean \S+ \(confidence \d+%\)", shown) and "You chose it" in shown


def test_a_missing_command_is_confidently_a_bug(cub):
    route = match(cub, "investigate why /upgrade-to-templates command isn't there")
    assert (route["choice"], route["confident"]) == ("bug-brief", True)


def test_a_brief_may_state_its_purpose_and_domain(cub):
    head = "---\npurpose: Decide what to charge.\ndomain: viticulture\n---\nAsk why.\n"
    write(cub.root / ".cub/briefs/x-brief.md", head)
    shown = cub.json("briefs", "show", "x")
    assert (shown["description"], shown["domain"]) == ("Decide what to charge.", "viticulture")
    assert match(cub, "viticulture")["choice"] == "x-brief"


def test_empty_text_is_misuse(cub):
    assert cub("briefs", "match", " ").code == 2


def test_no_briefs_gives_the_default_workflow(cub):
    cub.configure({"routing": {"builtin_briefs": False}})
    route = cub.json("briefs", "match", "fix the bug")
    assert (route["source"], route["confidence"]) == ("default", 0.5)
    assert (route["workflow"], route["entry_agent"]) == ("implementation", "coder")
    assert "There are no briefs" in cub.ok("ask", "--agent", "fix the login bug")


def test_the_nearest_brief_wins_and_keeps_the_examples(cub, isolated):
    write(isolated / ".claude/skills/ops/bug-brief/SKILL.md", "The user's.")
    write(isolated / ".claude/skills/legal-brief/SKILL.md", "Contracts.")
    write(cub.root / ".cub/briefs/bug-brief.md", "The project's.")
    (cub.root / ".cub/briefs/loop").symlink_to(cub.root / ".cub")
    found = {brief["name"]: brief["description"] for brief in cub.json("briefs", "list")}
    assert (found["bug-brief"], found["legal-brief"]) == ("The project's.", "Contracts.")
    assert match(cub, "the page is blank after logging out")["choice"] == "bug-brief"


def test_a_file_that_cannot_be_read_is_named_and_skipped(cub):
    write(cub.root / ".cub/briefs/cut-brief.md", "---\nname: cut-brief\n")
    write(cub.root / ".cub/briefs/empty-brief.md", "")
    (cub.root / ".cub/briefs/gone-brief.md").symlink_to("nowhere")
    result = cub("briefs", "list", "--json")
    assert len(json.loads(result.out)) == 3
    assert all(f"{name}-brief.md" in result.err for name in ("cut", "empty", "gone"))


def test_show_prints_a_brief_or_a_near_name(cub):
    assert "Must not change" in cub.ok("briefs", "show", "refactor", "--agent")
    assert "Did you mean bug-brief?" in cub("briefs", "show", "bgu-brief").err


def test_a_skill_has_phase_0_and_the_hand_over(cub):
    assert set(synced(cub).values()) == {"written"}
    skill = read_document(cub.root / BUG_SKILL)
    assert skill.text("name") == "bug-coordinator"
    for part in ("Phase 0", "cub research --agent", "`cub:bug-researcher`", "cub plan --from"):
        assert part in skill.body


def test_sync_repeats_and_never_overwrites_an_edit(cub):
    own = write(cub.root / ".claude/skills/feature-coordinator/SKILL.md", "Mine.")
    synced(cub)
    edited = write(cub.root / BUG_SKILL, (cub.root / BUG_SKILL).read_text() + "One more rule.\n")
    write(cub.root / ".cub/briefs/bug-brief.md", "A new text.")
    assert synced(cub) == {
        "bug-brief": "kept",
        "feature-brief": "kept",
        "refactor-brief": "unchanged",
    }
    assert edited.read_text().endswith("One more rule.\n") and own.read_text() == "Mine."


def test_the_skill_of_a_removed_brief_goes(cub):
    brief = write(cub.root / ".cub/briefs/market-brief.md", MARKET)
    assert synced(cub, "workflow")["market-brief"] == "implementation"
    brief.unlink()
    assert synced(cub)[None] == "removed"
    assert not (cub.root / ".claude/skills/market-coordinator").exists()


def test_a_users_workflow_is_paired_by_its_purpose(cub):
    write(cub.root / ".cub/briefs/market-brief.md", MARKET)
    flow = "---\npurpose: Study a market and its competitors.\nagents: [analyst, summarizer]\n---\n"
    write(cub.root / ".cub/workflows/study.md", flow)
    assert synced(cub, "entry_agent")["market-brief"] == "analyst"
    skill = (cub.root / ".claude/skills/market-coordinator/SKILL.md").read_text()
    assert "1. `analyst`\n2. `cub:summarizer`" in skill


def test_a_pairing_that_the_user_chose_is_kept(cub, terminal):
    write(cub.root / ".cub/briefs/market-brief.md", MARKET)
    assert "Which workflow" in terminal(cub.spawn, "briefs", "sync", "--offline", typed="feature")
    assert synced(cub, "workflow")["market-brief"] == "feature"
    assert match(cub, "analyze our competitors in this market")["workflow"] == "feature"


def test_an_unknown_workflow_is_named(cub):
    write(cub.root / ".cub/briefs/x-brief.md", "---\nworkflow: featuer\n---\nText.\n")
    assert "Did you mean feature?" in cub("briefs", "list").err


def test_briefs_are_read_as_people_write_them(cub):
    skills = cub.root / ".claude/skills"
    write(skills / "Bug-Brief.md", "<!-- MIT -->\n---\ndescription: Ours.\nworkflow: Bug\n---\n")
    write(skills / "logo-brief/SKILL.md", "Logos.\n\n## When to use\n\n1. draw a mascot\n")
    write(skills / "logo-brief/samples/acme-brief.md", "A filled one.")
    result = cub("briefs", "list", "--json")
    found = {brief["name"]: brief for brief in json.loads(result.out)}
    assert list(found) == ["bug-brief", "feature-brief", "logo-brief", "refactor-brief"]
    assert (found["bug-brief"]["description"], result.err) == ("Ours.", "")
    assert found["logo-brief"]["examples"] == ["draw a mascot"]


@pytest.mark.parametrize("agents", ["3d-artist -> cub:coder", "\n  1. 3d-artist\n  2. coder"])
def test_workflows_are_read_as_people_write_them(cub, agents):
    write(cub.root / ".cub/workflows/README.md", "Our workflows.")
    write(cub.root / ".cub/workflows/Art.md", f"---\npurpose: Draw.\nagents: {agents}\n---\n")
    write(cub.root / ".cub/briefs/logo-brief.md", "---\nworkflow: art\n---\nLogos.")
    result = cub("briefs", "show", "logo", "--json")
    assert (json.loads(result.out)["agents"], result.err) == (["3d-artist", "coder"], "")


def test_a_brief_that_replaces_cubs_keeps_its_workflow(cub):
    write(cub.root / ".cub/briefs/bug-brief.md", "Our form: customer, plan, requirements, design.")
    assert match(cub, "fix the bug")["entry_agent"] == "bug-researcher"


def test_sync_gives_up_on_the_model_after_one_failure(cub):
    for number in range(4):
        write(cub.root / f".cub/briefs/kind{number}-brief.md", "Orchids.")
    result = cub("briefs", "sync")
    assert (result.code, result.err.count("warning")) == (0, 1)


def test_doctor_names_what_routing_skips(cub):
    def warnings():
        checks = cub.json("doctor")["checks"]
        ours = [check for check in checks if check["name"] in ("briefs", "embeddings")]
        return [check["detail"] for check in ours if check["severity"] == "warning"]

    assert warnings() == []
    write(cub.root / ".cub/briefs/cut-brief.md", "---\nname: cut-brief\n")
    write(cub.root / ".cub/briefs/x-brief.md", "---\nworkflow: featuer\n---\nText.\n")
    cub.configure({"routing": {"embeddings": str(cub.root / "no-model")}})
    embeddings, cut, unknown = warnings()
    assert "cut-brief.md" in cut and "featuer" in unknown
    assert "embeddings are on, but" in embeddings


def test_init_builds_the_indexes_that_the_first_request_needs(cub, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    cub.ok("init")
    monkeypatch.delattr("cub.match.matcher.build_index")
    assert "bug-brief" in cub.ok("ask", "the login page fails")
