"""The model's part in any route: the cache, then the model, then back to the offline choice."""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from cub.base.errors import warn
from cub.base.files import read_cache, write_cache
from cub.base.render import render_text
from cub.base.text import printable
from cub.match.candidate import Candidate
from cub.route.route import Bar, Route
from cub.store.project import Place

# The host and the instructions take some 2.5 KB, so this keeps a request under 5 KB.
PROMPT_BYTES = 2300
CATALOGUE_BYTES = 1700
DESCRIPTION_LENGTH = 240


class Question(NamedTuple):
    noun: str  # what is being chosen: "command", "brief", "agent"
    candidates: Sequence[Candidate]
    bar: Bar


def model_route(
    place: Place, question: Question, text: str, offline: Route, timeout: float | None
) -> Route:
    """Ask the model to choose. Any failure is a warning, and gives the offline choice."""
    settings = place.settings
    model = settings["model"]["routing_model"]
    folder = place.cache / "routes"
    path, key = folder / _digest([question.noun, text.strip()]), _digest([model, question[:2]])
    if answer := read_cache(path, key):
        return _answered(answer, offline, question.bar)._replace(source="cache")

    from cub.agents.base import Request
    from cub.agents.call import call_model

    choices = _shortlist(question.candidates, offline)
    instructions = render_text("prompts/route.md", noun=question.noun, choices=choices)
    prompt = _cut(text, PROMPT_BYTES - len(json.dumps(choices)))
    seconds, schema = timeout or settings["model"]["timeout_seconds"], _reply_schema(list(choices))
    reply = call_model(place, Request(instructions, prompt, place.root, seconds, schema, model))
    if reply.failure:
        warn(f"{reply.problem.rstrip('.')}. Using the offline choice.")
        most = settings["routing"]["fallback_confidence"]
        return _fallback(offline, most, question.bar)._replace(cost_usd=reply.cost_usd)
    write_cache(path, key, reply.value)
    return _answered(reply.value, offline, question.bar)._replace(cost_usd=reply.cost_usd)


def _digest(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()[:32]


def _cut(text: str, size: int) -> str:
    """The start of a text that takes no more than this many bytes in a JSON request."""
    text = printable(text[:size])
    while len(json.dumps(text, ensure_ascii=False).encode()) > size:
        text = text[: len(text) * 9 // 10]
    return text


def _shortlist(candidates: Sequence[Candidate], offline: Route) -> dict[str, str]:
    """Name and description of as many as fit, by offline rank. Sorted, so as not to hint."""
    described = {each.name: _cut(each.description, DESCRIPTION_LENGTH) for each in candidates}
    ranked = [offline.choice, *(name for name, _ in offline.alternatives), *described]
    choices: dict[str, str] = {}
    for name in filter(described.__contains__, dict.fromkeys(ranked)):
        if choices and len(json.dumps({**choices, name: described[name]})) > CATALOGUE_BYTES:
            break
        choices[name] = described[name]
    return dict(sorted(choices.items()))


def _reply_schema(names: list[str]) -> dict[str, Any]:
    pick = {"choice": {"enum": names}, "confidence": {"type": "number", "minimum": 0, "maximum": 1}}
    other = {"type": "object", "properties": pick, "required": list(pick)}
    return {
        "type": "object",
        "properties": {
            **pick,
            "reasoning": {"type": "string", "minLength": 1},
            "alternatives": {"type": "array", "items": other},
        },
        "required": [*pick, "reasoning"],
    }


def _answered(answer: Any, offline: Route, bar: Bar) -> Route:
    route = offline.overruled(answer["choice"], answer["confidence"], "model", answer["reasoning"])
    named = {other["choice"]: other["confidence"] for other in answer.get("alternatives", [])}
    others = [(name, named.get(name, share)) for name, share in route.alternatives]
    return bar.judge(route._replace(alternatives=sorted(others, key=lambda other: -other[1])))


def _fallback(offline: Route, most: float, bar: Bar) -> Route:
    confidence = min(offline.confidence, most)
    others = [(name, min(share, confidence)) for name, share in offline.alternatives]
    reasoning = f"Fallback keyword matching. {offline.reasoning}"
    return bar.judge(Route(offline.choice, confidence, False, "fallback", reasoning, others))
