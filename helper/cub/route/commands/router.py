"""Routing a request to a command: grammar, a learned phrase, frames and matcher, then the model."""

from collections.abc import Callable, Mapping

from cub.base.commands import CHANGING, COMMANDS, command_line, split_command
from cub.match.candidate import Candidate
from cub.match.words import STOP_WORDS
from cub.route.commands import grammar, guard
from cub.route.commands.choices import Decision, choice_of, exactly
from cub.route.commands.chooser import OPEN_ENDED, Chooser
from cub.route.commands.frames import frames
from cub.route.commands.known import Knowledge
from cub.route.commands.lines import LISTS, TAKES_ONE_ID, LineWriter, Proposal
from cub.route.commands.reader import RequestReader
from cub.route.commands.reading import Reading, leaves_out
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
LIKELY_COMMANDS = 3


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
        writer, project = LineWriter(reader, reading), self.chooser.project
        if project and self.chooser.phrases and (phrase := phrases.lookup(project, text)):
            return self._learned(phrase, route, writer)
        decision = self._checked(route, writer.proposal(route.choice), writer)
        if online and not decision.route.confident:
            from cub.route.tiers import Question, model_route

            question = Question("command", [*self.chooser.candidates.values()], self.chooser.bar)
            route = model_route(self.place, question, text, route, timeout)
            return self._checked(route, writer.proposal(route.choice), writer)
        return decision

    def _with_full_ids(self, argv: list[str]) -> list[str]:
        command, words = split_command(argv)
        if command and COMMANDS[command].takes.startswith("id") and words:
            words[0] = self.known.id_of(words[0]) or words[0]
        spelt = (self.known.id_of(word) if self.known.is_id(word) else word for word in words)
        return [*command.split(), *spelt]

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
        elif route.choice == "none":
            has_an_id = reader.ids and self.known.tasks
            is_near = has_an_id or self.known.names.likely(reader.text, 1, SIMILAR)
            doubt = "it may be about a task" if is_near and route.source == "local" else ""
        elif command and COMMANDS[command].effect in CHANGING:
            doubt = line.doubt or self._doubt_of_order(route, line, reader, reading)
        else:
            left = [token for token in line.left if self._narrows(token, route, line, reader)]
            doubt = line.doubt or leaves_out(left)
        if doubt:
            reasoning = f"{route.reasoning} Not sure: {doubt}."
            route = route._replace(confident=False, reasoning=reasoning)
        tasks = self._likely(route, reader, reading)
        return Decision(route, line.argv, doubt, tasks, self._shortlist(route, doubt, tasks))

    def _doubt_of_order(
        self, route: Route, line: Proposal, reader: RequestReader, reading: Reading
    ) -> str:
        masked = reader.masked(reading.found)
        # Only a change that takes nothing but an id can be sure with words that no frame reads.
        is_by_id = route.choice in TAKES_ONE_ID and masked == reader.masked()
        if line.is_framed and not (line.left and is_by_id):
            return leaves_out(line.left)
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

    def _likely(self, route: Route, reader: RequestReader, reading: Reading) -> list[Task]:
        if route.confident:
            is_open = route.choice in OPEN_ENDED and route.choice != "task.search"
            return self.known.names.likely(reader.text, SIMILAR_TASKS, SIMILAR) if is_open else []
        tasks = self.known.tasks
        found = [tasks[key] for key in reader.ids.values() if key in tasks]
        for name in reading.names:
            found += name.tasks[:SIMILAR_TASKS]
        if not (reading.is_whole and found):
            found += self.known.names.likely(reader.text, LIKELY_TASKS)
        return list(dict.fromkeys(found))[: LIKELY_TASKS + 1]

    def _shortlist(self, route: Route, doubt: str, tasks: list[Task]) -> list[Candidate]:
        """The likely commands. The chosen one is among them where its line may lack something."""
        names = [name for name, _ in route.alternatives[:LIKELY_COMMANDS]]
        if doubt and route.choice.startswith("task."):
            names.insert(0, route.choice)
        if tasks and route.choice != "task.show":
            names = [name for name in names if name != "none"] + ["task.show"]
        known = {} if route.confident else self.chooser.candidates
        return [known[name] for name in dict.fromkeys(names) if name in known]
