"""Which tasks a run may take."""

from typing import Any

from cub.base.git import user_name
from cub.base.times import Period
from cub.route.agents.owners import free_for
from cub.run.branch import CLAIMANT
from cub.run.state import Options
from cub.store.project import Project
from cub.store.records import Task
from cub.tasks.filters import Filters
from cub.tasks.graph import Graph


class Scope:
    """A task that is named is taken, whoever has it and whatever its labels."""

    def __init__(self, project: Project, options: Options) -> None:
        self.named = options.task
        given: dict[str, Any] = {
            key: Period(*value) if key.endswith(("_since", "_until")) else value
            for key, value in options.filters.items()
        }
        self.filters = Filters(**given, epic=options.epic)
        self.label: str | None = project.settings["run"]["label"]
        people = (user_name(project.root), CLAIMANT, *self.filters.assignee)
        self.is_free = free_for(project.root, *people)

    def asked_for(self, graph: Graph, ids: list[str]) -> list[Task]:
        ids = [key for key in ids if key in self.named or not self.named]
        found = set(self.filters.apply(graph, ids))
        return [graph.tasks[key] for key in ids if key in found]

    def has_label(self, task: Task) -> bool:
        return not self.label or self.label.casefold() in map(str.casefold, task.labels)

    def of(self, graph: Graph, ids: list[str]) -> list[Task]:
        tasks = self.asked_for(graph, ids)
        return tasks if self.named else [t for t in tasks if self.has_label(t) and self.is_free(t)]
