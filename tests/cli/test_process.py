"""The program as a process: signals, standard streams, and a PyYAML without libyaml."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tests use Linux's signals and devices")

SPECS = Path(__file__).parents[2] / "specs"
MAIN = "from rnnwa.cli.app import main; main()"


def shell(line, folder):
    command = ["sh", "-c", f'"$0" -c "{MAIN}" {line}', sys.executable]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_stops_work_inside_a_library_call(name):
    program = f"""
import ctypes, time, rnnwa.algorithms.equivalence, rnnwa.supervision
def stuck(*_):
    print("begun", flush=True)
    while True:
        ctypes.PyDLL(None).pause()
rnnwa.algorithms.equivalence.equivalence, rnnwa.supervision.GRACE_SECONDS = stuck, 0
submit = rnnwa.supervision.Worker.submit  # the signal comes before a slow parent has looked at its budget
rnnwa.supervision.Worker.submit = lambda *given: (submit(*given), time.sleep(0.2))
{MAIN}"""
    line = [sys.executable, "-c", program, "equiv", "loop.yaml", "loop.yaml", "--json", "--check"]
    with subprocess.Popen(line, cwd=SPECS, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"begun\n"
        process.send_signal(getattr(signal, name))
        assert json.loads(process.stdout.read())["equivalent"] is None
    assert process.returncode == 3


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_while_writing_leaves_no_stray_file(name, tmp_path):
    (tmp_path / "m.yaml").write_text("old")
    program = f"import os, signal; os.fsync = lambda _: signal.raise_signal(signal.{name}); {MAIN}"
    done = subprocess.run([sys.executable, "-c", program, "example", "loop", "-o", "m.yaml"], cwd=tmp_path)
    assert done.returncode == 130
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("line", "status", "error"),
    [
        ("show <&-", 2, "<stdin>: cannot read it: it is closed\n"),
        ("show loop.yaml >&-", 2, "rnnwa: standard output is closed\n"),
        ("show loop.yaml >/dev/full", 2, "rnnwa: No space left on device\n"),
        ("show absent.yaml 2>&-", 2, ""),
        ("show absent.yaml 2>/dev/full", 2, ""),
        ("minimize loop.yaml -o /dev/null <&- >&- 2>&-", 0, ""),
    ],
)
def test_unusable_standard_streams(line, status, error):
    done = shell(line, SPECS)
    assert (done.returncode, done.stdout, done.stderr) == (status, "", error)


def test_a_file_name_that_is_not_utf8(cli, monkeypatch):
    monkeypatch.setattr("rnnwa.spec.writing.INLINE_SCALARS", 0)
    name = os.fsdecode(b"caf\xe9.yaml")
    assert cli(f"eval {name} a").err.startswith("caf\\udce9.yaml: cannot read it")
    assert cli(f"minimize loop.yaml -o {name}").status == 0
    assert cli(f"eval {name} a").out == "a\t0.25\n"


def test_escape_sequences_in_names_are_spelt_out_in_messages(cli):
    spec = 'kind: wfa\ninitial: {"\\e[2J": 1}\nfinal: {"\\e[2J": oops}\n'
    outcome = cli("show", spec)
    assert outcome.status == 2
    assert "\x1b" not in outcome.err
    assert "\\x1b[2J" in cli("show '\x1b[2J'").err


def test_specs_are_read_and_written_without_libyaml():
    program = r"""
import sys
sys.modules["yaml._yaml"] = None
import rnnwa, yaml
from rnnwa.spec.writing import spec_text
assert not yaml.__with_libyaml__
model = rnnwa.loads('kind: wfa\ninitial: {0: 1}\nfinal: {0: 1/2}\narcs: [[0, "\\x85", 0, 1], [0, é, 0, 1/4]]')
copy = rnnwa.loads(spec_text(model.core.spec))
assert (copy.symbols, copy.weight("é")) == (model.symbols, 1 / 8)
for bad in ['"\\ud800"', '"\\UFFFFFFFF"', "\x01", "[", "\ud800"]:
    try:
        rnnwa.loads(f"description: éééééééé\nkind: {bad}")
    except rnnwa.InputError as error:
        print(error.location.line, "not valid" in error.message)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("2 True\n" * 5, "")


def test_a_signal_before_training_begins_keeps_the_old_model(tmp_path):
    (tmp_path / "m.yaml").write_text("old")
    os.mkfifo(tmp_path / "corpus")
    line = [sys.executable, "-c", MAIN, "train", "corpus", "-o", "m.yaml"]
    with subprocess.Popen(line, cwd=tmp_path) as process, (tmp_path / "corpus").open("w"):
        process.terminate()
        assert process.wait(30) == 130
    assert (tmp_path / "m.yaml").read_text() == "old"
