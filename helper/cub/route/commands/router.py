"""Routing a request to a command: grammar, a learned phrase, frames and matcher, then the model."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cub.base.commands import CHANGING, COMMANDS, command_line, split_command
from cub.match.words import STOP_WORDS
from cub.route.commands import grammar, guard
from cub.route.commands.choices import choice_of
from cub.route.commands.chooser import OPEN_ENDED, Chooser
from cub.route.commands.frames import frames
from cub.route.commands.known import Knowledge
from cub.route.commands.lines import LISTS, TAKES_ONE_ID, Proposal, proposal
from cub.route.commands.reader import RequestReader
from cub.route.commands.reading import Reading
from cub.route.commands.tokens import Token
from cub.route.ids import ID
from cub.route.learned import phrases
from cub.route.route import Route
from cub.store.project import Place
from cub.store.records import Task

LEARNED_CONFIDENCE = 0.95
LIKELY_TASKS = 4
SIMILAR_TASKS = 3
SIMILAR = 0.4  # the share of a title that a sure request must have, for the task to be mentioned
LONGEST_ECHO = 40


class Decision(NamedTuple):
    route: Route
    argv: list[str]  # empty when there is nothing to run, or the request lacks an id or a title
    doubt: str = ""  # why a likely command is not certain
    tasks: Sequence[Task] = ()  # those that the request may mean, or that are like it


def exactly(argv: list[str]) -> Decision:
    choice = choice_of(split_command(argv)[0] or "help")
    return Decision(Route(choice, 1.0, True, "grammar", "It is a command line."), argv)


class CommandRouter:
    def __init__(self, place: Place, tasks: Callable[[], Mapping[str, Task]] = dict) -> None:
        """`tasks` loads the backlog, which some requests do without."""
        self.place, self.chooser, self.known = place, Chooser(place), Knowledge(tasks, self._user)

    def decide(self, text: str, *, online: bool = False, timeout: float | None = None) -> Decision:
        text = grammar.unwrapped(text.strip())
        if not text:
            route = Route("suggest", 1.0, True, "default", "No text was given.")
            return Decision(route, ["suggest"])
        if argv := grammar.parse(text, self.known.is_id, self.known.is_part_of_an_id):
            return exactly(self._with_full_ids(argv))
        reader = RequestReader(text, self.known)
        route, reading = self.chooser.choose(reader)
        project = self.chooser.project
        if project and self.chooser.phrases and (phrase := phrases.lookup(project, text)):
            return self._learned(phrase, route, reader, reading)
        decision = self._checked(route, proposal(route.choice, reader, reading), reader, reading)
        if online and not decision.route.confident:
            from cub.route.tiers import Question, model_route

            question = Question("command", [*self.chooser.candidates.values()], self.chooser.bar)
            route = model_route(self.place, question, text, route, timeout)
            return self._checked(route, proposal(route.choice, reader, reading), reader, reading)
        return decision

    def _with_full_ids(self, argv: list[str]) -> list[str]:
        command, words = split_command(argv)
        if command and COMMANDS[command].takes.startswith("id") and words:
            words[0] = self.known.id_of(words[0]) or words[0]
        spelt = (self.known.id_of(word) if self.known.is_id(word) else word for word in words)
        return [*command.split(), *spelt]

    def _learned(
        self, phrase: phrases.Phrase, offline: Route, reader: RequestReader, reading: Reading | None
    ) -> Decision:
        reasoning = f"These words led to `{command_line(phrase.command)}` {phrase.times} times."
        choice = choice_of(phrase.command)
        route = offline.overruled(choice, LEARNED_CONFIDENCE, "learned", reasoning)
        takes = COMMANDS[phrase.command].takes if phrase.command in COMMANDS else ""
        if phrase.args or not (takes.startswith(("id", "text")) or phrase.command == "run"):
            line = Proposal([*phrase.command.split(), *phrase.args])
        else:
            line = proposal(choice, reader, reading)
        return self._checked(route, line, reader, reading)

    def _checked(
        self, route: Route, line: Proposal, reader: RequestReader, reading: Reading | None
    ) -> Decision:
        """Whoever chose it, no command is confident with a part missing or a word left out."""
        command = split_command(line.argv)[0]
        if command.startswith("task") and choice_of(command) not in (route.choice, "task.show"):
            route = route.renamed(choice_of(command))  # the filters settle which list it is
        if not line.argv and route.choice != "none":
            doubt = (reading and reading.doubt) or "it does not say which task, or what"
        elif route.choice == "none":
            is_near = (reader.ids and self.known.tasks()) or self.known.names.likely(
                reader.text, 1, SIMILAR
            )
            doubt = "it may be about a task" if is_near and route.source == "local" else ""
        elif command and COMMANDS[command].effect in CHANGING:
            doubt = line.doubt or self._doubt_of_order(route, line, reader, reading)
        else:
            left = [token for token in line.left if self._narrows(token, route, line, reader)]
            doubt = line.doubt or _leaves_out(left)
        if doubt:
            reasoning = f"{route.reasoning} Not sure: {doubt}."
            route = route._replace(confident=False, reasoning=reasoning)
        return Decision(route, line.argv, doubt, self._likely(route, reader, reading))

    def _doubt_of_order(
        self, route: Route, line: Proposal, reader: RequestReader, reading: Reading | None
    ) -> str:
        masked = reader.masked(reading)
        # Only a change that takes nothing but an id can be sure with words that no frame reads.
        is_by_id = route.choice in TAKES_ONE_ID and masked == reader.masked()
        if line.is_framed and not (line.left and is_by_id):
            return _leaves_out(line.left)
        known = self.chooser.candidates.get(route.choice)
        # A learned phrase or a model vouches for unusual words, but not for a `don't`.
        doubt = guard.doubt(masked, known.examples if known and route.source == "local" else [])
        several = route.choice in TAKES_ONE_ID and masked.count(ID) > 1
        return doubt or ("it names another task too" if several else "")

    def _narrows(self, token: Token, route: Route, line: Proposal, reader: RequestReader) -> bool:
        """Whether a word that a read leaves out could change its answer."""
        rules = frames()
        if token.word in rules.class_of("<narrowing>") or token.word.isdigit():
            return True
        is_filtered = len(line.argv) > len(split_command(line.argv)[0].split())
        if token.typed in STOP_WORDS or token.is_mark:
            return is_filtered and token.word in rules.class_of("<turning>")
        # A bare `what's ready` has many idioms, whose words stand where no filter would.
        at = reader.tokens.index(token)
        before = [t.word for t in reader.tokens[:at] if t.word not in rules.class_of("<filler>")]
        after = [t.word for t in reader.tokens[at + 1 : at + 3]]
        is_placed = any(word in rules.class_of("<before-a-filter>") for word in before[-1:])
        is_placed = is_placed or any(word in rules.class_of("<after-a-filter>") for word in after)
        if not self.chooser.is_odd(token, route.choice):
            is_a_place = before[-1:] in (["in"], ["for"]) or after[:1] == ["tasks"]
            return is_a_place and route.choice in LISTS and token.word not in rules.words
        is_a_name = not (token.word and token.raw.islower())
        return is_filtered or is_placed or is_a_name or bool(self.known.names.holders(token.typed))

    def _likely(self, route: Route, reader: RequestReader, reading: Reading | None) -> list[Task]:
        if route.confident:
            is_open = route.choice in OPEN_ENDED and route.choice != "task.search"
            return self.known.names.likely(reader.text, SIMILAR_TASKS, SIMILAR) if is_open else []
        tasks = self.known.tasks()
        found = [tasks[key] for key in reader.ids.values() if key in tasks]
        for name in reading.names if reading else ():
            found += name.tasks[:SIMILAR_TASKS]
        if not (reading and reading.is_whole and found):
            found += self.known.names.likely(reader.text, LIKELY_TASKS)
        return list(dict.fromkeys(found))[: LIKELY_TASKS + 1]

    def _user(self) -> str:
        from cub.tasks.lifecycle import default_assignee

        return default_assignee(self.place.root)


def _leaves_out(left: Sequence[Token]) -> str:
    return f"the command leaves out {left[0].raw[:LONGEST_ECHO]!r}" if left else ""
