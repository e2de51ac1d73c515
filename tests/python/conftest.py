import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


class Home:
    """A folder to run the installed command in, which also holds every cache."""

    def __init__(self, path):
        self.path = path
        caches = ("XDG_", "CUPY_", "TRITON_", "NUMBA_", "UNFUSE_")
        self.env = {name: own for name, own in os.environ.items() if not name.startswith(caches)}
        self.env["HOME"] = str(path)
        self.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def run(self, *words, status=0):
        ended = subprocess.run(words, cwd=self.path, env=self.env, capture_output=True, text=True)
        assert ended.returncode == status, ended.stdout + ended.stderr
        return ended

    def json(self, *words):
        return json.loads(self.run("unfuse", words[0], "--json", *words[1:]).stdout)


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)
