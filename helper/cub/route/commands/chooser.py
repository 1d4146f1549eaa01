"""Choosing the command: a frame that reads every word decides, and otherwise the matcher."""

import math
import re
from functools import cache, cached_property

from cub.base.commands import COMMANDS, split_command
from cub.catalog.examples import extend, own_examples, project_examples
from cub.catalog.frontmatter import warned
from cub.match.candidate import MANY_EXAMPLES, Candidate
from cub.match.matcher import MAX_TEXT_LENGTH, Matcher, load_matcher
from cub.match.words import STOP_WORDS, words
from cub.route.commands import guard
from cub.route.commands.choices import choice_of, needs_an_id
from cub.route.commands.frames import frames
from cub.route.commands.lines import LineWriter
from cub.route.commands.reader import RequestReader
from cub.route.commands.reading import Reading
from cub.route.commands.tokens import Token
from cub.route.ids import ID
from cub.route.learned import usage
from cub.route.route import Bar, Route, local_route
from cub.store.project import Place, Project

USAGE_POINTS = 0.3  # the most that frequent use adds: enough for a tie and no more
FRAMED = 0.97  # the confidence in a frame that reads every word
ABOUT_A_TASK = ("task.show", "task.blocked", "graph", "ledger", "status")
NO_COMMAND = ("work", "none")
OPEN_ENDED = (*NO_COMMAND, "help", "research", "task.create", "task.search")  # of any words
_POINTS_AT_A_TASK = r"\bthe (\S+ ){1,5}(task|ticket|issue|bug|epic)\b"


class Chooser:
    def __init__(self, place: Place) -> None:
        self.place = place
        self._usual = cache(self._words_of_examples)

    @cached_property
    def bar(self) -> Bar:
        routing = self.place.settings["routing"]
        return Bar(routing["command_threshold"], routing["margin"])

    @cached_property
    def candidates(self) -> dict[str, Candidate]:
        added = warned(project_examples(self.place.root))
        return {each.name: each for each in extend(own_examples("commands").values(), added)}

    @cached_property
    def _matcher(self) -> Matcher:
        embeddings = self.place.settings["routing"]["embeddings"]
        return load_matcher(list(self.candidates.values()), embeddings)

    @cached_property
    def _only_framed(self) -> list[str]:
        framed = filter(COMMANDS.__contains__, frames().rules)
        return [x for x in framed if len(self.candidates[choice_of(x)].examples) < MANY_EXAMPLES]

    @cached_property
    def _usage_points(self) -> dict[str, float]:
        found: dict[str, float] = {}
        weights = usage.weights(self.place) if isinstance(self.place, Project) else {}
        for command, weight in weights.items():
            found[choice_of(command)] = found.get(choice_of(command), 0) + weight
        most = math.log1p(max([1, *found.values()]))
        return {choice: USAGE_POINTS * math.log1p(uses) / most for choice, uses in found.items()}

    def choose(self, reader: RequestReader) -> tuple[Route, Reading]:
        """The route, and the reading that its arguments come from."""
        masked = reader.masked()
        route = self._route(masked)
        if route.confident and self._needs_no_frame(reader, masked, route.choice):
            # The matcher cannot have weighed the commands that have frames and few examples.
            reading = reader.best_of(self._only_framed)
            if not reading.is_whole:
                return route, reader.unread
        else:
            reading = reader.best()
        may_be_work = route.choice in NO_COMMAND and not reading.names
        if not reading.used or (reading.is_weak and (reading.left or may_be_work)):
            return route, reading if needs_an_id(route.choice) else reader.unread
        if reading.names and (reading.is_whole or route.choice != "work"):
            route = self._route(reader.masked(reading.found))
        if not (reading.is_whole and (choice := _choice_for(reader, reading, route))):
            return route, reading
        reasoning = f"Every word fits a way to ask for {reading.command}."
        return self.bar.judge(route.overruled(choice, FRAMED, "local", reasoning)), reading

    def _needs_no_frame(self, reader: RequestReader, masked: str, choice: str) -> bool:
        """So `show the status` is never about a task that has this word."""
        if choice in OPEN_ENDED or choice.startswith(("task.", "run")):
            return False
        return self._usual(choice).issuperset(words(masked)) and not points_at_a_task(reader.text)

    def is_odd(self, token: Token, choice: str) -> bool:
        """Whether it is a word that carries meaning, and that no example of the command has."""
        is_telling = token.typed not in STOP_WORDS and not token.is_mark
        return is_telling and self._usual(choice).isdisjoint([token.word, *words(token.raw)[:1]])

    def _route(self, masked: str) -> Route:
        """The matcher's, with points for use and for the request's form."""
        against = guard.points(masked, self.candidates)
        bonus = {choice: against[choice] + self._usage_points.get(choice, 0) for choice in against}
        bonus["none"] = USAGE_POINTS  # it wins when no word is known
        route = local_route(self._matcher, masked, self.bar, bonus)
        return route._replace(reasoning=route.reasoning.replace(ID.lower(), "a task"))

    def _words_of_examples(self, choice: str) -> set[str]:
        known = self.candidates.get(choice)
        return set(words(" ".join(known.examples))) if known else set()


def points_at_a_task(text: str) -> bool:
    return "the " in text and bool(re.search(_POINTS_AT_A_TASK, text[:MAX_TEXT_LENGTH]))


def _choice_for(reader: RequestReader, reading: Reading, matched: Route) -> str:
    """What a frame that reads every word asks for. Where it fits several, the matcher picks."""
    if reading.command == "task show":
        return matched.choice if matched.choice in ABOUT_A_TASK else "task.show"
    if reading.command != "task list":
        return choice_of(reading.command)
    if not reading.filters:
        return ""
    own = choice_of(split_command(LineWriter(reader, reading).proposal("task.list").argv)[0])
    is_history = any((each.key, each.value) == ("--status", "closed") for each in reading.filters)
    if own != "task.list" or not is_history or reading.has("event"):
        return own
    ranked = [matched.choice, *(name for name, _ in matched.alternatives)]
    return min((own, "ledger"), key=ranked.index)
