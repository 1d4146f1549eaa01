import os
import subprocess

import pytest

from cub.base import process
from work_support import is_alive, wait_for


def test_a_child_gets_its_input_and_environment(folder):
    done = process.run(
        'cat; echo "$X" >&2; exit 3', cwd=folder, timeout=60, stdin="é", env={"X": "y"}
    )
    assert done[:3] == (3, "é", "y\n")


def test_a_timeout_ends_even_children_that_ignore_sigterm(folder):
    done = process.run("trap '' TERM; sleep 100 & echo $!; wait", cwd=folder, timeout=1)
    assert done.code is None
    assert not is_alive(int(done.out))


def test_what_a_finished_child_left_running_is_ended(folder):
    done = process.run("sleep 100 & echo $!", cwd=folder, timeout=60)
    assert done.code == 0
    wait_for(lambda: not is_alive(int(done.out)))


def test_a_missing_program_is_named(folder):
    with pytest.raises(process.StartError, match="no-such-program"):
        process.run(["no-such-program"], cwd=folder, timeout=60)


def test_a_recorded_pid_that_is_now_another_process_is_spared(folder):
    with subprocess.Popen(["sleep", "100"], start_new_session=True) as bystander:
        (folder / str(bystander.pid)).write_text("another start time")
        ended, alive = process.end_recorded(folder), bystander.poll() is None
        bystander.kill()
    assert (ended, alive, list(folder.iterdir())) == (0, True, [])


@pytest.mark.skipif(not os.path.exists("/bin/ps"), reason="no ps")
def test_ps_stands_in_for_proc():
    assert process._from_ps()[os.getpid()][:2] == (os.getppid(), os.getpgrp())
