"""What `doctor` says about the agents."""

from collections.abc import Iterator

from cub.catalog.agents import read_agents
from cub.checks import Check
from cub.store.project import Project


def checks(project: Project) -> Iterator[Check]:
    agents, faults = read_agents(project.root)
    for fault in faults:
        yield Check("agents", "warning", fault, "Mend the file. Until then it is not routed to.")
    for name in project.settings["specialists"]["generalists"]:
        if name.removeprefix("cub:") not in agents:
            detail = f"specialists.generalists names {name}, which is no agent."
            yield Check("agents", "error", detail, "Name one from `cub agents list`.")
    routed = [agent for agent in agents.values() if agent.skills]
    own = sum(not agent.builtin for agent in routed)
    yield Check("agents", "ok", f"{len(routed)} specialists, {own} of them your own")
