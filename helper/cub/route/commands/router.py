"""Routing a request to a command: grammar, a learned phrase, frames and matcher, then the model."""

from collections.abc import Callable, Mapping

from cub.base.commands import CHANGING, COMMANDS, command_line, split_command
from cub.match.words import STOP_WORDS
from cub.route.commands import clauses, grammar, guard
from cub.route.commands.choices import Decision, choice_of, exactly, places_of_ids
from cub.route.commands.chooser import NO_COMMAND, OPEN_ENDED, Chooser, points_at_a_task
from cub.route.commands.frames import frames
from cub.route.commands.known import Knowledge
from cub.route.commands.likely import likely_tasks
from cub.route.commands.lines import LISTS, TAKES_ONE_ID, LineWriter, Proposal
from cub.route.commands.reader import RequestReader
from cub.route.commands.reading import LONGEST_ECHO, Reading, leaves_out
from cub.route.commands.tokens import Token
from cub.route.ids import ID
from cub.route.learned import phrases
from cub.route.route import Route
from cub.store.project import Place
from cub.store.records import Task

LEARNED_CONFIDENCE = 0.95
PROBABLE = 0.5
SIMILAR_TASKS = 3
SIMILAR = 0.4  # the share of a title that a sure request must have, for the task to be mentioned


class CommandRouter:
    def __init__(self, place: Place, tasks: Callable[[], Mapping[str, Task]] = dict) -> None:
        """`tasks` loads the backlog, which some requests do without."""
        self.place, self.chooser, self.known = place, Chooser(place), Knowledge(place.root, tasks)

    def decide(self, text: str, online: bool = False, timeout: float | None = None) -> Decision:
        text = grammar.unwrapped(text.strip())
        if not text:
            route = Route("suggest", 1.0, True, "default", "No text was given.")
            return Decision(route, ["suggest"])
        if argv := grammar.parse(text, self.known.is_id, self.known.is_part_of_an_id):
            return exactly(self._with_full_ids(argv))
        reader = RequestReader(text, self.known)
        route, reading = self.chooser.choose(reader)
        writer = LineWriter(reader, reading)
        if phrase := phrases.lookup(self.place, text):
            return self._learned(phrase, route, writer)
        decision = self._checked(route, writer.proposal(route.choice), writer)
        if online and not decision.route.confident:
            from cub.route.tiers import Question, model_route

            question = Question("command", [*self.chooser.candidates.values()], self.chooser.bar)
            route = model_route(self.place, question, text, route, timeout)
            return self._checked(route, writer.proposal(route.choice), writer)
        return decision

    def _with_full_ids(self, argv: list[str]) -> list[str]:
        ids = {at: self.known.id_of(argv[at]) for at in places_of_ids(argv)}
        return [ids.get(at) or word for at, word in enumerate(argv)]

    def _learned(self, phrase: phrases.Phrase, offline: Route, writer: LineWriter) -> Decision:
        reasoning = f"These words led to `{command_line(phrase.command)}` {phrase.times} times."
        choice = choice_of(phrase.command)
        route = offline.overruled(choice, LEARNED_CONFIDENCE, "learned", reasoning)
        takes = COMMANDS[phrase.command].takes if phrase.command in COMMANDS else ""
        if phrase.args or not (takes.startswith(("id", "text")) or phrase.command == "run"):
            line = Proposal([*phrase.command.split(), *phrase.args])
        else:
            line = writer.proposal(choice)
        return self._checked(route, line, writer)

    def _checked(self, route: Route, line: Proposal, writer: LineWriter) -> Decision:
        """Whoever chose it, no command is confident with a part missing or a word left out."""
        reader, reading, command = writer.reader, writer.reading, split_command(line.argv)[0]
        if command.startswith("task") and choice_of(command) not in (route.choice, "task.show"):
            route = route.renamed(choice_of(command))  # the filters settle which list it is
        if not line.argv and route.choice != "none":
            doubt = reading.doubt or "it does not say which task, or what"
        elif route.choice in NO_COMMAND:
            doubt = self._doubt_of_no_command(route, reader, reading)
        elif command and COMMANDS[command].effect in CHANGING:
            doubt = line.doubt or self._doubt_of_order(route, line, reader, reading)
        else:
            left = [token for token in line.left if self._narrows(token, route, line, reader)]
            doubt = line.doubt or leaves_out(left)
        # A model or a learned phrase has taken in every clause, but cub cuts out a change's text.
        is_own = route.source in ("local", "fallback") or (line.is_framed and reading.is_whole)
        unplaced = clauses.doubt(reader, reading) if is_own else ""
        is_probable = not unplaced and _is_probable(route, command, reading, doubt)
        if doubt := doubt or unplaced:
            reasoning = f"{route.reasoning} Not sure: {doubt}."
            route = route._replace(confident=False, reasoning=reasoning)
        return Decision(route, line.argv, doubt, self._likely(route, reader, reading), is_probable)

    def _doubt_of_no_command(self, route: Route, reader: RequestReader, reading: Reading) -> str:
        """Any words can pass for work or for small talk, those about a task too."""
        if route.source != "local":
            return ""
        if route.choice == "work":
            # `the login bug` is work, unless the backlog has something like it.
            may_be_filed = "bug" not in reading.said or self.known.names.likely(reader.text, 1)
            is_near = points_at_a_task(reader.text) and bool(may_be_filed)
            is_near = is_near or guard.opens_a_question(reader.text)
        else:
            if odd := [t for t in reader.tokens if self.chooser.is_odd(t, "none")]:
                return f"it cannot place {odd[0].raw[:LONGEST_ECHO]!r}"
            is_near = bool(self.known.names.likely(reader.text, 1, SIMILAR))
        is_named = (reader.ids and self.known.tasks) or (reading.names and not reading.is_weak)
        return "it may be about a task" if is_near or is_named else ""

    def _doubt_of_order(
        self, route: Route, line: Proposal, reader: RequestReader, reading: Reading
    ) -> str:
        masked = reader.masked(reading.found)
        # Only a change that takes nothing but an id can be sure with words that no frame reads.
        is_by_id = route.choice in TAKES_ONE_ID and masked == reader.masked()
        if line.is_framed and not (line.left and is_by_id):
            return leaves_out(line.left)
        known = self.chooser.candidates.get(route.choice)
        if known and not known.examples and route.source == "local":
            return "it is not plainly an order"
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

    def _likely(self, route: Route, reader: RequestReader, reading: Reading) -> list[Task]:
        if route.confident:
            is_open = route.choice in OPEN_ENDED and route.choice != "task.search"
            return self.known.names.likely(reader.text, SIMILAR_TASKS, SIMILAR) if is_open else []
        return likely_tasks(reader, reading)


def _is_probable(route: Route, command: str, reading: Reading, doubt: str) -> bool:
    """A list that lacks a filter answers another question, where one task's view does not."""
    is_one_task = command == "task show" and not any(name.tasks[1:] for name in reading.names)
    is_all_read = reading.is_whole and not any(name.doubt for name in reading.names)
    return route.confidence >= PROBABLE and (is_one_task or is_all_read or not doubt)
