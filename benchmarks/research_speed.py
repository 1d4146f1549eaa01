"""The CPU time of a whole `cub research` process, beside `python -c "import click, jinja2"`.

python benchmarks/research_speed.py [--source FOLDER] [--sizes 1000 10000] [--rounds 7]

The projects are made of the source files under FOLDER, by default Python's standard library,
copied as often as it takes. A copy has a path of its own, and so is parsed like any other file.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from itertools import cycle, islice
from pathlib import Path

LAUNCHER = str(Path(__file__).resolve().parent.parent / "scripts" / "cub")
FLOOR = [sys.executable, "-c", "import click, jinja2"]
EXTENSIONS = (".py", ".js", ".ts", ".go", ".rs", ".java", ".sh")
SUBJECT = "Retry the connection when a proxy closes the socket during the TLS handshake"
REPORT = f"""{SUBJECT}
Uploading a large archive through the corporate proxy fails with ConnectionResetError after the
certificate has been verified. The client should open a new connection, send the request headers
again and wait with an exponential backoff, logging each attempt, until the timeout has passed."""
IGNORED = "".join(f"*.made{number}\n/output{number}/\n" for number in range(60))


def build(root: Path, sources: list[Path], size: int, with_git: bool) -> Path:
    """Make the project, and return a file of it to change."""
    for number, source in enumerate(islice(cycle(sources), size)):
        target = root / f"part{number // 500}" / f"{source.parent.name}{number // 20}" / source.name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target.with_stem(f"{source.stem}_{number}"))
    (root / ".gitignore").write_text(IGNORED)
    if with_git:
        seconds(["git", "init"], root)
    seconds([LAUNCHER, "init"], root)
    if with_git:
        seconds(["git", "add", "."], root)
        seconds(["git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-m", "all"], root)
    return next((root / "part0").rglob("*_0.*"))


def seconds(command: list[str], root: Path) -> float:
    env = {**os.environ, "CUB_PYTHON": sys.executable}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=root, env=env, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(root: Path, changing: Path, rounds: int) -> dict[str, float]:
    short, long = ([LAUNCHER, "research", text, "--agent"] for text in (SUBJECT, REPORT))
    times: dict[str, list[float]] = {"cold": [seconds(short, root)]}
    for _ in range(rounds):
        for name, command in {"floor": FLOOR, "warm": short, "warm, long text": long}.items():
            times.setdefault(name, []).append(seconds(command, root))
        with changing.open("a") as file:
            file.write("\n")
        times.setdefault("one file changed", []).append(seconds(short, root))
    if (root / ".git").exists():
        seconds(["git", "worktree", "add", "--detach", "slot"], root)
        times["a new worktree"] = [seconds(short, root / "slot")]
    return {name: statistics.median(values) for name, values in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--source", type=Path, default=Path(sysconfig.get_path("stdlib")))
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    sources = [
        path
        for path in sorted(options.source.rglob("*"))
        if path.suffix in EXTENSIONS and "site-packages" not in path.parts and path.is_file()
    ]
    for size in options.sizes:
        for with_git in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                root = Path(folder)
                changing = build(root, sources, size, with_git)
                megabytes = sum(path.stat().st_size for path in root.glob("part*/*/*")) / 2**20
                medians = measure(root, changing, options.rounds)
            print(f"{size} files, {megabytes:.0f} MB, {'with' if with_git else 'without'} git")
            for name, value in medians.items():
                print(f"  {name:18} {value:6.2f} s  {value / medians['floor']:6.1f} x floor")


if __name__ == "__main__":
    main()
