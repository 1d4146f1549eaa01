"""spec-kit's `specs/<feature>/tasks.md`: numbered checkboxes, in phases that become epics."""

import re
from collections import deque
from itertools import chain, groupby, pairwise, takewhile

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.formats import checklist
from cub.backlogs.formats.speckit_waits import MAX_PAIRS, NUMBER, Waits
from cub.backlogs.links import name_stray_lines
from cub.backlogs.markdown import Box, as_item, blocks, boxes
from cub.backlogs.source import BacklogFile

PHASES_BACK = 20  # a phase waits for still earlier ones only through these
_LEAD = re.compile(
    rf"[*\[`]*(?=T\d{{2,6}}(?!\d))({NUMBER})\b[*\]`:.]*\s*((?:\[[\w?, -]+\](?!\()\s*)*)"
)
_PHASE = re.compile(r"\W*Phase (\d[\w.]*)", re.I)
_STORY = re.compile(r"user story|\bUS\d", re.I)
_PUT_OFF = re.compile(r"DEFERRED|[(\[*\u2014]\s*[Dd]eferred\b")
_TESTS_HEADING = re.compile(r"(?i)(?!\W*implement).*\btests\b(?! (?:and|&|\+) impl)")
_TESTS_PHASE = re.compile(r"(?i)(?!.*user story).*(?:\btests?.first|\btests\W+(?:TDD|must fail))")
_TEST = re.compile(r"(?i)(?:contract|integration) tests? for|(?:write|add) (?:an? )?failing\b")
_AFTER_THE_CODE = re.compile(r"(?i)polish|test|valid|\bdoc")
_TEST_NOTE = "This test comes after the code that it tests, so it should pass."

Phases = dict[str, list[Box]]  # by title; tasks outside all phases are under ""


def recognises(source: BacklogFile) -> bool:
    found = boxes(source.text) if checklist.recognises(source) else []
    numbered = sum(bool(_LEAD.match(box.lines[0])) for box in found)
    return numbered > 0 and (source.path.name == "tasks.md" or 2 * numbered >= len(found))


def read(source: BacklogFile, backlog: Backlog) -> None:
    backlog.ids_shift = True
    feature = re.match(r"(\d+-).*", source.path.resolve().parent.name)
    # Numbers start again in each feature, and two branches can give their features one number.
    backlog.home, prefix = feature.group(0, 1) if feature else ("", "")
    phases: Phases = {}
    found = boxes(source.text)
    for box in found:
        if lead := _LEAD.match(box.lines[0]):
            _add(backlog, prefix, box, lead)
            phases.setdefault(next(filter(_PHASE.match, box.headings), ""), []).append(box)
        elif box.parent and box.parent.id:
            box.id = box.parent.id
            backlog.tasks[box.id]["acceptance_criteria"].append(as_item(box.lines))
        else:
            backlog.left_out.append(
                f"{source.path.name}:{box.span[0]}: a checkbox without a number."
            )
    _add_waits(backlog, prefix, source.text, [box for box in found if box.id])
    name_stray_lines(backlog)
    _add_phases(backlog, prefix, phases, _put_tests_last(backlog, phases))


def _add(backlog: Backlog, prefix: str, box: Box, lead: re.Match[str]) -> None:
    box.lines[0] = box.lines[0][lead.end() :]
    if box.status == "open" and _PUT_OFF.search(" ".join(box.lines)):
        box.status = "deferred"
    labels = ["parallel" if tag == "P" else tag for tag in re.findall(r"[\w-]+", lead[2])]
    checklist.add(backlog, prefix + lead[1], box, {"labels": labels})
    box.lines += ["", lead[2]]  # a tag can state a wait too


def _add_waits(backlog: Backlog, prefix: str, text: str, tasks: list[Box]) -> None:
    waits = Waits(backlog, prefix)
    for box in tasks:
        waits.read("\n".join(box.lines), box.id)
    skipped = {n - 1 for box in tasks for n in box.span}
    skipped.update(n for block in blocks(text) if block.tag == "comment" for n in block.span)
    waits.read("\n".join("" if n in skipped else s for n, s in enumerate(text.split("\n"))))
    for task_id, awaited in waits.found.items():
        backlog.tasks[task_id]["depends_on"] = list(awaited)


def _put_tests_last(backlog: Backlog, phases: Phases) -> set[str]:
    """spec-kit wants tests to fail first, and a run lands only what passes.

    Returns the tests that wait for later phases, and so cannot hold them.
    """
    moved, titles = set(), list(phases)
    for n, (title, members) in enumerate(phases.items()):
        if _TESTS_PHASE.match(title):
            later = takewhile(
                lambda t: not _AFTER_THE_CODE.search(t.split("(")[0]), titles[n + 1 :]
            )
            moved |= _follow(backlog, members, [box for each in later for box in phases[each]])
            continue
        runs = [(is_test, list(run)) for is_test, run in groupby(members, _is_test)]
        for (is_test, tests), (_, code) in pairwise(runs):
            if is_test:
                _follow(backlog, tests, code)
    return moved


def _is_test(box: Box) -> bool:
    inner = takewhile(lambda heading: not _PHASE.match(heading), reversed(box.headings[1:]))
    return bool(_TEST.match(box.lines[0])) or any(map(_TESTS_HEADING.match, inner))


def _follow(backlog: Backlog, tests: list[Box], code: list[Box]) -> set[str]:
    waiting = dict.fromkeys(box.id for box in tests if box.status == "open")
    awaited = _unticked(code)
    if not 0 < len(waiting) * len(awaited) <= MAX_PAIRS:
        return set()
    for box in code:
        waits = backlog.tasks[box.id]["depends_on"]
        if waiting.keys() & waits:
            backlog.remark(box.id, "does not wait on its tests, since they come after it.")
            waits[:] = [key for key in waits if key not in waiting]
    for key in waiting:
        fields = backlog.tasks[key]
        fields["depends_on"] = list(dict.fromkeys(fields["depends_on"] + awaited))
        fields["notes"].append(_TEST_NOTE)
        backlog.remark(key, "is a test, and waits for its code: a run lands only what passes.")
    return set(waiting)


def _unticked(members: list[Box]) -> list[str]:
    return [box.id for box in members if box.status in ("open", "in_progress")]


def _add_phases(backlog: Backlog, prefix: str, phases: Phases, moved: set[str]) -> None:
    """A phase waits for the earlier ones' tasks, since no one closes an epic during a run."""
    earlier: deque[list[str]] = deque(maxlen=PHASES_BACK)
    stories: list[str] = []  # their tasks, since the last phase of another kind
    for title, members in ((title, members) for title, members in phases.items() if title):
        task_id = f"{prefix}phase-{_PHASE.findall(title)[0][:20].rstrip('.')}"
        is_done, is_story = all(box.status == "closed" for box in members), _STORY.search(title)
        record = {"title": title, "type": "epic", "priority": checklist.priority_of([title])}
        record["status"] = "closed" if is_done else "open"
        waits = [] if is_done else [*chain(*earlier, () if is_story else stories)]
        fields = take.common_fields(backlog, task_id, record) | {"depends_on": waits}
        task_id = backlog.add(task_id, fields)
        if waits:
            backlog.remark(task_id, "waits for the earlier phases. Stories can run side by side.")
        for box in members:
            backlog.tasks[box.id]["parents"] = backlog.tasks[box.id]["parents"] or [task_id]
        holding = [key for key in _unticked(members) if key not in moved]
        if is_story:
            stories += holding
        elif holding:
            earlier.append(stories + holding)
            stories = []
