"""Choosing the command: the matcher's points, and more for the frame that reads the request."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property

from cub.base.commands import split_command
from cub.catalog.examples import extend, own_examples, project_examples
from cub.catalog.frontmatter import warned
from cub.match.candidate import Candidate
from cub.match.matcher import MAX_TEXT_LENGTH, Matcher, load_matcher
from cub.match.words import STOP_WORDS, terms, words
from cub.route.commands import guard
from cub.route.commands.choices import choice_of, needs_an_id
from cub.route.commands.frames import frames
from cub.route.commands.intent import describes_work
from cub.route.commands.lines import LineWriter
from cub.route.commands.reader import RequestReader
from cub.route.commands.reading import Reading
from cub.route.commands.task_names import DESCRIBED_COST
from cub.route.commands.tokens import Token
from cub.route.ids import ID
from cub.route.learned import phrases, usage
from cub.route.route import Bar, Route, local_route
from cub.store.project import Place, Project
from cub.tasks.naming import KINDS

USAGE_POINTS = 0.3  # the most that frequent use adds: enough for a tie and no more
IN_REACH = 6.0  # no rule makes up for being this many points behind
PARAPHRASE_POINTS = 4.0
PARAPHRASE_OVERLAP = 0.5
DECISIVE = 6.0  # the lead of a command whose frame reads every word
# For one that does not: what it is worth, less a point for each word that it leaves over.
FRAME_POINTS, FILTER_POINTS, ID_POINTS = 6.0, 1.5, 3.0
MOST_UNREAD = 0.45  # with a larger share of the request unread, a title fits by chance
LONGEST_ORDER = 24  # tokens
ABOUT_A_TASK = ("task.show", "task.blocked", "graph", "ledger", "status")
OPEN_ENDED = ("work", "none", "help", "research", "task.create", "task.search")  # of any words
_POINTS_AT_A_TASK = r"\bthe (\S+ ){1,5}(task|ticket|issue|bug|epic)\b"

Bonus = Mapping[str, float]


class Chooser:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.project = place if isinstance(place, Project) else None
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
    def phrases(self) -> list[phrases.Phrase]:
        return phrases.learned(self.place)

    @cached_property
    def _matcher(self) -> Matcher:
        embeddings = self.place.settings["routing"]["embeddings"]
        return load_matcher(list(self.candidates.values()), embeddings)

    @cached_property
    def _usage_points(self) -> dict[str, float]:
        found: dict[str, float] = {}
        for command, weight in (usage.weights(self.project) if self.project else {}).items():
            found[choice_of(command)] = found.get(choice_of(command), 0) + weight
        most = math.log1p(max([1, *found.values()]))
        return {choice: USAGE_POINTS * math.log1p(uses) / most for choice, uses in found.items()}

    def choose(self, reader: RequestReader) -> tuple[Route, Reading]:
        """The route, and the reading that its arguments come from."""
        masked = reader.masked()
        plain = self._route(masked, {})
        if plain.confident and self._needs_no_frame(reader, masked, plain.choice):
            return plain, reader.unread
        reading = reader.best()
        if not reading.used:
            return plain, reading
        if reading.names:
            if describes_work(reading):
                route = self._route(masked, {"work": ID_POINTS})
                return route._replace(confident=plain.confident and plain.choice == "work"), reading
            if self._is_by_chance(reader, reading, plain):
                is_led = reading.literals[:1] == [0] and not reading.is_weak  # by a frame's verb
                if is_led and plain.choice == "work":
                    plain = plain._replace(confident=False)
                return plain, reading if needs_an_id(plain.choice) else reader.unread
            masked = masked if reading.is_weak and reading.left else reader.masked(reading.found)
        bonus = self._points_for(reader, reading, masked)
        route = self._route(masked, bonus)
        if route.choice in OPEN_ENDED and route.choice != choice_of(reading.command):
            route = plain if plain.choice == route.choice else route
            may_be_an_order = reading.names and not reading.is_weak and route.choice == "work"
            return route._replace(confident=route.confident and not may_be_an_order), reading
        if reading.is_whole and bonus.get(route.choice):
            reasoning = f"Every word fits a way to ask for {reading.command}."
            route = self.bar.judge(route._replace(reasoning=reasoning))
        return route, reading

    def _needs_no_frame(self, reader: RequestReader, masked: str, choice: str) -> bool:
        """So `show the status` is never about a task that has this word."""
        if choice in OPEN_ENDED or choice.startswith(("task.", "run")):
            return choice == "work" and _is_a_story(reader)
        is_usual = "run" not in masked and self._usual(choice).issuperset(words(masked))
        return is_usual and not points_at_a_task(reader.text)

    def is_odd(self, token: Token, choice: str) -> bool:
        """Whether it is a word that carries meaning, and that no example of the command has."""
        is_telling = token.typed not in STOP_WORDS and not token.is_mark
        return is_telling and self._usual(choice).isdisjoint([token.word, *words(token.raw)[:1]])

    def _is_by_chance(self, reader: RequestReader, reading: Reading, plain: Route) -> bool:
        """In a large backlog some title has almost any word, or any two."""
        named = [token for m in reading.names for token in reading.tokens[m.start : m.end]]
        is_marked = points_at_a_task(reader.text)
        if plain.choice not in OPEN_ENDED[:2] and not needs_an_id(plain.choice) and not is_marked:
            is_usual = named and not any(self.is_odd(token, plain.choice) for token in named)
            is_weak_read = reading.is_weak and reading.command == "task show"
            if is_usual and (plain.confident or not reading.is_whole or is_weak_read):
                return True
        if reading.is_whole:
            return False
        if (reading.is_weak and reading.left[1:]) or (
            reading.has("mention") and plain.choice == "work"
        ):
            return True
        is_described = any(each.cost > DESCRIBED_COST for each in reading.names)
        is_mostly_unread = reading.cost > MOST_UNREAD * sum(reader.weights)
        return (is_described or is_mostly_unread) and not (reading.fills_a_clause or is_marked)

    def _points_for(self, reader: RequestReader, reading: Reading, masked: str) -> Bonus:
        matches = self._matcher.rank(masked, self._with_form(masked, {}))
        points = {match.name: match.points for match in matches}
        favoured = _favoured(reader, reading, matches[0].name)
        is_read = reading.is_whole or (reading.fills_a_clause and not reading.is_weak)
        is_work_too = reading.is_weak and not reading.names
        if reading.command == "task show" and not reading.names:
            # With an id, the examples tell the questions about a task apart.
            is_lost = matches[0].name not in ABOUT_A_TASK and reading.fills_a_clause
            return {"task.show": ID_POINTS * is_lost}
        if favoured and is_read and not (is_work_too and matches[0].name in OPEN_ENDED[:2]):
            best = max(favoured, key=points.__getitem__)
            return {best: matches[0].points - points[best] + DECISIVE}
        worth = 0.0 if is_work_too else FRAME_POINTS / (1 + reading.is_weak)
        if reading.command == "task list":
            worth = FILTER_POINTS * len(reading.filters)
        bonus = dict.fromkeys(favoured, max(0.0, worth - reading.cost))
        if reading.names and not (reading.is_weak or reading.has("mention")):
            bonus["none"] = -DECISIVE
        if matches[0].name not in OPEN_ENDED:  # work is described in words that no command has
            odd = [token for token in reading.left if self.is_odd(token, matches[0].name)]
            bonus["work"] = max(0, len(odd) - 1)
        return bonus

    def _with_form(self, masked: str, framed: Bonus) -> Bonus:
        """The frame's points, and those for use, for learned phrases and for the request's form."""
        bonus = {**self._usage_points, "none": USAGE_POINTS}  # it wins when no word is known
        # Each rule costs time to compile, so only those of the commands in reach are tried.
        first = self._matcher.rank(masked)
        likely = [match.name for match in first if first[0].points - match.points < IN_REACH]
        unframed = [choice for choice in likely if choice == "work" or not framed.get(choice)]
        for points in (guard.points(masked, unframed), self._paraphrases(masked), framed):
            for choice in points:
                bonus[choice] = bonus.get(choice, 0) + points[choice]
        return bonus

    def _route(self, masked: str, framed: Bonus) -> Route:
        route = local_route(self._matcher, masked, self.bar, self._with_form(masked, framed))
        return route._replace(reasoning=route.reasoning.replace(ID.lower(), "a task"))

    def _words_of_examples(self, choice: str) -> set[str]:
        known = self.candidates.get(choice)
        return set(words(" ".join(known.examples))) if known else set()

    def _paraphrases(self, masked: str) -> dict[str, float]:
        """Points for the commands of learned phrases that share most of their words with this."""
        said, found = set(terms(masked)), dict[str, float]()
        for phrase in self.phrases:
            known, choice = set(terms(phrase.text)), choice_of(phrase.command)
            overlap = len(said & known) / (len(said | known) or 1)
            if overlap >= PARAPHRASE_OVERLAP:
                found[choice] = max(found.get(choice, 0), PARAPHRASE_POINTS * overlap)
        return found


def points_at_a_task(text: str) -> bool:
    return "the " in text and bool(re.search(_POINTS_AT_A_TASK, text[:MAX_TEXT_LENGTH]))


def _is_a_story(reader: RequestReader) -> bool:
    """Long, and without a task in sight. Looking up each of its words would take a while."""
    said = {token.word.removesuffix("s") for token in reader.tokens[:LONGEST_ORDER]}
    is_long = len(reader.tokens) > LONGEST_ORDER and not reader.ids
    return is_long and said.isdisjoint([*KINDS, *frames().class_of("<with-a-text>")])


def _favoured(reader: RequestReader, reading: Reading, first: str) -> Sequence[str]:
    """The choices that a reading speaks for. `first` is the matcher's own."""
    if reading.command == "task show":
        if reading.has("mention") and not reading.is_whole:
            return []
        is_masked = any(each.end > each.start for each in reading.names)
        return [first if is_masked and first in ABOUT_A_TASK else "task.show"]
    if reading.command != "task list":
        is_meant = reading.command.startswith("task") or reading.fills_a_clause
        return [choice_of(reading.command)] * is_meant  # `stop the workers from crashing` is work
    if not reading.filters:
        return []
    own = choice_of(split_command(LineWriter(reader, reading).proposal("task.list").argv)[0])
    is_history = any((each.key, each.value) == ("--status", "closed") for each in reading.filters)
    is_history = is_history and not reading.has("event")
    return [own, "ledger"] if is_history and own == "task.list" else [own]
