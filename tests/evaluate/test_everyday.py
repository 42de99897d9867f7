"""`perplexity`, `show`, and `eval` as a stream."""

import math
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from rnnwa import describe, load, perplexity

PROGRAM = [sys.executable, "-c", "from rnnwa.cli.app import main; main()"]
ROOT = Path(__file__).parent.parent.parent


def test_perplexity_counts_end_markers(cli):
    result = cli("perplexity a-star-b.yaml - --json", "aab\nb\n").json
    assert (result["strings"], result["symbols"]) == (2, 6)
    assert float(result["log_weight"]) == pytest.approx(math.log(4 / 81))
    assert float(result["perplexity"]) == pytest.approx((81 / 4) ** (1 / 6))
    assert perplexity(load("a-star-b.yaml"), ["aab", "b"]).perplexity == float(result["perplexity"])


def test_perplexity_is_infinite_if_a_string_weighs_nothing(cli):
    outcome = cli("perplexity a-star-b.yaml - --json --unknown zero", "ba\nb\nZ\n")
    assert [outcome.json[name] for name in ("perplexity", "log_weight", "zero_weights")] == [None, None, 2]
    assert "2 of the strings weigh 0" in outcome.err


def test_perplexity_beyond_the_range_of_a_double(cli):
    result = cli("perplexity loop.yaml - --set q=1e-5000 --json", "\n\n").json
    assert abs(result["perplexity"] / Decimal("1e5000") - 1) < 1e-12


@pytest.mark.parametrize(
    ("command", "corpus", "words"),
    [
        ("perplexity loop.yaml -", "", "no strings"),
        ("perplexity loop.yaml -", "a\naz\n", "<stdin>:2"),
        ("perplexity - -", "", "both"),
        ("eval -", "", "arguments"),
        ("eval loop.yaml", "a\n\nb\n", "<stdin>:3"),
    ],
)
def test_bad_corpora_are_refused(cli, command, corpus, words):
    outcome = cli(command, corpus)
    assert outcome.status == 2
    assert words in outcome.err


def test_show_describes_every_bundled_spec(cli):
    for path in Path().glob("*.yaml"):
        facts = cli(f"show {path} --json").json
        assert f"kind: {facts['kind']}\n" in path.read_text()
        assert cli("show", path.read_text()).out.startswith(f"kind\t{facts['kind']}\n")


def test_show_counts_what_the_spec_has(cli):
    facts = describe(load("two-paths.yaml"))
    assert [facts[name] for name in ("symbols", "states", "arcs", "deterministic", "acyclic")] == [
        2,
        3,
        3,
        False,
        True,
    ]
    assert describe(load("a-star-b.yaml"))["deterministic"]
    assert cli("show halts.yaml --json").json["neurons"] == 5


def test_awkward_symbols_stay_one_field(cli):
    Path("m.yaml").write_text(
        'kind: wfa\ninitial: {s: 1}\narcs: [[s, "\\t", s, 1/2], [s, \'"\', s, 1/2]]\nfinal: {s: 1}'
    )
    assert cli("eval m.yaml", '\t"\n').out == '\\t"\t0.25\n'
    assert cli("eval m.yaml --json", '\t"\n').json["string"] == '\t"'


def test_eval_answers_line_by_line_and_ends_quietly_on_a_closed_pipe():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*PROGRAM, "eval", "specs/loop.yaml"], cwd=ROOT, bufsize=0, **pipes) as child:
        for question, answer in [(b"a\n", b"a\t0.25\n"), (b"\n", b"\t0.5\n")]:
            child.stdin.write(question)
            assert child.stdout.readline() == answer
        child.stdout.close()
        child.stdin.write(b"aa\n")
        assert child.stderr.read() == b""


def test_a_plain_eval_loads_no_heavy_library():
    script = (
        "import sys; from rnnwa.cli.app import run\n"
        "for spec in ('a-star-b', 'halts'): run(['eval', f'specs/{spec}.yaml', 'aaa'])\n"
        "print(sorted({'flint', 'scipy', 'sympy', 'rich', 'numpy.random'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("\n[]\n")
