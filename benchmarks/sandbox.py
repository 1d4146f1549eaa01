"""The CPU time that the sandbox adds to one command, on this machine with its own toolchains.

    python benchmarks/sandbox.py [--rounds 200]

The time of cub's proxy counts too. bubblewrap does not wait for its last process, so this one
adopts it, or most of the time would go uncounted.
"""

import argparse
import ctypes
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "helper"))

from cub.agents.claude_sandbox import write_shell
from cub.base.paths import user_cache
from cub.sandbox.box import Sandbox
from cub.store.settings import load_settings

PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def milliseconds(argv: list[str], folder: Path, rounds: int) -> float:
    before = cpu_seconds()
    for _ in range(rounds):
        subprocess.run(argv, cwd=folder, check=True, stdin=subprocess.DEVNULL)
        with suppress(ChildProcessError):
            while True:
                os.wait()
    return (cpu_seconds() - before) / rounds * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    rounds, command = parser.parse_args().rounds, ["/bin/bash", "-c", "true"]
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    user_cache().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=user_cache()) as folder:  # where the slots are
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        (top := Path(folder, "slot/tree")).mkdir(parents=True)
        sandbox = Sandbox(Path(folder, "checkout"), [], load_settings(None)["run"]["sandbox"])
        with sandbox.around(top) as wrapper:
            shell = str(write_shell(wrapper))
            bare = milliseconds(command, top, rounds)
            check = milliseconds([*wrapper.argv, *command], top, rounds)
            agent = milliseconds([shell, "-c", f"{shell} true"], top, rounds)
    print(f"bare: {bare:.1f} ms of CPU")
    print(f"added to a check: {check - bare:.1f} ms; to an agent's command: {agent - bare:.1f} ms")


if __name__ == "__main__":
    main()
