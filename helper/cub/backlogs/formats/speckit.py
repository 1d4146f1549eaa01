"""spec-kit's `specs/<feature>/tasks.md`: numbered checkboxes, in phases that become epics."""

import re

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.formats import checklist
from cub.backlogs.markdown import boxes
from cub.backlogs.source import BacklogFile

_LEAD = re.compile(r"[*\[`]*(T\d{2,6}(?:[a-z]|\.\d+)?)\b[*\]`:.]*\s*((?:\[[\w?, -]+\](?!\()\s*)*)")
_PHASE = re.compile(r"\W*Phase (\d[\w.]*)", re.I)
_WAITS = re.compile(r"\b(?:depends(?:\s+on|:)|blocked\s+by)((?:[^.;)]|\.\d)*)", re.I)
_SPAN = re.compile(r"\b(T\d+(?:[a-z]|\.\d+)?)(?:\s*(?:[-\u2013\u2014]|to|through)\s*(T\d+[a-z]?))?")
_STORY = re.compile(r"user story|\bUS\d", re.I)
_PUT_OFF = re.compile(r"DEFERRED|[(\[*\u2014]\s*[Dd]eferred\b")


def recognises(source: BacklogFile) -> bool:
    found = boxes(source.text) if checklist.recognises(source) else []
    numbered = sum(bool(_LEAD.match(box.lines[0])) for box in found)
    return numbered > 0 and (source.path.name == "tasks.md" or 2 * numbered >= len(found))


def read(source: BacklogFile, backlog: Backlog) -> None:
    backlog.ids_shift = True
    feature = re.match(r"(\d+-).*", source.path.resolve().parent.name)
    # Numbers start again in each feature, and two branches can give their features one number.
    backlog.home, prefix = feature.group(0, 1) if feature else ("", "")
    phases: dict[str, list[str]] = {}
    texts = {}
    for box in boxes(source.text):
        lead = _LEAD.match(box.lines[0])
        if not lead and box.parent and box.parent.id:
            backlog.tasks[box.parent.id]["acceptance_criteria"].append(box.texts()["title"])
        elif not lead:
            backlog.left_out.append(f"{source.path.name}:{box.line}: a checkbox without a number.")
        else:
            box.lines[0] = box.lines[0][lead.end() :]
            text = " ".join(box.lines)
            if box.status == "open" and _PUT_OFF.search(text):
                box.status = "deferred"
            labels = ["parallel" if tag == "P" else tag for tag in re.findall(r"[\w-]+", lead[2])]
            checklist.add(backlog, prefix + lead[1], box, {"labels": labels})
            texts[box.id] = text
            if phase := next(filter(_PHASE.match, box.headings), None):
                phases.setdefault(phase.strip(), []).append(box.id)
    for task_id, text in texts.items():
        waits = (key for key in _waits(text, prefix, list(texts)) if key != task_id)
        backlog.tasks[task_id]["depends_on"] = backlog.links(task_id, waits)
    _add_phases(backlog, prefix, phases)


def _waits(text: str, prefix: str, order: list[str]) -> list[str]:
    found: list[str] = []
    for first, last in _SPAN.findall(" ".join(_WAITS.findall(text))):
        ends = [prefix + first, prefix + (last or first)]
        is_range = last and all(end in order for end in ends)
        found += (is_range and order[order.index(ends[0]) : order.index(ends[1]) + 1]) or ends
    return found


def _add_phases(backlog: Backlog, prefix: str, phases: dict[str, list[str]]) -> None:
    """A phase waits for the earlier ones' tasks, since no one closes an epic during a run."""
    before: list[tuple[str, bool]] = []
    for title, members in phases.items():
        task_id = f"{prefix}phase-{_PHASE.findall(title)[0][:20].rstrip('.')}"
        statuses = {key: backlog.tasks[key]["status"] for key in members}
        is_done, is_story = set(statuses.values()) == {"closed"}, bool(_STORY.search(title))
        record = {"title": title, "type": "epic", "priority": checklist.priority_of([title])}
        record["status"] = "closed" if is_done else "open"
        waits = [key for key, in_story in before if not (is_done or (is_story and in_story))]
        fields = take.common_fields(backlog, task_id, record) | {"depends_on": waits}
        task_id = backlog.add(task_id, fields)
        if waits:
            backlog.remark(task_id, "waits for the earlier phases. Stories can run side by side.")
        for key in members:
            backlog.tasks[key]["parents"] = backlog.tasks[key]["parents"] or [task_id]
        before += [(key, is_story) for key in members if statuses[key] in ("open", "in_progress")]
