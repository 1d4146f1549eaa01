"""scripts/cub-monitor.sh. Claude Code starts a model turn when it prints, and when it ends."""

import os
import subprocess

import pytest

from hook_events import eventually
from support import ROOT


def test_outside_a_project_it_waits_in_silence_for_one(tmp_path):
    below = tmp_path / "src"
    below.mkdir()
    news = tmp_path / ".cub/local/run-ended"
    env = {**os.environ, "CUB_MONITOR_SECONDS": "0.05"}
    script = [ROOT / "scripts/cub-monitor.sh"]
    with subprocess.Popen(script, cwd=below, env=env, stdout=subprocess.PIPE, text=True) as monitor:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                monitor.wait(timeout=1)
            news.parent.mkdir(parents=True)
            (tmp_path / ".cub/settings.json").write_text("{}")
            news.touch()
            eventually(lambda: not news.exists())
            assert monitor.stdout.readline().startswith("A cub run has ended.")
        finally:
            monitor.terminate()
        assert monitor.stdout.read() == ""
