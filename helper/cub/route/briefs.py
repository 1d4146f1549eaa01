"""Routing a request for work to its brief, and a brief to its workflow."""

from functools import cached_property
from typing import NamedTuple

from cub.base.errors import warn
from cub.catalog.briefs import DEFAULT_WORKFLOW, Brief, Workflow, find_briefs, find_workflows
from cub.catalog.examples import extend, own_examples, project_examples
from cub.catalog.frontmatter import warned
from cub.catalog.skills import recorded_pairing
from cub.match.candidate import Candidate
from cub.match.matcher import Matcher, load_matcher
from cub.route.route import Bar, Route, local_route
from cub.route.tiers import Question, model_route
from cub.store.project import Place

DEFAULT_CONFIDENCE = 0.5
# People often disagree on the kind of a piece of work, and a user's brief has no examples.
TRUST_IN_EXAMPLES = 0.65


class Work(NamedTuple):
    route: Route
    brief: Brief | None  # None when there are no briefs at all
    workflow: Workflow


class Briefs:
    """The briefs and workflows that can be seen from a project, or from a plain folder."""

    def __init__(self, place: Place) -> None:
        self.place, self.root = place, place.root
        routing = place.settings["routing"]
        self._embeddings = routing["embeddings"]
        self.bar = Bar(routing["threshold"], routing["margin"])
        self.briefs = warned(find_briefs(self.root, routing["builtin_briefs"]))
        self.workflows = warned(find_workflows(self.root))
        self._paired: dict[str, Workflow] = {}

    @cached_property
    def _candidates(self) -> list[Candidate]:
        # A user's own bug-brief replaces the text of cub's, and keeps its examples.
        shipped = extend([b.candidate for b in self.briefs.values()], own_examples("briefs"))
        return extend(shipped, warned(project_examples(self.root)))

    @cached_property
    def _matcher(self) -> Matcher:
        return load_matcher(self._candidates, self._embeddings, TRUST_IN_EXAMPLES)

    def match(self, text: str, *, online: bool = False, timeout: float | None = None) -> Work:
        if not self.briefs:
            reasoning = "There are no briefs, so the default workflow applies."
            route = Route(DEFAULT_WORKFLOW, DEFAULT_CONFIDENCE, False, "default", reasoning)
            return Work(route, None, self.workflows[DEFAULT_WORKFLOW])
        route = local_route(self._matcher, text, self.bar)
        if online:
            question = Question("brief", self._candidates, self.bar)
            route = model_route(self.place, question, text, route, timeout)
        return self.work(route)

    def work(self, route: Route) -> Work:
        brief = self.briefs[route.choice]
        return Work(route, brief, self.workflow_of(brief))

    def workflow_of(self, brief: Brief) -> Workflow:
        """The one that it names, else the one that `sync` gave it, else the one that fits."""
        if brief.name not in self._paired:
            name = recorded_pairing(self.root, brief).text("workflow")
            if brief.workflow in self.workflows or name not in self.workflows:
                route = self.pair(brief)
                name = route.choice if route.confident else DEFAULT_WORKFLOW
            self._paired[brief.name] = self.workflows[name]
        return self._paired[brief.name]

    def pair(self, brief: Brief, *, online: bool = False, timeout: float | None = None) -> Route:
        """Route the workflows' purposes against a brief."""
        if brief.workflow in self.workflows:
            return Route(brief.workflow, 1.0, True, "grammar", "The brief names it.")
        if fault := brief.workflow_fault(self.workflows):
            warn(fault)
        if (namesake := brief.name.removesuffix("-brief")) in self.workflows:
            return Route(namesake, 1.0, True, "grammar", "They have the same name.")
        candidates = [workflow.candidate for workflow in self.workflows.values()]
        text = " ".join([namesake, brief.candidate.description, *brief.keywords])
        route = local_route(load_matcher(candidates, self._embeddings), text, self.bar)
        if online and not route.confident:
            question = Question("workflow", candidates, self.bar)
            return model_route(self.place, question, text, route, timeout)
        return route
