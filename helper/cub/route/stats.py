"""How routes were decided, and what their model calls took, day by day."""

import json
from collections import Counter, defaultdict
from math import ceil

from cub.base import times
from cub.base.files import Log
from cub.route.route import Route
from cub.store.project import Place
from cub.store.records import Fields


def _decisions(place: Place) -> Log:
    return Log(place.local / "route-decisions.jsonl", place.local / "route-decisions.old.jsonl")


def log_decision(place: Place, route: Route) -> None:
    _decisions(place).add(json.dumps({"at": times.now(), "source": route.source}))


def percentile(values: list[float], share: float) -> float | None:
    """By nearest rank, so that the figure is one that was measured."""
    return sorted(values)[ceil(share * len(values)) - 1] if values else None


def report(place: Place) -> Fields:
    from cub.agents import log  # which `log_decision`, on every request, does without

    calls, logged = log.calls(place), _decisions(place).records()
    decisions = [d for d in logged if all(isinstance(d.get(k), str) for k in ("at", "source"))]
    days: dict[str, tuple[list[Fields], list[Fields]]] = defaultdict(lambda: ([], []))
    for column, records in enumerate((calls, decisions)):
        for record in records:
            days[record["at"][:10]][column].append(record)
    settings = place.settings["model"]
    return {
        **_figures(calls, decisions),
        "target_seconds": settings["target_seconds"],
        "target_cost_usd": settings["target_cost_usd"],
        "days": [{"day": day, **_figures(*days[day])} for day in sorted(days, reverse=True)],
        "warnings": [f"{fault.detail} {fault.fix}" for fault in log.faults(place)],
    }


def _figures(calls: list[Fields], decisions: list[Fields]) -> Fields:
    """The targets are for routing, so agents' calls are counted apart."""
    from cub.agents.log import ROUTING

    routing = [call for call in calls if call["profile"] == ROUTING]
    agents = [call for call in calls if call["profile"] != ROUTING]
    seconds = [call["seconds"] for call in routing if call["outcome"] != "no_claude"]
    costs = [call["cost_usd"] for call in routing if call["cost_usd"]]
    agent_costs = [call["cost_usd"] for call in agents if call["cost_usd"] is not None]
    outcomes = Counter(call["outcome"] for call in routing)
    sources = Counter(decision["source"] for decision in decisions).most_common()
    return {
        "routes": len(decisions),
        "share_by_source": {source: round(n / len(decisions), 4) for source, n in sources},
        "calls": len(routing),
        "p50_seconds": percentile(seconds, 0.5),
        "p95_seconds": percentile(seconds, 0.95),
        "mean_cost_usd": round(sum(costs) / len(costs), 8) if costs else None,
        "timeouts": outcomes["timeout"],
        "errors": len(routing) - outcomes["ok"] - outcomes["timeout"] - outcomes["interrupted"],
        "agent_calls": len(agents),
        "agent_cost_usd": round(sum(agent_costs), 6) if agent_costs else None,
    }
