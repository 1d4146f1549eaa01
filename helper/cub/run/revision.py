"""A run that answers reviewers. Its tasks are closed, so it claims none and closes none."""

from cub.agents.caller import new_log
from cub.repo.repository import Repository
from cub.run import history, journal, scheduler
from cub.run.attempt import Attempts
from cub.run.journal import Journal
from cub.run.state import RunState
from cub.sharing.claiming import Ordering
from cub.store.branches import REVISIONS
from cub.store.changes import Change
from cub.store.edit import Edit
from cub.store.records import Task
from cub.store.store import Store
from cub.tasks.graph import Graph


def begin(repo: Repository, run: RunState) -> Journal:
    """On a branch of its own, from which the answers are taken to the one that is published."""
    log = new_log(repo.project).relative_to(repo.project.root)
    run.branch, run.log = REVISIONS + log.stem, str(log)
    events = Journal(journal.runs_folder(repo.project) / log.stem, run)
    return scheduler.begin(repo, run.options, events)


class Revision(scheduler.Run):
    def _untried(self, store: Store, graph: Graph) -> list[Task]:
        run, tasks = self.events.run, self.events.tasks
        left = [key for key in run.feedback if key not in tasks or tasks[key].stage == "paused"]
        store.include(history.lines_with(self.branch.repo, run.base, left))
        return [store.tasks[key] for key in left if key in store.tasks]

    def _hold(
        self, slot: int, edit: Edit, order: Ordering
    ) -> tuple[Task, str | None, list[Change]] | None:
        if not (task := self._pick(self._untried(edit.store, Graph(edit.store.tasks)), slot)):
            return None
        self.stopped = self.stopped or self._limit_reached()
        task.fields  # noqa: B018 - read now, before an edit can move its file
        return None if self.stopped else (task, Graph(edit.store.tasks).epic_of(task.id), [])

    def _attempts(self, task: Task) -> Attempts:
        self.events.tasks[task.id].title = f"Revise: {task.title}"
        return super()._attempts(task)
