"""Is a task small enough for one worker?"""

import re
from typing import NamedTuple

from cub.agents.caller import Caller
from cub.planning.drafting import find_agent
from cub.research.digest import for_task
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.settings import Settings
from cub.tasks.passages import passages

BASE_TURNS = 5
TURNS_PER_FUNCTION = 1.5
MAX_SCORE = 10
LONG_DESCRIPTION = 400  # words
_CHECKBOX = re.compile(r"^\s*[-*] \[[ xX]\] +(.+)", re.MULTILINE)
_CALL = re.compile(r"\b([A-Za-z_]\w*)\((?!e?s\))")  # "file(s)" is prose
_CODE_WORD = re.compile(r"(?<![\w/.-])(_*[a-z][a-z0-9]*(?:_\w+|[A-Z]\w*))(?![\w/-]|\.\w)")
_SPEAKS_OF_FUNCTIONS = re.compile(r"\b(functions?|methods?|def|func|fn)\b", re.IGNORECASE)
_VERB = re.compile(
    r"_*(add|apply|build|calc|calculate|check|compute|convert|create|delete|do|fetch|find|fn|format"
    r"|func|generate|get|handle|init|load|make|merge|parse|process|read|remove|render|resolve|run"
    r"|save|send|set|to|update|validate|verify|write)[_A-Z]"
)


class Estimate(NamedTuple):
    task: str
    title: str
    source: str  # "rule", "model" or "fallback"
    criteria: int
    functions: list[str]
    estimated_turns: float
    complexity_score: float
    should_split: bool
    split_suggestions: list[str]
    reasoning: str
    cost_usd: float | None = 0.0


def briefing(project: Project, task: Task, research: bool = True) -> Fields:
    """What every agent is told about a task."""
    details = passages(task.fields["extra"])
    return {"task": task, "details": details, "digest": for_task(project, task) if research else ""}


def criteria_of(task: Task) -> list[str]:
    """Imported tasks often keep their criteria as a checklist in the description."""
    return task.fields["acceptance_criteria"] or _CHECKBOX.findall(task.fields["description"])


def functions_of(task: Task) -> list[str]:
    """The functions that a task names: by a call, by the word, or by a name led by a verb."""
    lines = [task.title, *task.fields["description"].split("\n")]
    found = []
    for line in lines + task.fields["acceptance_criteria"]:
        spoken_of = _SPEAKS_OF_FUNCTIONS.search(line)
        found += _CALL.findall(line)
        found += [word for word in _CODE_WORD.findall(line) if spoken_of or _VERB.match(word)]
    return list(dict.fromkeys(found))


def by_counting(task: Task, settings: Settings) -> Estimate:
    """The verdict of a clear case, or else the fallback for when no model answers."""
    limits: Fields = settings["run"]["gate"]
    criteria, functions = len(criteria_of(task)), functions_of(task)
    turns = BASE_TURNS + criteria + TURNS_PER_FUNCTION * len(functions)
    reasoning = f"Criteria: {criteria}; named functions: {len(functions)}."
    if criteria > limits["split_criteria"] or len(functions) > limits["split_functions"]:
        source, split = "rule", True
    elif 0 < criteria <= limits["pass_criteria"] and len(functions) <= limits["pass_functions"]:
        source, split = "rule", False
    else:
        source, split = "fallback", turns > limits["split_turns"]
        reasoning = f"Fallback estimate. {reasoning}"
    # The limit of turns lies in the middle of the scale.
    score = min(MAX_SCORE, round(MAX_SCORE / 2 * turns / limits["split_turns"], 1))
    how = (
        f"Make tasks of at most {limits['pass_criteria']} criteria and "
        f"{limits['pass_functions']} functions each, that can be verified alone."
    )
    facts = task.id, task.title, source, criteria, functions
    return Estimate(*facts, turns, score, split, [how] if split else [], reasoning)


def before_work(task: Task, settings: Settings) -> Estimate:
    """In a run, where only a task that may really be too large is worth a conversation.

    An issue names many functions in its examples, so their number alone sets nothing aside.
    """
    counted, limits = by_counting(task, settings), settings["run"]["gate"]
    if counted.criteria > limits["split_criteria"]:
        return counted
    is_long = len(task.fields["description"].split()) > LONG_DESCRIPTION
    may_be_large = is_long or counted.estimated_turns > limits["split_turns"]
    source = "fallback" if may_be_large else "rule"
    return counted._replace(source=source, should_split=False, split_suggestions=[])


def by_reading(caller: Caller, counted: Estimate, context: Fields) -> Estimate:
    """Ask the complexity-gate agent. If it fails, the counted verdict stands."""
    limits, agent = caller.settings["gate"], find_agent(caller, "complexity-gate")
    caps = {"most": limits["budget_usd"], "within": limits["timeout_seconds"]}
    turns = caller.settings["turns"]["work"]
    reply = caller.ask(agent, "gate", checked=True, limit=turns, **caps, **context)
    counted = counted._replace(cost_usd=reply.cost_usd)
    if reply.failure:
        caller.say(f"the gate falls back on counting, as {reply.problem}")
        return counted
    return counted._replace(source="model", **reply.value)
