import io
import json
import pickle
import shlex
import shutil
import sys
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

from rnnwa.cli.app import run

SPECS = Path(__file__).parent.parent / "specs"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        """The JSON objects that were printed, with Decimals for their fractional numbers."""
        assert self.status in (0, 1, 3), self.err
        return [json.loads(line, parse_float=Decimal) for line in self.out.splitlines()]

    @property
    def json(self):
        (only,) = self.lines
        return only


def _without_forking(work, budget, fallback):
    """A child would import its libraries anew in each test. The result must still survive the journey."""
    return pickle.loads(pickle.dumps(work(budget)))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run `cli("eval loop.yaml a")` in this process, in an empty folder with a copy of each bundled spec."""
    shutil.copytree(SPECS, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for module in ("supervision", "cli.machines"):
        monkeypatch.setattr(f"rnnwa.{module}.supervise", _without_forking)

    def call(line, stdin=""):
        content = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
        status = run(shlex.split(line))
        return Outcome(status, *capsys.readouterr())

    return call
