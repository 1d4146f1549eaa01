"""The process entry point."""

import gc
import os
import sys


def main() -> None:
    if os.name == "nt":  # locks, signals and process groups are those of POSIX
        sys.exit("cub: native Windows is not supported. Use WSL.")
    # A run is short and builds many small objects, so the default thresholds waste most passes.
    gc.set_threshold(1_000_000)
    from cub.cli.main import run

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
    code = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # the reader left, as `| head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # spares the interpreter a full collection on its way out
    sys.exit(code)


if __name__ == "__main__":
    main()
