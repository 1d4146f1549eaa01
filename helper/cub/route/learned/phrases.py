"""Which command a user's own words mean, learned from what the model ran when cub was unsure.

An unsure request leaves a file named for its prompt. The hook's shell appends the cub commands
that the model runs for that prompt, and a compile moves the pair into `phrases.jsonl`.
"""

import json
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from cub.base.commands import COMMANDS
from cub.base.files import locked, read_log, write_atomic
from cub.base.paths import user_cache
from cub.route.ids import ID, mask_ids
from cub.store.project import Place, Project, require_project

MAX_PHRASE_LENGTH = 200
MAX_PAIRS = 500
PENDING = ".prompt"
PENDING_SECONDS = 3600
LINE_END, WORD_END = "\0", "\x1f"  # as scripts/observe.sh writes them
VIEW_FLAGS = ("--agent", "--json", "--all", "--full")
STEPS_OF_WORK = ("briefs match", "briefs show")  # they answer nothing

Pair = dict[str, Any]  # prompt, text, command, args


class Phrase(NamedTuple):
    text: str  # lower case, without punctuation, and with `ID` for each task id
    command: str  # such as "task list"
    args: tuple[str, ...]  # empty for a write
    times: int


def _pending(project: Project) -> Path:
    return project.local / "unsure"


def _pairs_file(project: Project) -> Path:
    return project.local / "phrases.jsonl"


def _generalize(project: Project, text: str) -> tuple[str, list[str]]:
    """The form in which a phrase is kept, and the task ids that it held."""
    from cub.store.store import load

    tasks = cache(lambda: load(project).tasks)  # only the store tells `web-auth` from `follow-up`
    masked, ids = mask_ids(text, lambda word: word in tasks())
    words = re.findall(r"\w+(?:[-.]\w+)*", re.sub("['\u2019]", "", masked))
    return " ".join(word if word == ID else word.lower() for word in words), ids


def await_command(project: Project, prompt_id: str, text: str) -> None:
    """Note that cub was unsure of this request, so that the model's choice can be learned."""
    wanted = project.settings["learning"]["phrases"] and len(text) <= MAX_PHRASE_LENGTH
    if wanted and re.fullmatch(r"[\w-]+", prompt_id):
        head = json.dumps(_generalize(project, text))
        write_atomic(_pending(project) / (prompt_id + PENDING), head + LINE_END, durable=False)


def _reusable(project: Project, args: list[str], ids: list[str]) -> list[str]:
    """A read's arguments, if the same words would call for them again."""
    kept = [ID if word in ids else word for word in args if word not in VIEW_FLAGS]
    line = " ".join(kept)
    is_of_the_moment = _generalize(project, line)[1] or "--project-dir" in line or "$" in line
    return [] if is_of_the_moment else kept


def _pair(project: Project, path: Path) -> Pair | None:
    """An unsure request with the first command that answered it, if one has run yet."""
    with suppress(OSError, ValueError):
        head, *lines = path.read_text("utf-8", "replace").split(LINE_END)
        text, ids = json.loads(head)
        ran = [line.split(WORD_END) for line in lines]
        ran = [words for words in ran if words[0] in COMMANDS and words[0] != "ask"]
        # A search that something follows only looked for an id.
        command, *args = min(ran, key=lambda words: words[0] == "task search")
        if text and command not in STEPS_OF_WORK:
            reads = COMMANDS[command].effect == "reads" and not COMMANDS[command].effect_with
            args = _reusable(project, args, ids) if reads else []
            return {"prompt": path.stem, "text": text, "command": command, "args": args}
    return None


def _pairs(project: Project) -> dict[str, Pair]:
    """Every pair by its prompt, oldest first, the pending ones included."""
    pending = [_pair(project, path) for path in _pending(project).glob(f"*{PENDING}")]
    kept = read_log(_pairs_file(project))
    sound = [pair for pair in kept if pair.keys() == {"prompt", "text", "command", "args"}]
    return {pair["prompt"]: pair for pair in [*sound, *pending] if pair}


def seen(project: Project) -> list[Phrase]:
    """Every pair of words and command, the most frequent first, and of those the latest."""
    pairs = reversed(_pairs(project).values())
    counts = Counter((pair["text"], pair["command"], tuple(pair["args"])) for pair in pairs)
    return [Phrase(*pair, times) for pair, times in counts.most_common()]


def learned(place: Place) -> list[Phrase]:
    """The pairs that have come up often enough to be trusted."""
    settings = place.settings["learning"]
    phrases = seen(place) if settings["phrases"] and isinstance(place, Project) else []
    return [phrase for phrase in phrases if phrase.times >= settings["phrase_min_count"]]


def lookup(place: Place, text: str) -> Phrase | None:
    """What these very words were learned to mean, with the request's own ids in `args`."""
    if len(text) > MAX_PHRASE_LENGTH or not (phrases := learned(place)):
        return None
    words, ids = _generalize(require_project(place), text)
    for phrase in phrases:
        if phrase.text == words and phrase.args.count(ID) <= len(ids):
            args = tuple(ids.pop(0) if word == ID else word for word in phrase.args)
            return phrase._replace(args=args)
    return None


def settle(project: Project, keep: Callable[[Pair], bool] = bool) -> int:
    """Move the pending pairs into the one file. Returns how many pairs `keep` turned down."""
    with locked(project.local / "phrases.lock"):
        pairs = _pairs(project)
        kept = list(filter(keep, pairs.values()))
        if pairs:
            lines = [json.dumps(pair) + "\n" for pair in kept[-MAX_PAIRS:]]
            write_atomic(_pairs_file(project), "".join(lines))
        for path in _pending(project).glob(f"*{PENDING}"):
            if path.stem in pairs or time.time() - path.stat().st_mtime > PENDING_SECONDS:
                path.unlink()
    return len(pairs) - len(kept)


def forget(project: Project, text: str) -> int:
    """Forget a phrase, given as it was typed or as `routes show` lists it."""
    words, _ = _generalize(project, text)
    return settle(project, keep=lambda pair: pair["text"] != words)


def remove_old_questions() -> None:
    """cub 0.2.0 kept the words of requests there."""
    shutil.rmtree(user_cache() / "questions", ignore_errors=True)
