"""The proof that a project's tasks can be failed, passed, and passed together."""

import time
from dataclasses import replace

from judging import Bench, bench_for, real_diffs, with_real_changes
from task_set import Project, Task


def flaws_of(bench: Bench, task: Task, together: str) -> list[str]:
    project, flaws = bench.project, []
    earlier = project.before(task)
    if not bench.hidden_failure(with_real_changes(bench, earlier), task):
        flaws.append("It passes with no change.")
    first = [*earlier, replace(task, follow_ups=[])]
    if task.follow_ups and not bench.hidden_failure(with_real_changes(bench, first), task):
        flaws.append("It passes without its follow-ups.")
    if fault := bench.hidden_failure(with_real_changes(bench, [*earlier, task]), task):
        flaws.append(f"It fails with the real change. {fault}")
    if fault := bench.hidden_failure(together, task):
        flaws.append(f"It fails beside the other tasks' real changes. {fault}")
    real = "".join(real_diffs(project, task))
    unchanged = [name for name in task.must_change if f"+++ b/{name}\n" not in real]
    return flaws + [f"The real change leaves {name} alone." for name in unchanged]


def is_sound(project: Project) -> bool:
    with bench_for(project) as bench:
        if fault := bench.own_failure(bench.base):
            print(f"{project.name}: the base is red. {fault}")
            return False
        began = time.monotonic()
        bench.own_failure(bench.base)
        seconds = time.monotonic() - began
        print(f"{project.name}: the base is green, in {seconds:.1f} s with a warm set-up")
        together, sound = with_real_changes(bench, project.tasks), True
        for task in project.tasks:
            flaws = flaws_of(bench, task, together)
            print(f"  {task.key}:", *flaws or ["fails before, passes alone and together"])
            sound = sound and not flaws
        return sound
