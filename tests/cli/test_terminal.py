"""The program on a real terminal of 80 columns."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from rnnwa.cli import output

pty = pytest.importorskip("pty")
ROOT = Path(__file__).parents[2]
PROGRAM = [sys.executable, "-c", "from rnnwa.cli.app import main; main()"]
COLOUR = re.compile(r"\x1b\[(\d+;)*(3\d|9\d)[;m]")


@contextmanager
def terminal(line, **variables):
    """The running command, and a function that reads the screen up to some text, or else to the end."""
    screen, device = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    environment |= {"TERM": "xterm", "COLUMNS": "80", **variables}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], device)
    child = subprocess.Popen([*PROGRAM, *line.split()], cwd=ROOT, env=environment, **streams)
    os.close(device)

    def read(until=None):
        seen = b""
        with suppress(OSError):  # how Linux says that the program has ended
            while (until is None or until.encode() not in seen) and (block := os.read(screen, 4096)):
                seen += block
        return seen.decode(errors="replace")

    try:
        yield child, read
    finally:
        child.kill()
        child.wait()
        os.close(screen)


@pytest.mark.parametrize("line", ["--help", "equiv specs/loop.yaml specs/loop.yaml", "show absent.yaml"])
def test_no_color_turns_colour_off(line):
    with terminal(line) as (_, read):
        assert COLOUR.search(read())
    with terminal(line, NO_COLOR="1") as (_, read):
        screen = read()
    assert screen
    assert not COLOUR.search(screen)


def test_long_work_shows_progress_and_ctrl_c_keeps_the_result():
    with terminal("simulate 1RA1RA --max-steps 1000000000000") as (child, read):
        assert "Simulating" in read(until="steps")
        child.send_signal(signal.SIGINT)
        screen = read()
        assert child.wait() == 0
    assert "has not halted after" in screen
    assert "interrupted" in screen
    assert "--timeout" not in screen
    assert "Traceback" not in screen


@pytest.fixture
def screen(cli, monkeypatch):
    monkeypatch.setattr(output, "on_terminal", lambda: True)
    return lambda *arguments: " ".join(cli(*arguments).out.split())


def test_symbols_are_not_markup(screen):
    spec = "{kind: wfa, initial: {s: 1}, arcs: [[s, '[red]', t, 1], [t, ':smile:', u, 1]], final: {u: 1}}"
    assert "[red] :smile: 2 1 0" in screen("best-string", spec)
    assert "[red], :smile:" in screen("show", spec)


def test_a_verdict_says_what_its_bounds_are_of(screen):
    assert "verdict inconsistent total mass 2 method" in screen("consistency loop.yaml --set q=1")
    assert "total mass 0.1375" in screen("consistency never-halts.yaml")


def test_a_very_long_table_keeps_its_heading_and_all_its_rows(screen):
    assert screen("eval loop.yaml", "a\n" * 1500) == "string weight" + " a 0.25" * 1500


def test_streamed_rows_get_their_headings_once(screen):
    assert screen("best-string loop.yaml --file -", "a\naa\n") == "string weight a 0.25 aa 0.125"
    stream = "\n---\n".join(
        f"{{kind: wfa, name: {n}, arcs: [], initial: {{s: 1}}, final: {{s: 1}}}}" for n in "xy"
    )
    assert screen("best-string - --posterior", stream) == "name string weight posterior x ε 1 1 y ε 1 1"
