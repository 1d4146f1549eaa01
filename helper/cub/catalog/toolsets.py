"""The tool sets. An agent file lists the tools of one of them, and a test holds it to that."""

from collections.abc import Sequence

from cub.store.settings import Settings

_RESEARCH = ("Read", "Glob", "Grep")

TOOL_SETS: dict[str, tuple[str, ...]] = {
    "none": (),  # for routing, which needs only the words of the request
    "research": _RESEARCH,
    "research_bash": (*_RESEARCH, "Bash"),
    "research_write": (*_RESEARCH, "Write"),
    "full": (*_RESEARCH, "Bash", "Write", "Edit"),
}
DEFAULT_SET = "research"


def set_of(tools: Sequence[str]) -> str | None:
    """The name of the set with exactly these tools. A user's own agent may match none."""
    return next((name for name, known in TOOL_SETS.items() if set(known) == set(tools)), None)


def tools_in(name: str, settings: Settings) -> list[str]:
    """A set's tools in a headless call, where the local settings may replace them."""
    override = settings["tools"].get(name)
    return list(TOOL_SETS[name] if override is None else override)


def headless_tools(declared: Sequence[str] | None, settings: Settings) -> list[str]:
    """The tools for a headless agent whose file declares these, or declares none.

    The host would give an agent without a `tools` line every tool that it has.
    """
    if not declared:
        return tools_in(DEFAULT_SET, settings)
    name = set_of(declared)
    return tools_in(name, settings) if name else list(declared)
