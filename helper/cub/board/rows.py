"""The list of tasks. It draws only the rows in sight, so its length costs nothing."""

from typing import Any

from rich.table import Column, Table
from rich.text import Text
from textual.widget import Widget

from cub.base.text import first_few, one_line

COLOURS = {"in_progress": "cyan", "ready": "green", "blocked": "red", "closed": "dim"}
BAR_WIDTH = 10
ROOMY = 100  # from this width on, the rows have types and labels


def is_epic(task: Any) -> bool:
    return not task.finished and (task.type == "epic" or task.id in task.graph.children)


def _standing(task: Any) -> str:
    if is_epic(task):
        closed, total, *_ = task.progress
        return f"{'█' * (BAR_WIDTH * closed // (total or 1)):░<{BAR_WIDTH}} {closed}/{total}"
    if task.state == "blocked" and task.waits_on:
        return f"waits on {first_few(task.waits_on, 1)}"
    return str(task.standing)


class TaskRows(Widget):
    def __init__(self) -> None:
        super().__init__()
        self.tasks: list[Any] = []
        self.cursor = self.top = 0

    @property
    def chosen(self) -> Any:
        return self.tasks[self.cursor] if self.tasks else None

    def fill(self, tasks: list[Any]) -> None:
        """The cursor stays with its task, wherever that now stands."""
        was, self.tasks = self.chosen and self.chosen.id, tasks
        self.go(next((n for n, task in enumerate(tasks) if task.id == was), self.cursor))

    def go(self, row: int) -> None:
        self.cursor = max(0, min(row, len(self.tasks) - 1))
        self.refresh()

    def render(self) -> Table | str:
        if not self.tasks:
            return " No tasks here."
        width, height = self.size
        lowest = min(self.cursor, max(0, len(self.tasks) - height))
        self.top = min(max(self.top, self.cursor - height + 1), lowest)
        seen = self.tasks[self.top : self.top + height]
        columns = [  # each with its greatest width, but for the title, which gets the rest
            (width // 4, [task.id for task in seen]),
            (2, [f"P{task.priority}" for task in seen]),
            (None, [task.title for task in seen]),
            (width // 10, [task.type * (width >= ROOMY) for task in seen]),
            (width // 7, [", ".join(task.labels) * (width >= ROOMY) for task in seen]),
            (width // 7, [f"@{task.assignee}" if task.assignee else "" for task in seen]),
            (width // 4 + 2, [_standing(task) for task in seen]),
        ]
        columns = [(most, words) for most, words in columns if any(words)]
        shapes = (Column(max_width=most, ratio=None if most else 1) for most, _ in columns)
        table = Table.grid(*shapes, padding=(0, 1), expand=True)
        for at, task in enumerate(seen):
            is_chosen = self.top + at == self.cursor
            cells = [Text(one_line(c[at]), no_wrap=True, overflow="ellipsis") for _, c in columns]
            cells[-1].stylize("" if is_chosen else COLOURS.get(task.state, ""))
            table.add_row(*cells, style="reverse" if is_chosen else None)
        return table
