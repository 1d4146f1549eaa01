"""Reading a request against the backlog, by each of the frames."""

import math
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import accumulate

from cub.base.commands import COMMANDS
from cub.match.matcher import MAX_TEXT_LENGTH
from cub.match.words import STOP_WORDS
from cub.route.commands.frames import Chart, Mention, frames
from cub.route.commands.intent import judged
from cub.route.commands.known import Knowledge
from cub.route.commands.mentions import Mentions
from cub.route.commands.reading import WORD, Reading
from cub.route.commands.task_names import BY_DESCRIPTION, BY_ID, BY_TITLE, TaskNames
from cub.route.commands.tokens import Token, tokens_of
from cub.route.ids import ID

FILLER, SMALL_WORD = 0.02, 0.5  # what leaving one over costs, beside a word
MOST_FOR_DESCRIPTIONS = 20  # tokens


def _weight(token: Token) -> float:
    if token.is_mark or token.typed in frames().class_of("<filler>"):
        return FILLER
    return SMALL_WORD if token.typed in STOP_WORDS else WORD


class RequestReader:
    def __init__(self, text: str, known: Knowledge) -> None:
        self.text, self.known = text, known
        self.tokens = tokens_of(text, frames().words)
        meant = known.ids_in(text[:MAX_TEXT_LENGTH])  # in `assigned to dev-42` it is a name
        bare = (token.raw.removesuffix("'s").removesuffix("\u2019s") for token in self.tokens)
        may_be = (word if word in meant or "-" not in word else "" for word in bare)
        self.ids = {at: key for at, word in enumerate(may_be) if (key := known.id_of(word))}
        for at in self.ids:
            self.tokens[at] = self.tokens[at]._replace(word=ID, typed=ID)
        self.weights = list(map(_weight, self.tokens))
        self.unread = Reading("none", self.tokens, (), (), self.tokens, math.inf)  # no frame fits
        self._chart = cache(self._new_chart)
        self._readings = cache(self._read)

    def _new_chart(self, depth: int) -> Chart:
        mentions = Mentions(self.text, TaskNames(self.tokens, self.ids, self.known, depth))
        return Chart(self.tokens, self.weights, mentions.from_token)

    def best(self) -> Reading:
        """Names are looked up only as far as it takes to read every word."""
        best = self.read("task list")
        if _is_settled(best) and not best.has("--matching", "--epic", "event"):
            return best
        deepest = BY_TITLE if len(self.tokens) > MOST_FOR_DESCRIPTIONS else BY_DESCRIPTION
        for depth in range(BY_ID if self.ids else BY_TITLE, deepest + 1):
            best = self.best_of(filter(COMMANDS.__contains__, frames().rules), depth)
            if _is_settled(best) and (depth > BY_ID or best.command != "task create"):
                break
        return best

    def best_of(self, commands: Iterable[str], depth: int = BY_TITLE) -> Reading:
        readings = (self.read(command, depth) for command in commands)
        return min(readings, key=lambda each: each.cost, default=self.unread)

    def read(self, name: str, depth: int = BY_TITLE) -> Reading:
        """The best fit of one command's frames, or of those under `COMMAND takes`."""
        return self._readings(name, BY_ID if name == "task list" else depth)

    def _read(self, name: str, depth: int) -> Reading:
        fit = self._chart(depth).best(name)
        if not fit.used:
            return self.unread
        used = [at for at in range(len(self.tokens)) if fit.used >> at & 1]
        left = [t for at, t in enumerate(self.tokens) if at not in used and _weight(t) > FILLER]
        doubt = next((each.doubt for each in fit.found if each.doubt), "")
        cost = sum(self.weights) - fit.gain
        reading = Reading(name, self.tokens, used, fit.found, left, cost, doubt)
        return judged(reading, self.text) or self.unread

    def masked(self, found: Sequence[Mention] = ()) -> str:
        """The request for the matcher: `ID` for each task, and without its opening courtesy."""
        spans = {at: at + 1 for at in self.ids}
        spans |= {m.start: m.end for m in found if m.tasks and m.end > m.start}
        spans |= {m.refers_to.start: m.refers_to.stop for m in found if m.refers_to}
        text, done = "", self._courtesy_end
        for start, end in sorted(spans.items()):
            if self.tokens[start].start >= done:
                text += self.text[done : self.tokens[start].start] + ID
                done = self.tokens[end - 1].end
        return (text + self.text[done:])[:MAX_TEXT_LENGTH]

    def is_telling(self, token: Token) -> bool:
        """Whether it is more than a mark, a filler or the opening courtesy."""
        return _weight(token) > FILLER and token.start >= self._courtesy_end

    @cached_property
    def _courtesy_end(self) -> int:
        """Small talk has the words of `would you mind` too, so they tell the matcher nothing."""
        fits = self._chart(BY_ID).fits(frames().rules["<asking>"], 0)
        weight = [0.0, *accumulate(self.weights)]
        ends = [end for end, fit in fits.items() if weight[end] - fit.gain < SMALL_WORD / 2]
        return max((self.tokens[end].start for end in ends if end < len(self.tokens)), default=0)


def _is_settled(reading: Reading) -> bool:
    return reading.is_whole and reading.cost < WORD
