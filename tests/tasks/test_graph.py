"""The graph against the ready rule, restated here in its slowest and plainest form."""

from itertools import pairwise

import pytest
from hypothesis import given, settings

from cub.store.records import NOT_WORK, TASK_FIELDS, TASK_SUMMARY, Task
from cub.tasks.graph import Graph
from generated import as_lines, backlogs, seeded


def graph_of(records):
    full = [TASK_FIELDS | {"claimants": [], "done_on": None} | record for record in records]
    return Graph({r["id"]: Task(r["id"], [r[key] for key in TASK_SUMMARY], None) for r in full})


def ready_by_the_rule(records):
    tasks = {record["id"]: record for record in records}
    live = {k for k, t in tasks.items() if t["status"] != "closed" and t["mark"] != "pinned"}

    def ancestors(key):
        found = set(tasks[key]["parents"]) & tasks.keys()
        for _ in tasks:
            found |= {p for other in found for p in tasks[other]["parents"] if p in tasks}
        return found

    def is_ready(key, task):
        above = ancestors(key) & live
        return (
            task["status"] == "open"
            and task["type"] not in NOT_WORK
            and not task["mark"]
            and not any(key in tasks[other]["parents"] for other in live)
            and not live & set(task["depends_on"])
            and all(a in ancestors(d) for a in above for d in live & set(tasks[a]["depends_on"]))
            and not any(tasks[a]["status"] in ("blocked", "deferred") for a in above)
        )

    return {key for key, task in tasks.items() if is_ready(key, task)}


@settings(seeded, max_examples=400)
@given(backlogs())
def test_readiness_and_hints_are_exact_on_any_graph(records):
    graph, ready = graph_of(records), ready_by_the_rule(records)
    assert set(graph.ready) == ready
    for key in ready:
        closed = [r | {"status": "closed"} if r["id"] == key else r for r in records]
        assert set(graph.frees.get(key, ())) == ready_by_the_rule(closed) - ready
    for key in ready | set(graph.root_blockers):
        assert graph.impact.get(key, 0) == len(graph.flow.downstream(key))
        assert len(graph.flow.chain(key)) == graph.flow.chain_length(key)


@settings(seeded, max_examples=300)
@given(backlogs())
def test_a_reported_cycle_is_made_of_real_links(records):
    graph = graph_of(records)
    for loop in graph.cycles:
        assert loop[0] == loop[-1]
        for one, other in pairwise(loop):
            task = graph.tasks[one]
            assert other in task.depends_on + task.parents + graph.children.get(one, [])


def test_impact_counts_a_diamond_once_and_reaches_through_epics():
    graph = graph_of(
        [
            {"id": "root"},
            {"id": "left", "depends_on": ["root"]},
            {"id": "right", "depends_on": ["root"]},
            {"id": "epic", "type": "epic", "depends_on": ["left", "right"]},
            {"id": "child", "parents": ["epic"]},
            {"id": "after", "depends_on": ["epic"]},
        ]
    )
    assert graph.impact == {"root": 5}
    assert graph.frees["root"] == ["left", "right"]
    assert graph.flow.chain("root") == ["root", "left", "child", "epic", "after"]
    assert graph.cycles == []


def test_a_parent_is_no_blocker_and_no_dependant():
    graph = graph_of([{"id": "epic", "type": "epic"}, {"id": "child", "parents": ["epic"]}])
    assert (graph.root_blockers, graph.flow.downstream("child")) == ([], [])


@pytest.mark.parametrize("link", ["depends_on", "parents"])
@pytest.mark.parametrize("looped", [False, True])
def test_ten_thousand_deep(cub, link, looped):
    depth = 10_000
    records = [{"id": f"t-{n}", "title": "t", "cub_export": 1} for n in range(depth)]
    for number in range(0 if looped else 1, depth):
        records[number][link] = [records[number - 1]["id"]]
    cub.ok("import", "-", stdin=as_lines(records))
    assert len(cub.ids("ready")) == (0 if looped else 1)
    for command in ("task blocked", "task show t-5000", "status", "suggest", "graph", "doctor"):
        assert len(cub.ok(*command.split(), "--agent")) < 2000
    assert ("cycle |" in cub.ok("doctor", "--agent")) == looped
    if link == "depends_on" and not looped:
        assert cub.json("task", "ready")[0]["impact"] == depth - 1
        assert "(9989 more)" in cub("task", "dep", "add", "t-0", "t-9999").err
