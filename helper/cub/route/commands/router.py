"""Routing a request to a command: grammar, a learned phrase, the matcher, and then the model."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

from cub.base.commands import CHANGING, COMMANDS, command_line, split_command
from cub.catalog.examples import extend, own_examples, project_examples
from cub.catalog.frontmatter import warned
from cub.match.candidate import Candidate
from cub.match.matcher import MAX_TEXT_LENGTH, Matcher, load_matcher
from cub.match.words import terms
from cub.route.commands import cues, grammar
from cub.route.commands.arguments import arguments_for
from cub.route.commands.choices import choice_of
from cub.route.commands.sentence import Said
from cub.route.ids import ID, mask_ids
from cub.route.learned import phrases, usage
from cub.route.route import Bar, Route, local_route
from cub.store.project import Place, Project
from cub.store.records import Task

LEARNED_CONFIDENCE = 0.95
USAGE_POINTS = 0.3  # the most that frequent use adds: enough for a tie and no more
IN_REACH = 6.0  # no rule makes up for being this many points behind
PARAPHRASE_POINTS = 4.0
PARAPHRASE_OVERLAP = 0.5


class Decision(NamedTuple):
    route: Route
    argv: list[str]  # empty when there is nothing to run, or the request lacks an id or a title
    doubt: str = ""  # why a likely command is not certain


def exactly(argv: list[str]) -> Decision:
    choice = choice_of(split_command(argv)[0] or "help")
    return Decision(Route(choice, 1.0, True, "grammar", "It is a command line."), argv)


class CommandRouter:
    def __init__(self, place: Place, tasks: Callable[[], Mapping[str, Task]] = dict) -> None:
        """`tasks` loads the backlog, which most requests do without."""
        self.place, self._tasks = place, tasks
        self.project = place if isinstance(place, Project) else None
        routing = place.settings["routing"]
        self.bar = Bar(routing["command_threshold"], routing["margin"])

    @cached_property
    def candidates(self) -> dict[str, Candidate]:
        added = warned(project_examples(self.place.root))
        return {each.name: each for each in extend(own_examples("commands").values(), added)}

    @cached_property
    def _matcher(self) -> Matcher:
        return load_matcher(
            list(self.candidates.values()), self.place.settings["routing"]["embeddings"]
        )

    @cached_property
    def _usage_points(self) -> dict[str, float]:
        found: dict[str, float] = {}
        for command, weight in (usage.weights(self.project) if self.project else {}).items():
            found[choice_of(command)] = found.get(choice_of(command), 0) + weight
        most = math.log1p(max([1, *found.values()]))
        return {choice: USAGE_POINTS * math.log1p(uses) / most for choice, uses in found.items()}

    @cached_property
    def _phrases(self) -> list[phrases.Phrase]:
        return phrases.learned(self.project) if self.project else []

    def decide(self, text: str, *, online: bool = False, timeout: float | None = None) -> Decision:
        text = grammar.unwrapped(text.strip())
        if not text:
            return Decision(
                Route("suggest", 1.0, True, "default", "No text was given."), ["suggest"]
            )
        if argv := grammar.parse(text, self.is_id):
            return exactly([self._spelt(word) if self.is_id(word) else word for word in argv])
        masked, ids = self._mask(text[:MAX_TEXT_LENGTH])
        said = Said(text, list(map(self._spelt, ids)), self._user, self._is_epic)
        route = self._match(cues.core(masked))
        if self.project and self._phrases and (phrase := phrases.lookup(self.project, text)):
            return self._guarded(self._learned(phrase, route, said), masked, said)
        decision = self._guarded(self._with_argv(route, said), masked, said)
        if online and not decision.route.confident:
            from cub.route.tiers import Question, model_route

            question = Question("command", list(self.candidates.values()), self.bar)
            route = model_route(self.place, question, text, route, timeout)
            decision = self._guarded(self._with_argv(route, said), masked, said)
        return decision

    def _match(self, masked: str) -> Route:
        bonus = {**self._usage_points, "none": USAGE_POINTS}  # it wins when no word is known
        # Each rule costs time to compile, so only those of the commands in reach are tried.
        first = self._matcher.rank(masked)
        likely = [match.name for match in first if first[0].points - match.points < IN_REACH]
        for choice, points in [
            *cues.points(masked, likely).items(),
            *self._paraphrases(masked).items(),
        ]:
            bonus[choice] = bonus.get(choice, 0) + points
        matches = self._matcher.rank(masked, bonus)
        evidence = self._matcher.evidence(masked, matches[0].name)
        named = ["a task id" if word == ID.lower() else word for word in evidence]
        return local_route(matches, named, self.bar)

    def _paraphrases(self, masked: str) -> dict[str, float]:
        """Points for the commands of learned phrases that share most of their words with this."""
        said, found = set(terms(masked)), dict[str, float]()
        for phrase in self._phrases:
            known, choice = set(terms(phrase.text)), choice_of(phrase.command)
            overlap = len(said & known) / (len(said | known) or 1)
            if overlap >= PARAPHRASE_OVERLAP:
                found[choice] = max(found.get(choice, 0), PARAPHRASE_POINTS * overlap)
        return found

    def _learned(self, phrase: phrases.Phrase, offline: Route, said: Said) -> Decision:
        reasoning = f"These words led to `{command_line(phrase.command)}` {phrase.times} times."
        choice = choice_of(phrase.command)
        route = offline.overruled(choice, LEARNED_CONFIDENCE, "learned", reasoning)
        argv = [*phrase.command.split(), *phrase.args]
        takes = COMMANDS[phrase.command].takes if phrase.command in COMMANDS else ""
        if phrase.args or not (takes.startswith(("id", "text")) or phrase.command == "run"):
            return Decision(route, argv)
        return self._with_argv(route, said)

    def _with_argv(self, route: Route, said: Said) -> Decision:
        return Decision(route, arguments_for(route.choice, said))

    def _guarded(self, decision: Decision, masked: str, said: Said) -> Decision:
        """Whoever chose it, no command is confident with a part missing, nor a write in doubt."""
        route, op = decision.route, COMMANDS.get(split_command(decision.argv)[0])
        if not decision.argv and route.choice != "none":
            doubt = "it does not say which task, or what"
        elif op and op.effect in CHANGING and route.confident:
            known = self.candidates.get(route.choice)
            # A learned phrase or a model vouches for unusual words, but not for a `don't`.
            usual = known.examples if known and route.source == "local" else []
            doubt = cues.doubt(route.choice, masked, usual)
            doubt = doubt or cues.left_out(route.choice, masked, decision.argv, said.ids)
        else:
            return decision
        unsure = route._replace(confident=False, reasoning=f"{route.reasoning} Not sure: {doubt}.")
        return Decision(unsure, decision.argv, doubt) if doubt else decision

    def is_id(self, word: str) -> bool:
        return self._mask(word)[0] == ID

    def _mask(self, text: str) -> tuple[str, list[str]]:
        return mask_ids(text, lambda word: word.lower() in self._known_ids)

    @cached_property
    def _known_ids(self) -> dict[str, str]:
        return {task_id.lower(): task_id for task_id in self._tasks()}

    def _spelt(self, typed: str) -> str:
        """An id as it is stored, when capitals came from the start of a sentence or a shout."""
        if typed[0].islower() or typed in self._tasks():
            return typed
        return self._known_ids.get(typed.lower(), typed.lower())

    def _is_epic(self, task_id: str) -> bool:
        tasks = self._tasks().values()
        return any(task_id in t.parents or (t.id, t.type) == (task_id, "epic") for t in tasks)

    def _user(self) -> str:
        from cub.tasks.lifecycle import default_assignee

        return default_assignee(self.project.root) if self.project else "me"
