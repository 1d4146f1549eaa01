"""The projects and their tasks, as the JSON files beside this one give them."""

import json
from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Task:
    key: str
    type: str
    commit: str  # the project's own change, with the tests that judge the task
    title: str
    description: str
    follow_ups: list[str] = field(default_factory=list)  # later commits that completed the change
    criteria: list[str] = field(default_factory=list)
    epic: str | None = None  # the title of the feature that it is a part of
    after: str | None = None  # the key of an earlier task that it builds on
    hard: bool = False  # model-labelled, before any arm had run
    only: list[str] = field(default_factory=list)  # its files, if its commits hold more
    must_change: list[str] = field(default_factory=list)  # files that the description asks for
    probe: str = ""  # a command that judges a chore, whose commit has no tests
    judge_flags: str = ""  # for the verify command, to leave out tests that would be unfair

    @property
    def commits(self) -> list[str]:
        return [self.commit, *self.follow_ups]

    @property
    def words(self) -> str:
        criteria = "".join(f"\n- {criterion}" for criterion in self.criteria)
        parts = [f"{self.title} ({self.type})", self.description]
        parts += [f"Acceptance criteria:{criteria}"] if criteria else []
        parts += [f"This is part of: {self.epic}"] if self.epic else []
        return "\n\n".join(parts)


@dataclass(frozen=True)
class Project:
    name: str
    clone: Path
    repository: str
    language: str
    base: str
    setup: str
    verify: str
    tests: list[str]  # git pathspecs
    tasks: list[Task]

    def before(self, task: Task) -> list[Task]:
        """The tasks that this one builds on, earliest first."""
        earlier = next((each for each in self.tasks if each.key == task.after), None)
        return [*self.before(earlier), earlier] if earlier else []


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.json"))


def load(name: str, clones: Path) -> Project:
    fields = json.loads((FOLDER / f"{name}.json").read_text())
    tasks = [Task(**task) for task in fields.pop("tasks")]
    clone = clones / fields["repository"].partition("/")[2]
    return Project(name, clone, tasks=tasks, **fields)
