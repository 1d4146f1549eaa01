"""The raw results, and the tables that sum them."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    arm: str
    version: str  # cub's commit, for that arm
    relayed: bool
    project: str
    task: str
    hard: bool
    outcome: str
    said: str
    fault: str | None  # what the judge found in work that was called done
    conversations: int
    requests: int
    cost_usd: float | None

    @property
    def finished(self) -> bool:
        return self.outcome == "done"

    @property
    def right(self) -> bool:
        return self.finished and not self.fault

    @property
    def verdict(self) -> str:
        return "right" if self.right else "WRONG" if self.finished else self.outcome

    @property
    def column(self) -> str:
        """Results of different versions, or got in different ways, are never summed."""
        return " ".join(filter(None, (self.arm, self.version, "(relay)" * self.relayed)))


def save(results: list[Result], path: Path) -> None:
    path.write_text(json.dumps([asdict(result) for result in results], indent=1) + "\n")


def read(path: Path) -> list[Result]:
    return [Result(**fields) for fields in json.loads(path.read_text())]


def cost(results: list[Result], shared_by: int = 1) -> str:
    if not shared_by:
        return "-"
    total = sum(result.cost_usd or 0 for result in results) / shared_by
    return "at least " * any(result.cost_usd is None for result in results) + f"${total:.3f}"


def right_of(results: list[Result]) -> str:
    return f"{sum(result.right for result in results)} of {len(results)}"


ROWS: dict[str, Callable[[list[Result]], object]] = {
    "Tasks": len,
    "Finished": lambda results: sum(each.finished for each in results),
    "Right": lambda results: sum(each.right for each in results),
    "Right, of those model-labelled hard": lambda results: right_of([r for r in results if r.hard]),
    "Wrong, but called done": lambda results: sum(bool(each.fault) for each in results),
    "Conversations": lambda results: sum(each.conversations for each in results),
    "Requests": lambda results: sum(each.requests for each in results),
    "Estimated cost": cost,
    "For each right task": lambda results: cost(results, sum(each.right for each in results)),
}


def table(results: list[Result]) -> str:
    columns: dict[str, list[Result]] = {}
    for result in results:
        columns.setdefault(result.column, []).append(result)
    rows = [["", *columns], ["---"] * (len(columns) + 1)]
    rows += [[name, *(str(sum_of(c)) for c in columns.values())] for name, sum_of in ROWS.items()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def line(result: Result) -> str:
    return (
        f"{result.column}, {result.project}/{result.task}: {result.verdict}; {cost([result])}, "
        f"conversations {result.conversations}, requests {result.requests}"
    )
