"""The harness itself: what the other host tests take for granted."""

import json

from cub import __version__
from mock_api import Reply, tool


def test_the_real_host_follows_the_script(host):
    host.serve([Reply(tool("Bash", command="echo from-the-$((1 + 1))nd-turn")), "all done"])
    done = host.prompt("go", "--allowedTools", "Bash")
    assert json.loads(done.out)["result"] == "all done"
    assert "from-the-2nd-turn" in host.requests[1].text


def test_cub_starts_without_installing(host):
    assert host.cub("--version") == (0, f"cub {__version__}\n", "")


def test_the_claude_on_the_path_talks_to_the_script(host):
    host.serve(["scripted"])
    assert host.run("claude", "-p", stdin="hello").out == "scripted\n"
