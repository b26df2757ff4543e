"""The examples in the README, docs, tour and starter of commit a81448d run unchanged."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent / "fixtures" / "examples"
PAGES = ["README", "commands", "contributing", "performance", "runs", "your-table", "tour", "starter"]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_released_examples_run(page, tmp_path):
    """The blocks of a page run in order in one directory, since the shell blocks create the Python blocks' inputs."""
    text = (EXAMPLES / f"{page}.txt").read_text(encoding="utf8")
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PODIUM_CACHE_DIR": str(tmp_path / "cache"),
        "PODIUM_RUNS_DIR": str(tmp_path / "runs"),
        "MPLBACKEND": "agg",
    }
    for language, code in blocks:
        command = ["bash", "-e", "-c", code] if language == "sh" else [sys.executable, "-c", code]
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, f"{code}\n{process.stderr}"
