"""The list of tasks. It draws only the rows in sight, so its length costs nothing."""

from typing import Any

from rich.table import Column, Table
from rich.text import Text
from textual.widget import Widget

from cub.base.text import first_few, one_line

COLOURS = {"in_progress": "cyan", "ready": "green", "blocked": "red", "closed": "dim"}
BAR_WIDTH = 10


def is_epic(task: Any) -> bool:
    return not task.finished and (task.type == "epic" or task.id in task.graph.children)


def _standing(task: Any) -> str:
    if is_epic(task):
        closed, total, *_ = task.progress
        return f"{'█' * (BAR_WIDTH * closed // (total or 1)):░<{BAR_WIDTH}} {closed}/{total}"
    if task.state == "blocked" and task.waits_on:
        return f"waits on {first_few(task.waits_on, 1)}"
    is_held = task.state == "in_progress" and task.assignee and not task.elsewhere
    return f"with {task.assignee}" if is_held else str(task.standing)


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
        key, state = Column(max_width=width // 4), Column(width=width // 4 + 2)
        table = Table.grid(key, Column(), Column(ratio=1), state, padding=(0, 1), expand=True)
        for row, task in enumerate(self.tasks[self.top : self.top + height], self.top):
            words = (task.id, f"P{task.priority}", task.title, _standing(task))
            cells = [Text(one_line(word), no_wrap=True, overflow="ellipsis") for word in words]
            cells[-1].stylize("" if row == self.cursor else COLOURS.get(task.state, ""))
            table.add_row(*cells, style="reverse" if row == self.cursor else None)
        return table
