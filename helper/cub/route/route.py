"""A route: one decision, in one shape, whether it picks a command, a brief or an agent."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from cub.match.matcher import Matcher

Source = Literal["grammar", "learned", "local", "cache", "model", "fallback", "default"]

MAX_ALTERNATIVES = 9


class Route(NamedTuple):
    choice: str
    confidence: float
    confident: bool  # whether cub would act on it without asking
    source: Source
    reasoning: str
    alternatives: Sequence[tuple[str, float]] = ()  # runners-up with their confidence, best first
    cost_usd: float | None = 0.0  # None when a model was called and did not say

    def as_json(self) -> dict[str, Any]:
        others = self.alternatives[:MAX_ALTERNATIVES]
        return {
            **self._asdict(),
            "confidence": round(self.confidence, 3),
            "alternatives": [{"choice": name, "confidence": round(c, 3)} for name, c in others],
        }

    def renamed(self, choice: str) -> "Route":
        """The same decision, where its arguments turn out to be those of another command."""
        others = [(self.choice if name == choice else name, c) for name, c in self.alternatives]
        return self._replace(choice=choice, alternatives=others)

    def overruled(self, choice: str, confidence: float, source: Source, reasoning: str) -> "Route":
        """A surer decision. The other candidates share the confidence that it leaves."""
        ranked = [(self.choice, self.confidence), *self.alternatives]
        others = [(name, share) for name, share in ranked if name != choice]
        left = min(1 - confidence, confidence) / (sum(share for _, share in others) or 1)
        others = [(name, share * left) for name, share in others]
        return Route(choice, confidence, True, source, reasoning, others)


class Bar(NamedTuple):
    """What it takes to be confident: this much confidence, and this lead over the runner-up."""

    threshold: float
    margin: float

    def judge(self, route: Route) -> Route:
        lead = route.confidence - max((share for _, share in route.alternatives), default=0)
        return route._replace(confident=route.confidence >= self.threshold and lead >= self.margin)


def local_route(matcher: "Matcher", text: str, bar: Bar, bonus: Mapping[str, float] = {}) -> Route:
    """The matcher's own decision. Without evidence it is never confident."""
    best, *others = matcher.rank(text, bonus)
    alternatives = [(match.name, match.confidence) for match in others]
    route = Route(best.name, best.confidence, False, "local", "", alternatives)
    if not (evidence := matcher.evidence(text, best.name)):
        return route._replace(reasoning=f"No word points to {best.name}; it is only the nearest.")
    return bar.judge(route._replace(reasoning=f"Matched {best.name} on: {', '.join(evidence)}."))
